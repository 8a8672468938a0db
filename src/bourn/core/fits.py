"""What `fit` returns."""

import math
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from bourn.core.arrays import Array

Model = TypeVar("Model")


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Generic[Model]):
    """What every fit has."""

    model: Model
    log_likelihood: float
    converged: bool
    message: str
    history: Array  # the log-likelihood at the start and after each iteration
    dof: int  # how many numbers were fitted, plus the states that start diffuse
    observed_steps: int

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    @property
    def aic(self) -> float:
        return 2 * self.dof - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return self.dof * math.log(self.observed_steps) - 2 * self.log_likelihood

    def __repr__(self) -> str:
        scores = f"log-likelihood {self.log_likelihood:.3f}, AIC {self.aic:.1f}, BIC {self.bic:.1f}"
        return f"{self.message}\n{scores}"


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Fitted[Model]):
    """A fitted model. Print it for a table of its parameters.

    `params` and `stderr` have an array for each free argument, with error 0 in its fixed entries.
    The error is infinite if the data do not determine the entry, and NaN if it cannot be given.
    """

    params: dict[str, Any]
    stderr: dict[str, Any]
    names: tuple[str, ...]  # of the distinct numbers that were fitted
    values: Array
    cov: Array  # of those values: the inverse of the observed information

    def __repr__(self) -> str:
        width = max(map(len, self.names))
        rows = zip(self.names, self.values, np.sqrt(self.cov.diagonal()), strict=True)
        return "\n".join(
            [
                super().__repr__(),
                f"{'':{width}} {'estimate':>11} {'stderr':>9}",
                *(f"{name:{width}} {value:11.5g} {error:9.3g}" for name, value, error in rows),
            ]
        )
