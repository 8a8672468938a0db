"""From a candidate's features to the parameters of its law: a linear map and one small layer."""

from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.routes.kernels.compare import FEATURES

# The outputs: log weights for the destination and for the route given it; the log of the pace and
# of its spread; the log of the path's spread; and the gains of the four terms of the deviation.
DESTINATION, ROUTE, PACE, PACE_SPREAD, PATH_SPREAD, GAINS = range(6)
OUTPUTS = GAINS + 4
_HIDDEN = 16


class Network(NamedTuple):
    linear: Array  # (outputs, features)
    inner: Array  # (hidden, features)
    outer: Array  # (outputs, hidden)

    @classmethod
    def before_learning(cls, rng: np.random.Generator | None = None) -> "Network":
        """A route is likelier the more it resembles the track, and a bridge if it lies ahead."""
        linear = np.zeros((OUTPUTS, len(FEATURES)), np.float32)
        for i, name in enumerate(FEATURES):
            if name.startswith(("off", "turn", "origins", "elapsed")):
                linear[:PACE, i] = -0.4
            elif name.startswith("free") and name.endswith("away"):
                linear[:PACE, i] = -0.5
        linear[:GAINS, FEATURES.index("free_bridge")] = -3.0, -3.0, 0.0, 1.0, 1.0
        shapes = {(_HIDDEN, len(FEATURES)): 0.15, (OUTPUTS, _HIDDEN): 0.02}
        layers = (
            rng.normal(0, sd, shape) if rng else np.zeros(shape) for shape, sd in shapes.items()
        )
        return cls(linear, *(layer.astype(np.float32) for layer in layers))

    @classmethod
    def average(cls, networks: list["Network"]) -> "Network":
        """The network whose outputs are the mean of theirs."""
        linear, inner, outer = zip(*networks, strict=True)
        return cls(np.mean(linear, axis=0), np.vstack(inner), np.hstack(outer) / len(networks))

    def __call__(self, features: Array) -> tuple[Array, Array]:
        """The outputs (outputs, queries, candidates), and the layer's own."""
        # A product for each query keeps BLAS on one thread, and each answer free of the rest.
        hidden = np.maximum(self.inner @ features.mT, 0)
        outputs = self.linear @ features.mT + self.outer @ hidden
        return np.ascontiguousarray(outputs.swapaxes(0, 1)), hidden

    def slopes(self, features: Array, hidden: Array, by_output: Array) -> "Network":
        pulls = np.ascontiguousarray(by_output.swapaxes(0, 1), np.float32)
        by_hidden = self.outer.T @ pulls * (hidden > 0)
        return Network(
            *(s.sum(axis=0) for s in (pulls @ features, by_hidden @ features, pulls @ hidden.mT))
        )
