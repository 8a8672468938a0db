"""The linear Gaussian model in discrete time."""

from typing import Any, Self, cast

from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.cards import choose
from bourn.core.diagnostics import Diagnostics
from bourn.core.errors import InputError
from bourn.core.fits import Fit
from bourn.core.results import Estimate, Forecast, Path, Simulation
from bourn.core.series import Rows, observations, unobserved
from bourn.gaussian import cards, fitting, verbs
from bourn.gaussian.base import LinearModel
from bourn.gaussian.matrices import Initial, build
from bourn.gaussian.problem import Problem, pose, split_controls
from bourn.gaussian.stream import Stream


class LinearGaussian(LinearModel):
    """A linear state-space model with n states and m observed components::

        x[k+1] = transition x[k] + transition_offset + control u[k] + N(0, transition_cov)
        y[k]   = observation x[k] + observation_offset + N(0, observation_cov)

    Any matrix or offset may be a stack that varies in time: T - 1 entries in the first equation,
    T in the second. Covariances may be singular. `initial` is the law of x[0] before y[0] is seen.
    `observation_dof` and `transition_dof` make a noise Student-t, with its covariance as the scale.

    docs/gaussian.md gives the shapes that the verbs take and return.
    """

    transition: Array
    transition_cov: Array
    transition_offset: Array

    def __init__(
        self,
        transition: ArrayLike,
        transition_cov: ArrayLike,
        observation: ArrayLike,
        observation_cov: ArrayLike,
        initial: Initial = "diffuse",
        *,
        control: ArrayLike | None = None,
        transition_offset: ArrayLike | None = None,
        observation_offset: ArrayLike | None = None,
        observation_dof: float | None = None,
        transition_dof: float | None = None,
    ) -> None:
        matrices, checked = build(
            False,
            initial,
            transition=transition,
            transition_cov=transition_cov,
            transition_offset=transition_offset,
            control=control,
            observation=observation,
            observation_cov=observation_cov,
            observation_offset=observation_offset,
        )
        super().__init__(matrices, initial, observation_dof, transition_dof)
        self._set(**checked)

    def filter(
        self, y: Any, *, controls: Any = None, observation_cov: Any = None, device: Any = None
    ) -> Estimate:
        """Each state given the observations up to it."""
        if card := choose(device, y):
            return cast(
                Estimate,
                cards.run(
                    card, self, "filter", y, controls=controls, observation_cov=observation_cov
                ),
            )
        return verbs.filter(self._pose(y, controls, observation_cov), self.tails)

    def smooth(
        self, y: Any, *, controls: Any = None, observation_cov: Any = None, device: Any = None
    ) -> Estimate:
        """Each state given all the observations."""
        if card := choose(device, y):
            return cast(
                Estimate,
                cards.run(
                    card, self, "smooth", y, controls=controls, observation_cov=observation_cov
                ),
            )
        return verbs.smooth(self._pose(y, controls, observation_cov), self.tails)

    def log_likelihood(
        self, y: Any, *, controls: Any = None, observation_cov: Any = None, device: Any = None
    ) -> Any:
        """The log density of the observed values: a float, or one for each series of a batch."""
        if card := choose(device, y):
            return cards.run(
                card, self, "log_likelihood", y, controls=controls, observation_cov=observation_cov
            )
        return verbs.log_likelihood(self._pose(y, controls, observation_cov), self.tails)

    def forecast(
        self, y: Any, steps: int = 1, *, controls: Any = None, observation_cov: Any = None
    ) -> Forecast:
        """The laws of the next `steps` states and observations. `controls` must cover them too."""
        steps = checks.count("steps", steps)
        flat, rows = observations(y, self.matrices.m)
        self._require_horizon(
            rows.resized(rows.lengths + steps), "y and the forecast have", exactly=False
        )
        past, future = split_controls(self.matrices, rows, steps, controls)
        problem = pose(self.matrices, flat, rows, None, past, observation_cov)
        at, asked = problem.next_steps(steps)
        problem, places = verbs.extend(problem, self.tails, at, asked)
        return verbs.forecast(problem.replace(controls=future), places, asked)

    def simulate(
        self, steps: int, *, rng: Any = None, series: int | None = None, controls: Any = None
    ) -> Simulation:
        """Draw `steps` states and their observations; or, with `series`, that many such paths."""
        blank = unobserved(steps, self.matrices.m, series)
        return verbs.simulate(self._pose(blank, controls, None), self.tails, rng)

    def most_likely(self, y: Any, *, controls: Any = None, observation_cov: Any = None) -> Path:
        """The most probable path given all the observations."""
        return verbs.most_likely(self.smooth(y, controls=controls, observation_cov=observation_cov))

    def sample_posterior(
        self,
        y: Any,
        draws: int = 1,
        *,
        rng: Any = None,
        controls: Any = None,
        observation_cov: Any = None,
    ) -> Any:
        """Whole paths (draws, T, n) given all the observations. For a batch, each series'."""
        problem = self._pose(y, controls, observation_cov)
        return verbs.sample_posterior(problem, self.tails, draws, rng)

    def diagnose(self, y: Any, *, controls: Any = None, observation_cov: Any = None) -> Diagnostics:
        """The filter's standardised innovations, and tests of the model on them."""
        return verbs.diagnose(self._pose(y, controls, observation_cov), self.tails)

    def fit(
        self,
        y: Any,
        free: fitting.Free = None,
        *,
        method: fitting.Method = "ml",
        max_iterations: int = 1000,
        controls: Any = None,
        observation_cov: Any = None,
    ) -> Fit[Self]:
        """Find the most likely values of the `free` arguments. See docs/fitting.md."""
        problem = self._pose(y, controls, observation_cov)
        return fitting.fit(self, problem, free, method, max_iterations)

    def stream(self, lag: int = 0) -> Stream:
        """A live filter, which also smooths the `lag` steps before the latest."""
        return Stream(self, lag, self.matrices, self)

    def _pose(self, y: Any, controls: Any = None, observation_cov: Any = None) -> Problem:
        flat, rows = observations(y, self.matrices.m)
        self._require_horizon(rows, "the series has", exactly=True)
        return pose(self.matrices, flat, rows, None, controls, observation_cov)

    def _require_horizon(self, rows: Rows, subject: str, *, exactly: bool) -> None:
        horizon = self.matrices.horizon
        if horizon is not None:
            longest = int(rows.lengths.max())
            if longest > horizon or (exactly and longest < horizon):
                raise InputError(
                    f"{subject} {longest} steps, but the model's matrices are for {horizon}; "
                    "T steps need T - 1 transitions and T observation matrices"
                )
