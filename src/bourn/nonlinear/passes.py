"""Run the Kalman kernels on the lines that stand for a nonlinear model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bourn.core.arrays import Array, frozen
from bourn.core.errors import warn
from bourn.core.jit import bound, spread
from bourn.gaussian import passes
from bourn.gaussian.kernels.plan import CONTRADICTION, Output, System, kalman_layout
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem
from bourn.nonlinear.angles import wrap
from bourn.nonlinear.kernels.draws import draw_series
from bourn.nonlinear.kernels.plan import Modes, Rule
from bourn.nonlinear.kernels.series import run_series
from bourn.nonlinear.preparing import TANGENT, Prepared, blank_line, modes_of, plain, raise_fault

_SETTLED = 1e-6  # of a standard deviation


class Passed(NamedTuple):
    out: Output
    lines: System | None  # if they were kept: a row's sensor, and the step out of it


def share_out(
    models: Sequence[Prepared], problem: Problem, faults: Array, task: Any, *rule: Any
) -> None:
    """Call ``task(modes, series)`` on each core, and raise the first of the `faults` it leaves."""
    used: dict[int, Modes] = {}

    def run(first: int, last: int) -> None:
        used[first] = modes_of(models, problem, *rule)
        task(used[first], np.arange(first, last))

    if len(problem.rows) > 1:
        modes_of(models, problem, *rule)  # so that its slopes are not compiled on two threads
    spread(run, 4.0 * len(models) * passes.costs(problem))
    for series in np.flatnonzero(faults[:, 0]):
        (fault, step), rows = faults[series], problem.rows
        modes = used[max(first for first in used if first <= series)]
        raise_fault(models, modes, int(fault), rows.where(rows.starts[series] + step))


def run(
    model: Prepared,
    problem: Problem,
    rule: Rule,
    *,
    smooth: bool = False,
    keep: bool = False,
    guide: Array | None = None,
    out: Output | None = None,
) -> Passed:
    out, rows, data = (
        out or passes.allocate(problem, moments=True),
        problem.rows,
        plain(problem).data,
    )
    layout = kalman_layout(*problem.sizes, smooth)
    kept = blank_line(model.base, rows.total + 1) if keep else None

    def task(modes: Modes, share: Array) -> None:
        tape = passes.new_tape(problem, rows.lengths[share].max()) if smooth else None
        lines = kept or blank_line(model.base, 2)
        while len(share):
            fixed = layout, layout.allocate(), modes, lines, data, out
            bound(run_series, (layout, model.kind), *fixed, share, tape, passes.NO_END)()
            stopped = share[out.fault[share, 0] == CONTRADICTION]
            if len(out.mean) or len(out.innovations) or not len(stopped):
                return
            out.fault[stopped], out.log_likelihood[stopped] = 0, -np.inf  # which is an answer
            share = share[share > stopped[0]]

    share_out([model], problem, out.fault, task, rule, guide)
    return Passed(out, kept)


def smooth(model: Prepared, problem: Problem, rule: Rule, *, keep: bool = False) -> Passed:
    """Iterating is Gauss and Newton's method on the whole path (Bell, 1994).

    Each series takes shorter steps whenever its steps stop shrinking.
    """
    found, rows = run(model, problem, rule, smooth=True, keep=keep), problem.rows
    if rule.iterations == 1:
        return found
    guide, shares, before = found.out.mean[..., 0], np.ones(len(rows)), np.full(len(rows), np.inf)
    for _ in range(rule.iterations):
        found = run(
            model, problem, rule._replace(iterations=1), smooth=True, keep=keep, guide=guide
        )
        step, sd = found.out.mean[..., 0] - guide, np.sqrt(np.einsum("kii->ki", found.out.cov))
        moved = (abs(step) > 2.0**-40 * abs(guide)) & (sd > 0)
        sizes = np.divide(abs(step), sd, out=np.zeros_like(sd), where=moved).max(axis=1)
        remaining = np.maximum.reduceat(sizes, rows.starts[:-1])
        if remaining.max() < _SETTLED:
            return found
        shares *= np.where(remaining > before, 0.5, np.minimum(1.2, 1 / shares))
        guide, before = guide + np.repeat(shares, rows.lengths)[:, None] * step, remaining
    if remaining.max() > 1e-2:
        warn(
            f"the iterated smoother has not settled at {rows.where(int(sizes.argmax()))}, where "
            f"it still moves by {remaining.max():.2g} standard deviations; try another method"
        )
    return found


def as_matrices(base: Matrices, lines: System) -> Matrices:
    """A model that shares their memory."""
    return base.replace(
        continuous=False,
        transition=lines.transition,
        transition_cov=lines.transition_cov,
        transition_offset=lines.transition_offset[..., 0],
        control=np.empty((1, base.n, 0)),
        observation=lines.observation,
        observation_cov=lines.observation_cov,
        observation_offset=lines.observation_offset[..., 0],
    )


def as_linear(problem: Problem, lines: System, series: int) -> Problem:
    """One series, under the lines that were kept."""
    first, stop = problem.rows.starts[series : series + 2]
    own = System._make([*(stack[first:stop] for stack in lines[:-2]), *lines[-2:]])
    rows = problem.rows.resized(np.array([stop - first]), "single")
    return Problem(as_matrices(problem.model, own), rows, problem.y[first:stop], most_channels=1)


def simulate(
    models: Sequence[Prepared], problem: Problem, kinds: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """States and observations, with each row in the mode that `kinds` says."""
    (n, m, _), rows = problem.sizes, problem.rows
    noise, faults = rng.standard_normal((rows.total, n + m)), np.zeros((len(rows), 2), np.int64)
    states, seen, kinds = (
        np.empty((rows.total, n)),
        np.empty((rows.total, m)),
        frozen(kinds, np.int64),
    )

    def task(modes: Modes, share: Array) -> None:
        kind = models[0].kind, len(models)
        bound(draw_series, kind, modes, share, kinds, noise, states, seen, faults)()

    share_out(models, problem, faults, task, TANGENT._replace(spread=1.0))
    periods = models[0].state_periods
    return wrap(states[:, : len(periods)].copy(), periods), wrap(seen, models[0].periods)
