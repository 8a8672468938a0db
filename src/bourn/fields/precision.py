"""W, the inverse covariance of a complete image with its noise, in time linear in the pixels.

W is diagonal in a product of two bases, one for each axis. The exact basis of a stationary axis is
dense; but W is local, so a long axis needs it only near its ends, and cosines serve in between.
"""

import itertools
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.jit import spread
from bourn.fields.axes import Axis
from bourn.fields.bases import Basis, Cosines, eigenvectors

LONGEST_BASIS = 4096
_NEGLIGIBLE = 1e-13  # an entry of W, as a share of its diagonal
_PROBE = 8192
_WELL_CONDITIONED = 1e4
_LARGE = 1 << 24  # pixels; past this, W's eigenvalues are kept in single precision


class Law(NamedTuple):
    """A field of unit variance in white noise, as the solvers see it."""

    spectra: tuple[Callable[[Array], Array], ...]  # a function of frequency for each axis
    power: Callable[[Array, Array], Array]  # the field's spectrum, from values of those two
    noise: float
    axes: tuple[Axis, ...]  # none, if the field is reflected at the borders
    table: Callable[[tuple[int, ...]], Array]  # covariances by lag, for an image of that shape

    def gain(self, down: Array, right: Array) -> Array:
        """The eigenvalues of W, for each pair of these."""
        return 1 / (self.power(down[:, None], right) + self.noise)

    def basis(self, axis: int, length: int) -> Basis:
        if not self.axes:
            return Cosines(length, self.spectra[axis])
        if length > LONGEST_BASIS:
            raise InputError(
                f"this needs {length:,} pixels of axis {axis} at once, and the most is "
                f"{LONGEST_BASIS:,}; use a part of the image, or a model of shorter range"
            )
        return eigenvectors(self.axes[axis], length)

    def reach(self, axis: int, length: int, negligible: float = _NEGLIGIBLE) -> int:
        """The lag from which W's entries along that axis are negligible, or else `length`."""
        probe = min(1 << length.bit_length(), _PROBE)
        own = self.spectra[axis](np.linspace(0, np.pi, probe + 1))
        ends = np.geomspace(1e-4, np.pi / 2, 12)
        other = self.spectra[1 - axis](np.concatenate([ends, np.pi - ends]))
        gain = self.gain(own, other).T if axis == 0 else self.gain(other, own)
        entries = abs(fft.dct(gain, 1))
        lag = int(np.flatnonzero((entries > negligible * entries[:, :1]).any(axis=0))[-1]) + 1
        return min(lag, length) if lag < probe else length


class Piece(NamedTuple):
    basis: Basis
    source: slice  # what it reads
    kept: slice  # the part of that where its answer holds


def _pieces(law: Law, axis: int, length: int) -> list[Piece]:
    """The first spans the axis, and perhaps some padding. Any others correct its ends."""
    whole = slice(None)
    fast = fft.next_fast_len(length, real=True)
    if length > 128 and (law.axes or fast > length):
        reach = law.reach(axis, length)
        if not law.axes and reach < length // 2:
            padded = fft.next_fast_len(length + reach, real=True)
            return [Piece(Cosines(padded, law.spectra[axis]), whole, whole)]
        if law.axes and length > min(8 * reach, max(LONGEST_BASIS, 2 * reach)):
            ends = law.basis(axis, 2 * reach)
            return [
                Piece(Cosines(fast, law.spectra[axis]), whole, whole),
                Piece(ends, slice(0, 2 * reach), slice(0, reach)),
                Piece(ends, slice(length - 2 * reach, length), slice(reach, None)),
            ]
    return [Piece(law.basis(axis, length), whole, whole)]


def _stride(columns: int) -> int:
    """Rows that are a power of two apart fight over the cache, and triple a transform's time."""
    return columns + 16 if columns % 64 == 0 else columns


