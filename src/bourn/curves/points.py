"""Where the data were taken: the rows that have a value, in order of time."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.clock import Clock, stamps
from bourn.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Points:
    given: Array  # the time of each of the caller's rows
    rows: Array | slice  # those that are used, in order of time
    variances: Array | None = None  # of each used row's own error
    clock: Clock | None = None  # None if there are no times, and rows are only counted

    @functools.cached_property
    def times(self) -> Array:
        return frozen(self.given[self.rows])

    def __len__(self) -> int:
        return len(self.times)

    def row(self, point: int) -> int:
        """The caller's number for one of the points."""
        return int(np.arange(len(self.given))[self.rows][point])

    def take(self, chosen: Array | slice) -> "Points":
        variances = None if self.variances is None else self.variances[chosen]
        return Points(
            self.given, np.arange(len(self.given))[self.rows][chosen], variances, self.clock
        )

    def restore(self, values: Array) -> Array:
        """A value for each point, put back in the caller's rows, with NaN in the others."""
        full = np.full((len(self.given), *values.shape[1:]), np.nan)
        full[self.rows] = values
        return full

    @functools.cached_property
    def extent(self) -> tuple[float, float]:
        """The typical gap between distinct times, and the length of the record."""
        gaps = np.diff(self.times[:4096])
        gaps = gaps if gaps.any() else np.diff(self.times)
        if not gaps.any():
            raise InputError("all the times are equal, so the noise's time scale cannot be found")
        gaps = np.sort(gaps[gaps > 0])
        return float(gaps[len(gaps) // 2]), float(self.times[-1] - self.times[0])

    @functools.cached_property
    def step(self) -> float:
        """The shortest usual gap, counting rows with no value; averaged, since months differ."""
        gaps = np.diff(np.unique(self.given))
        return float(gaps[gaps < 1.25 * gaps.min()].mean()) if len(gaps) else 1.0


def read_values(name: str, values: Any) -> Array:
    y = checks.numbers(name, values)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim != 1 or not len(y):
        raise InputError(f"{name} has shape {y.shape}; it must be one series of numbers")
    return y


def read_times(name: str, values: Any, clock: Clock | None = None) -> tuple[Array, Clock]:
    """Plain numbers stay as they are. Dates become seconds from the earliest."""
    is_plain = type(values) is np.ndarray and values.dtype == np.float64 and values.ndim == 1
    if is_plain and clock is None and len(values) and np.isfinite(values).all():
        return values, Clock(0)
    given = np.atleast_1d(stamps(name, values))
    if given.ndim != 1 or not len(given):
        raise InputError(f"{name} has shape {given.shape}; it must list the times")
    clock = clock or Clock.starting(np.fmin.reduce(given, keepdims=True))
    return clock.read(name, given), clock


def read_points(t: Any, y: Array | None = None, sigma: Any = None, name: str = "y") -> Points:
    """Without `t` the rows are counted, and without `y` every row is used."""
    clock: Clock | None = None
    if t is None and y is not None:
        times = np.arange(float(len(y)))
    else:
        times, clock = read_times("t", t)
    rows: Array | slice = slice(None)
    if y is not None and len(y) != len(times):
        raise InputError(f"there are {len(times)} times, but {name} has {len(y)} rows")
    if y is not None and not np.isfinite(y).all():
        if np.isinf(y).any():
            row = np.isinf(y).argmax()
            raise InputError(f"{name} is infinite at row {row}; mark a missing value with NaN")
        rows = np.flatnonzero(~np.isnan(y))
        if not len(rows):
            raise InputError(f"{name} has no values: every row is missing")
    if (times[1:] < times[:-1]).any():
        rows = np.arange(len(times))[rows]
        rows = rows[np.argsort(times[rows], kind="stable")]
    variances = None if sigma is None else read_variances(sigma, len(times), rows)
    return Points(times, rows, variances, clock)


def read_variances(sigma: Any, count: int, rows: Array | slice) -> Array:
    errors = checks.numbers("sigma", sigma)
    if errors.shape not in ((), (count,)):
        hint = "; give a matrix as noise=bourn.noise.Covariance(matrix)" * (errors.ndim == 2)
        raise InputError(f"sigma has shape {errors.shape}; it must have shape ({count},){hint}")
    errors = np.broadcast_to(errors, count)[rows]
    bad = ~((errors >= 0) & (errors < 1e145))
    if bad.any():
        row = np.arange(count)[rows][bad.argmax()]
        raise InputError(
            f"sigma is {errors[bad.argmax()]:g} at row {row}; it must be an error's size"
        )
    return frozen(errors**2)
