"""A table as it was given: its columns as text and numbers, and its rows in messages."""

import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, TypeVar

import numpy as np
import polars as pl

from bourn.core.errors import InputError
from bourn.tracks.files.verdicts import Hearing

T = TypeVar("T")

MISSING = ["NA", "N/A", "n/a", "#N/A", "NaT", "null", "NULL", "None", "\\N"]
_GROUPED = r"^[-+]?[1-9]\d{0,2}(\.\d{3})+$"  # beside decimal commas, 1.500 may be 1500


@dataclass(frozen=True)
class Table:
    """Rows as they were given, and how to point at one in a message."""

    frame: pl.DataFrame
    name: str
    rows: pl.Series  # the number that a user would look for: in a CSV file, the first line is 1
    item: str = "row"  # what those numbers count
    is_text: bool = False  # whether the source has no types, so that numbers are text too
    decimal_comma: bool = False
    crs: Any = None  # of its geometry, if it has one
    pieces: pl.Series | None = None  # for each row, which line of a GPX or GeoJSON file it is on
    own_ids: bool = False  # whether its ids name tracks within this file only
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    hearing: Hearing | None = None  # if these rows are only a block of their file

    def decide(self, question: str, evidence: Any, rule: Callable[[list[Any]], T]) -> T:
        """Whatever depends on all the rows of a file must be settled here. See `verdicts`."""
        if self.hearing is None:
            return rule([evidence])
        verdict: T = self.hearing.decide(question, evidence, rule)
        return verdict

    def anywhere(self, question: str, here: Any) -> bool:
        """Whether something is so of any row of the file, given whether it is of one of these."""
        return self.decide(question, bool(here), any)

    @functools.cached_property
    def _columns(self) -> dict[str, str]:
        return {plain(column): column for column in reversed(self.frame.columns)}

    def find(self, *names: str) -> str | None:
        """The first of `names` that is a column, whatever its case and punctuation."""
        return next(iter(self.find_all(*names)), None)

    def find_all(self, *names: str) -> list[str]:
        return [self._columns[name] for name in map(plain, names) if name in self._columns]

    def chosen(self, flag: str, name: str) -> str:
        """The column that a user has asked for, by its name or its number."""
        name, columns = str(name), self.frame.columns
        numbered = {str(k): column for k, column in enumerate(columns, 1)}
        found = name if name in columns else self.find(name) or numbered.get(name)
        return found or self.lacks(f"column {name!r}, which --{flag} asks for")

    def lacks(self, what: str) -> NoReturn:
        found = ", ".join(repr(column[:40]) for column in self.frame.columns[:25])
        raise InputError(f"{self.name} has no {what}. Its columns are {found}.")

    def refuse(self, column: str, bad: pl.Series, why: str) -> None:
        """Raise if any row is `bad`, naming the first."""
        if bad.any():
            row = bad.fill_null(False).arg_max() or 0
            value = self.frame[column][row]
            shown = "is empty" if value is None else f"holds {str(value)[:60]!r}"
            raise InputError(
                f"{self.name}, {self.item} {self.rows[row]}: column {column!r} {shown}; {why}"
            )

    def without(self, gone: pl.Series, reason: str | None) -> "Table":
        """Leave some rows out. Only empty ones need no reason."""
        if not gone.any():
            return self
        keep = ~gone.fill_null(False)
        return replace(
            self,
            frame=self.frame.filter(keep),
            rows=self.rows.filter(keep),
            pieces=None if self.pieces is None else self.pieces.filter(keep),
            skipped=self.skipped + Counter({reason: int(gone.sum())} if reason else {}),
        )

    def without_filler(self) -> "Table":
        """Without empty rows, and without the header where joining files has repeated it."""
        table = self.without(self._all(lambda values, _: values.is_null()), None)
        if not self.is_text:
            return table
        again = table._all(lambda values, name: values.cast(pl.String) == name, most=3)
        return table.without(again, "repeating the header")

    def _all(
        self, test: Callable[[pl.Series, str], pl.Series], most: int | None = None
    ) -> pl.Series:
        """The rows in which every cell passes. Few survive the first column."""
        rows = None
        for column in sorted(self.frame[:, :most], key=lambda c: not is_coded(c)):
            part = column if rows is None else column.gather(rows)
            passed = by_value(part, lambda v: test(trimmed(v), v.name), keep_nulls=False)
            rows = passed.arg_true() if rows is None else rows.filter(passed)
            if rows.is_empty():
                return pl.Series([False])
        found = pl.repeat(False, self.frame.height, eager=True)
        return found if rows is None else found.scatter(rows, True)

    def labels(self, column: str) -> pl.Series:
        """A column of ids or names, null where it is empty."""
        return labels(self.frame[column], self.name)

    def numbers(self, column: str) -> pl.Series:
        """A column as finite floats, null where it is empty."""
        given = self.frame[column]
        if not (given.dtype.is_numeric() or is_text(given) or given.dtype == pl.Null):
            raise InputError(f"{self.name}: column {column!r} must hold numbers, not {given.dtype}")
        values = self.floats(column)
        if values.null_count() > given.null_count():
            like = "1500 or 12,5" if self.decimal_comma else "1500 or 12.5"
            self.refuse(
                column, values.is_null() & self.filled(column), f"write a number, such as {like}"
            )
        self.refuse(column, values.is_infinite(), "write a finite number, or leave it empty")
        return values.fill_nan(None)

    def floats(self, column: str) -> pl.Series:
        """A column as floats, null where it holds anything else."""
        given = self.frame[column]
        if is_text(given):
            return by_value(given, self._parse)
        return (given if given.dtype.is_numeric() else pl.Series([None] * len(given))).cast(float)

    def _parse(self, text: pl.Series) -> pl.Series:
        if self.decimal_comma:
            text = trimmed(text)
            text = text.set(text.str.contains(_GROUPED), None).str.replace(",", ".", literal=True)
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() > text.null_count():
            text = trimmed(text).str.replace("\N{MINUS SIGN}", "-", literal=True)
            values = text.cast(pl.Float64, strict=False)
        return values

    def filled(self, column: str) -> pl.Series:
        """Where a column holds something, and not just a word for nothing."""
        return by_value(self.frame[column], lambda v: present(v).is_not_null()).fill_null(False)


