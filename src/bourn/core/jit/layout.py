"""Workspaces: named matrices in one block of memory, with shapes that are known when compiling."""

import hashlib
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba.core import types
from numpy.lib.stride_tricks import as_strided

from bourn.core.arrays import Array

Workspace: TypeAlias = Any
"""What `bind` returns: an object with one attribute for each field of the layout."""

_LINE = 8  # numbers in a cache line; each matrix starts on one


class Slot(NamedTuple):
    """Where a matrix lies in the block, counted in numbers."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class WorkspaceType(types.Type):  # type: ignore[misc]
    """The Numba type of a layout and of its workspaces. The value is a bare pointer."""

    def __init__(self, fields: "dict[str, Slot | int | WorkspaceType]") -> None:
        self.fields = fields
        digest = hashlib.sha256(repr(fields).encode()).hexdigest()[:16]
        super().__init__(f"Workspace({digest})")


class Layout:
    """The plan of a workspace, taken from example arrays.

    Fields that are views of one array share memory in the same way, and start with its contents.
    An integer field is a compile-time constant. A `Layout` field can be bound to other memory.
    """

    def __init__(self, **fields: "Array | int | Layout") -> None:
        self.fields: dict[str, Slot | int | Layout] = {}
        self.size = 0
        self._contents: dict[int, tuple[int, Array]] = {}
        for name, field in fields.items():
            self.fields[name] = self._place(field) if isinstance(field, np.ndarray) else field
        self._image = np.zeros(self.size)
        for start, owner in self._contents.values():
            self._image[start : start + owner.size] = owner.ravel()
        self._numba_type_: WorkspaceType = WorkspaceType(
            {
                name: f._numba_type_ if isinstance(f, Layout) else f
                for name, f in self.fields.items()
            }
        )

    def _place(self, view: Array) -> Slot:
        owner = view if view.base is None else view.base
        if id(owner) not in self._contents:
            align = min(_LINE, 1 << (max(owner.size, 1) - 1).bit_length())
            start = -(-self.size // align) * align
            self._contents[id(owner)] = start, owner
            self.size = start + owner.size
        inside = (view.ctypes.data - owner.ctypes.data) // 8 if view.size else 0
        strides = tuple(stride // 8 for stride in view.strides)
        return Slot(self._contents[id(owner)][0] + inside, view.shape, strides)

    def allocate(self) -> Array:
        """Fresh memory for one workspace."""
        block = np.empty(self.size + _LINE)
        start = -(block.__array_interface__["data"][0] // 8) % _LINE
        memory = block[start : start + self.size]
        memory[:] = self._image
        return memory

    def column(self, records: Array, name: str) -> Array:
        """One field of many workspaces, which are the rows of `records`."""
        slot = self.fields[name]
        assert isinstance(slot, Slot)
        shape, strides = (len(records), *slot.shape), (self.size, *slot.strides)
        return as_strided(records[:, slot.offset :], shape, [8 * stride for stride in strides])


def matrix(rows: int, cols: int) -> Array:
    """Zeros for a layout, spaced so that the rows do not all compete for the same cache sets."""
    return np.zeros((rows, cols + _LINE * (cols > _LINE and cols % (2 * _LINE) == 0)))[:, :cols]


def bind(layout: Layout, memory: Array) -> Workspace:
    """The workspace that lies in `memory`, a contiguous vector of ``layout.size`` numbers."""

    def view(slot: Slot) -> Array:
        strides = [8 * stride for stride in slot.strides]
        return np.ndarray(slot.shape, float, memory, 8 * slot.offset, strides)

    return SimpleNamespace(
        **{name: view(f) if isinstance(f, Slot) else f for name, f in layout.fields.items()}
    )
