"""Smooth a block of rows at a time, so that memory is bounded and one long track uses all cores."""

from typing import NamedTuple

import numpy as np

from bourn.core import progress
from bourn.core.arrays import Array
from bourn.core.jit import in_order
from bourn.tracks.cleaning.behaviour import Behaviour
from bourn.tracks.cleaning.fixes import Fixes
from bourn.tracks.cleaning.rehearsal import Lessons

_BLOCK = 1 << 15
_MARGIN = 500  # fixes on each side of a block; what lies beyond them has been forgotten


class Estimates(NamedTuple):
    points: Array
    speed: Array
    course: Array
    radius: Array
    wild: Array  # for each fix


def estimate(
    behaviour: Behaviour, lessons: Lessons, fixes: Fixes, near: Array, seconds: Array
) -> Estimates:
    """At moments given as to `Behaviour.locate`, with `near` in order."""
    count, starts = len(near), fixes.rows.starts
    speed, course, radius = np.empty((3, count))
    out = Estimates(np.empty((count, 2)), speed, course, radius, np.zeros(starts[-1], bool))
    # Blocks have equal numbers of moments and fixes together, however those are interleaved.
    together = np.append(np.arange(0, count + starts[-1], 2 * _BLOCK), count + starts[-1])
    moment_cuts = np.searchsorted(np.arange(count) + near, together)
    fix_cuts = together - moment_cuts

    def smooth(block: int) -> None:
        wanted, (first, stop) = slice(*moment_cuts[block : block + 2]), fix_cuts[block : block + 2]
        a, b = np.searchsorted(starts, [first, min(stop, starts[-1] - 1)], side="right") - 1
        edges = starts[a : b + 2].clip(first - _MARGIN, stop + _MARGIN)
        part, plane = fixes.take(slice(edges[0], edges[-1]), np.diff(edges)).flattened()
        found = behaviour.locate(part, near[wanted] - edges[0], seconds[wanted])
        state, out.radius[wanted] = lessons.apply(found)
        out.points[wanted], north = plane.restore(near[wanted] - edges[0], state[:, 0])
        out.speed[wanted] = np.hypot(*state[:, 1].T)
        out.course[wanted] = np.degrees(np.arctan2(*state[:, 1].T)) + north
        out.wild[first:stop] = found.wild[first - edges[0] : stop - edges[0]]

    blocks = range(len(together) - 1)
    list(progress.counted("Smoothing", in_order(smooth, blocks), len(blocks)))
    return out
