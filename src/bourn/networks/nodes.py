"""The nodes of a network: each is the law of one variable, given its parents."""

import re
from typing import Any

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen
from bourn.discrete import laws, naming
from bourn.discrete.emissions.base import bounded

_LAGGED = re.compile(r"(.*?)\[\s*-\s*(\d{1,9})\s*\]", re.DOTALL)


class Node(Frozen):
    """A parent is a name, such as "rain", or a name some steps back, such as "rain[-1]"."""

    name: str
    parents: tuple[str, ...]
    links: tuple[tuple[str, int], ...]  # each parent's name and lag

    def _link(self, name: str, parents: Any) -> None:
        if not isinstance(name, str) or not name or _LAGGED.fullmatch(name):
            raise InputError(f"a variable's name must be text with no lag in it, not {name!r}")
        parents = (
            (parents,) if isinstance(parents, str) or not hasattr(parents, "__iter__") else parents
        )
        parents = tuple(parents)
        if not all(isinstance(parent, str) for parent in parents):
            raise InputError(f'the parents of {name} must be names, such as ["{name}[-1]"], or []')
        found = map(_LAGGED.fullmatch, parents)
        links = tuple(
            (m[1], int(m[2])) if m else (p, 0) for p, m in zip(parents, found, strict=True)
        )
        if len(set(links)) < len(links):
            raise InputError(f"{name} has the same parent twice")
        self._set(name=name, parents=parents, links=links)

    def __repr__(self) -> str:
        given = f" given {', '.join(self.parents)}" if self.parents else ""
        return f"<{type(self).__name__} for {self.name}{given}>"


class Table(Node):
    """A discrete variable. `probabilities` has an axis for each parent, and then its own.

    `states` names its values, which are otherwise known by their numbers.
    """

    probabilities: Array
    states: tuple[str, ...] | None

    def __init__(self, name: str, parents: Any, probabilities: Any, states: Any = None) -> None:
        self._link(name, parents)
        table = laws.table(f"the table of {name}", probabilities)
        if table.ndim != len(self.parents) + 1:
            raise InputError(
                f"the table of {name} has shape {table.shape}; it must have an axis for each of "
                f"its {len(self.parents)} parents, and then its own"
            )
        states = naming.names(f"the states of {name}", states, table.shape[-1])
        self._set(probabilities=table, states=states)


class Linear(Node):
    """A real variable: ``offset + weights . its real parents + N(0, variance)``.

    Discrete parents choose the numbers: each may have an axis in front for each of those.
    """

    weights: Array
    variance: Array
    offset: Array

    def __init__(
        self, name: str, parents: Any, weights: Any, variance: Any, offset: Any = 0.0
    ) -> None:
        self._link(name, parents)
        variance = checks.finite(f"the variance of {name}", variance)
        self._set(
            weights=checks.finite(f"the weights of {name}", weights),
            variance=bounded(f"the variance of {name}", variance, zero=True),
            offset=checks.finite(f"the offset of {name}", offset),
        )
