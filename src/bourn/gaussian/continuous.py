"""The linear Gaussian model in continuous time, observed at any times."""

from typing import Any, Self, cast

from numpy.typing import ArrayLike

from bourn.core.cards import choose
from bourn.core.diagnostics import Diagnostics
from bourn.core.errors import InputError
from bourn.core.fits import Fit
from bourn.core.results import Estimate, Forecast, Path, Simulation
from bourn.core.series import observations, unobserved_at
from bourn.gaussian import cards, fitting, verbs
from bourn.gaussian.base import LinearModel
from bourn.gaussian.matrices import Initial, build
from bourn.gaussian.motion import Motion
from bourn.gaussian.problem import Problem, pose
from bourn.gaussian.stream import Stream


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
        matrices, checked = build(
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
        self._set(motion=motion, **{k: v for k, v in checked.items() if "transition" not in k})

    def filter(
        self,
        y: Any,
        times: Any = None,
        *,
        controls: Any = None,
        observation_cov: Any = None,
        device: Any = None,
    ) -> Estimate:
        """Each state given the observations up to it."""
        if card := choose(device, y):
            return cast(
                Estimate,
                cards.run(
                    card,
                    self,
                    "filter",
                    y,
                    times=times,
                    controls=controls,
                    observation_cov=observation_cov,
                ),
            )
        return verbs.filter(self._pose(y, times, controls, observation_cov), self.tails)

    def smooth(
        self,
        y: Any,
        times: Any = None,
        *,
        at: Any = None,
        controls: Any = None,
        observation_cov: Any = None,
        device: Any = None,
    ) -> Estimate:
        """The state at each of `times`, or of `at` if that is given, given all the observations."""
        if card := choose(device, y):
            return cast(
                Estimate,
                cards.run(
                    card,
                    self,
                    "smooth",
                    y,
                    at,
                    times=times,
                    controls=controls,
                    observation_cov=observation_cov,
                ),
            )
        return verbs.smooth(self._pose(y, times, controls, observation_cov), self.tails, at)

    def log_likelihood(
        self,
        y: Any,
        times: Any = None,
        *,
        controls: Any = None,
        observation_cov: Any = None,
        device: Any = None,
    ) -> Any:
        """The log density of the observed values: a float, or one for each series of a batch."""
        if card := choose(device, y):
            return cards.run(
                card,
                self,
                "log_likelihood",
                y,
                times=times,
                controls=controls,
                observation_cov=observation_cov,
            )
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
        blank = unobserved_at(times, self.matrices.m, series)
        return verbs.simulate(self._pose(blank, times, controls, None), self.tails, rng)

    def most_likely(
        self,
        y: Any,
        times: Any = None,
        *,
        at: Any = None,
        controls: Any = None,
        observation_cov: Any = None,
    ) -> Path:
        """The most probable path through `times`, or `at`, given all the observations."""
        problem = self._pose(y, times, controls, observation_cov)
        return verbs.most_likely(verbs.smooth(problem, self.tails, at))

    def sample_posterior(
        self,
        y: Any,
        draws: int = 1,
        *,
        times: Any = None,
        at: Any = None,
        rng: Any = None,
        controls: Any = None,
        observation_cov: Any = None,
    ) -> Any:
        """Whole paths (draws, T, n) through `times`, or `at`. For a batch, each series'."""
        problem = self._pose(y, times, controls, observation_cov)
        return verbs.sample_posterior(problem, self.tails, draws, rng, at)

    def diagnose(
        self, y: Any, times: Any = None, *, controls: Any = None, observation_cov: Any = None
    ) -> Diagnostics:
        """The filter's standardised innovations, and tests of the model on them."""
        return verbs.diagnose(self._pose(y, times, controls, observation_cov), self.tails)

    def fit(
        self,
        y: Any,
        times: Any = None,
        *,
        free: fitting.Free = None,
        method: fitting.Method = "ml",
        max_iterations: int = 1000,
        controls: Any = None,
        observation_cov: Any = None,
    ) -> Fit[Self]:
        """Find the most likely values of the `free` arguments. See docs/fitting.md."""
        problem = self._pose(y, times, controls, observation_cov)
        return fitting.fit(self, problem, free, method, max_iterations)

    def stream(self, lag: int = 0) -> Stream:
        """A live filter, which also smooths the `lag` steps before the latest."""
        return Stream(self, lag, self.matrices, self)

    def _pose(
        self, y: Any, times: Any = None, controls: Any = None, observation_cov: Any = None
    ) -> Problem:
        flat, rows = observations(y, self.matrices.m)
        return pose(self.matrices, flat, rows, times, controls, observation_cov)
