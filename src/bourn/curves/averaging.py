"""Weighted nodes that stand for all the noises of a family that the data allow.

A sharp peak needs a few nodes around it. Otherwise they come from adaptive importance sampling
(Cornuet, Marin, Mira and Robert, 2012), on evenly scattered points, so the result is repeatable.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.curves.restricted import Nodes, Restricted
from bourn.curves.search import Peak, climb, scattered

_TAILS = 4.0  # the degrees of freedom of a proposal
_SHARP = 0.25  # a peak is sharp if no coordinate has a larger standard deviation
_ROUNDS = 10


class Posterior(NamedTuple):
    objective: Restricted
    peak: Peak
    nodes: Nodes
    weights: Array  # they add up to 1
    evidence: float  # the log of the integral of the height


def average(objective: Restricted, peak: Peak) -> Posterior:
    d = len(peak.u)
    if d == 0:
        nodes = objective(peak.u[None])
        return Posterior(objective, peak, nodes, np.ones(1), float(nodes.height[0]))
    bends, axes = np.linalg.eigh(peak.precision)
    root = axes / np.sqrt(bends)
    if (root**2).sum(axis=1).max() < _SHARP**2:
        nodes = objective(peak.u + math.sqrt(d) * np.concatenate([root.T, -root.T]))
        if (abs(peak.height - nodes.height - d / 2) < d / 4).all():
            evidence = peak.height + float(np.log(2 * math.pi / bends).sum()) / 2
            return Posterior(objective, peak, nodes, np.full(2 * d, 0.5 / d), evidence)
    nodes, weights, evidence = _sample(objective, peak.u, root)
    if nodes.height.max() > peak.height + 0.25:
        higher = climb(objective, nodes.u[nodes.height.argmax()])
        if higher.height > peak.height + 0.25:
            return average(objective, higher)
    return Posterior(objective, peak, nodes, weights, evidence)


@functools.lru_cache(maxsize=32)
def _student(count: int, d: int) -> Array:
    """Scattered draws of the standard proposal, `count` for each round."""
    from scipy.special import chdtri, ndtri

    shares = scattered(count * _ROUNDS, d + 1)
    draws = ndtri(shares[:, :d]) / np.sqrt(chdtri(_TAILS, shares[:, d:]) / _TAILS)
    return np.asarray(draws).reshape(_ROUNDS, count, d)


def _log_density(u: Array, centre: Array, root: Array) -> Array:
    d, z = len(centre), (u - centre) @ np.linalg.inv(root).T
    constant = math.lgamma((_TAILS + d) / 2) - math.lgamma(_TAILS / 2)
    constant -= d / 2 * math.log(_TAILS * math.pi) + np.linalg.slogdet(root)[1]
    return np.asarray(constant - (_TAILS + d) / 2 * np.log1p((z * z).sum(axis=1) / _TAILS))


def _sample(objective: Restricted, centre: Array, root: Array) -> tuple[Nodes, Array, float]:
    """The first round also covers the prior's box, so that a far plateau is not missed."""
    family, d = objective.family, len(centre)
    count = d * (40 if objective.covariances.cost < 2e4 else 12)
    draws, middle = _student(count, d), (family.low + family.high) / 2
    proposals = [(centre, root)]
    nodes = objective(
        np.concatenate([family.spread(scattered(count, d)), centre + draws[0] @ root.T])
    )
    for k in range(1, _ROUNDS + 1):
        inside = (abs(nodes.u - middle) <= family.width / 2).all(axis=1)
        density = inside / family.width.prod() + sum(
            np.exp(_log_density(nodes.u, *p)) for p in proposals
        )
        top = nodes.height.max()
        weights = np.exp(nodes.height - top) / density
        total = weights.sum()
        weights /= total
        effective = 1 / (weights @ weights)
        if k == _ROUNDS or (k > 2 and effective > count):
            break
        if k % 2 == 0:  # the few noises with the widest error bars make the intervals' ends
            with np.errstate(all="ignore"):
                widths = (1 / nodes.pivots[:, :-1]).sum(axis=1) * objective.scales(nodes)
                weights = np.where(weights > 1e-9, weights * widths, 0.0)
            weights /= weights.sum()
            effective = 1 / (weights @ weights)
        centre = weights @ nodes.u
        offsets, trust = nodes.u - centre, effective / (effective + d + 2)
        root = np.linalg.cholesky(
            trust * (offsets.T * weights) @ offsets + (1 - trust) * root @ root.T
        )
        proposals.append((centre, root))
        nodes = nodes.joined(objective(centre + draws[k] @ root.T))
    kept = weights > 1e-9
    return nodes.take(kept), weights[kept] / weights[kept].sum(), top + math.log(total / count)
