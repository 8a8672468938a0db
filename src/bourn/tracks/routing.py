"""Predict from learned routes."""

from dataclasses import replace

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.routes import calibration
from bourn.routes.kernels.follow import Sketch
from bourn.routes.posterior import Posterior
from bourn.tracks.outlook import Outlook, Question
from bourn.tracks.reading import Tracks
from bourn.tracks.traffic import Traffic

FALSE_ALARMS = 0.01  # the share of ordinary tracks that are called unusual
_GOES_ON = 0.02  # the chance that a track which has stopped at a destination is only pausing


def latest(model: Traffic, tracks: Tracks) -> tuple[Array, Sketch, Array]:
    """The tracks that have a position, and the sketch and the clock at the last of each."""
    seen = tracks.only(tracks.located)
    known = np.flatnonzero(seen.rows.lengths)
    rows = seen.rows.resized(seen.rows.lengths[known])
    seconds = seen.seconds - np.repeat(seen.seconds[rows.starts[:-1]], rows.lengths)
    sketch = model.sketch(rows, seconds, model.metres(seen.points), rows.lasts)
    return known, sketch, seen.clocks(rows.lasts)


def foresee(model: Traffic, tracks: Tracks, question: Question) -> Outlook:
    unseen = not tracks.located.any()
    if unseen:  # a made-up fix gives the answers their shapes, and is then dropped
        points = np.full_like(tracks.points, np.nan)
        points[0] = model.restore(model.atlas.routes.places[:1])
        tracks = replace(tracks, points=points)
    known, sketch, clocks = latest(model, tracks)
    ahead, at = (None if seconds is None else seconds[known] for seconds in question[:2])
    found = answer(model, sketch, clocks, Question(ahead, at, question.for_each))

    def spread(values: Array, otherwise: object = np.nan) -> Array:
        whole = np.empty(
            (len(tracks.ids), *values.shape[1:]), np.result_type(values, np.array(otherwise))
        )
        whole[:] = otherwise
        if not unseen:
            whole[known] = values
        return whole

    usual = model.atlas.routes.counts / model.atlas.routes.counts.sum()
    return Outlook(
        spread(found.status, "no position"),
        found.names,
        spread(found.best, usual.argmax()),
        spread(found.chance, usual),
        spread(found.left),
        {name: spread(values) for name, values in found.extras.items()},
        {name: spread(values) for name, values in found.positions.items()},
    )


def resting_place(model: Traffic, sketch: Sketch) -> tuple[Array, Array]:
    """Which tracks have stopped after a trip; and at which destination, or else -1."""
    routes, stopped = model.atlas.routes, (sketch.rested >= model.rules.dwell) & (sketch.moved > 0)
    away = np.linalg.norm(sketch.points[stopped, :1] - routes.places, axis=2)
    away[away > routes.radii + 2 * routes.noise] = np.inf
    place = np.full(len(stopped), -1)
    place[stopped] = np.where(np.isfinite(away).any(axis=1), away.argmin(axis=1), -1)
    return stopped, place


def answer(model: Traffic, sketch: Sketch, clocks: Array, question: Question) -> Outlook:
    """For tracks that have a position."""
    (length, duration, radius, *_), learned = model.rules, model.calibration
    levels = 0.5, *learned.arrival_levels
    times = {"at": question.at, "ahead": question.ahead}
    horizons = {name: seconds / duration for name, seconds in times.items() if seconds is not None}

    def ask(part: slice, posterior: Posterior) -> dict[str, Array]:
        left = [posterior.time_left(level)[:, None] for level in levels]
        if question.for_each:
            left = [
                np.c_[a, posterior.time_left(b, each=True)]
                for a, b in zip(left, levels, strict=True)
            ]
        found = {"chance": posterior.probability, "left": np.stack(left, axis=-1) * duration}
        for name, horizon in horizons.items():
            position = posterior.position(horizon[part], or_arrived=name == "at")
            found[name] = np.c_[
                position.centre, position.radius(learned.radius_level(horizon[part]))
            ]
        if "at" in horizons:
            found["ended"] = (posterior.weights * posterior.ended_by(horizons["at"][part])).sum(
                axis=1
            )
        return found | {"signs": calibration.signs(posterior.found)}

    parts = model.consult(sketch, clocks, ask)
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    chance, left, typicality = found["chance"], found["left"], learned.typicality(found["signs"])
    extras = {"none_fits": learned.none_fits(found["signs"]), "typicality": typicality}
    extras["unusual"] = (typicality <= FALSE_ALARMS).astype(float)

    stopped, place = resting_place(model, sketch)
    arrived = np.flatnonzero(place >= 0)
    chance[arrived] *= _GOES_ON
    chance[arrived, place[arrived]] += 1 - _GOES_ON
    since = (radius * np.array([0.5, 0, 3]) - sketch.rested[arrived, None]).clip(
        max=0
    )  # it slows to rest
    for column in (0, 1 + place[arrived])[: 1 + question.for_each]:
        left[arrived, column] = duration * since
    extras["none_fits"][arrived] = 0.0
    resting = sketch.rested >= model.rules.dwell  # history does not say when such a one will leave
    for name in horizons:
        found[name][resting] = np.c_[sketch.points[resting, 0], np.full(resting.sum(), radius)]
    for name in "typicality", "unusual":
        extras[name][resting] = np.nan
    statuses = {"arrived": place >= 0, "stopped": stopped}
    if "at" in horizons:
        extras["under_way"] = np.where(resting, 0.0, 1 - found["ended"].clip(0, 1))
        statuses["stale"] = ~resting & (found["ended"] > 0.5)
    statuses["single fix"] = (sketch.rested == 0) & (sketch.elapsed == 0)
    statuses["stationary"] = (sketch.moved == 0) & (sketch.rested >= sketch.elapsed)
    positions = {
        name: np.c_[model.restore(found[name][:, :3]), found[name][:, 3] * length]
        for name in horizons
    }
    status = np.select(list(statuses.values()), list(statuses), "ok")
    return Outlook(
        status, pl.Series(model.names), chance.argmax(axis=1), chance, left, extras, positions
    )
