"""The three forms of data (one series, a stack of equal ones, a Batch) as one run of rows."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bourn.core import checks, labels
from bourn.core.arrays import Array, frozen
from bourn.core.batch import Batch
from bourn.core.clock import Clock, stamps
from bourn.core.errors import InputError


@dataclass(frozen=True)
class Rows:
    """How rows divide into series, and the form in which answers go back."""

    starts: Array
    form: Literal["single", "stack", "ragged"]
    labels: Any = None  # one for each row; see `bourn.core.labels`
    timed: bool = False  # whether those are times, and not steps

    @property
    def lengths(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    @property
    def lasts(self) -> Array:
        """The last row of each series."""
        return self.starts[1:] - 1

    @property
    def total(self) -> int:
        return int(self.starts[-1])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, series: int) -> "Rows":
        if self.form == "single":
            raise InputError("this is the result for one series; index its fields instead")
        if not isinstance(series, int | np.integer):
            raise InputError(f"a result is indexed by the number of one series, not by {series!r}")
        i = range(len(self))[series]
        first, stop = self.starts[i : i + 2].tolist()
        own = None if self.labels is None else self.labels[first:stop]
        return Rows(frozen([0, stop - first], np.int64), "single", own, self.timed)

    def labelled(self, given: Any, times: Array, model: Any) -> "Rows":
        """With `times` as the labels; see `labels.of_times`."""
        return Rows(self.starts, self.form, labels.of_times(given, times, model), True)

    def continued(self, first: Array, stop: Array, form: Any = None) -> "Rows":
        """Steps `first` to `stop` of each series, which may go on beyond its end."""
        rows = self.resized(stop - first, form)
        if self.form == "single":
            own = labels.continued(self.labels, self.total, int(first[0]), int(stop[0]))
        else:
            own = rows.steps() + np.repeat(first, rows.lengths)
        return dataclasses.replace(rows, labels=own)

    def detached(self) -> "Rows":
        """With labels that the caller cannot go on to change."""
        if isinstance(self.labels, np.ndarray):
            return dataclasses.replace(self, labels=self.labels.copy())
        return self

    def owners(self) -> Array:
        """The series of each row."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def steps(self) -> Array:
        """The place of each row in its series."""
        return np.asarray(np.arange(self.total) - np.repeat(self.starts[:-1], self.lengths))

    def resized(self, lengths: Array, form: Any = None) -> "Rows":
        return Rows(frozen(np.concatenate([[0], np.cumsum(lengths)]), np.int64), form or self.form)

    def where_true(self, keep: Array) -> "Rows":
        """The rows that a mask keeps. A series may be left with none."""
        return self.resized(np.bincount(self.owners()[keep], minlength=len(self)))

    def where(self, row: int) -> str:
        """A row, in words for a message."""
        series = int(np.searchsorted(self.starts, row, side="right")) - 1
        step = f"step {row - self.starts[series]}"
        return step if self.form == "single" else f"{step} of series {series}"

    def per_row(self, flat: Array) -> Any:
        """An answer with an entry for each row, in the form of the data."""
        if self.form == "ragged":
            batch = Batch.__new__(Batch)
            batch.values, batch.offsets = flat, self.starts
            return batch
        return flat if self.form == "single" else flat.reshape(len(self), -1, *flat.shape[1:])

    def per_draw(self, draws: Array) -> Any:
        """(draws, rows, n) as (draws, steps, n) for one series. For many, entry i is series i's."""
        if self.form == "ragged":
            return np.split(draws, self.starts[1:-1], axis=1)
        if self.form == "stack":
            return draws.reshape(len(draws), len(self), -1, draws.shape[-1]).swapaxes(0, 1)
        return draws

    def flat(self, values: Any) -> Array:
        """The inverse of `per_row`."""
        if isinstance(values, Batch):
            return values.values
        array = np.asarray(values)
        return array if self.form == "single" else array.reshape(-1, *array.shape[2:])

    def per_series(self, values: Array) -> Any:
        return float(values[0]) if self.form == "single" else values

    def align(
        self,
        name: str,
        values: Any,
        shapes: list[tuple[int, ...]],
        read: Callable[[str, Any], Array] = checks.numbers,
    ) -> Array:
        """Flatten what has an entry, of one of `shapes`, for each row. A stack may share one."""
        flat, lengths = self.flatten(name, values, shapes, read)
        self.require(name, lengths, lengths != self.lengths)
        return flat

    def require(self, name: str, lengths: Array, wrong: Array, also: str = "") -> None:
        if wrong.any():
            i = int(wrong.argmax())
            which = "" if self.form == "single" else f" in series {i}"
            raise InputError(
                f"{name} has {lengths[i]} rows{which}; it must have {self.lengths[i]}{also}"
            )

    def flatten(
        self,
        name: str,
        values: Any,
        shapes: list[tuple[int, ...]],
        read: Callable[[str, Any], Array] = checks.numbers,
    ) -> tuple[Array, Array]:
        """Rows of one of `shapes` for each series, however many, and those lengths."""
        listed = isinstance(values, list | tuple) and len(values) and np.ndim(values[0]) > 0
        if self.form == "ragged" and listed:
            values = Batch(values)
        if isinstance(values, Batch):
            flat, lengths = read(name, values.values), values.lengths
        else:
            flat = read(name, values)
            each_its_own = self.form != "single" and flat.ndim > 1 and len(flat) == len(self)
            if each_its_own and flat.shape[2:] in shapes:
                rows = flat.reshape(len(self) * flat.shape[1], *flat.shape[2:])
                return rows, np.full(len(self), flat.shape[1])
            lengths = np.full(len(self), len(flat) if flat.ndim else 0)
            if flat.ndim and flat.shape[1:] in shapes and len(self) > 1:
                flat = np.concatenate([flat] * len(self))
        if len(lengths) != len(self):
            raise InputError(f"{name} has {len(lengths)} series, but y has {len(self)}")
        if flat.ndim == 0 or flat.shape[1:] not in shapes:
            lead = ("steps",) if self.form == "single" else ("series", "steps")
            forms = " or ".join(dict.fromkeys(str((*lead, *s)).replace("'", "") for s in shapes))
            raise InputError(f"{name} has shape {np.shape(values)}; it must have shape {forms}")
        return flat, lengths

    def times(self, values: Any) -> tuple[Array, Clock, "Rows"]:
        """A time for each row, which never goes back within a series; and the rows, so labelled."""
        if values is None and labels.are_times(self.labels):
            values = self.labels
            if self.form != "single":
                values = Batch.from_flat(values, self.starts)
        if values is None:
            raise InputError("a continuous-time model needs times=, one for each row of y")
        given = self.align("times", values, [()], stamps)
        clock = Clock.starting(given)
        times = clock.read("times", given)

        def goes_back(rows: slice) -> Array:
            back = times[1:][rows] < times[:-1][rows]
            first, last = np.searchsorted(self.starts, [rows.start + 1, rows.stop + 1])
            back[self.starts[first:last] - 1 - rows.start] = False
            return back

        row = checks.first_row(len(times) - 1, goes_back)
        if row is not None:
            raise InputError(f"times go back at {self.where(row + 1)}; sort the rows by time")
        if labels.are_times(self.labels) and not labels.library(values):
            return frozen(times), clock, self
        return frozen(times), clock, self.labelled(values, given, self.labels)


