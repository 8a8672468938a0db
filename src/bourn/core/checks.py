"""Turn what a user passes into checked arrays, or say what is wrong with it."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError

ROUNDING = 2.0**-21
"""How far a correlation matrix may be from symmetric and semi-definite: float32's rounding."""

_CHUNK = 1 << 13


def has_mask(values: Any) -> bool:
    """Is it a masked array, or nested lists that hold one? NumPy would drop those masks."""
    if not isinstance(values, list | tuple):
        return isinstance(values, np.ma.MaskedArray)
    return not set(map(type, values)) <= {float, int} and any(map(has_mask, values))


def _masked(values: Any) -> Any:
    return np.ma.stack([_masked(v) for v in values]) if isinstance(values, list | tuple) else values


def numbers(name: str, values: Any) -> Array:
    """`values` as float64, with NaN where they are masked. Not a copy, if it need not be."""
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    try:
        array = np.ma.asarray(_masked(values)) if has_mask(values) else np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype == object and hasattr(values, "isna"):  # pandas marks gaps with its own NA
            array = np.where(values.isna(), np.nan, array)
        return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None


def finite(name: str, values: Any) -> Array:
    """A read-only copy of `values`, none of which may be NaN or infinite."""
    array = numbers(name, values)
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{name}{where or ''} is {array[tuple(where)]}; it must be finite")
    return frozen(array.copy())


def shaped(name: str, values: Any, shape: tuple[int, ...], *, stack: bool = False) -> Array:
    """`finite`, with that shape; or, if `stack`, with one more axis in front if the user wants.

    A scalar stands for a single number, and a vector for a matrix of one row.
    """
    array = finite(name, values)
    if array.ndim < len(shape) and array.shape == shape[len(shape) - array.ndim :]:
        array = array.reshape(shape) if array.size == math.prod(shape) else array
    if array.shape != shape and not (stack and array.shape[1:] == shape and len(array)):
        stacked = f", or {('steps', *shape)} if it varies".replace("'", "") if stack else ""
        raise InputError(f"{name} has shape {array.shape}; it must have shape {shape}{stacked}")
    return array


def size(name: str, values: Any, axis: int) -> int:
    """The rows (axis -2) or columns (axis -1) of a matrix that may be written as a scalar."""
    shape = numbers(name, values).shape
    if 0 in shape[-2:]:
        raise InputError(f"{name} has shape {shape}; it must not be empty")
    return int((1, 1, *shape)[axis])


def covariance(name: str, values: Any, size: int, *, stack: bool = False) -> Array:
    """A symmetric positive semi-definite matrix, judged in a way that ignores the units."""
    cov = shaped(name, values, (size, size), stack=stack)
    if cov.ndim == 2 and np.count_nonzero(cov) == np.count_nonzero(cov.diagonal() > 0):
        return cov
    cov.flags.writeable = True  # it is our own copy
    entries = cov.reshape(-1, size, size)
    for start in range(0, len(entries), _CHUNK):
        part = entries[start : start + _CHUNK]
        for bad, why in _faults(part):
            if bad.any():
                step = f"[{start + np.argwhere(bad)[0, 0]}]" if cov.ndim == 3 else ""
                raise InputError(f"{name}{step} is not a covariance: {why}")
        part[:] = part / 2 + part.mT / 2
    return frozen(cov)


def _faults(cov: Array) -> Iterator[tuple[Array, str]]:
    variances, size = cov.diagonal(0, -2, -1), cov.shape[-1]
    yield variances < 0, "it has a negative variance"
    spread = np.sqrt(variances)
    scale = spread[..., :, None] * spread[..., None, :]
    yield abs(cov - cov.mT) > ROUNDING * scale, "it is not symmetric"
    yield abs(cov) > (1 + ROUNDING) * scale, "it implies a correlation above 1"
    if size > 2:
        least = np.linalg.eigvalsh(cov / np.where(scale > 0, scale, 1.0))[..., :1]
        yield least < -size * ROUNDING, "it is not positive semi-definite"


def level(value: Any) -> float:
    share = float(shaped("level", value, ()))
    if not 0 < share < 1:
        raise InputError(f"level is {share:g}; it must be a probability, such as 0.9")
    return share


def generator(rng: Any) -> "np.random.Generator":
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"rng must be a seed or a numpy Generator, not {rng!r}") from None


def positive(name: str, value: Any) -> float:
    number = float(shaped(name, value, ()))
    if number <= 0:
        raise InputError(f"{name} is {number:g}; it must be positive")
    return number


def count(name: str, value: Any, least: int = 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {value!r}") from None
    if number < least:
        raise InputError(f"{name} is {number}; it must be at least {least}")
    return number


def probabilities(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    """Weights that are not negative, scaled to add up to 1."""
    weights = shaped(name, values, shape)
    if (weights < 0).any() or not weights.any():
        raise InputError(f"{name} must hold weights that are not negative and not all zero")
    return frozen(weights / weights.sum())


def first_row(length: int, test: Callable[[slice], Array]) -> int | None:
    """The first row where ``test(rows)`` has a true entry, found in constant memory."""
    for start in range(0, length, _CHUNK):
        found = test(slice(start, min(start + _CHUNK, length)))
        if found.any():
            return start + int(np.argwhere(found)[0, 0])
    return None
