"""Points in three dimensions, where means and distances need no care at a pole or a meridian."""

import numpy as np

from bourn.core.arrays import Array
from bourn.tracks.geodesy import WGS84

_MEAN_RADIUS = (2 * WGS84.a + WGS84.b) / 3


def embed(points: Array, geographic: bool) -> Array:
    """(n, 3) in metres: from the centre of the Earth, or x, y and zero."""
    if not geographic:
        return np.column_stack([points, np.zeros(len(points))])
    lon, lat = np.radians(points).T
    sine = np.sin(lat)
    normal = WGS84.a / np.sqrt(1 - WGS84.es * sine**2)
    ring = normal * np.cos(lat)
    return np.column_stack([ring * np.cos(lon), ring * np.sin(lon), normal * (1 - WGS84.es) * sine])


def surface(points: Array, geographic: bool) -> Array:
    """The inverse of `embed`, for points on or near the ground."""
    if not geographic:
        return points[:, :2]
    x, y, z = points.T
    lat = np.arctan2(z, (1 - WGS84.es) * np.hypot(x, y))
    return np.asarray(np.degrees(np.column_stack([np.arctan2(y, x), lat])))


def apart(a: Array, b: Array) -> Array:
    """The straight distance between rows."""
    between = a - b
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", between, between)))


def over_ground(straight: Array, geographic: bool) -> Array:
    """The length of the arc over a straight distance."""
    if not geographic:
        return straight
    return np.asarray(2 * _MEAN_RADIUS * np.arcsin(np.minimum(straight / (2 * _MEAN_RADIUS), 1)))


def bearings(start: Array, end: Array, geographic: bool) -> tuple[Array, Array]:
    """From input points to others: degrees clockwise from north or the y axis, and metres."""
    if not geographic:
        return np.degrees(np.arctan2(*(end - start).T)), apart(start, end)
    bearing, _, length = WGS84.inv(start[:, 0], start[:, 1], end[:, 0], end[:, 1])
    return bearing, length
