"""The filter, one observation at a time. The workspace holds its state from call to call."""

import functools
import math

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import Layout, bind, entry
from bourn.gaussian.kernels.backward import begin, project, record, report
from bourn.gaussian.kernels.flow import Flow
from bourn.gaussian.kernels.forward import (
    load_model,
    load_observation,
    remember,
    restore,
    start,
    take_step,
)
from bourn.gaussian.kernels.kalman import backward
from bourn.gaussian.kernels.plan import INFINITE, Data, Output, System, Tape, kalman_fields
from bourn.gaussian.kernels.tails import Tails, Weighing, weigh_step


@functools.cache
def live_layout(n: int, m: int, smoothing: bool) -> Layout:
    scalars = {name: np.zeros(1) for name in ("count", "total", "run", "loaded")}
    return Layout(**kalman_fields(n, m, 1, smoothing), **scalars)


@entry
def update(
    layout: Layout,
    memory: Array,
    system: System,
    flow: Flow | None,
    data: Data,
    spare: Array,
    ring: Tape | None,
    tails: Tails,
    weighing: Weighing | None,
) -> int:
    """Take in row 1 of `data`, which row 0 precedes. A fault leaves the state as it was.

    `spare` has room for one record, and `ring` keeps the latest ones.
    """
    work = bind(layout, memory)
    before, step = bind(work.record, spare), int(work.count[0])
    for i in range(len(work.observed)):
        if abs(data.y[1, i, 0]) == math.inf:
            return INFINITE
    if step == 0:
        start(work, system)
    elif work.loaded[0] == 0.0:  # after a fault or a pause, load all that does not vary
        work.elapsed[0] = -1.0
        load_model(work, system, flow, data, 1, 0)
        load_model(work, system, flow, data, 1, 1)
    remember(work, before)
    had_flats, exact, run = work.flats[0] > 0.0, work.exact[0], 0
    if weighing is None:
        log_density, _, fault = take_step(work, system, flow, data, 1, step, ring is None)
    else:
        load_observation(work, data, 1)
        log_density, fault = 0.0, load_model(work, system, flow, data, 1, step)
        if fault == 0:
            log_density, fault, run = weigh_step(work, before, tails, weighing, 1, int(work.run[0]))
    if fault != 0:
        restore(work, before)
        work.loaded[0], work.exact[0] = 0.0, exact
        return fault
    if ring is not None:
        place = step % len(ring.records)
        record(work, bind(work.record, ring.records[place]), ring.lost[place], had_flats, True)
    work.count[0], work.run[0], work.loaded[0] = step + 1, run, 1.0
    work.total[0] += log_density
    return 0


@entry
def report_state(layout: Layout, memory: Array, mean: Array, cov: Array) -> None:
    work = bind(layout, memory)
    unknown = begin(work, work.D)
    project(work, work.U)
    report(work, work.mean, work.U, unknown, mean, cov)


@entry
def smooth_records(
    layout: Layout, memory: Array, data: Data, out: Output, tape: Tape, end: Array
) -> None:
    """The backward pass alone, over slow records."""
    backward(bind(layout, memory), data, out, tape, 0, end, len(tape.records))
