"""The nonlinear model with additive Gaussian noise."""

import dataclasses
import functools
from typing import Any, Self, Unpack

import numpy as np

from bourn.cm.journey import Journey
from bourn.core import checks
from bourn.core.cards import choose
from bourn.core.diagnostics import Diagnostics
from bourn.core.errors import InputError
from bourn.core.fits import Fit
from bourn.core.frozen import Frozen
from bourn.core.results import Forecast, Path, Simulation
from bourn.gaussian import fitting
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem
from bourn.gaussian.robust import GAUSSIAN
from bourn.gaussian.verbs import including
from bourn.nonlinear import angles, building, methods, passes, posing, verbs
from bourn.nonlinear.angles import Approximation, approximation, wrap
from bourn.nonlinear.drawn import as_generative
from bourn.nonlinear.generative import Generative
from bourn.nonlinear.methods import Extended, Grid, Method, Particles, Unscented
from bourn.nonlinear.particles import verbs as particles
from bourn.nonlinear.particles.additive import Additive
from bourn.nonlinear.posing import Extras, Form
from bourn.nonlinear.preparing import Prepared
from bourn.nonlinear.stream import LineStream, ParticleStream


class Nonlinear(Frozen):
    """A state-space model whose means, and if need be covariances, are plain NumPy functions::

        x[k+1] = transition(x[k]) + N(0, transition_cov)
        y[k]   = observation(x[k]) + N(0, observation_cov)

    Those of the first line may also take `dt`, `t` and `u`, and those of the second `t` and
    `sensor`. Either mean may be a matrix. `transition` may be a motion, or a linear or CM model,
    which brings its own noise. Angles are a list of components in radians, or a dict of periods.

    A verb's `method` is "unscented", "cubature", "extended", "iterated", "particle", "guided" or
    "grid"; or one of the classes in `bourn.nonlinear`. See docs/nonlinear.md.
    """

    initial: Any
    transition: Any
    transition_cov: Any
    observation: Any
    observation_cov: Any
    state_angles: tuple[tuple[int, float], ...]
    observation_angles: tuple[tuple[int, float], ...]
    size: int  # of a state
    # The form that the algorithms take, which is not for users and may change.
    linear: Matrices
    functions: dict[str, tuple[Any, dict[str, Any]]]
    tails = GAUSSIAN
    _prepared: dict[Form, Prepared]

    def __init__(
        self,
        transition: Any,
        transition_cov: Any = None,
        observation: Any = None,
        observation_cov: Any = None,
        initial: Any = None,
        *,
        transition_jacobian: Any = None,
        observation_jacobian: Any = None,
        state_angles: Any = (),
        observation_angles: Any = (),
    ) -> None:
        linear, size = building.dynamics(transition, transition_cov, initial)
        self._set(linear=linear, size=size, initial=initial, _prepared={})
        self._set(
            **building.checked(size, transition, transition_cov, observation, observation_cov)
        )
        self._set(
            transition_jacobian=transition_jacobian, observation_jacobian=observation_jacobian
        )
        self._set(state_angles=angles.read("state_angles", state_angles))
        self._set(observation_angles=angles.read("observation_angles", observation_angles))
        self._set(functions=building.functions_of(self))
        angles.periods("state_angles", self.state_angles, size)

    def filter(
        self,
        y: Any,
        times: Any = None,
        *,
        method: Method = "unscented",
        rng: Any = None,
        device: Any = None,
        **extras: Unpack[Extras],
    ) -> Approximation:
        """Each state given the observations up to it."""
        if choose(device):
            drawn = self._drawn(times, extras)
            return drawn.filter(y, times, method=method, rng=rng, device=device, **extras)
        return _estimate(*self._pose(y, times, extras), methods.read(method), rng, False, None)

    def smooth(
        self,
        y: Any,
        times: Any = None,
        *,
        at: Any = None,
        method: Method = "unscented",
        rng: Any = None,
        **extras: Unpack[Extras],
    ) -> Approximation:
        """Each state, or those at the times `at`, given all the observations."""
        posed = self._pose(y, times, extras, whole=True)
        return _estimate(*posed, methods.read(method), rng, True, at)

    def log_likelihood(
        self,
        y: Any,
        times: Any = None,
        *,
        method: Method = "unscented",
        rng: Any = None,
        device: Any = None,
        **extras: Unpack[Extras],
    ) -> Any:
        """The log density of the observed values: a float, or one for each series of a batch."""
        if choose(device):
            drawn = self._drawn(times, extras)
            return drawn.log_likelihood(y, times, method=method, rng=rng, device=device, **extras)
        return _log_likelihood(*self._pose(y, times, extras), methods.read(method), rng)

    def forecast(
        self,
        y: Any,
        steps: int | None = None,
        *,
        times: Any = None,
        at: Any = None,
        method: Method = "unscented",
        rng: Any = None,
        **extras: Unpack[Extras],
    ) -> Forecast:
        """The laws of the next `steps` states and observations, or of those at the times `at`."""
        model, own = (
            self.prepared(self.form(times, extras)),
            methods.read(method, Unscented, Extended, Particles),
        )
        align = self.transition.aligned if isinstance(self.transition, Journey) else None
        problem, places, asked = posing.extended(
            model.base, model.form, y, times, steps, at, extras, align
        )
        if isinstance(own, Particles):
            return particles.forecast(_maker(model, own), problem, own, rng, places, asked)
        return verbs.forecast(model, problem, own.rule(self.size), places, asked)

    def simulate(
        self,
        steps: int | None = None,
        *,
        times: Any = None,
        rng: Any = None,
        series: int | None = None,
        **extras: Unpack[Extras],
    ) -> Simulation:
        """Draw `steps` states and their observations, or those at `times`."""
        steps = self.linear.horizon if steps is None and times is None else steps
        blank = posing.blank(steps, times, self.prepared(self.form(times, extras)).base.m, series)
        model, problem = self._pose(blank, times, extras)
        kinds, rows = np.zeros(problem.rows.total, int), problem.rows
        states, seen = passes.simulate([model], problem, kinds, checks.generator(rng))
        return Simulation(rows.per_row(states), rows.per_row(seen), rows=rows)

    def most_likely(
        self,
        y: Any,
        times: Any = None,
        *,
        at: Any = None,
        method: Method = "iterated",
        **extras: Unpack[Extras],
    ) -> Path:
        """The most probable path: a local maximum if "iterated", and on a "grid" the best there."""
        (model, problem), own = (
            self._pose(y, times, extras, whole=True),
            methods.read(method, Unscented, Extended, Grid),
        )
        if not isinstance(own, Grid):
            found = verbs.estimate(model, problem, own.rule(self.size), True, at)
            return Path(found.mean, rows=found.rows)
        wider, places, asked = including(problem, at)
        path = wrap(_cells(model, wider, own).paths(None)[0, places], model.state_periods)
        return Path(asked.per_row(path), rows=asked)

    def sample_posterior(
        self,
        y: Any,
        draws: int = 1,
        *,
        times: Any = None,
        at: Any = None,
        method: Method = "unscented",
        rng: Any = None,
        **extras: Unpack[Extras],
    ) -> Any:
        """Whole paths (draws, T, n) given all the observations. For a batch, each series'."""
        (model, problem), own = self._pose(y, times, extras, whole=True), methods.read(method)
        (wider, places, asked), rng = including(problem, at), checks.generator(rng)
        draws = checks.count("draws", draws)
        if isinstance(own, Particles):
            paths = particles.sample_posterior(_maker(model, own), wider, own, draws, rng)
        elif isinstance(own, Grid):
            paths = _cells(model, wider, own).paths(draws, rng)
        else:
            paths = verbs.sample_posterior(model, wider, own.rule(self.size), draws, rng)
        return asked.per_draw(wrap(paths[:, places, : self.size].copy(), model.state_periods))

    def diagnose(
        self, y: Any, times: Any = None, *, method: Method = "unscented", **extras: Unpack[Extras]
    ) -> Diagnostics:
        """The filter's standardised innovations, and tests of the model on them."""
        rule = methods.read(method, Unscented, Extended).rule(self.size)
        return verbs.diagnose(*self._pose(y, times, extras), rule)

    def fit(
        self,
        y: Any,
        times: Any = None,
        *,
        free: fitting.Free = None,
        method: Method = "unscented",
        max_iterations: int = 1000,
        **extras: Unpack[Extras],
    ) -> Fit[Self]:
        """Find the values of the `free` arguments that maximise that method's likelihood."""
        own, problem = (
            methods.read(method, Unscented, Extended, Grid),
            self._pose(y, times, extras)[1],
        )

        def score(model: Nonlinear) -> float:
            return float(np.sum(_log_likelihood(*model._pose(y, times, extras), own, None)))

        return fitting.fit_by_differences(self, problem, score, free, max_iterations)

    def stream(
        self,
        lag: int = 0,
        *,
        method: Method = "unscented",
        rng: Any = None,
        timed: bool = False,
        controls: int = 0,
        sensor: int = 0,
    ) -> LineStream | ParticleStream:
        """A live filter. `controls` and `sensor` are how many numbers an update has of those.

        `timed` makes it take times even if the transition has a default for `dt`.
        """
        controls = controls or self.linear.control.shape[-1]
        model = self.prepared(Form.live(timed or self.needs_times, controls, sensor))
        own = methods.read(method, Unscented, Extended, Particles)
        if not isinstance(own, Particles):
            return LineStream(self, lag, model, own.rule(self.size))
        if lag:
            raise InputError("a stream of particles has no lag")
        return ParticleStream(self, model.base, model.form, _maker(model, own), own, rng)

    # The next three are for `Switching`, and not for users.

    @functools.cached_property
    def needs_times(self) -> bool:
        return self.linear.continuous or posing.needs_times(r for _, r in self.functions.values())

    def form(self, times: Any, extras: Extras) -> Form:
        return Form.of(self.needs_times or times is not None, extras)

    def prepared(self, form: Form) -> Prepared:
        if form not in self._prepared or not self._prepared[form].is_current():
            self._prepared[form] = building.prepare(self, form)
        return self._prepared[form]

    def _pose(
        self, y: Any, times: Any, extras: Extras, *, whole: bool = False
    ) -> tuple[Prepared, Problem]:
        model = self.prepared(self.form(times, extras))
        problem = posing.pose(model.base, model.form, y, times, extras)
        if isinstance(journey := self.transition, Journey):
            problem = journey.aligned(problem)
            problem = journey.to_the_end(problem) if whole else problem
        return model, problem

    def _drawn(self, times: Any, extras: Extras) -> Generative:
        return as_generative(self, self.prepared(self.form(times, extras)))

    def __repr__(self) -> str:
        return f"<Nonlinear: {self.size} states>"


