"""Many series of different lengths."""

import operator
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from bourn.core import labels
from bourn.core.arrays import Array, frozen
from bourn.core.clock import stamps
from bourn.core.errors import InputError


class Batch:
    """Series laid end to end: series i is ``values[offsets[i]:offsets[i + 1]]``.

    It holds observations, and also what goes with them, such as times and controls.
    """

    values: Array
    offsets: Array
    labels: Any = None  # the series' own indexes end to end, if they were data frames

    def __init__(self, series: Iterable[Any]) -> None:
        if not np.iterable(series):
            raise InputError("a Batch takes a list of series")
        given = [labels.split(part) for part in series]
        parts = [stamps(f"series {i} of the batch", part) for i, (part, _) in enumerate(given)]
        if not parts:
            raise InputError("a Batch needs at least one series")
        for i, part in enumerate(parts):
            if part.ndim == 0:
                raise InputError(f"series {i} of the batch is one number; give a list of series")
            if part.shape[1:] != parts[0].shape[1:]:
                raise InputError(
                    f"series {i} of the batch has shape {part.shape} but series 0 has "
                    f"{parts[0].shape}; they may differ only in length"
                )
            if (part.dtype.kind == "M") != (parts[0].dtype.kind == "M"):
                raise InputError(f"series 0 and {i} of the batch mix dates with plain numbers")
        self.values = np.concatenate(parts)
        self.offsets = frozen(np.cumsum([0, *map(len, parts)]), np.int64)
        self.labels = labels.joined([index for _, index in given])

    @classmethod
    def from_flat(cls, values: Any, offsets: Any) -> Self:
        """A batch over existing memory. `offsets` runs from 0 to ``len(values)``."""
        batch = cls.__new__(cls)
        batch.values, given = stamps("values", values), np.asarray(offsets)
        whole = given.ndim == 1 and len(given) > 1 and given.dtype.kind in "iu"
        if not whole or (given[0], given[-1]) != (0, len(values)) or (given[1:] < given[:-1]).any():
            raise InputError(f"offsets must be whole numbers that rise from 0 to {len(values)}")
        batch.offsets = frozen(given.copy(), np.int64)
        return batch

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Array:
        i = range(len(self))[operator.index(index)]
        return self.values[self.offsets[i] : self.offsets[i + 1]]

    def __iter__(self) -> Iterator[Array]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"<Batch of {len(self)} series, {len(self.values)} rows of {self.values.shape[1:]}>"