def observations(y: Any, size: int, *, raw: bool = False) -> tuple[Array, Rows]:
    """`y` as rows of `size` components, with NaN where one is missing.

    If `raw`, an array of real numbers keeps its type and its strides, and may hold infinities.
    """

    def read(values: Any) -> Array:
        keep = raw and type(values) in (np.ndarray, np.memmap) and values.dtype.kind in "biuf"
        return np.asarray(values) if keep else checks.numbers("y", values)

    if isinstance(y, Batch):
        flat, rows = read(y.values), Rows(y.offsets, "ragged", y.labels)
        shape = y[0].shape
    else:
        if isinstance(y, list | tuple) and len({len(p) for p in y if np.ndim(p) > 1}) > 1:
            raise InputError("y holds series of different lengths; pass bourn.Batch(y)")
        y, index = labels.split(y)
        flat = read(y)
        shape, series = flat.shape, len(flat) if flat.ndim == 3 else 1
        form: Literal["stack", "single"] = "stack" if flat.ndim == 3 else "single"
        if flat.ndim == 3:
            flat = flat.reshape(shape[0] * shape[1], shape[2])
        length = len(flat) // max(series, 1) if flat.ndim else 0
        rows = Rows(frozen(np.arange(series + 1) * length, np.int64), form, index)
    if flat.ndim == 1 and size == 1:
        flat = flat[:, None]
    if flat.shape[1:] != (size,):
        raise InputError(
            f"y has shape {shape}; the model observes {size} component{'s' * (size > 1)}, so a "
            f"series must have shape (steps, {size}) and many (series, steps, {size})"
        )
    if len(flat) == 0 or not rows.lengths.all():
        which = "y" if len(flat) == 0 else f"series {rows.lengths.argmin()} of y"
        raise InputError(f"{which} is empty; use a row of NaN for a step with no observation")
    if raw:
        return flat, rows
    row = checks.first_row(len(flat), lambda part: np.isinf(flat[part]))
    if row is not None:
        raise InputError(f"y is infinite at {rows.where(row)}; mark a missing value with NaN")
    return frozen(flat), rows


def unobserved(steps: Any, size: int, series: int | None = None) -> Array:
    """Data with nothing in it: one series of that many steps, or a stack of them."""
    lead = () if series is None else (checks.count("series", series),)
    return np.full((*lead, checks.count("steps", steps), size), np.nan)


def unobserved_at(times: Any, size: int, series: int | None = None) -> Any:
    """The same, shaped like `times`."""
    if isinstance(times, Batch):
        return Batch.from_flat(unobserved(len(times.values), size), times.offsets)
    shape = stamps("times", times).shape
    if len(shape) not in (1, 2) or 0 in shape:
        raise InputError("times must list the times to draw at, such as numpy.arange(100)")
    return unobserved(shape[-1], size, shape[0] if series is None and len(shape) == 2 else series)
