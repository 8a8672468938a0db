"""EM for the tables of a discrete network, from data in which anything may be missing."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.discrete import em, laws
from bourn.discrete.free import UNUSED, Free, Lesson, Prior, read_counts, read_masks
from bourn.discrete.results import Training
from bourn.networks.evidence import Observed
from bourn.networks.exact import Engine


def fit(
    network: Any,
    given: Observed,
    free: Free,
    prior: Prior,
    restarts: int,
    rng: Any,
    most: int,
    tolerance: float,
) -> Training[Any]:
    if not given.informative.any():
        raise InputError("y has no observed values to fit to")
    circuit, generator = network.engine.circuit, checks.generator(rng)
    places = {
        id(node): f"initial.{f'{k}.' * (len(network.initial) > 1)}{node.name}"
        for k, nodes in enumerate(network.initial)
        for node in nodes
    } | {id(node): f"transition.{node.name}" for node in network.transition}
    paths, start = (
        [places[id(node)] for node in circuit.nodes],
        [n.probabilities for n in circuit.nodes],
    )
    known = {path: table.shape for path, table in zip(paths, start, strict=True)}
    lesson = Lesson(read_masks(free, known, known), read_counts(prior, known))

    def step(tables: list[Array]) -> em.Step:
        out, counts = Engine(circuit, tables).smooth(given, count=True)
        own = list(zip(paths, tables, counts, strict=True))
        return em.Step(
            float(out.log_likelihood.sum()),
            lambda: lesson.log_prior(dict(zip(paths, tables, strict=True))),
            lambda: ([lesson.table(*entry) for entry in own], set()),
            lambda: tuple(row for path, _, count in own for row in _unused(path, count, lesson)),
        )

    def starts() -> Iterator[list[Array]]:
        yield start
        for _ in range(checks.count("restarts", restarts, 0)):
            yield [
                laws.estimated(table, generator.exponential(size=table.shape), lesson.free(path))
                for path, table in zip(paths, start, strict=True)
            ]

    climb: em.Climb[Any] = em.best_of(starts(), em.Method(step, _beyond), most, tolerance)
    new = {
        id(node): node.replace(probabilities=table)
        for node, table in zip(circuit.nodes, climb.model, strict=True)
    }
    initial = [[new[id(node)] for node in nodes] for nodes in network.initial]
    climb.model = type(network)(initial, [new[id(node)] for node in network.transition])
    dof = sum(laws.freedom(t, lesson.free(path)) for path, t in zip(paths, start, strict=True))
    return em.report(climb, dof, int(given.informative.sum()), quiet=not tolerance)


def _beyond(models: Sequence[list[Array]], reach: float) -> list[Array]:
    return [em.extrapolated("probabilities", own, reach) for own in zip(*models, strict=True)]


def _unused(path: str, counts: Array, lesson: Lesson) -> list[str]:
    """The free rows of a table whose parents never took those values."""
    free = np.broadcast_to(lesson.free(path), counts.shape).any(-1)
    return [f"{path}{row or ''}" for row in np.argwhere(free & (counts.sum(-1) < UNUSED)).tolist()]
