"""What GPX and GeoJSON share: text that is read whole, and becomes a table a point at a time."""

import io
import json
from collections import Counter
from typing import IO, Any

import polars as pl

from bourn.core.errors import InputError
from bourn.tracks.files import names
from bourn.tracks.files.delimited import NOT_UTF8
from bourn.tracks.tables import Table

LARGEST = 500_000_000  # bytes; parsing takes about ten times as much memory


def whole_text(file: IO[bytes], name: str) -> str:
    if (size := file.seek(0, io.SEEK_END)) > LARGEST:
        raise InputError(
            f"{name} has {size / 1e6:,.0f} MB, and the limit for GPX and GeoJSON is "
            f"{LARGEST / 1e6:,.0f} MB; split it, or convert it to CSV or Parquet"
        )
    file.seek(0)
    try:
        return file.read().decode("utf-8-sig").lstrip()
    except UnicodeDecodeError:
        raise InputError(f"{name} {NOT_UTF8}") from None


def tabulate(
    records: list[dict[str, Any]],
    name: str,
    skipped: Counter[str],
    *,
    pieces: list[int] | None = None,
    own_ids: bool = False,
    crs: Any = "OGC:CRS84",
) -> Table:
    keys = dict.fromkeys(key for record in records for key in record)
    columns = {
        key: pl.Series([_text(r.get(key)) for r in records], dtype=pl.String) for key in keys
    }
    return Table(
        pl.DataFrame(columns),
        name,
        pl.int_range(1, len(records) + 1, eager=True),
        item="point",
        is_text=True,
        crs=crs,
        pieces=None if pieces is None else pl.Series(pieces, dtype=pl.Int64),
        own_ids=own_ids,
        skipped=+skipped,
    )


def at(y: Any, x: Any) -> dict[str, Any]:
    return {names.GEOMETRY[0]: y, names.GEOMETRY[1]: x}


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
