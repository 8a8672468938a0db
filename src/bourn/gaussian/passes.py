"""Run the Kalman kernels on a problem: allocate, spread over the cores, and raise their faults."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.jit import Layout, spread
from bourn.gaussian.kernels.conditioning import CANCELLED
from bourn.gaussian.kernels.kalman import filter_series, smooth_series
from bourn.gaussian.kernels.plan import (
    BAD_COVARIANCE,
    CONTRADICTION,
    INFINITE,
    NOISELESS,
    OVERFLOW,
    UNIDENTIFIED,
    Output,
    Tape,
    kalman_layout,
    record_layout,
)
from bourn.gaussian.kernels.sampling import draw_posterior, draw_series
from bourn.gaussian.matrices import spread_channels
from bourn.gaussian.problem import Problem

FAULTS = {
    BAD_COVARIANCE: "observation_cov is not a finite, symmetric, positive semi-definite covariance "
    "at {}",
    CONTRADICTION: "the data are impossible under the model at {}: an observation without noise "
    "contradicts what is known exactly; give it a variance in observation_cov",
    OVERFLOW: "the numbers overflow at {}: a variance grows without bound across a gap, or the "
    "units are extreme; split the series there, give a proper initial law, or rescale the data",
    INFINITE: "y is infinite at {}; mark a missing value with NaN",
    NOISELESS: "observation_cov is singular at {}; modes are compared by their densities, so each "
    "needs some noise in every observed component",
    UNIDENTIFIED: "the data do not identify the state at {}, so it has no law to draw from; "
    "give more observations, or a proper initial law",
}
_NO_PLACES, NO_END = frozen(np.empty(0), np.int64), frozen(np.empty((0, 1, 1)))
_NEVER = np.iinfo(np.int64).max


def allocate(
    problem: Problem, *, moments: bool, effort: bool = False, innovations: bool = False
) -> Output:
    (n, m, c), series, rows = problem.sizes, len(problem.rows), problem.rows.total
    size = problem.model.n
    return Output(
        np.empty(series),
        np.zeros((series, 2), np.int64),
        np.empty((rows * moments, n, c)),
        (np.zeros if size > n else np.empty)((rows * moments, size, size)),
        np.empty((rows * effort, 2)),
        np.empty((rows * innovations, m, c + 1)),
    )


def new_tape(problem: Problem, length: int, places: Array = _NO_PLACES) -> Tape:
    n, _, c = problem.sizes
    return Tape(np.empty((length, record_layout(n, c).size)), np.empty((length, n, n)), places)


def costs(problem: Problem) -> Array:
    """About how much arithmetic each series takes."""
    n, m, _ = problem.sizes
    return problem.rows.lengths * (100.0 + (n + m) ** 3)


def drive(
    problem: Problem,
    layout: Layout,
    kernel: Callable[..., None],
    arguments: Callable[[Array], tuple[Any, ...]],
    chosen: Array | None = None,
) -> None:
    """Call `kernel` on shares of the series, with ``arguments(share)`` after its workspace."""
    series = np.arange(len(problem.rows)) if chosen is None else chosen

    def task(first: int, last: int) -> None:
        if last > first:
            kernel(layout, layout.allocate(), *arguments(series[first:last]))

    spread(task, costs(problem)[series])


def raise_faults(problem: Problem, out: Any, allowed: int = 0) -> None:
    if out.fault.any():
        for series in np.flatnonzero((out.fault[:, 0] != 0) & (out.fault[:, 0] != allowed)):
            fault, step = out.fault[series]
            where = problem.rows.where(problem.rows.starts[series] + step)
            raise InputError(FAULTS[fault].format(where))


def _filter(problem: Problem, out: Output) -> None:
    layout, inputs = kalman_layout(*problem.sizes, False), problem.for_kernels
    drive(problem, layout, filter_series, lambda share: (*inputs, out, share))


def log_likelihood(problem: Problem) -> Array:
    out = allocate(problem, moments=False)
    _filter(problem, out)
    raise_faults(problem, out, allowed=CONTRADICTION)
    return np.where(out.fault[:, 0] == CONTRADICTION, -np.inf, out.log_likelihood)


def run_filter(problem: Problem, out: Output | None = None) -> Output:
    out = out or allocate(problem, moments=True)
    _filter(problem, out)
    raise_faults(problem, out)
    return out


def run_smoother(
    problem: Problem,
    out: Output | None = None,
    chosen: Array | None = None,
    end: Array | None = None,
) -> Output:
    """Smooth the `chosen` series into `out`.

    `end` replaces the law of each series' last z, in the coordinates that `factored` gives.
    """
    out = out or allocate(problem, moments=True)
    inputs, lengths = problem.for_kernels, problem.rows.lengths
    # The first few steps are where a wide prior shrinks, which would cost a second pass.
    ending = (NO_END, min(problem.sizes[0], 4)) if end is None else (frozen(end), _NEVER)

    def arguments(share: Array) -> tuple[Any, ...]:
        return *inputs, out, share, new_tape(problem, lengths[share].max()), *ending

    drive(problem, kalman_layout(*problem.sizes, True), smooth_series, arguments, chosen)
    raise_faults(problem, out)
    return out


class Factored(NamedTuple):
    """Filtered states as mean + z U, for each channel. z has the independent variances D."""

    mean: Array  # (states, c, n)
    U: Array  # (states, n, n)
    D: Array  # (states, n)
    log_flat: Array  # (states, n); meaningful where D is infinite

    def take(self, index: Any) -> "Factored":
        return Factored(*(field[index] for field in self))

    def moments(self, matrix: Array) -> tuple[Array, Array]:
        """The mean and covariance of `matrix` times the state, with the channels interleaved."""
        loads, flat = self.U @ matrix.mT, np.isinf(self.D)[..., None]
        cov = loads.mT @ (np.where(flat, 0.0, self.D[..., None]) * loads)
        cov = cov / 2 + cov.mT / 2
        if flat.any():
            loads *= flat & (abs(loads) > CANCELLED * (abs(self.U) @ abs(matrix.mT)))
            unknown = loads.mT @ loads
            cov = np.where(unknown != 0, np.copysign(np.inf, unknown), cov)
        mean = (matrix @ self.mean.mT).reshape(len(cov), -1)
        return mean, spread_channels(cov, self.mean.shape[1])


def factored(problem: Problem, rows: Array) -> tuple[Factored, Array]:
    """The filtered states at `rows`, which must differ, and each series' log-likelihood."""
    places = np.full(problem.rows.total, -1)
    places[rows] = np.arange(len(rows))
    tape = new_tape(problem, len(rows), frozen(places, np.int64))
    out, inputs, (n, m, c) = allocate(problem, moments=False), problem.for_kernels, problem.sizes
    layout = kalman_layout(n, m, c, True)
    drive(problem, layout, smooth_series, lambda s: (*inputs, out, s, tape, NO_END, _NEVER))
    raise_faults(problem, out)
    fields = (record_layout(n, c).column(tape.records, name) for name in Factored._fields)
    return Factored(*fields), out.log_likelihood


