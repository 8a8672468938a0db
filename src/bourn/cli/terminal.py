"""Show a table to a person."""

import datetime
from typing import Any

import polars as pl
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bourn.cli.bars import display
from bourn.tracks.files.writing import Streamed
from bourn.tracks.tables import printable

_MOST_ROWS, _MOST_COLUMNS = 40, 22
_SHARES = (
    "probability none_fits typicality under_way accuracy confidence log_loss eta_cover path_cover"
)
_DECIMALS = {"lat": 5, "lon": 5, "course": 0} | dict.fromkeys(f"x y speed {_SHARES}".split(), 2)


def show(table: pl.DataFrame | Streamed) -> None:
    """Columns that do not fit the terminal go on in another block, again beside the track."""
    table, height = (
        (table, len(table)) if isinstance(table, pl.DataFrame) else table.head(_MOST_ROWS)
    )
    display.clear()
    width, table = table.width, table[:, :_MOST_COLUMNS]
    console, rows = Console(), table.head(_MOST_ROWS).to_dicts()
    clock = next((column.name for column in table if column.dtype == pl.Datetime), "")
    cells = {
        name: [_cell(name, row[name], row.get(clock)) for row in rows] for name in table.columns
    }
    widths = {name: max(map(cell_len, [name, *column])) + 2 for name, column in cells.items()}
    key, *others = table.columns
    blocks = [[key]]
    for name in others:
        if len(blocks[-1]) > 1 and sum(widths[n] for n in [*blocks[-1], name]) > console.width + 2:
            blocks.append([key])
        blocks[-1].append(name)
    for block in blocks:
        shown = Table(box=None, pad_edge=False)
        for name in block:
            numeric = table[name].dtype.is_numeric()
            shown.add_column(
                Text(printable(name)), justify="right" if numeric else "left", overflow="fold"
            )
        for row in zip(*(cells[name] for name in block), strict=True):
            shown.add_row(*map(Text, row))
        console.print("", shown)
    notes = ["Times are UTC."] if clock else []
    if height > _MOST_ROWS:
        notes.append(f"Showing {_MOST_ROWS} of {height:,} rows; -o FILE saves them all.")
    if width > _MOST_COLUMNS:
        notes.append(f"Showing {_MOST_COLUMNS} of {width} columns.")
    if notes:
        console.print(" ".join(notes), style="dim", highlight=False)


def _cell(name: str, value: Any, now: Any) -> str:
    if value is None or value is False:
        return ""
    if value is True:
        return "yes"
    if isinstance(value, datetime.datetime):
        same_day = name not in ("time", "start") and now and value.date() == now.date()
        return value.strftime("%H:%M:%S" if same_day else "%Y-%m-%d %H:%M:%S")
    if isinstance(value, float) and name not in ("track", "destination"):
        return f"{value:.{_DECIMALS.get(name.removeprefix('ahead_').removeprefix('at_'), 1)}f}"
    return printable(str(value))
