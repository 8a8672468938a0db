"""Observations that are one of several symbols."""

import functools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.discrete import laws, naming
from bourn.discrete.emissions.base import Emission, Outlook, Seen
from bourn.discrete.free import Lesson
from bourn.discrete.kernels.densities import count_symbols
from bourn.discrete.kernels.forward import scale_evidence
from bourn.discrete.kernels.plan import Evidence, aligned
from bourn.discrete.kernels.sampling import pick_each
from bourn.discrete.results import Probabilities

_MOST_FEATURES = 32


class Categorical(Emission):
    """``probabilities[state, symbol]``. The data are symbols' numbers, or names in `symbols`."""

    probabilities: Array
    size = 1

    def __init__(self, probabilities: Any, symbols: Any = None) -> None:
        table = laws.table("probabilities", probabilities)
        if table.ndim != 2:
            raise InputError(f"probabilities has shape {table.shape}; give (states, symbols)")
        self._set(probabilities=table, states=len(table))
        self._set(symbols=naming.names("symbols", symbols, table.shape[1]))

    @functools.cached_property
    def logs(self) -> Array:
        """A row for each symbol, and a last one for a missing observation."""
        logs = np.zeros((self.probabilities.shape[1] + 1, self.states))
        logs[:-1] = laws.log(self.probabilities.T)
        return logs

    @functools.cached_property
    def evidence(self) -> Evidence:
        return self.tiled(1)

    def tiled(self, repeats: int) -> Evidence:
        """The tables of evidence, for a chain that has each state that many times."""
        logs = np.tile(self.logs, repeats)
        peaks, scaled = np.empty(len(logs)), aligned(*logs.shape)
        scale_evidence(logs, peaks, scaled)
        return Evidence(np.zeros(0, np.int64), logs, peaks, scaled)

    def _index(self, seen: Seen) -> Array:
        return np.asarray(np.fmin(seen.values[:, 0], len(self.logs) - 1).astype(np.int64))

    def faults(self, values: Array) -> Iterator[tuple[Array, str]]:
        last = len(self.logs) - 2
        wrong = (values < 0) | (values > last) | (values > np.floor(values))
        yield wrong, f"the symbols are the whole numbers from 0 to {last}, and NaN for none"

    def fill_logs(self, seen: Seen, out: Array) -> None:
        self.logs.take(self._index(seen), axis=0, out=out, mode="clip")

    def draw(self, states: Array, rows: Rows, rng: np.random.Generator) -> Array:
        return choose(self.probabilities, states, rng)[:, None]

    def law(self, outlook: Outlook) -> Probabilities:
        rows = outlook.rows
        return Probabilities(rows.per_row(outlook.probability @ self.probabilities), rows=rows)

    def refit(self, seen: Seen, weights: Array, lesson: Lesson) -> Self:
        counts = np.zeros(self.logs.shape)
        count_symbols(self._index(seen), lesson.with_prior(weights), counts)
        table = lesson.table("probabilities", self.probabilities, counts[:-1].T)
        return type(self)(table, self.symbols)

    def started(self, seen: Seen, weights: Array, lesson: Lesson, rng: np.random.Generator) -> Self:
        """Clusters of symbols are far purer than states are, and EM is slow to dilute them."""
        return self.refit(seen, weights + 0.5 / self.states, lesson)

    def features(self, seen: Seen) -> Array:
        index = self._index(seen)
        commonest = np.argsort(-np.bincount(index, minlength=len(self.logs))[:-1], kind="stable")
        return np.where(np.isnan(seen.values), np.nan, index[:, None] == commonest[:_MOST_FEATURES])

    def freedom(self, lesson: Lesson) -> int:
        return laws.freedom(self.probabilities, lesson.free("probabilities"))


def choose(table: Array, rows: Array, rng: np.random.Generator) -> Array:
    """A column for each of `rows`, drawn from that row of a table of probabilities."""
    out = np.empty(len(rows), np.int64)
    pick_each(np.cumsum(table, axis=1), np.array(rows, np.int64), rng.random(len(rows)), out)
    return out
