"""Simulated traffic with known truth: streets with a fork, and a hall that people cross freely."""

import numpy as np
import polars as pl

# Each way is a line of corners. The first two share their first leg, which heads for neither end.
WAYS = {
    "north": [(0, 0), (3000, 0), (3000, 3000), (0, 3000)],
    "south": [(0, 0), (3000, 0), (3000, -3000), (6000, -3000)],
    "home": [(0, 3000), (-2000, 3000), (-2000, 0), (0, 0)],
}
PLACES = pl.DataFrame(
    [(name, *way[-1], 100) for name, way in WAYS.items()],
    ["name", "x", "y", "radius_m"],
    orient="row",
)


def drive(way, rng, began=0.0, every=15.0):
    """About 10 m/s, with 5 m of noise."""
    corners = np.array(way, float)
    along = np.r_[0, np.hypot(*np.diff(corners, axis=0).T).cumsum()]
    paces = rng.lognormal(0, 0.08) * rng.lognormal(0, 0.1, len(along) - 1) / 10
    reached = np.r_[0, (np.diff(along) * paces).cumsum()]
    time = np.linspace(0, reached[-1], round(reached[-1] / every))
    x, y = (np.interp(time, reached, c) + rng.normal(0, 5, len(time)) for c in corners.T)
    return pl.DataFrame({"time": (began + time).round(3), "x": x, "y": y})


def streets(count, seed, began=0.0):
    rng = np.random.default_rng(seed)
    names = rng.choice(list(WAYS), count, p=[0.45, 0.15, 0.4])
    return pl.concat(
        drive(WAYS[name], rng, began + 2000 * k + rng.uniform(0, 900)).select(
            pl.lit(k).alias("track"), pl.all(), destination=pl.lit(name)
        )
        for k, name in enumerate(names.tolist())
    )


def hall(count, seed):
    """Six doors, ten jittery fixes a second, and a pace and a swerve for each person."""
    rng, angles, trips = np.random.default_rng(seed), np.arange(6) * np.pi / 3, []
    doors = 8 * np.c_[np.cos(angles), np.sin(angles)]
    for k in range(count):
        origin, goal = rng.choice(6, 2, replace=False)
        way = doors[goal] - doors[origin]
        share = np.linspace(0, 1, round(10 * np.hypot(*way) / rng.lognormal(0.2, 0.25)))[:, None]
        swerve = np.sin(np.pi * share * [1, 2]) @ (rng.normal(size=(2, 2)) * [[0.8], [0.3]])
        x, y = (doors[origin] + share * way + swerve + rng.normal(0, 0.1, swerve.shape)).T
        time = 60.0 * k + np.arange(len(x)) / 10
        trips.append(pl.DataFrame({"track": k, "time": time, "x": x, "y": y, "destination": goal}))
    return pl.concat(trips)


def part(trips, first, last):
    """The fixes between those shares of each track."""
    share = pl.int_range(pl.len()).over("track") / pl.len().over("track")
    return trips.filter(share >= first, share <= last)


def ends(trips):
    return trips.group_by("track", maintain_order=True).last()
