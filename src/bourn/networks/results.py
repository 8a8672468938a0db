"""What the verbs of a network return: dicts by variable. For a batch, ``result[i]`` is series i."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bourn.core import frames, plots
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.results import Result
from bourn.core.series import Rows
from bourn.networks.structure import Structure


@dataclass(frozen=True, eq=False, kw_only=True)
class _ByName(Result):
    labels: dict[str, tuple[str, ...]] = dataclasses.field(repr=False)  # of the variables' states

    def __getitem__(self, series: int) -> Self:
        own: dict[str, Any] = {"rows": self.rows[series]}
        for name in {f.name for f in dataclasses.fields(self)} - {"rows", "labels"}:
            value = getattr(self, name)
            if isinstance(value, dict):
                own[name] = {key: part[series] for key, part in value.items()}
            elif value is not None:
                own[name] = value[series]
        return dataclasses.replace(self, **own)


@dataclass(frozen=True, eq=False)
class Beliefs(_ByName):
    """Each discrete variable's `probability` (steps, K), and each real one's moments (steps,)."""

    probability: dict[str, Any]
    mean: dict[str, Any]
    variance: dict[str, Any]
    log_likelihood: Any = None
    effective_size: Any = None  # of a cloud of particles, at each step

    @classmethod
    def of(
        cls,
        structure: Structure,
        rows: Rows,
        table: Array,
        log_likelihood: Array | None = None,
        effective_size: Array | None = None,
        only: Sequence[str] | None = None,
    ) -> Self:
        """From rows laid out as the evidence is."""
        probability, mean, variance = {}, {}, {}
        for name in structure.names if only is None else only:
            v = structure.numbers[name]
            own = table[:, structure.span(v)]
            if structure.sizes[v]:
                probability[name] = rows.per_row(own)
            else:
                mean[name], variance[name] = rows.per_row(own[:, 0]), rows.per_row(own[:, 1])
        total = None if log_likelihood is None else rows.per_series(log_likelihood)
        size = None if effective_size is None else rows.per_row(effective_size)
        return cls(
            probability, mean, variance, total, size, rows=rows, labels=dict(structure.states)
        )

    def to_frame(self, level: float = 0.9) -> Any:
        """A column such as "rain=yes" for each state; for a real variable, those of `Moments`."""
        names = [*self.probability, *self.mean]
        return frames.frame(self.rows, [c for name in names for c in self._columns(name, level)])

    def plot(self, name: str, *, level: float = 0.9, ax: Any = None) -> Any:
        """Draw one variable against time: each state's probability, or the mean in a band."""
        if name not in self.probability and name not in self.mean:
            raise InputError(f"{name!r} is not one of {', '.join([*self.probability, *self.mean])}")
        columns, banded = self._columns(name, level), name in self.mean
        if ax is None and not banded:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=(7, 3), layout="constrained")[1]
        ax = plots.over_time(self.rows, columns, None, level if banded else None, None, ax)
        if not banded:
            ax.set(ylim=(-0.03, 1.03), ylabel="probability")
        return ax

    def _columns(self, name: str, level: float) -> frames.Columns:
        if name in self.mean:
            mean, variance = self.rows.flat(self.mean[name]), self.rows.flat(self.variance[name])
            return frames.bands(mean[:, None], variance[:, None, None], [name], level)
        table = self.rows.flat(self.probability[name])
        states = self.labels.get(name, range(table.shape[1]))
        return frames.values(table, [f"{name}={state}" for state in states], "")


@dataclass(frozen=True, eq=False)
class Forecast(Result):
    """The laws after the data of all the variables, and of those that have no children."""

    states: Beliefs
    observations: Beliefs


@dataclass(frozen=True, eq=False)
class Assignment(_ByName):
    """Each variable's value at each step, as `states`. A discrete one has its state's number."""

    states: dict[str, Any]

    def to_frame(self) -> Any:
        """A column for each variable, with the names of its states if they have any."""
        columns = {name: self.rows.flat(values) for name, values in self.states.items()}
        columns |= {name: np.array(own)[columns[name]] for name, own in self.labels.items()}
        return frames.frame(self.rows, [(name, {"": column}) for name, column in columns.items()])


@dataclass(frozen=True, eq=False)
class Explanation(Assignment):
    """The most probable values; if discrete, with the `log_density` of them and the evidence."""

    log_density: Any = None


@dataclass(frozen=True, eq=False)
class Simulation(Assignment):
    """Drawn values. `observations` repeats those of the variables that have no children."""

    observations: Any

    def __getitem__(self, series: int) -> Self:
        rows, own = self.rows[series], {name: part[series] for name, part in self.states.items()}
        return type(self)(own, self.observations[series], rows=rows, labels=self.labels)


def by_name(structure: Structure, values: Array) -> dict[str, Array]:
    """From an array whose last axis is the variable."""
    return {
        name: values[..., v].astype(np.int64 if size else np.float64)
        for v, (name, size) in enumerate(zip(structure.names, structure.sizes, strict=True))
    }
