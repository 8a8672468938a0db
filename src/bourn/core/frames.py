"""Results as data frames."""

import statistics
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from bourn.core import checks, labels
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.series import Rows

Columns: TypeAlias = list[tuple[str, dict[str, Array]]]
"""For each component, its name and its columns by their suffixes."""


def read_names(names: Sequence[str] | None, size: int, letter: str) -> Sequence[str]:
    if names is None:
        return [f"{letter}{i}" for i in range(size)]
    names = (
        [str(n) for n in names]
        if np.iterable(names) and not isinstance(names, str)
        else [str(names)]
    )
    if len(names) != size:
        raise InputError(f"names has {len(names)} entries, but there are {size} components")
    return names


def values(flat: Array, names: Sequence[str] | None, letter: str) -> Columns:
    named = read_names(names, flat.shape[1], letter)
    return [(name, {"": column}) for name, column in zip(named, flat.T, strict=True)]


def bands(mean: Array, cov: Array, names: Sequence[str] | None, level: float) -> Columns:
    """A component of infinite variance has no mean, and gets NaN."""
    reach = statistics.NormalDist().inv_cdf(0.5 + checks.level(level) / 2)
    sd = np.sqrt(np.einsum("kii->ki", cov))
    columns = values(np.where(np.isinf(sd), np.nan, mean), names, "x")
    for (_, own), centre, spread in zip(columns, mean.T, sd.T, strict=True):
        own.update(_sd=spread, _low=centre - reach * spread, _high=centre + reach * spread)
    return columns


def frame(rows: Rows, columns: Columns) -> Any:
    """A frame with the rows' labels, and for a batch the number of each row's series."""
    pairs = [(name + suffix, column) for name, own in columns for suffix, column in own.items()]
    index = rows.steps() if rows.labels is None else rows.labels
    if isinstance(index, np.ndarray):
        index = labels.as_polars("time" if rows.timed else "step", index)
    if labels.library(index) == "polars":
        pairs.insert(0, (index.name or "time", index))
    if rows.form != "single":
        pairs.insert(0, ("series", rows.owners()))
    if len(data := dict(pairs)) < len(pairs):
        raise InputError(f"two columns would have one name, in {[name for name, _ in pairs]}")
    return (
        sys.modules["pandas"].DataFrame(data, index=index)
        if labels.library(index) == "pandas"
        else sys.modules["polars"].DataFrame(data)
    )
