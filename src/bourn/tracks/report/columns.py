"""Columns of any type, as the text, numbers and flags that a browser holds."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from bourn.core.arrays import Array

_NAMES = "track", "destination", "origin", "place", "name"  # text, even where they are numbers


def numbers(values: pl.Series | Array, decimals: int) -> pl.Series:
    """Rounded, with dates as Unix seconds, and null for what is not finite."""
    series = pl.Series(values)
    series = series.dt.epoch("us") / 1e6 if series.dtype == pl.Datetime else series.cast(pl.Float64)
    return series.set(~series.is_finite().fill_null(True), None).round(decimals)


def text(values: pl.Series) -> list[str | None]:
    return [None if value is None else str(value) for value in values.to_list()]


def described(columns: Iterable[pl.Series]) -> list[dict[str, Any]]:
    return [{"name": column.name, **_typed(column)} for column in columns]


def _typed(column: pl.Series) -> dict[str, Any]:
    if column.dtype == pl.Boolean:
        return {"kind": "flag", "values": column}
    if column.dtype == pl.Datetime:
        return {"kind": "time", "values": numbers(column, 3)}
    if column.dtype.is_numeric() and column.name not in _NAMES:
        values = numbers(column, 7)
        if not column.dtype.is_integer():
            return {"kind": "number", "values": values}
        if (values.abs() < 2**53).all():  # beyond which JavaScript would change the digits
            return {"kind": "count", "values": column}
    return {"kind": "text", "values": text(column)}


def places_in(names: pl.Series, values: pl.Series) -> Array:
    """The index of each value among `names`, or -1. It is quick if equal values are together."""
    index = {name: k for k, name in enumerate(names.to_list())}
    runs = values.rle().struct.unnest()
    found = np.array([index.get(value, -1) for value in runs["value"].to_list()], np.int64)
    return np.repeat(found, runs["len"].to_numpy())
