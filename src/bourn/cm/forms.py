"""Other descriptions of the same CM sequence (Rezaie and Li; Levy, Frezza and Krener)."""

from typing import Any, NamedTuple

import numpy as np

from bourn.cm import laws, precision, responses, structure
from bourn.cm.chain import Anchor, Chain, require_arrival
from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.gaussian import Conditional, Gaussian
from bourn.gaussian.discrete import LinearGaussian
from bourn.gaussian.kernels.inverse import inverses


class Parts(NamedTuple):
    """x[k] = y[k] + gamma[k] a, where y is Markov and independent of the endpoint a.

    The states are all but the one that a is; or all of them, if a is only part of one.
    """

    markov: LinearGaussian
    gamma: Array
    endpoint: Gaussian


class Neighbours(NamedTuple):
    """For k = 1, ..., N - 1, with x measured from its mean and a noise of covariance J::

    coupling[k-1]' x[k-1] + centre[k-1] x[k] + coupling[k] x[k+1] = noise[k]
    """

    centre: Array  # (N - 1, n, n): J[k, k]
    coupling: Array  # (N, n, n): J[k, k + 1]


def to_parts(chain: Chain, sensor: dict[str, Any]) -> Parts:
    endpoint, start = chain.given_anchor()
    gamma, n = responses.unobserved(chain)[0], chain.n
    steps, initial = slice(chain.steps - chain.copies_last), Gaussian(start.offset, start.cov)
    states = slice(steps.stop + 1)
    if chain.anchor == "first":
        steps = states = slice(1, None)
        initial = Gaussian(chain.b[0], chain.G[0])
    stacks = chain.A[steps], chain.G[steps], chain.b[steps]
    A, G, b = stacks if len(stacks[0]) else (np.eye(n), np.zeros((n, n)), None)
    own = {k: v[states] if np.ndim(v) > 2 - k.endswith("offset") else v for k, v in sensor.items()}
    markov = LinearGaussian(A, G, initial=initial, transition_offset=b, **own)
    return Parts(markov, gamma[states].copy(), endpoint)


def from_parts(markov: Any, gamma: Any, endpoint: Any, anchor: Anchor, selector: Any) -> Chain:
    plain = isinstance(markov, LinearGaussian) and markov.matrices.is_proper
    if not plain or markov.control is not None or markov.transition_dof is not None:
        raise InputError(
            "markov must be a Gaussian LinearGaussian with an initial law and no control"
        )
    y, partial = markov.matrices, selector is not None and anchor == "last"
    n, p = y.n, checks.size("selector", selector, -2) if partial else y.n
    if not isinstance(endpoint, Gaussian) or len(endpoint.mean) != p:
        raise InputError(f"endpoint must be a bourn.Gaussian on {p} components")
    given = checks.finite("gamma", gamma)
    gains = checks.shaped(
        "gamma", given[:, None, None] if given.ndim == 1 else given, (n, p), stack=True
    )
    if gains.ndim != 3 or y.horizon not in (None, len(gains)) or len(gains) <= partial:
        raise InputError("gamma must be a stack with an entry for each state of the Markov part")
    stacks = y.transition, y.transition_offset, y.transition_cov
    A, b, G = (np.broadcast_to(s, (len(gains) - 1, *s.shape[1:])) for s in stacks)
    B, start = gains[1:] - A @ gains[:-1], Conditional(gains[0], y.initial_cov, y.initial_mean)
    if anchor == "first":
        firsts = np.zeros((n, n)), start.gain, start.offset, start.cov
        A, B, b, G = (
            np.concatenate([[one], s]) for one, s in zip(firsts, (A, B, b, G), strict=True)
        )
        return Chain.first(A, B, b, G, endpoint)
    ends = laws.joint("endpoints", (start, endpoint), n)
    if not partial:
        return Chain.last(A, B, b, G, ends)
    D = checks.shaped("selector", selector, (p, n))
    require_arrival(chain := Chain(np.concatenate([A, B], 2), b.copy(), G.copy(), ends, D, "last"))
    return chain


def reverse(chain: Chain) -> Chain:
    """Regress each state of the Markov part on the next."""
    gamma, mean, V = responses.unobserved(chain)
    n, endpoint = chain.n, chain.given_anchor()[0]
    L = V[:-1] @ chain.A.mT @ inverses(V[1:])[0]
    kept = np.eye(n) - L @ chain.A
    G = _sum_of(kept, V[:-1], L, chain.G)
    B = (gamma[:-1] - L @ gamma[1:]) @ chain.selector
    b = mean[:-1] - np.einsum("kij,kj->ki", L, mean[1:])
    end = Conditional(gamma[-1], V[-1], mean[-1])
    ends = laws.joint("endpoints", (end, endpoint), n)
    if chain.anchor == "first":
        return Chain.last(L[:0:-1], B[:0:-1], b[:0:-1], G[:0:-1], ends)
    return Chain.first(
        L[::-1], B[::-1], b[::-1], G[::-1], Gaussian(ends.mean[:n], ends.cov[:n, :n])
    )


