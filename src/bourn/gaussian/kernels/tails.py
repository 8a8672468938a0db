"""Student-t noise, as Gaussian noise whose variance has a hidden scale at each step."""

import functools
import math
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import Layout, Workspace, bind, copy, entry, inline, kernel, reduce_gram
from bourn.gaussian.kernels.flow import Flow
from bourn.gaussian.kernels.forward import (
    advance,
    load_model,
    load_observation,
    load_sensor,
    process_rank,
    remember,
    restore,
    scale_noise,
    start,
)
from bourn.gaussian.kernels.plan import Data, Output, System

PATIENCE = 2  # wild observations in a row that can be set aside before anything follows them
SCREEN, SENSOR, BOTH = range(3)  # which scales `reweigh_series` updates, and how


class Tails(NamedTuple):
    """Degrees of freedom; infinite for Gaussian noise."""

    observation: float
    transition: float


class Weighing(NamedTuple):
    scales: Array  # (rows, 2), as in Data
    counts: Array  # (rows, 2): how many independent noises each scale multiplies
    wild: Array  # (rows,), boolean
    trusted: Array  # (rows,), boolean: observations that keep their full weight
    change: Array  # (series,): the largest change in the logarithm of a scale


@inline
def is_wild(square: float, count: float) -> bool:
    """Is this beyond what a chi-square with `count` degrees gives once in a million?"""
    return square > count + 6.0 * math.sqrt(count) + 20.0


@functools.cache
def misfit_layout(n: int, m: int, c: int) -> Layout:
    """Eliminating R from [R, residuals, H] whitens the residuals and H."""
    gram, coefficients, Ht = np.zeros((m, m + c + n)), np.zeros((m, m + c + n)), np.zeros((n, m))
    return Layout(
        gram=gram,
        R=gram[:, :m],
        residual=gram[:, m : m + c],
        H=gram[:, m + c :],
        Ht=Ht,
        coefficients=coefficients,
        white_residual=coefficients[:, m : m + c],
        white_H=coefficients[:, m + c :],
        pivots=np.zeros(m),
        skip=np.zeros(m),
        observed=np.zeros((m, c)),
        observation_offset=np.zeros((c, m)),
    )


@inline
def _misfit(work: Workspace, mean: Array, cov: Array) -> tuple[float, float, int]:
    """The loaded observation's squared whitened residual, its variance, and its size."""
    (m, channels), n = work.observed.shape, len(work.Ht)
    copy(work.H, work.Ht.T)
    for i in range(m):
        for a in range(channels):
            residual = work.observed[i, a] - work.observation_offset[a, i]
            for j in range(n):
                residual -= work.H[i, j] * mean[j, a]
            work.residual[i, a] = 0.0 if work.skip[i] != 0.0 else residual
    reduce_gram(work.gram, work.skip, work.coefficients, work.pivots)
    square, variance, count = 0.0, 0.0, 0
    for i in range(m):
        count += channels * (work.pivots[i] > 0.0)
        for a in range(channels):
            square += work.pivots[i] * work.white_residual[i, a] ** 2
        for j in range(n):
            for k in range(n):
                load = work.pivots[i] * work.white_H[i, j] * work.white_H[i, k]
                if load != 0.0:  # an unobserved state may have infinite variance
                    variance += channels * load * cov[j * channels, k * channels]
    return square, variance, count


