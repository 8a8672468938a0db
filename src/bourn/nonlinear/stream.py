"""Live filters of nonlinear models."""

from collections.abc import Callable
from typing import Any, NoReturn, Self

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.jit import bound
from bourn.core.results import Moments
from bourn.gaussian.feed import Feed
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem
from bourn.gaussian.stream import Stream
from bourn.nonlinear import passes
from bourn.nonlinear.angles import wrap
from bourn.nonlinear.kernels.plan import Rule
from bourn.nonlinear.kernels.series import linearise_live
from bourn.nonlinear.methods import Particles
from bourn.nonlinear.particles.cloud import Cloud, Sampler, report
from bourn.nonlinear.posing import Form
from bourn.nonlinear.preparing import Prepared, blank_line, modes_of, plain, raise_fault


class Sensing(Feed):
    """A feed whose updates may come with the sensor's values."""

    _sensors: Array  # (2, width)

    def update(
        self,
        y: Any,
        time: Any = None,
        *,
        control: Any = None,
        sensor: Any = None,
        observation_cov: Any = None,
    ) -> Self:
        """Take the next observation, with NaN for what is missing. Returns the stream.

        `control` is what has acted since the previous update. The others are as for `filter`.
        """
        if width := self._sensors.shape[1]:
            self._sensors[1] = checks.shaped("sensor", sensor, (width,))
        elif sensor is not None:
            raise InputError("sensor was given; make the stream with sensor= its size")
        return Feed.update(self, y, time, control=control, observation_cov=observation_cov)


class LineStream(Sensing, Stream):
    """A `Stream` under one of the methods that fit lines."""

    def __init__(self, model: Any, lag: int, prepared: Prepared, rule: Rule) -> None:
        self._prepared, self._rule, self._line = prepared, rule, blank_line(prepared.base, 2)
        self._line.transition_offset[:] = 1.0  # or `Matrices` would take it for absent
        self._line.observation_cov[:] = np.eye(prepared.base.m)  # a resumed filter reads it
        self._sensors, self._last = np.zeros((2, prepared.form.sensors)), list[Any]([None])
        Stream.__init__(self, model, lag, prepared.base, model)

    def _prepare(self, problem: Problem) -> Callable[[], int]:
        problem, last = problem.replace(sensors=self._sensors), self._last
        modes, kind = modes_of([self._prepared], problem, self._rule), self._prepared.kind
        linearise = bound(
            linearise_live, (self._layout, kind), self._layout, self._memory, modes, self._line
        )
        update = super()._prepare(
            plain(problem).replace(model=passes.as_matrices(problem.model, self._line))
        )

        def advance() -> int:
            last[0] = modes
            return int(linearise() or update())

        return advance

    def _refuse(self, fault: int) -> NoReturn:
        raise_fault([self._prepared], self._last[0], fault, f"step {self.steps}")

    @property
    def mean(self) -> Array:
        """The mean (n,) of the latest state."""
        mean = super().mean
        return wrap(mean, self._prepared.state_periods) if self.model.state_angles else mean

    @property
    def smoothed(self) -> Moments:
        """The latest `lag` + 1 states, oldest first, given all the observations so far."""
        found = super().smoothed
        wrap(found.mean, self._prepared.state_periods)
        return found


class ParticleStream(Sensing):
    """Call `update` with each observation, and then read what `filter` gives for that step."""

    def __init__(
        self,
        model: Any,
        base: Matrices,
        form: Form,
        maker: Callable[[Problem], Sampler],
        method: Particles,
        rng: Any,
    ) -> None:
        super().__init__(model, base)
        self._sensors = np.zeros((2, form.sensors))
        problem = self._problem.replace(sensors=self._sensors if form.sensors else None)
        self._cloud = Cloud(lambda: maker(problem), method, checks.generator(rng).spawn(1)[0])
        self._advance, self._advance_with_cov = self._step, self._no_cov

    def _step(self) -> int:
        cloud = self._cloud
        with np.errstate(all="ignore"):
            cloud.advance(1, self.steps, lambda: f"step {self.steps}")
        self._collapse, cloud.collapse = cloud.collapse, None
        return 0

    def update(self, y: Any, time: Any = None, **extras: Any) -> Self:
        """See `Sensing.update`."""
        if np.isinf(checks.numbers("y", y)).any():
            raise InputError(f"y is infinite at step {self.steps}; mark a missing value with NaN")
        super().update(y, time, **extras)
        report([self._collapse])
        return self

    def _no_cov(self) -> int:
        raise InputError("a stream of particles takes no observation_cov; pass it as sensor=")

    def _moments(self) -> tuple[Array, Array]:
        self._require_a_state()
        cloud, periods = self._cloud, self._cloud.sampler.periods
        mean, cov = np.empty(len(periods)), np.empty((len(periods),) * 2)
        cloud.moments(cloud.states, cloud.weights, mean, cov)
        return wrap(mean, periods), cov

    @property
    def mean(self) -> Array:
        """The mean (n,) of the latest state."""
        return self._moments()[0]

    @property
    def cov(self) -> Array:
        """Its covariance (n, n)."""
        return self._moments()[1]

    @property
    def log_likelihood(self) -> float:
        """The log of an unbiased estimate of the density of the observations so far."""
        return self._cloud.log_likelihood

    @property
    def effective_size(self) -> float:
        """How many equal particles the cloud is worth."""
        return self._cloud.effective_size

    @property
    def particles(self) -> tuple[Array, Array]:
        """Their states (particles, n), and their weights, which add up to 1."""
        self._require_a_state()
        cloud, periods = self._cloud, self._cloud.sampler.periods
        return wrap(
            cloud.states[:, : len(periods)].copy(), periods
        ), cloud.weights / cloud.weights.sum()
