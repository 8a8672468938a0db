"""The backward recursion, which turns the forward weights f into smoothed probabilities p::

    p[t, i] = f[t, i] sum over j of A[i, j] p[t + 1, j] / (f[t] A)[j]

It needs no observations and no scale factors, and what it carries is a probability, which can
underflow without harm.
"""

import math
from typing import NamedTuple

from bourn.core.arrays import Array
from bourn.core.jit import entry, inline, kernel
from bourn.core.jit.lanes import (
    WIDTH,
    Lanes,
    any_above,
    larger,
    load,
    load_some,
    repeated,
    smaller,
    splat,
    store,
    store_some,
    where_above,
)
from bourn.discrete.kernels.faint import SURE, log_of
from bourn.discrete.kernels.forward import normalise
from bourn.discrete.kernels.plan import (
    Columns,
    aligned,
    is_small,
    log_inflow,
    times_columns,
    times_lanes,
    times_panel,
)

PLAIN, PREDICTED, LATER, RATIO, EARLIER, EXTRA, STAGED = range(7)  # the rows of the workspace
_DRIFT = 127  # rounding moves the total, so it is reset at each step that has all these bits
_AHEAD = 12  # predictions made together, so that A and its transpose take turns in the cache


def workspace(width: int, dense: bool) -> Array:
    return aligned(STAGED + (_DRIFT + 1 if width == WIDTH else 2 * _AHEAD * dense), width)


class Counts(NamedTuple):
    """The expected number of each move is its entry of `moves`, plus A times that of `panels`."""

    moves: Array
    panels: Array


@kernel
def _pull_back(columns: Columns, step: int, work: Array, counts: Array) -> None:
    """The sparse matrix times the ratios."""
    offsets, sources, values = columns.offsets, columns.sources, columns.values[step]
    plain, earlier = work[PLAIN], work[EARLIER]
    for i in range(len(earlier)):
        earlier[i] = 0.0
    for j in range(len(offsets) - 1):
        ratio = work[RATIO, j]
        if ratio > 0:
            for k in range(offsets[j], offsets[j + 1]):
                earlier[sources[k]] += values[k] * ratio
            if len(counts):
                for k in range(offsets[j], offsets[j + 1]):
                    counts[step, k] += plain[sources[k]] * (values[k] * ratio)


@kernel
def _share_faint(columns: Columns, step: int, weights: Array, work: Array, counts: Array) -> None:
    """Hand back, into `EXTRA`, the probability of the states whose predictions were faint."""
    for j in range(len(weights)):
        if work[PREDICTED, j] <= SURE and work[LATER, j] > SURE:
            inflow = log_inflow(columns, step, weights, j)
            if inflow == -math.inf:  # only in a series that is impossible
                continue
            for k in range(columns.offsets[j], columns.offsets[j + 1]):
                i = columns.sources[k]
                flow = log_of(weights[i]) + columns.logs[step, k]
                share = work[LATER, j] * math.exp(flow - inflow)
                work[EXTRA, i] += share
                if len(counts):
                    counts[step, k] += share


@inline
def _ratio(later: Lanes, predicted: Lanes) -> tuple[Lanes, Lanes]:
    """Their ratio where the prediction is sure, and the probability that is left elsewhere."""
    inverse = where_above(predicted, SURE, 1.0 / larger(predicted, SURE), 0.0)
    return later * inverse, where_above(predicted, SURE, 0.0, later)


@inline
def _gather(panels: Array, at: int, work: Array, states: int, ratio: Lanes) -> None:
    for i in range(states):
        store(panels, at + i * WIDTH, load(panels, at + i * WIDTH) + repeated(work, i) * ratio)


@kernel
def _sprint(
    work: Array, dense: Array, reverse: Array, tape: Array, t: int, goal: int, panels: Array
) -> int:
    """Steps of `backward` from `t` down to `goal`, or to one that needs care. Returns the next."""
    states, later = tape.shape[1], load(work, LATER * WIDTH)
    for k in range(goal, t + 1):  # read ahead, as a row's lanes overlap the one just written
        plain = larger(load_some(tape, k * states, states, 0.0), 0.0)
        store(work, (STAGED + k - goal) * WIDTH, plain)
    while t >= goal:
        plain = load(work, (STAGED + t - goal) * WIDTH)
        ratio, left = _ratio(later, times_lanes(plain, dense))
        if any_above(left, SURE):
            break
        later = plain * times_lanes(ratio, reverse)
        store_some(tape, t * states, states, smaller(later, 1.0))
        if len(panels):
            store(work, PLAIN, plain)
            _gather(panels, t - t, work, states, ratio)
        t -= 1
    store(work, LATER * WIDTH, later)
    return t


