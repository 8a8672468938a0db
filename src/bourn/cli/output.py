"""Write a command's tables: all of them, whole, or none."""

import contextlib
import os
import sys
from pathlib import Path
from typing import IO, TYPE_CHECKING

from bourn.core.errors import InputError
from bourn.core.files import replacing

if TYPE_CHECKING:
    import polars as pl

_FORMULA = r"^([=@\t\r]|[-+][\d.]*[^\d.])"  # what a spreadsheet would run, and is not just a number


class Outputs:
    """Where the tables go, checked before any work is done. The first may go to standard output."""

    def __init__(self, paths: list[Path | None], inputs: list[Path | None]) -> None:
        self._paths = paths
        for k, path in enumerate(paths):
            if path is not None:
                if path.suffix.lower() not in (".csv", ".parquet"):
                    raise InputError(
                        f"cannot tell the format of {path}; end its name with .csv or .parquet"
                    )
                check(path, [*inputs, *paths[:k]])

    def write(self, *tables: "pl.DataFrame | None") -> None:
        import polars as pl

        with contextlib.ExitStack() as stack:  # no file is replaced until all are written
            for path, table in zip(self._paths, tables, strict=False):
                if path is not None and table is not None:
                    file = stack.enter_context(replacing(path))
                    try:
                        if path.suffix.lower() == ".csv":
                            _write_csv(table, file)
                        else:
                            table.write_parquet(file)
                    except pl.exceptions.PolarsError as error:
                        raise InputError(f"cannot write {path}: {error}") from None
                    file.flush()
        if self._paths[0] is None and tables[0] is not None:
            print_table(tables[0])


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
    if any(_same(path, other) for other in taken):
        raise InputError(f"{path} is already an input or an output; choose another name")


def _same(path: Path, other: Path) -> bool:
    both = path.exists() and other.exists()
    return path.samefile(other) if both else path.resolve() == other.resolve()


def _write_csv(table: "pl.DataFrame", file: IO[bytes], *, header: bool = True) -> None:
    import polars as pl

    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    table = table.with_columns(text.str.replace(_FORMULA, "'$1"))
    table.write_csv(file, include_header=header, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")


def print_table(table: "pl.DataFrame") -> None:
    if sys.stdout.isatty():
        from bourn.cli.terminal import show

        show(table)
    else:
        print_csv(table)


def print_csv(table: "pl.DataFrame", *, header: bool = True) -> bool:
    """False if the reader, such as `head`, has had enough."""
    try:
        _write_csv(table, sys.stdout.buffer, header=header)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Or Python fails again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if "Broken pipe" not in str(error):
            raise InputError(f"cannot write to standard output: {error}") from None
        return False
    return True
