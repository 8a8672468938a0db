"""Estimate the motion model from the tracks themselves."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.gaussian import passes, robust
from bourn.gaussian.problem import Problem
from bourn.tracks.descent import descend
from bourn.tracks.movement import Movement

MotionName: TypeAlias = Literal["constant-velocity", "integrated-ou"]

_MOST_FIXES, _PIECE = 12_000, 200  # three numbers need no more fixes, taken in pieces of tracks
_DOUBTFUL = 0.35  # a fix with less weight is left out of the next round
_SPIKE = 5.0  # a fix that is reached this much faster than its surroundings starts out so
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
            if value is not None and not 1e-30 < checks.positive(name, value) < 1e30:
                raise InputError(f"{name} is {value:g}; give it in metres and seconds")


class _Fit(NamedTuple):
    cost: float
    logs: Array  # of noise, intensity and timescale


def estimate(fixes: Array, seconds: Array, rows: Rows, fixed: Fixed) -> Movement:
    """The most probable Gaussian model of the fixes that are not wild.

    Wild fixes inflate the first estimate, under which only the wildest stand out; so estimating
    and setting fixes aside take turns. Manoeuvres stay in, so that the process noise covers them.
    """
    fixes, seconds, rows = _sample(fixes, seconds, rows)
    kept, afresh = ~_spikes(fixes, seconds, rows), True
    fits: list[_Fit] = []
    for _ in range(_MOST_ROUNDS):
        search = _Search(fixes[kept], seconds[kept], rows.where_true(kept), fixed)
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


def _sample(fixes: Array, seconds: Array, rows: Rows) -> tuple[Array, Array, Rows]:
    """The fixes that tell of the noise; if there are many, evenly spaced pieces of tracks."""
    located = ~np.isnan(fixes[:, 0])
    fixes, seconds, rows = fixes[located], seconds[located], rows.where_true(located)
    # A position that is only repeated is not a new measurement, and would make the noise zero.
    new = (rows.steps() == 0) | np.diff(fixes, axis=0, prepend=np.nan).any(axis=1)
    fixes, seconds, rows = fixes[new], seconds[new], rows.where_true(new)
    if len(fixes) <= _MOST_FIXES:
        return fixes, seconds, rows.resized(rows.lengths[rows.lengths > 0])
    pieces = rows.resized(np.diff(np.flatnonzero(rows.steps() % _PIECE == 0), append=len(fixes)))
    useful = np.flatnonzero(pieces.lengths >= min(3, pieces.lengths.max()))
    wanted = math.ceil(_MOST_FIXES / pieces.lengths[useful].mean())
    chosen = np.zeros(len(pieces), bool)
    chosen[useful[np.linspace(0, len(useful) - 1, wanted).astype(int)]] = True
    keep = np.repeat(chosen, pieces.lengths)
    return fixes[keep], seconds[keep], rows.resized(pieces.lengths[chosen])


def _spikes(fixes: Array, seconds: Array, rows: Rows) -> Array:
    """Fixes far off the way between their neighbours. In a short track, they mask themselves."""
    owners = rows.owners()

    def speed(start: int, end: int) -> Array:
        """From `start` rows after each fix to `end` rows after it; NaN outside its track."""
        a, b = np.arange(len(fixes)) + start, np.arange(len(fixes)) + end
        inside = (a >= rows.starts[owners]) & (b < rows.starts[owners + 1])
        a, b = a * inside, b * inside
        elapsed = np.where(seconds[b] > seconds[a], seconds[b] - seconds[a], np.nan)
        return np.asarray(np.hypot(*(fixes[b] - fixes[a]).T) / elapsed)

    into, out_of = speed(-1, 0), speed(0, 1)
    if np.isnan(into).all():
        return np.zeros(len(fixes), bool)
    around = np.where(
        np.isnan(into), speed(1, 2), np.where(np.isnan(out_of), speed(-2, -1), speed(-1, 1))
    )
    usual = np.nanquantile(into, 0.5, method="lower")
    return np.asarray(np.fmin(into, out_of) > _SPIKE * np.maximum(around, usual))


class _Search:
    """The posterior of the parameters' logarithms. Its vague prior matters only for a few fixes."""

    def __init__(self, fixes: Array, seconds: Array, rows: Rows, fixed: Fixed) -> None:
        self.rows, self.fixed = rows.resized(rows.lengths[rows.lengths > 0]), fixed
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

        _, best = descend(cost, logs[free])
        return _Fit(cost(best), logs)
