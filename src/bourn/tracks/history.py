"""Complete trips and their destinations, from a labelled table or a raw log."""

import dataclasses
import logging
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.tracks import space
from bourn.tracks.discovery import discover
from bourn.tracks.groups import Spans, quantiles
from bourn.tracks.reading import Destinations, Reading, Tracks, read_destinations, read_tracks

log = logging.getLogger("bourn")

FEWEST = 10


class History(NamedTuple):
    """A track for each trip, in the order in which they began. Every row has a position."""

    trips: Tracks
    labels: Array
    places: Destinations

    def take(self, index: Array) -> "History":
        rows = self.trips.rows
        trips = cut(self.trips, Spans(rows.starts[index], rows.lasts[index]))
        return History(trips, self.labels[index], self.places)

    @property
    def durations(self) -> Array:
        return np.asarray(self.trips.seconds[self.trips.rows.lasts])


def cut(tracks: Tracks, spans: Spans) -> Tracks:
    """A track for each span of rows."""
    rows, owners = spans.members()
    ids = tracks.ids.gather(tracks.rows.owners()[spans.firsts])
    seconds = (tracks.seconds[rows] - tracks.seconds[spans.firsts][owners]).round(6)
    parts = ids, tracks.rows.resized(spans.lengths), tracks.times.gather(rows), seconds
    return Tracks(*parts, tracks.points[rows], tracks.geographic, tracks.summary)


def positions(trips: Tracks, points: Array, which: Array, seconds: Array) -> Array:
    """`points`, a row for each fix, at those seconds into those trips; held at their ends."""
    spans = trips.seconds[trips.rows.lasts]
    began = np.cumsum(spans + 1) - spans
    clock, wanted = (
        trips.seconds + began[trips.rows.owners()],
        seconds.clip(0, spans[which]) + began[which],
    )
    return np.stack([np.interp(wanted, clock, column) for column in points.T], axis=-1)


def rows_at(trips: Tracks, which: Array, shares: Array) -> Array:
    """The latest rows of those trips, once those shares of their durations have passed."""
    index, seconds = (
        np.arange(trips.rows.total)[:, None],
        shares * trips.seconds[trips.rows.lasts[which]],
    )
    found = (positions(trips, index, which, seconds)[..., 0] + 1e-6).astype(int)
    return np.asarray(found.clip(trips.rows.starts[which], trips.rows.lasts[which]))


def read_history(source: Any, destinations: Any, reading: Reading | None = None) -> History:
    tracks, given = read_tracks(source, **reading or {}), None
    if destinations is not None:
        given = read_destinations(destinations, tracks.geographic, reading)
    log.info("Read: %s", tracks.summary)
    if (column := tracks.labels("destination")) is not None and column.is_not_null().any():
        history = _gathered(tracks, *_labelled(column, tracks, given), given)
        if _mostly_moves(history):
            require_enough(len(history.labels), "the history")
            return history
        given = history.places
        log.info("The labelled tracks mostly stand still, so the trips are found from the stops.")
    else:
        log.info("There is no column 'destination', so the trips are found from the stops.")
    firsts, lasts, labels, given = discover(tracks, given)
    history = _gathered(tracks, Spans(firsts, lasts), labels, given.names, given)
    require_enough(len(history.labels), "the history")
    return history


def _mostly_moves(history: History) -> bool:
    """A label may stay set through the waits and the next trips of a raw log."""
    trips, which = history.trips, np.linspace(0, len(history.labels) - 1, 500).astype(int)
    rows = rows_at(trips, which[:, None], np.linspace(0, 1, 17))
    points = space.embed(trips.points[rows.ravel()], trips.geographic).reshape(*rows.shape, 3)
    strides = np.linalg.norm(np.diff(points, axis=1), axis=2)
    still = (strides <= strides.max(axis=1, keepdims=True) / 10).mean(axis=1)
    return bool(np.median(still * (trips.rows.lengths[which] > 16)) < 0.65)


