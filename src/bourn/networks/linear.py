"""A network of linear nodes, as a linear Gaussian model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.gaussian import Gaussian
from bourn.gaussian.discrete import LinearGaussian
from bourn.networks.evidence import Observed
from bourn.networks.structure import Structure


def compiled(structure: Structure, observed: Sequence[int], steps: int | None) -> LinearGaussian:
    """The state is the variables in their order, and then the earlier values that are needed."""
    count = len(structure.names)
    places = {(v, 0): v for v in range(count)}
    for v, depth in enumerate(structure.depths):
        places |= {(v, lag): len(places) + lag - 1 for lag in range(1, depth)}
    size, phases = len(places), len(structure.phases)
    # Each entry of the state, in terms of the state before, the nodes' noises, and 1.
    terms = np.zeros((phases, size, size + count + 1))
    for own, phase in zip(terms, structure.phases, strict=True):
        for (v, lag), place in places.items():
            if lag:
                own[place, places[v, lag - 1]] = 1.0
        for node, v, parents in phase:
            offset, variance, *weights = structure.coefficients(node)
            own[v, -1], own[v, size + v] = offset, np.sqrt(variance)
            for (parent, lag), weight in zip(parents, weights, strict=True):
                if lag:
                    own[v, places[parent, lag - 1]] += weight
                else:
                    own[v] += weight * own[parent]
    noises = terms[..., size:-1] @ terms[..., size:-1].mT
    later: Any = 1
    if phases > 2:
        if steps is None:
            raise InputError("with more than one initial slice the matrices vary, so give steps=")
        later = (
            np.arange(1, steps).clip(None, phases - 1) if checks.count("steps", steps) > 1 else 1
        )
    return LinearGaussian(
        terms[later, :, :size],
        noises[later],
        np.eye(size)[list(observed)],
        np.zeros((len(observed),) * 2),
        Gaussian(terms[0, :, -1], noises[0]),
        transition_offset=terms[later, :, -1],
    )


def run(verb: str, structure: Structure, given: Observed, *arguments: Any, **options: Any) -> Any:
    """What that verb of the compiled model gives."""
    values, errors, rows = given.table[:, ::2], given.table[:, 1::2], given.rows
    observed = np.flatnonzero(~np.isnan(values).all(0)).tolist() or [0]
    model = compiled(structure, observed, int(rows.lengths.max()))
    if errors.any():
        options["observation_cov"] = rows.per_row(errors[:, observed])
    return getattr(model, verb)(rows.per_row(values[:, observed]), *arguments, **options)


def marginals(verb: str, structure: Structure, given: Observed) -> tuple[Array, Array]:
    """Rows of each variable's mean and variance, and the log-likelihoods."""
    result, count = run(verb, structure, given), len(structure.names)
    mean, cov = given.rows.flat(result.mean), given.rows.flat(result.cov)
    table = np.stack([mean[:, :count], cov.diagonal(0, 1, 2)[:, :count]], axis=2)
    return table.reshape(len(table), -1), np.atleast_1d(result.log_likelihood)
