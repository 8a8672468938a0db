"""What is known of the parameters: a mixture of Student or normal laws, one for each noise."""

import math
from typing import NamedTuple

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array


class Law(NamedTuple):
    """Under noise k, the error of the fitted parameters is ``steps[k] + roots[k] z``."""

    weights: Array  # (nodes,)
    steps: Array  # (nodes, n)
    roots: Array  # (nodes, n, n)
    dof: float  # of z, which is standard; infinite if it is normal

    @property
    def loads(self) -> Array:
        """Times its transpose, the mean square error. As is usual, z counts with variance 1."""
        each = np.concatenate([self.roots, self.steps[..., None]], axis=2)
        return np.hstack(list(each * np.sqrt(self.weights)[:, None, None]))

    def thinned(self, most: int) -> tuple[Array, Array]:
        """Up to `most` nodes that stand for them all, and their weights.

        They are taken in order of width, and more closely among the widest, which make the tails.
        """
        if len(self.weights) <= most:
            return np.arange(len(self.weights)), self.weights
        spreads = np.hypot.reduce(self.roots, axis=2)
        widths = np.hypot.reduce(spreads / (self.weights @ spreads), axis=1)
        order, chances = np.argsort(widths), self.weights * widths
        marks = (np.arange(most) + 0.5) / most * chances.sum()
        picks = order[np.searchsorted(np.cumsum(chances[order]), marks)]
        chosen, counts = np.unique(picks, return_counts=True)
        weights = counts / widths[chosen]
        return chosen, weights / weights.sum()


def limits(weights: Array, centres: Array, scales: Array, dof: float, level: float) -> Array:
    """The central intervals (2, count) of mixtures whose components are rows (nodes, count)."""
    from scipy.special import ndtr, ndtri, poch, stdtr, stdtrit

    tail, normal = (1 - checks.level(level)) / 2, math.isinf(dof)
    signs = np.array([1.0, -1.0])[:, None, None]  # the upper limit is the lower one, mirrored
    centres = signs * centres
    each = centres + scales * (ndtri(tail) if normal else stdtrit(dof, tail))
    low, high, x = each.min(axis=1), each.max(axis=1), weights @ each
    unit = weights @ scales
    scales = np.maximum(scales, np.where(unit > 0, 1e-12 * unit, 1.0))
    peak = (2 * math.pi) ** -0.5 if normal else poch(dof / 2, 0.5) / math.sqrt(dof * math.pi)
    for _ in range(100 if len(weights) > 1 else 0):  # Newton's method, kept within a bracket
        z = (x[:, None] - centres) / scales
        below = weights @ (ndtr(z) if normal else stdtr(dof, z))
        heights = np.exp(-z * z / 2 if normal else -(dof + 1) / 2 * np.log1p(z * z / dof))
        low, high = np.where(below < tail, x, low), np.where(below < tail, high, x)
        with np.errstate(all="ignore"):
            guess = x - np.log(below / tail) * below / (weights @ (peak * heights / scales))
        before, x = x, np.where((low <= guess) & (guess <= high), guess, (low + high) / 2)
        if (abs(x - before) <= 1e-5 * unit).all():
            break
    return np.asarray(signs[:, 0] * x)
