"""The posterior variance in gaps that are too large for windows.py.

A tile is kriged from a sample of the observed pixels, which is dense nearby and sparse far away.
"""

import math

from bourn.core.arrays import Array
from bourn.core.jit import entry, kernel
from bourn.fields.kernels.dense import Covariance, add_squares, covariance, eliminate, feels_border
from bourn.fields.kernels.nearest import depth_squared, list_pixels
from bourn.fields.kernels.windows import Job, Scratch

TILE = 8
DEEP = 3  # times its side: a tile so far from any observed pixel is kriged only at its corners


@kernel
def _add(s: Scratch, size: int, i: int, j: int, count: float) -> int:
    """A point, unless it is listed. It stands for `count` pixels, and has that much less noise."""
    for p in range(size):
        if s.points[p, 0] == i and s.points[p, 1] == j:
            return size
    s.points[size, 0], s.points[size, 1], s.more[size] = i, j, max(count, 1.0)
    return size + 1


@kernel
def _choose(way: Array, s: Scratch, box: Array, sample: Array, stretch: float) -> int:
    """The observed pixels in and beside the tile, and those nearest to the points of the sample.

    A point in a gap also brings the pixel behind its nearest, which gives the slope at the rim.
    """
    size = list_pixels(way, box, -1, 1, False, s.points, 0) if stretch < DEEP else 0
    rows, columns = way.shape[:2]
    s.more[:size] = 1.0
    for k in range(len(sample)):
        i = min(max(math.floor((box[0] + box[2]) / 2 + stretch * sample[k, 0]), 0), rows - 1)
        j = min(max(math.floor((box[1] + box[3]) / 2 + stretch * sample[k, 1]), 0), columns - 1)
        depth = math.sqrt(depth_squared(way, i, j))
        if depth == 0:
            size = _add(s, size, i, j, stretch * sample[k, 2])
            continue
        down, right = int(way[i, j, 0]), int(way[i, j, 1])
        size = _add(s, size, i + down, j + right, 1.0)
        i = min(max(i + down + round(down / depth * math.sqrt(stretch)), 0), rows - 1)
        j = min(max(j + right + round(right / depth * math.sqrt(stretch)), 0), columns - 1)
        size = _add(s, size, i + int(way[i, j, 0]), j + int(way[i, j, 1]), 1.0)
    return size


@kernel
def _krige(law: Covariance, s: Scratch, mirrored: bool, size: int, n: int) -> None:
    a, points, sums, targets = s.a, s.points, s.sums[:n], s.targets
    for p in range(size):
        i, j = points[p, 0], points[p, 1]
        for q in range(p, size):
            a[p, q] = covariance(law, mirrored, i, j, points[q, 0], points[q, 1])
        a[p, p] += law.noise / s.more[p]
        for t in range(n):
            a[p, size + t] = covariance(law, mirrored, i, j, targets[t, 0], targets[t, 1])
    eliminate(a, size, size + n, 0)
    sums[:] = 0.0
    add_squares(a, 0, size, size, sums)
    for t in range(n):
        i, j = targets[t, 0], targets[t, 1]
        prior = covariance(law, mirrored, i, j, i, j)
        sums[t] = max(prior - sums[t], 1e-14 * prior)


@kernel
def _interpolate(corners: Array, tile: Array) -> None:
    """Deep in a gap the standard deviation is all but linear across a tile."""
    for k in range(4):
        corners[k] = math.sqrt(corners[k])
    for i in range(tile.shape[0]):
        u = i / max(tile.shape[0] - 1, 1)
        left, right = (1 - u) * corners[0] + u * corners[2], (1 - u) * corners[1] + u * corners[3]
        for j in range(tile.shape[1]):
            tile[i, j] = (left + (right - left) * j / max(tile.shape[1] - 1, 1)) ** 2


@entry
def krige_tiles(law: Covariance, job: Job, s: Scratch, tiles: Array, sample: Array) -> None:
    """Replace the variances that are negative. `sample` has offsets, and the widths they cover."""
    for k in range(len(tiles)):
        box, n = tiles[k], 0
        top, left, bottom, right = box[0], box[1], box[2], box[3]
        depth = math.sqrt(depth_squared(job.way, (top + bottom) // 2, (left + right) // 2))
        size = _choose(job.way, s, box, sample, max(1.0, depth / TILE))
        mirrored = feels_border(law, top, left, int(8 * (depth + TILE)))
        if depth >= DEEP * TILE:
            for t in range(4):
                s.targets[t, 0] = bottom - 1 if t // 2 else top
                s.targets[t, 1] = right - 1 if t % 2 else left
            _krige(law, s, mirrored, size, 4)
            _interpolate(s.sums, job.out[top:bottom, left:right])
            continue
        for i in range(top, bottom):
            for j in range(left, right):
                s.targets[n, 0], s.targets[n, 1] = i, j
                n += int(job.out[i, j] < 0)
        _krige(law, s, mirrored, size, n)
        for t in range(n):
            i, j = s.targets[t, 0], s.targets[t, 1]
            job.out[i, j] = max(s.sums[t], -job.out[i, j])
