"""A table's positions, as WGS84 longitude and latitude or as plain metres."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyproj

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.tracks.files import names
from bourn.tracks.files.options import Reading
from bourn.tracks.tables import Table, by_value, is_text, trimmed


class Positions(NamedTuple):
    points: Array  # (rows, 2): longitude and latitude, or x and y; NaN if not given
    geographic: bool
    columns: list[str]
    note: str = ""


def read_positions(table: Table, options: Reading, geographic: bool | None = None) -> Positions:
    """With `geographic`, they must be of that kind."""
    crs = None if (asked := options.get("crs")) is None else _system(asked)
    north, east, degrees = _columns(table, options, crs, geographic)
    if crs is None and north == names.GEOMETRY[0] and table.crs is not None:
        crs = _system(table.crs)
    if geographic not in (None, degrees or crs is not None):
        wanted = "'lat' and 'lon'" if geographic else "'x' and 'y'"
        table.lacks(f"columns {wanted}; it must use the same coordinates as the tracks")
    if crs is not None and not crs.equals("OGC:CRS84", ignore_axis_order=True):
        note = f"positions converted from {crs.name}"
        found = Positions(_converted(table, north, east, crs), True, [north, east], note)
    elif degrees or crs is not None:
        found = Positions(_degrees(table, north, east), True, [north, east])
    else:
        found = _metres(table, east, north)
    found.points[np.isnan(found.points[:, 0] + found.points[:, 1])] = np.nan
    return found


def _columns(
    table: Table, options: Reading, crs: pyproj.CRS | None, geographic: bool | None
) -> tuple[str, str, bool]:
    """The columns that go north and east, and whether their names say that they are degrees."""
    pairs = [
        (table.find(names.GEOMETRY[0]), table.find(names.GEOMETRY[1]), False),
        (table.find(*names.LATITUDES), table.find(*names.LONGITUDES), True),
        (table.find(*names.YS), table.find(*names.XS), False),
    ]
    if geographic is False or (crs is not None and crs.is_projected):
        pairs[1:] = pairs[2], pairs[1]
    lat, lon = options.get("lat"), options.get("lon")
    if lat is not None or lon is not None:
        north = table.find(*names.LATITUDES) if lat is None else table.chosen("lat", lat)
        east = table.find(*names.LONGITUDES) if lon is None else table.chosen("lon", lon)
        if north == east:
            raise InputError(f"column {north!r} cannot be both; give --lat and --lon one each")
        pairs = [(north, east, True)]
    for north, east, degrees in pairs:
        if north and east:
            return north, east, degrees
    table.lacks(
        "position; it needs columns 'lat' and 'lon', or 'x' and 'y' in metres"
        + ", or others chosen with --lat and --lon" * (geographic is None)
    )


def _system(crs: Any) -> pyproj.CRS:
    try:
        found = pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        found = None
    if found is None or not (found.is_geographic or found.is_projected):
        raise InputError(f"{crs!r} is no system of map coordinates; give one such as EPSG:32633")
    return found


def _signed(table: Table, column: str, degrees: pl.Series, letters: str) -> pl.Series:
    """GPS loggers give the hemisphere in a column of its own: N/S, or the one that follows."""
    later = table.frame.columns[table.frame.columns.index(column) + 1 :]
    for name in [*table.find_all(letters, f"{letters}_indicator"), *later[:1]]:
        if is_text(table.frame[name]):
            sides = by_value(table.frame[name], lambda text: trimmed(text).str.to_uppercase())
            strange = sides.is_not_null() & ~sides.is_in(list(letters))
            if not table.anywhere(f"{name} is not {letters}", strange.any()):
                return degrees.zip_with((sides != letters[1]).fill_null(True), -degrees.abs())
    return degrees


def _degrees(table: Table, lat: str, lon: str) -> Array:
    north, east = table.numbers(lat), table.numbers(lon)
    why = (
        "a latitude is between -90 and 90. If the columns are swapped, give --lat and --lon; "
        "if they are in metres, give --crs"
    )
    table.refuse(lat, (north.abs() > 90) & (north != 91), why)
    table.refuse(lon, (east < -180) | (east > 360), "a longitude is between -180 and 360")
    north, east = _signed(table, lat, north, "NS"), _signed(table, lon, east, "EW")
    points = np.column_stack([east.to_numpy(), north.to_numpy()])
    x, y = points.T
    # AIS writes 91 and 181 for "unknown", but 181 is a longitude where others pass 180 too.
    passed = table.anywhere("longitudes past 180", ((x > 180) & (x != 181)).any())
    points[(y == 91) | ((x == 181) & (not passed))] = np.nan
    # A receiver with no fix writes 0, 0: which is a place only for tracks in the Gulf of Guinea.
    if (zero := (x == 0) & (y == 0)).any() or table.hearing:
        away = (x**2 + y**2)[~zero]
        near = table.anywhere("near 0, 0", (away <= 10**2).any())
        if table.anywhere("far from 0, 0", (away > 10**2).any()) and not near:
            points[zero] = np.nan
    return points


def _metres(table: Table, x: str, y: str) -> Positions:
    columns = {name: table.numbers(name) for name in (x, y)}
    for name, values in columns.items():
        table.refuse(name, values.abs() > 1e12, "that is too far; give metres")
    small = (columns[x].abs() <= 180).all() and (columns[y].abs() <= 90).all()
    small = not table.anywhere("too large for degrees", not small)
    note = f"{x} and {y} taken as metres (if they are degrees, give --crs 4326)" * small
    return Positions(np.column_stack([c.to_numpy() for c in columns.values()]), False, [x, y], note)


def _converted(table: Table, north: str, east: str, crs: pyproj.CRS) -> Array:
    x, y = table.numbers(east).to_numpy(), table.numbers(north).to_numpy()
    given = ~np.isnan(x + y)
    degrees = (abs(x[given]) <= 180).all() and (abs(y[given]) <= 90).all()
    degrees = not table.anywhere("too large for degrees", not degrees)
    if crs.is_projected and degrees and north == table.find(*names.LATITUDES):
        table.refuse(north, pl.Series(given), "that looks like degrees; leave out --crs")
    try:
        transformer = pyproj.Transformer.from_crs(crs, "OGC:CRS84", always_xy=True)
    except pyproj.exceptions.ProjError:
        raise InputError(f"cannot convert positions from {crs.name} to WGS84") from None
    points = np.column_stack(transformer.transform(x, y))
    placed = np.isfinite(points[:, 0]) & (abs(points[:, 1]) <= 90)
    table.refuse(north, pl.Series(given & ~placed), f"that is not a place in {crs.name}")
    points[~placed] = np.nan
    return points
