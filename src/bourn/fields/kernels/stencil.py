"""Multiply an image by a band matrix on each side. ``bands[m + h, i]`` is entry (i, i + h)."""

from bourn.core.arrays import Array
from bourn.core.jit import entry, inline


@inline
def _add_row(image: Array, i: int, right: Array, out: Array) -> None:
    m, n = len(right) // 2, len(out)
    out[:] = 0.0
    for h in range(-m, m + 1):
        first, last = max(0, -h), min(n, n - h)
        weights, values, sums = right[m + h, first:last], image[i, first + h :], out[first:last]
        for j in range(len(sums)):
            sums[j] += weights[j] * values[j]


@entry
def multiply(image: Array, down: Array, right: Array, recent: Array) -> None:
    """In place. `recent` holds as many rows as `down` has bands."""
    m = len(down) // 2
    for i in range(-m, len(image)):
        if i + m < len(image):
            _add_row(image, i + m, right, recent[(i + m) % len(recent)])
        if i >= 0:
            out = image[i]
            out[:] = 0.0
            for k in range(max(i - m, 0), min(i + m + 1, len(image))):
                weight, row = down[m + k - i, i], recent[k % len(recent)]
                for j in range(len(out)):
                    out[j] += weight * row[j]
