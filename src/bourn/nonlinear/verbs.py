"""The verbs of `Nonlinear` under the methods that fit lines, as functions of a problem."""

from typing import Any

import numpy as np

from bourn.core.arrays import Array
from bourn.core.diagnostics import Diagnostics
from bourn.core.results import Forecast
from bourn.core.series import Rows
from bourn.gaussian import passes as kalman
from bourn.gaussian import verbs
from bourn.gaussian.problem import Problem
from bourn.nonlinear import passes
from bourn.nonlinear.angles import Approximation, approximation, wrap
from bourn.nonlinear.kernels.plan import Rule
from bourn.nonlinear.preparing import Prepared


def estimate(
    model: Prepared, problem: Problem, rule: Rule, smooth: bool, at: Any = None
) -> Approximation:
    wider, places, shown = verbs.including(problem, at)
    out = (passes.smooth if smooth else passes.run)(model, wider, rule).out
    mean, cov = out.mean[places, :, 0], out.cov[places]
    return approximation(problem.rows, shown, mean, cov, out.log_likelihood, model.state_periods)


def log_likelihood(model: Prepared, problem: Problem, rule: Rule) -> Any:
    out = passes.run(model, problem, rule, out=kalman.allocate(problem, moments=False)).out
    return problem.rows.per_series(out.log_likelihood)


def diagnose(model: Prepared, problem: Problem, rule: Rule) -> Diagnostics:
    out = kalman.allocate(problem, moments=False, innovations=True)
    return verbs.standardised(problem.rows, passes.run(model, problem, rule, out=out).out)


def forecast(model: Prepared, problem: Problem, rule: Rule, places: Array, asked: Rows) -> Forecast:
    """The laws at `places`, which are unobserved rows at the ends of the series."""
    out, lines = passes.run(model, problem, rule._replace(in_gaps=True), keep=True)
    assert lines is not None
    mean, cov, H, size = (
        out.mean[places],
        out.cov[places],
        lines.observation[places],
        len(model.state_periods),
    )
    seen = (H @ mean + lines.observation_offset[places])[..., 0]
    spread = H @ cov @ H.mT + lines.observation_cov[places]
    states = wrap(mean[:, :size, 0], model.state_periods), cov[:, :size, :size]
    return Forecast.of(asked, states, (wrap(seen, model.periods), spread / 2 + spread.mT / 2))


def sample_posterior(
    model: Prepared, problem: Problem, rule: Rule, draws: int, rng: np.random.Generator
) -> Array:
    """Paths (draws, rows, n) from the Gaussian law that the smoother gives."""
    lines = passes.smooth(model, problem, rule, keep=True).lines
    assert lines is not None
    each = (passes.as_linear(problem, lines, series) for series in range(len(problem.rows)))
    return np.concatenate([kalman.draw_given(own, draws, rng) for own in each], axis=1)
