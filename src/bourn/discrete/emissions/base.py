"""What a hidden chain needs of its emission."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen
from bourn.core.recipe import arrays_in
from bourn.core.results import Moments
from bourn.core.series import Rows
from bourn.discrete.free import Lesson


@dataclass(frozen=True)
class Seen:
    """Rows of observations, with NaN for what is missing."""

    values: Array  # (rows, components)
    past: Array  # (rows, lags, components): the rows before each, newest first

    def columns(self, span: slice, lags: int) -> "Seen":
        return Seen(frozen(self.values[:, span]), self.past[:, :lags, span])

    @functools.cached_property
    def complete(self) -> bool:
        return not np.isnan(self.values).any()

    @functools.cached_property
    def grain(self) -> Array:
        """For each column, the variance of rounding to the least gap between two of its values."""
        gaps = np.diff(np.sort(self.values, axis=0), axis=0)
        return np.asarray(np.where(gaps > 0, gaps, np.inf).min(0, initial=np.inf) ** 2 / 12)


class Outlook(NamedTuple):
    """What is known of the chain in a forecast."""

    probability: Array  # (rows, states) for the steps ahead
    rows: Rows
    now: Array  # (series, states of the chain) at the last step of the data
    past: Array  # (series, lags, components) up to that step, newest first
    move: Callable[[Array, int], Array]  # takes weights like `now` on to that step ahead

    def moments(self, mean: Array, cov: Array) -> Moments:
        return Moments(self.rows.per_row(mean), self.rows.per_row(cov), rows=self.rows)

    def mixed(self, means: Array, covs: Array) -> Moments:
        """From each state's mean (states, m), and its variances or covariance."""
        covs = covs if covs.ndim == 3 else covs[..., None] * np.eye(means.shape[1])
        mean = self.probability @ means
        apart = means - mean[:, None]
        cov = (apart.mT * self.probability[:, None]) @ apart
        return self.moments(mean, cov + np.tensordot(self.probability, covs, 1))


class Emission(Frozen):
    """The law of an observation of `size` components, in each of `states` states."""

    states: int
    size: int
    memory = 0  # how many earlier observations it depends on
    symbols: tuple[str, ...] | None = None  # what its values are called

    def log_likelihoods(self, y: Any) -> Any:
        """The log density (T, K) of each observation in each state; 0 where it is missing."""
        from bourn.discrete.data import read

        data = read(self, y)
        out = np.empty((data.rows.total, self.states))
        self.fill_logs(data.seen(0, len(out)), out)
        return data.rows.per_row(out)

    def faults(self, values: Array) -> Iterator[tuple[Array, str]]:
        """Masks of the values that it cannot take, each with its reason."""
        yield np.isinf(values), "mark a missing value with NaN"

    def accepts(self, values: Array) -> bool:
        return not any(np.count_nonzero(wrong) for wrong, _ in self.faults(values))

    def fill_logs(self, seen: Seen, out: Array) -> None:
        raise NotImplementedError

    def draw(self, states: Array, rows: Rows, rng: np.random.Generator) -> Array | None:
        """An observation for each of those states, if it can be drawn."""
        return None

    def law(self, outlook: Outlook) -> Any:
        """That of the observations in a forecast, if it can be given."""
        return None

    def refit(self, seen: Seen, weights: Array, lesson: Lesson) -> Self:
        """The most likely values of its free parts, given each state's weight in each row."""
        return self

    def started(self, seen: Seen, weights: Array, lesson: Lesson, rng: np.random.Generator) -> Self:
        """`refit`, where its own values are not to be relied on."""
        return self.refit(seen, weights, lesson)

    def log_prior(self, seen: Seen, pooled: Array) -> float:
        """The log density of all the rows in every state, with those weights for the states."""
        logs = np.empty((len(seen.values), self.states))
        self.fill_logs(seen, logs)
        return float(np.where(logs > -np.inf, logs, 0.0).sum(0) @ pooled)

    def features(self, seen: Seen) -> Array:
        """Columns in which the rows of one state lie close together."""
        return seen.values

    def freedom(self, lesson: Lesson) -> int:
        """How many distinct numbers `refit` sets."""
        masks = (np.broadcast_to(lesson.free(name), a.shape) for name, a in arrays_in(self))
        return sum(int(mask.sum()) for mask in masks)

    def __repr__(self) -> str:
        given = self.recipe.arguments.items()
        shown = (f"{k}={_short(v)}" for k, v in given if v is not None and v is not False)
        return f"{type(self).__name__}({', '.join(shown)})"


def _short(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value)
    text = np.array2string(value, precision=4, separator=", ", threshold=40, edgeitems=2)
    return " ".join(text.split())


def per_state(name: str, values: Any) -> Array:
    """A parameter with a number (states,) or a row (states, components) for each state."""
    array = checks.finite(name, values)
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(f"{name} has shape {array.shape}; give (states,) or (states, components)")
    return array


def bounded(name: str, array: Array, *, zero: bool = False, most: float = math.inf) -> Array:
    """Positive, or also zero."""
    for where in np.argwhere(~(array >= 0 if zero else array > 0) | (array > most))[:1].tolist():
        need = f"from 0 to {most:g}" if most < math.inf else "0 or more" if zero else "positive"
        raise InputError(f"{name}{where or ''} is {array[tuple(where)]:g}; it must be {need}")
    return array


def alike(name: str, values: Any, other: Array) -> Array:
    """A parameter of the shape of `other`, for which one number may stand."""
    array = checks.finite(name, values)
    return checks.shaped(
        name, np.full(other.shape, array) if array.ndim == 0 else array, other.shape
    )
