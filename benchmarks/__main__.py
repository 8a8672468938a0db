"""python -m benchmarks [PART ...]"""

import importlib
import sys

PARTS = [
    "kalman",
    "cm",
    "learning",
    "nonlinear",
    "discrete",
    "curves",
    "fields",
    "startup",
    "tracks",
    "gaps",
    "routes",
    "cluster",
]

for name in sys.argv[1:] or PARTS:
    importlib.import_module(f"benchmarks.{name}").run()
