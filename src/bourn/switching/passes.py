"""Run the switching kernels on a problem."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bourn.core.arrays import Array, frozen
from bourn.core.jit import bound
from bourn.gaussian import passes
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem
from bourn.nonlinear.kernels.plan import Modes, Rule
from bourn.nonlinear.passes import share_out
from bourn.nonlinear.preparing import TANGENT, Prepared, blank_line, plain
from bourn.switching.kernels.imm import filter_series
from bourn.switching.kernels.plan import Chain, Output, Systems, switching_layout


@dataclass(frozen=True, eq=False)
class Switched:
    """Modes, and the data of one call. `problem` holds the data, and its channels are used."""

    problem: Problem
    modes: tuple[Matrices, ...]
    initial: Array
    transitions: Array  # (kinds, K, K)
    kinds: Array | None = None  # these two as in Chain
    negligible: float = -60.0
    models: tuple[Prepared, ...] = ()  # if the modes may be nonlinear, of which they are the bases
    rule: Rule = TANGENT

    @property
    def is_linear(self) -> bool:
        return all(model.is_linear for model in self.models)

    @property
    def layout(self) -> Any:
        return switching_layout(*self.problem.sizes, len(self.modes))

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


def allocate(
    switched: Switched, *, moments: bool = False, modes: bool = False, densities: bool = False
) -> Output:
    (n, _, c), rows, K = switched.problem.sizes, switched.problem.rows, len(switched.modes)
    return Output(
        np.empty(len(rows)),
        np.zeros((len(rows), 2), np.int64),
        np.empty(rows.total * densities),
        np.empty((rows.total * (moments or modes), K)),
        np.empty((rows.total * moments, n, c)),
        np.empty((rows.total * moments, n, n)),
        np.empty((rows.total * modes, K, n, c)),
        np.empty((rows.total * modes, K, n, n)),
    )


def room(layout: Any, name: str, *shape: int) -> Array:
    return np.tile(layout.fields[name].allocate(), (*shape, 1))


def inputs(switched: Switched, bends: Modes | None, length: int) -> tuple[Any, ...]:
    """The systems, flows, chain, data and bends. Lines have room for that many steps."""
    problem, modes = switched.problem, switched.modes
    if bends is None:
        own = zip(*(mode.for_kernels(problem.channels) for mode in modes), strict=True)
        return *own, switched.chain, problem.data, None
    lines = tuple(blank_line(mode, length) for mode in modes)
    return lines, (None,) * len(modes), switched.chain, plain(problem).data, bends


def run(
    switched: Switched,
    *,
    smooth: bool = False,
    keep: Callable[[int, Systems], None] | None = None,
    **wanted: bool,
) -> Output:
    """Filter or smooth into what `allocate` gives. `keep` is shown each series' lines."""
    problem, K, layout = switched.problem, len(switched.modes), switched.layout
    out, rows = allocate(switched, **wanted), problem.rows

    def arguments(share: Array, bends: Modes | None = None) -> tuple[Any, ...]:
        longest = max(rows.lengths[share].max(), 2)
        tape = np.empty((longest if smooth else 1, K, layout.fields["state"].size))
        scratch = tape, room(layout, "message", 2, K), room(layout, "pair", K, K)
        own = inputs(switched, bends, longest if smooth or keep else 2)
        return room(layout, "mode", K), *own, out, share, *scratch

    def task(bends: Modes, share: Array) -> None:
        for part in share[:, None] if keep else [share]:
            own, kind = arguments(part, bends), (layout, switched.models[0].kind)
            bound(filter_series, kind, layout, layout.allocate(), *own)()
            if out.fault[part, 0].any():
                return
            if keep:
                keep(int(part[0]), own[1])

    if switched.is_linear and not keep:
        passes.drive(problem, layout, filter_series, arguments)
        passes.raise_faults(problem, out)
    else:
        share_out(switched.models, problem, out.fault, task, switched.rule)
    return out
