"""Fit a multiple-root field in white noise by the exact likelihood of tiles, taken as independent.

That likelihood is dear, since each root has its own eigenvectors. So every pair of multiplicities
is first fitted to the mean squares in one fixed basis, and only the best few are then climbed.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.fields.axes import MultipleRoot
from bourn.fields.bases import decompose
from bourn.fields.fitting import crops, imputation, scoring
from bourn.fields.pixels import Pixels
from bourn.fields.results import Identified
from bourn.fields.separable import ARField

MULTIPLICITIES = range(1, 6)
_SIDE, _PIXELS, _FINALISTS = 64, 1 << 18, 3
_BOUNDS = np.array(
    [[-4.5, -4.5, -120], [4.5, 4.5, 8]]
)  # atanh of each root; log of noise / variance
_WORTH_NOISE = 3.0  # of log-likelihood

Pair = tuple[int, ...]


class _Screen:
    """The fixed basis is that of a smooth field, which leaks little between frequencies."""

    def __init__(self, sides: tuple[int, ...], tiles: Array, pairs: Sequence[Pair]) -> None:
        self.sides, self.pairs, centred = sides, pairs, tiles - np.nanmean(tiles)
        self.mean, self.variance = float(np.nanmean(tiles)), float(np.nanvar(tiles))
        products = centred[:, 1:] * centred[:, :-1], centred[..., 1:] * centred[..., :-1]
        self.signs = np.array([np.copysign(1, np.nansum(product)) for product in products])
        self.bases, self.pools, self.peaks = [], [], dict[Pair, scoring.Peak]()
        for n, sign in zip(sides, self.signs, strict=True):
            basis = decompose(MultipleRoot(0.85 * sign, 4), n)
            self.bases.append(basis.vectors[:, np.argsort(-basis.values)])
            self.pools.append(scoring.pooling(n, 1.25))
        self.counts = len(tiles) * np.outer(*(np.count_nonzero(p, 1) for p in self.pools)).ravel()
        self._expected = functools.lru_cache(64)(self._expect)

    def squares_of(self, tiles: Array) -> Array:
        squares = ((self.bases[0].T @ (tiles - self.mean) @ self.bases[1]) ** 2).mean(axis=0)
        return np.asarray(self.pools[0] @ squares @ self.pools[1].T + 1e-32 * self.variance)

    def _expect(self, axis: int, m: int, angle: float) -> Array:
        """The coefficients' variances, as sums of squares so that small ones keep their digits."""
        factor = np.eye(self.sides[axis] + m - 1)
        MultipleRoot(np.tanh(angle), m).colour(factor, 0)
        return np.asarray(self.pools[axis] @ ((self.bases[axis].T @ factor[m - 1 :]) ** 2).sum(1))

    def _climb(self, pair: Pair, squares: Array) -> scoring.Peak:
        def cells(point: Array) -> tuple[Array, Array]:
            down, right = (self._expected(axis, pair[axis], point[axis]) for axis in range(2))
            return down[:, None] * right + np.exp(point[2]), squares

        start = np.array([*self.signs, np.log(squares.min() / self.variance)])
        if pair in self.peaks:
            start[:2] = self.peaks[pair].point[:2]
        return scoring.climb(cells, self.counts, start, _BOUNDS, enough=0.3)

    def fit(self, squares: Array) -> ARField:
        self.peaks = {pair: self._climb(pair, squares) for pair in self.pairs}
        best = self.ranked()[0]
        return _field(best, self.peaks[best], self.mean, self.sides)

    def ranked(self) -> list[Pair]:
        return sorted(self.peaks, key=lambda pair: -self.peaks[pair].log_likelihood)


def _field(pair: Pair, peak: scoring.Peak, mean: float, sides: tuple[int, ...]) -> ARField:
    axes = slice(int(sides[0] == 1), 2)
    noise = peak.scale * np.exp(peak.point[2])
    return ARField(np.tanh(peak.point[axes]).tolist(), pair[axes], mean, peak.scale, noise)


