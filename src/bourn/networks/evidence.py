"""Read what is known of a network's variables, as one row of numbers for each step."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bourn.core import checks, labels
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.discrete import naming, passes
from bourn.networks.structure import Structure


class Observed(NamedTuple):
    """A discrete variable has likelihoods, the largest 1; a real one a value and its variance."""

    table: Array
    rows: Rows
    log_scale: Array  # for each series, what its likelihoods were divided by
    informative: Array  # whether each row has any evidence


def read(structure: Structure, y: Any, steps: int | None = None, ahead: int = 0) -> Observed:
    """`y` is one series or a list of them. Each gets `ahead` more rows, with no evidence."""
    many = isinstance(y, list | tuple)
    steps = None if steps is None else checks.count("steps", steps)
    given = [
        _columns(structure, part, f" of series {i}" * many)
        for i, part in enumerate(y if many else [y])
    ]
    if not given:
        raise InputError("y is an empty list; give a dict of the variables that were observed")
    lengths = [_length(own, steps, f" of series {i}" * many) for i, (own, _) in enumerate(given)]
    starts = frozen(np.cumsum([0, *(length + ahead for length in lengths)]), np.int64)
    index = labels.joined([index for _, index in given]) if steps is None and not ahead else None
    rows = Rows(starts, "ragged" if many else "single", index)
    table = passes.allocate(rows.total, structure.bounds[-1])
    table[...] = np.concatenate(
        [np.ones(size) if size else [np.nan, 0] for size in structure.sizes]
    )
    scale, informative = np.zeros(rows.total), np.zeros(rows.total, bool)
    for name in dict.fromkeys(name for own, _ in given for name in own):
        v = structure.number(name, "y has")
        parts = [
            _entries(structure, v, own[name], int(start))
            for (own, _), start in zip(given, starts, strict=False)
            if name in own
        ]
        for soft in False, True:
            if kind := [part for own in parts for part in own if part[1].ndim == 1 + soft]:
                at, values = map(np.concatenate, zip(*kind, strict=True))
                known = ~np.isnan(
                    values.reshape(len(at), -1)[:, : None if structure.sizes[v] else 1]
                ).all(1)
                at, values = at[known], values[known]
                table[at, structure.span(v)], peaks = _rows(structure, v, values, at, rows)
                scale[at] += peaks
                informative[at] = True
    return Observed(frozen(table), rows, np.add.reduceat(scale, starts[:-1]), informative)


def _columns(structure: Structure, y: Any, which: str) -> tuple[Mapping[Any, Any], Any]:
    y, index = labels.split(y)
    if labels.library(y) and hasattr(y, "columns"):
        own = [name for name in y.columns if name != "step" or name in structure.numbers]
        return {name: y[name] for name in own}, index
    if not isinstance(y, Mapping):
        raise InputError(
            f"y{which} is a {type(y).__name__}; give a dict or a data frame with an entry for each "
            "variable that was observed, or a list of those for many series"
        )
    return y, None


def _length(columns: Mapping[Any, Any], steps: int | None, which: str) -> int:
    lengths, last = {}, 0
    for name, values in columns.items():
        if isinstance(values, Mapping):
            last = max([last, *(1 + checks.count(f"a step of {name}", k, 0) for k in values)])
        elif (
            isinstance(values, str)
            or not hasattr(values, "__len__")
            or getattr(values, "ndim", 1) == 0
        ):
            raise InputError(f"{name}{which} is one value; give a list, or a dict of them by step")
        else:
            lengths[name] = len(values)
    longest = max([last, *lengths.values()])
    if steps is None:
        for name in (name for name, length in lengths.items() if length != longest):
            raise InputError(
                f"{name}{which} has {lengths[name]} steps, but other evidence has {longest}; fill "
                "it out with None, or give steps="
            )
    elif longest > steps:
        raise InputError(f"y{which} has evidence for {longest} steps, but steps is {steps}")
    if not (steps or longest):
        raise InputError(f"y{which} is empty; give steps= to say how long the series is")
    return steps or longest


def _entries(structure: Structure, v: int, values: Any, start: int) -> list[tuple[Array, Array]]:
    """Rows, with their values (rows,) or their soft evidence (rows, width)."""
    name, width = structure.names[v], structure.sizes[v] or 2
    if isinstance(values, Mapping):
        entries = list(values.items())
    elif isinstance(values, list | tuple) and {list, tuple, np.ndarray} & set(map(type, values)):
        entries = list(enumerate(values))
    else:
        entries = []
    groups: list[tuple[Any, Any]] = [(np.arange(len(values)), values)]
    if entries or isinstance(values, Mapping):
        kinds = ([e for e in entries if _is_soft(e[1]) == soft] for soft in (False, True))
        groups = [(np.array([k for k, _ in own]), [x for _, x in own]) for own in kinds if own]
    out = []
    for at, given in groups:
        array = checks.numbers(name, naming.coded(name, given, structure.states.get(name), at))
        if array.shape[1:] not in ((), (width,)):
            soft = (
                "likelihoods" if structure.sizes[v] else "numbers, a value and its error variance"
            )
            raise InputError(
                f"the evidence on {name} has shape {array.shape}; give each step a value, or "
                f"{width} {soft}"
            )
        out.append((start + at, array))
    return [part for part in out if len(part[0])]


def _is_soft(entry: Any) -> bool:
    return isinstance(entry, list | tuple) or np.ndim(entry) > 0


def _rows(structure: Structure, v: int, values: Array, at: Array, rows: Rows) -> tuple[Array, Any]:
    """The entries of the table, and the logarithm of what each row was divided by."""
    size = structure.sizes[v]

    def refuse(wrong: Any, why: str) -> None:
        for k in np.flatnonzero(wrong)[:1]:
            raise InputError(f"{structure.names[v]} is {values[k]} at {rows.where(at[k])}; {why}")

    if not size:
        pairs = values if values.ndim > 1 else np.column_stack([values, np.zeros(len(values))])
        refuse(
            ~np.isfinite(pairs).all(1) | (pairs[:, 1] < 0),
            "it must be finite, with no negative variance",
        )
        return pairs, 0.0
    if values.ndim == 1:
        wrong = (values < 0) | (values >= size) | (values != np.floor(values))
        refuse(wrong, f"its states are 0 to {size - 1}, and None or NaN where it is not known")
        return values[:, None] == np.arange(size), 0.0
    refuse(
        ~((values >= 0) & (values < np.inf)).all(1), "likelihoods must be finite, and not negative"
    )
    peaks = values.max(1, initial=0.0)
    peaks[peaks == 0] = 1.0
    return values / peaks[:, None], np.log(peaks)
