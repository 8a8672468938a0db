"""The motion model of a set of tracks."""

import math
from dataclasses import dataclass

import numpy as np

from bourn.core.arrays import Array
from bourn.core.gaussian import Gaussian
from bourn.gaussian import motion
from bourn.gaussian.continuous import ContinuousLinear

_ANYWHERE = 1e9  # metres: the spread of the start about the first fix, which may be wild
_DOF = 4.0


@dataclass(frozen=True)
class Movement:
    """Each axis of the velocity diffuses, and under integrated-ou also decays towards zero."""

    noise: float  # metres: the standard deviation of a fix on each axis
    intensity: float  # m^2/s^3: the variance that the velocity gains in a second
    timescale: float  # seconds; infinite for constant velocity
    speed: float  # m/s: the root mean square speed, which a track is expected to start with

    @property
    def motion(self) -> str:
        return "constant-velocity" if self.timescale == math.inf else "integrated-ou"

    def model(self, *, heavy_tails: bool, dims: int = 2) -> ContinuousLinear:
        if self.timescale == math.inf:
            moving = motion.constant_velocity(dims, self.intensity)
        else:
            moving = motion.integrated_ornstein_uhlenbeck(
                dims, self.intensity, timescale=self.timescale
            )
        velocity = self.speed**2 if self.timescale == math.inf else self.intensity * self.timescale
        velocity = min(velocity, (5 * self.speed) ** 2)  # a long memory is no sign of speed
        start = Gaussian(np.zeros(2 * dims), np.diag([_ANYWHERE**2] * dims + [velocity / 2] * dims))
        dof = _DOF if heavy_tails else None
        return ContinuousLinear(
            moving, self.noise**2 * np.eye(dims), start, observation_dof=dof, transition_dof=dof
        )

    def __str__(self) -> str:
        """As the options that would give it."""
        text = f"--motion {self.motion} --noise {self.noise:.3g} --intensity {self.intensity:.3g}"
        return text if self.timescale == math.inf else f"{text} --timescale {self.timescale:.3g}s"


def radius_90(cov: Array, noise: float) -> Array:
    """The radius that holds a new fix nine times in ten, from position covariances (..., 2, 2)."""
    xx, xy, yy = cov[..., 0, 0] + noise**2, cov[..., 0, 1], cov[..., 1, 1] + noise**2
    stretch = ((xx - yy) ** 2 + 4 * xy**2) / (xx + yy) ** 2  # 0 for a circle and 1 for a line
    circle, line = -math.log(0.1), 1.6448536269514722**2  # between them it is right to 2%
    return np.asarray(np.sqrt((xx + yy) * (circle + (line - circle) * stretch**2)))
