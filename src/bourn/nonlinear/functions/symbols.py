"""Numbers that write down what is done to them. NumPy takes them as it takes any objects."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

MOST_NODES = 20_000

# Each operation's code, and its slope in each operand given the result and the operands.
OPERATIONS: dict[str, tuple[Any, ...]] = {
    "add": ("{} + {}", lambda r, a, b: 1, lambda r, a, b: 1),
    "subtract": ("{} - {}", lambda r, a, b: 1, lambda r, a, b: -1),
    "multiply": ("{} * {}", lambda r, a, b: b, lambda r, a, b: a),
    "divide": ("{} / {}", lambda r, a, b: 1 / b, lambda r, a, b: -r / b),
    "power": ("{} ** {}", lambda r, a, b: b * a ** (b - 1), lambda r, a, b: r * np.log(a)),
    "remainder": ("{} % {}", lambda r, a, b: 1, lambda r, a, b: -np.floor(a / b)),
    "sqrt": ("math.sqrt({})", lambda r, a: 0.5 / r),
    "exp": ("exp({})", lambda r, a: r),
    "expm1": ("math.expm1({})", lambda r, a: r + 1),
    "log": ("log({})", lambda r, a: 1 / a),
    "log1p": ("math.log1p({})", lambda r, a: 1 / (1 + a)),
    "sin": ("math.sin({})", lambda r, a: np.cos(a)),
    "cos": ("math.cos({})", lambda r, a: -np.sin(a)),
    "tan": ("math.tan({})", lambda r, a: 1 + r**2),
    "arcsin": ("math.asin({})", lambda r, a: 1 / np.sqrt(1 - a**2)),
    "arccos": ("math.acos({})", lambda r, a: -1 / np.sqrt(1 - a**2)),
    "arctan": ("math.atan({})", lambda r, a: 1 / (1 + a**2)),
    "arctan2": (
        "math.atan2({}, {})",
        lambda r, a, b: b / (a**2 + b**2),
        lambda r, a, b: -a / (a**2 + b**2),
    ),
    "sinh": ("math.sinh({})", lambda r, a: np.cosh(a)),
    "cosh": ("math.cosh({})", lambda r, a: np.sinh(a)),
    "tanh": ("math.tanh({})", lambda r, a: 1 - r**2),
    "absolute": ("abs({})", lambda r, a: np.sign(a)),
    "floor": ("np.floor({})", lambda r, a: 0),
    "less": ("1.0 if {} < {} else 0.0", *[lambda *_: 0] * 2),
    "less_equal": ("1.0 if {} <= {} else 0.0", *[lambda *_: 0] * 2),
    "equal": ("1.0 if {} == {} else 0.0", *[lambda *_: 0] * 2),
    "where": ("{1} if {0} != 0.0 else {2}",),
}
_IN_THOSE_TERMS: dict[str, Callable[..., Any]] = {
    "negative": lambda a: -1 * a,
    "positive": lambda a: a,
    "conjugate": lambda a: a,
    "square": lambda a: a * a,
    "reciprocal": lambda a: 1 / a,
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "floor_divide": lambda a, b: np.floor(a / b),
    "log10": lambda a: np.log(a) / math.log(10),
    "log2": lambda a: np.log(a) / math.log(2),
    "sign": lambda a: (a > 0) - (a < 0) + (a - a),
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: b <= a,
    "not_equal": lambda a, b: 1 - (a == b),
    "isnan": lambda a: a != a,
    "maximum": lambda a, b: a.graph.apply("where", (a < b) + (b != b), b, a),
    "minimum": lambda a, b: a.graph.apply("where", (b < a) + (b != b), b, a),
    **dict.fromkeys(("radians", "deg2rad"), lambda a: a * (math.pi / 180)),
    **dict.fromkeys(("degrees", "rad2deg"), lambda a: a * (180 / math.pi)),
}


class Graph:
    """Each distinct operation once, after its operands."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[Any, ...], Symbol] = {}
        self.answers: dict[Symbol, bool] = {}  # to the conditions that an `if` has asked about

    def node(self, name: str, *operands: "Symbol", value: Any = None) -> "Symbol":
        key = name, value, *map(id, operands)
        if key not in self.nodes:
            if len(self.nodes) > MOST_NODES:
                raise OverflowError("too long to write out")
            self.nodes[key] = Symbol(self, name, operands, value)
        return self.nodes[key]

    def number(self, value: Any) -> "Symbol":
        value = value[()] if isinstance(value, np.ndarray) else value
        if isinstance(value, str | complex):
            raise TypeError(f"{value!r} is not a real number")
        return value if isinstance(value, Symbol) else self.node("constant", value=float(value))

    def apply(self, name: str, *given: Any) -> Any:
        operands: list[Any] = [self.number(value) for value in given]
        known = [each.value if each.name == "constant" else None for each in operands]
        if None not in known:
            return self.number(getattr(np, name)(*known))
        if name in _IN_THOSE_TERMS:
            return _IN_THOSE_TERMS[name](*operands)
        if name not in OPERATIONS:
            raise TypeError(f"{name} cannot be written out")
        match name, operands, known:
            case ("add", [a, _], [_, 0]) | ("add", [_, a], [0, _]) | ("subtract", [a, _], [_, 0]):
                return a
            case ("multiply" | "divide" | "power", [a, _], [_, 1]) | ("multiply", [_, a], [1, _]):
                return a
            case ("multiply", _, [0, _] | [_, 0]):
                return self.number(0)
            case ("power", [a, _], [_, 0.5]):
                return np.sqrt(a)
            case ("power", [a, _], [_, float(k)]) if k in range(-8, 9):
                return 1 / a**-k if k < 0 else a * a ** (k - 1) if k else self.number(1)
            case ("where", [_, a, b], _) if a is b:
                return a
        return self.node(name, *operands)


