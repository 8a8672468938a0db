"""From what a user hands over (a file, several, a folder or a data frame) to tables."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from bourn.core.errors import InputError
from bourn.tracks.files.delimited import read_delimited
from bourn.tracks.files.frames import read_frame, read_parquet
from bourn.tracks.files.geojson import read_geojson
from bourn.tracks.files.opening import PARQUET, WORKBOOKS, opened, suffix_of
from bourn.tracks.files.options import Reading
from bourn.tracks.tables import Table

_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_JSON = ".geojson", ".json"
_IN_FOLDERS = (".csv", ".tsv", ".tab", ".gpx", ".geojson", *PARQUET, *WORKBOOKS)
_FOREIGN = ".shp", ".gpkg", ".kml", ".kmz", ".fit", ".tcx", ".nc", ".pb", ".feather", ".arrow"


@dataclass(frozen=True)
class File:
    path: Path
    name: str  # in messages
    keys: tuple[tuple[str, str], ...] = ()  # columns that its folders give, as in day=2024-06-01

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return self.name

    @property
    def is_delimited(self) -> bool:
        """Whether it is read as CSV, once any packing is undone."""
        return suffix_of(self.path) not in (*_FOREIGN, *PARQUET, *_JSON, ".gpx", *WORKBOOKS)

    def completed(self, table: Table) -> Table:
        """Its rows, or a block of them, as they are handed on."""
        table = table.without_filler()
        columns = {
            key: pl.lit(None if value == _NO_KEY else value, pl.String)
            for key, value in self.keys
            if table.frame.height and not table.find(key)
        }
        return replace(table, frame=table.frame.with_columns(**columns)) if columns else table


def is_dask(source: Any) -> bool:
    return hasattr(source, "npartitions") and hasattr(source, "to_delayed")


def expand(source: Any) -> tuple[list[Any], Counter[str]]:
    """Each file or frame once; and a count of what a folder holds besides."""
    found: dict[object, Any] = {}
    skipped: Counter[str] = Counter()
    for item in source if isinstance(source, list | tuple) else [source]:
        if not isinstance(item, str | os.PathLike):
            found[id(item)] = item
            continue
        files = [File(Path(item), str(Path(item)))]
        if os.path.isdir(item):  # noqa: PTH112, as Path.is_dir raises for a name that is too long
            files, others = _contents(Path(item))
            skipped["other files or folders"] += others
            if not files:
                raise InputError(
                    f"the folder {Path(item)} has no CSV, TSV, Parquet, Excel, GPX or GeoJSON file "
                    "in it"
                )
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    if not found:
        raise InputError("the list of files is empty")
    return list(found.values()), +skipped


def _contents(folder: Path, *keys: tuple[str, str]) -> tuple[list[File], int]:
    """Its files, with those of its partitions; and how many other things it holds."""
    try:
        entries = sorted(p for p in folder.iterdir() if not p.name.startswith((".", "~$")))
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
    files: list[File] = []
    others = 0
    for path in entries:
        key, _, value = map(unquote, path.name.partition("="))
        if key and value and path.is_dir():
            inner, rest = _contents(path, *keys, (key, value))
            files, others = files + inner, others + rest
        elif path.is_file() and (suffix_of(path) in _IN_FOLDERS or path.suffix.lower() == ".zip"):
            files.append(File(path, str(path), keys))
        else:
            others += 1
    return files, others


def read_table(source: Any, what: str, options: Reading, *, places: bool = False) -> Table:
    """One file or frame, which may have no rows. With `places`, waypoints are its rows."""
    if is_dask(source):
        raise InputError(
            "a Dask frame can only be all the tracks of smooth, predict, stops or trips; "
            f"call its compute() to use it as the {what} here"
        )
    if not isinstance(source, str | os.PathLike):
        return read_frame(source, what).without_filler()
    name = str(source)
    with opened(Path(source), options.get("encoding")) as (file, suffix):
        if suffix in _FOREIGN:
            raise InputError(f"cannot read {suffix} files; convert {name} to CSV, GPX or GeoJSON")
        if suffix in PARQUET:
            table = read_parquet(file, name)
        elif suffix in _JSON:
            table = read_geojson(file, name, places=places)
        elif suffix == ".gpx":
            from bourn.tracks.files.gpx import read_gpx

            table = read_gpx(file, name, places=places)
        elif suffix in WORKBOOKS:
            from bourn.tracks.files.excel import read_excel

            table = read_excel(file, name, options)
        else:
            table = read_delimited(file, name, options)
    return source.completed(table) if isinstance(source, File) else table.without_filler()
