"""Random fields for images: identify, simulate, restore and inspect. See docs/fields.md.

The functions take arrays, in which NaN or a mask marks a missing pixel. What they fit is logged to
the logger "bourn".
"""

from bourn.fields.comparison import compare
from bourn.fields.detection import anomalies
from bourn.fields.figures import plot
from bourn.fields.fitting.correlations import apparent_order, sample_correlation, yule_walker
from bourn.fields.identification import identify
from bourn.fields.quarter import QuarterPlaneField, stability_radius
from bourn.fields.rasters import Raster
from bourn.fields.restoration import restore
from bourn.fields.separable import ARField, SeparableField
from bourn.fields.simulation import simulate
from bourn.fields.symmetric import SymmetricField

__all__ = [
    "ARField",
    "QuarterPlaneField",
    "Raster",
    "SeparableField",
    "SymmetricField",
    "anomalies",
    "apparent_order",
    "compare",
    "identify",
    "plot",
    "restore",
    "sample_correlation",
    "simulate",
    "stability_radius",
    "yule_walker",
]
