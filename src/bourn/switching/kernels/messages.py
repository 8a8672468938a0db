"""The smoother's half: what the later data say of a state, as a weighted least-squares problem.

This is a square-root information filter (Bierman, 1977) run backwards. It inverts no transition
matrix, and a message may say nothing of some directions, or of any.
"""

import math

from bourn.core.arrays import Array
from bourn.core.jit import UNDERFLOW, Workspace, combine, copy, inline, multiply_add, product, sweep
from bourn.switching.kernels.mixing import covariance


@inline
def _precision(variance: float) -> float:
    """A source with no variance has no loadings either, so any weight will do for it."""
    return 1.0 / variance if variance > UNDERFLOW else 1.0


@inline
def _log_integral(rows: Array, weights: Array, pivots: Array, sources: int) -> float:
    """After a sweep: the log of what is left on integrating out the leading Gaussian `sources`."""
    channels, misfit = rows.shape[1] - len(pivots), 0.0
    for k in range(len(rows)):
        square = 0.0
        for a in range(channels):
            square += rows[k, len(pivots) + a] ** 2
        misfit += weights[k] * square
    volume, log_volume = 1.0, 0.0
    for k in range(sources):  # one logarithm serves them all
        if volume > 1e100:
            volume, log_volume = 1.0, log_volume + math.log(volume)
        volume *= pivots[k] / weights[k]
    return float(-0.5 * (misfit + channels * (log_volume + math.log(volume))))


@inline
def confront(pair: Workspace, state: Workspace, message: Workspace) -> float:
    """The log of the message's mean under the filtered `state`, leaving out its scale."""
    copy(pair.prior, pair.blank)
    for k in range(len(state.D)):
        pair.weights[k] = _precision(state.D[k])
    copy(pair.message_weights, message.weights)
    product(pair.loads, message.G, state.U.T)
    product(pair.errors, message.G, state.mean.T)
    combine(pair.errors, -1.0, pair.errors, message.g)
    sweep(pair.rows, pair.weights, pair.no_skip, pair.solved, pair.pivots)
    return _log_integral(pair.rows, pair.weights, pair.pivots, len(state.D))


@inline
def conclude(work: Workspace, pair: Workspace, state: Workspace) -> None:
    """After `confront`: set ``work.part_mean`` and ``work.part_cov`` to the law given both."""
    copy(work.U, state.U)
    for k in range(len(work.D)):
        work.D[k] = 1.0 / pair.pivots[k]
        for j in range(k):
            combine(work.U[k], -pair.solved[j, k], work.U[j], work.U[k])
    multiply_add(work.part_mean, pair.shift.T, work.U, state.mean)
    covariance(work, work.U, work.D, work.part_cov)


@inline
def _whiten_sensor(work: Workspace, mode: Workspace) -> float:
    """Put the observation under the message, as independent rows. Returns its log constant."""
    (c, n), m = mode.mean.shape, len(mode.R)
    for i in range(m):
        for k in range(n):
            work.sensor[i, k] = mode.Ht[k, i]
        for a in range(c):
            error = mode.observed[i, a] - mode.observation_offset[a, i]
            work.sensor[i, n + a] = error if mode.skip[i] == 0.0 else 0.0
    copy(work.noise, mode.Ur)
    sweep(work.noise, mode.Dr, mode.skip, work.noise_slopes, work.noise_pivots)
    log_volume = 0.0
    for i in range(m):
        for j in range(i):
            combine(work.sensor[i], -work.noise_slopes[j, i], work.sensor[j], work.sensor[i])
        copy(work.seen[n + i], work.sensor[i])
        work.step_weights[2 * n + i] = 0.0
        if mode.skip[i] == 0.0:
            work.step_weights[2 * n + i] = 1.0 / (mode.scales[0] * work.noise_pivots[i])
            log_volume += math.log(mode.scales[0] * work.noise_pivots[i])
    return float(-0.5 * c * log_volume)


@inline
def send_back(work: Workspace, mode: Workspace, later: Workspace, out: Workspace) -> float:
    """Carry the message `later` back over the observation and the step loaded in `mode`.

    Returns the log of the factor by which its scale grows.
    """
    n = len(mode.D)
    copy(work.seen_later, later.rows)
    log_scale = _whiten_sensor(work, mode)
    for k in range(n):
        work.step_weights[k] = _precision(mode.scales[1] * mode.Dq[k])
        work.step_weights[n + k] = later.weights[k]
    copy(work.step_prior, work.blank_step)
    product(work.step_noise, work.seen_loads, mode.Uq.T)
    product(work.step_state, work.seen_loads, mode.Ft.T)
    product(work.step_errors, work.seen_loads, mode.drift.T)
    combine(work.step_errors, -1.0, work.step_errors, work.seen_values)
    sweep(work.step, work.step_weights, work.no_skip, work.step_solved, work.step_pivots)
    copy(out.rows, work.step_result)
    copy(out.weights, work.step_result_weights)
    return log_scale + _log_integral(work.step, work.step_weights, work.step_pivots, n)
