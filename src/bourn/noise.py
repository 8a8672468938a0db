"""Noise models for `bourn.fit_curve`. A parameter that is left out is estimated by the fit."""

from bourn.curves.base import Noise, Sum, White
from bourn.curves.basis import Basis, karhunen_loeve, nystrom, projection, quadrature
from bourn.curves.dense import Correlation, Covariance
from bourn.curves.processes import AR, Matern, Oscillator

__all__ = [
    "AR",
    "Basis",
    "Correlation",
    "Covariance",
    "Matern",
    "Noise",
    "Oscillator",
    "Sum",
    "White",
    "karhunen_loeve",
    "nystrom",
    "projection",
    "quadrature",
]
