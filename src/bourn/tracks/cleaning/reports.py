"""What a sensor says beside the position: speed, course and accuracy."""

import math
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.tracks import space
from bourn.tracks.cleaning.fixes import Fixes, Scales

_UNITS = {"m/s": 1.0, "knots": 1852 / 3600, "km/h": 1 / 3.6, "mph": 0.44704}
_SAME_UNIT = 0.07  # in the logarithm: half the way from a mile to a nautical mile
_AGREED = 20.0  # degrees
_LEAST_LEGS = 5
_WORST = 100.0  # how many times better or worse than usual an accuracy may say that a fix is


class Reports(NamedTuple):
    """How to read them. Each is None if the column is absent or of no use."""

    unit: float | None  # of the speed, in m/s
    accuracy: float | None  # that of a usual fix

    @property
    def unit_name(self) -> str:
        names = (name for name, size in _UNITS.items() if size == self.unit)
        return next(names, f"units of {self.unit:.3g} m/s")

    def velocities(self, fixes: Fixes) -> Array:
        """In m/s. A speed of zero needs no course."""
        assert fixes.speed is not None
        assert fixes.course is not None
        angle = np.radians(np.where(fixes.speed == 0, 0.0, fixes.course))
        speed = fixes.speed.astype(float) * self.unit
        return np.column_stack([speed * np.sin(angle), speed * np.cos(angle)])

    def log_errors(self, fixes: Fixes) -> Array:
        """The logarithm of each fix's accuracy over the usual one; 0 if unknown."""
        assert fixes.accuracy is not None
        ratio = np.nan_to_num(fixes.accuracy.astype(float) / self.accuracy, nan=1.0)
        return np.asarray(np.log(ratio.clip(1 / _WORST, _WORST)))


def judge(sample: Fixes, scales: Scales) -> Reports:
    usual = None
    if sample.accuracy is not None:
        given = sample.accuracy[~np.isnan(sample.accuracy)]
        usual = float(np.median(given)) if len(given) and np.ptp(given) else None
    return Reports(_unit(sample, scales), usual)


def _unit(sample: Fixes, scales: Scales) -> float | None:
    """From the brisk, straight legs, if the reported courses agree with them."""
    if sample.speed is None or sample.course is None:
        return None
    bearing, length = space.bearings(sample.points[:-1], sample.points[1:], sample.geographic)
    elapsed, reported = np.diff(sample.seconds), (sample.speed[:-1] + sample.speed[1:]) / 2
    brisk = (np.diff(sample.rows.owners()) == 0) & (elapsed >= scales.interval / 2) & (reported > 0)
    brisk &= length > np.maximum(sample.pace[1:] / 2, scales.speed / 3) * elapsed
    brisk &= _angle(sample.course[:-1], sample.course[1:]) < _AGREED
    if brisk.sum() < _LEAST_LEGS or np.median(_angle(bearing, sample.course[1:])[brisk]) > _AGREED:
        return None
    found = float(np.median(length[brisk] / elapsed[brisk] / reported[brisk]))
    nearest = min(_UNITS.values(), key=lambda unit: abs(math.log(unit / found)))
    return nearest if abs(math.log(nearest / found)) < _SAME_UNIT else found


def _angle(a: Array, b: Array) -> Array:
    return np.asarray(abs((a - b + 180) % 360 - 180))
