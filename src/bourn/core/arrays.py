"""Array types, and the one form in which arrays reach a kernel."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]


def frozen(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """A contiguous read-only view, so that each kernel is compiled for one type of input."""
    array = np.asarray(values, dtype, order="C")
    view = array.view() if array.flags.aligned else array.copy()
    view.setflags(write=False)
    return view
