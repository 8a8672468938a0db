"""Teaches Numba about workspaces, their matrices and the primitives.

These are typing and lowering rules rather than overloads, because Numba compiles a function for
each use of an overload, which would multiply the time of a first call.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types
from numba.core.imputils import lower_constant
from numba.core.typing import templates
from numba.extending import (
    NativeValue,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

from bourn.core.jit import emit, primitives
from bourn.core.jit.layout import Slot, WorkspaceType, bind


class TileType(types.Type):  # type: ignore[misc]
    """A vector or matrix whose shape and strides are part of its type."""

    def __init__(self, shape: tuple[int, ...], strides: tuple[int, ...]) -> None:
        self.shape, self.strides = shape, strides
        super().__init__(f"Tile({shape}, {strides})")


class _Pointer(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, emit.F64.as_pointer())


register_model(TileType)(_Pointer)
register_model(WorkspaceType)(_Pointer)
_NULL = emit.F64.as_pointer()(None)
unbox(WorkspaceType)(lambda numba_type, layout, context: NativeValue(_NULL))
lower_constant(WorkspaceType)(lambda context, builder, numba_type, layout: _NULL)


def _rule(function: Any, typer: Callable[..., Any]) -> None:
    """Register `typer`, which maps argument types to a signature, or to None if it has none."""

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            return None if keywords else typer(*args)

    templates.infer_global(function)(Template)


# Attributes: work.name, tile.T and tile.shape


@templates.infer_getattr
class _WorkspaceAttributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = WorkspaceType

    def generic_resolve(self, work: WorkspaceType, name: str) -> Any:
        field = work.fields.get(name)
        if isinstance(field, Slot):
            return TileType(field.shape, field.strides)
        return types.intp if isinstance(field, int) else field


@templates.infer_getattr
class _TileAttributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = TileType

    def generic_resolve(self, tile: TileType, name: str) -> Any:
        if name == "T":
            return TileType(tile.shape[::-1], tile.strides[::-1])
        return types.UniTuple(types.intp, len(tile.shape)) if name == "shape" else None


def _workspace_attribute(context: Any, b: Any, work: WorkspaceType, data: Any, name: str) -> Any:
    field = work.fields[name]
    if isinstance(field, Slot):
        return b.gep(data, [emit.I64(field.offset)], inbounds=True)
    return emit.I64(int(field)) if isinstance(field, int) else _NULL


def _tile_attribute(context: Any, b: Any, tile: TileType, data: Any, name: str) -> Any:
    return data if name == "T" else cgutils.pack_array(b, [emit.I64(n) for n in tile.shape])


lower_getattr_generic(WorkspaceType)(_workspace_attribute)
lower_getattr_generic(TileType)(_tile_attribute)


# Indexing: tile[i], tile[i, j] and len(tile). Indices are never negative.


def _index_type(index: Any) -> Any:
    return types.UniTuple(types.intp, 2) if isinstance(index, types.BaseTuple) else types.intp


def _type_get(tile: Any, index: Any) -> Any:
    if not isinstance(tile, TileType):
        return None
    is_row = len(tile.shape) == 2 and not isinstance(index, types.BaseTuple)
    result = TileType(tile.shape[1:], tile.strides[1:]) if is_row else types.float64
    return result(tile, _index_type(index))


def _type_set(tile: Any, index: Any, value: Any) -> Any:
    if not isinstance(tile, TileType) or _type_get(tile, index).return_type != types.float64:
        return None
    return types.none(tile, _index_type(index), types.float64)


def _address(b: Any, signature: Any, values: Any) -> Any:
    tile, index = signature.args[:2]
    matrix = emit.Matrix(b, values[0], tile.shape, tile.strides)
    if isinstance(index, types.BaseTuple):
        return matrix.address(*cgutils.unpack_tuple(b, values[1]))
    return matrix.address(values[1], 0) if len(tile.shape) == 2 else matrix.address(0, values[1])


def _get(context: Any, b: Any, signature: Any, values: Any) -> Any:
    address = _address(b, signature, values)
    return address if isinstance(signature.return_type, TileType) else b.load(address)


def _set(context: Any, b: Any, signature: Any, values: Any) -> Any:
    b.store(values[2], _address(b, signature, values))
    return context.get_dummy_value()


def _length(context: Any, b: Any, signature: Any, values: Any) -> Any:
    return emit.I64(signature.args[0].shape[0])


_rule(operator.getitem, _type_get)
_rule(operator.setitem, _type_set)
_rule(len, lambda tile: types.intp(tile) if isinstance(tile, TileType) else None)
lower_builtin(operator.getitem, TileType, types.Any)(_get)
lower_builtin(operator.setitem, TileType, types.Any, types.Any)(_set)
lower_builtin(len, TileType)(_length)


# Functions: bind and the primitives


def data_of(context: Any, b: Any, array_type: Any, array: Any) -> Any:
    if (array_type.layout, array_type.dtype) != ("C", types.float64):
        raise TypeError(f"a kernel needs contiguous float64 memory, not {array_type}")
    return context.make_array(array_type)(context, b, array).data


def _bind(context: Any, b: Any, signature: Any, values: Any) -> Any:
    return data_of(context, b, signature.args[1], values[1])


_rule(bind, lambda layout, memory: layout(layout, memory))
lower_builtin(bind, WorkspaceType, types.Array)(_bind)


def _primitive(function: Callable[..., None]) -> None:
    def typer(*args: Any) -> Any:
        return types.none(*(types.float64 if isinstance(a, types.Number) else a for a in args))

    def lower(context: Any, b: Any, signature: Any, values: Any) -> Any:
        shape = next(a.shape for a in signature.args if isinstance(a, TileType))

        def operand(numba_type: Any, value: Any) -> Any:
            if isinstance(numba_type, TileType):
                return emit.Matrix(b, value, numba_type.shape, numba_type.strides)
            if isinstance(numba_type, types.Array):
                return emit.Matrix(b, data_of(context, b, numba_type, value), shape, (shape[-1], 1))
            return value

        getattr(emit, function.__name__)(b, *map(operand, signature.args, values))
        return context.get_dummy_value()

    _rule(function, typer)
    lower_builtin(function, types.VarArg(types.Any))(lower)


for _name, _function in inspect.getmembers(primitives, inspect.isfunction):
    if not _name.startswith("_"):
        _primitive(_function)
