"""A `Bridge`'s live filter."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bourn.cm import mixture
from bourn.core.arrays import Array
from bourn.core.clock import Clock
from bourn.gaussian.passes import Factored
from bourn.gaussian.stream import Stream

if TYPE_CHECKING:
    from bourn.cm.bridge import Bridge


class BridgeStream(Stream):
    """A `Stream` that also has the probabilities. The candidates are scored only when asked for."""

    def __init__(self, model: "Bridge", lag: int = 0) -> None:
        super().__init__(model, lag, model._free, model.model)
        self._scored: tuple[int, Any] = -1, None
        if self._times is None:
            self._horizon = int(model.arrivals.max()) + 1

    def _set_clock(self, clock: Clock) -> None:
        super()._set_clock(clock)
        self._latest = float(self._clock.read("arrivals", self.model.arrivals).max())

    def _posterior(self) -> mixture.Posterior:
        if self._scored[0] != self.steps:
            self._require_a_state()
            work, last = self._work, self.steps - 1
            states = Factored(
                *(field[None] for field in (work.mean, work.U, work.D, work.D_log_flat))
            )
            now, began = (last, 0) if self._times is None else (self._times[0], self._began[0])
            queries = mixture.Queries(
                states, np.array([now]), np.array([began]), lambda _: f"step {last}"
            )
            problem = self._problem.replace(clock=self._clock if self._times else None)
            self._scored = self.steps, mixture.posterior(self.model, problem, queries)
        found: mixture.Posterior = self._scored[1]
        return found

    @property
    def mean(self) -> Array:
        return np.array(self._posterior().mean[0])

    @property
    def cov(self) -> Array:
        return np.array(self._posterior().cov[0])

    @property
    def log_likelihood(self) -> float:
        return super().log_likelihood + (float(self._posterior().log_ratio[0]) if self.steps else 0)

    @property
    def joint_probability(self) -> Array:
        return np.array(self._posterior().probability[0])

    @property
    def destination_probability(self) -> Array:
        return np.asarray(self.joint_probability.sum(axis=1))

    @property
    def arrival_probability(self) -> Array:
        return np.asarray(self.joint_probability.sum(axis=0))

    def _ending(self) -> Array:
        return self._posterior().ending()
