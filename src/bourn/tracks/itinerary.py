"""Where tracks stayed and where they went: `bourn stops` and `bourn trips`."""

import logging
from typing import Any, Unpack

import numpy as np
import polars as pl

from bourn.core import checks, progress
from bourn.tracks import durations
from bourn.tracks.carrying import carry_constants
from bourn.tracks.durations import Duration
from bourn.tracks.groups import Spans, quantiles
from bourn.tracks.halts import Halts, find_halts
from bourn.tracks.places import name_places
from bourn.tracks.reading import Reading, Tracks, read_destinations, read_tracks
from bourn.tracks.space import apart, surface

log = logging.getLogger("bourn")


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
    is left out is chosen from the tracks.
    """
    given, halts, places = _survey(tracks, destinations, radius, dwell, reading)
    trail, spans = halts.trail, halts.stops
    rows, owners = spans.members()
    table = pl.DataFrame(
        {
            "track": given.ids.gather(trail.owners[spans.firsts]),
            "place": places,
            **_times(given, halts, spans, "dwell_s"),
            **given.columns(surface(halts.centres, given.geographic)),
            "radius_m": quantiles(apart(trail.points[rows], halts.centres[owners]), owners, 0.9),
            "fixes": spans.lengths,
        }
    )
    return carry_constants(given, table, trail.rows[spans.firsts])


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
    given, halts, places = _survey(tracks, destinations, radius, dwell, reading)
    owners = halts.trail.owners[halts.trips.firsts]
    places = places.extend_constant(None, 1)  # which is where -1 points
    table = pl.DataFrame(
        {
            "track": given.ids.gather(owners),
            "trip": np.arange(len(owners)) - np.searchsorted(owners, owners),
            "origin": places.gather(halts.origins),
            "destination": places.gather(halts.ends),
            **_times(given, halts, halts.trips, "duration_s"),
            "distance_m": halts.trail.lengths(halts.trips, halts.jitter),
        }
    )
    return carry_constants(given, table, halts.trail.rows[halts.trips.firsts])


def _survey(
    tracks: Any, destinations: Any, radius: float | None, dwell: Duration | None, reading: Reading
) -> tuple[Tracks, Halts, pl.Series]:
    """The tracks, their stops and trips, and the place of each stop."""
    metres = None if radius is None else checks.positive("radius", radius)
    seconds = None if dwell is None else durations.seconds("dwell", dwell)
    given, _ = read_tracks(tracks, **reading).without_repeats()
    known = None
    if destinations is not None:
        known = read_destinations(destinations, given.geographic, reading)
    log.info("Read: %s", given.summary)
    progress.begin("Finding stops")
    halts = find_halts(given, metres, seconds)
    places = name_places(halts.centres, halts.reach, known, given.geographic)
    counts = {"stop": len(places), "place": places.n_unique(), "trip": len(halts.ends)}
    log.info("Found: %s", ", ".join(f"{n:,} {word}{'s' * (n != 1)}" for word, n in counts.items()))
    return given, halts, places


def _times(tracks: Tracks, halts: Halts, spans: Spans, length: str) -> dict[str, Any]:
    start, end = (tracks.times.gather(halts.trail.rows[fixes]) for fixes in spans)
    return {"start": start, "end": end, length: spans.across(halts.trail.seconds).round(6)}
