"""The forward recursion of a hidden Markov model, in weights that may be faint.

The weights are left to shrink, and are scaled only when all are small, since a division at each
step would set the pace.
"""

import math

from bourn.core.arrays import Array
from bourn.core.jit import entry, kernel
from bourn.core.jit.lanes import (
    WIDTH,
    any_above,
    larger,
    largest,
    load,
    load_some,
    smaller,
    splat,
    store,
    store_some,
    total,
)
from bourn.discrete.kernels.faint import FLOOR, SURE, exp_lanes, log_of, weight_of
from bourn.discrete.kernels.plan import Columns, Evidence, log_inflow, times_columns, times_panel

PLAIN, PREDICTED, WEIGHTS, FOLLOWING, ROWS = range(5)  # the rows of the workspace
_SMALL = 1e-30


@entry
def scale_evidence(logs: Array, peaks: Array, scaled: Array) -> None:
    """Fill in the other tables of an `Evidence`."""
    states, width = logs.shape[1], scaled.shape[1]
    for t in range(len(logs)):
        top = splat(-math.inf)
        for j in range(0, width, WIDTH):
            top = larger(top, load_some(logs, t * states + j, states - j, -math.inf))
        peak = largest(top)
        peaks[t] = peak if peak > -math.inf else 0.0
    for j in range(0, width, WIDTH):
        for t in range(len(logs)):
            log = load_some(logs, t * states + j, states - j, -math.inf)
            store(scaled, t * width + j, exp_lanes(log - peaks[t]))


@kernel
def _recover(work: Array, logs: Array, peak: float) -> None:
    """The weights of this step, with the faint ones that the plain product lost."""
    for i in range(len(logs)):
        weight = work[PLAIN, i]
        work[WEIGHTS, i] = (
            weight if weight >= FLOOR else log_of(work[PREDICTED, i]) + (logs[i] - peak)
        )


@kernel
def _rescale(work: Array, states: int) -> float:
    """Divide the weights by the largest, and return its logarithm."""
    top = -math.inf
    for i in range(states):
        top = max(top, work[WEIGHTS, i])
    log_top = log_of(top)
    for i in range(states):
        weight = work[WEIGHTS, i]
        weight = weight / top if weight > 0 else weight_of(weight - log_top)
        work[WEIGHTS, i], work[PLAIN, i] = weight, max(weight, 0.0)
    return log_top


@kernel
def forward(
    work: Array,
    columns: Columns,
    dense: Array,
    evidence: Evidence,
    first: int,
    stop: int,
    step: int,
    tape: Array,
    scales: Array,
) -> tuple[float, int]:
    """Take in entries `first` to `stop` of the evidence, the first of which is at `step`.

    It goes on from the prediction in `work`, and leaves the next one there. `dense` holds the
    matrix as panels, or is empty. Unless they are empty, `tape` gets each step's weights and
    `scales` the logarithm of what they have been divided by. Returns that logarithm for the last
    step, and the entry that it stopped at: one before `stop` is impossible.
    """
    states, width, rows = evidence.logs.shape[1], work.shape[1], dense.shape[2]
    scale, latest = 0.0, len(columns.values) - 1
    for t in range(first, stop):
        row, now = evidence.which[t], min(step + t - first, latest)
        scale += evidence.peaks[row]
        high, j = splat(0.0), 0
        while j < width:
            weights = larger(load(work, PREDICTED * width + j), 0.0)
            weights = weights * load(evidence.scaled, row * width + j)
            store(work, j, weights)
            if len(tape):
                store_some(tape, t * states + j, states - j, weights)
            high, j = larger(high, weights), j + WIDTH
        recovered = not any_above(high, _SMALL)
        if recovered:
            _recover(work, evidence.logs[row], evidence.peaks[row])
            scale += _rescale(work, states)
            if scale == -math.inf:
                return scale, t
        if len(dense):
            low, j = splat(1.0), 0
            while j < width:
                following = times_panel(work, 0, dense, (now * width + j) * rows, rows)
                store(work, FOLLOWING * width + j, following)
                low, j = smaller(low, following), j + WIDTH
        else:
            low = times_columns(columns, now, work[PLAIN], work[FOLLOWING])
        if any_above(SURE, low):
            if not recovered:
                _recover(work, evidence.logs[row], evidence.peaks[row])
            recovered = True
            for i in range(states):
                if work[FOLLOWING, i] < SURE:
                    work[FOLLOWING, i] = weight_of(log_inflow(columns, now, work[WEIGHTS], i))
        j = 0
        while j < width:
            store(work, PREDICTED * width + j, load(work, FOLLOWING * width + j))
            if recovered and len(tape):
                store_some(tape, t * states + j, states - j, load(work, WEIGHTS * width + j))
            j += WIDTH
        if len(scales):
            scales[t] = scale
    return scale, stop


@entry
def forward_run(
    work: Array,
    initial: Array,
    columns: Columns,
    dense: Array,
    evidence: Evidence,
    starts: Array,
    tape: Array,
    scales: Array,
    log_likelihood: Array,
    impossible: Array,
) -> None:
    """`forward` on each series that has rows in the evidence, from whose first `starts` counts.

    `log_likelihood` gathers each series' total, and `impossible` gets the step at which it fails.
    """
    for s in range(len(starts) - 1):
        first, stop = max(starts[s], 0), min(starts[s + 1], len(evidence.which))
        if log_likelihood[s] == -math.inf:
            continue
        if first == starts[s]:
            for i in range(len(initial)):
                work[PREDICTED, i] = initial[i]
        step = first - starts[s]
        scale, reached = forward(work, columns, dense, evidence, first, stop, step, tape, scales)
        log_likelihood[s] += scale
        if reached < stop:
            impossible[s] = reached - starts[s]
        elif stop == starts[s + 1]:
            mass = 0.0
            for i in range(len(initial)):
                mass += work[PLAIN, i]
            log_likelihood[s] += math.log(mass)


@kernel
def normalise(tape: Array, first: int, stop: int) -> None:
    """Turn those rows of weights into probabilities."""
    states = tape.shape[1]
    for t in range(first, stop):
        mass = 0.0
        if states < WIDTH:  # lanes would wait for the store to the row before, which they overlap
            for i in range(states):
                mass += max(tape[t, i], 0.0)
            for i in range(states):
                tape[t, i] = max(tape[t, i], 0.0) / mass
            continue
        masses = splat(0.0)
        for j in range(0, states, WIDTH):
            masses += larger(load_some(tape, t * states + j, states - j, 0.0), 0.0)
        mass = total(masses)
        for j in range(0, states, WIDTH):
            weights = larger(load_some(tape, t * states + j, states - j, 0.0), 0.0)
            store_some(tape, t * states + j, states - j, weights / mass)


@entry
def normalise_run(tape: Array) -> None:
    normalise(tape, 0, len(tape))
