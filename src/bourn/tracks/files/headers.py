"""Find the header among the first rows of a file or a sheet."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bourn.core.errors import InputError
from bourn.tracks.files import names
from bourn.tracks.files.options import Reading
from bourn.tracks.tables import plain

DEEPEST = 100  # rows in which a header is looked for

_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

Cells = Sequence[Sequence[str]]


class Header(NamedTuple):
    """The greater of two is the likelier."""

    known: int  # how many of its names are familiar; 0 if fewer than two
    width: int
    start: int  # the first row of data
    columns: list[str] | None  # None if the rows have no header


def find_header(rows: Cells, options: Reading) -> Header:
    """The row with most familiar names; or else the first that is as wide as most."""
    expected, rows = names.expected(options), rows[:DEEPEST]
    known = [len(expected.intersection(map(plain, row))) for row in rows]
    if (most := max(known, default=0)) >= 2:
        k = known.index(most)
        return Header(most, len(rows[k]), k + 1, _named(rows[k]))
    widths = [sum(1 for cell in row if cell.strip()) for row in rows]
    usual = max(filter(None, widths), key=lambda width: (widths.count(width), width), default=0)
    for k, row in enumerate(rows):
        if usual and widths[k] >= usual:
            if any(_NUMBER.fullmatch(cell.strip()) for cell in row):
                return Header(0, len(row), k, None)
            return Header(0, len(row), k + 1, _named(row))
    return Header(0, 0, 0, [])


def _named(row: Sequence[str]) -> list[str]:
    return names.unique([cell.strip() or unnamed(k) for k, cell in enumerate(row)])


def unnamed(place: int) -> str:
    return f"column_{place + 1}"


def columns_of(header: Header, rows: Cells, name: str, options: Reading) -> list[str]:
    """Rows with no header can be read only if the user has said which column is which."""
    if header.columns is not None:
        return header.columns
    if not all(options.get(flag) for flag in ("time", "lat", "lon")):
        above = [" ".join(row).strip() for row in rows[: header.start] if any(row)]
        doubt = f" ({above[-1][:80]!r} does not line up with its columns)" if above else ""
        cells = ", ".join(f"{k}: {c[:25]!r}" for k, c in enumerate(rows[header.start][:10], 1))
        raise InputError(
            f"{name} has no header{doubt}. Row {header.start + 1} holds {cells}. Add a header, "
            "or give the numbers of the columns with --id, --time, --lat and --lon"
        )
    return [unnamed(k) for k in range(header.width)]


def has_decimal_commas(rows: Cells, *, usual: bool) -> bool:
    """Where they are not `usual`, 1,500 is no evidence, since it may be 1500."""
    numbers = [cell for row in rows for cell in map(str.strip, row) if _NUMBER.fullmatch(cell)]
    commas = [cell for cell in numbers if "," in cell]
    sure = usual or not all(map(_THOUSANDS.fullmatch, commas))
    return sure and len(commas) >= sum("." in cell for cell in numbers)
