"""From what a user hands over (a file, several, a folder or a data frame) to tables."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from bourn.core.errors import InputError
from bourn.tracks.files.delimited import read_delimited
from bourn.tracks.files.frames import read_frame, read_parquet
from bourn.tracks.files.geojson import read_geojson
from bourn.tracks.files.opening import PARQUET, WORKBOOKS, opened, suffix_of
from bourn.tracks.files.options import Reading
from bourn.tracks.tables import Table

_JSON = ".geojson", ".json"
_IN_FOLDERS = (".csv", ".tsv", ".tab", ".gpx", ".geojson", *PARQUET, *WORKBOOKS)
_FOREIGN = ".shp", ".gpkg", ".kml", ".kmz", ".fit", ".tcx", ".nc", ".pb", ".feather", ".arrow"


def expand(source: Any) -> tuple[list[Any], Counter[str]]:
    """Each file or frame once; and a count of what a folder holds besides."""
    found: dict[object, Any] = {}
    skipped: Counter[str] = Counter()
    for item in source if isinstance(source, list | tuple) else [source]:
        if not isinstance(item, str | os.PathLike):
            found[id(item)] = item
            continue
        paths = [Path(item)]
        if os.path.isdir(item):  # noqa: PTH112, as Path.is_dir raises for a name that is too long
            paths, others = _contents(paths[0])
            skipped["other files or folders"] += others
        for path in paths:
            found.setdefault(os.path.realpath(path), path)
    if not found:
        raise InputError("the list of files is empty")
    return list(found.values()), +skipped


def _contents(folder: Path) -> tuple[list[Path], int]:
    try:
        entries = sorted(p for p in folder.iterdir() if not p.name.startswith((".", "~$")))
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
    paths = [
        path
        for path in entries
        if path.is_file() and (suffix_of(path) in _IN_FOLDERS or path.suffix.lower() == ".zip")
    ]
    if not paths:
        raise InputError(
            f"the folder {folder} has no CSV, TSV, Parquet, Excel, GPX or GeoJSON file in it"
        )
    return paths, len(entries) - len(paths)


def read_table(source: Any, what: str, options: Reading, *, places: bool = False) -> Table:
    """One file or frame, which may have no rows. With `places`, waypoints are its rows."""
    if not isinstance(source, str | os.PathLike):
        return read_frame(source, what).without_filler()
    name = str(source)
    with opened(Path(source), options.get("encoding")) as (file, suffix):
        if suffix in _FOREIGN:
            raise InputError(f"cannot read {suffix} files; convert {name} to CSV, GPX or GeoJSON")
        if suffix in PARQUET:
            table = read_parquet(file, name, options)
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
    return table.without_filler()
