"""Conditionally Markov sequences: Markov, once their destination is known."""

import dataclasses
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bourn.cm.destination import carry, read_selector
from bourn.cm.kernels.induce import induce, induce_layout
from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.batch import Batch
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen
from bourn.core.gaussian import Gaussian
from bourn.core.results import Estimate, Forecast, Moments, Simulation
from bourn.core.series import observations
from bourn.gaussian import verbs
from bourn.gaussian.base import LinearModel
from bourn.gaussian.kernels.tails import Tails
from bourn.gaussian.matrices import Matrices, discretise
from bourn.gaussian.problem import Problem, pose

M = TypeVar("M", bound=Moments)


class CM(Frozen):
    """The states x[0], ..., x[N] on their way to a destination a, which x[N] reaches::

        x[k+1] = transition[k] x[k] + destination_gain[k] a + offset[k] + N(0, transition_cov[k])

    `endpoints` is the joint law of x[0] and a. Build one with `CM.induced`. The verbs are those of
    `LinearGaussian`, and a `y` with fewer than N + 1 rows is the beginning of the sequence.
    """

    steps: int
    transition: Array
    destination_gain: Array
    offset: Array
    transition_cov: Array
    endpoints: Gaussian
    matrices: Matrices  # of the Markov sequence (x[k], a)
    tails: Tails

    def __init__(self) -> None:
        raise InputError("build a CM model with CM.induced(model, steps=, endpoints=)")

    @classmethod
    def induced(
        cls,
        model: LinearModel,
        steps: int | None = None,
        *,
        endpoints: Gaussian,
        times: Any = None,
        selector: ArrayLike | None = None,
    ) -> Self:
        """Keep how `model` moves between given ends, and give the ends the law `endpoints`.

        That law is on the first state followed by the destination: the last state, what the model
        observes of it, or `selector` times it. A continuous-time model takes the N + 1 `times` of
        the states in place of `steps`. The model's own initial law plays no part.
        """
        markov = _discrete(model, steps, times)
        n, last = markov.n, (markov.horizon or 0) - 1
        if not isinstance(endpoints, Gaussian) or len(endpoints.mean) <= n:
            raise InputError(
                f"endpoints must be a bourn.Gaussian on the first state ({n} components) "
                "followed by the destination"
            )
        p = len(endpoints.mean) - n
        gains, G = np.empty((last, n + p + 1, n)), np.empty((last, n, n))
        stacks = markov.transition, markov.transition_cov, markov.transition_offset
        layout, inputs = induce_layout(n, p), (*stacks, read_selector(markov, p, selector))
        F, Q, offset, D = map(frozen, inputs)
        if not induce(layout, layout.allocate(), F, Q, offset, D, gains, G):
            raise InputError(
                f"the model's noise cannot reach every destination in {last} steps; "
                "take more steps, or a destination of fewer components"
            )
        G = G / 2 + G.mT / 2
        moving = markov.replace(
            transition=gains[:, :n].mT, transition_cov=G, transition_offset=gains[:, -1]
        )
        joint = carry(moving, p).replace(initial_mean=endpoints.mean, initial_cov=endpoints.cov)
        joint.transition[:, :n, n:] = gains[:, n:-1].mT
        self = cls.__new__(cls)
        self._set(
            steps=last,
            transition=frozen(joint.transition)[:, :n, :n],
            destination_gain=frozen(joint.transition)[:, :n, n:],
            offset=frozen(joint.transition_offset)[:, :n],
            transition_cov=frozen(joint.transition_cov)[:, :n, :n],
            endpoints=endpoints,
            matrices=joint,
            tails=model.tails,
        )
        return self

    def filter(self, y: Any, *, observation_cov: Any = None) -> Estimate:
        """Each state of `y`'s steps, given the observations up to it."""
        return self._states(verbs.filter(self._pose(y, observation_cov), self.tails))

    def smooth(self, y: Any, *, observation_cov: Any = None) -> Estimate:
        """All N + 1 states, given all the observations."""
        problem = self._pose(y, observation_cov)
        rows = problem.rows
        if (rows.lengths <= self.steps).any():
            missing = rows.resized(self.steps + 1 - rows.lengths)
            problem, _ = problem.with_rows(np.full(missing.total, self.steps), missing)
        return self._states(verbs.smooth(problem, self.tails))

    def log_likelihood(self, y: Any, *, observation_cov: Any = None) -> Any:
        """The log density of the observed values: a float, or one for each series of a batch."""
        return verbs.log_likelihood(self._pose(y, observation_cov), self.tails)

    def forecast(self, y: Any, steps: int = 1, *, observation_cov: Any = None) -> Forecast:
        """The laws of the next `steps` states and observations, which must not pass x[N]."""
        problem = self._pose(y, observation_cov, ahead=checks.count("steps", steps))
        at, asked = problem.next_steps(steps)
        found = verbs.forecast(*verbs.extend(problem, self.tails, at, asked), asked)
        return dataclasses.replace(found, states=self._states(found.states))

    def simulate(
        self, steps: int | None = None, *, rng: Any = None, series: int | None = None
    ) -> Simulation:
        """Draw all N + 1 states, or the first `steps`; or, with `series`, that many such paths."""
        steps = self.steps + 1 if steps is None else checks.count("steps", steps)
        lead = () if series is None else (checks.count("series", series),)
        blank = np.zeros((*lead, steps, self.matrices.m))
        drawn = verbs.simulate(self._pose(blank, None), self.tails, rng)
        return dataclasses.replace(drawn, states=drawn.states[..., : self.offset.shape[1]].copy())

    def _pose(self, y: Any, observation_cov: Any, ahead: int = 0) -> Problem:
        flat, rows = observations(y, self.matrices.m)
        if rows.lengths.max() + ahead > self.steps + 1:
            raise InputError(
                f"that makes {rows.lengths.max() + ahead} states, but the model reaches its "
                f"destination with state number {self.steps + 1}"
            )
        return pose(self.matrices, flat, rows, None, None, observation_cov)

    def _states(self, found: M) -> M:
        """Leave out the destination that was carried along."""
        n = self.offset.shape[1]

        def part(values: Any, index: Any) -> Any:
            if isinstance(values, Batch):
                return Batch.from_flat(values.values[index], values.offsets)
            return values[index]

        mean, cov = part(found.mean, np.s_[..., :n]), part(found.cov, np.s_[..., :n, :n])
        return dataclasses.replace(found, mean=mean, cov=cov)

    def __repr__(self) -> str:
        return f"<CM: {self.offset.shape[1]} states, {self.steps} steps to its destination>"


def _discrete(model: LinearModel, steps: int | None, times: Any) -> Matrices:
    """The model's matrices in discrete time, with the horizon set."""
    if not isinstance(model, LinearModel) or model.control is not None:
        raise InputError("model must be a LinearGaussian or ContinuousLinear with no control")
    if model.transition_dof is not None:
        raise InputError("a CM model needs Gaussian process noise; leave out transition_dof")
    markov = model.matrices
    if markov.continuous == (times is None) or markov.continuous != (steps is None):
        raise InputError("give times= for a continuous-time model, and steps= for a discrete one")
    if markov.continuous:
        moments, _ = observations(np.zeros(max(np.size(times), 2)), 1)[1].times(times)
        flow = markov.for_kernels(1)[1]
        assert flow is not None
        F, Q, integral = discretise(flow, np.diff(moments))
        return markov.replace(
            continuous=False,
            transition=F,
            transition_cov=Q,
            transition_offset=integral @ markov.transition_offset[0],
            horizon=len(moments),
        )
    horizon = checks.count("steps", steps) + 1
    if markov.horizon not in (None, horizon):
        raise InputError(
            f"steps is {steps}, but the model has {(markov.horizon or 0) - 1} transitions"
        )
    return markov.replace(horizon=horizon)
