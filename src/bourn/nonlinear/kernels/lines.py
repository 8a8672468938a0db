"""Fit a line to one side of a model, about a Gaussian law.

Sigma points give the statistical linear regression, whose residual is added to the noise. The
Kalman step on that line is then exactly the unscented one, and so is the smoother.
"""

import math

from bourn.core.arrays import Array
from bourn.core.jit import Workspace, combine, copy, fill, inline, multiply_add, scale_rows
from bourn.gaussian.kernels.factor import factor
from bourn.nonlinear.kernels.plan import CODE, COV, MEAN, NOT_A_COV, SLOPES, Rule
from bourn.nonlinear.kernels.sides import blame, evaluate, find_cov, find_value, nearest

_ROUNDING = 2.0**-50
SOUND = -1


@inline
def variance(side: Workspace, i: int) -> float:
    total = 0.0
    for j in range(len(side.D)):
        total += side.D[j] * side.U[j, i] ** 2
    return total


@inline
def _spread(side: Workspace, wanted: float) -> float:
    """No sigma point may turn an angle so far that the direction of the turn is in doubt."""
    for i in range(len(side.D)):
        if side.state_periods[i] > 0.0:
            wanted = min(wanted, side.state_periods[i] / 4 / math.sqrt(variance(side, i)))
    return wanted


@inline
def _difference(a: float, b: float, terms: float) -> float:
    return a - b if abs(a - b) > _ROUNDING * terms else 0.0


@inline
def _try_points(side: Workspace, functions: Array, given: Array, spread: float) -> bool:
    """Set the slopes from a pair of points along each source; with no spread, along each axis."""
    n, k = side.slopes.shape
    for j in range(n):
        if spread > 0.0:
            side.reach[j] = spread * math.sqrt(side.D[j])
        else:  # rounding and curvature then spoil a slope equally
            square, size = variance(side, j), abs(side.centre[0, j])
            step = (2.0**-52 * (size + square**0.5) * square) ** (1 / 3)
            side.reach[j] = (size + step) - size  # which can be added exactly
    if spread == 0.0:
        copy(side.U, side.identity)
    for j in range(n):
        combine(side.points[1 + j], side.reach[j], side.U[j], side.centre[0])
        combine(side.points[1 + n + j], -side.reach[j], side.U[j], side.centre[0])
    if not evaluate(side, functions[MEAN], given, 2 * n + 1, side.points, side.values):
        return False
    copy(side.value[0], side.values[0])
    for j in range(n - 1, -1, -1):
        scale = 0.5 / side.reach[j] if side.reach[j] > 0.0 else 0.0
        for i in range(k):
            middle = side.values[0, i]
            up = nearest(side.values[1 + j, i], middle, side.periods[i])
            down = nearest(side.values[1 + n + j, i], middle, side.periods[i])
            terms = abs(up) + abs(down) + side.periods[i]
            side.slopes[j, i] = _difference(up, down, terms) * scale
            side.bends[j, i] = _difference(0.5 * (up + down), middle, terms)
        for later in range(j + 1, n):
            combine(side.slopes[j], -side.U[j, later], side.slopes[later], side.slopes[j])
    return True


@inline
def _add_bends(side: Workspace, spread: float, centre_weight: float) -> None:
    n, weight = len(side.D), 1.0 / spread**2
    fill(side.bends[n], 0.0)
    for j in range(n):
        combine(side.bends[n], weight, side.bends[j], side.bends[n])
    combine(side.value[0], 1.0, side.bends[n], side.value[0])
    fill(side.bend_weights, weight)
    side.bend_weights[n] = max(centre_weight, -(1 - 2.0**-20) / (n * weight))  # or it is no cov
    scale_rows(side.weighted_bends, side.bend_weights, side.bends)
    multiply_add(side.cov, side.bends.T, side.weighted_bends, side.cov)


@inline
def needs_law(functions: Array, rule: Rule) -> bool:
    """Whether `fit_line` reads ``side.U`` and ``side.D``, which must then be triangular."""
    return bool(functions[MEAN, CODE] != 0 and (rule.spread > 0.0 or functions[SLOPES, CODE] == 0))


@inline
def fit_line(side: Workspace, functions: Array, given: Array, rule: Rule) -> int:
    """Returns which function failed, or SOUND."""
    if not find_cov(side, functions, given):
        return COV
    if functions[COV, CODE] != 0:
        copy(side.square, side.cov)
        if not factor(side.square, side.scratch, side.Uc, side.Dc):
            blame(side, side.centre[0])
            return NOT_A_COV
    if needs_law(functions, rule):
        spread = _spread(side, rule.spread) if rule.spread > 0.0 else 0.0
        if not _try_points(side, functions, given, spread):
            return MEAN
        if spread > 0.0:
            _add_bends(side, spread, rule.centre_weight)
    elif not find_value(side, functions, given):
        return MEAN
    elif functions[MEAN, CODE] == 0:
        copy(side.slopes, side.matrix)
    elif evaluate(side, functions[SLOPES], given, 1, side.centre, side.jacobian):
        copy(side.slopes, side.jacobian.T)
    else:
        return SLOPES
    return SOUND
