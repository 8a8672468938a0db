"""The posterior over destinations and arrival times, from states of the free filter."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from bourn.cm.kernels.score import Queries, Scores, score_layout, score_queries
from bourn.cm.reach import Reach, reach
from bourn.core.arrays import Array, frozen
from bourn.core.jit import spread
from bourn.gaussian.kernels.conditioning import LOG_2PI
from bourn.gaussian.kernels.flow import Flow
from bourn.gaussian.kernels.plan import System
from bourn.gaussian.passes import Factored

Meaning: TypeAlias = Literal["marginal", "joint", "pseudo"]
COMPONENTS = 1 << 18  # how many to score at a time: enough to fill the cores, in a few megabytes


class Goals(NamedTuple):
    """The candidates, for one of c channels. A leading 1 serves all queries."""

    selector: Array  # (p, n)
    places: Array  # (queries or 1, destinations, p, c)
    spreads: Array  # (destinations, p, p)
    arrivals: Array  # (queries or 1, arrivals)
    log_prior: Array  # (queries or 1, arrivals, destinations)
    meaning: Meaning


def score(
    system: System,
    flow: Flow | None,
    goals: Goals,
    states: Factored,
    now: Array,
    began: Array,
    *,
    moments: bool = True,
) -> Scores:
    """Each component's log prior plus its log-likelihood ratio to the free model.

    The queries' states are at the times `now`, in series that started at `began`. Under the joint
    meaning they must hold a copy of the first state after the current one.
    """
    (p, n), (count, c, size) = goals.selector.shape, states.mean.shape
    ahead = reach(system, flow, goals.selector, now, goals.arrivals)
    whole = reach(system, flow, goals.selector, began, goals.arrivals)
    loading = np.zeros((*ahead.C.shape[:2], size, 2 * p))
    loading[..., :n, :p] = loading[..., :n, p:] = ahead.Phi.mT
    if goals.meaning == "joint":
        loading[..., n:, p:] = -whole.Phi.mT
    centre, divisor, constant = _normaliser(system, goals, whole)
    offset = np.concatenate([ahead.offset.mT, (ahead.offset - centre).mT], axis=-1)
    under_way = (goals.arrivals >= now[:, None])[..., None]
    log_weight = np.where(under_way, goals.log_prior + constant, -np.inf)

    arrays = *states, loading, offset, ahead.C, divisor, goals.places, goals.spreads
    queries, layout = Queries(*map(frozen, arrays)), score_layout(size, p, c)
    shape = count * moments, *log_weight.shape[1:]
    out = Scores(log_weight, np.zeros((*shape, c, size)), np.zeros((*shape, size, size)))
    spread(
        lambda first, last: score_queries(layout, layout.allocate(), queries, out, first, last),
        np.full(count, 20.0 * log_weight[0].size * (size + p) ** 2),
    )
    return out


def _normaliser(system: System, goals: Goals, whole: Reach) -> tuple[Array, Array, Array]:
    """The mean and covariance of the law to divide by, and what else makes each model proper."""
    (p, _), c = goals.selector.shape, system.initial_mean.shape[1]
    nothing = np.empty((0, 0, p, p))
    if np.isinf(system.initial_cov).any():
        # The start is flat in the coordinates that the destination selects, and the rest keep
        # one measure for all arrival times. No other choice is free of the units.
        own = np.linalg.slogdet(goals.selector @ goals.selector.T)[1] / 2
        volume = np.linalg.slogdet(whole.Phi @ goals.selector.T)[1] - own
        return whole.offset, nothing, c * (volume + p * LOG_2PI / 2)[..., None]
    centre, cov = whole.offset, whole.C
    if goals.meaning != "joint":
        centre = centre + whole.Phi @ system.initial_mean
        cov = cov + whole.Phi @ system.initial_cov @ whole.Phi.mT
    if goals.meaning != "pseudo":
        return centre, cov, c * (_log_volume(cov) + p * LOG_2PI)[..., None]
    total, miss = cov[:, :, None] + goals.spreads, goals.places[:, None] - centre[:, :, None]
    volume = _log_volume(total)
    total[np.isinf(volume)] = np.eye(p)
    surprise = (miss * np.linalg.solve(total, miss)).sum(axis=(-2, -1))
    return centre, nothing, (surprise + c * (volume + p * LOG_2PI)) / 2


def _log_volume(cov: Array) -> Array:
    """The log determinant; minus infinity where the covariance is singular to rounding."""
    with np.errstate(divide="ignore"):
        most = np.log(np.diagonal(cov, axis1=-2, axis2=-1)).sum(axis=-1)
    if cov.shape[-1] == 1:
        return np.asarray(most)
    sign, volume = np.linalg.slogdet(cov)
    return np.where((sign > 0) & (volume > most - 15.0 * cov.shape[-1]), volume, -np.inf)


def normalise(log_weight: Array) -> tuple[Array, Array]:
    """Probabilities over the last two axes, and the log of the total, which may be -inf."""
    top = log_weight.max(axis=(-2, -1), keepdims=True)
    weight = np.exp(log_weight - np.where(np.isfinite(top), top, 0.0))
    total = np.maximum(weight.sum(axis=(-2, -1), keepdims=True), 1.0)
    return weight / total, (top + np.log(total))[..., 0, 0]


def mixture(probability: Array, scores: Scores) -> tuple[Array, Array, Array]:
    """The mean and finite covariance of each query's z, channels interleaved; and which are flat."""
    count, _, _, c, n = scores.mu.shape
    weight = probability.reshape(count, 1, -1)
    mu, S = scores.mu.mT.reshape(count, -1, n * c), scores.S.reshape(count, -1, n * n)
    flat = np.isinf(S)
    unknown = flat.any(axis=1)[:, :: n + 1]
    within = (weight @ np.where(flat, 0.0, S)).reshape(count, n, n)
    mean = weight @ mu
    cov = (mu - mean).mT @ ((mu - mean) * weight.mT)
    for a in range(c):
        cov[:, a::c, a::c] += within
    return mean[:, 0], cov, np.repeat(unknown, c, axis=1)
