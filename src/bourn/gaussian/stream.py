"""A Kalman filter that takes one observation at a time."""

import copy
import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.clock import Clock
from bourn.core.errors import InputError
from bourn.core.jit import bind, bound, specialise
from bourn.core.recipe import Recipe
from bourn.core.results import Moments
from bourn.gaussian import passes, robust
from bourn.gaussian.feed import Feed
from bourn.gaussian.kernels import live
from bourn.gaussian.kernels.plan import Tape, record_layout
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem

_MOST_LAG = 1_000_000
_SCALARS = "count", "total", "run", "exact", "rest"
_RECORDED = "mean", "U", "D", "log_flat", "shift", "B", "C", "C_weights", "lost"


class Stream(Feed):
    """Call `update` with each observation, and then read what `filter` gives for that step.

    Memory does not grow. A refused update changes nothing. `bourn.save` keeps a stream, and the
    one that `bourn.load` returns goes on where it left off. It is for one thread at a time.
    """

    weight: float | None = None  # under Student-t noise, as in `Estimate`
    outlier: bool | None = None

    def __init__(self, model: Any, lag: int, matrices: Matrices, shown: Any) -> None:
        """Call ``model.stream()``. It filters `matrices`, with the size and tails of `shown`."""
        super().__init__(model, matrices)
        self.lag = checks.count("lag", lag, 0)
        if self.lag > _MOST_LAG:
            raise InputError(f"lag is {lag}; the limit is {_MOST_LAG:,}")
        n, m = matrices.n, matrices.m
        self._shown, self._tails = shown.size, shown.tails
        self._penalty, self._robust = 0.0, self._tails != robust.GAUSSIAN
        self._plain &= not self._robust

        self._layout = live.live_layout(n, m, self.lag > 0)
        self._memory = self._layout.allocate()
        self._work = bind(self._layout, self._memory)
        self._mean = self._work.mean[0, : self._shown]
        self._ring = passes.new_tape(self._problem, self.lag + 1) if self.lag else None
        self._weighing = robust.blank(self._problem) if self._robust else None
        self._advance = self._prepare(self._problem)
        self._advance_with_cov = self._prepare(self._problem.replace(observation_cov=self._cov))

    def _prepare(self, problem: Problem) -> Callable[[], int]:
        spare, tails = passes.new_tape(problem, 1).records[0], self._tails
        arguments = (
            *(self._layout, self._memory, *problem.for_kernels, spare, self._ring),
            *(tails, self._weighing),
        )
        return bound(live.update, (self._layout, problem.times is None, self._robust), *arguments)

    def _advance_with(self, control: Any, cov: Any) -> int:
        fault = super()._advance_with(control, cov)
        if cov is not None:
            self._work.loaded[0] = 0.0
        if self._weighing is not None and not fault:
            scales, counts = self._weighing.scales[1:], self._weighing.counts[1:]
            self._penalty += float(robust.penalties(self._tails, scales, counts)[0])
            self.weight, self.outlier = 1 / float(scales[0, 0]), bool(self._weighing.wild[1])
        return fault

    @property
    def mean(self) -> Array:
        """The mean (n,) of the latest state."""
        if not self.steps:
            self._require_a_state()
        return self._mean.copy()  # type: ignore[no-any-return]

    @property
    def cov(self) -> Array:
        """Its covariance (n, n)."""
        self._require_a_state()
        n, shown = self._problem.model.n, self._shown
        cov = np.empty((n, n))
        self._report(cov)
        return cov if n == shown else cov[:shown, :shown].copy()

    @functools.cached_property
    def _report(self) -> "functools.partial[None]":
        n = self._problem.model.n
        fixed = self._layout, self._memory, np.empty((n, 1))
        return functools.partial(specialise(live.report_state, *fixed, np.empty((n, n))), *fixed)

    @property
    def log_likelihood(self) -> float:
        """The log density of all the observations so far."""
        return float(self._work.total[0]) + self._penalty

    @property
    def smoothed(self) -> Moments:
        """The latest `lag` + 1 states, oldest first, given all the observations so far."""
        if self._ring is None or not self.steps:
            mean, cov = self.mean[None], self.cov[None]
        else:
            tape, shown = self._window(self._ring), self._shown
            problem = self._problem.replace(
                rows=self._problem.rows.resized(np.array([len(tape.records)]))
            )
            out = passes.allocate(problem, moments=True)
            data = self._problem.data._replace(starts=problem.rows.starts)
            layout = self._layout
            live.smooth_records(layout, layout.allocate(), data, out, tape, frozen(self._ending()))
            passes.raise_faults(problem, out)
            mean, cov = out.mean[:, :shown, 0], out.cov[:, :shown, :shown]
        first, stop = np.array([[self.steps - len(mean)], [self.steps]])
        return Moments(mean, cov, rows=self._problem.rows.continued(first, stop))

    def _ending(self) -> Array:
        """What replaces the law of the last z, as in `backward`."""
        return passes.NO_END

    def _places(self) -> Array:
        return np.arange(max(self.steps - self.lag - 1, 0), self.steps) % (self.lag + 1)

    def _window(self, ring: Tape) -> Tape:
        places = self._places()
        return ring._replace(records=ring.records[places], lost=ring.lost[places])

    def copy(self) -> Self:
        """An independent stream in the same state. Update it with NaN to look ahead."""
        return copy.copy(self)

    def _live_state(self) -> dict[str, Array]:
        """Views of what lasts from one update to the next."""
        work = self._work
        state = {"mean": work.mean, "U": work.U, "D": work.D, "log_flat": work.D_log_flat}
        state |= {name: getattr(work, name) for name in _SCALARS}
        if self._times is not None:
            state |= {"time": np.asarray(self._times)[:1], "began": self._began}
        return state

    def _recorded(self, tape: Tape) -> dict[str, Array]:
        layout = record_layout(self._problem.model.n, 1)
        fields = {f"past_{name}": layout.column(tape.records, name) for name in _RECORDED}
        return fields | {"past_directions": tape.lost}

    @property
    def recipe(self) -> Recipe:
        state = self._live_state()
        if self._ring is not None:
            state |= self._recorded(self._window(self._ring))
        arguments = {
            "model": self.model,
            "lag": self.lag,
            "origin": np.array(self._clock.origin),
            "penalty": self._penalty,
            "weight": self.weight,
            "outlier": self.outlier,
        }
        return Recipe(resume, arguments | {name: array.copy() for name, array in state.items()})

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(resume, **self.recipe.arguments), ()


def resume(
    model: Any,
    lag: int,
    origin: Array,
    penalty: float,
    weight: float | None,
    outlier: bool | None,
    **state: Array,
) -> Stream:
    """The stream that had this recipe."""
    stream: Stream = model.stream(lag)
    for name, view in stream._live_state().items():
        view[...] = state[name].reshape(view.shape)
    stream.steps = checks.count("steps", int(stream._work.count[0]), 0)
    if stream.steps > (stream._horizon or stream.steps):
        raise InputError("the stream has gone past its model's last step")
    stream._work.flats[0] = np.isinf(stream._work.D).sum()
    stream._penalty, stream.weight, stream.outlier = float(penalty), weight, outlier
    if stream.steps and stream._times is not None:
        stream._set_clock(Clock.starting(origin))
    if stream._ring is not None:
        if not np.isin(state["past_lost"], range(len(stream._work.D) + 1)).all():
            raise InputError("the stream's past is not one that a filter leaves")
        for name, view in stream._recorded(stream._ring).items():
            view[stream._places()] = state[name]
    return stream
