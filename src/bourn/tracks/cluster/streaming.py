"""Write a table that is too large to hold, as its shards come in from the workers."""

import contextlib
import io
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from bourn.core.arrays import Array
from bourn.tracks.cluster.running import DaskRunner
from bourn.tracks.files.writing import write_csv
from bourn.tracks.running import Answer, Handle, Report

_ROW_GROUP = 1 << 18


class StreamingRunner(DaskRunner):
    def table(self, work: str, answers: list[Handle], report: Report | None = None) -> Any:
        return Streamed(self, work, answers, report)


@dataclass(frozen=True)
class Streamed:
    runner: DaskRunner
    work: str
    answers: list[Handle]
    report: Report | None

    def write_csv(self, file: IO[bytes], separator: str) -> None:
        def text(table: pl.DataFrame, first: bool) -> Array:
            write_csv(table, buffer := io.BytesIO(), separator=separator, header=first)
            return np.frombuffer(buffer.getbuffer(), np.uint8)  # which Dask sends with no copy

        for part in self._parts(text):
            file.write(part.data)
            _release(file)

    def write_parquet(self, file: IO[bytes]) -> None:
        parts = self._parts(lambda table, _: table.to_arrow())
        part = next(parts)
        # Dictionaries of measurements cost time and save nothing.
        coded = [field.name for field in part.schema if field.type != "double"]
        with pq.ParquetWriter(file, part.schema, compression="zstd", use_dictionary=coded) as out:
            while part is not None:
                out.write_table(part, _ROW_GROUP)
                part = next(parts, None)

    def head(self, rows: int) -> tuple[pl.DataFrame, int]:
        """The first rows, and how many there are in all."""
        heads, heights = zip(*self._parts(lambda t, _: (t.head(rows), t.height)), strict=True)
        return pl.concat(heads).head(rows), sum(heights)

    def _parts(self, prepare: Callable[[pl.DataFrame, bool], Any]) -> Iterator[Any]:
        """The workers `prepare` each shard's table, and are told whether it is the first."""

        def prepared(answer: Answer, place: int) -> tuple[Any, Counter[str]]:
            return prepare(answer.table, place == 0), answer.counts

        tasks = self.runner.map(self.work, prepared, self.answers, range(len(self.answers)))
        total: Counter[str] = Counter()
        for part, counts in self.runner.stream(self.work, tasks):
            total += counts
            yield part
        if self.report is not None:
            self.report(total)


def _release(file: IO[bytes]) -> None:
    """Have the disk take the file as it grows, and not all at the end while the workers idle."""
    with contextlib.suppress(OSError, AttributeError):  # a pipe, or a system without this call
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
