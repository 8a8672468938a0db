"""The pages with a map. `source` is what the command read, and `table` what it answered."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import polars as pl

from bourn.core import progress
from bourn.core.arrays import Array
from bourn.tracks import durations, space
from bourn.tracks.durations import Duration
from bourn.tracks.following import settings
from bourn.tracks.groups import Spans
from bourn.tracks.prediction import as_of
from bourn.tracks.reading import Reading, Tracks, read_destinations, read_tracks
from bourn.tracks.report import columns, forecasts
from bourn.tracks.report.sheet import Sheet, evenly
from bourn.tracks.smoothing import smooth
from bourn.tracks.traffic import Traffic, read_model

_SMOOTHED = "track time speed course radius_m outlier interpolated segment".split()
_MOST_ROUTES = 1000


def of_smooth(
    source: Any,
    table: pl.DataFrame,
    *,
    every: Duration | None = None,
    model: Any = None,
    **options: Any,
) -> str:
    """The options are those that `smooth` was given."""
    tracks, _ = _read(source, options)
    with _quiet():  # a resampled table does not say which fixes were wild
        wild = (table if every is None else smooth(tracks, **options))["outlier"].to_numpy()
    sheet = _sheet(tracks, table, wild)
    if model is not None:
        _routes(sheet, read_model(model))
    summary = _summary(sheet, tracks, table, wild)
    return sheet.page("Smoothed tracks", _facts(tracks, wild), summary, np.arange(len(tracks.ids)))


def of_predict(
    source: Any,
    table: pl.DataFrame,
    destinations: Any = None,
    *,
    model: Any = None,
    ahead: Duration | None = None,
    at: Any = None,
    **options: Any,
) -> str:
    """`table` has a row for each track. The options are those that `predict` was given."""
    tracks, reading = _read(source, options)
    given, ages = as_of(tracks, at, reading)
    with _quiet():
        sheet, facts = _smoothed(given, **options)
        if model is not None:
            traffic = read_model(model)
            names = _routes(sheet, traffic)
            forecasts.along_routes(sheet, given, traffic)
        else:
            goals, names = None, pl.Series([])
            if destinations is not None:
                goals = read_destinations(destinations, given.geographic, reading)
                sheet.mark(names := goals.names, goals.points, goals.radii)
            horizon = None if goals else ages
            if ahead is not None:
                horizon = ages + durations.seconds("ahead", ahead)
            motion = (options.get(name) for name in ("motion", "noise", "intensity", "timescale"))
            forecasts.along_bridges(sheet, given, goals, settings(*motion), horizon)
    owners, places = sheet.owners(table), {}
    for name, asked in ("ahead", ahead), ("at", at):
        if asked is not None:
            points = sheet.points(table, f"{name}_")
            sheet.add(name, owners, points, radius=table[f"{name}_radius_m"])
    if len(names):
        facts["candidate"] = len(names)
        places["place"] = columns.places_in(names, table["destination"])
    return sheet.page("Predictions", facts, table.get_columns(), owners, **places)


def of_fit(model: Traffic) -> str:
    table = model.destinations
    sheet, index = Sheet(table["name"], model.geographic, dated=False), np.arange(table.height)
    _routes(sheet, model)
    facts = {"trip": int(table["trips"].sum()), "destination": table.height}
    return sheet.page("Learned routes", facts, table.get_columns(), index, place=index)


def of_stops(source: Any, table: pl.DataFrame, **reading: Any) -> str:
    sheet, facts = _smoothed(_read(source, reading)[0])
    sheet.add("stops", sheet.owners(table), sheet.points(table), radius=table["radius_m"])
    return _spans(sheet, "Stops", facts | {"stop": table.height}, table)


def of_trips(source: Any, table: pl.DataFrame, **reading: Any) -> str:
    sheet, facts = _smoothed(_read(source, reading)[0])
    return _spans(sheet, "Trips", facts | {"trip": table.height}, table)


def _read(source: Any, options: dict[str, Any]) -> tuple[Tracks, Reading]:
    """Takes the options for reading out of `options`."""
    names = options.keys() & Reading.__annotations__.keys()
    reading = cast(Reading, {name: options.pop(name) for name in names})
    tracks = read_tracks(source, **reading)
    progress.begin("Drawing")
    return tracks, reading


def _spans(sheet: Sheet, title: str, facts: dict[str, int], table: pl.DataFrame) -> str:
    times = {"start": table["start"], "end": table["end"]}
    return sheet.page(title, facts, table.get_columns(), sheet.owners(table), **times)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The command has already said what it read and estimated."""
    log = logging.getLogger("bourn")
    before, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = before


