"""What every live filter of a continuous state does with the arguments of an update."""

import functools
import struct
import sys
from collections.abc import Callable
from typing import Any, NoReturn, Self

import numpy as np
from numpy import ndarray

from bourn.core import checks
from bourn.core.arrays import frozen
from bourn.core.clock import Clock, stamps
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.gaussian import passes
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem

_PLAIN_CLOCK = Clock(0)


class Feed:
    """A subclass sets the two ways to take in the new row, which return a fault or 0."""

    _advance: Callable[[], int]
    _advance_with_cov: Callable[[], int]
    _latest = sys.float_info.max  # the last time that the model allows, on the stream's clock

    def __init__(self, model: Any, matrices: Matrices) -> None:
        m, inputs = matrices.m, matrices.control.shape[-1]
        self.model, self.steps, self._horizon = model, 0, matrices.horizon
        self._clock, self._began, self._plain = _PLAIN_CLOCK, np.zeros(1), not inputs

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
            self._refuse(fault)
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
        return fault

    def _refuse(self, fault: int) -> NoReturn:
        raise InputError(passes.FAULTS[fault].format(f"step {self.steps}"))

    def _require_a_state(self) -> None:
        if not self.steps:
            raise InputError("the stream has no state yet; call update first")

    def __repr__(self) -> str:
        return f"<Stream of {self.model!r}, after {self.steps} updates>"
