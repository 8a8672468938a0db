"""Read a CM model off its precision blocks, by eliminating the states from last to first."""

import functools

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import Layout, bind, combine, copy, entry, multiply_add, product
from bourn.gaussian.kernels.inverse import invert


@functools.cache
def eliminate_layout(n: int) -> Layout:
    names = "G A B WB below zeros".split()
    return Layout(**{name: np.zeros((n, n)) for name in names}, scratch=np.zeros(n))


@entry
def eliminate(
    layout: Layout,
    memory: Array,
    centre: Array,
    below: Array,
    border: Array,
    A: Array,
    B: Array,
    G: Array,
) -> int:
    """Fill A, B and G. Returns the state at which the matrix is not positive definite, or -1."""
    work = bind(layout, memory)
    for k in range(len(centre) - 1, -1, -1):
        # These hold J[k+1, k], which is -W A, and the A and B of the state after.
        copy(work.G, centre[k])
        multiply_add(work.G, work.below.T, work.A, work.G)
        copy(work.WB, border[k])
        multiply_add(work.WB, work.below.T, work.B, work.WB)
        if invert(work.G, work.scratch) < len(work.G):
            return k
        copy(G[k], work.G)
        combine(work.G, -1.0, work.G, work.zeros)
        product(work.B, work.G, work.WB)
        copy(B[k], work.B)
        if k > 0:
            copy(work.below, below[k])
            product(work.A, work.G, work.below)
            copy(A[k], work.A)
    return -1
