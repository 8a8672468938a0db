"""The most probable path, by Viterbi's recursion in logarithms."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import entry, inline, kernel
from bourn.core.jit.lanes import (
    WIDTH,
    Lanes,
    any_above,
    lane,
    larger,
    load,
    load_some,
    repeated,
    splat,
    store,
    where_above,
)
from bourn.discrete.kernels.plan import GROUP, Columns, is_small

SCORES, PREDICTED, ROWS = range(3)  # the rows of the workspace
_FAR = 4096.0  # scores are brought back to zero from this far, where they begin to lose digits


@kernel
def _recentre(work: Array, logs: Array) -> float:
    """Work out the scores again, with the best at zero. Returns what was taken off."""
    peak = top = -math.inf
    for i in range(len(logs)):
        if work[PREDICTED, i] > -math.inf:
            peak = max(peak, logs[i])
    if peak == -math.inf:
        return peak
    for i in range(len(logs)):
        work[SCORES, i] = work[PREDICTED, i] + (logs[i] - peak)
        top = max(top, work[SCORES, i])
    for i in range(len(logs)):
        work[SCORES, i] -= top
    return peak + top


@kernel
def _best_sources(columns: Columns, step: int, work: Array, pointers: Array) -> None:
    offsets, sources, logs, scores = columns.offsets, columns.sources, columns.logs[step], work[0]
    for j in range(len(offsets) - 1):
        best, source = -math.inf, 0
        for k in range(offsets[j], offsets[j + 1]):
            score = scores[sources[k]] + logs[k]
            source = sources[k] if score > best else source
            best = max(best, score)
        work[PREDICTED, j], pointers[j] = best, source


@inline
def _best_of(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> tuple[Lanes, Lanes]:
    """The largest, and the number of the first that is."""
    left, right = larger(a, b), larger(c, d)
    firsts, seconds = where_above(b, a, 1.0, 0.0), where_above(d, c, 3.0, 2.0)
    return larger(left, right), where_above(right, left, seconds, firsts)


@inline
def _is_far(scores: Lanes) -> bool:
    return any_above(scores, _FAR) or not any_above(scores, -_FAR)


@kernel
def _sprint(
    work: Array, dense: Array, index: Array, logs: Array, t: int, stop: int, pointers: Array
) -> int:
    """Steps of `ascend` for one group of states, up to one that needs care. Returns that."""
    states, predicted = logs.shape[1], load(work, PREDICTED * WIDTH)
    while t < stop:
        scores = predicted + load_some(logs, index[t] * states, states, -math.inf)
        if _is_far(scores):
            break
        predicted, source = _best_of(
            lane(scores, 0) + load(dense, 0),
            lane(scores, 1) + load(dense, WIDTH),
            lane(scores, 2) + load(dense, 2 * WIDTH),
            lane(scores, 3) + load(dense, 3 * WIDTH),
        )
        store(pointers, t * WIDTH, source)
        t += 1
    store(work, PREDICTED * WIDTH, predicted)
    return t


@kernel
def ascend(
    work: Array,
    columns: Columns,
    dense: Array,
    index: Array,
    logs: Array,
    first: int,
    stop: int,
    step: int,
    pointers: Array,
) -> tuple[float, int]:
    """As `forward`, with panels of logarithms. ``pointers[t, j]`` is the best way into state j."""
    states, width, rows = logs.shape[1], work.shape[1], dense.shape[2]
    scale, latest, t = 0.0, len(columns.values) - 1, first - 1
    while t + 1 < stop:
        t += 1
        if is_small(dense) and rows == GROUP:
            t = _sprint(work, dense, index, logs, t, stop - 1, pointers)
        row, now = index[t], min(step + t - first, latest)
        high, j = splat(-math.inf), 0
        while j < width:
            scores = load(work, width + j) + load_some(
                logs, row * states + j, states - j, -math.inf
            )
            store(work, j, scores)
            high, j = larger(high, scores), j + WIDTH
        if _is_far(high):
            scale += _recentre(work, logs[row])
            if scale == -math.inf:
                return scale, t
        if not len(dense):
            _best_sources(columns, now, work, pointers[t])
            continue
        j = 0
        while j < width:
            at = (now * width + j) * rows
            best, source, group, i = splat(-math.inf), splat(0.0), splat(0.0), 0
            while i < rows:
                a = repeated(work, i) + load(dense, at + i * WIDTH)
                b = repeated(work, i + 1) + load(dense, at + (i + 1) * WIDTH)
                c = repeated(work, i + 2) + load(dense, at + (i + 2) * WIDTH)
                d = repeated(work, i + 3) + load(dense, at + (i + 3) * WIDTH)
                score, within = _best_of(a, b, c, d)
                source = where_above(score, best, group + within, source)
                best, group, i = larger(best, score), group + GROUP, i + GROUP
            store(work, width + j, best)
            store(pointers, t * width + j, source)
            j += WIDTH
    return scale, stop


@kernel
def descend(work: Array, states: int, pointers: Array, first: int, stop: int, path: Array) -> float:
    """Follow the pointers back from the best final state, and return that state's score."""
    state = 0
    for i in range(states):
        if work[SCORES, i] > work[SCORES, state]:
            state = i
    score: float = work[SCORES, state]
    path[stop - 1] = state
    for t in range(stop - 2, first - 1, -1):
        state = pointers[t, state]
        path[t] = state
    return score


@entry
def viterbi_run(
    work: Array,
    log_initial: Array,
    columns: Columns,
    dense: Array,
    index: Array,
    logs: Array,
    starts: Array,
    origin: int,
    pointers: Array,
    path: Array,
    log_density: Array,
    impossible: Array,
) -> None:
    """As `forward_run`. The evidence begins at row `origin` of `pointers` and of `path`."""
    for s in range(len(starts) - 1):
        first, stop = max(starts[s], 0), min(starts[s + 1], len(index))
        if log_density[s] == -math.inf:
            continue
        if first == starts[s]:
            for i in range(len(log_initial)):
                work[PREDICTED, i] = log_initial[i]
        step, own = first - starts[s], pointers[origin:]
        scale, reached = ascend(work, columns, dense, index, logs, first, stop, step, own)
        log_density[s] += scale
        if reached < stop:
            impossible[s] = reached - starts[s]
        elif stop == starts[s + 1]:
            states, begin = len(log_initial), origin + starts[s]
            log_density[s] += descend(work, states, pointers, begin, origin + stop, path)
