"""The Kalman recursions on a CM model's Markov part, with the anchor left as an unknown.

Given the anchor a, the sequence is Markov, its covariances do not depend on a, and its means are
linear in a (de Jong, 1991). So one covariance recursion of n states carries a channel for each
component of a and one for the data. That is cheaper than carrying a as part of the state, and
loses nothing when the data narrow a wide law of a.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from bourn.cm import laws
from bourn.cm.chain import Chain
from bourn.cm.kernels.absorb import absorb, absorb_layout
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.results import Estimate
from bourn.core.series import Rows
from bourn.gaussian import passes
from bourn.gaussian.kernels.plan import Data, System
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem


@dataclass(frozen=True, eq=False, kw_only=True)
class _Channelled(Problem):
    """`y` is (rows, m, c), and the model's n states are those of one channel."""

    system: System

    @functools.cached_property
    def channels(self) -> int:
        return int(self.y.shape[2])

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.model.n, self.model.m, self.channels

    @property
    def for_kernels(self) -> tuple[System, None, Data]:
        return self.system, None, self.data


def _system(chain: Chain, start: Array, cov: Array, a: Array, sensor: list[Array]) -> System:
    """Channel j has the start ``start[:, j]`` and anchor ``a[:, j]``. The last has the offsets."""
    (H, bias, R), c = sensor, a.shape[1]
    drive, biases = chain.B @ a, np.zeros((*bias.shape, c))
    drive[..., -1] += chain.b
    biases[..., -1] = bias
    control = np.empty((1, chain.n, c, 0))
    return System(*map(frozen, (chain.A, chain.G, drive, control, H, R, biases, start, cov)))


def _problem(system: System, rows: Rows, y: Array, observation_cov: Any = None) -> _Channelled:
    sizes = Matrices(False, *system)
    return _Channelled(sizes, rows, y, observation_cov=observation_cov, system=system)


def unobserved(chain: Chain, *, of_origin: bool = False) -> tuple[Array, Array, Array]:
    """With no data, x[k] given a is N(gamma[k] a + mean[k], V[k]). Returns those three stacks.

    With `of_origin`, what is given is x[0] and a, end to end.
    """
    n, p = chain.n, len(chain.selector)
    if of_origin:
        start, cov, a = np.eye(n, n + p + 1), np.zeros((n, n)), np.eye(p, n + p + 1, n)
    else:
        law = chain.given_anchor()[1]
        start, cov, a = np.column_stack([law.gain, law.offset]), law.cov, np.eye(p, p + 1)
    # An exact sensor, though it sees nothing, has the filter keep zero variances exactly zero.
    sensor = [np.zeros((1, 1, n)), np.zeros((1, 1)), np.zeros((1, 1, 1))]
    y = np.full((chain.steps + 1, 1, a.shape[1]), np.nan)
    rows = Rows(frozen([0, len(y)], np.int64), "single")
    out = passes.run_filter(_problem(_system(chain, start, cov, a, sensor), rows, y))
    return out.mean[..., :-1], out.mean[..., -1], out.cov


def whitened(chain: Chain, model: Matrices) -> System:
    """The channels for `smooth`: one for each standard normal in the law of a, and the mean."""
    endpoint, law = chain.given_anchor()
    loads = [laws.root(endpoint.cov)] if endpoint.cov.any() else []
    a = np.column_stack([*loads, endpoint.mean])
    start = law.gain @ a
    start[:, -1] = chain.ends.mean[: chain.n]
    sensor = [model.observation[..., : chain.n], model.observation_offset, model.observation_cov]
    return _system(chain, start, law.cov, a, sensor)


def smooth(system: System, problem: Problem) -> Estimate | None:
    """None if an observation would pin a down exactly, or the recursion has a fault to report."""
    rows, (n, c) = problem.rows, system.initial_mean.shape
    y = np.repeat(problem.y[..., None] * 0.0, c, axis=2)
    y[..., -1] = problem.y
    channelled = _problem(system, rows, y, problem.observation_cov)
    out = passes.allocate(channelled, moments=True, innovations=True)
    try:
        passes.run_smoother(channelled, out)
    except InputError:
        return None
    mean = np.empty((rows.total, n))
    passes.drive(channelled, absorb_layout(n, c), absorb, lambda s: (rows.starts, s, out, mean))
    if out.fault.any():
        return None
    total = rows.per_series(out.log_likelihood)
    return Estimate(rows.per_row(mean), rows.per_row(out.cov), total, rows=rows)
