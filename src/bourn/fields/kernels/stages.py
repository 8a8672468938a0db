"""Pass normals through first-order stages, ``s[j] = root * s[j] + s[j - 1]``, in place.

A line of n + m - 1 normals becomes n samples, in its last n places. Its first m normals draw the
stages at the first sample from their stationary law, whose Cholesky factor is `start`.
"""

from bourn.core.arrays import Array
from bourn.core.jit import entry, inline

TOGETHER = 32  # lines that advance in step, so that no addition waits for the one before


@inline
def _begin(normals: Array, start: Array, stages: Array) -> None:
    for j in range(len(start)):
        for line in range(normals.shape[1]):
            total = 0.0
            for k in range(j + 1):
                total += start[j, k] * normals[k, line]
            stages[j, line] = total


@inline
def _advance(values: Array, root: float, stages: Array) -> None:
    for j in range(len(stages)):
        stage = stages[j]
        for line in range(len(values)):
            values[line] += root * stage[line]
            stage[line] = values[line]


@entry
def down(grid: Array, root: float, start: Array, gain: float, stages: Array, first: int) -> None:
    """Along axis 0, for as many columns from `first` as `stages` has."""
    m, last = len(start), first + stages.shape[1]
    _begin(grid[:, first:last], start, stages)
    grid_row = grid[m - 1, first:last]
    for line in range(len(grid_row)):
        grid_row[line] = gain * stages[m - 1, line]
    for i in range(m, len(grid)):
        values = grid[i, first:last]
        _advance(values, root, stages)
        for line in range(len(values)):
            values[line] *= gain


@entry
def across(grid: Array, root: float, start: Array, gain: float, stages: Array) -> None:
    """Along axis 1. `stages` is (m, TOGETHER)."""
    m = len(start)
    for first in range(0, len(grid), TOGETHER):
        lines = grid[first : first + TOGETHER]
        _begin(lines.T, start, stages)
        for line in range(len(lines)):
            lines[line, m - 1] = gain * stages[m - 1, line]
        for j in range(m):
            scale = gain if j == m - 1 else 1.0
            for top in range(0, len(lines), 4):
                _four(lines, top, m, root, scale, stages[j])


@inline
def _four(lines: Array, top: int, m: int, root: float, scale: float, stage: Array) -> None:
    """One stage of four lines. Past the last line, that one is done again to the same effect."""
    last = len(lines) - 1
    i, j, k = min(top + 1, last), min(top + 2, last), min(top + 3, last)
    a, b, c, d = lines[top, m:], lines[i, m:], lines[j, m:], lines[k, m:]
    p, q, r, s = stage[top], stage[i], stage[j], stage[k]
    for t in range(len(a)):
        p, q, r, s = root * p + a[t], root * q + b[t], root * r + c[t], root * s + d[t]
        a[t], b[t], c[t], d[t] = scale * p, scale * q, scale * r, scale * s