@entry
def reweigh_series(
    layout: Layout,
    memory: Array,
    system: System,
    data: Data,
    out: Output,
    chosen: Array,
    tails: Tails,
    weighing: Weighing,
    stage: int,
) -> None:
    """One variational update of the scales, from the smoother's output under the current ones."""
    work, scales = bind(layout, memory), weighing.scales
    for k in range(len(chosen)):
        first, ratio = data.starts[chosen[k]], 1.0
        for row in range(first, data.starts[chosen[k] + 1]):
            load_sensor(work, system, data, row, row - first)
            load_observation(work, data, row)
            square, variance, count = _misfit(work, out.mean[row], out.cov[row])
            sensor, process = scales[row, 0], scales[row, 1]
            if not variance < count * sensor:
                variance = count * sensor
            if stage == BOTH and tails.transition < math.inf:
                effort = (
                    max(out.effort[row, 0] + count - (square + variance) / sensor, 0.0) * process
                )
                scales[row, 1] = (tails.transition + effort) / (
                    tails.transition + out.effort[row, 1]
                )
            if tails.observation < math.inf and count > 0 and not weighing.trusted[row]:
                scales[row, 0] = (tails.observation + square + variance) / (
                    tails.observation + count
                )
                # A precise sensor drags the estimate onto a wild observation, and so hides it.
                # `unexplained` undoes that: it turns residuals into leave-one-out residuals.
                unexplained = max(1.0 - variance / (count * sensor), 2.0**-40)
                wild = is_wild(square / unexplained, count)
                if wild and stage == SCREEN:
                    scales[row, 0] = square / unexplained**2 / count
                weighing.wild[row] = wild and scales[row, 0] > 2.0
            weighing.counts[row, 0], weighing.counts[row, 1] = count, out.effort[row, 1]
            ratio = max(ratio, scales[row, 0] / sensor, sensor / scales[row, 0])
            ratio = max(ratio, scales[row, 1] / process, process / scales[row, 1])
        weighing.change[chosen[k]] = math.log(ratio)


@kernel
def _attempt(
    work: Workspace, before: Workspace, sensor: float, process: float
) -> tuple[float, float, int]:
    """`advance` from the state `before`, with the noises scaled."""
    restore(work, before)
    scale_noise(work, sensor, process)
    return advance(work, False)


@inline
def weigh_step(
    work: Workspace, before: Workspace, tails: Tails, weighing: Weighing, row: int, run: int
) -> tuple[float, int, int]:
    """`advance` from `before` under the scales that are most probable given the data so far.

    A surprise is first laid to the sensor. If it goes on, the target has manoeuvred, and the
    process noise takes the blame, so that the filter is never locked out. Returns the log density,
    a fault or 0, and the new length of the `run` of wild observations.
    """
    count = 0
    for i in range(len(work.observed)):
        count += len(work.mean) * (work.skip[i] == 0.0)
    log_density, surprise, fault = _attempt(work, before, 1.0, 1.0)
    best, wild = log_density, is_wild(surprise, count)
    run = run + 1 if wild else run * (count == 0)
    if wild:
        on_sensor = run <= PATIENCE and tails.observation < math.inf
    else:
        on_sensor = tails.transition == math.inf
    dof = tails.observation if on_sensor else min(tails.observation, tails.transition)
    scale, sensor, process = 1.0, 1.0, 1.0
    largest = math.exp(min(1.0 + surprise / dof, 600.0))  # more costs more than it can gain
    while surprise > count and scale < largest:
        scale *= max(2.0, math.sqrt(surprise / count) / 2.0)
        trial = (scale, 1.0) if on_sensor else (1.0, scale)
        score, surprise, _ = _attempt(work, before, trial[0], trial[1])
        score -= 0.5 * dof * (math.log(scale) + 1.0 / scale - 1.0)
        if score > best:
            best, (sensor, process) = score, trial
    if scale > 1.0:
        log_density, _, fault = _attempt(work, before, sensor, process)
    weighing.scales[row, 0], weighing.scales[row, 1] = sensor, process
    weighing.counts[row, 0], weighing.counts[row, 1] = count, process_rank(work)
    weighing.wild[row] = wild and sensor > 1.0
    return log_density, fault, run


@entry
def weigh_online(
    layout: Layout,
    memory: Array,
    system: System,
    flow: Flow | None,
    data: Data,
    chosen: Array,
    tails: Tails,
    weighing: Weighing,
    spare: Array,
) -> None:
    """Choose each step's scales as a filter must. `spare` has room for one record."""
    work = bind(layout, memory)
    before = bind(work.record, spare)
    for k in range(len(chosen)):
        first, run = data.starts[chosen[k]], 0
        start(work, system)
        for row in range(first, data.starts[chosen[k] + 1]):
            load_observation(work, data, row)
            load_model(work, system, flow, data, row, row - first)
            remember(work, before)
            run = weigh_step(work, before, tails, weighing, row, run)[2]
