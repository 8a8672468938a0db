"""Fill the gaps of an image with their posterior mean, by conjugate gradients.

The mean is what makes ``W @ image`` vanish on the missing pixels. That product then holds the
weights of the observed pixels, from which their noise and their anomaly scores follow.
"""

import enum
import itertools
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.fields import inverses
from bourn.fields.gaps import Gaps
from bourn.fields.kernels import ladder
from bourn.fields.markov import precision_of
from bourn.fields.precision import Law

_SMALL = 1024  # pixels; so small an image is factorised at once
_PATIENCE, _MOST_STEPS = 100, 2000  # before factorising, and in a round if that cannot be done
_MARGIN = 0.1  # the solver's measure of its error is low, by up to this, in the middle of a hole
_LEAST_ACCURACY = 1e-2  # in standard deviations; what will do if rounding allows no better


class Filled(NamedTuple):
    places: Array  # of the missing pixels
    values: Array  # their means, standardised
    weights: Array  # W times the filled image
    canvas: Array  # which holds the weights
    energy: float  # the filled image times the weights


class _Gear(enum.IntEnum):
    """How the steps are taken. Each is dearer than the last, and is tried if that one fails."""

    SINGLE = 0  # precision
    DOUBLE = 1
    FACTORISED = 2


class Filler:
    """Fills images that have one law and the same gaps. If `hasty`, in one round, however well."""

    def __init__(self, law: Law, gaps: Gaps, *, hasty: bool = False) -> None:
        self.gaps, self.precision, self.steps = gaps, precision_of(law, gaps.shape), 0
        self._places, self._nearest, self._invert, variance = inverses.approximate(law, gaps)
        self._hasty, self._gear = hasty, _Gear.DOUBLE
        if gaps.count and gaps.missing.size <= _SMALL:
            self._shift()
        elif self.precision.suits_single(variance):
            self._gear = _Gear.SINGLE

    def _shift(self) -> None:
        self._gear = _Gear(self._gear + 1)
        if self._gear == _Gear.FACTORISED:
            self._invert = inverses.direct(self.precision, self.gaps, self._places) or self._invert

    def fill(self, image: Array, centre: float, scale: float, tolerance: float) -> Filled:
        """Of ``(image - centre) / scale``, to `tolerance` times the means' standard deviations."""
        canvas, places = self.precision.canvas(), self._places
        grid = self.precision.view(canvas)
        x, residual, direction = (np.empty(len(places)) for _ in range(3))
        share, before, arrived = len(x) / (image.size - len(x)), np.inf, True
        enough = (_MARGIN * tolerance) ** 2 * share
        for rounds in itertools.count():  # each starts from the true residual, free of drift
            np.subtract(image, centre, out=grid, dtype=float)
            grid /= scale
            if not rounds:
                ladder.gather(canvas, self._nearest, x)
            ladder.scatter(x, places, canvas)
            self.precision.apply(canvas)
            ladder.gather(canvas, places, residual)
            direction[:] = residual
            self._invert(direction)
            error = abs(ladder.dot(direction, residual))
            energy = self._weigh(image, centre, grid) / scale + ladder.dot(x, residual)
            if not np.isfinite(energy + error):
                raise InputError("the image is beyond double precision in the units of this field")
            if error <= enough * abs(energy) or (self._hasty and rounds):
                break
            stalled, before = error > before / 100, error
            if (stalled or not arrived) and self._gear < _Gear.FACTORISED:
                self._shift()
                direction[:], before = residual, np.inf
                self._invert(direction)
            elif stalled and error <= _LEAST_ACCURACY**2 * share * energy:
                break
            elif stalled:
                raise InputError(inverses.TOO_SMOOTH)
            arrived = self._descend(canvas, x, residual, direction, energy, enough)
        residual[:] = 0.0
        ladder.scatter(residual, places, canvas)
        return Filled(places, x, grid, canvas, energy)

    def _weigh(self, image: Array, centre: float, weights: Array) -> float:
        """The weighted sum of the observed pixels, less `centre`."""
        step, total = max(1, (1 << 16) // image.shape[1]), 0.0
        for rows in (slice(top, top + step) for top in range(0, len(image), step)):
            seen = np.where(self.gaps.missing[rows], 0.0, image[rows] - np.float64(centre))
            total += np.einsum("ij,ij", seen, weights[rows])
        return total

    def _descend(
        self, canvas: Array, x: Array, r: Array, p: Array, energy: float, share: float
    ) -> bool:
        """Lower the `energy` until only that `share` of it is left to gain, or give up."""
        z, error, rounding = np.empty(len(x)), ladder.dot(p, r), 1e-13 * energy
        floor = 0.0
        if self._gear == _Gear.SINGLE:
            canvas, floor = self.precision.in_single(canvas), 1e-12 * error
        for _ in range(_MOST_STEPS if self._gear == _Gear.FACTORISED else _PATIENCE):
            self.steps += 1
            canvas[:] = 0.0
            ladder.scatter(p, self._places, canvas)
            self.precision.apply(canvas)
            ladder.gather(canvas, self._places, z)
            if not (bend := ladder.dot(p, z)) > 0:
                break
            ladder.step(error / bend, p, x, z, r)
            energy -= error**2 / bend
            self._invert(z)
            error, before = ladder.dot(z, r), error
            if error <= max(share * max(energy, rounding) / 2, floor):
                return True
            p *= error / before
            p += z
        return False
