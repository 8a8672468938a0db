"""Draw from a network of any kind."""

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.discrete import passes
from bourn.discrete.kernels import ancestral
from bourn.networks import evidence
from bourn.networks.structure import Structure


def families(structure: Structure) -> ancestral.Families:
    parents: list[list[int]] = []
    nodes, numbers, used = [], [], 0
    for phase in structure.phases:
        for node, v, links in phase:
            size = structure.sizes[v]
            table = np.ascontiguousarray(
                node.probabilities if size else structure.coefficients(node)
            )
            nodes.append(
                [v, size, used, len(parents), len(parents) + len(links), structure.bounds[v]]
            )
            strides = iter(table.size // np.cumprod(table.shape))
            for parent, lag in links:
                stride = next(strides) if structure.sizes[parent] else 0
                parents.append([lag * len(structure.names) + parent, stride])
            numbers.append(table.ravel())
            used += table.size
    return ancestral.Families(
        np.array(nodes, np.int64).reshape(len(structure.phases), -1, 6),
        np.array(parents, np.int64).reshape(-1, 2),
        np.concatenate(numbers),
    )


def noise(structure: Structure, slices: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A uniform number for each discrete variable, and a normal one for each real one."""
    reals = structure.sizes.count(0)
    return rng.random((slices, len(structure.sizes) - reals)), rng.standard_normal((slices, reals))


def scratch(structure: Structure) -> tuple[Array, Array]:
    """A window, and room for one variable's odds."""
    return np.zeros((max(structure.depths) + 1) * len(structure.names)), np.zeros(
        max(structure.sizes)
    )


def simulate(structure: Structure, series: int, steps: int, rng: np.random.Generator) -> Array:
    """Values (rows, variables)."""
    out, blank = (
        passes.allocate(series * steps, len(structure.names)),
        evidence.read(structure, {}, 1),
    )
    drawn, paths = noise(structure, len(out), rng), out.reshape(series, steps, -1)
    ancestral.draw_paths(families(structure), blank.table[0], *drawn, *scratch(structure), paths)
    return bounded(out)


def bounded(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise InputError("a variable of the network grows without bound, and overflowed")
    return values
