"""Noises with any covariance, held as a dense matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.curves.base import Part, optional
from bourn.curves.covariances import require_dense
from bourn.curves.points import Points
from bourn.curves.settings import Shape


def evaluate(what: str, function: Callable[..., Any], *arguments: Array) -> Array:
    """A user's function of arrays that broadcast together, which must be finite."""
    shape = np.broadcast_shapes(*(a.shape for a in arguments))
    with np.errstate(all="ignore"):
        values = checks.numbers(what, function(*arguments))
    if values.shape not in (shape, ()):
        raise InputError(f"{what} gave shape {values.shape} for arguments of shape {shape}")
    values = np.broadcast_to(values, shape)
    if not np.isfinite(values).all():
        where = tuple(np.argwhere(~np.isfinite(values))[0])
        at = ", ".join(f"{np.broadcast_to(a, shape)[where]:g}" for a in arguments)
        raise InputError(f"{what} is {values[where]} at {at}; it must be finite")
    return values


def by_row(what: str, table: Array, points: Points) -> Array:
    if len(table) != len(points.given):
        raise InputError(f"{what} has {len(table)} rows, but there are {len(points.given)} points")
    return table[points.rows]


class Correlation(Part):
    """Stationary noise of covariance ``variance * function(abs(t - s) / length)``, plus `white`."""

    form, shaped_by = "dense", ("length",)
    function: Callable[[Array], ArrayLike]

    def __init__(
        self,
        function: Callable[[Array], ArrayLike],
        variance: float | None = None,
        length: float | None = None,
        white: float | None = None,
    ) -> None:
        if not callable(function):
            raise InputError("function must take lags to correlations; a matrix is a Covariance")
        self._set(
            function=function,
            variance=optional("variance", variance),
            length=optional("length", length),
            white=optional("white", white, zero=True),
        )
        if self._at(np.zeros((1, 1))) <= 0:
            raise InputError("the correlation function must be positive at lag 0")

    def _at(self, lags: Array) -> Array:
        return evaluate("the correlation function", self.function, lags)

    def between(self, a: Points, b: Points, shape: Shape) -> Array:
        return self._at(abs(a.times[:, None] - b.times) / shape["length"][0])

    def variances(self, points: Points) -> Array:
        return np.full(len(points), self._at(np.zeros((1, 1)))[0, 0])


class Covariance(Part):
    """Noise of covariance `scale` times `cov`, plus `white`. Set either to None to estimate it.

    `cov` is a matrix with a row for each of the data's, or a function of two arrays of times.
    """

    form, amplitude = "dense", "scale"
    cov: Any

    def __init__(
        self,
        cov: ArrayLike | Callable[[Array, Array], ArrayLike],
        scale: float | None = 1.0,
        white: float | None = 0.0,
    ) -> None:
        if not callable(cov):
            require_dense(size := checks.size("cov", cov, -1), "a Covariance")
            cov = checks.covariance("cov", cov, size)
        self._set(
            cov=cov, scale=optional("scale", scale), white=optional("white", white, zero=True)
        )

    @property
    def is_timed(self) -> bool:
        return callable(self.cov)

    def between(self, a: Points, b: Points, shape: Shape) -> Array:
        if not self.is_timed:
            if a.given is not b.given:
                raise InputError("cov is a matrix, so it says nothing of other times")
            return by_row("cov", self.cov, a)[:, b.rows]
        t, s = a.times[:, None], b.times[None]
        K = evaluate("the covariance function", self.cov, t, s)
        mirrored = evaluate("the covariance function", self.cov, s, t[:1])
        if (abs(K[:1] - mirrored) > checks.ROUNDING * abs(mirrored).max()).any():
            raise InputError("the covariance function is not symmetric in its two times")
        return K

    def variances(self, points: Points) -> Array:
        if not self.is_timed:
            return by_row("cov", self.cov.diagonal(), points)
        return evaluate("the covariance function", self.cov, points.times, points.times)
