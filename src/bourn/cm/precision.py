"""From a CM model to its precision matrix J and back, a block at a time."""

from typing import Any, NamedTuple

import numpy as np

from bourn.cm import laws, responses
from bourn.cm.chain import Anchor, Chain
from bourn.cm.kernels.eliminate import eliminate, eliminate_layout
from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.gaussian import Conditional, Gaussian
from bourn.gaussian.kernels.inverse import inverses

_INDEFINITE = "the precision is not positive definite at step {}, or is too near to singular"


class Blocks(NamedTuple):
    """A matrix that is block tridiagonal but for the row and column of one end."""

    centre: Array  # (N + 1, n, n): J[k, k]
    below: Array  # (N, n, n): J[k + 1, k]
    border: Array  # (N + 1, n, n): J[k, the end]; zero at that end and beside it


def weights(chain: Chain, part: slice = slice(None)) -> Array:
    """The precisions of those steps' noises. The one that arrives has none in the destination."""
    W, ranks = inverses(chain.G[part])
    steps = np.arange(*part.indices(chain.steps)) + 1
    arrives = (steps == chain.steps) & (chain.anchor == "last")
    if (short := ranks < chain.n - arrives * len(chain.selector)).any():
        raise InputError(
            f"the noise of step {steps[short][0]} is singular, so the sequence has no precision"
        )
    return W


def of_steps(chain: Chain) -> Blocks:
    """J, less what the law of the ends adds to the blocks of those ends."""
    W, A, C = weights(chain), chain.A, chain.B @ chain.selector
    WA, WC = W @ A, W @ C
    centre, border = np.zeros((2, chain.steps + 1, chain.n, chain.n))
    centre[1:], border[1:] = W, -WC
    centre[:-1] += A.mT @ WA
    border[:-1] += A.mT @ WC
    centre[0 if chain.anchor == "first" else -1] += np.tensordot(C, WC, ((0, 1), (0, 1)))
    return _merged(Blocks(centre, -WA, border), chain.anchor)


def _merged(blocks: Blocks, anchor: Anchor) -> Blocks:
    """Move what the border holds at its own end, and beside it, into the band."""
    centre, below, border = blocks
    end, beside = (0, 1) if anchor == "first" else (-1, -2)
    centre[end] += border[end] + border[end].T
    below[end] += border[beside] if anchor == "first" else border[beside].T
    border[end] = border[beside] = 0.0
    return Blocks(centre / 2 + centre.mT / 2, below, border)


def of_chain(chain: Chain) -> Blocks:
    blocks, n, D = of_steps(chain), chain.n, chain.selector
    K, rank = inverses(chain.origin.cov if chain.anchor == "first" else chain.ends.cov)
    if rank < len(K):
        raise InputError("an end is partly known exactly, so the sequence has no precision")
    blocks.centre[0] += K[:n, :n]
    if chain.anchor == "last":
        blocks.centre[-1] += D.T @ K[n:, n:] @ D
        blocks.border[0] += K[:n, n:] @ D
    return _merged(blocks, chain.anchor)


def assemble(blocks: Blocks, anchor: Anchor) -> Any:
    from scipy import sparse

    centre, below, border = blocks
    k, tied = np.arange(len(centre)), np.flatnonzero(border.any(axis=(1, 2)))
    end = np.full(len(tied), 0 if anchor == "first" else k[-1])
    rows, columns = np.r_[k, k[1:], k[:-1], tied, end], np.r_[k, k[:-1], k[1:], end, tied]
    order = np.lexsort((columns, rows))
    data = np.concatenate([centre, below, below.mT, border[tied], border[tied].mT])[order]
    starts = np.r_[0, np.bincount(rows).cumsum()]
    matrix = sparse.bsr_array((data, columns[order], starts)).tocsr()
    matrix.eliminate_zeros()
    return matrix


class Entries(NamedTuple):
    """The entries of a symmetric matrix, and which of them cannot be rounding."""

    row: Array
    column: Array
    value: Array
    real: Array
    n: int
    steps: int

    def strays(self, *ends: int) -> Array:
        """The real entries outside the band and the borders of those ends."""
        i, j = self.row // self.n, self.column // self.n
        return np.asarray(self.real & (abs(i - j) > 1) & ~np.isin(i, ends) & ~np.isin(j, ends))


