"""Minimise a smooth function of a few logarithms.

SciPy would do this, but importing its optimisers takes a quarter of a small command's time.
"""

from collections.abc import Callable

import numpy as np

from bourn.core.arrays import Array

_PROBE = 0.02  # for the differences
_LONGEST_STEP = 2.0
_CLOSE_ENOUGH = 0.01  # in the cost, which is a log density
_MOST_STEPS = 30


def descend(cost: Callable[[Array], float], start: Array) -> Array:
    """Newton's method with a line search. Returns the best point found."""
    point, value = start, cost(start)
    for _ in range(_MOST_STEPS if len(start) else 0):
        slope, curvature = _derivatives(cost, point, value)
        bends, axes = np.linalg.eigh(curvature)
        along = axes.T @ slope
        # Taking each bend as upward makes this a way down from a saddle too.
        bends = np.maximum(abs(bends), abs(along) / _LONGEST_STEP + _CLOSE_ENOUGH)
        step = -axes @ (along / bends)
        while -slope @ step > _CLOSE_ENOUGH:
            if (lower := cost(point + step)) < value:
                point, value = point + step, lower
                break
            step /= 3
        else:
            break
    return point


def _derivatives(cost: Callable[[Array], float], point: Array, value: float) -> tuple[Array, Array]:
    probes = _PROBE * np.eye(len(point))
    up, down = (np.array([cost(point + sign * probe) for probe in probes]) for sign in (1, -1))
    curvature = np.diag(up + down - 2 * value)
    for i, j in zip(*np.tril_indices(len(point), -1), strict=True):
        both = cost(point + probes[i] + probes[j])
        curvature[i, j] = curvature[j, i] = both - up[i] - up[j] + value
    return (up - down) / (2 * _PROBE), curvature / _PROBE**2
