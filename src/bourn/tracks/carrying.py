"""Bring the other columns of the input (a name, a type, an altitude) along to an output."""

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.tracks.reading import Tracks
from bourn.tracks.tables import is_coded

SUFFIX = "_given"


def carry(tracks: Tracks, table: pl.DataFrame, rows: Array, exact: Array | bool) -> pl.DataFrame:
    """`table`, followed by the carried columns. One whose name is taken gets a suffix.

    `rows` has, for each row of the table, the row of `tracks` at or before it, and `exact` says
    whether it is that very row. If it is not, it gets only what is constant in its track.
    """
    if not tracks.others.width:
        return table
    origins = pl.Series(tracks.origins_of(rows), dtype=pl.get_index_type())
    taken, columns = {name.lower() for name in table.columns}, []
    between = ~np.broadcast_to(exact, len(rows))
    owners = tracks.rows.owners()[rows] if between.any() else None
    for column in tracks.others:
        places, name = origins, column.name
        if owners is not None:
            unknown = between & ~_constant(tracks, column)[owners]
            places = origins.set(pl.Series(unknown), None)
        while name.lower() in taken:
            name += SUFFIX
        taken.add(name.lower())
        columns.append(tracks.gathered(column, places).alias(name))
    return table.hstack(columns)


def _constant(tracks: Tracks, column: pl.Series) -> Array:
    """For each track, whether most of its rows have one value, and the rest have none."""
    origins = pl.Series(tracks.origins_of(slice(None)))
    if is_coded(column):
        values = column.to_physical().rechunk().gather(origins)
    else:
        values = tracks.gathered(column, origins)
    rows = tracks.rows
    if values.has_nulls():
        rows = rows.where_true(values.is_not_null().to_numpy())
    constant = 2 * rows.lengths > tracks.rows.lengths
    runs = values.drop_nulls().to_physical().rle_id().to_numpy()
    constant[constant] = runs[rows.starts[:-1][constant]] == runs[rows.lasts[constant]]
    return constant
