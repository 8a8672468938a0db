"""How rough, how wide and how fast a log's traffic is, and what that makes a stop."""

import math
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.tracks.groups import Spans
from bourn.tracks.space import apart
from bourn.tracks.trails import Trail

_MOST_FIXES = 50_000  # enough for a quantile
_JITTER = 4.0  # standard deviations, which hold all but one fix in 3,000
_LEVEL, _STEADY = 1.12, 1.6  # growth when a lag doubles: 1 at rest, 1.41 adrift, 2 under way
_RADIUS, _DWELL = 0.015, 0.125  # shares of the range, and of the time to cross it
_JUMP = 10.0  # times the speed before and after
SILENCE = 10.0  # times the track's usual interval


class Scales(NamedTuple):
    jitter: float  # metres that a fix at rest keeps within
    extent: float  # metres across a typical track's range
    speed: float  # under way; infinite if nothing moves
    interval: float  # seconds between fixes

    @property
    def radius(self) -> float:
        # With neither noise nor movement, any radius gives the same stops.
        return rounded(max(self.jitter, _RADIUS * self.extent)) or 1.0

    def least_dwell(self, radius: float) -> float:
        """Three fixes, and half as long again as it takes to pass through."""
        return max(1.5 * self.interval, 3 * radius / self.speed) or 1.0

    def dwell(self, radius: float, pauses: Array) -> float:
        """Near a share of the time to cross the range, at a length that few `pauses` have."""
        least, octaves = self.least_dwell(radius), np.linspace(-1.5, 1.5, 13)
        options = np.maximum(max(_DWELL * self.extent / self.speed, least) * 2**octaves, least)
        below, above = np.searchsorted(np.sort(pauses), [options / 1.3, options * 1.3])
        # An empty band means little unless there are longer pauses beyond it.
        cost = (above - below + 1 / (1 + len(pauses) - above)) * np.exp(1.5 * octaves**2)
        return rounded(options[cost.argmin()])


def rounded(value: float) -> float:
    """To two digits, so that the option that is logged gives the same result."""
    return float(f"{value:.2g}")


def measure(trail: Trail) -> Scales:
    fresh = trail.only(trail.opens | (trail.steps > 0))  # a repeated position shows no noise
    jitter = _JITTER * max(_roughness(fresh), _wander(fresh))
    timed = trail.waits > 0
    interval = float(np.median(trail.waits[timed])) if timed.any() else 0.0
    return Scales(jitter, *_travel(trail, jitter), interval)


def _sample(trail: Trail, lag: int) -> Array:
    """Fixes whose track has `lag` more."""
    rows = np.arange(0, len(trail.rows) - lag, 1 + len(trail.rows) // _MOST_FIXES)
    return np.asarray(rows[trail.owners[rows] == trail.owners[rows + lag]])


def _deviation(lengths: Array) -> float:
    """The scale of the Rayleigh law that the shortest tenth of `lengths` would have."""
    return float(np.quantile(lengths, 0.1)) / math.sqrt(-2 * math.log(0.9))


def _roughness(trail: Trail) -> float:
    """The deviation of independent noise, from how far fixes lie off their neighbours' line."""
    rows = _sample(trail, 2)
    rows = rows[trail.seconds[rows + 2] > trail.seconds[rows]]
    if not len(rows):
        return 0.0
    share = trail.waits[rows + 1] / (trail.seconds[rows + 2] - trail.seconds[rows])
    line = trail.points[rows] + share[:, None] * (trail.points[rows + 2] - trail.points[rows])
    off = apart(trail.points[rows + 1], line) / np.sqrt(1 + share**2 + (1 - share) ** 2)
    return _deviation(off)


def _wander(trail: Trail) -> float:
    """The deviation of noise that drifts, from the lag at which the least movements level off."""
    previous = 0.0
    for lag in (2**k for k in range(10)):
        rows = _sample(trail, lag)
        if not len(rows):
            break
        moved = apart(trail.points[rows + lag], trail.points[rows])
        scale = _deviation(moved)
        if scale < _LEVEL * previous:
            for _ in range(4):  # shed the fixes under way
                scale = np.median(moved[moved <= 3 * scale]) / math.sqrt(2 * math.log(2))
            return scale / math.sqrt(2)
        if previous and scale > _STEADY * previous:
            break
        previous = scale
    return 0.0


def _travel(trail: Trail, jitter: float) -> tuple[float, float]:
    """The extent and the speed. Medians are by distance, so time at rest does not count."""
    from scipy.ndimage import median_filter

    cuts = trail.opens | (trail.waits > SILENCE * trail.intervals)
    runs = trail.runs(jitter, cuts)
    means, times = runs.means(trail.points), runs.means(trail.seconds[:, None])[:, 0]
    strides, elapsed = apart(means[1:], means[:-1]), np.diff(times)
    moves = ~cuts[runs.firsts[1:]] & (elapsed > 0) & (strides > 2 * jitter / 3)
    if not moves.any():
        return 0.0, math.inf
    # Jumps, as between two vessels with one id, must not outweigh the travel.
    speeds = strides[moves] / elapsed[moves]
    moves[moves] = speeds <= _JUMP * median_filter(speeds, 5, mode="mirror")
    strides, elapsed = strides[moves], elapsed[moves]
    weights = np.minimum(strides, np.quantile(strides, 0.99))
    points = means[1:][moves]
    tracks = Spans.opening(np.diff(trail.owners[runs.firsts[1:][moves]], prepend=-1) != 0)
    centres = tracks.means(points * weights[:, None]) / tracks.means(weights[:, None])
    out = apart(points, np.repeat(centres, tracks.lengths, axis=0))
    # Half of a straight track is within a quarter of its length of its middle.
    return 4 * _median(out, weights), _median(strides / elapsed, weights)


def _median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    total = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(total, total[-1] / 2)]])
