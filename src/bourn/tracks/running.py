"""Where the work on each shard is done: here, on all the cores. `cluster` has the other way."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl

from bourn.core import progress
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.jit import in_order
from bourn.tracks.cleaning.moments import MOST_ROWS

Handle = Any  # a value; or on a cluster, the promise of one
Report = Callable[[Counter[str]], None]


class Answer(NamedTuple):
    """For one shard."""

    table: pl.DataFrame
    counts: Counter[str]  # for the log


class Runner:
    is_local = True

    def map(
        self, work: str, function: Callable[..., Any], *columns: Sequence[Handle]
    ) -> list[Handle]:
        """Like the built-in. `work` is what to call it on a progress bar."""
        calls = list(zip(*columns, strict=True))
        if len(calls) == 1:
            progress.begin(work)
            return [function(*calls[0])]

        def call(arguments: tuple[Any, ...]) -> Any:
            progress.muted.set(True)
            return function(*arguments)

        return list(progress.counted(work, in_order(call, calls), len(calls)))

    def keep(self, handles: list[Handle]) -> list[Handle]:
        """For results that will be used more than once."""
        return handles

    def fetch(
        self, work: str, function: Callable[..., Any], *columns: Sequence[Handle]
    ) -> list[Any]:
        """The values of a `map`."""
        return self.map(work, function, *columns)

    def table(self, work: str, answers: list[Handle], report: Report | None = None) -> pl.DataFrame:
        """The shards' tables as one. `report` is told the sum of their counts."""
        if report is not None:
            report(sum((answer.counts for answer in answers), Counter()))
        tables: list[pl.DataFrame] = [answer.table for answer in answers]
        return pl.concat(tables)

    def require_room(self, rows: Array, cause: str, cure: str) -> None:
        """Refuse to make shards of so many rows, if they cannot be held."""
        if rows.sum() > MOST_ROWS:
            raise InputError(
                f"{cause} would make {rows.sum():,.0f} rows, and the limit is {MOST_ROWS:,}; "
                f"{cure}, or fewer tracks at a time"
            )
