"""Points in space as tuples, and routes as evenly timed nodes (nodes, 3)."""

import math
from typing import Any, TypeAlias

from bourn.core.arrays import Array
from bourn.core.jit import inline, kernel

Point: TypeAlias = Any  # three numbers: a tuple or a row


@inline
def minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def dot(a: Point, b: Point) -> float:
    return float(a[0] * b[0] + a[1] * b[1] + a[2] * b[2])


@inline
def square(a: Point, b: Point) -> float:
    return dot(minus(a, b), minus(a, b))


@inline
def apart(a: Point, b: Point) -> float:
    return math.sqrt(square(a, b))


@inline
def read(values: Array, at: int) -> Point:
    return values[at], values[at + 1], values[at + 2]


@inline
def write(values: Array, at: int, items: Any) -> int:
    """Returns the place after them."""
    for i in range(len(items)):
        values[at + i] = items[i]
    return at + len(items)


@inline
def between(a: Point, b: Point, share: float) -> Point:
    return a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1]), a[2] + share * (b[2] - a[2])


@inline
def node(route: Array, i: int) -> Point:
    return route[i, 0], route[i, 1], route[i, 2]


@kernel
def along(route: Array, progress: float) -> Point:
    """The point at a fractional node, which is held within the route."""
    progress = min(max(progress, 0.0), len(route) - 1.0)
    i = min(int(progress), len(route) - 2)
    return between(node(route, i), node(route, i + 1), progress - i)


@kernel
def nearest(route: Array, point: Point, first: int, stop: int) -> tuple[float, float]:
    """The progress at which the route is nearest to `point`, from those nodes; and how near."""
    best, least = first, math.inf
    for i in range(first, min(stop, len(route))):
        if square(node(route, i), point) < least:
            best, least = i, square(node(route, i), point)
    progress = float(best)
    for i in range(max(best - 1, 0), min(best + 1, len(route) - 1)):
        leg = minus(node(route, i + 1), node(route, i))
        share = min(max(dot(minus(point, node(route, i)), leg) / (dot(leg, leg) + 1e-30), 0.0), 1.0)
        found = square(between(node(route, i), node(route, i + 1), share), point)
        if found < least:
            progress, least = i + share, found
    return progress, math.sqrt(least)
