"""Where tracks stayed and where they went: `bourn stops` and `bourn trips`."""

import logging
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.tracks import durations
from bourn.tracks.carrying import carry
from bourn.tracks.durations import Duration
from bourn.tracks.fleet import read_fleet
from bourn.tracks.groups import Spans, quantiles
from bourn.tracks.halts import Halts, Paused, Rules, find_halts, find_pauses
from bourn.tracks.places import name_places
from bourn.tracks.reading import Reading, Tracks, read_destinations
from bourn.tracks.running import Answer
from bourn.tracks.space import apart, surface

log = logging.getLogger("bourn")

_WORK = "Finding stops"


class _Listing(NamedTuple):
    """Of one shard. Places can be named only when the stops of all the shards are known."""

    table: pl.DataFrame  # with the carried columns; a place is as yet the number of a stop, or -1
    placed: tuple[str, ...]  # the columns that hold places
    empty: set[str]  # the carried columns that are constant in none of these tracks
    centres: Array  # of the stops
    trips: int


def stops(
    tracks: Any,
    *,
    destinations: Any = None,
    radius: float | None = None,
    dwell: Duration | None = None,
    **reading: Unpack[Reading],
) -> pl.DataFrame:
    """A row for each time that a track kept within `radius` metres for at least `dwell`.

    The columns are track, place, start, end, dwell_s, lat and lon (or x and y), radius_m and
    fixes. A stop within one of `destinations` takes its name. Whichever of `radius` and `dwell`
    is left out is chosen from the tracks. A Dask frame gives a Dask frame.
    """
    return _survey(_stops, tracks, destinations, radius, dwell, reading)


def _stops(given: Tracks, halts: Halts) -> _Listing:
    trail, spans = halts.trail, halts.stops
    rows, owners = spans.members()
    table = pl.DataFrame(
        {
            "track": given.ids.gather(trail.owners[spans.firsts]),
            "place": np.arange(len(spans.firsts)),
            **_times(given, halts, spans, "dwell_s"),
            **given.columns(surface(halts.centres, given.geographic)),
            "radius_m": quantiles(apart(trail.points[rows], halts.centres[owners]), owners, 0.9),
            "fixes": spans.lengths,
        }
    )
    return _listing(given, halts, table, spans, "place")


def trips(
    tracks: Any,
    *,
    destinations: Any = None,
    radius: float | None = None,
    dwell: Duration | None = None,
    **reading: Unpack[Reading],
) -> pl.DataFrame:
    """A row for each trip between the stops that `stops` finds with the same options.

    The columns are track, trip, origin, destination, start, end, duration_s and distance_m. The
    origin or the destination is null where the log begins, ends or falls silent under way.
    """
    return _survey(_trips, tracks, destinations, radius, dwell, reading)


def _trips(given: Tracks, halts: Halts) -> _Listing:
    owners = halts.trail.owners[halts.trips.firsts]
    table = pl.DataFrame(
        {
            "track": given.ids.gather(owners),
            "trip": np.arange(len(owners)) - np.searchsorted(owners, owners),
            "origin": halts.origins,
            "destination": halts.ends,
            **_times(given, halts, halts.trips, "duration_s"),
            "distance_m": halts.trail.lengths(halts.trips, halts.rules.jitter),
        }
    )
    return _listing(given, halts, table, halts.trips, "origin", "destination")


def _listing(
    given: Tracks, halts: Halts, table: pl.DataFrame, spans: Spans, *placed: str
) -> _Listing:
    whole = carry(given, table, halts.trail.rows[spans.firsts], False)
    empty = {column.name for column in whole.get_columns()[table.width :] if not column.count()}
    return _Listing(whole, placed, empty, halts.centres, len(halts.ends))


def _survey(
    listing: Callable[[Tracks, Halts], _Listing],
    tracks: Any,
    destinations: Any,
    radius: float | None,
    dwell: Duration | None,
    reading: Reading,
) -> pl.DataFrame:
    metres = None if radius is None else checks.positive("radius", radius)
    seconds = None if dwell is None else durations.seconds("dwell", dwell)
    fleet, given = read_fleet(tracks, reading), None
    if destinations is not None:
        given = read_destinations(destinations, fleet.geographic, reading)
    log.info("Read: %s", fleet.summary)

    def study(tracks: Tracks, known: Rules | None) -> Paused:
        return find_pauses(tracks.without_repeats()[0], known, metres, seconds)

    runner, studied = fleet.runner, fleet.learn(_WORK, study)
    studied.known.describe()
    found = runner.keep(studied.map(_WORK, lambda own: listing(own.tracks, find_halts(own))))
    facts = runner.fetch(_WORK, lambda own: (own.empty, own.centres, own.trips), found)
    empty, centres, trips = zip(*facts, strict=True)
    places = name_places(np.concatenate(centres), studied.known.reach, given, fleet.geographic)
    counts = {"stop": len(places), "place": places.n_unique(), "trip": sum(trips)}
    log.info("Found: %s", ", ".join(f"{n:,} {word}{'s' * (n != 1)}" for word, n in counts.items()))
    names = [places[a:b] for a, b in pairwise(accumulate(map(len, centres), initial=0))]
    named = partial(_named, without=set.intersection(*empty))
    return runner.table(_WORK, runner.map(_WORK, named, found, names))


def _named(listing: _Listing, places: pl.Series, without: set[str]) -> Answer:
    places, columns = places.extend_constant(None, 1), []  # which is where -1 points
    for column in listing.table:
        if column.name in listing.placed:
            columns.append(places.gather(column).alias(column.name))
        elif column.name not in without:
            columns.append(column)
    return Answer(pl.DataFrame(columns), Counter())


def _times(tracks: Tracks, halts: Halts, spans: Spans, length: str) -> dict[str, Any]:
    start, end = (tracks.times.gather(halts.trail.rows[fixes]) for fixes in spans)
    return {"start": start, "end": end, length: spans.across(halts.trail.seconds).round(6)}
