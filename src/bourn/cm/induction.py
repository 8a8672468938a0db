"""The CM model that a Markov model induces."""

from typing import Any, NamedTuple

import numpy as np

from bourn.cm.chain import read_steps
from bourn.cm.kernels.induce import induce, induce_layout
from bourn.core.arrays import Array, frozen
from bourn.core.clock import stamps
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.gaussian.base import LinearModel
from bourn.gaussian.matrices import Matrices, discretise

MOST_CARRIED = 128


class Induced(NamedTuple):
    AB: Array
    b: Array
    G: Array
    relation: Array  # (p, n + p): times (x[0], a), this is white under the Markov model


def pin(markov: Matrices, first: int, stop: int, selector: Array, due: Array) -> Induced:
    """The steps from `first` to `stop`, given that ``a[i] = selector[i] . x[due[i]]``."""
    (p, n), steps = selector.shape, stop - first
    if p > MOST_CARRIED:
        raise InputError(f"the points have {p} components in all; the limit is {MOST_CARRIED}")
    stacks = markov.transition, markov.transition_cov, markov.transition_offset
    F, Q, shift = (frozen(stack[first:stop] if len(stack) > 1 else stack) for stack in stacks)
    out = Induced(
        *(np.empty(s) for s in ((steps, n, n + p), (steps, n), (steps, n, n), (p, n + p)))
    )
    layout, when = induce_layout(n, p), frozen(due - first, np.int64)
    missed = induce(layout, layout.allocate(), F, Q, shift, frozen(selector), when, *out)
    if missed >= 0:
        raise InputError(
            f"the model's noise cannot reach every destination at step {due[missed]} from step "
            f"{first}; take more steps, or a destination of fewer components"
        )
    return out


def in_steps(model: LinearModel, steps: Any, times: Any) -> tuple[Matrices, Rows]:
    """The model's matrices in discrete time, with the horizon set; and a row for each state."""
    if not isinstance(model, LinearModel) or model.control is not None:
        raise InputError("model must be a LinearGaussian or ContinuousLinear with no control")
    if model.transition_dof is not None:
        raise InputError("a CM model needs Gaussian process noise; leave out transition_dof")
    markov = model.matrices
    if markov.continuous == (times is None) or markov.continuous != (steps is None):
        raise InputError("give times= for a continuous-time model, and steps= for a discrete one")
    horizon = max(stamps("times", times).size, 2) if markov.continuous else read_steps(steps) + 1
    rows = Rows(frozen([0, horizon], np.int64), "single")
    if not markov.continuous:
        if markov.horizon not in (None, horizon):
            own = (markov.horizon or 0) - 1
            raise InputError(f"steps is {steps}, but the model has {own} transitions")
        return markov.replace(horizon=horizon), rows
    moments, _, rows = rows.times(times)
    flow = markov.for_kernels(1)[1]
    assert flow is not None
    F, Q, integral = discretise(flow, np.diff(moments))
    shift = integral @ markov.transition_offset[0]
    steady = markov.replace(continuous=False, horizon=horizon)
    rows = rows.detached()
    if isinstance(rows.labels, np.ndarray):
        rows.labels.flags.writeable = False
    return steady.replace(transition=F, transition_cov=Q, transition_offset=shift), rows
