"""Destinations, arrival times and positions ahead: `bourn predict`."""

import dataclasses
import logging
from collections import Counter
from functools import partial
from operator import itemgetter
from typing import Any, Literal, NamedTuple, Unpack, overload

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.core.cards import choose
from bourn.core.errors import InputError
from bourn.tracks import bridging, durations, routing, shards
from bourn.tracks.carrying import carry
from bourn.tracks.durations import Duration
from bourn.tracks.estimation import Fixed, MotionName
from bourn.tracks.files.times import read_moment
from bourn.tracks.fleet import read_fleet
from bourn.tracks.following import describe, settings
from bourn.tracks.outlook import Outlook, Question
from bourn.tracks.reading import Destinations, Reading, Tracks, read_destinations, read_tracks
from bourn.tracks.running import Answer
from bourn.tracks.traffic import Traffic, read_model

log = logging.getLogger("bourn")

_WORK = "Predicting"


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
    device: Any = None,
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
    A Dask frame gives Dask frames. ``device="cuda"`` scores the `destinations` on a GPU.
    """
    fixed = settings(motion, noise, intensity, timescale)
    if model is not None and (destinations is not None or fixed != Fixed()):
        raise InputError("a model has its own destinations and motion; leave out those options")
    if model is None and destinations is None and (probabilities or (ahead is None and at is None)):
        other = "" if probabilities else ", or a time to look ahead (--ahead 10min)"
        raise InputError(
            f"give a model (--model) or the candidate destinations (--destinations FILE){other}"
        )
    if choose(device) and destinations is None:
        raise InputError("only the scoring of --destinations runs on a GPU; leave out --device")
    horizon = None if ahead is None else durations.seconds("ahead", ahead)
    traffic = None if model is None else read_model(model)
    fleet = read_fleet(tracks, reading)
    runner = fleet.runner
    request = _Request(_moment(at, fleet.dated, reading), horizon, probabilities, device)
    fleet = fleet.changed("Reading", partial(_up_to, moment=request.moment))
    if at is not None:
        _require_past(at, fleet.fetch("Reading", shards.located))
    goals = None
    if destinations is not None:
        goals = read_destinations(destinations, fleet.geographic, reading)
    log.info("Read: %s", fleet.summary)
    if traffic is not None:
        traffic.require_coordinates(fleet.geographic, fleet.fetch("Reading", traffic.remoteness))
        found = runner.keep(runner.map(_WORK, partial(request.routed, traffic), fleet.shards))
    else:
        studied = fleet.learn(_WORK, partial(bridging.study, fixed=fixed))
        found = runner.keep(studied.map(_WORK, partial(request.bridged, goals)))
        outliers = runner.fetch(_WORK, lambda answers: answers[0].counts["outliers"], found)
        describe(studied.known.fitted, sum(outliers))
    table, *each = (
        runner.table(_WORK, runner.map(_WORK, itemgetter(k), found))
        for k in range(1 + bool(probabilities))
    )
    return (table, each[0]) if each else table


class _Request(NamedTuple):
    """The answers for a shard are its summary and, if wanted, its table of probabilities."""

    moment: pl.Series | None
    horizon: float | None
    for_each: bool
    device: Any

    def routed(self, traffic: Traffic, given: Tracks) -> list[Answer]:
        return self._answers(given, routing.foresee(traffic, given, self._question(given)), 0)

    def bridged(self, goals: Destinations | None, study: bridging.Study) -> list[Answer]:
        given, outliers = study.followed.tracks, int(study.followed.wild.sum())
        return self._answers(given, bridging.foresee(study, goals, self._question(given)), outliers)

    def _question(self, given: Tracks) -> Question:
        ages = _ages(given, self.moment)
        ahead = None if self.horizon is None else ages + self.horizon
        return Question(ahead, None if self.moment is None else ages, self.for_each, self.device)

    def _answers(self, given: Tracks, outlook: Outlook, outliers: int) -> list[Answer]:
        times = given.times.gather(given.rows.lasts)
        table = outlook.summary(given.ids, times, given.geographic)
        answers = [Answer(carry(given, table, given.rows.lasts, True), Counter(outliers=outliers))]
        if self.for_each:
            answers.append(Answer(outlook.each(given.ids, times), Counter()))
        return answers


def as_of(source: Any, at: Any, reading: Reading) -> tuple[Tracks, Array]:
    """The tracks up to their last fixes by the moment `at`, and the seconds from each to it."""
    tracks = read_tracks(source, **reading)
    moment = _moment(at, tracks.times.dtype != pl.Float64, reading)
    tracks = _up_to(tracks, moment)
    if at is not None:
        _require_past(at, [shards.located(tracks)])
    return tracks, _ages(tracks, moment)


def _moment(at: Any, dated: bool, reading: Reading) -> pl.Series | None:
    if at is None:
        return None
    moment = read_moment("at", at, reading, dated=dated)
    if (moment.dtype != pl.Float64) != dated:
        kind = "a date and time" if dated else "a number of seconds"
        raise InputError(f"at is {at!r}; it must be {kind}, as the tracks' times are")
    return moment


def _up_to(tracks: Tracks, moment: pl.Series | None) -> Tracks:
    tracks = tracks.without_repeats()[0]
    if moment is not None:
        future = (tracks.times > moment[0]).to_numpy()
        points = np.where(future[:, None], np.nan, tracks.points)
        tracks = dataclasses.replace(tracks, points=points)
    return tracks.up_to_last_fixes()


def _require_past(at: Any, fixes: list[Array]) -> None:
    if not any(own.any() for own in fixes):
        raise InputError(f"at is {at!r}, which is before every fix")


def _ages(tracks: Tracks, moment: pl.Series | None) -> Array:
    if moment is None:
        return np.zeros(len(tracks.ids))
    ages = moment - tracks.times.gather(tracks.rows.lasts)
    seconds = ages if ages.dtype == pl.Float64 else ages.dt.total_microseconds() / 1e6
    return seconds.to_numpy().clip(0)
