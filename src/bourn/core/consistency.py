"""Is a filter as accurate as it says it is? Tests of its errors against their stated laws."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.series import Rows

_RANK = 2.0**-40  # a direction of a correlation matrix with less variance is known exactly


class Test(NamedTuple):
    """A statistic that is chi-square with `dof` degrees of freedom if the model is right."""

    statistic: float
    dof: int
    p_value: float


@dataclass(frozen=True, eq=False)
class ChiSquare:
    """A normalised square for each step, which is chi-square with `dof` degrees of freedom.

    If the model is right, a share `level` of the `values` lie from `low` to `high`. A step with
    nothing to test has NaN.
    """

    values: Any
    dof: Any
    low: Any
    high: Any
    level: float
    rows: Rows = field(repr=False)

    @classmethod
    def of(cls, rows: Rows, values: Array, dof: Array, level: float, runs: Any = 1) -> "ChiSquare":
        """From flat values, each the mean of `runs` squares with `dof` degrees between them."""
        from scipy.special import chdtri

        tail = (1 - checks.level(level)) / 2
        degrees, which = np.unique(dof, return_inverse=True)
        low, high = (chdtri(degrees, p)[which] / runs for p in (1 - tail, tail))
        values, low, high = (np.where(dof > 0, v, np.nan) for v in (values, low, high))
        values, dof, low, high = map(rows.per_row, (values, dof, low, high))
        return cls(values, dof, low, high, level, rows)

    @property
    def inside(self) -> float:
        """The share of the values that lie within their bounds."""
        values, low, high = map(self.rows.flat, (self.values, self.low, self.high))
        return _share(((low <= values) & (values <= high)).sum(), np.isfinite(low).sum())

    @property
    def ratio(self) -> float:
        """The total square over the total degrees of freedom. Above 1 means overconfident."""
        return _share(np.nansum(self.rows.flat(self.values)), self.rows.flat(self.dof).sum())

    def averaged(self) -> "ChiSquare":
        """Each step's mean over the series of a batch, whose bounds are narrower."""
        values, dof, steps = (
            self.rows.flat(self.values),
            self.rows.flat(self.dof),
            self.rows.steps(),
        )
        runs = np.maximum(np.bincount(steps, dof > 0), 1)
        total = np.bincount(steps, np.where(dof > 0, values, 0.0))
        rows = self.rows.resized(np.array([len(runs)]), "single")
        return self.of(rows, total / runs, np.bincount(steps, dof).astype(int), self.level, runs)

    def __getitem__(self, series: int) -> "ChiSquare":
        rows = self.rows[series]
        values, dof, low, high = (v[series] for v in (self.values, self.dof, self.low, self.high))
        return ChiSquare(values, dof, low, high, self.level, rows)


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan


def nees(rows: Rows, mean: Array, cov: Array, truth: Any, level: float) -> ChiSquare:
    """Components that are unknown, and directions that are known exactly, are left out."""
    n = mean.shape[1]
    error = rows.align("truth", truth, [(n,), ()] if n == 1 else [(n,)]).reshape(-1, n) - mean
    sd = np.sqrt(np.einsum("kii->ki", cov))
    used = np.isfinite(error) & np.isfinite(sd) & (sd > 0)
    sd, both = np.where(used, sd, 1.0), used[:, :, None] & used[:, None, :]
    variances, axes = np.linalg.eigh(np.where(both, cov, 0.0) / sd[:, :, None] / sd[:, None, :])
    along = np.einsum("ki,kij->kj", np.where(used, error, 0.0) / sd, axes)
    free = variances > _RANK
    square = (along**2 / np.where(free, variances, np.inf)).sum(axis=1)
    return ChiSquare.of(rows, square, free.sum(axis=1), level)


def whiteness(rows: Rows, innovations: Array, lags: int | None) -> Test:
    """Ljung and Box's test of flat standardised innovations, summed over the components.

    Each lag is weighted by how many pairs it really has, so gaps and batches are allowed for.
    """
    from scipy.special import chdtrc

    longest = int(rows.lengths.max())
    lags = min(max(longest // 5, 1), 10) if lags is None else checks.count("lags", lags)
    if lags >= longest:
        raise InputError(f"lags is {lags}, but the longest series has only {longest} steps")
    seen, steps = np.isfinite(innovations), rows.steps()
    counts = seen.sum(axis=0)
    errors = np.where(seen, innovations - np.nansum(innovations, axis=0) / counts.clip(1), 0.0)
    squares, statistic, dof = (errors**2).sum(axis=0), 0.0, 0
    for lag in range(1, lags + 1):
        within = (steps[lag:] >= lag)[:, None]
        pairs = (seen[lag:] & seen[:-lag] & within).sum(axis=0)
        products = np.einsum("ki,ki->i", errors[lag:] * within, errors[:-lag])
        used = (pairs > 0) & (squares > 0)
        weights = counts[used] * (counts[used] + 2) / pairs[used]
        statistic += float(weights @ (products[used] / squares[used]) ** 2)
        dof += int(used.sum())
    return Test(statistic, dof, float(chdtrc(dof, statistic)) if dof else np.nan)
