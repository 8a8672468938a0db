"""A `Nonlinear` model as a sampler."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.jit import bind, bound
from bourn.gaussian.problem import Problem
from bourn.nonlinear.kernels import draws
from bourn.nonlinear.kernels.plan import MOVE, SENSE, START
from bourn.nonlinear.particles.cloud import Noise
from bourn.nonlinear.preparing import TANGENT, Prepared, modes_of, raise_fault


class Additive:
    """See `Sampler`."""

    def __init__(self, model: Prepared, guided: bool, problem: Problem) -> None:
        self._model, self._guided, self._y = model, guided, problem.y
        self._modes = modes_of([model], problem, TANGENT._replace(spread=float(not guided)))
        self.n, self.periods = model.base.n, model.state_periods
        self.observation_periods, self._kind = model.periods, (model.layout, model.form.timed)
        self._layouts = [model.layout.fields[name] for name in ("move", "sense")]
        self._load = bound(draws.load_row, self._kind, self._modes, 0, 0, keep=1)
        self._kernels: dict[tuple[Any, int], Any] = {}
        self.transition, self._sensor = map(bind, self._layouts, self._modes.memory[0])

    def _check(self, fault: int) -> None:
        if fault:
            raise_fault([self._model], self._modes, fault, self._where())

    def _run(self, kernel: Any, part: int, *arrays: Array) -> None:
        side = SENSE if part == SENSE else MOVE
        if (kernel, part) not in self._kernels:
            modes, layout = self._modes, self._layouts[side]
            fixed = layout, modes.memory[0, side], modes.functions[0, part], modes.given[0, side]
            self._kernels[kernel, part] = bound(kernel, layout, *fixed, *arrays, keep=4)
        if fault := self._kernels[kernel, part](*arrays):
            self._check(fault + 4 * side)

    def load(self, row: int, step: int, where: Callable[[], str]) -> None:
        self._row, self._step, self._where = row, step, where
        self._check(self._load(row, step))

    @property
    def setting(self) -> bytes:
        """All that the loaded transition depends on."""
        given, own = self._modes.given[0, MOVE], self.transition
        places = (p for f in self._model.functions[MOVE] if f for _, p in f.signature.arguments)
        parts = [given[index] for source, index in places if source == "given"]
        return b"".join(part.tobytes() for part in (*parts, own.matrix, own.offset, own.noise))

    def _starts(self, parents: Array) -> Array:
        return parents if self._step else np.tile(self._model.base.initial_mean, (len(parents), 1))

    def move(self, parents: Array, noise: Noise, out: Array, gains: Array) -> None:
        parents, normals = self._starts(parents), noise.normals(*out.shape)
        seen = any(value == value for value in self._y[self._row].tolist())
        if self._guided and seen:
            arguments = self._modes, self._row, self._step, parents, normals, out, gains
            self._check(bound(draws.draw_guided, self._kind, *arguments)())
            gains += self.log_likelihoods(out)
        else:
            self._run(draws.draw_side, MOVE if self._step else START, parents, normals, out)
            gains[:] = self.log_likelihoods(out) if seen else 0.0

    def _weigh(self, part: int, points: Array, targets: Array) -> Array:
        out = np.empty((len(points), targets.shape[1]))
        means = np.empty((len(points), targets.shape[2]))
        self._run(draws.weigh_side, part, points, frozen(targets), means, out)
        return out

    def _shown(self, states: Array) -> Array:
        return np.ascontiguousarray(states[:, : len(self.periods)])

    def log_likelihoods(self, states: Array) -> Array:
        found = self._weigh(SENSE, self._shown(states), self._y[self._row, None, None])[:, 0]
        if 0.0 in (self._sensor.Dc + self._sensor.skip).tolist():
            raise InputError(
                f"the observation at {self._where()} has no noise, so no particle or cell can "
                'match it; use method="unscented"'
            )
        return found

    def log_transitions(self, parents: Array, children: Array) -> Array:
        return self._weigh(MOVE, parents, children[:, None])[:, 0]

    def log_moves(self, parents: Array, children: Array) -> Array:
        """From every parent to every child. At step 0, from the initial law."""
        return self._weigh(MOVE if self._step else START, self._starts(parents), children[None])

    def observe(self, states: Array, noise: Noise) -> Array:
        out = np.empty((len(states), len(self.observation_periods)))
        self._run(draws.draw_side, SENSE, self._shown(states), noise.normals(*out.shape), out)
        return out
