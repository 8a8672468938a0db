"""One step of the Kalman filter: load the model, then predict and update in one conditioning."""

import math

from bourn.core.arrays import Array
from bourn.core.checks import ROUNDING
from bourn.core.jit import (
    Workspace,
    combine,
    copy,
    fill,
    half_multiply_add,
    inline,
    kernel,
    magnitude,
    multiply_add,
    product,
    reduce_gram,
    scale_rows,
    sweep,
    upper_multiply_add,
)
from bourn.gaussian.kernels.conditioning import is_consistent, observe, triangularise_carefully
from bourn.gaussian.kernels.factor import factor
from bourn.gaussian.kernels.flow import Flow, discretise
from bourn.gaussian.kernels.plan import (
    BAD_COVARIANCE,
    CONTRADICTION,
    OVERFLOW,
    Data,
    System,
)

_SHRINKAGE = 1e-4  # the Gram matrix is trusted while each pivot keeps this much of its variance
_REST = 8.0  # steps before it is tried again


@inline
def start(work: Workspace, system: System) -> None:
    """Set the state to the initial law."""
    n = len(work.D)
    copy(work.mean.T, system.initial_mean)
    copy(work.Q, system.initial_cov)
    for i in range(n):
        if work.Q[i, i] == math.inf:
            work.Q[i, i] = 0.0
    factor(work.Q, work.state_scratch, work.Uq, work.Dq)
    copy(work.U, work.Uq)
    copy(work.D, work.Dq)
    flats = 0
    for i in range(n):
        if system.initial_cov[i, i] == math.inf:
            flats += 1
            j = n - flats  # a source beyond the rank of the finite part
            work.U[j, i], work.D[j], work.D_log_flat[j] = 1.0, math.inf, 0.0
    work.flats[0], work.exact[0], work.elapsed[0] = flats, 0.0, -1.0
    scale_noise(work, 1.0, 1.0)
    work.rest[0] = 1.0  # `_try_gram` needs a triangular U, which the first step makes


@inline
def remember(work: Workspace, state: Workspace) -> None:
    """Copy the filtered state into a record."""
    copy(state.mean, work.mean)
    copy(state.U, work.U)
    copy(state.D, work.D)
    copy(state.log_flat, work.D_log_flat)


@inline
def restore(work: Workspace, state: Workspace) -> None:
    copy(work.mean, state.mean)
    copy(work.U, state.U)
    copy(work.D, state.D)
    copy(work.D_log_flat, state.log_flat)
    _count_flats(work)


@inline
def _count_flats(work: Workspace) -> None:
    work.flats[0] = 0.0
    for i in range(len(work.D)):
        if work.D[i] == math.inf:
            work.flats[0] += 1.0


@inline
def varies(system: System, flow: Flow | None, data: Data) -> bool:
    """Whether `load_model` is needed after the first two steps."""
    stacks = (
        len(system.transition),
        len(system.transition_cov),
        len(system.transition_offset),
        len(system.observation),
        len(system.observation_cov),
        len(system.observation_offset),
    )
    per_row = len(data.controls) + len(data.observation_cov) + len(data.scales)
    per_row += len(data.intensities)
    return flow is not None or max(stacks) > 1 or per_row > 0


@inline
def load_sensor(work: Workspace, system: System, data: Data, row: int, step: int) -> None:
    """Set ``work.Ht``, ``work.observation_offset`` and ``work.R``."""
    copy(work.Ht.T, system.observation[min(step, len(system.observation) - 1)])
    offsets = system.observation_offset
    copy(work.observation_offset.T, offsets[min(step, len(offsets) - 1)])
    if len(data.observation_cov) == 0:
        copy(work.R, system.observation_cov[min(step, len(system.observation_cov) - 1)])
        return
    given = data.observation_cov[row]
    for i in range(len(work.R)):
        for j in range(len(work.R)):
            if math.isnan(data.y[row, i, 0] + data.y[row, j, 0]):
                work.R[i, j] = 1.0 if i == j else 0.0  # unused, so it may be missing too
            elif len(given) == 1:
                work.R[i, j] = given[0, j] if i == j else 0.0
            else:
                most = math.sqrt(abs(given[i, i])) * math.sqrt(abs(given[j, j]))
                excess = max(abs(given[i, j] - given[j, i]), abs(given[i, j]) - most)
                work.R[i, j] = given[i, j] if excess <= ROUNDING * most else math.nan  # refused


