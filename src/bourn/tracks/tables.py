"""Read a table from a file or a data frame, and its columns as numbers and times."""

import contextlib
import csv
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import polars as pl

from bourn.core.errors import InputError

_ISO = [
    f"%Y-%m-%d{joint}{clock}{zone}"
    for clock in ("%H:%M:%S%.f", "%H:%M")
    for joint in "T "
    for zone in ("", "%#z", " UTC")
] + ["%Y-%m-%d", "%Y%m%dT%H%M%S%.f", "%Y%m%dT%H%M%S%.f%#z"]
_MISSING = ["NA", "N/A", "n/a", "NaT", "null", "NULL"]
_LATEST_SECOND = 1e11  # in Unix time, the year 5138; in milliseconds it would be 1973


@dataclass(frozen=True)
class Table:
    """Rows as they were given, and how to point at one in a message."""

    frame: pl.DataFrame
    name: str
    rows: pl.Series  # the number that a user would look for: in a CSV file, the header is row 1

    def find(self, *names: str) -> str | None:
        """The first of `names` that is a column, whatever its case and punctuation."""
        columns = {_plain(column): column for column in reversed(self.frame.columns)}
        return next((columns[name] for name in map(_plain, names) if name in columns), None)

    def lacks(self, what: str) -> NoReturn:
        found = ", ".join(map(repr, self.frame.columns[:20]))
        hint = " The header must be the first row." if "" in self.frame.columns else ""
        if self.frame.width == 1 and any(mark in found for mark in (";", "\\t", "|")):
            hint = " Save it with commas between the columns."
        raise InputError(f"{self.name} has no {what}. Its columns are {found}.{hint}")

    def refuse(self, column: str, bad: pl.Series, why: str) -> None:
        """Raise if any row is `bad`, naming the first."""
        if bad.any():
            row = bad.fill_null(False).arg_max() or 0
            value = self.frame[column][row]
            shown = "is empty" if value is None else f"holds {str(value)[:60]!r}"
            raise InputError(f"{self.name}, row {self.rows[row]}: column {column!r} {shown}; {why}")

    def numbers(self, column: str) -> pl.Series:
        """A column as finite floats, null where it is empty."""
        given = self._given(column)
        if not (given.dtype.is_numeric() or given.dtype in (pl.String, pl.Null)):
            raise InputError(f"{self.name}: column {column!r} must hold numbers, not {given.dtype}")
        values = given.cast(pl.Float64, strict=False)
        self.refuse(column, values.is_null() & given.is_not_null(), "write a number, such as 12.5")
        self.refuse(column, values.is_infinite(), "write a finite number, or leave it empty")
        return values.fill_nan(None)

    def times(self, column: str) -> pl.Series:
        """A column as UTC instants or as seconds. A time with no zone is taken as UTC."""
        given = self._given(column)
        if (
            given.dtype == pl.String
            and given.drop_nulls().head(1).cast(float, strict=False).has_nulls()
        ):
            times = self._parse(column, given)
        elif given.dtype in (pl.Datetime, pl.Date):
            times = given.cast(pl.Datetime("us", "UTC"))
        elif given.dtype == pl.Duration:
            times = given.dt.total_microseconds() / 1e6
        else:
            times = self.numbers(column)
            why = "a plain number counts seconds, and that is too large; convert it to seconds"
            self.refuse(column, times.abs() > _LATEST_SECOND, why)
        self.refuse(column, times.is_null(), "give every fix a time, or drop the row")
        return times

    def _parse(self, column: str, text: pl.Series) -> pl.Series:
        times = text.clear(len(text)).cast(pl.Datetime("us", "UTC"))
        # The format's year would also take two digits, and read 01-06-18 as the year 1.
        dated = text.str.contains(r"^\d{4}(-|\d{4}T)")
        for layout in _ISO:
            if times.null_count() > text.null_count():
                read = text.str.to_datetime(layout, time_unit="us", time_zone="UTC", strict=False)
                times = times.fill_null(read)
        why = "write times in ISO 8601, such as 2024-06-01T12:30:00Z, or as seconds"
        self.refuse(column, text.is_not_null() & (times.is_null() | ~dated), why)
        return times

    def _given(self, column: str) -> pl.Series:
        values = self.frame[column]
        if values.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return values
        return values.cast(pl.String).replace(_MISSING, None)


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


def read_table(source: Any, what: str) -> Table:
    """`source` is a path to CSV or Parquet, or a Polars, pandas or Arrow table."""
    if isinstance(source, str | os.PathLike):
        name, is_text = str(source), Path(source).suffix.lower() not in (".parquet", ".pq")
        frame = _read_file(Path(source), is_text)
    else:
        name, is_text, frame = what, False, _convert(source, what)
    rows = pl.int_range(1 + is_text, 1 + is_text + frame.height, eager=True)
    if frame.width:
        frame = frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
        used = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        frame, rows = frame.filter(used), rows.filter(used)
    if any("\r" in column for column in frame.columns) and frame.is_empty():
        raise InputError(f"{name} ends its lines with CR alone; save it again as an ordinary CSV")
    if frame.is_empty():
        raise InputError(f"{name} has no rows of data; it needs a header and at least one row")
    return Table(frame, name, rows)


def _read_file(path: Path, is_text: bool) -> pl.DataFrame:
    try:
        with path.open("rb") as file:  # so that Polars never takes the name for a pattern or a URL
            # Text stays text until a column's meaning is known, so ids keep leading zeros.
            return pl.read_csv(file, infer_schema=False) if is_text else pl.read_parquet(file)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except pl.exceptions.NoDataError:
        return pl.DataFrame()
    except pl.exceptions.PolarsError as error:
        kind = "UTF-8 CSV with a header in its first row" if is_text else "Parquet"
        cause = (is_text and _first_bad_row(path)) or str(error).splitlines()[0]
        raise InputError(f"cannot read {path} as {kind}: {cause}") from None


def _first_bad_row(path: Path) -> str | None:
    """Polars does not say where a CSV file goes wrong."""
    with (
        contextlib.suppress(OSError, csv.Error),
        path.open(encoding="utf-8", errors="replace", newline="") as file,
    ):
        width = 0
        for number, cells in enumerate(csv.reader(file), 1):
            width = width or len(cells)
            if "\ufffd" in "".join(cells):
                return f"row {number} is not UTF-8; save the file again in that encoding"
            if len(cells) > width:
                return f"row {number} has {len(cells)} fields, but the first row has {width}"
    return None


def _convert(source: Any, what: str) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if not isinstance(source, dict) and not hasattr(source, "__arrow_c_stream__"):
        raise InputError(f"{what} must be a path or a data frame, not {type(source).__name__}")
    if hasattr(source, "reset_index") and any(source.index.names):  # pandas, indexed by time or id
        source = source.reset_index(allow_duplicates=True)
        source = source.loc[:, ~source.columns.duplicated(keep="last")]
    try:
        return pl.DataFrame(source, strict=False)
    except (pl.exceptions.PolarsError, TypeError, ValueError, ImportError) as error:
        raise InputError(f"cannot read {what} as a table: {str(error).splitlines()[0]}") from None
