"""A sum of Markov noises and white noise at given points, in linear time."""

import functools
from typing import Any

import numpy as np

from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.jit import spread
from bourn.core.series import observations
from bourn.curves import autoregression
from bourn.curves.kernels.steps import TABLE
from bourn.curves.kernels.whiten import list_steps, step_layout, whiten_nodes, whitening_layouts
from bourn.curves.points import Points
from bourn.curves.settings import Reduced, Settings
from bourn.gaussian import passes
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem

MOST_STATES = 32
_NO_VALUES, _NO_ENTRIES = frozen(np.empty(0)), frozen(np.empty(0), np.int64)
_NO_TABLE, _NOT_WANTED = frozen(np.empty((0, 0, 2, 0, 0))), np.empty((0, 1))


def padded(columns: Array) -> Array:
    """With zeros up to a multiple of four columns, so that few sizes need compiling."""
    rows, count = columns.shape
    if count == 1 or count % 4 == 0:
        return frozen(columns)
    wide = np.zeros((rows, count + -count % 4))
    wide[:, :count] = columns
    return frozen(wide)


@functools.cache
def _plan(blocks: tuple[tuple[int, int], ...]) -> tuple[Array, int]:
    kinds, sizes = np.transpose(blocks)
    if sizes.sum() > MOST_STATES or (kinds == TABLE).sum() > 1:
        raise InputError(f"a noise may have one AR term, and {MOST_STATES} states in all")
    plan = np.column_stack([kinds, np.cumsum(sizes) - sizes, sizes])
    return frozen(plan, np.int64), int(sizes.sum())


