"""Load the sides of a model for a row, and evaluate them."""

import math

from bourn.core.arrays import Array
from bourn.core.jit import Workspace, bind, call, copy, inline, multiply_add
from bourn.gaussian.kernels.forward import load_model, start, varies
from bourn.nonlinear.kernels.plan import (
    BASE,
    CODE,
    CONSTANTS,
    COV,
    MEAN,
    MOVE,
    OWN,
    SENSE,
    Modes,
)


@inline
def nearest(angle: float, other: float, period: float) -> float:
    """The same angle, as near as can be to the `other`. With no period it is not an angle."""
    if period == 0.0 or not abs(angle - other) < 1e15 * period:
        return angle
    return angle - period * math.floor((angle - other) / period + 0.5)


@inline
def load(modes: Modes, k: int, row: int, step: int) -> int:
    """Set what the functions of mode k are given, and its linear parts. Returns a fault, or 0."""
    own, data, given = bind(modes.layout, modes.memory[k, OWN]), modes.data, modes.given[k]
    base, system, flow = bind(own.base, modes.memory[k, BASE]), modes.bases[k], modes.flows[k]
    timed = len(data.times) > 0
    given[SENSE, 1] = data.times[row] if timed else step
    for i in range(modes.sensors.shape[1]):
        given[SENSE, 2 + i] = modes.sensors[row, i]
    if step > 0:
        given[MOVE, 1] = data.times[row - 1] if timed else step - 1
        given[MOVE, 0] = given[SENSE, 1] - given[MOVE, 1]
        for i in range(data.controls.shape[1]):
            given[MOVE, 2 + i] = data.controls[row - 1, i]

    fresh = step == 0 or own.loaded[0] == 0.0
    linear = modes.functions[k, MOVE, MEAN, CODE] == 0 and varies(system, flow, data)
    if not (fresh or step == 1 or linear or len(data.observation_cov) > 0):
        return 0
    if fresh:
        start(base, system)
    for stage in range(0 if fresh else 2, 3):  # steps 0 and 1 load all that never varies
        fault = load_model(base, system, flow, data, row, step if stage == 2 else min(stage, step))
        if fault != 0:
            return fault
    own.loaded[0] = 1.0
    move, sense = bind(own.move, modes.memory[k, MOVE]), bind(own.sense, modes.memory[k, SENSE])
    copy(move.matrix, base.Ft)
    copy(move.offset, base.drift)
    copy(move.noise, base.Q)
    if step == 0:
        copy(move.noise, system.initial_cov)
    copy(sense.all_slopes, base.Ht)
    copy(sense.matrix, sense.slopes)
    copy(sense.offset, base.observation_offset)
    copy(sense.noise, base.sensor_variance)
    return 0


@inline
def blame(side: Workspace, point: Array) -> None:
    side.failed[0] = 1.0
    copy(side.blamed, point)


@inline
def evaluate(
    side: Workspace, function: Array, given: Array, count: int, points: Array, out: Array
) -> bool:
    """Call a function. If an answer is not finite, its point is blamed."""
    call(function[CODE], function[CONSTANTS], count, points, points, given, out)
    width = out.shape[1] * (len(out) if count == 1 else 1)
    for k in range(count):
        size = 0.0
        for i in range(width):
            size += abs(out[k + i // out.shape[1], i % out.shape[1]])
        if not size < math.inf:
            blame(side, points[k])
            return False
    return True


@inline
def find_value(side: Workspace, functions: Array, given: Array) -> bool:
    """Set ``side.value`` to the mean at ``side.centre``."""
    if functions[MEAN, CODE] != 0:
        return evaluate(side, functions[MEAN], given, 1, side.centre, side.value)
    multiply_add(side.value, side.centre, side.matrix, side.offset)
    return True


@inline
def find_cov(side: Workspace, functions: Array, given: Array) -> bool:
    """Set ``side.cov`` to the noise's at ``side.centre``."""
    if functions[COV, CODE] != 0:
        return evaluate(side, functions[COV], given, 1, side.centre, side.cov)
    copy(side.cov, side.noise)
    return True
