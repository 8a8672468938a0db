"""The inner loops of the emission families. Lanes run across the states."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import entry
from bourn.core.jit.lanes import WIDTH, load, load_some, repeated, store, store_some

_BLOCK = 128  # rows whose sums stay in registers


@entry
def read_symbols(y: Array, symbols: int, index: Array) -> bool:
    """Each symbol as a row of a table whose last row is for NaN. Are they all known?"""
    wrong = False
    for t in range(len(y)):
        known = (y[t] >= 0) & (y[t] < symbols)
        index[t] = int(y[t]) if known else symbols
        wrong |= (y[t] == y[t]) & ((index[t] != y[t]) | (not known))
    return not wrong


@entry
def diagonal_logs(y: Array, means: Array, scales: Array, offsets: Array, out: Array) -> None:
    """The sum over observed d of ``offsets[d] - ((y[d] - means[d]) * scales[d]) ** 2``.

    Those three are (components, states), in whole lanes; `offsets` ends with a row of its sums.
    """
    (size, width), states = means.shape, out.shape[1]
    for j in range(0, width, WIDTH):
        for t in range(len(y)):
            log, check = load(offsets, size * width + j), 0.0
            for d in range(size):
                z = (repeated(y, t * size + d) - load(means, d * width + j)) * load(
                    scales, d * width + j
                )
                log, check = log - z * z, check + y[t, d]
            if math.isnan(check):
                log = load(means, j) * 0.0
                for d in range(size):
                    if not math.isnan(y[t, d]):
                        at = d * width + j
                        z = (y[t, d] - load(means, at)) * load(scales, at)
                        log += load(offsets, at) - z * z
            store_some(out, t * states + j, states - j, log)


@entry
def diagonal_moments(y: Array, weights: Array, centres: Array, sums: Array) -> None:
    """Add to `sums` (3, components, states) the weighted powers 0 to 2 of ``y - centres``."""
    (size, width), states = centres.shape, weights.shape[1]
    for first in range(0, len(y), _BLOCK):
        for j in range(0, width, WIDTH):
            for d in range(size):
                at, plane = d * width + j, size * width
                centre = load(centres, at)
                count = linear = square = centre * 0.0
                for t in range(first, min(first + _BLOCK, len(y))):
                    if not math.isnan(y[t, d]):
                        weight = load_some(weights, t * states + j, states - j, 0.0)
                        error = repeated(y, t * size + d) - centre
                        weighted = weight * error
                        count, linear = count + weight, linear + weighted
                        square = square + weighted * error
                store(sums, at, load(sums, at) + count)
                store(sums, plane + at, load(sums, plane + at) + linear)
                store(sums, 2 * plane + at, load(sums, 2 * plane + at) + square)


@entry
def full_logs(
    y: Array, means: Array, whiteners: Array, offsets: Array, errors: Array, out: Array
) -> None:
    """``offsets - |W (y - means)| ** 2``, for lower triangles W. States are the last axis."""
    (size, width), states = means.shape, out.shape[1]
    for j in range(0, width, WIDTH):
        for t in range(len(y)):
            log = load(offsets, j)
            for d in range(size):
                error = repeated(y, t * size + d) - load(means, d * width + j)
                store(errors, d * WIDTH, error)
                z = error * load(whiteners, (d * size + d) * width + j)
                for e in range(d):
                    z += load(errors, e * WIDTH) * load(whiteners, (d * size + e) * width + j)
                log -= z * z
            store_some(out, t * states + j, states - j, log)


@entry
def full_moments(y: Array, weights: Array, centres: Array, errors: Array, sums: Array) -> None:
    """Add to the lower triangle of `sums` the weighted products of ``(y - centres, 1)``."""
    (size, width), states = centres.shape, weights.shape[1]
    for first in range(0, len(y), len(errors)):
        rows, stride = min(len(errors), len(y) - first), (size + 1) * WIDTH
        for j in range(0, width, WIDTH):
            for t in range(rows):
                for d in range(size):
                    error = repeated(y, (first + t) * size + d) - load(centres, d * width + j)
                    store(errors, t * stride + d * WIDTH, error)
            for t in range(rows):
                weight = load_some(weights, (first + t) * states + j, states - j, 0.0)
                for d in range(size + 1):
                    weighted = weight * load(errors, t * stride + d * WIDTH)
                    for e in range(d + 1):
                        at = (d * (size + 1) + e) * width + j
                        product = weighted * load(errors, t * stride + e * WIDTH)
                        store(sums, at, load(sums, at) + product)


@entry
def regress_on_past(coefficients: Array, states: Array, steps: Array, y: Array) -> None:
    """Add to each row of `y`, in order, what its state makes of the rows before it."""
    _, order, size, _ = coefficients.shape
    for t in range(len(y)):
        for lag in range(min(order, steps[t])):
            for d in range(size):
                for e in range(size):
                    y[t, d] += coefficients[states[t], lag, d, e] * y[t - 1 - lag, e]


@entry
def count_symbols(index: Array, weights: Array, counts: Array) -> None:
    for t in range(len(index)):
        for k in range(weights.shape[1]):
            counts[index[t], k] += weights[t, k]


@entry
def blend(logs: Array, log_weights: Array, peaks: Array) -> None:
    """Weigh `logs` (rows, states, components), and take off each state's largest, or 0."""
    for t in range(len(logs)):
        for k in range(logs.shape[1]):
            peak = -math.inf
            for c in range(logs.shape[2]):
                logs[t, k, c] += log_weights[k, c]
                peak = max(peak, logs[t, k, c])
            peaks[t, k] = peak if peak > -math.inf else 0.0
            for c in range(logs.shape[2]):
                logs[t, k, c] -= peaks[t, k]
