"""Whole passes over a series. `forward` and `backward` are what a driver calls.

The first `slow_steps` steps of a series take no short cuts: no Gram matrix going forward, and only
factors going back. The backward pass says when that number was too small.
"""

import math

from bourn.core.arrays import Array
from bourn.core.jit import Layout, Workspace, bind, copy, entry, inline
from bourn.gaussian.kernels.backward import (
    begin,
    excess,
    lost_digits,
    overflowed,
    project,
    project_and_spread_factors,
    record,
    report,
    retreat,
    spread_back,
)
from bourn.gaussian.kernels.flow import Flow
from bourn.gaussian.kernels.forward import load_noise, process_rank, start, take_step
from bourn.gaussian.kernels.plan import OVERFLOW, Data, Output, System, Tape


@inline
def _report_innovations(work: Workspace, out: Array) -> None:
    count, channels = work.innovations.shape
    for i in range(count):
        out[i, channels] = work.pivots[i] if work.skip[i] == 0.0 else math.nan
        for a in range(channels):
            out[i, a] = work.innovations[i, a]


@inline
def keep_step(
    work: Workspace,
    out: Output,
    tape: Tape | None,
    row: int,
    step: int,
    had_flats: bool,
    slow: bool,
) -> None:
    """Put the step just taken onto the tape if there is one, else into `out`."""
    if len(out.innovations) > 0:
        _report_innovations(work, out.innovations[row])
    if tape is None:
        if len(out.mean) > 0:
            unknown = begin(work, work.D)
            project(work, work.U)
            report(work, work.mean, work.U, unknown, out.mean[row], out.cov[row])
    else:
        place = tape.places[row] if len(tape.places) > 0 else step
        if place >= 0:
            record(work, bind(work.record, tape.records[place]), tape.lost[place], had_flats, slow)


@inline
def forward(
    work: Workspace,
    system: System,
    flow: Flow | None,
    data: Data,
    out: Output,
    tape: Tape | None,
    series: int,
    slow_steps: int,
) -> bool:
    """Filter one series. False on a fault."""
    first, stop = data.starts[series], data.starts[series + 1]
    start(work, system)
    total = 0.0
    for row in range(first, stop):
        step, had_flats = row - first, work.flats[0] > 0.0
        log_density, surprise, fault = take_step(
            work, system, flow, data, row, step, step >= slow_steps
        )
        if fault != 0:
            out.fault[series, 0], out.fault[series, 1] = fault, step
            return False
        total += log_density
        keep_step(work, out, tape, row, step, had_flats, step < slow_steps)
        if tape is not None and len(out.effort) > 0:
            load_noise(work)
            rank = process_rank(work)
            for i in range(len(work.observed)):
                surprise -= len(work.mean) * (work.pivots[i] > 0.0)
            out.effort[row, 0], out.effort[row, 1] = surprise + rank, rank
    out.log_likelihood[series] = total
    return True


@inline
def backward(
    work: Workspace, data: Data, out: Output, tape: Tape, series: int, end: Array, slow_steps: int
) -> int:
    """Smooth one series from its tape. Returns the last step that lost digits, or -1.

    ``end[series]``, if given, replaces the filter's law of the last z: rows of mu, rows of S,
    and a row that is infinite where z is flat.
    """
    first, stop = data.starts[series], data.starts[series + 1]
    unknown = begin(work, bind(work.record, tape.records[stop - 1 - first]).D)
    if len(end) > 0:
        unknown = begin(work, end[series, -1])
        copy(work.mu, end[series, : len(work.mu)])
        copy(work.S, end[series, len(work.mu) : -1])
    subtracted = False
    for row in range(stop - 1, first - 1, -1):
        step = bind(work.record, tape.records[row - first])
        if overflowed(work):
            out.fault[series, 0], out.fault[series, 1] = OVERFLOW, row - first
            break
        if len(out.effort) > 0:
            # Conditioning is a rotation of the standardised sources, so it keeps their total
            # square: the old z and the two noises have that of the innovations and the new z.
            spent = excess(work, step.D)
            out.effort[row, 0] += spent
            if row + 1 < stop:
                out.effort[row + 1, 0] -= spent
        if row - first < slow_steps:
            project_and_spread_factors(work, step, row == stop - 1 or row - first == slow_steps - 1)
        else:
            project(work, step.U)
            if lost_digits(work, step, subtracted):
                return int(row - first)
            spread_back(work, step)
        report(work, step.mean, step.U, unknown, out.mean[row], out.cov[row])
        subtracted = step.subtracted[0] != 0.0
        unknown = retreat(work, step, tape.lost[row - first], unknown)
    return -1


@inline
def smooth_one(
    work: Workspace,
    system: System,
    flow: Flow | None,
    data: Data,
    out: Output,
    tape: Tape,
    series: int,
    end: Array,
    slow: int,
) -> None:
    while forward(work, system, flow, data, out, tape, series, slow) and len(out.mean) > 0:
        spoilt = backward(work, data, out, tape, series, end, slow)
        if spoilt < 0:
            break
        slow = 2 * spoilt + 2


@entry
def filter_series(
    layout: Layout,
    memory: Array,
    system: System,
    flow: Flow | None,
    data: Data,
    out: Output,
    chosen: Array,
) -> None:
    work = bind(layout, memory)
    for k in range(len(chosen)):
        forward(work, system, flow, data, out, None, chosen[k], 0)


@entry
def smooth_series(
    layout: Layout,
    memory: Array,
    system: System,
    flow: Flow | None,
    data: Data,
    out: Output,
    chosen: Array,
    tape: Tape,
    end: Array,
    slow_steps: int,
) -> None:
    """With no room for means in `out`, only the tape is written."""
    work = bind(layout, memory)
    for k in range(len(chosen)):
        smooth_one(work, system, flow, data, out, tape, chosen[k], end, slow_steps)


@inline
def filter_thread(
    k: int, work: Workspace, system: System, flow: Flow | None, data: Data, out: Output
) -> None:
    """What thread k of a GPU does."""
    forward(work, system, flow, data, out, None, k, 0)


@inline
def smooth_thread(
    k: int,
    work: Workspace,
    system: System,
    flow: Flow | None,
    data: Data,
    out: Output,
    tape: Tape,
    end: Array,
) -> None:
    """The same, with a tape that has a place for every row."""
    own = Tape(tape.records[data.starts[k] :], tape.lost[data.starts[k] :], tape.places)
    smooth_one(work, system, flow, data, out, own, k, end, min(len(work.D), 4))
