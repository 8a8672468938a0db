"""Observations, read a piece at a time as the likelihoods that the kernels take."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bourn.core import labels
from bourn.core.arrays import Array, frozen
from bourn.core.batch import Batch
from bourn.core.errors import InputError
from bourn.core.series import Rows, observations
from bourn.discrete import naming
from bourn.discrete.chain import Chain
from bourn.discrete.emissions.base import Emission, Seen
from bourn.discrete.emissions.categorical import Categorical
from bourn.discrete.kernels.densities import read_symbols
from bourn.discrete.kernels.forward import scale_evidence
from bourn.discrete.kernels.plan import Evidence, aligned

_PIECE = 1 << 16  # numbers in a piece, which should stay in the processor's cache


@dataclass(frozen=True)
class Data:
    """`extra(first, stop, logs)` may add to the log-likelihoods of those rows."""

    emission: Emission
    values: Array  # (rows, components), as they were given
    rows: Rows
    extra: Callable[[int, int, Array], None] | None = None
    checked: bool = False

    def seen(self, first: int, stop: int) -> Seen:
        """Those rows, checked, with as many before each as the emission looks back on."""
        memory, starts = self.emission.memory, self.rows.starts
        past = np.empty((stop - first, memory, self.emission.size))
        if memory:
            own = np.arange(first, stop)
            before = own[:, None] - np.arange(1, memory + 1)
            inside = before >= starts[np.searchsorted(starts, own, side="right") - 1, None]
            past[...] = np.where(inside[..., None], self.values[before.clip(0)], np.nan)
        seen = Seen(frozen(self.values[first:stop]), past)
        if self.checked or self.emission.accepts(seen.values):
            return seen
        for wrong, why in self.emission.faults(seen.values):
            if wrong.any():
                row, column = np.argwhere(wrong)[0]
                name = "y" if self.emission.size == 1 else f"column {column} of y"
                where = self.rows.where(first + row)
                raise InputError(f"{name} is {seen.values[row, column]:g} at {where}; {why}")
        return seen

    def pieces(
        self, chain: Chain, first: int, stop: int, *, scaled: bool = True
    ) -> Iterator[tuple[int, Evidence]]:
        """The first row of each piece, and its evidence, which the next one overwrites."""
        emission, repeats = self.emission, chain.states // chain.shown
        if isinstance(emission, Categorical) and self.extra is None:
            table = emission.evidence if repeats == 1 else emission.tiled(repeats)
            index = np.empty(min(stop - first, _PIECE), np.int64)
            for start in range(first, stop, _PIECE):
                part = self.values[start : min(start + _PIECE, stop), 0]
                part = frozen(part, np.int64 if part.dtype.kind in "bi" else np.float64)
                if not read_symbols(part, len(table.logs) - 1, index):
                    self.seen(start, start + len(part))
                yield start, Evidence(index[: len(part)], *table[1:])
            return
        size = min(stop - first, max(_PIECE // 2 // max(chain.states, emission.size), 8))
        index, peaks, logs = np.arange(size), np.empty(size), np.empty((size, chain.shown))
        plain = aligned(size * scaled, chain.states)
        for start in range(first, stop, size):
            end = min(start + size, stop)
            own = logs[: end - start]
            emission.fill_logs(self.seen(start, end), own)
            if self.extra is not None:
                self.extra(start, end, own)
            own = own if repeats == 1 else np.tile(own, repeats)
            if scaled:
                scale_evidence(own, peaks, plain)
            yield start, Evidence(index[: len(own)], own, peaks, plain)


def read(emission: Emission, y: Any) -> Data:
    if emission.symbols and not isinstance(y, Batch):
        given, index = labels.split(list(y) if isinstance(y, str) else y)
        values, rows = observations(naming.coded("y", given, emission.symbols), 1, raw=True)
        return Data(emission, values, Rows(rows.starts, rows.form, index))
    values, rows = observations(y, emission.size, raw=True)
    return Data(emission, naming.positions("y", values, emission.symbols), rows)
