"""The interacting multiple model filter (Blom and Bar-Shalom, 1988), and a two-filter smoother.

Going back, each mode has one message. At each row every filtered mode meets every message, and the
answer is the mixture of all those pairs. Each mode then passes on the message that it found most
probable, scaled to stand for them all.
"""

import math

from bourn.core.arrays import Array
from bourn.core.jit import Layout, Workspace, bind, copy, entry, fill, inline
from bourn.gaussian.kernels.flow import Flow
from bourn.gaussian.kernels.forward import (
    load_model,
    load_noise,
    load_observation,
    start,
    take_step,
)
from bourn.gaussian.kernels.plan import BAD_COVARIANCE, Data, System
from bourn.switching.kernels.messages import conclude, confront, send_back
from bourn.switching.kernels.mixing import (
    covariance,
    merge,
    mix,
    normalise,
    report_mode,
    report_row,
    weigh_origins,
)
from bourn.switching.kernels.plan import Chain, Output

Systems, Flows = tuple[System, ...], tuple[Flow | None, ...]

_NEGLIGIBLE = -40.0  # a log weight that is lost in rounding beside 1


@inline
def _kind(chain: Chain, row: int) -> int:
    return int(chain.kinds[row]) if len(chain.kinds) > 0 else 0


@inline
def _step(
    work: Workspace,
    modes: Array,
    systems: Systems,
    flows: Flows,
    chain: Chain,
    data: Data,
    before: Array,
    row: int,
    step: int,
) -> int:
    """Mix the states `before`, and move each mode on. Sets ``work.log_weights``."""
    for j in range(len(work.weights)):
        mode = bind(work.mode, modes[j])
        if step == 0:
            start(mode, systems[j])
            log_p = chain.log_initial[j]
        else:
            log_p = weigh_origins(work, before, chain, _kind(chain, row), j)
            if log_p == -math.inf:
                work.weights[j] = 1.0  # it cannot happen, and needs only to stay finite
            mix(work, before, mode)
        log_density, _, fault = take_step(mode, systems[j], flows[j], data, row, step, True)
        if fault != 0 or mode.exact[0] != 0.0:
            return BAD_COVARIANCE if mode.exact[0] != 0.0 else fault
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
    out: Output,
    chosen: Array,
    tape: Array,
    messages: Array,
) -> None:
    """If `tape` has room for more than one step, smooth too. `messages` is (2, K, size)."""
    work = bind(layout, memory)
    for k in range(len(chosen)):
        series, total, place, fault = chosen[k], 0.0, 0, 0
        first, stop = data.starts[series], data.starts[series + 1]
        smoothing = len(tape) > 1
        for row in range(first, stop):
            fault = _step(work, modes, systems, flows, chain, data, tape[place], row, row - first)
            if fault != 0:
                out.fault[series, 0], out.fault[series, 1] = fault, row - first
                break
            log_density = normalise(work.log_weights, work.probability)
            total, place = total + log_density, (row - first) * smoothing
            _save(work, modes, tape[place], log_density)
            if len(out.log_density) > 0:
                out.log_density[row] = log_density
            if len(out.probability) > 0 and not smoothing:
                _report_filtered(work, tape[place], out, row)
        out.log_likelihood[series] = total
        if smoothing and fault == 0:
            _go_back(work, modes, systems, flows, chain, data, out, first, stop, tape, messages)


@inline
def _add(log_total: float, log_weight: float) -> tuple[float, float]:
    """The new total, and the share of it that the new weight has."""
    if not log_weight > log_total + _NEGLIGIBLE:
        return log_total, 0.0
    if log_total < log_weight + _NEGLIGIBLE:
        return log_weight, 1.0
    ratio = math.exp(log_total - log_weight)
    return log_weight + math.log(1.0 + ratio), 1.0 / (1.0 + ratio)


@inline
def _meet(
    work: Workspace, state: Workspace, log_onward: Array, messages: Array
) -> tuple[float, int, float]:
    """Set the law of a filtered mode given the later data, whose log density is returned.

    So is the most probable message, and the log scale at which it alone would have that density.
    """
    most, total, best, best_fit = -math.inf, 0.0, 0, 0.0
    for j in range(len(work.weights)):
        message = bind(work.message, messages[j])
        log_weight = log_onward[j] + message.log_scale[0]
        if not log_weight > most + _NEGLIGIBLE:  # the fit can only lower it
            continue
        fit = confront(work, state, message)
        log_weight += fit
        if not log_weight > most + _NEGLIGIBLE:
            continue
        weight = 1.0
        if log_weight > most:
            total *= math.exp(most - log_weight)
            most, best, best_fit = log_weight, j, fit
        else:
            weight = math.exp(log_weight - most)
        total += weight
        conclude(work, state)
        merge(work, work.own_mean, work.own_cov, weight / total, work.part_mean, work.part_cov)
    log_total = most + math.log(total)
    return log_total, best, log_total - best_fit


@inline
def _go_back(
    work: Workspace,
    modes: Array,
    systems: Systems,
    flows: Flows,
    chain: Chain,
    data: Data,
    out: Output,
    first: int,
    stop: int,
    tape: Array,
    messages: Array,
) -> None:
    K, offset = len(work.weights), 0.0
    for j in range(K):
        message = bind(work.message, messages[0, j])
        fill(message.rows, 0.0)
        fill(message.weights, 0.0)
        message.log_scale[0] = 0.0
    for row in range(stop - 1, first - 1, -1):
        later, earlier = messages[(stop - 1 - row) % 2], messages[(stop - row) % 2]
        log_total = -math.inf
        for i in range(K):
            state, mode = bind(work.state, tape[row - first, i]), bind(work.mode, modes[i])
            log_onward = chain.log_transitions[_kind(chain, min(row + 1, stop - 1)), i]
            log_density, best, log_scale = _meet(work, state, log_onward, later)
            work.log_weights[i] = state.log_p[0] + log_density
            log_total, share = _add(log_total, work.log_weights[i])
            report_mode(work, out, row, i, share)
            if row > first:
                load_observation(mode, data, row)
                load_model(mode, systems[i], flows[i], data, row, row - first)
                load_noise(mode)
                message = bind(work.message, earlier[i])
                log_scale += send_back(work, mode, bind(work.message, later[best]), message)
                message.log_scale[0] = log_scale
        offset = normalise(work.log_weights, work.probability)
        for i in range(K):
            bind(work.message, earlier[i]).log_scale[0] -= offset
        report_row(work, out, row)
