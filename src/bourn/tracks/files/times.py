"""A table's times, as UTC instants or as plain seconds."""

import re
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import polars as pl

from bourn.core.errors import InputError
from bourn.tracks.files import dates, names
from bourn.tracks.files.options import Dates, Reading, TimeUnit
from bourn.tracks.files.verdicts import mostly
from bourn.tracks.tables import MISSING, Table, by_value, distinct, is_text, present

UTC = pl.Datetime("us", "UTC")

_UNIX: dict[TimeUnit, float] = {"unix": 1.0, "unix-ms": 1e3, "unix-us": 1e6, "unix-ns": 1e9}
_RECENT = 6e8, 4.2e9  # Unix seconds, from 1989 to 2103
_NO_DATE = 2e7  # Unix seconds; a time in the first months of 1970 is something else
_LATEST_SECOND = 1e11  # the year 5138
_DAY_OF_1970 = {"excel": 25569.0, "julian": 2440587.5}
_EXCEL_RECENT, _JULIAN_RECENT = (30_000, 60_000), (2_440_000, 2_480_000)  # days
_EXCEL_DAY_ZERO = r"^(1899-12-3[01]|1904-01-01) "  # before a cell that holds only a time of day
_ISO = "write times in ISO 8601, such as 2024-06-01T12:30:00Z"


class Times(NamedTuple):
    values: pl.Series  # null where there is none
    columns: list[str]
    note: str = ""  # what was inferred
    twice: pl.Series | None = None  # those left null because the clocks went back over them


class _Look(NamedTuple):
    """Of the first value that a column has."""

    filled: bool
    clock: bool  # a time of day
    number: bool
    small: bool  # a number that could be the digits of a time of day
    dotted: bool  # as in 31.12.2024


class _Size(NamedTuple):
    """What the usual number in a column of times could be."""

    digits: int  # how many it has, if it could be a date such as 20240601; else 0
    unit: TimeUnit
    days: bool  # of a spreadsheet
    julian: bool
    clock: bool  # digits such as 123000, if all the numbers allow it


def read_times(table: Table, options: Reading, ids: pl.Series | None = None) -> Times:
    columns = _columns(table, options)
    column = " and ".join(columns)
    if len(columns) > 1:
        table = replace(table, frame=_joined(table, *columns).to_frame(column))
    given, note = table.frame[column], ""
    if given.dtype == pl.Duration:
        return Times(given.dt.total_microseconds() / 1e6, columns)
    if isinstance(given.dtype, pl.Datetime) and given.dtype.time_zone:
        return Times(given.cast(UTC), columns)
    if given.dtype in (pl.Datetime, pl.Date):
        local, instants = given.cast(pl.Datetime("us")), None
    elif not _look(table, column).number:
        (local, instants, _), note = _from_text(table, column, options)
    else:
        values, note = _from_numbers(table, column, options.get("time_unit"))
        if values.dtype in (pl.Float64, UTC):
            return Times(values, columns, note)
        local, instants = values, None
    values, twice = _localised(table, column, local, options.get("timezone"), ids)
    if instants is not None and instants.null_count() < len(instants):
        values = values.fill_null(instants.cast(UTC))
    return Times(values, columns, note, twice)


def read_moment(name: str, value: Any, options: Reading, *, dated: bool) -> pl.Series:
    """One time, read as those of the tracks were."""
    own = options | {
        "time": name,
        "time_unit": options.get("time_unit") or (None if dated else "s"),
    }
    try:
        moment = read_times(Table(pl.DataFrame({name: [value]}), name, pl.Series([1])), own).values
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        moment = pl.Series([None])
    if moment.has_nulls():
        raise InputError(f"{name} is {value!r}; write it as 2024-06-01T12:30:00Z, or in seconds")
    return moment


def _columns(table: Table, options: Reading) -> list[str]:
    """The column of times; or one of dates, and one of times of day."""
    date = table.find(*names.DATES)
    if (asked := options.get("time")) is not None:
        parts = [asked] if table.find(str(asked)) else str(asked).split(",", 1)
        found = [table.chosen("time", part) for part in parts]
        if len(found) > 1:
            return found
    else:
        found = table.find_all(*names.TIMES) or table.find_all(*names.DATES)
    if not found:
        table.lacks("time column; name it 'time', or choose one with --time")
    looks = {column: _look(table, column) for column in found}
    found = [column for column in found if looks[column].filled] or found
    for column in found:
        if looks[column].clock:
            continue
        unsure = looks[column].small and not asked and not options.get("time_unit")
        if unsure and date not in (None, column) and not _look(table, date).number:
            why = f"beside {date!r}, write times of day as 12:30:00; or give --time-unit s"
            table.refuse(column, table.filled(column), why)
        return [column]
    if date in (None, found[0]):
        why = "that has no date; give both columns, as in --time DATE,TIME"
        table.refuse(found[0], table.filled(found[0]), why)
    return [str(date), found[0]]


