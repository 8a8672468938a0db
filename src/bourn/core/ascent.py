"""Maximise a log-likelihood, in a way that no change of units affects.

SciPy's optimisers stop on absolute tolerances, cannot back out of a point with no likelihood, and
do not check that they found a maximum. Here BFGS starts from a measured Hessian, and the search
ends only when a fresh one shows that nothing more is to be gained.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from bourn.core.arrays import Array

Objective: TypeAlias = Callable[[Array], tuple[float, Array]]
"""The value and its gradient. The value is minus infinity where there is no model."""

_PROBE = 1e-3  # for differences of the gradient, in standard errors
_FLATTEST = 1e-6  # of the curvatures that a step is planned with; each parameter's own is 1


class Place(NamedTuple):
    point: Array
    value: float
    slope: Array


class Curvature(NamedTuple):
    """Minus the Hessian is ``axes`` diag(`bends`) ``axes'``, in coordinates divided by `scale`."""

    scale: Array
    bends: Array
    axes: Array
    doubt: float  # a smaller bend cannot be told from none

    def inverse(self) -> Array:
        """With every bend taken as downward, so that it also leads up from a saddle."""
        axes = self.axes * self.scale[:, None]
        return np.asarray(axes / np.maximum(abs(self.bends), _FLATTEST) @ axes.T)

    def holding(self, held: Array) -> "Curvature":
        """With those coordinates fixed."""
        matrix = np.where(held | held[:, None], np.diag(held), self.axes * self.bends @ self.axes.T)
        return Curvature(self.scale * ~held, *np.linalg.eigh(matrix), self.doubt)

    def cov(self, jacobian: Array) -> Array:
        """Of functions of the point. One that the data do not determine has infinite variance."""
        loads, bent = jacobian * self.scale @ self.axes, self.bends > self.doubt
        cov = loads[:, bent] / self.bends[bent] @ loads[:, bent].T
        if not bent.all():
            loose = (loads[:, ~bent] ** 2).sum(axis=1) > 1e-6 * (loads**2).sum(axis=1)
            cov[loose] = cov[:, loose] = np.nan
            cov[loose, loose] = np.inf
        return np.asarray(cov)


class Summit(NamedTuple):
    point: Array
    history: list[float]  # the value at the start and after each iteration
    curvature: Curvature
    failure: str  # empty if it converged


def ascend(
    objective: Objective, here: Place, history: list[float], most: int, tolerance: float = 1e-9
) -> Summit:
    """Climb until less than `tolerance` is to be gained, or `history` holds `most` iterations."""
    scale, fresh = np.where(here.point != 0, abs(here.point), 1.0) * 0.03, len(history) <= most
    while True:
        enough = _enough(tolerance, here)
        curvature = _measure(objective, here, scale, central=not fresh)
        inverse, scale = curvature.inverse(), curvature.scale
        gain = here.slope @ inverse @ here.slope / 2
        if gain < enough and fresh:
            fresh = False
            continue
        higher = _leave_saddle(objective, here, curvature, enough) if gain < enough else here
        if higher is None:
            return Summit(here.point, history, curvature, "")
        if len(history) > most:
            return Summit(here.point, history, curvature, f"it was still rising after {most} steps")
        before, fresh = here.value, False
        if higher is here:
            here = _bfgs(objective, here, inverse, history, most, tolerance)
            higher = here if here.value - before > gain / 1e4 else _slide(objective, here, scale)
        if higher is not here:
            here = higher
            history.append(here.value)
        if here.value - before < enough / 100:
            pressed = (abs(here.point) < 1e-5 * scale) & (here.slope * here.point <= 0)
            loose = np.where(pressed, 0.0, here.slope * scale)  # a wall at zero may hold a maximum
            arrived = gain < 1e4 * enough or (pressed.any() and loose @ loose < 1e4 * enough)
            stuck = "it is at the edge of what the model allows, or the likelihood is not smooth"
            return Summit(here.point, history, curvature.holding(pressed), "" if arrived else stuck)


def _enough(tolerance: float, here: Place) -> float:
    return max(tolerance, 1e-12 * abs(here.value))  # the value's own rounding