class Symbol:
    def __init__(self, graph: Graph, name: str, operands: tuple["Symbol", ...], value: Any) -> None:
        self.graph, self.name, self.operands, self.value = graph, name, operands, value

    def __hash__(self) -> int:
        return id(self)

    def __bool__(self) -> bool:
        if self.name == "constant":
            return bool(self.value)
        return self.graph.answers.setdefault(self, True)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options.keys() - {"out"}:
            return NotImplemented
        each = np.frompyfunc(lambda *a: self.graph.apply(ufunc.__name__, *a), len(inputs), 1)
        return each(*(np.array(value, object) for value in inputs), **options)

    def __getattr__(self, name: str) -> Any:
        """On an array of objects, numpy.sin calls each one's method `sin`."""
        if name.startswith("_") or not (name in OPERATIONS or name in _IN_THOSE_TERMS):
            raise AttributeError(name)
        return lambda *others: self.graph.apply(name, self, *others)


def _operator(method: str, ufunc: Any, *, reflected: bool = False) -> None:
    def apply(*operands: Any) -> Any:
        ordered = operands[::-1] if reflected else operands
        if isinstance(operands[-1], np.ndarray):
            return ufunc(*ordered)
        return operands[0].graph.apply(ufunc.__name__, *ordered)

    setattr(Symbol, method, apply)


_ufunc: Any
for _name, _ufunc in {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide},
    **{"pow": np.power, "mod": np.remainder, "floordiv": np.floor_divide},
}.items():
    _operator(f"__{_name}__", _ufunc)
    _operator(f"__r{_name}__", _ufunc, reflected=True)
for _name, _ufunc in {
    **{"neg": np.negative, "pos": np.positive, "abs": np.absolute, "floor": np.floor},
    **{"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal},
    **{"eq": np.equal, "ne": np.not_equal},
}.items():
    _operator(f"__{_name}__", _ufunc)
