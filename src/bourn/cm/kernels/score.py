"""Weigh a filtered state against every destination and arrival time.

A destination multiplies the free model's law by q(a) / p(b): the wanted law of the end point, over
the free model's law of something that the end point determines. Multiplying by q is observing a
with noise. Dividing by p is observing b with noise of *negative* covariance, so one conditioning
does both, without inverting anything.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import (
    Layout,
    Workspace,
    bind,
    copy,
    entry,
    fill,
    inline,
    magnitude,
    multiply_add,
    product,
    scale_rows,
    sweep,
)
from bourn.gaussian.kernels.conditioning import (
    conditioning_fields,
    observe,
    triangularise_carefully,
)
from bourn.gaussian.kernels.factor import factor


class Queries(NamedTuple):
    """Given the state x of a query, (a, b) = x loading + offset + one noise of covariance C."""

    mean: Array  # (queries, c, n); this and the next three as in Factored
    U: Array
    D: Array
    log_flat: Array
    loading: Array  # (queries, arrivals, n, 2 p)
    offset: Array  # (queries, arrivals, c, 2 p); b is centred on its mean under p
    C: Array  # (queries, arrivals, p, p)
    divisor: Array  # (queries, arrivals, p, p): the covariance of p; no rows if there is none
    places: Array  # (queries or 1, destinations, p, c)
    spreads: Array  # (queries or 1, destinations, p, p)


class Scores(NamedTuple):
    log_weight: Array  # (queries, arrivals, destinations): the prior in, the posterior out
    mu: Array  # (queries, arrivals, destinations, c, n): the mean of z; may have no rows
    S: Array  # (queries, arrivals, destinations, n, n)


@functools.cache
def score_layout(n: int, p: int, c: int) -> Layout:
    """The sources are z, the noise until arrival, the destination's spread and the divisor."""
    f = conditioning_fields(n + 3 * p, 2 * p, 2 * p, 2 * p + n, c)
    blank, weights = np.zeros_like(f["array"]), np.zeros(n + 3 * p)
    loading, offset = np.zeros_like(blank[:n]), np.zeros_like(f["means"])
    a, b, z = slice(p), slice(p, 2 * p), slice(2 * p, 2 * p + n)
    noise, spread, divisor = (slice(n + k * p, n + (k + 1) * p) for k in range(3))
    identity = np.zeros_like(loading)
    identity[:, z] = np.eye(n)
    return Layout(
        **f,
        mean=np.zeros((c, n)),
        U=np.zeros((n, n)),
        identity=identity,
        wide_loading=loading,
        loading=loading[:, : 2 * p],
        wide_offset=offset,
        offset=offset[:, : 2 * p],
        centre=np.zeros_like(offset),
        blank=blank,
        blank_weights=weights,
        state_rows=blank[:n],
        D=weights[:n],
        noise_in_a=blank[noise, a],
        noise_in_b=blank[noise, b],
        noise_weights=weights[noise],
        spread_rows=blank[spread, a],
        spread_weights=weights[spread],
        divisor_rows=blank[divisor, b],
        divisor_weights=weights[divisor],
        place=f["observed"][:p],
        state_terms=f["terms"][:n],
        state_log_flat=f["log_flat"][:n],
        mu=f["means"][:, z],
        residuals=f["array"][:, z],
        weighted=np.zeros((n + 3 * p, n)),
        S=np.zeros((n, n)),
        cov=np.zeros((p, p)),
        scratch=np.zeros(p),
        wide=np.zeros_like(loading),
    )


@inline
def _load_arrival(work: Workspace, queries: Queries, q: int, j: int) -> None:
    p = len(work.cov)
    copy(work.loading, queries.loading[q, j])
    copy(work.offset, queries.offset[q, j])
    multiply_add(work.state_rows, work.U, work.wide_loading, work.identity)
    multiply_add(work.centre, work.mean, work.wide_loading, work.wide_offset)
    copy(work.cov, queries.C[q, j])
    factor(work.cov, work.scratch, work.noise_in_a, work.noise_weights)
    copy(work.noise_in_b, work.noise_in_a)
    if len(queries.divisor) > 0:
        copy(work.cov, queries.divisor[q, j])
        factor(work.cov, work.scratch, work.divisor_rows, work.divisor_weights)
    for i in range(p):
        work.divisor_weights[i] = 0.0 - work.divisor_weights[i]
        work.skip[p + i] = 0.0 if len(queries.divisor) > 0 else 1.0


@inline
def _condition(work: Workspace, queries: Queries, q: int, flat: bool) -> float:
    """The log of the loaded destination's weight; minus infinity if it cannot be reached."""
    copy(work.array, work.blank)
    copy(work.weights, work.blank_weights)
    copy(work.means, work.centre)
    if flat:
        copy(work.state_log_flat, queries.log_flat[q])
        magnitude(work.terms, work.array)
        magnitude(work.S, work.U)
        magnitude(work.wide, work.wide_loading)
        product(work.state_terms, work.S, work.wide)
        triangularise_carefully(work)
    else:
        sweep(work.array, work.weights, work.skip, work.coefficients, work.pivots)
    for i in range(len(work.pivots)):
        if work.skip[i] == 0.0 and work.pivots[i] == 0.0:
            return -math.inf
    return observe(work)[0]


@inline
def _covariance(work: Workspace, flat: bool) -> None:
    n = len(work.S)
    fill(work.state_log_flat, 0.0)  # reused, to mark the z that are still flat
    if flat:
        for k in range(n):
            if work.weights[k] == math.inf:
                work.weights[k] = 0.0
                for i in range(n):
                    work.state_log_flat[i] += abs(work.residuals[k, i])
    scale_rows(work.weighted, work.weights, work.residuals)
    product(work.S, work.residuals.T, work.weighted)
    for i in range(n):
        if flat and work.state_log_flat[i] != 0.0:
            work.S[i, i] = math.inf


@inline
def score_one(work: Workspace, queries: Queries, out: Scores, q: int) -> None:
    copy(work.mean, queries.mean[q])
    copy(work.U, queries.U[q])
    copy(work.D, queries.D[q])
    flat = False
    for i in range(len(work.D)):
        flat |= work.D[i] == math.inf
    for j in range(out.log_weight.shape[1]):
        _load_arrival(work, queries, q, j)
        for i in range(out.log_weight.shape[2]):
            if out.log_weight[q, j, i] == -math.inf:
                continue
            copy(work.place, queries.places[min(q, len(queries.places) - 1), i])
            copy(work.cov, queries.spreads[min(q, len(queries.spreads) - 1), i])
            factor(work.cov, work.scratch, work.spread_rows, work.spread_weights)
            out.log_weight[q, j, i] += _condition(work, queries, q, flat)
            if len(out.mu) > 0:
                _covariance(work, flat)
                copy(out.mu[q, j, i], work.mu)
                copy(out.S[q, j, i], work.S)


@entry
def score_queries(
    layout: Layout, memory: Array, queries: Queries, out: Scores, first: int, last: int
) -> None:
    work = bind(layout, memory)
    for q in range(first, last):
        score_one(work, queries, out, q)


@inline
def score_thread(q: int, work: Workspace, queries: Queries, out: Scores) -> None:
    """What thread q of a GPU does."""
    score_one(work, queries, out, q)