def _gathered(
    tracks: Tracks, spans: Spans, labels: Array, names: pl.Series, given: Destinations | None
) -> History:
    trips = cut(tracks, spans).without_repeats()[0]
    trips = trips.only(trips.located)
    some = np.flatnonzero(trips.rows.lengths >= 3)
    some = some[trips.seconds[trips.rows.lasts[some]] > trips.seconds[trips.rows.starts[some]]]
    if len(some) < len(labels):
        log.info("Left out: %s trips with fewer than three fixes", f"{len(labels) - len(some):,}")
    if not len(some):
        require_enough(0, "the history")
    some = some[np.argsort(trips.clocks(trips.rows.starts[some]), kind="stable")]
    trips, labels = cut(trips, Spans(trips.rows.starts[some], trips.rows.lasts[some])), labels[some]
    return _with_places(trips, labels, names, given)


def require_enough(count: int, what: str) -> None:
    if count < FEWEST:
        raise InputError(
            f"{what} has {count} complete trip{'s' * (count != 1)}, and learning needs at least "
            f"{FEWEST}; with no history, use predict --destinations"
        )


def _labelled(
    values: pl.Series, tracks: Tracks, given: Destinations | None
) -> tuple[Spans, Array, pl.Series]:
    """A trip is a run of a track's rows with one label, and one `trip` if that is a column."""
    if values.dtype.is_float() and (values.drop_nulls() % 1 == 0).all():
        values = values.cast(pl.Int64)  # pandas has no gaps in whole numbers
    names = values.drop_nulls().unique().sort() if given is None else given.names
    known = names.cast(pl.String).to_list()
    codes = values.cast(pl.String).replace_strict(known, range(len(known)), default=None)
    listed = ", ".join(map(repr, known[:8])) + ", ..." * (len(known) > 8)
    if len(strays := (values.is_not_null() & codes.is_null()).arg_true()):
        row = strays[0]
        raise InputError(
            f"track {tracks.ids[int(tracks.rows.owners()[row])]!r} at {tracks.times[row]}: column "
            f"{values.name!r} holds {str(values[row])[:60]!r}; the destinations are {listed}"
        )
    labels = codes.fill_null(-1).to_numpy()
    if (labels < 0).any():
        log.info("Left out: %s rows with no destination", f"{(labels < 0).sum():,}")
    opens = (np.diff(labels, prepend=-2) != 0) | (tracks.rows.steps() == 0)
    if (own := tracks.labels("trip", "trip_id")) is not None:
        opens |= np.diff(own.rle_id().to_numpy(), prepend=0) != 0
    spans = Spans.opening(opens)
    spans = spans.take(labels[spans.firsts] >= 0)
    return spans, labels[spans.firsts], names


def _with_places(
    trips: Tracks, labels: Array, names: pl.Series, given: Destinations | None
) -> History:
    """Where a destination or its radius is not given, it is where its trips end."""
    ends = space.embed(trips.points[trips.rows.lasts], trips.geographic)
    lengths = space.apart(ends, space.embed(trips.points[trips.rows.starts[:-1]], trips.geographic))
    used, groups = np.unique(labels, return_inverse=True)
    if given is None:
        points = space.surface(quantiles(ends, groups, 0.5), trips.geographic)
        given = Destinations(
            names.gather(used), points, np.full(len(used), np.nan), np.ones(len(used))
        )
        used, labels = np.arange(len(used)), groups
    missed = space.apart(ends, space.embed(given.points, trips.geographic)[labels])
    if np.median(missed - np.nan_to_num(given.radii[labels])) > np.quantile(lengths, 0.75) / 2:
        raise InputError(
            f"the trips do not end at their destinations: half end over {np.median(missed):,.0f} m "
            "away; give complete trips, in the same coordinates as the destinations"
        )
    radii = np.full(len(given.names), 2 * np.quantile(missed, 0.75))
    own = np.minimum(1.1 * quantiles(missed, groups, 0.95), 4 * quantiles(missed, groups, 0.5))
    radii[used] = np.clip(
        own, np.median(missed), 10 * np.quantile(missed, 0.75)
    )  # some ends are wild
    radii = np.where(np.isnan(given.radii), radii, given.radii)
    return History(trips, labels, dataclasses.replace(given, radii=radii))
