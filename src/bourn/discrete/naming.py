"""The names of states, and data that give states by name or by number."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError


def names(name: str, given: Any, count: int) -> tuple[str, ...] | None:
    """What the states of a variable are called, if anything."""
    if given is None:
        return None
    own = tuple(map(str, given)) if np.iterable(given) else ()
    if len(own) != count or len(set(own)) != count:
        raise InputError(f"{name} must be {count} different names, not {given!r}")
    return own


@functools.lru_cache(256)
def spellings(states: tuple[str, ...] | None) -> dict[float, int]:
    """The position of each state whose name reads as a number or a truth value."""
    spelt = {}
    for k, state in enumerate(states or ()):
        with contextlib.suppress(ValueError):
            spelt[float({"False": "0", "True": "1"}.get(state, state))] = k
    return spelt


def positions(name: str, values: Array, states: Sequence[str] | None) -> Array:
    """Numbers count states from 0. They are refused if they read as well as other states' names."""
    spelt = spellings(tuple(states or ()))
    moved = [value for value, k in spelt.items() if value != k]
    if not moved or (values.ndim > 1 and values.shape[-1] > 1):
        return values
    flat, known = values.reshape(-1), list(spelt)
    named = checks.first_row(len(flat), lambda rows: np.isin(flat[rows], moved))
    if not states or named is None:
        return values
    other = checks.first_row(len(flat), lambda at: ~np.isin(flat[at], known) & ~np.isnan(flat[at]))
    if other is None:
        state = states[spelt[float(flat[named])]]
        raise InputError(
            f"{name} has {flat[named]}, which could count the states from 0 or be the one called "
            f"{state!r}; give the names as text, such as {state!r}"
        )
    return values


def coded(name: str, values: Any, states: Sequence[str] | None, steps: Any = None) -> Any:
    """Names of states as their numbers, with NaN for None. Data that are numbers pass through."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        positions(name, checks.numbers(name, values) if checks.has_mask(values) else values, states)
        return values
    array = np.asarray(values, object)
    if not any(isinstance(value, str) for value in array.flat):
        return positions(name, checks.numbers(name, values), states)
    if np.ma.isMaskedArray(values):
        array = np.where(np.ma.getmaskarray(values), np.array(None), array)
    if hasattr(values, "isna"):
        array = np.where(values.isna(), np.array(None), array)
    numbers = {state: k for k, state in enumerate(states or ())}
    flat = [numbers.get(value, value) if isinstance(value, str) else value for value in array.flat]
    for k in (k for k, value in enumerate(flat) if isinstance(value, str)):
        known = f"one of {', '.join(states)}" if states else "a number, as no names were given"
        step = k if steps is None else steps[k * len(steps) // len(flat)]
        raise InputError(f"{name} is {flat[k]!r} at step {step}, not {known}")
    return checks.numbers(name, flat).reshape(array.shape)