def _smoothed(tracks: Tracks, **options: Any) -> tuple[Sheet, dict[str, int]]:
    with _quiet():
        table = smooth(tracks, **options)
    wild = table["outlier"].to_numpy()
    return _sheet(tracks, table, wild), _facts(tracks, wild)


def _facts(tracks: Tracks, wild: Array) -> dict[str, int]:
    return {"track": len(tracks.ids), "fix": int(tracks.located.sum()), "outlier": int(wild.sum())}


def _sheet(tracks: Tracks, table: pl.DataFrame, wild: Array) -> Sheet:
    """With the fixes, the wild ones apart, and the smoothed lines of `table`."""
    sheet = Sheet(tracks.ids, tracks.geographic, dated=tracks.times.dtype != pl.Float64)
    owners = tracks.rows.owners()
    sheet.add("fixes", owners[~wild], tracks.points[~wild])
    sheet.add("outliers", owners[wild], tracks.points[wild], time=tracks.times.filter(wild))
    values = {"time": table["time"], "speed": table["speed"], "radius": table["radius_m"]}
    pieces = table["segment"].rle_id().to_numpy()
    sheet.add("tracks", sheet.owners(table), sheet.points(table), pieces, **values)
    return sheet


def _routes(sheet: Sheet, model: Traffic) -> pl.Series:
    """Add the model's routes and destinations, and give the names of those."""
    routes, places = model.atlas.routes, model.destinations
    sheet.mark(places["name"], sheet.points(places), places["radius_m"].to_numpy())
    counts = np.bincount(routes.labels)
    some = evenly(counts, np.ceil(counts * min(1, _MOST_ROUTES / counts.sum())).astype(int))
    if len(some) < counts.sum():
        sheet.notes.append(f"{len(some):,} of the {counts.sum():,} learned routes are drawn.")
    some, nodes = np.argsort(routes.labels, kind="stable")[some], routes.nodes.shape[1]
    points = model.restore(routes.nodes[some].reshape(-1, 3))
    sheet.add("routes", routes.labels[some].repeat(nodes), points, some.repeat(nodes))
    return places["name"]


def _summary(sheet: Sheet, tracks: Tracks, table: pl.DataFrame, wild: Array) -> list[pl.Series]:
    """A row for each track. A carried column gives its last value."""
    owners, starts = sheet.owners(table), tracks.rows.starts[:-1]
    spans = Spans.opening(np.diff(owners, prepend=-1) != 0)
    points = space.embed(sheet.points(table), tracks.geographic)
    steps = space.over_ground(space.apart(points, np.roll(points, 1, axis=0)), tracks.geographic)
    own = (
        table.select(_SMOOTHED[2:])
        .with_columns(owner=owners, step=pl.Series(steps).fill_nan(None))
        .group_by("owner", maintain_order=True)
        .agg(
            distance_m=pl.col("step").filter(pl.col("segment").diff() == 0).sum(),
            top_speed=pl.col("speed").max(),
            median_radius_m=pl.col("radius_m").median(),
            segments=pl.col("segment").drop_nulls().n_unique(),
        )
    )
    summary = [
        tracks.ids.alias("track"),
        tracks.times.gather(starts).alias("start"),
        pl.Series("duration_s", tracks.seconds[tracks.rows.lasts]),
        pl.Series("fixes", np.add.reduceat(tracks.located, starts)),
        pl.Series("outliers", np.add.reduceat(wild, starts)),
        *own.drop("owner").get_columns(),
    ]
    for column in table.drop(*_SMOOTHED, *tracks.columns(points[:0, :2]), strict=False):
        filled = np.where(column.is_not_null().to_numpy(), np.arange(len(column)), 0)
        summary.append(column.gather(np.maximum.reduceat(filled, spans.firsts).clip(spans.firsts)))
    return summary
