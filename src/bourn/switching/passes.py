"""Run the switching kernels on a problem."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.gaussian import passes
from bourn.gaussian.kernels.plan import BAD_COVARIANCE
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem
from bourn.switching.kernels.imm import filter_series
from bourn.switching.kernels.plan import Chain, Output, switching_layout

_FAULTS = passes.FAULTS | {
    BAD_COVARIANCE: "observation_cov is not a finite, symmetric, positive definite covariance at {}"
}


@dataclass(frozen=True, eq=False)
class Switched:
    """Modes, and the data of one call. `problem` holds the data, and its channels are used."""

    problem: Problem
    modes: tuple[Matrices, ...]
    initial: Array
    transitions: Array  # (kinds, K, K)
    kinds: Array | None = None  # these two as in Chain
    negligible: float = -60.0

    @property
    def chain(self) -> Chain:
        with np.errstate(divide="ignore"):
            logs = frozen(np.log(self.initial)), frozen(np.log(self.transitions))
        kinds = frozen([] if self.kinds is None else self.kinds, np.int64)
        return Chain(logs[0], frozen(self.transitions), logs[1], kinds, self.negligible)

    def with_rows(self, at: Array, asked: Any) -> tuple["Switched", Array]:
        """As `Problem.with_rows`. A new row has the mode of the old one after it."""
        wider, places = self.problem.with_rows(at, asked)
        is_old = np.ones(wider.rows.total, bool)
        is_old[places] = False
        kinds = np.zeros(len(is_old), np.int64)
        if self.kinds is not None:
            kinds[1:] = np.append(self.kinds, 0)[np.cumsum(is_old)[:-1]]
        kinds[1:][~is_old[:-1]] = len(self.transitions)
        stack = np.concatenate([self.transitions, np.eye(len(self.modes))[None]])
        return dataclasses.replace(self, problem=wider, transitions=stack, kinds=kinds), places


def run(
    switched: Switched,
    *,
    smooth: bool = False,
    moments: bool = False,
    modes: bool = False,
    densities: bool = False,
) -> Output:
    """Filter or smooth. The flags choose among the fields of `Output`."""
    problem, K = switched.problem, len(switched.modes)
    (n, m, c), rows = problem.sizes, problem.rows
    out = Output(
        np.empty(len(rows)),
        np.zeros((len(rows), 2), np.int64),
        np.empty(rows.total * densities),
        np.empty((rows.total * (moments or modes), K)),
        np.empty((rows.total * moments, n, c)),
        np.empty((rows.total * moments, n, n)),
        np.empty((rows.total * modes, K, n, c)),
        np.empty((rows.total * modes, K, n, n)),
    )
    layout: Any = switching_layout(n, m, c, K)

    def room(name: str, *shape: int) -> Array:
        return np.tile(layout.fields[name].allocate(), (*shape, 1))

    inputs = *zip(*(each.for_kernels(c) for each in switched.modes), strict=True), switched.chain

    def arguments(share: Array) -> tuple[Any, ...]:
        steps = max(rows.lengths[share].max(), 2) if smooth else 1
        tape = np.empty((steps, K, layout.fields["state"].size))
        scratch = tape, room("message", 2, K), room("pair", K, K)
        return room("mode", K), *inputs, problem.data, out, share, *scratch

    passes.drive(problem, layout, filter_series, arguments)
    for series in np.flatnonzero(out.fault[:, 0]):
        fault, step = out.fault[series]
        raise InputError(_FAULTS[fault].format(rows.where(rows.starts[series] + step)))
    return out
