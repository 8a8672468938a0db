"""Learn the network's weights by maximum likelihood on cuts of the past trips."""

from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.routes import network
from bourn.routes.atlas import take
from bourn.routes.kernels.compare import FEATURES, SOON, Candidates, Routes
from bourn.routes.kernels.follow import Sketch
from bourn.routes.network import Network
from bourn.routes.posterior import LEAST_SPREAD, PATH_DOF, Posterior, softmax

_STEPS, _BATCH, _RATE = 400, 64, 0.02
_PRIOR = 8.0  # the precision of the weights about their first values, in trips
_PATH = 0.5  # the weight of the position beside the destination and the arrival time


class Truth(NamedTuple):
    """What followed each cut."""

    label: Array
    left: Array
    horizon: Array
    position: Array  # at that horizon; of no meaning if the trip ended before


class Lessons(NamedTuple):
    sketch: Sketch
    found: Candidates
    truth: Truth

    def take(self, index: Array | slice) -> "Lessons":
        return Lessons(*(type(part)(*take(part, index)) for part in self))  # type: ignore[arg-type]


def train(routes: Routes, lessons: Lessons, usable: Array, trips: int, seed: int) -> Network:
    """Adam on the `usable` lessons, with a prior that matters less the more `trips` there are."""
    rng = np.random.default_rng(seed)
    weights, centre = Network.before_learning(rng), Network.before_learning()
    loose = np.where([name in ("route", "free_bridge") for name in FEATURES], 0.0, 0.3)
    priors = [_PRIOR / trips * share for share in (loose, 1.0, 1.0)]
    means, squares = ([np.zeros_like(layer) for layer in weights] for _ in range(2))
    for step in range(1, _STEPS + 1):
        sketch, found, truth = lessons.take(rng.choice(usable, _BATCH))
        outputs, hidden = weights(found.features)
        by_output = slopes(Posterior(routes, sketch, found, outputs), truth) / _BATCH
        rate = _RATE * (1 - step / _STEPS) * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        layers = weights, weights.slopes(found.features, hidden, by_output), centre, priors
        for layer, slope, first, prior, mean, square in zip(*layers, means, squares, strict=True):
            slope -= prior * (layer - first)
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            layer += rate * mean / (np.sqrt(square) + 1e-6)
    return weights


def slopes(posterior: Posterior, truth: Truth) -> Array:
    """Of the log-likelihood of the destination, and given it of the arrival time and position.

    The path is held fixed while the pace changes.
    """
    out, right = np.zeros(posterior.outputs.shape), posterior.found.labels == truth.label[:, None]
    votes, prior = posterior.votes * right, posterior.given_destination * right
    out[network.DESTINATION] = votes / votes.sum(axis=1, keepdims=True) - posterior.votes
    with np.errstate(divide="ignore"):
        log_prior = np.log(prior)

    spread = posterior.left_spread
    z = (np.log(truth.left + SOON)[:, None] - posterior.log_left) / spread
    share = softmax(log_prior - np.log(spread) - abs(z) - 2 * np.log1p(np.exp(-abs(z))))
    pull = np.tanh(z / 2)
    out[network.ROUTE] = share - prior
    out[network.PACE] = share * 0.2 * pull / spread
    out[network.PACE_SPREAD] = share * (z * pull - 1) * (1 - LEAST_SPREAD / spread) / 2

    mean, spread, terms = posterior.ahead(truth.horizon)
    miss, counted = (
        truth.position.T[..., None] - mean,
        _PATH * (truth.left > truth.horizon)[:, None],
    )
    square = np.einsum("aqc,aqc->qc", miss, miss) / spread**2
    share = softmax(
        log_prior - 2 * np.log(spread) - (PATH_DOF / 2 + 1) * np.log1p(square / PATH_DOF)
    )
    pull = (PATH_DOF + 2) / (PATH_DOF + square)
    out[network.ROUTE] += counted * (share - prior)
    share *= counted
    out[network.PATH_SPREAD] = (
        share * (square * pull - 2) * (1 - posterior.routes.noise / spread) / 2
    )
    out[network.GAINS :] = share * pull / spread**2 * np.einsum("aqc,kaqc->kqc", miss, terms)
    return out
