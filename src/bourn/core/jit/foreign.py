"""Call a user's function from a kernel, through a pointer, so that the kernel can be cached."""

import ctypes
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import lower_builtin

from bourn.core.arrays import Array
from bourn.core.jit.lowering import TileType, _rule, data_of

Pointer = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * 5)
"""Of the count, the constants, and the four arrays of `call`."""


def call(
    code: int, constants: int, count: int, points: Array, noise: Array, given: Array, out: Array
) -> None:
    """Fill `count` rows of `out` from those of `points` and `noise`. All must be contiguous."""
    addresses = (array.ctypes.data for array in (points, noise, given, out))
    Pointer(int(code))(count, int(constants), *addresses)


def _lower(context: Any, b: Any, signature: Any, values: Any) -> Any:
    code, constants, count, *arrays = values
    pointers = [
        value if isinstance(kind, TileType) else data_of(context, b, kind, value)
        for kind, value in zip(signature.args[3:], arrays, strict=True)
    ]
    arguments = count, b.inttoptr(constants, pointers[0].type), *pointers
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    b.call(b.inttoptr(code, kind.as_pointer()), arguments)
    return context.get_dummy_value()


_rule(call, lambda *args: types.none(*[types.int64] * 3, *args[3:]))
lower_builtin(call, types.VarArg(types.Any))(_lower)