def _finish(tiles: Array, pair: Pair, start: Array) -> tuple[scoring.Peak, float]:
    """The peak of the exact likelihood, and the best mean there."""
    counts = np.full(tiles[0].size, float(len(tiles)))

    @functools.lru_cache(8)
    def basis(axis: int, angle: float) -> tuple[Array, Array]:
        found = decompose(MultipleRoot(np.tanh(angle), pair[axis]), tiles.shape[axis + 1])
        return found.values, found.vectors

    @functools.lru_cache(8)
    def moments(down: float, right: float) -> tuple[Array, ...]:
        (p, U), (q, V) = basis(0, down), basis(1, right)
        turned = U.T @ tiles @ V
        average = turned.mean(axis=0)
        turned -= average
        scatter = np.einsum("tij,tij->ij", turned, turned) / len(tiles)
        return np.outer(p, q), np.outer(U.sum(axis=0), V.sum(axis=0)), average, scatter

    def mean_at(point: Array) -> float:
        field, ones, average, _ = moments(*point[:2])
        weights = ones / (field + np.exp(point[2]))
        return float((weights * average).sum() / (weights * ones).sum())

    def cells(point: Array) -> tuple[Array, Array]:
        field, ones, average, scatter = moments(*point[:2])
        return field + np.exp(point[2]), scatter + (average - mean_at(point) * ones) ** 2

    peak = scoring.climb(cells, counts, start, _BOUNDS)
    clean = scoring.measure(cells, counts, np.array([*peak.point[:2], -np.inf]))[0]
    if clean.log_likelihood > peak.log_likelihood - _WORTH_NOISE:
        peak = clean._replace(log_likelihood=peak.log_likelihood, converged=peak.converged)
    return peak, mean_at(peak.point)


def _sides(shape: tuple[int, ...], side: int) -> tuple[int, ...]:
    return (1, min(shape[1], side)) if shape[0] == 1 else tuple(n // -(-n // side) for n in shape)


def _whole_tiles(image: Pixels) -> Array | None:
    """Tiles without gaps, if they hold a good part of what there is to be had."""
    wanted = min(_PIXELS, int(np.count_nonzero(~image.missing))) / 2
    for side in _SIDE, _SIDE // 2:
        sides = _sides(image.values.shape, side)
        whole = crops.observed_shares(image, sides) == 1
        if (tiles := crops.take(image, sides, whole, _PIXELS // math.prod(sides))).size >= wanted:
            return tiles
    return None


def _tiled(stack: Array, sides: tuple[int, ...]) -> Array:
    return np.concatenate([crops.cut(part, sides).reshape(-1, *sides) for part in stack])


def fit_to_complete(stack: Array) -> ARField:
    """A quick fit to crops without gaps, in the fixed basis alone."""
    tiles = _tiled(stack, _sides(stack.shape[1:], _SIDE))
    screen = _Screen(tiles.shape[1:], tiles, list(itertools.product((1, 2, 3, 4), repeat=2)))
    return screen.fit(screen.squares_of(tiles))


def fit_multiple_root(
    image: Pixels, given: Pair | None, enough: float = 0.01
) -> Identified[ARField]:
    choices = [[m] for m in given] if given else [list(MULTIPLICITIES)] * image.dims
    pairs: list[Pair] = list(itertools.product(*[[1], *choices][-2:]))
    tiles, settled = _whole_tiles(image), True
    if tiles is not None:
        screen = _Screen(tiles.shape[1:], tiles, pairs)
        screen.fit(screen.squares_of(tiles))
    else:
        parts = crops.crops(image, 256, 4)
        sides = _sides(parts.shape[1:], _SIDE)
        shares = np.isfinite(_tiled(parts, sides)).mean(axis=(1, 2))
        if not shares.any():
            raise InputError("too few pixels are observed to fit a model to")

        def tiles_of(stack: Array) -> Array:
            return np.asarray(_tiled(stack, sides)[shares >= shares.max() / 2])

        screen = _Screen(sides, tiles_of(parts), pairs)
        roots = 0.6 * screen.signs[-image.dims :]
        start = ARField(roots.tolist(), 2, screen.mean, screen.variance, screen.variance / 100)
        _, completed, settled = imputation.settle(
            parts, start, lambda stack: screen.squares_of(tiles_of(stack)), screen.fit, enough
        )
        tiles = tiles_of(completed)
    finalists = screen.ranked()[:_FINALISTS]
    found = {p: _finish(tiles - screen.mean, p, screen.peaks[p].point) for p in finalists}
    best, *others = sorted(found, key=lambda pair: -found[pair][0].log_likelihood)
    peak, shift = found[best]
    margin = peak.log_likelihood - found[others[0]][0].log_likelihood if others else None
    model = _field(best, peak, screen.mean + shift, screen.sides)
    return Identified(model, "likelihood", settled and peak.converged, margin)
