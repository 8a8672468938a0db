"""What the Kalman kernels are given, and the memory they work in.

There are n states and m observed components in each of c channels. A stack with one entry serves
every step. An array with no rows is one that was not given, or is not wanted. If the three
transition stacks have fewer than n rows, the states after those are constants.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import Layout, matrix
from bourn.gaussian.kernels.conditioning import conditioning_fields
from bourn.gaussian.kernels.flow import flow_fields

# Why a series was abandoned.
BAD_COVARIANCE, CONTRADICTION, OVERFLOW, INFINITE, UNIDENTIFIED, NOISELESS = range(1, 7)


class System(NamedTuple):
    transition: Array  # (steps, n, n); unused under a flow
    transition_cov: Array  # (steps, n, n); unused under a flow
    transition_offset: Array  # (steps, n, c); no rows if neither it nor a control acts
    control: Array  # (steps, n, c, inputs)
    observation: Array  # (steps, m, n)
    observation_cov: Array  # (steps, m, m)
    observation_offset: Array  # (steps, m, c)
    initial_mean: Array  # (n, c)
    initial_cov: Array  # (n, n); an infinite variance is a flat state


class Data(NamedTuple):
    """Series laid end to end: series s is rows ``starts[s]`` to ``starts[s + 1]``."""

    y: Array  # (rows, m, c)
    starts: Array
    times: Array  # (rows,)
    controls: Array  # (rows, inputs); row k acts between rows k and k + 1
    observation_cov: Array  # (rows, m, m), or (rows, 1, m) for the diagonal alone
    scales: Array  # (rows, 2): factors on the row's observation noise and on the step into it
    intensities: Array  # (rows,): a further factor on that step's noise, known beforehand


class Output(NamedTuple):
    log_likelihood: Array  # (series,)
    fault: Array  # (series, 2): why it was abandoned, and at which step
    mean: Array  # (rows, n, c)
    cov: Array  # (rows, n c, n c); or (rows, n, n), for that of one channel
    # (rows, 2): the expected square of the step's standardised noises, less the rank of its R; and
    # the rank of its Q. Ranks count every channel.
    effort: Array
    # (rows, m, c + 1): each component's error given all before it, and then their one variance
    innovations: Array


class Tape(NamedTuple):
    """What the forward pass leaves for the backward one."""

    records: Array  # (places, record size)
    lost: Array  # (places, n, n): flat directions that the next state forgets; seldom touched
    places: Array  # (rows,): where each row goes, or -1; if not given, step k goes to place k


@functools.cache
def record_layout(n: int, c: int) -> Layout:
    """One step. Given the data so far, x = mean + z U, where z has independent variances D.

    Given this z too, the previous one is N(shift + z B, C).
    """
    return Layout(
        U=matrix(n, n),
        B=matrix(n, n),
        C=matrix(n, n),
        mean=np.zeros((c, n)),
        shift=np.zeros((c, n)),
        D=np.zeros(n),
        log_flat=np.zeros(n),
        C_weights=np.zeros(n),  # in a slow step, C holds a factor with these weights
        lost=np.zeros(1),  # how many rows of Tape.lost hold something
        subtracted=np.zeros(1),  # 1 if the Gram matrix was used; C then has B' D B added
    )


@functools.cache
def kalman_layout(n: int, m: int, c: int, smoothing: bool) -> Layout:
    return Layout(**kalman_fields(n, m, c, smoothing))


def kalman_fields(n: int, m: int, c: int, smoothing: bool) -> dict[str, Any]:
    """The sources are the previous z, the process noise and the sensor noise.

    The columns are the observation, the new state and, when smoothing, the previous z.
    """
    kept, pivots = n if smoothing else 0, m + n
    f = conditioning_fields(2 * n + m, m, pivots, pivots + kept, c)
    width = f["array"].shape[1]
    seen, new, old = slice(m), slice(m, pivots), slice(pivots, pivots + kept)
    front = slice(-(-pivots // 8) * 8)  # the pivots, in whole vectors; what follows is constant
    blank, reading, moving = (np.zeros((rows, width)) for rows in (2 * n + m, n, n))
    blank[:kept, old], reading[:, new] = np.eye(kept), np.eye(n)
    offset, gram = np.zeros((c, width)), np.zeros((pivots, width))
    moved, weighted = blank[:n, front].copy(), blank[:n, front].copy()
    sensor_gram = gram[:, front].copy()
    back, back_weights = matrix(2 * n, n), np.zeros(2 * n)
    return dict(
        **f,
        **flow_fields(n),
        record=record_layout(n, c),
        # The filtered state.
        mean=np.zeros((c, n)),
        U=f["coefficients"][m:, new],
        D=f["pivots"][m:],
        D_log_flat=f["pivot_log_flat"][m:],
        # The model at this step.
        identity=np.eye(n),
        reading=reading,  # [H' I]: the columns, from the new state
        Ht=reading[:, seen],
        moving=moving,  # F' [H' I]: the columns, from the previous state
        force=np.zeros((c, n)),
        drift=np.zeros((c, n)),
        offset=offset,
        observation_offset=offset[:, seen],
        bias=np.zeros((c, width)),  # the columns' means if the previous state is zero
        R=np.zeros((m, m)),
        Ur=blank[2 * n :, seen],
        Dr=np.zeros(m),
        Uq=np.zeros((n, n)),
        Dq=np.zeros(n),
        scales=np.ones(2),
        intensity=np.ones(1),
        # The array before the previous state is multiplied into it.
        blank_state=blank[:n],
        blank_noise=blank[n:],
        blank_process=blank[n : 2 * n],
        # Parts of the array and of what it yields.
        state_rows=f["array"][:n],
        noise_rows=f["array"][n:],
        state_weights=f["weights"][:n],
        noise_weights=f["weights"][n:],
        state_terms=f["terms"][:n],
        process_terms=f["terms"][n : 2 * n],
        new_mean=f["means"][:, new],
        shift=f["means"][:, old],
        observed_pivots=f["pivots"][:m],
        slopes=f["coefficients"][:m, old],
        B=f["coefficients"][m:, old],
        residuals=f["array"][:, old],
        # The Gram matrix, and what it is made from.
        gram=gram,
        gram_front=gram[:, front],
        gram_back=gram[:, front.stop : old.stop],
        variances=np.zeros(pivots),
        noise_gram=sensor_gram.copy(),
        no_gram=sensor_gram.copy(),
        sensor_gram=sensor_gram,
        sensor_variance=sensor_gram[seen, seen],
        reading_front=reading[:, front],
        reading_pivots=reading[:, :pivots],
        moving_front=moving[:, front],
        blank_front=blank[:n, front],
        moved_front=moved,
        moved_pivots=moved[:, :pivots],
        weighted_front=weighted,
        weighted_back=weighted[front.stop - pivots : kept, :pivots],
        # The backward pass: z is N(mu, S), plus anything along the first rows of `unknown`.
        mu=np.zeros((c, n)),
        S=matrix(n, n),
        unknown=np.zeros((n, n)),
        Us=matrix(n, n),
        Ds=np.zeros(n),
        back_rows=back,
        later_rows=back[:n],
        own_rows=back[n:],
        back_weights=back_weights,
        later_weights=back_weights[:n],
        own_weights=back_weights[n:],
        cov=matrix(n, n),
        estimate=np.zeros((c, n)),
        # Scratch.
        state_scratch=np.zeros(n),
        sensor_scratch=np.zeros(m),
        weighted_residuals=matrix(2 * n + m, kept),
        weighted_slopes=matrix(m, kept),
        wide=np.zeros((n, width)),
        wide_spare=np.zeros((n, width)),
        # Scalars that last from step to step.
        elapsed=np.zeros(1),
        flats=np.zeros(1),  # how many entries of D are infinite
        exact=np.zeros(1),  # 1 once a sensor without noise has been met
        rest=np.zeros(1),  # steps until the Gram matrix is tried again
        subtracted=np.zeros(1),  # 1 if this step used it
        gram_is_stale=np.zeros(1),
        factor_is_stale=np.zeros(1),
    )
