"""Where tracks are going and when they will arrive, when there is no history to learn from.

Each track gets a bridge whose free motion is a correlated random walk on the scale of a whole trip.
Measured in that track's own speed and memory, it is the same model for every track. The constants
below are pure numbers; docs/tracks.md says how they were chosen.
"""

import functools
from typing import NamedTuple

import numpy as np

from bourn.cm import scoring
from bourn.cm.kernels.score import Scores
from bourn.core.arrays import Array
from bourn.core.cards import Card
from bourn.core.gaussian import Gaussian
from bourn.gaussian import motion
from bourn.gaussian.continuous import ContinuousLinear
from bourn.gaussian.matrices import Matrices, spread_channels
from bourn.gaussian.passes import Factored
from bourn.tracks.headway import Trips
from bourn.tracks.movement import Movement

ARRIVALS = 64  # arrival times for each track, evenly spaced in the logarithm of the time left
_DETOUR = 0.2  # how much longer than the straight line a trip is, unless its heading outlasts it
_DOUBT, _DOUBT_DOF = 0.3, 4.0  # the scale and tails of the logarithm of its duration
_MEMORY = 0.2, 10.0  # the least and most time for which a heading lasts, in typical trips
_TRUST = 0.6  # the power on the bridge's evidence: real routes bend more than a Gaussian allows


class Journeys(NamedTuple):
    """Some tracks and their candidates, with each trip's origin at (0, 0)."""

    places: Array  # (tracks, destinations, 2)
    radii: Array  # (tracks, destinations)
    log_prior: Array  # (destinations,)
    speed: Array  # (tracks,)
    memory: Array  # (tracks,), seconds
    detour: Array  # (tracks,): the median length of a trip over the straight distance
    under_way: Array  # (tracks,), boolean


class Posterior(NamedTuple):
    probability: Array  # (tracks, arrivals, destinations)
    arrival_given_destination: Array  # the same shape
    log_left: Array  # (tracks, arrivals): the logarithm of the seconds left
    scores: Scores
    nearness: Array  # (tracks, destinations): greater for a nearer one
    log_ratio: Array  # (tracks,): of the likelihood under the candidates to that under free motion


def usual_speed(trips: Trips, otherwise: float) -> float:
    """The median speed of the longer half of the trips."""
    moving = trips.take(trips.under_way)
    if not len(moving.length):
        return otherwise
    longer = moving.take(moving.length >= np.median(moving.length))
    return float(np.median(longer.length / longer.elapsed))


def plan(
    trips: Trips, places: Array, radii: Array, prior: Array, usual: float, movement: Movement
) -> Journeys:
    """`places` is (tracks, destinations, 2) on the plane, and `usual` the speed of the fleet."""
    places = places - trips.origin[:, None]
    under_way = trips.under_way
    distances = np.hypot(places[..., 0], places[..., 1])
    radii = np.maximum(np.where(np.isnan(radii), distances / 50, radii), movement.noise)
    # The length of a typical trip. Candidates far beyond the local ones must not set it, and the
    # nearest may be the place that the trip began from.
    ranked = np.sort(np.maximum(distances, radii))
    local = np.maximum(ranked[:, :2].max(axis=1), trips.length)
    typical = np.median(ranked, axis=1).clip(trips.length / 2, 10 * local)
    # A track's own speed takes over from the fleet's as its trip goes on.
    own = np.divide(trips.length, trips.elapsed, out=np.full(len(places), usual), where=under_way)
    speed = usual * (own / usual) ** (trips.elapsed / (trips.elapsed + typical / usual))
    memory = np.clip(speed**2 / movement.intensity, *np.multiply.outer(_MEMORY, typical / speed))
    detour = 1 + _DETOUR * np.minimum(typical / (speed * memory), 1.0)
    with np.errstate(divide="ignore"):
        return Journeys(places, radii, np.log(prior), speed, memory, detour, under_way)


