"""What the verbs return. For a batch, fields have its form and ``result[i]`` is series i."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from bourn.core import consistency, frames, plots
from bourn.core.arrays import Array
from bourn.core.series import Rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    rows: Rows = dataclasses.field(repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "rows", self.rows.detached())

    def __getitem__(self, series: int) -> Self:
        fields = {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}
        own: dict[str, Any] = {k: v if v is None else v[series] for k, v in fields.items()}
        return type(self)(**own)


@dataclass(frozen=True, eq=False)
class Moments(Result):
    """A mean (steps, n) and a covariance (steps, n, n) for each step."""

    mean: Any
    cov: Any

    def to_frame(self, names: Sequence[str] | None = None, level: float = 0.9) -> Any:
        """A row for each step: each component's mean, its `_sd`, and its `_low` and `_high`.

        The frame is pandas, with the data's index, if the data were; and otherwise Polars.
        """
        return frames.frame(self.rows, frames.bands(*self._flat(), names, level))

    def plot(
        self,
        components: int | Sequence[int] | None = None,
        *,
        names: Sequence[str] | None = None,
        level: float = 0.9,
        observations: Any = None,
        ax: Any = None,
    ) -> Any:
        """Draw each component against time, in a band that holds `level`. Returns the axes.

        Column i of `observations` is drawn as dots beside the i-th of `components`.
        """
        columns = frames.bands(*self._flat(), names, level)
        return plots.over_time(self.rows, columns, components, level, observations, ax)

    def plot_path(
        self,
        components: tuple[int, int] = (0, 1),
        *,
        names: Sequence[str] | None = None,
        level: float = 0.9,
        observations: Any = None,
        ax: Any = None,
    ) -> Any:
        """Draw one component against another, with ellipses that hold `level`. Returns the axes."""
        return plots.in_plane(self.rows, *self._flat(), components, names, level, observations, ax)

    def nees(self, truth: Any, level: float = 0.95) -> consistency.ChiSquare:
        """The squared error of each mean from the true state, normalised by its covariance."""
        return consistency.nees(self.rows, *self._flat(), truth, level)

    def _flat(self) -> tuple[Array, Array]:
        return self.rows.flat(self.mean), self.rows.flat(self.cov)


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
        first, second = (
            Moments(rows.per_row(mean), rows.per_row(cov), rows=rows)
            for mean, cov in (states, observations)
        )
        return cls(first, second, rows=rows)

    def to_frame(self, names: Sequence[str] | None = None, level: float = 0.9) -> Any:
        """That of the `observations`, whose components are called y0, y1, ... by default."""
        return self.observations.to_frame(self._names(names), level)

    def plot(self, components: Any = None, *, names: Any = None, **options: Any) -> Any:
        """That of the `observations`."""
        return self.observations.plot(components, names=self._names(names), **options)

    def _names(self, names: Sequence[str] | None) -> Sequence[str]:
        return frames.read_names(names, self.rows.flat(self.observations.mean).shape[1], "y")


@dataclass(frozen=True, eq=False)
class Path(Result):
    """A value of the `states` (steps, n)."""

    states: Any

    def to_frame(self, names: Sequence[str] | None = None) -> Any:
        """A row for each step, as `Moments.to_frame` gives."""
        return frames.frame(self.rows, self._columns(names))

    def plot(
        self,
        components: int | Sequence[int] | None = None,
        *,
        names: Sequence[str] | None = None,
        observations: Any = None,
        ax: Any = None,
    ) -> Any:
        """Draw each component against time. Returns the axes."""
        columns = frames.values(self.rows.flat(self.states), names, "x")
        return plots.over_time(self.rows, columns, components, None, observations, ax)

    def _columns(self, names: Sequence[str] | None) -> frames.Columns:
        return frames.values(self.rows.flat(self.states), names, "x")


@dataclass(frozen=True, eq=False)
class Simulation(Path):
    """Drawn `states` (steps, n) and `observations` (steps, m)."""

    observations: Any

    def _columns(self, names: Sequence[str] | None) -> frames.Columns:
        return super()._columns(names) + frames.values(self.rows.flat(self.observations), None, "y")
