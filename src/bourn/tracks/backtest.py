"""How well the model would have done on the later of a user's own trips: `bourn evaluate`."""

import logging
from typing import Any, Literal, Unpack, overload

import numpy as np
import polars as pl

from bourn.core import progress
from bourn.core.arrays import Array
from bourn.routes.kernels.follow import Sketch
from bourn.tracks import durations, routing, space
from bourn.tracks.durations import Duration
from bourn.tracks.history import History, positions, read_history, require_enough, rows_at
from bourn.tracks.learning import learn
from bourn.tracks.outlook import Question
from bourn.tracks.reading import Reading
from bourn.tracks.traffic import Traffic

log = logging.getLogger("bourn")

_EARLIER, _MOST_SCORED = 0.7, 5000
_PROGRESS = 0.1, 0.3, 0.5, 0.7, 0.9
_FLOOR = 1e-4  # on a probability in the log loss


@overload
def evaluate(
    trips: Any, destinations: Any = ..., *, each: Literal[False] = ..., **options: Any
) -> pl.DataFrame: ...
@overload
def evaluate(
    trips: Any, destinations: Any = ..., *, each: Literal[True], **options: Any
) -> tuple[pl.DataFrame, pl.DataFrame]: ...
def evaluate(  # type: ignore[misc]
    trips: Any,
    destinations: Any = None,
    *,
    ahead: Duration | None = None,
    each: bool = False,
    **reading: Unpack[Reading],
) -> pl.DataFrame | tuple[pl.DataFrame, pl.DataFrame]:
    """Learn from the earlier 70% of the trips, and score the rest as they progress.

    There is a row for each method and stage. Positions are asked for `ahead`, by default a quarter
    of the median trip. With `each`, a second table follows, with a row for each prediction.
    docs/routes.md explains the columns.
    """
    asked = None if ahead is None else durations.seconds("ahead", ahead)
    history = read_history(trips, destinations, reading)
    began, count = history.trips.clocks(history.trips.rows.starts[:-1]), len(history.labels)
    split = int(_EARLIER * count)
    earlier = np.arange(split)
    if np.ptp(began) > np.median(history.durations):  # else each trip is on a clock of its own
        earlier = earlier[(began + history.durations)[:split] <= began[split]]
    require_enough(len(earlier), "the part of the history that ends before its last 30%")
    model = learn(history.take(earlier))
    later = history.take(np.unique(np.linspace(split, count - 1, _MOST_SCORED).astype(int)))
    horizon = asked or model.rules.duration / 4
    log.info(
        "Scored: %s later trips, with positions %.3g s ahead", f"{len(later.labels):,}", horizon
    )
    progress.begin("Scoring")
    scores = _scores(model, later, horizon)
    stages = pl.concat([scores, scores.with_columns(progress=pl.lit("all"))])
    table = stages.group_by("method", "progress").agg(pl.all().mean()).sort("method", "progress")
    return (table, scores) if each else table


def _scores(model: Traffic, history: History, horizon: float) -> pl.DataFrame:
    """A row for each method and query."""
    trips = history.trips
    which, stage = np.indices((len(history.labels), len(_PROGRESS))).reshape(2, -1)
    rows = rows_at(trips, which, np.take(_PROGRESS, stage))
    rows, metres = np.maximum(rows, trips.rows.starts[which] + 1), model.metres(trips.points)
    sketch, label = model.sketch(trips.rows, trips.seconds, metres, rows), history.labels[which]
    left = history.durations[which] - trips.seconds[rows]
    there = positions(trips, metres, which, trips.seconds[rows] + horizon)
    going = np.where(left > horizon, 1.0, np.nan)

    def common(method: str, best: Array, eta: Array, points: Array) -> dict[str, Any]:
        return {
            "method": method,
            "progress": [f"{_PROGRESS[k]:.0%}" for k in stage],
            "accuracy": (best == label) * 1.0,
            "eta_error_s": abs(eta - left),
            "path_error_m": space.apart(model.metres(points), there) * going,
        }

    found = routing.answer(model, sketch, trips.clocks(rows), Question(np.full(len(rows), horizon)))
    (eta, low, high), ahead = found.left[:, 0].T, found.positions["ahead"]
    own = common("bourn", found.best, eta, ahead[:, :2])
    own |= {
        "confidence": found.chance.max(axis=1),
        "log_loss": -np.log(found.chance[np.arange(len(rows)), label].clip(_FLOOR)),
        "false_alarms": found.extras["unusual"],
        "eta_cover": ((low <= left) & (left <= high)) * 1.0,
        "path_cover": (own["path_error_m"] <= ahead[:, 2]) * going,
    }
    plain = common("dead reckoning", *_dead_reckoning(model, sketch, horizon))
    return pl.concat([pl.DataFrame(c, nan_to_null=True) for c in (own, plain)], how="diagonal")


def _dead_reckoning(model: Traffic, sketch: Sketch, horizon: float) -> tuple[Array, Array, Array]:
    """Hold the velocity; and go to the destination most nearly ahead, at the trip's mean speed."""
    here, duration = sketch.points[:, 0], model.rules.duration
    ways = model.atlas.routes.places - here[:, None]
    distances = np.linalg.norm(ways, axis=2)
    best = (np.einsum("qga,qa->qg", ways, sketch.velocity) / (distances + 1e-9)).argmax(axis=1)
    speed = (sketch.travelled + 0.02) / (sketch.elapsed + 0.02)
    eta = distances[np.arange(len(best)), best] / speed * duration
    return best, eta, model.restore(here + sketch.velocity * horizon / duration)
