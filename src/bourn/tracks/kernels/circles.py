"""The circle that holds a given share of a mixture of round Gaussians on the plane."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import entry


@entry
def enclose(weights: Array, variances: Array, outside: float, radii: Array) -> None:
    """`weights` and `variances`, which are for one axis, are (rows, parts).

    The logarithm of the share outside is convex in the radius squared, so Newton's method climbs
    to the answer from any start below it.
    """
    for row in range(len(radii)):
        square = 0.0
        for k in range(weights.shape[1]):
            if weights[row, k] > outside:
                square = max(square, 2.0 * variances[row, k] * math.log(weights[row, k] / outside))
        for _ in range(50):
            beyond, slope = 0.0, 0.0
            for k in range(weights.shape[1]):
                if weights[row, k] > 1e-6:
                    rate = 0.5 / variances[row, k]
                    part = weights[row, k] * math.exp(-rate * square)
                    beyond, slope = beyond + part, slope + rate * part
            square += math.log(beyond / outside) * beyond / slope
            if beyond < 1.01 * outside:
                break
        radii[row] = math.sqrt(square)
