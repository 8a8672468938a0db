"""Find the fixes that a track could not have reached, with no model of its motion.

Leg k leads into fix k. Points are (fixes, 3) in metres, and each call is for whole tracks.
"""

import math

from bourn.core.arrays import Array
from bourn.core.jit import entry, inline

_REACH = 5.0  # how many times its top speed a track would need, for a leg to be impossible
_JUMP = 4.0  # what believing such a leg costs, in dropped fixes
_CUT = 2.0  # and what it costs to drop a fix that is within reach of one that is kept
_BACK = 9  # so that this far back, it is cheaper to jump away and return
_AROUND = 4  # a pace holds for this many legs on each side


@inline
def _distance(points: Array, i: int, j: int) -> float:
    square = 0.0
    for axis in range(3):
        square += (points[j, axis] - points[i, axis]) ** 2
    return math.sqrt(square)


@inline
def _speed(points: Array, seconds: Array, least: float, i: int, j: int) -> float:
    """Over the `least` time at any rate: a very short one would turn the noise into speed."""
    return _distance(points, i, j) / max(seconds[j] - seconds[i], least)


@entry
def measure(
    points: Array, seconds: Array, starts: Array, least: float, lasting: Array, pace: Array
) -> None:
    """Two speeds for each leg that one or two wild fixes cannot raise.

    `lasting` is that of a move that is not at once undone. `pace` is the fastest that the track
    kept up, over several legs nearby. Both must come in as zeros.
    """
    for track in range(len(starts) - 1):
        first, stop = starts[track], starts[track + 1]
        for k in range(first + 2, stop - 1):
            own = _speed(points, seconds, least, k - 1, k)
            wider = _speed(points, seconds, least, k - 2, k)
            lasting[k] = min(own, wider, _speed(points, seconds, least, k - 1, k + 1))
            kept_up = min(
                lasting[k],
                _speed(points, seconds, least, k - 2, k - 1),
                _speed(points, seconds, least, k, k + 1),
                _speed(points, seconds, least, max(k - 3, first), min(k + 2, stop - 1)),
            )
            for near in range(max(k - _AROUND, first), min(k + _AROUND + 1, stop)):
                pace[near] = max(pace[near], kept_up)


@inline
def _leg(points: Array, seconds: Array, least: float, top: Array, i: int, j: int) -> float:
    """The cost of a leg. Within reach it is small, and settles which of two fixes is to blame."""
    strain = _speed(points, seconds, least, i, j) / (_REACH * max(top[i], top[j]))
    return _JUMP if strain > 1 else float(strain**2)


@entry
def sift(
    points: Array,
    seconds: Array,
    starts: Array,
    least: float,
    top: Array,
    cost: Array,
    parent: Array,
    kept: Array,
    jump: Array,
) -> None:
    """Keep the cheapest chain of each track's fixes, and mark the jumps in it.

    `top` is the top speed near each fix. `cost` and `parent` are scratch; `kept` comes in false.
    """
    for track in range(len(starts) - 1):
        first, stop, trouble = starts[track], starts[track + 1], -_BACK
        if stop == first:
            continue
        cost[first], parent[first], jump[first] = 0.0, -1, False
        for j in range(first + 1, stop):
            leg = _leg(points, seconds, least, top, j - 1, j)
            cost[j], parent[j], jump[j] = cost[j - 1] + leg, j - 1, leg == _JUMP
            trouble = j if jump[j] else trouble
            for i in range(j - 2, max(j - _BACK, first - 1) - 1 if j - trouble < 2 else j, -1):
                total = j - i - 1 + (0.0 if jump[j] else _CUT)
                if i >= first:  # and otherwise the track starts at j
                    total += cost[i] + (0.0 if jump[i + 1] else _CUT)
                    total += _leg(points, seconds, least, top, i, j)
                if total < cost[j]:
                    cost[j], parent[j] = total, i if i >= first else -1
        j, best = stop - 1, cost[stop - 1]
        for i in range(stop - 2, max(stop - _BACK, first) - 1, -1):
            total = cost[i] + stop - 1 - i + (0.0 if jump[i + 1] else _CUT)
            if total < best:
                j, best = i, total
        while j >= 0:
            kept[j] = True
            jump[j] = parent[j] >= 0 and _leg(points, seconds, least, top, parent[j], j) == _JUMP
            j = parent[j]
