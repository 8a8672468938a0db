"""What a new process costs, and how much memory a likelihood needs."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import bourn
from benchmarks.timing import row, table

EXAMPLES = Path(__file__).parents[1] / "examples"
FIRST_CALL = """
import numpy as np, bourn
n, m = {}
bourn.LinearGaussian(np.tri(n) / n, np.eye(n), np.eye(m, n), np.eye(m)).smooth(np.ones((99, m)))
"""


def run():
    tracks, ports = EXAMPLES / "simulated-tracks.csv", EXAMPLES / "simulated-ports.csv"
    commands = {
        "`import bourn`": ["-c", "import bourn"],
        "`bourn --help`": ["-m", "bourn", "--help"],
        "first `smooth`, 4x2": ["-c", FIRST_CALL.format((4, 2))],
        "first `smooth`, 64x16": ["-c", FIRST_CALL.format((64, 16))],
        "the README's example": ["-m", "bourn", "predict", tracks, "--destinations", ports],
    }
    table("A whole process", "Empty cache, s", "Warm cache, s")
    for name, words in commands.items():
        with tempfile.TemporaryDirectory() as cache:
            environment, times = os.environ | {"BOURN_CACHE_DIR": cache}, []
            for _ in range(4):
                start = time.perf_counter()
                subprocess.run(
                    [sys.executable, *words], env=environment, check=True, capture_output=True
                )
                times.append(time.perf_counter() - start)
        row(name, f"{times[0]:.2f}", f"{np.median(times[1:]):.2f}")

    table("Steps of a likelihood", "Peak memory beyond the input, kB")
    model, rng = (
        bourn.ContinuousLinear(bourn.motion.singer(timescale=9), np.eye(2)),
        np.random.default_rng(0),
    )
    model.log_likelihood(np.zeros((3, 2)), np.arange(3.0))
    for steps in 10**5, 10**7:
        y, times = rng.normal(size=(steps, 2)), rng.random(steps).cumsum()
        tracemalloc.start()
        model.log_likelihood(y, times)
        row(f"{steps:,}", f"{tracemalloc.get_traced_memory()[1] / 1e3:.0f}")
        tracemalloc.stop()
