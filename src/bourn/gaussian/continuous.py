"""The linear Gaussian model in continuous time, observed at any times."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.batch import Batch
from bourn.core.clock import stamps
from bourn.core.errors import InputError
from bourn.core.results import Estimate, Forecast, Simulation
from bourn.core.series import observations
from bourn.gaussian import verbs
from bourn.gaussian.base import LinearModel
from bourn.gaussian.matrices import Initial, build
from bourn.gaussian.motion import Motion
from bourn.gaussian.problem import Problem, pose


class ContinuousLinear(LinearModel):
    """A motion model from `bourn.motion`, and a sensor::

        dx   = (drift x + offset + control u) dt + noise
        y[k] = observation x(times[k]) + observation_offset + N(0, observation_cov)

    `observation` is the motion's position unless it is given. Times may be uneven or repeated;
    dates count in seconds. A control holds from its time until the next. The other arguments are
    those of `LinearGaussian`.
    """

    motion: Motion

    def __init__(
        self,
        motion: Motion,
        observation_cov: ArrayLike,
        initial: Initial = "diffuse",
        *,
        observation: ArrayLike | None = None,
        control: ArrayLike | None = None,
        observation_offset: ArrayLike | None = None,
        observation_dof: float | None = None,
        transition_dof: float | None = None,
    ) -> None:
        if not isinstance(motion, Motion):
            raise InputError("motion must come from bourn.motion, as constant_velocity(...) does")
        matrices = build(
            True,
            initial,
            transition=motion.drift,
            transition_cov=motion.diffusion,
            transition_offset=motion.offset,
            control=control,
            observation=motion.position if observation is None else observation,
            observation_cov=observation_cov,
            observation_offset=observation_offset,
        )
        super().__init__(matrices, initial, observation_dof, transition_dof)
        self._set(motion=motion)

    def filter(
        self, y: Any, times: Any = None, *, controls: Any = None, observation_cov: Any = None
    ) -> Estimate:
        """Each state given the observations up to it."""
        return verbs.filter(self._pose(y, times, controls, observation_cov), self.tails)

    def smooth(
        self,
        y: Any,
        times: Any = None,
        *,
        at: Any = None,
        controls: Any = None,
        observation_cov: Any = None,
    ) -> Estimate:
        """The state at each of `times`, or of `at` if that is given, given all the observations."""
        return verbs.smooth(self._pose(y, times, controls, observation_cov), self.tails, at)

    def log_likelihood(
        self, y: Any, times: Any = None, *, controls: Any = None, observation_cov: Any = None
    ) -> Any:
        """The log density of the observed values: a float, or one for each series of a batch."""
        return verbs.log_likelihood(self._pose(y, times, controls, observation_cov), self.tails)

    def forecast(
        self,
        y: Any,
        times: Any = None,
        *,
        at: Any,
        controls: Any = None,
        observation_cov: Any = None,
    ) -> Forecast:
        """The laws of the states and observations at the times `at`, after the data.

        `controls` needs a row for the last time too, which holds from then on.
        """
        problem = self._pose(y, times, controls, observation_cov)
        later, asked = problem.queries("at", at)
        return verbs.forecast(*verbs.extend(problem, self.tails, later, asked), asked)

    def simulate(
        self, times: Any, *, rng: Any = None, series: int | None = None, controls: Any = None
    ) -> Simulation:
        """Draw the states and observations at `times`; or, with `series`, that many such paths."""
        m = self.matrices.m
        blank: Any
        if isinstance(times, Batch):
            blank = Batch.from_flat(np.zeros((len(times.values), m)), times.offsets)
        else:
            shape = stamps("times", times).shape
            if len(shape) not in (1, 2) or 0 in shape:
                raise InputError("times must list the times to draw at, such as numpy.arange(100)")
            lead = shape[:-1] if series is None else (checks.count("series", series),)
            blank = np.zeros((*lead, shape[-1], m))
        return verbs.simulate(self._pose(blank, times, controls, None), self.tails, rng)

    def _pose(self, y: Any, times: Any, controls: Any, observation_cov: Any) -> Problem:
        flat, rows = observations(y, self.matrices.m)
        return pose(self.matrices, flat, rows, times, controls, observation_cov)
