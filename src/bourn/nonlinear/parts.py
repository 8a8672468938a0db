"""Ready functions for `bourn.Nonlinear`, in a plane. A state begins with x and y."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.nonlinear.functions.signatures import Ready

_STRAIGHT = 0.01  # radians; for a smaller turn, a series keeps more digits of the slopes


class CoordinatedTurn(Ready):
    """A steady speed and rate of turn. The state is x, y, vx, vy and that rate.

    The rate is in radians a unit of time, anticlockwise. In that time each velocity gains the
    variance `intensity`, and the rate gains `turn_intensity`. If `straight`, the rate has no
    effect, which suits the plain mode of a `Switching` model. Without times, a step takes 1.
    """

    intensity: Array
    turn_intensity: Array
    straight: bool

    def __init__(self, intensity: float, turn_intensity: float, *, straight: bool = False) -> None:
        for name, value in {"intensity": intensity, "turn_intensity": turn_intensity}.items():
            self._set(**{name: checks.covariance(name, value, 1).reshape(())})
        self._set(straight=bool(straight))

    def __call__(self, state: Array, dt: float = 1.0) -> Array:
        if len(state) != 5:
            raise InputError(f"a CoordinatedTurn has 5 states, but initial has {len(state)}")
        x, y, vx, vy, rate = state
        a = 0.0 if self.straight else rate * dt
        if a * a < _STRAIGHT**2:
            along, across = 1 - a**2 / 6 + a**4 / 120, a / 2 - a**3 / 24 + a**5 / 720
        else:
            along, across = np.sin(a) / a, (1 - np.cos(a)) / a
        sine, cosine = a * along, 1 - a * across
        x, y = x + dt * (along * vx - across * vy), y + dt * (across * vx + along * vy)
        return np.array([x, y, cosine * vx - sine * vy, sine * vx + cosine * vy, rate])

    def cov(self, dt: float = 1.0) -> Array:
        """Of white accelerations, and a rate that changes at the end of the step."""
        a, b, c = (float(self.intensity) * dt**k / k for k in (3, 2, 1))
        turning = [0, 0, 0, 0, float(self.turn_intensity) * dt]
        return np.array(
            [[a, 0, b, 0, 0], [0, a, 0, b, 0], [b, 0, c, 0, 0], [0, b, 0, c, 0], turning]
        )


class Bearing(Ready):
    """The direction of the state from `position`, or from the `sensor=` that a verb is given.

    It is in radians anticlockwise from the x axis; or, if `compass`, in degrees clockwise from y.
    """

    position: Array
    compass: bool

    def __init__(self, position: ArrayLike = (0.0, 0.0), *, compass: bool = False) -> None:
        self._set(position=checks.shaped("position", position, (2,)), compass=bool(compass))

    @property
    def angles(self) -> dict[int, float]:
        return {0: 360.0 if self.compass else math.tau}

    def _seen(self, state: Array, sensor: Any) -> tuple[Any, Any]:
        x, y = self.position if sensor is None else sensor
        east, north = state[0] - x, state[1] - y
        angle = np.degrees(np.arctan2(east, north)) if self.compass else np.arctan2(north, east)
        return np.hypot(east, north), angle

    def __call__(self, state: Array, sensor: Any = None) -> Array:
        return np.array(self._seen(state, sensor)[1:])


class RangeBearing(Bearing):
    """The distance, and then the `Bearing`."""

    @property
    def angles(self) -> dict[int, float]:
        return {1: super().angles[0]}

    def __call__(self, state: Array, sensor: Any = None) -> Array:
        return np.array(self._seen(state, sensor))
