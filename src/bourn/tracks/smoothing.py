"""Clean tracks: `bourn smooth`."""

import logging
from collections import Counter
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.tracks import durations, gaps
from bourn.tracks.carrying import carry
from bourn.tracks.cleaning import fitting, rehearsal
from bourn.tracks.cleaning.behaviour import Behaviour
from bourn.tracks.cleaning.estimates import estimate
from bourn.tracks.cleaning.fixes import Limits, Sifted, sift_tracks
from bourn.tracks.cleaning.moments import Moments, at_rows, grid_rows, on_grid
from bourn.tracks.durations import Duration
from bourn.tracks.estimation import Fixed, MotionName
from bourn.tracks.fleet import read_fleet
from bourn.tracks.following import settings
from bourn.tracks.reading import Reading, Tracks
from bourn.tracks.running import Answer
from bourn.tracks.traffic import Traffic, read_model

log = logging.getLogger("bourn")


class _Known(NamedTuple):
    limits: Limits
    behaviour: Behaviour
    lessons: rehearsal.Lessons
    guessed: bool


class _Study(NamedTuple):
    given: Tracks
    places: Array  # for each of its rows, the one that was sifted
    sifted: Sifted
    unreachable: int
    known: _Known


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
    is estimated. With a `model` from `fit`, long gaps are filled along its routes. A Dask frame
    gives a Dask frame.
    """
    fixed = settings(motion, noise, intensity, timescale)
    step = None if every is None else durations.seconds("every", every)
    longest = None if max_gap is None else durations.seconds("max_gap", max_gap)
    traffic = None if model is None else read_model(model)
    fleet = read_fleet(tracks, reading)
    log.info("Read: %s", fleet.summary)
    if traffic is not None:
        traffic.require_coordinates(fleet.geographic, fleet.fetch("Reading", traffic.remoteness))
    studied = fleet.learn("Fitting", partial(_study, longest=longest, fixed=fixed))
    if step is not None:
        excuses = f"a row every {step:g} s", "choose a longer step"
        studied = studied.sized("Sifting", lambda s: grid_rows(s.given, s.sifted, step), *excuses)
    _describe(studied.known)
    answers = studied.map("Smoothing", partial(_answer, step=step, traffic=traffic))
    return fleet.runner.table("Smoothing", answers, partial(_report, routed=traffic is not None))


def _study(given: Tracks, known: _Known | None, longest: float | None, fixed: Fixed) -> _Study:
    distinct, places = given.without_repeats()
    sifted = sift_tracks(distinct, longest, known.limits if known else None)
    unreachable = int((distinct.located & ~sifted.sound).sum())
    return _Study(given, places, sifted, unreachable, known or _learn(sifted, fixed))


def _learn(sifted: Sifted, fixed: Fixed) -> _Known:
    fixes, lessons = sifted.fixes, rehearsal.NO_LESSONS
    behaviour, guessed = (
        fitting.fit(fixes, sifted.limits.scales, fixed),
        fixes.rows.lengths.max() < 3,
    )
    if not (guessed or fixed.motion or fixed.intensity or fixed.timescale):
        lessons = rehearsal.rehearse(behaviour, fixes)
    return _Known(sifted.limits, behaviour, lessons, guessed)


def _answer(study: _Study, step: float | None, traffic: Traffic | None) -> Answer:
    given, places, sifted = study.given, study.places, study.sifted
    moments = (
        at_rows(given, places, sifted) if step is None else on_grid(given, places, sifted, step)
    )
    table, counts = _table(study, moments, step, traffic)
    rows, exact = moments.rows, moments.exact
    del moments
    return Answer(carry(given, table, rows, exact), counts)


def _table(study: _Study, moments: Moments, step: float | None, traffic: Traffic | None) -> Answer:
    given, places, sifted, unreachable, known = study
    seconds = np.where(moments.placed, moments.seconds, sifted.fixes.seconds[moments.near])
    found = estimate(known.behaviour, known.lessons, sifted.fixes, moments.near, seconds)
    counts = Counter(outliers=unreachable + int(found.wild.sum()))
    counts["cuts"] = int(np.count_nonzero(sifted.numbers))
    if traffic is not None:
        counts["routed"] = gaps.fill(traffic, sifted.fixes, moments.near, seconds, found)
    del seconds
    dropped = given.located & ~sifted.sound[places]
    outlier = moments.exact & dropped[moments.rows]
    outlier |= moments.on_fix & found.wild[moments.near]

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
    return Answer(table, counts)


def _describe(known: _Known) -> None:
    if known.guessed:
        log.warning("No track has three fixes, so the noise and the motion are guessed if not set.")
        return
    behaviour = known.behaviour
    shares = np.linalg.matrix_power(behaviour.transition, 4096)[0]
    for mode, share in zip(behaviour.modes[:-1], shares, strict=False):
        text = "Mode, %.0f%% of the time: noise %.3g m, intensity %.3g, timescale %.3g s"
        own = mode.movement
        log.info(text, 100 * share, own.noise, own.intensity, own.timescale)
    if behaviour.reports.unit is not None:
        log.info("Reported speed and course: used, as %s", behaviour.reports.unit_name)
    if behaviour.reports.accuracy is not None:
        log.info("Reported accuracy: the noise grows as its power %.2f", behaviour.trust)


def _report(counts: Counter[str], routed: bool) -> None:
    if routed:
        log.info("Filled along routes: %s rows", f"{counts['routed']:,}")
    if counts["outliers"]:
        log.info("Outliers: %s", f"{counts['outliers']:,}")
    if counts["cuts"]:
        log.info("Long gaps and jumps, which end a segment: %s", f"{counts['cuts']:,}")
