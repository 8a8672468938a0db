"""Choose a noise for data that came without one.

White noise and the three Matern orders are weighed by their evidence. If the winner leaves
residuals that are not white, noises that ring, alternate or have two time scales join them.
"""

import math

import numpy as np

from bourn.core import consistency
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.curves.base import Noise, White
from bourn.curves.points import Points
from bourn.curves.processes import AR, Matern, Oscillator

_SUSPECT = 0.01  # a p-value


def simple(points: Points, parameters: int, relative: bool) -> list[tuple[Noise, float]]:
    """The first candidates, with the logarithms of their prior odds."""
    stated = points.variances is not None and not relative
    found: list[tuple[Noise, float]] = [(White(), 0.0)]
    if stated:
        found.append((White(0.0), 1.0))
    if points.clock is not None and len(points) > parameters + 3 and np.ptp(points.times) > 0:
        odds = math.log(min(len(points) / 100, 0.5))  # a few points are white until shown not to be
        found += [(Matern(order), odds) for order in (0.5, 1.5, 2.5)]
    return found


def rich(points: Points) -> list[list[tuple[Noise, float]]]:
    """Groups of further candidates. A long record takes the next only if it still needs to."""
    found: list[Noise] = [Oscillator()]
    try:
        if (AR().counts(points.times, points) > 0).all():
            white = 0.0 if points.variances is None else None
            found += [AR(order, white=white) for order in (1, 2, 3)]
    except InputError:
        pass  # the times are uneven
    groups = [[Matern(0.5) + Matern(0.5)], found, [Matern(0.5) + Oscillator()]]
    weighted = [[(noise, math.log(1 / 6)) for noise in group] for group in groups]
    return weighted if len(points) > 5000 else [[each for group in weighted for each in group]]


def whiteness(whitened: Array, lags: int | None = None) -> consistency.Test:
    rows = Rows(np.array([0, len(whitened)]), "single")
    return consistency.whiteness(rows, whitened[:, None], lags)


def is_suspect(whitened: Array) -> bool:
    """Are the residuals correlated at short lags, or are their means over long runs too large?"""
    from scipy.special import chdtrc

    count, chances, variance = len(whitened), [], np.mean(whitened**2)
    for runs in 8, 32, 128, 512:
        if (size := count // runs) >= 8:
            sums = whitened[: runs * size].reshape(runs, size).sum(axis=1)
            chances.append(chdtrc(runs, sums @ sums / size / variance))
    return count >= 20 and min([whiteness(whitened).p_value, *chances]) < _SUSPECT
