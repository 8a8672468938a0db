"""Cut a large set of tracks into shards, and choose the fixes that its models are fitted to.

Both depend on the tracks alone, so that one process and a cluster of any size do the same sums.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.tracks.reading import BY_ROW, Tracks

ROWS = 500_000  # in a shard, and in the sample; up to twice as many are left whole
_FEWEST = 64  # tracks in the sample, if there are that many
_STRETCHES = 4  # of a track that is too long to be taken whole


def ranges(rows: Array, located: Array) -> list[tuple[int, int]]:
    """The first track of each shard and the first after it. Every shard has a position."""
    ends, seen = np.cumsum(rows), np.cumsum(located)
    if ends[-1] <= 2 * ROWS:
        return [(0, len(rows))]
    count = -(-int(ends[-1]) // ROWS)
    cuts = np.searchsorted(ends - rows / 2, np.arange(1, count) * ends[-1] / count)
    cuts = cuts[cuts > 0]
    before, first = np.unique(seen[cuts - 1], return_index=True)
    return list(pairwise([0, *cuts[first][(before > 0) & (before < seen[-1])].tolist(), len(rows)]))


def located(tracks: Tracks) -> Array:
    """How many positions each track has."""
    return np.add.reduceat(tracks.located, tracks.rows.starts[:-1], dtype=np.int64)


def scattered(count: int) -> Array:
    """An order of so many things in which every run is spread evenly over them all."""
    return np.argsort(np.arange(count) * (5**0.5 - 1) / 2 % 1, kind="stable")


def quotas(fixes: Array) -> Array:
    """How many of each track's `fixes` go into the sample. Most tracks give all or none."""
    most, order = max(ROWS // _FEWEST, 1), scattered(len(fixes))
    shares = np.minimum(fixes, most)
    shares[order[np.cumsum(shares[order]) - shares[order] >= ROWS]] = 0
    while shares.sum() < min(ROWS, fixes.sum()):  # with few tracks, each gives more
        most += most // 8 + 1
        shares = np.minimum(fixes, most)
    return np.asarray(shares)


def sampled(tracks: Tracks, quotas: Array) -> Tracks:
    """That many positions of each track, in stretches that include its first and its last."""
    fixes, rows = located(tracks), tracks.rows.resized(quotas)
    owners, steps = rows.owners(), rows.steps()
    stretches = steps * _STRETCHES // quotas[owners]
    steps = steps + (fixes - quotas)[owners] * stretches // (_STRETCHES - 1)
    keep = np.zeros(tracks.rows.total, bool)
    keep[np.flatnonzero(tracks.located)[(np.cumsum(fixes) - fixes)[owners] + steps]] = True
    some = replace(tracks, others=pl.DataFrame(), origins=None).only(keep)
    return replace(some, ids=some.ids.filter(quotas > 0), rows=rows.resized(quotas[quotas > 0]))


def joined(*parts: Tracks) -> Tracks:
    """Samples as one."""
    first = parts[0]
    names = [name for name in (*BY_ROW, "breaks") if getattr(first, name) is not None]
    arrays: dict[str, Any] = {n: np.concatenate([getattr(p, n) for p in parts]) for n in names}
    return replace(
        first,
        ids=pl.concat([part.ids for part in parts]),
        rows=first.rows.resized(np.concatenate([part.rows.lengths for part in parts])),
        times=pl.concat([part.times for part in parts], rechunk=True),
        **arrays,
    )
