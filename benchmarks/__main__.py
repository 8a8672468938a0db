"""python -m benchmarks [kalman] [cm] [learning] [startup] [tracks] [routes] [curves]"""

import importlib
import sys

for name in sys.argv[1:] or ["kalman", "cm", "learning", "startup", "tracks", "routes", "curves"]:
    importlib.import_module(f"benchmarks.{name}").run()