@inline
def _load_corner(matrix: Array, values: Array) -> None:
    if len(values) == len(matrix):
        copy(matrix, values)
        return
    for i in range(len(values)):
        for j in range(values.shape[1]):
            matrix[i, j] = values[i, j]


@inline
def load_model(
    work: Workspace, system: System, flow: Flow | None, data: Data, row: int, step: int
) -> int:
    """Bring what has changed up to date for the step into `row`. Returns a fault, or 0."""
    n, last = len(work.D), step - 1
    moved = step < 2
    if step == 0:  # the initial law is already that of the first state
        copy(work.Ft, work.identity)
        fill(work.Q, 0.0)
    elif flow is None:
        moved |= len(system.transition) > 1 or len(system.transition_cov) > 1
        if moved:
            _load_corner(work.Ft.T, system.transition[min(last, len(system.transition) - 1)])
            _load_corner(work.Q, system.transition_cov[min(last, len(system.transition_cov) - 1)])
    elif data.times[row] - data.times[row - 1] != work.elapsed[0]:
        moved, work.elapsed[0] = True, data.times[row] - data.times[row - 1]
        discretise(work, flow, work.elapsed[0])

    sensors = max(len(system.observation), len(system.observation_cov))
    sensed = step == 0 or max(sensors, len(system.observation_offset)) > 1
    if sensed or len(data.observation_cov) > 0:
        load_sensor(work, system, data, row, step)
        if not factor(work.R, work.sensor_scratch, work.Ur, work.Dr):
            return BAD_COVARIANCE
        if work.Dr[len(work.Dr) - 1] == 0.0:
            work.exact[0] = 1.0
        scale_rows(work.R, work.Dr, work.Ur)
        product(work.sensor_variance, work.Ur.T, work.R)
        work.gram_is_stale[0] = 1.0
    if moved or sensed:
        product(work.moving, work.Ft, work.reading)
        work.gram_is_stale[0], work.factor_is_stale[0] = 1.0, 1.0
    if len(data.intensities) > 0:
        work.intensity[0] = data.intensities[row]
        scale_noise(work, 1.0, 1.0)
    if len(data.scales) > 0:
        scale_noise(work, data.scales[row, 0], data.scales[row, 1])

    if step == 0:
        fill(work.drift, 0.0)
    elif len(system.transition_offset) > 0:
        offsets = system.transition_offset
        _load_corner(work.force.T, offsets[min(last, len(offsets) - 1)])
        for p in range(data.controls.shape[1]):
            control = system.control[min(last, len(system.control) - 1)]
            for a in range(len(work.force)):
                for i in range(n):
                    work.force[a, i] += control[i, a, p] * data.controls[row - 1, p]
        if flow is None:
            copy(work.drift, work.force)
        else:
            product(work.drift, work.force, work.integral)
    elif not sensed:
        return 0
    multiply_add(work.bias, work.drift, work.reading, work.offset)
    return 0


@inline
def scale_noise(work: Workspace, sensor: float, process: float) -> None:
    work.scales[0], work.scales[1] = sensor, process * work.intensity[0]
    work.gram_is_stale[0] = 1.0


@inline
def load_noise(work: Workspace) -> None:
    """Set the noises' rows and weights in the array. The Gram matrix can do without them."""
    n = len(work.Dq)
    if work.factor_is_stale[0] != 0.0:
        copy(work.square, work.Q)
        factor(work.square, work.state_scratch, work.Uq, work.Dq)
        product(work.blank_process, work.Uq, work.reading)
        work.factor_is_stale[0] = 0.0
    copy(work.noise_rows, work.blank_noise)
    for i in range(n):
        work.noise_weights[i] = work.scales[1] * work.Dq[i]
    for i in range(len(work.Dr)):
        work.noise_weights[n + i] = work.scales[0] * work.Dr[i]


@inline
def process_rank(work: Workspace) -> int:
    """After `load_noise`: how many independent noises drive the step, in all the channels."""
    rank = 0
    for i in range(len(work.Dq)):
        rank += len(work.mean) * (work.Dq[i] > 0.0)
    return rank


@inline
def load_observation(work: Workspace, data: Data, row: int) -> None:
    """Set ``work.observed`` and ``work.skip``. A component is missing in all channels or none."""
    copy(work.observed, data.y[row])
    for i in range(len(work.observed)):
        work.skip[i] = 1.0 if math.isnan(data.y[row, i, 0]) else 0.0


