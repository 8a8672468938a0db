"""The flags that say how to read tracks, declared once for every command that takes them."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

Flags = dict[str, Any]  # those that were given, as keywords for `bourn.tracks`

_FLAGS = {
    "id": ("COLUMN", "What tells the tracks apart; or none, for one track."),
    "time": ("COLUMN", "The times; or DATE,TIME for two columns."),
    "lat": ("COLUMN", "The latitudes; with --crs, the northings."),
    "lon": ("COLUMN", "The longitudes; with --crs, the eastings."),
    "crs": ("CRS", "The system of the positions, as in EPSG:32633."),
    "dates": ("ORDER", "day-first, month-first or year-first."),
    "timezone": ("ZONE", "Of times with no offset, as in Europe/Oslo; else UTC."),
    "time_unit": ("UNIT", "Of numbers: s, ms, unix, unix-ms, unix-us, unix-ns or excel."),
    "sheet": ("NAME", "Which sheet of a workbook."),
    "encoding": ("NAME", "Of text, as in cp1252; else UTF-8."),
}
_PANEL = "Reading (worked out unless given)"


def reads_tracks(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags in place of its parameter `reading`, which receives them."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        flags = {name: value for name in _FLAGS if (value := given.pop(name)) is not None}
        command(reading=flags, **given)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    for name, (metavar, text) in _FLAGS.items():
        flag = f"--{name.replace('_', '-')}"
        kind = Annotated[
            str | None, Option(flag, metavar=metavar, help=text, rich_help_panel=_PANEL)
        ]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        )
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
