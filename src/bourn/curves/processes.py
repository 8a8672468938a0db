"""Markov noises: each is the first state of a small linear system."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.curves import autoregression, spectrum
from bourn.curves.base import Part, Range, optional
from bourn.curves.kernels.steps import MATERN, OSCILLATOR, TABLE
from bourn.curves.markov import MOST_STATES
from bourn.curves.points import Points
from bourn.curves.settings import Shape

_QUALITIES = 1e-6, 1e9


class Matern(Part):
    """Noise that forgets over about `length`, plus white noise of variance `white`.

    At a lag of x length / sqrt(2 order), the covariance is `variance` times exp(-x) for `order`
    0.5, which is rough; (1 + x) exp(-x) for 1.5; and (1 + x + x^2 / 3) exp(-x) for 2.5.
    """

    form, kind, shaped_by = "markov", MATERN, ("length",)
    order: float
    states: int

    def __init__(
        self,
        order: float = 1.5,
        variance: float | None = None,
        length: float | None = None,
        white: float | None = None,
    ) -> None:
        order = checks.positive("order", order)
        if order not in (0.5, 1.5, 2.5):
            raise InputError(f"order is {order:g}; use 0.5, 1.5 or 2.5, or else noise.Correlation")
        self._set(
            order=order,
            states=round(order + 0.5),
            variance=optional("variance", variance),
            length=optional("length", length),
            white=optional("white", white, zero=True),
        )

    @property
    def longest(self) -> float:
        return (0.8, 0.33, 0.27)[self.states - 1]

    def rates(self, shape: Shape) -> tuple[Array, Any]:
        return math.sqrt(2 * self.order) / shape["length"], 0.0

    def between(self, a: Points, b: Points, shape: Shape) -> Array:
        x = np.minimum(abs(a.times[:, None] - b.times) * self.rates(shape)[0][0], 800.0)
        return np.asarray(np.polyval([1 / 3, 1, 1][-self.states :], x) * np.exp(-x))


class Oscillator(Part):
    """A damped oscillator shaken by white noise, plus white noise of variance `white`.

    x'' + (w / quality) x' + w^2 x = noise, where w is 2 pi / `period`, and x has that `variance`.
    It rings for about `quality` / pi periods, and not at all if `quality` is 0.5 or less.
    """

    form, kind, shaped_by, states = "markov", OSCILLATOR, ("period", "quality"), 2

    def __init__(
        self,
        period: float | None = None,
        quality: float | None = None,
        variance: float | None = None,
        white: float | None = None,
    ) -> None:
        quality = optional("quality", quality)
        if quality is not None and not _QUALITIES[0] <= quality <= _QUALITIES[1]:
            raise InputError(f"quality is {quality:g}; it must be from 1e-6 to 1e9")
        self._set(
            period=optional("period", period),
            quality=quality,
            variance=optional("variance", variance),
            white=optional("white", white, zero=True),
        )

    def rates(self, shape: Shape) -> tuple[Array, Any]:
        return 2 * math.pi / shape["period"], 1 / shape["quality"]

    def between(self, a: Points, b: Points, shape: Shape) -> Array:
        rate, damping = (value[0] for value in self.rates(shape))
        x, half = abs(a.times[:, None] - b.times) * rate, damping / 2
        root = math.sqrt(abs(1 - half * half))
        if half <= 1:
            ringing = np.cos(root * x) + half * x * np.sinc(root * x / math.pi)
            return np.asarray(np.exp(-half * x) * ringing)
        fast = np.expm1(-2 * root * x) / 2
        return np.asarray(np.exp(-x / (half + root)) * (1 + fast * (1 - half / root)))

    def ranges(self, name: str, points: Points) -> list[Range]:
        gap, span = points.extent
        low, high = (2 * gap, span) if name == "period" else (0.5, max(len(points), 10))
        return [Range(math.log(low), math.log(high), 0.5)]

    def decode(self, name: str, coordinates: Array) -> Array:
        values = super().decode(name, coordinates)
        return values.clip(*_QUALITIES) if name == "quality" else values

    def guesses(self, name: str, points: Points, residuals: Array) -> Array | None:
        return np.log(spectrum.periods(points, residuals))[:, None] if name == "period" else None


class AR(Part):
    """An autoregression: each value is `coefficients` times the `order` before it, plus a shock.

    `variance` is that of the values, not of the shocks. The times must be whole numbers of a
    `step` apart, which by default is the shortest gap; a longer gap is crossed exactly.
    """

    form, kind, shaped_by = "markov", TABLE, ("coefficients",)
    order: int
    states: int
    step: float | None

    def __init__(
        self,
        order: int | None = None,
        coefficients: ArrayLike | None = None,
        variance: float | None = None,
        white: float | None = 0.0,
        step: float | None = None,
    ) -> None:
        if order is not None and not isinstance(order, int | np.integer):
            raise InputError(f"order must be a whole number; did you mean coefficients={order!r}?")
        if coefficients is not None:
            order = checks.numbers("coefficients", coefficients).size if order is None else order
            coefficients = checks.shaped(
                "coefficients", coefficients, (checks.count("order", order),)
            )
            if not (abs(autoregression.partials(coefficients[None])) < 1).all():
                raise InputError(f"coefficients {coefficients.tolist()} are not stationary")
        order = checks.count("order", 1 if order is None else order)
        if order > MOST_STATES:
            raise InputError(f"order is {order}; it must be at most {MOST_STATES}")
        self._set(
            order=order,
            states=order,
            coefficients=coefficients,
            variance=optional("variance", variance),
            white=optional("white", white, zero=True),
            step=optional("step", step),
        )

    def rates(self, shape: Shape) -> tuple[Any, Any]:
        return 0.0, 0.0

    def counts(self, times: Array, points: Points) -> Array:
        """The steps in each gap between sorted times."""
        step = self.step or points.step
        steps = np.diff(times) / step
        counts = np.rint(steps)
        off = (abs(steps - counts) > 0.15) | (steps > 2.0**52)
        if off.any():
            i = int(off.argmax())
            raise InputError(
                f"the times {times[i]:g} and {times[i + 1]:g} are not a whole number of AR steps "
                f"({step:g}) apart; give step=, or use Matern(0.5), which is AR(1) at any times"
            )
        return counts.astype(np.int64)

    def between(self, a: Points, b: Points, shape: Shape) -> Array:
        times = np.union1d(a.times, b.times)
        places = np.concatenate([[0], np.cumsum(self.counts(times, a))])
        first, second = (places[np.searchsorted(times, p.times)] for p in (a, b))
        lags, which = np.unique(abs(first[:, None] - second), return_inverse=True)
        table = autoregression.table(shape["coefficients"][:1], lags)[0]
        return np.asarray((table[1:, 0, 0] @ table[0, 1, 0])[which])

    def ranges(self, name: str, points: Points) -> list[Range]:
        most = math.log(2 * len(points)) / 2  # where AR(1) remembers for the whole record
        return [Range(-most, most, 0.25)] * self.order

    def decode(self, name: str, coordinates: Array) -> Array:
        return autoregression.from_partials(np.tanh(coordinates.clip(-12, 12)))[0]

    def guesses(self, name: str, points: Points, residuals: Array) -> Array:
        return np.arctanh(autoregression.sample_partials(residuals, self.order))[None]

    def pinned(self, points: Points) -> dict[str, Any]:
        return {"step": self.step or points.step}
