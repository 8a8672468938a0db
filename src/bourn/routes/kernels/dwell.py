"""Divide tracks into runs of fixes that stay together."""

from bourn.core.arrays import Array
from bourn.core.jit import entry


@entry
def open_runs(points: Array, radius: float, opens: Array) -> None:
    """Set `opens` at each fix that is further than `radius` from the mean of the run before it.

    `points` is (fixes, 3). A run also opens wherever `opens` is already set, as it must be at 0.
    """
    x = y = z = count = 0.0
    for k in range(len(points)):
        dx, dy, dz = points[k, 0] - x, points[k, 1] - y, points[k, 2] - z
        if opens[k] or dx * dx + dy * dy + dz * dz > radius * radius:
            opens[k] = True
            x, y, z, count = points[k, 0], points[k, 1], points[k, 2], 1.0
        else:
            count += 1.0
            x, y, z = x + dx / count, y + dy / count, z + dz / count
