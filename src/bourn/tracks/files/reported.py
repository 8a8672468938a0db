"""The speed, course and accuracy that a sensor reports with its fixes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.tracks.files import names
from bourn.tracks.tables import Table, plain

_Anywhere = Callable[[Array], bool]  # whether a mask is true in any row of the file


class Reported(NamedTuple):
    column: str
    values: Array  # NaN where unknown, or not a number


def read_reported(table: Table, used: list[str]) -> dict[str, Reported]:
    """For each of the three, the first column that holds any."""
    ais = table.find("mmsi", "sog", "cog") is not None
    # A ship's heading is where its bow points, which is not where it is going.
    courses = names.COURSES + ["track"] + ([] if ais else names.HEADINGS)
    found = {}
    for kind, known, clean in (
        ("speed", names.SPEEDS, _speeds),
        ("course", courses, _courses),
        ("accuracy", names.ACCURACIES, _accuracies),
    ):
        for column in table.find_all(*known):
            if column in used or (plain(column) == "track" and not table.find(*names.AIRCRAFT)):
                continue
            given = table.floats(column).to_numpy()
            given = np.where(abs(given) < 1e30, given, np.nan)
            values = clean(given, ais, _asking(table, f"range of {column}")).astype(np.float32)
            if kind == "course":
                values[values == 360] = 0
            if table.anywhere(f"{kind} in {column}", not np.isnan(values).all()):
                found[kind] = Reported(column, values)
                break
    return found


def _asking(table: Table, question: str) -> _Anywhere:
    return lambda mask: table.anywhere(question, mask.any())


def _speeds(values: Array, ais: bool, anywhere: _Anywhere) -> Array:
    unknown = np.isin(values, (102.3, 1023)) if ais else False
    return np.where((values < 0) | unknown, np.nan, values)


def _courses(values: Array, ais: bool, anywhere: _Anywhere) -> Array:
    if ais:  # NOAA took 12 bits of tenths of a degree for a signed number
        values = np.where(values < 0, (values + 409.6).round(6), values)
        return np.where((values >= 0) & (values < 360), values, np.nan)
    signed = anywhere((values < 0) & (values >= -180) & (values != -1))  # alone, -1 is unknown
    return np.where((values >= -180 * signed) & (values <= 360), values % 360, np.nan)


def _accuracies(values: Array, ais: bool, anywhere: _Anywhere) -> Array:
    """In AIS, `accuracy` is a flag, and 1 is the better."""
    flag = ais and not anywhere(values > 1)
    return np.where((values > 0) & (not flag), values, np.nan)
