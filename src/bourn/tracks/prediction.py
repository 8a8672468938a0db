"""Destinations, arrival times and positions ahead: `bourn predict`."""

from collections.abc import Iterator
from typing import Any, Literal, overload

import numpy as np
import polars as pl

from bourn.cm.scoring import COMPONENTS
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.gaussian import passes
from bourn.gaussian.passes import Factored
from bourn.tracks import arrival, durations
from bourn.tracks.durations import Duration
from bourn.tracks.estimation import MotionName
from bourn.tracks.following import Followed, follow, settings
from bourn.tracks.headway import Trips, current_trips
from bourn.tracks.movement import radius_90
from bourn.tracks.reading import Destinations, read_destinations, read_tracks

_ETAS = "eta", "eta_low", "eta_high"
_NEVER = 1e10  # seconds; three centuries, so that a date can still hold it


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
    ahead: Duration | None = None,
    probabilities: bool = False,
    motion: MotionName | None = None,
    noise: float | None = None,
    intensity: float | None = None,
    timescale: Duration | None = None,
) -> pl.DataFrame | tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each track: its most probable destination, its arrival time, where it will be.

    `destinations` is a table of candidates, and `ahead` how long after each track's last fix to
    give its position; one of the two is needed. With `probabilities`, a second table follows, with
    a row for each track and candidate. The other options are those of `smooth`.
    """
    if destinations is None and (ahead is None or probabilities):
        other = "" if probabilities else ", or a time to look ahead (--ahead 10min)"
        raise InputError(f"give the candidate destinations (--destinations FILE){other}")
    fixed = settings(motion, noise, intensity, timescale)
    horizon = None if ahead is None else durations.seconds("ahead", ahead)
    given, _ = read_tracks(tracks).without_repeats()
    goals = None if destinations is None else read_destinations(destinations, given.geographic)
    followed = follow(given.up_to_last_fixes(), fixed)
    trips, lasts = current_trips(followed), followed.tracks.rows.lasts
    statuses = {
        "no position": followed.fixes == 0,
        "single fix": followed.spans == 0,
        "stationary": trips.length == 0,
    }
    columns: dict[str, Any] = {
        "track": given.ids,
        "time": followed.tracks.times.gather(lasts),
        "status": np.select(list(statuses.values()), list(statuses), "ok").tolist(),
    }
    if goals is not None:
        summary, each = _destinations(followed, trips, goals, probabilities)
        columns |= summary
    if horizon is not None:
        columns |= _ahead(followed, trips, goals, horizon)
    table = pl.DataFrame(columns, nan_to_null=True)
    return (table, pl.DataFrame(each, nan_to_null=True)) if probabilities else table


def _posteriors(
    followed: Followed, trips: Trips, goals: Destinations, states: Factored, horizon: float
) -> Iterator[tuple[Array, arrival.Posterior]]:
    """The tracks with a position, a few at a time. `states` are `horizon` after their ends."""
    located, lasts = np.flatnonzero(followed.fixes), followed.tracks.rows.lasts
    usual = arrival.usual_speed(trips, followed.movement.speed)
    size = max(1, COMPONENTS // (arrival.ARRIVALS * len(goals.names)))
    for part in np.split(located, range(size, len(located), size)):
        some, now = trips.take(part), states.take(part)
        places = followed.plane.flatten(lasts[part, None], goals.points)
        journeys = arrival.plan(some, places, goals.radii, goals.prior, usual, followed.movement)
        now.mean[..., 0] -= some.origin
        yield part, arrival.posterior(journeys, now, some.elapsed + horizon, moments=horizon > 0)


def _destinations(
    followed: Followed, trips: Trips, goals: Destinations, for_each: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The columns of the summary and, if wanted, of the table of candidates."""
    tracks, count = followed.tracks, len(goals.names)
    everyone, lasts = np.arange(len(tracks.ids)), tracks.rows.lasts
    chance = np.tile(goals.prior, (len(everyone), 1))
    left = np.full((3, len(everyone), 1 + count * for_each), np.nan)
    best = chance.argmax(axis=1)
    states, _ = passes.factored(followed.problem, lasts)
    for part, found in _posteriors(followed, trips, goals, states, 0.0):
        chance[part] = found.probability.sum(axis=1).clip(0, 1)
        best[part] = np.lexsort((found.nearness, chance[part].round(12)))[:, -1]  # ties go nearest
        overall = found.probability.sum(axis=2, keepdims=True)
        left[:, part, :1] = arrival.time_left(overall, found.log_left)
        if for_each:
            left[:, part, 1:] = arrival.time_left(found.arrival_given_destination, found.log_left)

    def etas(owners: Array, seconds: Array) -> dict[str, pl.Series]:
        moments = tracks.seconds[lasts[owners]] + seconds.reshape(3, -1).clip(0, _NEVER).round(3)
        return {
            name: tracks.time_at(owners, when) for name, when in zip(_ETAS, moments, strict=True)
        }

    summary = {"destination": goals.names.gather(best), "probability": chance.max(axis=1)}
    summary |= etas(everyone, left[..., 0])
    if not for_each:
        return summary, {}
    owners = np.repeat(everyone, count)
    return summary, {
        "track": tracks.ids.gather(owners),
        "destination": goals.names.gather(np.tile(np.arange(count), len(everyone))),
        "probability": chance.ravel(),
        **etas(owners, left[..., 1:]),
    }


def _ahead(
    followed: Followed, trips: Trips, goals: Destinations | None, horizon: float
) -> dict[str, Array]:
    """The fitted motion carries each track forward, and then the candidates pull on it."""
    tracks, lasts = followed.tracks, followed.tracks.rows.lasts
    one_each = tracks.rows.resized(np.ones(len(lasts), np.int64))
    states, _ = passes.factored(
        *followed.problem.with_rows(tracks.seconds[lasts] + horizon, one_each)
    )
    mean, cov = states.moments(np.eye(1, 2))
    if goals is not None:
        for part, found in _posteriors(followed, trips, goals, states, horizon):
            mean[part], cov[part] = arrival.position(found, states.take(part))
    placed = np.where(followed.fixes > 0, 1.0, np.nan)
    columns = tracks.columns(followed.plane.restore(lasts, mean)[0] * placed[:, None], "ahead_")
    return columns | {"ahead_radius_m": radius_90(cov, followed.movement.noise) * placed}
