"""The log-likelihood of fixed data, and its gradient, as functions of a model's matrices."""

import itertools
import math

import numpy as np

from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.jit import shares, side_by_side
from bourn.gaussian import passes
from bourn.gaussian.kernels import gradient
from bourn.gaussian.kernels.flow import Flow, expand, most_terms
from bourn.gaussian.kernels.plan import System
from bourn.gaussian.matrices import Matrices, settled
from bourn.gaussian.problem import Problem

_VECTORS = "transition_offset", "observation_offset", "initial_mean"


class Likelihood:
    """Write the matrices into `numbers`, call it, and read the gradient from `slopes`.

    Both hold the stacks of `Matrices` end to end. If the model is `stationary`, its initial law
    is made to follow from the rest.
    """

    def __init__(self, problem: Problem, *, stationary: bool) -> None:
        model = problem.model
        self._shapes = {name: getattr(model, name).shape for name in System._fields}
        ends = [0, *itertools.accumulate(map(math.prod, self._shapes.values()))]
        self.spans = dict(
            zip(self._shapes, itertools.starmap(slice, itertools.pairwise(ends)), strict=True)
        )
        self.numbers, self._stationary = self.flatten(model), stationary
        self.model = model.replace(**self.stacks(self.numbers))
        self._system = System(*map(frozen, self._for_kernels(self.numbers)))

        self._data = problem.replace(most_channels=1).data
        self._layout = gradient.gradient_layout(model.n, model.m)
        terms = most_terms(model.n) * model.continuous
        spans, size = shares(passes.costs(problem)), ends[-1] + terms * 3 * model.n**2 + 1
        self._sums, self._faults = np.zeros((len(spans), size)), np.zeros((len(spans), 2), np.int64)
        self.slopes, self._shares = self._sums[0, : ends[-1]], []
        for span, sums, fault in zip(spans, self._sums, self._faults, strict=True):
            series = sums[ends[-1] : -1].reshape(terms, 3 * model.n**2)
            out = gradient.Slopes(self._for_kernels(sums), series, sums[-1:], fault)
            chosen = np.arange(*span)
            steps = problem.rows.lengths[chosen].max()
            trace = np.empty((steps, gradient.trace_layout(model.n, model.m).size))
            self._shares.append((self._layout.allocate(), chosen, trace, out))

    def flatten(self, model: Matrices) -> Array:
        for name, shape in self._shapes.items():
            if getattr(model, name).shape != shape:
                raise ValueError(f"the shape of {name} changed with the parameters")
        return np.concatenate([getattr(model, name) for name in self._shapes], axis=None)

    def stacks(self, flat: Array) -> dict[str, Array]:
        return {name: flat[self.spans[name]].reshape(shape) for name, shape in self._shapes.items()}

    def _for_kernels(self, flat: Array) -> System:
        stacks = self.stacks(flat)
        stacks["control"] = stacks["control"][:, :, None]
        return System(**(stacks | {name: stacks[name][..., None] for name in _VECTORS}))

    def _flow(self) -> Flow | None:
        model = self.model
        return expand(model.transition[0], model.transition_cov[0]) if model.continuous else None

    def __call__(self, heed: float = 1.0) -> float:
        """The log-likelihood; minus infinity if there is none. See `differentiate` for `heed`."""
        try:
            if self._stationary:
                law = settled(self.model)
                self.model.initial_mean[:], self.model.initial_cov[:] = (
                    law.initial_mean,
                    law.initial_cov,
                )
            fixed = self._system, self._flow(), self._data
        except (InputError, np.linalg.LinAlgError):
            return -math.inf

        def task(memory: Array, chosen: Array, trace: Array, out: gradient.Slopes) -> None:
            gradient.differentiate(self._layout, memory, *fixed, chosen, trace, out, heed)

        self._sums.fill(0.0)
        side_by_side(task, self._shares)
        if np.count_nonzero(self._faults):
            self._faults.fill(0)
            return -math.inf
        if len(self._sums) > 1:
            self._sums[0] = self._sums.sum(axis=0)
        if fixed[1] is not None:
            self._through_series(fixed[1], self._shares[0][-1].series)
        if self._stationary:
            self._through_stationary_law()
        return float(self._sums[0, -1])

    def _through_series(self, flow: Flow, slopes: Array) -> None:
        """The adjoint of `expand`."""
        n, own = self.model.n, self.stacks(self.slopes)
        M, terms = self.model.transition[0] * flow.unit, flow.series.reshape(-1, 3, n, n)
        by_F, by_Q, by_M = np.zeros((3, n, n))
        for k in reversed(range(len(slopes))):
            Ft, Q, integral = slopes[k].reshape(3, n, n)
            by_F, by_Q = by_F / (k + 1), by_Q / (k + 2)
            if k < len(terms):
                by_M += by_F @ terms[k, 0] + 2 * by_Q @ terms[k, 1]
            half = M.T @ by_Q + Q / 2
            by_F, by_Q = M.T @ by_F + (Ft + integral / (k + 1)).T, half + half.T
        own["transition"][0], own["transition_cov"][0] = by_M * flow.unit, by_Q

    def _through_stationary_law(self) -> None:
        """The adjoint of `settled` is the law into which the transposed model settles."""
        model, own = self.model, self.stacks(self.slopes)
        adjoint = settled(
            model.replace(
                transition=model.transition[:1].mT,
                transition_cov=own["initial_cov"][None],
                transition_offset=own["initial_mean"][None],
            )
        )
        moved = model.initial_cov if model.continuous else model.transition[0] @ model.initial_cov
        own["transition"][0] += 2 * adjoint.initial_cov @ moved
        own["transition"][0] += np.outer(adjoint.initial_mean, model.initial_mean)
        own["transition_cov"][0] += adjoint.initial_cov
        own["transition_offset"][0] += adjoint.initial_mean
        own["initial_cov"][:] = own["initial_mean"][:] = 0.0
