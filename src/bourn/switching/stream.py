"""The interacting multiple model filter, one observation at a time."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import bound
from bourn.gaussian.problem import Problem
from bourn.nonlinear.angles import wrap
from bourn.nonlinear.preparing import Prepared, modes_of, raise_fault
from bourn.nonlinear.stream import Sensing
from bourn.switching import passes
from bourn.switching.kernels.imm import update
from bourn.switching.passes import Switched


class SwitchingStream(Sensing):
    """Call `update` with each observation, and then read what `filter` gives for that step.

    Memory does not grow, and a refused update changes nothing.
    """

    def __init__(self, model: Any, first: Prepared, pose: Callable[[Problem], Switched]) -> None:
        super().__init__(model, first.base)
        self._sensors, self._periods = np.zeros((2, first.form.sensors)), first.state_periods
        problem = self._problem.replace(sensors=self._sensors)
        switched = pose(problem)
        self._models, layout = switched.models, switched.layout
        self._out = passes.allocate(switched, moments=True)
        self._out.log_likelihood[0] = 0.0
        states = np.empty((len(self._models), layout.fields["state"].size))
        fixed = layout, layout.allocate(), passes.room(layout, "mode", len(self._models)), states

        def prepare(switched: Switched) -> Callable[[], int]:
            bends = modes_of(self._models, switched.problem, switched.rule)
            inputs = passes.inputs(switched, None if switched.is_linear else bends, 2)
            kind = layout, first.kind, switched.is_linear
            kernel = bound(update, kind, *fixed, *inputs, self._out, 0, False, keep=-2)
            return functools.partial(self._step, kernel, bends)

        self._advance = prepare(switched)
        self._advance_with_cov = prepare(pose(problem.replace(observation_cov=self._cov)))
        self._loaded: Any = None
        self._last: Any = None

    def _step(self, kernel: Callable[[int, bool], int], bends: Any) -> int:
        fault = kernel(self.steps, self._loaded is kernel)
        self._loaded, self._last = None if fault else kernel, bends
        return fault

    def _refuse(self, fault: int) -> NoReturn:
        raise_fault(self._models, self._last, fault, f"step {self.steps}")

    @property
    def mean(self) -> Array:
        """The mean (n,) of the latest state."""
        self._require_a_state()
        mean = self._out.mean[0, : len(self._periods), 0].copy()
        return wrap(mean, self._periods) if self.model._general[0].state_angles else mean

    @property
    def cov(self) -> Array:
        """Its covariance (n, n)."""
        self._require_a_state()
        return self._out.cov[0, : len(self._periods), : len(self._periods)].copy()

    @property
    def mode_probability(self) -> Array:
        """Of each mode, at the latest step."""
        self._require_a_state()
        return np.array(self._out.probability[0])

    @property
    def log_likelihood(self) -> float:
        """The log density of all the observations so far."""
        return float(self._out.log_likelihood[0])
