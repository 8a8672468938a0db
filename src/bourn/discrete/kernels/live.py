"""One step of the forward recursion, for a stream."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import entry
from bourn.discrete.kernels.forward import PREDICTED, forward, scale_evidence
from bourn.discrete.kernels.plan import Columns, Evidence


@entry
def update(
    work: Array,
    columns: Columns,
    dense: Array,
    evidence: Evidence,
    predicted: Array,
    ring: Array,
    weights: Array,
    scales: Array,
    step: int,
) -> float:
    """Returns the gain in log scale. Unless that is -inf, it renews `predicted` and `ring`."""
    scale_evidence(evidence.logs, evidence.peaks, evidence.scaled)
    for i in range(len(predicted)):
        work[PREDICTED, i] = predicted[i]
    first, stop = step - step, len(weights)  # not literals, for which Numba would compile again
    gain, _ = forward(work, columns, dense, evidence, first, stop, step, weights, scales)
    if gain > -math.inf:
        for i in range(len(predicted)):
            predicted[i], ring[step % len(ring), i] = work[PREDICTED, i], weights[0, i]
    return gain
