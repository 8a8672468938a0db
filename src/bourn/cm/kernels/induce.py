"""The CM model that a Markov model induces (Rezaie and Li, equations 39-41), in one backward pass.

Given x[k], the destination a satisfies ``relation`` . (x[k], a, 1) + noise = 0, with independent
noises of variance 1 or 0. One step back conditions the process noise on that relation. Keeping the
relation whitened is what makes the pass safe for unstable models.
"""

import functools
import math

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import Layout, bind, copy, entry, magnitude, multiply_add, product, scale_rows
from bourn.gaussian.kernels.conditioning import (
    conditioning_fields,
    observe,
    triangularise_carefully,
)
from bourn.gaussian.kernels.factor import factor


@functools.cache
def induce_layout(n: int, p: int) -> Layout:
    """A channel for each coefficient: those of the previous state, of a, and the constant."""
    f = conditioning_fields(n + p, p, p, p + n, n + p + 1)
    width = f["array"].shape[1]
    relation, noise = np.zeros((n + p + 1, width)), np.eye(p, width)
    relation[:n, p : p + n] = np.eye(n)
    return Layout(
        **f,
        relation=relation,
        reading=relation[:n],
        destination_part=relation[n : n + p],
        constant_part=relation[n + p :],
        noise=noise,
        F=np.zeros((n, n)),
        Q=np.zeros((n, n)),
        offset=np.zeros((1, n)),
        Uq=np.zeros((n, n)),
        scratch=np.zeros(n),
        wide=np.zeros((n, width)),
        process_rows=f["array"][:n],
        process_terms=f["terms"][:n],
        process_weights=f["weights"][:n],
        noise_rows=f["array"][n:],
        noise_terms=f["terms"][n:],
        noise_weights=f["weights"][n:],
        state_means=f["means"][:n],
        destination_means=f["means"][n : n + p],
        constant_mean=f["means"][n + p :],
        gains=f["means"][: n + p, p : p + n],
        shift=f["means"][n + p :, p : p + n],
        coefficients_of_ends=relation[: n + p, :p],
        residuals=f["array"][:, p : p + n],
        weighted=np.zeros((n + p, n)),
    )


@entry
def induce(
    layout: Layout,
    memory: Array,
    F: Array,
    Q: Array,
    offset: Array,
    selector: Array,
    due: Array,
    AB: Array,
    b: Array,
    G: Array,
    relation: Array,
) -> int:
    """Fill the last four, as in `Induced`. Returns a component of a that is out of reach, or -1."""
    work = bind(layout, memory)
    p, n = selector.shape
    for k in range(len(G) - 1, -1, -1):
        for i in range(p):
            if due[i] == k + 1:  # until then, its part of the relation says that 0 = 0
                work.destination_part[i, i] = -1.0
                for j in range(n):
                    work.reading[j, i] = selector[i, j]
        copy(work.F, F[min(k, len(F) - 1)])
        copy(work.Q, Q[min(k, len(Q) - 1)])
        copy(work.offset, offset[min(k, len(offset) - 1)])
        factor(work.Q, work.scratch, work.Uq, work.process_weights)
        product(work.process_rows, work.Uq, work.reading)
        magnitude(work.Uq, work.Uq)
        magnitude(work.wide, work.reading)
        product(work.process_terms, work.Uq, work.wide)
        copy(work.noise_rows, work.noise)
        copy(work.noise_terms, work.noise)
        product(work.state_means, work.F.T, work.reading)
        copy(work.destination_means, work.destination_part)
        multiply_add(work.constant_mean, work.offset, work.reading, work.constant_part)

        triangularise_carefully(work)
        observe(work)
        copy(AB[k], work.gains.T)
        copy(b[k], work.shift)
        scale_rows(work.weighted, work.weights, work.residuals)
        product(work.Q, work.residuals.T, work.weighted)
        for i in range(n):
            for j in range(n):
                G[k, i, j] = work.Q[min(i, j), max(i, j)]
        for i in range(p):
            noisy = work.pivots[i] > 0.0
            work.noise_weights[i] = 1.0 if noisy else 0.0
            scale = -1.0 / math.sqrt(work.pivots[i]) if noisy else -1.0
            for j in range(len(work.relation)):
                work.relation[j, i] = scale * work.innovations[i, j]
    copy(relation, work.coefficients_of_ends.T)
    for i in range(p):
        if not work.pivots[i] > 0.0:
            return i
    return -1
