"""Cut files into blocks that a worker can read by itself."""

import io
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import IO, Any, NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.tracks.files.delimited import Dialect, find_dialect, read_rows
from bourn.tracks.files.fixes import Fixes, read_fixes
from bourn.tracks.files.frames import parquet_rows, read_frame, read_parquet
from bourn.tracks.files.opening import PACKED, PARQUET, opened
from bourn.tracks.files.options import Reading
from bourn.tracks.files.sources import File, read_table
from bourn.tracks.files.verdicts import Hearing
from bourn.tracks.tables import Table

BYTES, ROWS = 1 << 25, 500_000  # in a block of CSV, and of Parquet


class Block(NamedTuple):
    file: File
    span: slice | None = None  # of bytes or rows; None for all of the file
    dialect: Dialect | None = None


class Outline(NamedTuple):
    """All about a block but its rows."""

    hearing: Hearing
    error: str | None = None  # which may be only for want of the other blocks' evidence
    length: int = 0  # as its file numbers its rows
    skipped: Counter[str] | None = None
    blank: Fixes | None = None  # None if it has no fixes
    counts: Array | None = None  # (2, ids): rows, and those with a position


def cut(file: File, options: Reading, size: int, rows: int) -> list[Block]:
    """Only Parquet and plain UTF-8 text can be read from the middle."""
    if file.path.exists() and not file.path.is_file():
        raise InputError(f"a cluster cannot share {file}, which is not a file; save it first")
    suffix, whole = file.path.suffix.lower(), [Block(file)]
    plain = file.is_delimited and suffix not in PACKED and not options.get("encoding")
    if not (plain or suffix in PARQUET):
        return whole
    with opened(file.path, None) as (stream, _):
        if not plain:
            dialect, edges = None, range(0, parquet_rows(stream, file.name) + rows, rows)
        elif (dialect := find_dialect(stream, file.name, options)) and dialect.newline == "\n":
            edges = _edges(stream, dialect.lines, size)  # type: ignore[assignment]
        else:
            return whole
    return [Block(file, slice(*e), dialect) for e in pairwise(edges)] if len(edges) > 2 else whole


def _edges(stream: IO[bytes], lines: int, size: int) -> list[int]:
    """Ends of lines that are about `size` bytes apart, and not between quotation marks."""
    stream.seek(0)
    for _ in range(lines):
        stream.readline()
    edges = [0]
    while chunk := stream.read(size):
        quotes = chunk.count(b'"') if b'"' in chunk else 0
        for line in iter(stream.readline, b""):
            if not (quotes := quotes + line.count(b'"')) % 2:
                break
        edges.append(stream.tell())
    return edges


def read(
    source: Any, verdicts: dict[str, Any], before: int, options: Reading
) -> tuple[Outline, Fixes | None]:
    """`source` is a `Block`, or a partition of a frame; and so many rows come `before` it."""
    hearing = Hearing(verdicts)
    try:
        table, length = _table(source, before, options)
        if not isinstance(source, Block) or source.span is not None:
            table = replace(table, hearing=hearing)
        fixes, skipped = read_fixes(table, options)
    except InputError as error:
        return Outline(hearing, str(error)), None
    if fixes is None:
        return Outline(hearing, None, length, skipped), None
    owners = np.zeros(len(fixes.times), int) if fixes.owners is None else fixes.owners
    counts = [np.bincount(owners, weights) for weights in (None, ~np.isnan(fixes.points[:, 0]))]
    return Outline(
        hearing, None, length, skipped, fixes.blank(), np.array(counts, np.uint32)
    ), fixes


def _table(source: Any, before: int, options: Reading) -> tuple[Table, int]:
    if not isinstance(source, Block):
        table = read_frame(source, "tracks")
        return replace(table, rows=table.rows + before).without_filler(), len(table.rows)
    file, span, dialect = source
    if span is None:
        return read_table(file, "tracks", options), 0
    with opened(file.path, None) as (stream, _):
        if dialect is None:
            table = read_parquet(stream, file.name, span)
            return file.completed(replace(table, rows=table.rows + before)), len(table.rows)
        stream.seek(span.start)
        text = io.BytesIO(stream.read(span.stop - span.start))
    if span.start:
        dialect = dialect._replace(start=0, lines=0)
    table = read_rows(text, file.name, dialect, before)
    return file.completed(table), dialect.start + len(table.rows)
