"""The forward recursion of a hidden Markov model, in weights that may be faint.

The weights are left to shrink, and are scaled only when all are small, since a division at each
step would set the pace.
"""

import math

from bourn.core.arrays import Array
from bourn.core.jit import entry, inline, kernel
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
from bourn.discrete.kernels.plan import (
    Columns,
    Evidence,
    is_small,
    log_inflow,
    times_columns,
    times_lanes,
    times_panel,
)

PLAIN, PREDICTED, FORMER, WEIGHTS, ROWS = range(5)  # the rows of the workspace
_SMALL = 1e-60
_BLOCK = 256


@entry
def scale_evidence(logs: Array, peaks: Array, scaled: Array) -> None:
    """Fill in the other tables of an `Evidence`."""
    states = logs.shape[1]
    for t in range(len(logs)):
        top, j = load_some(logs, t * states, states, -math.inf), WIDTH
        while j < states:
            top, j = larger(top, load_some(logs, t * states + j, states - j, -math.inf)), j + WIDTH
        peak, j = largest(top), 0
        peak = peaks[t] = peak if peak > -math.inf else 0.0
        while j < states:
            log = load_some(logs, t * states + j, states - j, 0.0)
            store_some(scaled, t * states + j, states - j, log - peak)
            j += WIDTH
    for at in range(0, logs.size, WIDTH):
        store_some(
            scaled, at, logs.size - at, exp_lanes(load_some(scaled, at, logs.size - at, 0.0))
        )


@kernel
def _sprint(
    work: Array, dense: Array, evidence: Evidence, first: int, stop: int, tape: Array
) -> tuple[int, float]:
    """Steps of `forward`, up to one that needs care. Returns that, and the gain in log scale."""
    states, predicted, scale = evidence.logs.shape[1], load(work, PREDICTED * WIDTH), 0.0
    t = first
    while t < stop:
        row = evidence.which[t]
        weights = predicted * load_some(evidence.scaled, row * states, states, 0.0)
        following = times_lanes(weights, dense)
        if any_above(SURE, following) or not any_above(weights, _SMALL):
            break
        if len(tape):
            store_some(tape, t * states, states, weights)
        predicted, scale, t = following, scale + evidence.peaks[row], t + 1
    store(work, PREDICTED * WIDTH, predicted)
    return t, scale


@kernel
def _recover(work: Array, logs: Array, peak: float) -> None:
    """The weights of this step, with the faint ones that the plain product lost."""
    for i in range(len(logs)):
        weight = work[PLAIN, i]
        work[WEIGHTS, i] = weight if weight >= FLOOR else log_of(work[FORMER, i]) + (logs[i] - peak)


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
    scale, latest, t = 0.0, len(columns.values) - 1, first
    recovered = True
    while t < stop:
        if is_small(dense) and not recovered:
            t, gain = _sprint(work, dense, evidence, t, stop - 1, tape)
            scale += gain
        row, now = evidence.which[t], min(step + t - first, latest)
        scale += evidence.peaks[row]
        high, j = splat(0.0), 0
        while j < width:
            predicted = load(work, PREDICTED * width + j)
            weights = load_some(evidence.scaled, row * states + j, states - j, 0.0)
            weights *= larger(predicted, 0.0)
            store(work, j, weights)
            store(work, FORMER * width + j, predicted)
            if len(tape):
                store_some(tape, t * states + j, states - j, weights)
            high, j = larger(high, weights), j + WIDTH
        recovered = len(scales) > 0 or not any_above(high, _SMALL)
        if recovered:
            _recover(work, evidence.logs[row], evidence.peaks[row])
            scale += _rescale(work, states)
            if scale == -math.inf:
                return scale, t
        if len(dense):
            low, j = splat(1.0), 0
            while j < width:
                following = times_panel(work, 0, dense, (now * width + j) * rows, rows)
                store(work, PREDICTED * width + j, following)
                low, j = smaller(low, following), j + WIDTH
        else:
            low = times_columns(columns, now, work[PLAIN], work[PREDICTED])
        if any_above(SURE, low):
            if not recovered:
                _recover(work, evidence.logs[row], evidence.peaks[row])
            recovered = True
            for i in range(states):
                if work[PREDICTED, i] < SURE:
                    work[PREDICTED, i] = weight_of(log_inflow(columns, now, work[WEIGHTS], i))
        if recovered and len(tape):
            for i in range(states):
                tape[t, i] = work[WEIGHTS, i]
        if len(scales):
            scales[t] = scale
        t += 1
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
        for t in range(first, min(reached, len(scales))):
            scales[t] += log_likelihood[s]
        log_likelihood[s] += scale
        if reached < stop:
            impossible[s] = reached - starts[s]
        elif stop == starts[s + 1]:
            mass = 0.0
            for i in range(len(initial)):
                mass += work[PLAIN, i]
            log_likelihood[s] += math.log(mass)


@inline
def normalise(tape: Array, t: int) -> None:
    """Turn a row of weights into probabilities."""
    states = tape.shape[1]
    masses, j = splat(0.0), 0
    while j < states:
        masses += larger(load_some(tape, t * states + j, states - j, 0.0), 0.0)
        j += WIDTH
    mass, j = total(masses), 0
    while j < states:
        weights = larger(load_some(tape, t * states + j, states - j, 0.0), 0.0)
        store_some(tape, t * states + j, states - j, weights / mass)
        j += WIDTH


@entry
def normalise_run(tape: Array) -> None:
    for block in range(0, len(tape), _BLOCK):
        for offset in range(WIDTH):  # a row's lanes overlap the next rows, which would wait for it
            for t in range(block + offset, min(block + _BLOCK, len(tape)), WIDTH):
                normalise(tape, t)
