"""The Kalman passes, on the lines that `linearise` writes as they go."""

from bourn.core.arrays import Array
from bourn.core.jit import Layout, bind, entry, inline
from bourn.gaussian.kernels.forward import start, take_step
from bourn.gaussian.kernels.kalman import backward, keep_step
from bourn.gaussian.kernels.plan import Data, Output, System, Tape
from bourn.nonlinear.kernels.linearise import linearise
from bourn.nonlinear.kernels.plan import Modes


@inline
def _from(line: System, row: int) -> System:
    return System(
        line.transition[row:],
        line.transition_cov[row:],
        line.transition_offset[row:],
        line.control,
        line.observation[row:],
        line.observation_cov[row:],
        line.observation_offset[row:],
        line.initial_mean,
        line.initial_cov,
    )


@entry
def run_series(
    layout: Layout,
    memory: Array,
    modes: Modes,
    lines: System,
    data: Data,
    out: Output,
    chosen: Array,
    tape: Tape | None,
    end: Array,
) -> None:
    """Filter, and with a tape smooth. It stops at a fault, so that its memory can be examined.

    If `lines` has more entries than there are rows, the lines of row r's series begin at entry r.
    """
    work = bind(layout, memory)
    for k in range(len(chosen)):
        series, slow = chosen[k], 0 if tape is None else min(len(work.D), 4)
        first, stop = data.starts[series], data.starts[series + 1]
        line = _from(lines, first if len(lines.observation) > len(data.y) else 0)
        while slow >= 0:
            start(work, line)
            out.log_likelihood[series] = 0.0
            for row in range(first, stop):
                step, log_density = row - first, 0.0
                fault = linearise(work, modes, 0, line, row, step)
                if fault == 0:
                    log_density, _, fault = take_step(
                        work, line, None, data, row, step, step >= slow
                    )
                if fault != 0:
                    out.fault[series, 0], out.fault[series, 1] = fault, step
                    return
                out.log_likelihood[series] += log_density
                keep_step(work, out, tape, row, step, False, step < slow)
            spoilt = -1 if tape is None else backward(work, data, out, tape, series, end, slow)
            slow = 2 * spoilt + 2 if spoilt >= 0 else -1


@entry
def linearise_live(layout: Layout, memory: Array, modes: Modes, line: System) -> int:
    """For the next update of the live filter in `memory`."""
    work = bind(layout, memory)
    if work.count[0] == 0.0:
        start(work, line)
    return linearise(work, modes, 0, line, 1, int(work.count[0]))
