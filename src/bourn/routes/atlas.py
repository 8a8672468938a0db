"""The past trips, as routes that a track can be compared with."""

import functools
from dataclasses import dataclass

import numpy as np

from bourn.core.arrays import Array, frozen
from bourn.routes.kernels.compare import (
    FEATURES,
    Candidates,
    Routes,
    Shortlist,
    describe,
    match,
    screen,
)
from bourn.routes.kernels.follow import Sketch

NODES = 64
MOST_ROUTES = 4000
_SHORTLIST, _CANDIDATES = 192, 48
_DAY, _DAILY = 86400.0, [i for i, name in enumerate(FEATURES) if "_of_" in name]


def take(rows: Sketch | Candidates, index: Array | slice) -> list[Array]:
    return [field[index] for field in rows]


@dataclass(frozen=True, eq=False)
class Atlas:
    routes: Routes

    @functools.cached_property
    def _coarse(self) -> Array:
        kept = np.linspace(0, NODES - 1, 22).round().astype(int)
        return frozen(self.routes.nodes[:, kept].transpose(1, 2, 0), np.float32)

    @property
    def batch(self) -> int:
        """How many queries to take at a time, so that their arrays stay in the cache."""
        return max(1, 16_000 // (_CANDIDATES + len(self.routes.places)))

    def candidates(self, sketch: Sketch, clocks: Array, barred: Array | None = None) -> Candidates:
        """`barred` (queries, routes) marks the routes that may not be used."""
        routes, count = self.routes, len(clocks)
        rough = np.empty((count, len(routes.nodes)), np.float32)
        screen(self._coarse, sketch.points.astype(np.float32), rough)
        if barred is not None:
            rough[barred] = np.inf
        size = min(_SHORTLIST, rough.shape[1])
        listed = np.sort(np.argpartition(rough, size - 1, axis=1)[:, :size])
        mismatch = np.take_along_axis(rough, listed, axis=1).astype(float)
        short = Shortlist(listed, mismatch, *np.zeros((2, count, size)))
        match(routes, sketch, clocks, short)
        shape = count, _CANDIDATES + len(routes.places)
        features = np.zeros((*shape, len(FEATURES)), np.float32)
        out = Candidates(features, *np.full((2, *shape), -1), *np.zeros((2, *shape)))
        tally = np.zeros((2, len(routes.places)))
        describe(routes, sketch, clocks, short, np.argsort(mismatch, axis=1), tally, out)
        if np.ptp(routes.clocks) < _DAY:  # such a history cannot show what recurs from day to day
            features[..., _DAILY] = 0.0
        return out
