"""Check that nodes make a network, and number its variables."""

import graphlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.networks.nodes import Linear, Node, Table

Link = tuple[int, int]  # a variable, and how many steps back


class Family(NamedTuple):
    node: Any
    variable: int
    parents: tuple[Link, ...]


class Structure:
    """A *phase* is a distinct slice. Phase k is step k, and the last also all later steps."""

    def __init__(self, initial: tuple[tuple[Node, ...], ...], transition: tuple[Node, ...]) -> None:
        self.names = tuple(node.name for node in transition)
        self.numbers = {name: v for v, name in enumerate(self.names)}
        self.sizes = tuple(map(_size, transition))  # 0 for a real variable
        self.states: dict[str, tuple[str, ...]] = {}
        for node in (*transition, *(node for nodes in initial for node in nodes)):
            self._check(node)
        self.phases = tuple(
            self._phase({node.name: node for node in (*transition, *own)}.values(), step)
            for step, own in enumerate((*initial, ()))
        )
        links = {link for phase in self.phases for family in phase for link in family.parents}
        self.depths = [0] * len(self.names)  # how far back each variable is looked at
        for v, lag in links:
            self.depths[v] = max(self.depths[v], lag)
        parents = {v for v, _ in links}
        self.leaves = tuple(name for v, name in enumerate(self.names) if v not in parents)
        self.bounds = np.cumsum([0, *(size or 2 for size in self.sizes)])  # of a row of evidence
        self.is_discrete, self.is_linear = all(self.sizes), not any(self.sizes)

    def number(self, name: Any, subject: str) -> int:
        if not isinstance(name, str) or name not in self.numbers:
            known = ", ".join(self.names[:30]) + ", ..." * (len(self.names) > 30)
            raise InputError(f"{subject} {name!r}, which is not one of the variables: {known}")
        return self.numbers[name]

    def span(self, v: int) -> slice:
        return slice(self.bounds[v], self.bounds[v + 1])

    def _check(self, node: Node) -> None:
        name, v = node.name, self.number(node.name, "initial has a node for")
        sizes = [self.sizes[self.number(p, f"{name} has the parent")] for p, _ in node.links]
        if _size(node) != self.sizes[v]:
            raise InputError(f"the nodes of {name} differ in kind or in their number of states")
        if isinstance(node, Linear):
            self.coefficients(node)
        elif isinstance(node, Table):
            for parent in (p for p, size in zip(node.parents, sizes, strict=True) if not size):
                raise InputError(f"{name} is a Table, so its parent {parent} must be one too")
            if node.probabilities.shape[:-1] != tuple(sizes):
                raise InputError(
                    f"the table of {name} has shape {node.probabilities.shape}; for the parents "
                    f"{', '.join(node.parents)} it must have shape {(*sizes, self.sizes[v])}"
                )
            if node.states and self.states.setdefault(name, node.states) != node.states:
                raise InputError(f"the nodes of {name} give its states different names")

    def coefficients(self, node: Linear) -> Array:
        """For each choice of the discrete parents, the offset, the variance and the weights."""
        sizes = [self.sizes[self.numbers[parent]] for parent, _ in node.links]
        lead, reals = tuple(filter(None, sizes)), sizes.count(0)
        weights = node.weights.reshape(1) if not node.weights.ndim else node.weights
        for name, value, shape in (
            ("weights", weights, (reals,)),
            ("variance", node.variance, ()),
            ("offset", node.offset, ()),
        ):
            if value.shape not in (shape, lead + shape):
                forms = " or ".join(map(str, dict.fromkeys([shape, lead + shape])))
                raise InputError(f"the {name} of {node.name} must have shape {forms}")
        out = np.empty((*lead, 2 + reals))
        out[..., 0], out[..., 1], out[..., 2:] = node.offset, node.variance, weights
        return out

    def _phase(self, nodes: Iterable[Node], step: int) -> tuple[Family, ...]:
        """The families of that step, parents first."""
        families, graph = {}, {}
        for node in nodes:
            for parent in (
                p for p, (_, lag) in zip(node.parents, node.links, strict=True) if lag > step
            ):
                raise InputError(
                    f"{node.name} depends on {parent}, which does not exist at step {step}; give "
                    f"{node.name} a node that does without it in slice {step} of initial"
                )
            links = tuple((self.numbers[parent], lag) for parent, lag in node.links)
            families[node.name] = Family(node, self.numbers[node.name], links)
            graph[node.name] = [parent for parent, lag in node.links if not lag]
        try:
            return tuple(
                families[name] for name in graphlib.TopologicalSorter(graph).static_order()
            )
        except graphlib.CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise InputError(
                f"there is a cycle within a slice: {cycle}; a parent in the step before is written "
                f'"{error.args[1][0]}[-1]"'
            ) from None


def _size(node: Node) -> int:
    return int(node.probabilities.shape[-1]) if isinstance(node, Table) else 0


def read_slice(name: str, nodes: Any) -> tuple[Node, ...]:
    nodes = tuple(nodes) if np.iterable(nodes) else (nodes,)
    if not all(isinstance(node, Table | Linear) for node in nodes):
        raise InputError(f"{name} must be a list of bourn.nodes.Table and bourn.nodes.Linear")
    seen = set()
    for node in nodes:
        if node.name in seen:
            raise InputError(f"{name} has two nodes for {node.name}")
        seen.add(node.name)
    return tuple(nodes)


def read_initial(initial: Any) -> tuple[tuple[Node, ...], ...]:
    """One slice, or a list of the first few."""
    given = tuple(initial) if np.iterable(initial) else (initial,)
    if given and all(isinstance(part, list | tuple) for part in given):
        return tuple(read_slice(f"slice {k} of initial", part) for k, part in enumerate(given))
    return (read_slice("initial", given),)
