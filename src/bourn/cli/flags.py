"""The flags that say how to read tracks, declared once for every command that takes them."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from bourn.cli.cluster import Cluster

Flags = dict[str, Any]  # those that were given, as keywords for `bourn.tracks`

_FLAGS = {
    "id": ("COLUMN", "What tells the tracks apart; or none, for one track."),
    "time": ("COLUMN", "The times; or DATE,TIME for two columns."),
    "lat": ("COLUMN", "The latitudes; with --crs, the northings."),
    "lon": ("COLUMN", "The longitudes; with --crs, the eastings."),
    "crs": ("CRS", "The system of the positions, as in EPSG:32633."),
    "dates": ("ORDER", "day-first, month-first or year-first."),
    "timezone": ("ZONE", "Of times with no offset, as in Europe/Oslo; else UTC."),
    "time_unit": ("UNIT", "Of numbers: s, ms, unix, unix-ms, unix-us, unix-ns, excel or julian."),
    "sheet": ("NAME", "Which sheet of a workbook."),
    "encoding": ("NAME", "Of text, as in cp1252; else UTF-8."),
}
_PANEL = "Reading (worked out unless given)"
_CLUSTER_FLAGS = {
    "workers": (int, "N", "Start a Dask cluster of so many processes on this machine."),
    "worker_memory": (str, "SIZE", "For each of those, as in 2GB; else an equal share."),
    "scheduler": (str, "ADDRESS", "Join a running Dask cluster, whose workers can see the files."),
}
_CLUSTER_PANEL = "Cluster (for more tracks than fit in memory)"


def reads_tracks(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags in place of its parameter `reading`, and of any `cluster`."""
    own = dict(inspect.signature(command).parameters)
    clustered = own.pop("cluster", None) is not None
    del own["reading"]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        flags = {name: value for name in _FLAGS if (value := given.pop(name)) is not None}
        if clustered:
            given["cluster"] = Cluster(*map(given.pop, _CLUSTER_FLAGS))
        command(reading=flags, **given)

    parameters = [*own.values(), *(_flag(name, str, *f, _PANEL) for name, f in _FLAGS.items())]
    if clustered:
        parameters += [_flag(name, *f, _CLUSTER_PANEL) for name, f in _CLUSTER_FLAGS.items()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _flag(name: str, kind: Any, metavar: str, text: str, panel: str) -> inspect.Parameter:
    option = Option(
        f"--{name.replace('_', '-')}", metavar=metavar, help=text, rich_help_panel=panel
    )
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
