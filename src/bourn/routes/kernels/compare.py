"""Find the routes that are most like a sketch, and measure how each differs from it.

Differences are logarithms, so that their weights need no scale, and each is shifted to lie near 0.
"""

import math
from typing import NamedTuple

from bourn.core.arrays import Array
from bourn.core.jit import entry, inline, kernel
from bourn.routes.kernels.follow import LAGS, Sketch
from bourn.routes.kernels.vectors import (
    Point,
    along,
    apart,
    between,
    dot,
    minus,
    nearest,
    node,
    square,
    write,
)

SOON = 0.02  # added to times and lengths that go to zero on arrival
_DAY, _HOUR = 86400.0, 3600.0
_HEADING = (
    "velocity_away stride_away trip_away distance popularity speed recent_speed trip_speed "
    "support done resting"
)
FEATURES = (
    *"route off far stride turn_now".split(),
    *(f"{name}_{lag}" for lag in "123" for name in ("turn", "faster", "speed_gap")),
    *"off_2 off_3 off_4 slower_4 pace_gap_4 off_origin slower_origin pace_gap_origin".split(),
    *"origins_apart elapsed_gap time_of_day start_of_day time_of_hour".split(),
    *"left rank further slowness".split(),
    *_HEADING.split(),
    *(f"free_{name}" for name in f"bridge unlike {_HEADING}".split()),
)
_FREE = FEATURES.index("free_bridge")


class Routes(NamedTuple):
    nodes: Array  # (routes, nodes, 3)
    durations: Array
    clocks: Array  # the second at which each began
    labels: Array
    places: Array  # (destinations, 3)
    radii: Array
    counts: Array  # of the trips to each, as shares of the average
    second: float  # in typical durations
    noise: float  # of a fix, or the least difference that matters


class Shortlist(NamedTuple):
    """(queries, routes) each. A route that may not be used has infinite `mismatch`."""

    routes: Array
    mismatch: Array
    progress: Array
    off: Array


class Candidates(NamedTuple):
    """(queries, candidates) each: some routes, and then a free bridge to each destination."""

    features: Array
    routes: Array  # -1 for a bridge
    labels: Array  # -1 where there is no candidate
    progress: Array
    left: Array  # the route's own time left; for a bridge, the distance


@entry
def screen(coarse: Array, points: Array, out: Array) -> None:
    """A rough mismatch with every route. `coarse` is (nodes, 3, routes), which vectorises."""
    for q in range(len(points)):
        here, before, origin, least = (
            node(points[q], 0),
            node(points[q], 2),
            node(points[q], 5),
            out[q],
        )
        least[:] = math.inf
        for j in range(len(coarse)):
            a, b = coarse[j], coarse[max(j - 2, 0)]
            for r in range(len(least)):
                own = square((a[0, r], a[1, r], a[2, r]), here)
                own += square((b[0, r], b[1, r], b[2, r]), before)
                least[r] = own if own < least[r] else least[r]
        a = coarse[0]
        for r in range(len(least)):
            away = square((a[0, r], a[1, r], a[2, r]), origin)
            least[r] = (least[r] + 0.003) ** 3 * (away + 0.003)


@inline
def _cyclic(seconds: float, period: float) -> float:
    return abs(seconds - period * math.floor(seconds / period + 0.5))


@kernel
def _stride_gap(route: Array, progress: float, nodes_back: float, points: Array) -> float:
    theirs = minus(along(route, progress), along(route, progress - nodes_back))
    return apart(minus(node(points, 0), node(points, 2)), theirs)


@entry
def match(routes: Routes, sketch: Sketch, clocks: Array, out: Shortlist) -> None:
    """Place each query along its routes. Where it was before settles loops and waits."""
    last = routes.nodes.shape[1] - 1
    for q in range(len(clocks)):
        points = sketch.points[q]
        here, before = node(points, 0), node(points, 2)
        for c in range(out.routes.shape[1]):
            if out.mismatch[q, c] == math.inf:
                continue
            r = out.routes[q, c]
            route, step = routes.nodes[r], routes.durations[r] / last
            back = min(LAGS[1], sketch.elapsed[q]) / step
            best, least, whole = 0, math.inf, int(min(back, last) + 0.5)
            for i in range(0, last + 1, 3):
                own = square(node(route, i), here) + 0.15 * square(
                    node(route, max(i - whole, 0)), before
                )
                if own < least:
                    best, least = i, own
            centre, least = best, math.inf
            for i in range(max(centre - 5, 0), min(centre + 6, last + 1)):
                own = square(node(route, i), here) + 1e-6 * (i - centre) ** 2
                if own < least:
                    best, least = i, own
            progress, off = nearest(route, here, best, best + 1)
            hour = _cyclic(clocks[q] - routes.clocks[r] - progress * step / routes.second, _DAY)
            unlike = (off + 0.01) * (_stride_gap(route, progress, back, points) + 0.02)
            unlike *= math.sqrt(apart(node(points, 5), node(route, 0)) + 0.05)
            out.mismatch[q, c] = unlike * (hour / _HOUR + 0.03) ** 0.15
            out.progress[q, c], out.off[q, c] = progress, off


