"""Fit a switching model, whose probabilities must go on adding up to 1."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from bourn.core.fits import Fit
from bourn.core.recipe import rebuilt
from bourn.gaussian.fitting.free import Free, choose
from bourn.gaussian.fitting.search import fit_arguments
from bourn.gaussian.problem import Problem


def fit(
    model: Any, problem: Problem, score: Callable[[Any], float], free: Free, most: int
) -> Fit[Any]:
    """In each law, zeros stay zero and the largest entry takes up what the others leave.

    The filter's likelihood is approximate enough to bias its maximum, so no errors are given.
    """
    own_sensor = problem.observation_cov is None
    arguments = choose(model, free, own_sensor=own_sensor)
    if free is None:
        arguments += choose(model, "transition", own_sensor=own_sensor)
    largest = {}
    for k, (path, value, mask, _) in enumerate(arguments):
        if path in ("initial", "transition"):
            largest[path] = np.eye(len(model.modes), dtype=bool)[value.argmax(axis=-1)]
            arguments[k] = arguments[k]._replace(
                mask=(value > 0) & ~largest[path] & (mask is None or mask)
            )

    def make(params: dict[str, Any]) -> Any:
        laws = {
            p: params[p] + (1 - params[p].sum(-1, keepdims=True)) * own
            for p, own in largest.items()
            if p in params
        }
        return rebuilt(model, params | laws)

    found = fit_arguments(
        [a for a in arguments if a.mask is None or a.mask.any()], make, problem, score, most
    )
    return dataclasses.replace(
        found,
        params=found.params | {p: getattr(found.model, p) for p in largest if p in found.params},
        stderr={path: np.full_like(error, np.nan) for path, error in found.stderr.items()},
        cov=np.full_like(found.cov, np.nan),
        message=f"{found.message}; these values suit the filter, and may not be the true ones",
    )
