"""Find the most probable parameters of a likelihood that is a product over many observations."""

from collections.abc import Callable

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import in_order

_PROBE = 1e-4  # for the differences
_LONGEST_STEP = 2.0
_MOST_STEPS = 25
_ENOUGH = 3e-4  # a smaller gain in log density, for each observation, is not worth a step


def climb(log_densities: Callable[[Array], Array], guess: Array, doubt: Array) -> Array:
    """The mode under independent normal priors, of mean `guess` and spread `doubt`.

    The curvature is the outer product of the observations' scores (Berndt, Hall, Hall and Hausman,
    1974), so that each step needs first differences only.
    """

    def visit(point: Array) -> tuple[float, Array, Array]:
        each = log_densities(point)
        return each.sum() - (((point - guess) / doubt) ** 2).sum() / 2, point, each

    height, point, each = visit(guess)
    for _ in range(_MOST_STEPS):
        probes = point + _PROBE * np.eye(len(point))
        scores = (np.array(list(in_order(log_densities, probes))) - each) / _PROBE
        slope = scores.sum(axis=1) - (point - guess) / doubt**2
        scores -= scores.mean(axis=1, keepdims=True)
        step, before = (
            _step(np.einsum("ik,jk->ij", scores, scores) + np.diag(doubt**-2.0), slope),
            height,
        )
        for _ in range(4):
            best = max(in_order(visit, [point + step, point + 2 * step]), key=lambda v: v[0])
            if best[0] > height:
                height, point, each = best
                break
            step /= 5
        if height - before < 0.1 + _ENOUGH * len(each):
            break
    return point


def _step(curvature: Array, slope: Array) -> Array:
    """Newton's step, damped until it is short enough."""
    bends, axes = np.linalg.eigh(curvature)
    along, damping = axes.T @ slope, 0.0
    while abs(step := axes @ (along / (bends.clip(1e-2) + damping))).max() > _LONGEST_STEP:
        damping = 2 * damping + 0.1
    return np.asarray(step)
