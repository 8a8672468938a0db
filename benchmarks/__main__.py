"""python -m benchmarks [kalman] [cm] [learning] [startup] [tracks] [routes] [fields]"""

import importlib
import sys

for name in sys.argv[1:] or ["kalman", "cm", "learning", "startup", "tracks", "routes", "fields"]:
    importlib.import_module(f"benchmarks.{name}").run()
