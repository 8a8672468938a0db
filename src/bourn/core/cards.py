"""Run a kernel on a GPU with a thread for each series, in pieces that fit its memory.

All that is particular to CUDA is in `core.jit.cuda`. Here a card is an array library with NumPy's
interface and a way to launch, so this logic is tested with a stand-in that needs no GPU.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.series import Rows

_SHARE = 0.6  # of the free memory; the threads' own workspaces take some of the rest


class Split(NamedTuple):
    """An argument with an entry for each row, or for each series. With none, it is not split.

    One that is "written" starts as zeros. Of "scratch" only the shape and the type matter.
    """

    array: Any
    by: Literal["row", "series"]
    role: Literal["read", "written", "updated", "scratch"] = "read"


class Starts(NamedTuple):
    """Stands for the first row of each series of a piece, and its end."""


def scratch(shape: tuple[int, ...], by: Any = "row", dtype: Any = np.float64) -> Split:
    return Split(np.broadcast_to(np.zeros((), dtype), shape), by, "scratch")


def is_resident(values: Any) -> bool:
    return not isinstance(values, np.ndarray) and hasattr(values, "__cuda_array_interface__")


def mapped(change: Callable[[Any], Any], tree: Any) -> Any:
    """Tuples keep their kind, and all else is changed."""
    if not isinstance(tree, tuple) or isinstance(tree, Split | Starts):
        return change(tree)
    parts = [mapped(change, part) for part in tree]
    return type(tree)(*parts) if hasattr(tree, "_fields") else tuple(parts)


class Card(ABC):
    xp: Any

    @abstractmethod
    def put(self, values: Any) -> Any:
        """On the card and contiguous; not a copy, if it is so already."""

    @abstractmethod
    def fetch(self, values: Any) -> Array: ...

    @abstractmethod
    def export(self, values: Any, like: Any) -> Any:
        """In the library that `like` is from."""

    @abstractmethod
    def free_bytes(self) -> int: ...

    @abstractmethod
    def launch(self, thread: Any, count: int, layout: Any, *arguments: Any) -> None:
        """Call ``thread(k, workspace, *arguments)`` for each k; with no layout, no workspace."""

    def _pieces(self, starts: Array, arguments: Any) -> Iterator[tuple[int, int]]:
        sizes = {"row": 0, "series": 8}

        def count(part: Any) -> None:
            if isinstance(part, Split) and len(part.array) and isinstance(part.array, np.ndarray):
                sizes[part.by] += math.prod(part.array.shape[1:]) * part.array.itemsize

        mapped(count, arguments)
        needed = starts * sizes["row"] + np.arange(len(starts)) * sizes["series"]
        first, room = 0, _SHARE * self.free_bytes()
        while first < len(starts) - 1:
            last = int(np.searchsorted(needed, needed[first] + room, side="right")) - 1
            if last == first:
                raise InputError(
                    f"series {first} alone needs {needed[first + 1] - needed[first]:,} bytes of "
                    "the GPU's memory, which is more than is free; leave out device="
                )
            yield first, last
            first = last

    def spread(self, thread: Any, layout: Any, starts: Array, *arguments: Any) -> None:
        """`launch` for every series. Results reach the given arrays, wherever those are."""
        shared = mapped(
            lambda part: self.put(part) if isinstance(part, np.ndarray) else part, arguments
        )
        for first, last in self._pieces(starts, arguments):
            self._run(thread, layout, starts, first, last, shared)

    def _run(
        self, thread: Any, layout: Any, starts: Array, first: int, last: int, arguments: Any
    ) -> None:
        spans = {"row": slice(starts[first], starts[last]), "series": slice(first, last)}
        results = []

        def place(part: Any) -> Any:
            if isinstance(part, Starts):
                return self.put(starts[first : last + 1] - starts[first])
            if not isinstance(part, Split):
                return part
            own = part.array[spans[part.by]]
            if not isinstance(own, np.ndarray) or part.role == "read":
                return self.put(own)
            make = self.xp.empty if part.role == "scratch" else self.xp.zeros
            there = self.put(own) if part.role == "updated" else make(own.shape, own.dtype)
            if part.role != "scratch":
                results.append((own, there))
            return there

        self.launch(thread, last - first, layout, *mapped(place, arguments))
        for here, there in results:
            here[...] = self.fetch(there)

    def stack(self, y: Any, size: int) -> tuple[Any, Rows]:
        """`observations`, for data that are on the card."""
        values = self.put(y).astype(np.float64, copy=False)
        if len(values.shape) != 3 or values.shape[2] != size or not values.size:
            raise InputError(
                f"y has shape {values.shape}; on a GPU it must be (series, steps, {size})"
            )
        count, steps, _ = values.shape
        return values.reshape(-1, size), Rows(np.arange(count + 1) * steps, "stack")

    def refuse(self, wrong: Any, rows: Rows, message: str) -> None:
        """If any entry is `wrong`, with its place in the message."""
        if bool(wrong.any()):
            row = int(wrong.reshape(rows.total, -1).any(axis=1).argmax())
            raise InputError(message.format(rows.where(row)))


def choose(device: Any, y: Any = None) -> Card | None:
    """None is the CPU. Data that are on a GPU imply it."""
    if isinstance(device, Card):
        return device
    if device not in (None, "cpu", "cuda"):
        raise InputError(f'device is {device!r}; it must be "cpu" or "cuda"')
    if device == "cuda" or (device is None and is_resident(y)):
        from bourn.core.jit.cuda import card

        return card()
    return None
