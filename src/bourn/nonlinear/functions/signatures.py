"""Which arguments a function takes, and where their values lie when a kernel calls it."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bourn.core.errors import InputError
from bourn.core.frozen import Frozen

Place: TypeAlias = tuple[str, int | slice]
"""In a row of "points" or "noise", or in "given"; or else the "rng" or the "count"."""


class Ready(Frozen):
    """A function of bourn's own, which refers to nothing that can change."""


class Signature(NamedTuple):
    label: str  # what messages call the function
    arguments: tuple[tuple[str, Place], ...]  # keywords, with "" for those that go by position
    shape: tuple[int, ...]  # of the answer
    widths: tuple[int, int, int]  # of "points", "noise" and "given"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def takes(self, source: str) -> bool:
        return any(place[0] == source for _, place in self.arguments)

    def call(self, function: Callable[..., Any], **sources: Any) -> Any:
        """`function` gets copies, which it may change."""
        plain, named = [], {}
        for keyword, (source, index) in self.arguments:
            value = sources[source]
            value = value[..., index].copy()[()] if isinstance(value, np.ndarray) else value
            if keyword:
                named[keyword] = value
            else:
                plain.append(value)
        return function(*plain, **named)


def roles(
    label: str, function: Any, ordered: tuple[str, ...], named: tuple[str, ...]
) -> dict[str, inspect.Parameter]:
    """The parameter that plays each role. Those `ordered` may go by any name; the others not."""
    if not callable(function):
        raise InputError(f"{label} must be a function, not a {type(function).__name__}")
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = [
            inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in ordered
        ]
    free, found = [role for role in ordered if all(p.name != role for p in parameters)], {}
    for p in parameters:
        if p.name == "t" and p.default is not p.empty:
            continue  # it is the user's own constant
        if p.name in ordered + named:
            found[p.name] = p
        elif p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            if not free:
                known = ", ".join(ordered + named)
                raise InputError(f"{label} takes {p.name!r}, but it can be given only {known}")
            found[free.pop(0)] = p
        elif p.kind == p.VAR_POSITIONAL:
            found |= {role: p.replace(kind=p.POSITIONAL_ONLY) for role in free}
    given = [role for role in found if role in ordered]
    renamed = [found[role].name for role in given if found[role].name != role]
    if renamed and given != [role for role in ordered if role in found]:
        raise InputError(
            f"it is not clear which argument of {label} is which; call them {', '.join(ordered)}"
        )
    return found


def arguments(
    found: Mapping[str, inspect.Parameter], places: Mapping[str, Place]
) -> tuple[tuple[str, Place], ...]:
    """A role with no place is left to its default."""
    return tuple(
        ("" if p.kind == p.POSITIONAL_ONLY else p.name, places[role])
        for role, p in found.items()
        if role in places
    )
