"""Numbers that write down what is done to them. NumPy takes them as it takes any objects."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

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
    "sign": lambda a: a.graph.apply("less", 0, a) - a.graph.apply("less", a, 0) + (a - a),
    "maximum": lambda a, b: _replaced(a, b, a.graph.apply("less", a, b)),
    "minimum": lambda a, b: _replaced(a, b, a.graph.apply("less", b, a)),
    **dict.fromkeys(("radians", "deg2rad"), lambda a: a * (math.pi / 180)),
    **dict.fromkeys(("degrees", "rad2deg"), lambda a: a * (180 / math.pi)),
}


# These answer at once, with NumPy's own booleans, and the other answer is tried in another run.
_QUESTIONS: dict[str, Callable[..., Any]] = {
    "less": lambda ask, a, b: ask("less", a, b),
    "greater": lambda ask, a, b: ask("less", b, a),
    "less_equal": lambda ask, a, b: ask("less_equal", a, b),
    "greater_equal": lambda ask, a, b: ask("less_equal", b, a),
    "equal": lambda ask, a, b: ask("equal", a, b),
    "not_equal": lambda ask, a, b: ~ask("equal", a, b),
    "isnan": lambda ask, a: ~ask("equal", a, a),
}


def _replaced(a: "Symbol", b: "Symbol", wanted: Any) -> Any:
    """b if that is `wanted` or if it is NaN, and otherwise a."""
    return a.graph.apply("where", wanted + (1 - a.graph.apply("equal", b, b)), b, a)


class Graph:
    """Each distinct operation once, after its operands."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[Any, ...], Symbol] = {}
        self.answers: dict[int, bool] = {}  # by the number of the condition that was asked about
        self.spoilt = False  # once something was refused, even if the function carried on

    def refuse(self, what: str) -> NoReturn:
        self.spoilt = True
        raise TypeError(f"{what} needs a real number")

    def ask(self, name: str, *operands: Any) -> np.bool_:
        asked = self.apply(name, *operands)
        known = asked.name == "constant"
        return np.bool_(asked.value if known else self.answers.setdefault(asked.index, True))

    def call(self, name: str, *operands: Any) -> Any:
        """What NumPy's function of that name gives."""
        if name in _QUESTIONS:
            return _QUESTIONS[name](self.ask, *operands)
        return self.apply(name, *operands)

    def node(self, name: str, *operands: "Symbol", value: Any = None) -> "Symbol":
        key = name, value, *[operand.index for operand in operands]
        if key not in self.nodes:
            if len(self.nodes) > MOST_NODES:
                self.spoilt = True
                raise OverflowError("too long to write out")
            self.nodes[key] = Symbol(self, name, operands, value)
        return self.nodes[key]

    def number(self, value: Any) -> "Symbol":
        value = value[()] if isinstance(value, np.ndarray) else value
        if isinstance(value, str | complex):
            self.refuse("arithmetic")
        return value if isinstance(value, Symbol) else self.node("constant", value=float(value))

    def apply(self, name: str, *given: Any) -> Any:
        operands: list[Any] = [self.number(value) for value in given]
        known = [each.value if each.name == "constant" else None for each in operands]
        if None not in known:
            return self.number(getattr(np, name)(*known))
        if name in _IN_THOSE_TERMS:
            return _IN_THOSE_TERMS[name](*operands)
        if name not in OPERATIONS:
            self.refuse(name)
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
        self.index = len(graph.nodes)

    def __bool__(self) -> bool:
        return not self.graph.ask("equal", self, 0)

    def __float__(self) -> NoReturn:
        self.graph.refuse("that")

    __int__ = __hash__ = __str__ = __float__

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options.keys() - {"out"}:
            self.graph.refuse(ufunc.__name__)
        each = np.frompyfunc(lambda *a: self.graph.call(ufunc.__name__, *a), len(inputs), 1)
        found = each(*(np.array(value, object) for value in inputs), **options)
        return np.array(found, bool)[()] if ufunc.__name__ in _QUESTIONS else found

    def __getattr__(self, name: str) -> Any:
        """On an array of objects, numpy.sin calls each one's method `sin`."""
        if name not in OPERATIONS and name not in _IN_THOSE_TERMS:
            raise AttributeError(name)
        return lambda *others: self.graph.apply(name, self, *others)


def _operator(method: str, ufunc: Any, *, reflected: bool = False) -> None:
    def apply(*operands: Any) -> Any:
        ordered = operands[::-1] if reflected else operands
        if isinstance(operands[-1], np.ndarray):
            return ufunc(*ordered)
        return operands[0].graph.call(ufunc.__name__, *ordered)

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