class Precision:
    def __init__(self, law: Law, shape: tuple[int, ...]) -> None:
        self.law, self.shape = law, shape
        self._pieces = [_pieces(law, axis, length) for axis, length in enumerate(shape)]
        self._padded = [len(pieces[0].basis.values) for pieces in self._pieces]

    @cached_property
    def _gains(self) -> dict[tuple[Basis, Basis], Array]:
        pairs = {(a.basis, b.basis) for a, b in itertools.product(*self._pieces)}
        return {(a, b): self._gain(a.values, b.values) for a, b in pairs}

    @cached_property
    def _single_gains(self) -> dict[tuple[Basis, Basis], Array]:
        return {pair: gain.astype(np.float32, copy=False) for pair, gain in self._gains.items()}

    def _gain(self, down: Array, right: Array) -> Array:
        small = len(down) * len(right) <= _LARGE
        single = not small and self.law.gain(down[::16], right[::16]).max() < 1e30
        gain = np.empty((len(down), len(right)), np.float32 if single else np.float64)

        def fill(first: int, last: int) -> None:
            for top in range(first, last, 32):
                rows = slice(top, min(top + 32, last))
                gain[rows] = self.law.gain(down[rows], right)

        spread(fill, np.full(len(down), 10 * len(right)))
        return gain

    def canvas(self, *stack: int) -> Array:
        """Zeros, with an image in the `view` and room for padding."""
        return np.zeros((*stack, self._padded[0], _stride(self._padded[1])))

    def suits_single(self, variance: float) -> bool:
        """Can products be rounded to single precision, for gaps whose variances reach that?"""
        down, right = (pieces[0].basis for pieces in self._pieces)
        if not isinstance(down, Cosines) or not isinstance(right, Cosines):
            return False
        most = self.law.gain(down.values[::-7], right.values[::-7]).max()
        return bool(most * variance < _WELL_CONDITIONED and 1e-12 < variance < 1e12)

    def in_single(self, canvas: Array) -> Array:
        """A canvas of single precision, in the memory of that one."""
        return canvas.ravel().view(np.float32)[: canvas.size].reshape(canvas.shape)

    def view(self, canvas: Array) -> Array:
        return canvas[..., : self.shape[0], : self.shape[1]]

    def apply(self, canvas: Array) -> None:
        """Multiply the image on a canvas by W, in place."""
        (rows, columns), canvas = self.shape, canvas[..., : self._padded[1]]
        below, beside = self._padded[0] - rows, self._padded[1] - columns
        canvas[..., :rows, columns:] = canvas[..., :rows, columns - beside : columns][..., ::-1]
        canvas[..., rows:, :] = canvas[..., rows - below : rows, :][..., ::-1, :]
        main, *others = itertools.product(*self._pieces)
        ends = [self._filter(canvas[..., a.source, b.source].copy(), a, b) for a, b in others]
        middle = self._filter(canvas, *main)
        if not np.may_share_memory(middle, canvas):
            canvas[:] = middle
        for (a, b), end in sorted(zip(others, ends, strict=True), key=self._corners_last):
            canvas[..., a.source, b.source][..., a.kept, b.kept] = end[..., a.kept, b.kept]

    @staticmethod
    def _corners_last(block: tuple[tuple[Piece, ...], Array]) -> int:
        return sum(piece.source != slice(None) for piece in block[0])

    def _filter(self, x: Array, down: Piece, right: Piece) -> Array:
        x = down.basis.forward(right.basis.forward(x, -1), -2)
        gain = (self._single_gains if x.dtype == np.float32 else self._gains)[
            down.basis, right.basis
        ]

        def scale(first: int, last: int) -> None:
            x[..., first:last, :] *= gain[first:last]

        spread(scale, np.full(len(gain), x.size // len(gain) // 8))
        return right.basis.backward(down.basis.backward(x, -2), -1)

    def log_det(self) -> float:
        """Of the covariance. Beyond its two ends, each pixel of a long axis adds the same."""
        (down, by_row), (right, by_column) = map(self._eigenvalues, range(2))
        blocks = (slice(top, top + 64) for top in range(0, len(down), 64))
        return -sum(by_row[s] @ np.log(self.law.gain(down[s], right)) @ by_column for s in blocks)

    def _eigenvalues(self, axis: int) -> tuple[Array, Array]:
        """And how many times each one counts."""
        length, pieces = self.shape[axis], self._pieces[axis]
        if len(pieces) == 1:
            return self.law.basis(axis, length).values, np.ones(length)
        ends = pieces[1].basis.values
        middle = self.law.spectra[axis]((np.arange(length) + 0.5) * (np.pi / length))
        counts = np.repeat([1, 1 - len(ends) / length], [len(ends), length])
        return np.concatenate([ends, middle]), counts
