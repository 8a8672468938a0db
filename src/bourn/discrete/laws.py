"""Check tables of probabilities, and estimate them from counts."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError

_TYPED = 1e-5  # how far from 1 a sum may be: that of entries written to six digits
_EXACT = 1e-13  # nearer than this a row is left alone, so that checking it again changes nothing


def _divisors(name: str, sums: Array) -> Array:
    wrong = abs(sums - 1) > _TYPED
    if wrong.any():
        where = np.argwhere(wrong)[0].tolist()
        raise InputError(
            f"{name}{where or ''} adds up to {sums[tuple(where)]:.7g}; "
            "probabilities must add up to 1"
        )
    return np.where(abs(sums - 1) > _EXACT, sums, 1.0)


def table(name: str, values: Any, axes: int = 1) -> Array:
    """Probabilities that add up to 1 over the last `axes` axes."""
    array = checks.finite(name, values)
    if array.ndim < axes or array.size == 0:
        raise InputError(
            f"{name} has shape {array.shape}; it must hold a probability for each state"
        )
    if (array < 0).any():
        where = np.argwhere(array < 0)[0].tolist()
        raise InputError(f"{name}{where} is {array[tuple(where)]:g}; it must not be negative")
    sums = array.sum(tuple(range(-axes, 0)))
    divisors = _divisors(name, sums).reshape(sums.shape + (1,) * axes)
    return array if (divisors == 1).all() else frozen(array / divisors)


def is_sparse(values: Any) -> bool:
    return hasattr(values, "tocsr")


def sparse_table(name: str, values: Any, *, joint: bool = False) -> Any:
    """`table`, as a read-only SciPy array of compressed rows. A `joint` one adds up to 1 in all."""
    from scipy.sparse import csr_array

    if not is_sparse(values) or values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a sparse matrix of real numbers")
    matrix = csr_array(values, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    for k in np.flatnonzero(~(np.isfinite(matrix.data) & (matrix.data > 0)))[:1]:
        raise InputError(
            f"{name}[{rows[k]}, {matrix.indices[k]}] is {matrix.data[k]:g}, not a probability"
        )
    sums = np.bincount(rows, matrix.data, matrix.shape[0])
    matrix.data /= _divisors(name, np.array(sums.sum())) if joint else _divisors(name, sums)[rows]
    for part in matrix.data, matrix.indices, matrix.indptr:
        part.setflags(write=False)
    return matrix


def compressed_rows(data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> Any:
    """A sparse matrix from a model file."""
    from scipy.sparse import csr_array

    matrix = csr_array((data, indices, indptr), shape)
    matrix.check_format()
    return matrix


def log(probabilities: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(probabilities))


def estimated(old: Array, counts: Array, free: Any = True, rows: Array | None = None) -> Array:
    """The most likely probabilities, by the last axis or by the numbers in `rows`.

    The free entries of a row share what the others leave. If they have no counts, they stay.
    """

    def totals(values: Array) -> Array:
        return values.sum(-1, keepdims=True) if rows is None else np.bincount(rows, values)[rows]

    free = free & (old > 0)
    seen, room = totals(counts * free), totals(old * free)
    return np.where(free & (seen > 0), counts * free / np.where(seen > 0, seen, 1) * room, old)


def freedom(old: Array, free: Any = True, rows: Array | None = None) -> int:
    """How many distinct numbers `estimated` sets."""
    free = free & (old > 0)
    entries = free.sum(-1) if rows is None else np.bincount(rows, free)
    return int(np.maximum(entries - 1, 0).sum())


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
    other = checks.first_row(len(flat), lambda at: ~np.isin(flat[at], known) & ~np.isnan(flat[at]))
    if states and named is not None and other is None:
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
