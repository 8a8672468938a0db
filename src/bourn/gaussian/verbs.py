"""The verbs of every linear Gaussian model, as functions of a problem."""

import math
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.diagnostics import Diagnostics
from bourn.core.errors import InputError
from bourn.core.results import Estimate, Forecast, Moments, Path, Simulation
from bourn.core.series import Rows
from bourn.gaussian import passes, robust
from bourn.gaussian.kernels.plan import Output
from bourn.gaussian.kernels.tails import Tails
from bourn.gaussian.problem import Problem
from bourn.gaussian.robust import GAUSSIAN, Weighed


def estimate(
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
        rows=shown,
    )


def filter(problem: Problem, tails: Tails) -> Estimate:
    weighed = None if tails == GAUSSIAN else robust.weigh_forwards(problem, tails)
    return estimate(problem, passes.run_filter(weighed.problem if weighed else problem), weighed)


def smooth(problem: Problem, tails: Tails, at: Any = None) -> Estimate:
    weighed, out = (None, None) if tails == GAUSSIAN else robust.weigh(problem, tails)
    if at is None:
        return estimate(problem, out or passes.run_smoother(problem), weighed)
    wider, places, asked = including(weighed.problem if weighed else problem, at)
    return estimate(problem, passes.run_smoother(wider), weighed, asked, places)


def including(problem: Problem, at: Any) -> tuple[Problem, Array | slice, Rows]:
    """The problem with rows at the times `at`, where those rows are, and their form."""
    if at is None:
        return problem, slice(None), problem.rows
    times, asked = problem.queries("at", at)
    problem.require_from("at", times, asked, problem.rows.starts[:-1], "the first time stamp")
    return *problem.with_rows(times, asked), asked


def as_gaussian(problem: Problem, tails: Tails) -> Problem:
    """The Gaussian problem that stands for this one, given all the data."""
    return problem if tails == GAUSSIAN else robust.weigh(problem, tails)[0].problem


def most_likely(smoothed: Moments) -> Path:
    """A Gaussian's mode is its mean. A state that is not identified has none, and gets NaN."""
    rows = smoothed.rows
    unknown = np.isinf(np.einsum("kii->ki", rows.flat(smoothed.cov)))
    return Path(rows.per_row(np.where(unknown, np.nan, rows.flat(smoothed.mean))), rows=rows)


def sample_posterior(
    problem: Problem, tails: Tails, draws: int, rng: Any, at: Any = None, size: int | None = None
) -> Any:
    """Of the first `size` states."""
    draws, generator = checks.count("draws", draws), checks.generator(rng)
    wider, places, asked = including(as_gaussian(problem, tails), at)
    paths = passes.draw_given(wider, draws, generator)
    return asked.per_draw(np.ascontiguousarray(paths[:, places, :size]))


def diagnose(problem: Problem, tails: Tails) -> Diagnostics:
    if tails != GAUSSIAN:
        problem = robust.weigh_forwards(problem, tails).problem
    out = passes.run_filter(problem, passes.allocate(problem, moments=False, innovations=True))
    return standardised(problem.rows, out)


def standardised(rows: Rows, out: Output) -> Diagnostics:
    errors, variances = out.innovations[..., :-1], out.innovations[..., -1:]
    sd = np.sqrt(np.where((variances > 0) & (variances < np.inf), variances, np.nan))
    return Diagnostics(rows.per_row((errors / sd).reshape(len(sd), -1)), rows=rows)


def log_likelihood(problem: Problem, tails: Tails) -> Any:
    if tails == GAUSSIAN:
        return problem.rows.per_series(passes.log_likelihood(problem))
    return smooth(problem, tails).log_likelihood


def extend(problem: Problem, tails: Tails, at: Array, asked: Rows) -> tuple[Problem, Array]:
    """The Gaussian problem that goes on to the times `at`, and the rows of those times."""
    problem.require_from("at", at, asked, problem.rows.lasts, "the last time stamp")
    return as_gaussian(problem, tails).with_rows(at, asked)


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
    generator, rows = checks.generator(rng), problem.rows
    if tails != GAUSSIAN:
        scales = np.ones((rows.total, 2))
        for column, dof in zip(scales.T, tails, strict=True):
            if dof < math.inf:
                column[:] = dof / generator.chisquare(dof, rows.total)
        problem = problem.replace(scales=scales)
    states, seen = passes.draw(problem, generator)
    return Simulation(rows.per_row(states), rows.per_row(seen), rows=rows)
