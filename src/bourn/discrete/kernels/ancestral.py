"""Draw a slice of a network, parents first, with each node drawn given its own evidence."""

import math
from typing import NamedTuple

from bourn.core.arrays import Array
from bourn.core.jit import entry, inline
from bourn.discrete.kernels.faint import SURE, log_of
from bourn.discrete.kernels.sampling import pick

VARIABLE, SIZE, NUMBERS, FIRST, STOP, EVIDENCE = range(6)


class Families(NamedTuple):
    """A parent is a place in a *window*, which holds every variable at lag 0, then lag 1, ..."""

    nodes: Array  # (phases, variables) rows of VARIABLE to EVIDENCE; the size of a real one is 0
    parents: Array  # rows of a place and a stride in `numbers`, which is 0 for a real parent
    numbers: Array  # the tables; and for real nodes the offset, the variance and the weights


@inline
def _row(families: Families, node: Array, window: Array) -> int:
    """Where the numbers are that its discrete parents choose."""
    at: int = node[NUMBERS]
    for p in range(node[FIRST], node[STOP]):
        if families.parents[p, 1]:
            at += families.parents[p, 1] * int(window[families.parents[p, 0]])
    return at


@inline
def _mean(families: Families, node: Array, window: Array, row: int) -> float:
    mean: float = families.numbers[row]
    at = row + 2
    for p in range(node[FIRST], node[STOP]):
        if not families.parents[p, 1]:
            mean, at = mean + families.numbers[at] * window[families.parents[p, 0]], at + 1
    return mean


@inline
def _times(log: float, weight: float, factor: float) -> tuple[float, float]:
    """A product that is held as weight * exp(log), to save taking a logarithm of each factor."""
    return (log, weight * factor) if weight * factor > SURE else (log + log_of(factor), weight)


@inline
def draw_slice(
    families: Families,
    phase: int,
    evidence: Array,
    window: Array,
    uniforms: Array,
    normals: Array,
    odds: Array,
) -> float:
    """Fill in lag 0 of `window`. Returns the log density of the evidence, given the parents."""
    log, weight, numbers, discrete, real = 0.0, 1.0, families.numbers, 0, 0
    for node in families.nodes[phase]:
        at, seen = _row(families, node, window), node[EVIDENCE]
        if node[SIZE]:
            mass = 0.0
            for i in range(node[SIZE]):
                odds[i] = numbers[at + i] * evidence[seen + i]
                mass += odds[i]
            window[node[VARIABLE]] = pick(odds, node[SIZE], uniforms[discrete])
            log, weight = _times(log, weight, mass)
            discrete += 1
            continue
        mean, variance = _mean(families, node, window, at), numbers[at + 1]
        if not math.isnan(evidence[seen]):
            error, spread = evidence[seen] - mean, variance + evidence[seen + 1]
            if spread > 0:
                log -= 0.5 * (error * error / spread + math.log(2 * math.pi * spread))
            elif error != 0:
                log = -math.inf
            if variance > 0:
                mean = evidence[seen] - evidence[seen + 1] / spread * error
                variance *= evidence[seen + 1] / spread
        window[node[VARIABLE]], real = mean + math.sqrt(variance) * normals[real], real + 1
    return log + math.log(weight) if log > -math.inf else -math.inf


@entry
def draw_paths(
    families: Families,
    evidence: Array,
    uniforms: Array,
    normals: Array,
    window: Array,
    odds: Array,
    out: Array,
) -> None:
    """Whole series, into `out` (series, steps, variables), with the same evidence at each step."""
    series, steps, count = out.shape
    for s in range(series):
        for t in range(steps):
            for i in range(len(window) - 1, count - 1, -1):
                window[i] = window[i - count]
            phase, row = min(t, len(families.nodes) - 1), s * steps + t
            draw_slice(families, phase, evidence, window, uniforms[row], normals[row], odds)
            for v in range(count):
                out[s, t, v] = window[v]


@entry
def draw_cloud(
    families: Families,
    phase: int,
    evidence: Array,
    parents: Array,
    uniforms: Array,
    normals: Array,
    window: Array,
    odds: Array,
    out: Array,
    gains: Array,
) -> None:
    """A particle is the head of a window."""
    count = families.nodes.shape[1]
    for k in range(len(out)):
        for i in range(len(window) - count):
            window[count + i] = parents[k, i]
        gains[k] = draw_slice(families, phase, evidence, window, uniforms[k], normals[k], odds)
        for i in range(out.shape[1]):
            out[k, i] = window[i]


@entry
def score_cloud(
    families: Families, phase: int, parents: Array, children: Array, window: Array, logs: Array
) -> None:
    """The log density of each child's slice, given its parent's, apart from a constant."""
    count, numbers = families.nodes.shape[1], families.numbers
    for k in range(len(logs)):
        for i in range(len(window)):
            window[i] = children[k, i] if i < count else parents[k, i - count]
        log, weight = 0.0, 1.0
        for node in families.nodes[phase]:
            at, value = _row(families, node, window), window[node[VARIABLE]]
            if node[SIZE]:
                log, weight = _times(log, weight, numbers[at + int(value)])
                continue
            error, variance = value - _mean(families, node, window, at), numbers[at + 1]
            if variance > 0:
                log -= 0.5 * (error * error / variance + math.log(variance))
            elif error != 0:
                log = -math.inf
        logs[k] = log + math.log(weight)


@entry
def tally(states: Array, weights: Array, sizes: Array, bounds: Array, out: Array) -> None:
    """Each discrete variable's law in a cloud, and each real one's mean and variance."""
    mass = 0.0
    for i in range(len(out)):
        out[i] = 0.0
    for k in range(len(states)):
        if weights[k] > 0:
            mass += weights[k]
            for v in range(len(sizes)):
                if sizes[v]:
                    out[bounds[v] + int(states[k, v])] += weights[k]
                else:
                    out[bounds[v]] += weights[k] * states[k, v]
    for i in range(len(out)):
        out[i] /= mass
    for v in range(len(sizes)):
        for k in range(0 if sizes[v] else len(states)):
            if weights[k] > 0:
                out[bounds[v] + 1] += weights[k] / mass * (states[k, v] - out[bounds[v]]) ** 2
