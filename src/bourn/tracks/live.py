"""Predictions that keep up with a feed of fixes."""

import collections
import io
import logging
from collections.abc import Iterator
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.routes.kernels.follow import FIXES, MEMORY
from bourn.tracks import durations, routing
from bourn.tracks.durations import Duration
from bourn.tracks.files.feeds import Feed
from bourn.tracks.files.fixes import Fixes, read_fixes, require_columns
from bourn.tracks.files.options import check
from bourn.tracks.files.sources import read_table
from bourn.tracks.outlook import Question
from bourn.tracks.reading import Reading, Tracks, tracks_in
from bourn.tracks.tables import Table
from bourn.tracks.traffic import read_model

log = logging.getLogger("bourn")

WINDOW = 16  # a late fix is put in its place if no more than this many have overtaken it

_Fix = tuple[int, float, float]  # microseconds, and the point as it was given


class _Track(NamedTuple):
    """`memory` stands at the first of `fixes`, or is blank and comes before them all."""

    memory: Array
    began: int
    fixes: list[_Fix]
    behind: int = 0  # how many fixes in a row have come long before the latest


class Tracker:
    """Give `update` the fixes of many tracks as they come. Its answers are those of `predict`.

    They do not carry the fixes' other columns. It remembers about 6 kB for each of the
    `most_tracks` that it heard from most lately. `counts` says how many fixes were taken, late, too
    late, and so on.
    """

    def __init__(
        self,
        model: Any,
        *,
        ahead: Duration | None = None,
        most_tracks: int = 100_000,
        **reading: Unpack[Reading],
    ) -> None:
        check(reading)
        self._reading = reading
        self.model, self._most = read_model(model), checks.count("most_tracks", most_tracks)
        self._ahead = None if ahead is None else durations.seconds("ahead", ahead)
        self._tracks: collections.OrderedDict[Any, _Track] = collections.OrderedDict()
        self._dated: bool | None = None
        self.counts: collections.Counter[str] = collections.Counter()

    def update(self, fixes: Any) -> pl.DataFrame:
        """A row of `predict` for each fix that is taken, as of that fix, in the order given.

        `fixes` is a table, or one fix as a dict. A late fix renews its track's latest answer.
        """
        if hasattr(fixes, "__len__") and not len(fixes):
            return pl.DataFrame()
        one = isinstance(fixes, dict) and not any(np.ndim(value) for value in fixes.values())
        source = {name: [value] for name, value in fixes.items()} if one else fixes
        return self._take(*self._read(read_table(source, "fixes", self._reading)))

    def _read(self, table: Table) -> tuple[Fixes | None, collections.Counter[str]]:
        """The first fixes settle whether times are dates, since a few rows cannot show it."""
        fixes, skipped = read_fixes(table, self._reading, live=True)
        if fixes is not None and self._dated not in (None, fixes.times.dtype != pl.Float64):
            raise InputError(f"the times so far were {'dates' if self._dated else 'plain seconds'}")
        return fixes, skipped

    def _take(self, fixes: Fixes | None, skipped: collections.Counter[str]) -> pl.DataFrame:
        self.counts.update(skipped)
        if fixes is None:
            return pl.DataFrame()
        tracks = tracks_in(fixes)
        self.model.require_coordinates(tracks.geographic, [self.model.remoteness(tracks)])
        dated = self._dated = tracks.times.dtype != pl.Float64
        if not dated and not self._reading.get("time_unit"):
            self._reading["time_unit"] = "s"
        owners, held, wanted = self._merge(tracks, tracks.origins_of(slice(None)))
        if not len(wanted):
            return pl.DataFrame()
        rows, seconds, metres, stamps = self._series(
            tracks, held, [len(t.fixes) for t in held.values()]
        )
        memories = np.array([track.memory for track in held.values()])
        wanted = rows.starts[wanted[:, 0]] + wanted[:, 1]
        sketch = self.model.sketch(rows, seconds, metres, wanted, memories)
        ahead = None if self._ahead is None else np.full(len(wanted), self._ahead)
        outlook = routing.answer(self.model, sketch, stamps[wanted] / 1e6, Question(ahead))
        self._remember(tracks, held)
        times = (
            pl.Series(stamps[wanted]).cast(tracks.times.dtype)
            if dated
            else pl.Series(stamps[wanted] / 1e6)
        )
        return outlook.summary(tracks.ids.gather(owners), times, tracks.geographic)

    def _merge(self, tracks: Tracks, order: Array) -> tuple[Array, dict[Any, _Track], Array]:
        """Each taken fix's track in `tracks`; those tracks; and which fix of which to answer."""
        held: dict[Any, _Track] = {}
        keys, owners, taken = (
            tracks.ids.cast(pl.String).to_list(),
            tracks.rows.owners().tolist(),
            [],
        )
        stamps = (
            tracks.times.dt.epoch("us")
            if tracks.times.dtype != pl.Float64
            else (tracks.times * 1e6).round().cast(pl.Int64)
        )
        fixes = list(zip(stamps.to_list(), *tracks.points.T.tolist(), strict=True))
        for row in np.argsort(order).tolist():
            key, fix = keys[owners[row]], fixes[row]
            if (track := held.get(key)) is None:
                track = self._tracks.get(key) or _Track(np.zeros(MEMORY), 0, [])
                track = track._replace(fixes=track.fixes.copy())
            track = self._doubt(track, fix)
            kind, place = _place(track, fix)
            self.counts[kind] += 1
            if place is not None:
                track.fixes.insert(place, fix)
                held[key] = track
                taken.append((owners[row], key, track.fixes[-1]))
        places = {
            (key, fix): (i, k)
            for i, (key, track) in enumerate(held.items())
            for k, fix in enumerate(track.fixes)
        }
        rows = [places.get((key, fix)) or places[key, held[key].fixes[-1]] for _, key, fix in taken]
        return np.array([t[0] for t in taken]), held, np.array(rows)

    def _doubt(self, track: _Track, fix: _Fix) -> _Track:
        """Drop the latest fixes if they lie far in the future of several that came after them."""
        horizon = fix[0] + 1e6 * self.model.rules.silence * self.model.rules.duration
        if not track.fixes or track.fixes[-1][0] <= horizon:
            return track._replace(behind=0) if track.behind else track
        sound = [earlier for earlier in track.fixes if earlier[0] <= horizon]
        wrong = len(track.fixes) - len(sound)
        if not sound or track.behind <= wrong:
            return track._replace(behind=track.behind + 1)
        self.counts["dated too far ahead"] += wrong
        return track._replace(fixes=sound, behind=0)

    def _series(
        self, tracks: Tracks, held: dict[Any, _Track], lengths: list[int]
    ) -> tuple[Any, ...]:
        """The first fixes of those tracks, as `Traffic.sketch` takes them; and their stamps."""
        fixes = [
            fix for track, n in zip(held.values(), lengths, strict=True) for fix in track.fixes[:n]
        ]
        stamps, began = np.array([fix[0] for fix in fixes]), [_began(t) for t in held.values()]
        metres = self.model.metres(np.array([fix[1:] for fix in fixes]))
        return (
            tracks.rows.resized(np.array(lengths)),
            (stamps - np.repeat(began, lengths)) / 1e6,
            metres,
            stamps,
        )

    def _remember(self, tracks: Tracks, held: dict[Any, _Track]) -> None:
        """Fold all but the latest fixes into the memories."""
        if full := {key: track for key, track in held.items() if len(track.fixes) > 2 * WINDOW}:
            memories = np.array([track.memory for track in full.values()])
            series = self._series(tracks, full, [len(t.fixes) - WINDOW for t in full.values()])
            self.model.sketch(series[0], series[1], series[2], np.empty(0, int), memories)
            for (key, track), memory in zip(full.items(), memories, strict=True):
                held[key] = _Track(memory.copy(), _began(track), track.fixes[-WINDOW - 1 :])
        for key, track in held.items():
            self._tracks[key] = track
            self._tracks.move_to_end(key)
        while len(self._tracks) > self._most:
            self._tracks.popitem(last=False)
            self.counts["forgotten tracks"] += 1

    def follow(self, feed: io.BufferedIOBase) -> Iterator[pl.DataFrame]:
        """Update with the CSV rows of `feed` as they come. A bad row is logged and skipped."""
        source = Feed(feed, self._reading)
        if source.columns:
            try:
                require_columns(source.table([]), self._reading)
            except InputError as error:
                raise InputError(f"cannot read the feed: {error}") from None
        for lines in source:
            yield from self._sift(source, lines)

    def _sift(self, source: Feed, lines: list[bytes]) -> Iterator[pl.DataFrame]:
        """Answer for the lines that can be read, which are found by halving."""
        try:
            found = self._read(source.table(lines))
        except InputError as error:
            if half := len(lines) // 2:
                yield from self._sift(source, lines[:half])
                yield from self._sift(source, lines[half:])
            else:
                self.counts["unreadable"] += 1
                why = str(error).removeprefix("it, row 1: ")
                log.warning("Skipped %r: %s", lines[0][:80].decode(errors="replace"), why)
            return
        try:
            answers = self._take(*found)
        except InputError as error:  # all that is left is a position far from every route
            if not self._tracks:
                raise
            self.counts["unreadable"] += len(lines)
            log.warning("Skipped %s rows: %s", len(lines), error)
            return
        if answers.height:
            yield answers


def _began(track: _Track) -> int:
    return track.began if track.memory[FIXES] else track.fixes[0][0]


def _place(track: _Track, fix: _Fix) -> tuple[str, int | None]:
    """What kind of fix it is, and where it goes if it is taken."""
    if fix[1] != fix[1]:
        return "no position", None
    place = count = len(track.fixes)
    while place and track.fixes[place - 1][0] > fix[0] and count - place <= WINDOW:
        place -= 1
    if fix in track.fixes[max(place - WINDOW, 0) : place]:
        return "repeated", None
    if count - place > WINDOW:
        return "too late", None
    return "taken" if place == count else "late", place
