"""The fixes that smoothing believes, in segments that it does not join."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import spread
from bourn.core.series import Rows
from bourn.tracks import space
from bourn.tracks.geodesy import Plane, lay_out
from bourn.tracks.kernels import sift
from bourn.tracks.reading import Tracks

_TOP = 0.98  # the share of lasting moves that are slower than the top speed
_LEAP = 300.0  # m/s; faster ones that are never kept up are of two things that share an id
_GAP, _LEAST_GAP = 20.0, 3600.0  # a long gap: in a track's own intervals, and in seconds
_PIECE = 100
_PLENTY = 200_000  # values, for a quantile


class Scales(NamedTuple):
    interval: float  # the median time between fixes
    speed: float  # at which the tracks cover most of their ground


class Limits(NamedTuple):
    """What sifting takes from the traffic as a whole."""

    scales: Scales
    leap: float  # the top speed of a track that has no greater pace of its own


@dataclass(frozen=True)
class Fixes:
    """Each series of `rows` is a segment."""

    rows: Rows
    seconds: Array
    points: Array
    geographic: bool
    pace: Array  # m/s: the fastest that the track kept up nearby
    speed: Array | None  # these three as in `Tracks`
    course: Array | None
    accuracy: Array | None

    @property
    def located(self) -> Array:
        return np.ones(self.rows.total, bool)

    def take(self, index: Array | slice, lengths: Array) -> "Fixes":
        """Those rows, as series of these lengths."""
        names = "seconds", "points", "pace", "speed", "course", "accuracy"
        given = {name: getattr(self, name) for name in names}
        taken = {name: values[index] for name, values in given.items() if values is not None}
        return replace(self, rows=self.rows.resized(lengths), **taken)

    def sample(self, most: int) -> "Fixes":
        """If there are more than that, pieces of segments that are spread over all paces."""
        if self.rows.total <= most:
            return self
        pieces = self.rows.resized(-(-self.rows.lengths // _PIECE))
        firsts = self.rows.starts[pieces.owners()] + _PIECE * pieces.steps()
        lengths = np.diff(firsts, append=self.rows.total)
        useful = np.flatnonzero(lengths >= min(3, lengths.max()))
        wanted = min(math.ceil(most / lengths[useful].mean()), len(useful))
        useful = useful[np.maximum.reduceat(self.pace, firsts)[useful].argsort(kind="stable")]
        chosen = np.sort(useful[np.linspace(0, len(useful) - 1, wanted).astype(int)])
        rows = self.rows.resized(lengths[chosen])
        return self.take(firsts[chosen][rows.owners()] + rows.steps(), rows.lengths)

    def flattened(self) -> tuple["Fixes", Plane]:
        """On a plane, with each segment starting at the origin and courses from the y axis."""
        plane = lay_out(self, self.located)
        course = None if self.course is None else self.course - plane.north
        return replace(self, points=plane.fixes, geographic=False, course=course), plane


class Sifted(NamedTuple):
    fixes: Fixes
    sound: Array  # for each row of the tracks, whether it is one of the fixes
    owners: Array  # the track of each segment
    patience: Array  # for each track, the longest gap that is bridged
    limits: Limits

    @property
    def numbers(self) -> Array:
        """The place of each segment in its track."""
        index = np.arange(len(self.owners))
        return np.asarray(index - np.searchsorted(self.owners, self.owners), np.int32)

    @property
    def spans(self) -> Array:
        seconds, rows = self.fixes.seconds, self.fixes.rows
        return np.asarray(seconds[rows.lasts] - seconds[rows.starts[:-1]])


def sift_tracks(tracks: Tracks, max_gap: float | None, limits: Limits | None = None) -> Sifted:
    """Drop what cannot be reached. A jump, a long gap or the source's own break ends a segment."""
    sound = tracks.located
    placed = tracks.only(sound)
    rows, seconds = placed.rows, placed.seconds
    elapsed = np.diff(seconds, prepend=0.0)
    elapsed[rows.starts[:-1][rows.lengths > 0]] = 0.0
    interval = limits.scales.interval if limits else _quantile(elapsed, 0.5, 60.0)
    kept, jump, pace, limits = _reachable(placed, interval, limits)
    patience = np.full(len(rows), max_gap) if max_gap else _patience(rows, elapsed, interval)

    sound[sound] = kept
    placed, pace, opens = placed.only(kept), pace[kept], jump[kept]
    opens |= np.diff(placed.seconds, prepend=0.0) > np.repeat(patience, placed.rows.lengths)
    opens[placed.rows.starts[:-1][placed.rows.lengths > 0]] = True
    firsts = np.flatnonzero(opens if placed.breaks is None else opens | placed.breaks)
    fixes = Fixes(
        rows.resized(np.diff(firsts, append=len(opens))),
        *(placed.seconds, placed.points, placed.geographic, pace),
        *(placed.speed, placed.course, placed.accuracy),
    )
    owners = np.searchsorted(placed.rows.starts, firsts, side="right") - 1
    return Sifted(fixes, sound, owners, patience, limits)


