"""Motion models for `bourn.ContinuousLinear`. See `bourn.gaussian.motion` for the conventions."""

from bourn.gaussian.motion import (
    Motion,
    constant_acceleration,
    constant_velocity,
    integrated_ornstein_uhlenbeck,
    linear,
    ornstein_uhlenbeck,
    random_walk,
    singer,
    turn,
)

__all__ = [
    "Motion",
    "constant_acceleration",
    "constant_velocity",
    "integrated_ornstein_uhlenbeck",
    "linear",
    "ornstein_uhlenbeck",
    "random_walk",
    "singer",
    "turn",
]
