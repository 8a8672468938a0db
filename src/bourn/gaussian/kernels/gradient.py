"""The gradient of the log-likelihood in every matrix of the model, from one backward pass.

The pass carries the adjoint of the filtered state: the log density of the later data has slope
rho in its mean, and (rho' rho - M) / 2 in its covariance P (Koopman and Shephard, 1992). Slopes in
F and H also need M P. That product has a recursion of its own, as W = M U' D, so that a wide or
flat prior never multiplies the rounding in M. No covariance of the model is inverted.

There is one channel, and vectors are rows.
"""

import functools
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import (
    Layout,
    Workspace,
    bind,
    combine,
    copy,
    entry,
    fill,
    inline,
    kernel,
    multiply_add,
    product,
    scale_rows,
)
from bourn.gaussian.kernels.flow import Flow, discretise, is_long
from bourn.gaussian.kernels.forward import load_model, start, take_step, varies
from bourn.gaussian.kernels.plan import Data, System, kalman_fields


class Slopes(NamedTuple):
    """Sums that the kernel adds to. Under a flow, `series` stands for the first two matrices."""

    system: System
    series: Array  # as in Flow, with as many terms as are wanted
    log_likelihood: Array  # (1,)
    fault: Array  # (2,): why the pass was abandoned, and at which row


@functools.cache
def trace_layout(n: int, m: int) -> Layout:
    """One step. Its innovations e give y = e L, and move the state by e K and the old z by e J."""
    update = np.zeros((m, m + 2 * n))
    return Layout(
        U=np.zeros((n, n)),
        B=np.zeros((n, n)),
        mean=np.zeros((1, n)),
        shift=np.zeros((1, n)),
        update=update,
        L=update[:, :m],
        K=update[:, m : m + n],
        J=update[:, m + n :],
        precisions=np.zeros(m),
        pulls=np.zeros((1, m)),  # the innovations times their precisions
    )


@functools.cache
def gradient_layout(n: int, m: int) -> Layout:
    fields, step = kalman_fields(n, m, 1, True), np.zeros((3, n, n))
    sizes = {
        "rho r smoothed d_force d_offset": (1, n),
        "u d_observation_offset": (1, m),
        "M N W Z E": (n, n),
        "gain no_gain white_H by_gain d_H": (m, n),
        "whitener weighted_whitener sensor_square d_R": (m, m),
    }
    return Layout(
        **fields,
        **{name: np.zeros(shape) for names, shape in sizes.items() for name in names.split()},
        trace=trace_layout(n, m),
        update=fields["coefficients"][:m, : m + 2 * n],
        d_step=step.reshape(-1),
        d_Ft=step[0],
        d_Q=step[1],
        d_integral=step[2],
    )


@inline
def _record(work: Workspace, step: Workspace, heed: float) -> None:
    copy(step.U, work.U)
    copy(step.B, work.B)
    copy(step.mean, work.mean)
    copy(step.shift, work.shift)
    copy(step.update, work.update)
    for i in range(len(step.precisions)):
        seen = work.pivots[i] > 0.0
        step.precisions[i] = 1.0 / work.pivots[i] if seen else 0.0
        step.pulls[0, i] = heed * work.innovations[i, 0] * step.precisions[i] if seen else 0.0


@inline
def _undo_update(work: Workspace, step: Workspace) -> None:
    """From (rho, M, W) to (r, N, Z), the same for the predicted state, adding the sensor's part."""
    m = len(step.precisions)
    fill(work.whitener, 0.0)
    for i in range(m - 1, -1, -1):  # the inverse of L
        work.whitener[i, i] = 1.0
        for j in range(i + 1, m):
            combine(work.whitener[i], -step.L[i, j], work.whitener[j], work.whitener[i])
    product(work.gain, work.whitener, step.K)
    combine(work.gain, -1.0, work.gain, work.no_gain)  # negated, as every use subtracts it
    multiply_add(work.E, work.Ht, work.gain, work.identity)
    product(work.white_H, work.whitener.T, work.Ht.T)

    product(work.u, step.pulls, work.whitener.T)
    multiply_add(work.u, work.rho, work.gain.T, work.u)
    combine(work.d_observation_offset, 1.0, work.u, work.d_observation_offset)
    scale_rows(work.weighted_whitener, step.precisions, work.whitener.T)
    product(work.sensor_square, work.whitener, work.weighted_whitener)
    product(work.by_gain, work.gain, work.M)
    multiply_add(work.sensor_square, work.by_gain, work.gain.T, work.sensor_square)
    product(work.weighted_whitener, work.u.T, work.u)
    combine(work.sensor_square, -1.0, work.sensor_square, work.weighted_whitener)
    combine(work.d_R, work.scales[0] / 2.0, work.sensor_square, work.d_R)
    product(work.square, work.W, step.U)
    combine(work.square, -1.0, work.square, work.identity)
    multiply_add(work.d_H, work.gain, work.square, work.d_H)
    multiply_add(work.d_H, work.u.T, work.smoothed, work.d_H)

    multiply_add(work.r, work.u, work.Ht.T, work.rho)
    scale_rows(work.by_gain, step.precisions, work.white_H)
    product(work.N, work.white_H.T, work.by_gain)
    product(work.square, work.M, work.E.T)
    multiply_add(work.N, work.E, work.square, work.N)
    product(work.Z, work.white_H.T, step.J)
    product(work.square, work.W, step.B)
    multiply_add(work.Z, work.E, work.square, work.Z)


