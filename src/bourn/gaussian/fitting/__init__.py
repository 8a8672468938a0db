"""Fit linear Gaussian models by maximum likelihood or EM. See docs/fitting.md."""

from bourn.gaussian.fitting.free import Free
from bourn.gaussian.fitting.search import Method, fit, fit_by_differences, fit_model

__all__ = ["Free", "Method", "fit", "fit_by_differences", "fit_model"]
