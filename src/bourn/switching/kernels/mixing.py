"""Replace a mixture of Gaussians by the one with its mean and covariance."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import Workspace, bind, combine, copy, fill, inline, product, scale_rows, sweep
from bourn.switching.kernels.plan import Chain, Output

_FAINT = 1e-250


@inline
def normalise(log_weights: Array, weights: Array) -> float:
    """Set `weights` to add up to 1, and return the logarithm of their total; or else zeros."""
    most = -math.inf
    for i in range(len(weights)):
        most = max(most, log_weights[i])
    total = 0.0
    for i in range(len(weights)):
        weights[i] = math.exp(log_weights[i] - most) if log_weights[i] > -math.inf else 0.0
        total += weights[i]
    if total == 0.0:
        return -math.inf
    for i in range(len(weights)):
        weights[i] *= 1.0 / total
    return most + math.log(total)


@inline
def weigh_origins(work: Workspace, states: Array, chain: Chain, kind: int, j: int) -> float:
    """Set ``work.weights`` to the law of the mode before mode j. Returns the log chance of j."""
    total = 0.0
    for i in range(len(work.weights)):
        work.weights[i] = work.probability[i] * chain.transitions[kind, i, j]
        total += work.weights[i]
    if total > _FAINT:
        for i in range(len(work.weights)):
            work.weights[i] *= 1.0 / total
        return math.log(total)
    for i in range(len(work.weights)):  # a mode too unlikely for a float may yet come back
        work.weights[i] = bind(work.state, states[i]).log_p[0] + chain.log_transitions[kind, i, j]
    return normalise(work.weights, work.weights)


@inline
def mix(work: Workspace, states: Array, mode: Workspace) -> None:
    """Start `mode` from the `states`, in the proportions ``work.weights``."""
    c, n = mode.mean.shape
    fill(mode.mean, 0.0)
    for i in range(len(work.weights)):
        combine(mode.mean, work.weights[i], bind(work.state, states[i]).mean, mode.mean)
    for i in range(len(work.weights)):
        state, first = bind(work.state, states[i]), i * (n + c)
        for k in range(n):
            copy(work.mixed[first + k], state.U[k])
            work.mixed_weights[first + k] = work.weights[i] * state.D[k]
        for a in range(c):
            combine(work.mixed[first + n + a], -1.0, mode.mean[a], state.mean[a])
            work.mixed_weights[first + n + a] = work.weights[i] / c
    sweep(work.mixed, work.mixed_weights, work.zeros[0], mode.U, mode.D)


@inline
def covariance(work: Workspace, U: Array, D: Array, out: Array) -> None:
    scale_rows(work.square, D, U)
    product(out, U.T, work.square)


@inline
def merge(
    work: Workspace, mean: Array, cov: Array, share: float, new: Array, new_cov: Array
) -> None:
    """Give a new part that `share` of the mixture so far. Only covariances are added."""
    if share >= 1.0:
        copy(mean, new)
        copy(cov, new_cov)
        return
    combine(work.apart, -1.0, mean, new)
    combine(mean, share, work.apart, mean)
    product(work.square, work.apart.T, work.apart)
    combine(cov, share / len(mean), work.square, cov)
    combine(cov, 1.0 - share, cov, work.zeros)
    combine(cov, share, new_cov, cov)


@inline
def _write(mean: Array, cov: Array, mean_out: Array, cov_out: Array) -> None:
    copy(mean_out, mean.T)
    for i in range(len(cov)):
        for j in range(len(cov)):
            cov_out[i, j] = cov[min(i, j), max(i, j)]


@inline
def report_mode(work: Workspace, out: Output, row: int, i: int, share: float) -> None:
    """Mode i has the law in ``work.own_mean`` and ``work.own_cov``, and that share so far."""
    if len(out.mode_mean) > 0:
        _write(work.own_mean, work.own_cov, out.mode_mean[row, i], out.mode_cov[row, i])
    if len(out.mean) > 0 and share > 0.0:
        merge(work, work.whole_mean, work.whole_cov, share, work.own_mean, work.own_cov)


@inline
def report_row(work: Workspace, out: Output, row: int) -> None:
    """After `report_mode` for each of them."""
    copy(out.probability[row], work.probability)
    if len(out.mean) > 0:
        _write(work.whole_mean, work.whole_cov, out.mean[row], out.cov[row])