@inline
def take_step(
    work: Workspace,
    system: System,
    flow: Flow | None,
    data: Data,
    row: int,
    step: int,
    may_subtract: bool,
) -> tuple[float, float, int]:
    """Load `row`, which is number `step` of its series, and `advance` to it."""
    load_observation(work, data, row)
    if step < 2 or varies(system, flow, data):
        fault = load_model(work, system, flow, data, row, step)
        if fault != 0:
            return 0.0, 0.0, fault
    return advance(work, may_subtract)


@inline
def triangularise(work: Workspace, may_subtract: bool, careful: bool) -> None:
    """Predict through the loaded step, and find its pivots and coefficients for `observe`."""
    for i in range(len(work.D)):
        work.state_weights[i] = work.D[i]
    multiply_add(work.means, work.mean, work.moving, work.bias)
    subtracted = may_subtract and not careful and _try_gram(work)
    if not subtracted:
        multiply_add(work.state_rows, work.U, work.moving, work.blank_state)
        load_noise(work)
        if careful:
            _careful_step(work)
        else:
            sweep(work.array, work.weights, work.skip, work.coefficients, work.pivots)
    work.subtracted[0] = 1.0 if subtracted else 0.0


@inline
def advance(work: Workspace, may_subtract: bool) -> tuple[float, float, int]:
    """Move the state through the loaded step. Returns what `observe` does, and a fault or 0."""
    careful = work.flats[0] + work.exact[0] > 0.0
    triangularise(work, may_subtract, careful)
    log_density, surprise = observe(work)
    fault = CONTRADICTION if careful and not is_consistent(work) else 0
    copy(work.mean, work.new_mean)
    size = abs(log_density)
    for i in range(len(work.D)):
        size += 0.0 if careful and work.D[i] == math.inf else work.D[i]
    return log_density, surprise, fault if size < 1e290 else OVERFLOW


@inline
def _try_gram(work: Workspace) -> bool:
    """Triangularise through the Gram matrix, in half the work. False if that lost digits."""
    if work.rest[0] > 0.0:
        work.rest[0] -= 1.0
        return False
    if work.gram_is_stale[0] != 0.0:
        combine(work.square, work.scales[1], work.Q, work.zeros)
        product(work.weighted_front, work.square, work.reading_front)
        combine(work.noise_gram, work.scales[0], work.sensor_gram, work.no_gram)
        multiply_add(work.noise_gram, work.reading_pivots.T, work.weighted_front, work.noise_gram)
        work.gram_is_stale[0] = 0.0
    upper_multiply_add(work.moved_front, work.U, work.moving_front, work.blank_front)
    scale_rows(work.weighted_front, work.state_weights, work.moved_front)
    half_multiply_add(work.gram_front, work.moved_pivots.T, work.weighted_front, work.noise_gram)
    copy(work.gram_back, work.weighted_back.T)  # a z's moments are its own weighted row
    for i in range(len(work.pivots)):
        work.variances[i] = work.gram[i, i]
    copy(work.spare, work.U)  # it lies in the coefficients
    reduce_gram(work.gram, work.skip, work.coefficients, work.pivots)
    kept = True
    for i in range(len(work.pivots)):
        kept &= work.pivots[i] >= _SHRINKAGE * work.variances[i] * (1.0 - work.skip[i])
    if not kept:
        copy(work.U, work.spare)
        work.rest[0] = _REST
    return kept


@kernel
def _careful_step(work: Workspace) -> None:
    n = len(work.D)
    for i in range(n):
        work.log_flat[i] = work.D_log_flat[i]

    # The same products that made the array and the means, in absolute values.
    magnitude(work.terms, work.array)
    magnitude(work.wide, work.reading)
    magnitude(work.square, work.Uq)
    product(work.process_terms, work.square, work.wide)
    magnitude(work.square, work.Ft)
    product(work.wide_spare, work.square, work.wide)
    magnitude(work.square, work.U)
    product(work.state_terms, work.square, work.wide_spare)
    magnitude(work.estimate, work.mean)
    magnitude(work.mean_terms, work.bias)
    multiply_add(work.mean_terms, work.estimate, work.wide_spare, work.mean_terms)

    triangularise_carefully(work)
    _count_flats(work)
