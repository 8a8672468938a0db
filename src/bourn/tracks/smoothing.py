"""Clean tracks: `bourn smooth`."""

import logging
from typing import Any, Unpack

import numpy as np
import polars as pl

from bourn.core import progress
from bourn.core.arrays import Array
from bourn.tracks import durations, gaps
from bourn.tracks.carrying import carry
from bourn.tracks.cleaning import fitting, rehearsal
from bourn.tracks.cleaning.behaviour import Behaviour
from bourn.tracks.cleaning.estimates import Estimates, estimate
from bourn.tracks.cleaning.fixes import Sifted, sift_tracks
from bourn.tracks.cleaning.moments import Moments, at_rows, on_grid
from bourn.tracks.durations import Duration
from bourn.tracks.estimation import Fixed, MotionName
from bourn.tracks.following import settings
from bourn.tracks.reading import Reading, Tracks, read_tracks
from bourn.tracks.traffic import Traffic, read_model

log = logging.getLogger("bourn")


def smooth(
    tracks: Any,
    *,
    every: Duration | None = None,
    max_gap: Duration | None = None,
    model: Any = None,
    motion: MotionName | None = None,
    noise: float | None = None,
    intensity: float | None = None,
    timescale: Duration | None = None,
    **reading: Unpack[Reading],
) -> pl.DataFrame:
    """Where each track was: a row for each fix, or one `every` so long from its first fix.

    The columns are track, time, lat and lon (or x and y), speed, course, radius_m, outlier,
    interpolated and segment, and then the source's others. A silence of more than `max_gap` ends a
    segment. Whichever of `motion`, `noise` (m), `intensity` (m^2/s^3) and `timescale` is left out
    is estimated. With a `model` from `fit`, long gaps are filled along its routes.
    """
    fixed = settings(motion, noise, intensity, timescale)
    step = None if every is None else durations.seconds("every", every)
    longest = None if max_gap is None else durations.seconds("max_gap", max_gap)
    traffic = None if model is None else read_model(model)
    given = read_tracks(tracks, **reading)
    log.info("Read: %s", given.summary)
    if traffic is not None:
        traffic.require_coordinates(given)
    return carry(given, *_table(given, step, longest, fixed, traffic))


def _table(
    given: Tracks, step: float | None, longest: float | None, fixed: Fixed, traffic: Traffic | None
) -> tuple[pl.DataFrame, Array, Array]:
    """The answer; and for each of its rows the source's last, and whether that is at its time."""
    progress.begin("Sifting")
    distinct, places = given.without_repeats()
    sifted = sift_tracks(distinct, longest)
    unreachable = int((distinct.located & ~sifted.sound).sum())
    del distinct
    moments = (
        at_rows(given, places, sifted) if step is None else on_grid(given, places, sifted, step)
    )
    found = _estimate(sifted, moments, fixed, traffic)
    dropped = given.located & ~sifted.sound[places]
    outlier = moments.exact & dropped[moments.rows]
    outlier |= moments.on_fix & found.wild[moments.near]
    _report(sifted, unreachable + int(found.wild.sum()))

    lengths = sifted.fixes.rows.lengths
    lasting = np.repeat(sifted.spans > 0, lengths)[moments.near] & moments.placed
    found.points[~moments.placed], found.radius[~moments.placed] = np.nan, np.nan
    found.speed[~lasting], found.course[~lasting] = np.nan, np.nan
    table = pl.DataFrame(
        {
            "track": given.ids.gather(moments.owners),
            "time": given.times if step is None else given.time_at(moments.owners, moments.seconds),
            **given.columns(found.points),
            "speed": found.speed,
            "course": found.course % 360 % 360,  # the first can round up to 360
            "radius_m": found.radius,
            "outlier": outlier,
            "interpolated": ~(moments.exact & given.located[moments.rows]),
            "segment": np.repeat(sifted.numbers, lengths)[moments.near] * moments.any_fix,
        },
        nan_to_null=True,
    )
    return table, moments.rows, moments.exact


def _estimate(sifted: Sifted, moments: Moments, fixed: Fixed, traffic: Traffic | None) -> Estimates:
    progress.begin("Fitting")
    fixes, lessons = sifted.fixes, rehearsal.NO_LESSONS
    behaviour = fitting.fit(fixes, sifted.scales, fixed)
    if fixes.rows.lengths.max() < 3:
        log.warning("No track has three fixes, so the noise and the motion are guessed if not set.")
    else:
        _describe(behaviour)
        if not (fixed.motion or fixed.intensity or fixed.timescale):
            lessons = rehearsal.rehearse(behaviour, fixes)
    seconds = np.where(moments.placed, moments.seconds, fixes.seconds[moments.near])
    found = estimate(behaviour, lessons, fixes, moments.near, seconds)
    if traffic is not None:
        routed = gaps.fill(traffic, fixes, moments.near, seconds, found)
        log.info("Filled along routes: %s rows", f"{routed:,}")
    return found


def _describe(behaviour: Behaviour) -> None:
    shares = np.linalg.matrix_power(behaviour.transition, 4096)[0]
    for mode, share in zip(behaviour.modes[:-1], shares, strict=False):
        text = "Mode, %.0f%% of the time: noise %.3g m, intensity %.3g, timescale %.3g s"
        own = mode.movement
        log.info(text, 100 * share, own.noise, own.intensity, own.timescale)
    if behaviour.reports.unit is not None:
        log.info("Reported speed and course: used, as %s", behaviour.reports.unit_name)
    if behaviour.reports.accuracy is not None:
        log.info("Reported accuracy: the noise grows as its power %.2f", behaviour.trust)


def _report(sifted: Sifted, outliers: int) -> None:
    if outliers:
        log.info("Outliers: %s", f"{outliers:,}")
    if cuts := np.count_nonzero(sifted.numbers):
        log.info("Long gaps and jumps, which end a segment: %s", f"{cuts:,}")
