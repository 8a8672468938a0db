"""The covariance K of a noise at given points, used in whichever way is cheapest.

White and Markov parts take linear time. A basis is a correction of low rank to their whitener.
Any other part makes the whole matrix dense.
"""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from bourn.core.arrays import Array
from bourn.core.checks import ROUNDING
from bourn.core.errors import InputError
from bourn.curves.markov import Chain, padded
from bourn.curves.points import Points
from bourn.curves.settings import Reduced, Settings

if TYPE_CHECKING:
    from bourn.curves.base import Noise

MOST_DENSE = 8_000
Whitener: TypeAlias = Callable[[Array], tuple[Array, float]]
"""Takes columns to W times them, where W K W' = I; and gives the log determinant of K."""

_BLOCK = 1 << 20  # entries of a covariance that are made at once


def upper_factor(columns: Array) -> Array:
    """The square R of the columns' QR factorisation."""
    from scipy.linalg.lapack import dgeqrf

    rows, count = columns.shape
    if rows > max(4096, 4 * count):  # by blocks that stay in the cache
        size = max(2048, 2 * count)
        return upper_factor(
            np.vstack([upper_factor(columns[k : k + size]) for k in range(0, rows, size)])
        )
    R = np.zeros((count, count))
    R[:rows] = dgeqrf(columns)[0][:count]
    return R * _upper(count)


@functools.cache
def _upper(count: int) -> Array:
    return np.triu(np.ones((count, count)))


def require_dense(rows: int, what: str) -> None:
    if rows > MOST_DENSE:
        raise InputError(
            f"{what} needs a dense matrix, which allows {MOST_DENSE:,} points, not {rows:,}; "
            "Matern, Oscillator, AR and Basis noises take any number"
        )


