"""The stretch of travel that each track is now on."""

from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.tracks.following import Followed

_CLEARLY = 5.0  # standard deviations of a fix; a track that has gone less far has not set out


class Trips(NamedTuple):
    """One for each track."""

    origin: Array  # (tracks, 2), on the plane
    elapsed: Array  # seconds from there to the last row
    length: Array  # metres along the track; zero if it has not set out

    @property
    def under_way(self) -> Array:
        return (self.length > 0) & (self.elapsed > 0)

    def take(self, index: Array | slice) -> "Trips":
        return Trips(*(field[index] for field in self))


def current_trips(followed: Followed) -> Trips:
    """A trip began at the row since which the track has made the most headway.

    Headway is the distance made good, less a charge for path and time. That leaves out a wait at
    the start and the earlier legs of a long log, and keeps ordinary bends and pauses.
    """
    rows, seconds = followed.tracks.rows, followed.tracks.seconds
    owners, firsts, lasts = rows.owners(), rows.starts[:-1], rows.lasts
    position, speed = followed.smoothed.mean[:, 0], np.hypot(*followed.smoothed.mean[:, 1].T)
    steps = np.r_[0.0, np.hypot(*np.diff(position, axis=0).T)]
    steps[firsts] = 0.0
    travelled = np.cumsum(steps)
    path, time = (total[lasts][owners] - total for total in (travelled, seconds))
    # Weighting by distance gives the speed under way, however long the track also stood still.
    cruise = np.add.reduceat(speed * steps, firsts) / np.where(path[firsts] > 0, path[firsts], 1)
    distance = np.hypot(*(position[lasts][owners] - position).T)
    headway = distance - path / 5 - cruise[owners] * time / 10
    best = headway == np.maximum.reduceat(headway, firsts)[owners]
    began = np.maximum.reduceat(np.where(best, np.arange(rows.total), 0), firsts)
    began = np.where(distance[began] > _CLEARLY * followed.movement.noise, began, lasts)
    return Trips(position[began], time[began], path[began])
