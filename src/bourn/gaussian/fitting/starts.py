"""Get a search going from a poor start, and off a plateau."""

import math

import numpy as np

from bourn.core import ascent
from bourn.core.arrays import Array
from bourn.core.ascent import Place, Summit
from bourn.gaussian.fitting.objective import Analytic

_LEVELS = "offset", "mean", "control"
_LEAPS = 1e2, 1e4, 1e6, 1e-2, 1e-4


def climb(objective: Analytic, here: Place, history: list[float], most: int) -> Summit:
    """A timescale far from the data's has no effect at all, so other sizes are tried for it."""
    space = objective.space
    best = _from(objective, here, history, most)
    for i in (i for i, path in enumerate(space.paths) if path.endswith("timescale")):
        for leap in _LEAPS:
            if np.isfinite(best.curvature.cov(np.eye(len(best.point)))[i, i]):
                break
            point = here.point.copy()
            point[i] *= leap
            if (start := ascent.visit(objective, point)).value > -math.inf:
                other = _from(objective, start, [start.value], most)
                if other.history[-1] > best.history[-1] + 1e-6:
                    best = other._replace(history=[*best.history, other.history[-1]])
    return best


def _from(objective: Analytic, here: Place, history: list[float], most: int) -> Summit:
    here = _level(objective, here, history)
    return ascent.ascend(objective, _balance(objective, here, history, most), history, most)


def _level(objective: Analytic, here: Place, history: list[float]) -> Place:
    """Fit the offsets first, or the noise and the dynamics would contort to explain a level."""
    own = [i for i, path in enumerate(objective.space.paths) if path.endswith(_LEVELS)]
    if not 0 < len(own) < len(here.point):
        return here
    point = here.point.copy()

    def part(values: Array) -> tuple[float, Array]:
        point[own] = values
        value, slope = objective(point)
        return value, slope[own]

    point[own] = ascent.ascend(part, ascent.visit(part, point[own]), [here.value], 5, 0.01).point
    here = ascent.visit(objective, point)
    history.append(here.value)
    return here


def _balance(objective: Analytic, here: Place, history: list[float], most: int) -> Place:
    """Bring each variance to about its size, from however far away (Wood and Fasiolo, 2017).

    A variance's slope is what the data add less what it costs, and it is multiplied by their ratio.
    """
    space = objective.space
    factored, rows = space.factored, space.rows
    while len(rows) and len(history) <= most:
        factor = here.point[factored]
        cost = -np.bincount(rows, factor * objective(here.point, 0.0)[1][factored])
        slope = np.bincount(rows, factor * here.slope[factored])
        ratio = (1 + slope / np.where(cost > 0, cost, np.inf)).clip(1e-8, 1e16)
        point = here.point.copy()
        point[factored] *= np.sqrt(ratio)[rows]
        if not (there := ascent.visit(objective, point)).value > here.value:
            break
        here = there
        history.append(here.value)
        if 0.5 < ratio.min() <= ratio.max() < 2 or history[-1] - history[-2] < 1:
            break
    return here
