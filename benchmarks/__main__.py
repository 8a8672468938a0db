"""python -m benchmarks [kalman] [startup] [tracks]"""

import importlib
import sys

for name in sys.argv[1:] or ["kalman", "startup", "tracks"]:
    importlib.import_module(f"benchmarks.{name}").run()
