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
_SHORT = 0.02  # degrees on each axis; up to here the mid-latitude formulas are right to 2e-8


def _metres_in_a_degree(lat: Array) -> tuple[Array, Array, Array]:
    """East and north; and the sine of the latitude."""
    sine = np.sin(np.radians(lat))
    square = 1 - WGS84.es * sine**2
    normal = np.radians(WGS84.a) / np.sqrt(square)
    return normal * np.cos(np.radians(lat)), normal * (1 - WGS84.es) / square, sine


def legs(lon: Array, lat: Array, to_lon: Array, to_lat: Array) -> tuple[Array, Array, Array]:
    """The bearings on leaving and arriving, and the lengths. Short legs take a quicker way."""
    across, up = to_lon - lon, to_lat - lat
    east, north, sine = _metres_in_a_degree(lat + up / 2)
    east, north, veer = east * across, north * up, sine * across / 2
    middle, length = np.degrees(np.arctan2(east, north)), np.sqrt(east**2 + north**2)
    found, far = (middle - veer, middle + veer, length), np.maximum(abs(across), abs(up)) > _SHORT
    exact = WGS84.inv(lon[far], lat[far], to_lon[far], to_lat[far], return_back_azimuth=False)
    for own, values in zip(found, exact, strict=True):
        own[far] = values
    return found


def travel(lon: Array, lat: Array, bearing: Array, length: Array) -> tuple[Array, Array, Array]:
    """Where such legs end, and the bearings on arriving."""
    (x, y), up, veer = _vectors(bearing, length).T, np.zeros(len(lon)), 0.0
    for _ in range(3):
        east, north, sine = _metres_in_a_degree(lat + up / 2)
        across, up = (x + veer * (y - veer * x / 2)) / east, (y - veer * (x + veer * y / 2)) / north
        veer = np.radians(sine * across / 2).clip(-1, 1)
    found = lon + across, lat + up, bearing + sine * across
    far = (np.maximum(abs(across), abs(up)) > _SHORT) | (length > 3e3)
    far |= (abs(found[0]) > 180) | (abs(lat) > 89)
    exact = WGS84.fwd(lon[far], lat[far], bearing[far], length[far], return_back_azimuth=False)
    for own, values in zip(found, exact, strict=True):
        own[far] = values
    return found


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
        leaving, arriving, length = legs(np.roll(lon, 1), np.roll(lat, 1), lon, lat)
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
        lon, lat = self._points[anchors].T
        lon, lat, arriving = travel(lon, lat, heading + self.north[anchors], np.hypot(x, y))
        return np.column_stack([lon, lat]), arriving - heading


def _vectors(bearing: Array, length: Array) -> Array:
    angle = np.radians(bearing)
    return np.stack([length * np.sin(angle), length * np.cos(angle)], axis=-1)
