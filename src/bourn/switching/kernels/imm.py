"""The interacting multiple model filter (Blom and Bar-Shalom, 1988)."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import Layout, Workspace, bind, copy, entry, inline
from bourn.gaussian.kernels.forward import load_model, start, take_step
from bourn.gaussian.kernels.plan import INFINITE, NOISELESS, Data
from bourn.nonlinear.kernels.linearise import linearise
from bourn.nonlinear.kernels.plan import Modes
from bourn.switching.kernels.mixing import (
    covariance,
    mix,
    normalise,
    report_mode,
    report_row,
    weigh_origins,
)
from bourn.switching.kernels.plan import Chain, Flows, Output, Systems, kind_of
from bourn.switching.kernels.smoother import go_back


@inline
def _step(
    work: Workspace,
    modes: Array,
    systems: Systems,
    flows: Flows,
    chain: Chain,
    data: Data,
    bends: Modes | None,
    before: Array,
    row: int,
    step: int,
) -> int:
    """Mix the states `before`, and move each mode on. Sets ``work.log_weights``.

    With `bends`, the `systems` are written as they are needed.
    """
    for j in range(len(work.weights)):
        mode = bind(work.mode, modes[j])
        if step == 0:
            start(mode, systems[j])
            log_p = chain.log_initial[j]
        else:
            log_p = weigh_origins(work, before, chain, kind_of(chain, row), j)
            if log_p == -math.inf:
                work.weights[j] = 1.0  # it cannot happen, and needs only to stay finite
            mix(work, before, mode)
        fault = 0 if bends is None else linearise(mode, bends, j, systems[j], row, step)
        if fault != 0:
            return fault
        log_density, _, fault = take_step(mode, systems[j], flows[j], data, row, step, True)
        if fault != 0 or mode.exact[0] != 0.0:
            return NOISELESS if mode.exact[0] != 0.0 else fault
        work.log_weights[j] = log_p + log_density
    return 0


@inline
def _save(work: Workspace, modes: Array, states: Array, log_density: float) -> None:
    for j in range(len(work.weights)):
        mode, state = bind(work.mode, modes[j]), bind(work.state, states[j])
        copy(state.mean, mode.mean)
        copy(state.U, mode.U)
        copy(state.D, mode.D)
        state.log_p[0] = work.log_weights[j] - log_density


@inline
def _report_filtered(work: Workspace, states: Array, out: Output, row: int) -> None:
    total = 0.0
    for j in range(len(work.weights)):
        state = bind(work.state, states[j])
        copy(work.own_mean, state.mean)
        covariance(work, state.U, state.D, work.own_cov)
        total += work.probability[j]
        report_mode(work, out, row, j, work.probability[j] / total if total > 0.0 else 0.0)
    report_row(work, out, row)


@entry
def filter_series(
    layout: Layout,
    memory: Array,
    modes: Array,
    systems: Systems,
    flows: Flows,
    chain: Chain,
    data: Data,
    bends: Modes | None,
    out: Output,
    chosen: Array,
    tape: Array,
    messages: Array,
    pairs: Array,
) -> None:
    """If `tape` has room for more than one step, smooth too; see `go_back`. It stops at a fault."""
    work = bind(layout, memory)
    for k in range(len(chosen)):
        series, total, place = chosen[k], 0.0, 0
        first, stop = data.starts[series], data.starts[series + 1]
        smoothing = len(tape) > 1
        for row in range(first, stop):
            fault = _step(
                work, modes, systems, flows, chain, data, bends, tape[place], row, row - first
            )
            if fault != 0:
                out.fault[series, 0], out.fault[series, 1] = fault, row - first
                return
            log_density = normalise(work.log_weights, work.probability)
            total, place = total + log_density, (row - first) * smoothing
            _save(work, modes, tape[place], log_density)
            if len(out.log_density) > 0:
                out.log_density[row] = log_density
            if len(out.probability) > 0 and not smoothing:
                _report_filtered(work, tape[place], out, row)
        out.log_likelihood[series] = total
        if smoothing:
            go_back(work, modes, systems, flows, chain, data, out, series, tape, messages, pairs)


@entry
def update(
    layout: Layout,
    memory: Array,
    modes: Array,
    states: Array,
    systems: Systems,
    flows: Flows,
    chain: Chain,
    data: Data,
    bends: Modes | None,
    out: Output,
    step: int,
    loaded: bool,
) -> int:
    """Take in row 1 of `data`, and report to row 0 of `out`. A fault leaves the law as it was."""
    work = bind(layout, memory)
    for i in range(data.y.shape[1]):
        if abs(data.y[1, i, 0]) == math.inf:
            return INFINITE
    for j in range(0 if loaded or step == 0 else len(modes)):
        start(bind(work.mode, modes[j]), systems[j])
        for early in range(2 if bends is None else 0):  # which load all that does not vary
            load_model(bind(work.mode, modes[j]), systems[j], flows[j], data, 1, early)
    fault = _step(work, modes, systems, flows, chain, data, bends, states, 1, step)
    if fault == 0:
        log_density = normalise(work.log_weights, work.probability)
        out.log_likelihood[0] += log_density
        _save(work, modes, states, log_density)
        _report_filtered(work, states, out, 0)
    return fault
