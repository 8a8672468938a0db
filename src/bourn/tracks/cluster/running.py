"""Do the work on each shard as a task of Dask's current scheduler."""

import contextlib
import dataclasses
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dask
import dask.dataframe as dd
import distributed
import polars as pl
from dask.delayed import Delayed

from bourn.core import progress
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.tracks.running import Answer, Handle, Report, Runner
from bourn.tracks.tables import uncoded

_IDLE, _ROW = 400e6, 600  # bytes: of a worker with its kernels loaded; of a row as it is worked on
_AHEAD = 4  # tasks for each thread, beyond the one whose result is awaited


class _Held:
    """Dask does not look inside for tasks; and it is told the size, so that it can spill."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        return _size(self.value)


def _size(value: Any) -> int:
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, tuple | list | dict):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    if isinstance(value, pl.DataFrame | pl.Series):
        return int(value.estimated_size())
    return int(getattr(value, "nbytes", 0))


def _opened(value: Any) -> Any:
    return value.value if isinstance(value, _Held) else value


def _call(function: _Held, *arguments: Any) -> Any:
    return function.value(*map(_opened, arguments))


def _call_and_hold(function: _Held, *arguments: Any) -> _Held:
    return _Held(_call(function, *arguments))


class DaskRunner(Runner):
    """Its tables are Dask frames."""

    is_local = False

    def __init__(self) -> None:
        self.client: Any = None
        with contextlib.suppress(ValueError):
            self.client = distributed.get_client()

    def map(
        self, work: str, function: Callable[..., Any], *columns: Sequence[Handle]
    ) -> list[Handle]:
        return self._tasks(_call_and_hold, work, function, columns)

    def partitions(
        self, work: str, function: Callable[..., Any], *columns: Sequence[Handle]
    ) -> list[Handle]:
        """The same, for a function that makes the partitions of a Dask frame."""
        return self._tasks(_call, work, function, columns)

    def _tasks(
        self, call: Any, work: str, function: Any, columns: Sequence[Sequence[Handle]]
    ) -> list[Handle]:
        def argument(value: Any) -> Any:
            return value if isinstance(value, Delayed) else _Held(value)

        def key(name: str) -> str:
            return f"{name.lower().replace(' ', '_')}-{uuid.uuid4().hex}"

        # The function may hold a large model, so it is sent once and not with every task.
        (shared,) = self.keep([dask.delayed(_Held(function), name=key("function"))])
        task, calls = dask.delayed(call, name=call.__name__), zip(*columns, strict=True)
        return [task(shared, *map(argument, each), dask_key_name=key(work)) for each in calls]

    def keep(self, handles: list[Handle]) -> list[Handle]:
        return list(dask.persist(*handles, optimize_graph=False))

    def fetch(
        self, work: str, function: Callable[..., Any], *columns: Sequence[Handle]
    ) -> list[Any]:
        tasks = self.map(work, function, *columns)
        if self.client is None:
            return list(map(_opened, dask.compute(*tasks)))
        futures = self.client.compute(tasks, optimize_graph=False)
        keys, values = [future.key for future in futures], {}
        finished = distributed.as_completed(futures)
        del futures
        # One at a time: all at once, they might not fit in a worker's memory.
        with _explained():
            for future in progress.counted(work, finished, len(keys)):
                values[future.key] = _opened(future.result())
        return [values[key] for key in keys]

    def stream(self, work: str, tasks: list[Handle]) -> Iterator[Any]:
        """Their values, in order. Few are under way at a time, so that results do not pile up."""
        progress.begin(work, 0.0)
        ahead, begun = _AHEAD * max(sum(self.client.nthreads().values()), 1), 0
        futures: deque[Any] = deque()
        for done in range(len(tasks)):
            for k in range(begun, begun := min(done + ahead, len(tasks))):
                futures.append(self.client.compute(tasks[k], optimize_graph=False, priority=-k))
            with _explained():
                value = _opened(futures.popleft().result())
            yield value
            progress.begin(work, (done + 1) / len(tasks))

    def table(self, work: str, answers: list[Handle], report: Report | None = None) -> Any:
        """It is computed when it is used, so there are no counts to report."""
        answers = self.keep(answers[:1]) + answers[1:]
        (meta,) = self.fetch(work, lambda answer: _pandas(answer).iloc[:0], answers[:1])
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_delayed(self.partitions(work, _pandas, answers), meta=meta)

    def require_room(self, rows: Array, cause: str, cure: str) -> None:
        workers = self.client.scheduler_info(n_workers=-1)["workers"] if self.client else {}
        for worker in workers.values():
            needed = _IDLE + _ROW * rows.max() * worker["nthreads"]
            if 0 < (worker["memory_limit"] or 0) < needed:
                raise InputError(
                    f"{cause} would put {rows.max():,.0f} rows on one worker, which then needs "
                    f"about {needed / 1e9:.2g} GB and has {worker['memory_limit'] / 1e9:.2g}; "
                    f"give the workers more memory, or {cure}"
                )


def _pandas(answer: Answer) -> Any:
    """With Arrow's types, which are the same whatever a partition holds."""
    return uncoded(answer.table).to_pandas(use_pyarrow_extension_array=True)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except distributed.KilledWorker:
        raise InputError(
            "worker after worker died on the same task, most likely for want of memory; give them "
            "more, or unpack any large compressed file so that it can be read in blocks"
        ) from None
    except distributed.client.FutureCancelledError as error:
        raise InputError(f"the cluster gave up the work ({error.reason})") from None
