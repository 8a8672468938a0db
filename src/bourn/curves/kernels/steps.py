"""The transition F and the noise Q of a Markov noise, over `CHUNK` gaps at once.

``work.ahead`` has a row for each entry of F' and then of Q, and a column for each gap. The loops
over the gaps call nothing and do not branch, so they compile to vector code. A `Flow`
would give the same matrices, but it needs a series for each value of the parameters, and takes
longer over a gap than the filter does.

The first gap of a record is infinite, so that its Q is the stationary covariance.
"""

import math
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import Workspace, combine, copy, fill, inline, kernel

CHUNK = 64
MATERN, OSCILLATOR, TABLE = range(3)
_FORGOTTEN = 64.0  # decay times after which nothing is left


class Blocks(NamedTuple):
    """Independent processes whose first states are added, for several *nodes* of parameters."""

    plan: Array  # (blocks, 3): the kind, the first state and the number of states
    values: Array  # (nodes, blocks + 1, 3): variance, rate, damping; then white variance and gain
    table: Array  # (nodes, entries, 2, p, p): F and Q of the tabulated block, at unit variance
    entries: Array  # (rows,): the entry for the gap before each row
    times: Array  # (rows,)


def step_fields(n: int) -> dict[str, Array]:
    return {
        "ahead": np.zeros((2 * n * n, CHUNK)),
        "gaps": np.zeros(CHUNK),
        "spans": np.zeros(CHUNK),
        "halvings": np.zeros(CHUNK),
        "pieces": np.zeros((8, CHUNK)),
        "nothing": np.zeros(CHUNK),
    }


@kernel
def look_ahead(work: Workspace, blocks: Blocks, node: int, row: int, count: int) -> None:
    """Fill ``work.ahead`` for the gaps before `count` rows, from `row` on."""
    if row > 0 and count == CHUNK:
        copy(work.spans, blocks.times[row - 1 : row - 1 + CHUNK])
        combine(work.gaps, -1.0, work.spans, blocks.times[row : row + CHUNK])
    else:
        for s in range(CHUNK):
            i = row + min(s, count - 1)
            work.gaps[s] = blocks.times[i] - blocks.times[i - 1] if i > 0 else math.inf
    for b in range(len(blocks.plan)):
        kind, first, size = blocks.plan[b, 0], blocks.plan[b, 1], blocks.plan[b, 2]
        variance, rate = blocks.values[node, b, 0], blocks.values[node, b, 1]
        if kind == MATERN:
            _matern(work, first, size, variance, rate)
        elif kind == OSCILLATOR:
            _oscillator(work, first, variance, rate, blocks.values[node, b, 2])
        else:
            for i in range(size):
                for j in range(size):
                    F, Q = _entry(work, first, i, j)
                    for s in range(count):
                        entry = blocks.entries[row + s]
                        F[s] = blocks.table[node, entry, 0, i, j]
                        Q[s] = blocks.table[node, entry, 1, i, j] * variance


@inline
def _entry(work: Workspace, first: int, i: int, j: int) -> tuple[Array, Array]:
    """The rows for entry (i, j) of a block's F and Q."""
    n = len(work.Q)
    place = (first + j) * n + first + i
    return work.ahead[place], work.ahead[n * n + place]


@inline
def _matern(work: Workspace, first: int, size: int, variance: float, rate: float) -> None:
    """A Matern process is white noise passed through `size` equal first-order lags in turn.

    Over x decay times, F[i, j] is exp(-x) x^(j-i) / (j-i)!. If states i and j have a and b lags
    before them, Q[i, j] is their stationary covariance times the chance that a Poisson count of
    mean 2x exceeds a + b. That tail is summed for small x, so no entry loses digits.
    """
    pieces, x = work.pieces, work.spans
    for s in range(CHUNK):
        x[s] = min(work.gaps[s] * rate, _FORGOTTEN)
    _series(pieces[0], x, -1.0 / 256.0, 1, 12)
    for _ in range(8):  # doubling gives exp(-x) - 1; libm's would not vectorise
        for s in range(CHUNK):
            pieces[0, s] *= 2.0 + pieces[0, s]
    if size == 1:
        for s in range(CHUNK):
            pieces[0, s], pieces[3, s] = 1.0 + pieces[0, s], -pieces[0, s] * (2.0 + pieces[0, s])
    else:
        _series(pieces[7], x, 2.0, 5, 15)
        for s in range(CHUNK):
            decay, z = 1.0 + pieces[0, s], 2.0 * x[s]
            pieces[0, s], pieces[1, s], pieces[2, s] = decay, decay * x[s], decay * x[s] * z * 0.25
            p0 = decay * decay
            p1 = p0 * z
            p2 = p1 * z * 0.5
            p3 = p2 * z * (1.0 / 3.0)
            p4 = p3 * z * 0.25
            tail = p4 * pieces[7, s] if z < 1.0 else 1.0 - (p0 + p1 + p2 + p3 + p4)
            pieces[7, s], pieces[6, s], pieces[5, s] = tail, tail + p4, tail + p4 + p3
            pieces[4, s], pieces[3, s] = tail + p4 + p3 + p2, tail + p4 + p3 + p2 + p1
    unit = variance / _overlap(size - 1, size - 1)
    for i in range(size):
        for j in range(size):
            F, Q = _entry(work, first, i, j)
            a, b = size - 1 - i, size - 1 - j
            combine(Q, unit * _overlap(a, b), pieces[3 + a + b], work.nothing)
            if j >= i:
                copy(F, pieces[j - i])


