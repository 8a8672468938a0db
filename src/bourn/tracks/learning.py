"""Learn the routes of the past: `bourn fit`."""

import logging
from typing import Any

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.jit import side_by_side
from bourn.routes import calibration
from bourn.routes.atlas import MOST_ROUTES, NODES, take
from bourn.routes.kernels.compare import Candidates
from bourn.routes.kernels.follow import Sketch
from bourn.routes.network import Network
from bourn.routes.posterior import Posterior
from bourn.routes.training import Lessons, Truth, train
from bourn.tracks import space
from bourn.tracks.estimation import Fixed
from bourn.tracks.following import follow
from bourn.tracks.groups import Spans
from bourn.tracks.history import History, read_history
from bourn.tracks.reading import Tracks
from bourn.tracks.traffic import Traffic

log = logging.getLogger("bourn")

MOST_DESTINATIONS = 1000
_MOST_FIXES = 1_000_000  # beyond a few hundred routes
_LESSONS, _STRAYS = 4000, 800
_MID_TRIP = 0.15  # the share of the lessons whose track is first seen after it set out
_APART = 0.1  # of the history's span: a lesson may not use the routes of up to so near in time


def fit(trips: Any, destinations: Any = None) -> Traffic:
    """A model of the traffic, for `predict`, from complete trips or a raw log.

    Trips are labelled by a column `destination`. Without it, they are found from the stops.
    """
    return learn(read_history(trips, destinations))


def learn(history: History) -> Traffic:
    if (count := len(history.places.names)) > MOST_DESTINATIONS:
        raise InputError(f"there are {count:,} destinations; the limit is {MOST_DESTINATIONS:,}")
    counts, kept = np.bincount(history.labels, minlength=count), _thinned(history)
    model, fixes = _lay_out(kept, counts)
    model = _with_stops(model, kept.trips)
    model = _trained(model, kept, fixes)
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


def positions(trips: Tracks, points: Array, which: Array, seconds: Array) -> Array:
    """`points`, a row for each fix, at those seconds into those trips; held at their ends."""
    spans = trips.seconds[trips.rows.lasts]
    began = np.cumsum(spans + 1) - spans
    clock, wanted = (
        trips.seconds + began[trips.rows.owners()],
        seconds.clip(0, spans[which]) + began[which],
    )
    return np.stack([np.interp(wanted, clock, column) for column in points.T], axis=-1)


def rows_at(trips: Tracks, which: Array, shares: Array) -> Array:
    """The latest rows of those trips, once those shares of their durations have passed."""
    index, seconds = (
        np.arange(trips.rows.total)[:, None],
        shares * trips.seconds[trips.rows.lasts[which]],
    )
    found = (positions(trips, index, which, seconds)[..., 0] + 1e-6).astype(int)
    return np.asarray(found.clip(trips.rows.starts[which], trips.rows.lasts[which]))


def _lay_out(history: History, counts: Array) -> tuple[Traffic, Array]:
    """The model before it has learned, and the fixes in its space with the wild ones mended."""
    trips, places, geographic = history.trips, history.places, history.trips.geographic
    followed, everyone = follow(trips, Fixed()), np.arange(len(history.labels))
    smoothed = followed.plane.restore(np.arange(trips.rows.total), followed.smoothed.mean[:, 0])[0]
    clean, durations = space.embed(smoothed, geographic), history.durations
    nodes = positions(
        trips, clean, everyone[:, None], durations[:, None] * np.linspace(0, 1, NODES)
    )
    length = float(np.median(np.linalg.norm(np.diff(nodes, axis=1), axis=2).sum(axis=1)))
    centre, duration, moving = (
        nodes.mean(axis=(0, 1)),
        float(np.median(durations)),
        followed.movement,
    )
    if not length > moving.noise:
        raise InputError("most of the trips go nowhere; give trips that move, or a log to cut")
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


def _trained(model: Traffic, history: History, fixes: Array) -> Traffic:
    """Two networks learn from half of the trips each, and each is calibrated on the other half."""
    rng, routes, count = np.random.default_rng(0), model.atlas.routes, len(history.labels)
    size = min(_LESSONS, _LESSONS * 200 // (48 + len(model.names)))
    which = rng.permutation(np.resize(rng.permutation(count), size))
    sketch, clocks, truth = _cuts(model, history, fixes, which, rng)
    reach = rng.uniform(0, _APART, size) * np.ptp(routes.clocks)
    barred = abs(routes.clocks - routes.clocks[which, None]) < reach[:, None]
    barred[barred.mean(axis=1) > 0.6] = False
    barred[np.arange(size), which] = True
    lessons = Lessons(sketch, model.atlas.candidates(sketch, clocks, barred), truth)

    fold, networks = rng.permutation(count)[which] % 2, {}

    def task(k: int) -> None:
        networks[k] = train(routes, lessons, np.flatnonzero(fold == k), count, seed=k)

    side_by_side(task, [(0,), (1,)])
    first, second = (networks[k](lessons.found.features)[0] for k in (0, 1))
    unseen = Posterior(routes, sketch, lessons.found, np.where(fold[:, None] == 0, second, first))
    some = slice(_STRAYS * (len(np.unique(history.labels)) > 1))
    hidden = barred[some] | (routes.labels == truth.label[some, None])
    strays: Candidates = model.atlas.candidates(Sketch(*take(sketch, some)), clocks[some], hidden)
    learned = calibration.calibrate(unseen, truth, calibration.signs(strays, truth.label[some]))
    return model.replace(
        **Network.average([networks[0], networks[1]])._asdict(), **learned._asdict()
    )


def _cuts(
    model: Traffic, history: History, fixes: Array, which: Array, rng: np.random.Generator
) -> tuple[Sketch, Array, Truth]:
    """The trips `which`, each at a random moment: as a tracker saw it, when, and what followed."""
    trips, duration, size = history.trips, model.rules.duration, len(which)
    shares = rng.uniform(0, 1.01, size)
    rows, late = rows_at(trips, which, shares), np.flatnonzero(rng.random(size) < _MID_TRIP)
    partial = Spans(rows_at(trips, which[late], shares[late] * rng.random(len(late))), rows[late])
    source, wanted = np.r_[: trips.rows.total, partial.members()[0]], rows.copy()
    series = trips.rows.resized(np.r_[trips.rows.lengths, partial.lengths])
    wanted[late] = series.lasts[len(trips.rows) :]
    sketch = model.sketch(series, trips.seconds[source], model.metres(trips.points)[source], wanted)
    now, horizon = trips.seconds[rows], rng.lognormal(np.log(0.2), 0.7, size)
    left, later = (history.durations[which] - now) / duration, now + horizon * duration
    truth = Truth(history.labels[which], left, horizon, positions(trips, fixes, which, later))
    return sketch, trips.clocks(rows), truth
