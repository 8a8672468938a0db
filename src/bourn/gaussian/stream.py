"""A Kalman filter that takes one observation at a time."""

import copy
import functools
import struct
import sys
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy import ndarray

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.clock import Clock, stamps
from bourn.core.errors import InputError
from bourn.core.jit import bind, specialise
from bourn.core.recipe import Recipe
from bourn.core.results import Moments
from bourn.core.series import Rows
from bourn.gaussian import passes, robust
from bourn.gaussian.kernels import live
from bourn.gaussian.kernels.plan import Tape, record_layout
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem

_PLAIN_CLOCK = Clock(0)
_UPDATES: dict[Any, Callable[..., int]] = {}
_MOST_LAG = 1_000_000
_SCALARS = "count", "total", "run", "exact", "rest"
_RECORDED = "mean", "U", "D", "log_flat", "shift", "B", "C", "C_weights", "lost"


class Stream:
    """Call `update` with each observation, and then read what `filter` gives for that step.

    Memory does not grow. A refused update changes nothing. `bourn.save` keeps a stream, and the
    one that `bourn.load` returns goes on where it left off. It is for one thread at a time.
    """

    weight: float | None = None  # under Student-t noise, as in `Estimate`
    outlier: bool | None = None
    _latest = sys.float_info.max  # the last time that the model allows, on the stream's clock

    def __init__(self, model: Any, lag: int, matrices: Matrices, shown: Any) -> None:
        """Call ``model.stream()``. It filters `matrices`, with the size and tails of `shown`."""
        self.model, self.lag, self.steps = model, checks.count("lag", lag, 0), 0
        if self.lag > _MOST_LAG:
            raise InputError(f"lag is {lag}; the limit is {_MOST_LAG:,}")
        n, m, inputs = matrices.n, matrices.m, matrices.control.shape[-1]
        self._shown, self._tails, self._horizon = shown.size, shown.tails, matrices.horizon
        self._clock, self._began = _PLAIN_CLOCK, np.zeros(1)
        self._penalty, self._robust = 0.0, self._tails != robust.GAUSSIAN
        self._plain = not (inputs or self._robust)

        # The kernel sees a series of two rows: the last step, and the new one.
        y, self._controls, self._cov = np.zeros((2, m)), np.zeros((2, inputs)), np.zeros((2, m, m))
        times = np.zeros(2) if matrices.continuous else None
        rows, controls = (
            Rows(frozen([0, 2], np.int64), "single"),
            self._controls if inputs else None,
        )
        self._problem = Problem(matrices, rows, y, times, None, controls, most_channels=1)
        self._row, self._times = y[1].data, None if times is None else times.data
        self._pack = functools.partial(struct.Struct(f"{m}d").pack_into, self._row, 0)

        self._layout = live.live_layout(n, m, self.lag > 0)
        self._memory = self._layout.allocate()
        self._work = bind(self._layout, self._memory)
        self._mean = self._work.mean[0, : self._shown]
        self._ring = passes.new_tape(self._problem, self.lag + 1) if self.lag else None
        self._weighing = robust.blank(self._problem) if self._robust else None
        self._advance = self._prepare(self._problem)
        self._advance_with_cov = self._prepare(self._problem.replace(observation_cov=self._cov))

    def _prepare(self, problem: Problem) -> "functools.partial[int]":
        spare, tails = passes.new_tape(problem, 1).records[0], self._tails
        arguments = (
            *(self._layout, self._memory, *problem.for_kernels, spare, self._ring),
            *(tails, self._weighing),
        )
        kind = self._layout, self._times is None, self._robust  # which settles all the types
        if kind not in _UPDATES:
            _UPDATES[kind] = specialise(live.update, *arguments)
        return functools.partial(_UPDATES[kind], *arguments)

    def update(
        self, y: Any, time: Any = None, *, control: Any = None, observation_cov: Any = None
    ) -> Self:
        """Take the next observation, with NaN for what is missing. Returns the stream.

        A continuous-time model needs its `time`. `control` is what has acted since the previous
        update. `observation_cov` replaces the model's for this observation.
        """
        kind = type(y)
        try:  # these copy only the right number of floats
            if kind is ndarray:
                self._row[:] = y
            elif kind is list or kind is tuple:
                self._pack(*y)
            elif kind is float or kind is np.float64:
                self._pack(y)
            else:
                self._read_observation(y)
        except (ValueError, TypeError, struct.error):
            self._read_observation(y)
        if self.steps == self._horizon:
            raise InputError(f"the model ends after {self._horizon} steps")
        times: Any = self._times
        if times is not None:
            counted = isinstance(time, float) and self.steps and self._clock is _PLAIN_CLOCK
            times[1] = (
                time if counted and times[0] <= time <= self._latest else self._read_time(time)
            )
        elif time is not None:
            raise InputError("this model takes one update for each of its steps, and no time=")
        if self._plain and control is None and observation_cov is None:
            fault = self._advance()
        else:
            fault = self._advance_with(control, observation_cov)
        if fault:
            raise InputError(passes.FAULTS[fault].format(f"step {self.steps}"))
        if times is not None:
            times[0] = times[1]
        self.steps += 1
        return self

    def _read_observation(self, y: Any) -> None:
        values = np.atleast_1d(checks.numbers("y", y))
        if values.shape != (len(self._row),):
            raise InputError(f"y has shape {values.shape}; it must have shape ({len(self._row)},)")
        self._pack(*values)

    def _read_time(self, time: Any) -> float:
        if time is None:
            raise InputError("a continuous-time model needs time=")
        stamp = stamps("time", time)
        if stamp.ndim:
            raise InputError(f"time has shape {stamp.shape}; it must be one number or date")
        if not self.steps:
            self._set_clock(Clock.starting(stamp))
        now = float(self._clock.read("time", stamp))
        if now > self._latest:
            raise InputError(
                f"time is after the last arrival at step {self.steps}; add later arrivals"
            )
        if not self.steps:
            self._began[0] = now
        elif self._times is not None and now < self._times[0]:
            raise InputError(f"time goes back at step {self.steps}; sort the observations by time")
        return now

    def _set_clock(self, clock: Clock) -> None:
        self._clock = clock if isinstance(clock.origin, np.generic) else _PLAIN_CLOCK

    def _advance_with(self, control: Any, cov: Any) -> int:
        inputs, m = self._controls.shape[1], len(self._row)
        if control is not None and not inputs:
            raise InputError("control was given, but the model has no control matrix")
        if control is not None:
            self._controls[0] = checks.shaped("control", control, (inputs,))
        elif inputs and self.steps:
            raise InputError("the model has a control matrix, so it needs control=")
        if cov is None:
            fault = self._advance()
        else:
            given = checks.numbers("observation_cov", cov)
            if given.shape not in ((), (m,), (m, m)):
                shapes = f"(), ({m},) or ({m}, {m})"
                raise InputError(f"observation_cov has shape {given.shape}; give {shapes}")
            self._cov[1] = given if given.ndim == 2 else np.diag(np.broadcast_to(given, m))
            fault = self._advance_with_cov()
            self._work.loaded[0] = 0.0
        if self._weighing is not None and not fault:
            scales, counts = self._weighing.scales[1:], self._weighing.counts[1:]
            self._penalty += float(robust.penalties(self._tails, scales, counts)[0])
            self.weight, self.outlier = 1 / float(scales[0, 0]), bool(self._weighing.wild[1])
        return fault

    def _require_a_state(self) -> None:
        if not self.steps:
            raise InputError("the stream has no state yet; call update first")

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

    def __repr__(self) -> str:
        return f"<Stream of {self.model!r}, after {self.steps} updates>"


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
