"""The verbs of every linear Gaussian model, as functions of a problem."""

import math
from typing import Any

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.results import Estimate, Forecast, Simulation
from bourn.core.series import Rows
from bourn.gaussian import passes, robust
from bourn.gaussian.kernels.plan import Output
from bourn.gaussian.kernels.tails import Tails
from bourn.gaussian.problem import Problem
from bourn.gaussian.robust import GAUSSIAN, Weighed


def _estimate(
    problem: Problem,
    out: Output,
    weighed: Weighed | None,
    asked: Rows | None = None,
    places: Array | slice = slice(None),
) -> Estimate:
    rows, shown, extras = problem.rows, asked or problem.rows, {}
    total = out.log_likelihood
    if weighed is not None:
        extras = {"weight": rows.per_row(weighed.weights), "outlier": rows.per_row(weighed.wild)}
        total = total + weighed.penalty
    return Estimate(
        shown.per_row(out.mean.reshape(len(out.mean), -1)[places]),
        shown.per_row(out.cov[places]),
        rows.per_series(total),
        **extras,
        batched=rows.form != "single",
    )


def filter(problem: Problem, tails: Tails) -> Estimate:
    weighed = None if tails == GAUSSIAN else robust.weigh_forwards(problem, tails)
    return _estimate(problem, passes.run_filter(weighed.problem if weighed else problem), weighed)


def smooth(problem: Problem, tails: Tails, at: Any = None) -> Estimate:
    weighed, out = (None, None) if tails == GAUSSIAN else robust.weigh(problem, tails)
    if at is None:
        return _estimate(problem, out or passes.run_smoother(problem), weighed)
    times, asked = problem.queries("at", at)
    problem.require_from("at", times, asked, problem.rows.starts[:-1], "the first time stamp")
    wider, places = (weighed.problem if weighed else problem).with_rows(times, asked)
    return _estimate(problem, passes.run_smoother(wider), weighed, asked, places)


def log_likelihood(problem: Problem, tails: Tails) -> Any:
    if tails == GAUSSIAN:
        return problem.rows.per_series(passes.log_likelihood(problem))
    return smooth(problem, tails).log_likelihood


def extend(problem: Problem, tails: Tails, at: Array, asked: Rows) -> tuple[Problem, Array]:
    """The Gaussian problem that goes on to the times `at`, and the rows of those times."""
    problem.require_from("at", at, asked, problem.rows.lasts, "the last time stamp")
    if tails != GAUSSIAN:
        problem = robust.weigh(problem, tails)[0].problem
    return problem.with_rows(at, asked)


def forecast(problem: Problem, places: Array, asked: Rows) -> Forecast:
    """The laws at `places`, which are unobserved rows at the ends of the series."""
    n, _, c = problem.sizes
    states, _ = passes.factored(problem, places)
    H, offset, R = problem.model.sensor_at(problem.moments[places])
    mean, cov = states.moments(H[..., ::c, ::c])
    return Forecast.of(asked, states.moments(np.eye(n)), (mean + offset, cov + R))


def simulate(problem: Problem, tails: Tails, rng: Any) -> Simulation:
    if not problem.model.is_proper:
        raise InputError(
            "a diffuse start is not a law to draw from; "
            'give the model initial=bourn.Gaussian(mean, cov) or "stationary"'
        )
    try:
        generator = np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"rng must be a seed or a numpy Generator, not {rng!r}") from None
    rows = problem.rows
    if tails != GAUSSIAN:
        scales = np.ones((rows.total, 2))
        for column, dof in zip(scales.T, tails, strict=True):
            if dof < math.inf:
                column[:] = dof / generator.chisquare(dof, rows.total)
        problem = problem.replace(scales=scales)
    states, seen = passes.draw(problem, generator)
    return Simulation(rows.per_row(states), rows.per_row(seen), batched=rows.form != "single")
