"""The verbs under the particle methods, as functions of a sampler and a problem."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.jit import in_order
from bourn.core.results import Forecast
from bourn.core.series import Rows
from bourn.gaussian.problem import Problem
from bourn.gaussian.verbs import including
from bourn.nonlinear.angles import Approximation, approximation, wrap
from bourn.nonlinear.kernels import cloud as kernels
from bourn.nonlinear.methods import Particles
from bourn.nonlinear.particles.cards import CardCloud
from bourn.nonlinear.particles.cloud import Cloud, Sampler, report, resample

Maker = Callable[[Problem], Sampler]

_MOST_BYTES = 8e9  # of a smoother's history
_TRIES = 2  # of Metropolis's rule, for each step back


def each_series(
    maker: Maker,
    problem: Problem,
    method: Particles,
    rng: Any,
    task: Callable[[Cloud, range], None],
) -> Array:
    """Call `task` with a new cloud and the rows of each series. Returns their log-likelihoods."""
    rows, rngs = problem.rows, checks.generator(rng).spawn(len(problem.rows))
    maker(problem)  # so that nothing is compiled on two threads

    def run(series: int) -> tuple[float, str | None]:
        if problem.card:
            cloud: Cloud = CardCloud(problem.card, maker(problem), method, rngs[series])
        else:
            cloud = Cloud(functools.partial(maker, problem), method, rngs[series])
        with np.errstate(all="ignore"):
            task(cloud, range(*rows.starts[series : series + 2]))
        return cloud.log_likelihood, cloud.collapse

    each = in_order if len(rows) > 1 and not problem.card else map
    totals, collapses = zip(*each(run, range(len(rows))), strict=True)
    report(list(collapses))
    return np.array(totals)


def forward(cloud: Cloud, own: range, rows: Rows) -> Iterator[int]:
    for step, row in enumerate(own):
        cloud.advance(row, step, functools.partial(rows.where, row))
        yield row


def backward(
    cloud: Cloud, own: range, rows: Rows, draws: int
) -> Iterator[tuple[int, Array, Array]]:
    """Filter, and then give each row from the last, its particles, and which of them are drawn.

    A path starts from its ancestor, and is offered others by their weights (Bunch and Godsill,
    2013). That keeps the smoothing law, at a cost that is linear in the particles.
    """
    count, rng, sampler = cloud.method.count, cloud.rng, cloud.sampler
    if (size := 8 * len(own) * count * (sampler.n + 2)) > _MOST_BYTES:
        raise InputError(
            f"smoothing {len(own):,} steps with {count:,} particles needs {size / 1e9:.0f} GB, "
            f"and the limit is {_MOST_BYTES / 1e9:.0f}; use fewer of either"
        )
    history = [
        (
            cloud.states.copy(),
            cloud.weights.copy(),
            None if cloud.parents is None else cloud.parents.copy(),
        )
        for _ in forward(cloud, own, rows)
    ]

    def offer(weights: Array) -> Array:
        found = np.empty(draws, np.int64)
        resample(weights, "stratified", rng, found)
        return rng.permutation(found)

    states, weights, parents = history.pop()
    chosen = offer(weights)
    for row in own[:0:-1]:
        yield row, states, chosen
        children, chosen = (
            states.take(chosen, axis=0),
            chosen if parents is None else parents[chosen],
        )
        states, weights, parents = history.pop()
        sampler.load(row, row - own.start, functools.partial(rows.where, row))
        held = sampler.log_transitions(states.take(chosen, axis=0), children)
        for _ in range(_TRIES):
            other = offer(weights)
            offered = sampler.log_transitions(states.take(other, axis=0), children)
            taken = offered > held - rng.standard_exponential(draws)
            chosen, held = np.where(taken, other, chosen), np.where(taken, offered, held)
    yield own.start, states, chosen


def estimate(
    maker: Maker, problem: Problem, method: Particles, rng: Any, smooth: bool, at: Any = None
) -> Approximation:
    wider, places, shown = including(problem, at)
    periods, rows = maker(wider).periods, wider.rows
    n = len(periods)
    mean, cov, sizes = np.empty((rows.total, n)), np.empty((rows.total, n, n)), np.empty(rows.total)

    def filtering(cloud: Cloud, own: range) -> None:
        for row in forward(cloud, own, rows):
            cloud.moments(cloud.states, cloud.weights, mean[row], cov[row])
            sizes[row] = cloud.effective_size

    def smoothing(cloud: Cloud, own: range) -> None:
        for row, states, chosen in backward(cloud, own, rows, method.count):
            weights = np.bincount(chosen, minlength=method.count).astype(float)
            cloud.moments(states, weights, mean[row], cov[row])
            sizes[row] = method.count**2 / (weights**2).sum()
            cloud.check(sizes[row], functools.partial(rows.where, row))

    total = each_series(maker, wider, method, rng, smoothing if smooth else filtering)
    found = mean[places], cov[places], total, periods
    return approximation(problem.rows, shown, *found, effective_size=sizes[places])


def log_likelihood(maker: Maker, problem: Problem, method: Particles, rng: Any) -> Any:
    def task(cloud: Cloud, own: range) -> None:
        for _ in forward(cloud, own, problem.rows):
            pass

    return problem.rows.per_series(each_series(maker, problem, method, rng, task))


def sample_posterior(
    maker: Maker, problem: Problem, method: Particles, draws: int, rng: Any
) -> Array:
    """Paths (draws, rows, n)."""
    paths = np.empty((draws, problem.rows.total, maker(problem).n))

    def task(cloud: Cloud, own: range) -> None:
        for row, states, chosen in backward(cloud, own, problem.rows, draws):
            paths[:, row] = states[chosen]

    each_series(maker, problem, method, rng, task)
    return paths


def forecast(
    maker: Maker, problem: Problem, method: Particles, rng: Any, places: Array, asked: Rows
) -> Forecast:
    """The laws at `places`, which are unobserved rows at the ends of the series."""
    sampler, wanted = maker(problem), {row: k for k, row in enumerate(places.tolist())}
    periods = sampler.periods, sampler.observation_periods
    laws = [(np.empty((len(places), k)), np.empty((len(places), k, k))) for k in map(len, periods)]

    def task(cloud: Cloud, own: range) -> None:
        for row in forward(cloud, own, problem.rows):
            if row in wanted:
                seen = cloud.sampler.observe(cloud.states, cloud.blocks[0][2])
                for values, own_periods, (mean, cov) in zip(
                    (cloud.states, seen), periods, laws, strict=True
                ):
                    k, scratch = wanted[row], np.empty((len(own_periods), len(values)))
                    kernels.moments(values, cloud.weights, own_periods, scratch, mean[k], cov[k])
                    wrap(mean[k], own_periods)

    each_series(maker, problem, method, rng, task)
    return Forecast.of(asked, *laws)
