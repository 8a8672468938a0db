"""Write GeoJSON and GPX."""

import logging
import re
from typing import IO

import polars as pl

from bourn.core.errors import InputError
from bourn.tracks.files import cells, names

log = logging.getLogger("bourn")

NO_POSITIONS = "GeoJSON and GPX need a latitude and a longitude"
NO_DATES = "GPX needs dates, and these times are plain seconds; write .geojson or .csv"

_GPX = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<gpx version="1.1" creator="bourn" '
    'xmlns="http://www.topografix.com/GPX/1/1" xmlns:bourn="urn:bourn:columns">\n'
)
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"


def write_geojson(table: pl.DataFrame, file: IO[bytes]) -> None:
    """A point for each row, with the other columns as its properties."""
    lat, lon = _position(table)
    file.write(b'{"type":"FeatureCollection","features":[\n')
    comma = ""
    for part in cells.batches(table):
        rest = [_json(column) for column in part if column.name not in (lat, lon) or lat != "lat"]
        properties = pl.DataFrame(rest).to_struct().struct.json_encode() if rest else pl.lit("{}")
        point = pl.format('{{"type":"Point","coordinates":[{},{}]}}', *_finite(part, lon, lat))
        feature = pl.concat_str(
            pl.when(pl.int_range(part.height) > 0).then(pl.lit(",")).otherwise(pl.lit(comma)),
            pl.lit('{"type":"Feature","geometry":'),
            point.fill_null("null"),
            pl.lit(',"properties":'),
            properties,
            pl.lit("}"),
        )
        _write_lines(feature, file)
        comma = ","
    file.write(b"]}\n")


def _json(column: pl.Series) -> pl.Series:
    return column if column.dtype.is_nested() else cells.flat(column)


def write_gpx(table: pl.DataFrame, file: IO[bytes]) -> None:
    """Tracks, if a track has several rows in time; else waypoints. Other columns are extensions."""
    lat, lon = _position(table)
    timed = "time" in table.columns
    if timed and table["time"].dtype != pl.Datetime:
        raise InputError(NO_DATES)
    placed = table.filter(table[lat].is_finite() & table[lon].is_finite())
    if placed.height < table.height:
        log.info(
            "Left out of the GPX: %s rows with no position", f"{table.height - placed.height:,}"
        )
    title = next((name for name in ("track", "name") if name in table.columns), None)
    is_track = timed and lat == "lat" and title == "track"
    file.write(_GPX.encode())
    if is_track and placed.height:
        _write_tracks(placed, file)
    else:
        for part in cells.batches(placed):
            _write_lines(_points(part, "wpt", lat, lon, title), file)
    file.write(b"</gpx>\n")


def _write_tracks(table: pl.DataFrame, file: IO[bytes]) -> None:
    """A trk for each track and draw of a path, and a trkseg for each segment."""
    keys = [name for name in ("track", "draw") if name in table.columns]
    runs = table.select(pl.struct(keys).rle_id()).to_series()
    if runs[-1] >= table.n_unique(keys):  # interleaved
        first = table.select(pl.int_range(pl.len()).min().over(keys)).to_series()
        table = table.sort(first, maintain_order=True)
    pieces = keys + ["segment"] * ("segment" in table.columns)
    opens = table.select(
        track=pl.struct(keys).rle_id().diff().fill_null(1) > 0,
        piece=pl.struct(pieces).rle_id().diff().fill_null(1) > 0,
        first=pl.int_range(pl.len()) == 0,
    )
    for part, own in zip(cells.batches(table), cells.batches(opens), strict=True):
        name = _xml(part["track"]).fill_null("")
        if "draw" in keys:
            name += (" draw " + part["draw"].cast(pl.String)).fill_null("")
        line = pl.concat_str(
            pl.when(own["piece"] & ~own["first"]).then(pl.lit("</trkseg>")),
            pl.when(own["track"] & ~own["first"]).then(pl.lit("</trk>\n")),
            pl.when(own["track"]).then(pl.format("<trk><name>{}</name>", name)),
            pl.when(own["piece"]).then(pl.lit("<trkseg>\n")),
            _points(part.drop("track"), "trkpt", "lat", "lon", None),
            ignore_nulls=True,
        )
        _write_lines(line, file)
    file.write(b"</trkseg></trk>\n")


def _points(table: pl.DataFrame, tag: str, lat: str, lon: str, title: str | None) -> pl.Expr:
    own = {"time": "time", "name": title}
    if "ele" in table.columns and table["ele"].dtype.is_numeric():
        own = {"ele": "ele"} | own
    own = {element: name for element, name in own.items() if name in table.columns}
    rest = [column for column in table if column.name not in (lat, lon, *own.values())]
    tags = names.unique([re.sub(r"\W|^(?=\d|$)", "_", c.name, flags=re.ASCII) for c in rest])
    tags = [f"bourn:{name.replace(' (', '-').rstrip(')')}" for name in tags]
    # The schema takes no exponents, and no longitude of 180 or more.
    east = table[lon] - 360.0 * (table[lon] >= 180)
    degrees = [c.cast(pl.Float64).round(9).cast(pl.Decimal(12, 9)) for c in (table[lat], east)]
    return pl.concat_str(
        pl.format(f'<{tag} lat="{{}}" lon="{{}}">', *degrees),
        *(_element(element, table[str(name)]) for element, name in own.items()),
        pl.lit("<extensions>" * bool(rest)),
        *map(_element, tags, rest),
        pl.lit("</extensions>" * bool(rest) + f"</{tag}>"),
        ignore_nulls=True,
    )


def _element(tag: str, column: pl.Series) -> pl.Expr:
    return pl.format(f"<{tag}>{{}}</{tag}>", _xml(column))


def _xml(column: pl.Series) -> pl.Series:
    text = cells.flat(column).cast(pl.String)
    if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean:
        return text
    text = text.str.replace_many(["&", "<", ">"], ["&amp;", "&lt;", "&gt;"])
    return text.str.replace_all(_NOT_XML, "\ufffd")


def _position(table: pl.DataFrame) -> tuple[str, str]:
    for prefix in "", "ahead_", "at_":
        lat, lon = f"{prefix}lat", f"{prefix}lon"
        if all(name in table.columns and table[name].dtype.is_numeric() for name in (lat, lon)):
            return lat, lon
    raise InputError(f"{NO_POSITIONS}, which this table lacks; write .csv or .parquet")


def _finite(table: pl.DataFrame, *columns: str) -> list[pl.Series]:
    return [table[name].set(~table[name].is_finite(), None) for name in columns]


def _write_lines(lines: pl.Expr, file: IO[bytes]) -> None:
    pl.select(lines).write_csv(file, include_header=False, quote_style="never")
