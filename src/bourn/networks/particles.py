"""A network on the library's particle filter.

A particle holds every variable at each lag that is still needed. Each node is drawn given its
parents and its own evidence, and the particle is weighed by how likely that evidence was.
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from bourn.core.arrays import Array
from bourn.discrete import passes
from bourn.discrete.kernels import ancestral
from bourn.networks import drawing
from bourn.networks.evidence import Observed
from bourn.networks.structure import Structure
from bourn.nonlinear.methods import Particles
from bourn.nonlinear.particles.cloud import Cloud, Noise
from bourn.nonlinear.particles.verbs import backward, each_series, forward


class _Sampler:
    """See `bourn.nonlinear.particles.cloud.Sampler`."""

    periods = observation_periods = np.zeros(0)

    def __init__(self, structure: Structure, families: ancestral.Families, given: Observed) -> None:
        self._structure, self._families, self._given = structure, families, given
        count, depths = len(structure.names), structure.depths
        self.n, self._scratch = max(*depths, 1) * count, drawing.scratch(structure)
        self._carried = np.array(
            [lag * count + v for v, depth in enumerate(depths) for lag in range(depth - 1)], int
        )

    def load(self, row: int, step: int, where: Callable[[], str]) -> None:
        self._phase = min(step, len(self._structure.phases) - 1)
        self._evidence = self._given.table[row]

    def move(self, parents: Array, noise: Noise, out: Array, gains: Array) -> None:
        model = self._families, self._phase, self._evidence
        drawn = drawing.noise(self._structure, len(out), noise.rng)
        ancestral.draw_cloud(*model, parents, *drawn, *self._scratch, out, gains)

    def log_transitions(self, parents: Array, children: Array) -> Array:
        logs, window = np.empty(len(parents)), self._scratch[0]
        ancestral.score_cloud(self._families, self._phase, parents, children, window, logs)
        later = children[:, self._carried + len(self._structure.names)]
        logs[(later != parents[:, self._carried]).any(1)] = -np.inf
        return logs


def _run(
    structure: Structure,
    given: Observed,
    method: Particles,
    rng: Any,
    task: Callable[[Cloud, range], None],
) -> Array:
    maker: Any = functools.partial(_Sampler, structure, drawing.families(structure))
    problem: Any = SimpleNamespace(table=given.table, rows=given.rows, card=None)
    return np.asarray(each_series(maker, problem, method, rng, task) + given.log_scale)


def log_likelihood(structure: Structure, given: Observed, method: Particles, rng: Any) -> Array:
    def task(cloud: Cloud, own: range) -> None:
        for _ in forward(cloud, own, given.rows):
            pass

    return _run(structure, given, method, rng, task)


def marginals(
    verb: str, structure: Structure, given: Observed, method: Particles, rng: Any
) -> tuple[Array, Array, Array]:
    """Rows laid out as the evidence is, the log-likelihoods, and each row's effective size."""
    table, effective = np.empty(given.table.shape), np.empty(given.rows.total)
    layout = np.array(structure.sizes), structure.bounds

    def filtering(cloud: Cloud, own: range) -> None:
        for row in forward(cloud, own, given.rows):
            ancestral.tally(cloud.states, cloud.weights, *layout, table[row])
            effective[row] = cloud.effective_size

    def smoothing(cloud: Cloud, own: range) -> None:
        for row, states, chosen in backward(cloud, own, given.rows, method.count):
            weights = np.bincount(chosen, minlength=method.count).astype(float)
            ancestral.tally(states, weights, *layout, table[row])
            effective[row] = method.count**2 / (weights @ weights)
            cloud.check(effective[row], functools.partial(given.rows.where, row))

    totals = _run(structure, given, method, rng, filtering if verb == "filter" else smoothing)
    return drawing.bounded(table), totals, effective


def paths(structure: Structure, given: Observed, method: Particles, draws: int, rng: Any) -> Array:
    """Values (draws, rows, variables) given all the evidence."""
    count = len(structure.names)
    out = passes.allocate(draws * given.rows.total, count).reshape(draws, -1, count)

    def task(cloud: Cloud, own: range) -> None:
        for row, states, chosen in backward(cloud, own, given.rows, draws):
            out[:, row] = states[chosen, :count]

    _run(structure, given, method, rng, task)
    return drawing.bounded(out)
