"""Student-t noise: find the scale of each step's noise, after which the model is Gaussian again.

The smoother's scales are a fixed point of variational Bayes. That has many fixed points, so the
order of the stages matters: isolated wild observations are found first, while the motion is still
held smooth, and only then may the process noise give way to a manoeuvre.
"""

import math
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.gaussian import passes
from bourn.gaussian.kernels.plan import Output, kalman_layout
from bourn.gaussian.kernels.tails import (
    BOTH,
    PATIENCE,
    SCREEN,
    SENSOR,
    Tails,
    Weighing,
    misfit_layout,
    reweigh_series,
    weigh_online,
)
from bourn.gaussian.problem import Problem

GAUSSIAN = Tails(math.inf, math.inf)
_LONGEST_BURST = 8  # wild observations in a row that can be set aside when good ones follow
_SETTLED = 0.02  # relative change of a scale
_MOST_ROUNDS = 40
_LOOSE = 1e6


class Weighed(NamedTuple):
    problem: Problem  # with its scales
    wild: Array
    penalty: Array  # added to each series' Gaussian log-likelihood, gives a bound on the true one

    @property
    def weights(self) -> Array:
        """What each observation counts for; about 1 for an ordinary one."""
        assert self.problem.scales is not None
        return 1 / self.problem.scales[:, 0]


def _blank(problem: Problem) -> Weighing:
    rows = problem.rows.total
    flags = np.zeros(rows, bool), np.zeros(rows, bool)
    return Weighing(np.ones((rows, 2)), np.zeros(rows), *flags, np.zeros(len(problem.rows)))


def weigh_forwards(problem: Problem, tails: Tails) -> Weighed:
    """Scales that depend only on the data so far."""
    weighing, inputs = _blank(problem), problem.for_kernels
    passes.drive(
        problem,
        kalman_layout(*problem.sizes, True),
        weigh_online,
        lambda share: (*inputs, share, tails, weighing, passes.new_tape(problem, 1)),
    )
    # The bound is for the process noise of full rank; each step after the first has some.
    ranks = np.full(problem.rows.total, float(problem.model.n))
    ranks[problem.rows.starts[:-1]] = 0.0
    scaled = problem.replace(scales=weighing.scales)
    return Weighed(scaled, weighing.wild, _penalty(problem, tails, weighing, ranks))


def weigh(problem: Problem, tails: Tails) -> tuple[Weighed, Output]:
    """Scales that depend on all the data, and the smoother's output under them."""
    weighing = _blank(problem)
    problem = problem.replace(scales=weighing.scales)
    (system, _, data), layout = problem.for_kernels, misfit_layout(*problem.sizes)
    out = passes.run_smoother(problem, passes.allocate(problem, moments=True, effort=True))

    def settle(chosen: Array, stage: int, rounds: int = _MOST_ROUNDS) -> None:
        for _ in range(rounds):
            passes.drive(
                problem,
                layout,
                reweigh_series,
                lambda share: (system, data, out, share, tails, weighing, stage),
                chosen,
            )
            passes.run_smoother(problem, out, chosen)
            chosen = chosen[weighing.change[chosen] > _SETTLED]
            if len(chosen) == 0:
                break

    everything, owners = np.arange(len(problem.rows)), problem.rows.owners()
    settle(everything, SCREEN, rounds=1)
    settle(everything, SENSOR)
    if tails.transition < math.inf:
        settle(everything, BOTH)
    while len(acquitted := _too_many(weighing, owners)):
        weighing.trusted[acquitted], weighing.wild[acquitted] = True, False
        weighing.scales[acquitted, 0] = 1.0
        if tails.transition < math.inf:  # start loose, or the manoeuvre may settle on a wrong step
            weighing.scales[acquitted, 1] = _LOOSE
        chosen = np.unique(owners[acquitted])
        passes.run_smoother(problem, out, chosen)
        settle(chosen, BOTH)
    penalty = _penalty(problem, tails, weighing, out.effort[:, 1])
    return Weighed(problem, weighing.wild, penalty), out


def _too_many(weighing: Weighing, owners: Array) -> Array:
    """The rows in runs of wild observations so long that the model must be what is wrong."""
    seen = np.flatnonzero(weighing.counts)
    wild, series = weighing.wild[seen], owners[seen]
    if not wild.any():
        return seen[:0]
    odd = wild | weighing.trusted[seen]  # a run that was acquitted can go on growing
    edge = np.r_[True, series[1:] != series[:-1], True]
    run = np.cumsum(edge[:-1] | np.r_[True, odd[1:] != odd[:-1]])
    at_an_end = np.bincount(run, edge[:-1] | edge[1:]) > 0
    too_long = np.bincount(run) > np.where(at_an_end, PATIENCE, _LONGEST_BURST)
    return np.asarray(seen[wild & too_long[run]])


def _penalty(problem: Problem, tails: Tails, weighing: Weighing, ranks: Array) -> Array:
    """What the scales cost in the variational lower bound, which holds for any scales."""
    total = np.zeros(problem.rows.total)
    for dof, scale, counts in zip(tails, weighing.scales.T, (weighing.counts, ranks), strict=True):
        if dof < math.inf:
            half = dof / 2
            shapes = [half + count / 2 for count in range(int(counts.max()) + 1)]
            constants = np.array([math.lgamma(a) - a * math.log(a) + a for a in shapes])
            total += constants[counts.astype(int)] - constants[0]
            total -= half * (np.log(scale) + 1 / scale - 1)
    return np.add.reduceat(total, problem.rows.starts[:-1])
