"""Orthonormal bases in which the covariance along one axis is diagonal."""

import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import fft, linalg

from bourn.core.arrays import Array
from bourn.core.jit import shares
from bourn.fields.axes import Axis

_SHORT = 128  # LAPACK's eigh starts threads even for less, and crawls on a busy machine
_ILL_CONDITIONED = 1e6  # past this, the small eigenvalues of a correlation matrix lose 6 digits


def workers(array: Array) -> int:
    """How many threads a transform of it deserves."""
    return len(shares(np.full(64, array.size / 8)))


class Cosines:
    """For an axis that is reflected at its ends."""

    def __init__(self, length: int, spectrum: Callable[[Array], Array]) -> None:
        self.values = spectrum(np.arange(length) * (np.pi / length))

    def forward(self, x: Array, axis: int) -> Array:
        """`x` may be overwritten."""
        return np.asarray(fft.dct(x, 2, None, axis, "ortho", True, workers(x)))

    def backward(self, x: Array, axis: int) -> Array:
        return np.asarray(fft.idct(x, 2, None, axis, "ortho", True, workers(x)))

    def matrices(self, diagonals: Array) -> Callable[[Array, Array], Array]:
        """For any rows and columns, those parts of the matrices that have these eigenvalues."""
        n = len(self.values)
        by_lag = fft.dct(np.pad(diagonals, [(0, 0), (0, 1)]), 1) / (2 * n)

        def part(rows: Array, columns: Array) -> Array:
            bounced = rows[:, None] + columns + 1
            direct = by_lag[:, abs(rows[:, None] - columns)]
            return np.asarray(direct + by_lag[:, np.minimum(bounced, 2 * n - bounced)])

        return part


class Eigenvectors:
    """For a stationary axis, exactly."""

    def __init__(self, values: Array, vectors: Array) -> None:
        self.values, self.vectors = values, vectors

    def forward(self, x: Array, axis: int) -> Array:
        return np.asarray(x @ self.vectors if axis == -1 else self.vectors.T @ x)

    def backward(self, x: Array, axis: int) -> Array:
        return np.asarray(x @ self.vectors.T if axis == -1 else self.vectors @ x)

    def matrices(self, diagonals: Array) -> Callable[[Array, Array], Array]:
        def part(rows: Array, columns: Array) -> Array:
            scaled = (diagonals[:, None] * self.vectors[rows]).reshape(-1, len(self.values))
            return np.reshape(scaled @ self.vectors[columns].T, (-1, len(rows), len(columns)))

        return part


Basis: TypeAlias = Cosines | Eigenvectors


def decompose(axis: Axis, length: int) -> Eigenvectors:
    """The correlation matrix reads the same backwards, so its eigenvectors are even or odd."""
    half, rest = length // 2, (length + 1) // 2
    parities = np.zeros((length, length))
    i = np.arange(half)
    parities[half, half] = 1.0 if rest > half else 0.0
    parities[i, i] = parities[length - 1 - i, i] = parities[i, rest + i] = np.sqrt(0.5)
    parities[length - 1 - i, rest + i] = -np.sqrt(0.5)
    extremes = axis.spectrum(np.linspace(0, np.pi, 65))
    if length > _SHORT and min(extremes.max(), length) < _ILL_CONDITIONED * extremes.min():
        folded = parities.T @ linalg.toeplitz(axis.correlation(np.arange(length))) @ parities
        parts = [np.linalg.eigh(folded[s, s]) for s in (slice(rest), slice(rest, None))]
    else:  # a square root of the matrix has the square root of its condition number
        factor = np.eye(length + axis.spare)
        axis.colour(factor, 0)
        folded = parities.T @ factor[axis.spare :]
        found = (np.linalg.svd(part, full_matrices=False) for part in np.split(folded, [rest]))
        parts = [(singular[::-1] ** 2, vectors[:, ::-1]) for vectors, singular, _ in found]  # type: ignore[misc]
    (even_values, even), (odd_values, odd) = parts
    vectors = np.hstack([parities[:, :rest] @ even, parities[:, rest:] @ odd])
    values = np.concatenate([even_values, odd_values])
    return Eigenvectors(np.maximum(values, extremes.min() * 1e-6), vectors)


eigenvectors = functools.lru_cache(maxsize=4)(decompose)
