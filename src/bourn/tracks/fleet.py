"""Tracks in shards. A command learns from a sample of them all, and then answers shard by shard."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.tracks import shards
from bourn.tracks.files.options import Reading, check
from bourn.tracks.files.others import kind_of, witnesses
from bourn.tracks.files.sources import is_dask
from bourn.tracks.reading import Tracks, read_tracks
from bourn.tracks.running import Handle, Runner
from bourn.tracks.tables import is_coded

Study = Callable[[Tracks, Any], Any]
"""The first stage of a command, given what is known of all the tracks. If that is None, it is
estimated from these. Either way it is the field `known` of the result."""


@dataclass(frozen=True)
class Fleet:
    runner: Runner
    shards: list[Handle]  # of Tracks
    summary: str
    geographic: bool
    dated: bool  # whether times are instants, and not plain seconds

    def fetch(self, work: str, function: Callable[[Tracks], Any]) -> list[Any]:
        return self.runner.fetch(work, function, self.shards)

    def changed(self, work: str, function: Callable[..., Tracks], *columns: list[Any]) -> "Fleet":
        made = self.runner.map(work, function, self.shards, *columns)
        return replace(self, shards=self.runner.keep(made))

    def typed(self) -> "Fleet":
        """With one type for each carried column, whatever a shard happens to hold."""
        if len(self.shards) == 1 or not (found := self.fetch("Reading", _witnesses))[0]:
            return self
        kinds = {name: kind_of(pl.concat([own[name] for own in found])) for name in found[0]}
        return self.changed("Reading", partial(replace, kinds=kinds))

    def learn(self, work: str, study: Study) -> "Studied":
        if len(self.shards) == 1 and self.runner.is_local:
            (found,) = self.fetch(work, lambda tracks: study(tracks, None))
            return Studied(self, study, found.known, found)
        sample = self.shards[0] if len(self.shards) == 1 else self._sample(work)
        (known,) = self.runner.fetch(work, lambda tracks: study(tracks, None).known, [sample])
        return Studied(self, study, known)

    def _sample(self, work: str) -> Handle:
        fixes = self.fetch(work, shards.located)
        ends = np.cumsum([len(own) for own in fixes])
        quotas = np.split(shards.quotas(np.concatenate(fixes)), ends[:-1])
        chosen = [pair for pair in zip(self.shards, quotas, strict=True) if pair[1].any()]
        parts = self.runner.map(work, shards.sampled, *zip(*chosen, strict=True))
        return self.runner.map(work, shards.joined, *([part] for part in parts))[0]


@dataclass(frozen=True)
class Studied:
    fleet: Fleet
    study: Study
    known: Any
    ready: Any = None  # the study of the only shard, if it has been made

    def map(self, work: str, function: Callable[[Any], Any]) -> list[Handle]:
        """Call `function` on the study of each shard."""
        return self.fleet.runner.map(work, *self._calls(function))

    def fetch(self, work: str, function: Callable[[Any], Any]) -> list[Any]:
        return self.fleet.runner.fetch(work, *self._calls(function))

    def _calls(self, function: Callable[[Any], Any]) -> tuple[Callable[[Any], Any], list[Handle]]:
        if self.ready is not None:
            return function, [self.ready]
        study, known = self.study, self.known
        return lambda tracks: function(study(tracks, known)), self.fleet.shards

    def sized(self, work: str, rows: Callable[[Any], Array], cause: str, cure: str) -> "Studied":
        """In smaller shards, if the answer is large. `rows` says how many each track will get."""
        fleet, runner, parts, sizes = self.fleet, self.fleet.runner, [], []
        counted = zip(self.fetch(work, rows), fleet.fetch(work, shards.located), strict=True)
        for shard, (counts, located) in zip(fleet.shards, counted, strict=True):
            for first, stop in shards.ranges(counts, located):
                parts.append((shard, first, stop))
                sizes.append(counts[first:stop].sum())
        runner.require_room(np.array(sizes), cause, cure)
        if len(parts) == len(fleet.shards):
            return self
        smaller = runner.map(work, Tracks.between, *zip(*parts, strict=True))
        return Studied(replace(fleet, shards=smaller), self.study, self.known)


def read_fleet(source: Any, reading: Reading) -> Fleet:
    """`source` is anything that `read_tracks` takes, or a Dask frame."""
    check(reading)
    if isinstance(source, Fleet):
        return source
    if is_dask(source):
        from bourn.tracks.cluster import gathering, running

        return gathering.gather(source, reading, running.DaskRunner())
    tracks = read_tracks(source, **reading)
    ranges = shards.ranges(tracks.rows.lengths, shards.located(tracks))
    if len(ranges) > 1:  # or each shard would do this again
        columns = [column.rechunk() if is_coded(column) else column for column in tracks.others]
        tracks = replace(tracks, others=pl.DataFrame(columns))
    parts = [tracks.between(*each) for each in ranges] if len(ranges) > 1 else [tracks]
    dated = tracks.times.dtype != pl.Float64
    return Fleet(Runner(), parts, tracks.summary, tracks.geographic, dated).typed()


def _witnesses(tracks: Tracks) -> dict[str, pl.Series]:
    rows = pl.Series(np.sort(tracks.origins_of(slice(None)))) if tracks.untyped else pl.Series()
    return {column.name: witnesses(column.gather(rows)) for column in tracks.untyped}
