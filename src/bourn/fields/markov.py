"""Without noise a separable field is Markov, and W is a band matrix for each axis."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from bourn.core.arrays import Array
from bourn.fields.axes import Axis
from bourn.fields.kernels import stencil
from bourn.fields.precision import Law, Precision


def _bands(axis: Axis, length: int) -> Array:
    """Of the inverse correlation matrix, for at least twice as many samples as coefficients."""
    c, m = np.array([1, *-axis.coefficients]), len(axis.coefficients)
    bands = np.zeros((2 * m + 1, length))
    for h in range(m + 1):
        i = np.arange(length - h)
        sums = np.cumsum(c[: m + 1 - h] * c[h:]) / axis.innovation
        bands[m + h, i] = bands[m - h, i + h] = sums[np.minimum(np.minimum(i, i[::-1]), m - h)]
    return bands


class Banded(Precision):
    def __init__(self, law: Law, shape: tuple[int, ...]) -> None:
        self.law, self.shape = law, shape
        self._down, self._right = map(_bands, law.axes, shape)

    def canvas(self, *stack: int) -> Array:
        return np.zeros((*stack, *self.shape))

    def suits_single(self, variance: float) -> bool:
        return False

    def apply(self, canvas: Array) -> None:
        recent = np.empty((len(self._down), self.shape[1]))
        for image in canvas.reshape(-1, *self.shape):
            stencil.multiply(image, self._down, self._right, recent)

    def log_det(self) -> float:
        pairs = zip(self.law.axes, self.shape, self.shape[::-1], strict=True)
        return sum(other * axis.log_det(length) for axis, length, other in pairs)

    @property
    def neighbours(self) -> int:
        return len(self._down) * len(self._right)

    def among(self, places: Array) -> Any:
        """W for those pixels, as a sparse matrix."""
        i, j = places.T.astype(int)
        rank = np.full(np.add(self.shape, (len(self._down), len(self._right))), -1, np.int32)
        rank[i + len(self._down) // 2, j + len(self._right) // 2] = np.arange(len(places))
        entries = []
        for a, b in np.ndindex(len(self._down), len(self._right)):
            other = rank[i + a, j + b]
            own = np.flatnonzero(other >= 0)
            entries.append((self._down[a, i[own]] * self._right[b, j[own]], own, other[own]))
        values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        return sparse.csc_array((values, (rows, columns)), shape=(len(places),) * 2)


def is_banded(law: Law, shape: Sequence[int]) -> bool:
    long_enough = all(n >= 2 * len(a.coefficients) for a, n in zip(law.axes, shape, strict=False))
    return bool(law.axes) and not law.noise and long_enough


def precision_of(law: Law, shape: tuple[int, ...]) -> Precision:
    return (Banded if is_banded(law, shape) else Precision)(law, shape)


def matrix(axis: Axis, length: int) -> Callable[[Array, Array], Array]:
    """As a basis's `matrices`, but with every digit right."""
    bands = np.pad(_bands(axis, length), [(1, 1), (0, 0)])

    def part(rows: Array, columns: Array) -> Array:
        band = np.clip(columns - rows[:, None] + len(bands) // 2, 0, len(bands) - 1)
        return np.asarray(bands[band, rows[:, None]][None])

    return part
