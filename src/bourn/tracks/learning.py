"""Learn the routes of the past: `bourn fit`."""

import logging
from typing import Any, Unpack

import numpy as np
import polars as pl

from bourn.core import progress
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.routes import calibration
from bourn.routes.atlas import MOST_ROUTES, NODES
from bourn.routes.network import Network
from bourn.tracks import space
from bourn.tracks.estimation import Fixed
from bourn.tracks.following import describe, follow
from bourn.tracks.history import History, positions, read_history, rows_at
from bourn.tracks.reading import Reading, Tracks
from bourn.tracks.teaching import teach
from bourn.tracks.traffic import Traffic

log = logging.getLogger("bourn")

MOST_DESTINATIONS = 1000
_MOST_FIXES = 1_000_000  # beyond a few hundred routes


def fit(trips: Any, destinations: Any = None, **reading: Unpack[Reading]) -> Traffic:
    """A model of the traffic, for `predict`, from complete trips or a raw log.

    Trips are labelled by a column `destination`. Without it, they are found from the stops.
    """
    return learn(read_history(trips, destinations, reading))


def learn(history: History) -> Traffic:
    if (count := len(history.places.names)) > MOST_DESTINATIONS:
        raise InputError(f"there are {count:,} destinations; the limit is {MOST_DESTINATIONS:,}")
    progress.begin("Laying out routes")
    counts, kept = np.bincount(history.labels, minlength=count), _thinned(history)
    model, fixes = _lay_out(kept, counts)
    model = _with_stops(model, kept.trips)
    progress.begin("Learning")
    model = teach(model, kept, fixes)
    log.info("Learned: %s routes from %s trips", f"{len(kept.labels):,}", f"{counts.sum():,}")
    return model


def _thinned(history: History) -> History:
    """Trips evenly spread through the history, with some for even the rarest destination."""
    count = len(history.labels)
    most = min(MOST_ROUTES, max(500, _MOST_FIXES * count // history.trips.rows.total))
    if count <= most:
        return history
    counts = np.bincount(history.labels)
    floor = min(10, most // (2 * int(np.count_nonzero(counts))) + 1)
    share = (most - np.minimum(counts, floor).sum()) / count
    quota = np.minimum(counts, floor + counts * max(share, 0.0)).astype(int)
    chosen = [
        np.flatnonzero(history.labels == g)[np.linspace(0, counts[g] - 1, quota[g]).astype(int)]
        for g in np.flatnonzero(counts)
    ]
    return history.take(np.sort(np.concatenate(chosen)))


def _lay_out(history: History, counts: Array) -> tuple[Traffic, Array]:
    """The model before it has learned, and the fixes in its space with the wild ones mended."""
    trips, places, geographic = history.trips, history.places, history.trips.geographic
    followed, everyone = follow(trips, Fixed()), np.arange(len(history.labels))
    describe(followed.fitted, int(followed.wild.sum()))
    smoothed = followed.plane.restore(np.arange(trips.rows.total), followed.smoothed.mean[:, 0])[0]
    clean, durations = space.embed(smoothed, geographic), history.durations
    nodes = positions(
        trips, clean, everyone[:, None], durations[:, None] * np.linspace(0, 1, NODES)
    )
    strides = np.linalg.norm(np.diff(nodes, axis=1), axis=2)
    length = float(np.median(strides.sum(axis=1)))
    centre, duration, moving = (
        nodes.mean(axis=(0, 1)),
        float(np.median(durations)),
        followed.movement,
    )
    if not length > moving.noise:
        raise InputError("most of the trips go nowhere; give trips that move, or a log to cut")
    speeds = strides / length * (NODES - 1) * duration / durations[:, None]
    gaps = np.diff(trips.seconds) / duration
    names = places.names if places.names.dtype.is_integer() else places.names.cast(pl.String)
    model = Traffic(
        tuple(names),
        geographic,
        centre=centre,
        rules=[
            length,
            duration,
            max(4 * moving.noise / length, 0.01),
            1e30,
            max(2, 3 * gaps.max()),
            2 * max(np.quantile(speeds, 0.999), 2),
        ],
        movement=[moving.noise, moving.intensity, 1 / moving.timescale, moving.speed],
        nodes=(nodes - centre) / length,
        durations=durations / duration,
        clocks=trips.clocks(trips.rows.starts[:-1]),
        labels=history.labels,
        places=(space.embed(places.points, geographic) - centre) / length,
        radii=np.maximum(places.radii, moving.noise) / length,
        trips=counts,
        **Network.before_learning()._asdict(),
        **calibration.NONE._asdict(),
    )
    fixes = np.where(followed.wild[:, None], clean - centre, model.metres(trips.points))
    return model, fixes / length


def _with_stops(model: Traffic, trips: Tracks) -> Traffic:
    """A track has stopped when it has rested longer than almost any trip ever pauses."""
    everyone = np.arange(len(trips.rows))[:, None]
    rows = rows_at(trips, everyone, np.linspace(0, 1, NODES))
    sketch = model.sketch(trips.rows, trips.seconds, model.metres(trips.points), rows.ravel())
    pauses = (sketch.rested * sketch.moved).reshape(rows.shape).max(axis=1)
    dwell = max(1.25 * float(np.quantile(pauses, 0.99)), 0.1)
    return model.replace(rules=model.rules._replace(dwell=dwell))
