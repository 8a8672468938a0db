"""The fixes of several files as those of one."""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.tracks.files import names
from bourn.tracks.files.fixes import Fixes
from bourn.tracks.files.reported import Reported
from bourn.tracks.tables import is_coded, plain


def merged(parts: list[Fixes], *, one_track: bool) -> Fixes:
    first = parts[0]
    if len(parts) == 1:
        return first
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
    ids, owners = (None, None) if one_track else _ids(parts)
    pieces = None
    if any(part.pieces is not None for part in parts):
        own = [np.zeros(len(p.times), int) if p.pieces is None else p.pieces + 1 for p in parts]
        pieces = np.concatenate([np.where(n, n * len(parts) + k, 0) for k, n in enumerate(own)])
    layouts = dict.fromkeys(", ".join(part.columns) for part in parts)
    return first._replace(
        name=f"{first.name} and the other files",
        ids=ids,
        owners=owners,
        times=pl.concat([part.times for part in parts], rechunk=True),
        points=np.concatenate([part.points for part in parts]),
        reported=_reported(parts),
        pieces=pieces,
        others=_others(parts),
        is_text=all(part.is_text for part in parts),
        columns=[" or ".join(layouts)],
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _ids(parts: list[Fixes]) -> tuple[pl.Series, Array]:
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
    ids = pl.concat(lists).unique(maintain_order=True)
    numbers = pl.concat(lists).replace_strict(ids, range(len(ids)), return_dtype=pl.UInt32)
    places = np.split(numbers.to_numpy(), np.cumsum([len(own) for own in lists])[:-1])
    owners = [
        own.repeat(len(part.times)) if part.owners is None else own[part.owners]
        for part, own in zip(parts, places, strict=True)
    ]
    return ids, np.concatenate(owners)


def _reported(parts: list[Fixes]) -> dict[str, Reported]:
    """Columns of different names may be in different units, so only the commonest is taken."""
    found = {}
    for kind in dict.fromkeys(kind for part in parts for kind in part.reported):
        own = [part.reported.get(kind) for part in parts]
        sizes: Counter[str] = Counter()
        for column, values in filter(None, own):
            sizes[plain(column)] += len(values)
        usual = sizes.most_common(1)[0][0]
        own = [r if r and (kind == "course" or plain(r.column) == usual) else None for r in own]
        columns = [
            r.values if r else np.full(len(part.times), np.nan, np.float32)
            for r, part in zip(own, parts, strict=True)
        ]
        label = " or ".join(dict.fromkeys(r.column for r in own if r))
        found[kind] = Reported(label, np.concatenate(columns))
    return found


def _others(parts: list[Fixes]) -> pl.DataFrame:
    """Columns are matched by name, in any letter case. One of several types becomes text."""
    owns = [
        dict(zip(names.unique([c.lower() for c in part.others.columns]), part.others, strict=True))
        for part in parts
    ]
    columns = []
    for key in dict.fromkeys(key for own in owns for key in own):
        found = [own[key] for own in owns if key in own]
        kinds = {column.dtype for column in found}
        kind: pl.DataType = found[0].dtype if len(kinds) == 1 else pl.String()
        if any(map(is_coded, found)):
            kind = pl.Categorical(pl.Categories.random())
        try:
            pieces = [
                _as(own[key], kind) if key in own else pl.Series(dtype=kind).clear(len(part.times))
                for own, part in zip(owns, parts, strict=True)
            ]
        except pl.exceptions.PolarsError:
            raise InputError(f"column {found[0].name!r} has clashing types in the files") from None
        columns.append(pl.concat(pieces).alias(found[0].name))
    titles = names.unique([column.name for column in columns])
    return pl.DataFrame(dict(zip(titles, columns, strict=True)))


def _as(column: pl.Series, kind: pl.DataType) -> pl.Series:
    return column if column.dtype == kind else column.cast(pl.String).cast(kind)
