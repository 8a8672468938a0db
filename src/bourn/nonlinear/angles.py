"""Components that are angles, and results that know it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bourn.core import checks, consistency
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.results import Estimate


def read(name: str, angles: Any) -> tuple[tuple[int, float], ...]:
    """Pairs of a component and its period, from a list of components or a dict of periods."""
    if isinstance(angles, Mapping):
        angles = angles.items()
    pairs = [
        a if isinstance(a, tuple) else (a, math.tau)
        for a in (angles if np.iterable(angles) else [angles])
    ]
    return tuple(
        (checks.count(f"a component in {name}", i, 0), checks.positive(f"a period in {name}", p))
        for i, p in pairs
    )


def periods(name: str, pairs: tuple[tuple[int, float], ...], size: int) -> Array:
    """For each component; 0 if it is not an angle."""
    found = np.zeros(size)
    for i, period in pairs:
        if i >= size:
            raise InputError(f"{name} lists component {i}, but they count from 0 to {size - 1}")
        found[i] = period
    return frozen(found)


def wrap(values: Array, periods: Array) -> Array:
    """In place. Radians go from -pi to pi, and other angles from 0 to their period."""
    for i in np.flatnonzero(periods[: values.shape[-1]]):
        low = -math.pi if periods[i] == math.tau else 0.0
        values[..., i] -= periods[i] * np.floor((values[..., i] - low) / periods[i])
    return values


@dataclass(frozen=True, eq=False)
class Approximation(Estimate):
    """An `Estimate` from a model that may have angles.

    From particles there is also their `effective_size` at each step; from a grid, its `cells`
    (K, n) and their `probability` (steps, K); and from a switching model, the `mode_probability`.
    """

    effective_size: Any = None
    cells: Any = None
    probability: Any = None
    mode_probability: Any = None
    periods: Any = field(default=None, repr=False)  # of the state, for each series of a batch

    def nees(self, truth: Any, level: float = 0.95) -> consistency.ChiSquare:
        """The squared error of each mean from the true state, normalised by its covariance."""
        (mean, cov), own = self._flat(), np.atleast_2d(self.periods)[0]
        n = mean.shape[1]
        flat = self.rows.align("truth", truth, [(n,), ()] if n == 1 else [(n,)]).reshape(mean.shape)
        turns = np.round((flat - mean) / np.where(own > 0, own, np.inf))
        return consistency.nees(self.rows, mean + turns * own, cov, truth, level)


def approximation(
    rows: Any, shown: Any, mean: Array, cov: Array, total: Array, periods: Array, **per_row: Array
) -> Approximation:
    """From flat arrays for the rows `shown`. States beyond the `periods` are left out."""
    n = len(periods)
    if n < mean.shape[1]:
        mean, cov = mean[:, :n].copy(), cov[:, :n, :n].copy()
    return Approximation(
        shown.per_row(wrap(mean, periods)),
        shown.per_row(cov),
        rows.per_series(total),
        **{name: shown.per_row(values) for name, values in per_row.items()},
        periods=np.broadcast_to(periods, (len(rows), n)),
        rows=shown,
    )