def _look(table: Table, column: str) -> _Look:
    first = _first(table.frame[column])
    clock = re.sub(_EXCEL_DAY_ZERO, "", first)
    small = _is_number(clock) and abs(float(clock.replace(",", ".") or 0)) < 240_000
    timed, dotted = re.match(dates.CLOCK, clock), re.match(r"\d\d?\.\d\d?\.", first)
    look = _Look(bool(first), bool(timed), _is_number(first), small, bool(dotted))
    return table.decide(f"look of {column}", look, _earliest)


def _earliest(looks: list[_Look]) -> _Look:
    return max(looks, key=lambda look: look.filled)


def _first(values: pl.Series) -> str:
    """The first value that is filled in, as text."""
    for part in values.head(1), values.drop_nulls().head(100_000):
        for value in part.to_list():
            if value is not None and (text := str(value).strip()) not in ("", "nan", *MISSING):
                return text
    return ""


def _is_number(text: str) -> bool:
    return re.fullmatch(r"([-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?|-?inf)?", text) is not None


def _joined(table: Table, date: str, clock: str) -> pl.Series:
    def text(column: str, filler: str) -> pl.Series:
        values = table.frame[column]
        if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Duration):
            raise InputError(f"{table.name}: column {column!r} must hold text, not {values.dtype}")
        values = values.dt.to_string() if values.dtype.is_temporal() else values
        return by_value(values, lambda v: present(v.cast(pl.String)).str.replace(filler, ""))

    return text(date, r"[T ]00:00(:00(\.0+)?)?$") + " " + text(clock, _EXCEL_DAY_ZERO)


def _from_text(table: Table, column: str, options: Reading) -> tuple[dates.Parsed, str]:
    """Where the order of day and month is not given, every order is tried."""
    given, places = table.frame[column], None
    if not is_text(given):
        raise InputError(f"{table.name}: column {column!r} must hold times, not {given.dtype}")
    if given.dtype != pl.String:
        given, places = distinct(given)

    def by_row(values: pl.Series) -> pl.Series:
        return values if places is None else values.gather(places)

    text = present(given)
    orders: tuple[Dates, ...] = get_args(Dates)
    if asked := options.get("dates"):
        orders = (asked,)
    elif table.find("Type of mobile") or _look(table, column).dotted:
        orders = ("day-first",)  # Danish AIS; and nobody writes the month first with dots
    tried: dict[Dates, dates.Parsed] = {}
    for order in orders:
        tried[order] = found = dates.parse(text, order)
        if not found.ordered and _unread(found) == text.null_count():
            break
    tried = dict.fromkeys(orders, found) | tried
    misses = {order: _unread(own) - text.null_count() for order, own in tried.items()}
    order, *rivals = table.decide("order of dates", misses, _best_orders)
    found = tried[order]
    if _unread(found) > text.null_count():
        why = f"that is not a date with the {order.replace('-', ' ')}" if found.ordered else _ISO
        table.refuse(column, by_row(found.either.is_null() & text.is_not_null()), why)
    for other in rivals:
        if tried[other] is not found:
            why = (
                f"the order of day, month and year is unclear; give --dates {order} or "
                f"--dates {other}"
            )
            table.refuse(column, by_row(tried[other].either != found.either), why)
    note = f"dates taken as {order}" if found.ordered and not asked else ""
    return dates.Parsed(by_row(found.local), by_row(found.instants), found.ordered), note


def _best_orders(misses: list[dict[Dates, int]]) -> list[Dates]:
    totals = {order: sum(own.get(order, 0) for own in misses) for order in misses[0]}
    return [order for order, total in totals.items() if total == min(totals.values())]


def _unread(found: dates.Parsed) -> int:
    return found.local.null_count() + found.instants.null_count() - len(found.local)


