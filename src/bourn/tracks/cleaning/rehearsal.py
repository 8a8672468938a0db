"""Hide stretches of the fixes, fill them, and learn from the misses.

A model that is fitted from one fix to the next can be wrong about longer gaps: a bus turns more
corners than it implies, and an aircraft fewer. So for each length of gap the tracks themselves say
how far to straighten the path, and how much to widen the radius.
"""

from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import in_order
from bourn.tracks.cleaning.behaviour import Behaviour, Located
from bourn.tracks.cleaning.fixes import Fixes

_MOST_FIXES, _MOST_TURNS = 16_000, 4
_STRETCHES = 1, 2, 4, 8, 16
_KEPT = 6  # fixes between them
_GAPS = np.array([1.0, 2.0, 4.0, 10.0, 30.0])  # in intervals; the first needs no lesson
_SHARES = np.linspace(0, 1, 11)
_STOPPED = 0.1  # of the usual speed
_PRIOR = 30.0  # a lesson from this many hidden fixes is half believed


class Lessons(NamedTuple):
    straightening: Array  # (2, gaps): stopped and moving; the share of the way to the chord
    widening: Array  # (2, gaps)
    stopped: float  # m/s

    def apply(self, found: Located) -> tuple[Array, Array]:
        """The states and radii."""
        state, radius, inner = found.state, found.radius, np.flatnonzero(found.gap > 1)
        moving, place = found.pace[inner] > self.stopped, np.log(found.gap[inner])

        def lesson(table: Array) -> Array:
            stopped, under_way = (np.interp(place, np.log(_GAPS), row) for row in table)
            return np.asarray(np.where(moving, under_way, stopped))

        state[inner] += lesson(self.straightening)[:, None, None] * (found.chord - state)[inner]
        radius[inner] *= lesson(self.widening)
        return state, radius


NO_LESSONS = Lessons(np.zeros((2, len(_GAPS))), np.ones((2, len(_GAPS))), 0.0)


def rehearse(behaviour: Behaviour, fixes: Fixes) -> Lessons:
    sample, _ = fixes.sample(_MOST_FIXES).flattened()
    turns = int(np.clip(_MOST_FIXES // sample.rows.total, 1, _MOST_TURNS))
    trials = [(length, turn / turns) for length in _STRETCHES for turn in range(turns)]
    found = in_order(lambda trial: _hide(behaviour, sample, *trial), trials)
    miss, pull, radius, gap, speed = map(np.concatenate, zip(*found, strict=True))
    straightening, widening = NO_LESSONS.straightening.copy(), NO_LESSONS.widening.copy()
    stopped = _STOPPED * behaviour.scales.speed
    for k in range(1, len(_GAPS)):
        nearness = np.interp(np.log(gap), np.log(_GAPS), np.arange(len(_GAPS)) == k)
        for moving in 0, 1:
            chosen = np.flatnonzero((nearness > 0) & ((speed > stopped) == moving))
            share, factor = straightening[moving, k - 1], widening[moving, k - 1]
            if len(chosen):
                weights = nearness[chosen]
                belief = weights.sum() / (weights.sum() + _PRIOR)
                errors = abs(miss[chosen] + _SHARES[:, None] * pull[chosen]) * weights
                share += belief * (_SHARES[errors.sum(axis=1).argmin()] - share)
                ratios = abs(miss[chosen] + share * pull[chosen]) / radius[chosen]
                needed = np.quantile(ratios, 0.9, weights=weights, method="inverted_cdf")
                factor *= (np.clip(needed, 0.25, 10.0) / factor) ** belief
            straightening[moving, k], widening[moving, k] = share, factor
    return Lessons(straightening, widening, stopped)


def _hide(behaviour: Behaviour, sample: Fixes, length: int, phase: float) -> tuple[Array, ...]:
    """For each hidden fix: the miss and the way to the chord, as complex numbers; and the rest."""
    rows, period = sample.rows, length + _KEPT
    owners, steps = rows.owners(), rows.steps()
    place = (steps - np.floor(period * ((phase + 0.618 * owners) % 1))) % period
    hidden = (place < length) & (steps > place) & (steps - place + length < rows.lengths[owners])
    rest = sample.take(~hidden, rows.where_true(~hidden).lengths)
    found = behaviour.locate(rest, (np.cumsum(~hidden) - 1)[hidden], sample.seconds[hidden])
    miss = (found.state[:, 0] - sample.points[hidden]) @ [1, 1j]
    pull, speed = (found.chord - found.state)[:, 0] @ [1, 1j], found.pace
    return tuple(values[found.gap > 1] for values in (miss, pull, found.radius, found.gap, speed))
