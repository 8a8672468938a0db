"""Inverses of W on the missing pixels, exact or near enough to precondition with."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import linalg, ndimage

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.jit import in_order
from bourn.fields.entries import Entries
from bourn.fields.gaps import Gaps, covariance_of
from bourn.fields.kernels import ladder
from bourn.fields.markov import Banded
from bourn.fields.precision import Law, Precision

Inverse: TypeAlias = Callable[[Array], None]
"""Works in place, on a value for each missing pixel."""

_NEIGHBOURS, _SEPARABLE_NEIGHBOURS = 8, 16
TOO_SMOOTH = (
    "this field is too smooth for these gaps to be filled in double precision; give it a larger "
    "noise_variance, such as step**2 / 12 for pixels that were rounded to steps"
)
_RUNGS = 1 << 14
_MOST_SPARSE, _MOST_DENSE, _LARGEST_BLOCK, _WIDEST_BLOCK = 2e7, 1e8, 4096, 1024


class Approximation(NamedTuple):
    places: Array  # of the missing pixels, in the order that `invert` wants
    nearest: Array  # the place of an observed pixel for each
    invert: Inverse
    variance: float  # about the greatest in the gaps


def _offsets(law: Law) -> Array:
    """Where to look for neighbours, best first. A separable field's lie in a rectangle."""
    offsets = np.delete(np.argwhere(np.ones((7, 7))) - 3, 24, axis=0)
    distances = np.hypot(*offsets.T)
    if law.axes:
        orders = np.clip([len(axis.coefficients) for axis in law.axes], 1, 2)
        distances += 10 * (abs(offsets) > orders).any(axis=1)
    return np.ascontiguousarray(offsets[np.argsort(distances, kind="stable")])


def approximate(law: Law, gaps: Gaps) -> Approximation:
    """In linear time, whatever the size of the gaps. See kernels/ladder.py."""
    if not gaps.count:
        nowhere = np.empty((0, 2), np.int16)
        return Approximation(nowhere, nowhere, lambda x: None, 0.0)
    way = gaps.ways()
    places, rank = gaps.ordered(way)
    covariance, offsets = covariance_of(law, gaps.shape), _offsets(law)
    neighbours = _SEPARABLE_NEIGHBOURS if law.axes else _NEIGHBOURS

    def build(first: int) -> ladder.Rungs:
        rows, size = min(_RUNGS, gaps.count - first), neighbours + 1
        ranks, weights = np.empty(rows * size, np.uint32), np.empty(rows * size, np.float32)
        rungs = ladder.Rungs(
            first, np.empty(rows, np.uint8), ranks, weights, np.empty(rows, np.float32)
        )
        memory = np.zeros(ladder.REMEMBERED, int), np.empty((ladder.REMEMBERED, size))
        scratch = ladder.Scratch(np.empty((size, 2), int), np.empty((size, size)), *memory)
        used = ladder.build(covariance, way, rank, places, offsets, rungs, scratch)
        return rungs._replace(ranks=rungs.ranks[:used].copy(), weights=rungs.weights[:used].copy())

    built = list(in_order(build, range(0, gaps.count, _RUNGS)))

    def apply(x: Array) -> None:
        for rungs in reversed(built):
            ladder.climb(rungs, x)
        for rungs in built:
            ladder.descend(rungs, x)

    variance = max(float(rungs.variances.max()) for rungs in built)
    return Approximation(places, places + way[*places.T], apply, variance)


def direct(precision: Precision, gaps: Gaps, places: Array) -> Inverse | None:
    """By factorising, of all the gaps or else of each hole alone. None if that is out of reach."""
    try:
        if isinstance(precision, Banded) and gaps.count * precision.neighbours <= _MOST_SPARSE:
            return _sparse(precision.among(places))
        return _by_holes(precision.law, gaps, places)
    except (linalg.LinAlgError, RuntimeError):  # singular, to rounding
        return None


def _sparse(matrix: Any) -> Inverse:
    from scipy.sparse.linalg import splu

    factor = splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    level = np.ones(matrix.shape[0])  # the smoothest pattern, which rounding loses first
    if not abs(factor.solve(matrix @ level) - level).max() < 0.05:
        raise InputError(TOO_SMOOTH)

    def apply(x: Array) -> None:
        x[:] = factor.solve(x)

    return apply


def _by_holes(law: Law, gaps: Gaps, places: Array) -> Inverse | None:
    holes = [np.arange(gaps.count)]
    if gaps.count > _LARGEST_BLOCK or np.ptp(places, axis=0).max() >= _WIDEST_BLOCK:
        if gaps.count > _MOST_DENSE / 100:
            return None
        labels = ndimage.label(ndimage.maximum_filter(gaps.missing, 5))[0][*places.T]
        holes = np.split(np.argsort(labels), np.bincount(labels).cumsum()[1:-1])
    sizes = np.array([len(hole) for hole in holes])
    span = 1 + max(int(np.ptp(places[hole], axis=0).max()) for hole in holes)
    if sizes.max() > _LARGEST_BLOCK or sizes @ sizes > _MOST_DENSE or span > _WIDEST_BLOCK:
        return None
    entries = Entries(law, gaps.shape, span)
    factors = [linalg.cho_factor(entries.among(places[hole])) for hole in holes]

    def apply(x: Array) -> None:
        for hole, factor in zip(holes, factors, strict=True):
            x[hole] = linalg.cho_solve(factor, x[hole], check_finite=False)

    return apply
