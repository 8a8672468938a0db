"""Average the smoother's channels over the posterior of what they stand for.

All channels but the last are responses to independent standard normals u, so an innovation is its
row of `Output.innovations` times (u, 1). Those rows are a least-squares problem in u.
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
    multiply_add,
    product,
    sweep,
)
from bourn.gaussian.kernels.conditioning import LOG_2PI
from bourn.gaussian.kernels.plan import CONTRADICTION, Output

_BLOCK = 16  # innovations that are folded into the triangle at once


@functools.cache
def absorb_layout(n: int, c: int) -> Layout:
    width = 1 << (c - 1).bit_length() if c < 8 else c  # whole vectors are faster
    rows, weights = np.zeros((c + _BLOCK, width)), np.zeros(c + _BLOCK)
    inverse = np.zeros((c, c))
    return Layout(
        rows=rows,
        weights=weights,
        kept_rows=rows[:c],
        kept_weights=weights[:c],
        triangle=np.zeros((c, width)),
        pivots=np.zeros(c),
        skip=np.zeros(c),
        inverse=inverse,
        centre=inverse[:, -1:],
        root=np.zeros((c, c)),
        responses=np.zeros((c, n)),
        loads=np.zeros((c, n)),
        mean=np.zeros((1, n)),
        cov=np.zeros((n, n)),
    )


@inline
def _fold(work: Workspace) -> None:
    sweep(work.rows, work.weights, work.skip, work.triangle, work.pivots)
    fill(work.weights, 0.0)
    copy(work.kept_rows, work.triangle)
    copy(work.kept_weights, work.pivots)


@inline
def _regress(work: Workspace, innovations: Array) -> float:
    """Triangularise the problem. Returns the log-likelihood, or NaN if a variance is zero."""
    c = len(work.pivots)
    fill(work.rows, 0.0)
    fill(work.weights, 0.0)
    for j in range(c - 1):
        work.rows[j, j], work.weights[j] = 1.0, 1.0
    place, volume = c, 0.0
    for row in range(len(innovations)):
        for i in range(innovations.shape[1]):
            variance = innovations[row, i, c]
            if variance == 0.0:
                return math.nan
            if variance > 0.0:
                for j in range(c):
                    work.rows[place, j] = innovations[row, i, j]
                work.weights[place] = 1.0 / variance
                place, volume = place + 1, volume + math.log(variance) + LOG_2PI
                if place == len(work.weights):
                    _fold(work)
                    place = c
    _fold(work)
    for j in range(c - 1):
        volume += math.log(work.pivots[j])
    return -0.5 * (volume + float(work.pivots[c - 1]))


@entry
def absorb(
    layout: Layout, memory: Array, starts: Array, chosen: Array, out: Output, mean: Array
) -> None:
    """Fill `mean`, and correct the covariances and the log-likelihoods in `out`."""
    work = bind(layout, memory)
    c = len(work.pivots)
    for k in range(len(chosen)):
        first, stop = starts[chosen[k]], starts[chosen[k] + 1]
        out.log_likelihood[chosen[k]] = total = _regress(work, out.innovations[first:stop])
        if not abs(total) < math.inf:
            out.fault[chosen[k], 0] = CONTRADICTION
            continue
        fill(work.inverse, 0.0)
        for i in range(c - 1, -1, -1):
            work.inverse[i, i] = 1.0
            for j in range(i + 1, c):
                combine(work.inverse[i], -work.triangle[i, j], work.inverse[j], work.inverse[i])
            for j in range(c - 1):
                work.root[j, i] = work.inverse[i, j] / math.sqrt(work.pivots[j])
        for row in range(first, stop):
            copy(work.responses.T, out.mean[row])
            product(work.mean, work.centre.T, work.responses)
            copy(mean[row], work.mean)
            product(work.loads, work.root, work.responses)
            copy(work.cov, out.cov[row])
            multiply_add(work.cov, work.loads.T, work.loads, work.cov)
            copy(out.cov[row], work.cov)
