"""A sparse approximate factor of the law of the missing pixels, given the observed ones.

The missing pixels are ordered from coarse to fine, and each is regressed on a few neighbours that
are observed or come earlier (Vecchia's approximation). So ``x = B x + e`` with B strictly lower
triangular, and two sweeps apply the covariance ``inv(I - B) var(e) inv(I - B).T``.
"""

from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import entry, inline, kernel
from bourn.fields.kernels.dense import Covariance, covariance, feels_border, scale_of_pivot
from bourn.fields.kernels.nearest import depth_squared

LEVELS = 16
REMEMBERED = 4093  # patterns of neighbours, which recur
GROUP = 4  # weights are counted in groups, so that the processor can foresee how long a row is


class Rungs(NamedTuple):
    """Consecutive rows of B, one after another."""

    first: int  # the rank of the first
    counts: Array
    ranks: Array
    weights: Array
    variances: Array


class Scratch(NamedTuple):
    chosen: Array
    a: Array
    keys: Array  # zeros at first
    solutions: Array


@inline
def _level(way: Array, i: int, j: int) -> int:
    """Of the coarsest lattice that holds the pixel and is no wider than the way out of its gap."""
    level, depth = 0, depth_squared(way, i, j)
    while level < LEVELS - 1 and (i | j) >> level & 1 == 0 and 4 << 2 * level <= 2 * depth:
        level += 1
    return level


@entry
def order(missing: Array, way: Array, places: Array, rank: Array, cursors: Array) -> None:
    """List the missing pixels, and give each its `rank` in the list. Observed ones get -1."""
    for listing in range(2):
        for i in range(missing.shape[0]):
            for j in range(missing.shape[1]):
                rank[i, j] = -1
                if missing[i, j]:
                    level = _level(way, i, j)
                    group = 2 * (LEVELS - 1 - level) + 1 - ((i & j) >> level & 1)
                    if listing:
                        rank[i, j] = cursors[group]
                        places[cursors[group], 0], places[cursors[group], 1] = i, j
                    cursors[group] += 1
        total = 0
        for group in range(len(cursors)):
            cursors[group], total = total, total + cursors[group]


@inline
def _neighbours(i: int, j: int, way: Array, rank: Array, offsets: Array, chosen: Array) -> int:
    step, count = 1 << _level(way, i, j), 0
    for o in range(len(offsets)):
        k, m = i + step * offsets[o, 0], j + step * offsets[o, 1]
        if not (0 <= k < rank.shape[0] and 0 <= m < rank.shape[1]):
            continue
        usable = rank[k, m] < rank[i, j]
        if step > 1:
            if not usable and depth_squared(way, k, m) < step * step:
                k, m, usable = k + int(way[k, m, 0]), m + int(way[k, m, 1]), True
            for other in range(count):
                usable = usable and (chosen[other, 0] != k or chosen[other, 1] != m)
        chosen[count, 0], chosen[count, 1] = k, m
        count += int(usable)
        if count == len(chosen) - 1:
            break
    return count


@kernel
def _regress(law: Covariance, mirrored: bool, chosen: Array, count: int, a: Array) -> float:
    """The variance of pixel `count` given those before it. Row `count` of `a` gets the weights."""
    pivot = diagonal = 0.0
    for p in range(count + 1):
        i, j = chosen[p, 0], chosen[p, 1]
        for q in range(p + 1):
            a[p, q] = covariance(law, mirrored, i, j, chosen[q, 0], chosen[q, 1])
        a[p, p] += law.noise
    for q in range(count + 1):
        pivot = diagonal = a[q, q]
        for k in range(q):
            pivot -= a[q, k] * a[q, k]
        a[q, q] = scale_of_pivot(pivot, diagonal)
        for p in range(q + 1, count + 1):
            total = a[p, q]
            for k in range(q):
                total -= a[p, k] * a[q, k]
            a[p, q] = total * a[q, q]
    for q in range(count - 1, -1, -1):
        a[count, q] *= a[q, q]
        for k in range(q):
            a[count, k] -= a[count, q] * a[q, k]
    return max(pivot, 1e-14 * diagonal)


@inline
def _pattern(chosen: Array, count: int) -> int:
    """A hash of where the neighbours lie. A clash would only cost a few iterations."""
    key = 1
    for q in range(count):
        down, right = chosen[q, 0] - chosen[count, 0], chosen[q, 1] - chosen[count, 1]
        key = (key * 1_000_003 + down * 8191 + right * 127) & (1 << 42) - 1
    return key + 1


@entry
def build(
    law: Covariance,
    way: Array,
    rank: Array,
    places: Array,
    offsets: Array,
    rungs: Rungs,
    s: Scratch,
) -> int:
    """Fill the rungs, and return how many weights they hold."""
    used, chosen = 0, s.chosen
    for row in range(len(rungs.counts)):
        i, j = int(places[rungs.first + row, 0]), int(places[rungs.first + row, 1])
        count = _neighbours(i, j, way, rank, offsets, chosen)
        chosen[count, 0], chosen[count, 1] = i, j
        mirrored, key = feels_border(law, i, j, 8 << _level(way, i, j)), _pattern(chosen, count)
        slot = key % REMEMBERED
        solution = s.solutions[slot]
        if mirrored or s.keys[slot] != key:
            solution[count] = _regress(law, mirrored, chosen, count, s.a)
            for q in range(count):
                solution[q] = s.a[count, q]
            s.keys[slot] = 0 if mirrored else key
        rungs.variances[row] = solution[count]
        before = used
        for q in range(count):
            other = rank[chosen[q, 0], chosen[q, 1]]
            rungs.ranks[used], rungs.weights[used] = max(other, 0), solution[q]
            used += int(other >= 0)
        while (used - before) % GROUP or used == before:
            rungs.ranks[used], rungs.weights[used] = rungs.first + row, 0.0
            used += 1
        rungs.counts[row] = (used - before) // GROUP
    return used


@entry
def climb(rungs: Rungs, x: Array) -> None:
    """Solve with ``(I - B).T``, from fine to coarse."""
    k = len(rungs.ranks)
    for row in range(len(rungs.counts) - 1, -1, -1):
        value = x[rungs.first + row]
        for _ in range(rungs.counts[row]):
            k -= GROUP
            for g in range(GROUP):
                x[rungs.ranks[k + g]] += rungs.weights[k + g] * value


@entry
def descend(rungs: Rungs, x: Array) -> None:
    """Multiply by the variances and solve with ``I - B``, from coarse to fine."""
    k = 0
    for row in range(len(rungs.counts)):
        value = x[rungs.first + row] * rungs.variances[row]
        for _ in range(rungs.counts[row]):
            for g in range(GROUP):
                value += rungs.weights[k + g] * x[rungs.ranks[k + g]]
            k += GROUP
        x[rungs.first + row] = value


@entry
def scatter(values: Array, places: Array, grid: Array) -> None:
    for k in range(len(values)):
        grid[places[k, 0], places[k, 1]] = values[k]


@entry
def gather(grid: Array, places: Array, values: Array) -> None:
    for k in range(len(values)):
        values[k] = grid[places[k, 0], places[k, 1]]


@entry
def step(length: float, p: Array, x: Array, z: Array, r: Array) -> None:
    """Move x along p, and its residual r along z, which then becomes a copy of r."""
    for k in range(len(x)):
        x[k] -= length * p[k]
        r[k] -= length * z[k]
        z[k] = r[k]


def dot(a: Array, b: Array) -> float:
    """Not by BLAS, whose threads would go on spinning while the transforms want the cores."""
    return float(np.einsum("i,i", a, b))