def _from_numbers(table: Table, column: str, unit: TimeUnit | None) -> tuple[pl.Series, str]:
    """Plain seconds, instants or local times; and what was inferred."""
    numbers, note = table.numbers(column), ""
    if unit is None:
        some = numbers.drop_nulls().gather_every(len(numbers) // 1000 + 1).to_list()
        size: _Size = table.decide("size of times", some, _usual_size)
        if size.digits and (digits := _as_digits(table, numbers, size.digits)) is not None:
            return digits, "times taken as digits of the year, month and so on"
        unit = size.unit
        if unit != "s":
            numbers, note = numbers.replace(0, None), f"times taken as {unit}"  # 0 is "not set"
            why = f"the other times are {unit} times, and that is not"
            table.refuse(column, numbers.abs() < _NO_DATE * _UNIX[unit], why)
        elif size.days and _looks_like_days(table, numbers, _EXCEL_RECENT):
            why = "it may count seconds or a spreadsheet's days; give --time-unit s or excel"
            table.refuse(column, numbers.is_not_null(), why)
        elif size.julian and _looks_like_days(table, numbers, _JULIAN_RECENT):
            why = "it may count seconds or Julian days; give --time-unit s or julian"
            table.refuse(column, numbers.is_not_null(), why)
        elif size.clock and not table.anywhere("no clock", not _is_clock(numbers).all()):
            why = "it may be hours, minutes and seconds; write 12:30:00 beside a date, or give "
            table.refuse(column, numbers.is_not_null(), why + "--time-unit s")
    if unit in _DAY_OF_1970:
        seconds = ((numbers - _DAY_OF_1970[unit]) * 86400).round(3)
    else:
        seconds = numbers if unit == "s" else numbers / _UNIX.get(unit, 1e3)
    why = "that is too large for a time; say what it counts with --time-unit"
    table.refuse(column, seconds.abs() > _LATEST_SECOND, why)
    if unit in ("s", "ms"):
        return seconds, note
    stamps = (seconds * 1e6).round().cast(pl.Int64)
    return stamps.cast(pl.Datetime("us") if unit == "excel" else UTC), note


def _usual_size(samples: list[list[float]]) -> _Size:
    some = sorted(number for sample in samples for number in sample)
    usual = some[len(some) // 2] if some else 0.0
    size = len(f"{usual:.0f}")
    dated = size in (8, 10, 12, 14) and 1900 <= usual / 10 ** (size - 4) < 2100
    units = (unit for unit, per in _UNIX.items() if _RECENT[0] < usual / per < _RECENT[1])
    days, julian = (low < usual < high for low, high in (_EXCEL_RECENT, _JULIAN_RECENT))
    # Ten minutes of seconds would hardly all miss the last forty of each hundred, unless round.
    minutes, round_ = {number // 100 for number in some}, all(number % 500 == 0 for number in some)
    clock = usual > 10_000 and len(minutes) >= 10 and not round_
    return _Size(size * dated, next(units, "s"), days, julian, clock)


def _is_clock(numbers: pl.Series) -> pl.Series:
    return numbers.is_between(0, 235_960) & (numbers % 100 < 60) & (numbers % 10_000 < 6000)


def _as_digits(table: Table, numbers: pl.Series, size: int) -> pl.Series | None:
    """Numbers such as 20240601 or 20240601123000, if every one of them is a date."""
    text = (numbers * 10 ** (14 - size)).cast(pl.Int64, strict=False).cast(pl.String)
    times: pl.Series = text.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
    dated = (numbers % 1 == 0).all() and times.count() == numbers.count()
    if table.anywhere("digits that are no date", not dated):
        return None
    if size == 10 and not table.decide("hours", numbers.unique().head(25).to_list(), _over_a_day):
        return None  # a few Unix times may look like hours by chance
    return times


def _over_a_day(hours: list[list[float]]) -> bool:
    return len(set().union(*hours)) > 24


def _looks_like_days(table: Table, numbers: pl.Series, recent: tuple[int, int]) -> bool:
    steps = numbers.drop_nulls().unique().sort().diff().drop_nulls()
    fine = table.decide("parts of days", 2 * (steps < 0.9).sum() - len(steps), mostly)
    return fine and not table.anywhere("no day", not numbers.is_between(*recent).all())


def _localised(
    table: Table, column: str, local: pl.Series, zone: str | None, ids: pl.Series | None
) -> tuple[pl.Series, pl.Series | None]:
    """Local times as instants; and those that came twice, and could not be told apart."""
    if zone is None:
        return local.cast(UTC), None
    try:
        early, late = (
            local.dt.replace_time_zone(zone, ambiguous=which, non_existent="null").cast(UTC)
            for which in ("earliest", "latest")
        )
    except (pl.exceptions.PolarsError, TypeError):
        raise InputError(f"there is no time zone {zone!r}; name one such as Europe/Oslo") from None
    why = f"the clocks in {zone} skipped that time; is --timezone right?"
    table.refuse(column, early.is_null() & local.is_not_null(), why)
    if not (twice := early != late).any():
        return early, None
    if table.hearing:
        why = (
            f"that came twice as the clocks in {zone} went back, and a cluster, which reads this "
            "file in blocks, cannot tell which it is; give times with their offset, or in UTC"
        )
        table.refuse(column, twice, why)
    # In a track whose rows are in order, the second pass begins where the time steps back.
    both = pl.DataFrame({"early": early, "late": late, "twice": twice.fill_null(False)})
    both = both.with_columns(id=pl.lit(0) if ids is None else ids, day=local.dt.date())
    back = (pl.col("twice") & (pl.col("early").diff() < 0)).fill_null(False)
    both = both.with_columns(passes=back.cum_sum().over("id", "day"))
    time = pl.when(pl.col("passes") > 0).then("late").otherwise("early")
    ordered = (time.diff() >= 0).all() & (pl.col("passes").max() == 1)
    sure = ~pl.col("twice") | ordered.over("id", "day")
    found = both.select(time=pl.when(sure).then(time), unsure=~sure)
    return found["time"], found["unsure"]
