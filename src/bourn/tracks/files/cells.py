"""Values as they go into files of text."""

import json
from collections.abc import Iterator

import polars as pl

from bourn.core import progress
from bourn.tracks.tables import by_value, is_text

_FORMULA = r"^([=@\t\r]|[-+][\d.]*[^\d.])"  # what a spreadsheet would run, and is not just a number
_BATCH = 500_000  # rows


def batches(table: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """So that the text of a large table is never held whole."""
    return progress.counted("Writing", table.iter_slices(_BATCH), -(-table.height // _BATCH))


def inert(column: pl.Series) -> pl.Series:
    """With an apostrophe before text that a spreadsheet would run."""
    if not is_text(column) or not column.unique().cast(pl.String).str.contains(_FORMULA).any():
        return column
    return by_value(column, lambda text: text.str.replace(_FORMULA, "'$1"))


def flat(column: pl.Series) -> pl.Series:
    """As text, a number or a truth value. Instants are in UTC."""
    kind = column.dtype
    if isinstance(kind, pl.Datetime):
        return _stamps(column, zoned=kind.time_zone is not None)
    if kind.is_temporal():
        return column.dt.to_string()
    if kind == pl.Binary:
        return column.bin.encode("hex")
    if kind.is_nested():
        texts = [None if v is None else json.dumps(v, default=str) for v in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    return column


def _stamps(column: pl.Series, *, zoned: bool) -> pl.Series:
    naive = column.to_physical().cast(pl.Datetime(column.dtype.time_unit))  # type: ignore[attr-defined]
    return naive.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + "Z" * zoned)
