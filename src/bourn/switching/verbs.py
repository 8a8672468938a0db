"""The verbs of `Switching`, as functions of a problem."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bourn.core.arrays import Array
from bourn.core.results import Forecast, Simulation
from bourn.core.series import Rows
from bourn.discrete import chain
from bourn.discrete.passes import draw
from bourn.gaussian.kernels.plan import System
from bourn.gaussian.verbs import including
from bourn.nonlinear import passes as nonlinear
from bourn.nonlinear.angles import Approximation, approximation, wrap
from bourn.switching import passes
from bourn.switching.passes import Switched


@dataclass(frozen=True, eq=False)
class SwitchingSimulation(Simulation):
    """A `Simulation` with the `modes` (steps,) that were drawn."""

    modes: Any


def estimate(switched: Switched, smooth: bool, at: Any = None) -> Approximation:
    rows, (_, places, shown) = switched.problem.rows, including(switched.problem, at)
    if at is not None:
        switched, _ = switched.with_rows(*switched.problem.queries("at", at))
    out = passes.run(switched, smooth=smooth, moments=True)
    law = (
        out.mean[places, :, 0],
        out.cov[places],
        out.log_likelihood,
        switched.models[0].state_periods,
    )
    return approximation(rows, shown, *law, mode_probability=out.probability[places])


def forecast(switched: Switched, places: Array, asked: Rows) -> Forecast:
    """The laws at `places`. With times, the mode changes once and then holds."""
    problem, model, K = switched.problem, switched.models[0], len(switched.modes)
    if problem.times is not None:
        kinds = np.zeros(problem.rows.total, int)
        kinds[places] = np.isin(places - 1, places)
        switched = replace(
            switched, transitions=np.array([*switched.transitions, np.eye(K)]), kinds=kinds
        )
    (n, m, _), size = problem.sizes, len(model.state_periods)
    H, offset, R = (np.empty((len(places), K, m, k)) for k in (n, 1, m))

    def keep(series: int, lines: tuple[System, ...]) -> None:
        own = slice(*asked.starts[series : series + 2])
        steps = places[own] - problem.rows.starts[series]
        for k, line in enumerate(lines):
            H[own, k], R[own, k] = line.observation[steps], line.observation_cov[steps]
            offset[own, k] = line.observation_offset[steps]

    in_gaps = replace(switched, rule=switched.rule._replace(in_gaps=True))
    out = passes.run(in_gaps, moments=True, modes=True, keep=keep)
    weights, means = out.probability[places], (H @ out.mode_mean[places] + offset)[..., 0]
    turns = np.round((means - means[:, :1]) / np.where(model.periods > 0, model.periods, np.inf))
    means -= turns * model.periods
    mean = np.einsum("qk,qki->qi", weights, means)
    apart = (means - mean[:, None])[..., None]
    cov = np.einsum("qk,qkij->qij", weights, H @ out.mode_cov[places] @ H.mT + R + apart @ apart.mT)
    states = wrap(out.mean[places, :size, 0], model.state_periods), out.cov[places, :size, :size]
    return Forecast.of(asked, states, (wrap(mean, model.periods), cov / 2 + cov.mT / 2))


def simulate(switched: Switched, rng: np.random.Generator) -> SwitchingSimulation:
    rows = switched.problem.rows
    modes = draw(chain.build(switched.initial, switched.transitions[0]), rows, rng)
    drawn = nonlinear.simulate(switched.models, switched.problem, modes, rng)
    return SwitchingSimulation(*map(rows.per_row, (*drawn, modes)), rows=rows)
