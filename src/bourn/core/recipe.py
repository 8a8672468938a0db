"""How a value was built. Fitting changes a recipe's arguments, and saving writes them down."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from bourn.core.arrays import Array


class Recipe(NamedTuple):
    """A public constructor and its checked arguments, which may have recipes of their own."""

    maker: Callable[..., Any]
    arguments: dict[str, Any]


def _parts(value: Any) -> dict[str, Any]:
    if isinstance(value, tuple):
        return {str(i): item for i, item in enumerate(value)}
    return value.recipe.arguments if hasattr(value, "recipe") else {}


def arrays_in(value: Any, prefix: str = "") -> Iterator[tuple[str, Array]]:
    """Each array of real numbers that went into `value`, under a path such as "initial.mean"."""
    for name, part in _parts(value).items():
        if isinstance(part, np.ndarray):
            if part.dtype == np.float64:
                yield prefix + name, part
        else:
            yield from arrays_in(part, f"{prefix}{name}.")


def matching(name: str, paths: Iterable[str]) -> list[str]:
    """A name covers what lies under it. It may leave out the parts in front, and list positions."""
    paths = list(paths)
    exact = [path for path in paths if f"{path}.".startswith(f"{name}.")]
    forms = ((path, f".{path}.", re.sub(r"\.\d+\.", ".", f".{path}.")) for path in paths)
    return exact or [path for path, full, short in forms if f".{name}." in full + short]


def rebuilt(value: Any, changes: Mapping[str, Any]) -> Any:
    """`value` as it would be if it had been given those things at those paths."""
    parts = dict(_parts(value))
    deeper: dict[str, dict[str, Any]] = {}
    for path, new in changes.items():
        name, _, rest = path.partition(".")
        if rest:
            deeper.setdefault(name, {})[rest] = new
        else:
            parts[name] = new
    for name, inner in deeper.items():
        parts[name] = rebuilt(parts[name], inner)
    return tuple(parts.values()) if isinstance(value, tuple) else value.recipe.maker(**parts)
