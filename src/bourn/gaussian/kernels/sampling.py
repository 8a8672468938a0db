"""Draw states and observations from a model, with the filter's own view of each step."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import Layout, Workspace, bind, combine, copy, entry, inline, multiply_add
from bourn.gaussian.kernels.flow import Flow
from bourn.gaussian.kernels.forward import load_model, load_noise, start, varies
from bourn.gaussian.kernels.plan import Data, System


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
