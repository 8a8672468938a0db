"""The track commands, file to file, on simulated fleets; and `smooth` beside MovingPandas."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import bourn
from benchmarks.timing import row, table

PEER = """
import sys, time, pandas, movingpandas
start = time.perf_counter()
fixes = pandas.read_csv(sys.argv[1], parse_dates=["time"])
tracks = movingpandas.TrajectoryCollection(fixes, "track", t="time", x="lon", y="lat")
smoothed = movingpandas.KalmanSmootherCV(tracks).smooth(0.1, 10).to_point_gdf()
smoothed.assign(lon=smoothed.geometry.x, lat=smoothed.geometry.y).to_csv(sys.argv[2])
print(time.perf_counter() - start)
"""


def command(*words):
    """Its seconds and its peak memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "bourn", *words], stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def save(fleet, fixes, path):
    """Copies of the fleet, a part at a time: a child's peak memory starts at this process's."""
    with path.open("wb") as file:
        for k, left in enumerate(range(fixes, 0, -fleet.height)):
            part = fleet.head(left).with_columns(pl.col("track") + f"/{k}")
            part.write_csv(file, include_header=k == 0, float_precision=6)


def run():
    fleet, ports = bourn.tracks.simulate(1000, places=20, every=10, complete=True)
    fleet, rates = fleet.drop("destination"), {}
    table("Command", "Fixes", "Seconds", "GB")
    with tempfile.TemporaryDirectory() as folder:
        source, places, out, other = (Path(folder, f"{n}.csv") for n in ("in", "to", "out", "peer"))
        ports.write_csv(places)
        jobs = {
            "`smooth`": ["smooth", source, "-o", out],
            "`predict`, 20 destinations": [
                "predict",
                source,
                "--destinations",
                places,
                "-o",
                other,
            ],
        }
        for fixes in 10_000, 1_000_000, 10_000_000:
            save(fleet, fixes, source)
            for name, words in list(jobs.items())[: 1 if fixes > 1e6 else 2]:
                if fixes == 10_000:
                    command(*words)  # fills the cache
                seconds, memory = command(*words)
                rates[name, fixes] = fixes / seconds
                row(name, f"{fixes:,}", f"{seconds:.1f}", f"{memory:.1f}")

        save(fleet, 5000, source)
        command(*jobs["`smooth`"])
        done = subprocess.run(
            [sys.executable, "-c", PEER, source, other], capture_output=True, check=True
        )
        peer = 5000 / float(done.stdout)
        ours, theirs = (pl.read_csv(path).sort("track", "time")["lat"] for path in (out, other))
        apart = np.median(abs(ours - theirs)) * 111e3
        assert apart < 20, apart  # the models differ, and the fixes have 10 m of noise
        table("MovingPandas, fixes a second", "bourn at 1 million", "At 10 million", "Target")
        ratios = (f"{rates['`smooth`', fixes] / peer:,.0f}x" for fixes in (10**6, 10**7))
        row(f"{peer:,.0f}", *ratios, "500x")
