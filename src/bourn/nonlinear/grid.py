"""The grid filter: a nonlinear model as a hidden Markov model whose states are cells.

One more state stands for all that lies beyond the grid, and no observation can come from it.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError, warn
from bourn.discrete.hmm import HMM
from bourn.gaussian.problem import Problem
from bourn.nonlinear.kernels.cloud import moments
from bourn.nonlinear.methods import MOST_CELLS, Grid, Particles
from bourn.nonlinear.particles.additive import Additive
from bourn.nonlinear.particles.cloud import Cloud
from bourn.nonlinear.preparing import Prepared

_MOST_ENTRIES = 2e8  # of a series' transitions, or of its log-likelihoods
_FINE = 0.4  # the least variance, in cells, that a grid sums to three digits
_EDGE = 1e-4  # of the probability
_REACH = 7.0  # standard deviations


class Cells:
    def __init__(self, model: Prepared, problem: Problem, method: Grid) -> None:
        n = model.base.n
        if n > 2 or len(method.axes) not in (0, n):
            raise InputError(f"a grid needs an axis for each of one or two states; there are {n}")
        self._problem, self._sampler = problem, Additive(model, False, problem)
        axes = method.axes or self._choose(model)
        self.points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, n)
        self._sides, self._periods = np.array([a[1] - a[0] for a in axes]), model.state_periods
        closed = [
            len(a) * side >= p * (1 - 1e-9) > 0
            for a, side, p in zip(axes, self._sides, self._periods, strict=True)
        ]
        if (np.array([np.ptp(a) for a in axes]) + self._sides / 2 > self._periods)[
            self._periods > 0
        ].any():
            raise InputError("the axis of an angle must stop a step short of a full turn")
        ends = (self.points == self.points[0]) | (self.points == self.points[-1])
        self._edge, self._doubt = np.append((ends & ~np.array(closed)).any(axis=1), True), ""

    def _load(self, series: int) -> Iterator[int]:
        rows = self._problem.rows
        for step, row in enumerate(range(*rows.starts[series : series + 2])):
            self._sampler.load(row, step, functools.partial(rows.where, row))
            yield row

    def _choose(self, model: Prepared) -> list[Array]:
        """To cover where a small cloud of particles goes, with two cells to its least spread."""
        problem, n, rows, settings = self._problem, model.base.n, self._problem.rows, set()
        mean, covs = np.empty((rows.total, n)), np.empty((2, rows.total, n, n))
        pilot = functools.partial(Additive, model, True, problem)
        for series, first in enumerate(rows.starts[:-1].tolist()):
            cloud = Cloud(pilot, Particles(500), np.random.default_rng(0))
            for row in self._load(series):
                cloud.advance(row, row - first, functools.partial(rows.where, row))
                cloud.moments(cloud.states, cloud.weights, mean[row], covs[0, row])
                self._sampler.log_moves(mean[row, None], mean[row, None])
                covs[1, row] = self._sampler.transition.cov
                settings |= {self._sampler.setting} if row > first else set()
        sd = np.sqrt(np.einsum("kii->ki", covs[0]))
        low, high = (mean - _REACH * sd).min(axis=0), (mean + _REACH * sd).max(axis=0)
        if not (high > low).all():
            raise InputError("a state that is known exactly cannot be put on a grid")
        periods, room = model.state_periods, _MOST_ENTRIES / rows.lengths.max()
        low, high = np.where(periods > 0, 0.0, low), np.where(periods > 0, periods, high)
        least = np.linalg.eigvalsh(covs / np.outer(high - low, high - low))[..., 0].min()
        cells = min(MOST_CELLS, (math.sqrt(room) if len(settings) > 1 else room) - 2)
        wanted = max(2 / math.sqrt(max(least, 1e-12)), 400 if n == 1 else 30)
        count = max(int(min(wanted, cells ** (1 / n) + 1e-9)), 3)
        return [
            np.linspace(a, b, count, endpoint=not p)
            for a, b, p in zip(low, high, periods, strict=True)
        ]

    def _is_coarse(self, cov: Array) -> Array:
        return np.asarray(
            np.linalg.eigvalsh(cov / np.outer(self._sides, self._sides))[..., 0] < _FINE
        )

    def _moves(self, parents: Array, row: int) -> Array:
        """From each parent, for the loaded row."""
        found = np.empty((len(parents), len(self.points) + 1))
        for first in range(0, len(parents), 256):
            logs = self._sampler.log_moves(parents[first : first + 256], self.points)
            found[first : first + 256, :-1] = np.exp(logs) * self._sides.prod()
        if self._is_coarse(self._sampler.transition.cov):
            raise InputError(
                f"the noise that leads to {self._problem.rows.where(row)} is narrower than the "
                f"grid's cells, of size {self._sides}; give a finer Grid, or use another method"
            )
        found[:, -1] = (1 - found[:, :-1].sum(axis=1)).clip(0)
        return np.asarray(found / found.sum(axis=1, keepdims=True))

    def chain(self, series: int) -> tuple[HMM, Array]:
        """The model of a series, and the log-likelihood of each state at each of its steps."""
        K, length = len(self.points) + 1, int(self._problem.rows.lengths[series])
        settings = [self._sampler.setting for _ in self._load(series)]
        varies = len(set(settings[1:])) > 1
        if length * K * (K if varies else 1) > _MOST_ENTRIES:
            raise InputError(
                f"{length:,} steps on {K - 1:,} cells are too many; use fewer of either"
            )
        logs, moves = np.zeros((length, K)), np.zeros((length - 1 if varies else 1, K, K))
        moves[:, :, -1] = 1.0
        for step, row in enumerate(self._load(series)):
            if step == 0:
                initial = self._moves(self.points[:1], row)[0]
            elif varies or step == 1:
                moves[step - 1, :-1] = self._moves(self.points, row)
            if not np.isnan(self._problem.y[row]).all():
                logs[step] = np.append(self._sampler.log_likelihoods(self.points), -np.inf)
        return HMM(initial, moves if varies else moves[0]), logs

    def moments(self, series: int, probability: Array) -> tuple[Array, Array]:
        """Warns, once, if the law reaches the edge of the grid or is too narrow for it."""
        (count, n), rows = self.points.shape, self._problem.rows
        mean, cov = np.empty((len(probability), n)), np.empty((len(probability), n, n))
        scratch = np.empty((n, count))
        for k, weights in enumerate(probability):
            moments(self.points, np.array(weights[:-1]), self._periods, scratch, mean[k], cov[k])
        for doubts, what in (
            (probability[:, self._edge].sum(axis=1) > _EDGE, "reaches the edge of the grid"),
            (self._is_coarse(np.nan_to_num(cov)), "is narrower than the grid's cells"),
        ):
            if doubts.any() and not self._doubt:
                self._doubt = rows.where(rows.starts[series] + int(doubts.argmax()))
                warn(f"the state's law {what} at {self._doubt}; give a wider or a finer Grid")
        return mean, cov

    def laws(self, verb: str) -> tuple[Array, Array, Array, Array]:
        """Flat means, covariances and probabilities; and each series' log-likelihood."""
        parts = []
        for series in range(len(self._problem.rows)):
            model, logs = self.chain(series)
            found = getattr(model, verb)(logs)
            law = self.moments(series, found.probability)
            parts.append((*law, found.probability[:, :-1], [found.log_likelihood]))
        mean, cov, probability, total = map(np.concatenate, zip(*parts, strict=True))
        return mean, cov, probability, total

    def paths(self, draws: int | None, rng: Any = None) -> Array:
        """(draws, rows, n); or with no `draws`, the one that is most probable."""
        parts = []
        for series in range(len(self._problem.rows)):
            model, logs = self.chain(series)
            self.moments(series, model.smooth(logs).probability)
            parts.append(
                model.sample_posterior(logs, draws, rng=rng)
                if draws
                else model.most_likely(logs).states[None]
            )
        return np.asarray(np.vstack([self.points, self.points[:1] * np.nan])[np.hstack(parts)])
