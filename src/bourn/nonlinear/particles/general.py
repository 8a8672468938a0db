"""A `Generative` model as a sampler."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.gaussian.problem import Problem
from bourn.nonlinear.functions.compiling import Function
from bourn.nonlinear.functions.signatures import Signature
from bourn.nonlinear.functions.tracing import NORMAL
from bourn.nonlinear.kernels.cloud import first_wild, run_function
from bourn.nonlinear.particles.cloud import Noise

_NOTHING = np.empty((0, 0))


class Vectorised(NamedTuple):
    """A function of a whole cloud, which is called as it is."""

    function: Callable[..., Any]
    signature: Signature


class General:
    """See `Sampler`. `given` has dt and t, then u or the sensor's values, and then y."""

    def __init__(
        self,
        functions: dict[str, Function | Vectorised],
        periods: Array,
        guided: bool,
        problem: Problem,
    ) -> None:
        self.functions, self._guided, self._problem = functions, guided, problem
        self.n, self.periods, m = len(periods), periods, problem.model.m
        self.observation_periods = frozen(np.zeros(m))
        width = functions["initial"].signature.widths[2]
        self._given = np.zeros((2, width))
        self._move, self._sense, self._y = *self._given, self._given[:, width - m :]

    def load(self, row: int, step: int, where: Callable[[], str]) -> None:
        problem, move, sense = self._problem, self._move, self._sense
        self._step, self._where = step, where
        self._y[:] = y = problem.y[row]
        self.seen = any(value == value for value in y.tolist())
        now, before = (step, step - 1) if problem.times is None else problem.times[[row, row - 1]]
        sense[1], move[1], move[0] = now, before, now - before
        if problem.controls is not None:
            move[2 : 2 + problem.controls.shape[1]] = problem.controls[row - 1]
        if problem.sensors is not None:
            sense[2 : 2 + problem.sensors.shape[1]] = problem.sensors[row]

    def given(self, name: str) -> Array:
        return np.asarray(self._sense if name in ("log_density", "observation") else self._move)

    def _run(
        self, name: str, points: Array, noise: Noise | None, out: Array, others: Array = _NOTHING
    ) -> Array:
        """A function draws from `noise`, or else gives a log density."""
        if (function := self.functions.get(name)) is None:
            raise InputError(f"that needs the model to have a function {name}=")
        given = self.given(name)
        if isinstance(function, Vectorised):
            self._call_whole(function, points, others, given, noise, out)
        elif noise and function.loop and function.signature.takes("rng"):
            function.loop(points, points, given, out.reshape(len(out), -1), noise.rng)
        else:
            drawn = _drawn(function, noise, len(out)) if noise and function.draws else others
            run_function(*function.code.addresses, points, drawn, given, out)
        if (k := first_wild(out.reshape(-1), -math.inf if noise else math.nan)) >= 0:
            k //= out.size // len(out)
            if isinstance(function, Function):
                own = others[k] if len(others) else np.empty(0)
                function.blame(self._where(), points=points[k], noise=own, given=given)
            raise InputError(
                f"{name} returns {out[k]} at {self._where()}, for the state {points[k]}"
            )
        return out

    def _call_whole(
        self, own: Vectorised, points: Array, others: Array, given: Array, noise: Any, out: Array
    ) -> None:
        sources = {"points": points, "noise": others, "given": given, "count": len(out)}
        name, found = (
            own.signature.label,
            own.signature.call(own.function, rng=noise and noise.rng, **sources),
        )
        values = checks.numbers(f"what {name} returns", found)
        if values.shape != out.shape and not (
            values.shape[:1] == out.shape[:1] == (values.size,) == (out.size,)
        ):
            raise InputError(
                f"{name} returns shape {values.shape} at {self._where()}; for {len(out):,} "
                f"particles it must return shape {out.shape}"
            )
        out[...] = values.reshape(out.shape)

    def move(self, parents: Array, noise: Noise, out: Array, gains: Array) -> None:
        guided = self._guided and self.seen and self._step > 0
        self._run(
            "proposal" if guided else "transition" if self._step else "initial", parents, noise, out
        )
        if self.seen:
            self._run("log_density", out, None, gains)
        else:
            gains[:] = 0.0
        if guided:
            proposed = self._run("proposal_density", parents, None, np.empty(len(out)), out)
            if proposed.min() == -math.inf:
                raise InputError(f"proposal_density is zero for a proposal at {self._where()}")
            gains += self.log_transitions(parents, out) - proposed

    def log_transitions(self, parents: Array, children: Array) -> Array:
        return self._run("transition_density", parents, None, np.empty(len(parents)), children)

    def observe(self, states: Array, noise: Noise) -> Array:
        out = np.empty((len(states), len(self.observation_periods)))
        return self._run("observation", states, noise, out)


def _drawn(function: Function, noise: Noise, count: int) -> Array:
    """The noise that a traced function needs."""
    found = noise.normals(count, len(function.draws))
    for k, draw in enumerate(function.draws):
        if draw != NORMAL:
            found[:, k] = draw.sample(noise.rng, count)
    return found