class Chain:
    """`parts` come from `bourn.curves.processes`. The settings given to a method are theirs."""

    def __init__(self, parts: list[Any], points: Points) -> None:
        self.parts, self.points = parts, points
        self.plan, self.states = _plan(tuple((part.kind, part.states) for part in parts))
        self.entries = self.counts = _NO_ENTRIES
        for part in parts:
            if part.kind == TABLE:
                counts = part.counts(points.times, points)
                self.counts = np.union1d(counts[counts != 1], [1])
                which = np.searchsorted(self.counts, counts)
                self.entries = frozen(np.concatenate([[0], 1 + which]), np.int64)

    def _values(self, settings: Settings) -> tuple[Array, Array]:
        values, table = np.zeros((len(settings.white), len(self.parts) + 1, 3)), _NO_TABLE
        values[:, :-1, 0] = settings.amplitudes
        values[:, -1, 0], values[:, -1, 1] = settings.white, settings.gain
        for b, (part, shape) in enumerate(zip(self.parts, settings.shapes, strict=True)):
            values[:, b, 1], values[:, b, 2] = part.rates(shape)
            if part.kind == TABLE:
                table = frozen(autoregression.table(shape["coefficients"], self.counts))
        return values, table

    def reduce(self, settings: Settings, columns: Array, whitened: Array = _NOT_WANTED) -> Reduced:
        """`columns` must be `padded`. With one node, `whitened` may be given room for them."""
        (values, table), (rows, c) = self._values(settings), columns.shape
        nodes, variances = len(values), self.points.variances
        data = (
            self.entries,
            self.points.times,
            _NO_VALUES if variances is None else frozen(variances),
        )
        layout, both = whitening_layouts(self.states, c)
        out = np.empty((nodes, c + 2, c))

        def task(first: int, last: int) -> None:
            own, lanes = slice(2 * first, 2 * last), both.allocate().reshape(2, -1)
            model = self.plan, values[own], table[own]
            whiten_nodes(layout, lanes, *model, *data, columns, whitened, out[own])

        pairs, cost = (nodes + 1) // 2, rows * (10.0 + self.states**3)
        if pairs == 1 or pairs * cost < 1e6:
            task(0, pairs)
        else:
            spread(task, np.full(pairs, cost))
        return Reduced(out[:, :c], out[:, c], out[:, c + 1, 0])

    def whiten(self, settings: Settings, columns: Array) -> tuple[Array, float]:
        """The whitened columns, and the log determinant."""
        if columns.shape[1] > 16:
            groups = range(0, columns.shape[1], 8)
            done = [self.whiten(settings, columns[:, k : k + 8]) for k in groups]
            return np.hstack([whitened for whitened, _ in done]), done[0][1]
        wide = padded(columns)
        whitened = np.empty(wide.shape)
        log_det = self.reduce(settings, wide, whitened).log_det
        return whitened[:, : columns.shape[1]], float(log_det[0])

    def steps(self, settings: Settings) -> tuple[Array, Array]:
        """F and Q for the gap before each point. The first Q is the stationary covariance."""
        n, layout = self.states, step_layout(self.states)
        out = np.empty((len(self.points), 2 * n * n))
        model = self.plan, *self._values(settings), self.entries, self.points.times
        list_steps(layout, layout.allocate(), *model, out)
        Ft, Q = out.reshape(-1, 2, n, n).swapaxes(0, 1)
        return Ft.mT, Q

    def _carry(self, F: Array, pushes: Array, transpose: str = "N") -> Array:
        """Solve x[k] - F[k] x[k-1] = pushes[k], which is a banded system; or its transpose."""
        from scipy.linalg.lapack import dtbtrs

        rows, n, count = pushes.shape
        band = np.zeros((rows, n, 2 * n))
        for j in range(n):
            band[:-1, j, n - j : 2 * n - j] = -F[1:, :, j]
        flat = band.reshape(rows * n, -1).T, pushes.reshape(rows * n, count)
        return np.asarray(dtbtrs(*flat, uplo="L", trans=transpose, diag="U")[0]).reshape(
            pushes.shape
        )

    def multiply(self, settings: Settings, columns: Array) -> Array:
        """The covariance, less its diagonal terms, times the columns."""
        (F, Q), read = self.steps(settings), self.plan[:, 1]
        pushes = np.zeros((len(columns), self.states, columns.shape[1]))
        pushes[:, read] = columns[:, None]
        return np.asarray(self._carry(F, Q @ self._carry(F, pushes, "T"))[:, read].sum(axis=1))

    def draw(self, settings: Settings, rng: np.random.Generator) -> Array:
        """Without the white term."""
        F, Q = self.steps(settings)
        pushes = rng.standard_normal((len(F), self.states, 1))
        for j in range(self.states):  # Cholesky's method on all the steps, where Q may be singular
            pivot = Q[:, j, j, None]
            root = np.sqrt(np.where(pivot > 0, pivot, np.inf))
            Q[:, j:, j] /= root
            Q[:, j + 1 :, j + 1 :] -= Q[:, j + 1 :, j, None] * Q[:, None, j + 1 :, j]
        return np.asarray(self._carry(F, np.tril(Q) @ pushes)[:, self.plan[:, 1], 0].sum(axis=1))

    def condition(self, settings: Settings, columns: Array, new: Points) -> tuple[Array, Array]:
        """The correlated noise at `new` points: its means given each column, and its variance."""
        points, n, old = self.points, self.states, len(self.points)
        times = np.concatenate([points.times, new.times])
        order = np.argsort(times, kind="stable")
        parts = [part.replace(**part.pinned(points)) for part in self.parts]
        F, Q = Chain(parts, Points(times, order)).steps(settings)
        H, R = np.zeros((1, 1, n)), np.ones(len(times))
        H[..., self.plan[:, 1]] = 1.0
        own = 0.0 if points.variances is None else settings.gain[0] * points.variances
        R[:old] = settings.white[0] + own
        offset, control, bias = np.zeros((1, n)), np.zeros((1, n, 0)), np.zeros((1, 1))
        sensor = H, np.ones((1, 1, 1)), bias
        model = Matrices(False, F[1:], Q[1:], offset, control, *sensor, np.zeros(n), Q[0])
        asked, means = np.argsort(order)[old:], []
        for column in columns.T:
            y, rows = observations(np.append(column, np.full(len(new), np.nan))[order], 1)
            out = passes.run_smoother(Problem(model, rows, y, observation_cov=R[order]))
            means.append(out.mean[asked, :, 0] @ H[0, 0])
        return np.transpose(means), (out.cov[asked] @ H[0, 0] @ H[0, 0]).clip(0)
