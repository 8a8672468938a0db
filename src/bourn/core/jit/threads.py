"""The CPU driver: spreads independent items, such as the series of a batch, over the cores.

It uses plain threads, because kernels release the GIL. Numba's `parallel=True` would double the
time to compile, and its thread pools are not all safe to fork or to call from several threads.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numba.core import config

from bourn.core.arrays import Array

T = TypeVar("T")

_WORTH_A_THREAD = 500_000  # arithmetic operations; about the cost of starting one, ten times over
_alone = ContextVar("alone", default=False)  # true on a thread whose siblings have the other cores


def shares(costs: Array) -> list[tuple[int, int]]:
    """A range of the items for each thread. They have about equal total cost, and none is empty."""
    threads = 1 if _alone.get() else min(config.NUMBA_NUM_THREADS, len(costs))
    if threads > 1:
        spent = np.cumsum(costs)
        threads = min(threads, int(spent[-1] // _WORTH_A_THREAD))
    if threads <= 1:
        return [(0, len(costs))]
    cuts = np.searchsorted(spent - costs / 2, np.arange(1, threads) * spent[-1] / threads)
    return list(pairwise(sorted({0, *cuts.tolist(), len(costs)})))


def side_by_side(task: Callable[..., None], calls: Sequence[tuple[Any, ...]]) -> None:
    """Call `task` with each of these arguments, each on a thread of its own."""
    if len(calls) == 1:
        task(*calls[0])
        return
    with ThreadPoolExecutor(len(calls) - 1) as pool:
        running = [pool.submit(task, *arguments) for arguments in calls[1:]]
        task(*calls[0])
        for future in running:
            future.result()


def spread(task: Callable[[int, int], None], costs: Array) -> None:
    """Call ``task(first, last)`` on the `shares` of the items."""
    side_by_side(task, shares(costs))


def in_order(task: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """`map` on all the cores. After an error or an interrupt, no further item is begun."""
    with ThreadPoolExecutor(
        config.NUMBA_NUM_THREADS, initializer=_alone.set, initargs=(True,)
    ) as pool:
        yield from pool.map(task, items)
