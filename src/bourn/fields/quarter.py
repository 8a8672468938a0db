"""Autoregressive fields that are not separable: each pixel follows those above and to its left."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.fields import normals, pixels
from bourn.fields.base import Field
from bourn.fields.bases import workers
from bourn.fields.results import Identified

MOST_ORDER = 12
_MOST_CELLS = 1 << 24
_EXACT, _ADEQUATE = 1e-11, 1e-3  # the correlation left at half the width of the grid


def _polynomial(coefficients: ArrayLike) -> Array:
    a = checks.finite("coefficients", coefficients)
    if a.ndim != 2 or not a.size or max(a.shape) > MOST_ORDER + 1 or a[0, 0] != 0:
        raise InputError(
            "coefficients must be a matrix a[k, l], for the pixel k above and l to the left, with "
            f"a[0, 0] = 0 and lags up to {MOST_ORDER}"
        )
    polynomial = -a
    polynomial[0, 0] = 1.0
    return polynomial


def stability_radius(coefficients: ArrayLike) -> float:
    """The largest root of a quarter-plane model's polynomial: it is stable if this is below 1.

    The roots are those of column 0, and those along a row at each frequency of a fine grid.
    """
    c = _polynomial(coefficients)
    radius, order = abs(np.roots(c[:, 0])).max(initial=0.0), c.shape[1] - 1
    if order and radius < 1:
        rows = fft.rfft(c, 2048, axis=0)
        companion = np.tile(np.eye(order, k=-1, dtype=complex), (len(rows), 1, 1))
        companion[:, 0] = -rows[:, 1:] / rows[:, :1]
        radius = max(radius, abs(np.linalg.eigvals(companion)).max())
    return float(radius)


class QuarterPlaneField(Field):
    """``x[i, j] = sum of coefficients[k, l] x[i - k, j - l] + innovation``, about its mean.

    It can have a diagonal grain. It has no `smooth`: restore with a `SymmetricField`.
    """

    coefficients: Array

    def __init__(
        self,
        coefficients: ArrayLike,
        mean: float = 0.0,
        variance: float = 1.0,
        noise_variance: float = 0.0,
    ) -> None:
        if (radius := stability_radius(coefficients)) >= 1:
            raise InputError(
                f"coefficients are unstable: they have a root of modulus {radius:.4g}, and a "
                "stationary field needs all below 1"
            )
        self._set(coefficients=checks.finite("coefficients", coefficients))
        self._set_moments(mean, variance, noise_variance)

    @staticmethod
    def identify(
        image: ArrayLike,
        *,
        method: Literal["least-squares", "yule-walker"] = "least-squares",
        order: int | Sequence[int] | None = None,
    ) -> "Identified[QuarterPlaneField]":
        """The order of each axis, unless it is given, and the coefficients. It fits no noise."""
        from bourn.fields.identification import identify

        return identify(image, "quarter-plane", method=method, order=order)

    def _response(self, shape: Sequence[int]) -> Array:
        """The polynomial's modulus, at the frequencies of a real transform of that shape."""
        rows = fft.rfft(_polynomial(self.coefficients), shape[1])
        return np.asarray(abs(fft.fft(rows, shape[0], axis=0)))

    @cached_property
    def _covariances(self) -> Array:
        """For unit innovations, on a torus that is so wide that they die out halfway round."""
        shape = [64, 64]
        while True:
            table = np.asarray(fft.irfft2(self._response(shape) ** -2, shape, workers=-1))
            left = [
                abs(table.take(range(n // 2 - MOST_ORDER, n // 2 + 1), axis)).max() / table[0, 0]
                for axis, n in enumerate(shape)
            ]
            full = table.size >= _MOST_CELLS
            if max(left) < (_ADEQUATE if full else _EXACT):
                return table
            if full:
                raise InputError(
                    "coefficients are so nearly unstable that the correlation does not die out "
                    f"within {shape[0] // 2:,} x {shape[1] // 2:,} pixels"
                )
            shape[int(np.argmax(left))] *= 2

    @property
    def innovation_variance(self) -> float:
        return float(self.variance / self._covariances[0, 0])

    def _correlation(self, *lags: Array) -> Array:
        table, (down, right) = self._covariances, lags
        rows, columns = table.shape
        near = (abs(down) <= rows // 2) & (abs(right) <= columns // 2)
        return np.where(near, table[down % rows, right % columns] / table[0, 0], 0.0)

    def _spectrum(self, *frequencies: Array) -> Array:
        down, right = np.broadcast_arrays(*(np.exp(-1j * w) for w in frequencies))
        response = np.polynomial.polynomial.polyval2d(down, right, _polynomial(self.coefficients))
        return np.asarray(abs(response) ** -2 / self._covariances[0, 0])

    def _simulate(self, shape: tuple[int, ...], rng: np.random.Generator, scale: float) -> Array:
        """A part of a torus, whose margin is wider than the correlation is long."""
        pairs = zip(shape, self._covariances.shape, strict=True)
        torus = [fft.next_fast_len(n + width // 2, real=True) for n, width in pairs]
        pixels.refuse_huge("the field with its margin", tuple(torus))
        grid = np.zeros(torus)
        normals.add(grid, scale / np.sqrt(self._covariances[0, 0]), rng)
        waves = fft.rfft2(grid, workers=workers(grid)) / self._response(torus)
        return np.array(fft.irfft2(waves, torus, workers=workers(grid))[: shape[0], : shape[1]])
