"""What the verbs of the discrete models return. For a batch, ``result[i]`` is series i."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from bourn.core import frames, plots
from bourn.core.arrays import Array
from bourn.core.fits import Fitted, Model
from bourn.core.results import Result
from bourn.core.series import Rows


@dataclass(frozen=True, eq=False)
class Probabilities(Result):
    """The `probability` (steps, K) of each of K values at each step."""

    probability: Any

    def to_frame(self, names: Sequence[str] | None = None) -> Any:
        """A row for each step, and a column for each value."""
        return frames.frame(self.rows, self._columns(names))

    def plot(
        self,
        states: int | Sequence[int] | None = None,
        *,
        names: Sequence[str] | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw the probability of each of `states` against time. Returns the axes."""
        ax = plots.over_time(self.rows, self._columns(names), states, None, None, ax)
        for panel in getattr(ax, "flat", [ax]):
            panel.set_ylim(-0.03, 1.03)
        return ax

    def _columns(self, names: Sequence[str] | None) -> frames.Columns:
        return frames.values(self.rows.flat(self.probability), names, "p")


@dataclass(frozen=True, eq=False)
class Posterior(Probabilities):
    """The states, given the data so far (`filter`) or all of it (`smooth`)."""

    log_likelihood: Any


@dataclass(frozen=True, eq=False)
class Forecast(Result):
    """The laws of what comes after the data. A product's `observations` has one for each part."""

    states: Probabilities
    observations: Any

    def __getitem__(self, series: int) -> Self:
        def own(law: Any) -> Any:
            return tuple(map(own, law)) if isinstance(law, tuple) else law and law[series]

        states = self.states[series]
        return type(self)(states, own(self.observations), rows=states.rows)


@dataclass(frozen=True, eq=False)
class Path(Result):
    """The number of the state at each step, as `states` (steps,)."""

    states: Any

    def to_frame(self) -> Any:
        return frames.frame(self.rows, self._columns())

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the state against time. Returns the axes."""
        ax = plots.over_time(self.rows, self._columns(), 0, None, None, ax)
        ax.yaxis.get_major_locator().set_params(integer=True)
        return ax

    def _columns(self) -> frames.Columns:
        return [("state", {"": self.rows.flat(self.states)})]


@dataclass(frozen=True, eq=False)
class BestPath(Path):
    """The most probable path, with the `log_density` of it and the data together."""

    log_density: Any


@dataclass(frozen=True, eq=False)
class Simulation(Path):
    """Drawn `states` (steps,) and `observations` (steps, m), if the model has an emission."""

    observations: Any

    def _columns(self) -> frames.Columns:
        if self.observations is None:
            return super()._columns()
        return super()._columns() + frames.values(self.rows.flat(self.observations), None, "y")


@dataclass(frozen=True, eq=False, repr=False)
class Training(Fitted[Model]):
    """A model fitted by EM. What the data say nothing about keeps its values, and is `unused`."""

    unused: tuple[Any, ...] = dataclasses.field(default=())


def per_draw(rows: Rows, paths: Array) -> Any:
    """(draws, rows) as (draws, steps) for one series. For many, entry i is series i's."""
    drawn = rows.per_draw(paths[..., None])
    return [part[..., 0] for part in drawn] if isinstance(drawn, list) else drawn[..., 0]
