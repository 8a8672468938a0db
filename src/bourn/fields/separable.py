"""Fields whose correlation is a product of an autoregression's along each axis."""

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.fields import normals
from bourn.fields.axes import POINT, Autoregression, Axis, MultipleRoot
from bourn.fields.base import RestoringField
from bourn.fields.precision import Law
from bourn.fields.results import Identified

MOST_MULTIPLICITY, MOST_ORDER = 8, 32


class ProductField(RestoringField):
    _axes: tuple[Axis, ...]

    @property
    def coefficients(self) -> Array:
        """``a[k, l]`` weighs the pixel k above and l to the left; in 1-D, ``a[k - 1]`` lag k."""
        if self.dims == 1:
            return frozen(self._axes[0].coefficients)
        down, right = (np.append(1.0, -axis.coefficients) for axis in self._axes)
        table = -np.outer(down, right)
        table[0, 0] = 0.0
        return frozen(table)

    @property
    def innovation_variance(self) -> float:
        return self.variance * math.prod(axis.innovation for axis in self._axes)

    @cached_property
    def law(self) -> Law:
        axes = (POINT, *self._axes)[-2:]

        def table(shape: tuple[int, ...]) -> Array:
            both = [axis.correlation(np.arange(n)) for axis, n in zip(axes, shape, strict=True)]
            return np.outer(*(r[: np.flatnonzero(abs(r) > 1e-18)[-1] + 2] for r in both))

        noise = self.noise_variance / self.variance
        return Law(tuple(axis.spectrum for axis in axes), np.multiply, noise, axes, table)

    def _correlation(self, *lags: Array) -> Array:
        parts = (axis.correlation(abs(k)) for axis, k in zip(self._axes, lags, strict=True))
        return np.asarray(reduce(np.multiply, parts))

    def _spectrum(self, *frequencies: Array) -> Array:
        parts = (axis.spectrum(w) for axis, w in zip(self._axes, frequencies, strict=True))
        return np.asarray(reduce(np.multiply, parts))

    def _simulate(self, shape: tuple[int, ...], rng: np.random.Generator, scale: float) -> Array:
        down, right = (POINT, *self._axes)[-2:]
        grid = np.empty((shape[0] + down.spare, shape[1] + right.spare))

        def draw(rows: Array, own: np.random.Generator) -> None:
            right.colour(own.standard_normal(out=rows), 1, scale)

        normals.by_blocks(grid, rng, draw)
        down.colour(grid, 0)
        return grid[down.spare :, right.spare :]


class ARField(ProductField):
    """An autoregressive field with one root, of some multiplicity, along each axis::

        (1 - roots[0] Z0)**multiplicity[0] (1 - roots[1] Z1)**multiplicity[1] x = innovations

    where Z shifts by one pixel. A root near 1 makes the correlation long, and a high multiplicity
    makes the field smooth. One root gives a 1-D field.
    """

    roots: tuple[float, ...]
    multiplicity: tuple[int, ...]

    def __init__(
        self,
        roots: float | Sequence[float],
        multiplicity: int | Sequence[int] = 1,
        mean: float = 0.0,
        variance: float = 1.0,
        noise_variance: float = 0.0,
    ) -> None:
        values = np.atleast_1d(checks.finite("roots", roots))
        if values.shape not in ((1,), (2,)):
            raise InputError(f"roots has shape {values.shape}; give one for each of 1 or 2 axes")
        if (abs(values) >= 1).any():
            worst = values[abs(values).argmax()]
            raise InputError(f"the root {worst:g} is unstable; it must lie between -1 and 1")
        given: Any = multiplicity if np.iterable(multiplicity) else [multiplicity] * len(values)
        counts = tuple(checks.count("multiplicity", m) for m in given)
        if len(counts) != len(values):
            raise InputError(
                f"roots has {len(values)} entries and multiplicity {len(counts)}; give one of each "
                "for each axis"
            )
        if max(counts) > MOST_MULTIPLICITY:
            raise InputError(f"multiplicity is {max(counts)}; the most is {MOST_MULTIPLICITY}")
        self._set(roots=tuple(values.tolist()), multiplicity=counts, dims=len(counts))
        self._set(_axes=tuple(map(MultipleRoot, self.roots, counts)))
        self._set_moments(mean, variance, noise_variance)

    @property
    def axis_coefficients(self) -> tuple[Array, ...]:
        return tuple(frozen(axis.coefficients) for axis in self._axes)

    @staticmethod
    def identify(
        image: ArrayLike,
        *,
        method: Literal["likelihood", "least-squares", "yule-walker"] = "likelihood",
        multiplicity: int | Sequence[int] | None = None,
    ) -> "Identified[ARField]":
        """The multiplicity of each axis, unless it is given, and all the other parameters."""
        from bourn.fields.identification import identify

        return identify(image, "multiple-root", method=method, order=multiplicity)


class SeparableField(ProductField):
    """Any stable autoregression along each axis, as in ``([1.6, -0.64], [0.5])``.

    Coefficient k - 1 of an axis weighs the pixel k before. One list gives a 1-D field.
    """

    axis_coefficients: tuple[Array, ...]

    def __init__(
        self,
        axis_coefficients: ArrayLike | Sequence[ArrayLike],
        mean: float = 0.0,
        variance: float = 1.0,
        noise_variance: float = 0.0,
    ) -> None:
        given: Any = axis_coefficients
        nested = np.iterable(given) and any(map(np.iterable, given))
        lists = tuple(
            np.atleast_1d(checks.finite("axis_coefficients", a))
            for a in (given if nested else [given])
        )
        if len(lists) > 2 or any(a.ndim > 1 or len(a) > MOST_ORDER for a in lists):
            raise InputError(
                f"axis_coefficients must be up to {MOST_ORDER} numbers for each of 1 or 2 axes"
            )
        axes = tuple(Autoregression(f"axis_coefficients[{k}]", a) for k, a in enumerate(lists))
        self._set(axis_coefficients=lists, _axes=axes, dims=len(axes))
        self._set_moments(mean, variance, noise_variance)

    @staticmethod
    def identify(
        image: ArrayLike,
        *,
        method: Literal["least-squares", "yule-walker"] = "least-squares",
        order: int | Sequence[int] | None = None,
    ) -> "Identified[SeparableField]":
        """The order of each axis, unless it is given, and its coefficients. It fits no noise."""
        from bourn.fields.identification import identify

        return identify(image, "separable", method=method, order=order)