def read_precision(matrix: Any, size: int, tolerance: float, doubt: Array | None = None) -> Entries:
    """Rounding is a partial correlation below `tolerance`, plus up to ``doubt doubt'``."""
    from scipy import sparse

    given = matrix if sparse.issparse(matrix) else checks.finite("precision", matrix)
    n, steps = read_shape("precision", given.shape, size)
    J = sparse.csr_array(given, copy=True)
    J.data = checks.finite("the precision's stored entries", J.data).copy()
    if (flat := J.diagonal() <= 0).any():
        raise InputError(f"the precision is not positive definite at step {flat.argmax() // n}")
    sd, uneven = np.sqrt(J.diagonal()), (J - J.T).tocoo()
    if (bad := abs(uneven.data) > checks.ROUNDING * sd[uneven.row] * sd[uneven.col]).any():
        raise InputError(f"the precision is not symmetric at step {uneven.row[bad][0] // n}")
    even = (J / 2 + J.T / 2).tocoo()
    limit = tolerance * sd[even.row] * sd[even.col]
    if doubt is not None:
        limit += doubt[even.row] * doubt[even.col]
    return Entries(even.row, even.col, even.data, abs(even.data) > limit, n, steps)


def read_shape(name: str, shape: tuple[int, ...], size: int) -> tuple[int, int]:
    n = checks.count("size", size)
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] % n or shape[0] < 2 * n:
        raise InputError(
            f"{name} has shape {shape}; it must be square, with {n} rows for each of two or "
            "more states"
        )
    return n, shape[0] // n - 1


def to_chain(entries: Entries, anchor: Anchor) -> Chain:
    """The zero-mean model with that precision."""
    chain, centre = eliminated(entries, anchor)
    gamma, _, V = responses.unobserved(chain)
    require_determined(centre, V + gamma @ chain.given_anchor()[0].cov @ gamma.mT)
    return chain


def require_determined(centre: Array, cov: Array) -> None:
    """Rounding in J moves the law by the sum of each variance over its conditional one."""
    ratios = np.einsum("kii,kii->k", centre, cov)
    if not ratios.sum() < 2.0**39:
        raise InputError(
            f"the precision is too near to singular, above all at step {ratios.argmax()}, for "
            "float64 to hold the law; give the model by its parameters, or induce it"
        )


def eliminated(entries: Entries, anchor: Anchor) -> tuple[Chain, Array]:
    """The chain, and the diagonal blocks that it came from."""
    n, N = entries.n, entries.steps
    end = 0 if anchor == "first" else N
    (i, row), (j, column) = np.divmod(entries.row, n), np.divmod(entries.column, n)
    if (strays := entries.strays(end)).any():
        pair = sorted((i[strays][0], j[strays][0]))
        raise InputError(
            f"the precision ties step {pair[0]} to step {pair[1]}, so it is not "
            f"{'CM_F' if anchor == 'first' else 'CM_L'}"
        )
    centre, below, border = np.zeros((3, N + 1, n, n))
    for blocks, kept in (centre, i == j), (below, i == j + 1), (border, j == end):
        blocks[i[kept], row[kept], column[kept]] = entries.value[kept]
    others = slice(1, None) if anchor == "first" else slice(N)
    A, B, G = conditionals(centre[others], below[others], border[others], others.start or 0)
    cov, rank = inverses(centre[end] - np.tensordot(B, inverses(G)[0] @ B, ((0, 1), (0, 1))))
    if rank < n:
        raise InputError(_INDEFINITE.format(end))
    law, b = Gaussian(np.zeros(n), cov), np.zeros((N, n))
    if anchor == "first":
        return Chain.first(A, B, b, G, law), centre
    ends = laws.joint("endpoints", (Conditional(B[0], G[0]), law), n)
    return Chain.last(A[1:], B[1:], b[1:], G[1:], ends), centre


def conditionals(centre: Array, below: Array, border: Array, first: int) -> list[Array]:
    """A, B and G for a run of states from step `first`. ``below[0]`` is not used."""
    layout, out = eliminate_layout(centre.shape[-1]), np.zeros((3, *centre.shape))
    failed = eliminate(layout, layout.allocate(), *map(frozen, (centre, below, border)), *out)
    if failed >= 0:
        raise InputError(_INDEFINITE.format(first + failed))
    return list(out)
