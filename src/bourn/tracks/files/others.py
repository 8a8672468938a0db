"""The columns that are only carried along. Text becomes numbers only where nothing is lost."""

import polars as pl

from bourn.tracks.files.headers import unnamed
from bourn.tracks.tables import Table, by_value, distinct, is_coded, trimmed

# No zeros in front, and no more digits than a number can hold.
_WHOLE = r"^(0|-?[1-9]\d{0,17})$"
_DECIMAL = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d\d?)?$"
_WITH_COMMA = r"^([-+]?\d+),(\d+([eE][-+]?\d+)?)$"
_WITNESSES = 2000


def others_of(table: Table, used: list[str]) -> pl.DataFrame:
    """Without a column that has neither a name nor a value, which is a separator too many."""
    columns = [
        column
        for k, column in enumerate(table.frame)
        if column.name not in used
        and column.dtype != pl.Object
        and (column.name != unnamed(k) or _holds_something(table, column.name))
    ]
    return pl.DataFrame([_with_points(c) if table.decimal_comma else c for c in columns])


def _holds_something(table: Table, column: str) -> bool:
    return table.anywhere(f"values in {column}", table.filled(column).any())


def _with_points(column: pl.Series) -> pl.Series:
    text = by_value(column, lambda values: trimmed(values).str.replace(_WITH_COMMA, "$1.$2"))
    return text.cast(column.dtype)


def converted(text: pl.Series, kind: pl.DataType) -> pl.Series:
    """A column of text as the type that `kind_of` has found for it."""

    def convert(values: pl.Series) -> pl.Series:
        values = trimmed(values)
        if kind == pl.String:
            return values.cast(pl.Categorical) if is_coded(text) else values
        return values == "true" if kind == pl.Boolean else values.cast(kind)

    return by_value(text, convert)


def kind_of(spellings: pl.Series) -> pl.DataType:
    """The type of a column of text, from the `witnesses` of it or of its parts."""
    spellings = spellings.unique()
    if spellings.is_empty():
        return pl.String()
    if spellings.str.contains(_WHOLE).all():
        return pl.Int64()
    if not spellings.str.contains(_DECIMAL).all():
        return pl.Boolean() if spellings.is_in(["true", "false"]).all() else pl.String()
    # 1.1 and 1.10 in one column are codes, and so is 3e45 in one with no decimal point.
    pointed = spellings.str.contains(".", literal=True).any()
    return pl.Float64() if pointed and _lossy(spellings).is_empty() else pl.String()


def witnesses(column: pl.Series) -> pl.Series:
    """A few of a column's values, which give it the same type as all of them do."""
    filled = trimmed(distinct(column)[0] if is_coded(column) else column).drop_nulls()
    first = filled.head(100)
    if not (first.str.contains(f"{_WHOLE}|{_DECIMAL}") | first.is_in(["true", "false"])).all():
        return first  # most text shows itself at once
    spellings = filled.unique(maintain_order=True)
    if len(spellings) <= _WITNESSES:
        return spellings
    decimal = spellings.str.contains(_DECIMAL)
    signs = ~spellings.str.contains(_WHOLE), ~decimal, spellings.str.contains(".", literal=True)
    telling = [spellings.filter(sign).head(1) for sign in signs]
    return pl.concat([spellings.head(_WITNESSES), *telling, _lossy(spellings.filter(decimal))])


def _lossy(spellings: pl.Series) -> pl.Series:
    """Two spellings of one number, or one with too many digits; if there are such."""
    numbers = spellings.cast(pl.Float64)
    if numbers.n_unique() < len(numbers):
        return spellings.filter(numbers == numbers.filter(numbers.is_duplicated())[0])
    long = spellings.filter(spellings.str.len_bytes() > 16)
    return long.filter(long.cast(pl.Float64).cast(pl.String) != long).head(1)
