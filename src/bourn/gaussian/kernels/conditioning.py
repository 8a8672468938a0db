"""Gaussian conditioning in factored form: the one step behind every Gaussian answer.

Each row of ``work.array`` is an independent source of randomness, with its variance in
``work.weights``, and each column is a variable: ``work.means`` plus its loadings on the sources.
The leading columns are the *pivots*, and the first ``work.observed`` of them have been seen.
Triangularising replaces the sources by the pivots' own innovations, whose variances go to
``work.pivots`` and whose loadings go to ``work.coefficients``. The array keeps what they leave
unexplained. Nothing is inverted, and no variance is the result of a subtraction.

A *flat* source has weight infinity: its variance is the limit of K exp(log_flat) for large K.
Several *channels*, such as the axes of a motion model, may share one array, each with its own mean.
"""

import math

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import UNDERFLOW, Workspace, combine, fill, inline, kernel

LOG_2PI = math.log(2.0 * math.pi)
CANCELLED = 2.0**-40  # a sum this much smaller than its terms is zero, spoilt by rounding
_AGREEMENT = 2.0**-30  # exact observations may differ by this fraction from their prediction
_INHERITED = 2.0**-10  # of an innovation's terms, for the rounding that it passes on


def conditioning_fields(
    sources: int, observed: int, pivots: int, columns: int, channels: int
) -> dict[str, Array]:
    """The part of a layout that this module works on."""
    width = columns if columns <= 2 else -(-columns // 4) * 4  # whole vectors are faster
    width += 4 * (width % 8 == 4 and width > 12)
    width += 8 * (width % 32 == 0)  # for the cache's sake, as in `matrix`
    return {
        "array": np.zeros((sources, width)),
        "terms": np.zeros((sources, width)),  # the size of what was summed into each entry
        "weights": np.zeros(sources),
        "log_flat": np.zeros(sources),
        "coefficients": np.zeros((pivots, width)),
        "pivots": np.zeros(pivots),
        "pivot_log_flat": np.zeros(pivots),
        "skip": np.zeros(pivots),  # 1 where an observation is missing
        "means": np.zeros((channels, width)),
        "mean_terms": np.zeros((channels, width)),
        "observed": np.zeros((observed, channels)),
        "innovations": np.zeros((observed, channels)),
    }


@inline
def clean(value: float, terms: float) -> float:
    return value if abs(value) >= CANCELLED * terms else 0.0


@kernel
def triangularise_carefully(work: Workspace) -> None:
    """`sweep` for flat sources and exact observations, where a zero must stay a zero.

    Square-root-free Givens rotations (Gentleman, 1973) use up one source for each pivot, so the
    rank is never overstated, and entries that cancel against ``work.terms`` are cleared.
    """
    array, weights = work.array, work.weights
    sources, width = array.shape
    for k in range(sources):
        for j in range(width):
            array[k, j] = clean(array[k, j], work.terms[k, j])
    for i in range(len(work.pivots)):
        fill(work.coefficients[i], 0.0)
        work.pivots[i] = 0.0
        first = _heaviest(work, i)
        if first < 0 or work.skip[i] != 0.0:
            continue
        load = array[first, i]
        work.pivots[i] = weights[first] * load * load
        if weights[first] == math.inf:
            work.pivots[i] = math.inf
            work.pivot_log_flat[i] = work.log_flat[first] + 2.0 * math.log(abs(load))
        for j in range(width):
            work.coefficients[i, j] = array[first, j] / load
        weights[first] = 0.0
        fill(array[first], 0.0)
        for k in range(sources):
            if weights[k] != 0.0 and array[k, i] != 0.0:
                _rotate(work, k, i)


@inline
def _heaviest(work: Workspace, i: int) -> int:
    """The source that gives column i most of its variance, or -1 if it has none."""
    best, most, flat = -1, UNDERFLOW, False
    for k in range(len(work.weights)):
        load = abs(work.array[k, i])
        if work.weights[k] == math.inf:
            if load != 0.0 and (not flat or load > most):
                best, most, flat = k, load, True
        elif not flat and abs(work.weights[k]) * load * load > most:
            best, most = k, abs(work.weights[k]) * load * load
    return best


@inline
def _rotate(work: Workspace, k: int, i: int) -> None:
    """Move what source k contributes to column i into pivot i."""
    load, weight, pivot = work.array[k, i], work.weights[k], work.pivots[i]
    if pivot != math.inf:
        work.pivots[i] = pivot + weight * load * load
        keep, take = pivot / work.pivots[i], weight * load / work.pivots[i]
        work.weights[k] = weight * keep
    elif weight != math.inf:
        keep, take = 1.0, 0.0
    else:  # the same rotation between two flat sources, in logarithms
        old, new = work.pivot_log_flat[i], work.log_flat[k] + 2.0 * math.log(abs(load))
        total = max(old, new) + math.log1p(math.exp(-abs(old - new)))
        keep, take = math.exp(old - total), math.exp(new - total) / load
        work.pivot_log_flat[i] = total
        work.log_flat[k] += old - total
    row, terms, slopes = work.array[k], work.terms[k], work.coefficients[i]
    for j in range(len(row)):
        entry, slope = row[j], slopes[j]
        terms[j] += abs(load * slope)
        row[j] = clean(entry - load * slope, terms[j])
        slopes[j] = clean(keep * slope + take * entry, abs(take * entry))
    slopes[i] = 1.0


@inline
def observe(work: Workspace) -> tuple[float, float]:
    """After triangularising, move the means to agree with ``work.observed``.

    Returns the log density of what was seen, and the sum of its squared standardised innovations.
    """
    count, channels = work.observed.shape
    surprise, log_volume, volume = 0.0, 0.0, 1.0
    for i in range(count):
        if work.skip[i] != 0.0:
            continue
        pivot, square = work.pivots[i], 0.0
        for a in range(channels):
            innovation = work.observed[i, a] - work.means[a, i]
            work.innovations[i, a] = innovation
            combine(work.means[a], innovation, work.coefficients[i], work.means[a])
            square += innovation * innovation
        if 1e-30 < abs(pivot) < 1e30 and count <= 8:  # one logarithm serves them all
            volume *= abs(pivot)
        elif pivot == math.inf:
            log_volume += work.pivot_log_flat[i]
        elif pivot != 0.0:
            log_volume += math.log(abs(pivot))
        else:
            continue
        surprise += square / pivot
        log_volume += LOG_2PI
    return -0.5 * (surprise + channels * (log_volume + math.log(volume))), surprise


@kernel
def is_consistent(work: Workspace) -> bool:
    """After a careful `observe`: does each observation with no variance match its prediction?

    Needs ``work.mean_terms``, and clears the means that cancelled.
    """
    count, channels = work.observed.shape
    consistent = True
    for a in range(channels):
        terms = work.mean_terms[a]
        for i in range(count):
            if work.skip[i] != 0.0:
                continue
            innovation = abs(work.innovations[i, a])
            if work.pivots[i] == 0.0:
                consistent &= innovation <= _AGREEMENT * (terms[i] + abs(work.observed[i, a]))
            innovation += _INHERITED * terms[i]
            for j in range(len(terms)):
                terms[j] += innovation * abs(work.coefficients[i, j])
        for j in range(len(terms)):
            work.means[a, j] = clean(work.means[a, j], terms[j] / 256.0)
    return consistent
