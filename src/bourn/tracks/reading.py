"""Tracks and destinations, from their tables."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from bourn.core import progress
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.tracks.files import names, summaries
from bourn.tracks.files.fixes import Fixes, read_fixes
from bourn.tracks.files.merging import merged
from bourn.tracks.files.options import Reading as Reading
from bourn.tracks.files.options import check
from bourn.tracks.files.others import converted, kind_of, witnesses
from bourn.tracks.files.positions import read_positions
from bourn.tracks.files.sources import expand, read_table
from bourn.tracks.tables import Table, is_text, plain

BY_ROW = "seconds", "points", "speed", "course", "accuracy", "origins"


@dataclass(frozen=True)
class Tracks:
    """Fixes sorted by track and time. Tracks are in the order in which they first appear."""

    ids: pl.Series  # one for each track
    rows: Rows
    times: pl.Series  # as they were given: UTC instants or seconds
    seconds: Array  # since the track's first row
    points: Array  # (fixes, 2): longitude and latitude, or x and y; NaN if not given
    geographic: bool
    summary: str  # what was read, for the log
    # For each row, where the source has such a column; NaN if unknown.
    speed: Array | None = None  # as reported, in whatever unit
    course: Array | None = None  # degrees from true north, in [0, 360)
    accuracy: Array | None = None  # HDOP, metres or the like: positive, and larger is worse
    breaks: Array | None = None  # whether the source starts a new piece here, within a track
    # The other columns stay in the source's order, so that they are only ever gathered once.
    others: pl.DataFrame = field(default_factory=pl.DataFrame)
    origins: Array | None = None  # for each row, its row in `others`
    from_text: bool = False  # whether those columns have yet to be given their types
    kinds: dict[str, pl.DataType] = field(default_factory=dict)  # those of the types that are known

    @property
    def carried(self) -> pl.DataFrame:
        """The source's other columns, with a row for each of these rows."""
        rows = pl.Series(self.origins_of(slice(None)))
        return pl.DataFrame([self.gathered(column, rows) for column in self.others])

    @property
    def untyped(self) -> list[pl.Series]:
        """The other columns whose type depends on what they hold."""
        return [column for column in self.others if self.from_text and is_text(column)]

    def gathered(self, column: pl.Series, origins: pl.Series) -> pl.Series:
        """Those rows of one of the other columns, in its type."""
        if not (self.from_text and is_text(column)):
            return column.gather(origins)
        kind = self.kinds.get(column.name) or kind_of(witnesses(column))
        return converted(column.gather(origins), kind)

    def labels(self, *known: str) -> pl.Series | None:
        """The first of those names that is a carried column, as labels, with a row for each row."""
        table = Table(self.others, "tracks", pl.Series())
        column = table.find(*known)
        return None if column is None else table.labels(column).gather(self.origins_of(slice(None)))

    def origins_of(self, rows: Array | slice) -> Array:
        return (np.arange(self.rows.total) if self.origins is None else self.origins)[rows]

    @property
    def located(self) -> Array:
        return np.asarray(~np.isnan(self.points[:, 0]))

    def up_to_last_fixes(self) -> "Tracks":
        """Without the rows after each track's last position. A track with none keeps one row."""
        starts, index = self.rows.starts, np.arange(self.rows.total)
        last = np.maximum.reduceat(np.where(self.located, index, 0), starts[:-1])
        return self.only(index <= np.maximum(last, starts[:-1])[self.rows.owners()])

    def without_repeats(self) -> tuple["Tracks", Array]:
        """Each fix once, however often it was sent; and the new row of each old one."""
        index = np.arange(self.rows.total)
        tie = (np.diff(self.seconds, prepend=np.nan) == 0) & (self.rows.steps() > 0)
        if not tie.any():
            return self, index
        tied, original = np.flatnonzero(tie | np.roll(tie, -1)), index.copy()
        keys = np.column_stack([np.cumsum(~tie[tied]), self.points[tied]])
        _, first, group = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        original[tied] = tied[first[group]]
        keep = original == index
        return self.only(keep), (np.cumsum(keep) - 1)[original]

    def only(self, keep: Array) -> "Tracks":
        """The rows that a mask keeps. A break in a row that goes passes to the next."""
        if keep.all():
            return self
        rows, times = self.rows.where_true(keep), self.times.filter(keep)
        arrays = {name: getattr(self, name) for name in BY_ROW}
        kept = {name: values[keep] for name, values in arrays.items() if values is not None}
        if self.breaks is not None:
            pieces = np.cumsum(self.breaks)[keep]
            kept["breaks"] = (np.diff(pieces, prepend=0) > 0) & (rows.steps() > 0)
        return replace(self, rows=rows, times=times, **kept)

    def between(self, first: int, stop: int) -> "Tracks":
        """A range of the tracks, with no copy of their rows."""
        span = slice(*self.rows.starts[[first, stop]].tolist())
        arrays = {name: getattr(self, name) for name in (*BY_ROW, "breaks")}
        kept = {name: values[span] for name, values in arrays.items() if values is not None}
        rows, ids = self.rows.resized(self.rows.lengths[first:stop]), self.ids[first:stop]
        return replace(self, ids=ids, rows=rows, times=self.times[span], **kept)

    def time_at(self, tracks: Array, seconds: Array) -> pl.Series:
        """The inverse of `seconds`, in the input's kind. NaN becomes null."""
        return later(self.times.gather(self.rows.starts[tracks]), seconds)

    def clocks(self, rows: Array) -> Array:
        """The times of those rows in seconds; for dates, Unix time."""
        times = self.times.gather(rows)
        return np.array(times if times.dtype == pl.Float64 else times.dt.epoch("us") / 1e6)

    def columns(self, points: Array) -> dict[str, Array]:
        return coordinates(points, self.geographic)


