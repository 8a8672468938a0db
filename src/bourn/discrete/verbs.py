"""Forecasts and simulations of a hidden chain."""

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.series import Rows
from bourn.discrete import passes
from bourn.discrete.chain import Chain
from bourn.discrete.data import Data
from bourn.discrete.emissions.base import Emission, Outlook
from bourn.discrete.results import Forecast, Probabilities, Simulation


def blank_rows(steps: int, series: int | None) -> Rows:
    steps, count = checks.count("steps", steps), 1 if series is None else series
    passes.allocate(checks.count("series", count), steps, np.dtype([]))
    starts = frozen(np.arange(count + 1) * steps, np.int64)
    return Rows(starts, "single" if series is None else "stack")


def observe(emission: Emission, path: Array, rows: Rows, rng: np.random.Generator) -> Simulation:
    drawn = emission.draw(path, rows, rng)
    return Simulation(rows.per_row(path), None if drawn is None else rows.per_row(drawn), rows=rows)


def latest(data: Data) -> Array:
    """The last rows of each series, as many as the emission looks back on, newest first."""
    before = data.rows.lasts[:, None] - np.arange(data.emission.memory)
    inside = before >= data.rows.starts[:-1, None]
    return np.where(inside[..., None], data.values[before.clip(0)], np.nan)


def forecast(chain: Chain, data: Data, steps: int) -> Forecast:
    rows, constant = data.rows, chain.matrix().T
    ahead = passes.allocate(len(rows) * steps, chain.shown).reshape(len(rows), steps, -1)

    def move(weights: Array, step: int) -> Array:
        """Weights (series, states, ...) at the step before that of the forecast, taken to it."""
        out, places = (
            np.empty_like(weights),
            (rows.lengths - 1 + step).clip(0, len(chain.values) - 1),
        )
        for place in np.unique(places):
            matrix = constant if place == len(chain.values) - 1 else chain.matrix(place).T
            own = weights[places == place].swapaxes(0, 1)
            moved = matrix @ own.reshape(chain.states, -1)
            out[places == place] = moved.reshape(own.shape).swapaxes(0, 1)
        return out

    now = law = passes.filter(chain, data).values[rows.lasts]
    for step in range(steps):
        law = move(law, step)
        ahead[:, step] = chain.collapse(law)
    future = rows.continued(rows.lengths, rows.lengths + steps)
    flat = ahead.reshape(-1, chain.shown)
    observations = data.emission.law(Outlook(flat, future, now, latest(data), move))
    return Forecast(Probabilities(future.per_row(flat), rows=future), observations, rows=future)
