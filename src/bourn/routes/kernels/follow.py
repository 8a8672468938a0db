"""Reduce a track, one fix at a time, to a sketch of its current trip.

All that a track needs to go on is one row of `memories`, so a live tracker and a batch run the same
arithmetic. It holds the Student-t Kalman filter's state, the trip so far, and a ring of places.
"""

from typing import NamedTuple

from bourn.core.arrays import Array
from bourn.core.jit import Layout, Workspace, bind, entry, kernel
from bourn.gaussian.kernels.flow import Flow
from bourn.gaussian.kernels.forward import load_model, load_observation, remember, start
from bourn.gaussian.kernels.plan import Data, System, record_layout
from bourn.gaussian.kernels.tails import PATIENCE, Tails, Weighing, weigh_step
from bourn.routes.kernels.vectors import Point, apart, between, read, write

LAGS = 1 / 32, 1 / 10, 1 / 4, 0.6
_MARKS, _SPACING = 32, 1 / 48  # of the ring, which must cover the longest lag
_SET_OUT = 0.1  # a track that has gone so far has made a trip

# Places in a memory. The last four kinds are each a time and a point.
FIXES, _RUN, _MARKED, _TRAVELLED, _MOVED, _LEAPS, _STEP = range(7)
_ORIGIN, _REST, _LATEST, _RING = 9, 13, 17, 21
_FILTER = _RING + 4 * _MARKS
MEMORY = _FILTER + record_layout(2, 3).size


class Rules(NamedTuple):
    length: float  # metres in a typical trip
    duration: float  # its seconds
    radius: float  # a track that keeps within this
    dwell: float  # for this long has stopped
    silence: float  # and one that is silent for this long has begun again
    fastest: float  # a fix that could only be reached at a greater speed is wild


class Sketch(NamedTuple):
    """A row for each moment of a track that was asked for."""

    points: Array  # (6, 3): now, at each of LAGS, and at the origin, which none goes back beyond
    velocity: Array
    elapsed: Array  # since the origin
    travelled: Array
    rested: Array  # how long it has kept within the radius
    moved: Array  # 1 if it has been seen to make a trip


@kernel
def _note(memory: Array, rules: Rules, now: float, here: Point, fresh: bool) -> None:
    if memory[FIXES] == 0 or apart(here, read(memory, _REST + 1)) > rules.radius:
        write(memory, _REST, (now, *here))
    if fresh or now - memory[_REST] >= rules.dwell:
        write(memory, _ORIGIN, (now, *here))
        write(memory, _STEP, here)
        memory[_MARKED] = memory[_TRAVELLED] = 0.0
    marked = int(memory[_MARKED])
    if marked == 0 or now - memory[_RING + 4 * ((marked - 1) % _MARKS)] >= _SPACING:
        write(memory, _RING + 4 * (marked % _MARKS), (now, *here))
        memory[_MARKED] += 1.0
    stride = apart(here, read(memory, _STEP))
    if stride > 4.0 * rules.radius:  # long strides, so that jitter adds nothing
        memory[_TRAVELLED] += stride
        write(memory, _STEP, here)
    if apart(here, read(memory, _ORIGIN + 1)) > max(_SET_OUT, 2.0 * rules.radius):
        memory[_MOVED] = 1.0
    write(memory, _LATEST, (now, *here))
    memory[FIXES] += 1.0


@kernel
def _place_at(memory: Array, when: float) -> Point:
    later, marked = _LATEST, int(memory[_MARKED])
    for k in range(marked - 1, max(marked - _MARKS, 0) - 1, -1):
        mark = _RING + 4 * (k % _MARKS)
        if memory[mark] <= when and memory[mark] < memory[later]:
            share = (when - memory[mark]) / (memory[later] - memory[mark])
            return between(read(memory, mark + 1), read(memory, later + 1), share)
        later = mark
    return read(memory, later + 1)


@kernel
def _describe(work: Workspace, memory: Array, rules: Rules, out: Sketch, q: int) -> None:
    now, here = memory[_LATEST], read(memory, _LATEST + 1)
    write(out.points[q, 0], 0, here)
    for j in range(len(LAGS)):
        write(out.points[q, j + 1], 0, _place_at(memory, now - LAGS[j]))
    write(out.points[q, len(LAGS) + 1], 0, read(memory, _ORIGIN + 1))
    for a in range(3):
        out.velocity[q, a] = work.mean[a, 1] * rules.duration / rules.length
    out.elapsed[q], out.rested[q] = now - memory[_ORIGIN], now - memory[_REST]
    out.travelled[q] = memory[_TRAVELLED] + apart(here, read(memory, _STEP))
    out.moved[q] = memory[_MOVED]


@kernel
def _judge(memory: Array, rules: Rules, now: float, fix: Point) -> tuple[bool, bool]:
    """Does the track begin again at this fix; or else, is the fix out of its reach?"""
    elapsed = now - memory[_LATEST]
    if memory[FIXES] == 0 or elapsed > rules.silence:
        return True, False
    leap = apart(fix, read(memory, _LATEST + 1)) > rules.fastest * elapsed + 4.0 * rules.radius
    memory[_LEAPS] = memory[_LEAPS] + 1.0 if leap else 0.0
    if memory[_LEAPS] > min(memory[FIXES], PATIENCE):  # so it was what came before that was wrong
        memory[FIXES] = memory[_LEAPS] = memory[_MOVED] = 0.0
        return True, False
    return False, leap


@entry
def follow_series(
    layout: Layout,
    scratch: Array,
    system: System,
    flow: Flow,
    data: Data,
    chosen: Array,
    tails: Tails,
    weighing: Weighing,
    rules: Rules,
    memories: Array,
    places: Array,
    out: Sketch,
) -> None:
    """Sketch each row at its entry of `places`, unless that is -1.

    If a series' memory is not blank, its first row is the fix that the memory ends with.
    """
    work = bind(layout, scratch)
    for k in range(len(chosen)):
        first, memory = data.starts[chosen[k]], memories[chosen[k]]
        state, resumed = bind(work.record, memory[_FILTER:]), memory[FIXES] > 0
        start(work, system)
        began = first
        for row in range(first, data.starts[chosen[k] + 1]):
            if resumed and row == first:
                load_model(work, system, flow, data, row, 0)
                continue
            now, y, length = data.times[row] / rules.duration, data.y[row, 0], rules.length
            fresh, leap = _judge(memory, rules, now, (y[0] / length, y[1] / length, y[2] / length))
            if fresh:
                began, memory[_RUN] = row, 0.0
                start(work, system)
                remember(work, state)
            load_observation(work, data, row)
            work.skip[0] = leap
            load_model(work, system, flow, data, row, row - began)
            memory[_RUN] = weigh_step(work, state, tails, weighing, row, int(memory[_RUN]))[2]
            remember(work, state)
            if not leap:
                x = work.mean
                _note(
                    memory,
                    rules,
                    now,
                    (x[0, 0] / length, x[1, 0] / length, x[2, 0] / length),
                    fresh,
                )
            if places[row] >= 0:
                _describe(work, memory, rules, out, places[row])
