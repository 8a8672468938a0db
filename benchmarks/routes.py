"""Learning routes and predicting from them, as the history grows."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import bourn
from benchmarks.timing import row, table


def copies(trips, count, rng):
    """That many tracks, as later copies of `trips` that are each moved a little."""
    rounds = -(-count // trips["track"].n_unique())
    moved = (
        trips.with_columns(
            pl.col("track") + k * 1000,
            pl.col("time") + pl.duration(days=7 * k),
            pl.col("lat") + rng.normal(0, 3e-4),
        )
        for k in range(rounds)
    )
    return pl.concat(moved).filter(pl.col("track") < count)


def command(*words):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "bourn", *map(str, words)], check=True, capture_output=True
    )
    return time.perf_counter() - start


def run():
    rng = np.random.default_rng(0)
    trips, ports = bourn.tracks.simulate(1000, places=20, complete=True)
    trips = trips.with_columns(pl.col("track").rle_id())
    fleet = copies(trips, 50_000, rng).drop("destination")
    under_way = pl.int_range(pl.len()).over("track") < 0.8 * pl.len().over("track")
    fleet = fleet.filter(under_way)
    feed = fleet.filter(pl.col("track") < 1000).sort(pl.int_range(pl.len()).over("track"))
    warm = bourn.tracks.fit(copies(trips, 50, rng))  # fills the cache
    bourn.tracks.predict(feed, model=warm, ahead=600)
    print(f"\nThe fleet has {fleet['track'].n_unique():,} tracks and {fleet.height:,} fixes.")
    table("Past trips", "`fit`, s", "`predict`, fixes a second", "Live, fixes a second")
    with tempfile.TemporaryDirectory() as folder:
        past, places, now, out = (Path(folder, f"{name}.parquet") for name in "abcd")
        model = Path(folder, "model.bourn")
        ports.write_parquet(places)
        fleet.write_parquet(now)
        for count in 100, 1000, 10_000, 100_000:
            copies(trips, count, rng).write_parquet(past)
            fitting = command("fit", past, "--destinations", places, "-o", model)
            batch = command("predict", now, "--model", model, "--ahead", "10min", "-o", out)
            tracker, start = bourn.tracks.Tracker(model, ahead=600), time.perf_counter()
            for rows in feed.iter_slices(2000):
                tracker.update(rows)
            rates = fleet.height / batch, feed.height / (time.perf_counter() - start)
            row(f"{count:,}", f"{fitting:.1f}", *(f"{round(rate, -2):,.0f}" for rate in rates))
