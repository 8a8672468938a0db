"""Exact inference in a discrete network, in time that is linear in the length."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import spread
from bourn.discrete import passes
from bourn.discrete.kernels import circuit as kernels
from bourn.discrete.kernels.circuit import GIVES, Work
from bourn.networks.circuit import Circuit
from bourn.networks.evidence import Observed

_MOST_TAPE = 1 << 25  # numbers of messages; a longer series is worked twice, from checkpoints
_NOTHING = np.zeros((0, 0))


class Engine:
    """A circuit with values in its tables."""

    def __init__(self, circuit: Circuit, tables: list[Array]) -> None:
        self.circuit = circuit
        self.program, self._values = circuit.fill(tables)

    def workspace(self) -> Work:
        return self.circuit.workspace(self._values)

    def first_message(self, best: bool = False) -> Array:
        return np.full(self.circuit.interface, 0.0 if best else 1.0)

    def sweep(
        self,
        work: Work,
        evidence: Array,
        step: int,
        message: Array,
        *,
        best: bool = False,
        tape: Array = _NOTHING,
        marginals: Array = _NOTHING,
    ) -> tuple[float, int]:
        belief = np.empty(len(message) if len(marginals) else 0)
        return kernels.sweep(
            self.program, work, evidence, step, best, message, tape, marginals, belief
        )

    def _each(
        self, given: Observed, values: Array, task: Callable[[Work, int, slice], tuple[float, int]]
    ) -> passes.Outcome:
        """``task(work, series, rows)`` gives what `sweep` does."""
        out, starts = passes.outcome(given.rows, values), given.rows.starts.tolist()

        def share(first: int, last: int) -> None:
            work = self.workspace()
            for s in range(first, last):
                gain, reached = task(work, s, slice(starts[s], starts[s + 1]))
                out.log_likelihood[s] = gain + given.log_scale[s]
                if gain == -math.inf:
                    out.impossible[s] = reached

        spread(share, given.rows.lengths * self.circuit.cost * 4)
        return out

    def filter(self, given: Observed, *, keep: bool = True) -> passes.Outcome:
        marginals = np.empty(given.table.shape) if keep else _NOTHING

        def task(work: Work, _: int, rows: slice) -> tuple[float, int]:
            message = self.first_message()
            return self.sweep(work, given.table[rows], 0, message, marginals=marginals[rows])

        return self._each(given, marginals, task)

    def _rewind(
        self, work: Work, evidence: Array, best: bool
    ) -> tuple[float, int, Array, Iterator[tuple[slice, Array]]]:
        """`sweep`, the last message, and the tape of each run of steps, latest first."""
        steps, size, message = len(evidence), self.circuit.interface, self.first_message(best)
        length = min(steps, max(_MOST_TAPE // size, math.isqrt(steps)))
        tape, checkpoints, total = passes.allocate(length, size), [], 0.0
        for first in range(0, steps, length):
            checkpoints.append((slice(first, first + length), message.copy()))
            own = evidence[first : first + length]
            gain, reached = self.sweep(work, own, first, message, best=best, tape=tape)
            total += gain
            if gain == -math.inf:
                return gain, first + reached, message, iter(())

        def tapes() -> Iterator[tuple[slice, Array]]:
            yield checkpoints.pop()[0], tape
            for run, start in reversed(checkpoints):
                self.sweep(work, evidence[run], run.start, start, best=best, tape=tape)
                yield run, tape

        phases = self.circuit.phases
        if not best:
            np.maximum(message, 0.0, out=message)
        message[phases[min(steps, len(phases)) - 1, GIVES] :] = -np.inf if best else 0.0
        return total, steps, message, tapes()

    def smooth(self, given: Observed, *, count: bool = False) -> tuple[passes.Outcome, list[Array]]:
        """If `count`, also the expected number of times that each entry of each table is used."""
        marginals, size = np.empty(given.table.shape), len(self.circuit.places) * count
        counts: dict[int, tuple[int, Work, Array]] = {}

        def task(work: Work, series: int, rows: slice) -> tuple[float, int]:
            if id(work) not in counts:
                counts[id(work)] = series, work, np.zeros(size)
            evidence, out, own = given.table[rows], marginals[rows], counts[id(work)][2]
            gain, reached, belief, tapes = self._rewind(work, evidence, False)
            for run, tape in tapes:
                model = self.program, work, evidence[run], run.start
                kernels.sweep_back(*model, tape, belief, out[run], own)
            return gain, reached

        out = self._each(given, marginals, task).possible(given.rows)
        total = np.sum([own for _, _, own in sorted(counts.values(), key=lambda c: c[0])], axis=0)
        return out, self.circuit.gathered(total) if count else []

    def trace(self, given: Observed, draws: int, rng: np.random.Generator | None) -> passes.Outcome:
        """States (rows, draws, variables) drawn given the evidence; or with no `rng`, the best."""
        shape = given.rows.total, draws, len(self.circuit.bounds) - 1
        paths = passes.allocate(shape[0] * draws, shape[2], np.int64).reshape(shape)
        uniforms = np.zeros((0, 0, 0)) if rng is None else rng.random(shape)
        lasts = np.zeros(0) if rng is None else rng.random((len(given.rows), draws))

        def task(work: Work, series: int, rows: slice) -> tuple[float, int]:
            evidence, best = given.table[rows], rng is None
            gain, reached, message, tapes = self._rewind(work, evidence, best)
            if best or gain == -math.inf:
                entries = np.array([message.argmax()])
            else:
                sums = np.cumsum(message)
                entries = np.searchsorted(sums, lasts[series] * sums[-1], side="right")
            chosen = np.zeros(self.circuit.tensors, np.int64)
            for run, tape in tapes:
                model = self.program, work, evidence[run], run.start, best
                kernels.trace_back(
                    *model, tape, uniforms[rows][run], entries, chosen, paths[rows][run]
                )
            return gain, reached

        return self._each(given, paths, task).possible(given.rows)
