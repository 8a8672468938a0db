"""Check tables of probabilities, and estimate them from counts."""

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
