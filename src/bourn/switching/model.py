"""A model that switches among modes."""

import functools
from collections.abc import Sequence
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.fits import Fit
from bourn.core.frozen import Frozen
from bourn.core.results import Forecast, Simulation
from bourn.discrete import laws
from bourn.gaussian.base import LinearModel
from bourn.gaussian.fitting import Free
from bourn.gaussian.problem import Problem
from bourn.nonlinear import methods, posing
from bourn.nonlinear.angles import Approximation
from bourn.nonlinear.methods import Extended, Method, Unscented
from bourn.nonlinear.model import Nonlinear
from bourn.nonlinear.posing import Extras, Form
from bourn.nonlinear.preparing import Prepared
from bourn.switching import fitting, passes, verbs
from bourn.switching.passes import Switched
from bourn.switching.stream import SwitchingStream


class Switching(Frozen):
    """At each step one of the `modes` moves the state and observes it.

    The modes are linear or `Nonlinear` models of the same state and observation, with Gaussian
    noises and initial laws. ``transition[i, j]`` is the probability that mode j follows mode i
    from one row to the next, and `initial` is the law of the first. `method` says how nonlinear
    modes are filtered. See docs/switching.md.
    """

    modes: tuple[LinearModel | Nonlinear, ...]
    initial: Array
    transition: Array
    size: int  # of a state
    _general: tuple[Nonlinear, ...]  # the modes, all as nonlinear ones

    def __init__(
        self, modes: Sequence[LinearModel | Nonlinear], initial: ArrayLike, transition: ArrayLike
    ) -> None:
        modes = tuple(modes) if np.iterable(modes) else ()
        if not modes or not all(isinstance(mode, LinearModel | Nonlinear) for mode in modes):
            raise InputError(
                "modes must be a list of LinearGaussian, ContinuousLinear or Nonlinear"
            )
        general, K = (
            tuple(m if isinstance(m, Nonlinear) else Nonlinear(m) for m in modes),
            len(modes),
        )
        if len({(mode.size, mode.linear.n, mode.state_angles) for mode in general}) > 1:
            sizes = ", ".join(str(mode.size) for mode in general)
            raise InputError(f"the modes must have the same states and angles; they have {sizes}")
        self._set(modes=modes, size=general[0].size, _general=general)
        self._set(initial=laws.table("initial", checks.shaped("initial", initial, (K,))))
        self._set(
            transition=laws.table("transition", checks.shaped("transition", transition, (K, K)))
        )

    def filter(
        self, y: Any, times: Any = None, *, method: Method = "unscented", **extras: Unpack[Extras]
    ) -> Approximation:
        """Each state and mode given the observations up to it."""
        return verbs.estimate(self._pose(y, times, method, extras), False)

    def smooth(
        self,
        y: Any,
        times: Any = None,
        *,
        at: Any = None,
        method: Method = "unscented",
        **extras: Unpack[Extras],
    ) -> Approximation:
        """Each state and mode, or those at the times `at`, given all the observations."""
        return verbs.estimate(self._pose(y, times, method, extras), True, at)

    def log_likelihood(
        self, y: Any, times: Any = None, *, method: Method = "unscented", **extras: Unpack[Extras]
    ) -> Any:
        """The log density of the observed values: a float, or one for each series of a batch."""
        switched = self._pose(y, times, method, extras)
        return switched.problem.rows.per_series(passes.run(switched).log_likelihood)

    def forecast(
        self,
        y: Any,
        steps: int | None = None,
        *,
        times: Any = None,
        at: Any = None,
        method: Method = "unscented",
        **extras: Unpack[Extras],
    ) -> Forecast:
        """The laws of the next `steps` states and observations, or of those at the times `at`."""
        models = self._prepared(Form.of(self._needs_times or times is not None, extras))
        problem, places, asked = posing.extended(
            models[0].base, models[0].form, y, times, steps, at, extras
        )
        return verbs.forecast(self._switched(models, problem, method), places, asked)

    def simulate(
        self,
        steps: int | None = None,
        *,
        times: Any = None,
        rng: Any = None,
        series: int | None = None,
        **extras: Unpack[Extras],
    ) -> Simulation:
        """Draw `steps` states, observations and `modes`, or those at `times`."""
        m = self._prepared(Form.of(self._needs_times or times is not None, extras))[0].base.m
        switched = self._pose(posing.blank(steps, times, m, series), times, "unscented", extras)
        return verbs.simulate(switched, checks.generator(rng))

    def fit(
        self,
        y: Any,
        times: Any = None,
        *,
        free: Free = None,
        method: Method = "unscented",
        max_iterations: int = 1000,
        **extras: Unpack[Extras],
    ) -> Fit[Self]:
        """Tune the `free` arguments, by default the noises and `transition`, for the filter."""

        def score(model: Switching) -> float:
            return float(np.sum(model.log_likelihood(y, times, method=method, **extras)))

        problem = self._pose(y, times, method, extras).problem
        return fitting.fit(self, problem, score, free, max_iterations)

    def stream(
        self,
        *,
        method: Method = "unscented",
        timed: bool = False,
        controls: int = 0,
        sensor: int = 0,
    ) -> SwitchingStream:
        """A live filter. The options are those of `Nonlinear.stream`."""
        controls = controls or self._general[0].linear.control.shape[-1]
        models = self._prepared(Form.live(timed or self._needs_times, controls, sensor))
        return SwitchingStream(
            self, models[0], functools.partial(self._switched, models, method=method)
        )

    @property
    def _needs_times(self) -> bool:
        return any(mode.needs_times for mode in self._general)

    def _prepared(self, form: Form) -> tuple[Prepared, ...]:
        models = []
        for k, mode in enumerate(self._general):
            try:
                models.append(mode.prepared(form))
            except InputError as error:
                raise InputError(f"in mode {k}, {error}") from error.__cause__
        if len({(model.periods.tobytes(), model.base.horizon) for model in models}) > 1:
            raise InputError("the modes must observe the same components, for the same steps")
        return tuple(models)

    def _switched(self, models: tuple[Prepared, ...], problem: Problem, method: Method) -> Switched:
        rule = methods.read(method, Unscented, Extended).rule(self.size)
        bases, transitions = tuple(model.base for model in models), frozen(self.transition[None])
        return Switched(problem, bases, self.initial, transitions, models=models, rule=rule)

    def _pose(self, y: Any, times: Any, method: Method, extras: Extras) -> Switched:
        models = self._prepared(Form.of(self._needs_times or times is not None, extras))
        problem = posing.pose(models[0].base, models[0].form, y, times, extras)
        return self._switched(models, problem, method)

    def __repr__(self) -> str:
        return f"<Switching: {len(self.modes)} modes, {self.size} states>"
