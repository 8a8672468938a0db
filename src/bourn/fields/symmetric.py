"""A field with no preferred direction, which suits real images better than a separable one."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.jit import spread
from bourn.fields import normals
from bourn.fields.base import RestoringField
from bourn.fields.bases import workers
from bourn.fields.precision import Law
from bourn.fields.results import Identified

LONGEST, STEEPEST, MOST_BLUR = 1e6, 8.0, 3.0
_LONGEST_LAG = 20_000


def curvature(frequencies: Array) -> Array:
    """The eigenvalues of minus the second difference."""
    return np.asarray((2 * np.sin(frequencies / 2)) ** 2)


def _quadrature(length: float, lag: int) -> tuple[Array, Array]:
    """Frequencies and weights for a mean, on panels that shrink towards the spectrum's peak."""
    graded = np.pi * 0.5 ** np.arange(np.log2(1 + length) + 6)
    edges = np.union1d(graded, np.linspace(0, np.pi, 5 + lag // 3))
    nodes, weights = np.polynomial.legendre.leggauss(12)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (nodes + 1)).ravel(), (half * weights / np.pi).ravel()


class SymmetricField(RestoringField):
    """A Matern-like field on the grid, seen through a blur. Its spectrum is proportional to::

        (1 + length[0]**2 L0 + length[1]**2 L1)**-exponent exp(-blur[0]**2 L0 - blur[1]**2 L1)

    with ``L = 4 sin(frequency / 2)**2`` for each axis; `length` and `blur` are in pixels, and one
    number serves for both axes. An exponent of 2 with a great length is the thin-plate spline.

    An image of it is reflected at its borders, so that the field has no slope across them. The
    variance and the correlation are those of the interior.
    """

    length: tuple[float, ...]
    exponent: float
    blur: tuple[float, ...]

    def __init__(
        self,
        length: float | Sequence[float],
        exponent: float = 2.0,
        blur: float | Sequence[float] = 0.0,
        mean: float = 0.0,
        variance: float = 1.0,
        noise_variance: float = 0.0,
    ) -> None:
        self._set(
            length=_pair("length", length, LONGEST),
            exponent=float(_within("exponent", checks.shaped("exponent", exponent, ()), STEEPEST)),
            blur=_pair("blur", blur, MOST_BLUR),
        )
        self._set_moments(mean, variance, noise_variance)

    @staticmethod
    def identify(image: ArrayLike) -> "Identified[SymmetricField]":
        """All the parameters, by maximum likelihood."""
        from bourn.fields.identification import identify

        return identify(image, "symmetric")

    def _shape(self, down: Array, right: Array) -> Array:
        (tall, wide), (a, b) = np.square(self.length), np.square(self.blur)
        shape = (1 + tall * down + wide * right) ** -self.exponent
        return np.asarray(shape * np.exp(-a * down) * np.exp(-b * right))

    def _mean_over_frequencies(self, down: Array, right: Array) -> Array:
        """Of the shape, times the cosines for each pair of these lags."""
        (u, du), (v, dv) = map(_quadrature, self.length, (down.max(), right.max()))
        across = np.cos(np.outer(v, right)) * dv[:, None]
        parts = np.array_split(curvature(u)[:, None], len(u) // 256 + 1)
        rows = np.vstack([self._shape(part, curvature(v)) @ across for part in parts])
        return np.asarray(np.cos(np.outer(down, u)) * du @ rows)

    @cached_property
    def peak(self) -> float:
        """The spectrum at frequency 0, over the variance."""
        return float(1 / self._mean_over_frequencies(*np.zeros((2, 1), int))[0, 0])

    def _power(self, down: Array, right: Array) -> Array:
        return self.peak * self._shape(down, right)

    def _power_grid(self, down: Array, right: Array) -> Array:
        """At each pair of these frequencies."""
        grid, tall, wide = np.empty((len(down), len(right))), curvature(down), curvature(right)

        def fill(first: int, last: int) -> None:
            for top in range(first, last, 32):
                rows = slice(top, min(top + 32, last))
                grid[rows] = self._power(tall[rows, None], wide)

        spread(fill, np.full(len(down), 10 * len(right)))
        return grid

    @cached_property
    def law(self) -> Law:
        def table(shape: tuple[int, ...]) -> Array:
            power = self._power_grid(*(np.linspace(0, np.pi, n + 1) for n in shape))
            power[0, 0] = min(power[0, 0], 1e4 * (power[1, 0] + power[0, 1]))  # a vast mean is moot
            return np.asarray(fft.idctn(power, 1, overwrite_x=True, workers=workers(power)))

        return Law((curvature,) * 2, self._power, self.noise_variance / self.variance, (), table)

    def _correlation(self, *lags: Array) -> Array:
        (down, i), (right, j) = (np.unique(abs(k), return_inverse=True) for k in lags)
        if not down.size * right.size:
            return np.zeros(np.broadcast_shapes(i.shape, j.shape))
        if (longest := max(down[-1], right[-1])) > _LONGEST_LAG:
            raise InputError(f"a lag is {longest:,}; the most is {_LONGEST_LAG:,}")
        return np.asarray(self.peak * self._mean_over_frequencies(down, right)[i, j])

    def _spectrum(self, *frequencies: Array) -> Array:
        return self._power(*map(curvature, frequencies))

    def _simulate(self, shape: tuple[int, ...], rng: np.random.Generator, scale: float) -> Array:
        def draw(power: Array, own: np.random.Generator) -> None:
            power[:] = scale * np.sqrt(power) * own.standard_normal(power.shape)

        grid = self._power_grid(*(np.arange(n) * (np.pi / n) for n in shape))
        normals.by_blocks(grid, rng, draw)
        return np.asarray(fft.idctn(grid, norm="ortho", overwrite_x=True, workers=workers(grid)))


def _within(name: str, values: Array, most: float) -> Array:
    if ((values < 0) | (values > most)).any():
        raise InputError(f"{name} is {values.tolist()}; it must be from 0 to {most:,.0f}")
    return values


def _pair(name: str, value: ArrayLike, most: float) -> tuple[float, ...]:
    values = _within(name, checks.finite(name, value), most)
    return tuple(
        checks.shaped(name, np.repeat(values, 2) if values.size == 1 else values, (2,)).tolist()
    )