@functools.cache
def _free_motion() -> Matrices:
    wander = motion.integrated_ornstein_uhlenbeck(1, 1.0, timescale=1.0)
    return ContinuousLinear(wander, 1.0, Gaussian([0, 0], np.diag([0, 0.5]))).matrices


def posterior(
    journeys: Journeys, states: Factored, elapsed: Array, *, moments: bool, card: Card | None = None
) -> Posterior:
    """Given each track's state, about its origin, and that its trip has lasted `elapsed` so far."""
    places, radii, _, speed, memory, detour, under_way = journeys
    whole, left = (
        np.maximum(np.linalg.norm(places - start, axis=-1), radii) / speed[:, None]
        for start in (0.0, states.mean[:, None, :, 0])
    )
    longest = np.maximum(whole, left).max(axis=1)
    log_left = np.linspace(np.log(left.min(axis=1) / 20), np.log(longest * 12), ARRIVALS, axis=1)
    duration = elapsed[:, None] + np.exp(log_left)

    lateness = (np.log(duration)[..., None] - np.log(detour[:, None] * whole)[:, None]) / _DOUBT
    log_prior = -(_DOUBT_DOF + 1) / 2 * np.log1p(lateness**2 / _DOUBT_DOF)
    log_prior += (log_left - np.log(duration))[..., None]  # each cell's width in log(duration)
    # A trip under way could have been seen at any of its moments, so each has chance 1 / duration.
    log_prior -= (np.log(duration) * under_way[:, None])[..., None]

    length = speed * memory
    units = np.stack([length, speed], axis=-1)[:, None]
    system, flow = _free_motion().for_kernels(1)
    goals = scoring.Goals(
        np.eye(1, 2),
        (places / length[:, None, None])[:, :, None],
        ((radii / length[:, None]) ** 2)[..., None, None],
        duration / memory[:, None],
        np.zeros((1, *log_prior.shape[1:])),
        "pseudo",
        card,
    )
    scores = scoring.score(
        system._replace(initial_mean=np.zeros((2, 2))),
        flow,
        goals,
        states._replace(mean=states.mean / units, U=states.U / units),
        elapsed / memory,
        np.zeros(len(places)),
        moments=moments,
    )
    # With no headway, a track says nothing about where it is going, or when.
    log_weight = log_prior + np.where(under_way[:, None, None], _TRUST * scores.log_weight, 0.0)
    timing, evidence = scoring.normalise(log_weight.mT[..., None])
    chance, _ = scoring.normalise((journeys.log_prior + evidence * under_way[:, None])[:, None])
    timing = timing[..., 0].mT
    gain = evidence - scoring.normalise(log_prior.mT[..., None])[1]
    _, log_ratio = scoring.normalise((journeys.log_prior + gain)[:, None])
    return Posterior(timing * chance, timing, log_left, scores, -left, log_ratio)


def time_left(weights: Array, log_left: Array) -> list[Array]:
    """The median and the 90% interval in seconds, from weights (tracks, arrivals, cases)."""
    total = np.cumsum(weights, axis=1)
    width = (log_left[:, 1] - log_left[:, 0])[:, None]
    answers = []
    for level in 0.5, 0.05, 0.95:
        wanted = level * total[:, -1:]
        cell = (total < wanted).sum(axis=1, keepdims=True)
        inside, upto = (np.take_along_axis(a, cell, axis=1)[:, 0] for a in (weights, total))
        cells = cell[:, 0] + 0.5 - (upto - wanted[:, 0]) / inside
        answers.append(np.exp(log_left[:, :1] + cells * width))
    return answers


def position(found: Posterior, states: Factored) -> tuple[Array, Array]:
    """The mean and covariance of the position, once the candidates have pulled on it."""
    mu, S, _ = scoring.mixture(found.probability, found.scores)
    U = spread_channels(states.U[..., :1], 2)
    return states.mean[..., 0] + (mu[:, None] @ U)[:, 0], U.mT @ S @ U
