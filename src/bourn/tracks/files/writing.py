"""Write a table in the format that its file's name asks for."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Protocol

import polars as pl

from bourn.core import progress
from bourn.core.errors import InputError
from bourn.core.files import replacing
from bourn.tracks.files import cells, maps

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
MAPS = ".geojson", ".gpx"
FORMATS = (*_SEPARATORS, ".parquet", *MAPS)


class Streamed(Protocol):
    """A table that is still being made, on a cluster."""

    def write_csv(self, file: IO[bytes], separator: str) -> None: ...
    def write_parquet(self, file: IO[bytes]) -> None: ...
    def head(self, rows: int) -> tuple[pl.DataFrame, int]: ...


def write(table: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Save a table as .csv, .tsv, .parquet, .geojson or .gpx: whole, or not at all."""
    if not isinstance(table, pl.DataFrame):
        raise InputError(f"the table must be a Polars frame, not {type(table).__name__}")
    write_all({Path(path): table})


def write_all(tables: Mapping[Path, pl.DataFrame | Streamed]) -> None:
    """No file is replaced until all are written."""
    with contextlib.ExitStack() as stack:
        for path, table in tables.items():
            progress.begin("Writing")
            suffix, file = format_of(path), stack.enter_context(replacing(path))
            try:
                if suffix in _SEPARATORS:
                    write_csv(table, file, separator=_SEPARATORS[suffix])
                elif suffix == ".parquet":
                    table.write_parquet(file)
                else:
                    assert isinstance(table, pl.DataFrame)
                    (maps.write_gpx if suffix == ".gpx" else maps.write_geojson)(table, file)
            except (InputError, pl.exceptions.PolarsError) as error:
                raise InputError(f"cannot write {path}: {error}") from None
            file.flush()


def format_of(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in FORMATS:
        listed = f"{', '.join(FORMATS[:-1])} or {FORMATS[-1]}"
        raise InputError(f"cannot tell the format of {path}; end its name with {listed}")
    return suffix


def write_csv(
    table: pl.DataFrame | Streamed, file: IO[bytes], *, separator: str = ",", header: bool = True
) -> None:
    if not isinstance(table, pl.DataFrame):
        table.write_csv(file, separator)
        return
    titles = cells.inert(pl.Series(table.columns, dtype=pl.String))
    if header:
        titles.to_frame().transpose().write_csv(file, include_header=False, separator=separator)
    for part in cells.batches(table):
        part = pl.DataFrame([cells.inert(column) for column in part])
        part = pl.DataFrame([cells.flat(column) for column in part])
        part.write_csv(file, include_header=False, separator=separator)
