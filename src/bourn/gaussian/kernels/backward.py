"""The smoother's half of the recursion: record each step, then go back through the records."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import (
    Workspace,
    combine,
    copy,
    fill,
    inline,
    kernel,
    lower_product,
    multiply_add,
    product,
    scale_rows,
)
from bourn.gaussian.kernels.conditioning import clean

_SHRINKAGE = 1e-4  # a subtracted C is trusted while smoothing leaves this much of each variance


@inline
def record(work: Workspace, step: Workspace, lost: Array, had_flats: bool) -> None:
    """Save the step that `advance` has just made."""
    copy(step.U, work.U)
    copy(step.D, work.D)
    copy(step.mean, work.mean)
    copy(step.shift, work.shift)
    copy(step.B, work.B)
    step.subtracted[0], step.lost[0] = work.subtracted[0], 0.0
    if had_flats:
        copy(step.log_flat, work.D_log_flat)
        for k in range(len(work.D)):
            if work.weights[k] == math.inf:  # neither observed nor passed on
                copy(lost[int(step.lost[0])], work.residuals[k])
                work.weights[k] = 0.0
                step.lost[0] += 1.0
    if work.subtracted[0] != 0.0:
        scale_rows(work.weighted_slopes, work.pivots, work.slopes)
        product(work.square, work.slopes.T, work.weighted_slopes)
        combine(step.C, -1.0, work.square, work.zeros)
        for i in range(len(work.D)):
            step.C[i, i] += work.state_weights[i]
    else:
        scale_rows(work.weighted_residuals, work.weights, work.residuals)
        product(step.C, work.residuals.T, work.weighted_residuals)


@inline
def begin(work: Workspace, D: Array) -> int:
    """Set the law of z from its variances. Returns the number of unknown directions."""
    fill(work.mu, 0.0)
    fill(work.S, 0.0)
    unknown = 0
    for i in range(len(D)):
        if D[i] == math.inf:
            copy(work.unknown[unknown], work.identity[i])
            unknown += 1
        else:
            work.S[i, i] = D[i]
    return unknown


@inline
def report(work: Workspace, centre: Array, U: Array, unknown: int, mean: Array, cov: Array) -> None:
    """Write the mean and covariance of x = centre + z U. `cov` holds zeros between channels."""
    multiply_add(work.estimate, work.mu, U, centre)
    product(work.square, work.S, U)
    lower_product(work.cov, U.T, work.square)
    if unknown > 0:
        _mark_unknown(work, U, unknown)
    copy(mean, work.estimate.T)
    channels, n = work.estimate.shape
    for i in range(n):
        for j in range(n):
            entry = work.cov[min(i, j), max(i, j)]
            for a in range(channels):
                # Only rounding can take a variance below zero, when its value is zero.
                cov[i * channels + a, j * channels + a] = 0.0 if i == j and entry < 0.0 else entry


@inline
def retreat(work: Workspace, step: Workspace, lost: Array, unknown: int) -> int:
    """Take the law of z one step back. Returns the number of unknown directions."""
    multiply_add(work.estimate, work.mu, step.B, step.shift)
    copy(work.mu, work.estimate)
    product(work.square, work.S, step.B)
    multiply_add(work.S, step.B.T, work.square, step.C)
    if unknown > 0:
        _carry(work, step.B, unknown)
        copy(work.unknown, work.spare)
    for k in range(int(step.lost[0])):
        if unknown < len(work.unknown):
            copy(work.unknown[unknown], lost[k])
            unknown += 1
    return unknown


@inline
def lost_digits(work: Workspace, step: Workspace) -> bool:
    """After `report`: has smoothing shrunk a variance too far to rest on a subtraction?"""
    n = len(step.D)
    fill(work.state_scratch, 0.0)
    for j in range(n):
        for i in range(n):
            work.state_scratch[i] += step.D[j] * step.U[j, i] ** 2
    lost = False
    for i in range(n):
        lost |= work.cov[i, i] < _SHRINKAGE * work.state_scratch[i]
    return lost


@inline
def excess(work: Workspace, D: Array) -> float:
    """The expected square of the standardised z, less the number of its components."""
    total = 0.0
    for i in range(len(D)):
        if D[i] > 0.0:
            for a in range(len(work.mu)):
                total += (work.mu[a, i] ** 2 + work.S[i, i]) / D[i] - 1.0
    return total


@kernel
def _carry(work: Workspace, loads: Array, unknown: int) -> None:
    """Set ``work.spare`` to the unknown directions times `loads`, keeping zeros exact."""
    n = len(loads)
    for k in range(unknown):
        for j in range(n):
            total, terms = 0.0, 0.0
            for i in range(n):
                total += work.unknown[k, i] * loads[i, j]
                terms += abs(work.unknown[k, i] * loads[i, j])
            work.spare[k, j] = clean(total, terms)


@kernel
def _mark_unknown(work: Workspace, U: Array, unknown: int) -> None:
    _carry(work, U, unknown)
    for i in range(len(U)):
        for j in range(i, len(U)):
            total = 0.0
            for k in range(unknown):
                total += work.spare[k, i] * work.spare[k, j]
            if total != 0.0:
                work.cov[i, j] = math.inf if total > 0.0 else -math.inf