def _some(values: Array) -> Array:
    """The positive values; if there are very many, an even selection."""
    values = values[values > 0]
    return values[:: len(values) // _PLENTY + 1]


def _quantile(values: Array, share: float, otherwise: float) -> float:
    values = _some(values)
    return float(np.quantile(values, share, method="lower")) if len(values) else otherwise


def _reachable(
    tracks: Tracks, interval: float, limits: Limits | None
) -> tuple[Array, Array, Array, Limits]:
    """Which fixes are kept, which of those follow a jump, their pace, and the limits."""
    starts, seconds, count = tracks.rows.starts, tracks.seconds, tracks.rows.total
    points, lasting, pace = np.empty((count, 3)), np.zeros(count), np.zeros(count)

    def measure(first: int, last: int) -> None:
        for start in range(starts[first], starts[last], 1 << 16):
            part = slice(start, min(start + (1 << 16), starts[last]))
            points[part] = space.embed(tracks.points[part], tracks.geographic)
        sift.measure(points, seconds, starts[first : last + 1], interval, lasting, pace)

    spread(measure, 100.0 * tracks.rows.lengths)
    limits = limits or _limits(tracks, points, interval, lasting, pace)
    top = np.maximum(pace, limits.leap, out=lasting)
    kept, jump, scratch = np.zeros(count, bool), np.zeros(count, bool), np.empty(count)
    sift.sift(points, seconds, starts, interval, top, scratch, np.empty(count, int), kept, jump)
    return kept, jump, pace, limits


def _limits(tracks: Tracks, points: Array, interval: float, lasting: Array, pace: Array) -> Limits:
    moves, seconds = np.sort(_some(pace)), tracks.seconds
    if not len(moves):  # too few fixes to tell a wild one from a move
        legs = np.diff(tracks.rows.owners()) == 0
        moved = space.apart(points[1:], points[:-1]) / np.maximum(np.diff(seconds), interval)
        moves = np.sort(_some(moved[legs]))
    speed = moves[np.searchsorted(np.cumsum(moves), moves.sum() / 2)] if len(moves) else 1.0
    most = max(_LEAP, 3 * speed) if pace.any() else math.inf
    leap = min(_quantile(lasting, _TOP, math.inf), most)
    return Limits(Scales(interval, float(speed)), leap)


def _patience(rows: Rows, elapsed: Array, interval: float) -> Array:
    """From each track's usual interval, which is judged on up to 63 of its legs."""
    usual, legs = np.full(len(rows), interval), rows.lengths - 1
    slow = np.flatnonzero(legs >= 4)
    slow = slow[np.add.reduceat(elapsed > _LEAST_GAP, rows.starts[slow]) > 0] if len(slow) else slow
    for part in np.array_split(slow, len(slow) // 4096 + 1):
        chosen = rows.starts[part, None] + 1 + (legs[part, None] * np.arange(63) // 63)
        usual[part] = np.median(elapsed[chosen], axis=1)
    return np.asarray(np.maximum(_GAP * usual, _LEAST_GAP))
