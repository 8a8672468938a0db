"""The smoother's half of the recursion: record each step, then go back through the records."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import (
    Workspace,
    combine,
    copy,
    fill,
    half_lower_product,
    inline,
    kernel,
    multiply_add,
    product,
    scale_rows,
    sweep,
)
from bourn.gaussian.kernels.conditioning import clean
from bourn.gaussian.kernels.factor import factor
from bourn.gaussian.kernels.forward import remember

# S is trusted while smoothing leaves this much of each filtered variance: if C was summed, and if
# it was found by subtraction. Otherwise the pass is made again, with S in factors.
_SHRINKAGE = 1e-8, 1e-4


@inline
def record(work: Workspace, step: Workspace, lost: Array, had_flats: bool, slow: bool) -> None:
    """Save the step that `advance` has just made. If it is `slow`, C is saved in factors."""
    remember(work, step)
    copy(step.shift, work.shift)
    copy(step.B, work.B)
    step.subtracted[0], step.lost[0] = work.subtracted[0], 0.0
    if had_flats:
        for k in range(len(work.D)):
            if work.weights[k] == math.inf:  # neither observed nor passed on
                copy(lost[int(step.lost[0])], work.residuals[k])
                work.weights[k] = 0.0
                step.lost[0] += 1.0
    if slow:
        sweep(work.residuals, work.weights, work.zeros[0], step.C, step.C_weights)
    elif work.subtracted[0] != 0.0:
        # This leaves B' D B in C, and `spread_back` takes it out in a product that it needs anyway.
        scale_rows(work.weighted_slopes, work.observed_pivots, work.slopes)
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
def project(work: Workspace, U: Array) -> None:
    """Set ``work.cov`` to the covariance of z U, on and above the diagonal."""
    product(work.square, work.S, U)
    half_lower_product(work.cov, U.T, work.square)


@inline
def report(work: Workspace, centre: Array, U: Array, unknown: int, mean: Array, cov: Array) -> None:
    """After `project`, write the law of x = centre + z U. `cov` holds zeros between channels."""
    multiply_add(work.estimate, work.mu, U, centre)
    if unknown > 0:
        _mark_unknown(work, U, unknown)
    copy(mean, work.estimate.T)
    channels, n = work.estimate.shape
    if channels == 1 or len(cov) == n:
        _write_cov(work, cov, 1)
    else:
        _write_cov(work, cov, channels)


@inline
def _write_cov(work: Workspace, cov: Array, channels: int) -> None:
    for i in range(len(work.cov)):
        for j in range(len(work.cov)):
            entry = work.cov[min(i, j), max(i, j)]
            for a in range(channels):
                # Only rounding can take a variance below zero, when its value is zero.
                cov[i * channels + a, j * channels + a] = 0.0 if i == j and entry < 0.0 else entry


@inline
def spread_back(work: Workspace, step: Workspace) -> None:
    """Take S one step back."""
    if step.subtracted[0] != 0.0:
        for i in range(len(step.D)):
            work.S[i, i] -= step.D[i]
    product(work.square, work.S, step.B)
    multiply_add(work.S, step.B.T, work.square, step.C)


@kernel
def project_and_spread_factors(work: Workspace, step: Workspace, opening: bool) -> None:
    """`project` and `spread_back` with S = Us' Ds Us, in which no variance cancels."""
    if opening:
        factor(work.S, work.state_scratch, work.Us, work.Ds)
    product(work.square, work.Us, step.U)
    scale_rows(work.spare, work.Ds, work.square)
    product(work.cov, work.square.T, work.spare)

    product(work.later_rows, work.Us, step.B)
    copy(work.later_weights, work.Ds)
    copy(work.own_rows, step.C)
    copy(work.own_weights, step.C_weights)
    sweep(work.back_rows, work.back_weights, work.zeros[0], work.Us, work.Ds)
    scale_rows(work.spare, work.Ds, work.Us)
    product(work.S, work.Us.T, work.spare)


@inline
def retreat(work: Workspace, step: Workspace, lost: Array, unknown: int) -> int:
    """Take mu and the unknown directions one step back. Returns how many of those there are."""
    multiply_add(work.estimate, work.mu, step.B, step.shift)
    copy(work.mu, work.estimate)
    if unknown > 0:
        _carry(work, step.B, unknown)
        copy(work.unknown, work.spare)
    for k in range(int(step.lost[0])):
        if unknown < len(work.unknown):
            copy(work.unknown[unknown], lost[k])
            unknown += 1
    if unknown > 0:
        _forget(work, unknown)
    return unknown


@inline
def lost_digits(work: Workspace, step: Workspace, subtracted: bool) -> bool:
    """After `project`: is a variance so small that the rounding of the filtered one spoils it?"""
    n = len(step.D)
    fill(work.state_scratch, 0.0)
    for j in range(n):
        variance = work.S[j, j] if step.D[j] == math.inf else step.D[j]
        for i in range(n):
            work.state_scratch[i] += variance * step.U[j, i] ** 2
    lost, least = False, _SHRINKAGE[1] if subtracted else _SHRINKAGE[0]
    for i in range(n):
        lost |= work.cov[i, i] < least * work.state_scratch[i]
    return lost


@inline
def overflowed(work: Workspace) -> bool:
    size = 0.0
    for i in range(len(work.S)):
        size += abs(work.S[i, i])
    return not size < 1e290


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
def _forget(work: Workspace, unknown: int) -> None:
    """Take the unknown directions out of mu and S. Going back they may grow until they overflow."""
    for k in range(unknown):
        direction, j = work.unknown[k], 0
        for i in range(len(direction)):
            j = i if abs(direction[i]) > abs(direction[j]) else j
        largest = direction[j]
        if largest == 0.0:
            continue
        for i in range(len(direction)):
            direction[i] /= largest
        for a in range(len(work.mu)):
            combine(work.mu[a], -work.mu[a, j], direction, work.mu[a])
        for i in range(len(direction)):
            combine(work.Us[i], -work.Us[i, j], direction, work.Us[i])
            combine(work.S[i], -work.S[i, j], direction, work.S[i])
        copy(work.state_scratch, work.S[j])
        for i in range(len(direction)):
            combine(work.S[i], -direction[i], work.state_scratch, work.S[i])
        for other in range(k + 1, unknown):  # or they would all come to point the same way
            row, share = work.unknown[other], work.unknown[other, j]
            for i in range(len(row)):
                row[i] = clean(row[i] - share * direction[i], abs(row[i]))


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
