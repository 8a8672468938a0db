"""Generalised inverses of covariances, with ranks that do not depend on the units."""

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import UNDERFLOW, entry, kernel
from bourn.gaussian.kernels.factor import RANK


@kernel
def invert(cov: Array, scratch: Array) -> int:
    """Replace `cov` by a symmetric generalised inverse, and return its rank.

    This is the sweep operator, with pivots chosen as in `factor`. A matrix that is not positive
    definite gets less than full rank. `scratch` is a vector as long as a row.
    """
    n, rank = len(scratch), 0
    for i in range(n):  # 1 / variance while it may be a pivot, and -1 once it has been
        scratch[i] = 1.0 / cov[i, i] if cov[i, i] > UNDERFLOW else 0.0
    for _ in range(n):
        best, share = -1, RANK
        for i in range(n):
            if scratch[i] > 0.0 and cov[i, i] * scratch[i] > share:
                best, share = i, cov[i, i] * scratch[i]
        if best < 0:
            break
        precision = 1.0 / cov[best, best]
        for i in range(n):
            if i != best:
                slope = cov[i, best] * precision
                for j in range(n):
                    cov[i, j] -= slope * cov[best, j]
                cov[i, best] = slope
        for j in range(n):
            cov[best, j] = cov[j, best]
        cov[best, best], scratch[best], rank = 0.0 - precision, -1.0, rank + 1
    for i in range(n):
        for j in range(i + 1):
            swept = scratch[i] < 0.0 and scratch[j] < 0.0
            cov[i, j] = cov[j, i] = 0.0 - cov[i, j] if swept else 0.0
    return rank


@entry
def _invert_all(covs: Array, scratch: Array, ranks: Array) -> None:
    for k in range(len(covs)):
        ranks[k] = invert(covs[k], scratch)


def inverses(covs: Array) -> tuple[Array, Array]:
    """The generalised inverse and the rank of a covariance, or of each in a stack."""
    out, n = np.array(covs, np.float64, order="C"), covs.shape[-1]
    ranks = np.empty(covs.shape[:-2], np.int64)
    _invert_all(out.reshape(-1, n, n), np.empty(n), ranks.reshape(-1))
    return out, ranks
