"""What the switching kernels are given, and the memory they work in.

There are K modes, each with n states and m observed components in each of c channels. Channels
share one covariance, so a mixture over several is matched by their mean covariance.
"""

import functools
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import Layout, inline
from bourn.gaussian.kernels.flow import Flow
from bourn.gaussian.kernels.plan import System, kalman_layout

Systems = tuple[System, ...]
Flows = tuple[Flow | None, ...]


class Chain(NamedTuple):
    """The law of the modes. That of a row governs the step into it, and its observation."""

    log_initial: Array  # (K,)
    transitions: Array  # (kinds, K, K)
    log_transitions: Array
    kinds: Array  # (rows,): which matrix leads into each row; if not given, the first
    negligible: float  # the smoother drops what has a log weight this far below the best


@inline
def kind_of(chain: Chain, row: int) -> int:
    return int(chain.kinds[row]) if len(chain.kinds) > 0 else 0


class Output(NamedTuple):
    """An array with no rows is not wanted."""

    log_likelihood: Array  # (series,)
    fault: Array  # (series, 2): why it was abandoned, and at which step
    log_density: Array  # (rows,): of each observation, given those before it
    probability: Array  # (rows, K)
    mean: Array  # (rows, n, c)
    cov: Array  # (rows, n, n)
    mode_mean: Array  # (rows, K, n, c): given the row's mode, if that has any probability
    mode_cov: Array  # (rows, K, n, n)


@functools.cache
def state_layout(n: int, c: int) -> Layout:
    """A mode at one step, given the data so far: x = mean + z U, where z has the variances D."""
    return Layout(mean=np.zeros((c, n)), U=np.zeros((n, n)), D=np.zeros(n), log_p=np.zeros(1))


@functools.cache
def _message_layout(n: int, c: int) -> Layout:
    """What later data say of a state x: exp(log_scale - sum(weights (G x - g)^2) / 2)."""
    rows = np.zeros((n, n + c))
    return Layout(
        rows=rows, G=rows[:, :n], g=rows[:, n:], weights=np.zeros(n), log_scale=np.zeros(1)
    )


@functools.cache
def _pair_layout(n: int, c: int) -> Layout:
    """A filtered state and a message, as weighted least squares for z."""
    rows, weights, solved = np.zeros((2 * n, n + c)), np.zeros(2 * n), np.zeros((n, n + c))
    return Layout(
        rows=rows,
        prior=rows[:n],
        loads=rows[n:, :n],
        errors=rows[n:, n:],
        blank=np.eye(n, n + c),
        weights=weights,
        message_weights=weights[n:],
        solved=solved,
        shift=solved[:, n:],
        pivots=np.zeros(n),
        no_skip=np.zeros(n),
        log_fit=np.zeros(1),
        log_weight=np.zeros(1),
    )


@functools.cache
def switching_layout(n: int, m: int, c: int, K: int) -> Layout:
    step, seen = np.zeros((2 * n + m, 2 * n + c)), np.zeros((n + m, n + c))
    solved, pivots = np.zeros((2 * n, 2 * n + c)), np.zeros(2 * n)
    return Layout(
        pair=_pair_layout(n, c),
        mode=kalman_layout(n, m, c, False),
        state=state_layout(n, c),
        message=_message_layout(n, c),
        probability=np.zeros(K),
        log_weights=np.zeros(K),
        weights=np.zeros(K),
        # Mixing: each mode's factor, and its distance from the common mean.
        mixed=np.zeros((K * (n + c), n)),
        mixed_weights=np.zeros(K * (n + c)),
        # A message going back a step: the unknowns are the process noise and the earlier state.
        step=step,
        step_weights=np.zeros(2 * n + m),
        step_solved=solved,
        step_pivots=pivots,
        step_prior=step[:n],
        step_noise=step[n:, :n],
        step_state=step[n:, n : 2 * n],
        step_errors=step[n:, 2 * n :],
        step_result=solved[n:, n:],
        step_result_weights=pivots[n:],
        blank_step=np.eye(n, 2 * n + c),
        seen=seen,
        seen_later=seen[:n],
        seen_loads=seen[:, :n],
        seen_values=seen[:, n:],
        sensor=np.zeros((m, n + c)),
        noise=np.zeros((m, m)),
        noise_slopes=np.zeros((m, m)),
        noise_pivots=np.zeros(m),
        # Laws being merged: of one part, of a mode, and of all the modes.
        **{f"{name}_mean": np.zeros((c, n)) for name in ("part", "own", "whole")},
        **{f"{name}_cov": np.zeros((n, n)) for name in ("part", "own", "whole")},
        U=np.zeros((n, n)),
        D=np.zeros(n),
        apart=np.zeros((c, n)),
        square=np.zeros((n, n)),
        zeros=np.zeros((n, n)),
        no_skip=np.zeros(2 * n),
    )
