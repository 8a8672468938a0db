"""What the verbs of a field return."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from scipy import special

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError

Model = TypeVar("Model")


@dataclass(frozen=True, eq=False)
class Smoothed:
    """The field at each pixel, without the noise, given all the observed pixels."""

    mean: Array
    variance: Any  # shaped like the mean; None if it was not asked for

    def interval(self, level: float = 0.9) -> tuple[Array, Array]:
        """The lower and upper ends of the interval that holds `level` of the law of each pixel."""
        if self.variance is None:
            raise InputError("an interval needs the variance; leave out variance=False")
        half = special.ndtri((1 + checks.level(level)) / 2) * np.sqrt(self.variance)
        return self.mean - half, self.mean + half


@dataclass(frozen=True, eq=False)
class Identified(Generic[Model]):
    """A model found from an image."""

    model: Model
    method: str
    converged: bool = True
    margin: float | None = None  # its lead in log-likelihood over the next best multiplicities
