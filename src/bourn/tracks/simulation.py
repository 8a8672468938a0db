"""Made-up traffic to try the other commands on: `bourn simulate`."""

import datetime
import math

import numpy as np
import polars as pl

from bourn.cm.model import CM
from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.gaussian import Gaussian
from bourn.gaussian import motion
from bourn.gaussian.continuous import ContinuousLinear
from bourn.tracks import durations
from bourn.tracks.durations import Duration
from bourn.tracks.geodesy import WGS84

_CENTRE = -35.0, 30.0  # longitude and latitude: open ocean, so that no real place is implied
_START = datetime.datetime(2030, 1, 1, tzinfo=datetime.UTC)
_FIXES = 60  # on a trip across the whole area
_MOST_TRACKS = 100_000


def simulate(
    count: int = 8,
    *,
    places: int = 5,
    speed: float = 8.0,
    every: Duration = 60.0,
    noise: float = 10.0,
    outliers: float = 0.01,
    complete: bool = False,
    geographic: bool = True,
    seed: int = 0,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`count` simulated trips between `places` ports, and the table of those ports.

    Trips go at about `speed` (m/s), with a fix about `every` so long that is off by `noise` (m),
    or far off with the chance `outliers`. Each is cut short unless `complete`. The tracks' column
    `destination` holds the truth, and every name begins with "simulated".
    """
    count, places = checks.count("count", count), checks.count("places", places, least=2)
    if max(count, places) > _MOST_TRACKS:
        raise InputError(f"count and places must be at most {_MOST_TRACKS:,}")
    if not 0 <= checks.shaped("outliers", outliers, ()) <= 1:
        raise InputError(f"outliers is {outliers}; it is a share of the fixes, from 0 to 1")
    step, noise = durations.seconds("every", every), checks.positive("noise", noise)
    speed = checks.positive("speed", speed)
    if step < 0.01 or not (1e-6 < speed < 1e6 and 1e-6 < noise < 1e6):
        raise InputError("every must be at least 10ms, and speed and noise between 1e-6 and 1e6")
    size = speed * step * _FIXES / 2
    rng = np.random.default_rng(checks.count("seed", seed, least=0))
    angles = 2 * math.pi * (np.arange(places) + rng.uniform(-0.2, 0.2, places)) / places
    ports = (
        size * rng.uniform(0.7, 1, (places, 1)) * np.column_stack([np.sin(angles), np.cos(angles)])
    )
    names = pl.Series([f"simulated-port-{k + 1}" for k in range(places)])

    trips = []
    for k in range(count):
        origin, goal = rng.choice(places, 2, replace=False)
        seconds, fixes = _trip(rng, ports[origin], ports[goal], speed, step, noise)
        wild = rng.random(len(fixes)) < outliers
        fixes[wild] += rng.normal(0, 100 * noise + 2 * speed * step, (wild.sum(), 2))
        shown = len(fixes) if complete else math.ceil(len(fixes) * rng.uniform(0.3, 0.8))
        moments = pl.Series(np.round((seconds[:shown] + 10 * step * k) * 1e3) * 1e3)
        columns = {
            "track": f"simulated-{k + 1}",
            "time": _START + moments.cast(pl.Int64).cast(pl.Duration("us")),
            **_coordinates(fixes[:shown], geographic),
            "destination": names[int(goal)],
        }
        trips.append(pl.DataFrame(columns))
    radius = np.full(places, round(size / 100, 2))
    return pl.concat(trips), pl.DataFrame(
        {"name": names, **_coordinates(ports, geographic), "radius_m": radius}
    )


def _trip(
    rng: np.random.Generator, origin: Array, goal: Array, speed: float, step: float, noise: float
) -> tuple[Array, Array]:
    """Times and fixes of a wandering path that is made to end at `goal`."""
    duration = math.dist(origin, goal) / speed * rng.lognormal(0, 0.1)
    gaps = np.round(step * rng.uniform(0.7, 1.3, max(2, round(duration / step))), 3 * (step < 10))
    seconds = np.r_[0.0, np.cumsum(gaps)]
    wander = motion.constant_velocity(2, 0.2 * speed**2 / duration)
    ends = Gaussian(
        np.r_[origin, (goal - origin) / seconds[-1], goal],
        np.diag([0, 0, 1, 1, 0, 0]) * speed**2 / 16,
    )
    trip = CM.induced(ContinuousLinear(wander, noise**2 * np.eye(2)), times=seconds, endpoints=ends)
    return seconds, trip.simulate(rng=rng).observations


def _coordinates(points: Array, geographic: bool) -> dict[str, Array]:
    x, y = points.T
    if not geographic:
        return {"x": x.round(3), "y": y.round(3)}
    lon, lat = (np.full(len(x), degrees) for degrees in _CENTRE)
    lon, lat, _ = WGS84.fwd(lon, lat, np.degrees(np.arctan2(x, y)), np.hypot(x, y))
    return {"lat": np.round(lat, 8), "lon": np.round(lon, 8)}
