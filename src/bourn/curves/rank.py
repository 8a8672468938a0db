"""Name the columns of a matrix that depend on one another."""

from collections.abc import Sequence

import numpy as np

from bourn.core.arrays import Array


def dependent(R: Array, accuracy: float) -> list[int]:
    """The columns in combinations that vanish, if each is known to that share of its length."""
    lengths = np.hypot.reduce(R, axis=0)
    if not lengths.all():
        return [int(lengths.argmin())]
    _, sizes, axes = np.linalg.svd(R / lengths)
    return involved(axes[sizes <= accuracy])


def involved(combinations: Array) -> list[int]:
    """The columns that take a real part in any of these rows."""
    shares = abs(combinations) / abs(combinations).max(axis=1, keepdims=True)
    return [int(j) for j in np.flatnonzero((shares > 1e-3).any(axis=0))]


def listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
