"""Draw paths of a chain from uniform numbers."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import entry, inline
from bourn.discrete.kernels.faint import SURE, log_of
from bourn.discrete.kernels.plan import Columns, log_inflow


@inline
def pick(weights: Array, count: int, uniform: float) -> int:
    """One of the first `count` entries, in proportion to those that are positive."""
    mass, last = 0.0, 0
    for i in range(count):
        mass += max(weights[i], 0.0)
        last = i if weights[i] > 0 else last
    rest, chosen = uniform * mass, 0
    for i in range(last):  # with no early exit, which could not be predicted
        rest -= max(weights[i], 0.0)
        chosen += rest >= 0
    return chosen


@entry
def walk(initial: Array, exits: Columns, starts: Array, uniforms: Array, path: Array) -> None:
    """With no evidence. `exits` are the columns of the transposed matrix."""
    for s in range(len(starts) - 1):
        state = path[starts[s]] = pick(initial, len(initial), uniforms[starts[s]])
        for t in range(starts[s] + 1, starts[s + 1]):
            now = min(t - 1 - starts[s], len(exits.values) - 1)
            first, stop = int(exits.offsets[state]), int(exits.offsets[state + 1])
            move = pick(exits.values[now, first:stop], stop - first, uniforms[t])
            state = path[t] = exits.sources[first + move]


@entry
def walk_back(
    columns: Columns, tape: Array, starts: Array, uniforms: Array, odds: Array, paths: Array
) -> None:
    """From the forward weights, last step first. `paths` and `uniforms` are (draws, rows)."""
    for s in range(len(starts) - 1):
        last = starts[s + 1] - 1
        for draw in range(len(paths)):
            state = paths[draw, last] = pick(tape[last], tape.shape[1], uniforms[draw, last])
            for t in range(last - 1, starts[s] - 1, -1):
                now, mass = min(t - starts[s], len(columns.values) - 1), 0.0
                first, stop = int(columns.offsets[state]), int(columns.offsets[state + 1])
                for k in range(first, stop):
                    odds[k - first] = max(tape[t, columns.sources[k]], 0.0) * columns.values[now, k]
                    mass += odds[k - first]
                if mass < SURE:
                    inflow = log_inflow(columns, now, tape[t], state)
                    for k in range(first, stop):
                        flow = log_of(tape[t, columns.sources[k]]) + columns.logs[now, k]
                        odds[k - first] = math.exp(flow - inflow)
                move = pick(odds, stop - first, uniforms[draw, t])
                state = paths[draw, t] = columns.sources[first + move]


@entry
def pick_each(cumulative: Array, rows: Array, uniforms: Array, out: Array) -> None:
    """For each of `rows`, a column of a table that has been summed along its rows."""
    for t in range(len(rows)):
        own = cumulative[rows[t]]
        goal, low, count = uniforms[t] * own[-1], 0, len(own)
        while count > 1:
            half = count // 2
            low += half if own[low + half - 1] <= goal else 0
            count -= half
        out[t] = low
