"""exp, log and random numbers with no calls or branches, so that a loop over them is vectorised."""

import math
from typing import Any

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit.decorators import entry, inline

_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094172e-06  # the first has 15 bits
_ROUND = 1.5 * 2.0**52  # adding this leaves the nearest whole number in the low bits
_EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH = tuple(2 / k for k in range(21, 0, -2))
_SINE = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(15, 0, -2))
_ROOT_HALF = int(np.float64(0.5**0.5).view(np.int64))
_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@inline
def _polynomial(terms: tuple[float, ...], x: float) -> float:
    total = terms[0]
    for k in range(1, len(terms)):
        total = total * x + terms[k]
    return total


@inline
def _two_to(power: Any) -> float:
    return float(np.int64((power + 1023) << 52).view(np.float64))


@inline
def exp(x: float) -> float:
    x = 710.0 if x > 710.0 else x
    x = -746.0 if x < -746.0 else x
    shifted = np.float64(x * (1 / math.log(2.0)) + _ROUND)
    whole, power = shifted - _ROUND, shifted.view(np.int64) - np.float64(_ROUND).view(np.int64)
    rest = _polynomial(_EXP, x - whole * _LN2_HIGH - whole * _LN2_LOW)
    return rest * _two_to(power >> 1) * _two_to(power - (power >> 1))


@inline
def log(x: float) -> float:
    tiny = x < 2.0**-1000
    bits = np.float64(x * 2.0**100 if tiny else x).view(np.int64)
    power = (bits - _ROOT_HALF) >> 52
    rest = float(np.int64(bits - (power << 52)).view(np.float64))
    ratio, whole = (rest - 1.0) / (rest + 1.0), float(power) - (100.0 if tiny else 0.0)
    found = whole * _LN2_HIGH + (ratio * _polynomial(_ATANH, ratio * ratio) + whole * _LN2_LOW)
    found = found if x < math.inf else x
    found = -math.inf if x == 0.0 else found
    return math.nan if x < 0.0 else found


@inline
def _uniform(key: np.uint64, count: int) -> float:
    """Draw number `count` of SplitMix64 (Steele, Lea and Flood, 2014), strictly from 0 to 1."""
    z = key + np.uint64(count) * _STRIDE
    z = (z ^ (z >> np.uint64(30))) * _MIXERS[0]
    z = (z ^ (z >> np.uint64(27))) * _MIXERS[1]
    return (float(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(12))) + 0.5) * 2.0**-52


@inline
def _normal_pair(key: np.uint64, k: int) -> tuple[float, float]:
    """By Box and Muller's method."""
    radius = math.sqrt(-2.0 * log(_uniform(key, 2 * k)))
    quarter = (_uniform(key, 2 * k + 1) - 0.5) * (math.pi / 2)  # of the angle
    sine = quarter * _polynomial(_SINE, quarter * quarter)
    sine, cosine = 2.0 * sine * math.sqrt(1.0 - sine * sine), 1.0 - 2.0 * sine * sine
    return radius * 2.0 * sine * cosine, radius * (1.0 - 2.0 * sine * sine)


@entry
def draw_normals(key: Array, out: Array) -> None:
    """Fill a vector of even length, and move ``key[0]`` on."""
    half, start = len(out) // 2, key[0]
    first, second = out[:half], out[half:]
    for k in range(half):
        first[k], second[k] = _normal_pair(start, k)
    key[0] = start + np.uint64(2 * half) * _STRIDE


@inline
def normal_thread(k: int, key: Array, out: Array) -> None:
    """What thread k of a GPU does, for two rows of them."""
    out[0, k], out[1, k] = _normal_pair(key[0], k)
