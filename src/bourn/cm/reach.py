"""Where the free model can be at an arrival time, seen from an earlier state."""

from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.gaussian.kernels.flow import Flow
from bourn.gaussian.kernels.plan import System
from bourn.gaussian.matrices import discretise


class Reach(NamedTuple):
    """Given the state x of one channel, its end point is N(Phi x + offset, C)."""

    Phi: Array  # (..., p, n)
    offset: Array  # (..., p, c)
    C: Array  # (..., p, p)


def reach(system: System, flow: Flow | None, selector: Array, now: Array, arrivals: Array) -> Reach:
    """From each of `now` (queries,) to `arrivals` (queries or 1, arrivals).

    An arrival that has passed gets a finite answer with no meaning.
    """
    if not len(system.transition_offset):
        system = system._replace(transition_offset=np.zeros((1, *system.initial_mean.shape)))
    if flow is None:
        table = _by_steps(system, selector, arrivals[0].astype(int), now.astype(int))
        return Reach(*table)
    F, Q, integral = discretise(flow, np.maximum(arrivals - now[:, None], 0.0))
    return Reach(
        selector @ F, selector @ integral @ system.transition_offset[0], selector @ Q @ selector.T
    )


def _by_steps(system: System, selector: Array, arrivals: Array, now: Array) -> list[Array]:
    (p, n), c = selector.shape, system.initial_mean.shape[1]
    Phi = np.tile(selector, (len(arrivals), 1, 1))
    offset, C = np.zeros((len(arrivals), p, c)), np.zeros((len(arrivals), p, p))
    steps, where = np.unique(now, return_inverse=True)
    table = [np.zeros((len(steps), len(arrivals), p, size)) for size in (n, c, p)]
    stacks = system.transition, system.transition_cov, system.transition_offset
    place = len(steps) - 1
    for k in range(max(arrivals.max(), steps[-1]), steps[0] - 1, -1):
        F, Q, shift = (stack[min(k, len(stack) - 1)] for stack in stacks)
        ahead = arrivals > k
        later = Phi[ahead]
        C[ahead] += later @ Q @ later.mT
        offset[ahead] += later @ shift
        Phi[ahead] = later @ F
        if k == steps[place]:
            for column, value in zip(table, (Phi, offset, C), strict=True):
                column[place] = value
            place -= 1
    return [column[where] for column in table]
