"""Destinations, arrival times and positions ahead: `bourn predict`."""

import dataclasses
import logging
from typing import Any, Literal, Unpack, overload

import numpy as np
import polars as pl

from bourn.core import progress
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.tracks import bridging, durations, routing
from bourn.tracks.carrying import carry
from bourn.tracks.durations import Duration
from bourn.tracks.estimation import Fixed, MotionName
from bourn.tracks.files.times import read_moment
from bourn.tracks.following import settings
from bourn.tracks.outlook import Question
from bourn.tracks.reading import Reading, Tracks, read_destinations, read_tracks
from bourn.tracks.traffic import read_model

log = logging.getLogger("bourn")


@overload
def predict(
    tracks: Any, destinations: Any = ..., *, probabilities: Literal[False] = ..., **options: Any
) -> pl.DataFrame: ...
@overload
def predict(
    tracks: Any, destinations: Any = ..., *, probabilities: Literal[True], **options: Any
) -> tuple[pl.DataFrame, pl.DataFrame]: ...
def predict(  # type: ignore[misc]
    tracks: Any,
    destinations: Any = None,
    *,
    model: Any = None,
    ahead: Duration | None = None,
    at: Any = None,
    probabilities: bool = False,
    motion: MotionName | None = None,
    noise: float | None = None,
    intensity: float | None = None,
    timescale: Duration | None = None,
    **reading: Unpack[Reading],
) -> pl.DataFrame | tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each track: its most probable destination, its arrival time, where it will be.

    The candidates are those of a `model` from `fit` (or its file), or a table of `destinations`.
    `at` is a moment for the whole fleet, after which fixes are ignored. `ahead` is how long after
    that, or after each track's last fix, to give its position. With `probabilities`, a second table
    follows, with a row for each track and candidate. The other options are those of `smooth`.
    """
    fixed = settings(motion, noise, intensity, timescale)
    if model is not None and (destinations is not None or fixed != Fixed()):
        raise InputError("a model has its own destinations and motion; leave out those options")
    if model is None and destinations is None and (probabilities or (ahead is None and at is None)):
        other = "" if probabilities else ", or a time to look ahead (--ahead 10min)"
        raise InputError(
            f"give a model (--model) or the candidate destinations (--destinations FILE){other}"
        )
    horizon = None if ahead is None else durations.seconds("ahead", ahead)
    traffic = None if model is None else read_model(model)
    given, ages = as_of(tracks, at, reading)
    goals = None
    if destinations is not None:
        goals = read_destinations(destinations, given.geographic, reading)
    log.info("Read: %s", given.summary)
    progress.begin("Predicting")
    question = Question(
        None if horizon is None else ages + horizon, None if at is None else ages, probabilities
    )
    if traffic is not None:
        outlook = routing.foresee(traffic, given, question)
    else:
        outlook = bridging.foresee(given, goals, fixed, question)
    times = given.times.gather(given.rows.lasts)
    table = outlook.summary(given.ids, times, given.geographic)
    table = carry(given, table, given.rows.lasts, True)
    return (table, outlook.each(given.ids, times)) if probabilities else table


def as_of(source: Any, at: Any, reading: Reading) -> tuple[Tracks, Array]:
    """The tracks up to their last fixes by the moment `at`, and the seconds from each to it."""
    tracks = read_tracks(source, **reading).without_repeats()[0]
    if at is None:
        return tracks.up_to_last_fixes(), np.zeros(len(tracks.ids))
    moment = read_moment("at", at, reading, dated=tracks.times.dtype != pl.Float64)
    if moment.dtype != tracks.times.dtype:
        kind = "a number of seconds" if tracks.times.dtype == pl.Float64 else "a date and time"
        raise InputError(f"at is {at!r}; it must be {kind}, as the tracks' times are")
    future = (tracks.times > moment[0]).to_numpy()
    if (future | ~tracks.located).all():
        raise InputError(f"at is {at!r}, which is before every fix")
    points = np.where(future[:, None], np.nan, tracks.points)
    tracks = dataclasses.replace(tracks, points=points).up_to_last_fixes()
    ages = moment - tracks.times.gather(tracks.rows.lasts)
    seconds = ages if ages.dtype == pl.Float64 else ages.dt.total_microseconds() / 1e6
    return tracks, seconds.to_numpy().clip(0)
