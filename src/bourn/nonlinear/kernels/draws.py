"""Draw from the sides of a model, and evaluate their densities. Each returns a fault, or 0."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import (
    Layout,
    Workspace,
    bind,
    combine,
    copy,
    entry,
    fill,
    inline,
    multiply_add,
    reduce_gram,
)
from bourn.gaussian.kernels.conditioning import CANCELLED, LOG_2PI
from bourn.gaussian.kernels.factor import factor
from bourn.nonlinear.kernels.linearise import condition, fit_sensor
from bourn.nonlinear.kernels.lines import SOUND
from bourn.nonlinear.kernels.plan import (
    CODE,
    COV,
    FAILED,
    MEAN,
    MOVE,
    NOT_A_COV,
    OF_STATE,
    OWN,
    SENSE,
    START,
    Modes,
)
from bourn.nonlinear.kernels.sides import blame, evaluate, find_cov, find_value, load, nearest


@inline
def _find_noise(side: Workspace, functions: Array, given: Array) -> int:
    """Factor the covariance at the centre, in order. Returns which function failed, or SOUND."""
    if not find_cov(side, functions, given):
        return COV
    copy(side.square, side.cov)
    if functions[COV, CODE] != 0 and not factor(side.square, side.scratch, side.Uc, side.Dc):
        blame(side, side.centre[0])
        return NOT_A_COV
    copy(side.square, side.cov)
    reduce_gram(side.square, side.skip, side.Uc, side.Dc)
    for i in range(len(side.Dc)):
        side.Dc[i] = side.Dc[i] if side.Dc[i] > CANCELLED * side.cov[i, i] else 0.0
        side.scratch[i] = math.sqrt(side.Dc[i])
    return SOUND


@inline
def _add_noise(side: Workspace, noise: Array, first: int, out: Array) -> None:
    for j in range(len(side.Dc)):
        combine(out, side.scratch[j] * noise[first + j], side.Uc[j], out)


@inline
def _log_volume(side: Workspace) -> float:
    total = 0.0
    for i in range(len(side.Dc)):
        total += math.log(side.Dc[i]) + LOG_2PI if side.Dc[i] > 0.0 else 0.0
    return total


@inline
def _misfit(side: Workspace, mean: Array, target: Array) -> float:
    """The squared standardised error. Where there is no noise, the two must agree."""
    total, error = 0.0, side.error[0]
    for i in range(len(error)):
        error[i] = nearest(target[i] - mean[i], 0.0, side.periods[i]) if side.skip[i] == 0 else 0.0
    for i in range(len(error)):
        if side.Dc[i] > 0.0:
            total += error[i] ** 2 / side.Dc[i]
            combine(error, -error[i], side.Uc[i], error)
        elif side.skip[i] == 0.0 and abs(error[i]) > 2.0**-30 * (abs(target[i]) + abs(mean[i])):
            total = math.inf
    return total


@inline
def _find_means(side: Workspace, functions: Array, given: Array, points: Array, out: Array) -> bool:
    if functions[MEAN, CODE] != 0:
        return evaluate(side, functions[MEAN], given, len(points), points, out)
    for k in range(len(points)):
        copy(side.centre[0], points[k])
        find_value(side, functions, given)
        copy(out[k], side.value[0])
    return True


@entry
def load_row(modes: Modes, row: int, step: int) -> int:
    return load(modes, 0, row, step)


@entry
def draw_side(
    layout: Layout,
    memory: Array,
    functions: Array,
    given: Array,
    points: Array,
    noise: Array,
    out: Array,
) -> int:
    """Draw a row of `out` for each point. The fault is as for the transition's side."""
    side = bind(layout, memory)
    fill(side.skip, 0.0)
    if not _find_means(side, functions, given, points, out):
        return FAILED + MEAN
    for k in range(len(points)):
        if k == 0 or functions[COV, OF_STATE] != 0:
            copy(side.centre[0], points[k])
            failed = _find_noise(side, functions, given)
            if failed != SOUND:
                return FAILED + failed
        _add_noise(side, noise[k], 0, out[k])
    return 0