class Covariances:
    """Except for `reduce`, the methods take settings of one node."""

    def __init__(self, noise: "Noise", points: Points) -> None:
        self.noise, self.points = noise, points
        self.parts: list[Any] = list(noise.parts)
        self.forms: dict[str, list[int]] = {"markov": [], "basis": [], "dense": []}
        for i, part in enumerate(noise.parts):
            self.forms[part.form].append(i)
            if part.is_timed and points.clock is None:
                raise InputError(f"{noise!r} needs a time for each row; give them as times=")
        if self.forms["dense"]:
            require_dense(len(points), repr(noise))
        markov = [self.parts[i] for i in self.forms["markov"]]
        self.chain = Chain(markov, points) if markov else None
        self.is_markov = len(markov) == len(self.parts) > 0
        self.loads = {i: self.parts[i].loads(points) for i in self.forms["basis"]}

    @property
    def cost(self) -> float:
        """Of one node, in steps of a small Kalman filter."""
        rows, rank = len(self.points), sum(loads.shape[1] for loads in self.loads.values())
        return rows * (rows if self.forms["dense"] else 1.0 + 2 * rank)

    def diagonal(self, settings: Settings) -> Array:
        """The variance of each point's independent error."""
        own = np.zeros(len(self.points)) if self.points.variances is None else self.points.variances
        return np.asarray(settings.white[0] + settings.gain[0] * own)

    def matrix(self, settings: Settings, others: Points | None = None) -> Array:
        """K; or the covariances with other measurements, which share no white noise."""
        points, across = self.points, others or self.points
        require_dense(math.isqrt(len(points) * len(across)), "a covariance")
        K, size = np.zeros((len(points), len(across))), max(_BLOCK // len(across), 1)
        for first in range(0, len(K), size):
            rows = slice(first, first + size)
            down = points if size >= len(K) else points.take(rows)
            for i, part in enumerate(self.parts):
                K[rows] += settings.amplitudes[0, i] * part.between(
                    down, across, settings.shapes[i]
                )
        if others is None:
            K.flat[:: len(K) + 1] += self.diagonal(settings)
        return K

    def variances(self, settings: Settings, points: Points) -> Array:
        """Of the correlated parts."""
        own = (
            a * part.variances(points)
            for a, part in zip(settings.amplitudes[0], self.parts, strict=True)
        )
        return sum(own, np.zeros(len(points)))

    def whitener(self, settings: Settings) -> Whitener:
        if self.forms["dense"]:
            return self._dense(settings)
        base = functools.partial(self._sparse, settings)
        if not self.loads:
            return base
        loads = [loads * math.sqrt(settings.amplitudes[0, i]) for i, loads in self.loads.items()]
        # The SVD keeps its digits however small the white term is; Woodbury's formula does not.
        U, s, _ = np.linalg.svd(base(np.hstack(loads))[0], full_matrices=False)
        lengths = np.hypot(1.0, s)

        def whiten(columns: Array) -> tuple[Array, float]:
            whitened, log_det = base(columns)
            inside = U.T @ whitened
            outside = whitened - U @ inside
            outside += U @ (inside / lengths[:, None] - U.T @ outside)
            return outside, log_det + 2 * float(np.log(lengths).sum())

        return whiten

    def _sparse(self, settings: Settings, columns: Array) -> tuple[Array, float]:
        if self.chain is not None:
            self._require_distinct(settings)
            whitened, log_det = self.chain.whiten(settings.of(self.forms["markov"]), columns)
            return whitened, self._checked(log_det)
        if self.points.variances is None and (white := settings.white[0]) > 0:
            return columns / math.sqrt(white), len(columns) * math.log(white)
        diagonal = self.diagonal(settings)
        if not diagonal.all():
            hint = ', or use method="tumashev"' * bool(self.loads)
            raise InputError(
                f"row {self.points.row(int(diagonal.argmin()))} has no error of its own, so the "
                f"noise has no density; give a positive white variance or sigma{hint}"
            )
        return columns / np.sqrt(diagonal)[:, None], float(np.log(diagonal).sum())

    def _require_distinct(self, settings: Settings) -> None:
        if settings.white[0] == 0:
            exact = np.flatnonzero(self.diagonal(settings) == 0)
            if (same := np.diff(self.points.times[exact]) == 0).any():
                a, b = (self.points.row(exact[same.argmax() + k]) for k in range(2))
                raise InputError(
                    f"rows {a} and {b} have the same time, and the noise has no white term to tell "
                    "them apart; give white=, or leave it to be estimated with white=None"
                )

    def _checked(self, log_det: float) -> float:
        if not math.isfinite(log_det):
            raise InputError(
                f"the covariance of {self.noise!r} is singular or not positive definite at these "
                "times; give it a larger white variance"
            )
        return log_det

    def _dense(self, settings: Settings) -> Whitener:
        from scipy.linalg import solve_triangular
        from scipy.linalg.lapack import dpotrf

        K = self.matrix(settings)
        least = 2.0**-50 * len(K) * K.diagonal()  # a smaller pivot is only rounding
        L, failed = dpotrf(K.T, lower=True, overwrite_a=True, clean=False)
        failed = failed or (L.diagonal() ** 2 <= least).any()
        log_det = self._checked(math.nan if failed else 2 * float(np.log(L.diagonal()).sum()))
        return lambda columns: (
            solve_triangular(L, columns, lower=True, check_finite=False),
            log_det,
        )

    def measure(self, settings: Settings, values: Array) -> tuple[float, float]:
        """The squared length of the whitened values, and the log determinant."""
        if self.chain is not None and self.is_markov:
            self._require_distinct(settings)
            reduced = self.chain.reduce(settings, padded(values[:, None]))
            return float(reduced.pivots[0, 0]), self._checked(float(reduced.log_det[0]))
        whitened, log_det = self.whitener(settings)(values[:, None])
        return float(whitened[:, 0] @ whitened[:, 0]), log_det

    def reduce(self, settings: Settings, columns: Array) -> Reduced:
        """For every node. The columns should be orthonormal, as their Gram matrix may be formed."""
        if self.chain is not None and self.is_markov:
            self._require_distinct(settings)
            return self.chain.reduce(settings, padded(columns))
        nodes, c = len(settings.white), columns.shape[1]
        R, log_dets = np.tile(np.eye(c), (nodes, 1, 1)), np.full(nodes, np.nan)
        for k in range(nodes):
            try:
                whitened, log_dets[k] = self.whitener(settings.take(slice(k, k + 1)))(columns)
            except InputError:
                continue  # this node has no density; others may
            R[k] = upper_factor(whitened)
        roots = R.diagonal(0, 1, 2)
        return Reduced(R / np.where(roots == 0, 1.0, roots)[..., None], roots**2, log_dets)

    def multiply(self, settings: Settings, columns: Array) -> Array:
        """K times the columns."""
        if self.forms["dense"]:
            return np.asarray(self.matrix(settings) @ columns)
        total = self.diagonal(settings)[:, None] * columns
        if self.chain is not None:
            total += self.chain.multiply(settings.of(self.forms["markov"]), columns)
        for i, loads in self.loads.items():
            total += settings.amplitudes[0, i] * loads @ (loads.T @ columns)
        return np.asarray(total)

    def draw(self, settings: Settings, rng: np.random.Generator) -> Array:
        normals = rng.standard_normal(len(self.points))
        if self.forms["dense"]:
            return np.asarray(square_root(self.matrix(settings), repr(self.noise)) @ normals)
        total = np.sqrt(self.diagonal(settings)) * normals
        if self.chain is not None:
            total += self.chain.draw(settings.of(self.forms["markov"]), rng)
        for i, loads in self.loads.items():
            total += (
                loads @ rng.standard_normal(loads.shape[1]) * math.sqrt(settings.amplitudes[0, i])
            )
        return np.asarray(total)

    def condition(self, settings: Settings, columns: Array, new: Points) -> tuple[Array, Array]:
        """The correlated noise at `new` points: its means given each column, and its variance."""
        means, variances = np.zeros((len(new), columns.shape[1])), self.variances(settings, new)
        if self.chain is not None and self.is_markov:
            return self.chain.condition(settings, columns, new)
        if self.parts:
            whiten, size = self.whitener(settings), max(4 * _BLOCK // len(columns), 1)
            whitened = whiten(columns)[0]
            for first in range(0, len(new), size):
                rows = slice(first, first + size)
                cross = whiten(self.matrix(settings, new.take(rows)))[0]
                means[rows] = cross.T @ whitened
                variances[rows] -= np.einsum("ij,ij->j", cross, cross)
        return means, variances.clip(0)


def square_root(cov: Array, name: str) -> Array:
    """L with L L' = cov, which may be singular, in any units."""
    sd = np.sqrt(abs(cov.diagonal()))
    unit = np.where(sd > 0, sd, 1.0)
    variances, axes = np.linalg.eigh(cov / unit / unit[:, None])
    if variances[0] < -len(cov) * ROUNDING:
        raise InputError(f"the covariance of {name} is not positive semi-definite")
    return np.asarray(sd[:, None] * axes * np.sqrt(variances.clip(0)))
