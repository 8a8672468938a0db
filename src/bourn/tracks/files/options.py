"""What a user can say about a file that does not speak for itself."""

from typing import Literal, TypedDict, get_args

from bourn.core.errors import InputError

Dates = Literal["day-first", "month-first", "year-first"]
TimeUnit = Literal["s", "ms", "unix", "unix-ms", "unix-us", "unix-ns", "excel", "julian"]


class Reading(TypedDict, total=False):
    """Keywords of every function that reads tracks. None is the same as leaving one out."""

    id: str | None  # these four name columns; with `crs`, `lat` is the northing
    time: str | None
    lat: str | None
    lon: str | None
    crs: str | int | None  # of the positions, as pyproj takes it
    dates: Dates | None
    timezone: str | None  # of the times that have no offset; else UTC
    time_unit: TimeUnit | None  # of times that are numbers
    sheet: str | None
    encoding: str | None


def check(options: Reading) -> None:
    if unknown := options.keys() - Reading.__annotations__.keys():
        known = ", ".join(Reading.__annotations__)
        raise InputError(f"there is no option {min(unknown)!r}; those for reading are {known}")
    for name, kind in ("dates", Dates), ("time_unit", TimeUnit):
        if (value := options.get(name)) not in (None, *get_args(kind)):
            raise InputError(f"{name} is {value!r}; choose from {', '.join(get_args(kind))}")
