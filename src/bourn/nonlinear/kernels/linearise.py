"""Write the linear model that stands for a nonlinear one in the next step of a Kalman filter."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import (
    Workspace,
    bind,
    combine,
    copy,
    fill,
    inline,
    kernel,
    multiply_add,
    product,
    sweep,
)
from bourn.gaussian.kernels.conditioning import observe
from bourn.gaussian.kernels.factor import factor
from bourn.gaussian.kernels.plan import System
from bourn.nonlinear.kernels.lines import SOUND, fit_line, needs_law, variance
from bourn.nonlinear.kernels.plan import FAILED, MOVE, OWN, SENSE, Modes, Rule
from bourn.nonlinear.kernels.sides import load, nearest

_SETTLED = 1e-8  # of a predicted standard deviation


@inline
def keep_turning(move: Workspace, start: Array, end: Array) -> None:
    """Angles run on past a full turn, even if the user's function wraps them."""
    for i in range(len(move.periods)):
        end[i] = nearest(end[i], start[i], move.periods[i])


@inline
def _write(side: Workspace, matrices: Array, offsets: Array, covs: Array, step: int) -> None:
    at = min(step, len(covs) - 1)
    product(side.error, side.centre, side.slopes)
    combine(side.error, -1.0, side.error, side.value)
    copy(matrices[at], side.all_slopes.T)
    copy(offsets[at], side.error.T)
    copy(covs[at], side.cov)


@inline
def _predict_spread(own: Workspace, work: Workspace, move: Workspace) -> None:
    product(own.state_rows, work.U, move.slopes)
    copy(own.state_weights, work.D)
    copy(move.square, move.cov)
    factor(move.square, move.scratch, move.Uc, move.Dc)
    copy(own.noise_rows, move.Uc)
    copy(own.noise_weights, move.Dc)
    sweep(own.rows, own.row_weights, own.zeros, own.U, own.D)


@inline
def fit_sensor(sense: Workspace, functions: Array, given: Array, rule: Rule, y: Array) -> int:
    """`fit_line`, with each angle on the same turn as the observed one."""
    failed = fit_line(sense, functions, given, rule)
    for i in range(len(y)):
        sense.value[0, i] = nearest(sense.value[0, i], y[i, 0], sense.periods[i])
    return failed


@kernel
def condition(own: Workspace, sense: Workspace, y: Array) -> None:
    """Set the law of z given y, where the state is own.mean + z own.U and the sensor is its line.

    That law is own.z + e own.z_U, where e has the variances own.z_D.
    """
    copy(sense.square, sense.cov)
    factor(sense.square, sense.scratch, sense.Uc, sense.Dc)
    fill(own.array, 0.0)
    product(own.z_seen, own.U, sense.all_slopes)
    copy(own.z_itself, own.identity)
    copy(own.z_weights, own.D)
    copy(own.sensor_seen, sense.Uc)
    copy(own.sensor_weights, sense.Dc)
    fill(own.means, 0.0)
    combine(sense.points[1], -1.0, sense.centre[0], own.seen_mean[0])
    for i in range(len(y)):
        own.observed[i, 0], own.skip[i] = y[i, 0], 1.0 if math.isnan(y[i, 0]) else 0.0
        own.expected[0, i] = sense.value[0, i]
        for j in range(len(sense.D)):
            own.expected[0, i] += sense.points[1, j] * sense.slopes[j, i]
    sweep(own.array, own.weights, own.skip, own.coefficients, own.pivots)
    observe(own)


@inline
def _remaining(own: Workspace, sense: Workspace) -> float:
    """After `condition`: set own.apart to the way from the centre to the mode, and measure it."""
    multiply_add(own.apart, own.z, own.U, own.mean)
    copy(sense.U, own.seen_U)
    most = 0.0
    for i in range(len(sense.D)):
        own.apart[0, i] -= sense.centre[0, i]
        if abs(own.apart[0, i]) > 2.0**-45 * abs(sense.centre[0, i]):
            most = max(most, abs(own.apart[0, i]) / math.sqrt(variance(sense, i)))
    return most


@inline
def _line_of_sensor(own: Workspace, sense: Workspace, modes: Modes, k: int, row: int) -> int:
    """Iterating is Gauss and Newton's method, with shorter steps once they stop shrinking."""
    y, share, before = modes.data.y[row], 1.0, math.inf
    copy(sense.U, own.seen_U)
    copy(sense.D, own.seen_D)
    for left in range(modes.rule.iterations - 1, -1, -1):
        failed = fit_sensor(sense, modes.functions[k, SENSE], modes.given[k, SENSE], modes.rule, y)
        if failed != SOUND or left == 0:
            return failed
        condition(own, sense, y)
        remaining = _remaining(own, sense)
        if remaining < _SETTLED:
            break
        share, before = share / 2 if remaining > 0.9 * before else share, remaining
        for i in range(len(sense.D)):
            sense.centre[0, i] += share * own.apart[0, i]
    return SOUND


@inline
def linearise(work: Workspace, modes: Modes, k: int, line: System, row: int, step: int) -> int:
    """`work` has mode k's state before `row`. Returns a fault, or 0.

    The stacks of `line` keep every step if they are long enough, and must have two entries.
    """
    own, guided = bind(modes.layout, modes.memory[k, OWN]), len(modes.guide) > 0
    move, sense = bind(own.move, modes.memory[k, MOVE]), bind(own.sense, modes.memory[k, SENSE])
    fault = load(modes, k, row, step)
    if fault != 0:
        return fault
    copy(move.centre, work.mean)
    if step == 0:
        copy(move.value, work.mean)
        copy(move.slopes, move.identity)
        fill(move.cov, 0.0)
    else:
        if guided:
            copy(move.centre[0], modes.guide[row - 1])
        copy(move.U, work.U)
        copy(move.D, work.D)
        failed = fit_line(move, modes.functions[k, MOVE], modes.given[k, MOVE], modes.rule)
        if failed != SOUND:
            return FAILED + 4 * MOVE + failed
        keep_turning(move, move.centre[0], move.value[0])
        _write(move, line.transition, line.transition_offset, line.transition_cov, step - 1)

    seen = modes.rule.in_gaps
    for i in range(len(sense.periods)):
        seen |= not math.isnan(modes.data.y[row, i, 0])
    if seen:
        combine(own.apart, -1.0, move.centre, work.mean)
        multiply_add(own.mean, own.apart, move.slopes, move.value)
        if needs_law(modes.functions[k, SENSE], modes.rule) or modes.rule.iterations > 1:
            _predict_spread(own, work, move)
        for i in range(len(sense.D)):
            sense.centre[0, i] = modes.guide[row, i] if guided else own.mean[0, i]
        failed = _line_of_sensor(own, sense, modes, k, row)
        if failed != SOUND:
            return FAILED + 4 * SENSE + failed
    else:  # the sensor may not even be defined here
        fill(sense.slopes, 0.0)
        fill(sense.cov, 0.0)
        for i in range(len(sense.periods)):
            sense.cov[i, i] = 1.0
    _write(sense, line.observation, line.observation_offset, line.observation_cov, step)
    return 0
