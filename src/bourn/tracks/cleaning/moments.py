"""The rows of the answer: when each is, and which fixes it lies between."""

from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.tracks.cleaning.fixes import Sifted
from bourn.tracks.reading import Tracks

MOST_ROWS = 30_000_000
_TICK = 5e-7  # times are kept to a microsecond, and a step must not miss a fix by rounding


class Moments(NamedTuple):
    owners: Array  # the track
    seconds: Array
    rows: Array  # the last row of the source up to it
    exact: Array  # whether that row is at this very time
    near: Array  # the track's last sound fix up to it, or else its first
    on_fix: Array  # whether it is that fix
    placed: Array  # false in a long gap, or far beyond the track's fixes
    any_fix: Array  # whether the track has one at all


def at_rows(given: Tracks, places: Array, sifted: Sifted) -> Moments:
    """One for each row. `places` are those rows among the ones that were sifted."""
    rows, exact = np.arange(given.rows.total), np.ones(given.rows.total, bool)
    return _placed(given.rows.owners(), given.seconds, rows, exact, places, sifted)


def grid_rows(given: Tracks, sifted: Sifted, step: float) -> Array:
    """How many moments `on_grid` would give each track."""
    lengths = _steps(given, sifted, step)[1]
    return np.asarray(np.bincount(sifted.owners, lengths, len(given.rows)).clip(1))


def _steps(given: Tracks, sifted: Sifted, step: float) -> tuple[Array, Array]:
    """For each segment, its first step on the grid, and how many it has."""
    fixes, counts = sifted.fixes, np.bincount(sifted.owners, minlength=len(given.rows))
    start, end = fixes.seconds[fixes.rows.starts[:-1]], fixes.seconds[fixes.rows.lasts]
    # The rows before a track's first fix and after its last are covered too, for a while.
    first, last = sifted.numbers == 0, sifted.numbers == counts[sifted.owners] - 1
    patience, final = sifted.patience[sifted.owners], given.seconds[given.rows.lasts]
    start[first] = np.maximum(start - patience, 0.0)[first]
    end[last] = np.minimum(end + patience, final[sifted.owners])[last]
    low, high = np.ceil((start - _TICK) / step), np.floor((end + _TICK) / step)
    low[1:] = np.where(first[1:], low[1:], np.maximum(low[1:], high[:-1] + 1))  # a jump in no time
    return low, (high - low + 1).clip(0)


def on_grid(given: Tracks, places: Array, sifted: Sifted, step: float) -> Moments:
    """Evenly spaced from each track's first row, but none in a long gap."""
    fixes, (low, lengths) = sifted.fixes, _steps(given, sifted, step)
    # Every track gets a row, even if the grid misses all its fixes.
    bare = np.flatnonzero(np.bincount(sifted.owners, lengths, len(given.rows)) == 0)
    where = np.searchsorted(sifted.owners, bare)
    grid = fixes.rows.resized(np.insert(lengths, where, 1).astype(np.int64))
    owners = np.repeat(np.insert(sifted.owners, where, bare), grid.lengths)
    seconds = np.round((np.repeat(np.insert(low, where, 0), grid.lengths) + grid.steps()) * step, 6)
    # Complex numbers sort by their real parts first.
    keys = given.rows.owners() + 1j * given.seconds
    rows = np.searchsorted(keys, owners + 1j * seconds, side="right") - 1
    return _placed(owners, seconds, rows, given.seconds[rows] == seconds, places[rows], sifted)


def _placed(
    owners: Array, seconds: Array, rows: Array, exact: Array, places: Array, sifted: Sifted
) -> Moments:
    fixes, tracks = sifted.fixes, np.arange(len(sifted.patience) + 1)
    near, on_fix = (np.cumsum(sifted.sound) - 1)[places], exact & sifted.sound[places]
    placed, any_fix, off = on_fix.copy(), on_fix.copy(), np.flatnonzero(~on_fix)

    starts, own = fixes.rows.starts[np.searchsorted(sifted.owners, tracks)], owners[off]
    any_fix[off] = starts[own + 1] > starts[own]
    near[off] = np.maximum(near[off], starts[own]).clip(max=fixes.rows.total - 1)
    since, before = seconds[off] - fixes.seconds[near[off]], near[off]
    ending = np.zeros(fixes.rows.total, bool)
    ending[fixes.rows.lasts] = True
    in_a_gap = ending[before] & (before + 1 < starts[own + 1]) & (since > 0)
    placed[off] = any_fix[off] & ~in_a_gap & (abs(since) <= sifted.patience[own])
    return Moments(owners, seconds, rows, exact, near, on_fix, placed, any_fix)
