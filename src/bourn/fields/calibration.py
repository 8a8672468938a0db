"""Real images are busier in some parts than in others. Measure by how much, from the weights."""

import numpy as np
from scipy import ndimage

from bourn.core.arrays import Array
from bourn.fields.filling import Filled

BLOCK = 4
_PRIOR = 0.15  # the weight of the next coarser scale, against a neighbourhood without gaps


def _halved(image: Array, factor: int = 2) -> Array:
    rows = np.add.reduceat(image, np.arange(0, image.shape[1], factor), 1, float)
    return np.asarray(np.add.reduceat(rows, np.arange(0, image.shape[0], factor), 0))


def _pooled(sums: Array, counts: Array) -> Array:
    """Local means. Where counts are few, they come from the next coarser scale."""
    if sums.size == 1:
        return np.asarray(sums / counts)
    coarse = _pooled(_halved(sums) / 4, _halved(counts) / 4).repeat(2, 0).repeat(2, 1)
    prior = ndimage.uniform_filter(coarse[: sums.shape[0], : sums.shape[1]], 3)
    sums, counts = (ndimage.gaussian_filter(a, 1.0, truncate=2) for a in (sums, counts))
    return np.asarray((sums + _PRIOR * np.maximum(prior, 0)) / (counts + _PRIOR))


def activity(filled: Filled, missing: Array) -> Array:
    """For each block of pixels, how much more the image varies nearby than the model expects.

    The energy says that for the whole image, and the squares of the weights share it out.
    """
    weights, overall = filled.weights, filled.energy / (missing.size - len(filled.places))
    step = BLOCK * max(1, (1 << 16) // weights.shape[1])
    strips = [slice(top, top + step) for top in range(0, len(weights), step)]
    sums = np.vstack([_halved(weights[rows] ** 2, BLOCK) for rows in strips]) / BLOCK**2
    counts = np.vstack([_halved(~missing[rows], BLOCK) for rows in strips]) / BLOCK**2
    if not (sums.any() and overall > 0):
        return np.ones(sums.shape)
    return np.asarray(_pooled(sums, counts) * (overall * counts.sum() / sums.sum()))


def scale_by_blocks(image: Array, factors: Array) -> None:
    """In place, with the factors interpolated between the middles of the blocks."""

    def between(length: int) -> tuple[Array, Array, Array]:
        place = np.clip((np.arange(length) + 0.5) / BLOCK - 0.5, 0, (length - 1) // BLOCK)
        return place.astype(int), np.ceil(place).astype(int), place % 1

    (above, below, down), (left, right, across) = map(between, image.shape)
    wide = factors[:, left] * (1 - across) + factors[:, right] * across
    for rows in (slice(top, top + 32) for top in range(0, len(image), 32)):
        share = down[rows, None]
        image[rows] *= wide[above[rows]] * (1 - share) + wide[below[rows]] * share
