"""The track commands, file to file, on simulated fleets."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

import bourn
from benchmarks.timing import row, table


def run():
    fleet, ports = bourn.tracks.simulate(1000, places=20, complete=True)
    bourn.tracks.predict(fleet, ports, ahead=600)  # fills the cache
    table("Command", "Tracks", "Fixes", "Seconds")
    with tempfile.TemporaryDirectory() as folder:
        source, places, out = (Path(folder, f"{name}.parquet") for name in ("in", "ports", "out"))
        ports.write_parquet(places)
        for copies in 1, 50:
            tracks = pl.concat(fleet.with_columns(pl.col("track") + f"/{k}") for k in range(copies))
            tracks.write_parquet(source)
            for name, words in {
                "`smooth`": ["smooth", source],
                "`predict`, 20 destinations": ["predict", source, "--destinations", places],
            }.items():
                start = time.perf_counter()
                command = [sys.executable, "-m", "bourn", *words, "-o", out]
                subprocess.run(command, check=True, capture_output=True)
                seconds = time.perf_counter() - start
                row(name, f"{1000 * copies:,}", f"{tracks.height:,}", f"{seconds:.1f}")
