"""Divide rows into groups by k-means, as a first guess at their states."""

import numpy as np

from bourn.core.arrays import Array

_SAMPLE, _ROUNDS = 4000, 12
_DOUBT = 1e-3  # the weight of a row in the groups that it was not put in, all together


def standardised(features: Array) -> Array:
    """Each column with mean 0 and variance 1, drawn in where it is wild, and 0 where missing."""
    known = np.isfinite(features)
    counts = np.maximum(known.sum(0), 1)
    for _ in range(2):
        features = np.where(known, features, 0.0)
        features = np.where(known, features - features.sum(0) / counts, 0.0)
        spread = np.sqrt((features**2).sum(0) / counts)
        features = (features / np.where(spread > 0, spread, 1.0)).clip(-6, 6)
    return features


def with_spread(features: Array) -> Array:
    """Also their sizes, which tell apart states that differ in their variances."""
    return np.hstack([features, standardised(np.sqrt(abs(features)))])


def averaged(features: Array, window: int) -> Array:
    from scipy.ndimage import uniform_filter1d

    return features if window == 1 else np.asarray(uniform_filter1d(features, window, axis=0))


def assign(points: Array, groups: int, rng: np.random.Generator, settle: bool = True) -> Array:
    """The group of each point, numbered along the first column. Unless `settle`, it stops early."""
    from scipy.cluster.vq import vq

    sample = points[rng.choice(len(points), min(len(points), _SAMPLE), replace=False)]
    centres, nearest = np.empty((groups, points.shape[1])), np.full(len(sample), np.inf)
    for k in range(groups):  # the best of a few seeds, each likelier the further it is from others
        odds = nearest / nearest.sum() if 0 < nearest.sum() < np.inf else None
        seeds = sample[rng.choice(len(sample), 4 if settle else 1, p=odds)]
        left = np.minimum(nearest, ((sample - seeds[:, None]) ** 2).sum(2))
        best = left.sum(1).argmin()
        centres[k], nearest = seeds[best], left[best]
    for _ in range(_ROUNDS if settle else 1):
        members = np.eye(groups)[vq(sample, centres)[0]]
        sizes = members.sum(0)[:, None]
        centres = np.where(sizes > 0, members.T @ sample / np.maximum(sizes, 1), centres)
    return np.asarray(vq(points, centres[np.argsort(centres[:, 0])])[0], np.int64)


def matched(guess: Array, labels: Array, groups: int) -> Array:
    """The groups renumbered to agree with the labels that are known, which then overrule them."""
    from scipy.optimize import linear_sum_assignment

    known = labels >= 0
    pairs = np.bincount(guess[known] * groups + labels[known], minlength=groups**2)
    renamed = linear_sum_assignment(pairs.reshape(groups, groups), maximize=True)[1]
    return np.where(known, labels, renamed[guess])


def weights(guess: Array, groups: int) -> Array:
    """No weight is zero, since EM could never undo that."""
    out = np.full((len(guess), groups), _DOUBT / groups)
    out[np.arange(len(guess)), guess] += 1 - _DOUBT
    return out
