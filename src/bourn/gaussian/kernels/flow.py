"""Exact steps of a linear stochastic differential equation dx = (M x + force) dt + noise.

Over a time h the state is multiplied by F = exp(M h), gains the integral of F times the force, and
takes noise of covariance Q. All three are power series in h. They are summed over a short time
and then doubled, which adds only covariances and so holds over any gap.
"""

import math
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array, frozen
from bourn.core.jit import (
    Layout,
    Workspace,
    bind,
    combine,
    copy,
    entry,
    inline,
    matrix,
    multiply_add,
    product,
)

_SHORT = 0.25  # a series is summed only where rate * h is below this


class Flow(NamedTuple):
    series: (
        Array  # (terms, 3 n n): F', Q / h and the integral's transpose / h, in powers of h / unit
    )
    rate: float  # how fast the series' terms can grow; zero if they end
    unit: float


def most_terms(n: int) -> int:
    return 2 * n + 16  # an entry's series starts by the power 2 n - 2


def expand(drift: Array, diffusion: Array) -> Flow:
    """The series for a drift M and a noise intensity, to full precision in every entry."""
    # Unlike a norm, this radius does not change with the units of the states.
    rate = float(np.abs(np.linalg.eigvals(np.abs(drift))).max())
    unit = 1.0 / rate if rate > 0 else 1.0
    n = len(drift)
    # Each array is carried twice: as it is, and as a bound in which nothing cancels.
    most = most_terms(n)
    M, terms = np.stack([drift, np.abs(drift)]) * unit, np.empty((most, 3, 2, n, n))
    F, Q = np.eye(n), np.stack([diffusion, np.abs(diffusion)])
    for k in range(most):
        terms[k, 0], terms[k, 1] = F.mT, Q
        F, half = M @ F / (k + 1), M @ Q / (k + 2)
        Q = half + half.mT
    powers = np.arange(most)[:, None]
    terms[:, 2] = terms[:, 0] / (powers[..., None, None] + 1)
    series, bounds = (terms[:, :, k].reshape(most, -1) for k in range(2))
    bounds = bounds * _SHORT**powers
    needed = np.flatnonzero((bounds > 2.0**-54 * bounds.sum(axis=0)).any(axis=1))[-1]
    return Flow(frozen(series[: needed + 1]), rate, unit)


def flow_fields(n: int) -> dict[str, Array]:
    """The part of a layout that `discretise` works on."""
    step = np.zeros((3, n, n))
    return {
        "step": step.reshape(-1),
        "Ft": step[0],
        "Q": step[1],
        "integral": step[2],
        "square": matrix(n, n),
        "spare": np.zeros((n, n)),
        "zeros": np.zeros((n, n)),
    }


@inline
def is_long(flow: Flow, elapsed: float) -> bool:
    """Must a step of this length be made by doubling a shorter one?"""
    return _SHORT < flow.rate * elapsed < math.inf


@inline
def discretise(work: Workspace, flow: Flow, elapsed: float) -> None:
    """Set ``work.Ft``, ``work.Q`` and ``work.integral`` for a step of that length."""
    h, doublings = elapsed, 0
    while is_long(flow, h):
        h, doublings = h / 2.0, doublings + 1
    fraction = h / flow.unit
    copy(work.step, flow.series[len(flow.series) - 1])
    for k in range(len(flow.series) - 2, -1, -1):
        combine(work.step, fraction, work.step, flow.series[k])
    combine(work.Q, h, work.Q, work.zeros)
    combine(work.integral, h, work.integral, work.zeros)
    for _ in range(doublings):
        product(work.square, work.Q, work.Ft)
        multiply_add(work.Q, work.Ft.T, work.square, work.Q)
        multiply_add(work.square, work.integral, work.Ft, work.integral)
        copy(work.integral, work.square)
        product(work.square, work.Ft, work.Ft)
        copy(work.Ft, work.square)


@entry
def discretise_all(layout: Layout, memory: Array, flow: Flow, elapsed: Array, out: Array) -> None:
    work = bind(layout, memory)
    for k in range(len(elapsed)):
        discretise(work, flow, elapsed[k])
        copy(out[k], work.step)
