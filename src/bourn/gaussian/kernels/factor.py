"""Factor a covariance as U' diag(d) U. Row j of U loads on a source of variance d[j]."""

from bourn.core.arrays import Array
from bourn.core.checks import ROUNDING
from bourn.core.jit import UNDERFLOW, combine, fill, kernel

RANK = 2.0**-44  # a variance that earlier pivots explain to this fraction is fully explained


@kernel
def factor(cov: Array, scratch: Array, U: Array, d: Array) -> bool:
    """Pivoted LDL of `cov`, which is destroyed. False if it was not a covariance.

    The pivot is the largest remaining *fraction* of a variance, so units do not matter. Sources
    beyond the rank get zero. `scratch` is a vector as long as `d`.
    """
    n = len(d)
    valid = True
    for i in range(n):
        valid &= 0.0 <= cov[i, i] < 1e300
        scratch[i] = 1.0 / cov[i, i] if cov[i, i] > UNDERFLOW else 0.0
    for j in range(n):
        best, share = 0, 0.0
        for i in range(n):
            if cov[i, i] * scratch[i] > share:
                best, share = i, cov[i, i] * scratch[i]
        if share > RANK:
            d[j] = cov[best, best]
            for i in range(n):
                U[j, i] = cov[best, i] / d[j]
            for i in range(n):
                combine(cov[i], -cov[i, best], U[j], cov[i])
        else:
            d[j] = 0.0
            fill(U[j], 0.0)
    for i in range(n):
        for j in range(n):  # what is left is nothing, if it was symmetric and semi-definite
            valid &= (cov[i, j] * scratch[i]) * (cov[i, j] * scratch[j]) <= ROUNDING**2
    return valid
