"""The CPU driver: spreads independent items, such as the series of a batch, over the cores.

It uses plain threads, because kernels release the GIL. Numba's `parallel=True` would double the
time to compile, and its thread pools are not all safe to fork or to call from several threads.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
from numba.core import config

from bourn.core.arrays import Array

_WORTH_A_THREAD = 500_000  # arithmetic operations; about the cost of starting one, ten times over


def spread(task: Callable[[int, int], None], costs: Array) -> None:
    """Call ``task(first, last)`` on ranges of items that have about equal total cost."""
    threads = min(config.NUMBA_NUM_THREADS, len(costs))
    if threads > 1:
        spent = np.cumsum(costs)
        threads = min(threads, int(spent[-1] // _WORTH_A_THREAD))
    if threads <= 1:
        task(0, len(costs))
        return
    cuts = np.searchsorted(spent - costs / 2, np.arange(1, threads) * spent[-1] / threads)
    own, *others = pairwise([0, *cuts.tolist(), len(costs)])
    with ThreadPoolExecutor(len(others)) as pool:
        running = [pool.submit(task, *span) for span in others]
        task(*own)
        for future in running:
            future.result()
