"""The particle filter, a step at a time."""

import math
from collections.abc import Callable
from typing import NoReturn, Protocol, TypeAlias

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError, warn
from bourn.core.jit import in_order
from bourn.core.jit.elementary import draw_normals
from bourn.nonlinear.kernels import cloud as kernels
from bourn.nonlinear.methods import Particles

_BLOCK = 1 << 14  # particles that share a source of noise, whatever the number of threads
_WORTH_THREADS = 8  # blocks
_COLLAPSED = 3.0  # effective particles


class Noise:
    """Random numbers. Normal ones come several times faster than from NumPy."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self._key = rng, rng.integers(2**64, size=1, dtype=np.uint64)
        self._buffers: dict[tuple[int, int], tuple[Array, Array]] = {}

    def normals(self, count: int, width: int) -> Array:
        """The next call overwrites them."""
        if (count, width) not in self._buffers:
            whole = np.empty(count * width + count * width % 2)
            self._buffers[count, width] = whole, whole[: count * width].reshape(count, width)
        whole, shaped = self._buffers[count, width]
        draw_normals(self._key, whole)
        return shaped


class Sampler(Protocol):
    """A model with the data of a call, for one thread at a time. States are (particles, n)."""

    n: int
    periods: Array  # of the states that the user sees
    observation_periods: Array

    def load(self, row: int, step: int, where: Callable[[], str]) -> None:
        """The others are then for this row. `where` describes it."""

    def move(self, parents: Array, noise: Noise, out: Array, gains: Array) -> None:
        """Draw the states, and set the log of the factor by which each one's weight grows."""

    def log_transitions(self, parents: Array, children: Array) -> Array: ...

    def observe(self, states: Array, noise: Noise) -> Array: ...


Samplers: TypeAlias = Callable[[], Sampler]


def resample(weights: Array, scheme: str, rng: np.random.Generator, parents: Array) -> None:
    """Fill in the `parents`, in order."""
    count = len(parents)
    if scheme in ("systematic", "stratified"):
        kernels.choose(weights, rng.random(count if scheme == "stratified" else 1), parents)
        return
    expected = weights * (count / weights.sum())
    sure = np.floor(expected).astype(int) * (scheme == "residual")
    if left := count - sure.sum():
        sure += rng.multinomial(left, (expected - sure) / (expected - sure).sum())
    parents[:] = np.repeat(np.arange(len(weights)), sure)


class Cloud:
    """After `advance`, its `states` and `weights` stand for the filtered law."""

    def __init__(self, samplers: Samplers, method: Particles, rng: np.random.Generator) -> None:
        count, self.method, self.rng = method.count, method, rng
        parts = [slice(first, first + _BLOCK) for first in range(0, count, _BLOCK)]
        noises = map(Noise, rng.spawn(len(parts)))
        self.blocks = [(part, samplers(), own) for part, own in zip(parts, noises, strict=True)]
        self.sampler = self.blocks[0][1]
        self.states, self._next, self._chosen = np.zeros((3, count, self.sampler.n))
        self.weights, self._log_weights, self._gains = np.zeros((3, count))
        self._columns = np.empty((len(self.sampler.periods), count))
        self.parents: Array | None = None  # of the latest step, if it resampled
        self._parents, self._shift = np.empty(count, np.int64), math.log(count)
        self.log_likelihood, self.effective_size = 0.0, float(count)
        self.collapse: str | None = None  # the first, in words

    def advance(self, row: int, step: int, where: Callable[[], str]) -> None:
        """An error in the model leaves the law as it was."""
        before, self.parents = self.states, None
        if self.effective_size < self.method.share * self.method.count:
            resample(self.weights, self.method.resampling, self.rng, self._parents)
            kernels.gather(self.states, self._parents, self._chosen)
            before, self.parents = self._chosen, self._parents

        def move(block: tuple[slice, Sampler, Noise]) -> None:
            part, sampler, noise = block
            sampler.load(row, step, where)
            sampler.move(before[part], noise, self._next[part], self._gains[part])

        threaded = len(self.blocks) >= _WORTH_THREADS
        for _ in (in_order if threaded else map)(move, self.blocks):
            pass
        earlier, shift = self._log_weights, self._shift
        if self.parents is not None:
            earlier, shift = earlier[:0], math.log(self.method.count)
        gain, size = kernels.reweigh(earlier, self._gains, shift, self.weights)
        if not gain > -math.inf:
            self.refuse(where)
        self.states, self._next = self._next, self.states
        self._log_weights, self._gains = self._gains, self._log_weights
        self._shift, self.effective_size = gain, size
        self.log_likelihood += gain
        self.check(size, where)

    def refuse(self, where: Callable[[], str]) -> NoReturn:
        raise InputError(
            f"the cloud has collapsed at {where()}: no particle could have given that "
            'observation; use more particles, method="guided", or a noise with wider tails'
        )

    def check(self, size: float, where: Callable[[], str]) -> None:
        if size < _COLLAPSED and 10 * size < self.method.count and self.collapse is None:
            self.collapse = f"{size:.1f} effective particles at {where()}"

    def moments(self, states: Array, weights: Array, mean: Array, cov: Array) -> None:
        kernels.moments(states, weights, self.sampler.periods, self._columns, mean, cov)


def report(collapses: list[str | None]) -> None:
    if first := next(filter(None, collapses), None):
        warn(
            f"the cloud has collapsed to {first}, so its answers there are not to be trusted; use "
            'more particles or method="guided", and check that the model allows those data'
        )
