"""Run a function on symbols, and write what it did as code that allocates nothing.

That also gives its exact slopes. An `if` on a symbol is followed both ways.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bourn.nonlinear.functions.signatures import Signature
from bourn.nonlinear.functions.symbols import OPERATIONS, Graph, Symbol

_MOST_PATHS = 64


class Draw(NamedTuple):
    """A column of noise, from that method of a NumPy Generator."""

    method: str
    arguments: tuple[Any, ...] = ()
    options: tuple[tuple[str, Any], ...] = ()

    def sample(self, rng: np.random.Generator, count: int) -> Any:
        return getattr(rng, self.method)(*self.arguments, size=count, **dict(self.options))


NORMAL = Draw("standard_normal")


class _Generator:
    """Stands for a NumPy Generator. Only a location or a scale may depend on the state."""

    def __init__(self, graph: Graph, draws: list[Draw]) -> None:
        self._graph, self._draws, self._used = graph, draws, set[int]()

    def _one(self, draw: Draw) -> Symbol:
        spare = [k for k, own in enumerate(self._draws) if own == draw and k not in self._used]
        if not spare:
            self._draws.append(draw)
        self._used.add(column := spare[0] if spare else len(self._draws) - 1)
        return self._graph.node("input", value=("noise", column))

    def _many(self, draw: Draw, size: Any, *like: Any) -> Any:
        out = np.empty(np.broadcast_shapes(*map(np.shape, like)) if size is None else size, object)
        out.reshape(-1)[:] = [self._one(draw) for _ in range(out.size)]
        return out[()]

    def standard_normal(self, size: Any = None) -> Any:
        return self._many(NORMAL, size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._many(NORMAL, size, loc, scale) * _not_negative(scale) + loc

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return self._many(Draw("random"), size, low, high) * np.subtract(high, low) + low

    def random(self, size: Any = None) -> Any:
        return self._many(Draw("random"), size)

    def __getattr__(self, method: str) -> Any:
        def draw(*arguments: Any, size: Any = None, **options: Any) -> Any:
            plain = all(isinstance(v, int | float) for v in (*arguments, *options.values()))
            own = getattr(np.random.default_rng(0), method)
            if not plain or np.shape(own(*arguments, size=2, **options)) != (2,):
                self._graph.refuse(method)
            return self._many(Draw(method, arguments, tuple(options.items())), size)

        return draw


def _not_negative(scale: Any) -> Any:
    """NumPy refuses a negative scale, so it must not pass unnoticed here."""

    def one(s: Any) -> Any:
        if not isinstance(s, Symbol):
            return math.nan if s < 0 else s
        return s.graph.apply("where", s.graph.apply("less", s, 0), math.nan, s)

    return np.frompyfunc(one, 1, 1)(np.array(scale, object))


class Trace(NamedTuple):
    graph: Graph
    outputs: list[Symbol]
    draws: list[Draw]

    def outline(self) -> tuple[Any, ...]:
        """Equal for two traces that do the same."""
        return repr(list(self.graph.nodes)), [out.index for out in self.outputs], self.draws


def trace(function: Callable[..., Any], signature: Signature) -> Trace:
    """Raises whatever the function does on meeting a symbol."""
    graph, draws, paths = Graph(), list[Draw](), iter(range(_MOST_PATHS))
    inputs = {
        source: np.array([graph.node("input", value=(source, i)) for i in range(width)], object)
        for source, width in zip(("points", "noise", "given"), signature.widths, strict=True)
    }

    def run(answers: dict[int, bool]) -> list[Symbol]:
        next(paths)
        graph.answers = own = dict(answers)
        found = np.array(signature.call(function, rng=_Generator(graph, draws), **inputs), object)
        outputs, asked = [graph.number(v) for v in found.reshape(signature.size)], list(own)
        for k in range(len(asked) - 1, len(answers) - 1, -1):
            others = run({**{c: own[c] for c in asked[:k]}, asked[k]: False})
            pairs = zip(outputs, others, strict=True)
            condition = list(graph.nodes.values())[asked[k]]
            outputs = [graph.apply("where", condition, *pair) for pair in pairs]
        return outputs

    outputs = run({})
    if graph.spoilt:
        graph.refuse("a part of it")
    return Trace(graph, outputs, draws)


def _needed(found: Trace) -> list[Symbol]:
    nodes, needed = list(found.graph.nodes.values()), set(map(id, found.outputs))
    for node in reversed(nodes):
        if id(node) in needed:
            needed.update(map(id, node.operands))
    return [node for node in nodes if id(node) in needed]


def differentiated(found: Trace, n: int) -> Trace:
    """The Jacobian in the n components of a point, row by row."""
    graph, slopes = found.graph, dict[int, dict[int, Any]]()  # by node, and then by component
    for node in _needed(found):
        own = slopes[id(node)] = {}
        parts = [slopes[id(operand)] for operand in node.operands]
        if node.name == "input" and node.value[0] == "points":
            own[node.value[1]] = 1
        elif node.name == "where":
            for i in sorted(parts[1].keys() | parts[2].keys()):
                own[i] = graph.apply("where", node.operands[0], *(p.get(i, 0) for p in parts[1:]))
        elif parts:
            for rule, part in zip(OPERATIONS[node.name][1:], parts, strict=True):
                for i, inner in part.items():
                    own[i] = own.get(i, 0) + rule(node, *node.operands) * inner
    rows = [graph.number(slopes[id(out)].get(i, 0)) for out in found.outputs for i in range(n)]
    return found._replace(outputs=rows)


def write(found: Trace, signature: Signature) -> tuple[str, list[float]]:
    """Code for `foreign.call`, and its constants: other values of those need no new code."""
    widths = {"points": signature.widths[0], "noise": len(found.draws) or signature.widths[1]}
    names: dict[int, str] = {}
    constants, before, inside, varying = list[float](), list[str](), list[str](), set[int]()
    for node in _needed(found):
        name = names[id(node)] = f"v{len(names)}"
        if node.name == "constant":
            code = f"constants[{len(constants)}]"
            constants.append(node.value)
        elif node.name != "input":
            code = OPERATIONS[node.name][0].format(*(names[id(o)] for o in node.operands))
            varying |= {id(node)} if varying.intersection(map(id, node.operands)) else set()
        elif node.value[0] == "given":
            code = f"given[{node.value[1]}]"
        else:
            code = f"{node.value[0]}[k * {widths[node.value[0]]} + {node.value[1]}]"
            varying.add(id(node))
        (inside if id(node) in varying else before).append(f"{name} = {code}")
    for i, output in enumerate(found.outputs):
        inside.append(f"out[k * {len(found.outputs)} + {i}] = {names[id(output)]}")
    loop = "\n        ".join(["for k in range(count):", *inside])
    head = "def traced(count, constants, points, noise, given, out):"
    return "\n    ".join([head, *before, loop]), constants
