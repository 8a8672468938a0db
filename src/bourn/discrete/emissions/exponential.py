"""Counts, positive amounts and angles: families whose log density is linear in a few statistics."""

import functools
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from bourn.core.arrays import Array
from bourn.core.series import Rows
from bourn.discrete import laws
from bourn.discrete.emissions.base import Emission, Outlook, Seen, alike, bounded, per_state
from bourn.discrete.free import Lesson

_SHARPEST = 1e9  # a shape or concentration beyond this would be mostly rounding
_NEWTON = 6


class _Linear(Emission):
    """The components are independent, and each has the log density ``statistics . natural``."""

    def _keep(self, **arrays: Any) -> None:
        first = next(iter(arrays.values()))
        self._set(states=len(first), size=first[0].size, **arrays)

    def _statistics(self, values: Array) -> list[Array]:
        raise NotImplementedError

    def _natural(self) -> list[Array]:
        raise NotImplementedError

    def _columns(self, seen: Seen) -> Array:
        """(statistics and components, rows), with zeros for what is missing."""
        columns = np.array(self._statistics(seen.values.T))
        if not seen.complete:
            columns[:, np.isnan(seen.values.T)] = 0.0
        return columns.reshape(-1, len(seen.values))

    @functools.cached_property
    def _coefficients(self) -> tuple[Array, Array]:
        """Those that are finite, and a mask of those that make a value impossible."""
        natural = np.concatenate([self._wide(part).T for part in self._natural()])
        return np.where(np.isinf(natural), 0.0, natural), np.isinf(natural)

    def _wide(self, values: Array) -> Array:
        return values.reshape(self.states, self.size)

    def _sums(self, seen: Seen, weights: Array, like: Array) -> Array:
        """Each state's weighted sum of each statistic, in the shape of a parameter."""
        sums = (self._columns(seen) @ weights).reshape(-1, self.size, self.states)
        return np.asarray(sums.mT.reshape(-1, *like.shape))

    def fill_logs(self, seen: Seen, out: Array) -> None:
        columns, (natural, never) = self._columns(seen).T, self._coefficients
        with np.errstate(over="ignore"):
            np.matmul(columns, natural, out=out)
        if never.any():
            out[abs(columns) @ never > 0] = -np.inf


def _ratio(total: Array, count: Array, otherwise: Any) -> Array:
    return np.where(count > 0, total / np.where(count > 0, count, 1), otherwise)


class Poisson(_Linear):
    """Counts, with `rates` (K,) or (K, d)."""

    rates: Array

    def __init__(self, rates: Any) -> None:
        self._keep(rates=bounded("rates", per_state("rates", rates), zero=True))

    def faults(self, values: Array) -> Iterator[tuple[Array, str]]:
        wrong = (values < 0) | (values > np.floor(values)) | (values > 2.0**53)
        yield wrong, "a count must be a whole number, 0 or more"

    def _statistics(self, values: Array) -> list[Array]:
        from scipy.special import gammaln

        most = np.fmax.reduce(values, axis=None)
        if most < values.size:  # a table is quicker
            factorials = gammaln(np.arange(1, most + 2))[np.fmax(values, 0).astype(np.int64)]
        else:
            factorials = gammaln(values + 1)
        return [np.ones_like(values), values, factorials]

    def _natural(self) -> list[Array]:
        return [-self.rates, laws.log(self.rates), -np.ones_like(self.rates)]

    def draw(self, states: Array, rows: Rows, rng: np.random.Generator) -> Array:
        return np.asarray(rng.poisson(self._wide(self.rates)[states]))

    def law(self, outlook: Outlook) -> Any:
        return outlook.mixed(self._wide(self.rates), self._wide(self.rates))

    def refit(self, seen: Seen, weights: Array, lesson: Lesson) -> Self:
        count, total, _ = self._sums(seen, lesson.with_prior(weights), self.rates)
        return type(self)(_ratio(total, count * lesson.free("rates"), self.rates))

    def features(self, seen: Seen) -> Array:
        return np.asarray(np.sqrt(seen.values))


