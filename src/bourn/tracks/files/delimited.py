"""Read CSV and TSV. Text stays text until a column's meaning is known, so ids keep their zeros."""

import contextlib
import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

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


class Dialect(NamedTuple):
    """How to parse a file, as its beginning shows."""

    columns: list[str]
    spare: bool  # some programs end each row with a separator, but not the header
    separator: str
    newline: str
    start: int  # rows before the first of data
    lines: int  # and the lines that those take
    decimal_comma: bool
    repeating: tuple[str, ...] = ()  # the keys of the columns that are kept as categories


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
    dialect = find_dialect(file, name, options)
    if dialect is None:
        return Table(pl.DataFrame(), name, pl.Series(dtype=pl.UInt32))
    return read_rows(file, name, dialect)


def find_dialect(file: IO[bytes], name: str, options: Reading) -> Dialect | None:
    """None if the file has no rows. In a large one, columns that repeat become categories."""
    head = file.read(_HEAD).decode("utf-8-sig", errors="replace")
    header, separator, rows, lines = find_layout(head, options)
    if not header.known and ("\0" in head or "\ufffd" in head[:-1]):
        raise InputError(f"{name} is not a table in text, or {NOT_UTF8} (or utf-16)")
    columns, data = headers.columns_of(header, rows, name, options), rows[header.start :]
    if "\ufffd" in "".join(columns):
        raise InputError(f"{name} {NOT_UTF8}")
    if not any(cell.strip() for row in data for cell in row) and not file.read(1):
        return None
    dialect = Dialect(
        columns,
        any(len(row) == len(columns) + 1 and not row[-1] for row in data),
        separator,
        "\n" if "\n" in head or "\r" not in head else "\r",
        header.start,
        lines[header.start],
        headers.has_decimal_commas(data, usual=separator == ";"),
    )
    if file.seek(0, io.SEEK_END) <= _LARGE:
        return dialect
    with _blaming(file, name, dialect, 0):
        some = _scan(file, dialect).head(_SAMPLE).collect()
    return dialect._replace(repeating=tuple(c.name for c in some if 4 * c.n_unique() < len(c)))


def read_rows(file: IO[bytes], name: str, dialect: Dialect, before: int = 0) -> Table:
    """If `file` is only a block, `before` is the number of rows that precede it."""
    kinds = {key: pl.Categorical(pl.Categories.random()) for key in dialect.repeating}
    with _blaming(file, name, dialect, before):
        frame = _scan(file, dialect).cast(kinds).collect(engine="streaming")  # type: ignore[arg-type]
    frame.columns = dialect.columns + [""] * dialect.spare
    numbers = pl.int_range(frame.height, dtype=pl.UInt32, eager=True) + before + dialect.start + 1
    if dialect.spare:
        extra = frame.drop_in_place("").cast(pl.String).str.strip_chars() != ""
        if extra.any():
            row = numbers.filter(extra)[0]
            raise InputError(f"cannot read {name}: row {row} has more fields than the header")
    return Table(frame, name, numbers, is_text=True, decimal_comma=dialect.decimal_comma)


def _scan(file: IO[bytes], dialect: Dialect) -> pl.LazyFrame:
    # Polars would take a name such as "*" for a pattern.
    keys = [f"c{k}" for k in range(len(dialect.columns) + dialect.spare)]
    file.seek(0)
    return pl.scan_csv(
        file,
        has_header=False,
        schema=dict.fromkeys(keys, pl.String),
        missing_columns="insert",
        separator=dialect.separator,
        skip_lines=dialect.lines,
        eol_char=dialect.newline,
    )


@contextlib.contextmanager
def _blaming(file: IO[bytes], name: str, dialect: Dialect, before: int) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        file.seek(0)
        text = io.TextIOWrapper(file, "utf-8-sig", errors="replace", newline="")
        cause = _first_bad_row(text, dialect, before)
        text.detach()
        raise InputError(f"cannot read {name}: {cause or str(error).splitlines()[0]}") from None


def _first_bad_row(lines: Iterable[str], dialect: Dialect, before: int) -> str | None:
    """Polars does not say where a CSV file goes wrong."""
    number, separator, width = before, dialect.separator, len(dialect.columns)
    rows, stray = csv.reader(lines, delimiter=separator, strict=True), 0
    try:
        for number, cells in enumerate(rows, before + 1):
            if "\ufffd" in "".join(cells):
                return f"row {number} {NOT_UTF8}"
            if number > dialect.start and len(cells) > width and any(cells[width:]):
                return (
                    f"row {number} has {len(cells)} fields, but the header has {width}; put "
                    f"quotes around any value that holds {separator!r}"
                )
            if not stray and "".join(cells).count('"') % 2:
                stray = number
    except csv.Error:
        return f"row {number + 1} has a quotation mark that is not closed"
    why = 'has a quotation mark in a value; put that value in quotes, with "" for the mark'
    return f"row {stray} {why}" if stray else None
