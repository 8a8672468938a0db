"""Observations that follow an autoregression, whose coefficients the state chooses."""

from typing import Any, Self

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.discrete.emissions.base import Emission, Outlook, Seen, per_state
from bourn.discrete.emissions.normal import Normal
from bourn.discrete.free import Lesson
from bourn.discrete.kernels.densities import regress_on_past


class Autoregressive(Emission):
    """``y[t] = offsets + sum over l of coefficients[l] y[t - 1 - l] + N(0, variances)``.

    Each has the state as its first axis. `coefficients` is (K, lags) for one component, and
    (K, lags, d, d) for d; `offsets` and `variances` are as in `Normal`. A row counts as missing
    unless it and the `lags` rows before it are complete, so the first rows are conditioned on.
    """

    coefficients: Array
    offsets: Array
    variances: Array
    noise: Normal

    def __init__(self, coefficients: Any, offsets: Any, variances: Any) -> None:
        noise = Normal(per_state("offsets", offsets), variances)
        coefficients, size = checks.finite("coefficients", coefficients), noise.size
        shape, forms = coefficients.shape, [(size, size), *[()] * (size == 1)]
        if len(shape) < 2 or shape[0] != noise.states or not shape[1] or shape[2:] not in forms:
            wanted = ", ".join(map(str, (noise.states, "lags", *forms[-1])))
            raise InputError(f"coefficients has shape {shape}; it must have shape ({wanted})")
        self._set(coefficients=coefficients, offsets=noise.means, variances=noise.variances)
        self._set(noise=noise, states=noise.states, size=size, memory=shape[1])

    @property
    def _matrices(self) -> Array:
        return self.coefficients.reshape(self.states, self.memory, self.size, self.size)

    @property
    def _slopes(self) -> Array:
        """(states, lags and components before, components)."""
        return self._matrices.swapaxes(2, 3).reshape(self.states, -1, self.size)

    @property
    def _covs(self) -> Array:
        spreads = self.noise.spreads
        return spreads if self.noise.full else spreads[..., None] * np.eye(self.size)

    def _usable(self, seen: Seen) -> tuple[Array, Array, Array]:
        past = seen.past.reshape(len(seen.past), -1)
        usable = ~(np.isnan(past).any(1) | np.isnan(seen.values).any(1))
        return np.asarray(usable), past[usable], seen.values[usable]

    def fill_logs(self, seen: Seen, out: Array) -> None:
        usable, past, values = self._usable(seen)
        roots = np.linalg.cholesky(self._covs)
        levels = np.log(roots.diagonal(0, 1, 2) * np.sqrt(2 * np.pi)).sum(1)
        with np.errstate(over="ignore", invalid="ignore"):
            errors = values.T - self.noise.centres[..., None] - self._slopes.mT @ past.T
            squares = ((np.linalg.inv(roots) @ errors) ** 2).sum(1)
        out[...] = 0.0
        out[usable] = np.fmax(-0.5 * squares.T - levels, -np.inf)

    def draw(self, states: Array, rows: Rows, rng: np.random.Generator) -> Array:
        """What lies before the start is taken as zero."""
        y = self.noise.draw(states, rows, rng)
        regress_on_past(frozen(self._matrices), states, rows.steps(), y)
        if not np.isfinite(y).all():
            raise InputError("the autoregression grows without bound, and overflowed")
        return y

    def law(self, outlook: Outlook) -> Any:
        """The exact mean and covariance, from each state's share of the moments of (past, 1)."""
        if np.isnan(outlook.past).any():
            raise InputError(f"a forecast needs the last {self.memory} rows of y to be complete")
        size, series, origin = self.size, len(outlook.now), outlook.past[:, 0]
        known = np.column_stack(
            [(outlook.past - origin[:, None]).reshape(series, -1), np.ones(series)]
        )
        length, own = known.shape[1], np.arange(outlook.now.shape[1]) % self.states
        step = np.tile(np.eye(length, k=-size), (series, len(own), 1, 1))
        step[..., -1, :], step[..., :size, :-1] = np.eye(length)[-1], self._slopes.mT[own]
        drift = np.einsum("klde,se->skd", self._matrices, origin) - origin[:, None]
        step[..., :size, -1] = (self.noise.centres + drift)[:, own]
        moments = np.einsum("sk,si,sj->skij", outlook.now, known, known)
        means, covs = [], []
        for ahead in range(len(outlook.probability) // series):
            moments = step @ outlook.move(moments, ahead) @ step.mT
            moments[..., :size, :size] += moments[..., -1:, -1:] * self._covs[own]
            mean = moments[..., :size, -1].sum(1)
            means.append(origin + mean)
            covs.append(moments[..., :size, :size].sum(1) - mean[..., None] * mean[:, None])
        flat = np.stack(means, 1).reshape(-1, size), np.stack(covs, 1).reshape(-1, size, size)
        return outlook.moments(*flat)

    def refit(self, seen: Seen, weights: Array, lesson: Lesson) -> Self:
        usable, past, values = self._usable(seen)
        weights = lesson.with_prior(weights)[usable]
        slopes, offsets = self._slopes.copy(), self.noise.centres.copy()
        sloped, shifted = (
            np.broadcast_to(lesson.whole_states(name), self.states)
            for name in ("coefficients", "offsets")
        )
        count, square = weights.sum(0), np.zeros(self._covs.shape)
        for k in np.flatnonzero(count > 0):
            share, errors = weights[:, k] / count[k], values - offsets[k] - past @ slopes[k]
            if sloped[k]:
                design = (past - shifted[k] * (share @ past)) * np.sqrt(share)[:, None]
                scale = np.linalg.norm(design, axis=0)
                scale[scale == 0] = 1.0
                goal = (errors - shifted[k] * (share @ errors)) * np.sqrt(share)[:, None]
                change = np.linalg.lstsq(design / scale, goal)[0] / scale[:, None]
                slopes[k], errors = slopes[k] + change, errors - past @ change
            if shifted[k]:
                offsets[k], errors = offsets[k] + share @ errors, errors - share @ errors
            square[k] = (errors.T * weights[:, k]) @ errors
        square = square if self.noise.full else square.diagonal(0, 1, 2)
        counts = np.repeat(count[:, None], self.size, 1)
        noise = self.noise.with_sums(offsets, counts, square, seen, lesson)
        matrices = slopes.reshape(self._matrices.shape).swapaxes(2, 3)
        return type(self)(matrices.reshape(self.coefficients.shape), noise.means, noise.variances)

    def features(self, seen: Seen) -> Array:
        """The level, and the size of the change from the row before."""
        change = seen.values - seen.past[:, 0]
        return np.hstack([seen.values, np.sqrt(abs(change))])

    def freedom(self, lesson: Lesson) -> int:
        free = np.broadcast_to(lesson.free("variances"), self.variances.shape)
        return super().freedom(lesson) - (int(np.tril(free, -1).sum()) if self.noise.full else 0)
