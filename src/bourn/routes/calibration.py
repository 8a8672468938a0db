"""What the past trips say of the posterior's own errors, and of what is usual."""

from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.routes.kernels.compare import FEATURES, Candidates
from bourn.routes.posterior import Posterior, logistic
from bourn.routes.training import Truth

ELSEWHERE = 0.05  # the chance beforehand that a trip goes to none of the destinations
_HORIZONS = np.log([0.08, 0.2, 0.5])
_UNLIKE = [FEATURES.index(name) for name in ("off", "stride", "off_2", "off_3")]
_AWAY = [FEATURES.index(f"free_{name}_away") for name in ("stride", "trip")]
_NEAREST = FEATURES.index("free_distance")


class Calibration(NamedTuple):
    arrival_levels: Array  # of the posterior's quantiles that held 5% and 95% of the arrivals
    radius_levels: Array  # of those that held 90% of the positions, at each of _HORIZONS
    strangeness: Array  # of ordinary cuts, sorted
    elsewhere: Array  # the weights of a logistic regression on `signs`

    def radius_level(self, horizon: Array) -> Array:
        return np.asarray(np.interp(np.log(horizon + 1e-9), _HORIZONS, self.radius_levels))

    def typicality(self, signs: Array) -> Array:
        """The share of ordinary cuts that were at least as strange."""
        count = len(self.strangeness)
        return np.asarray(
            (1 + count - np.searchsorted(self.strangeness, signs[:, 1])) / (1 + count)
        )

    def none_fits(self, signs: Array) -> Array:
        return logistic(signs @ self.elsewhere + np.log(ELSEWHERE / (1 - ELSEWHERE)))


NONE = Calibration(np.array([0.05, 0.95]), np.full(3, 0.9), np.zeros(1), np.array([0.0, 1, 1, 2]))


def signs(found: Candidates, hidden: Array | None = None) -> Array:
    """A constant; how unlike even its best route a track is; and how little it heads for a place.

    `hidden` gives each query a destination that is to be ignored.
    """
    x, shown = found.features, found.labels != (-1 if hidden is None else hidden[:, None])
    bridges = shown & (found.labels >= 0) & (found.routes < 0)
    unlike = np.min(x[..., _UNLIKE].mean(axis=2), axis=1, where=found.routes >= 0, initial=20.0)
    away = np.min(x[..., _AWAY].mean(axis=2), axis=1, where=bridges, initial=1.5)
    far = np.min(x[..., _NEAREST], axis=1, where=bridges, initial=20.0).clip(2.0) - 2.0
    return np.column_stack([np.ones(len(x)), unlike, away, far]).astype(float)


def calibrate(posterior: Posterior, truth: Truth, late: Array, strays: Array) -> Calibration:
    """`posterior` is for cuts that it did not learn from, of earlier and `late` trips.

    `strays` are the `signs` of cuts whose own destination, and all the routes to it, were hidden.
    """
    ranks = (posterior.weights * posterior.ended_by(truth.left)).sum(axis=1)
    # Traffic drifts, in either direction, so the interval is even and must hold in the worse half.
    tails = np.minimum(ranks, 1 - ranks)
    halves = [tails[(late == half) & (truth.left > 0)] for half in (False, True)]
    tail = np.clip(min(np.quantile(np.r_[own, 0.05], 0.1) for own in halves), 1e-4, 0.25)
    arrival = np.array([tail, 1 - tail])
    position, going = posterior.position(truth.horizon), truth.left > truth.horizon
    ranks = position.within(np.linalg.norm(position.centre - truth.position, axis=1) + 1e-9)
    nearest = abs(np.log(truth.horizon)[:, None] - _HORIZONS).argmin(axis=1)
    radius = [np.quantile(np.r_[ranks[going & (nearest == i)], 0.9], 0.9) for i in range(3)]
    usual = signs(posterior.found)
    return Calibration(
        arrival, np.clip(radius, 0.5, 0.999), np.sort(usual[:, 1]), _regress(usual, strays)
    )


def _regress(usual: Array, strays: Array) -> Array:
    """Newton's method, with the two kinds weighed equally, and a prior that each sign tells."""
    x, stray = np.vstack([usual, strays]), np.arange(len(usual) + len(strays)) >= len(usual)
    share = np.where(stray, 1 / max(len(strays), 1), 1 / len(usual))
    prior, weights = NONE.elsewhere, np.zeros(4)
    if not len(strays):
        return prior
    for _ in range(20):
        chance = logistic(x @ weights)
        slope = x.T @ (share * (stray - chance)) - 0.01 * (weights - prior)
        weights += np.linalg.solve(
            x.T * (share * chance * (1 - chance)) @ x + 0.01 * np.eye(4), slope
        )
    return np.concatenate([weights[:1], weights[1:].clip(0)])
