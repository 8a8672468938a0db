"""The Gaussian law, as users write priors and destinations."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError


@dataclass(frozen=True, init=False, eq=False)
class Gaussian:
    """A normal law with a mean of shape (n,) and a covariance of shape (n, n).

    The covariance may be singular: zero means that the value is known exactly.
    """

    mean: Array
    cov: Array

    def __init__(self, mean: ArrayLike, cov: ArrayLike) -> None:
        centre = checks.finite("mean", mean)
        if centre.ndim > 1 or centre.size == 0:
            raise InputError(f"mean has shape {centre.shape}; it must be a number or a vector")
        object.__setattr__(self, "mean", centre.reshape(-1))
        object.__setattr__(self, "cov", checks.covariance("cov", cov, centre.size))
