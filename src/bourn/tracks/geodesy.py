"""Lay each track on a plane in metres, and find plane points on the globe again.

No one projection holds for a track that crosses an ocean or a pole. So the ellipsoid is *rolled*
along the track: every leg keeps its geodesic length and every turn its angle. A geodesic flown at a
steady speed becomes a straight line flown at that speed, wherever it goes. A point near the track
is placed by its distance and bearing from a nearby fix, its *anchor*.
"""

from typing import Protocol

import numpy as np
from pyproj import Geod

from bourn.core.arrays import Array
from bourn.core.series import Rows

WGS84 = Geod(ellps="WGS84")


class Positions(Protocol):
    @property
    def rows(self) -> Rows: ...
    @property
    def points(self) -> Array: ...
    @property
    def located(self) -> Array: ...
    @property
    def geographic(self) -> bool: ...


class Plane(Protocol):
    """`fixes` is (rows, 2), with each track starting at the origin. Points are (..., 2)."""

    fixes: Array
    north: Array  # (rows,): on the spine, the bearing in degrees of the plane's y axis

    def flatten(self, near: Array, points: Array) -> Array:
        """Input points on the plane, each seen from the row `near`."""

    def restore(self, near: Array, flat: Array) -> tuple[Array, Array]:
        """The inverse of `flatten`; and the bearing in degrees of the plane's y axis there."""


def lay_out(tracks: Positions, spine: Array) -> Plane:
    """The plane of `tracks`, which goes through the rows where `spine` is true."""
    return _Rolled(tracks, spine) if tracks.geographic else _Shifted(tracks, spine)


def _anchors(tracks: Positions, spine: Array) -> Array:
    """For each row, the spine's latest row up to it in the track, or else its first."""
    index, owners = np.arange(len(spine)), tracks.rows.owners()
    before = np.maximum.accumulate(np.where(spine, index, -1))
    after = np.minimum.accumulate(np.where(spine, index, len(spine) - 1)[::-1])[::-1]
    return np.where(before >= tracks.rows.starts[owners], before, after)


class _Shifted:
    def __init__(self, tracks: Positions, spine: Array) -> None:
        first = _anchors(tracks, spine)[tracks.rows.starts[:-1]]
        self._origins = np.repeat(tracks.points[first], tracks.rows.lengths, axis=0)
        self.fixes: Array = tracks.points - self._origins
        self.north: Array = np.zeros(len(spine))

    def flatten(self, near: Array, points: Array) -> Array:
        return np.asarray(points - self._origins[near])

    def restore(self, near: Array, flat: Array) -> tuple[Array, Array]:
        return flat + self._origins[near], np.zeros(len(flat))


class _Rolled:
    def __init__(self, tracks: Positions, spine: Array) -> None:
        self._points, self._anchors = tracks.points, _anchors(tracks, spine)
        rows = np.flatnonzero(spine)
        lon, lat = tracks.points[rows].T
        leaving, arriving, length = WGS84.inv(
            np.roll(lon, 1), np.roll(lat, 1), lon, lat, return_back_azimuth=False
        )
        opens = np.diff(tracks.rows.owners()[rows], prepend=-1) != 0
        first = np.flatnonzero(opens)[np.cumsum(opens) - 1]

        def along(steps: Array) -> Array:
            steps[opens] = 0.0
            total = np.cumsum(steps, axis=0)
            return np.asarray(total - total[first])

        veer = (arriving - leaving + 180) % 360 - 180
        self.north: Array = np.zeros(len(spine))
        self.north[rows] = along(veer)
        self.fixes: Array = np.full((len(spine), 2), np.nan)
        self.fixes[rows] = along(_vectors(arriving - self.north[rows], length))
        others = np.flatnonzero(tracks.located & ~spine)
        self.fixes[others] = self.flatten(others, tracks.points[others])

    def flatten(self, near: Array, points: Array) -> Array:
        anchors = self._anchors[near]
        start, end = np.broadcast_arrays(self._points[anchors], points)
        bearing, _, length = WGS84.inv(start[..., 0], start[..., 1], end[..., 0], end[..., 1])
        return np.asarray(self.fixes[anchors] + _vectors(bearing - self.north[anchors], length))

    def restore(self, near: Array, flat: Array) -> tuple[Array, Array]:
        anchors = self._anchors[near]
        x, y = (flat - self.fixes[anchors]).T
        heading = np.degrees(np.arctan2(x, y))
        lon, lat, arriving = WGS84.fwd(
            self._points[anchors, 0],
            self._points[anchors, 1],
            heading + self.north[anchors],
            np.hypot(x, y),
            return_back_azimuth=False,
        )
        return np.column_stack([lon, lat]), arriving - heading


def _vectors(bearing: Array, length: Array) -> Array:
    angle = np.radians(bearing)
    return np.stack([length * np.sin(angle), length * np.cos(angle)], axis=-1)
