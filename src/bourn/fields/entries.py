"""Single entries of W, as a short sum of products of a matrix for each axis."""

import numpy as np

from bourn.core.arrays import Array
from bourn.fields import markov
from bourn.fields.kernels.windows import Bands
from bourn.fields.precision import Law

_BORDER, _WIDEST_BORDER = 1e-7, 400  # how little an entry of W must be for a border not to matter


def _separate(law: Law, down: Array, right: Array) -> tuple[Array, Array]:
    """F and G with ``F.T @ G`` the gain, by elimination with pivots from a sample of it."""
    rows, columns = _spread(down), _spread(right)
    by_row, by_column = law.gain(down, right[columns]), law.gain(down[rows], right)
    rest, terms = by_row[rows], []
    enough = 1e-15 * rest.max()
    for _ in range(min(rest.shape)):
        i, j = np.unravel_index(abs(rest).argmax(), rest.shape)
        if abs(rest[i, j]) < enough:
            break
        f, g = by_row[:, j] / rest[i, j], by_column[i].copy()
        by_row -= f[:, None] * g[columns]
        by_column -= f[rows, None] * g
        rest = by_row[rows]
        terms.append((f, g))
    return np.array([f for f, _ in terms]), np.array([g for _, g in terms])


def _spread(values: Array) -> Array:
    """About a hundred of their indices, crowded towards the least and the greatest."""
    steps = np.geomspace(1, len(values), 60).astype(int)
    picks = np.concatenate([steps - 1, len(values) - steps, np.arange(0, len(values), 16)])
    return np.asarray(np.argsort(values)[np.unique(picks) if len(values) > 128 else slice(None)])


class Entries:
    """For pixels less than `span` apart. A long axis is stood in for by one with a short middle."""

    def __init__(self, law: Law, shape: tuple[int, ...], span: int, *, exact: bool = False) -> None:
        self._shape, self._span = shape, span
        borders = [
            law.reach(axis, n) if exact else min(law.reach(axis, n, _BORDER), _WIDEST_BORDER)
            for axis, n in enumerate(shape)
        ]
        self._border = (
            max(borders) if law.axes else (max(borders) + 1) // 2
        )  # a mirror doubles distances
        self._lengths = [min(n, 2 * (b + span) + 1) for n, b in zip(shape, borders, strict=True)]
        if markov.is_banded(law, self._lengths):
            self._parts = list(map(markov.matrix, law.axes, self._lengths))
            return
        bases = [law.basis(axis, length) for axis, length in enumerate(self._lengths)]
        terms = _separate(law, bases[0].values, bases[1].values)
        self._parts = [basis.matrices(f) for basis, f in zip(bases, terms, strict=True)]

    def _stand_in(self, axis: int, first: Array) -> Array:
        length = self._lengths[axis]
        return np.asarray(
            np.maximum(np.minimum(first, length // 2), first + length - self._shape[axis])
        )

    def among(self, places: Array) -> Array:
        """W for those pixels, (count, 2)."""
        factors = []
        for axis, part in enumerate(self._parts):
            lines, which = np.unique(places[:, axis].astype(int), return_inverse=True)
            lines += self._stand_in(axis, lines[0]) - lines[0]
            factors.append((part(lines, lines), which))
        (down, row), (right, column) = factors
        by_column = np.ascontiguousarray(right.transpose(1, 2, 0))
        matrix = np.empty((len(places), len(places)))
        for i in range(down.shape[1]):
            own = np.flatnonzero(row == i)
            matrix[own] = (by_column[column[own]] @ down[:, i])[:, column, row]
        return matrix

    def _bands(self, axis: int) -> Array:
        length, blocks = self._lengths[axis], []
        for top in range(0, length, 64):
            rows = np.arange(top, min(top + 64, length))
            columns = np.minimum(np.arange(top, rows[-1] + self._span), length - 1)
            i = np.arange(len(rows))[:, None]
            blocks.append(self._parts[axis](rows, columns)[:, i, i + np.arange(self._span)])
        return np.ascontiguousarray(np.concatenate(blocks, axis=1).transpose(1, 2, 0))

    def bands(self) -> Bands:
        down, right = self._bands(0), self._bands(1)
        down_middle, right_middle = (
            bands[min(max((len(bands) - self._span) // 2, self._border), len(bands) - 1)]
            for bands in (down, right)
        )
        return Bands(down_middle @ right_middle.T, self._border, down, right)

    def energies(self, size: int = 1) -> Array:
        """``s @ W @ s`` for s the indicator of each square of that side. For 1, W's diagonal."""
        sums = []
        for axis, part in enumerate(self._parts):
            side, length = min(size, self._shape[axis]), self._lengths[axis]
            blocks = []
            for top in range(0, length - side + 1, 64):
                lines = np.arange(top, min(top + 63 + side, length))
                start = np.arange(len(lines) - side + 1)[:, None]
                boxes = (lines - top >= start) & (lines - top < start + side)
                blocks.append(((boxes @ part(lines, lines)) * boxes).sum(axis=2))
            first = self._stand_in(axis, np.arange(self._shape[axis] - side + 1))
            sums.append(np.hstack(blocks)[:, first])
        return np.asarray(sums[0].T @ sums[1])
