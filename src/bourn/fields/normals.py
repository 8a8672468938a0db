"""Draw the normals of an image on all the cores, to the same result however many there are."""

from collections.abc import Callable

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import spread

_BLOCK = 1 << 16  # numbers, which fit in a core's cache


def by_blocks(
    image: Array, rng: np.random.Generator, task: Callable[[Array, np.random.Generator], None]
) -> None:
    """Call `task` on each block of rows, with a generator of its own."""
    step = -(-_BLOCK // (4 * image.shape[1])) * 4
    if step >= len(image):
        task(image, rng)
        return
    seeds = rng.integers(1 << 63, size=(-(-len(image) // step), 2))

    def run(first: int, last: int) -> None:
        for k in range(first, last):
            task(image[k * step : (k + 1) * step], np.random.Generator(np.random.SFC64(seeds[k])))

    spread(run, np.full(len(seeds), 4 * step * image.shape[1]))


def add(image: Array, scale: float, rng: np.random.Generator) -> None:
    def task(block: Array, own: np.random.Generator) -> None:
        block += scale * own.standard_normal(block.shape)

    by_blocks(image, rng, task)
