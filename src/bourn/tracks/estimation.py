"""Estimate the motion model from the tracks themselves."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.gaussian import passes, robust
from bourn.gaussian.problem import Problem
from bourn.tracks import screening
from bourn.tracks.descent import descend
from bourn.tracks.movement import Movement

MotionName: TypeAlias = Literal["constant-velocity", "integrated-ou"]

_DOUBTFUL = 0.35  # a fix with less weight is left out of the next round
_MOST_ROUNDS = 8
_VAGUE = 4.0  # the spread of each parameter's logarithm about its guess, before the data
_RANGE = 25.0  # and the furthest that it may go


@dataclass(frozen=True)
class Fixed:
    """What the user has set. The rest is estimated."""

    motion: MotionName | None = None
    noise: float | None = None
    intensity: float | None = None
    timescale: float | None = None

    def __post_init__(self) -> None:
        if self.motion not in (None, *get_args(MotionName)):
            raise InputError(
                f"motion is {self.motion!r}; choose constant-velocity or integrated-ou"
            )
        if self.motion == "constant-velocity" and self.timescale is not None:
            raise InputError("constant-velocity has no timescale; leave out one or the other")
        for name in "noise", "intensity", "timescale":
            value = getattr(self, name)
            if value is not None and not 1e-30 < value < 1e30:
                raise InputError(f"{name} is {value:g}; give it in metres and seconds")


class _Fit(NamedTuple):
    cost: float
    logs: Array  # of noise, intensity and timescale


def estimate(fixes: Array, seconds: Array, rows: Rows, fixed: Fixed) -> Movement:
    """The most probable Gaussian model of the fixes that are not wild.

    Wild fixes inflate the first estimate, under which only the wildest stand out; so estimating
    and setting fixes aside take turns. Manoeuvres stay in, so that the process noise covers them.
    """
    fixes, seconds, rows = sample = screening.choose(fixes, seconds, rows)
    kept, afresh = ~screening.spikes(sample), True
    fits: list[_Fit] = []
    for _ in range(_MOST_ROUNDS):
        search = _Search(*sample.only(kept), fixed)
        earlier = {np.isinf(fit.logs[2]): fit.logs for fit in reversed(fits)}.values()
        fits = [search.descend(start) for start in (search.starts() if afresh else earlier)]
        fits.sort(key=lambda fit: fit.cost)
        movement = search.movement(fits[0].logs)
        model = movement.model(heavy_tails=True)
        weighed, _ = robust.weigh(Problem(model.matrices, rows, fixes, seconds), model.tails)
        sound = weighed.weights > _DOUBTFUL
        # About how much the fixes that change sides would change the estimated variances.
        change = (3 / weighed.weights[sound != kept]).sum() / len(fixes)
        if change < 0.03 or not sound.any():
            break
        afresh = change > 1  # the last answer is then a poor start
        kept = sound
    return movement


class _Search:
    """The posterior of the parameters' logarithms. Its vague prior matters only for a few fixes."""

    def __init__(self, fixes: Array, seconds: Array, rows: Rows, fixed: Fixed) -> None:
        self.rows, self.fixed = rows, fixed
        self.fixes, self.seconds = fixes, seconds
        legs = (np.diff(rows.owners()) == 0) & (np.diff(seconds) > 0)
        elapsed, moved = np.diff(seconds)[legs], np.hypot(*np.diff(fixes, axis=0)[legs].T)
        self.interval = float(np.median(elapsed)) if legs.any() else 60.0
        # Very short intervals would turn the noise into speed.
        speeds = moved / np.maximum(elapsed, self.interval)
        self.speed = float(np.sqrt(np.mean(speeds**2))) if speeds.any() else 1.0
        step = self.speed * self.interval
        guess = [min(step / 20, 10.0), self.speed**2 / (400 * self.interval), 30 * self.interval]
        self.guess = np.log(guess)

    def movement(self, logs: Array) -> Movement:
        noise, intensity, timescale = np.exp(logs).tolist()
        given = self.fixed
        return Movement(
            given.noise or noise,
            given.intensity or intensity,
            given.timescale or timescale,
            self.speed,
        )

    def cost(self, logs: Array) -> float:
        model = self.movement(logs).model(heavy_tails=False).matrices
        problem = Problem(model, self.rows, self.fixes, self.seconds)
        doubt = np.where(np.isfinite(logs), logs - self.guess, 0.0) / _VAGUE
        # The timescale must earn its place, by the Bayesian information criterion.
        price = math.log(2 * len(self.fixes)) / 2 * np.isfinite(logs[2])
        # The smoother's kernel is needed anyway, and the filter's would be one more to compile.
        _, log_likelihood = passes.factored(problem, np.empty(0, int))
        return float(doubt @ doubt / 2 + price - log_likelihood.sum())

    def starts(self) -> list[Array]:
        """For each candidate model, the best points of a grid."""
        kinds = {"constant-velocity": [math.inf], "integrated-ou": [-4.0, -1.5, 1.0]}
        chosen = "integrated-ou" if self.fixed.timescale else self.fixed.motion
        starts = []
        for kind, timescales in kinds.items():
            if chosen in (None, kind):
                for timescale in timescales:
                    grid = [(a, b, timescale) for a in (-3, 0, 3) for b in (-3, 1, 5)]
                    starts.append(min(self.guess + np.array(grid), key=self.cost))
        return starts

    def descend(self, start: Array) -> _Fit:
        given = self.fixed.noise, self.fixed.intensity, self.fixed.timescale
        free = np.isfinite(start) & [value is None for value in given]
        logs = np.where(free | np.isinf(start), start, self.guess)

        def cost(values: Array) -> float:
            logs[free] = values.clip(self.guess[free] - _RANGE, self.guess[free] + _RANGE)
            return self.cost(logs)

        best = descend(cost, logs[free])
        return _Fit(cost(best), logs)  # the call leaves `best` in `logs`
