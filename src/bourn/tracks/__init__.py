"""Tracks in, answers out: the functions behind the `bourn` command.

Each takes a path or a data frame (Polars, pandas or Arrow) and returns Polars frames. What they
read and estimate is logged to the logger "bourn". docs/tracks.md describes the tables.
"""

from bourn.tracks.backtest import evaluate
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
    "simulate",
    "smooth",
    "stops",
    "trips",
]
