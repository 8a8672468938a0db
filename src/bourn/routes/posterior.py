"""One posterior over destination, arrival time and path: a mixture over the candidates.

A candidate is a route, or a straight line, to a destination. The time left is log-logistic. The
track covers the rest of the route in that time, plus a deviation that starts from its present
offset and excess velocity, and is pinned to zero at the destination.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bourn.cm.model import CM
from bourn.core.arrays import Array
from bourn.core.gaussian import Gaussian
from bourn.gaussian import motion
from bourn.gaussian.continuous import ContinuousLinear
from bourn.routes import network
from bourn.routes.atlas import take
from bourn.routes.kernels.compare import SOON, Candidates, Routes, project
from bourn.routes.kernels.follow import Sketch

PATH_DOF = 4.0
LEAST_SPREAD = 0.02  # of the pace: however well the past trips agreed, conditions change
_MEMORIES = 1 / 16, 1 / 3  # for how long the two parts of an excess velocity last


class Ahead(NamedTuple):
    """Each candidate's law of the position. Points are (3, queries, candidates)."""

    mean: Array
    spread: Array  # the scale of a Student-t on each axis
    terms: Array  # (4, 3, ...): what each gain multiplies


def logistic(z: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(z / 2))


def softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Posterior:
    routes: Routes
    sketch: Sketch
    found: Candidates
    outputs: Array

    @functools.cached_property
    def _cells(self) -> Array:
        """Each candidate's place in a flattened table (queries, destinations)."""
        labels = self.found.labels
        return np.asarray(
            labels.clip(0) + len(self.routes.places) * np.arange(len(labels))[:, None]
        )

    def by_destination(self, values: Array) -> Array:
        return np.bincount(self._cells.ravel(), values.ravel()).reshape(len(values), -1)

    def of_destination(self, table: Array) -> Array:
        return np.asarray(table.ravel()[self._cells])

    def _weights(self, output: int) -> Array:
        scores = self.outputs[output].astype(float)
        scores = np.maximum(scores - scores.max(axis=1, keepdims=True), -300.0)
        return np.asarray(np.exp(scores) * (self.found.labels >= 0))

    @functools.cached_property
    def votes(self) -> Array:
        """Each candidate's share in the probability of its destination."""
        weights = self._weights(network.DESTINATION)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    @functools.cached_property
    def probability(self) -> Array:
        return self.by_destination(self.votes)

    @functools.cached_property
    def given_destination(self) -> Array:
        weights = self._weights(network.ROUTE)
        return np.asarray(weights / self.of_destination(self.by_destination(weights)))

    @functools.cached_property
    def weights(self) -> Array:
        return np.asarray(self.given_destination * self.of_destination(self.probability))

    @functools.cached_property
    def log_left(self) -> Array:
        """The median of the logarithm of the time left plus SOON."""
        return np.asarray(
            np.log(self.found.left + SOON) + 0.2 * self.outputs[network.PACE].clip(-15, 15)
        )

    @functools.cached_property
    def left_spread(self) -> Array:
        return np.asarray(
            np.exp(self.outputs[network.PACE_SPREAD].clip(-20, 4) / 2 - 1.8) + LEAST_SPREAD, float
        )

    def ended_by(self, time: Array) -> Array:
        """For each candidate, the chance that no more than `time` (queries,) is left."""
        return logistic((np.log(time + SOON)[:, None] - self.log_left) / self.left_spread)

    def time_left(self, level: float, *, each: bool = False) -> Array:
        """A quantile: over all the destinations (queries,), or given `each` of them."""
        weights = self.given_destination if each else self.weights
        found = _quantile(weights, self.log_left, self.left_spread, level, self if each else None)
        return np.asarray(np.maximum(found - SOON, 0.0))

    def ahead(self, time: Array, left: Array | None = None) -> Ahead:
        """After `time` (queries,), with `left` to go; by default, if the trip has not ended."""
        time = time[:, None]
        if left is None:
            left = np.maximum(np.exp(self.log_left), time * (1 + self.left_spread / 2))
        done, vectors = np.minimum(time / left, 1.0), np.empty((3, 3, *left.shape))
        project(self.routes.nodes, self.routes.places, self.sketch, self.found, left, done, vectors)
        (reached, offset, excess), rest = vectors, 1 - done
        drifts = [
            tau * (np.expm1(-left / tau) * done - np.expm1(-done * left / tau)) for tau in _MEMORIES
        ]
        terms = 0.3 * np.array([rest * offset, rest * done * offset, *(d * excess for d in drifts)])
        # Whatever the gains say, a path begins where the track is.
        offset = offset * rest * (0.5 + 0.5 * (fresh := np.exp(-64 * time)))
        terms[0] *= 1 - fresh
        mean = reached + offset + np.einsum("kqc,kaqc->aqc", self.outputs[network.GAINS :], terms)
        spread = np.exp(self.outputs[network.PATH_SPREAD].clip(-20, 10) / 2 - 2)
        spread = spread * (done * left) ** 0.75 * np.sqrt(1.1 - done) + self.routes.noise
        return Ahead(mean, spread, terms)

    def position(self, time: Array, *, or_arrived: bool = False) -> "Position":
        """After `time`: given that the trip has not ended, or else with its chance of having."""
        mean, spread, _ = self.ahead(time)
        # This is not 1 - ended_by, so that long after all hope the slowest candidates remain.
        going = -np.logaddexp(0, (np.log(time + SOON)[:, None] - self.log_left) / self.left_spread)
        if not or_arrived:
            with np.errstate(divide="ignore"):
                return Position(softmax(np.log(self.weights) + going), mean, spread)
        arrived = self.by_destination(self.weights * -np.expm1(going))
        places = np.broadcast_to(self.routes.places.T[:, None], (3, *arrived.shape))
        return Position(
            np.hstack([self.weights * np.exp(going), arrived]),
            np.concatenate([mean, places], axis=2),
            np.hstack([spread, np.broadcast_to(self.routes.radii / 2, arrived.shape)]),
        )

    def draw(self, draws: int, steps: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Whole trips, `draws` for each query: destinations, times (trips, steps) and points."""
        total = np.cumsum(self.weights, axis=1)
        queries = np.repeat(np.arange(len(total)), draws)
        picks = (total[queries] < rng.random((len(queries), 1)) * total[queries, -1:]).sum(axis=1)
        own = (queries[:, None], picks[:, None])
        chosen = Posterior(
            self.routes,
            Sketch(*take(self.sketch, queries)),
            Candidates(*(field[own] for field in self.found)),
            self.outputs[:, own[0], own[1]],
        )
        surprise = chosen.left_spread * rng.logistic(size=(len(queries), 1))
        left = np.maximum(np.exp(chosen.log_left + surprise) - SOON, SOON / 100)
        wobble = _unit_bridges(steps, 3 * len(queries), rng).reshape(steps, 3, -1, 1)
        wobble /= np.sqrt(rng.chisquare(PATH_DOF, left.shape) / PATH_DOF)
        shares, points = np.linspace(0, 1, steps), []
        for share, noise in zip(shares, wobble, strict=True):
            # The spread already covers the doubt about the pace, which so enters only gradually.
            pace = np.exp(chosen.log_left * (1 - share)) * left**share
            mean, spread, _ = chosen.ahead(share * left[:, 0], np.maximum(pace, share * left))
            points.append((mean + spread * noise)[..., 0].T)
        return chosen.found.labels[:, 0], left * shares, np.stack(points, axis=1)


def _unit_bridges(steps: int, count: int, rng: np.random.Generator) -> Array:
    """Smooth paths (steps, count) from zero to zero, with variance 1 but near their ends."""
    wander = ContinuousLinear(motion.integrated_ornstein_uhlenbeck(1, timescale=_MEMORIES[1]), 1)
    ends = Gaussian([0, 0], np.diag([0, _MEMORIES[1] / 2])), Gaussian(0, 0)
    bridge = CM.induced(wander, times=np.linspace(0, 1, steps), endpoints=ends)
    paths = bridge.simulate(rng=rng, series=count).states[..., 0].T
    sd = np.sqrt(bridge.prior().cov[:, :1, 0])
    return np.asarray(paths / np.maximum(sd, sd.max() / 4))


@dataclass(frozen=True, eq=False)
class Position:
    """A mixture of round laws."""

    weights: Array
    mean: Array
    spread: Array

    @functools.cached_property
    def centre(self) -> Array:
        """The point (queries, 3) of least expected distance, by Weiszfeld's iteration."""
        pulls, blur = self.weights, 2 * self.spread**2
        for _ in range(10):
            centre = np.einsum("qc,aqc->aq", pulls, self.mean) / pulls.sum(axis=1)
            pulls = self.weights / np.sqrt(self._squares(centre) + blur)
        return np.asarray(centre.T)

    def _squares(self, centre: Array) -> Array:
        away = self.mean - centre[..., None]
        return np.asarray(np.einsum("aqc,aqc->qc", away, away))

    @functools.cached_property
    def _distances(self) -> tuple[Array, Array]:
        """Each component's distance from the centre, taken as log-logistic."""
        median = np.sqrt(self._squares(self.centre.T) + 1.7 * self.spread**2)
        return np.log(median), 0.6 * self.spread / median + 0.01

    def within(self, radius: Array) -> Array:
        median, spread = self._distances
        return np.asarray(
            (self.weights * logistic((np.log(radius)[:, None] - median) / spread)).sum(axis=1)
        )

    def radius(self, level: Array | float) -> Array:
        return _quantile(self.weights, *self._distances, level, None)


def _quantile(
    weights: Array, median: Array, spread: Array, level: Array | float, groups: Posterior | None
) -> Array:
    """Of a mixture of log-logistic laws: of all the components, or of each destination's."""
    odds = np.log(level / (1 - level))
    own = median + spread * np.reshape(odds, (-1, 1))
    shape = (len(own), len(groups.routes.places) if groups else 1)
    low, high = (
        np.broadcast_to(end(own, axis=1, keepdims=True), shape) for end in (np.min, np.max)
    )
    weights, median, steep = (v.astype(np.float32) for v in (weights, median, 0.5 / spread))
    wanted, middle = np.reshape(2 * level - 1, (-1, 1)), (low + high) / 2
    for _ in range(16):
        trial = (groups.of_destination(middle) if groups else middle).astype(np.float32)
        parts = weights * np.tanh((trial - median) * steep)
        below = (
            groups.by_destination(parts) if groups else parts.sum(axis=1, keepdims=True)
        ) < wanted
        low, high = np.where(below, middle, low), np.where(below, high, middle)
        middle = (low + high) / 2
    return np.asarray(np.exp(middle if groups else middle[:, 0]))
