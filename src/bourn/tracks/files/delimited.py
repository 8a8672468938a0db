"""Read CSV and TSV. Text stays text until a column's meaning is known, so ids keep their zeros."""

import contextlib
import csv
import io
import itertools
from collections.abc import Iterable
from typing import IO, Any, NamedTuple

import polars as pl

from bourn.core.errors import InputError
from bourn.tracks.files import headers
from bourn.tracks.files.options import Reading
from bourn.tracks.tables import Table

NOT_UTF8 = "is not UTF-8; save it in that encoding, or name its own, as in --encoding cp1252"

_SEPARATORS = ",;\t|"
_HEAD = 1 << 18  # bytes
_LARGE, _SAMPLE = 1 << 24, 200_000  # bytes from which memory matters; rows that show what repeats


class Layout(NamedTuple):
    header: headers.Header
    separator: str
    rows: headers.Cells  # the first few
    lines: list[int]  # how many lines come before each of those, and after the last


def find_layout(head: str, options: Reading) -> Layout:
    """The separator is the one that makes the best header."""
    layouts = [_layout(head, mark, options) for mark in _SEPARATORS if mark in head or mark == ","]
    return max(layouts, key=lambda layout: layout.header[:2])


def _layout(head: str, separator: str, options: Reading) -> Layout:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
    rows, lines = [], [0]
    with contextlib.suppress(csv.Error):
        for row in itertools.islice(reader, 2 * headers.DEEPEST):
            rows.append(row)
            lines.append(reader.line_num)
    return Layout(headers.find_header(rows, options), separator, rows, lines)


def read_delimited(file: IO[bytes], name: str, options: Reading) -> Table:
    head = file.read(_HEAD).decode("utf-8-sig", errors="replace")
    header, separator, rows, lines = find_layout(head, options)
    if not header.known and ("\0" in head or "\ufffd" in head[:-1]):
        raise InputError(f"{name} is not a table in text, or {NOT_UTF8} (or utf-16)")
    columns, data = headers.columns_of(header, rows, name, options), rows[header.start :]
    if "\ufffd" in "".join(columns):
        raise InputError(f"{name} {NOT_UTF8}")
    if not any(cell.strip() for row in data for cell in row) and not file.read(1):
        return Table(pl.DataFrame(), name, pl.Series(dtype=pl.UInt32))
    # Some programs end each row with a separator, but not the header.
    spare = [""] * any(len(row) == len(columns) + 1 and not row[-1] for row in data)
    layout: dict[str, Any] = {
        "separator": separator,
        "skip_lines": lines[header.start],
        "eol_char": "\n" if "\n" in head or "\r" not in head else "\r",
    }
    try:
        frame = _parse(file, columns + spare, layout)
    except pl.exceptions.PolarsError as error:
        file.seek(0)
        text = io.TextIOWrapper(file, "utf-8-sig", errors="replace", newline="")
        cause = _first_bad_row(text, separator, header.start, len(columns))
        text.detach()
        raise InputError(f"cannot read {name}: {cause or str(error).splitlines()[0]}") from None
    numbers = pl.int_range(frame.height, dtype=pl.UInt32, eager=True) + header.start + 1
    if spare and (extra := frame.drop_in_place("").cast(pl.String).str.strip_chars() != "").any():
        raise InputError(
            f"cannot read {name}: row {numbers.filter(extra)[0]} has more fields than the header"
        )
    commas = headers.has_decimal_commas(data, usual=separator == ";")
    return Table(frame, name, numbers, is_text=True, decimal_comma=commas)


def _parse(file: IO[bytes], columns: list[str], layout: dict[str, Any]) -> pl.DataFrame:
    """In a large file, the columns that repeat themselves become categories as they stream by."""
    size, keys = file.seek(0, io.SEEK_END), [f"c{k}" for k in range(len(columns))]
    file.seek(0)
    schema = dict.fromkeys(keys, pl.String)  # Polars would take a name such as "*" for a pattern
    scan = pl.scan_csv(file, has_header=False, schema=schema, missing_columns="insert", **layout)
    if size > _LARGE:
        counts = scan.head(_SAMPLE).select(pl.all().n_unique(), rows=pl.len()).collect()
        repeating = [key for key in keys if 4 * counts[key][0] < counts["rows"][0]]
        scan = scan.cast({key: pl.Categorical(pl.Categories.random()) for key in repeating})
    frame = scan.collect(engine="streaming")
    frame.columns = columns
    return frame


def _first_bad_row(lines: Iterable[str], separator: str, start: int, width: int) -> str | None:
    """Polars does not say where a CSV file goes wrong."""
    number = 0
    try:
        for number, cells in enumerate(csv.reader(lines, delimiter=separator, strict=True), 1):
            if "\ufffd" in "".join(cells):
                return f"row {number} {NOT_UTF8}"
            if number > start and len(cells) > width and any(cells[width:]):
                return (
                    f"row {number} has {len(cells)} fields, but the header has {width}; put "
                    f"quotes around any value that holds {separator!r}"
                )
    except csv.Error:
        return f"row {number + 1} has a quotation mark that is not closed"
    return None
