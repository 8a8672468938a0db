"""Weights that never underflow.

A weight is kept as itself while it is at least `FLOOR`. A smaller one is *faint*, and is kept as
its logarithm, which its sign tells apart. Sums are first taken with the faint weights left out:
if the sum is at least `SURE` they could not have changed it, and otherwise it is taken again.
"""

import math

from bourn.core.jit import inline
from bourn.core.jit.lanes import Lanes, larger, splat, times_two_to, where_above

FLOOR = 1e-280
LOG_FLOOR = math.log(FLOOR)
SURE = 1e-200
_NEGLIGIBLE = -45.0  # the logarithm of a ratio that is lost in rounding, even many times over
_ROUNDER = 1.5 * 2.0**52
_LN2_HIGH = math.ldexp(round(math.ldexp(math.log(2), 32)), -32)  # its multiples are exact
_LN2_LOW = -4.2009150726810846e-11
_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))


@inline
def log_of(weight: float) -> float:
    if weight > 0:
        return math.log(weight)
    return weight if weight < 0 else -math.inf


@inline
def weight_of(log: float) -> float:
    return math.exp(log) if log > LOG_FLOOR else log


@inline
def add_log(top: float, total: float, term: float) -> tuple[float, float]:
    """Add exp(term) to a sum that is held as total * exp(top), and starts as (-inf, 0)."""
    if term > top:
        return term, 1.0 + (total * math.exp(top - term) if top > term + _NEGLIGIBLE else 0.0)
    return top, total + (math.exp(term - top) if term > top + _NEGLIGIBLE else 0.0)


@inline
def exp_lanes(log: Lanes) -> Lanes:
    """For logarithms that are not positive. What would be faint comes out as zero."""
    x = larger(log, LOG_FLOOR)
    power = (x * (1 / math.log(2)) + _ROUNDER) - _ROUNDER
    rest = (x - power * _LN2_HIGH) - power * _LN2_LOW
    square, odd, even = rest * rest, splat(_SERIES[0]), splat(_SERIES[1])
    for k in range(2, len(_SERIES), 2):
        odd, even = odd * square + _SERIES[k], even * square + _SERIES[k + 1]
    series = odd * rest + even
    return where_above(log, LOG_FLOOR, times_two_to(series, power), 0.0)
