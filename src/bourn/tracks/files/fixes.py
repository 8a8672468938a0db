"""The fixes of one table, in its own order: which columns mean what, and which rows count."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.tracks.files import names
from bourn.tracks.files.options import Reading
from bourn.tracks.files.others import others_of
from bourn.tracks.files.positions import read_positions
from bourn.tracks.files.reported import Reported, read_reported
from bourn.tracks.files.times import read_times
from bourn.tracks.files.verdicts import mostly
from bourn.tracks.tables import Table, by_value, distinct, is_text, labels, plain

_YES, _NO = ["true", "t", "1", "yes"], ["false", "f", "0", "no"]
_ROUNDED = r"^\d([.,]\d+)?E\+\d\d$"


class Fixes(NamedTuple):
    """Every row has a time, and an id if there are ids."""

    name: str
    ids: pl.Series | None  # each of them once, in the order in which they appear
    owners: Array | None  # for each row, the place of its id
    own_ids: bool  # whether those name tracks within this file only
    times: pl.Series
    points: Array
    geographic: bool
    reported: dict[str, Reported]
    pieces: Array | None
    others: pl.DataFrame
    is_text: bool
    columns: list[str]  # those that were taken
    notes: list[str]

    def blank(self) -> "Fixes":
        """With the same ids and columns, but no rows."""
        return self._replace(
            owners=None,
            times=self.times.clear(),
            points=np.empty((0, 2)),
            reported={k: own._replace(values=np.empty(0)) for k, own in self.reported.items()},
            pieces=None if self.pieces is None else np.empty(0, int),
            others=self.others.clear(),
        )


def read_fixes(
    table: Table, options: Reading, *, live: bool = False
) -> tuple[Fixes | None, Counter[str]]:
    """The fixes, if there are any, and what was skipped. A `live` table is a part of a feed."""
    table = _visible(table)
    if table.frame.is_empty():
        return None, table.skipped
    key = _id_column(table, options, live)
    ids, owners = (None, None) if key is None else _numbered(table, key)
    times, timed, note, twice = read_times(table, options, owners)
    if times.has_nulls() or (owners is not None and owners.has_nulls()):
        gone = {"with no time": times.is_null()}
        if twice is not None:
            gone = {"at local times that came twice as the clocks went back": twice} | gone
        if owners is not None:
            gone[f"with no {key}"] = owners.is_null()
        left = pl.DataFrame({"time": times, **gone})
        for why in gone:
            table, left = table.without(left[why], why), left.filter(~left[why])
        if table.frame.is_empty():
            return None, table.skipped
        times = left["time"]
        ids, owners = (None, None) if key is None else _numbered(table, key)
    points, geographic, placed, remark = read_positions(table, options)
    used = [*filter(None, [key]), *timed, *placed]
    return Fixes(
        table.name,
        ids,
        None if owners is None else owners.to_numpy(),
        table.own_ids and options.get("id") is None,
        times.rechunk(),
        points,
        geographic,
        {} if live else read_reported(table, used),
        None if table.pieces is None else table.pieces.to_numpy(),
        pl.DataFrame() if live else others_of(table, used),
        table.is_text,
        list(dict.fromkeys("geometry" if c in names.GEOMETRY else c for c in used)),
        [text for text in (note, remark) if text],
    ), table.skipped


def require_columns(table: Table, options: Reading) -> None:
    """Raise if a table with no rows yet could never be read."""
    _id_column(table, options, live=True)
    read_times(table, options)
    read_positions(table, options)


def _visible(table: Table) -> Table:
    """Movebank's flags. A mark as an outlier yields to a person's mark as valid."""

    def says(column: str, words: list[str]) -> pl.Series:
        given = table.frame[column]
        if not (is_text(given) or given.dtype == pl.Boolean or given.dtype.is_integer()):
            return pl.repeat(False, len(given), eager=True)
        text = by_value(given, lambda v: v.cast(pl.String).str.strip_chars().str.to_lowercase())
        return text.is_in(words).fill_null(False)

    for column in table.find_all(*names.OUTLIER_MARKS):
        marked = says(column, _YES)
        if valid := table.find("manually-marked-valid"):
            marked &= ~says(valid, _YES)
        table = table.without(marked, "marked as outliers")
    for column in table.find_all("visible"):
        table = table.without(says(column, _NO), "not visible")
    return table


def _id_column(table: Table, options: Reading, live: bool) -> str | None:
    if (asked := options.get("id")) is not None:
        return None if asked == "none" else table.chosen("id", asked)
    found = table.find_all(*names.IDS)
    if table.find(*names.AIRCRAFT):  # beside which a `track` of numbers is an angle
        found.sort(key=lambda c: plain(c) == "track" and _is_angle(table, c))
    if live:  # every part must make the same choice, whatever it holds
        return next(iter(found + table.find_all(*names.LABELS)), None)
    for column in found:
        if table.anywhere(f"ids in {column}", table.frame[column].count()):
            return column
    for column in table.find_all(*names.LABELS):  # which may name points, and not tracks
        values = table.frame[column]
        filled = values.drop_nulls()
        if table.decide(
            f"mostly {column}", 2 * len(filled) * is_text(values) - len(values), mostly
        ) and table.anywhere(f"repeats in {column}", filled.n_unique() < len(filled)):
            return column
    return None


def _is_angle(table: Table, column: str) -> bool:
    values = table.floats(column)
    beyond = table.anywhere(f"no angle in {column}", not values.is_between(-180, 360).all())
    return table.anywhere(f"numbers in {column}", values.count()) and not beyond


def _numbered(table: Table, key: str) -> tuple[pl.Series, pl.Series]:
    """The ids in the order in which they first appear; and each row's, or null if it has none."""
    given = table.frame[key]
    if not is_text(given):
        found = given = table.labels(key)
        ids = given.drop_nulls().unique(maintain_order=True)
        places = None
    elif given.dtype == pl.String and len(given) < 1000:
        found, places = table.labels(key), None
        ids = found.drop_nulls().unique(maintain_order=True)
    else:  # each spelling is looked at once
        found, places = distinct(given.cast(pl.Categorical) if given.dtype == pl.String else given)
        found = labels(found, table.name)
        ids = found.gather(places.unique(maintain_order=True)).drop_nulls()
        ids = ids.unique(maintain_order=True)
    numbers = pl.int_range(len(ids), dtype=pl.UInt32, eager=True)
    owners = found.replace_strict(ids, numbers, default=None, return_dtype=pl.UInt32)
    owners = owners if places is None else owners.gather(places)
    if table.is_text and (rounded := ids.str.contains(_ROUNDED)).any():
        why = "a spreadsheet has rounded the id, which may merge tracks; export it again as text"
        table.refuse(key, rounded.gather(owners), why)
    return ids, owners
