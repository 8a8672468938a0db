"""The noises that one with parameters left out could be, with coordinates and a prior on them.

The prior is flat in the logarithms of time scales and of ratios of variances, over all that the
record could show. If every variance is left out, only their ratios get coordinates: the common
scale is integrated exactly, which turns normal laws into Student's.
"""

import math

import numpy as np

from bourn.core.arrays import Array
from bourn.curves.base import Noise, Range
from bourn.curves.covariances import Covariances
from bourn.curves.differences import length
from bourn.curves.points import Points
from bourn.curves.settings import Settings

_LEAST_WHITE = 1e-5  # of the correlated variance


class Family:
    """If `relative`, a white variance that is left out is a factor on the points' own."""

    def __init__(self, noise: Noise, points: Points, residuals: Array, relative: bool) -> None:
        self.noise, self.points = noise, points
        self.covariances = Covariances(noise, points)
        parts, own = noise.parts, points.variances
        self.relative = relative and own is not None and noise.white is None
        # The variances are each part's amplitude, and then the white one.
        sizes = [*(getattr(part, part.amplitude) for part in parts), noise.white]
        self.free = [i for i, size in enumerate(sizes) if size is None]
        self.is_scaled = bool(self.free) and not any(sizes) and (own is None or self.relative)
        typical = [float(part.variances(points).mean()) or 1.0 for part in parts]
        typical.append(float(np.median(own)) or 1.0 if self.relative and own is not None else 1.0)
        unit = 1.0 if self.is_scaled else length(residuals) ** 2 / len(residuals)
        self.sizes = np.array(
            [unit / t if s is None else s for s, t in zip(sizes, typical, strict=True)]
        )
        self.free = self.free[self.is_scaled :]

        weakest = math.log(max(len(points) / 20, 3.0))  # a weak part still matters if it is slow
        ranges = []
        for i in self.free:
            if i == len(parts):
                ranges.append(
                    Range(math.log(_LEAST_WHITE), weakest if self.is_scaled else 0.0, 1.0)
                )
            else:
                ranges.append(Range(-weakest - 3 * self.is_scaled, weakest + 3, 1.0))
        self.places: dict[tuple[int, str], slice] = {}
        self.guesses: list[tuple[slice, Array, list[int]]] = []  # and all its part's coordinates
        for i, part in enumerate(parts):
            mine = [k for k, size in enumerate(self.free) if size == i]
            for name in part.shaped_by:
                if getattr(part, name) is None:
                    added = part.ranges(name, points)
                    place = self.places[i, name] = slice(len(ranges), len(ranges) + len(added))
                    ranges += added
                    mine += range(place.start, place.stop)
                    if (guesses := part.guesses(name, points, residuals)) is not None:
                        self.guesses.append((place, guesses, mine))
        self.low, self.high, self.shoulder = np.reshape(ranges, (-1, 3)).T
        self.high = np.maximum(self.high, self.low)
        self.width = self.high - self.low + math.sqrt(2 * math.pi) * self.shoulder
        leans = [part.lean for part in parts]
        self._leans = np.zeros(len(ranges))
        self._leans[: len(self.free)] = np.array([*leans, -sum(leans) * self.is_scaled])[self.free]
        # Data can demand any ratio of variances, so those priors have Student's tails.
        self._gentle = (np.arange(len(ranges)) < len(self.free)) & (self._leans == 0)
        self._log_volume = float(np.log(self.width).sum())

    def __len__(self) -> int:
        return len(self.low)

    def log_prior(self, u: Array) -> Array:
        beyond = (u - np.minimum(np.maximum(u, self.low), self.high)) / self.shoulder
        falls = np.where(self._gentle, 2 * np.log1p(beyond**2 / 4), beyond**2 / 2)
        return np.asarray(u @ self._leans - falls.sum(axis=1) - self._log_volume)

    def is_plausible(self, u: Array) -> bool:
        """False if the data force a time scale far beyond the record, as a wrong model does."""
        return bool((self._gentle | (u < self.high + 4 * self.shoulder)).all())

    def spread(self, shares: Array) -> Array:
        """From the unit cube to a box that holds most of the prior."""
        return np.asarray((self.low + self.high) / 2 + (shares - 0.5) * self.width)

    def settings(self, u: Array) -> Settings:
        """For each row of coordinates. If `is_scaled`, a common factor is still to be found."""
        nodes, u = len(u), np.minimum(np.maximum(u, self.low - 40), self.high + 40)
        sizes = np.repeat(self.sizes[None], nodes, axis=0)
        sizes[:, self.free] *= np.exp(u[:, : len(self.free)])
        shapes = [
            {
                name: part.decode(name, u[:, self.places[i, name]])
                if (i, name) in self.places
                else np.repeat([getattr(part, name)], nodes, axis=0)
                for name in part.shaped_by
            }
            for i, part in enumerate(self.noise.parts)
        ]
        if self.relative:
            return Settings(shapes, sizes[:, :-1], np.zeros(nodes), sizes[:, -1])
        return Settings(shapes, sizes[:, :-1], sizes[:, -1], np.ones(nodes))
