"""LLVM code for the primitives: straight-line vector code when small, tiled loops when large.

This is the only place that knows about vector widths. Each public function here is the twin of
the one with its name in `primitives`. Nothing emits `fneg`, which NVVM does not accept.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, codegen, config

from bourn.core.jit.primitives import UNDERFLOW

Value: TypeAlias = Any  # an LLVM value
Index: TypeAlias = Any  # a Python integer in unrolled code, else an LLVM value
Piece: TypeAlias = tuple[Index, int]  # first column and width of one vector

F64, I64, I32 = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
FUSE = ("contract",)  # allows fused multiply-add; NaN and infinity keep their meaning
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH, STRIP = (8, 4) if "+avx512f" in _FEATURES else (4, 3)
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
        if isinstance(i, int) and isinstance(j, int):
            for piece in self.pieces():
                if piece[0] <= j < sum(piece) and (i, piece) in self.known:
                    return _lane(self.builder, self.known[i, piece], j - piece[0], width)
        return _splat(self.builder, self.get(i, j), width)

    def load(self, i: Index, piece: Piece) -> Value:
        b, (first, width) = self.builder, piece
        if self.known and (i, piece) in self.known:
            return self.known[i, piece]
        if self.strides[1] == 1:
            return b.load(self._vector_address(i, piece), align=8)
        vector = _vector(width)(ir.Undefined)
        for lane in range(width):
            vector = b.insert_element(vector, self.get(i, _plus(b, first, lane)), I32(lane))
        return vector

    def store(self, i: Index, piece: Piece, vector: Value, *, remember: bool = False) -> None:
        b, (first, width) = self.builder, piece
        if remember:
            self.known[i, piece] = vector
        if self.strides[1] == 1:
            b.store(vector, self._vector_address(i, piece), align=8)
            return
        for lane in range(width):
            b.store(b.extract_element(vector, I32(lane)), self.address(i, _plus(b, first, lane)))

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

    def strips(self, unrolled: bool, column: Index = 0) -> Iterator[list[Piece]]:
        """Groups of vectors that cover a row from `column` on, last first, emitted as by `_each`.

        The order matters to `sweep`, where updating a pivot's column erases the multipliers.
        """
        b, pieces, size = self.builder, self.pieces(), STRIP * WIDTH
        looped = 0 if unrolled or self.cols < 2 * size else self.cols // size
        for k in reversed(range(looped * STRIP, len(pieces), STRIP)):
            strip = pieces[k : k + STRIP]
            if not isinstance(column, int):
                with b.if_then(b.icmp_signed("<", column, I64(sum(strip[-1])))):
                    yield strip
            elif column < sum(strip[-1]):
                yield [piece for piece in strip if column < sum(piece)]
        if looped:
            for k in _each(b, 0, b.sub(I64(looped), b.udiv(_index(column), I64(size))), False):
                first = b.mul(b.sub(I64(looped - 1), k), I64(size))
                yield [(_plus(b, first, j * WIDTH), WIDTH) for j in range(STRIP)]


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


def _each(b: Any, start: Index, stop: Index, unrolled: bool, step: int = 1) -> Iterator[Index]:
    """The body of a `for` over this is emitted once per index, or once inside a loop."""
    if unrolled:
        yield from range(start, stop, step)
        return
    with cgutils.for_range_slice(b, _index(start), _index(stop), I64(step)) as (k, _):
        yield k


def _zeros(piece: Piece) -> Value:
    return _vector(piece[1])([-0.0] * piece[1])  # x + -0.0 is always x, so LLVM drops the addition


def _sums(
    b: Any,
    indices: Iterable[Index],
    starts: list[Value],
    factors: Callable[[Index], list[tuple[Value, Value]]],
) -> list[Value]:
    """Each of `starts` plus the sum over k of the product of its pair in ``factors(k)``."""
    totals = [cgutils.alloca_once_value(b, start) for start in starts]
    for k in indices:
        for total, (x, y) in zip(totals, factors(k), strict=False):
            b.store(b.fadd(b.load(total), b.fmul(x, y, flags=FUSE), flags=FUSE), total)
    return [b.load(total) for total in totals]


def _elementwise(out: Matrix, value: Callable[[Index, Piece], Value]) -> None:
    unrolled = out.rows * len(out.pieces()) <= UNROLL // 16
    for i in _each(out.builder, 0, out.rows, unrolled):
        for strip in out.strips(unrolled):
            for piece in strip:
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
    _multiply(b, out, left, right, None, lambda top, bottom: (0, left.cols))


def multiply_add(b: Any, out: Matrix, left: Matrix, right: Matrix, base: Matrix) -> None:
    _multiply(b, out, left, right, base, lambda top, bottom: (0, left.cols))


def upper_multiply_add(b: Any, out: Matrix, left: Matrix, right: Matrix, base: Matrix) -> None:
    _multiply(b, out, left, right, base, lambda top, bottom: (top, left.cols))


def half_multiply_add(b: Any, out: Matrix, left: Matrix, right: Matrix, base: Matrix) -> None:
    _multiply(b, out, left, right, base, lambda top, bottom: (0, left.cols), half=True)


def half_lower_product(b: Any, out: Matrix, left: Matrix, right: Matrix) -> None:
    _multiply(b, out, left, right, None, lambda top, bottom: (0, bottom), half=True)


def _multiply(
    b: Any,
    out: Matrix,
    left: Matrix,
    right: Matrix,
    base: Matrix | None,
    span: Callable[[Index, Index], tuple[Index, Index]],
    half: bool = False,
) -> None:
    """``span(top, bottom)`` gives the columns of `left` that are not zero in those rows."""
    unrolled = out.rows * left.cols * len(out.pieces()) <= UNROLL // 4

    def tile(top: Index, height: int, strip: list[Piece]) -> None:
        rows = [_plus(b, top, r) for r in range(height)]
        cells = [(i, piece) for i in rows for piece in strip]

        def factors(k: Index) -> list[tuple[Value, Value]]:
            return _outer(rows, strip, lambda i, width: left.spread(i, k, width), right, k)

        starts = [base.load(i, piece) if base else _zeros(piece) for i, piece in cells]
        totals = _sums(b, _each(b, *span(top, _plus(b, top, height)), unrolled), starts, factors)
        for (i, piece), total in zip(cells, totals, strict=True):
            out.store(i, piece, total)

    for strip in out.strips(unrolled):
        height = 1 if unrolled else TILE_ROWS * (2 if 2 * len(strip) <= STRIP else 1)
        whole = out.rows - out.rows % height
        stop: Index = whole
        if half and not unrolled:  # rows that start below the strip's last column are not wanted
            end = _index(_plus(b, *strip[-1]))
            stop = b.select(b.icmp_signed("<", end, I64(whole)), end, I64(whole))
        if whole:
            for top in _each(b, 0, stop, unrolled, height):
                tile(top, height, strip)
        if whole < out.rows:
            tile(whole, out.rows - whole, strip)


def sweep(
    b: Any, rows: Matrix, weights: Matrix, skip: Matrix, coefficients: Matrix, pivots: Matrix
) -> None:
    unrolled = pivots.cols * rows.rows * len(rows.pieces()) <= UNROLL
    if unrolled:
        rows.known = {(k, p): rows.load(k, p) for k in range(rows.rows) for p in rows.pieces()}

    def moments(i: Index, strip: list[Piece]) -> list[Value]:
        # Several partial sums, because one chain of additions would set the pace.
        chains = min(rows.rows, math.ceil(4 / len(strip)))
        whole = rows.rows - rows.rows % chains

        def factors(first: Index, count: int = chains) -> list[tuple[Value, Value]]:
            return [
                (b.fmul(weights.spread(0, k, p[1]), rows.spread(k, i, p[1])), rows.load(k, p))
                for k in (_plus(b, first, c) for c in range(count))
                for p in strip
            ]

        sums = [_zeros(piece) for piece in strip] * chains
        sums = _sums(b, _each(b, 0, whole, unrolled, chains), sums, factors)
        sums = _sums(b, [whole], sums, lambda first: factors(first, rows.rows - whole))
        return [_total(b, sums[k :: len(strip)]) for k in range(len(strip))]

    for i in _each(b, 0, pivots.cols, unrolled):
        _regress(b, i, moments, skip, coefficients, pivots)
        for strip in rows.strips(unrolled, i):
            slopes = [coefficients.load(i, piece) for piece in strip]
            for k in _each(b, 0, rows.rows, unrolled):
                loads = [rows.spread(k, i, width) for _, width in strip]
                for piece, load, slope in zip(strip, loads, slopes, strict=True):
                    left = b.fsub(rows.load(k, piece), b.fmul(load, slope, flags=FUSE), flags=FUSE)
                    rows.store(k, piece, left, remember=unrolled)


def reduce_gram(b: Any, gram: Matrix, skip: Matrix, coefficients: Matrix, pivots: Matrix) -> None:
    unrolled = pivots.cols * gram.rows * len(gram.pieces()) <= 4 * UNROLL
    # Rows in whole tiles are first reduced by all earlier tiles together, to reuse each load.
    tiled = 0 if unrolled or gram.rows < 8 * TILE_ROWS else gram.rows - gram.rows % TILE_ROWS

    def reduce(rows: list[Index], strip: list[Piece], start: Index, stop: Index) -> list[Value]:
        def factors(k: Index) -> list[tuple[Value, Value]]:
            return _outer(
                rows, strip, lambda i, w: _negative(b, gram.spread(k, i, w)), coefficients, k
            )

        cells = [(i, piece) for i in rows for piece in strip]
        vectors = _sums(b, _each(b, start, stop, unrolled), [gram.load(*c) for c in cells], factors)
        for cell, vector in zip(cells, vectors, strict=True):
            gram.store(*cell, vector, remember=unrolled)
        return vectors

    def moments(i: Index, strip: list[Piece]) -> list[Value]:
        if not tiled:
            return reduce([i], strip, 0, i)
        top = b.sub(i, b.urem(i, I64(TILE_ROWS)))
        return reduce([i], strip, b.select(b.icmp_signed("<", i, I64(tiled)), top, I64(0)), i)

    for i in _each(b, 0, pivots.cols, unrolled):
        if tiled:
            opens = b.icmp_signed("==", b.urem(i, I64(TILE_ROWS)), I64(0))
            with b.if_then(b.and_(opens, b.icmp_signed("<", i, I64(tiled)))):
                for strip in gram.strips(unrolled, i):
                    reduce([_plus(b, i, r) for r in range(TILE_ROWS)], strip, 0, i)
        _regress(b, i, moments, skip, coefficients, pivots)


def _outer(
    rows: list[Index],
    strip: list[Piece],
    down: Callable[[Index, int], Value],
    right: Matrix,
    k: Index,
) -> list[tuple[Value, Value]]:
    """The factors of a tile of an outer product: ``down(i, width)`` and row k of `right`."""
    across, widths = [right.load(k, piece) for piece in strip], sorted({w for _, w in strip})
    spreads = [{width: down(i, width) for width in widths} for i in rows]
    return [(s[w], vector) for s in spreads for (_, w), vector in zip(strip, across, strict=True)]


def _negative(b: Any, vector: Value) -> Value:
    return b.fsub(_zeros((0, vector.type.count)), vector)


def _total(b: Any, terms: list[Value]) -> Value:
    half = len(terms) // 2
    return b.fadd(_total(b, terms[:half]), _total(b, terms[half:])) if half else terms[0]


def _regress(
    b: Any,
    i: Index,
    moments: Callable[[Index, list[Piece]], list[Value]],
    skip: Matrix,
    coefficients: Matrix,
    pivots: Matrix,
) -> None:
    """Set pivot i and its coefficients from the moments of column i."""
    unrolled = isinstance(i, int)
    for strip in coefficients.strips(unrolled):
        for piece in strip:
            coefficients.store(i, piece, _vector(piece[1])(None))
    for strip in coefficients.strips(unrolled, i):
        for piece, vector in zip(strip, moments(i, strip), strict=True):
            coefficients.store(i, piece, vector, remember=unrolled)
    widths = sorted({width for _, width in coefficients.pieces()}, reverse=True)
    divisors = {width: coefficients.spread(i, i, width) for width in widths}
    pivot = b.extract_element(next(iter(divisors.values())), I32(0))
    large = b.or_(
        b.fcmp_unordered(">=", pivot, F64(UNDERFLOW)),
        b.fcmp_unordered("<=", pivot, F64(-UNDERFLOW)),
    )
    usable = b.and_(large, b.fcmp_ordered("==", skip.get(0, i), F64(0)))
    b.store(b.select(usable, pivot, F64(0)), pivots.address(0, i))
    for strip in coefficients.strips(unrolled, i):
        for piece in strip:
            (first, width), zeros = piece, _vector(piece[1])(None)
            lanes = ir.VectorType(I64, width)
            start = b.insert_element(lanes(ir.Undefined), b.sub(_index(i), _index(first)), I32(0))
            wanted = b.icmp_signed(">=", lanes(list(range(width))), _lane(b, start, 0, width))
            ratio = b.fdiv(b.select(wanted, coefficients.load(i, piece), zeros), divisors[width])
            slope = b.select(usable, ratio, zeros)
            coefficients.store(i, piece, slope, remember=unrolled)