def later(times: pl.Series, seconds: Array) -> pl.Series:
    elapsed = pl.Series(seconds).fill_nan(None)
    if times.dtype == pl.Float64:
        return (times + elapsed).round(6)
    return times + (elapsed * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))


def coordinates(points: Array, geographic: bool, prefix: str = "") -> dict[str, Array]:
    """Points under the names that the input's coordinates go by."""
    x, y = points.T
    named = {"lat": y, "lon": x} if geographic else {"x": x, "y": y}
    return {prefix + name: values for name, values in named.items()}


@dataclass(frozen=True)
class Destinations:
    names: pl.Series
    points: Array
    radii: Array  # metres; NaN where not given
    prior: Array


def read_tracks(source: Any, **options: Unpack[Reading]) -> Tracks:
    """`source` is a file, a folder or a data frame, or a list of them. See docs/files.md."""
    check(options)
    if isinstance(source, Tracks):
        return source
    items, skipped = expand(source)
    parts = []
    progress.begin("Reading")
    for item in progress.counted("Reading", items, len(items)) if len(items) > 1 else items:
        fixes, left_out = read_fixes(read_table(item, "tracks", options), options)
        skipped += left_out
        if fixes is not None:
            parts.append(fixes)
    summaries.require_fixes(items, len(parts), skipped)
    count, fixes = len(parts), merged(parts, one_track=options.get("id") == "none")
    del parts
    tracks, census = surveyed(fixes)
    return replace(tracks, summary=summaries.of_tracks(fixes, census, count, skipped))


def surveyed(fixes: Fixes) -> tuple[Tracks, summaries.Census]:
    """The fixes, sorted and without stale positions; and their counts."""
    tracks, stale = _without_stale(tracks_in(fixes))
    motion = tracks.rows, tracks.times, tracks.seconds, tracks.points
    return tracks, summaries.Census.take(*motion, stale)


