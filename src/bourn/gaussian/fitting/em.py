"""Expectation-maximisation, with each step taken from the likelihood's gradient.

That gradient is the expected one of the complete data. So a covariance Q of T noises moves to
Q + 2 Q gradient Q / T, and the coefficients of a regression move by their complete information's
inverse times their gradient. An iteration takes first the coefficients and then the covariances,
each with an E-step of its own (Meng and Rubin, 1993).
"""

import math
from typing import Any

import numpy as np

from bourn.core import ascent
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.gaussian import passes
from bourn.gaussian.fitting.coordinates import Block
from bourn.gaussian.fitting.objective import Analytic, field_of
from bourn.gaussian.kernels.inverse import inverses
from bourn.gaussian.problem import Problem

_SETTLED = 1e-8  # what is left to gain
_REGRESSIONS = {
    "transition_cov": ("transition", "transition_offset", "control"),
    "observation_cov": ("observation", "observation_offset"),
    "initial_cov": ("initial_mean",),
}


class EM:
    def __init__(self, objective: Analytic, problem: Problem, model: Any) -> None:
        self._objective, self._problem, self._space = objective, problem, objective.space
        self._fields = {a.path: field_of(model, a.path) or "" for a in self._space.arguments}
        self._seen = ~np.isnan(problem.y)
        self._refuse_what_has_no_step(model)
        self._counts = {
            "transition_cov": self._process_noises(),
            "observation_cov": int(self._seen.any(axis=1).sum()),
            "initial_cov": len(problem.rows),
        }
        self._regressions = [
            noise for noise, own in _REGRESSIONS.items() if set(own) & set(self._fields.values())
        ]

    def _refuse_what_has_no_step(self, model: Any) -> None:
        stationary, continuous = model.initial == "stationary", model.matrices.continuous
        for argument in self._space.arguments:
            field, why = self._fields[argument.path], ""
            stack = getattr(model.matrices, field, ())
            if not field or (continuous and field in _REGRESSIONS["transition_cov"]):
                why = "in continuous time"
            elif stationary and field.startswith("transition"):
                why = "under a stationary start"
            elif argument.mask is None:
                why = "" if argument.is_cov else "by a factor"
            elif len(stack) > 1 and not field.startswith("initial"):
                why = "separately for each step"
            if why:
                raise InputError(f'EM cannot fit {argument.path} {why}; use method="ml"')
        entries = self._space.entries(self._space.values(self._space.start))
        for block in self._space.blocks:
            if block.places.size and inverses(entries[block.places])[1] < len(block.places):
                raise InputError(
                    f"{block.argument.path} starts singular, and EM would keep it so; start from "
                    'a positive definite one, free only its "scale", or use method="ml"'
                )

    def _process_noises(self) -> int:
        """A continuous step is a sum of as many noises as the drift has independent powers."""
        problem = self._problem
        follows = problem.rows.steps()[1:] > 0
        if problem.times is None:
            return int(follows.sum())
        drift, diffusion = problem.model.transition[0], problem.model.transition_cov[0]
        reached, powers = np.eye(len(drift))[:, diffusion.diagonal() > 0], []
        for _ in drift:
            powers.append(reached.ravel() / (abs(reached).max(initial=0) or 1))
            reached = drift @ reached
        moves = follows & (np.diff(problem.times) > 0)
        return int(moves.sum() * np.linalg.matrix_rank(np.array(powers)))

    def run(self, point: Array, most: int) -> tuple[Array, list[float]]:
        """The last point, and the log-likelihood at the start and after each iteration."""
        values, gain = self._space.values(point), math.inf
        value, slopes = self._objective.in_values(values)
        history = [value]
        while len(history) <= most:
            moved = values
            if self._regressions:
                moved = self._regress(values, slopes)
                if self._space.blocks:
                    slopes = self._objective.in_values(moved)[1]
            moved = self._respread(moved, slopes)
            value, slopes = self._objective.in_values(moved)
            if not value > history[-1]:  # only rounding is left
                break
            earlier, gain, values = gain, value - history[-1], moved
            history.append(value)
            if gain < _SETTLED * (1 - gain / earlier):
                break
        return self._space.point(values), history

    def _respread(self, values: Array, slopes: Array) -> Array:
        space, values = self._space, values.copy()
        entries, gathered = space.entries(values), space.gather(slopes)
        for block in space.blocks:
            count = self._counts[self._fields[block.argument.path]] * self._copies(block)
            if count == 0:
                continue
            if len(block.places) <= 1:
                (i,) = block.numbers
                values[i] = max(values[i] + 2 * values[i] ** 2 * gathered[i] / count, 0.0)
                continue
            cov = entries[block.places]
            moments = cov + 2 * cov @ slopes[block.places] @ cov / count
            if block.whole:
                values[block.numbers] = moments[np.tril_indices(len(cov))]
            else:
                values[block.numbers] = self._best_with_pattern(block, values, moments)
        return values

    def _copies(self, block: Block) -> int:
        """How many components of one noise share this variance."""
        value = block.argument.value
        if block.argument.name == "intensity" and value.ndim == 0:
            return int(np.count_nonzero(self._problem.model.transition_cov))
        if block.places.size:
            return 1
        return int(np.max(inverses(value)[1] if value.ndim > 1 else np.count_nonzero(value)))

    def _best_with_pattern(self, block: Block, values: Array, moments: Array) -> Array:
        """The M-step for a covariance with some entries fixed, which has no closed form."""
        space, trial = self._space, values.copy()

        def objective(own: Array) -> tuple[float, Array]:
            trial[block.numbers] = own
            entries = space.entries(trial)
            inverse, rank = inverses(cov := entries[block.places])
            if rank < len(cov):
                return -math.inf, own
            entries[:] = 0.0
            entries[block.places] = inverse @ (moments - cov) @ inverse
            value = -np.linalg.slogdet(cov)[1] - (inverse * moments).sum()
            return float(value), space.gather(entries)[block.numbers]

        start = ascent.visit(objective, values[block.numbers])
        return ascent.ascend(objective, start, [start.value], 100, 1e-14).point

    def _regress(self, values: Array, slopes: Array) -> Array:
        space, model = self._space, self._objective.likelihood.model.replace()
        problem = self._problem.replace(model=model, most_channels=1)
        out, moved, gathered = passes.run_smoother(problem), values.copy(), space.gather(slopes)
        if not np.isfinite(out.cov).all():
            raise InputError('the data do not identify every state, as EM needs; use method="ml"')
        for noise in self._regressions:
            widths = [math.prod(getattr(model, name).shape[2:]) for name in _REGRESSIONS[noise]]
            firsts = dict(zip(_REGRESSIONS[noise], np.cumsum([0, *widths]), strict=False))
            cells = []
            for argument in space.arguments:
                if (field := self._fields[argument.path]) in firsts:
                    assert argument.mask is not None
                    width = widths[_REGRESSIONS[noise].index(field)]
                    row, column = np.divmod(np.flatnonzero(argument.mask), width)
                    own = space.paths.index(argument.path) + np.arange(len(row))
                    cells.append([own, row, column + firsts[field]])
            numbers, rows, columns = np.concatenate(cells, axis=1)
            weights, moments = self._equation(noise, problem, out.mean[..., 0], out.cov, rows)
            information = np.einsum("kab,kij->aibj", weights, moments, optimize=True)
            information = information[rows[:, None], columns[:, None], rows, columns]
            moved[numbers] += inverses(information)[0] @ gathered[numbers]
        return moved

    def _equation(
        self, noise: str, problem: Problem, mean: Array, cov: Array, free_rows: Array
    ) -> tuple[Array, Array]:
        """For each use of the equation: its noise's precision, and its regressors' moments."""
        model, steps = problem.model, problem.rows.steps()
        if noise == "initial_cov":
            return _precision(noise, model.initial_cov[None], free_rows), np.full(
                (1, 1, 1), len(problem.rows)
            )
        inputs = [mean, np.ones((len(mean), 1))]
        if noise == "transition_cov":
            used = np.append(steps[1:] > 0, False)
            inputs += [] if problem.controls is None else [problem.controls]
            weights = _precision(noise, model.transition_cov, free_rows)
            weights = weights[steps[used]] if len(weights) > 1 else weights
        else:
            used, seen = np.asarray(self._seen.any(axis=1)), self._seen
            covs = problem.sensor_covs()
            if len(covs) > 1 or not seen[used].all():
                covs = np.where(seen[:, :, None] & seen[:, None], covs, 0.0)[used]
            weights = _precision(noise, covs, free_rows, seen[used] if len(covs) > 1 else True)
        regressors = np.hstack(inputs)[used]
        if len(weights) == 1:
            moments, cov = (regressors.T @ regressors)[None], cov[used].sum(axis=0)
        else:
            moments, cov = regressors[:, :, None] * regressors[:, None], cov[used]
        moments[:, : model.n, : model.n] += cov
        return weights, moments


def _precision(name: str, covs: Array, free_rows: Array, wanted: Any = True) -> Array:
    inverse, ranks = inverses(covs)
    noisy = covs.diagonal(0, 1, 2) > 0
    if (ranks < noisy.sum(axis=1)).any() or (wanted & ~noisy)[:, free_rows].any():
        raise InputError(f'EM cannot move a coefficient where {name} is singular; use method="ml"')
    return inverse
