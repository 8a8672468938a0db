"""Read tracks on a cluster: the same shards that `read_tracks` and `read_fleet` would make."""

from collections import Counter
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.tracks import shards
from bourn.tracks.cluster import blocks, parcels
from bourn.tracks.cluster.blocks import Outline
from bourn.tracks.cluster.running import DaskRunner
from bourn.tracks.files import summaries
from bourn.tracks.files.fixes import Fixes
from bourn.tracks.files.merging import Union, numbered, unite
from bourn.tracks.files.options import Reading, check
from bourn.tracks.files.sources import expand, is_dask
from bourn.tracks.files.verdicts import verdicts_of
from bourn.tracks.fleet import Fleet
from bourn.tracks.running import Handle
from bourn.tracks.tables import is_coded, uncoded

_WORK = "Reading"


class _Read(NamedTuple):
    """A block."""

    handle: Handle  # of its outline and its fixes
    outline: Outline


def gather(source: Any, options: Reading, runner: DaskRunner) -> Fleet:
    """`source` is a Dask frame, or paths that the workers can see."""
    check(options)
    if is_dask(source):
        items, skipped, files = [source], Counter[str](), [source.to_delayed()]
    else:
        items, skipped = expand(source)
        cut = partial(blocks.cut, options=options, size=blocks.BYTES, rows=blocks.ROWS)
        files = runner.fetch(_WORK, cut, [replace(f, path=f.path.absolute()) for f in items])
    read = _read(files, options, runner)
    skipped = sum((Counter(block.outline.skipped) for file in read for block in file), skipped)
    read = [own for file in read if (own := [block for block in file if block.outline.blank])]
    summaries.require_fixes(items, len(read), skipped)

    union, labels, (rows, located) = _united(read, one_track=options.get("id") == "none")
    ranges = shards.ranges(rows, located)
    _require_room(runner, union.blank.ids, rows, ranges)
    handles = [block.handle for file in read for block in file]
    del read
    sorting = parcels.deliver(runner, handles, labels, union, ranges)
    del handles  # or the cluster keeps them
    census = summaries.Census.total(runner.fetch("Sorting", itemgetter(1), sorting))
    summary = summaries.of_tracks(union.blank, census, union.files, skipped)
    kept = runner.keep(runner.map("Sorting", itemgetter(0), sorting))
    dated = union.blank.times.dtype != pl.Float64
    return Fleet(runner, kept, summary, union.blank.geographic, dated).typed()


def _read(files: list[list[Any]], options: Reading, runner: DaskRunner) -> list[list[_Read]]:
    """Read every block, and then again those that went against the verdicts of their file."""
    read = partial(blocks.read, options=options)
    found: list[dict[int, _Read]] = [{} for _ in files]
    verdicts: list[dict[str, Any]] = [{} for _ in files]
    due = [(f, b) for f, file in enumerate(files) for b in range(len(file))]
    while due:  # each round settles at least the earliest open question of each file
        calls = [(files[f][b], verdicts[f], 0) for f, b in due]
        handles = runner.keep(runner.map(_WORK, read, *zip(*calls, strict=True)))
        outlines = runner.fetch(_WORK, itemgetter(0), handles)
        for (f, b), block in zip(due, map(_Read, handles, outlines), strict=True):
            found[f][b] = block
        hearings = [[block.outline.hearing for block in file.values()] for file in found]
        verdicts = [verdicts_of(file) for file in hearings]
        due = [
            (f, b)
            for f, file in enumerate(hearings)
            for b, hearing in enumerate(file)
            if not hearing.agrees(verdicts[f])
        ]
    for f, file in enumerate(found):
        for b, block in file.items():
            if block.outline.error:  # whose row can only now be given its number
                before = sum(file[k].outline.length for k in range(b))
                again = runner.map(_WORK, read, [files[f][b]], [verdicts[f]], [before])
                raise InputError(runner.fetch(_WORK, itemgetter(0), again)[0].error)
    return [list(file.values()) for file in found]


def _united(read: list[list[_Read]], one_track: bool) -> tuple[Union, list[parcels.Label], Array]:
    """The files together; where each block belongs; and the counts for each track."""
    outlines = [[block.outline for block in file] for file in read]
    blanks = [[outline.blank for outline in file if outline.blank] for file in outlines]
    counts = [[own.counts for own in file if own.counts is not None] for file in outlines]
    files, inner = zip(*map(_as_one, blanks), strict=True)
    sizes = [sum(int(own[0].sum()) for own in file) for file in counts]
    union, places = unite(list(files), sizes, one_track=one_track)
    labels = [parcels.Label(f, places[f][own]) for f, file in enumerate(inner) for own in file]
    totals = np.zeros((2, 1 if union.blank.ids is None else len(union.blank.ids)), int)
    for label, own in zip(labels, (own for file in counts for own in file), strict=True):
        for total, more in zip(totals, own.astype(int), strict=True):
            np.add.at(total, label.tracks, more)
    return union, labels, totals


def _as_one(parts: list[Fixes]) -> tuple[Fixes, list[Array]]:
    """The blank blocks of a file as that file; and the place of each one's ids among its."""
    notes = [note for part in parts for note in part.notes]
    whole = parts[0]._replace(others=_common([part.others for part in parts]), notes=notes)
    lists = [part.ids.to_frame("id") for part in parts if part.ids is not None]
    if not lists:
        return whole, [np.zeros(1, int)] * len(parts)
    ids, places = numbered(pl.concat(lists, how="vertical_relaxed").to_series())
    return whole._replace(ids=ids), np.split(places, np.cumsum(list(map(len, lists)))[:-1])


def _common(blanks: list[pl.DataFrame]) -> pl.DataFrame:
    """Each block has its own categories, and a frame's partitions may differ in their types."""
    coded = {column.name: column for blank in blanks for column in blank if is_coded(column)}
    common = pl.concat(map(uncoded, blanks), how="diagonal_relaxed")
    return pl.DataFrame([coded.get(column.name, column) for column in common])


def _require_room(
    runner: DaskRunner, ids: pl.Series | None, rows: Array, ranges: list[tuple[int, int]]
) -> None:
    longest = int(rows.argmax())
    name = "the only track" if ids is None else f"track {ids[longest]!r}"
    runner.require_room(rows[[longest]], f"{name}, which cannot be divided,", "split it by its id")
    sizes = np.array([rows[first:stop].sum() for first, stop in ranges])
    runner.require_room(sizes, "a shard of the tracks", "run this without a cluster")
