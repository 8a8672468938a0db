"""A prediction for some tracks, and its tables."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.tracks.reading import coordinates, later

_ETAS = "eta", "eta_low", "eta_high"
_NEVER = 1e10  # seconds; three centuries, so that a date can still hold it


class Question(NamedTuple):
    """Seconds from each track's last fix to the moments that are asked about, if they are."""

    ahead: Array | None = None
    at: Array | None = None
    for_each: bool = False  # whether arrival times are wanted for each destination
    device: Any = None  # on which bridges are scored


class Outlook(NamedTuple):
    """A row for each track. NaN is no answer."""

    status: Array
    names: pl.Series | None  # of the destinations; without them, there are only positions
    best: Array
    chance: Array  # (tracks, destinations)
    left: Array  # (tracks, 1 + destinations if for each, 3): seconds, as in _ETAS
    extras: dict[str, Array]  # further columns
    positions: dict[str, Array]  # by prefix, (tracks, 3): a point as in the input, and a radius

    def summary(self, ids: pl.Series, times: pl.Series, geographic: bool) -> pl.DataFrame:
        columns: dict[str, Any] = {"track": ids, "time": times}
        columns["status"] = pl.Series(self.status.tolist(), dtype=pl.String)
        if self.names is not None:
            columns["destination"] = self.names.gather(self.best)
            columns |= {"probability": self.chance.max(axis=1), **_etas(times, self.left[:, 0])}
        columns |= self.extras
        for prefix, position in self.positions.items():
            columns |= coordinates(position[:, :2], geographic, f"{prefix}_")
            columns[f"{prefix}_radius_m"] = position[:, 2]
        table = pl.DataFrame(columns, nan_to_null=True)
        return table.with_columns(pl.col("^unusual$").cast(pl.Boolean))

    def each(self, ids: pl.Series, times: pl.Series) -> pl.DataFrame:
        assert self.names is not None
        owners, candidates = np.indices(self.chance.shape).reshape(2, -1)
        columns = {"track": ids.gather(owners), "destination": self.names.gather(candidates)}
        etas = _etas(times.gather(owners), self.left[:, 1:].reshape(-1, 3))
        return pl.DataFrame({**columns, "probability": self.chance.ravel(), **etas})


def _etas(times: pl.Series, left: Array) -> dict[str, pl.Series]:
    return {
        name: later(times, own.clip(max=_NEVER).round(3))
        for name, own in zip(_ETAS, left.T, strict=True)
    }