@kernel
def _predict(work: Array, dense: Array, tape: Array, t: int, count: int, step: int) -> None:
    """The predictions from rows t, t - 1, ..., into the workspace. Row t is at `step`."""
    states, width, rows = tape.shape[1], work.shape[1], dense.shape[2]
    for k in range(count):
        j = 0
        while j < width:
            plain = larger(load_some(tape, (t - k) * states + j, states - j, 0.0), 0.0)
            store(work, (STAGED + _AHEAD + k) * width + j, plain)
            j += WIDTH
    j = 0
    while j < width:
        for k in range(count):
            at = (min(step - k, len(dense) - 1) * width + j) * rows
            predicted = times_panel(work, (STAGED + _AHEAD + k) * width, dense, at, rows)
            store(work, (STAGED + k) * width + j, predicted)
        j += WIDTH


@kernel
def backward(
    work: Array,
    columns: Columns,
    dense: Array,
    reverse: Array,
    tape: Array,
    first: int,
    stop: int,
    step: int,
    counts: Counts,
) -> None:
    """Smooth rows `first` to `stop` of `tape` in place. The first of them is at `step`.

    `dense` and `reverse` hold A and its transpose as panels, or are empty, as `counts` may be.
    """
    states, width, rows = tape.shape[1], work.shape[1], dense.shape[2]
    latest, t, faint = len(columns.values) - 1, stop - 2, False
    ahead, staged = 1 if is_small(dense) else _AHEAD, stop + _AHEAD
    while t >= first:
        if t == stop - 2 or (t - first) & _DRIFT == _DRIFT:
            normalise(tape, t + 1)
            for i in range(states):
                work[LATER, i] = tape[t + 1, i]
        if is_small(dense) and not faint:
            goal = first + ((t - first) & ~_DRIFT)
            t = _sprint(work, dense, reverse, tape, t, goal, counts.panels)
            if t < goal:
                continue
        now, j = min(step + t - first, latest), 0
        while j < width:
            store(work, j, larger(load_some(tape, t * states + j, states - j, 0.0), 0.0))
            j += WIDTH
        if not len(dense):
            times_columns(columns, now, work[PLAIN], work[PREDICTED])
        elif t <= staged - ahead:
            staged = t
            _predict(work, dense, tape, t, min(ahead, t + 1 - first), step + t - first)
        stranded, j = splat(0.0), 0
        while j < width:
            if len(dense):
                predicted = load(work, (STAGED + staged - t) * width + j)
                store(work, PREDICTED * width + j, predicted)
            else:
                predicted = load(work, PREDICTED * width + j)
            ratio, left = _ratio(load(work, LATER * width + j), predicted)
            store(work, RATIO * width + j, ratio)
            stranded, j = larger(stranded, left), j + WIDTH
        faint = any_above(stranded, SURE)
        if faint:
            _share_faint(columns, now, tape[t], work, counts.moves)
        if not len(dense):
            _pull_back(columns, now, work, counts.moves)
        j = 0
        while j < width:
            at = (now * width + j) * rows
            if len(dense):
                earlier = times_panel(work, RATIO * width, reverse, at, rows)
            else:
                earlier = load(work, EARLIER * width + j)
            earlier = earlier * load(work, j)
            if faint:
                earlier += load(work, EXTRA * width + j)
                store(work, EXTRA * width + j, splat(0.0))
            store(work, LATER * width + j, earlier)
            store_some(tape, t * states + j, states - j, smaller(earlier, 1.0))
            if len(counts.panels):
                _gather(counts.panels, at, work, states, load(work, RATIO * width + j))
            j += WIDTH
        t -= 1
    if stop == first + 1:
        normalise(tape, first)


@entry
def backward_run(
    work: Array,
    columns: Columns,
    dense: Array,
    reverse: Array,
    tape: Array,
    starts: Array,
    step: int,
    counts: Counts,
) -> None:
    """`backward` on each series."""
    for s in range(len(starts) - 1):
        backward(work, columns, dense, reverse, tape, starts[s], starts[s + 1], step, counts)


@entry
def lagged_run(
    work: Array,
    columns: Columns,
    dense: Array,
    reverse: Array,
    tape: Array,
    starts: Array,
    window: Array,
    counts: Counts,
) -> None:
    """Smooth each row with only as many rows as `window` has, itself included."""
    for s in range(len(starts) - 1):
        for t in range(starts[s], starts[s + 1]):
            length = min(len(window), starts[s + 1] - t)
            for k in range(length):
                for i in range(tape.shape[1]):
                    window[k, i] = tape[t + k, i]
            backward(work, columns, dense, reverse, window, t - t, length, t - starts[s], counts)
            last = t + length == starts[s + 1]
            for k in range(length if last else 1):
                for i in range(tape.shape[1]):
                    tape[t + k, i] = window[k, i]
            if last:
                break
