"""Say what was read, and what was not."""

import os
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.tracks.files.fixes import Fixes
from bourn.tracks.tables import printable

_MANY = 10  # fixes in different places, which no one moment can hold


class Census(NamedTuple):
    """Of some sorted tracks."""

    tracks: int
    rows: int
    blank: int  # rows with no position
    stale: int  # those of them whose position was set aside
    clashes: int  # fixes that share their time with another elsewhere
    longest: float  # seconds
    first: pl.Series  # the time of the first row

    @classmethod
    def take(
        cls, rows: Rows, times: pl.Series, seconds: Array, points: Array, stale: int
    ) -> "Census":
        tied = seconds[1:] == seconds[:-1]
        tied[rows.lasts[:-1]] = False
        ties = np.flatnonzero(tied)
        clashes = int((abs(points[ties + 1] - points[ties]).sum(axis=1) > 0).sum())
        blank, longest = int(np.isnan(points[:, 0]).sum()), float(seconds[rows.lasts].max())
        return cls(len(rows), rows.total, blank, stale, clashes, longest, times.head(1).rechunk())

    @classmethod
    def total(cls, parts: list["Census"]) -> "Census":
        *counts, longest, first = zip(*parts, strict=True)
        return cls._make([*map(sum, counts), max(longest), first[0]])


def of_tracks(fixes: Fixes, census: Census, files: int, skipped: Counter[str]) -> str:
    """A line for the log. Raises if the tracks make no sense. `fixes` may be blank."""
    if census.blank == census.rows:
        both = " and ".join(map(repr, fixes.columns[-2:]))
        what = "a position" if files > 1 or "geometry" in both else f"both {both} filled in"
        raise InputError(f"{fixes.name} has no row with {what}")
    found = _counted(census.tracks, "track")
    if fixes.ids is None:
        found = "one track (there is no id column)"
    source = f"{files:,} files with " * (files > 1) + ", ".join(fixes.columns)
    parts = [
        f"{_counted(census.rows, 'row')} in {found}, from {source}",
        ", ".join(f"{kind} from {own.column}" for kind, own in fixes.reported.items()),
        *fixes.notes,
        _of_skipped(skipped),
        f"{census.stale:,} stale positions set aside" * (census.stale > 0),
        f"no position in {census.blank:,}" * (census.blank > 0),
        _of_motion(fixes, census),
    ]
    return printable("; ".join(filter(None, parts)))


def require_fixes(sources: list[Any], useful: int, skipped: Counter[str]) -> None:
    """Raise unless some of the sources had a fix, and count the rest as skipped."""
    if not useful:
        raise InputError(of_nothing(sources, skipped))
    if useful < len(sources):
        skipped["files with no fixes"] = len(sources) - useful


def of_nothing(sources: list[Any], skipped: Counter[str]) -> str:
    name = str(sources[0]) if isinstance(sources[0], str | os.PathLike) else "tracks"
    subject = f"{name} has" if len(sources) == 1 else f"{name} and the other files have"
    if not skipped:
        return f"{subject} no rows of data; it needs a header and at least one row"
    return printable(f"{subject} no fix that can be used: {_of_skipped(skipped)}")


def _of_skipped(skipped: Counter[str]) -> str:
    listed = ", ".join(f"{count:,} {reason}" for reason, count in skipped.items())
    return listed and f"skipped {listed}"


def _of_motion(fixes: Fixes, census: Census) -> str:
    """A warning, if the times do not order the positions."""
    tracks, rows, _, _, clashes, longest, first = census
    if longest < 1 and fixes.times.dtype != pl.Float64 and clashes >= _MANY * tracks:
        raise InputError(
            f"the times in {fixes.name} are meaningless: {rows:,} fixes in different places are "
            f"all dated {first[0]:%Y-%m-%d %H:%M:%S}. If they are of different things, name the "
            "column that tells them apart with --id"
        )
    if not longest:
        return (
            "no track has fixes at two times, so this is a snapshot with no movement to follow"
            + " (if that is the wrong id, give --id)" * (fixes.ids is not None and tracks > 1)
        )
    if 3 * clashes > rows:
        return (
            f"{clashes:,} fixes share their time with another elsewhere, so the times are too "
            "coarse or several tracks are mixed (give --id)"
        )
    return ""


def _counted(count: int, word: str) -> str:
    return f"{count:,} {word}{'s' * (count != 1)}"
