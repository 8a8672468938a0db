"""The columns that are only carried along. Text becomes numbers only where nothing is lost."""

import polars as pl

from bourn.tracks.files.headers import unnamed
from bourn.tracks.tables import Table, by_value, distinct, is_text, trimmed

# No zeros in front, and no more digits than a number can hold.
_WHOLE = r"^(0|-?[1-9]\d{0,17})$"
_DECIMAL = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?$"
_WITH_COMMA = r"^([-+]?\d+),(\d+([eE][-+]?\d+)?)$"


def others_of(table: Table, used: list[str]) -> pl.DataFrame:
    """Without a column that has neither a name nor a value, which is a separator too many."""
    columns = [
        column
        for k, column in enumerate(table.frame)
        if column.name not in used
        and column.dtype != pl.Object
        and (column.name != unnamed(k) or table.filled(column.name).any())
    ]
    return pl.DataFrame([_with_points(c) if table.decimal_comma else c for c in columns])


def _with_points(column: pl.Series) -> pl.Series:
    text = by_value(column, lambda values: trimmed(values).str.replace(_WITH_COMMA, "$1.$2"))
    return text.cast(column.dtype)


def gathered(column: pl.Series, rows: pl.Series, from_text: bool) -> pl.Series:
    """Those rows of a column. If it came from text, what it holds decides its type."""
    if not (from_text and is_text(column)):
        return column.gather(rows)
    if column.dtype == pl.String:
        return _typed(column).gather(rows)
    found, places = distinct(column)
    values = _typed(found)
    if values.dtype == pl.String:
        values = values.cast(pl.Categorical)
    return values.gather(places.gather(rows)).alias(column.name)


def _typed(text: pl.Series) -> pl.Series:
    text = trimmed(text)
    filled = text.drop_nulls()
    if filled.is_empty():
        return text
    for part in filled.head(100), filled:  # most text shows itself at once
        whole = part.str.contains(_WHOLE).all()
        if not (whole or part.str.contains(_DECIMAL).all()):
            return text == "true" if filled.is_in(["true", "false"]).all() else text
    if whole:
        return text.cast(pl.Int64)
    spellings = filled.unique()
    numbers = spellings.cast(pl.Float64)
    long = spellings.filter(spellings.str.len_bytes() > 16)
    exact = long.cast(pl.Float64).cast(pl.String) == long
    # 1.1 and 1.10 in one column are codes, and so is 3e45 in one with no decimal point.
    codes = numbers.n_unique() < len(numbers) or not spellings.str.contains(".", literal=True).any()
    return text if codes or not exact.all() else text.cast(pl.Float64)
