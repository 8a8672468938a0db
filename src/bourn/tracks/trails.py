"""The fixes of a log that can be believed, found with no model of the motion."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bourn.core.arrays import Array
from bourn.routes.kernels.dwell import open_runs
from bourn.tracks.groups import Spans, quantiles
from bourn.tracks.reading import Tracks
from bourn.tracks.space import apart, embed, over_ground

BURST = 3  # the most wild fixes in a row
_STRAY, _SPIKE = 4.0, 2.0  # usual steps: from the running median, and from both neighbours
_DETOUR = 1.5  # times the direct way between a spike's neighbours


@dataclass(frozen=True)
class Trail:
    """Fixes in order. Values for steps are for the step into each fix, and 0 at a track's first."""

    rows: Array  # in the Tracks that they came from
    owners: Array
    seconds: Array
    points: Array  # (fixes, 3); see `space`
    geographic: bool

    @cached_property
    def opens(self) -> Array:
        return np.asarray(np.diff(self.owners, prepend=-1) != 0)

    @cached_property
    def steps(self) -> Array:
        return np.where(self.opens, 0.0, apart(self.points, np.roll(self.points, 1, axis=0)))

    @cached_property
    def waits(self) -> Array:
        return np.where(self.opens, 0.0, np.diff(self.seconds, prepend=0.0))

    @cached_property
    def intervals(self) -> Array:
        """For each fix, the median time between its track's fixes."""
        timed, usual = self.waits > 0, np.zeros(self.owners[-1] + 1)
        tracks = self.owners[timed]
        usual[np.flatnonzero(np.bincount(tracks))] = quantiles(self.waits[timed], tracks, 0.5)
        return np.asarray(usual[self.owners])

    def only(self, keep: Array) -> "Trail":
        fields = self.rows, self.owners, self.seconds, self.points
        rows, owners, seconds, points = (field[keep] for field in fields)
        return Trail(rows, owners, seconds, points, self.geographic)

    def runs(self, radius: float, cuts: Array) -> Spans:
        """The fixes, in runs that keep within `radius` of their mean. One opens at each cut."""
        opens = self.opens | cuts
        open_runs(self.points, float(radius), opens)
        return Spans.opening(opens)

    def lengths(self, spans: Spans, jitter: float) -> Array:
        """Metres along each span. Fixes within `jitter` of their mean count as one point."""
        cuts = np.zeros(len(self.rows) + 1, bool)
        cuts[np.concatenate([spans.firsts, spans.firsts + 1, spans.lasts, spans.lasts + 1])] = True
        runs = self.runs(jitter, cuts[:-1])
        means = runs.means(self.points)
        steps = over_ground(apart(means, np.roll(means, 1, axis=0)), self.geographic)
        return spans.across(np.repeat(np.cumsum(steps), runs.lengths))


def trail_of(tracks: Tracks) -> Trail:
    """Without the rows that have no position or a wild one."""
    rows = np.flatnonzero(tracks.located)
    points = embed(tracks.points[rows], tracks.geographic)
    trail = Trail(rows, tracks.rows.owners()[rows], tracks.seconds[rows], points, tracks.geographic)
    trail = trail.only(~_wild(trail))
    return trail.only(~_wild(trail))  # wild fixes that are close together hide one another


def _wild(trail: Trail) -> Array:
    tracks, points = Spans.opening(trail.opens), trail.points
    into, before = (np.where(trail.opens, np.roll(v, -1), v) for v in (trail.steps, trail.waits))
    closes = np.roll(trail.opens, -1)
    out_of, after = (np.where(closes, v, np.roll(v, -1)) for v in (trail.steps, trail.waits))
    # A burst makes one more long step than it has fixes.
    step, wait = _running_medians([into, before], tracks, BURST + 1)
    usual = step * np.maximum(np.minimum(before, after) / np.where(wait > 0, wait, np.inf), 1)
    # Near an end there is nothing to tell setting out from straying, except the track's pace.
    owners = tracks.members()[1]
    pace = quantiles(into / np.where(before > 0, before, np.inf), owners, 0.9)[owners]
    index = np.arange(len(owners))
    outer = np.minimum(index - tracks.firsts[owners], tracks.lasts[owners] - index) < BURST
    free = np.maximum(usual, outer * pace * np.maximum(before, after))
    middle = np.column_stack(_running_medians(list(points.T), tracks, BURST))
    direct = apart(np.roll(points, 1, axis=0), np.roll(points, -1, axis=0))
    spike = (np.minimum(into, out_of) > _SPIKE * usual) & (into + out_of > _DETOUR * direct)
    wild = (apart(points, middle) > _STRAY * free) | (spike & ~trail.opens & ~closes)
    outvoted = tracks.means(wild[:, None])[:, 0] < 0.5
    return np.asarray(wild & np.repeat(outvoted, tracks.lengths))


def _running_medians(columns: list[Array], tracks: Spans, reach: int) -> list[Array]:
    """Over `reach` rows on each side, with each track mirrored at its ends."""
    from scipy.ndimage import median_filter

    rows, owners = Spans(tracks.firsts - reach, tracks.lasts + reach).members()
    first, last = tracks.firsts[owners], tracks.lasts[owners]
    source = np.clip(2 * np.clip(rows, first, last) - rows, first, last)
    own = (rows >= first) & (rows <= last)
    return [median_filter(column[source], 2 * reach + 1)[own] for column in columns]
