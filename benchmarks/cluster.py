"""The track commands on a local Dask cluster, whose workers have one thread and 2 GB each.

python -m benchmarks cluster, or a part of it: python -m benchmarks.cluster FOLDER MILLIONS RUN...
A run is a command and a number of workers, as in smooth:2, with 0 for no cluster; smooth:2:kill
also kills a worker once the output has begun.
"""

import contextlib
import hashlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import psutil

import bourn
from benchmarks.timing import row, table

FILES = 10


def save(folder, fixes):
    """Copies of a fleet, in CSV files by time: every track is in most files, among all the rest."""
    fleet, ports = bourn.tracks.simulate(1000, places=20, every=10, complete=True)
    ports.write_csv(folder.parent / "ports.csv")
    share = pl.int_range(pl.len()).over("track") * FILES // pl.len().over("track")
    fleet = fleet.drop("destination").with_columns(file=share)
    copies = [fleet.head(left) for left in range(fixes, 0, -fleet.height)]
    folder.mkdir()
    for file in range(FILES):
        parts = [
            copy.filter(file=file).drop("file").with_columns(pl.col("track") + f"/{k}")
            for k, copy in enumerate(copies)
        ]
        part = pl.concat(parts).sort("time", maintain_order=True)
        part.write_csv(folder / f"{file}.csv", float_precision=6)


def command(source, verb, workers, kill=False):
    """Its seconds, the peak GB of a worker and of the command, and a digest of its output."""
    out = source.parent / "out.csv"
    words = [verb, source, "-o", out]
    words += ["--destinations", source.parent / "ports.csv"] * (verb == "predict")
    words += ["--workers", str(workers), "--worker-memory", "2GB"] * (workers > 0)
    start, peaks = time.perf_counter(), {}
    process = psutil.Popen([sys.executable, "-m", "bourn", *words], stderr=subprocess.PIPE)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess, FileNotFoundError):
            children = [c for c in process.children() if "spawn_main" in str(c.cmdline())]
            for each in process, *children:
                peaks[each.pid] = max(peaks.get(each.pid, 0), each.memory_info().rss / 1e9)
            if kill and any(path.stat().st_size > 2e8 for path in out.parent.glob(".*.partial")):
                children[0].kill()
                kill = False
        time.sleep(0.1)
    seconds = time.perf_counter() - start
    assert process.returncode == 0, process.stderr.read().decode()
    assert not kill, "the run was too short to kill a worker in"
    with out.open("rb") as file:
        digest = hashlib.file_digest(file, "sha1").hexdigest()[:8]
    out.unlink()
    own = peaks.pop(process.pid)
    return seconds, len(peaks), max(peaks.values(), default=0.0), own, digest


def measure(folder, millions, *runs):
    source = Path(folder, f"{millions}-million")
    if not source.exists():
        save(source, int(float(millions) * 1e6))
    table(
        f"{millions} million", "Seconds", "Workers started", "Worker, GB", "Command, GB", "Output"
    )
    digests = {}
    for name in runs:
        verb, workers, *kill = name.split(":")
        seconds, count, worker, own, digest = command(source, verb, int(workers), bool(kill))
        row(name, f"{seconds:.1f}", str(count), f"{worker:.2f}", f"{own:.2f}", digest)
        assert digests.setdefault(verb, digest) == digest


def run():
    with tempfile.TemporaryDirectory() as folder:
        others = [f"{verb}:{n}" for verb in ("predict", "stops", "trips") for n in (0, 2)]
        measure(folder, 2, "smooth:0", *others)  # fills the cache
        measure(folder, 10, "smooth:0", "predict:1", *others)
        measure(folder, 50, "smooth:1", "smooth:2", "smooth:2:kill")


if __name__ == "__main__":
    measure(*sys.argv[1:])
