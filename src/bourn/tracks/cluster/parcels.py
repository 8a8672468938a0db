"""Bring each track's rows together, by Dask's shuffle.

A block's rows for one shard travel as one parcel of Arrow data, which is a row of the frame that is
shuffled. So they keep their types and their order, and pandas never sees them.
"""

import io
from functools import partial
from typing import Any, NamedTuple

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from bourn.core.arrays import Array
from bourn.tracks import shards
from bourn.tracks.cluster.running import DaskRunner
from bourn.tracks.files.fixes import Fixes
from bourn.tracks.files.merging import Union, conformed
from bourn.tracks.files.summaries import Census
from bourn.tracks.reading import Tracks, surveyed
from bourn.tracks.running import Handle
from bourn.tracks.tables import uncoded


class Label(NamedTuple):
    """Of a block."""

    file: int
    tracks: Array  # for each of its ids


def deliver(
    runner: DaskRunner,
    blocks: list[Handle],
    labels: list[Label],
    union: Union,
    ranges: list[tuple[int, int]],
) -> list[Handle]:
    """For each range of tracks, those tracks and their census."""
    # Dask gives a worker neighbouring partitions, and neighbouring shards are wanted together.
    slots, firsts = shards.scattered(len(ranges)), np.array([first for first, _ in ranges])
    ids, blank = union.blank.ids, union.blank._replace(ids=None)
    plain = union._replace(blank=blank._replace(others=uncoded(blank.others)))
    pack = partial(_pack, union=plain, firsts=firsts, slots=slots)
    packed = runner.partitions("Sorting", pack, blocks, range(len(blocks)), labels)
    frame = dd.from_delayed(packed, meta=_parcels([], 0, []), verify_meta=False)
    arrived = frame.set_index("slot", divisions=list(range(len(ranges) + 1))).to_delayed()
    own_ids = [None if ids is None else ids[first:stop] for first, stop in ranges]
    unpack = partial(_unpack, blank=blank)
    return runner.keep(runner.map("Sorting", unpack, [arrived[k] for k in slots], own_ids))


def _parcels(slots: Any, block: int, contents: list[bytes]) -> Any:
    columns = {"slot": np.array(slots, np.int64), "block": np.full(len(contents), block)}
    content = pd.arrays.ArrowExtensionArray(pa.array(contents, pa.large_binary()))
    return pd.DataFrame({**columns, "content": content})


def _pack(
    read: tuple[Any, Fixes], block: int, label: Label, union: Union, firsts: Array, slots: Array
) -> Any:
    fixes = conformed(read[1], union, label.file, label.tracks)
    assert fixes.owners is not None
    shard = (np.searchsorted(firsts, fixes.owners, side="right") - 1).astype(np.uint32)
    columns = {
        "shard": shard,
        "owner": (fixes.owners - firsts[shard]).astype(np.uint32),
        "time": fixes.times,
        "x": fixes.points[:, 0],
        "y": fixes.points[:, 1],
        **({} if fixes.pieces is None else {"piece": fixes.pieces}),
        **{kind: own.values for kind, own in fixes.reported.items()},
        **{f"other {k}": column for k, column in enumerate(fixes.others)},
    }
    parts = pl.DataFrame(columns).partition_by("shard", include_key=False, as_dict=True)
    contents = [
        part.write_ipc_stream(None, compression="lz4").getvalue() for part in parts.values()
    ]
    return _parcels([slots[k] for (k,) in parts], block, contents)


def _unpack(parcels: Any, ids: pl.Series | None, blank: Fixes) -> tuple[Tracks, Census]:
    contents = parcels.sort_values("block")["content"]
    rows = pl.concat([pl.read_ipc_stream(io.BytesIO(own)) for own in contents], rechunk=True)
    others = [rows[f"other {k}"].cast(c.dtype).alias(c.name) for k, c in enumerate(blank.others)]
    fixes = blank._replace(
        ids=ids,
        owners=rows["owner"].to_numpy(),
        times=rows["time"],
        points=rows["x", "y"].to_numpy(order="c"),
        pieces=None if blank.pieces is None else rows["piece"].to_numpy(),
        reported={k: own._replace(values=rows[k].to_numpy()) for k, own in blank.reported.items()},
        others=pl.DataFrame(others),
    )
    return surveyed(fixes)
