"""Which parts of a discrete model are to be fitted, and with what prior."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.recipe import matching
from bourn.discrete import laws

Free: TypeAlias = str | Iterable[str] | Mapping[str, Any] | None
Prior: TypeAlias = float | Mapping[str, Any] | None
Shapes: TypeAlias = Mapping[str, tuple[int, ...]]


@dataclass(frozen=True)
class Lesson:
    """The terms of a step of EM, for the part of a model under `prefix`."""

    masks: Mapping[str, Array]  # of the free arrays; one with no axes serves the whole array
    counts: Mapping[str, Array]  # added to those of tables of probabilities
    pooled: Array | None = None  # the weight that each state gives every row, beyond its own
    collapsed: set[str] = field(default_factory=set)  # spreads that have shrunk to nothing
    prefix: str = ""

    def within(self, part: str, split: int = 1) -> "Lesson":
        """For a part, which may `split` each state into several."""
        pooled = None if self.pooled is None else np.repeat(self.pooled / split, split)
        return replace(self, pooled=pooled, prefix=f"{self.prefix}{part}.")

    def with_prior(self, weights: Array) -> Array:
        return weights if self.pooled is None else weights + self.pooled

    def touches(self) -> bool:
        return any(path.startswith(self.prefix) for path in self.masks)

    def free(self, name: str) -> Array:
        return self.masks.get(self.prefix + name, np.array(False))

    def whole_states(self, name: str) -> Array:
        """Whether each state is free, for an array whose entries can only be fitted together."""
        mask = np.atleast_1d(self.free(name))
        rows = mask.reshape(len(mask), -1)
        if (rows.any(1) != rows.all(1)).any():
            raise InputError(f"the mask of {self.prefix}{name} must free all of a state or none")
        return np.asarray(rows.all(1))

    def table(self, name: str, old: Array, counts: Array) -> Array:
        return laws.estimated(old, counts + self.counts.get(self.prefix + name, 0), self.free(name))

    def collapse(self, name: str, states: Any) -> None:
        self.collapsed.update(f"{self.prefix}{name}[{k}]" for k in np.flatnonzero(states))


def _paths(argument: str, name: str, known: Shapes) -> list[str]:
    if paths := matching(str(name), known):
        return paths
    raise InputError(f"{argument} names {name!r}, but this model has only {', '.join(known)}")


def _spread(what: str, values: Any, shape: tuple[int, ...]) -> Array:
    """One number, one for each entry of the first axes, or one for each entry."""
    array = checks.finite(what, values.toarray() if laws.is_sparse(values) else values)
    if array.shape != shape[: array.ndim]:
        raise InputError(f"{what} has shape {array.shape}; give one value, or shape {shape}")
    whole = array.reshape(array.shape + (1,) * (len(shape) - array.ndim))
    return np.broadcast_to(whole, shape) if array.ndim else array


def read_masks(free: Free, known: Shapes, default: Iterable[str]) -> dict[str, Array]:
    if not isinstance(free, Mapping):
        listed: Any = default if free is None else free
        names = listed if np.iterable(listed) and not isinstance(listed, str) else [listed]
        free = dict.fromkeys(map(str, names), True)
    masks = {}
    for name, given in free.items():
        for path in _paths("free", name, known):
            mask = _spread(f"the mask of {path}", given, known[path])
            if ((mask != 0) & (mask != 1)).any():
                raise InputError(f"the mask of {path} must be booleans")
            masks[path] = np.asarray(mask == 1)
    if not (masks := {path: mask for path, mask in masks.items() if mask.any()}):
        raise InputError(f"nothing is free to fit; name some of {', '.join(known)} in free=")
    return masks


def read_counts(prior: Prior, known: Shapes) -> dict[str, Array]:
    if not isinstance(prior, Mapping):
        prior = {} if prior is None else dict.fromkeys(known, prior)
    counts = {}
    for name, given in prior.items():
        for path in [name] if name in known else _paths("prior", name, known):
            counts[path] = _spread(f"the prior of {path}", given, known[path])
            if (counts[path] < 0).any():
                raise InputError(f"the prior of {path} must hold counts, which are not negative")
    return counts
