"""Whiten columns under a Markov noise. Each is a channel of one Kalman filter.

A step of a small filter is one long chain of divisions, which leaves the processor half idle. So
two filters, or *lanes*, take turns: on two nodes of parameters, or on the two halves of the record.
"""

import functools
import math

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
    reduce_gram,
)
from bourn.curves.kernels.steps import CHUNK, Blocks, look_ahead, step_fields
from bourn.gaussian.kernels.conditioning import observe
from bourn.gaussian.kernels.forward import scale_noise, triangularise
from bourn.gaussian.kernels.plan import kalman_fields

_WORTH_HALVING = 512  # rows
_SAME = 2.0**-43  # two lanes that agree to this have forgotten where they began


@functools.cache
def whitening_layouts(n: int, c: int) -> tuple[Layout, Layout]:
    """That of a lane, and that of the memory for two."""
    fields = kalman_fields(n, 1, c, False)
    fields["Ur"][:] = fields["Dr"][:] = fields["sensor_variance"][:] = 1.0  # scaled at each step
    lane = Layout(
        **fields,
        **step_fields(n),
        move=fields["step"][: 2 * n * n],
        errors=np.zeros((1, c)),
        weighed=np.zeros((1, c)),
        no_errors=np.zeros((1, c)),
        tally=np.zeros((c, c)),  # the Gram matrix of the whitened columns
        volume=np.zeros(2),  # the determinant is volume[0] exp(volume[1])
        triangle=np.zeros((c, c)),
        diagonal=np.zeros(c),
        no_skip=np.zeros(c),
        seam_mean=np.zeros((c, n)),  # the state in which the second half began
        seam_U=np.zeros((n, n)),
        seam_D=np.zeros(n),
    )
    image = np.pad(lane.allocate(), (0, -lane.size % 8))
    return lane, Layout(lanes=np.stack([image, image]))


@functools.cache
def step_layout(n: int) -> Layout:
    return Layout(**step_fields(n), Q=np.zeros((n, n)))


@inline
def _forget_sums(work: Workspace) -> None:
    fill(work.tally, 0.0)
    work.volume[0], work.volume[1] = 1.0, 0.0


@kernel
def _begin(work: Workspace, plan: Array) -> None:
    """The state is zero, until the first gap brings in its stationary law."""
    for b in range(len(plan)):
        work.Ht[plan[b, 1], 0] = 1.0
    fill(work.mean, 0.0)
    fill(work.coefficients, 0.0)
    fill(work.pivots, 0.0)
    work.rest[0] = 0.0
    _forget_sums(work)


@inline
def _step(work: Workspace, ahead: int, white: float, observed: Array) -> float:
    """Leaves the innovations in ``work.errors``, and returns their variance."""
    copy(work.move, work.ahead.T[ahead])
    product(work.moving, work.Ft, work.reading)
    work.factor_is_stale[0] = 1.0
    scale_noise(work, white, 1.0)
    copy(work.observed, observed)
    triangularise(work, True, False)
    observe(work)
    copy(work.mean, work.new_mean)

    variance: float = work.pivots[0]
    for a in range(len(work.mean)):
        work.errors[0, a] = work.innovations[0, a]
    combine(work.weighed, 1.0 / variance, work.errors, work.no_errors)
    multiply_add(work.tally, work.errors.T, work.weighed, work.tally)
    volume = work.volume[0] * variance
    if not 1e-200 < volume < 1e200:
        volume = 1.0
        work.volume[1] += _log(work.volume[0]) + _log(variance)
    work.volume[0] = volume
    return variance


@inline
def _log(x: float) -> float:
    return math.log(x) if x > 0.0 else math.nan


