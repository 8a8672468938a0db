"""The kernel layer: everything a recursion needs to be compiled for its matrix sizes.

A kernel is ordinary Python over the primitives exported here. It runs as NumPy when
``NUMBA_DISABLE_JIT=1``, and compiles for the CPU and for CUDA. See docs/kernels.md.
"""

from bourn.core.jit import emit_lanes, lowering  # noqa: F401  (teaches Numba the primitives)
from bourn.core.jit.decorators import bound, entry, inline, kernel, specialise, summing
from bourn.core.jit.foreign import call
from bourn.core.jit.layout import Layout, Workspace, bind, matrix
from bourn.core.jit.primitives import (
    UNDERFLOW,
    combine,
    copy,
    fill,
    half_lower_product,
    half_multiply_add,
    magnitude,
    multiply_add,
    product,
    reduce_gram,
    scale_rows,
    sweep,
    upper_multiply_add,
)
from bourn.core.jit.threads import in_order, shares, side_by_side, spread

__all__ = [
    "UNDERFLOW",
    "Layout",
    "Workspace",
    "bind",
    "bound",
    "call",
    "combine",
    "copy",
    "entry",
    "fill",
    "half_lower_product",
    "half_multiply_add",
    "in_order",
    "inline",
    "kernel",
    "magnitude",
    "matrix",
    "multiply_add",
    "product",
    "reduce_gram",
    "scale_rows",
    "shares",
    "side_by_side",
    "specialise",
    "spread",
    "summing",
    "sweep",
    "upper_multiply_add",
]