def draw(problem: Problem, rng: np.random.Generator) -> tuple[Array, Array]:
    """States and observations for every row."""
    (n, m, c), inputs = problem.sizes, problem.for_kernels
    draws = rng.standard_normal((problem.rows.total, n + m, c))
    drive(problem, kalman_layout(n, m, c, False), draw_series, lambda s: (*inputs, s, draws))
    if not np.isfinite(draws).all():
        row = int(np.argwhere(~np.isfinite(draws))[0, 0])
        raise InputError(FAULTS[OVERFLOW].format(problem.rows.where(row)))
    return draws[:, :n].reshape(-1, n * c).copy(), draws[:, n:].reshape(-1, m * c).copy()


def draw_given(
    problem: Problem, draws: int, rng: np.random.Generator, ends: Array | None = None
) -> Array:
    """Paths (draws, rows, n) given the data.

    `ends` (series, draws, n) replaces the draws of each series' last z, as `factored` defines it.
    """
    (n, m, c), lengths = problem.sizes, problem.rows.lengths
    paths = rng.standard_normal((draws, problem.rows.total, n, c))
    last = np.empty((0, 1, n, c)) if ends is None else ends.reshape(len(ends), draws, n, c).copy()
    out, inputs = allocate(problem, moments=False), problem.for_kernels

    def arguments(share: Array) -> tuple[Any, ...]:
        return *inputs, out, share, new_tape(problem, lengths[share].max()), last, paths

    drive(problem, kalman_layout(n, m, c, True), draw_posterior, arguments)
    raise_faults(problem, out)
    return paths.reshape(draws, -1, n * c)
