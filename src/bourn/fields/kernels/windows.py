"""The posterior variance near gaps, a box of pixels at a time.

With W the inverse covariance of the whole image and M the missing pixels, their covariance is
``inv(W[M, M])``. Taking for M only those within a halo of the box gives a lower bound, and the halo
is widened until its outer third adds nothing. Where that would take too many pixels, the bound is
stored with a minus sign, for kriging.py to improve on.
"""

import math
from typing import NamedTuple

from bourn.core.arrays import Array
from bourn.core.jit import entry, inline, kernel
from bourn.fields.kernels.dense import add_squares, eliminate
from bourn.fields.kernels.nearest import depth_squared, list_pixels

_SETTLED, _PASSABLE = 0.025, 0.06  # shares of a variance that come from the halo's outer third


class Bands(NamedTuple):
    """Entries of W for pixels that are near one another."""

    inner: Array  # by absolute lag, for pixels at least `border` from every edge
    border: int
    down: Array  # otherwise the sum over r of down[row, lag, r] * right[column, lag, r],
    right: Array  # where the middle entry stands for all the rows or columns that have none


class Job(NamedTuple):
    way: Array
    out: Array
    noise: float
    observed_too: bool  # whether the variances of observed pixels are wanted
    least_halo: int
    halo_by_depth: float  # 0 if each box holds the whole of its hole
    most_halo: int
    most_gaps: int  # in a window


class Scratch(NamedTuple):
    a: Array
    points: Array
    targets: Array
    sums: Array
    more: Array


@inline
def _stand_in(bands: Array, length: int, i: int) -> int:
    return max(min(i, len(bands) // 2), i + len(bands) - length)


@kernel
def _entries(w: Bands, way: Array, inner: bool, i: int, j: int, others: Array, out: Array) -> None:
    if inner:
        for q in range(len(others)):
            out[q] = w.inner[abs(i - others[q, 0]), abs(j - others[q, 1])]
        return
    for q in range(len(others)):
        k, m = others[q, 0], others[q, 1]
        down = w.down[_stand_in(w.down, way.shape[0], min(i, k)), abs(i - k)]
        right = w.right[_stand_in(w.right, way.shape[1], min(j, m)), abs(j - m)]
        total = 0.0
        for r in range(len(down)):
            total += down[r] * right[r]
        out[q] = total


@kernel
def _window(job: Job, box: Array, halo: int, points: Array) -> tuple[int, int]:
    """List the missing pixels from the box outwards. How many are not outer ones, and in all?"""
    inside = halo - max(halo // 3, 1)
    near = list_pixels(job.way, box, -1, 0, True, points, 0)
    near = list_pixels(job.way, box, 0, inside, True, points, near)
    return near, list_pixels(job.way, box, inside, halo, True, points, near)


@kernel
def _bound(
    w: Bands, job: Job, s: Scratch, inner: bool, near: int, size: int, own: int, n: int
) -> bool:
    """Of the `n` targets, of which `own` are missing: the variances, and the outer pixels' part."""
    a, sums, outer, units = s.a, s.sums[:n], s.more[:n], size + n - own
    for p in range(size):
        i, j = s.points[p, 0], s.points[p, 1]
        _entries(w, job.way, inner, i, j, s.points[p:size], a[p, p:])
        _entries(w, job.way, inner, i, j, s.targets[own:n], a[p, size:])
        for t in range(own):
            a[p, units + t] = 1.0 if t == p else 0.0
    if not eliminate(a, size, size + n, own):
        return False
    sums[:], outer[:] = 0.0, 0.0
    for first, last, total in (0, near, sums), (near, size, outer):
        add_squares(a, first, last, units, total[:own])
        add_squares(a, first, last, size, total[own:])
    for t in range(own):
        sums[t] += outer[t] - job.noise
    for t in range(own, n):
        _entries(w, job.way, inner, s.targets[t, 0], s.targets[t, 1], s.targets[t : t + 1], a[0])
        sums[t] = job.noise + job.noise**2 * (sums[t] + outer[t] - a[0, 0])
        outer[t] *= job.noise**2
    return True


@kernel
def _box(w: Bands, job: Job, s: Scratch, box: Array) -> None:
    own = n = list_pixels(job.way, box, -1, 0, True, s.targets, 0)
    if job.observed_too:
        n = list_pixels(job.way, box, -1, 0, False, s.targets, own)
    shallowest, deepest = job.way.size**2, 0
    for t in range(own):
        depth = depth_squared(job.way, s.targets[t, 0], s.targets[t, 1])
        shallowest, deepest = min(shallowest, depth), max(deepest, depth)
    done, halo = 1, max(job.least_halo, int(job.halo_by_depth * math.sqrt(deepest)) - 1)
    if (
        job.halo_by_depth
        and own == (box[2] - box[0]) * (box[3] - box[1])
        and 12 * shallowest > job.most_gaps
    ):
        return
    margin = min(box[0], box[1], job.way.shape[0] - box[2], job.way.shape[1] - box[3]) - w.border
    halo = min(halo, job.most_halo)
    while halo > done:
        near, size = _window(job, box, halo, s.points)
        if size > job.most_gaps:
            halo -= (halo - done + 3) // 4
            continue
        if not _bound(w, job, s, margin >= halo, near, size, own, n):
            return
        settled = True
        for t in range(n):
            variance, outer = s.sums[t], s.more[t]
            settled = settled and outer <= _SETTLED * variance
            i, j = s.targets[t, 0], s.targets[t, 1]
            wide = halo**2 >= 4 * depth_squared(job.way, i, j) and 2 * halo >= job.least_halo
            passable = outer <= (_PASSABLE if wide else _SETTLED / 4) * variance
            job.out[i, j] = variance if passable else -abs(variance)
        if settled or 4 * size > 3 * job.most_gaps:
            return
        done, halo = halo, min(halo + (halo + 1) // 2, job.most_halo)


@entry
def bound_variances(w: Bands, job: Job, s: Scratch, boxes: Array) -> None:
    """Each box is (top, left, bottom, right), without the last two."""
    for k in range(len(boxes)):
        _box(w, job, s, boxes[k])
