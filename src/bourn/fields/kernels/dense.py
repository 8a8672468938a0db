"""What the local problems share: the covariance of two pixels, and Cholesky elimination."""

import math
from typing import NamedTuple

from bourn.core.arrays import Array
from bourn.core.jit import inline, kernel

VECTOR = 8
_REDUNDANT = 1e-14  # a pivot below this share of its diagonal entry is rounding


class Covariance(NamedTuple):
    table: Array  # by absolute lag; its last row and column stand for all longer lags
    noise: float
    mirrored: bool  # whether a pixel also covaries with the reflections of another in the borders
    rows: int
    columns: int


@inline
def feels_border(law: Covariance, i: int, j: int, reach: int) -> bool:
    return law.mirrored and min(i, j, law.rows - 1 - i, law.columns - 1 - j) < reach


@inline
def covariance(law: Covariance, mirrored: bool, i: int, j: int, k: int, m: int) -> float:
    """Of the field at (i, j) and (k, m)."""
    table = law.table
    down, right = min(abs(i - k), table.shape[0] - 1), min(abs(j - m), table.shape[1] - 1)
    total: float = table[down, right]
    if mirrored:
        up = min(i + k + 1, 2 * law.rows - 1 - i - k)
        left = min(j + m + 1, 2 * law.columns - 1 - j - m)
        total += table[up, right] + table[down, left] + table[up, left]
    return total


@inline
def scale_of_pivot(pivot: float, diagonal: float) -> float:
    """Zero, which drops the row, if the rows before it leave nothing of it."""
    return 1 / math.sqrt(pivot) if pivot > _REDUNDANT * diagonal else 0.0


@kernel
def eliminate(a: Array, size: int, width: int, units: int) -> bool:
    """Turn ``[S, B]`` into ``[U, inv(U.T) @ B]``, where ``S = U.T @ U``. False if a row is dropped.

    Only the upper triangle of S counts. The last `units` columns of B begin an identity matrix.
    Rows are updated in whole vectors, so `a` must have room for one more to the right, and what
    lies outside the triangle and the width is spoilt.
    """
    whole, end = True, _whole(width)
    for top in range(0, size, 4):
        first, last = top // VECTOR * VECTOR, min(top + 4, size)
        for i in range(top, last):
            a[i, width:end] = 0.0
            a[i, end] = a[i, i]
            a[i, first:i] = 0.0
        for k in range(0, top, 4):
            stop = _whole(min(width - units + k + 4, width))
            P, Q = a[k, first:stop], a[k + 1, first:stop]
            R, S = a[k + 2, first:stop], a[k + 3, first:stop]
            for i in range(top, last):
                p, q, r, s, row = a[k, i], a[k + 1, i], a[k + 2, i], a[k + 3, i], a[i, first:stop]
                for j in range(len(row)):
                    row[j] -= (p * P[j] + q * Q[j]) + (r * R[j] + s * S[j])
        for i in range(top, last):
            row = a[i, first:end]
            for k in range(top, i):
                p, P = a[k, i], a[k, first:end]
                for j in range(len(row)):
                    row[j] -= p * P[j]
            scale = scale_of_pivot(a[i, i], a[i, end])
            whole = whole and scale > 0
            for j in range(len(row)):
                row[j] *= scale
    return whole


@inline
def _whole(count: int) -> int:
    return (count + VECTOR - 1) // VECTOR * VECTOR


@kernel
def add_squares(a: Array, first: int, last: int, column: int, sums: Array) -> None:
    """Add those rows' squares, from `column` on, to `sums`."""
    for k in range(first, last):
        row = a[k, column : column + len(sums)]
        for j in range(len(sums)):
            sums[j] += row[j] * row[j]
