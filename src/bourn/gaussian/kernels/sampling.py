"""Draw paths: from a model, with the filter's view of each step; or back along its tape."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import Layout, Workspace, bind, combine, copy, entry, inline, multiply_add
from bourn.gaussian.kernels.flow import Flow
from bourn.gaussian.kernels.forward import load_model, load_noise, start, varies
from bourn.gaussian.kernels.kalman import forward
from bourn.gaussian.kernels.plan import UNIDENTIFIED, Data, Output, System, Tape


@inline
def _add_noise(means: Array, loadings: Array, variances: Array, normals: Array) -> None:
    for j in range(len(variances)):
        for a in range(len(means)):
            combine(means[a], math.sqrt(variances[j]) * normals[j, a], loadings[j], means[a])


@inline
def _draw(
    work: Workspace, system: System, flow: Flow | None, data: Data, series: int, draws: Array
) -> None:
    first, m = data.starts[series], len(work.R)
    changing = varies(system, flow, data)
    start(work, system)
    _add_noise(work.mean, work.U, work.D, draws[first])  # the first step has no process noise
    for row in range(first, data.starts[series + 1]):
        if changing or row - first < 2:
            load_model(work, system, flow, data, row, row - first)
            load_noise(work)
        multiply_add(work.means, work.mean, work.moving, work.bias)
        _add_noise(work.means, work.noise_rows, work.noise_weights, draws[row])
        copy(work.mean, work.new_mean)
        copy(draws[row, : len(work.D)], work.mean.T)
        for i in range(m):
            for a in range(len(work.mean)):
                draws[row, len(work.D) + i, a] = work.means[a, i]


@entry
def draw_series(
    layout: Layout,
    memory: Array,
    system: System,
    flow: Flow | None,
    data: Data,
    chosen: Array,
    draws: Array,
) -> None:
    """`draws` is (rows, n + m, c): standard normals in, each state and its observation out."""
    work = bind(layout, memory)
    for k in range(len(chosen)):
        _draw(work, system, flow, data, chosen[k], draws)


@inline
def _draw_back(work: Workspace, tape: Tape, last: Array, path: Array) -> None:
    """`last` (n, c) is the last z. `path` (steps, n, c) has standard normals in, and states out."""
    copy(work.mu.T, last)
    for k in range(len(path) - 1, -1, -1):
        step = bind(work.record, tape.records[k])
        multiply_add(work.estimate, work.mu, step.U, step.mean)
        copy(path[k], work.estimate.T)
        if k > 0:
            multiply_add(work.estimate, work.mu, step.B, step.shift)
            _add_noise(work.estimate, step.C, step.C_weights, path[k - 1])
            copy(work.mu, work.estimate)


@entry
def draw_posterior(
    layout: Layout,
    memory: Array,
    system: System,
    flow: Flow | None,
    data: Data,
    out: Output,
    chosen: Array,
    tape: Tape,
    ends: Array,
    draws: Array,
) -> None:
    """`draws` is (draws, rows, n, c): standard normals in, and states given the data out.

    ``ends[series]``, if given, holds draws of the last z that replace those from the filter.
    """
    work = bind(layout, memory)
    for j in range(len(chosen)):
        series = chosen[j]
        first, stop = data.starts[series], data.starts[series + 1]
        if not forward(work, system, flow, data, out, tape, series, stop - first):
            continue
        for k in range(stop - first):
            forgotten = k > 0 and bind(work.record, tape.records[k]).lost[0] > 0.0
            if forgotten or (k == stop - first - 1 and len(ends) == 0 and work.flats[0] > 0.0):
                out.fault[series, 0], out.fault[series, 1] = UNIDENTIFIED, k - forgotten
        for d in range(len(draws)):
            last = ends[series, d] if len(ends) > 0 else draws[d, stop - 1]
            if len(ends) == 0:
                for i in range(len(work.D)):
                    for a in range(len(work.mean)):
                        last[i, a] *= math.sqrt(work.D[i])
            _draw_back(work, tape, last, draws[d, first:stop])
