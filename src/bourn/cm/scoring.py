"""The posterior over destinations and arrival times, from states of the free filter."""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from bourn.cm.kernels.score import Queries, Scores, score_layout, score_queries, score_thread
from bourn.cm.reach import Reach, reach
from bourn.core.arrays import Array, frozen
from bourn.core.cards import Card, Split
from bourn.core.jit import spread
from bourn.gaussian.kernels.conditioning import LOG_2PI
from bourn.gaussian.kernels.flow import Flow
from bourn.gaussian.kernels.plan import System
from bourn.gaussian.passes import Factored

Meaning: TypeAlias = Literal["marginal", "joint", "pseudo"]
COMPONENTS = 1 << 18  # how many to score at a time: enough to fill the cores, in a few megabytes
_ROLES: Any = "updated", "written", "written"  # of the scores, on a GPU


class Goals(NamedTuple):
    """The candidates, for one of c channels. A leading 1 serves all queries."""

    selector: Array  # (p, n)
    places: Array  # (queries or 1, destinations, p, c)
    spreads: Array  # (queries or 1, destinations, p, p)
    arrivals: Array  # (queries or 1, arrivals)
    log_prior: Array  # (queries or 1, arrivals, destinations)
    meaning: Meaning
    card: Card | None = None  # on which they are scored, if not on the CPU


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
    (p, n), size = goals.selector.shape, states.mean.shape[-1]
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

    return _run(goals, states, loading, offset, ahead.C, divisor, log_weight, moments)


def _run(
    goals: Goals,
    states: Factored,
    loading: Array,
    offset: Array,
    C: Array,
    divisor: Array,
    log_weight: Array,
    moments: bool,
) -> Scores:
    (count, c, n), p = states.mean.shape, len(goals.selector)
    arrays = *states, loading, offset, C, divisor, goals.places, goals.spreads
    queries, layout = Queries(*map(frozen, arrays)), score_layout(n, p, c)
    shape = count * moments, *log_weight.shape[1:]
    out = Scores(log_weight, np.zeros((*shape, c, n)), np.zeros((*shape, n, n)))
    if goals.card:
        inputs = Queries._make(Split(a, "row") if len(a) == count else a for a in queries)
        outputs = Scores._make(Split(a, "row", role) for a, role in zip(out, _ROLES, strict=True))
        goals.card.spread(score_thread, layout, np.arange(count + 1), inputs, outputs)
        return out
    spread(
        lambda first, last: score_queries(layout, layout.allocate(), queries, out, first, last),
        np.full(count, 20.0 * log_weight[0].size * (n + p) ** 2),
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
    # Divide by the score that each destination gets before any data.
    count, n = len(cov), len(system.initial_mean)
    blank = Factored(*(np.zeros((count, *shape)) for shape in ((c, n), (n, n), (n,), (n,))))
    loading, offset = np.zeros((*cov.shape[:2], n, 2 * p)), np.tile(centre.mT, 2)
    before = np.zeros((*cov.shape[:2], goals.places.shape[1]))
    _run(goals, blank, loading, offset, cov, nothing, before, False)
    return centre, nothing, np.where(before > -np.inf, -before, -np.inf)


def _log_volume(cov: Array) -> Array:
    """The log determinant; minus infinity where the covariance is singular to rounding."""
    with np.errstate(divide="ignore"):
        most = np.log(np.diagonal(cov, axis1=-2, axis2=-1)).sum(axis=-1)
    sign, volume = np.linalg.slogdet(cov)
    return np.where((sign > 0) & (volume > most - 15.0 * cov.shape[-1]), volume, -np.inf)


def normalise(log_weight: Array) -> tuple[Array, Array]:
    """Probabilities over the last two axes, and the log of the total, which may be -inf."""
    top = log_weight.max(axis=(-2, -1), keepdims=True)
    weight = np.exp(log_weight - np.where(np.isfinite(top), top, 0.0))
    total = np.maximum(weight.sum(axis=(-2, -1), keepdims=True), 1.0)
    return weight / total, (top + np.log(total))[..., 0, 0]


def mixture(probability: Array, scores: Scores) -> tuple[Array, Array, Array]:
    """Each query's z, channels interleaved: its mean, its finite covariance, and which are flat."""
    count, _, _, c, n = scores.mu.shape
    weight = probability.reshape(count, 1, -1)
    mu, S = scores.mu.mT.reshape(count, -1, n * c), scores.S.reshape(count, -1, n * n)
    flat = np.isinf(S)
    unknown = np.any(flat[..., :: n + 1], axis=1)
    within = (weight @ np.where(flat, 0.0, S)).reshape(count, n, n)
    mean = weight @ mu
    cov = (mu - mean).mT @ ((mu - mean) * weight.mT)
    for a in range(c):
        cov[:, a::c, a::c] += within
    return mean[:, 0], cov, np.repeat(unknown, c, axis=1)
