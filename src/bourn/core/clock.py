"""Times as users give them: plain numbers in any unit, or dates, which count in seconds."""

import datetime
from typing import Any, NamedTuple

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError


def stamps(name: str, values: Any) -> Array:
    """An array of floats, of integers, or of UTC instants. Durations become seconds."""
    if hasattr(getattr(values, "dtype", None), "freq"):  # pandas periods, which begin at a date
        values = getattr(values, "array", values).to_timestamp()
    if getattr(getattr(values, "dtype", None), "tz", None) is not None:  # pandas, with a zone
        return np.asarray(values, dtype=f"datetime64[{values.dtype.unit}]")
    if checks.has_mask(values):
        return checks.numbers(name, values)
    try:
        array = np.asarray(values)
    except ValueError:
        return checks.numbers(name, values)
    if array.dtype == object and array.size and isinstance(array.flat[0], datetime.date):
        try:
            instants = [_instant(moment) for moment in array.flat]
            return np.array(instants).reshape(array.shape)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} mixes dates with other things: {error}") from None
    if (
        array.dtype == object
        and array.size
        and all(isinstance(v, datetime.timedelta) for v in array.flat)
    ):
        return np.reshape([span.total_seconds() for span in array.flat], array.shape)
    if array.dtype.kind == "m":
        return np.asarray(array / np.timedelta64(1, "s"))
    if array.dtype in ("datetime64[Y]", "datetime64[M]"):  # these have no fixed length in seconds
        return array.astype("datetime64[D]")
    if array.dtype.kind == "u" and (array < 2**63).all():
        return array.astype(np.int64)
    if array.dtype.kind in "Mi":
        return array
    return checks.numbers(name, values)


def _instant(moment: Any) -> Any:
    if hasattr(moment, "to_datetime64"):  # pandas, which has nanoseconds
        return moment.to_datetime64()
    aware = getattr(moment, "tzinfo", None) is not None
    return np.datetime64(
        moment.astimezone(datetime.UTC).replace(tzinfo=None) if aware else moment, "us"
    )


class Clock(NamedTuple):
    """Counts from an origin, so that dates and large integers lose no digits as floats."""

    origin: Any

    @classmethod
    def starting(cls, times: Array) -> "Clock":
        large = times.dtype.kind == "i" and abs(int(times.flat[0])) > 2**50
        return cls(times.flat[0] if times.dtype.kind == "M" or large else 0)

    def read(self, name: str, times: Array) -> Array:
        """`times`, from `stamps`, as finite floats."""
        dated = isinstance(self.origin, np.datetime64)
        if dated != (times.dtype.kind == "M"):
            kind = "dates" if dated else "plain numbers"
            raise InputError(f"{name} must be {kind}, as the times of the observations are")
        if dated:
            times = (times - self.origin) / np.timedelta64(1, "s")
        elif self.origin:
            times = times - self.origin
        flat = np.asarray(times, dtype=np.float64).reshape(-1)
        row = checks.first_row(len(flat), lambda rows: ~np.isfinite(flat[rows]))
        if row is not None:
            raise InputError(f"{name} is missing or infinite at entry {row}; drop that row")
        return flat.reshape(times.shape)
