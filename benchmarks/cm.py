"""CM models: smoothing beside statsmodels, and a model of a million steps."""

import functools
import subprocess
import sys

import numpy as np

import bourn
from benchmarks.kalman import dense_model, smoothing, with_gaps
from benchmarks.timing import row, table

MILLION = """
import pathlib, time, numpy as np, bourn
motion = bourn.motion.constant_velocity(2, [[1.0, 0.3], [0.3, 0.5]])
model = bourn.LinearGaussian(*motion.discretise(1.0), motion.position, np.eye(2))
ends = bourn.Gaussian(np.zeros(8), np.eye(8))
for steps in 10, 1_000_000:
    stamps = [time.perf_counter()]
    {build}
    stamps.append(time.perf_counter())
    assert cm.classify() == {kind!r}
    stamps.append(time.perf_counter())
    assert len(cm.simulate(rng=0).states) == steps + 1
    stamps.append(time.perf_counter())
status = pathlib.Path("/proc/self/status").read_text().split()
print(*np.diff(stamps), status[status.index("VmHWM:") + 1])
"""
BUILDS = {
    "induced": ("cm = bourn.CM.induced(model, steps, endpoints=ends)", "reciprocal"),
    "from parameters": ("cm = bourn.CM(*[np.eye(4) / 2] * 3, ends, steps=steps)", "cm_l"),
}


def augmented(cm):
    """The Markov model of each state followed by the destination, which a peer can smooth."""
    n, p, entries = cm.size, len(cm.selector), len(cm.transition)
    T, Q = np.zeros((2, cm.steps, n + p, n + p))
    T[:, n:, n:], T[-1, :p, n:] = np.eye(p), np.eye(p)
    T[:entries, :n] = np.concatenate([cm.transition, cm.gain], axis=2)
    Q[:entries, :n, :n] = cm.transition_cov
    H = np.pad(cm.observation, [(0, 0), (0, p)])
    return bourn.LinearGaussian(T, Q, H, cm.observation_cov, cm.endpoints)


def run():
    rng = np.random.default_rng(0)
    motion = bourn.motion.constant_velocity(2, 0.01)
    plane = bourn.LinearGaussian(*motion.discretise(1.0), motion.position, np.eye(2))
    table("Work", "bourn, ns a step", "Fastest peer", "Its ns a step", "Ratio", "Target")
    for work, model, p, steps, target in (
        ("constant velocity, 10,000 steps", plane, 4, 10_000, 10),
        ("constant velocity, to a position", plane, 2, 10_000, 10),
        ("dense 4x2, 100,000 steps", dense_model(4, 2, rng), 4, 100_000, 10),
        ("dense 6x3, 10,000 steps", dense_model(6, 3, rng), 6, 10_000, 10),
        ("constant velocity, 100 steps", plane, 4, 100, None),
    ):
        size = model.size + p
        ends = bourn.Gaussian(rng.normal(size=size), np.cov(rng.normal(size=(size, 3 * size))))
        cm = bourn.CM.induced(model, steps, endpoints=ends)
        y = with_gaps(cm, steps + 1, rng)
        smoothing(f"CM, {work}", augmented(cm), y, target, functools.partial(cm.smooth, y))

    table("A million steps of 4 states", "Build, s", "Classify, s", "Simulate, s", "Peak MB")
    for name, (build, kind) in BUILDS.items():
        script = MILLION.format(build=build, kind=kind)
        subprocess.run(
            [sys.executable, "-c", script.replace(", 1_000_000", ",")],
            check=True,
            capture_output=True,
        )
        done = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
        *seconds, peak = map(float, done.stdout.split())
        row(name, *(f"{s:.2f}" for s in seconds), f"{peak * 1.024e-3:,.0f}")
