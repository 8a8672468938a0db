"""Say what was read, and what was not."""

import os
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.tracks.files.fixes import Fixes
from bourn.tracks.tables import printable

_MANY = 10  # fixes in different places, which no one moment can hold


def of_tracks(
    fixes: Fixes,
    rows: Rows,
    seconds: Array,
    points: Array,
    files: int,
    skipped: Counter[str],
    notes: list[str],
) -> str:
    """A line for the log. Raises if the sorted `seconds` and `points` make no sense as tracks."""
    blank = int(np.isnan(points[:, 0]).sum())
    if blank == rows.total:
        both = " and ".join(map(repr, fixes.columns[-2:]))
        what = "a position" if files > 1 or "geometry" in both else f"both {both} filled in"
        raise InputError(f"{fixes.name} has no row with {what}")
    found = _counted(len(rows), "track")
    if fixes.ids is None:
        found = "one track (there is no id column)"
    source = f"{files:,} files with " * (files > 1) + ", ".join(fixes.columns)
    parts = [
        f"{_counted(rows.total, 'row')} in {found}, from {source}",
        ", ".join(f"{kind} from {own.column}" for kind, own in fixes.reported.items()),
        *fixes.notes,
        _of_skipped(skipped),
        *notes,
        f"no position in {blank:,}" * (blank > 0),
        _of_motion(fixes, rows, seconds, points),
    ]
    return printable("; ".join(filter(None, parts)))


def of_nothing(sources: list[Any], skipped: Counter[str]) -> str:
    name = str(sources[0]) if isinstance(sources[0], str | os.PathLike) else "tracks"
    subject = f"{name} has" if len(sources) == 1 else f"{name} and the other files have"
    if not skipped:
        return f"{subject} no rows of data; it needs a header and at least one row"
    return printable(f"{subject} no fix that can be used: {_of_skipped(skipped)}")


def _of_skipped(skipped: Counter[str]) -> str:
    listed = ", ".join(f"{count:,} {reason}" for reason, count in skipped.items())
    return listed and f"skipped {listed}"


def _of_motion(fixes: Fixes, rows: Rows, seconds: Array, points: Array) -> str:
    """A warning, if the times do not order the positions."""
    spans = seconds[rows.lasts]
    tied = seconds[1:] == seconds[:-1]
    tied[rows.lasts[:-1]] = False
    if spans.max() < 1 and fixes.times.dtype != pl.Float64:
        ties = np.flatnonzero(tied)
        moved = ties[abs(points[ties + 1] - points[ties]).sum(axis=1) > 0]
        if len(moved) >= _MANY * len(rows):
            raise InputError(
                f"the times in {fixes.name} are meaningless: {rows.total:,} fixes in different "
                f"places are all dated {fixes.times[0]:%Y-%m-%d %H:%M:%S}. If they are of "
                "different things, name the column that tells them apart with --id"
            )
    if not spans.any():
        return (
            "no track has fixes at two times, so this is a snapshot with no movement to follow"
            + " (if that is the wrong id, give --id)" * (fixes.ids is not None and len(rows) > 1)
        )
    if 3 * tied.sum() > rows.total:
        ties = np.flatnonzero(tied)
        if 3 * (count := (abs(points[ties + 1] - points[ties]).sum(axis=1) > 0).sum()) > rows.total:
            return (
                f"{count:,} fixes share their time with another elsewhere, so the times are too "
                "coarse or several tracks are mixed (give --id)"
            )
    return ""


def _counted(count: int, word: str) -> str:
    return f"{count:,} {word}{'s' * (count != 1)}"
