"""The particle filter on a GPU, with a thread for each particle.

The model's traced functions and the normal numbers are the CPU's. Sums and resampling are the array
library's, since on a card they are parallel scans and not loops.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bourn.core.arrays import Array
from bourn.core.cards import Card
from bourn.core.errors import InputError
from bourn.core.jit import inline
from bourn.core.jit.elementary import normal_thread
from bourn.nonlinear.functions.compiling import Function
from bourn.nonlinear.functions.tracing import NORMAL
from bourn.nonlinear.methods import Particles
from bourn.nonlinear.particles.cloud import Cloud
from bourn.nonlinear.particles.general import General


@functools.lru_cache(maxsize=64)
def _thread(source: str) -> Any:
    names: dict[str, Any] = {"math": math, "np": np, "exp": math.exp, "log": math.log}
    exec(source, names)
    traced = inline(names["traced"])

    @inline
    def thread(
        k: int, constants: Array, points: Array, noise: Array, given: Array, out: Array
    ) -> None:
        traced(1, constants, points[k], noise[k], given, out[k])

    return thread


class CardCloud(Cloud):
    """The bootstrap filter of a `General` sampler."""

    sampler: General

    def __init__(
        self, card: Card, sampler: Any, method: Particles, rng: np.random.Generator
    ) -> None:
        if (
            not isinstance(sampler, General)
            or method.guided
            or method.resampling not in ("systematic", "stratified")
        ):
            raise InputError(
                "on a GPU, particles need no guide, and systematic or stratified resampling"
            )
        self.card, self.sampler, self.method, self.rng = card, sampler, method, rng
        self.states, self._log_weights = (
            card.xp.zeros((method.count, sampler.n)),
            card.xp.zeros(method.count),
        )
        self._shift, self.effective_size = math.log(method.count), float(method.count)
        self.log_likelihood, self.collapse = 0.0, None

    def _noise(self, function: Function) -> Any:
        card, count, width = self.card, self.method.count, max(len(function.draws), 1)
        normals, key = (
            card.xp.empty((2, (count * width + 1) // 2)),
            self.rng.integers(2**64, size=1, dtype=np.uint64),
        )
        card.launch(normal_thread, normals.shape[1], None, card.put(key), normals)
        noise = normals.reshape(-1)[: count * width].reshape(count, width)
        for k, draw in enumerate(function.draws):
            if draw != NORMAL:
                noise[:, k] = card.put(draw.sample(self.rng, count))
        return noise

    def _run(self, name: str, points: Any, where: Callable[[], str]) -> Any:
        card, sampler = self.card, self.sampler
        function, given = sampler.functions[name], sampler.given(name)
        if not isinstance(function, Function) or function.written is None:
            raise InputError(f"{name} cannot be traced, so it cannot run on a GPU")
        (source, constants), out = (
            function.written,
            card.xp.empty((len(points), function.signature.size)),
        )
        noise = self._noise(function) if function.draws else points
        card.launch(
            _thread(source),
            len(points),
            None,
            card.put(np.array(constants, float)),
            points,
            noise,
            card.put(given),
            out,
        )
        wild = ~(out < math.inf) if name == "log_density" else ~card.xp.isfinite(out)
        if bool(wild.any()):
            state = card.fetch(points[int(wild.any(axis=1).argmax())])
            function.blame(where(), points=state, noise=np.empty(0), given=given)
        return out

    def advance(self, row: int, step: int, where: Callable[[], str]) -> None:
        xp, count, sampler = self.card.xp, self.method.count, self.sampler
        sampler.load(row, step, where)
        if self.effective_size < self.method.share * count:
            reached = xp.cumsum(self.weights)
            offsets = self.card.put(
                self.rng.random(count if self.method.resampling == "stratified" else 1)
            )
            places = (xp.arange(count) + offsets) * (float(reached[-1]) / count * (1 - 2.0**-50))
            self.states = self.states[xp.searchsorted(reached, places, side="right")]
            self._log_weights, self._shift = xp.zeros(count), math.log(count)
        self.states = self._run("transition" if step else "initial", self.states, where)
        gains = self._run("log_density", self.states, where).reshape(-1) if sampler.seen else 0.0
        self._log_weights = self._log_weights + (gains - self._shift)
        if (most := float(self._log_weights.max())) == -math.inf:
            self.refuse(where)
        self.weights = xp.exp(self._log_weights - most)
        total = float(self.weights.sum())
        self._shift, self.effective_size = (
            most + math.log(total),
            total**2 / float((self.weights**2).sum()),
        )
        self.log_likelihood += self._shift
        self.check(self.effective_size, where)

    def moments(self, states: Any, weights: Any, mean: Array, cov: Array) -> None:
        xp, shares, apart = self.card.xp, weights / weights.sum(), states + 0.0
        for i in np.flatnonzero(periods := self.sampler.periods).tolist():
            angles = states[:, i] * (math.tau / periods[i])
            centre = math.atan2(float(shares @ xp.sin(angles)), float(shares @ xp.cos(angles)))
            apart[:, i] = states[:, i] - periods[i] * xp.floor((angles - centre) / math.tau + 0.5)
        centre = shares @ apart
        apart = apart - centre
        found = self.card.fetch((apart.T * shares) @ apart)
        mean[:], cov[:] = self.card.fetch(centre), found / 2 + found.T / 2
