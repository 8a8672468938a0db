"""A hidden Markov model's filter, one observation at a time."""

import copy
import math
from typing import Any, Self

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.jit import specialise
from bourn.core.recipe import Recipe
from bourn.core.series import Rows
from bourn.discrete import naming, passes
from bourn.discrete.data import Data
from bourn.discrete.emissions.base import Seen
from bourn.discrete.emissions.categorical import Categorical
from bourn.discrete.kernels import forward, live
from bourn.discrete.kernels.plan import Evidence, aligned
from bourn.discrete.results import Probabilities

_MOST_LAG = 1_000_000
_ONE_ROW = Rows(frozen([0, 1], np.int64), "single")


class Stream:
    """Call `update` with each observation, and then read what `filter` gives for that step.

    Memory does not grow. A refused update changes nothing. It is for one thread at a time.
    """

    def __init__(self, model: Any, lag: int) -> None:
        """Call ``model.stream()``."""
        self.model, self.lag = model, checks.count("lag", lag, 0)
        if self.lag > _MOST_LAG:
            raise InputError(f"lag is {lag}; the limit is {_MOST_LAG:,}")
        chain, sensor = model.chain, model.sensor
        self.steps, self._scale = 0, 0.0
        self._predicted = chain.initial.copy()
        self._ring = passes.allocate(self.lag + 1, chain.states)
        self._ring[:] = chain.initial
        self._past = np.full((1, sensor.memory, sensor.size), np.nan)
        self._logs = np.zeros((1, chain.states // chain.shown, chain.shown))
        tables = self._logs.reshape(1, -1), np.zeros(1), aligned(1, chain.states)
        arguments = (
            *(aligned(forward.ROWS, chain.width), chain.columns, chain.dense),
            *(Evidence(np.zeros(1, np.int64), *tables), self._predicted, self._ring),
            *(np.zeros((1, chain.states)), passes.NO_SCALES),
        )
        self._arguments, self._advance = arguments, specialise(live.update, *arguments, 0)
        self._symbols = 0  # how many numbers need no reading
        if isinstance(sensor, Categorical) and not naming.spellings(sensor.symbols):
            self._symbols = len(sensor.logs) - 1

    def update(self, y: Any) -> Self:
        """Take the next observation, with NaN for what is missing. Returns the stream."""
        if self.steps == self.model.horizon:
            raise InputError(f"the model ends after {self.steps} steps")
        row = None
        if isinstance(y, int | np.integer) and 0 <= y < self._symbols:
            self._logs[0] = self.model.sensor.logs[int(y)]
        else:
            row = self._read(y)
        gain = self._advance(*self._arguments, self.steps)
        if gain == -math.inf:
            raise InputError(f"the observation at step {self.steps} is impossible under the model")
        if row is not None and self._past.size:
            self._past[0] = np.concatenate([row, self._past[0, :-1]])
        self.steps, self._scale = self.steps + 1, self._scale + gain
        return self

    def _read(self, y: Any) -> Array:
        sensor = self.model.sensor
        row = checks.numbers("y", naming.coded("y", y, sensor.symbols) if sensor.symbols else y)
        if row.size != sensor.size or row.ndim > 1:
            raise InputError(f"y has shape {row.shape}; an update takes shape ({sensor.size},)")
        row = frozen(row.reshape(1, -1))
        if not sensor.accepts(row):
            try:
                Data(sensor, row, _ONE_ROW).seen(0, 1)
            except InputError as error:
                raise InputError(str(error).replace("step 0", f"step {self.steps}")) from None
        sensor.fill_logs(Seen(row, self._past), self._logs[:, 0])
        self._logs[:, 1:] = self._logs[:, :1]
        return row

    def _weights(self) -> Array:
        return np.asarray(np.maximum(self._ring[(self.steps - 1) % len(self._ring)], 0.0))

    @property
    def probability(self) -> Array:
        """Of each state now. Before the first update it is that of the first state."""
        weights = self._weights()
        return np.asarray(self.model.chain.collapse(weights / weights.sum()))

    @property
    def log_likelihood(self) -> float:
        return self._scale + math.log(self._weights().sum()) if self.steps else 0.0

    @property
    def smoothed(self) -> Probabilities:
        """The latest ``lag + 1`` states, oldest first, given all the data so far."""
        if not self.steps:
            raise InputError("there is nothing to smooth before the first update")
        steps = np.arange(max(self.steps - len(self._ring), 0), self.steps)
        tape, chain = self._ring[steps % len(self._ring)], self.model.chain
        rows = Rows(frozen([0, len(steps)], np.int64), "single", steps)
        passes.smooth_weights(chain, tape, rows.starts, int(steps[0]))
        return Probabilities(chain.collapse(tape), rows=rows)

    @property
    def recipe(self) -> Recipe:
        state = self._predicted, self._ring, self._past
        own = {"steps": self.steps, "scale": self._scale, "state": copy.deepcopy(state)}
        return Recipe(resume, {"model": self.model, "lag": self.lag, **own})

    def copy(self) -> "Stream":
        """One that goes on separately from here."""
        return resume(**self.recipe.arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return resume, tuple(self.recipe.arguments.values())


def resume(model: Any, lag: int, steps: int, scale: float, state: tuple[Array, ...]) -> Stream:
    stream = Stream(model, lag)
    stream.steps, stream._scale = checks.count("steps", steps, 0), float(scale)
    for own, saved in zip((stream._predicted, stream._ring, stream._past), state, strict=True):
        own[...] = saved
    return stream