@kernel
def _turn(a: Point, b: Point) -> float:
    cosine = dot(a, b) / math.sqrt((dot(a, a) + 1e-10) * (dot(b, b) + 1e-10))
    return math.log(1.004 - cosine) / 2.0 + 1.0


@inline
def _speed(stride: Point, time: float) -> float:
    return math.sqrt(dot(stride, stride)) / (time + 1e-4) + 0.1


@inline
def _gap(ratio: float) -> tuple[float, float]:
    """A ratio's logarithm, and that of its size."""
    signed = math.log(ratio)
    return 2.0 * signed, math.log(abs(signed) + 0.05) + 1.5


@kernel
def _likeness(
    routes: Routes,
    r: int,
    progress: float,
    off: float,
    sketch: Sketch,
    q: int,
    clock: float,
    x: Array,
) -> int:
    """Write the features from "route" to "time_of_hour", and return how many they are."""
    route, points, elapsed = routes.nodes[r], sketch.points[q], sketch.elapsed[q]
    step, there = routes.durations[r] / (len(route) - 1), along(route, progress)
    gap = _stride_gap(route, progress, min(LAGS[1], elapsed) / step, points)
    course = minus(along(route, progress + 0.5), along(route, progress - 0.5))
    k = write(x, 0, (1.0, math.log(off + routes.noise) + 3.5, math.log(off + 0.05) + 3.5))
    k = write(x, k, (math.log(gap + routes.noise) + 3.5, _turn(node(sketch.velocity, q), course)))
    for j in range(3):
        lag = min(LAGS[j], elapsed)
        own = minus(node(points, 0), node(points, j + 1))
        theirs = minus(there, along(route, progress - lag / step))
        ratio = _speed(own, lag) / _speed(theirs, min(lag, progress * step))
        k = write(x, k, (_turn(own, theirs), *_gap(ratio)))
    for j in range(2, 6):
        earlier, distance = nearest(route, node(points, j), 0, int(progress) + 2)
        k = write(x, k, (math.log(distance + routes.noise) + 3.5,))
        if j >= 4:
            lag = min(LAGS[3], elapsed) if j == 4 else elapsed
            k = write(x, k, _gap((lag + 0.05) / (abs(progress - earlier) * step + 0.05)))
    late = clock - routes.clocks[r] - progress * step / routes.second
    began = clock - elapsed / routes.second - routes.clocks[r]
    timing = (
        math.log(apart(node(points, 5), node(route, 0)) + 0.02) + 2.5,
        _gap((elapsed + 0.05) / (progress * step + 0.05))[1],
        math.log(_cyclic(late, _DAY) + 120.0) - 9.0,
        math.log(_cyclic(began, _DAY) + 120.0) - 9.0,
        math.log(_cyclic(late, _HOUR) + 60.0) - 6.5,
    )
    return write(x, k, timing)


@kernel
def _heading(
    routes: Routes, g: int, support: float, sketch: Sketch, q: int, x: Array, k: int
) -> None:
    """Write the features of `_HEADING`, which say how the track stands to destination g."""
    points, velocity, travelled = sketch.points[q], node(sketch.velocity, q), sketch.travelled[q]
    here, goal = node(points, 0), node(routes.places, g)
    way, distance = minus(goal, here), apart(goal, here)
    features = (
        _turn(velocity, way),
        _turn(minus(here, node(points, 2)), way),
        _turn(minus(here, node(points, 5)), way),
        math.log(distance + SOON) + 0.7,
        math.log(routes.counts[g]),
        math.log(_speed(velocity, 1.0)),
        math.log(_speed(minus(here, node(points, 3)), min(LAGS[2], sketch.elapsed[q]))),
        math.log((travelled + 0.02) / (sketch.elapsed[q] + 0.02)),
        math.log(support + 1e-3) / 2.0 + 1.0,
        math.log((travelled + 0.05) / (travelled + distance + 0.05)) + 0.7,
        math.log1p(sketch.rested[q] * sketch.moved[q] / 0.05) * (distance < 1.5 * routes.radii[g]),
    )
    write(x, k, features)


