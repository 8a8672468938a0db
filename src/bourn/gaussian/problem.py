"""A model together with the data of one call, checked and laid out in rows."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.batch import Batch
from bourn.core.cards import Card
from bourn.core.clock import Clock, stamps
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.gaussian.kernels.flow import Flow
from bourn.gaussian.kernels.plan import Data, System
from bourn.gaussian.matrices import Matrices

_NO_VALUES, _NO_CONTROLS, _NO_SCALES = (frozen(np.empty(s)) for s in (0, (0, 0), (0, 2)))
_NO_COVARIANCES = frozen(np.empty((0, 1, 1)))


@dataclass(frozen=True, eq=False)
class Problem:
    model: Matrices
    rows: Rows
    y: Array
    times: Array | None = None
    clock: Clock | None = None
    controls: Array | None = None
    observation_cov: Array | None = None  # (rows,), (rows, m) or (rows, m, m)
    scales: Array | None = None  # as in Data
    intensities: Array | None = None  # as in Data; a series' last one holds after its end
    most_channels: int | None = None  # must divide the model's channels
    sensors: Array | None = None  # (rows, k): what a nonlinear sensor is told, such as its place
    card: Card | None = None  # on which destinations are scored, or particles moved

    def replace(self, **changes: Any) -> "Problem":
        return dataclasses.replace(self, **changes)

    @functools.cached_property
    def channels(self) -> int:
        """The model's channels, if they all have the same gaps and noise; else 1."""
        c = self.most_channels or self.model.channels
        if c == 1 or (self.observation_cov is not None and self.observation_cov.ndim > 1):
            return 1

        def uneven(rows: slice) -> Array:
            missing = np.isnan(self.y[rows]).reshape(-1, c)
            return np.array([(missing[:, a] != missing[:, 0]).any() for a in range(1, c)])

        return c if checks.first_row(len(self.y), uneven) is None else 1

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The states and observed components of a channel, and the number of channels."""
        return self.model.n // self.channels, self.model.m // self.channels, self.channels

    @property
    def for_kernels(self) -> tuple[System, Flow | None, Data]:
        return *self.model.for_kernels(self.channels), self.data

    @functools.cached_property
    def data(self) -> Data:
        (_, m, c), cov = self.sizes, self.observation_cov
        if cov is not None and cov.ndim < 3:
            cov = np.broadcast_to(cov.reshape(len(cov), 1, -1), (len(cov), 1, m))
        return Data(
            frozen(self.y.reshape(-1, m, c)),
            self.rows.starts,
            _NO_VALUES if self.times is None else frozen(self.times),
            _NO_CONTROLS if self.controls is None else frozen(self.controls),
            _NO_COVARIANCES if cov is None else frozen(cov),
            _NO_SCALES if self.scales is None else frozen(self.scales),
            _NO_VALUES if self.intensities is None else frozen(self.intensities),
        )

    def sensor_covs(self) -> Array:
        """The sensor's covariance at each row, or one for them all."""
        own, given = self.model.observation_cov, self.observation_cov
        if given is None:
            return own[self.rows.steps()] if len(own) > 1 else own
        return given if given.ndim == 3 else given.reshape(len(given), 1, -1) * np.eye(self.model.m)

    @property
    def moments(self) -> Array:
        """When each row is: its time, or in discrete time its step."""
        return self.rows.steps() if self.times is None else self.times

    def queries(self, name: str, values: Any) -> tuple[Array, Rows]:
        """Further times for each series, on the problem's clock."""
        if self.clock is None:
            raise InputError(f"{name}= is for continuous time; this model counts steps")
        if not np.iterable(values):
            values = [values]
        flat, lengths = self.rows.flatten(name, values, [()], stamps)
        if not lengths.any():
            raise InputError(f"{name} is empty; give at least one time")
        form = self.rows.form
        if form != "single":
            uneven = isinstance(values, Batch) or (lengths != lengths[0]).any()
            form = "ragged" if uneven else "stack"
        asked = self.rows.resized(lengths, form).labelled(values, flat, self.rows.labels)
        return self.clock.read(name, flat), asked

    def next_steps(self, steps: Any) -> tuple[Array, Rows]:
        """`queries` in discrete time: the steps that follow each series."""
        rows, steps = self.rows, checks.count("steps", steps)
        form = "single" if rows.form == "single" else "stack"
        asked = rows.continued(rows.lengths, rows.lengths + steps, form)
        return (rows.lengths[:, None] + np.arange(steps)).ravel(), asked

    def require_from(self, name: str, at: Array, asked: Rows, rows: Array, what: str) -> None:
        """Refuse a time that comes before its series' entry in `rows`."""
        early = at < np.repeat(self.moments[rows], asked.lengths)
        if early.any():
            place = asked.where(int(early.argmax())).replace("step", "entry")
            raise InputError(f"{name} is before {what} at {place}")

    def with_rows(self, at: Array, asked: Rows) -> tuple["Problem", Array]:
        """The problem with unobserved rows at the times `at`, and where those rows are.

        A new row comes after an observation at the same time.
        """
        old = self.rows.total
        moments = np.concatenate([self.moments, at])
        order = np.lexsort((moments, np.concatenate([self.rows.owners(), asked.owners()])))
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        is_old = order < old
        previous = np.cumsum(is_old) - 1
        ends = np.repeat(self.rows.lasts, self.rows.lengths + asked.lengths)
        following = np.minimum(previous + ~is_old, ends)

        if self.controls is not None and np.isnan(self.controls[previous[~is_old]]).any():
            raise InputError("controls needs a row for the last time too, to hold from then on")

        def held(values: Array | None, source: Array) -> Array | None:
            return None if values is None else values[source]

        scales = held(self.scales, following)
        if scales is not None:  # a step's scale covers all its parts, and nothing after the end
            scales[~is_old & (previous == ends)] = 1.0
        wider = self.replace(
            rows=self.rows.resized(self.rows.lengths + asked.lengths),
            y=np.where(is_old[:, None], self.y[previous], np.nan),
            times=None if self.times is None else moments[order],
            controls=held(self.controls, previous),
            observation_cov=held(self.observation_cov, previous),
            sensors=held(self.sensors, previous),
            scales=scales,
            intensities=held(self.intensities, following),
        )
        return wider, places[old:]


