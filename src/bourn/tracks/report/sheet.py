"""What a map shows, layer by layer, cut down to what a browser draws quickly."""

from typing import Any

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.tracks.reading import coordinates
from bourn.tracks.report import columns, document

MOST_ROWS = 50_000  # of the table; and so of the tracks
MOST_POINTS = 250_000  # in a layer


def evenly(lengths: Array, counts: Array) -> Array:
    """The rows of `counts` evenly spaced points in each run of `lengths`, ending at its last."""
    owners = np.repeat(np.arange(len(lengths)), counts)
    from_end = (np.cumsum(counts) - 1)[owners] - np.arange(counts.sum())
    back = from_end * (lengths[owners] - 1) // np.maximum(counts[owners] - 1, 1)
    return np.asarray((np.cumsum(lengths) - 1)[owners] - back)


def _shares(lengths: Array, budget: int) -> Array:
    """The lengths, with the longest cut to one size so that they add up to `budget` at most."""
    ranked = np.sort(lengths)
    room = (budget - (np.cumsum(ranked) - ranked)) // np.arange(len(ranked), 0, -1)
    return lengths if lengths.sum() <= budget else np.minimum(lengths, room.max())


class Sheet:
    """A page being filled in. Every point and table row has an owner, one of `ids`."""

    def __init__(self, ids: pl.Series, geographic: bool, dated: bool) -> None:
        self.ids, self.geographic = ids, geographic
        self.notes: list[str] = []
        self.data: dict[str, Any] = {"geographic": geographic, "dated": dated, "layers": {}}
        if len(ids) > MOST_ROWS:
            self.notes.append(f"Only the first {MOST_ROWS:,} of {len(ids):,} tracks are shown.")

    def owners(self, table: pl.DataFrame) -> Array:
        return columns.places_in(self.ids, table["track"])

    def points(self, table: pl.DataFrame, prefix: str = "") -> Array:
        names = coordinates(np.empty((0, 2)), self.geographic, prefix)
        points = table.select(*names).to_numpy().astype(float)
        return points[:, ::-1] if self.geographic else points

    def add(
        self,
        name: str,
        owners: Array,
        points: Array,
        pieces: Array | None = None,
        **values: pl.Series | Array,
    ) -> None:
        """A layer, sorted by owner. Its line breaks where `pieces` changes or a point is NaN."""
        missing = np.isnan(points[:, 0])
        rows = np.flatnonzero(~missing & (owners < MOST_ROWS))
        lengths = np.bincount(owners[rows], minlength=min(len(self.ids), MOST_ROWS))
        counts = _shares(lengths, MOST_POINTS)
        if counts.sum() < len(rows):
            self.notes.append(
                f"Thinned: {counts.sum():,} of the {len(rows):,} points of the {name} are drawn, "
                f"evenly spaced and at most {counts.max():,} a track."
            )
            rows = rows[evenly(lengths, counts)]
        breaks = missing if pieces is None else missing | (np.diff(pieces, prepend=pieces[:1]) != 0)
        if len(rows):
            self.data["layers"][name] = {
                "starts": pl.Series(np.r_[0, np.cumsum(counts)]),
                "breaks": pl.Series(np.flatnonzero(np.diff(np.cumsum(breaks)[rows])) + 1),
                **self._positions(points[rows]),
                **{key: columns.numbers(column[rows], 3) for key, column in values.items()},
            }

    def mark(self, names: pl.Series, points: Array, radii: Array) -> None:
        """The named places."""
        radius = columns.numbers(radii, 3)
        self.data["places"] = {"names": columns.text(names), "radius": radius}
        self.data["places"] |= self._positions(points)

    def page(
        self,
        title: str,
        facts: dict[str, int],
        table: list[pl.Series],
        owners: Array,
        **per_row: pl.Series | Array,
    ) -> str:
        """The finished page. `table` has a row for each of `owners`."""
        shown = min(MOST_ROWS, int((owners < MOST_ROWS).sum()))
        if shown < len(owners) != len(self.ids):
            self.notes.append(f"The table has the first {shown:,} of {len(owners):,} rows.")
        rows = {"owner": owners, **per_row}
        content = {
            "facts": list(facts.items()),
            "notes": self.notes,
            "table": columns.described(column[:shown] for column in table),
            "rows": {key: columns.numbers(column[:shown], 3) for key, column in rows.items()},
        }
        return document.render(title, self.data | content)

    def _positions(self, points: Array) -> dict[str, pl.Series]:
        decimals = 7 if self.geographic else 3  # a centimetre, or a millimetre
        return {axis: columns.numbers(points[:, k], decimals) for k, axis in enumerate("xy")}
