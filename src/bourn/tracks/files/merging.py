"""The fixes of several files as those of one."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.tracks.files import names
from bourn.tracks.files.fixes import Fixes
from bourn.tracks.files.reported import Reported
from bourn.tracks.tables import is_coded, is_text, plain


class Union(NamedTuple):
    """What the files come to together."""

    blank: Fixes  # with all the ids and columns, and no rows
    files: int
    sources: dict[str, str]  # for each thing that is reported, the plain name of its column
    keys: list[str]  # of the other columns


def merged(parts: list[Fixes], *, one_track: bool) -> Fixes:
    if len(parts) == 1:
        return parts[0]
    union, places = unite(parts, [len(part.times) for part in parts], one_track=one_track)
    parts = [conformed(part, union, k, places[k]) for k, part in enumerate(parts)]

    def joined(field: str) -> Any:
        arrays = [getattr(part, field) for part in parts]
        return None if arrays[0] is None else np.concatenate(arrays)

    reported = {
        kind: own._replace(values=np.concatenate([part.reported[kind].values for part in parts]))
        for kind, own in union.blank.reported.items()
    }
    return union.blank._replace(
        **{field: joined(field) for field in ("owners", "points", "pieces")},
        times=pl.concat([part.times for part in parts], rechunk=True),
        reported=reported,
        others=pl.concat([part.others for part in parts]),
    )


def unite(parts: list[Fixes], sizes: list[int], *, one_track: bool) -> tuple[Union, list[Array]]:
    """Of files with so many rows, which are not needed; and the track of each file's ids."""
    first = parts[0]
    for part in parts:
        if part.geographic != first.geographic:
            raise InputError(
                f"of {first.name} and {part.name}, one has lat and lon and the other x and y; "
                "read them apart"
            )
        if part.times.dtype != first.times.dtype:
            raise InputError(
                f"of {first.name} and {part.name}, one has dates and the other plain seconds; "
                "say what the numbers count with --time-unit"
            )
    ids, places = None, [np.zeros(1, np.uint32)] * len(parts)
    if len(parts) == 1 and first.ids is not None:
        ids, places = first.ids, [np.arange(len(first.ids), dtype=np.uint32)]
    elif len(parts) > 1 and not one_track:
        ids, places = _ids(parts)
    (sources, reported), others = _reported(parts, sizes), _others(parts)
    layouts = dict.fromkeys(", ".join(part.columns) for part in parts)
    blank = first.blank()._replace(
        ids=ids,
        reported=reported,
        pieces=np.empty(0, int) if any(part.pieces is not None for part in parts) else None,
        others=pl.DataFrame(list(others.values())),
        is_text=all(part.is_text for part in parts),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
    )
    if len(parts) > 1:
        name = f"{first.name} and the other files"
        blank = blank._replace(name=name, columns=[" or ".join(layouts)])
    return Union(blank, len(parts), sources, list(others)), places


def conformed(part: Fixes, union: Union, file: int, places: Array) -> Fixes:
    """Rows of one of the files, with the columns of them all. `places` has each id's track."""
    blank, count, own = union.blank, len(part.times), _by_key(part.others)
    pieces = None if blank.pieces is None else np.zeros(count, int)
    if part.pieces is not None:
        pieces = (part.pieces + 1) * union.files + file
    reported = {}
    for kind, source in union.sources.items():
        found = _usable(part, kind, source)
        reported[kind] = found or Reported("", np.full(count, np.nan, np.float32))
    others = [
        _as(own[key], column) if key in own else column.clear(count)
        for key, column in zip(union.keys, blank.others, strict=True)
    ]
    owners = places.repeat(count) if part.owners is None else places[part.owners]
    return part._replace(
        owners=owners, reported=reported, pieces=pieces, others=pl.DataFrame(others)
    )


def _ids(parts: list[Fixes]) -> tuple[pl.Series, list[Array]]:
    """An id is one track in every file. A file with none is a track, named after the file."""
    stems = names.unique([Path(part.name).stem for part in parts])
    lists = [pl.Series([s]) if p.ids is None else p.ids for p, s in zip(parts, stems, strict=True)]
    if len({ids.dtype for ids in lists}) > 1:
        lists = [ids.cast(pl.String) for ids in lists]
    if any(part.own_ids or part.ids is None for part in parts):
        counts = Counter(pl.concat(lists))
        for k, (part, stem) in enumerate(zip(parts, stems, strict=True)):
            if part.own_ids or part.ids is None:  # such as "Morning Run", in a file for each day
                lists[k] = pl.Series([f"{stem}: {n}" if counts[n] > 1 else n for n in lists[k]])
    ids, numbers = numbered(pl.concat(lists))
    return ids, np.split(numbers, np.cumsum([len(own) for own in lists])[:-1])


def numbered(values: pl.Series) -> tuple[pl.Series, Array]:
    """Each of them once, in the order in which they appear; and the place of each among those."""
    rows = values.to_frame("id").with_row_index()
    firsts = rows.select(pl.col("index").first().over("id")).to_series().to_numpy()
    new = firsts == np.arange(len(firsts))
    return values.filter(new), (np.cumsum(new, dtype=np.uint32) - 1)[firsts]


def _reported(parts: list[Fixes], sizes: list[int]) -> tuple[dict[str, str], dict[str, Reported]]:
    """Columns of different names may be in different units, so only the commonest is taken."""
    sources, found = {}, {}
    for kind in dict.fromkeys(kind for part in parts for kind in part.reported):
        counts: Counter[str] = Counter()
        for part, size in zip(parts, sizes, strict=True):
            if kind in part.reported:
                counts[plain(part.reported[kind].column)] += size
        sources[kind] = counts.most_common(1)[0][0]
        usable = filter(None, (_usable(part, kind, sources[kind]) for part in parts))
        label = " or ".join(dict.fromkeys(own.column for own in usable))
        found[kind] = Reported(label, np.empty(0))
    return sources, found


def _usable(part: Fixes, kind: str, source: str) -> Reported | None:
    own = part.reported.get(kind)
    return own if own and (kind == "course" or plain(own.column) == source) else None


def _by_key(others: pl.DataFrame) -> dict[str, pl.Series]:
    return dict(zip(names.unique([c.lower() for c in others.columns]), others, strict=True))


def _others(parts: list[Fixes]) -> dict[str, pl.Series]:
    """Columns are matched by name, in any letter case. One of several types becomes text."""
    owns, columns = [_by_key(part.others) for part in parts], {}
    for key in dict.fromkeys(key for own in owns for key in own):
        found = [own[key] for own in owns if key in own]
        kinds = {column.dtype for column in found}
        kind: pl.DataType = found[0].dtype if len(kinds) == 1 else pl.String()
        if len(parts) > 1 and any(map(is_coded, found)):
            kind = pl.Categorical(pl.Categories.random())
        columns[key] = pl.Series(found[0].name, dtype=kind)
    titles = names.unique([column.name for column in columns.values()])
    return {key: columns[key].alias(title) for key, title in zip(columns, titles, strict=True)}


def _as(column: pl.Series, model: pl.Series) -> pl.Series:
    if column.dtype != model.dtype:
        try:
            column = (column.cast(pl.String) if is_text(model) else column).cast(model.dtype)
        except pl.exceptions.PolarsError:
            raise InputError(f"column {model.name!r} has clashing types in the files") from None
    return column.alias(model.name)
