"""The weights of a cloud of particles: update them, take moments, and resample."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import call, entry, summing
from bourn.core.jit.elementary import exp
from bourn.nonlinear.kernels.sides import nearest


@summing
def _totals(weights: Array) -> tuple[float, float]:
    total, square = 0.0, 0.0
    for k in range(len(weights)):
        total += weights[k]
        square += weights[k] * weights[k]
    return total, square


@entry
def reweigh(
    earlier: Array, log_weights: Array, shift: float, weights: Array
) -> tuple[float, float]:
    """To `log_weights` add the `earlier` ones, if any, less `shift`. Set `weights` in proportion.

    Returns the log of the new total, and the effective size.
    """
    for k in range(len(earlier)):
        log_weights[k] += earlier[k]
    for k in range(len(log_weights)):
        log_weights[k] -= shift
    most = -math.inf
    for k in range(len(weights)):
        if log_weights[k] > most:
            most = log_weights[k]
    if most == -math.inf:
        return most, 0.0
    for k in range(len(weights)):
        weights[k] = exp(max(log_weights[k] - most, -300.0))  # subnormal numbers are slow
        weights[k] = weights[k] if log_weights[k] - most > -300.0 else 0.0
    total, square = _totals(weights)
    return most + math.log(total), total * total / square


@summing
def _mean(weights: Array, values: Array) -> float:
    total = 0.0
    for k in range(len(weights)):
        total += weights[k] * values[k]
    return total


@summing
def _moment(weights: Array, a: Array, b: Array) -> float:
    total = 0.0
    for k in range(len(weights)):
        total += weights[k] * a[k] * b[k]
    return total


@entry
def moments(
    cloud: Array, weights: Array, periods: Array, columns: Array, mean: Array, cov: Array
) -> None:
    """Of the leading components, with `columns` (n, particles) as scratch.

    An angle is measured from its circular mean.
    """
    scale = 1.0 / _totals(weights)[0]
    for i in range(len(mean)):
        own, centre = columns[i], cloud[0, i]
        if periods[i] > 0.0:
            rate, east, north = 2 * math.pi / periods[i], 0.0, 0.0
            for k in range(len(weights)):
                east += weights[k] * math.cos(rate * cloud[k, i])
                north += weights[k] * math.sin(rate * cloud[k, i])
            centre = math.atan2(north, east) / rate
            for k in range(len(weights)):
                own[k] = nearest(cloud[k, i] - centre, 0.0, periods[i])
        else:
            for k in range(len(weights)):
                own[k] = cloud[k, i] - centre
        shift = _mean(weights, own) * scale
        mean[i] = centre + shift
        for k in range(len(weights)):
            own[k] -= shift
        for j in range(i + 1):
            cov[i, j] = cov[j, i] = _moment(weights, own, columns[j]) * scale


@entry
def choose(weights: Array, uniforms: Array, parents: Array) -> None:
    """Child k's parent is the one at ``k + uniforms[k]``, or ``k + uniforms[0]``, of the way."""
    count, own, reached, first, last = len(parents), len(uniforms) > 1, 0.0, 0, 0
    scale = count / _totals(weights)[0]
    parents[:] = 0
    for i in range(len(weights)):  # with no inner loop, there is no branch to mispredict
        last = i if weights[i] > 0.0 and first < count else last
        parents[min(first, count - 1)] = last
        reached += weights[i] * scale
        whole = min(int(reached), count - 1)
        first = whole + (uniforms[whole if own else 0] < reached - whole)
    last = 0
    for k in range(count):
        parents[k] = last = max(last, parents[k])


@entry
def gather(cloud: Array, parents: Array, out: Array) -> None:
    for i in range(cloud.shape[1]):
        for k in range(len(parents)):
            out[k, i] = cloud[parents[k], i]


@entry
def run_function(
    code: int, constants: int, points: Array, noise: Array, given: Array, out: Array
) -> None:
    call(code, constants, len(out), points, noise, given, out)


@entry
def first_wild(values: Array, also: float) -> int:
    """The first that is NaN, plus infinity or equal to `also`; or -1."""
    count = 0
    for k in range(len(values)):
        count += (not values[k] < math.inf) | (values[k] == also)
    for k in range(len(values) if count else 0):
        if not values[k] < math.inf or values[k] == also:
            return k
    return -1
