"""Clean tracks: `bourn smooth`."""

import logging
from typing import Any

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.gaussian import passes
from bourn.tracks import durations, gaps
from bourn.tracks.durations import Duration
from bourn.tracks.estimation import MotionName
from bourn.tracks.following import follow, settings
from bourn.tracks.movement import radius_90
from bourn.tracks.reading import Tracks, read_tracks
from bourn.tracks.traffic import read_model

log = logging.getLogger("bourn")

MOST_ROWS = 30_000_000


def smooth(
    tracks: Any,
    *,
    every: Duration | None = None,
    model: Any = None,
    motion: MotionName | None = None,
    noise: float | None = None,
    intensity: float | None = None,
    timescale: Duration | None = None,
) -> pl.DataFrame:
    """Where each track was: a row for each fix, or one `every` so long from its first fix.

    The columns are track, time, lat and lon (or x and y), speed, course, radius_m, outlier,
    interpolated and segment. Whichever of `motion`, `noise` (m), `intensity` (m^2/s^3) and
    `timescale` is left out is estimated from the tracks. With a `model` from `fit`, long gaps are
    filled along its routes.
    """
    fixed = settings(motion, noise, intensity, timescale)
    step = None if every is None else durations.seconds("every", every)
    traffic = None if model is None else read_model(model)
    given, places = read_tracks(tracks).without_repeats()
    log.info("Read: %s", given.summary)
    grid = None if step is None else _grid(given, step)
    followed = follow(given, fixed)
    if grid is None:
        smoothed, owners = followed.smoothed, given.rows.owners()[places]
        times, near, at = given.times.gather(places), places, given.seconds[places]
        outlier, interpolated = followed.wild[near], ~given.located[near]
    else:
        at, asked = grid
        wider, places = followed.problem.with_rows(at, asked)
        smoothed, owners = passes.run_smoother(wider), asked.owners()
        times, near = given.time_at(owners, at), places - np.arange(len(places)) - 1
        on_fix = given.located[near] & (at - given.seconds[near] < 1e-6)
        outlier, interpolated = followed.wild[near] & on_fix, ~on_fix

    mean, cov = smoothed.mean[places], smoothed.cov[places, :2, :2]
    points, north = followed.plane.restore(near, mean[:, 0])
    spans = followed.spans[owners]
    placed, timed = np.where(spans >= 0, 1.0, np.nan), np.where(spans > 0, 1.0, np.nan)
    speed, course = np.hypot(*mean[:, 1].T), np.degrees(np.arctan2(*mean[:, 1].T)) + north
    radius = radius_90(cov, followed.movement.noise)
    if traffic is not None:
        filled = gaps.fill(traffic, followed, near, at, points, radius)
        points[filled.rows], radius[filled.rows] = filled.points, filled.radius
        rows = filled.rows[filled.routed]
        speed[rows], course[rows] = filled.speed[filled.routed], filled.course[filled.routed]
        log.info("Filled along routes: %s rows", f"{len(rows):,}")
    course %= 360
    return pl.DataFrame(
        {
            "track": given.ids.gather(owners),
            "time": times,
            **given.columns(points * placed[:, None]),
            "speed": speed * timed,
            "course": np.where(course < 360, course, 0.0) * timed,
            "radius_m": radius * placed,
            "outlier": outlier,
            "interpolated": interpolated,
            "segment": np.zeros(len(owners), np.int32),
        },
        nan_to_null=True,
    )


def _grid(tracks: Tracks, step: float) -> tuple[Array, Rows]:
    """Evenly spaced times, from each track's first row to its last."""
    # Times are kept to a microsecond, and a step that lands on a fix must not miss it by rounding.
    counts = np.floor((tracks.seconds[tracks.rows.lasts] + 5e-7) / step) + 1
    if counts.sum() > MOST_ROWS:
        raise InputError(
            f"a row every {step:g} s would make {counts.sum():,.0f} rows, and the limit is "
            f"{MOST_ROWS:,}; choose a longer step, or fewer tracks at a time"
        )
    rows = tracks.rows.resized(counts.astype(np.int64))
    return np.round(rows.steps() * step, 6), rows
