"""What rows are called: a pandas index, a Polars series, an array of times, or None for steps.

Neither library is imported here unless the caller's data came from it.
"""

import sys
from typing import Any

import numpy as np

from bourn.core.arrays import Array


def library(values: Any) -> str:
    """The package that `values` comes from, such as "pandas"."""
    if values is None or isinstance(values, np.ndarray):
        return ""
    own = (cls.__module__.partition(".")[0] for cls in type(values).__mro__)
    return next((name for name in own if name in ("pandas", "polars")), "")


def split(y: Any) -> tuple[Any, Any]:
    """The values of a frame, and its index. In Polars that is the one column of dates, if any."""
    source = library(y)
    if source == "pandas" and hasattr(y, "index"):
        return y, y.index
    if source == "polars" and hasattr(y, "schema"):
        dated = [name for name, kind in y.collect_schema().items() if kind.is_temporal()]
        if len(dated) == 1:
            return y.drop(dated), y[dated[0]]
    return y, None


def joined(indexes: list[Any]) -> Any:
    """The labels of several series end to end, if they are all of one kind."""
    first = indexes[0]
    if not all(library(index) == library(first) != "" for index in indexes):
        return None
    if any(index.dtype != first.dtype for index in indexes):
        return None
    if library(first) == "pandas":
        return first.append(indexes[1:])
    return sys.modules["polars"].concat(indexes)


def are_times(labels: Any) -> bool:
    if library(labels) == "pandas":
        return bool(labels.dtype.kind in "mM")
    return labels is not None


def of_times(given: Any, times: Array, model: Any) -> Any:
    """Labels for `times`, which were read from `given`, in the manner of the labels `model`."""
    if library(given) == "pandas" and given.ndim == 1 and len(given) == len(times):
        return sys.modules["pandas"].Index(given)
    if library(given) == "polars" and given.shape == times.shape:
        return given.clone()
    dated = times.dtype.kind == "M"
    if library(model) == "pandas":
        name = model.name if are_times(model) else None
        index = sys.modules["pandas"].Index(times, name=name or "time", copy=True)
        zone = getattr(model, "tz", None)
        return index.tz_localize("UTC").tz_convert(zone) if dated and zone else index
    if library(model) == "polars":
        series = as_polars(model.name, times.copy())
        zone = getattr(model.dtype, "time_zone", None)
        if dated and zone:
            return series.cast(sys.modules["polars"].Datetime).dt.convert_time_zone(zone)
        return series
    return times


def as_polars(name: str, times: Array) -> Any:
    import polars as pl

    if times.dtype.kind == "M" and np.datetime_data(times.dtype)[0] in ("W", "h", "m", "s"):
        times = times.astype("datetime64[ms]")  # Polars does not have those units
    return pl.Series(name, times)


def continued(labels: Any, length: int, first: int, stop: int) -> Any:
    """Those of steps `first` to `stop` of a series of `length`; if they are uneven, the steps."""
    steps = np.arange(first, stop)
    if library(labels) == "pandas":
        pandas = sys.modules["pandas"]
        period = getattr(labels, "freq", None)
        if period is None and isinstance(labels, pandas.DatetimeIndex):
            period = pandas.DatetimeIndex(labels, freq="infer").freq
        if period is not None and isinstance(labels, pandas.PeriodIndex):
            later = pandas.period_range(labels[-1], periods=stop - length + 1)[1:]
            return labels.append(later).rename(labels.name)[first:]
        if period is not None and isinstance(labels, pandas.DatetimeIndex):
            return pandas.date_range(labels[0], periods=stop, freq=period, name=labels.name)[first:]
        if labels.dtype.kind in "iufmM" and (gap := _even_gap(labels.to_series())) is not None:
            gap = int(gap) if labels.dtype.kind in "iu" else gap
            return pandas.Index(labels[0] + gap * pandas.Index(steps), name=labels.name)
        return pandas.Index(steps, name="step")
    if library(labels) == "polars" and _even_gap(labels) is not None:
        start, gap = labels.to_physical()[0], labels.to_physical().diff()[1]
        return as_polars(labels.name, start + gap * steps).cast(labels.dtype)
    return as_polars("step", steps) if library(labels) else steps


def _even_gap(column: Any) -> Any:
    gaps = column.diff()[1:].unique()
    return gaps[0] if len(gaps) == 1 else None