@kernel
def _run(
    layout: Layout,
    lanes: Array,
    blocks: Blocks,
    data: tuple[Array, Array, Array],
    nodes: tuple[int, int],
    rows: tuple[int, int],
    count: int,
) -> None:
    """Lane j takes `count` steps of node ``nodes[j]`` from ``rows[j]`` on."""
    variances, columns, whitened = data
    sensor = len(blocks.plan)
    for done in range(0, count, CHUNK):
        size = min(CHUNK, count - done)
        for j in range(len(lanes)):
            look_ahead(bind(layout, lanes[j]), blocks, nodes[j], rows[j] + done, size)
        for s in range(size):
            for j in range(len(lanes)):
                work, row = bind(layout, lanes[j]), np.uint64(rows[j] + done + s)
                white = blocks.values[np.uint64(nodes[j]), sensor, 0]
                if len(variances) > 0:
                    white += blocks.values[nodes[j], sensor, 1] * variances[row]
                variance = _step(work, s, white, columns[row])
                if len(whitened) > 0:
                    combine(work.weighed, 1.0 / np.sqrt(variance), work.errors, work.no_errors)
                    copy(whitened[row], work.weighed)


@inline
def _agree(first: Array, second: Array) -> bool:
    size, distance = 0.0, 0.0
    for i in range(len(first)):
        size, distance = size + abs(first[i]), distance + abs(first[i] - second[i])
    return distance <= _SAME * size


@kernel
def _join(work: Workspace, other: Workspace) -> bool:
    """Add the sums of the other lane, if it was in this one's state when it started to count."""
    same = True
    for a in range(len(work.mean)):
        same &= _agree(work.mean[a], other.seam_mean[a])
    for i in range(len(work.D)):
        same &= _agree(work.U[i], other.seam_U[i])
        same &= abs(work.D[i] - other.seam_D[i]) <= _SAME * work.D[i]
    if same:
        combine(work.tally, 1.0, other.tally, work.tally)
        work.volume[1] += other.volume[1] + _log(other.volume[0])
    return same


@entry
def whiten_nodes(
    layout: Layout,
    lanes: Array,
    plan: Array,
    values: Array,
    table: Array,
    entries: Array,
    times: Array,
    variances: Array,
    columns: Array,
    whitened: Array,
    out: Array,
) -> None:
    """For each node, `out` (c + 2, c) gets T and d, where the whitened columns have the Gram matrix
    T' diag(d) T, and then the log determinant of the covariance. `whitened` is for a single node.
    """
    blocks, data = Blocks(plan, values, table, entries, times), (variances, columns, whitened)
    total, c = columns.shape
    first, second = bind(layout, lanes[0]), bind(layout, lanes[1])
    for node in range(0, len(values), 2):
        _begin(first, plan)
        _begin(second, plan)
        used, done = min(2, len(values) - node), 0 * total
        if used == 1 and total >= _WORTH_HALVING:
            # The second lane starts early. A filter forgets its start, usually within that lead.
            half = (total + total // 64 + 128) // 2
            lead = 2 * half - total
            _run(layout, lanes, blocks, data, (node, node), (done, half - lead), lead)
            copy(second.seam_mean, second.mean)
            copy(second.seam_U, second.U)
            copy(second.seam_D, second.D)
            _forget_sums(second)
            _run(layout, lanes, blocks, data, (node, node), (lead, half), half - lead)
            done = total if _join(first, second) else half
        _run(layout, lanes[:used], blocks, data, (node, node + 1), (done, done), total - done)
        for j in range(used):
            work, own = bind(layout, lanes[j]), out[node + j]
            reduce_gram(work.tally, work.no_skip, work.triangle, work.diagonal)
            copy(own[:c], work.triangle)
            copy(own[c], work.diagonal)
            own[c + 1, 0] = work.volume[1] + _log(work.volume[0])


@entry
def list_steps(
    layout: Layout,
    memory: Array,
    plan: Array,
    values: Array,
    table: Array,
    entries: Array,
    times: Array,
    out: Array,
) -> None:
    """Each row of `out` gets F' and Q for the gap before it, under the first node."""
    work, blocks = bind(layout, memory), Blocks(plan, values, table, entries, times)
    for row in range(0, len(out), CHUNK):
        count = min(CHUNK, len(out) - row)
        look_ahead(work, blocks, 0 * row, row, count)
        for s in range(count):
            copy(out[row + s], work.ahead.T[s])
