"""Methods and ready parts for `bourn.Nonlinear` and `bourn.Generative`. See docs/nonlinear.md."""

from bourn.nonlinear.methods import Extended, Grid, Particles, Unscented
from bourn.nonlinear.parts import Bearing, CoordinatedTurn, RangeBearing

__all__ = [
    "Bearing",
    "CoordinatedTurn",
    "Extended",
    "Grid",
    "Particles",
    "RangeBearing",
    "Unscented",
]
