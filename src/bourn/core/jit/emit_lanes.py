"""LLVM code for `lanes`, and the rules that teach it to Numba."""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model

from bourn.core.jit import lanes
from bourn.core.jit.emit import F64, FUSE, I32, I64, Value, _splat
from bourn.core.jit.lanes import WIDTH
from bourn.core.jit.lowering import _rule

_FLOATS, _INTEGERS = ir.VectorType(F64, WIDTH), ir.VectorType(I64, WIDTH)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(LanesType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _spread(b: Any, x: Value) -> Value:
    return x if x.type == _FLOATS else _splat(b, x, WIDTH)


def _call(b: Any, name: str, result: Any, *arguments: Value, **options: Any) -> Value:
    kind = ir.FunctionType(result, [a.type for a in arguments])
    return b.call(cgutils.get_or_insert_function(b.module, kind, name), arguments, **options)


def _place(b: Any, data: Value, at: Value, element: Any = F64) -> Value:
    return b.bitcast(b.gep(data, [at]), ir.VectorType(element, WIDTH).as_pointer())


def _on_card(b: Any) -> bool:
    """NVVM has no masked loads and stores, and no maximum of vectors."""
    return bool(b.module.triple.startswith("nvptx"))


def _mask(b: Any, count: Value) -> Value:
    first = b.insert_element(_INTEGERS(ir.Undefined), count, I32(0))
    counts = b.shuffle_vector(first, first, ir.VectorType(I32, WIDTH)([0] * WIDTH))
    return b.icmp_signed("<", _INTEGERS(list(range(WIDTH))), counts)


def _first_lanes(b: Any, count: Value) -> Any:
    return cgutils.for_range(b, b.select(b.icmp_signed("<", count, I64(WIDTH)), count, I64(WIDTH)))


def _halving(b: Any, x: Value, join: Callable[[Value, Value], Value]) -> Value:
    for bit in reversed(range(WIDTH.bit_length() - 1)):
        partners = ir.VectorType(I32, WIDTH)([k ^ (1 << bit) for k in range(WIDTH)])
        x = join(x, b.shuffle_vector(x, x, partners))
    return b.extract_element(x, I32(0))


def _extreme(b: Any, name: str, sign: str, x: Value, y: Value) -> Value:
    x, y = _spread(b, x), _spread(b, y)
    if _on_card(b):
        return b.select(b.fcmp_ordered(sign, x, y), x, y)
    return _call(b, f"llvm.{name}.v{WIDTH}f64", _FLOATS, x, y, fastmath=("nnan", "nsz"))


def splat(b: Any, x: Value) -> Value:
    return _spread(b, x)


def repeated(b: Any, data: Value, at: Value) -> Value:
    return _spread(b, b.load(b.gep(data, [at])))


def lane(b: Any, x: Value, which: Value) -> Value:
    return _spread(b, b.extract_element(x, which))


def load(b: Any, data: Value, at: Value) -> Value:
    return b.load(_place(b, data, at), align=8)


def store(b: Any, data: Value, at: Value, x: Value) -> None:
    element = data.type.pointee
    if element != F64:
        x = b.trunc(b.fptosi(x, ir.VectorType(I32, WIDTH)), ir.VectorType(element, WIDTH))
    b.store(x, _place(b, data, at, element), align=8 if element == F64 else 1)


def load_some(b: Any, data: Value, at: Value, count: Value, rest: Value) -> Value:
    if not _on_card(b):
        arguments = _place(b, data, at), I32(8), _mask(b, count), _spread(b, rest)
        return _call(b, f"llvm.masked.load.v{WIDTH}f64.p0", _FLOATS, *arguments)
    x = cgutils.alloca_once_value(b, _spread(b, rest))
    with _first_lanes(b, count) as k:
        entry = b.load(b.gep(data, [b.add(at, k.index)]))
        b.store(b.insert_element(b.load(x), entry, k.index), x)
    return b.load(x)


def store_some(b: Any, data: Value, at: Value, count: Value, x: Value) -> None:
    if not _on_card(b):
        arguments = x, _place(b, data, at), I32(8), _mask(b, count)
        _call(b, f"llvm.masked.store.v{WIDTH}f64.p0", ir.VoidType(), *arguments)
        return
    with _first_lanes(b, count) as k:
        b.store(b.extract_element(x, k.index), b.gep(data, [b.add(at, k.index)]))


def larger(b: Any, x: Value, y: Value) -> Value:
    return _extreme(b, "maxnum", ">", x, y)


def smaller(b: Any, x: Value, y: Value) -> Value:
    return _extreme(b, "minnum", "<", x, y)


def where_above(b: Any, *operands: Value) -> Value:
    x, y, yes, no = (_spread(b, operand) for operand in operands)
    return b.select(b.fcmp_ordered(">", x, y), yes, no)


def any_above(b: Any, x: Value, y: Value) -> Value:
    above, bits = b.fcmp_ordered(">", _spread(b, x), _spread(b, y)), ir.IntType(WIDTH)
    return b.icmp_unsigned("!=", b.bitcast(above, bits), bits(0))


def total(b: Any, x: Value) -> Value:
    return _halving(b, x, b.fadd)


def largest(b: Any, x: Value) -> Value:
    return _halving(b, x, lambda p, q: larger(b, p, q))


def times_two_to(b: Any, x: Value, power: Value) -> Value:
    # The addition leaves the biased exponent in the low bits.
    low = b.bitcast(b.fadd(power, _spread(b, F64(2.0**52 + 1023))), _INTEGERS)
    return b.fmul(x, b.bitcast(b.shl(low, _INTEGERS([52] * WIDTH)), _FLOATS))


_LANES = LanesType()
_TYPES = {lanes.Lanes: _LANES, int: types.intp, float: types.float64, bool: types.boolean}


def _teach(function: Callable[..., Any]) -> None:
    """The annotations of the NumPy definition give the types. A number may stand for lanes."""
    *wanted, returned = inspect.get_annotations(function).values()

    def typer(*given: Any) -> Any:
        if any(isinstance(kind, types.Array) and kind.layout != "C" for kind in given):
            return None
        kinds = (
            (types.intp if want is int else types.float64) if kind in _NUMBERS else kind
            for want, kind in zip(wanted, map(types.unliteral, given), strict=True)
        )
        return _TYPES.get(returned, types.none)(*kinds)

    def lower(context: Any, b: Any, signature: Any, values: Any) -> Any:
        operands = (
            context.make_array(kind)(context, b, x).data if isinstance(kind, types.Array) else x
            for kind, x in zip(signature.args, values, strict=True)
        )
        result = globals()[function.__name__](b, *operands)
        return context.get_dummy_value() if result is None else result

    _rule(function, typer)
    lower_builtin(function, types.VarArg(types.Any))(lower)


def _arithmetic(name: str, instruction: str) -> None:
    def typer(x: Any, y: Any) -> Any:
        kinds = [kind if kind == _LANES else types.float64 for kind in (x, y)]
        return _LANES(*kinds) if _LANES in kinds else None

    def lower(context: Any, b: Any, signature: Any, values: Any) -> Any:
        return getattr(b, instruction)(*(_spread(b, x) for x in values), flags=FUSE)

    for function in getattr(operator, name), getattr(operator, f"i{name}"):
        _rule(function, typer)
        for pair in (LanesType, LanesType), (LanesType, types.Float), (types.Float, LanesType):
            lower_builtin(function, *pair)(lower)


_NUMBERS = types.number_domain
for _, _function in inspect.getmembers(lanes, inspect.isfunction):
    _teach(_function)
for _pair in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _arithmetic(*_pair)
