"""Lengths of time as people type them."""

import datetime
import re
from typing import TypeAlias

import numpy as np

from bourn.core import checks
from bourn.core.errors import InputError

Duration: TypeAlias = str | float | datetime.timedelta

_UNITS = {
    name: size
    for names, size in (
        ("ms", 1e-3),
        ("s sec secs second seconds", 1.0),
        ("m min mins minute minutes", 60.0),
        ("h hr hrs hour hours", 3600.0),
        ("d day days", 86400.0),
    )
    for name in names.split()
}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")
_LONGEST = 1e10  # seconds; three centuries


def seconds(name: str, duration: Duration) -> float:
    """A positive length of time, such as "90s", "1h30min", a timedelta or a number of seconds."""
    if isinstance(duration, str):
        text = duration.strip().lower()
        parts = _PART.findall(text)
        if re.fullmatch(_NUMBER, text):
            duration = float(text)
        elif parts and not _PART.sub("", text) and all(unit in _UNITS for _, unit in parts):
            duration = sum(float(number) * _UNITS[unit] for number, unit in parts)
        else:
            raise InputError(
                f"{name} is {duration!r}; write a length of time such as 30s, 10min or 2h"
            )
    elif isinstance(duration, datetime.timedelta | np.timedelta64):
        duration = float(np.timedelta64(duration) / np.timedelta64(1, "s"))
    length = checks.positive(name, duration)
    if not 1e-6 <= length <= _LONGEST:
        raise InputError(
            f"{name} is {length:g} s; it must be from a microsecond to three centuries"
        )
    return length