def _maker(model: Prepared, method: Particles) -> particles.Maker:
    return functools.partial(Additive, model, method.guided)


def _cells(model: Prepared, problem: Problem, method: Grid) -> Any:
    from bourn.nonlinear.grid import Cells

    return Cells(model, problem, method)


def _estimate(
    model: Prepared, problem: Problem, method: Any, rng: Any, smooth: bool, at: Any
) -> Approximation:
    if isinstance(method, Particles):
        return particles.estimate(_maker(model, method), problem, method, rng, smooth, at)
    if not isinstance(method, Grid):
        return verbs.estimate(model, problem, method.rule(len(model.state_periods)), smooth, at)
    wider, places, shown = including(problem, at)
    cells = _cells(model, wider, method)
    mean, cov, probability, total = cells.laws("smooth" if smooth else "filter")
    law, points = (mean[places], cov[places], total, model.state_periods), cells.points
    found = approximation(problem.rows, shown, *law, probability=probability[places])
    each = (
        points if shown.form == "single" else np.broadcast_to(points, (len(shown), *points.shape))
    )
    return dataclasses.replace(found, cells=each)


def _log_likelihood(model: Prepared, problem: Problem, method: Any, rng: Any) -> Any:
    if isinstance(method, Particles):
        return particles.log_likelihood(_maker(model, method), problem, method, rng)
    if isinstance(method, Grid):
        return problem.rows.per_series(_cells(model, problem, method).laws("filter")[-1])
    return verbs.log_likelihood(model, problem, method.rule(len(model.state_periods)))
