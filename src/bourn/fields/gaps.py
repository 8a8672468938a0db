"""Where the missing pixels of an image are, and the ways out of them."""

import numpy as np

from bourn.core.arrays import Array
from bourn.fields.kernels import ladder, nearest
from bourn.fields.kernels.dense import Covariance
from bourn.fields.precision import Law


class Gaps:
    def __init__(self, missing: Array) -> None:
        self.missing, self.count = np.ascontiguousarray(missing), int(np.count_nonzero(missing))
        self.shape = missing.shape
        self._index = np.int16 if max(self.shape) < 1 << 15 else np.int32

    def ways(self) -> Array:
        """For each pixel, the offset to the nearest observed one."""
        way = np.zeros((*self.shape, 2), self._index)
        nearest.point_to_observed(self.missing, way, np.iinfo(self._index).min)
        return way

    def ordered(self, way: Array) -> tuple[Array, Array]:
        """Their places from coarse to fine, and an image of their ranks."""
        places, rank = np.empty((self.count, 2), self._index), np.empty(self.shape, np.int32)
        ladder.order(self.missing, way, places, rank, np.zeros(2 * ladder.LEVELS, int))
        return places, rank


def covariance_of(law: Law, shape: tuple[int, ...]) -> Covariance:
    return Covariance(law.table(shape), law.noise, not law.axes, shape[0], shape[1])
