"""Cut a log into stops and the trips between them."""

import logging
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.tracks.groups import Spans, quantiles
from bourn.tracks.reading import Tracks
from bourn.tracks.scales import SILENCE, Scales, measure
from bourn.tracks.space import apart
from bourn.tracks.trails import BURST, Trail, trail_of

log = logging.getLogger("bourn")

_SHIFT = 2.0  # radii between the centres of two parts of one stop
_AWAY = 3.0  # radii; what goes no further has not left
_TOO_FAST = 5.0  # times the traffic's speed


class Rules(NamedTuple):
    """What makes a stop, in all the tracks."""

    scales: Scales
    radius: float
    shortest: float  # of the pauses that are looked at
    dwell: float

    @property
    def jitter(self) -> float:
        return min(self.scales.jitter, self.radius)

    @property
    def reach(self) -> float:
        """The least distance between two places."""
        return max(1.25 * self.radius, 2 * self.jitter)

    def describe(self) -> None:
        log.info("Stops: --radius %g --dwell %gs", self.radius, self.dwell)


class Paused(NamedTuple):
    tracks: Tracks
    trail: Trail
    pauses: Spans
    known: Rules


@dataclass(frozen=True)
class Halts:
    """Stops and trips are spans of the trail. A trip shares a fix with the stop at each end."""

    trail: Trail
    rules: Rules
    pieces: Array  # for each fix, which stretch of the log, unbroken by a silence, it is in
    stops: Spans
    centres: Array
    trips: Spans
    origins: Array  # for each trip, a stop; -1 if there is none
    ends: Array  # the same


def find_pauses(
    tracks: Tracks, known: Rules | None, radius: float | None = None, dwell: float | None = None
) -> Paused:
    """Unless the rules are `known`, whichever of `radius` and `dwell` is left out is chosen."""
    trail = trail_of(tracks)
    if known is not None:
        return Paused(tracks, trail, _pauses(trail, known.radius, known.shortest), known)
    scales = measure(trail)
    radius = radius or scales.radius
    shortest = min(dwell or np.inf, scales.least_dwell(radius)) / 2
    pauses = _pauses(trail, radius, shortest)
    dwell = dwell or scales.dwell(radius, pauses.across(trail.seconds))
    return Paused(tracks, trail, pauses, Rules(scales, radius, shortest, dwell))


def find_halts(paused: Paused) -> Halts:
    _, trail, pauses, rules = paused
    scales, radius, _, dwell = rules
    near = trail.steps <= _AWAY * radius
    parked = near & (trail.waits >= np.maximum(dwell, SILENCE / 2 * trail.intervals)) & ~trail.opens
    lost = ~near & (trail.waits > np.maximum(2 * dwell, SILENCE * trail.intervals))
    pieces = np.cumsum(trail.opens | lost) - 1
    pauses = pauses.take(pauses.across(trail.seconds) >= dwell / 2)
    stops = _joined(pauses.take(~_creeping(trail, pauses, radius, dwell)), parked)
    # Short parts may add up to a stop, and those that do not may have been splitting one.
    for _ in range(2):
        stops = _joined(stops, _idle(trail, stops, pieces, radius, scales))
        stops = stops.take(stops.across(trail.seconds) >= dwell)
    trips, origins, ends = _between(trail, stops, pieces, radius)
    return Halts(trail, rules, pieces, stops, stops.medians(trail.points), trips, origins, ends)


def _pauses(trail: Trail, radius: float, shortest: float) -> Spans:
    """Runs that last, less the way in and the way out."""
    runs = trail.runs(radius, trail.opens)
    runs = runs.take(runs.across(trail.seconds) >= shortest)
    rows, owners = runs.members()
    out = apart(trail.points[rows], runs.medians(trail.points)[owners])
    core = out <= np.maximum(2.5 * quantiles(out, owners, 0.5), radius / 4)[owners]
    # A long wait belongs to the stop, even if it began or ended off centre.
    slow = (trail.waits[rows] >= shortest) & (trail.waits[rows] > 2 * trail.intervals[rows])
    slow &= rows > runs.firsts[owners]
    core |= slow | np.roll(slow, -1)
    kept = Spans.opening(np.diff(owners[core], prepend=-1) != 0)
    return Spans(rows[core][kept.firsts], rows[core][kept.lasts])


def _creeping(trail: Trail, pauses: Spans, radius: float, dwell: float) -> Array:
    """Pauses that are only slow travel, in which the second half is a radius on from the first."""
    middles = (pauses.firsts + pauses.lasts) // 2
    halves = (
        Spans(pauses.firsts, middles),
        Spans(np.minimum(middles + 1, pauses.lasts), pauses.lasts),
    )
    drift = apart(*(half.medians(trail.points) for half in halves))
    return np.asarray((drift > 0.6 * radius) & (pauses.across(trail.seconds) < 10 * dwell))


def _steps_of(spans: Spans, size: int) -> Array:
    """Whether the step into each fix is within a span."""
    change = np.bincount(spans.firsts + 1, minlength=size + 1)
    change -= np.bincount(spans.lasts + 1, minlength=size + 1)
    return np.asarray(np.cumsum(change[:size]) > 0)


def _spans_of(steps: Array) -> Spans:
    """The inverse of `_steps_of`, but spans that touch become one."""
    edges = np.flatnonzero(np.diff(steps, append=False))
    return Spans(edges[::2], edges[1::2])


def _joined(spans: Spans, steps: Array) -> Spans:
    return _spans_of(_steps_of(spans, len(steps)) | steps)


def _idle(trail: Trail, pauses: Spans, pieces: Array, radius: float, scales: Scales) -> Array:
    """The steps between two pauses at one place that go nowhere, or too fast to be real."""
    centres, gaps = pauses.medians(trail.points), Spans(pauses.lasts[:-1], pauses.firsts[1:])
    same = (gaps.across(pieces) == 0) & (apart(centres[1:], centres[:-1]) <= _SHIFT * radius)
    gaps = gaps.take(same)
    rows, owners = gaps.members()
    out = apart(trail.points[rows], centres[:-1][same][owners])
    away = np.bincount(owners, out > _AWAY * radius)
    # The third quartile is not thrown by a wild fix in a real round trip.
    soonest = 2 * quantiles(out, owners, 0.75) / (_TOO_FAST * scales.speed)
    unreal = (away <= BURST) | (soonest > gaps.across(trail.seconds))
    return _steps_of(gaps.take(unreal), len(pieces))


def _between(
    trail: Trail, stops: Spans, pieces: Array, radius: float
) -> tuple[Spans, Array, Array]:
    """The trips, and the stops at which they begin and end."""
    size = len(pieces)
    trips = _spans_of(~_steps_of(stops, size) & (np.diff(pieces, prepend=-1) == 0))
    stop_at = np.full(size, -1)
    stop_at[stops.firsts] = stop_at[stops.lasts] = np.arange(len(stops.firsts))
    origins, ends = stop_at[trips.firsts], stop_at[trips.lasts]
    rows, owners = trips.members()
    away = apart(trail.points[rows], trail.points[trips.firsts[owners]]) > _AWAY * radius
    left = np.bincount(owners, away) > 0
    moved = apart(trail.points[trips.firsts], trail.points[trips.lasts]) > radius
    # A few steps between a stop and the edge of the log may be wild fixes.
    left &= (trips.lengths > BURST + 1) | ((origins < 0) == (ends < 0))
    real = (left | (moved & (origins >= 0) & (ends >= 0))) & (trips.across(trail.seconds) > 0)
    return trips.take(real), origins[real], ends[real]