def _slide(objective: Objective, here: Place, scale: Array) -> Place:
    """Move one coordinate at a time, which leads along a wall that stops the full step."""
    for i, axis in enumerate(np.diag(scale**2)):
        step = axis * here.slope[i]
        here = _search(objective, here, step, float(step @ here.slope)) or here
    return here


def _bfgs(
    objective: Objective,
    here: Place,
    inverse: Array,
    history: list[float],
    most: int,
    tolerance: float,
) -> Place:
    for _ in range(min(most + 1 - len(history), 20 + 2 * len(inverse))):
        step = inverse @ here.slope
        promise = float(step @ here.slope)
        worthwhile = promise > _enough(tolerance, here) / 2
        if not worthwhile or (there := _search(objective, here, step, promise)) is None:
            break
        moved, turned = there.point - here.point, here.slope - there.slope
        if (bend := moved @ turned) > 0:
            pushed = inverse @ turned / bend
            half = moved[:, None] * ((1 + turned @ pushed) / (2 * bend) * moved - pushed)
            inverse = inverse + half + half.T
        here = there
        history.append(here.value)
    return here


def visit(objective: Objective, point: Array) -> Place:
    return Place(point, *objective(point))


def _search(objective: Objective, here: Place, step: Array, promise: float) -> Place | None:
    """A point along `step` that is higher, and where the slope has eased if there is one."""
    length, best = 1.0, here
    for _ in range(40):
        there = visit(objective, here.point + length * step)
        gain = there.value - here.value
        if gain > 1e-4 * length * promise and there.value > best.value:
            best = there
            if length < 1 or there.slope @ step < 0.7 * promise:
                break
            length *= 3
        elif best is not here or length * promise < 1e-15 * abs(here.value):
            break
        else:  # the top of the parabola through what is known
            length *= min(max(length * promise / (2 * (length * promise - gain)), 0.1), 0.5)
    return None if best is here else best


def _leave_saddle(
    objective: Objective, here: Place, curvature: Curvature, enough: float
) -> Place | None:
    bend = -curvature.bends[0]
    length, axis = 1.0, curvature.scale * curvature.axes[:, 0]
    while bend > curvature.doubt and bend * length**2 > 100 * enough:
        for sign in 1, -1:
            there = visit(objective, here.point + sign * length * axis)
            if there.value > here.value + 10 * enough:
                return there
        length /= 4
    return None


def _measure(objective: Objective, here: Place, scale: Array, *, central: bool) -> Curvature:
    """Difference the gradient. Each probe is resized until it suits the curvature that it finds."""
    size = len(scale)
    hessian, scale = np.zeros((size, size)), scale.copy()
    for i in range(size):
        least = 1e-9 * abs(here.point[i])
        for _ in range(6):
            probe = max(_PROBE * scale[i], least)
            row = _difference(objective, here, i, probe, central)
            if row is None:
                scale[i] /= 1e3
                continue
            hessian[i], guess = row, scale[i]
            if row[i] != 0:
                scale[i] = min(1 / math.sqrt(abs(row[i])), 1e4 * guess)
            if 1 / 30 < max(_PROBE * scale[i], least) / probe < 30:
                break
    scaled = hessian * scale * scale[:, None]
    bends, axes = np.linalg.eigh((scaled + scaled.T) / -2)
    doubt = 1e-7 + abs(scaled - scaled.T).max() + abs(here.slope * scale).max()
    return Curvature(scale, bends, axes, min(doubt, 1e-3))


def _difference(
    objective: Objective, here: Place, i: int, probe: float, central: bool
) -> Array | None:
    """One row of the Hessian, from the sides on which there is a model."""
    ends = []
    for shift in probe, -probe:
        point = here.point.copy()
        point[i] += shift
        if (there := visit(objective, point)).value > -math.inf:
            ends.append(there)
            if not central:
                break
    if not ends:
        return None
    first, second = (*ends, here)[:2]
    return np.asarray((first.slope - second.slope) / (first.point[i] - second.point[i]))
