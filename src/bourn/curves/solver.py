"""Weighted least squares, by SciPy's solvers.

They use the residuals r and the Jacobian J only through r'r, J'r and J'J. So they are handed the
triangular factor of [r, J], and their own work does not grow with the data.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.curves import rank
from bourn.curves.covariances import upper_factor
from bourn.curves.curve import Curve
from bourn.curves.differences import length

Weigh: TypeAlias = Callable[[Array], Array]

_REFUSED = 1e150  # a cost, relative to that at the start, for a point where the model fails


class Tangent(NamedTuple):
    """The model near `params`."""

    params: Array
    columns: Array  # (points, n + 1): its derivatives, and then the residuals


class Solution(NamedTuple):
    tangent: Tangent
    R: Array  # (n + 1, n + 1): the triangular factor of the weighted columns
    converged: bool

    @property
    def root(self) -> Array:
        """Times its transpose, the covariance of the parameters if the weights are right."""
        return np.linalg.inv(self.R[:-1, :-1])

    @property
    def misfit(self) -> float:
        """The length of the weighted residuals."""
        return length(self.R[:, -1])


class Solver:
    def __init__(self, curve: Curve, y: Array, most_evaluations: int) -> None:
        self.curve, self.y, self.most = curve, y, most_evaluations
        self.bounds = curve.differences.bounds
        self.is_bounded = bool(np.isfinite(self.bounds).any())

    def tangent(self, params: Array, values: Array | None = None, quick: bool = False) -> Tangent:
        columns = np.empty((len(self.y), len(params) + 1), order="F")
        columns[:, -1] = self.curve.values(params) if values is None else values
        self.curve.derivatives(params, columns[:, -1], columns[:, :-1], quick)
        np.subtract(self.y, columns[:, -1], out=columns[:, -1])
        return Tangent(params, columns)

    def solve(self, weigh: Weigh, start: Tangent, tolerance: float) -> Solution:
        """Go on until a further step would move less than `tolerance` standard errors.

        Gauss-Newton steps come first, for as long as they do what they promise. That settles a
        linear model at once, and one that was solved under nearly the same weights.
        """
        here = self._descend(weigh, self._weighed(weigh, start), tolerance, trusting=False)
        if here.converged:
            return here
        start = here.tangent
        found: list[Solution] = []
        for method in "trf" if self.is_bounded else "lm", "plain":
            there = self._search(weigh, start, method, quick=True)
            there = self._descend(weigh, there._replace(converged=False), tolerance, trusting=True)
            if not there.converged:  # it is at a bound, in a bent valley, or limited by rounding
                there = self._search(weigh, there.tangent, method, quick=False)
                there = self._descend(weigh, there, tolerance, trusting=True)
            if there.converged and not self._dependent(there):
                return min([*found, there], key=lambda solution: solution.misfit)
            found.append(there)
        return min(found, key=lambda solution: solution.misfit)

    def _weighed(self, weigh: Weigh, tangent: Tangent) -> Solution:
        return Solution(tangent, upper_factor(weigh(tangent.columns)), False)

    def _dependent(self, solution: Solution) -> list[int]:
        return rank.dependent(solution.R[:-1, :-1], self.curve.accuracy)

    def require_separate(self, solution: Solution) -> None:
        if tied := self._dependent(solution):
            names = rank.listed([self.curve.names[j] for j in tied])
            where = self.curve.describe(solution.tangent.params)
            raise InputError(
                f"{names} has no effect on the model at {where}; remove it, or change start"
                if len(tied) == 1
                else f"the data cannot separate {names}: at {where} a change in one is undone by "
                "the rest; fix one of them, centre t, or change start"
            )

    def _descend(self, weigh: Weigh, here: Solution, tolerance: float, trusting: bool) -> Solution:
        """If `trusting`, a minimum is near, and a step need only shorten the next one.

        That reaches digits that a comparison of costs cannot.
        """
        from scipy.linalg.lapack import dtrtrs

        spare = max(len(self.y) - len(here.tangent.params), 1) ** 0.5
        for _ in range(30):
            R, before = here.R, here.misfit
            gain = length(R[:-1, -1])
            if gain * spare <= tolerance * before:
                return here._replace(converged=True)
            step, singular = dtrtrs(R[:-1, :-1], R[:-1, -1])
            params = here.tangent.params + step
            if singular or not ((self.bounds[0] <= params) & (params <= self.bounds[1])).all():
                break
            with np.errstate(all="ignore"):
                values = self.curve(params)
                if not length(values) < np.inf:
                    break
            try:
                there = self._weighed(weigh, self.tangent(params, values))
            except InputError:
                break
            if trusting or gain < 1e-5 * before:
                kept = length(there.R[:-1, -1]) < 0.9 * gain and there.misfit < before * (1 + 1e-9)
            else:
                kept = (there.misfit / gain) ** 2 - (R[-1, -1] / gain) ** 2 < 0.1
            if not kept:
                break
            here = there._replace(converged=here.converged)
        return here

    def _search(self, weigh: Weigh, start: Tangent, method: str, quick: bool) -> Solution:
        """By MINPACK ("lm"), or SciPy's trust region, scaled by the Jacobian ("trf") or not.

        A `quick` search takes one-sided differences, and stops early.
        """
        from scipy.optimize import least_squares, leastsq

        # SciPy's tolerances and its first step depend on the units, so both sides are made near 1.
        n, R = len(start.params), upper_factor(weigh(start.columns))
        *slopes, unit = np.hypot.reduce(R, axis=0)
        sizes = [abs(p) or unit / (s or unit) for p, s in zip(start.params, slopes, strict=True)]
        scale = 2.0 ** np.round(np.log2(sizes))
        first, last_first = start.params / scale, [n, *range(n)]
        key, values = first.tobytes(), self.y - start.columns[:, -1]
        costs, factors = {key: 1.0}, {key: R}

        def residuals(x: Array) -> Array:
            nonlocal key, values
            if x.tobytes() not in costs:
                key, values = x.tobytes(), self.curve(x * scale)
                costs[key] = length(weigh((self.y - values)[:, None])[:, 0]) / unit
            out, cost = np.zeros(n + 1), costs[x.tobytes()]
            out[0] = cost if cost < _REFUSED else _REFUSED
            return out

        def jacobian(x: Array) -> Array:
            if (own := x.tobytes()) not in factors:
                tangent = self.tangent(x * scale, values if own == key else None, quick)
                factors.clear()
                factors[own] = upper_factor(weigh(tangent.columns))
            R = upper_factor(factors[own][:, last_first])
            return np.asarray(R[:, 1:] * (scale / (unit if R[0, 0] < 0 else -unit)))

        stop = {"ftol": 1e-3 / len(self.y) if quick else 1e-14, "xtol": 1e-14}
        with np.errstate(all="ignore"):
            if method == "lm":
                x, *_, status = leastsq(
                    residuals, first, (), jacobian, True, maxfev=self.most, **stop
                )
                converged = status != 5
            else:
                options = {"x_scale": "jac" if method == "trf" else 1.0, "max_nfev": self.most}
                bounds = self.bounds / scale
                found = least_squares(
                    residuals, first, jacobian, bounds, gtol=None, **stop, **options
                )
                x, converged = found.x, found.status > 0
        tangent = self.tangent(x * scale, values if x.tobytes() == key else None)
        return self._weighed(weigh, tangent)._replace(converged=converged)
