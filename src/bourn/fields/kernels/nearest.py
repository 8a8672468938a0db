"""For each pixel, the way to an observed pixel that is nearest, or very nearly so."""

from bourn.core.arrays import Array
from bourn.core.jit import entry, inline, kernel

_FAR = 1 << 40


@inline
def depth_squared(way: Array, i: int, j: int) -> int:
    down, right = int(way[i, j, 0]), int(way[i, j, 1])
    return down * down + right * right


@entry
def point_to_observed(missing: Array, way: Array, unset: int) -> None:
    """Fill `way`, (rows, columns, 2) of zeros, by handing steps on between neighbours."""
    rows, columns = missing.shape
    for sweep in range(4):
        di, dj = 1 - 2 * (sweep // 2), 1 - 2 * (sweep % 2)
        for a in range(rows):
            i = a if di > 0 else rows - 1 - a
            for b in range(columns):
                j = b if dj > 0 else columns - 1 - b
                if not missing[i, j]:
                    continue
                if sweep == 0:
                    way[i, j, 0] = unset
                best = _FAR if way[i, j, 0] == unset else depth_squared(way, i, j)
                if a > 0:
                    best = _offer(way, i, j, -di, 0, best, unset)
                if b > 0:
                    best = _offer(way, i, j, 0, -dj, best, unset)


@inline
def _offer(way: Array, i: int, j: int, di: int, dj: int, best: int, unset: int) -> int:
    if way[i + di, j + dj, 0] == unset:
        return best
    down, right = int(way[i + di, j + dj, 0]) + di, int(way[i + di, j + dj, 1]) + dj
    if down * down + right * right >= best:
        return best
    way[i, j, 0], way[i, j, 1] = down, right
    return down * down + right * right


@kernel
def list_pixels(
    way: Array, box: Array, inside: int, halo: int, missing: bool, out: Array, count: int
) -> int:
    """Append those of one kind within `halo` of a box and not within `inside` (which may be -1).

    The count stops at the last row of `out`, which is spoilt.
    """
    top, left, bottom, right = box[0], box[1], box[2], box[3]
    for i in range(max(top - halo, 0), min(bottom + halo, way.shape[0])):
        down = max(top - i, i - bottom + 1, 0)
        for j in range(max(left - halo, 0), min(right + halo, way.shape[1])):
            out[count, 0], out[count, 1] = i, j
            beyond = max(down, left - j, j - right + 1) > inside
            wanted = (way[i, j, 0] | way[i, j, 1] != 0) == missing
            count = min(count + int(beyond & wanted), len(out) - 1)
    return count
