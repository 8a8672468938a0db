"""The rest of each trip: its predicted path, and paths drawn from the posterior."""

from typing import Any, Unpack

import numpy as np
import polars as pl

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.routes.atlas import take
from bourn.routes.kernels.follow import Sketch
from bourn.routes.posterior import Posterior
from bourn.tracks import routing
from bourn.tracks.cleaning.moments import MOST_ROWS
from bourn.tracks.prediction import as_of
from bourn.tracks.reading import Reading, coordinates, later
from bourn.tracks.traffic import read_model


def predict_paths(
    tracks: Any,
    model: Any,
    *,
    draws: int = 0,
    steps: int = 25,
    at: Any = None,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> pl.DataFrame:
    """For each track under way, `steps` points of its predicted path and of each of `draws` trips.

    The columns are track, draw, destination, time, lat and lon (or x and y), and radius_m. The
    predicted path has no draw or destination, and a drawn one has no radius.
    """
    draws, steps = checks.count("draws", draws, 0), checks.count("steps", steps, 3)
    seed, traffic = checks.count("seed", seed, 0), read_model(model)
    given, _ = as_of(tracks, at, reading)
    traffic.require_coordinates(given.geographic, [traffic.remoteness(given)])
    known, sketch, clocks = routing.latest(traffic, given)
    going = np.flatnonzero(routing.resting_place(traffic, sketch)[1] < 0)
    if (total := len(going) * (1 + draws) * steps) > MOST_ROWS:
        raise InputError(f"that would make {total:,} rows, and the limit is {MOST_ROWS:,}")
    learned, (length, duration, *_) = traffic.calibration, traffic.rules

    def ask(part: slice, posterior: Posterior) -> Array:
        """(tracks, 1 + draws, steps, 6): a point, its time, its radius and its destination."""
        end = posterior.time_left(learned.arrival_levels[1])
        out = np.full((len(end), 1 + draws, steps, 6), np.nan)
        for k, time in enumerate(np.linspace(0, end, steps)):
            position = posterior.position(time, or_arrived=True)
            out[:, 0, k, :5] = np.c_[
                position.centre, time, position.radius(learned.radius_level(time))
            ]
        if draws:
            labels, times, points = posterior.draw(
                draws, steps, np.random.default_rng([seed, part.start])
            )
            drawn = np.dstack(
                [points, times, times * np.nan, labels[:, None].repeat(steps, axis=1)]
            )
            out[:, 1:] = drawn.reshape(len(end), draws, steps, 6)
        return out

    parts = traffic.consult(Sketch(*take(sketch, going)), clocks[going], ask)
    flat = np.concatenate([np.empty((0, 1 + draws, steps, 6)), *parts]).reshape(-1, 6)
    which, draw, _ = np.indices((len(going), 1 + draws, steps)).reshape(3, -1)
    owners, labels = known[going[which]], pl.Series(flat[:, 5]).fill_nan(None).cast(pl.Int64)
    columns = {
        "track": given.ids.gather(owners),
        "draw": pl.Series(draw).replace(0, None),
        "destination": pl.Series(traffic.names).gather(labels),
        "time": later(
            given.times.gather(given.rows.lasts[owners]), (flat[:, 3] * duration).round(3)
        ),
        **coordinates(traffic.restore(flat[:, :3]), traffic.geographic),
        "radius_m": flat[:, 4] * length,
    }
    return pl.DataFrame(columns, nan_to_null=True)
