"""What one thread of a GPU does: series k of the batch, with the recursions of the CPU."""

from bourn.core.arrays import Array
from bourn.core.jit import inline
from bourn.discrete.kernels.backward import Counts, backward
from bourn.discrete.kernels.densities import diagonal_logs
from bourn.discrete.kernels.forward import forward_run, normalise_run, scale_evidence
from bourn.discrete.kernels.plan import Columns, Evidence
from bourn.discrete.kernels.viterbi import viterbi_run


@inline
def _clear(work: Array) -> None:
    for i in range(len(work)):
        for j in range(work.shape[1]):
            work[i, j] = 0.0


@inline
def normal_logs(k: int, y: Array, means: Array, scales: Array, offsets: Array, out: Array) -> None:
    """Of row k."""
    diagonal_logs(y[k : k + 1], means, scales, offsets, out[k : k + 1])


@inline
def weigh(
    k: int,
    starts: Array,
    steps: Array,
    spans: Array,
    logs: Array,
    works: Array,
    total: Array,
    impossible: Array,
    columns: Columns,
    initial: Array,
    dense: Array,
    reverse: Array,
    counts: Counts,
    scales: Array,
    peaks: Array,
    scaled: Array,
    out: Array,
    smooth: int,
) -> None:
    """`steps` counts from 0, and a span is 0 and a length. `out` may have no rows."""
    first, stop, work = starts[k], starts[k + 1], works[k]
    evidence = Evidence(
        steps[: stop - first], logs[first:stop], peaks[first:stop], scaled[first:stop]
    )
    scale_evidence(evidence.logs, evidence.peaks, evidence.scaled)
    _clear(work)
    tape, ends = out[first:stop], spans[k]
    forward_run(
        work, initial, columns, dense, evidence, ends, tape, scales, total[k:], impossible[k:]
    )
    if impossible[k] < 0 and smooth:
        _clear(work)
        backward(work, columns, dense, reverse, out, first, stop, first - first, counts)
    elif impossible[k] < 0:
        normalise_run(tape)


@inline
def decode(
    k: int,
    starts: Array,
    steps: Array,
    spans: Array,
    logs: Array,
    works: Array,
    total: Array,
    impossible: Array,
    columns: Columns,
    log_initial: Array,
    dense: Array,
    pointers: Array,
    path: Array,
) -> None:
    first, stop, work = starts[k], starts[k + 1], works[k]
    _clear(work)
    own, ends = steps[: stop - first], spans[k]
    viterbi_run(
        work,
        log_initial,
        columns,
        dense,
        own,
        logs[first:stop],
        ends,
        first,
        pointers,
        path,
        total[k:],
        impossible[k:],
    )
