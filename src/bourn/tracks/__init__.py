"""Tracks in, answers out: the functions behind the `bourn` command.

Each takes a path or a data frame (Polars, pandas or Arrow) and returns Polars frames. What they
read and estimate is logged to the logger "bourn". docs/tracks.md describes the tables.
"""

from bourn.tracks.itinerary import stops, trips
from bourn.tracks.prediction import predict
from bourn.tracks.simulation import simulate
from bourn.tracks.smoothing import smooth

__all__ = ["predict", "simulate", "smooth", "stops", "trips"]
