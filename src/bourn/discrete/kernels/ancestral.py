"""Draw a slice of a network, parents first, with each node drawn given its own evidence."""

import math
from typing import NamedTuple

from bourn.core.arrays import Array
from bourn.core.jit import entry, kernel
from bourn.discrete.kernels.sampling import pick

VARIABLE, SIZE, NUMBERS, FIRST, STOP, EVIDENCE = range(6)


class Families(NamedTuple):
    """A parent is a place in a *window*, which holds every variable at lag 0, then lag 1, ..."""

    nodes: Array  # (phases, variables) rows of VARIABLE to EVIDENCE; the size of a real one is 0
    parents: Array  # rows of a place and a stride in `numbers`, which is 0 for a real parent
    numbers: Array  # the tables; and for real nodes the offset, the variance and the weights


@kernel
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
    for k in range(families.nodes.shape[1]):
        node = families.nodes[phase, k]
        at, seen = node[NUMBERS], node[EVIDENCE]
        for p in range(node[FIRST], node[STOP]):
            if families.parents[p, 1]:
                at += families.parents[p, 1] * int(window[families.parents[p, 0]])
        if node[SIZE]:
            mass = 0.0
            for i in range(node[SIZE]):
                odds[i] = numbers[at + i] * evidence[seen + i]
                mass += odds[i]
            window[node[VARIABLE]], discrete = (
                pick(odds, node[SIZE], uniforms[discrete]),
                discrete + 1,
            )
            if mass * weight > 1e-200:
                weight *= mass
            else:
                log += math.log(mass) if mass > 0 else -math.inf
            continue
        mean, variance, at = numbers[at], numbers[at + 1], at + 2
        for p in range(node[FIRST], node[STOP]):
            if not families.parents[p, 1]:
                mean, at = mean + numbers[at] * window[families.parents[p, 0]], at + 1
        if not math.isnan(evidence[seen]):
            error, spread = evidence[seen] - mean, variance + evidence[seen + 1]
            if spread > 0:
                log -= 0.5 * (error * error / spread + math.log(2 * math.pi * spread))
                mean = evidence[seen] - evidence[seen + 1] / spread * error
                variance *= evidence[seen + 1] / spread
            elif error != 0:
                log = -math.inf
        window[node[VARIABLE]], real = mean + math.sqrt(variance) * normals[real], real + 1
    return log + math.log(weight)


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
