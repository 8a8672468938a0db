"""Gaussian laws, as users write priors, destinations and waypoints."""

import numpy as np
from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen


class Gaussian(Frozen):
    """A normal law with a mean of shape (n,) and a covariance of shape (n, n).

    The covariance may be singular: zero means that the value is known exactly.
    """

    mean: Array
    cov: Array

    def __init__(self, mean: ArrayLike, cov: ArrayLike) -> None:
        centre = checks.finite("mean", mean)
        if centre.ndim > 1 or centre.size == 0:
            raise InputError(f"mean has shape {centre.shape}; it must be a number or a vector")
        self._set(mean=centre.reshape(-1), cov=checks.covariance("cov", cov, centre.size))

    def __repr__(self) -> str:
        return f"Gaussian(mean={self.mean!r}, cov={self.cov!r})"


class Conditional(Frozen):
    """The law N(gain v + offset, cov), where v is the neighbour that it depends on."""

    gain: Array
    cov: Array
    offset: Array

    def __init__(self, gain: ArrayLike, cov: ArrayLike, offset: ArrayLike | None = None) -> None:
        shape = checks.size("gain", gain, -2), checks.size("gain", gain, -1)
        offset = np.zeros(shape[0]) if offset is None else offset
        self._set(
            gain=checks.shaped("gain", gain, shape),
            cov=checks.covariance("cov", cov, shape[0]),
            offset=checks.shaped("offset", offset, shape[:1]),
        )

    def __repr__(self) -> str:
        return f"Conditional(gain={self.gain!r}, cov={self.cov!r}, offset={self.offset!r})"
