"""Tracks and destinations, from their tables."""

from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.tracks.files.options import Reading as Reading
from bourn.tracks.files.options import check
from bourn.tracks.tables import Table, read_table

_IDS = (
    "track",
    "track_id",
    "trip",
    "mmsi",
    "icao24",
    "individual-local-identifier",
    "vehicle_id",
    "trip_id",
    "id",
)
_TIMES = "time", "timestamp", "basedatetime", "datetime", "t"
_LATITUDES = "lat", "latitude", "location-lat"
_LONGITUDES = "lon", "longitude", "lng", "long", "location-long"
_BY_ROW = "seconds", "points", "speed", "course", "accuracy", "origins"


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
    origins: Array | None = None  # for each row, its row in the source

    @property
    def carried(self) -> pl.DataFrame:
        """The source's other columns, with a row for each of these rows."""
        return self.others[self.origins_of(slice(None))] if self.others.width else self.others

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
        arrays = {name: getattr(self, name) for name in _BY_ROW}
        kept = {name: values[keep] for name, values in arrays.items() if values is not None}
        if self.breaks is not None:
            pieces = np.cumsum(self.breaks)[keep]
            kept["breaks"] = (np.diff(pieces, prepend=0) > 0) & (rows.steps() > 0)
        return replace(self, rows=rows, times=times, **kept)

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
    check(options)
    if isinstance(source, Tracks):
        return source
    table = read_table(source, "tracks")
    tracks, order = tracks_in(table)
    found: dict[str, Any] = {}
    if name := table.find("sog", "ground-speed", "velocity", "speed"):
        speed = table.numbers(name).to_numpy()[order]
        found["speed"] = np.where((speed < 0) | (speed == 102.3), np.nan, speed)
    if name := table.find("cog", "course", "bearing", "heading"):
        course = table.numbers(name).to_numpy()[order]
        course = np.where(course < 0, course + 409.6, course).round(6)
        found["course"] = np.where(course < 360, course, np.nan)
    if name := table.find("accuracy", "gps:horizontal-accuracy-estimate", "hdop", "gps:hdop"):
        accuracy = table.numbers(name).to_numpy()[order]
        found["accuracy"] = np.where(accuracy > 0, accuracy, np.nan)
    used = [table.find(*names) for names in (_IDS, _TIMES, _LATITUDES, _LONGITUDES, "x", "y")]
    return replace(tracks, others=table.frame.drop(filter(None, used)), origins=order, **found)


def tracks_in(table: Table, *, may_be_blank: bool = False) -> tuple[Tracks, Array]:
    """The tracks, and for each of their rows its place in the table."""
    time = table.find(*_TIMES) or table.lacks("time column; name it 'time'")
    names, points, geographic = _read_points(table)
    key = table.find(*_IDS)
    ids = pl.repeat(0, len(points), eager=True) if key is None else table.frame[key]
    if key is not None:
        if ids.dtype.is_nested() or ids.dtype == pl.Object:
            raise InputError(f"{table.name}: column {key!r} must hold text or numbers")
        table.refuse(key, ids.is_null(), "give every fix the id of its track, or drop the row")
    order = (
        pl.DataFrame({"id": ids, "time": table.times(time)})
        .with_row_index("row")
        .with_columns(first=pl.col("row").min().over("id").cast(pl.Int64))
        .sort("first", "time", maintain_order=True)
    )
    starts = np.flatnonzero(np.diff(order["first"].to_numpy(), prepend=-1, append=-1))
    elapsed = order["time"] - order["time"].gather(np.repeat(starts[:-1], np.diff(starts)))
    if elapsed.dtype != pl.Float64:
        elapsed = elapsed.dt.total_microseconds() / 1e6
    blank, count = int(np.isnan(points[:, 0]).sum()), len(starts) - 1
    if blank == len(points) and not may_be_blank:
        raise InputError(
            f"{table.name} has no row with both {names[0]!r} and {names[1]!r} filled in"
        )
    found = f"{count:,} track{'s' * (count > 1)}" if key else "one track (there is no id column)"
    summary = (
        f"{len(points):,} rows in {found}, from {', '.join(filter(None, (key, time, *names)))}"
    )
    return Tracks(
        order["id"].gather(starts[:-1]),
        Rows(frozen(starts, np.int64), "ragged"),
        order["time"],
        elapsed.round(6).to_numpy(),
        points[order["row"].to_numpy()],
        geographic,
        f"{summary}; no position in {blank:,}" if blank else summary,
    ), order["row"].to_numpy()


def read_destinations(source: Any, geographic: bool) -> Destinations:
    table = read_table(source, "destinations")
    name = table.find("name") or table.lacks("column 'name'")
    names = table.frame[name]
    table.refuse(name, names.is_null(), "give every destination a name")
    table.refuse(name, ~names.is_first_distinct(), "an earlier row has that name; make them differ")
    columns, points, _ = _read_points(table, geographic)
    for column in columns:
        table.refuse(column, table.numbers(column).is_null(), "give every destination a position")
    table.refuse(columns[0], pl.Series(np.isnan(points[:, 0])), "that is not a place on the globe")

    radii, prior = np.full(len(names), np.nan), np.ones(len(names))
    if column_name := table.find("radius_m", "radius"):
        given = table.numbers(column_name)
        table.refuse(column_name, given < 0, "a radius cannot be negative")
        radii = given.to_numpy()
    if column_name := table.find("prior"):
        given = table.numbers(column_name)
        table.refuse(column_name, given.is_null() | (given < 0), "give a weight of 0 or more")
        if not given.sum():
            raise InputError(f"{table.name}: column {column_name!r} is all zero; give some weight")
        prior = given.to_numpy() / given.to_numpy().max()
    return Destinations(names, points, radii, prior / prior.sum())


def _read_points(table: Table, geographic: bool | None = None) -> tuple[list[str], Array, bool]:
    """The columns' names, the points, and whether they are on the globe."""
    lat, lon, x, y = (table.find(*names) for names in (_LATITUDES, _LONGITUDES, "x", "y"))
    if lat and lon and geographic is not False:
        north, east = table.numbers(lat), table.numbers(lon)
        # AIS writes 91 and 181 for "unknown", but 181 is a longitude where others pass 180 too.
        unknown = (north == 91) | ((east == 181) & (not ((east > 180) & (east != 181)).any()))
        why = "a latitude is between -90 and 90; are the columns swapped, or in metres?"
        table.refuse(lat, (north.abs() > 90) & (north != 91), why)
        table.refuse(lon, (east < -180) | (east > 360), "a longitude is between -180 and 360")
        names, points = [lat, lon], np.column_stack([east.to_numpy(), north.to_numpy()])
        points[unknown.fill_null(False).to_numpy()] = np.nan
    elif x and y and not geographic:
        names, points = [x, y], np.column_stack([table.numbers(name).to_numpy() for name in (x, y)])
        for name in names:
            table.refuse(name, table.numbers(name).abs() > 1e12, "that is too far; give metres")
    elif geographic is None:
        table.lacks("position; it needs columns 'lat' and 'lon', or 'x' and 'y' in metres")
    else:
        wanted = "'lat' and 'lon'" if geographic else "'x' and 'y'"
        table.lacks(f"columns {wanted}; it must use the same coordinates as the tracks")
    points[np.isnan(points).any(axis=1)] = np.nan
    return names, points, names[0] == lat
