"""Follow a set of tracks: lay them on the plane, fit their motion, and find the wild fixes."""

import logging
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Followed:
    tracks: Tracks
    plane: Plane
    movement: Movement
    problem: Problem  # Gaussian, given the scales that it carries
    wild: Array
    smoothed: Output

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


def follow(tracks: Tracks, fixed: Fixed) -> Followed:
    followed = _follow(tracks, fixed, tracks.located)
    if tracks.geographic:
        miss = np.hypot(*(followed.smoothed.mean[:, 0] - followed.plane.fixes).T)
        spine = tracks.located & ~(followed.wild & (miss > _FAR))
        spine |= tracks.located & (tracks.rows.where_true(spine).lengths == 0)[tracks.rows.owners()]
        if (spine != tracks.located).any():
            followed = _follow(tracks, fixed, spine)
    log.info("Model: %s", followed.movement)
    if (followed.fixes < 3).all():
        log.warning("No track has three fixes, so what is not set in that model is only a guess.")
    if followed.wild.any():
        log.info("Outliers: %s", f"{followed.wild.sum():,}")
    return followed


def _follow(tracks: Tracks, fixed: Fixed, spine: Array) -> Followed:
    plane = lay_out(tracks, spine)
    movement = estimate(
        np.where(spine[:, None], plane.fixes, np.nan), tracks.seconds, tracks.rows, fixed
    )
    model = movement.model(heavy_tails=True)
    problem = Problem(model.matrices, tracks.rows, plane.fixes, tracks.seconds)
    weighed, smoothed = robust.weigh(problem, model.tails)
    agility = _agility(tracks, smoothed, movement)
    if agility.max() > 1:
        weighed, smoothed = robust.weigh(problem.replace(intensities=agility), model.tails)
    return Followed(tracks, plane, movement, weighed.problem, weighed.wild, smoothed)


def _agility(tracks: Tracks, smoothed: Output, movement: Movement) -> Array:
    """How many times the fitted intensity each step gets.

    A turn changes a fast track's velocity more than a slow one's. Without this, the turns of the
    few vessels under way in a harbour would look like wild fixes beside the many that are moored.
    """
    square = (smoothed.mean[:, 1] ** 2).sum(axis=1)
    square = np.maximum(square, np.roll(square, 1) * (tracks.rows.steps() > 0))
    return np.asarray(np.maximum(square / (2 * movement.speed**2), 1.0))
