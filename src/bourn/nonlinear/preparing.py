"""A nonlinear model made ready for calls of one form, and the memory of the kernels that run it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.jit import Layout, bind
from bourn.gaussian import passes
from bourn.gaussian.kernels.plan import System
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem
from bourn.nonlinear.functions.compiling import Function
from bourn.nonlinear.kernels import plan
from bourn.nonlinear.kernels.plan import Modes, Rule, modes_layout
from bourn.nonlinear.posing import Form

TANGENT = Rule(0.0, 0.0, 1, False)


@dataclass(frozen=True, eq=False)
class Prepared:
    base: Matrices
    functions: tuple[tuple[Function | None, ...], ...]  # by side, and then MEAN, SLOPES and COV
    state_periods: Array  # of the states that the user sees
    periods: Array  # of the observation
    form: Form

    @functools.cached_property
    def layout(self) -> Any:
        return modes_layout(self.base.n, len(self.state_periods), self.base.m)

    @property
    def kind(self) -> tuple[Any, bool]:
        """What settles the types of its `Modes`."""
        return self.layout, self.base.continuous

    @property
    def is_linear(self) -> bool:
        angles = self.state_periods.any() or self.periods.any()
        return not (angles or any(map(any, self.functions)))

    def is_current(self) -> bool:
        return all(f.is_current() for side in self.functions for f in side if f)

    def addresses(self, tangent: bool, own_noise: bool) -> Array:
        found = np.zeros((3, 3, 3), np.int64)
        for side, (mean, slopes, cov) in enumerate(self.functions):
            derived = mean.slopes if mean and tangent and not slopes else None
            codes = [mean and mean.code, slopes.code if slopes else derived, cov and cov.code]
            for k, code in enumerate(codes):
                found[side, k, :2] = code.addresses if code else 0
            found[side, plan.COV, plan.OF_STATE] = bool(cov and cov.signature.takes("points"))
        found[plan.SENSE, plan.COV] *= own_noise
        return found

    @functools.cached_property
    def memory(self) -> Array:
        """The first contents of its four workspaces."""
        parts = [*(self.layout.fields[name] for name in ("move", "sense", "base")), self.layout]
        memory = np.zeros((4, -(-max(part.size for part in parts) // 8) * 8))
        for row, part in zip(memory, parts, strict=True):
            row[: part.size] = part.allocate()
        move, sense, size = (
            bind(parts[0], memory[0]),
            bind(parts[1], memory[1]),
            len(self.state_periods),
        )
        move.periods[:size] = move.state_periods[:size] = sense.state_periods[:] = (
            self.state_periods
        )
        sense.periods[:] = self.periods
        return memory


def modes_of(
    models: Sequence[Prepared], problem: Problem, rule: Rule, guide: Array | None = None
) -> Modes:
    """With memory of its own. `problem` must have one channel."""
    own_noise, first = problem.observation_cov is None, models[0]
    bases, flows = zip(*(model.base.for_kernels(1) for model in models), strict=True)
    return Modes(
        first.layout,
        np.array([model.memory for model in models]),
        np.zeros((len(models), 2, first.form.width)),
        frozen([model.addresses(rule.spread == 0, own_noise) for model in models], np.int64),
        bases,
        flows,
        problem.data,
        frozen(np.empty((0, 0)) if problem.sensors is None else problem.sensors),
        frozen(np.empty((0, 0)) if guide is None else guide),
        rule,
    )


def blank_line(base: Matrices, length: int) -> System:
    """Stacks for `linearise` to write in."""
    n, m, own = base.n, base.m, base.for_kernels(1)[0]
    shapes = (n, n), (n, n), (n, 1), (n, 1, 0), (m, n), (m, m), (m, 1)
    stacks = (np.zeros((max(length, 2), *shape)) for shape in shapes)
    return System._make([*stacks, own.initial_mean, own.initial_cov])


def plain(problem: Problem) -> Problem:
    """The data as a line takes them: the rest has gone into its stacks."""
    return problem.replace(times=None, clock=None, controls=None, observation_cov=None)


def raise_fault(models: Sequence[Prepared], modes: Modes, fault: int, where: str) -> NoReturn:
    """From the memory in which a kernel stopped."""
    if fault < plan.FAILED:
        raise InputError(passes.FAULTS[fault].format(where))
    side, part = divmod(fault - plan.FAILED, 4)
    layout: Layout = models[0].layout.fields[("move", "sense")[side]]
    works = [bind(layout, memory[side]) for memory in modes.memory]
    k = next((k for k, work in enumerate(works) if work.failed[0]), 0)
    work, functions = works[k], models[k].functions[side]
    work.failed[0], state = 0.0, work.blamed.copy()
    where += f" in mode {k}" * (len(models) > 1)
    if part == plan.NOT_A_COV:
        raise InputError(
            f"{('transition', 'observation')[side]}_cov returns {work.cov.tolist()} at {where}, "
            f"for the state {state}; it must be symmetric and positive semi-definite"
        )
    if (function := functions[part]) is None:
        raise InputError(
            f"{('transition', 'observation')[side]} has no finite slope at {where}, for the state "
            f'{state}; start elsewhere, or use method="unscented"'
        )
    function.blame(where, points=state, noise=np.empty(0), given=modes.given[k, side])
