"""The modes of behaviour among which a track switches, on fixes that lie in a plane."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.gaussian.continuous import ContinuousLinear
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem
from bourn.switching import passes
from bourn.switching.passes import Switched
from bourn.tracks.cleaning.fixes import Fixes, Scales
from bourn.tracks.cleaning.reports import Reports
from bourn.tracks.kernels.circles import enclose
from bourn.tracks.movement import Movement

_DOUBLINGS = 5  # a gap may hold up to 2^5 intervals' worth of switching
# The filter cannot yet test a first fix, and would blur it by any real chance that it is wild.
_FIRST_IS_WILD = 1e-3
_UNLIKELY = -9.0  # the log weight of an account that is too rare to move a 90% radius
_BRISK = 1.5  # times the usual speed


class Mode(NamedTuple):
    movement: Movement
    velocity_noise: float | None  # m/s on each axis, if the velocity is reported


class Located(NamedTuple):
    """At the moments asked about. A state is (2, 2): a position and a velocity."""

    state: Array
    radius: Array
    chord: Array  # the state on the straight line between the estimates at the fixes either side
    gap: Array  # the intervals between those fixes; 0 on a fix, or beyond the first or last
    pace: Array  # the speed; and in a gap, with that which the radius implies
    wild: Array  # for each fix


@functools.lru_cache(maxsize=64)
def _matrices(mode: Mode) -> Matrices:
    plain = mode.movement.model(heavy_tails=False)
    if mode.velocity_noise is None:
        return plain.matrices
    variances = np.repeat([mode.movement.noise, mode.velocity_noise], 2) ** 2
    both = ContinuousLinear(plain.motion, np.diag(variances), plain.initial, observation=np.eye(4))
    return both.matrices


@dataclass(frozen=True)
class Behaviour:
    """The first mode is for stops, the last is for wild fixes, and the others are for moving."""

    modes: tuple[Mode, ...]
    transition: Array  # over a usual interval
    trust: float  # a fix's noise grows as this power of its reported accuracy
    reports: Reports
    scales: Scales

    @property
    def shares(self) -> Array:
        """Of the time that is spent in each mode."""
        return np.asarray(np.linalg.matrix_power(self.transition, 4096)[0])

    def observe(self, fixes: Fixes) -> Switched:
        """The model with these data."""
        y = fixes.points
        if self.reports.unit is not None:
            y = np.hstack([y, self.reports.velocities(fixes)])
        # A turn changes a fast track's velocity more than a slow one's.
        agility = np.maximum(fixes.pace / (_BRISK * self.scales.speed), 1.0) ** 2
        model = _matrices(self.modes[0])
        problem = Problem(model, fixes.rows, y, fixes.seconds, intensities=agility)
        intervals = np.diff(fixes.seconds, prepend=0.0) / self.scales.interval
        return self.pose(
            fixes, problem, np.searchsorted(1.5 * 2.0 ** np.arange(_DOUBLINGS), intervals)
        )

    def pose(self, fixes: Fixes, problem: Problem, kinds: Array | None) -> Switched:
        """The same, from what another behaviour with these reports and scales observed."""
        if self.reports.accuracy is not None:
            scales = np.ones((fixes.rows.total, 2))
            scales[:, 0] = np.exp(2 * self.trust * self.reports.log_errors(fixes))
            problem = problem.replace(scales=scales)
        powers = [self.transition]
        for _ in range(_DOUBLINGS):
            powers.append(powers[-1] @ powers[-1])
        modes, initial = tuple(map(_matrices, self.modes)), powers[-1].mean(axis=0)
        initial[-1] *= _FIRST_IS_WILD
        return Switched(problem, modes, initial / initial.sum(), np.array(powers), kinds, _UNLIKELY)

    def locate(self, fixes: Fixes, near: Array, seconds: Array) -> Located:
        """Smooth. `near` is the last fix of its segment up to each moment, or else the first."""
        switched, rows = self.observe(fixes), fixes.rows
        between = np.flatnonzero(seconds != fixes.seconds[near])
        before, at_fixes, places = near[between], np.arange(rows.total), near
        owners = np.searchsorted(rows.starts, before, side="right") - 1
        if len(between):
            asked = rows.resized(np.bincount(owners, minlength=len(rows)))
            switched, new = switched.with_rows(seconds[between], asked)
            at_fixes = np.delete(np.arange(switched.problem.rows.total), new)
            places = at_fixes[near]
            places[between] = new
        found = passes.run(switched, smooth=True, moments=True, modes=True)

        # What another fix would add. At a wild fix, the next one need not be wild too.
        noise = np.array([mode.movement.noise for mode in self.modes]) ** 2
        noise[-1] = np.average(noise[:-1], weights=self.shares[:-1])
        noises = np.tile(noise, (len(found.mean), 1))
        if switched.problem.scales is not None:
            noises *= switched.problem.scales[:, :1]
        radius = np.empty(len(noises))
        enclose(found.probability, found.mean, found.mode_mean, found.mode_cov, noises, radius)

        wild = found.probability[at_fixes, -1] > 0.5
        doubted = at_fixes[wild]  # it may be only the reported velocity that is wild
        wild[wild] = np.hypot(*(found.mean[doubted, 0] - fixes.points[wild]).T) > radius[doubted]

        state, after = found.mean[places], np.minimum(before + 1, rows.lasts[owners])
        span, since = fixes.seconds[after] - fixes.seconds[before], seconds[between]
        since = since - fixes.seconds[before]
        inside = (span > 0) & (since > 0)
        start, end = (found.mean[at_fixes[side[inside]], 0] for side in (before, after))
        chord, gap, inner = state.copy(), np.zeros(len(near)), between[inside]
        chord[inner, 1] = (end - start) / span[inside, None]
        chord[inner, 0] = start + chord[inner, 1] * since[inside, None]
        gap[inner] = span[inside] / self.scales.interval
        pace = np.hypot(*state[:, 1].T)
        pace[inner] = np.hypot(pace[inner], radius[places[inner]] / span[inside])
        return Located(state, radius[places], chord, gap, pace, wild)
