"""Derivatives by central differences, with steps that suit the function whatever its units.

A step in proportion to the parameter fails for one near zero, and for the date of a brief event.
So each step is judged by what it finds: the second difference shows its truncation error, and the
size of the values its rounding error.
"""

import math
from collections.abc import Callable

import numpy as np

from bourn.core.arrays import Array

_TRIES = 12


class Differences:
    """Keeps each parameter's step, and the relative error of its derivative, from call to call."""

    def __init__(self, start: Array, bounds: Array) -> None:
        self.bounds, self.rounding = bounds, 2.0**-53
        self.steps = [1e-5 * (abs(value) or 1.0) for value in start.tolist()]
        self.errors = [0.0] * len(start)

    def sketch(self, f: Callable[[Array], Array], params: Array, values: Array, out: Array) -> bool:
        """One-sided differences, from the steps that last served. False if they no longer do."""
        blur = self.rounding * length(values)
        for j, centre in enumerate(params.tolist()):
            moved, step = params.copy(), self.steps[j] / (100 if self.errors[j] < 1e-9 else 1)
            moved[j] = centre + (step if centre + step <= self.bounds[1, j] else -step)
            column = np.subtract(f(moved), values, out=out[:, j])
            if not 1e4 * blur < length(column) < 1e14 * blur:
                return False
            column *= 1 / (moved[j] - centre)
        return True

    def fill(self, f: Callable[[Array], Array], params: Array, values: Array, out: Array) -> None:
        blur = self.rounding * length(values)
        enough = 5 * self.rounding ** (2 / 3)
        for j, (low, high) in enumerate(self.bounds.T.tolist()):
            least, most = 4 * math.ulp(params[j]), (high - low) / 4
            step, best, tried = min(max(self.steps[j], least), most), math.inf, []
            out[:, j] = math.nan
            for _ in range(_TRIES):
                change, bend, span = _probe(f, params, values, j, step, low, high)
                size = length(change)
                if not size + bend < math.inf:
                    error, factor = math.inf, 1e-2
                elif size == 0:
                    error, factor = 1e300, 1e4 if bend <= 8 * blur else 1e-2
                else:
                    curved, blurred = max(bend - 4 * blur, 0.0) / size, blur / size
                    error = min(curved * curved + blurred, 1e200)
                    ideal = (blurred / 2) ** (1 / 3) / curved ** (2 / 3) if curved else 1e3
                    factor = min(max(ideal, 1e-3), 1e4)
                worse = error >= best and best < 1e300
                if error < best:
                    best, self.steps[j], self.errors[j] = error, step, error
                    np.divide(change, span, out=out[:, j])
                tried.append(step)
                step = min(max(step * factor, least), most)
                if worse and best > 1e-6 and len(tried) < 6:
                    step = min(100 * max(tried), most)  # what looked like a bend may be noise
                elif worse:
                    break
                if best < enough or any(1 / 3 < step / other < 3 for other in tried):
                    break
            if best == 1e300:
                self.errors[j] = 0.0


def length(vector: Array) -> float:
    """The norm, at any scale. BLAS would take a long one on threads, which then go on spinning."""
    square = float(vector.dot(vector) if len(vector) < 8192 else np.einsum("i,i", vector, vector))
    if 1e-280 < square < 1e280:
        return math.sqrt(square)
    most = float(abs(vector).max())
    return most * float(np.linalg.norm(vector / most)) if 0 < most < math.inf else most


def _probe(
    f: Callable[[Array], Array],
    params: Array,
    values: Array,
    j: int,
    step: float,
    low: float,
    high: float,
) -> tuple[Array, float, float]:
    """The change of f, the length of its second difference, and the change of the parameter."""
    centre, moved = float(params[j]), params.copy()
    step = (abs(centre) + step) - abs(centre)  # so that the sums below are exact

    def rise(shift: float) -> Array:
        moved[j] = centre + shift
        return np.asarray(f(moved) - values)

    if low <= centre - step and centre + step <= high:
        above, below = rise(step), rise(-step)
        bend = length(above + below)
        if bend < math.inf or not (np.isfinite(above).all() or np.isfinite(below).all()):
            above -= below
            return above, bend, 2 * step
        step = step if np.isfinite(above).all() else -step  # the model ends on the other side
    else:
        step = step if centre + 2 * step <= high else -step
    if not low <= centre + 2 * step <= high:
        return values, math.inf, step
    near, far = rise(step), rise(2 * step)
    return 4 * near - far, length(far - 2 * near), 2 * step
