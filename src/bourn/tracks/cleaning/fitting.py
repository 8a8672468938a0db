"""Fit the modes of behaviour to the tracks themselves."""

import math

import numpy as np

from bourn.core.arrays import Array
from bourn.gaussian.kernels.conditioning import CANCELLED
from bourn.switching import passes
from bourn.tracks.cleaning import reports
from bourn.tracks.cleaning.behaviour import Behaviour, Mode
from bourn.tracks.cleaning.fixes import Fixes, Scales
from bourn.tracks.cleaning.scoring import climb
from bourn.tracks.estimation import Fixed
from bourn.tracks.movement import Movement

_MOST_FIXES = 6000
_WILD = 15.0  # a wild fix is off by this many times the noise, or by an interval's travel


def fit(fixes: Fixes, scales: Scales, fixed: Fixed) -> Behaviour:
    sample, _ = fixes.sample(_MOST_FIXES).flattened()
    family = _Family(sample, scales, fixed)
    observed = family.behaviour(family.guess).observe(sample)

    def log_densities(values: Array) -> Array:
        switched = family.behaviour(values).pose(sample, observed.problem, observed.kinds)
        return passes.run(switched, densities=True).log_density

    if sample.rows.lengths.max() < 3:
        return family.behaviour(family.guess)
    return family.behaviour(climb(log_densities, family.guess, family.doubt))


def _wobbles(sample: Fixes) -> Array:
    """How far each fix is from where its neighbours put it, if at all."""
    owners, points, seconds = sample.rows.owners(), sample.points, sample.seconds
    k = 1 + np.flatnonzero((owners[2:] == owners[:-2]) & (seconds[2:] > seconds[:-2]))
    share = (seconds[k] - seconds[k - 1]) / (seconds[k + 1] - seconds[k - 1])
    off = points[k] - points[k - 1] - share[:, None] * (points[k + 1] - points[k - 1])
    distance = np.hypot(*off.T)
    return np.asarray(distance[distance > CANCELLED * abs(points[k]).max(axis=1, initial=0.0)])


class _Family:
    """The behaviours that may be fitted. Each free parameter is a logarithm, except `trust`.

    The three ordinary modes start out as stopped, steady and turning. Nothing holds them to that,
    so traffic that never stops has three ways to move.
    """

    def __init__(self, sample: Fixes, scales: Scales, fixed: Fixed) -> None:
        self.scales, self.fixed, self.reports = scales, fixed, reports.judge(sample, scales)
        interval, speed = scales
        # Too much noise is a safe start, as too little would make every fix look wild.
        wobble, moved = _wobbles(sample), np.hypot(*np.diff(sample.points, axis=0).T)
        calm, noise = (
            np.quantile(wobble, [0.1, 0.3])
            if len(wobble) > 9
            else [min(speed * interval / 20, 10.0)] * 2
        )
        moved = moved[(np.diff(sample.rows.owners()) == 0) & (moved > 0)]
        # Positions that are rounded, and so often repeated, would make the noise zero.
        self.least_noise = min(np.quantile(moved, 0.01) if len(moved) else 1.0, calm) / 4
        priors = {  # the guesses, and the doubt in each
            "noise": (np.log([calm, noise, noise]), 3.0),
            "speed": (np.log([speed / 100, speed, speed]), 3.0),
            "timescale": (np.log(np.multiply([1, 100, 3], interval)), 3.0),
            "odds": (np.full(6, -3.0), 2.0),
            "wild_odds": (np.array([-5.0, -1.5]), 1.0),
        }
        if sample.rows.lengths.max() < 3:  # nothing can show a stop, a turn or a wild fix
            priors["speed"][0][:], priors["wild_odds"][0][0] = math.log(speed), -20.0
            priors["timescale"][0][:] = math.log(1e4 * interval)
        if self.reports.unit is not None:
            priors["velocity_noise"] = np.log(np.divide(speed, [30, 30, 10, 2])), 3.0
        if self.reports.accuracy is not None:
            priors["trust"] = np.array([0.5]), 0.5
        if fixed.noise:
            del priors["noise"]
        sizes = [len(guess) for guess, _ in priors.values()]
        self.names, self.cuts = list(priors), np.cumsum(sizes)[:-1]
        self.guess = np.concatenate([guess for guess, _ in priors.values()])
        self.doubt = np.repeat([doubt for _, doubt in priors.values()], sizes)

    def behaviour(self, values: Array) -> Behaviour:
        given, (interval, usual) = self.fixed, self.scales
        part = dict(zip(self.names, np.split(np.exp(values), self.cuts), strict=True))
        noises = [given.noise] * 3 if given.noise else np.hypot(part["noise"], self.least_noise)
        movements = []
        for k, (speed, timescale) in enumerate(zip(part["speed"], part["timescale"], strict=True)):
            timescale = (k and given.timescale) or timescale
            intensity = (k and given.intensity) or speed**2 / timescale
            timescale = math.inf if k and given.motion == "constant-velocity" else timescale
            movements.append(Movement(noises[k], intensity, timescale, usual))
        far, turning = math.hypot(usual * interval, _WILD * max(noises)), movements[-1]
        movements.append(Movement(far, turning.intensity, turning.timescale, usual))
        told = [None] * 4
        if "velocity_noise" in part:
            told = np.hypot(part["velocity_noise"], usual / 300).tolist()

        odds = np.eye(4)
        odds[:3, :3][~np.eye(3, dtype=bool)] = part["odds"]
        odds[3, :3], odds[:, 3] = 1 / 3, np.repeat(part["wild_odds"], [3, 1])
        return Behaviour(
            tuple(map(Mode, movements, told)),
            odds / odds.sum(axis=1, keepdims=True),
            math.log(part["trust"][0]) if "trust" in part else 0.0,
            self.reports,
            self.scales,
        )
