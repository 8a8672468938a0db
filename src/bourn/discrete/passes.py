"""Run the kernels over a batch: the series are shared among threads, and read in pieces."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.jit import spread
from bourn.core.series import Rows
from bourn.discrete import laws
from bourn.discrete.chain import NO_COUNTS, Chain
from bourn.discrete.data import Data
from bourn.discrete.kernels import backward, forward, sampling, viterbi
from bourn.discrete.kernels.plan import Evidence, aligned

NO_TAPE, NO_SCALES = np.zeros((0, 0)), np.zeros(0)
MOST_NUMBERS = 1 << 32


class Outcome(NamedTuple):
    log_likelihood: Array  # of each series
    impossible: Array  # the step at which each series is, or -1
    values: Array  # an entry for each row

    def possible(self, rows: Rows) -> "Outcome":
        if self.impossible.max() >= 0:
            series = int(np.argmax(self.impossible >= 0))
            where = rows.where(rows.starts[series] + self.impossible[series])
            raise InputError(
                f"the evidence is impossible at {where}: given what came before, the model gives "
                "it probability 0"
            )
        return self


def outcome(rows: Rows, values: Array) -> Outcome:
    return Outcome(np.zeros(len(rows)), np.full(len(rows), -1), values)


def allocate(rows: int, columns: int, dtype: Any = np.float64) -> Array:
    if rows * columns > MOST_NUMBERS:
        raise InputError(
            f"the answer would take {rows:,} by {columns:,} numbers; ask for less at a time"
        )
    return np.empty((rows, columns), dtype)


def _pieces(
    chain: Chain, data: Data, first: int, last: int, *, scaled: bool = True
) -> Iterator[tuple[slice, slice, Evidence]]:
    """The rows of each piece of those series, the series that reach into it, and its evidence."""
    starts = data.rows.starts
    for begin, evidence in data.pieces(chain, int(starts[first]), int(starts[last]), scaled=scaled):
        end = begin + len(evidence.which)
        if last - first == 1:
            yield slice(begin, end), slice(first, last), evidence
        else:
            low, high = np.searchsorted(starts, (begin + 1, end)).tolist()
            yield slice(begin, end), slice(low - 1, high), evidence


def _share(task: Callable[[int, int], None], chain: Chain, data: Data) -> None:
    spread(task, data.rows.lengths * (chain.cost + data.emission.size * chain.shown // 4))


def weigh(
    chain: Chain,
    data: Data,
    *,
    keep: bool = True,
    scales: Array = NO_SCALES,
    then: Callable[[Array, Array, int], None] | None = None,
) -> Outcome:
    """The forward pass. If `keep`, its values are the weights of each step.

    ``then(weights, starts, share)`` is called on series as they are finished, while they are still
    in the cache; `share` tells the threads apart.
    """
    starts = data.rows.starts
    out = outcome(data.rows, allocate(data.rows.total, chain.states) if keep else NO_TAPE)
    model = chain.initial, chain.columns, chain.dense

    def task(first: int, last: int) -> None:
        work = aligned(forward.ROWS, chain.width)
        for rows, series, evidence in _pieces(chain, data, first, last):
            own = starts[series.start : series.stop + 1]
            totals = out.log_likelihood[series], out.impossible[series]
            kept = out.values[rows], scales[rows]
            forward.forward_run(work, *model, evidence, own - rows.start, *kept, *totals)
            finished = own if own[-1] == rows.stop else own[:-1]
            if then is not None and len(finished) > 1 and totals[1].max() < 0:
                then(out.values, finished, first)

    _share(task, chain, data)
    return out


def log_weights(chain: Chain, data: Data) -> Array:
    """The log density of each state together with the data so far."""
    scales = np.full(data.rows.total, -np.inf)
    logs = weigh(chain, data, scales=scales).values
    logs[scales == -np.inf] = 0.0
    with np.errstate(divide="ignore"):
        np.log(logs, out=logs, where=logs >= 0)
    return np.asarray(logs + scales[:, None])


def smooth_weights(
    chain: Chain, tape: Array, starts: Array, step: int = 0, counts: backward.Counts = NO_COUNTS
) -> None:
    work = backward.workspace(chain.width)
    model = chain.columns, chain.dense, chain.reverse
    backward.backward_run(work, *model, tape, starts, step, counts)


def filter(chain: Chain, data: Data) -> Outcome:
    def finish(tape: Array, starts: Array, _: int) -> None:
        forward.normalise_run(tape[starts[0] : starts[-1]])

    return weigh(chain, data, then=finish).possible(data.rows)


def smooth(chain: Chain, data: Data, lag: int | None = None) -> Outcome:
    def finish(tape: Array, starts: Array, _: int) -> None:
        if lag is None or lag + 1 >= np.diff(starts).max():
            smooth_weights(chain, tape, starts)
            return
        work, window = backward.workspace(chain.width), np.empty((lag + 1, chain.states))
        model = chain.columns, chain.dense, chain.reverse
        backward.lagged_run(work, *model, tape, starts, window, NO_COUNTS)

    return weigh(chain, data, then=finish).possible(data.rows)


def expect(chain: Chain, data: Data) -> tuple[Outcome, Array]:
    """`smooth`, and the expected number of each of the chain's moves."""
    counts: dict[int, backward.Counts] = {}

    def finish(tape: Array, starts: Array, share: int) -> None:
        if share not in counts:
            counts[share] = chain.new_counts()
        smooth_weights(chain, tape, starts, 0, counts[share])

    out = weigh(chain, data, then=finish).possible(data.rows)
    return out, np.sum([chain.expected_moves(counts[share]) for share in sorted(counts)], axis=0)


def decode(chain: Chain, data: Data) -> Outcome:
    """The most probable path of each series, and its joint log density with the data."""
    starts, kind = data.rows.starts, np.uint8 if chain.states <= 256 else np.int32
    pointers = allocate(data.rows.total, chain.width, kind)
    out = outcome(data.rows, np.empty(data.rows.total, np.int64))
    model = laws.log(chain.initial), chain.columns, chain.log_dense

    def task(first: int, last: int) -> None:
        work = aligned(viterbi.ROWS, chain.width)
        for rows, series, evidence in _pieces(chain, data, first, last, scaled=False):
            own = starts[series.start : series.stop + 1] - rows.start
            results = pointers, out.values, out.log_likelihood[series], out.impossible[series]
            viterbi.viterbi_run(work, *model, *evidence[:2], own, rows.start, *results)

    _share(task, chain, data)
    return out


def draw_back(
    chain: Chain, tape: Array, starts: Array, draws: int, rng: np.random.Generator
) -> Array:
    """Paths (draws, rows) given the data, from the forward weights."""
    paths = allocate(draws, len(tape), np.int64)
    uniforms, columns = rng.random(paths.shape), chain.columns

    def task(first: int, last: int) -> None:
        own = starts[first : last + 1]
        sampling.walk_back(columns, tape, own, uniforms, np.empty(chain.states), paths)

    spread(task, np.diff(starts) * (draws * (20 + len(chain.sources) // chain.states)))
    return paths


def draw(chain: Chain, rows: Rows, rng: np.random.Generator) -> Array:
    path = np.empty(rows.total, np.int64)
    exits = chain.transposed.columns
    sampling.walk(chain.initial, exits, rows.starts, rng.random(rows.total), path)
    return path
