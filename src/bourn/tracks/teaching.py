"""Cut the history into lessons, learn the weights from them, and calibrate the result."""

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import side_by_side
from bourn.routes import calibration
from bourn.routes.atlas import take
from bourn.routes.kernels.compare import FEATURES, Routes
from bourn.routes.kernels.follow import Sketch
from bourn.routes.network import Network
from bourn.routes.posterior import Posterior
from bourn.routes.training import Lessons, Truth, train
from bourn.tracks.groups import Spans
from bourn.tracks.history import History, positions, rows_at
from bourn.tracks.traffic import Traffic

_LESSONS, _STRAYS = 6000, 800
_APART = 0.1  # of the history's span: a lesson may not use the routes of up to so near in time
# Shares of the lessons, for what complete trips would never show. The track is first seen after it
# set out; or is resting after its arrival; or no route joins its origin to its destination; or a
# given destination has no history at all.
_MID_TRIP, _RESTING, _NEW_ROUTE, _NEW_PLACE = 0.15, 0.01, 0.02, 0.04


def teach(model: Traffic, history: History, fixes: Array) -> Traffic:
    """Two networks learn from a half of the history each, and are calibrated on the other half."""
    rng, routes, count = np.random.default_rng(0), model.atlas.routes, len(history.labels)
    size = min(_LESSONS, _LESSONS * 150 // (48 + len(model.names)))
    which = rng.permutation(np.resize(rng.permutation(count), size))
    sketch, clocks, truth = _cuts(model, history, fixes, which, rng)
    unknown = rng.random((size, len(model.names))) < _NEW_PLACE
    barred = _barred(routes, which, rng) | unknown[:, routes.labels]
    lessons = Lessons(sketch, model.atlas.candidates(sketch, clocks, barred), truth)
    popularity = lessons.found.features[:, -len(model.names) :, FEATURES.index("free_popularity")]
    popularity[unknown] = np.log(0.5 / model.recipe.arguments["trips"].mean())

    late, networks = _later_half(routes.labels), {}
    fold = late[which]

    def task(k: int) -> None:
        networks[k] = train(routes, lessons, np.flatnonzero(fold == k), count, seed=k)

    side_by_side(task, [(0,), (1,)])
    found = model.atlas.candidates(sketch, clocks, late == late[which, None])
    first, second = (networks[k](found.features)[0] for k in (0, 1))
    unseen = Posterior(routes, sketch, found, np.where(fold[:, None], first, second))
    some = slice(_STRAYS * (len(np.unique(history.labels)) > 1))
    hidden = (late == late[which[some], None]) | (routes.labels == truth.label[some, None])
    strays = model.atlas.candidates(Sketch(*take(sketch, some)), clocks[some], hidden)
    signs = calibration.signs(strays, truth.label[some])
    learned = calibration.calibrate(unseen, truth, late[which], signs)
    return model.replace(
        **Network.average([networks[0], networks[1]])._asdict(), **learned._asdict()
    )


def _later_half(labels: Array) -> Array:
    """Of the trips to each destination, which are in order of time."""
    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    ranks = np.empty(len(labels))
    ranks[order] = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.asarray(ranks + labels % 2 / 2 >= counts[labels] / 2 - 0.25)


def _barred(routes: Routes, which: Array, rng: np.random.Generator) -> Array:
    """For each lesson, the routes that it may not use."""
    reach = rng.uniform(0, _APART, (len(which), 1)) * np.ptp(routes.clocks)
    own = routes.clocks[which, None]
    barred = (own - reach < routes.clocks) & (routes.clocks < own + reach)
    barred[barred.mean(axis=1) > 0.6] = False
    barred[np.arange(len(which)), which] = True
    new = np.flatnonzero(rng.random(len(which)) < _NEW_ROUTE)
    near = np.linalg.norm(routes.nodes[:, 0] - routes.nodes[which[new], :1], axis=2) < 0.3
    barred[new] |= near & (routes.labels == routes.labels[which[new], None])
    return np.asarray(barred)


def _cuts(
    model: Traffic, history: History, fixes: Array, which: Array, rng: np.random.Generator
) -> tuple[Sketch, Array, Truth]:
    """The trips `which`, each at a random moment: as a tracker saw it, when, and what followed."""
    trips, duration, size = history.trips, model.rules.duration, len(which)
    shares, kind = rng.random((2, size))
    late, resting = np.flatnonzero(kind < _MID_TRIP), np.flatnonzero(kind > 1 - _RESTING)
    shares[resting] = 1.0
    rows = rows_at(trips, which, shares)
    now, wanted = trips.seconds[rows], rows.copy()
    # These two kinds are tracks of their own. One that rests has its last fix three more times.
    partial = Spans(rows_at(trips, which[late], shares[late] * rng.random(len(late))), rows[late])
    longer = Spans(trips.rows.starts[which[resting]], rows[resting] + 3)
    (again, owners), rest = (
        longer.members(),
        model.rules.dwell * duration * rng.uniform(0.5, 1, len(resting)),
    )
    waited = (again - rows[resting][owners]).clip(0)
    source = np.r_[: trips.rows.total, partial.members()[0], again - waited]
    series = trips.rows.resized(np.r_[trips.rows.lengths, partial.lengths, longer.lengths])
    seconds = trips.seconds[source]
    seconds[len(source) - len(again) :] += waited / 3 * rest[owners]
    wanted[np.r_[late, resting]] = series.lasts[len(trips.rows) :]
    sketch = model.sketch(series, seconds, model.metres(trips.points)[source], wanted)
    horizon = rng.lognormal(np.log(0.2), 0.7, size)
    left, later = (history.durations[which] - now) / duration, now + horizon * duration
    truth = Truth(history.labels[which], left, horizon, positions(trips, fixes, which, later))
    return sketch, trips.clocks(rows) + seconds[wanted] - now, truth
