"""LLVM code for the primitives: straight-line vector code when small, tiled loops when large.

This is the only place that knows about vector widths. Each public function here is the twin of
the one with its name in `primitives`. Nothing emits `fneg`, which NVVM does not accept.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from llvmlite import binding, ir
from numba.core import cgutils

from bourn.core.jit.primitives import UNDERFLOW

Value: TypeAlias = Any  # an LLVM value
Index: TypeAlias = Any  # a Python integer in unrolled code, else an LLVM value
Piece: TypeAlias = tuple[int, int]  # first column and width of one vector

F64, I64, I32 = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
FUSE = ("contract",)  # allows fused multiply-add; NaN and infinity keep their meaning
WIDTH, STRIP = (8, 4) if binding.get_host_cpu_features().get("avx512f") else (4, 3)
TILE_ROWS = 4  # TILE_ROWS x STRIP vectors of a product stay in registers
UNROLL = 320  # most vector operations that one primitive spells out


class Matrix:
    """Loads and stores at a pointer. A vector is a matrix of one row."""

    def __init__(self, builder: Any, data: Value, shape: Sequence[int], strides: Sequence[int]):
        self.builder, self.data = builder, data
        self.rows, self.cols = (1, *shape)[-2:]
        self.strides = (0, *strides)[-2:]
        self.known: dict[tuple[int, Piece], Value] = {}  # vectors that unrolled code has stored

    def address(self, i: Index, j: Index) -> Value:
        b = self.builder
        down, across = (b.mul(_index(k), I64(s)) for k, s in zip((i, j), self.strides, strict=True))
        return b.gep(self.data, [b.add(down, across)], inbounds=True)

    def get(self, i: Index, j: Index) -> Value:
        return self.builder.load(self.address(i, j))

    def spread(self, i: Index, j: Index, width: int) -> Value:
        """Entry (i, j) in every lane, from a register if it is in one."""
        for (row, (first, count)), vector in self.known.items():
            if row == i and isinstance(j, int) and first <= j < first + count:
                return _lane(self.builder, vector, j - first, width)
        return _splat(self.builder, self.get(i, j), width)

    def load(self, i: Index, piece: Piece) -> Value:
        b, (first, width) = self.builder, piece
        if isinstance(i, int) and (i, piece) in self.known:
            return self.known[i, piece]
        if self.strides[1] == 1:
            return b.load(self._vector_address(i, piece), align=8)
        vector = _vector(width)(ir.Undefined)
        for lane in range(width):
            vector = b.insert_element(vector, self.get(i, first + lane), I32(lane))
        return vector

    def store(self, i: Index, piece: Piece, vector: Value, *, remember: bool = False) -> None:
        b, (first, width) = self.builder, piece
        if remember:
            self.known[i, piece] = vector
        if self.strides[1] == 1:
            b.store(vector, self._vector_address(i, piece), align=8)
            return
        for lane in range(width):
            b.store(b.extract_element(vector, I32(lane)), self.address(i, first + lane))

    def _vector_address(self, i: Index, piece: Piece) -> Value:
        return self.builder.bitcast(self.address(i, piece[0]), _vector(piece[1]).as_pointer())

    def pieces(self) -> list[Piece]:
        """A row as vectors whose widths are powers of two, which LLVM handles best."""
        pieces, first = [], 0
        while first < self.cols:
            width = min(WIDTH, 1 << ((self.cols - first).bit_length() - 1))
            pieces.append((first, width))
            first += width
        return pieces

    def strips(self) -> list[list[Piece]]:
        pieces = self.pieces()
        return [pieces[k : k + STRIP] for k in range(0, len(pieces), STRIP)]


def _index(k: Index) -> Value:
    return I64(k) if isinstance(k, int) else k


def _plus(b: Any, k: Index, step: int) -> Index:
    return k + step if isinstance(k, int) else b.add(k, I64(step))


def _vector(width: int) -> Any:
    return ir.VectorType(F64, width)


def _lane(b: Any, vector: Value, lane: int, width: int) -> Value:
    return b.shuffle_vector(vector, vector, ir.VectorType(I32, width)([lane] * width))


def _splat(b: Any, scalar: Value, width: int) -> Value:
    return _lane(b, b.insert_element(_vector(width)(ir.Undefined), scalar, I32(0)), 0, width)


def _each(b: Any, start: Index, stop: int, unrolled: bool, step: int = 1) -> Iterator[Index]:
    """The body of a `for` over this is emitted once per index, or once inside a loop."""
    if unrolled:
        yield from range(start, stop, step)
        return
    with cgutils.for_range_slice(b, _index(start), I64(stop), I64(step)) as (k, _):
        yield k


def _sums(
    b: Any,
    count: int,
    unrolled: bool,
    starts: list[Value],
    factors: Callable[[Index], list[tuple[Value, Value]]],
) -> list[Value]:
    """Each of `starts` plus the sum over k of the product of its pair in ``factors(k)``."""
    totals = [cgutils.alloca_once_value(b, start) for start in starts]
    for k in _each(b, 0, count, unrolled):
        for total, (x, y) in zip(totals, factors(k), strict=True):
            b.store(b.fadd(b.load(total), b.fmul(x, y, flags=FUSE), flags=FUSE), total)
    return [b.load(total) for total in totals]


def _elementwise(out: Matrix, value: Callable[[Index, Piece], Value]) -> None:
    pieces = out.pieces()
    for i in _each(out.builder, 0, out.rows, out.rows * len(pieces) <= UNROLL // 8):
        for piece in pieces:
            out.store(i, piece, value(i, piece))


def fill(b: Any, out: Matrix, value: Value) -> None:
    _elementwise(out, lambda i, piece: _splat(b, value, piece[1]))


def copy(b: Any, out: Matrix, a: Matrix) -> None:
    _elementwise(out, a.load)


def magnitude(b: Any, out: Matrix, a: Matrix) -> None:
    def value(i: Index, piece: Piece) -> Value:
        x, zero = a.load(i, piece), _vector(piece[1])(None)
        return b.select(b.fcmp_ordered("<", x, zero), b.fsub(zero, x), x)

    _elementwise(out, value)


def combine(b: Any, out: Matrix, scale: Value, a: Matrix, other: Matrix) -> None:
    def value(i: Index, piece: Piece) -> Value:
        scaled = b.fmul(_splat(b, scale, piece[1]), a.load(i, piece), flags=FUSE)
        return b.fadd(scaled, other.load(i, piece), flags=FUSE)

    _elementwise(out, value)


def scale_rows(b: Any, out: Matrix, weights: Matrix, a: Matrix) -> None:
    _elementwise(out, lambda i, piece: b.fmul(weights.spread(0, i, piece[1]), a.load(i, piece)))


def product(b: Any, out: Matrix, left: Matrix, right: Matrix) -> None:
    multiply_add(b, out, left, right, None)


def multiply_add(b: Any, out: Matrix, left: Matrix, right: Matrix, base: Matrix | None) -> None:
    unrolled = out.rows * left.cols * len(out.pieces()) <= UNROLL // 4

    def tile(top: Index, height: int, strip: list[Piece]) -> None:
        cells = [(_plus(b, top, r), piece) for r in range(height) for piece in strip]
        # x + (-0.0) is x for every x, so LLVM drops the first addition.
        starts = [base.load(i, p) if base else _vector(p[1])([-0.0] * p[1]) for i, p in cells]

        def factors(k: Index) -> list[tuple[Value, Value]]:
            return [(left.spread(i, k, p[1]), right.load(k, p)) for i, p in cells]

        for (i, p), total in zip(
            cells, _sums(b, left.cols, unrolled, starts, factors), strict=True
        ):
            out.store(i, p, total)

    for strip in out.strips():
        height = TILE_ROWS * max(1, STRIP // len(strip) // 2 * 2 if len(strip) < 3 else 1)
        height = min(height, 2 * TILE_ROWS)
        whole = out.rows - out.rows % height
        if whole:
            for top in _each(b, 0, whole, unrolled, height):
                tile(top, height, strip)
        if whole < out.rows:
            tile(whole, out.rows - whole, strip)


def sweep(
    b: Any, rows: Matrix, weights: Matrix, skip: Matrix, coefficients: Matrix, pivots: Matrix
) -> None:
    def moments(i: Index, strip: list[Piece], unrolled: bool) -> list[Value]:
        # Several partial sums, because one chain of additions would set the pace.
        chains = min(rows.rows, math.ceil(4 / len(strip)))

        def factors(k: Index, count: int) -> list[tuple[Value, Value]]:
            sources = [k * chains + c if isinstance(k, int) else None for c in range(count)]
            if not isinstance(k, int):
                sources = [_plus(b, b.mul(k, I64(chains)), c) for c in range(count)]
            return [
                (b.fmul(weights.spread(0, s, p[1]), rows.spread(s, i, p[1])), rows.load(s, p))
                for s in sources
                for p in strip
            ]

        whole, rest = divmod(rows.rows, chains)
        zeros = [_vector(p[1])([-0.0] * p[1]) for p in strip] * chains
        sums = _sums(b, whole, unrolled, zeros, lambda k: factors(k, chains))
        for k, (x, y) in enumerate(factors(whole, rest)):
            sums[k] = b.fadd(sums[k], b.fmul(x, y, flags=FUSE), flags=FUSE)
        return [_total(b, sums[k :: len(strip)]) for k in range(len(strip))]

    _eliminate(b, rows, moments, lambda i: 0, skip, coefficients, pivots)


def reduce_gram(b: Any, gram: Matrix, skip: Matrix, coefficients: Matrix, pivots: Matrix) -> None:
    def moments(i: Index, strip: list[Piece], unrolled: bool) -> list[Value]:
        return [gram.load(i, piece) for piece in strip]

    _eliminate(b, gram, moments, lambda i: _plus(b, i, 1), skip, coefficients, pivots)


def _total(b: Any, terms: list[Value]) -> Value:
    half = len(terms) // 2
    return b.fadd(_total(b, terms[:half]), _total(b, terms[half:])) if half else terms[0]


def _eliminate(
    b: Any,
    rows: Matrix,
    moments: Callable[[Index, list[Piece], bool], list[Value]],
    first_row: Callable[[Index], Index],
    skip: Matrix,
    coefficients: Matrix,
    pivots: Matrix,
) -> None:
    unrolled = pivots.cols * rows.rows * len(rows.pieces()) <= UNROLL
    if unrolled:
        for k in range(rows.rows):
            rows.known.update({(k, piece): rows.load(k, piece) for piece in rows.pieces()})

    def live_strips(i: Index) -> Iterator[list[Piece]]:
        """The columns from i on, last first: subtracting from column i erases the multipliers."""
        for strip in reversed(rows.strips()):
            if unrolled:
                yield [piece for piece in strip if sum(piece) > i] or strip[:0]
                continue
            with b.if_then(b.icmp_signed("<", i, I64(sum(strip[-1])))):
                yield strip

    for i in _each(b, 0, pivots.cols, unrolled):
        for piece in rows.pieces():
            coefficients.store(i, piece, _vector(piece[1])(None))
        for strip in filter(None, live_strips(i)):
            for piece, vector in zip(strip, moments(i, strip, unrolled), strict=True):
                coefficients.store(i, piece, vector, remember=unrolled)
        divisors = {width: coefficients.spread(i, i, width) for _, width in rows.pieces()}
        pivot = b.extract_element(next(iter(divisors.values())), I32(0))
        large = b.or_(
            b.fcmp_unordered(">=", pivot, F64(UNDERFLOW)),
            b.fcmp_unordered("<=", pivot, F64(-UNDERFLOW)),
        )
        usable = b.and_(large, b.fcmp_ordered("==", skip.get(0, i), F64(0)))
        b.store(b.select(usable, pivot, F64(0)), pivots.address(0, i))
        for strip in filter(None, live_strips(i)):
            slopes = []
            for piece in strip:
                ratio = b.fdiv(coefficients.load(i, piece), divisors[piece[1]])
                slopes.append(b.select(usable, ratio, _vector(piece[1])(None)))
                coefficients.store(i, piece, slopes[-1])
            for k in _each(b, first_row(i), rows.rows, unrolled):
                loads = [rows.spread(k, i, width) for _, width in strip]
                for piece, load, slope in zip(strip, loads, slopes, strict=True):
                    left = b.fsub(rows.load(k, piece), b.fmul(load, slope, flags=FUSE), flags=FUSE)
                    rows.store(k, piece, left, remember=unrolled)