@inline
def _overlap(a: int, b: int) -> float:
    """The binomial coefficient (a + b choose a) over 2^(a+b), for a and b up to 2."""
    ways = 1 + a * b + (a * b == 4)
    return ways / (1 << (a + b))


@inline
def _series(out: Array, x: Array, scale: float, first: int, terms: int) -> None:
    """u / first + u^2 / (first (first + 1)) + ..., where u is `scale` times x."""
    fill(out, 0.0)
    for k in range(terms):
        share = scale / (first + terms - 1 - k)
        for s in range(CHUNK):
            out[s] = (1.0 + out[s]) * (share * x[s])


@inline
def _oscillator(work: Workspace, first: int, variance: float, rate: float, damping: float) -> None:
    """x'' + damping x' + x = noise, in radians of the free motion; the states are x and x'.

    As in a flow, series over a short time are doubled, so that one form serves every damping.
    `pieces` holds the impulse response g, its slope, and the three entries of Q.
    """
    pieces, spans, halvings = work.pieces, work.spans, work.halvings
    longest, short = _FORGOTTEN * max(damping, 2.0 / damping), 0.25 / (1.0 + damping)
    widest, rounds = 0.0, 0
    for s in range(CHUNK):
        spans[s], halvings[s] = min(work.gaps[s] * rate, longest), 0.0
    for s in range(CHUNK):
        widest = max(widest, spans[s])
    while short < widest < math.inf:
        widest, rounds = widest / 2.0, rounds + 1
        for s in range(CHUNK):
            halve = 1.0 if spans[s] > short else 0.0
            spans[s], halvings[s] = spans[s] * (1.0 - 0.5 * halve), halvings[s] + halve
    for s in range(CHUNK):
        pieces[0, s], pieces[1, s] = _response(spans[s], damping)
    for s in range(CHUNK):
        pieces[2, s], pieces[4, s] = _gained(spans[s], damping)
        pieces[3, s] = damping * pieces[0, s] * pieces[0, s]
    for done in range(rounds):
        for s in range(CHUNK):
            g, h, p, q, r = pieces[0, s], pieces[1, s], pieces[2, s], pieces[3, s], pieces[4, s]
            f, more = h + damping * g, 1.0 if halvings[s] > done else 0.0  # F = [[f, g], [-g, h]]
            pieces[0, s] = g + more * g * (f + h - 1.0)
            pieces[1, s] = h + more * (h * h - g * g - h)
            pieces[2, s] = p + more * (f * (f * p + g * q) + g * (f * q + g * r))
            pieces[3, s] = q + more * (h * (f * q + g * r) - g * (f * p + g * q))
            pieces[4, s] = r + more * (h * (h * r - g * q) - g * (h * q - g * p))
    for i in range(2):
        for j in range(2):
            F, Q = _entry(work, first, i, j)
            combine(Q, variance, pieces[2 + i + j], work.nothing)
            if i == j:
                combine(F, damping * (1 - i), pieces[0], pieces[1])
            else:
                combine(F, j - i, pieces[0], work.nothing)


@inline
def _response(x: float, damping: float) -> tuple[float, float]:
    g, h = 0.0, 1.0
    for k in range(12):
        share = x * (1.0 / (12.0 - k))
        g, h = share * h, 1.0 - share * (g + damping * h)
    return g, h


@inline
def _gained(x: float, damping: float) -> tuple[float, float]:
    """The diagonal of Q, by Horner's rule on Q' = M Q + Q M' + diag(0, 2 damping)."""
    p, q, r = 0.0, 0.0, 0.0
    for k in range(16):
        share = x * (1.0 / (16.0 - k))
        p, q, r = 2.0 * q, r - p - damping * q, 2.0 * (damping - q - damping * r)
        p, q, r = share * p, share * q, share * r
    return p, r
