"""What the switching kernels are given, and the memory they work in.

There are K modes, each with n states and m observed components in each of c channels. Channels
share one covariance, so a mixture over several is matched by their mean covariance.
"""

import functools
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import Layout
from bourn.gaussian.kernels.plan import kalman_layout


class Chain(NamedTuple):
    """The law of the modes. That of a row governs the step into it, and its observation."""

    log_initial: Array  # (K,)
    transitions: Array  # (kinds, K, K)
    log_transitions: Array
    kinds: Array  # (rows,): which matrix leads into each row; if not given, the first


class Output(NamedTuple):
    """An array with no rows is not wanted."""

    log_likelihood: Array  # (series,)
    fault: Array  # (series, 2): why it was abandoned, and at which step
    log_density: Array  # (rows,): of each observation, given those before it
    probability: Array  # (rows, K)
    mean: Array  # (rows, n, c)
    cov: Array  # (rows, n, n)
    mode_mean: Array  # (rows, K, n, c): given the row's mode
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
def switching_layout(n: int, m: int, c: int, K: int) -> Layout:
    def table(name: str, rows: int, pivots: int) -> dict[str, Array]:
        """For a weighted least-squares problem, with a right-hand side for each channel."""
        return {
            name: np.zeros((rows, pivots + c)),
            f"{name}_weights": np.zeros(rows),
            f"{name}_solved": np.zeros((pivots, pivots + c)),
            f"{name}_pivots": np.zeros(pivots),
        }

    f = table("pair", 2 * n, n) | table("step", 2 * n + m, 2 * n)
    pair, step = f["pair"], f["step"]
    return Layout(
        **f,
        mode=kalman_layout(n, m, c, False),
        state=state_layout(n, c),
        message=_message_layout(n, c),
        probability=np.zeros(K),
        log_weights=np.zeros(K),
        weights=np.zeros(K),
        # Mixing: each mode's factor, and its distance from the common mean.
        mixed=np.zeros((K * (n + c), n)),
        mixed_weights=np.zeros(K * (n + c)),
        # A filtered state and a message: the unknown is z.
        pair_prior=pair[:n],
        pair_loads=pair[n:, :n],
        pair_errors=pair[n:, n:],
        pair_message_weights=f["pair_weights"][n:],
        pair_shift=f["pair_solved"][:, n:],
        blank_pair=np.eye(n, n + c),
        # A message going back a step: the unknowns are the process noise and the earlier state.
        step_prior=step[:n],
        step_noise=step[n:, :n],
        step_state=step[n:, n : 2 * n],
        step_errors=step[n:, 2 * n :],
        step_result=f["step_solved"][n:, n:],
        step_result_weights=f["step_pivots"][n:],
        blank_step=np.eye(n, 2 * n + c),
        seen=(seen := np.zeros((n + m, n + c))),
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
