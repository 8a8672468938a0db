"""Baum and Welch's EM for a hidden Markov model."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.recipe import arrays_in
from bourn.discrete import em, laws, passes, starts
from bourn.discrete.data import Data
from bourn.discrete.free import Free, Lesson, Prior, read_counts, read_masks
from bourn.discrete.results import Training

_TABLES = "initial", "transition", "probabilities", "weights"
_RESTARTS = 8


class Teacher:
    """The data and the terms of one fit."""

    def __init__(self, model: Any, data: Data, free: Free, prior: Prior, labels: Any) -> None:
        known = {"initial": model.initial.shape, "transition": _shape(model)}
        known |= {path: array.shape for path, array in arrays_in(model)}
        default = [path for path in known if path != "transition" or model.horizon is None]
        self.masks = read_masks(free, known, default)
        tables = {path: shape for path, shape in known.items() if path.endswith(_TABLES)}
        if isinstance(prior, Mapping):
            self.counts = read_counts(prior, tables | {"emission": (model.states,)})
        else:
            self.counts = read_counts(prior, tables)
        self.seen = data.seen(0, data.rows.total)
        self.observed = len(self.seen.values)
        if not self.seen.complete:
            self.observed = int((~np.isnan(self.seen.values)).any(axis=1).sum())
        self.labels = _read_labels(labels, data, model.states)
        if not self.observed and self.labels is None:
            raise InputError("y has no observed values to fit to")
        extra = None if self.labels is None else self._impose
        self.data = dataclasses.replace(data, values=self.seen.values, extra=extra, checked=True)

    def _impose(self, first: int, stop: int, logs: Array) -> None:
        assert self.labels is not None
        own = self.labels[first:stop, None]
        logs[(own >= 0) & (own != np.arange(logs.shape[1]))] = -np.inf

    def lesson(self) -> Lesson:
        pooled = self.counts.get("emission")
        if pooled is not None:
            pooled = np.broadcast_to(pooled / max(self.observed, 1), self.data.emission.states)
        return Lesson(self.masks, self.counts, pooled)

    def step(self, model: Any) -> em.Step:
        data = dataclasses.replace(self.data, emission=model.sensor)
        out, moves = passes.expect(model.chain, data)
        weights = model.chain.collapse(out.values)
        return em.Step(
            float(out.log_likelihood.sum()),
            lambda: self.improved(model, weights, moves),
            lambda: tuple(np.flatnonzero(np.ones(len(weights)) @ weights < 1e-8).tolist()),
        )

    def improved(self, model: Any, weights: Array, moves: Array) -> tuple[Any, set[str]]:
        """The most likely model, given the weight of each state in each row and of each move."""
        lesson, emission = self.lesson(), model.emission
        first = weights[self.data.rows.starts[:-1]].sum(0)
        if lesson.within("emission").touches():
            emission = emission.refit(self.seen, weights, lesson.within("emission"))
        return self.with_chain(model, first, moves, emission), lesson.collapsed

    def with_chain(self, model: Any, first: Array, moves: Array, emission: Any) -> Any:
        """With the chain that suits these counts of first states and of moves."""
        initial = _initial(model, self.lesson(), first, moves)
        transition = _transition(model, self.lesson(), moves)
        return type(model)(initial, transition, emission, order=model.order)

    def freedom(self, model: Any) -> int:
        lesson, chain = self.lesson(), model.chain
        count = laws.freedom(model.initial.ravel(), lesson.free("initial").ravel())
        if isinstance(model.transition, np.ndarray):
            count += laws.freedom(model.transition, lesson.free("transition"))
        else:
            masks = _on_moves(lesson.free("transition"), model)
            count += sum(map(laws.freedom, chain.values, masks, [chain.sources] * len(masks)))
        return count + int(model.sensor.freedom(lesson.within("emission")))


def _shape(model: Any) -> tuple[int, ...]:
    lead = () if model.horizon is None else (model.horizon - 1,)
    return (*lead, *[model.states] * (model.order + 1))


def _on_moves(values: Array, model: Any) -> Array:
    """The entries of a table like the sparse transition that belong to the chain's moves."""
    chain = model.chain
    own = values[..., chain.sources, chain.targets] if values.ndim else values
    return np.broadcast_to(own, chain.values.shape)


def _tables(model: Any, moves: Array) -> Array:
    """The count of each move, as a table for each of the chain's distinct steps."""
    chain, states = model.chain, model.states
    counts = np.zeros((len(moves), chain.states, states))
    counts[:, chain.sources, chain.targets % states] = moves
    return counts


def _initial(model: Any, lesson: Lesson, first: Array, moves: Array) -> Array:
    """In a chain of higher order, the first few moves belong to the initial law."""
    counts, states = first, model.states
    for known in range(1, model.order):
        old = model.initial.reshape(states**known, states, -1).sum(2)
        old = laws.estimated(np.full(old.shape, 1 / states), old)
        seen = _tables(model, moves)[known - 1, : len(old)]
        counts = (counts[:, None] * laws.estimated(old, seen)).ravel()
    counts = counts + np.ravel(lesson.counts.get("initial", 0))
    law = laws.estimated(model.initial.ravel(), counts, lesson.free("initial").ravel())
    return law.reshape(model.initial.shape)


def _transition(model: Any, lesson: Lesson, moves: Array) -> Any:
    old, chain = model.transition, model.chain
    if "transition" not in lesson.masks:
        return old
    if isinstance(old, np.ndarray):
        counts = _tables(model, moves)[model.order - 1 :]
        return lesson.table("transition", old, counts.reshape(old.shape))
    from scipy.sparse import csr_array

    moves = moves + _on_moves(lesson.counts.get("transition", np.array(0)), model)
    ends, shape = (chain.sources, chain.targets), (model.states,) * 2
    matrices = [
        csr_array((laws.estimated(values, counts, free, chain.sources), ends), shape)
        for values, counts, free in zip(
            chain.values, moves, _on_moves(lesson.free("transition"), model), strict=True
        )
    ]
    return matrices if isinstance(old, tuple) else matrices[0]


def _read_labels(labels: Any, data: Data, states: int) -> Array | None:
    if labels is None:
        return None
    flat = np.nan_to_num(data.rows.align("labels", labels, [(), (1,)]).ravel(), nan=-1)
    for row in np.flatnonzero((flat != flat.round()) | (flat < -1) | (flat >= states))[:1]:
        raise InputError(
            f"labels is {flat[row]:g} at {data.rows.where(row)}; give a state from 0 to "
            f"{states - 1}, or NaN or -1 where it is not known"
        )
    return flat.astype(np.int64)


def fit(
    model: Any,
    data: Data,
    *,
    free: Free = None,
    labels: Any = None,
    prior: Prior = None,
    restarts: int | None = 0,
    rng: Any = 0,
    max_iterations: int = 1000,
    tolerance: float = 1e-4,
    blank: bool = False,
) -> Training[Any]:
    """A `blank` model gives only the form of the answer, and is not itself a start."""
    teacher, generator = Teacher(model, data, free, prior, labels), checks.generator(rng)
    if restarts is None:
        restarts = 0 if starts.is_ordered(model) else _RESTARTS
    count = checks.count("restarts", restarts, 0) + blank
    models = [*[model] * (not blank), *starts.guesses(teacher, model, count, generator)]
    climb = em.best_of(models, teacher.step, max_iterations, tolerance)
    return em.report(climb, teacher.freedom(model), teacher.observed, quiet=not tolerance)