def _sum_of(first: Array, cov: Array, second: Array, other: Array) -> Array:
    """The covariance of two independent terms, summed as squares so that it stays one."""
    loads = np.concatenate([first @ laws.root(cov), second @ laws.root(other)], axis=-1)
    return np.asarray(loads @ loads.mT)


def require_reciprocal(chain: Chain) -> None:
    if (step := structure.first_tie(chain, structure.TOLERANCE)) is not None:
        raise InputError(
            f"the model is not reciprocal: given its neighbours, the state at step {step} still "
            f"depends on the {chain.anchor} one"
        )


def to_neighbours(chain: Chain) -> Neighbours:
    blocks = precision.of_steps(chain)
    return Neighbours(blocks.centre[1:-1], blocks.below.mT.copy())


def from_neighbours(centre: Any, coupling: Any, endpoints: Any) -> Chain:
    given = [checks.finite("centre", centre), checks.finite("coupling", coupling)]
    own, across = (stack[:, None, None] if stack.ndim == 1 else stack for stack in given)
    n = checks.size("centre", own, -1)
    if own.ndim != 3 or not len(own) or across.shape != (len(own) + 1, n, n):
        raise InputError("centre must be a stack of N - 1 square matrices, and coupling one of N")
    ends = laws.joint("endpoints", laws.read("endpoints", endpoints), n)
    if len(ends.mean) != 2 * n:
        raise InputError(f"endpoints must be a law on two whole states, {2 * n} components")
    border = np.zeros_like(own)
    border[-1] = across[-1]
    own = checks.covariance("centre", own, n, stack=True)
    A, B, G = precision.conditionals(own, across[:-1].mT, border, 1)
    A[0] = -G[0] @ across[0].T
    chain = Chain.last(A, B, np.zeros(own.shape[:2]), G, ends)
    between = responses.unobserved(chain, of_origin=True)[2]
    precision.require_determined(np.pad(own, [(1, 1), (0, 0), (0, 0)]), between)
    return chain


def anchored(chain: Chain, anchor: Anchor) -> Chain:
    """A reciprocal chain, conditioned on the whole of that end."""
    first = chain if chain.anchor == "first" else _from_origin(chain)
    return first if anchor == "first" else reverse(_from_origin(reverse(first)))


def _from_origin(chain: Chain) -> Chain:
    """Average each step over the destination, given x[0] and x[k]; the rest tell no more of it."""
    n, (origin, goal) = chain.n, laws.split(chain.ends, slice(chain.n), slice(chain.n, None))
    carried, offsets, V = responses.unobserved(chain, of_origin=True)
    M, gamma, V = carried[:-1, :, :n], carried[:-1, :, n:], V[:-1]
    K = goal.cov @ gamma.mT @ inverses(gamma @ goal.cov @ gamma.mT + V)[0]
    kept = np.eye(len(goal.cov)) - K @ gamma
    A, B = chain.A + chain.B @ K, chain.B @ (kept @ goal.gain - K @ M)
    G = chain.G + _sum_of(chain.B @ kept, goal.cov, chain.B @ K, V)
    return Chain.first(A, B, chain.b, G, origin).centred(carried @ chain.ends.mean + offsets)


def inducing(chain: Chain, reach_cov: Any) -> tuple[Array, Array, Array]:
    """F, Q and the offset of a Markov model that induces this reciprocal CM_L chain."""
    A, B, G, n = chain.A[:-1], chain.B[:-1], chain.G[:-1], chain.n
    if chain.steps == 1:
        raise InputError("with no state between the ends, every Markov model induces this one")
    W = precision.weights(chain, slice(chain.steps - 1))
    first = G.sum(axis=0) if reach_cov is None else checks.covariance("reach_cov", reach_cov, n)
    information, rank = inverses(first)
    if rank < n:
        raise InputError("reach_cov must be positive definite")
    BW = B.mT @ W
    C = np.concatenate([[first], inverses(information + np.cumsum(BW @ B, axis=0))[0]])
    Phi = C @ np.concatenate([[BW[0] @ A[0]], BW])
    F = np.concatenate([A + B @ Phi[:-1], Phi[-1:]])
    Q = np.concatenate([G + B @ C[:-1] @ B.mT, C[-1:]])
    at_rest = chain._replace(ends=Gaussian(np.zeros(2 * n), np.zeros((2 * n, 2 * n))))
    mean = responses.unobserved(at_rest)[1]
    return F, Q, mean[1:] - np.einsum("kij,kj->ki", F, mean[:-1])