@entry
def describe(
    routes: Routes,
    sketch: Sketch,
    clocks: Array,
    short: Shortlist,
    order: Array,
    tally: Array,
    out: Candidates,
) -> None:
    """Take the best routes in `order`, at most half of them to one destination, and the bridges.

    `tally` is scratch, (2, destinations).
    """
    last, most = routes.nodes.shape[1] - 1, out.labels.shape[1] - len(routes.places)
    support, taken = tally[0], tally[1]
    for q in range(len(clocks)):
        here, best, total = (
            node(sketch.points[q], 0),
            min(short.mismatch[q, order[q, 0]], 1e6),
            1e-300,
        )
        tally[:] = 0.0
        for c in range(short.routes.shape[1]):
            share = (best / short.mismatch[q, c]) ** 2
            support[routes.labels[short.routes[q, c]]] += share
            total += share
        for g in range(len(routes.places)):
            x = out.features[q, most + g]
            k = write(x, _FREE, (1.0, math.log(best) / 2.0 + 3.6))
            _heading(routes, g, support[g] / total, sketch, q, x, k)
            out.labels[q, most + g], out.left[q, most + g] = g, apart(here, node(routes.places, g))
        count = 0
        for c in order[q]:
            r, progress = short.routes[q, c], short.progress[q, c]
            g = routes.labels[r]
            if count == most or short.mismatch[q, c] == math.inf or 2 * taken[g] >= most:
                continue
            x, goal = out.features[q, count], node(routes.places, g)
            left = (last - progress) / last * routes.durations[r]
            theirs = apart(along(routes.nodes[r], progress), goal) + SOON
            rest = (
                math.log(left + SOON) + 0.7,
                math.log(taken[g] + 1.0) - 1.0,
                3.0 * math.log((apart(here, goal) + SOON) / theirs),
                math.log((left + SOON) / theirs),
            )
            k = write(
                x, _likeness(routes, r, progress, short.off[q, c], sketch, q, clocks[q], x), rest
            )
            for j in range(_FREE - k):  # the same as for the bridge
                x[k + j] = out.features[q, most + g, _FREE + 2 + j]
            out.routes[q, count], out.labels[q, count] = r, g
            out.progress[q, count], out.left[q, count] = progress, left
            taken[g] += 1.0
            count += 1


@entry
def project(
    nodes: Array,
    places: Array,
    sketch: Sketch,
    found: Candidates,
    left: Array,
    done: Array,
    out: Array,
) -> None:
    """Follow each candidate for the share `done` of the time `left`.

    `out` (3, 3, queries, candidates) gets the point reached, the track's offset from the candidate
    now, and the excess of its velocity.
    """
    last = nodes.shape[1] - 1
    for q in range(len(left)):
        here, velocity = node(sketch.points[q], 0), node(sketch.velocity, q)
        for c in range(left.shape[1]):
            r, progress = found.routes[q, c], found.progress[q, c]
            if r < 0:
                goal = node(places, max(found.labels[q, c], 0))
                there, reached, way = here, between(here, goal, done[q, c]), minus(goal, here)
                pace = 1.0 / left[q, c]
            else:
                route, ahead = nodes[r], last - progress
                there, reached = along(route, progress), along(route, progress + done[q, c] * ahead)
                way = minus(along(route, progress + 0.5), along(route, progress - 0.5))
                pace = ahead / left[q, c]
            for a in range(3):
                out[0, a, q, c], out[1, a, q, c] = reached[a], here[a] - there[a]
                out[2, a, q, c] = velocity[a] - pace * way[a]


@entry
def span_gaps(nodes: Array, ends: Array, out: Array) -> None:
    """For each gap (gaps, 2, 3) and route: the progress and distance at its start, and its end."""
    for q in range(len(ends)):
        for r in range(len(nodes)):
            first, off = nearest(nodes[r], node(ends[q], 0), 0, nodes.shape[1])
            write(
                out[q, r],
                0,
                (first, off, *nearest(nodes[r], node(ends[q], 1), int(first), nodes.shape[1])),
            )