def pose(
    model: Matrices,
    y: Array,
    rows: Rows,
    times: Any = None,
    controls: Any = None,
    observation_cov: Any = None,
) -> Problem:
    """Check what goes with the observations."""
    moments, clock, rows = rows.times(times) if model.continuous else (None, None, rows)
    if observation_cov is not None:
        shapes: list[tuple[int, ...]] = [(), (model.m,), (model.m, model.m)]
        observation_cov = rows.align("observation_cov", observation_cov, shapes)
    controls = read_controls(model, rows, controls)
    return Problem(model, rows, y, moments, clock, controls, observation_cov)


def read_controls(model: Matrices, rows: Rows, controls: Any) -> Array | None:
    """A control for each row. The last of a series acts only after it, and may be left out."""
    inputs = model.control.shape[-1]
    if controls is None and inputs:
        raise InputError("the model has a control matrix, so it needs controls=")
    if controls is None:
        return None
    if not inputs:
        raise InputError("controls were given, but the model has no control matrix")
    shapes: list[tuple[int, ...]] = [(inputs,), ()] if inputs == 1 else [(inputs,)]
    flat, lengths = rows.flatten("controls", controls, shapes)
    short = rows.lengths - lengths
    rows.require("controls", lengths, (short != 0) & (short != 1), " or one fewer")
    flat = flat.reshape(-1, inputs)
    row = checks.first_row(len(flat), lambda part: ~np.isfinite(flat[part]))
    if row is not None:
        raise InputError(f"controls are not finite at {rows.resized(lengths).where(row)}")
    return np.insert(flat, np.cumsum(lengths)[short == 1], np.nan, axis=0) if short.any() else flat


def split_controls(model: Matrices, rows: Rows, steps: int, controls: Any) -> tuple[Any, Any]:
    """For a forecast of that many steps: the controls of the data, and the flat ones of it all."""
    whole = rows.resized(rows.lengths + steps)
    if (future := read_controls(model, whole, controls)) is None:
        return None, None
    is_past = np.arange(whole.total) < np.repeat(whole.starts[1:] - steps, whole.lengths)
    return rows.per_row(future[is_past]), future
