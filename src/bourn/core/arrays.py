"""Array types, and the one form in which arrays reach a kernel."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]


def frozen(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """A contiguous read-only view, so that each kernel is compiled for one type of input."""
    view = np.require(values, dtype, ["C", "A", "E"]).view()
    view.flags.writeable = False
    return view
