"""The classes of Gaussian sequences: Markov, reciprocal, CM_L and CM_F.

Each says that some blocks of the precision vanish. Markov lies within reciprocal, which is both
CM_L and CM_F.
"""

from typing import Any, Literal, TypeAlias

import numpy as np

from bourn.cm import precision
from bourn.cm.chain import Chain
from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.gaussian.kernels.inverse import inverses

Kind: TypeAlias = Literal["markov", "reciprocal", "cm_l", "cm_f"]

TOLERANCE = 1e-8
_FAINT = 0.01  # of the tolerance: a partial correlation this small is rounding, whatever its terms
_ROUNDING = 2.0**-48
_CHUNK = 1 << 14


def classify(
    *, cov: Any = None, precision: Any = None, size: int = 1, tolerance: float = TOLERANCE
) -> Kind | None:
    """The narrowest class of the sequence with that covariance or precision; None if it has none.

    The matrix is for the states end to end, each of `size` components. A precision may be sparse.
    A partial correlation below `tolerance` counts as zero.
    """
    if (cov is None) == (precision is None):
        raise InputError("give either cov= or precision=")
    return _classify_matrix(cov, precision, size, checks.positive("tolerance", tolerance))


def _classify_matrix(cov: Any, J: Any, size: int, tolerance: float) -> Kind | None:
    J, doubt = (J, None) if cov is None else _invert(cov, size)
    entries = precision.read_precision(J, size, tolerance, doubt)
    last, first = (not entries.strays(end).any() for end in (entries.steps, 0))
    if cov is None and (last or first):
        # Is it positive definite, to within the tolerance?
        eased = entries.value * (1 + tolerance * (entries.row == entries.column))
        precision.eliminated(entries._replace(value=eased), "last" if last else "first")
    if last and first:
        return "reciprocal" if entries.strays().any() else "markov"
    return "cm_l" if last else "cm_f" if first else None


def _invert(cov: Any, size: int) -> tuple[Array, Array]:
    """The precision of the correlations, and the root of what their rounding does to it."""
    from scipy import linalg, sparse

    given = checks.finite("cov", cov.toarray() if sparse.issparse(cov) else cov)
    n, _ = precision.read_shape("cov", given.shape, size)
    sd = np.sqrt(checks.covariance("cov", given, len(given)).diagonal())
    sd = np.where(sd > 0, sd, 1.0)
    factor, failed = linalg.lapack.dpotrf(given / sd / sd[:, None], lower=True)
    if not failed:
        J = linalg.cho_solve((factor, True), np.eye(len(sd)))
        doubt = np.sqrt(_ROUNDING) * abs(J).sum(axis=1)
        if not (unclear := doubt**2 > 1e-4 * J.diagonal()).any():
            return J / 2 + J.T / 2, doubt
        failed = unclear.argmax() + 1
    raise InputError(f"cov is singular, or too nearly so to classify, at step {(failed - 1) // n}")


def of_chain(chain: Chain, tolerance: float, relation: Array | None) -> Kind:
    """`relation` is that of `Induced`, for a chain that is known to be reciprocal."""
    if chain.steps == 1 or not chain.ends.cov[chain.n :].any():
        return "markov"
    if relation is None and first_tie(chain, tolerance) is not None:
        return "cm_f" if chain.anchor == "first" else "cm_l"
    if chain.anchor == "first":
        rows, columns = (
            np.sqrt(precision.weights(chain, slice(-1, None))[0].diagonal()),
            _columns(chain),
        )
        tied = abs(rows[:, None] * chain.B[-1] @ columns).max() > _FAINT * tolerance
    else:
        tied = _ends_are_tied(chain, tolerance, relation)
    return "reciprocal" if tied else "markov"


def first_tie(chain: Chain, tolerance: float) -> int | None:
    """The first step at which equation 35 fails, so that a state is tied to the far end."""
    columns, skipped = _columns(chain), int(chain.anchor == "first")
    stop = chain.steps - 1 + skipped
    for start in range(skipped, stop - 1, _CHUNK):
        part = slice(start, min(start + _CHUNK + 1, stop))
        W, A, B = precision.weights(chain, part), chain.A[part][1:].mT, chain.B[part]
        rows = np.sqrt(W.diagonal(0, 1, 2)[:-1] + ((A @ W[1:]) * A).sum(axis=2))[..., None]
        own, sizes = W @ (B @ columns), abs(W) @ (abs(B) @ abs(columns))
        left = (abs(own[:-1] - A @ own[1:]) / rows).max(axis=(1, 2))
        terms = ((sizes[:-1] + abs(A) @ sizes[1:]) / rows).max(axis=(1, 2))
        if (tied := left > tolerance * (terms + _FAINT)).any():
            return start + 1 + int(tied.argmax())
    return None


def _support(cov: Array) -> Array:
    """Columns that span the directions in which a law has any spread."""
    return np.eye(len(cov)) if inverses(cov)[1] == len(cov) else cov


def _scaled(columns: Array, information: Array) -> Array:
    sizes = ((information @ columns) * columns).sum(axis=0)
    return np.asarray(columns / np.sqrt(np.where(sizes > 0, sizes, np.inf)))


def _columns(chain: Chain) -> Array:
    """The directions in which the anchor varies, each about as long as its conditional spread."""
    n, k = chain.n, 0 if chain.anchor == "first" else max(chain.steps - 2, 0)
    cov, B = chain.ends.cov[n:, n:], chain.B[k]
    return _scaled(_support(cov), inverses(cov)[0] + B.T @ inverses(chain.G[k])[0] @ B)


def _ends_are_tied(chain: Chain, tolerance: float, relation: Array | None) -> bool:
    """Equations 36 and 37: does J[0, N] differ from zero?"""
    n, cov = chain.n, chain.ends.cov
    first, last = slice(n), slice(n, None)
    K, rank = inverses(cov)
    if rank < inverses(cov[first, first])[1] + inverses(cov[last, last])[1]:
        return True  # part of one end is a function of the other
    if relation is None:
        A, B, W = chain.A[0], chain.B[0], precision.weights(chain, slice(1))[0]
        coupling, sizes = A.T @ W @ B, abs(A.T) @ abs(W) @ abs(B)
    else:
        coupling = -relation[:, first].T @ relation[:, last]
        sizes = abs(relation[:, first].T) @ abs(relation[:, last])
    rows, columns = (_scaled(_support(cov[end, end]), K[end, end]) for end in (first, last))
    left = abs(rows.T @ (K[first, last] + coupling) @ columns).max()
    terms = (abs(rows.T) @ (abs(K[first, last]) + sizes) @ abs(columns)).max()
    tolerance = max(tolerance, _ROUNDING * (K.diagonal() * cov.diagonal()).max())
    # Independent ends are meant exactly, so then the faintest coupling is real.
    return bool(left > tolerance * (terms + _FAINT * cov[first, last].any()))
