"""`fit_curve`: read the arguments, and hand them to an estimator."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from bourn.core import checks, labels
from bourn.core.arrays import frozen
from bourn.core.clock import stamps
from bourn.core.errors import InputError, warn
from bourn.curves import estimation, tumashev
from bourn.curves.base import Noise
from bourn.curves.curve import Curve, read_start
from bourn.curves.differences import Differences, length
from bourn.curves.points import Points, read_points, read_values
from bourn.curves.result import CurveFit
from bourn.curves.solver import Solver


def fit_curve(
    f: Callable[..., Any],
    t: Any,
    y: Any,
    start: Any = None,
    *,
    noise: Noise | None = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    jacobian: Callable[..., Any] | None = None,
    bounds: Any = None,
    times: Any = None,
    method: Literal["gls", "tumashev"] = "gls",
    weights: Any = None,
    max_evaluations: int = 5000,
) -> CurveFit:
    """Fit ``y = f(t, *params) + noise``, with error bars that allow for the noise's correlation.

    Parameters
    ----------
    t, y
        In any order, with NaN where `y` is missing. Dates reach `f` as seconds from the earliest.
    start
        The first parameters, as a list or by name; by default ones.
    noise
        From `bourn.noise`. What it leaves out is estimated. By default it is chosen from the data.
    sigma, absolute_sigma
        Each point's standard error, whose square is added to the noise. If the white variance is
        left out, a common factor on `sigma` is estimated in its place, unless `absolute_sigma`.
    jacobian
        ``jacobian(t, *params)`` has a column for each parameter. By default `f` is differenced.
    bounds
        ``(lows, highs)``, or ``{name: (low, high)}``.
    times
        The times of the noise, if `t` is something else, such as several predictors.
    method, weights
        "tumashev" uses only the coefficients of the residuals in a `noise.Basis`. For a continuous
        measurement, give the `weights` of a quadrature rule at `t`, or "trapezoid".
    max_evaluations
        Of `f` by each run of the solver, apart from those for derivatives.
    """
    if method not in ("gls", "tumashev"):
        raise InputError(f'method is {method!r}; it must be "gls" or "tumashev"')
    if weights is not None and method != "tumashev":
        raise InputError('weights are for method="tumashev"; give the errors of points as sigma=')
    if noise is not None and not isinstance(noise, Noise):
        raise InputError("noise must be a model from bourn.noise, such as bourn.noise.Matern()")
    if jacobian is not None and not callable(jacobian):
        raise InputError("jacobian must be a function of the same arguments as the model")
    names, first, limits = read_start(f, start, bounds)
    values = read_values("y", y).copy()
    argument, points, dates = _read_abscissa(t, times, values, sigma)
    if len(points) < len(first):
        raise InputError(f"y has {len(points)} values, too few for {len(first)} parameters")
    observed = values[points.rows]
    if (size := length(observed)) and not 1e-130 < size < 1e130:
        raise InputError(f"y is of size {size:.0e}, so its variance is beyond float64; rescale it")

    differences = Differences(first, limits)
    curve = Curve(f, jacobian, names, differences, argument, len(values), points.rows)
    solver = Solver(curve, observed, checks.count("max_evaluations", max_evaluations))
    outside = None
    if method == "tumashev":
        estimate, outside = tumashev.estimate(solver, solver.tangent(first), noise, points, weights)
    elif noise is None or noise.unknown:
        relative = not absolute_sigma
        estimate = estimation.with_unknown(solver, solver.tangent(first), noise, points, relative)
    else:
        estimate = estimation.with_known(solver, solver.tangent(first), noise, points)
    fit = CurveFit(curve, points, values, estimate, noise, outside, dates, times is None)
    curve.check_derivatives(fit.params)
    if not fit.converged:
        message = (
            f"the search for the noise stopped short, at {fit.noise!r}; look for repeated rows or "
            "data without noise, or state more of the noise"
            if estimate.solution.converged
            else f"the fit stopped short, at {curve.describe(fit.params)}; try another start, or "
            "more max_evaluations"
        )
        warn(message)
    return fit


def _read_abscissa(t: Any, times: Any, y: Any, sigma: Any) -> tuple[Any, Points, Any]:
    """What the model is called with; the points; and `t` as it was given, if it is one list."""
    try:
        given = stamps("t", t)
    except InputError:  # the model may take any object
        return t, read_points(times, y, sigma), None
    if given.shape == (len(y), 1) and times is None:
        times = given[:, 0]
    if given.ndim != 1:
        own = isinstance(t, tuple) or labels.library(t) or not given.ndim
        return t if own else checks.numbers("t", given), read_points(times, y, sigma), None
    given = given.copy()
    points = read_points(given if times is None else times, y, sigma)
    argument = points.given if times is None else read_points(given, y).given
    return frozen(argument), points, np.asarray(given)
