"""What the nonlinear kernels are given, and the memory they work in.

A model has two *sides*, the transition and the observation. Each maps a state to a mean and a
covariance, and is a user's function or else a part of the model's linear *base*. There are n
states, of which the sensor sees the first `size`, and m observed components.
"""

import functools
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import Layout
from bourn.gaussian.kernels.conditioning import conditioning_fields
from bourn.gaussian.kernels.flow import Flow
from bourn.gaussian.kernels.plan import Data, System, kalman_layout

MOVE, SENSE, BASE, OWN = range(4)  # the sides, and the two other workspaces of a mode
START = 2  # in `Modes.functions`, the transition into step 0, which has no functions
MEAN, SLOPES, COV = range(3)  # the functions of a side
CODE, CONSTANTS, OF_STATE = range(3)  # for each: its addresses or 0, and whether it takes the state

# A side's fault is FAILED + 4 * side + its function; or NOT_A_COV in that place.
FAILED, NOT_A_COV = 8, 3


class Rule(NamedTuple):
    """How a function is replaced by a line."""

    spread: float  # of the sigma points, in standard deviations; 0 for the tangent
    centre_weight: float  # beta - alpha^2, of the unscented transform
    iterations: int  # of each update
    in_gaps: bool  # whether the sensor is wanted where nothing was observed


class Modes(NamedTuple):
    """One or more models, with the data of a call and one thread's memory."""

    layout: Layout
    memory: Array  # (modes, 4, size)
    given: Array  # (modes, 2, width): for each side dt and t, and then u or the sensor's values
    functions: Array  # (modes, 3, 3, 3)
    bases: tuple[System, ...]
    flows: tuple[Flow | None, ...]
    data: Data
    sensors: Array  # (rows, width)
    guide: Array  # (rows, n): if given, the path about which to linearise
    rule: Rule


@functools.cache
def side_layout(n: int, k: int, padded: int) -> Layout:
    """For a map from n components to k. Its slopes are followed by zeros, up to `padded` rows."""
    all_slopes, bends = np.zeros((padded, k)), np.zeros((n + 1, k))
    points, values = np.zeros((2 * n + 1, n)), np.zeros((2 * n + 1, k))
    return Layout(
        periods=np.zeros(k),  # of the outputs that are angles
        state_periods=np.zeros(n),
        # The base's own: offset + x matrix + N(0, noise).
        offset=np.zeros((1, k)),
        matrix=np.zeros((n, k)),
        noise=np.zeros((k, k)),
        # About the law centre + z U, the line: value + (x - centre) slopes + N(0, cov).
        centre=points[:1],
        U=np.zeros((n, n)),
        D=np.zeros(n),
        value=np.zeros((1, k)),
        slopes=all_slopes[:n],
        all_slopes=all_slopes,
        cov=np.zeros((k, k)),
        # The points at which it is tried.
        points=points,
        values=values,
        reach=np.zeros(n),
        jacobian=np.zeros((k, n)),
        bends=bends,
        bend_weights=np.zeros(n + 1),
        weighted_bends=bends.copy(),
        # The noise as independent sources: cov = Uc' Dc Uc.
        Uc=np.zeros((k, k)),
        Dc=np.zeros(k),
        square=np.zeros((k, k)),
        skip=np.zeros(k),
        error=np.zeros((1, k)),
        scratch=np.zeros(k),
        failed=np.zeros(1),  # 1 once a function has failed
        blamed=np.zeros(n),  # and at which point
        identity=np.eye(n),
    )


@functools.cache
def modes_layout(n: int, size: int, m: int) -> Layout:
    """Its own fields predict a state, and condition the sources z of a state on an observation."""
    rows, weights = np.zeros((2 * n, n)), np.zeros(2 * n)
    mean, U, D = np.zeros((1, n)), np.zeros((n, n)), np.zeros(n)
    f = conditioning_fields(n + m, m, m + n, m + n, 1)
    return Layout(
        move=side_layout(n, n, n),
        sense=side_layout(size, m, n),
        base=kalman_layout(n, m, 1, False),
        loaded=np.zeros(1),
        rows=rows,
        row_weights=weights,
        state_rows=rows[:n],
        state_weights=weights[:n],
        noise_rows=rows[n:],
        noise_weights=weights[n:],
        mean=mean,
        U=U,
        D=D,
        seen_mean=mean[:, :size],
        seen_U=U[:size, :size],
        seen_D=D[:size],
        zeros=np.zeros(n),
        apart=np.zeros((1, n)),
        identity=np.eye(n),
        **f,
        z_seen=f["array"][:n, :m],
        z_itself=f["array"][:n, m : m + n],
        sensor_seen=f["array"][n:, :m],
        z_weights=f["weights"][:n],
        sensor_weights=f["weights"][n:],
        expected=f["means"][:, :m],
        z=f["means"][:, m : m + n],
        z_U=f["coefficients"][m:, m : m + n],
        z_D=f["pivots"][m:],
    )
