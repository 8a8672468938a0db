"""Which arguments of a model are to be fitted, and which of their entries."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.recipe import arrays_in, matching

Free: TypeAlias = str | Iterable[str] | Mapping[str, Any] | None

MOST_PARAMETERS = 2000
_NOISES = "transition_cov", "observation_cov", "intensity", "diffusion"
_GIVEN = "times", "at", "arrivals", "selector", "position", "prior"


class Argument(NamedTuple):
    path: str
    value: Array
    mask: Array | None  # None if it is only multiplied by a factor
    is_cov: bool  # below two dimensions it then lists variances

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]


def choose(model: Any, free: Free, *, own_sensor: bool) -> list[Argument]:
    """The free arguments. Without `own_sensor`, the data come with their own sensor noise."""
    known = {
        path: Argument(path, value, np.ones(value.shape, bool), name in ("cov", *_NOISES))
        for path, value in arrays_in(model)
        if (name := path.rpartition(".")[2]) not in _GIVEN
        and not any(part in path for part in getattr(model, "unused", ()))
    }
    replaced = [path for path in known if path.endswith("observation_cov") and not own_sensor]
    if free is None:
        noises = (a for a in known.values() if a.name in _NOISES and a.path not in replaced)
        chosen = {noise.path: _keeping_zeros(noise) for noise in noises if noise.value.any()}
    else:
        if not isinstance(free, Mapping):
            names = free if np.iterable(free) and not isinstance(free, str) else [free]
            free = {str(name): True for name in names}
        chosen = {
            path: _masked(known[path], mask)
            for name, mask in free.items()
            for path in _paths(name, known)
        }
    for path in chosen.keys() & replaced:
        raise InputError(f"{path} cannot be fitted, because the data's own replaces it")
    arguments = [a for a in chosen.values() if a.mask is None or a.mask.any()]
    if not arguments:
        raise InputError(f"nothing is free to fit; name some of {', '.join(known)} in free=")
    total = sum(1 if a.mask is None else int(a.mask.sum()) for a in arguments)
    if total > MOST_PARAMETERS:
        raise InputError(f"{total:,} entries are free; the limit is {MOST_PARAMETERS:,}")
    return arguments


def _paths(name: str, known: Iterable[str]) -> list[str]:
    if paths := matching(name, known):
        return paths
    raise InputError(f"free names {name!r}, but this model has only {', '.join(known)}")


def _keeping_zeros(noise: Argument) -> Argument:
    if noise.value.ndim == 3:
        return noise._replace(mask=None)
    if noise.value.ndim < 2:
        return noise._replace(mask=np.asarray(noise.value > 0))
    noisy = noise.value.diagonal() > 0
    return noise._replace(mask=noisy & noisy[:, None])


def _masked(argument: Argument, mask: Any) -> Argument:
    path, value = argument.path, argument.value
    square = value.ndim > 1 and value.shape[-1] == value.shape[-2]
    if isinstance(mask, str):
        if mask == "scale" and value.any():
            return argument._replace(mask=None)
        if mask != "diagonal" or not (square or argument.is_cov):
            raise InputError(
                f'the mask of {path} is {mask!r}; give booleans, "diagonal" for a square matrix, '
                'or "scale" for one that is not zero'
            )
        mask = np.eye(value.shape[-1], dtype=bool) if square else True
    try:
        given = np.asarray(mask)
        fits = given.ndim == 0 or given.shape in (value.shape, value.shape[1:] * (value.ndim > 2))
        fits |= given.size == value.size and given.shape == value.shape[-given.ndim :]
        fits = fits and (given.dtype == bool or bool(np.isin(given, (0, 1)).all()))
    except (TypeError, ValueError):
        fits = False
    if not fits:
        raise InputError(f"the mask of {path} must be booleans of shape {value.shape}")
    entries = np.broadcast_to(given.astype(bool), value.shape)
    if argument.is_cov and square and (entries != entries.mT).any():
        raise InputError(f"the mask of {path} must be symmetric")
    return argument._replace(mask=entries)
