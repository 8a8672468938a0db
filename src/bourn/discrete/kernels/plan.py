"""What the recursions of a Markov chain are given, and the products that they share."""

import math
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import inline, kernel
from bourn.core.jit.lanes import WIDTH, Lanes, lane, load, repeated, splat
from bourn.discrete.kernels.faint import add_log, log_of

GROUP = 4  # the rows of a panel come in groups of this many


class Columns(NamedTuple):
    """The moves that can happen. Those into state j are `offsets[j]` to `offsets[j + 1]`.

    Here and in panels the first axis is the step, and its last entry serves all later steps.
    """

    offsets: Array
    sources: Array
    values: Array  # (steps, moves)
    logs: Array


class Evidence(NamedTuple):
    """A run of observations. The k-th has the likelihoods in row `which[k]` of the tables."""

    which: Array
    logs: Array  # (rows, states)
    peaks: Array  # the largest of each row; 0 where nothing is possible
    scaled: Array  # exp(logs - peaks), or zero where that would be faint


def padded(states: int) -> int:
    return -(-states // WIDTH) * WIDTH


def aligned(*shape: int) -> Array:
    """Zeros that start on a cache line."""
    block = np.zeros(math.prod(shape) + WIDTH)
    start = -(block.__array_interface__["data"][0] // 8) % WIDTH
    return block[start : start + block.size - WIDTH].reshape(shape)


def panels(matrices: Array, beyond: float, below: float) -> Array:
    """Dense matrices as (steps, panels, rows, WIDTH), filled out to the right and underneath."""
    steps, rows, states = matrices.shape
    out = aligned(steps, padded(states) // WIDTH, -(-rows // GROUP) * GROUP, WIDTH)
    out[:, -1, :, (states - 1) % WIDTH + 1 :], out[:, :, rows:] = beyond, below
    for k, first in enumerate(range(0, states, WIDTH)):
        out[:, k, :rows, : states - first] = matrices[..., first : first + WIDTH]
    return out


@inline
def times_panel(vectors: Array, start: int, matrix: Array, at: int, rows: int) -> Lanes:
    """The vector at `start` times the panel at `at`."""
    a = repeated(vectors, start) * load(matrix, at)
    b = repeated(vectors, start + 1) * load(matrix, at + WIDTH)
    c = repeated(vectors, start + 2) * load(matrix, at + 2 * WIDTH)
    d = repeated(vectors, start + 3) * load(matrix, at + 3 * WIDTH)
    i = GROUP
    while i < rows:
        a += repeated(vectors, start + i) * load(matrix, at + i * WIDTH)
        b += repeated(vectors, start + i + 1) * load(matrix, at + (i + 1) * WIDTH)
        c += repeated(vectors, start + i + 2) * load(matrix, at + (i + 2) * WIDTH)
        d += repeated(vectors, start + i + 3) * load(matrix, at + (i + 3) * WIDTH)
        i += GROUP
    return (a + b) + (c + d)


@inline
def times_lanes(x: Lanes, matrix: Array) -> Lanes:
    """The same for a matrix that is one panel, and a vector that never leaves its register."""
    a = lane(x, 0) * load(matrix, 0) + lane(x, 1) * load(matrix, WIDTH)
    b = lane(x, 2) * load(matrix, 2 * WIDTH) + lane(x, 3) * load(matrix, 3 * WIDTH)
    if matrix.shape[2] > GROUP:
        a += lane(x, 4) * load(matrix, 4 * WIDTH) + lane(x, 5) * load(matrix, 5 * WIDTH)
        b += lane(x, 6) * load(matrix, 6 * WIDTH) + lane(x, 7) * load(matrix, 7 * WIDTH)
    return a + b


@inline
def is_small(dense: Array) -> bool:
    """Is it one panel for all steps? The recursions then *sprint* through the ordinary steps."""
    return bool(dense.shape[0] == 1 and dense.shape[1] == 1)


@kernel
def times_columns(columns: Columns, step: int, vector: Array, out: Array) -> Lanes:
    """A vector times the sparse matrix. Returns the least entry of the product."""
    offsets, sources, values, least = columns.offsets, columns.sources, columns.values[step], 1.0
    for j in range(len(offsets) - 1):
        total = 0.0
        for k in range(offsets[j], offsets[j + 1]):
            total += vector[sources[k]] * values[k]
        out[j] = total
        least = min(least, total)
    return splat(least)


@kernel
def log_inflow(columns: Columns, step: int, weights: Array, state: int) -> float:
    """The logarithm of one entry of that product, with the faint weights counted."""
    top, total, logs = -math.inf, 0.0, columns.logs[step]
    for k in range(columns.offsets[state], columns.offsets[state + 1]):
        top, total = add_log(top, total, log_of(weights[columns.sources[k]]) + logs[k])
    return top + math.log(total) if total > 1 else top
