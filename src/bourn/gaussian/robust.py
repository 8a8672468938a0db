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
_STRAINED, _LOOSE = 2.0, 1e6  # scales of the process noise: a manoeuvre, and one with no limit


class Weighed(NamedTuple):
    problem: Problem  # with its scales
    wild: Array
    penalty: Array  # added to each series' Gaussian log-likelihood, gives a bound on the true one

    @property
    def weights(self) -> Array:
        """What each observation counts for; about 1 for an ordinary one."""
        assert self.problem.scales is not None
        return 1 / self.problem.scales[:, 0]


def blank(problem: Problem) -> Weighing:
    rows = problem.rows.total
    flags = np.zeros(rows, bool), np.zeros(rows, bool)
    return Weighing(np.ones((rows, 2)), np.zeros((rows, 2)), *flags, np.zeros(len(problem.rows)))


def weigh_forwards(problem: Problem, tails: Tails) -> Weighed:
    """Scales that depend only on the data so far."""
    weighing, inputs = blank(problem), problem.for_kernels
    passes.drive(
        problem,
        kalman_layout(*problem.sizes, True),
        weigh_online,
        lambda share: (*inputs, share, tails, weighing, passes.new_tape(problem, 1).records[0]),
    )
    scaled = problem.replace(scales=weighing.scales)
    return Weighed(scaled, weighing.wild, _penalty(problem, tails, weighing))


def weigh(problem: Problem, tails: Tails) -> tuple[Weighed, Output]:
    """Scales that depend on all the data, and the smoother's output under them."""
    search, everything = _Search(problem, tails), np.arange(len(problem.rows))
    search.settle(everything, SCREEN, rounds=1)
    search.settle(everything, SENSOR)
    if tails.transition < math.inf:
        search.settle(everything, BOTH)
        search.retry_corners()
    search.acquit_long_runs()
    weighing = search.weighing
    return Weighed(search.problem, weighing.wild, _penalty(problem, tails, weighing)), search.out


class _Search:
    """The scales, and the smoother's output under them, as they are improved."""

    def __init__(self, problem: Problem, tails: Tails) -> None:
        self.tails, self.weighing, self.owners = tails, blank(problem), problem.rows.owners()
        self.problem = problem.replace(scales=self.weighing.scales)
        self.out = passes.allocate(problem, moments=True, effort=True)
        passes.run_smoother(self.problem, self.out)

    def settle(self, chosen: Array, stage: int, rounds: int = _MOST_ROUNDS) -> None:
        """Update the `chosen` series until each stops changing."""
        (system, _, data), layout = self.problem.for_kernels, misfit_layout(*self.problem.sizes)

        def arguments(share: Array) -> tuple[object, ...]:
            return system, data, self.out, share, self.tails, self.weighing, stage

        for _ in range(rounds):
            passes.drive(self.problem, layout, reweigh_series, arguments, chosen)
            passes.run_smoother(self.problem, self.out, chosen)
            chosen = chosen[self.weighing.change[chosen] > _SETTLED]
            if len(chosen) == 0:
                break

    def resettle(self, rows: Array) -> None:
        """After changing the scales of `rows`."""
        chosen = np.unique(self.owners[rows])
        passes.run_smoother(self.problem, self.out, chosen)
        self.settle(chosen, BOTH)

    def trust(self, rows: Array) -> None:
        self.weighing.trusted[rows], self.weighing.wild[rows] = True, False
        self.weighing.scales[rows, 0] = 1.0
        self.resettle(rows)

    def retry_corners(self) -> None:
        """A wild observation beside a manoeuvre may be its corner. Keep the likelier account."""
        weighing, starts = self.weighing, self.problem.rows.starts
        rows, lengths, _ = self.runs()
        rows = rows[lengths <= 2]
        near, owners = rows[:, None] + np.arange(-2, 4), self.owners[rows, None]
        near = near.clip(starts[owners], starts[owners + 1] - 1)
        strained = weighing.scales[near, 1].max(axis=1) > _STRAINED
        rows, near = rows[strained], near[strained]
        if len(rows) == 0:
            return

        def cost() -> Array:
            terms = (np.array(self.tails) + weighing.counts[near]) * np.log(weighing.scales[near])
            return np.asarray(terms.sum(axis=2).sum(axis=1, where=np.diff(near, prepend=-1) > 0))

        scales, before = weighing.scales[near], cost()
        self.trust(rows)
        worse = cost() > before
        weighing.trusted[rows[worse]], weighing.scales[near[worse]] = False, scales[worse]
        if worse.any():
            self.resettle(rows[worse])

    def acquit_long_runs(self) -> None:
        """Where very many observations in a row are wild, it is the model that is wrong."""
        while True:
            rows, lengths, at_an_end = self.runs()
            rows = rows[lengths > np.where(at_an_end, PATIENCE, _LONGEST_BURST)]
            if len(rows) == 0:
                return
            if self.tails.transition < math.inf:  # or the manoeuvre may settle on a wrong step
                self.weighing.scales[rows, 1] = _LOOSE
            self.trust(rows)

    def runs(self) -> tuple[Array, Array, Array]:
        """The wild rows, the length of the run that each is in, and if that ends its series."""
        seen = np.flatnonzero(self.weighing.counts[:, 0])
        wild, series = self.weighing.wild[seen], self.owners[seen]
        if not wild.any():
            return seen[:0], seen[:0], wild[:0]
        odd = wild | self.weighing.trusted[seen]  # a run that was acquitted can go on growing
        edge = np.r_[True, series[1:] != series[:-1], True]
        run = np.cumsum(edge[:-1] | np.r_[True, odd[1:] != odd[:-1]])
        at_an_end = np.bincount(run, edge[:-1] | edge[1:]) > 0
        return seen[wild], np.bincount(run)[run[wild]], at_an_end[run[wild]]


def _penalty(problem: Problem, tails: Tails, weighing: Weighing) -> Array:
    each = penalties(tails, weighing.scales, weighing.counts)
    return np.add.reduceat(each, problem.rows.starts[:-1])


def penalties(tails: Tails, scales: Array, noises: Array) -> Array:
    """What each row's scales cost in the variational lower bound, which holds for any scales."""
    total = np.zeros(len(scales))
    for dof, scale, counts in zip(tails, scales.T, noises.T, strict=True):
        if dof < math.inf:
            half = dof / 2
            shapes = [half + count / 2 for count in range(int(counts.max()) + 1)]
            constants = np.array([math.lgamma(a) - a * math.log(a) + a for a in shapes])
            total += constants[counts.astype(int)] - constants[0]
            total -= half * (np.log(scale) + 1 / scale - 1)
    return total
