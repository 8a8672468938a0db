"""What the verbs return. For a batch, fields have its form and ``result[i]`` is series i."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.series import Rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    batched: bool = dataclasses.field(default=False, repr=False)

    def __getitem__(self, series: int) -> Self:
        if not self.batched:
            raise InputError("this is the result for one series; index its fields instead")
        fields = {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}
        del fields["batched"]
        own: dict[str, Any] = {k: v if v is None else v[series] for k, v in fields.items()}
        return type(self)(**own)


@dataclass(frozen=True, eq=False)
class Moments(Result):
    """A mean (steps, n) and a covariance (steps, n, n) for each step."""

    mean: Any
    cov: Any


@dataclass(frozen=True, eq=False)
class Estimate(Moments):
    """The states, given the data so far (`filter`) or all of it (`smooth`).

    Under Student-t noise there are also, for each observation, the `weight` it was given (about 1
    for an ordinary one) and whether it was judged an `outlier`.
    """

    log_likelihood: Any
    weight: Any = None
    outlier: Any = None


@dataclass(frozen=True, eq=False)
class Forecast(Result):
    """The laws of what comes after the data, given all of it."""

    states: Moments
    observations: Moments

    @classmethod
    def of(cls, rows: Rows, states: tuple[Array, Array], observations: tuple[Array, Array]) -> Self:
        """From flat means and covariances."""
        batched = rows.form != "single"
        first, second = (
            Moments(rows.per_row(mean), rows.per_row(cov), batched=batched)
            for mean, cov in (states, observations)
        )
        return cls(first, second, batched=batched)


@dataclass(frozen=True, eq=False)
class Simulation(Result):
    """Drawn `states` (steps, n) and `observations` (steps, m)."""

    states: Any
    observations: Any