def tracks_in(fixes: Fixes) -> Tracks:
    """The fixes, sorted. The result has no summary."""
    owners = np.zeros(len(fixes.times), np.uint32) if fixes.owners is None else fixes.owners
    clock = fixes.times.to_physical().to_numpy()
    order, lengths = _order(owners, clock), np.bincount(owners)
    rows = Rows(frozen(np.r_[0, np.cumsum(lengths)], np.int64), "ragged")
    clock = clock.take(order)
    elapsed = clock - np.repeat(clock[rows.starts[:-1]], lengths)
    reported: dict[str, Any] = {k: own.values.take(order) for k, own in fixes.reported.items()}
    breaks = None
    if fixes.pieces is not None:
        breaks = (np.diff(fixes.pieces[order], prepend=0) != 0) & (rows.steps() > 0)
    return Tracks(
        pl.Series([0]) if fixes.ids is None else fixes.ids,
        rows,
        pl.Series("time", clock).cast(fixes.times.dtype),
        elapsed.round(6) if fixes.times.dtype == pl.Float64 else elapsed / 1e6,
        fixes.points.take(order, axis=0),
        fixes.geographic,
        "",
        **reported,
        breaks=breaks,
        others=fixes.others,
        origins=order,
        from_text=fixes.is_text,
    )


def _order(owners: Array, clock: Array) -> Array:
    """By track and then time; and as given where those are the same."""
    # One integer with the track above the row sorts several times faster than a stable argsort.
    keys = np.sort(owners.astype(np.uint64) << 32 | np.arange(len(owners), dtype=np.uint64))
    order, owners = keys.astype(np.uint32), (keys >> 32).astype(np.uint32)
    del keys
    clock = clock.take(order)
    if not ((clock[1:] < clock[:-1]) & (owners[1:] == owners[:-1])).any():
        return order
    clock -= clock.min()
    if clock.dtype.kind == "f" or (span := int(clock.max()) + 1) * (int(owners[-1]) + 1) >> 63:
        return order.take(np.lexsort((clock, owners)))
    clock += owners * np.int64(span)
    return order.take(clock.argsort(kind="stable"))


def _without_stale(tracks: Tracks) -> tuple[Tracks, int]:
    """OpenSky repeats an aircraft's last position for minutes after it has lost sight of it."""
    stamps = [column for column in tracks.others if plain(column.name) == "lastposupdate"]
    if not stamps:
        return tracks, 0
    updates, points = stamps[0].gather(tracks.origins_of(slice(None))), tracks.points
    stale = (updates == updates.shift()).fill_null(False).to_numpy() & (tracks.rows.steps() > 0)
    stale[1:] &= (points[1:] == points[:-1]).all(axis=1)
    return replace(tracks, points=np.where(stale[:, None], np.nan, points)), int(stale.sum())


def read_destinations(
    source: Any, geographic: bool, options: Reading | None = None
) -> Destinations:
    """Of the tracks' `options`, `crs` applies to columns x and y."""
    table = read_table(source, "destinations", {}, places=True)
    if table.frame.is_empty():
        raise InputError(summaries.of_nothing([table.name], Counter()))
    name = table.find("name") or table.lacks("column 'name'")
    labels = table.labels(name)
    table.refuse(name, labels.is_null(), "give every destination a name")
    table.refuse(
        name, ~labels.is_first_distinct(), "an earlier row has that name; make them differ"
    )
    own_system = table.crs is not None or table.find(*names.LATITUDES)
    crs = None if own_system or options is None else options.get("crs")
    points, _, columns, _ = read_positions(table, {"crs": crs}, geographic)
    for column in columns:
        table.refuse(column, table.numbers(column).is_null(), "give every destination a position")
    table.refuse(columns[0], pl.Series(np.isnan(points[:, 0])), "that is not a place on the globe")
    return Destinations(labels, points, _radii(table), _prior(table))


def _radii(table: Table) -> Array:
    if not (column := table.find("radius_m", "radius")):
        return np.full(table.frame.height, np.nan)
    given = table.numbers(column)
    table.refuse(column, given < 0, "a radius cannot be negative")
    return given.to_numpy()


def _prior(table: Table) -> Array:
    prior = np.ones(table.frame.height)
    if column := table.find("prior"):
        given = table.numbers(column)
        table.refuse(column, given.is_null() | (given < 0), "give a weight of 0 or more")
        if not given.sum():
            raise InputError(f"{table.name}: column {column!r} is all zero; give some weight")
        prior = given.to_numpy() / given.to_numpy().max()
    return np.asarray(prior / prior.sum())
