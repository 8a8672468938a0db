"""Follow a set of tracks: lay them on the plane, fit their motion, and find the wild fixes."""

import logging
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.gaussian import robust
from bourn.gaussian.kernels.plan import Output
from bourn.gaussian.problem import Problem
from bourn.tracks import durations
from bourn.tracks.durations import Duration
from bourn.tracks.estimation import Fixed, MotionName, estimate
from bourn.tracks.geodesy import Plane, lay_out
from bourn.tracks.movement import Movement
from bourn.tracks.reading import Tracks

log = logging.getLogger("bourn")

_FAR = 50e3  # metres; rolling the globe out to a wild fix and back bends the track if it is further


class Fitted(NamedTuple):
    first: Movement
    final: Movement  # once the fixes that are very far off have been left out
    guessed: bool


@dataclass(frozen=True)
class Followed:
    tracks: Tracks
    plane: Plane
    fitted: Fitted
    problem: Problem  # Gaussian, given the scales that it carries
    wild: Array
    smoothed: Output

    @property
    def movement(self) -> Movement:
        return self.fitted.final

    @property
    def fixes(self) -> Array:
        """How many rows of each track have a position."""
        return self.tracks.rows.where_true(self.tracks.located).lengths

    @property
    def spans(self) -> Array:
        """The seconds from each track's first position to its last; negative if it has none."""
        tracks, starts = self.tracks, self.tracks.rows.starts[:-1]
        last = np.maximum.reduceat(np.where(tracks.located, tracks.seconds, -np.inf), starts)
        first = np.minimum.reduceat(np.where(tracks.located, tracks.seconds, np.inf), starts)
        return np.asarray(last - first)


def settings(
    motion: MotionName | None,
    noise: float | None,
    intensity: float | None,
    timescale: Duration | None,
) -> Fixed:
    memory = None if timescale is None else durations.seconds("timescale", timescale)
    levels = {"noise": noise, "intensity": intensity}
    noise, intensity = (v if v is None else checks.positive(k, v) for k, v in levels.items())
    return Fixed(motion, noise, intensity, memory)


def follow(tracks: Tracks, fixed: Fixed, known: Fitted | None = None) -> Followed:
    """The motion is fitted to these tracks, unless it is `known`."""
    followed = _follow(tracks, fixed, tracks.located, known.first if known else None)
    first = followed.movement
    if tracks.geographic:
        miss = np.hypot(*(followed.smoothed.mean[:, 0] - followed.plane.fixes).T)
        spine = tracks.located & ~(followed.wild & (miss > _FAR))
        spine |= tracks.located & (tracks.rows.where_true(spine).lengths == 0)[tracks.rows.owners()]
        if (spine != tracks.located).any() or (known and known.final != first):
            followed = _follow(tracks, fixed, spine, known.final if known else None)
    fitted = known or Fitted(first, followed.movement, bool((followed.fixes < 3).all()))
    return replace(followed, fitted=fitted)


def describe(fitted: Fitted, outliers: int) -> None:
    log.info("Model: %s", fitted.final)
    if fitted.guessed:
        log.warning("No track has three fixes, so what is not set in that model is only a guess.")
    if outliers:
        log.info("Outliers: %s", f"{outliers:,}")


def _follow(tracks: Tracks, fixed: Fixed, spine: Array, movement: Movement | None) -> Followed:
    plane = lay_out(tracks, spine)
    movement = movement or estimate(
        np.where(spine[:, None], plane.fixes, np.nan), tracks.seconds, tracks.rows, fixed
    )
    model = movement.model(heavy_tails=True)
    problem = Problem(model.matrices, tracks.rows, plane.fixes, tracks.seconds)
    weighed, smoothed = robust.weigh(problem, model.tails)
    agility = _agility(tracks, smoothed, movement)
    if agility.max() > 1:
        weighed, smoothed = robust.weigh(problem.replace(intensities=agility), model.tails)
    fitted = Fitted(movement, movement, guessed=False)
    return Followed(tracks, plane, fitted, weighed.problem, weighed.wild, smoothed)


def _agility(tracks: Tracks, smoothed: Output, movement: Movement) -> Array:
    """How many times the fitted intensity each step gets.

    A turn changes a fast track's velocity more than a slow one's. Without this, the turns of the
    few vessels under way in a harbour would look like wild fixes beside the many that are moored.
    """
    square = (smoothed.mean[:, 1] ** 2).sum(axis=1)
    square = np.maximum(square, np.roll(square, 1) * (tracks.rows.steps() > 0))
    return np.asarray(np.maximum(square / (2 * movement.speed**2), 1.0))