@entry
def weigh_side(
    layout: Layout,
    memory: Array,
    functions: Array,
    given: Array,
    points: Array,
    targets: Array,
    means: Array,
    out: Array,
) -> int:
    """Set `out` (points, each) to log densities. `means` is scratch.

    `targets` is (points, each, k), or (1, each, k) for them all; its gaps are those of the first.
    """
    side, log_volume = bind(layout, memory), 0.0
    for i in range(len(side.skip)):
        side.skip[i] = 1.0 if math.isnan(targets[0, 0, i]) else 0.0
    if not _find_means(side, functions, given, points, means):
        return FAILED + MEAN
    for k in range(len(points)):
        if k == 0 or functions[COV, OF_STATE] != 0:
            copy(side.centre[0], points[k])
            failed = _find_noise(side, functions, given)
            if failed != SOUND:
                return FAILED + failed
            log_volume = _log_volume(side)
        own = targets[min(k, len(targets) - 1)]
        for j in range(len(own)):
            out[k, j] = -0.5 * (log_volume + _misfit(side, means[k], own[j]))
    return 0


@inline
def _prior_of_move(own: Workspace, move: Workspace, modes: Modes, k: int, step: int) -> int:
    """Set own.mean and the noise of the step from the centre. At step 0 it is the initial law."""
    functions, given = modes.functions[k, MOVE if step > 0 else START], modes.given[k, MOVE]
    fill(move.skip, 0.0)
    failed = _find_noise(move, functions, given) if find_value(move, functions, given) else MEAN
    copy(own.mean, move.value)
    return 0 if failed == SOUND else FAILED + failed


@entry
def draw_guided(
    modes: Modes, row: int, step: int, points: Array, noise: Array, out: Array, log_ratio: Array
) -> int:
    """Draw each next state given the observation too, with the sensor's tangent at its mean.

    `log_ratio` gets the density of that draw under the model, over that under the guide.
    """
    own, y = bind(modes.layout, modes.memory[0, OWN]), modes.data.y[row]
    move, sense = bind(own.move, modes.memory[0, MOVE]), bind(own.sense, modes.memory[0, SENSE])
    for k in range(len(points)):
        copy(move.centre[0], points[k])
        fault = _prior_of_move(own, move, modes, 0, step)
        if fault != 0:
            return fault
        copy(own.U, move.Uc)
        copy(own.D, move.Dc)
        copy(sense.centre, own.seen_mean)
        copy(sense.U, own.seen_U)
        copy(sense.D, own.seen_D)
        failed = fit_sensor(sense, modes.functions[0, SENSE], modes.given[0, SENSE], modes.rule, y)
        if failed != SOUND:
            return FAILED + 4 * SENSE + failed
        condition(own, sense, y)
        total, narrowing = 0.0, 1.0
        for j in range(len(own.D)):
            combine(own.z[0], math.sqrt(own.z_D[j]) * noise[k, j], own.z_U[j], own.z[0])
            if own.D[j] > 0.0:
                total += noise[k, j] ** 2 - own.z[0, j] ** 2 / own.D[j]
                narrowing *= own.z_D[j] / own.D[j]
        multiply_add(own.apart, own.z, own.U, own.mean)
        copy(out[k], own.apart[0])
        log_ratio[k] = 0.5 * (total + math.log(narrowing))
    return 0


@entry
def draw_series(
    modes: Modes,
    chosen: Array,
    kinds: Array,
    noise: Array,
    states: Array,
    seen: Array,
    faults: Array,
) -> None:
    """Simulate, with row r in the mode ``kinds[r]``. It stops at a fault."""
    for series in chosen:
        first = modes.data.starts[series]
        for row in range(first, modes.data.starts[series + 1]):
            k, step = kinds[row], row - first
            own, memory = bind(modes.layout, modes.memory[k, OWN]), modes.memory[k]
            move, sense = bind(own.move, memory[MOVE]), bind(own.sense, memory[SENSE])
            own.loaded[0] *= step > 1 and k == kinds[row - 1]
            fault = load(modes, k, row, step)
            if step > 0:
                copy(move.centre[0], states[row - 1])
            else:
                copy(move.centre.T, modes.bases[k].initial_mean)
            fault = fault or _prior_of_move(own, move, modes, k, step)
            if fault == 0:
                _add_noise(move, noise[row], 0, own.mean[0])
                copy(states[row], own.mean[0])
                copy(sense.centre, own.seen_mean)
                functions, given = modes.functions[k, SENSE], modes.given[k, SENSE]
                sound = find_value(sense, functions, given)
                failed = _find_noise(sense, functions, given) if sound else MEAN
                fault = 0 if failed == SOUND else FAILED + 4 * SENSE + failed
            if fault != 0:
                faults[series, 0], faults[series, 1] = fault, step
                return
            _add_noise(sense, noise[row], len(own.D), sense.value[0])
            copy(seen[row], sense.value[0])
