"""Find the destinations in a log that has no labels, and the trips that end at them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.tracks.groups import Spans, quantiles
from bourn.tracks.halts import Halts, find_halts, find_pauses
from bourn.tracks.places import circles, cluster, match, numbered
from bourn.tracks.reading import Destinations, Tracks
from bourn.tracks.space import apart, embed, surface

_FEWEST = 3  # arrivals at a destination
_MOST = 0.85  # of the ends of tracks; if so many are at places, they are arrivals
_HELD, _MARGIN = 0.98, 1.1  # a place's radius is this quantile of its arrivals, times that


class Legs(NamedTuple):
    """Trips that end at a place. Rows are those of the Tracks, and each trip includes its last."""

    firsts: Array
    lasts: Array
    labels: Array  # an index into `places`
    places: Destinations


class _Arrivals(NamedTuple):
    trips: Spans
    sites: Array  # points in space: the centres of stops, or the ends of tracks
    ends: Array  # for each trip, its site
    stays: Array  # for each trip, the last fix at that site


def discover(tracks: Tracks, destinations: Destinations | None = None) -> Legs:
    """The trips that end at one of `destinations`, or else at a place with a few arrivals.

    A trip ends at a stop, or with its track if the tracks' ends gather at places. In a file with
    few stops, each track is one trip. If there are no such trips, that is an InputError.
    """
    unique, new_rows = tracks.without_repeats()
    halts = find_halts(find_pauses(unique, None))
    halts.rules.describe()
    arrivals = _arrivals(halts)
    if destinations is None:
        trips, labels, destinations = _to_clusters(halts, arrivals)
    else:
        trips, labels = _to_destinations(halts, arrivals, destinations)
    rows = np.unique(new_rows, return_index=True)[1][halts.trail.rows]
    return Legs(rows[trips.firsts], rows[trips.lasts], labels, destinations)


def _arrivals(halts: Halts) -> _Arrivals:
    """A track may end because its trip did, or in the middle of one. Only real ends recur."""
    unstopped = halts.ends < 0
    sites = np.concatenate([halts.centres, halts.trail.points[halts.trips.lasts[unstopped]]])
    clusters = cluster(sites, halts.rules.reach)
    shared = (np.bincount(clusters) >= _FEWEST)[clusters[len(halts.centres) :]]
    recur = shared.sum() >= _MOST * len(shared)

    moving = len(np.unique(halts.pieces[halts.trips.firsts]))
    waits = np.setdiff1d(halts.origins[halts.origins >= 0], halts.ends)  # before setting out
    if len(halts.centres) - len(waits) < moving * (0.5 if recur else 0.1):
        return _whole_tracks(halts)
    ends = np.where(unstopped, len(halts.centres) + np.cumsum(unstopped) - 1, halts.ends)
    stays = np.concatenate([halts.stops.lasts, halts.trips.lasts[unstopped]])[ends]
    kept = ~unstopped | recur
    sites = sites if recur else halts.centres
    return _Arrivals(halts.trips.take(kept), sites, ends[kept], stays[kept])


def _whole_tracks(halts: Halts) -> _Arrivals:
    parts = Spans.opening(np.diff(halts.pieces[halts.trips.firsts], prepend=-1) != 0)
    trips = Spans(halts.trips.firsts[parts.firsts], halts.trips.lasts[parts.lasts])
    stays = Spans.opening(np.diff(halts.pieces, prepend=-1) != 0).lasts[halts.pieces[trips.lasts]]
    return _Arrivals(trips, halts.trail.points[stays], np.arange(len(stays)), stays)


def _to_clusters(halts: Halts, arrivals: _Arrivals) -> tuple[Spans, Array, Destinations]:
    clusters = cluster(arrivals.sites, halts.rules.reach)
    counts = np.bincount(clusters[arrivals.ends])
    busy = np.flatnonzero(counts >= _FEWEST)
    if not len(busy):
        raise InputError(
            f"found no place at which {_FEWEST} trips end, among {len(arrivals.ends):,} that end "
            "anywhere; give a longer log, a table of destinations, or a column 'destination'"
        )
    kept = np.isin(clusters[arrivals.ends], busy)
    trips, labels = arrivals.trips.take(kept), np.searchsorted(busy, clusters[arrivals.ends[kept]])
    geographic = halts.trail.geographic
    points = surface(quantiles(arrivals.sites, clusters, 0.5)[busy], geographic)
    missed = apart(halts.trail.points[trips.lasts], embed(points, geographic)[labels])
    # A few arrivals may agree by chance, and say little of where the next will be.
    least = np.maximum(halts.rules.jitter, halts.rules.radius / np.sqrt(counts[busy]))
    radii = np.maximum(_MARGIN * quantiles(missed, labels, _HELD), least)
    names = pl.Series("name", numbered(len(counts), [])).gather(busy)
    return trips, labels, Destinations(names, points, radii, counts[busy] / counts[busy].sum())


def _to_destinations(
    halts: Halts, arrivals: _Arrivals, destinations: Destinations
) -> tuple[Spans, Array]:
    centres, radii = circles(destinations, halts.trail.geographic, halts.rules.reach)
    labels = match(arrivals.sites, centres, radii)[arrivals.ends]
    kept = labels >= 0
    if not kept.any():
        raise InputError(
            f"no trip ends within a destination, among {len(labels):,} that end anywhere; check "
            "the destinations' positions and radii, or leave them out to have them found"
        )
    trips, labels = arrivals.trips.take(kept), labels[kept]
    # A stop may begin outside a small circle; the arrival is then its first fix inside.
    rows, owners = Spans(trips.lasts, arrivals.stays[kept]).members()
    inside = apart(halts.trail.points[rows], centres[labels[owners]]) <= radii[labels[owners]]
    entered, first = np.unique(owners[inside], return_index=True)
    trips.lasts[entered] = rows[inside][first]
    return trips, labels
