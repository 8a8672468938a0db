"""Tracks in, answers out: the functions behind the `bourn` command.

Each takes files, a folder or a data frame, with the keywords of `Reading`, and returns Polars
frames, which `write` saves. What they read and estimate is logged to the logger "bourn".
docs/tracks.md describes the tables, and docs/files.md their files.
"""

from bourn.tracks import report
from bourn.tracks.backtest import evaluate
from bourn.tracks.files.writing import write
from bourn.tracks.itinerary import stops, trips
from bourn.tracks.learning import fit
from bourn.tracks.live import Tracker
from bourn.tracks.paths import predict_paths
from bourn.tracks.prediction import predict
from bourn.tracks.simulation import simulate
from bourn.tracks.smoothing import smooth
from bourn.tracks.traffic import Traffic

__all__ = [
    "Tracker",
    "Traffic",
    "evaluate",
    "fit",
    "predict",
    "predict_paths",
    "report",
    "simulate",
    "smooth",
    "stops",
    "trips",
    "write",
]