@inline
def _undo_prediction(work: Workspace, step: Workspace, earlier: Workspace) -> None:
    """From (r, N, Z) to the adjoint of the `earlier` state, adding the transition's part."""
    multiply_add(work.estimate, work.mu, step.B, step.shift)
    copy(work.mu, work.estimate)
    multiply_add(work.smoothed, work.mu, earlier.U, earlier.mean)
    _add_noise_slope(work, work.scales[1])
    product(work.square, work.Z, earlier.U)
    combine(work.d_Ft, -1.0, work.square.T, work.d_Ft)
    multiply_add(work.d_Ft, work.smoothed.T, work.r, work.d_Ft)

    product(work.rho, work.r, work.Ft.T)
    product(work.square, work.N, work.Ft.T)
    product(work.M, work.Ft, work.square)
    product(work.W, work.Ft, work.Z)


@inline
def _add_noise_slope(work: Workspace, scale: float) -> None:
    product(work.square, work.r.T, work.r)
    combine(work.square, -1.0, work.N, work.square)
    combine(work.d_Q, scale / 2.0, work.square, work.d_Q)


@kernel
def _move(stack: Array, index: int, sums: Array) -> None:
    """Add `sums` to an entry of the stack, which may be only their corner, and clear them."""
    entry = stack[min(index, len(stack) - 1)]
    for i in range(entry.shape[0]):
        for j in range(entry.shape[1]):
            entry[i, j] += sums[i, j]
    fill(sums, 0.0)


@kernel
def _move_to_series(work: Workspace, flow: Flow, elapsed: float, series: Array) -> None:
    """The adjoint of `discretise`."""
    h = elapsed
    while is_long(flow, h):
        h /= 2.0
        discretise(work, flow, h)
        product(work.square, work.d_Ft, work.Ft.T)
        multiply_add(work.spare, work.Ft.T, work.d_Ft, work.square)
        multiply_add(work.d_Ft, work.integral.T, work.d_integral, work.spare)
        product(work.square, work.Ft, work.d_Q)
        product(work.spare, work.Q, work.square)
        combine(work.d_Ft, 2.0, work.spare, work.d_Ft)
        multiply_add(work.d_Q, work.square, work.Ft.T, work.d_Q)
        multiply_add(work.square, work.d_integral, work.Ft.T, work.d_integral)
        copy(work.d_integral, work.square)
    combine(work.d_Q, h, work.d_Q, work.zeros)
    combine(work.d_integral, h, work.d_integral, work.zeros)
    power = 1.0
    for k in range(len(series)):
        combine(series[k], power, work.d_step, series[k])
        power *= h / flow.unit
    fill(work.d_step, 0.0)
    work.elapsed[0] = -1.0  # the step's matrices were overwritten


@inline
def _go_back(
    work: Workspace,
    system: System,
    flow: Flow | None,
    data: Data,
    trace: Array,
    series: int,
    out: Slopes,
) -> None:
    first, stop, d = data.starts[series], data.starts[series + 1], out.system
    sensors = max(len(d.observation), len(d.observation_cov), len(d.observation_offset))
    transitions = max(len(d.transition), len(d.transition_cov), len(d.transition_offset))
    fill(work.rho, 0.0)
    fill(work.M, 0.0)
    fill(work.W, 0.0)
    fill(work.mu, 0.0)
    copy(work.smoothed, work.mean)
    for row in range(stop - 1, first - 1, -1):
        k, step = row - first, bind(work.trace, trace[row - first])
        if varies(system, flow, data):
            load_model(work, system, flow, data, row, k)
        _undo_update(work, step)
        if k == 0 or sensors > 1:
            _move(d.observation, k, work.d_H)
            _move(d.observation_cov, k, work.d_R)
            _move(d.observation_offset, k, work.d_observation_offset.T)
        if k == 0:
            break
        _undo_prediction(work, step, bind(work.trace, trace[k - 1]))
        if flow is None:
            copy(work.d_force, work.r)
        else:
            product(work.d_force, work.r, work.integral.T)
            multiply_add(work.d_integral, work.force.T, work.r, work.d_integral)
            if k == 1 or data.times[row - 1] - data.times[row - 2] != work.elapsed[0]:
                _move_to_series(work, flow, work.elapsed[0], out.series)
        combine(work.d_offset, 1.0, work.d_force, work.d_offset)
        for p in range(data.controls.shape[1]):
            control = d.control[min(k - 1, len(d.control) - 1)]
            for i in range(len(control)):
                control[i, 0, p] += work.d_force[0, i] * data.controls[row - 1, p]
        if k == 1 or transitions > 1:
            _move(d.transition, k - 1, work.d_Ft.T)
            _move(d.transition_cov, k - 1, work.d_Q)
            _move(d.transition_offset, k - 1, work.d_offset.T)
    _add_noise_slope(work, 1.0)
    combine(d.initial_mean, 1.0, work.r.T, d.initial_mean)
    combine(d.initial_cov, 1.0, work.d_Q, d.initial_cov)
    fill(work.d_Q, 0.0)


@entry
def differentiate(
    layout: Layout,
    memory: Array,
    system: System,
    flow: Flow | None,
    data: Data,
    chosen: Array,
    trace: Array,
    out: Slopes,
    heed: float,
) -> None:
    """Add the slopes of the `chosen` series. With `heed` 0, innovations count as zero in them."""
    work = bind(layout, memory)
    for j in range(len(chosen)):
        first, total = data.starts[chosen[j]], 0.0
        start(work, system)
        for row in range(first, data.starts[chosen[j] + 1]):
            log_density, _, fault = take_step(work, system, flow, data, row, row - first, True)
            if fault != 0:
                out.fault[0], out.fault[1] = fault, row
                return
            total += log_density
            _record(work, bind(work.trace, trace[row - first]), heed)
        out.log_likelihood[0] += total
        _go_back(work, system, flow, data, trace, chosen[j], out)
