"""Maximise the likelihood of independent normal coefficients, by Fisher scoring.

A few steps are enough, where a general optimiser would need many costly ones.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from bourn.core.arrays import Array

Cells: TypeAlias = Callable[[Array], tuple[Array, Array]]
"""For some parameters: each cell's variance, up to a common scale, and its mean square."""

_PROBE, _MOST_STEPS = 1e-4, 60


class Peak(NamedTuple):
    point: Array
    scale: float
    log_likelihood: float
    converged: bool = True


def measure(cells: Cells, counts: Array, point: Array) -> tuple[Peak, Array]:
    """With the best scale. Also the logarithms of the variances."""
    variances, squares = (values.ravel() for values in cells(point))
    total, logs = counts.sum(), np.log(variances)
    scale = counts @ (squares / variances) / total
    value = -(total * np.log(2 * np.pi * np.e * scale) + counts @ logs) / 2
    return Peak(point, float(scale), float(value)), logs


def climb(cells: Cells, counts: Array, start: Array, bounds: Array, enough: float = 0.02) -> Peak:
    """`counts` are the coefficients in each cell, and `bounds` is (2, parameters)."""
    here = measure(cells, counts, np.clip(start, *bounds))[0]
    for _ in range(_MOST_STEPS):
        slope, rates = np.empty(len(start)), np.empty((len(start), len(counts)))
        for k, probe in enumerate(_PROBE * np.eye(len(start))):
            (up, above), (down, below) = (
                measure(cells, counts, here.point + p) for p in (probe, -probe)
            )
            slope[k] = (up.log_likelihood - down.log_likelihood) / (2 * _PROBE)
            rates[k] = (above - below) / (2 * _PROBE)
        rates -= (rates @ counts / counts.sum())[:, None]
        free = ~((here.point <= bounds[0]) & (slope < 0) | (here.point >= bounds[1]) & (slope > 0))
        information = (rates * counts) @ rates.T / 2 * np.outer(free, free)
        damping = 1e-3 + abs(slope) / 3  # which keeps a step short where the likelihood is flat
        for _ in range(12):
            step = np.linalg.solve(information + np.diag(damping), slope * free)
            if step @ slope < enough:
                return here
            there = measure(cells, counts, np.clip(here.point + step, *bounds))[0]
            if there.log_likelihood > here.log_likelihood:
                break
            damping = 4 * damping + information.diagonal() / 100
        else:
            return here
        here = there
    return here._replace(converged=False)


def pooling(length: int, growth: float) -> Array:
    """Rows that average runs of frequencies, each about `growth` times as high as the last."""
    edges = np.unique(np.ceil(length / growth ** np.arange(np.log(length) / np.log(growth) + 1)))
    runs = np.searchsorted(edges, np.arange(length), "right")
    members = runs == np.unique(runs)[:, None]
    return np.asarray(members / members.sum(axis=1, keepdims=True))
