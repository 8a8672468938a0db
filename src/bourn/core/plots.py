"""Results as Matplotlib figures."""

import importlib
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from bourn.core import checks, frames, labels
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.series import Rows

_MOST_PANELS, _MOST_SERIES, _ELLIPSES = 12, 200, 24
_DOTS = {"linestyle": "", "marker": ".", "markersize": 4, "color": "0.35", "zorder": 1.5}


def over_time(
    rows: Rows,
    columns: frames.Columns,
    components: int | Sequence[int] | None,
    level: float | None,
    observations: Any,
    ax: Any,
) -> Any:
    """A panel for each component; or, given one `ax`, all of them on that."""
    chosen = _choose(range(len(columns)) if components is None else components, len(columns))
    if ax is None:
        if len(chosen) > _MOST_PANELS:
            raise InputError(f"there are {len(chosen)} components; choose up to {_MOST_PANELS}")
        size = 7.0, 1.2 + 1.8 * len(chosen)
        ax = _pyplot().subplots(len(chosen), sharex=True, figsize=size, layout="constrained")[1]
    panels = list(np.ravel(ax)) * (len(chosen) if np.size(ax) == 1 else 1)
    if len(panels) != len(chosen):
        raise InputError(f"ax has {len(panels)} axes, but there are {len(chosen)} components")
    if not all(hasattr(panel, "fill_between") for panel in panels):
        raise InputError("ax must be Matplotlib axes")
    (when, title), seen = _abscissa(rows), _read_observations(rows, observations)
    seen_at = when if observations is None else _place(rows, observations, len(seen))
    lines = []
    for i, (panel, component) in enumerate(zip(panels, chosen, strict=True)):
        name, own = _text(columns[component][0]), columns[component][1]
        for span in _spans(rows):
            (line,) = panel.plot(when[span], own[""][span], linewidth=1.3)
            lines.append(line)
            if level is not None:
                low, high = own["_low"][span], own["_high"][span]
                colour = line.get_color()
                panel.fill_between(when[span], low, high, color=colour, alpha=0.2, linewidth=0)
        if i < seen.shape[1]:
            panel.plot(seen_at, seen[:, i], **_DOTS)
        if len(set(panels)) == len(panels):
            panel.set_ylabel(name if level is None else f"{name}, {100 * level:g}% band")
    if len(set(panels)) < len(panels) and len(rows) == 1:
        panels[0].legend(lines, [_text(columns[i][0]) for i in chosen])
    panels[-1].set_xlabel(_text(title))
    if when.dtype.kind == "M":
        axis, dates = panels[-1].xaxis, importlib.import_module("matplotlib.dates")
        axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))
    return ax


def in_plane(
    rows: Rows,
    mean: Array,
    cov: Array,
    components: tuple[int, int],
    names: Sequence[str] | None,
    level: float,
    observations: Any,
    ax: Any,
) -> Any:
    from matplotlib.patches import Ellipse

    pair = _choose(components, mean.shape[1])
    if len(pair) != 2:
        raise InputError("a path needs two components, such as (0, 1)")
    names = frames.read_names(names, mean.shape[1], "x")
    reach, seen = math.sqrt(-2 * math.log1p(-checks.level(level))), None
    if observations is not None and (seen := _read_observations(rows, observations)).shape[1] < 2:
        raise InputError("observations needs two columns to be drawn in a plane")
    cov = cov[:, pair][:, :, pair]
    known = np.asarray(np.isfinite(cov).all(axis=(1, 2)))
    mean = np.where(known[:, None], mean[:, pair], np.nan)
    ax = _pyplot().subplots(layout="constrained")[1] if ax is None else ax
    for span in _spans(rows):
        (line,) = ax.plot(*mean[span].T, linewidth=1.3)
        for k in np.unique(np.linspace(span.start, span.stop - 1, _ELLIPSES).round().astype(int)):
            if known[k]:
                variances, axes = np.linalg.eigh(cov[k])
                width, height = 2 * reach * np.sqrt(variances.clip(0))
                angle = math.degrees(math.atan2(axes[1, 0], axes[0, 0]))
                look = {"facecolor": (line.get_color(), 0.06), "edgecolor": (line.get_color(), 0.4)}
                ax.add_patch(Ellipse(tuple(mean[k]), width, height, angle=angle, lw=0.6, **look))
    if seen is not None:
        ax.plot(*seen.T[:2], **_DOTS)
    ax.set(xlabel=_text(names[pair[0]]), ylabel=_text(names[pair[1]]))
    ax.set_aspect("equal", adjustable="datalim")
    return ax


def _text(name: str) -> str:
    """Or Matplotlib would read what lies between dollar signs as a formula."""
    return name.replace("$", r"\$")


def _pyplot() -> Any:
    return importlib.import_module("matplotlib.pyplot")


def _choose(components: Any, size: int) -> list[int]:
    try:
        listed = components if np.iterable(components) else [components]
        if chosen := [range(size)[operator.index(i)] for i in listed]:
            return chosen
    except (TypeError, IndexError):
        pass
    raise InputError(f"components is {components!r}; give numbers from 0 to {size - 1}")


def _spans(rows: Rows) -> list[slice]:
    if len(rows) > _MOST_SERIES:
        raise InputError(f"there are {len(rows)} series; plot one of them, as result[0].plot()")
    return [slice(*ends) for ends in zip(rows.starts[:-1], rows.starts[1:], strict=True)]


def _abscissa(rows: Rows) -> tuple[Array, str]:
    """Each row's place along the axis, and the axis's title. Dates with a zone are shown in UTC."""
    index, title = rows.labels, "time" if rows.timed else "step"
    if index is None:
        return rows.steps(), title
    if not isinstance(index, np.ndarray):
        title = str(index.name or ("time" if labels.are_times(index) else title))
        index = index.to_timestamp() if hasattr(index, "to_timestamp") else index
    if getattr(index.dtype, "tz", None) or getattr(index.dtype, "time_zone", None):
        title += ", UTC"
        index = index.tz_convert(None) if hasattr(index, "tz_convert") else index
    when = np.asarray(index)
    if when.dtype.kind == "m":
        return when / np.timedelta64(1, "s"), f"{title}, s"
    return (when, title) if when.dtype.kind in "iufM" else (rows.steps(), "step")


def _place(rows: Rows, observations: Any, count: int) -> Array:
    """Where the observations go: by their own index, else by step, else beside the rows."""
    when, index = _abscissa(rows)[0], labels.split(observations)[1]
    if index is not None and rows.form == "single" and (labels.are_times(index) or not rows.timed):
        own = _abscissa(Rows(np.array([0, count]), "single", index))[0]
        if labels.library(rows.labels) and (own.dtype.kind == "M") == (when.dtype.kind == "M"):
            return own
    if rows.form == "single" and not rows.timed and not labels.library(rows.labels):
        return np.arange(count)
    if count != rows.total:
        raise InputError(
            f"observations has {count} rows and the result {rows.total}; give it a time index"
        )
    return when


def _read_observations(rows: Rows, observations: Any) -> Array:
    if observations is None:
        return np.empty((0, 0))
    if rows.form == "single":
        seen = checks.numbers("observations", labels.split(observations)[0])
    else:
        seen = rows.flat(observations)
    if not 0 < seen.ndim < 3 or not len(seen):
        raise InputError(f"observations has shape {seen.shape}; give a row for each step")
    return seen.reshape(len(seen), -1)
