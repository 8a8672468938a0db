"""A `Bridge`'s posterior: the free model's, reweighted for each destination and arrival time."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bourn.cm import laws, scoring
from bourn.cm.kernels.score import Scores
from bourn.cm.scoring import Goals
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.gaussian import passes
from bourn.gaussian.kernels.plan import UNIDENTIFIED
from bourn.gaussian.matrices import spread_channels
from bourn.gaussian.passes import Factored
from bourn.gaussian.problem import Problem

if TYPE_CHECKING:
    from bourn.cm.bridge import Bridge


class Queries(NamedTuple):
    """Filtered states of the free model, at the times `now`, in series that `began` earlier."""

    states: Factored
    now: Array
    began: Array
    where: Callable[[int], str]  # a query, in words for a message


class Posterior(NamedTuple):
    """For each query: the components' probabilities, the law of z and that of the state."""

    probability: Array  # (queries, destinations, arrivals)
    log_ratio: Array  # to the free model's likelihood
    mu: Array
    S: Array
    flat: Array
    mean: Array
    cov: Array

    def ending(self) -> Array:
        """Given the last state the past is the free model's, so one backward pass from this law
        serves all the components."""
        variances = np.where(self.flat, np.inf, 0.0)
        return np.concatenate([self.mu[:, None], self.S, variances[:, None]], axis=1)


def ask(problem: Problem, rows: Array) -> tuple[Queries, Array]:
    """The queries at `rows`, and the free model's log-likelihood of each series."""
    states, free = passes.factored(problem, rows)
    moments, firsts = problem.moments, problem.rows.starts[problem.rows.owners()[rows]]
    return Queries(
        states, moments[rows], moments[firsts], lambda k: problem.rows.where(rows[k])
    ), free


def _score(
    bridge: "Bridge", problem: Problem, queries: Queries
) -> Iterator[tuple[Factored, Scores, Array, Array]]:
    """A few queries at a time: their states and scores, and what `normalise` makes of those."""
    c, clock, (states, now, began, where) = problem.channels, problem.clock, queries
    arrivals = clock.read("arrivals", bridge.arrivals) if clock else bridge.arrivals
    with np.errstate(divide="ignore"):
        goals = Goals(
            bridge.selector[::c, ::c],
            np.array([[place.mean.reshape(-1, c) for place in bridge.destinations]]),
            np.array([[place.cov[::c, ::c] for place in bridge.destinations]]),
            arrivals[None],
            np.log(bridge.prior.T)[None],
            bridge.meaning,
            problem.card,
        )
    most = scoring.COMPONENTS * (16 if problem.card else 1)
    size = max(1, most // (bridge.prior.size * problem.sizes[0]))
    for part in (slice(k, k + size) for k in range(0, len(now), size)):
        some, model = states.take(part), bridge.model.matrices.for_kernels(c)
        scores = scoring.score(*model, goals, some, now[part], began[part])
        probability, log_ratio = scoring.normalise(scores.log_weight)
        if not np.isfinite(log_ratio).all():
            k = part.start + int(np.isfinite(log_ratio).argmin())
            when = f"time {now[k]:g}" if clock and not clock.origin else where(k)
            why = (
                "the model has no noise that leads there, or the prior rules out the arrivals left"
            )
            raise InputError(
                f"no destination can be reached from {when}: "
                f"{'add later arrivals' if now[k] >= arrivals.max() else why}"
            )
        yield some, scores, probability, log_ratio


def posterior(bridge: "Bridge", problem: Problem, queries: Queries) -> Posterior:
    n, parts = bridge.model.size, []
    for some, scores, probability, log_ratio in _score(bridge, problem, queries):
        mu, S, flat = scoring.mixture(probability, scores)
        U = spread_channels(some.U, problem.channels)[..., :n]
        mean = some.mean.mT.reshape(len(U), -1)[:, :n] + (mu[:, None] @ U)[:, 0]
        cov = U.mT @ S @ U
        unknown = (flat[..., None] & (U != 0)).any(axis=1)
        cov = np.where(unknown[..., None] & np.eye(n, dtype=bool), np.inf, cov / 2 + cov.mT / 2)
        parts.append((probability.mT, log_ratio, mu, S, flat, mean, cov))
    found = Posterior(*map(np.concatenate, zip(*parts, strict=True)))
    variances = np.einsum("kii->ki", found.cov)
    np.maximum(variances, 0.0, out=variances)  # rounding, where the value is zero
    return found


class Choice(NamedTuple):
    """Components (series, picks), with the law of each one's last z. There must be one channel."""

    destination: Array
    arrival: Array
    mu: Array
    S: Array


def choose(bridge: "Bridge", problem: Problem, pick: Callable[[Array], Array]) -> Choice:
    """`pick` takes a series' probabilities, flattened, and returns some of their positions."""
    chosen = []
    for _, scores, probability, _ in _score(bridge, problem, ask(problem, problem.rows.lasts)[0]):
        for mu, S, weights in zip(scores.mu, scores.S, probability, strict=True):
            index = np.unravel_index(pick(weights.ravel()), weights.shape)
            chosen.append((*index[::-1], mu[index][:, 0], S[index]))
    return Choice(*map(np.array, zip(*chosen, strict=True)))


def draw(
    bridge: "Bridge", problem: Problem, draws: int, rng: np.random.Generator
) -> tuple[Array, Choice]:
    """Paths (draws, rows, n), and the component that each came from."""
    choice = choose(bridge, problem, lambda weights: rng.choice(len(weights), draws, p=weights))
    if (unknown := np.isinf(choice.S).any(axis=(1, 2, 3))).any():
        where = problem.rows.where(problem.rows.lasts[unknown.argmax()])
        raise InputError(passes.FAULTS[UNIDENTIFIED].format(where))
    noise = laws.root(choice.S) @ rng.standard_normal((*choice.mu.shape, 1))
    paths = passes.draw_given(problem, draws, rng, choice.mu + noise[..., 0])
    return paths[..., : bridge.model.size], choice
