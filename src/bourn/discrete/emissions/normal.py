"""Normal observations."""

import functools
import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.jit import spread
from bourn.core.series import Rows
from bourn.discrete.emissions.base import Emission, Outlook, Seen, alike, bounded, per_state
from bourn.discrete.free import UNUSED, Lesson
from bourn.discrete.kernels import densities
from bourn.discrete.kernels.plan import aligned, padded

_SINGULAR = 1e-13  # the least eigenvalue of a correlation matrix
_FAR = 1e4  # a mean that moves by more variances than this has cost its variance some digits
_NARROW = 1e-6  # of the variance of all the data; a narrower state may be collapsing
_RUN = 1024  # rows that a thread takes together


class Normal(Emission):
    """`means` is (K,) or (K, d). `variances` has that shape, or is (K, d, d) for covariances.

    If `tied`, all the states share one variance, one diagonal (d,), or one covariance (d, d).
    """

    means: Array
    variances: Array
    tied: bool
    full: bool

    def __init__(self, means: Any, variances: Any, tied: bool = False) -> None:
        means, variances = per_state("means", means), checks.finite("variances", variances)
        states, size = len(means), means[0].size
        full = variances.ndim == (2 if tied else 3)
        if full:
            variances = checks.shaped("variances", variances, (states, size, size)[bool(tied) :])
            variances = checks.covariance("variances", variances, size, stack=True)
            scale = np.sqrt(bounded("the diagonal of variances", variances.diagonal(0, -2, -1)))
            least = np.linalg.eigvalsh(variances / scale[..., None] / scale[..., None, :])[..., 0]
            for state in np.flatnonzero(least < _SINGULAR)[:1]:
                raise InputError(
                    f"variances{f'[{state}]' * (not tied)} is singular, so has no density"
                )
        else:
            variances = bounded(
                "variances", alike("variances", variances, means[0] if tied else means)
            )
        self._set(means=means, variances=variances, tied=bool(tied))
        self._set(states=states, size=size, full=full)

    @property
    def centres(self) -> Array:
        return self.means.reshape(self.states, self.size)

    @functools.cached_property
    def spreads(self) -> Array:
        """Each state's variances (K, d) or covariance (K, d, d)."""
        shape = (self.size,) * (1 + self.full)
        return np.broadcast_to(self.variances.reshape(-1, *shape), (self.states, *shape))

    @functools.cached_property
    def tables(self) -> tuple[Array, Array, Array]:
        if self.full:
            return _whitening(self.centres, self.spreads)
        offsets = -0.5 * (math.log(2 * math.pi) + np.log(self.spreads))
        offsets = np.column_stack([offsets, offsets.sum(1)])
        scales = math.sqrt(0.5) / np.sqrt(self.spreads)
        return _in_lanes(self.centres), _in_lanes(scales), _in_lanes(offsets)

    def fill_logs(self, seen: Seen, out: Array) -> None:
        if not self.full:
            densities.diagonal_logs(seen.values, *self.tables, out)
            return
        errors = aligned(self.size, 8)
        densities.full_logs(seen.values, *self.tables, errors, out)
        for rows, known in _gaps(seen):
            part = np.zeros((len(rows), self.states))
            if known.any():
                tables = _whitening(self.centres[:, known], self.spreads[:, known][:, :, known])
                densities.full_logs(frozen(seen.values[rows][:, known]), *tables, errors, part)
            out[rows] = part
        if np.isnan(out.sum()):  # a residual overflowed
            np.nan_to_num(out, copy=False, nan=-np.inf, neginf=-np.inf)

    def draw(self, states: Array, rows: Rows, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((len(states), self.size))
        if not self.full:
            return np.asarray(self.centres[states] + np.sqrt(self.spreads)[states] * noise)
        for state, root in enumerate(np.linalg.cholesky(self.spreads)):
            noise[states == state] = noise[states == state] @ root.T
        return np.asarray(self.centres[states] + noise)

    def law(self, outlook: Outlook) -> Any:
        return outlook.mixed(self.centres, self.spreads)

    def refit(self, seen: Seen, weights: Array, lesson: Lesson) -> Self:
        if self.full:
            free = lesson.whole_states("means")[:, None]
        else:
            free = np.broadcast_to(lesson.free("means"), self.means.shape).reshape(self.states, -1)
        means, weights = self.centres, lesson.with_prior(weights)
        for _ in range(3):
            count, linear, square = self._sums(seen, weights, means)
            shift = np.where(
                free & (count > UNUSED), linear / np.where(count > UNUSED, count, 1), 0.0
            )
            moved = shift[..., None] * linear[:, None] if self.full else shift * linear
            means, square = means + shift, square - moved
            if (shift * linear <= _FAR * (square.diagonal(0, 1, 2) if self.full else square)).all():
                break
        return self.with_sums(means, count, square, seen, lesson)

    def with_sums(
        self, means: Array, count: Array, square: Array, seen: Seen, lesson: Lesson
    ) -> Self:
        """With those means, and variances from the sums of weights (K, d) and of squared errors."""
        own = square.diagonal(0, 1, 2) if self.full else square
        total = np.maximum(count.sum(0), np.finfo(float).tiny)
        pooled = (own + count * (means - (count * means).sum(0) / total) ** 2).sum(0) / total
        old = self.spreads[: 1 if self.tied else None]
        if self.tied:
            count, square = count.sum(0, keepdims=True), square.sum(0, keepdims=True)
        if not self.full:
            free = np.broadcast_to(lesson.free("variances"), self.variances.shape).reshape(
                old.shape
            )
        else:
            count, free = count[..., None], lesson.whole_states("variances")[:, None, None]
            if self.tied and not free.all() == free.any():
                raise InputError("a tied covariance must be all free or all fixed")
        free = (free[:1] if self.tied else free) & (count > UNUSED)
        new = np.where(free, square / np.where(count > UNUSED, count, 1), old)
        least = 1e-30 * (means**2).max(0)
        new, collapsed = _widened(new, old, pooled * _NARROW + least, least, seen)
        lesson.collapse("variances", collapsed & free.reshape(len(new), -1).any(1))
        new = np.where(free, new, old).reshape(self.variances.shape)
        return type(self)(means.reshape(self.means.shape), new, self.tied)

    def _sums(self, seen: Seen, weights: Array, centres: Array) -> tuple[Array, Array, Array]:
        """Each state's weighted sums of the powers 0 to 2 of the errors from its centre."""
        size, lanes, values = self.size, _in_lanes(centres), seen.values
        gaps = list(_gaps(seen)) if self.full else []
        own = weights
        if gaps:
            whole = ~np.isnan(values).any(1)
            values, own = frozen(values[whole]), weights[whole]
        parts = {}

        def task(first: int, last: int) -> None:
            rows = slice(first * _RUN, last * _RUN)
            if self.full:
                parts[first], errors = (
                    aligned(size + 1, size + 1, len(lanes.T)),
                    aligned(8, size + 1, 8),
                )
                errors[:, size] = 1.0
                densities.full_moments(values[rows], own[rows], lanes, errors, parts[first])
            else:
                parts[first] = aligned(3, *lanes.shape)
                densities.diagonal_moments(values[rows], own[rows], lanes, parts[first])

        spread(task, np.full(len(values) // _RUN + 1, _RUN * lanes.size * size**self.full // 8))
        sums = np.sum([parts[first] for first in sorted(parts)], axis=0)[..., : self.states]
        if not self.full:
            return sums[0].T, sums[1].T, sums[2].T
        sums = sums.transpose(2, 0, 1)
        sums = sums + np.tril(sums, -1).mT
        for rows, known in gaps:
            if known.any():
                sums += self._completed(seen.values[rows], weights[rows], known, centres)
        return np.repeat(sums[:, -1, -1:], size, 1), sums[:, -1, :-1], sums[:, :-1, :-1]

    def _completed(self, values: Array, weights: Array, known: Array, centres: Array) -> Array:
        """The expected products of ``(y - centres, 1)``, for rows that lack the same components."""
        sums = np.zeros((self.states, self.size + 1, self.size + 1))
        for k, (mean, cov) in enumerate(zip(self.centres, self.spreads, strict=True)):
            gain = np.linalg.solve(cov[known][:, known], cov[known])
            errors = (values - mean)[:, known] @ gain + (mean - centres[k])
            errors = np.column_stack([errors, np.ones(len(errors))])
            sums[k] = (errors.T * weights[:, k]) @ errors
            left = (cov - cov[:, known] @ gain) * np.outer(~known, ~known)
            sums[k, :-1, :-1] += weights[:, k].sum() * left
        return sums

    def freedom(self, lesson: Lesson) -> int:
        free = np.broadcast_to(lesson.free("variances"), self.variances.shape)
        return super().freedom(lesson) - (int(np.tril(free, -1).sum()) if self.full else 0)


def _in_lanes(table: Array) -> Array:
    """With the states last, in whole lanes."""
    out = aligned(*table.shape[1:], padded(len(table)))
    out[..., : len(table)] = np.moveaxis(table, 0, -1)
    return out


def _whitening(means: Array, covs: Array) -> tuple[Array, Array, Array]:
    scale = np.sqrt(covs.diagonal(0, 1, 2))[:, None]
    inverse = np.linalg.inv(np.linalg.cholesky(covs / scale / scale.mT)) / scale
    offsets = np.log(inverse.diagonal(0, 1, 2) / math.sqrt(2 * math.pi)).sum(1)
    return _in_lanes(means), _in_lanes(inverse * math.sqrt(0.5)), _in_lanes(offsets)


def _gaps(seen: Seen) -> Iterator[tuple[Array, Array]]:
    """The rows that have each pattern of missing components, and which components they have."""
    if not seen.complete:
        missing = np.isnan(seen.values)
        rows = np.flatnonzero(missing.any(1))
        rows = rows[np.lexsort(np.packbits(missing[rows], axis=1).T)]
        for own in np.split(rows, 1 + np.flatnonzero(np.diff(missing[rows], axis=0).any(1))):
            yield own, ~missing[own[0]]


def _widened(
    new: Array, old: Array, narrow: Array, least: Array, seen: Seen
) -> tuple[Array, Array]:
    """Spreads no finer than the data can resolve, and which states had to be held to that."""
    full = new.ndim == 3
    own, before = (new.diagonal(0, 1, 2), old.diagonal(0, 1, 2)) if full else (new, old)
    floor = np.zeros(own.shape)
    if (own <= narrow).any():
        floor = np.minimum(np.maximum(seen.grain, least), before)
    if not full:
        return np.maximum(new, floor), np.asarray((new < floor).any(1))
    scale = np.sqrt(np.maximum(own, floor))
    scales = scale[..., None] * scale[:, None]
    bends, axes = np.linalg.eigh(
        (new + np.eye(len(narrow)) * (floor - own).clip(0)[:, None]) / scales
    )
    collapsed = (own < floor).any(1) | (bends[:, 0] < 1e3 * _SINGULAR)
    held = axes * np.maximum(bends, 1e3 * _SINGULAR)[:, None] @ axes.mT * scales
    return np.where(collapsed[:, None, None], held, new), collapsed
