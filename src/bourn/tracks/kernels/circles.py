"""The circle that holds nine tenths of a mixture of round Gaussians on the plane."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import entry

_OUTSIDE = 0.1


@entry
def enclose(
    weights: Array, centre: Array, means: Array, covs: Array, variances: Array, radii: Array
) -> None:
    """The first four are a switching smoother's output, whose first state is the position.

    `variances` (rows, modes) comes in as what to add to each mode's own, on one axis. The logarithm
    of the share outside is convex in the radius squared, so Newton's method climbs to the answer
    from any start below it.
    """
    for row in range(len(radii)):
        square = 0.0
        for k in range(weights.shape[1]):
            if weights[row, k] == 0.0:
                continue
            variances[row, k] += covs[row, k, 0, 0]
            for a in range(2):
                variances[row, k] += (means[row, k, 0, a] - centre[row, 0, a]) ** 2 / 2.0
            if weights[row, k] > _OUTSIDE:
                square = max(square, 2.0 * variances[row, k] * math.log(weights[row, k] / _OUTSIDE))
        for _ in range(50):
            beyond, slope = 0.0, 0.0
            for k in range(weights.shape[1]):
                if weights[row, k] > 0.0:
                    rate = 0.5 / variances[row, k]
                    part = weights[row, k] * math.exp(-rate * square)
                    beyond, slope = beyond + part, slope + rate * part
            square += math.log(beyond / _OUTSIDE) * beyond / slope
            if beyond < 1.02 * _OUTSIDE:
                break
        radii[row] = math.sqrt(square)
