"""Read a sheet of a workbook, as text."""

from typing import IO

import fastexcel
import polars as pl

from bourn.core.errors import InputError
from bourn.tracks.files import headers
from bourn.tracks.files.options import Reading
from bourn.tracks.tables import Table


def read_excel(file: IO[bytes], name: str, options: Reading) -> Table:
    """The sheet that is asked for; or else the one whose header is most familiar."""
    try:
        book, asked = fastexcel.read_excel(file.read()), options.get("sheet")
        if asked is not None and asked not in book.sheet_names:
            raise InputError(f"{name} has no sheet {asked!r}; it has {_listed(book.sheet_names)}")
        tops = {
            sheet: _cells(book, sheet, 2 * headers.DEEPEST).fill_null("").rows()
            for sheet in (book.sheet_names if asked is None else [asked])
        }
        found = {sheet: headers.find_header(rows, options) for sheet, rows in tops.items()}
        sheet = max(found, key=lambda sheet: found[sheet][:2])
        header, rows = found[sheet], tops[sheet]
        if len(tied := [s for s in found if found[s].known == header.known > 0]) > 1:
            raise InputError(f"{name} has data in {_listed(tied)}; choose one with --sheet")
        frame = _cells(book, sheet, None)[header.start :]
    except fastexcel.FastExcelError as error:
        raise InputError(f"cannot read {name} as a workbook: {error}".splitlines()[0]) from None
    if header.width:
        frame.columns = headers.columns_of(header, rows, name, options)
    others = len(book.sheet_names) > 1
    return Table(
        frame,
        f"{name}, sheet {sheet!r}" if others else name,
        pl.int_range(frame.height, eager=True) + header.start + 1,
        is_text=True,
        decimal_comma=headers.has_decimal_commas(rows[header.start :], usual=False),
    )


def _cells(book: fastexcel.ExcelReader, sheet: str, rows: int | None) -> pl.DataFrame:
    found = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes="string")
    return pl.DataFrame(found) if found.width else pl.DataFrame()


def _listed(sheets: list[str]) -> str:
    return f"sheet{'s' * (len(sheets) > 1)} {', '.join(map(repr, sheets))}"
