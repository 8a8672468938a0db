"""The verbs that the fields share."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen
from bourn.fields import conditioning, normals, pixels
from bourn.fields.precision import Law
from bourn.fields.results import Smoothed


class Field(Frozen, ABC):
    """A Gaussian field with a `mean` and a `variance`, seen in white noise of `noise_variance`."""

    mean: float
    variance: float
    noise_variance: float
    dims: int = 2

    def _set_moments(self, mean: float, variance: float, noise_variance: float) -> None:
        noise = float(checks.shaped("noise_variance", noise_variance, ()))
        if noise < 0:
            raise InputError(f"noise_variance is {noise:g}; it must not be negative")
        self._set(
            mean=float(checks.shaped("mean", mean, ())),
            variance=checks.positive("variance", variance),
            noise_variance=noise,
        )

    def __repr__(self) -> str:
        arguments = (f"{name}={_short(value)}" for name, value in self.recipe.arguments.items())
        return f"{type(self).__name__}({', '.join(arguments)})"

    def correlation(self, *lags: ArrayLike) -> Any:
        """Of the field without its noise, at whole lags: a number or an array for each axis."""
        given = self._per_axis("lags", lags)
        if any(((lag != np.round(lag)) | (abs(lag) > 2**53)).any() for lag in given):
            raise InputError("lags must be whole numbers")
        return self._correlation(*(lag.astype(int) for lag in given))[()]

    def spectrum(self, *frequencies: ArrayLike) -> Any:
        """Of the field without its noise, at radians a pixel. Its mean is the variance."""
        return self.variance * self._spectrum(*self._per_axis("frequencies", frequencies))

    def simulate(self, shape: int | tuple[int, ...], *, rng: Any = None) -> Array:
        """An image of the field with its noise. For the field alone, replace the noise by 0."""
        sides, generator = pixels.shape_of(shape, self.dims), checks.generator(rng)
        image = self._simulate((1, *sides)[-2:], generator, math.sqrt(self.variance))
        if self.noise_variance:
            normals.add(image, math.sqrt(self.noise_variance), generator)
        return (
            np.add(image, self.mean, out=image).reshape(sides)
            if self.mean
            else image.reshape(sides)
        )

    def _per_axis(self, name: str, values: tuple[ArrayLike, ...]) -> list[Array]:
        if len(values) != self.dims:
            raise InputError(f"give {name} for each of the {self.dims} axes, as separate arguments")
        given = [checks.finite(name, value) for value in values]
        try:
            np.broadcast_shapes(*(value.shape for value in given))
        except ValueError:
            shapes = " and ".join(str(value.shape) for value in given)
            raise InputError(f"{name} have shapes {shapes}, which do not broadcast") from None
        return given

    @abstractmethod
    def _correlation(self, *lags: Array) -> Array: ...

    @abstractmethod
    def _spectrum(self, *frequencies: Array) -> Array:
        """At unit variance."""

    @abstractmethod
    def _simulate(self, shape: tuple[int, ...], rng: np.random.Generator, scale: float) -> Array:
        """With no mean and no noise. A series is one row."""


class RestoringField(Field):
    """A field that can be conditioned on an image, in which NaN or a mask marks missing pixels."""

    @property
    @abstractmethod
    def law(self) -> Law:
        """What the solvers need."""

    def smooth(
        self, image: ArrayLike, *, variance: bool = True, tolerance: float | None = None
    ) -> Smoothed:
        """The field at every pixel, given the observed ones: gaps are filled and noise removed.

        The means are within about `tolerance` standard deviations of the exact ones: by default
        1e-7 up to 512 x 512 pixels, and 1e-3 beyond. The variances are exact without gaps and in a
        small image; docs/fields.md gives their accuracy otherwise.
        """
        given = pixels.read(image, self.dims)
        if tolerance is None:
            tolerance = 1e-7 if given.values.size <= 512**2 else 1e-3
        return conditioning.smooth(self, given, variance, checks.positive("tolerance", tolerance))

    def sample_posterior(self, image: ArrayLike, draws: int, *, rng: Any = None) -> Array:
        """Fields that could lie behind the image, along a new first axis."""
        given, draws = pixels.read(image, self.dims), checks.count("draws", draws)
        pixels.refuse_huge("the sample", (draws, *given.values.shape))
        return conditioning.sample_posterior(self, given, draws, checks.generator(rng))

    def log_likelihood(self, image: ArrayLike) -> float:
        """The exact log density of the observed pixels."""
        return conditioning.log_likelihood(self, pixels.read(image, self.dims))

    def anomaly_scores(self, image: ArrayLike, size: int = 1) -> Array:
        """How much brighter than its surroundings imply is the square centred on each pixel.

        The scores are standard normal if the model is right, and NaN at missing pixels.
        `bourn.fields.anomalies` calibrates them for real images.
        """
        given = pixels.read(image, self.dims)
        return given.shaped(conditioning.scores(self, given, checks.count("size", size)))


def _short(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, int):
        return str(value)
    items = ", ".join(map(_short, value.tolist() if isinstance(value, np.ndarray) else value))
    return f"({items}{',' * (len(value) == 1)})" if isinstance(value, tuple) else f"[{items}]"
