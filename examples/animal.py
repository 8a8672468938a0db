"""Tell resting or foraging from travelling, by the lengths of an animal's steps and its turns.

    python examples/animal.py [FOLDER]

FOLDER holds `movebank-bats.csv`, the flights of European free-tailed bats (O'Mara et al. 2021).
Without it, an animal is simulated.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from pyproj import Geod

import bourn
from bourn.emissions import Gamma, Product, VonMises


def steps_and_turns(flight):
    """Metres and radians. A step much longer or shorter in time than is usual counts as missing."""
    lon, lat = flight["location-long"].to_numpy(), flight["location-lat"].to_numpy()
    bearings, _, metres = Geod(ellps="WGS84").inv(lon[:-1], lat[:-1], lon[1:], lat[1:])
    seconds = flight["timestamp"].diff().dt.total_seconds().to_numpy()[1:]
    usual = abs(seconds / np.median(seconds) - 1) < 0.25
    bearings = np.where(usual & (metres > 0), np.radians(bearings), np.nan)
    return np.column_stack([np.where(usual, metres, np.nan), np.diff(bearings, prepend=np.nan)])


def bats(folder):
    """A series for each night of each bat."""
    fixes = pl.read_csv(Path(folder, "movebank-bats.csv"), try_parse_dates=True)
    fixes = fixes.drop_nulls(["location-long", "location-lat"]).sort("timestamp")
    fixes = fixes.with_columns(night=(pl.col("timestamp") - pl.duration(hours=12)).dt.date())
    flights = fixes.partition_by("individual-local-identifier", "night")
    return bourn.Batch([steps_and_turns(flight) for flight in flights if len(flight) > 2])


def simulated():
    moves = Product([Gamma([1.2, 6], [20, 40], zeros=[0.05, 0]), VonMises([np.pi, 0], [0.4, 8])])
    animal = bourn.HMM("stationary", [[0.9, 0.1], [0.05, 0.95]], moves)
    return bourn.Batch(animal.simulate(500, series=6, rng=0).observations)


def main(folder=None):
    y = simulated() if folder is None else bats(folder)
    fit = bourn.HMM.learn(y, 2, ["gamma", "von_mises"])
    print(fit)
    steps, turns = fit.model.emission.parts
    lengths, path = steps.shapes * steps.scales, fit.model.most_likely(y).states.values
    for name, k in zip(["resting or foraging", "travelling"], np.argsort(lengths), strict=True):
        print(
            f"{name}: {np.mean(path == k):.0%} of the time, in bouts of "
            f"{1 / (1 - fit.model.transition[k, k]):.0f} steps of {lengths[k]:.0f} m, "
            f"with turns of concentration {turns.concentrations[k]:.1f}"
        )
    return np.sort(lengths), turns.concentrations[np.argsort(lengths)]


if __name__ == "__main__":
    main(*sys.argv[1:2])