class Gamma(_Linear):
    """Positive amounts of mean ``shapes * scales``; or exactly 0, with probability `zeros`."""

    shapes: Array
    scales: Array
    zeros: Array | None

    def __init__(self, shapes: Any, scales: Any, zeros: Any = None) -> None:
        shapes = bounded("shapes", per_state("shapes", shapes))
        if zeros is not None:
            zeros = bounded("zeros", alike("zeros", zeros, shapes), zero=True, most=1)
        scales = bounded("scales", alike("scales", scales, shapes))
        self._keep(shapes=shapes, scales=scales, zeros=zeros)

    @property
    def _zeros(self) -> Array:
        return np.zeros_like(self.shapes) if self.zeros is None else self.zeros

    def faults(self, values: Array) -> Iterator[tuple[Array, str]]:
        yield (values < 0) | (values == np.inf), "a gamma amount must be positive and finite"
        if self.zeros is None:
            yield values == 0, "to allow that, give Gamma the probability of it as zeros="

    def _statistics(self, values: Array) -> list[Array]:
        positive = values > 0
        return [positive, values, np.log(np.where(positive, values, 1.0)), values == 0]

    def _natural(self) -> list[Array]:
        from scipy.special import gammaln

        level = laws.log(1 - self._zeros) - gammaln(self.shapes) - self.shapes * np.log(self.scales)
        return [level, -1 / self.scales, self.shapes - 1, laws.log(self._zeros)]

    def draw(self, states: Array, rows: Rows, rng: np.random.Generator) -> Array:
        shapes, scales, zeros = (
            self._wide(part)[states] for part in (self.shapes, self.scales, self._zeros)
        )
        amounts = np.maximum(rng.gamma(shapes, scales), np.finfo(float).tiny)
        return np.where(rng.random(zeros.shape) < zeros, 0.0, amounts)

    def law(self, outlook: Outlook) -> Any:
        mean = self.shapes * self.scales
        variance = (1 - self._zeros) * mean * (self.scales + self._zeros * mean)
        return outlook.mixed(self._wide((1 - self._zeros) * mean), self._wide(variance))

    def refit(self, seen: Seen, weights: Array, lesson: Lesson) -> Self:
        from scipy.special import digamma, polygamma

        count, total, logs, nothing = self._sums(seen, lesson.with_prior(weights), self.shapes)
        used = (count > 0) & (total > 0)
        shaped, scaled = lesson.free("shapes") & used, lesson.free("scales") & used
        mean, log = _ratio(total, count * used, 1.0), _ratio(logs, count * used, 0.0)
        gap = np.maximum(np.log(mean) - log, 0.5 / _SHARPEST)
        lesson.collapse("shapes", self._wide(shaped & scaled & (gap <= 0.5 / _SHARPEST)).any(1))
        both = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        goal = (log - np.log(self.scales)).clip(None, 50)  # digamma of the shape, for a held scale
        alone = np.where(
            goal > -2, np.exp(goal) + 0.5, -1 / (np.minimum(goal, -2) + np.euler_gamma)
        )
        for _ in range(_NEWTON):
            rough = np.minimum(both, 1e5)  # beyond this the first guess is as good as rounding
            miss = np.log(rough) - digamma(rough) - gap
            step = miss / (1 / rough - polygamma(1, rough))
            both = np.where(both < 1e5, both - step, both)
            alone = alone - (digamma(alone) - goal) / polygamma(1, alone)
        shapes = np.where(shaped, np.where(scaled, both, alone), self.shapes)
        zeros = _ratio(nothing, (count + nothing) * lesson.free("zeros"), self._zeros)
        scales = np.where(scaled, mean / shapes, self.scales)
        return type(self)(shapes, scales, None if self.zeros is None else zeros)

    def features(self, seen: Seen) -> Array:
        return np.asarray(np.cbrt(seen.values))


class VonMises(_Linear):
    """Angles in radians, about `means`. A concentration of 0 makes all angles equally likely."""

    means: Array
    concentrations: Array

    def __init__(self, means: Any, concentrations: Any) -> None:
        means = per_state("means", means)
        given = alike("concentrations", concentrations, means)
        self._keep(means=means, concentrations=bounded("concentrations", given, zero=True))

    def _statistics(self, values: Array) -> list[Array]:
        return [np.ones_like(values), np.cos(values), np.sin(values)]

    def _natural(self) -> list[Array]:
        from scipy.special import i0e

        kappa = self.concentrations
        level = -np.log(2 * math.pi * i0e(kappa)) - kappa
        return [level, kappa * np.cos(self.means), kappa * np.sin(self.means)]

    def draw(self, states: Array, rows: Rows, rng: np.random.Generator) -> Array:
        means, kappa = self._wide(self.means), self._wide(self.concentrations)
        return np.asarray(rng.vonmises(means[states], kappa[states]))

    def law(self, outlook: Outlook) -> Any:
        """The mean direction, and the variance of the wrapped normal law that is as tight."""
        arrows = self._wide(_length(self.concentrations) * np.exp(1j * self.means))
        arrow = outlook.probability @ arrows
        cov = np.zeros((*arrow.shape, self.size))
        cov[:, range(self.size), range(self.size)] = -2 * laws.log(abs(arrow))
        return outlook.moments(np.angle(arrow), cov)

    def refit(self, seen: Seen, weights: Array, lesson: Lesson) -> Self:
        count, east, north = self._sums(seen, lesson.with_prior(weights), self.means)
        means = np.where(lesson.free("means") & (count > 0), np.arctan2(north, east), self.means)
        free, most = lesson.free("concentrations") & (count > 0), 1 - 0.5 / _SHARPEST
        length = _ratio(east * np.cos(means) + north * np.sin(means), count, 0.0).clip(0, most)
        lesson.collapse("concentrations", self._wide(free & (length == most)).any(1))
        kappa = length * (2 - length**2) / (1 - length**2)
        for _ in range(_NEWTON):
            rough = kappa.clip(1e-5, 1e5)  # outside these the first guess is good to five digits
            own = _length(rough)
            step = (own - length) / (1 - own / rough - own**2)
            kappa = np.where(kappa == rough, kappa - step, kappa)
        return type(self)(means, np.where(free, kappa, self.concentrations))

    def features(self, seen: Seen) -> Array:
        return np.hstack([np.cos(seen.values), np.sin(seen.values)])


def _length(concentrations: Array) -> Array:
    """Of the mean of the unit vectors."""
    from scipy.special import i0e, i1e

    return np.asarray(i1e(concentrations) / i0e(concentrations))
