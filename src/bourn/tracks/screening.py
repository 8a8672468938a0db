"""Choose the fixes that a motion model is estimated from, with no model to go by yet."""

import math
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.series import Rows

_MOST_FIXES, _PIECE = 12_000, 200  # three numbers need no more fixes, taken in pieces of tracks
_SPIKE, _JUMP = 5.0, 10.0  # how many times faster than its surroundings


class Sample(NamedTuple):
    fixes: Array
    seconds: Array
    rows: Rows

    def only(self, keep: Array) -> "Sample":
        lengths = self.rows.where_true(keep).lengths
        return Sample(self.fixes[keep], self.seconds[keep], self.rows.resized(lengths[lengths > 0]))

    def cut(self, before: Array) -> "Sample":
        """With a new series starting at each row where `before` is true."""
        firsts = np.flatnonzero(before | (self.rows.steps() == 0))
        return self._replace(rows=self.rows.resized(np.diff(firsts, append=len(before))))

    def speed(self, start: int, end: int) -> Array:
        """From `start` rows after each fix to `end` rows after it; NaN outside its series."""
        index, owners, starts = np.arange(self.rows.total), self.rows.owners(), self.rows.starts
        inside = (index + start >= starts[owners]) & (index + end < starts[owners + 1])
        a, b = (index + start) * inside, (index + end) * inside
        elapsed = self.seconds[b] - self.seconds[a]
        distance = np.hypot(*(self.fixes[b] - self.fixes[a]).T)
        return np.asarray(distance / np.where(elapsed > 0, elapsed, np.nan))


def choose(fixes: Array, seconds: Array, rows: Rows) -> Sample:
    """The fixes that tell of the noise; if there are many, evenly spaced pieces of tracks."""
    sample = Sample(fixes, seconds, rows).only(~np.isnan(fixes[:, 0]))
    # A position that is only repeated is not a new measurement, and would make the noise zero.
    moved = np.diff(sample.fixes, axis=0, prepend=np.nan).any(axis=1)
    sample = sample.only(moved | (sample.rows.steps() == 0))
    if sample.rows.total > _MOST_FIXES:
        sample = sample.cut(sample.rows.steps() % _PIECE == 0)
        lengths = sample.rows.lengths
        useful = np.flatnonzero(lengths >= min(3, lengths.max()))
        wanted = math.ceil(_MOST_FIXES / lengths[useful].mean())
        chosen = np.zeros(len(lengths), bool)
        chosen[useful[np.linspace(0, len(useful) - 1, wanted).astype(int)]] = True
        sample = sample.only(np.repeat(chosen, lengths))
    return sample.cut(_jumps(sample))


def _jumps(sample: Sample) -> Array:
    """Fixes that were not reached by moving, as when two vessels share an id."""
    into = sample.speed(-1, 0)
    if np.isnan(into).all():
        return np.zeros(len(into), bool)
    # Legs of two fixes stay with one vessel even if the two take turns.
    near = np.column_stack([sample.speed(k - lag, k) for k in range(-3, 5) for lag in (1, 2)])
    quartile = np.isfinite(near).sum(axis=1, keepdims=True) // 4
    local = np.take_along_axis(np.sort(near), quartile, axis=1)[:, 0]
    return np.asarray(into > _JUMP * np.maximum(local, np.nanquantile(into, 0.75, method="lower")))


def spikes(sample: Sample) -> Array:
    """Fixes far off the way between their neighbours. In a short track, they mask themselves."""
    speed = sample.speed
    into, out_of = speed(-1, 0), speed(0, 1)
    if np.isnan(into).all():
        return np.zeros(len(into), bool)
    around = np.select(
        [np.isnan(into), np.isnan(out_of)], [speed(1, 2), speed(-2, -1)], speed(-1, 1)
    )
    usual = np.nanquantile(into, 0.5, method="lower")
    return np.asarray(np.fmin(into, out_of) > _SPIKE * np.maximum(around, usual))
