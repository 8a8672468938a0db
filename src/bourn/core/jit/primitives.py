"""The vector primitives, as NumPy. This is their definition; `emit` holds their compiled twins.

Each writes into `out`. An operand is a matrix of a workspace, whose shape is known when
compiling. `copy` and `combine` also take C-contiguous arrays of the same shape as that matrix.
"""

import numpy as np

from bourn.core.arrays import Array

UNDERFLOW = 1e-290
"""A smaller variance is too near the subnormal range to divide by, and counts as zero."""


def fill(out: Array, value: float) -> None:
    out[...] = value


def copy(out: Array, a: Array) -> None:
    out[...] = a


def magnitude(out: Array, a: Array) -> None:
    out[...] = np.abs(a)


def combine(out: Array, scale: float, a: Array, b: Array) -> None:
    out[...] = scale * a + b


def scale_rows(out: Array, weights: Array, a: Array) -> None:
    out[...] = weights[:, None] * a


def product(out: Array, a: Array, b: Array) -> None:
    """`out` must not overlap `a` or `b`."""
    out[...] = a @ b


def multiply_add(out: Array, a: Array, b: Array, base: Array) -> None:
    """`out` may be `base`, but must not overlap `a` or `b`."""
    out[...] = base + a @ b


def upper_multiply_add(out: Array, a: Array, b: Array, base: Array) -> None:
    """`multiply_add`, for an `a` that is zero below its diagonal."""
    out[...] = base + np.triu(a) @ b


def half_multiply_add(out: Array, a: Array, b: Array, base: Array) -> None:
    """`multiply_add`, where the entries of `out` below its diagonal may be left as they were."""
    out[...] = base + a @ b


def half_lower_product(out: Array, a: Array, b: Array) -> None:
    """`product` with the same leave, for an `a` that is zero above its diagonal."""
    out[...] = np.tril(a) @ b


def sweep(rows: Array, weights: Array, skip: Array, coefficients: Array, pivots: Array) -> None:
    """Modified weighted Gram-Schmidt on the first ``len(pivots)`` columns of `rows`.

    Pivot i is the weighted square of column i, and ``coefficients[i]`` regresses the columns from
    i on upon it. `rows` keeps the residuals. A skipped or zero pivot gets zero coefficients.
    """
    for i in range(len(pivots)):
        _regress(i, (weights * rows[:, i]) @ rows, skip, coefficients, pivots)
        rows -= np.outer(rows[:, i], coefficients[i])


def reduce_gram(gram: Array, skip: Array, coefficients: Array, pivots: Array) -> None:
    """The result of `sweep`, from the leading rows of the Gram matrix, which are destroyed.

    Entries below the diagonal are not used.
    """
    for i in range(len(pivots)):
        gram[i] -= gram[:i, i] @ coefficients[:i]
        _regress(i, gram[i], skip, coefficients, pivots)


def _regress(i: int, moments: Array, skip: Array, coefficients: Array, pivots: Array) -> None:
    pivots[i], coefficients[i] = 0.0, 0.0
    if skip[i] == 0 and not abs(moments[i]) < UNDERFLOW:
        pivots[i], coefficients[i, i:] = moments[i], moments[i:] / moments[i]
