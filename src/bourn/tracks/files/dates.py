"""Dates and times in text. One value shows the layout, and Polars parses all that share it."""

import re
from typing import NamedTuple

import polars as pl

from bourn.tracks.files.options import Dates

CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?"
_STAMP = re.compile(
    r"(?P<date>\d{8}|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}"
    r"|\d\d?[- /][A-Za-z]{3,9}[- /](?:\d{4}|\d\d)|[A-Za-z]{3,9} \d\d?,? \d{4})"
    rf"(?:(?P<joint>[T_]|,? +)(?P<clock>{CLOCK}|\d{{6}}(?:\.\d+)?)"
    r"(?P<zone> ?(?:UTC|GMT)| ?Z| ?[-+]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)
_ORDERS = {"day-first": "dmY", "month-first": "mdY", "year-first": "Ymd"}
_MOST_LAYOUTS = 24


class Parsed(NamedTuple):
    """Each value is in one of the two, or could not be read."""

    local: pl.Series  # those with no offset
    instants: pl.Series  # the others, in UTC but with no zone attached
    ordered: bool  # whether the order of day and month was needed

    @property
    def either(self) -> pl.Series:
        return self.local.fill_null(self.instants)


def parse(text: pl.Series, order: Dates) -> Parsed:
    """Stops at the first value that it cannot read."""
    found = dict.fromkeys((False, True), pl.Series(dtype=pl.Datetime("us")).clear(len(text)))
    left, ordered = text, False
    for _ in range(_MOST_LAYOUTS):
        if not (count := len(left) - left.null_count()):
            break
        first = left.is_not_null().arg_max() or 0
        if not (stamp := _STAMP.fullmatch(left[first])):
            break
        date, needs_order = _date_layout(stamp["date"], order)
        times = _parse(left, date + _clock_layout(stamp), stamp)
        if times[first] is None:
            break
        zoned, ordered = stamp["zone"] is not None, ordered or needs_order
        found[zoned] = times if left is text else found[zoned].fill_null(times)
        if len(times) - times.null_count() == count:
            break
        left = left.set(times.is_not_null(), None)
    return Parsed(found[False], found[True], ordered)


def _parse(text: pl.Series, layout: str, stamp: re.Match[str]) -> pl.Series:
    if "," in (stamp["clock"] or ""):
        text = text.str.replace(r"(:\d\d),(\d)", "$1.$2")
    read = pl.first().str.to_datetime(layout, time_unit="us", strict=False, cache=False)
    query = text.to_frame().lazy().select(read.cast(pl.Int64))
    times = query.collect(engine="streaming" if len(text) > 100_000 else "in-memory").to_series()
    # %Y would also take two digits, and read 01-06-18 as the year 1.
    if (early := times < -3e16).any():
        times = times.set(early, None)
    return times.cast(pl.Datetime("us"))


def _date_layout(date: str, order: Dates) -> tuple[str, bool]:
    """The format of a date, and whether it depends on the `order`."""
    if date.isdigit():
        return "%Y%m%d", False
    a, first, b, second, c = re.split(r"([-/., ]+)", date)
    if a.isalpha() or b.isalpha():
        month = "b" if len(a if a.isalpha() else b) == 3 else "B"
        fields, needed = f"{month}dY" if a.isalpha() else f"d{month}Y", False
    elif len(a) == 4:
        fields, needed = "Ymd", False
    else:
        fields, needed = _ORDERS[order], True
    if len(a) < 4 and len(c) < 4:
        fields = fields.replace("Y", "y")
    return f"%{fields[0]}{first}%{fields[1]}{second}%{fields[2]}", needed


def _clock_layout(stamp: re.Match[str]) -> str:
    if not (clock := stamp["clock"]):
        return ""
    layout = ("%H%M%S", "%H:%M", "%H:%M:%S")[clock.count(":")]
    if fraction := re.search(r"[.,](\d+)", clock):  # a fixed width parses several times faster
        layout += f".%{len(fraction[1])}f" if len(fraction[1]) in (3, 6, 9) else "%.f"
    if clock[-1] in "Mm":
        layout = layout.replace("%H", "%I") + " " * (" " in clock) + "%p"
    zone = stamp["zone"] or ""
    if zone[-1:].isdigit():
        zone = " " * (" " in zone) + "%#z"
    return f"{stamp['joint']}{layout}{zone}"
