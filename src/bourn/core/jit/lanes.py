"""Eight numbers as one value, for kernels whose sizes are not known when compiling.

Lanes add, subtract, multiply and divide with one another and with numbers. The functions here are
their NumPy definitions, and `emit_lanes` holds the compiled twins. A place `at` in an array counts
its entries in order, whatever its shape.
"""

from typing import Any, TypeAlias

import numpy as np

from bourn.core.arrays import Array

Lanes: TypeAlias = Any
WIDTH = 8


def splat(x: float) -> Lanes:
    return np.full(WIDTH, float(x))


def repeated(array: Array, at: int) -> Lanes:
    """One entry, in every lane."""
    return splat(array.flat[at])


def lane(x: Lanes, which: int) -> Lanes:
    """One lane, in every lane."""
    return splat(x[which])


def load(array: Array, at: int) -> Lanes:
    return array.flat[at + np.arange(WIDTH)]


def store(array: Array, at: int, x: Lanes) -> None:
    """The array may be of integers, if the lanes hold whole numbers that fit."""
    array.flat[at + np.arange(WIDTH)] = x


def load_some(array: Array, at: int, count: int, rest: float) -> Lanes:
    """`load` for the first `count` lanes, or all if there are fewer. The others get `rest`."""
    x = splat(rest)
    x[:count] = array.flat[at + np.arange(min(count, WIDTH))]
    return x


def store_some(array: Array, at: int, count: int, x: Lanes) -> None:
    array.flat[at + np.arange(min(count, WIDTH))] = x[:count]


def larger(a: Lanes, b: Lanes) -> Lanes:
    """Neither may be NaN."""
    return np.maximum(a, b)


def smaller(a: Lanes, b: Lanes) -> Lanes:
    """Neither may be NaN."""
    return np.minimum(a, b)


def where_above(a: Lanes, b: Lanes, yes: Lanes, no: Lanes) -> Lanes:
    return np.where(a > b, yes, no)


def any_above(a: Lanes, b: Lanes) -> bool:
    return bool(np.any(a > b))


def total(x: Lanes) -> float:
    return float(x.sum())


def largest(x: Lanes) -> float:
    return float(x.max())


def times_two_to(x: Lanes, power: Lanes) -> Lanes:
    """For whole powers from -1022 to 1023."""
    return np.ldexp(x, power.astype(int))
