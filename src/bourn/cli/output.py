"""Write a command's tables: all of them, whole, or none."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from bourn.cli.bars import display
from bourn.cli.cluster import Cluster
from bourn.core.errors import InputError
from bourn.core.files import replacing

if TYPE_CHECKING:
    import polars as pl

    from bourn.tracks.files.options import Reading
    from bourn.tracks.files.writing import Streamed


class Outputs:
    """Where the tables go, checked before any work is done. The first may go to standard output."""

    def __init__(
        self, paths: list[Path | None], inputs: list[Path | None], report: Path | None = None
    ) -> None:
        from bourn.tracks.files.writing import format_of

        self._paths, self._report = paths, report
        if report is not None:
            if report.suffix.lower() not in (".html", ".htm"):
                raise InputError(f"the report is a web page; end the name {report} with .html")
            check(report, [*inputs, *paths])
        for k, path in enumerate(paths):
            if path is not None:
                format_of(path)
                check(path, [*inputs, *paths[:k]])

    def refuse_maps(self, why: str, *places: int) -> None:
        """The tables in those places, or all of them, have no latitude and longitude."""
        from bourn.tracks.files.writing import MAPS

        for k, path in enumerate(self._paths):
            if path is not None and path.suffix.lower() in MAPS and (k in places or not places):
                raise InputError(f"cannot write {path} as a map, since {why}; use .csv or .parquet")

    @contextlib.contextmanager
    def reading(
        self, files: list[Path], options: dict[str, Any], cluster: Cluster, *, timed: bool = True
    ) -> Iterator[Any]:
        """The tracks, if what is made of them will suit the outputs. A cluster lasts as long."""
        if not cluster.wanted:
            yield self._read(files, options, timed)
            return
        if self._report is not None:
            raise InputError("a cluster cannot make a --report, which draws on all tracks at once")
        self.refuse_maps("a cluster writes its table in parts")
        with cluster.connected():
            from bourn.tracks.cluster.gathering import gather
            from bourn.tracks.cluster.streaming import StreamingRunner

            yield gather(files, cast("Reading", options), StreamingRunner())

    def _read(self, files: list[Path], reading: dict[str, Any], timed: bool) -> Any:
        from bourn.tracks.files.maps import NO_DATES
        from bourn.tracks.reading import read_tracks

        tracks = read_tracks(files, **reading)
        if not tracks.geographic:
            self.refuse_maps("the tracks have x and y, and no --crs to place them")
        for path in filter(None, self._paths):
            if timed and path.suffix.lower() == ".gpx" and tracks.times.dtype.is_float():
                raise InputError(f"cannot write {path}: {NO_DATES}")
        return tracks

    def write(
        self, *tables: "pl.DataFrame | Streamed | None", page: Callable[[], str] = str
    ) -> None:
        """`page` makes the report, if one was asked for."""
        from bourn.tracks.files.writing import write_all

        pairs = zip(self._paths, tables, strict=False)
        with self.reporting(page):
            write_all({path: table for path, table in pairs if path and table is not None})
        if self._paths[0] is None and tables[0] is not None:
            print_table(tables[0])

    @contextlib.contextmanager
    def reporting(self, page: Callable[[], str]) -> Iterator[None]:
        """The report appears if the block succeeds."""
        if self._report is None:
            yield
            return
        content = page().encode()
        with replacing(self._report) as file:
            file.write(content)
            file.flush()
            yield


def check(path: Path, taken: list[Path | None]) -> None:
    """Refuse a file that could not be written, or that is one of those `taken`."""
    try:
        _check(path, [other for other in taken if other is not None])
    except (OSError, RuntimeError) as error:  # the second is a loop of links
        raise InputError(f"cannot write {path}: {error}") from None


def _check(path: Path, taken: list[Path]) -> None:
    if not path.resolve().parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}; make it first")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise InputError(f"cannot write {path}: it is read-only or not a file; choose another")
    within = [other / path.name for other in taken if path.exists() and other.is_dir()]
    if any(_same(path, other) for other in taken + within):
        raise InputError(f"{path} is already an input or an output; choose another name")


def _same(path: Path, other: Path) -> bool:
    both = path.exists() and other.exists()
    return path.samefile(other) if both else path.resolve() == other.resolve()


def print_table(table: "pl.DataFrame | Streamed") -> None:
    display.clear()
    if sys.stdout.isatty():
        from bourn.cli.terminal import show

        show(table)
    else:
        print_csv(table)


def print_csv(table: "pl.DataFrame | Streamed", *, header: bool = True) -> bool:
    """False if the reader, such as `head`, has had enough."""
    from bourn.tracks.files.writing import write_csv

    try:
        write_csv(table, sys.stdout.buffer, header=header)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Or Python fails again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if "Broken pipe" not in str(error):
            raise InputError(f"cannot write to standard output: {error}") from None
        return False
    return True