@functools.lru_cache(maxsize=4096)
def plain(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


def printable(text: str) -> str:
    """A user's text must not be able to send the terminal its own commands."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def is_text(values: pl.Series) -> bool:
    return values.dtype == pl.String or is_coded(values)


def is_coded(values: pl.Series) -> bool:
    return isinstance(values.dtype, pl.Categorical | pl.Enum)


def uncoded(table: pl.DataFrame) -> pl.DataFrame:
    """With text in place of categories."""
    return pl.DataFrame([c.cast(pl.String) if is_coded(c) else c for c in table])


def trimmed(values: pl.Series) -> pl.Series:
    """Text without the spaces around it, and null if that is all of it."""
    if values.dtype != pl.String:
        return values
    text = pl.first().str.strip_chars()
    return values.to_frame().select(pl.when(text != "").then(text)).to_series()


def present(values: pl.Series) -> pl.Series:
    """`trimmed`, and null for a word that means nothing."""
    values = trimmed(values)
    if values.dtype == pl.String and (absent := values.is_in(MISSING)).any():
        return values.set(absent, None)
    return values


def labels(values: pl.Series, source: str) -> pl.Series:
    """Ids or names. An accent is the same letter whether or not it is a character of its own."""
    if values.dtype.is_nested() or values.dtype == pl.Object:
        raise InputError(f"{source}: column {values.name!r} must hold text or numbers")
    if is_text(values):
        return by_value(values, lambda text: trimmed(text).str.normalize("NFC"))
    return values.fill_nan(None) if values.dtype.is_float() else values


def distinct(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The text of a categorical column, each value once; and where each row's is in that."""
    codes = values.to_physical().rechunk()
    known = codes.drop_nulls().to_numpy()
    rows = np.full(int(known.max(initial=0)) + 1, -1)  # for each code, a row that has it
    rows[known] = np.arange(len(known), dtype=np.uint32)
    found = values.drop_nulls().gather(rows[rows >= 0]).cast(pl.String)
    if len(found) == len(rows):
        return found, codes.cast(pl.UInt32)
    return found, pl.Series(np.cumsum(rows >= 0) - 1).clip(0).cast(pl.UInt32).gather(codes)


def by_value(
    values: pl.Series, convert: Callable[[pl.Series], pl.Series], *, keep_nulls: bool = True
) -> pl.Series:
    """`convert(values)`. In a categorical column, each value is converted only once."""
    if not is_coded(values):
        return convert(values)
    found, places = distinct(values)
    if not keep_nulls:
        found, places = found.extend_constant(None, 1), places.fill_null(len(found))
    return convert(found).gather(places).alias(values.name)
