"""Noise that is a random combination of a few functions; and such bases for any other noise."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen
from bourn.curves import rank
from bourn.curves.base import Noise, Part, optional
from bourn.curves.covariances import Covariances, square_root
from bourn.curves.dense import by_row, evaluate
from bourn.curves.points import Points, read_times
from bourn.curves.settings import Shape


class Basis(Part):
    """Noise of covariance ``scale * a(t)' cov a(s)``, plus `white`.

    `functions` is a: a list of functions of time, one function that gives a column for each, or
    those columns. Without `cov`, the coefficients are independent and their variance is estimated.
    If it only `approximates` another noise, a fit takes its error bars from that one.
    """

    form, amplitude = "basis", "scale"
    lean = 0.5  # few coefficients measure it, so its prior is flat in their size (Gelman, 2006)
    functions: Any
    cov: Array | None
    scale: float | None

    def __init__(
        self,
        functions: Any,
        cov: ArrayLike | None = None,
        white: float | None = None,
        *,
        scale: float | None = 1.0,
        approximates: Noise | None = None,
    ) -> None:
        if isinstance(functions, list | tuple) and functions and all(map(callable, functions)):
            functions = tuple(functions)
        elif not callable(functions):
            functions = checks.finite("functions", functions)
            if functions.ndim != 2 or not functions.size:
                raise InputError(f"functions has shape {functions.shape}; give a column for each")
        if cov is not None:
            cov = checks.finite("cov", cov)
            cov = np.diag(cov) if cov.ndim == 1 else cov
            cov = checks.covariance("cov", cov, checks.size("cov", cov, -1))
        self._set(
            functions=functions,
            cov=cov,
            white=optional("white", white, zero=True),
            scale=None if cov is None else optional("scale", scale),
            approximates=None if approximates is None else _known(approximates),
        )
        if approximates is not None and self.unknown:
            raise InputError("a basis that approximates another noise needs its cov and white")

    @property
    def is_timed(self) -> bool:
        return not isinstance(self.functions, np.ndarray)

    def columns(self, points: Points) -> Array:
        """The functions at the points."""
        given, t = self.functions, points.times
        if not self.is_timed:
            across = len(given) != len(points.given) == given.shape[1]
            A = by_row("functions", given.T if across else given, points)
        elif isinstance(given, tuple):
            A = np.column_stack([evaluate(f"function {j}", f, t) for j, f in enumerate(given)])
        else:
            with np.errstate(all="ignore"):
                made = given(t)
            if isinstance(made, list | tuple):
                made = np.column_stack(np.broadcast_arrays(t, *made)[1:])
            A = checks.finite("functions(t)", made)
            A = A[:, None] if A.ndim == 1 else A.T if A.ndim == 2 and len(A) != len(t) else A
            if A.ndim != 2 or len(A) != len(t):
                raise InputError(f"functions gave shape {np.shape(made)} for {len(t)} times")
        if self.cov is not None and A.shape[1] != len(self.cov):
            raise InputError(f"there are {A.shape[1]} functions, but cov is for {len(self.cov)}")
        return A

    def loads(self, points: Points) -> Array:
        """The noise's response to independent standard normals, at unit scale."""
        A = self.columns(points)
        return A if self.cov is None else A @ square_root(self.cov, "the coefficients")

    def between(self, a: Points, b: Points, shape: Shape) -> Array:
        if not self.is_timed and a.given is not b.given:
            raise InputError("functions is a table, so it says nothing of other times")
        return np.asarray(self.loads(a) @ self.loads(b).T)

    def variances(self, points: Points) -> Array:
        return np.asarray((self.loads(points) ** 2).sum(axis=1))

    def pinned(self, points: Points) -> dict[str, Any]:
        return {"cov": np.eye(self.columns(points).shape[1])} if self.cov is None else {}

    def factor(self, points: Points, roots: Array | float = 1.0) -> tuple[Array, Array]:
        """Q and R of the columns, whose rows are first multiplied by `roots`. They must differ."""
        A = self.columns(points) * roots
        if A.shape[1] > len(A):
            raise InputError(f"the basis has {A.shape[1]} functions, but only {len(A)} points")
        Q, R = np.linalg.qr(A)
        if tied := rank.dependent(R, 2.0**-44):
            which = rank.listed([str(j) for j in tied])
            raise InputError(
                f"the basis is rank-deficient: function {which} is zero at these times"
                if len(tied) == 1
                else f"the basis is rank-deficient: functions {which} are not independent at "
                "these times; drop one of them"
            )
        return Q, R


class Eigenfunctions(Frozen):
    """The covariances of a `noise` with its values at the `nodes`, times `loads`."""

    noise: Noise
    nodes: Array
    loads: Array

    def __init__(self, noise: Noise, nodes: ArrayLike, loads: ArrayLike) -> None:
        times = checks.finite("nodes", nodes).reshape(-1)
        loads = checks.shaped("loads", loads, (len(times), checks.size("loads", loads, -1)))
        self._set(noise=_known(noise), nodes=times, loads=loads)

    def __call__(self, t: ArrayLike) -> Array:
        times, size = read_times("t", t)[0], max((1 << 22) // len(self.nodes), 1)
        pieces = (times[k : k + size] for k in range(0, len(times), size))
        return np.vstack(
            [self.noise.covariance(piece, self.nodes) @ self.loads for piece in pieces]
        )


def _known(noise: Any) -> Noise:
    if not isinstance(noise, Noise):
        raise InputError("noise must come from bourn.noise; a function R(t, s) is a Covariance(R)")
    _ = noise.settings  # which refuses one with parameters left out
    return noise


def quadrature(low: float, high: float, nodes: int = 64) -> tuple[Array, Array]:
    """The Gauss-Legendre nodes and weights for an integral from `low` to `high`."""
    from scipy.special import roots_legendre

    start = float(checks.shaped("low", low, ()))
    half = checks.positive("high - low", float(checks.shaped("high", high, ())) - start) / 2
    if (count := checks.count("nodes", nodes)) > 10_000:
        raise InputError(f"nodes is {count}; it must be at most 10,000")
    x, w = roots_legendre(count)
    return start + half * (1 + x), half * w


def read_weights(weights: Any, points: Points) -> Array:
    """The square roots of the points' quadrature weights, as a column."""
    if weights is None:
        return np.ones((len(points), 1))
    if isinstance(weights, str) and weights == "trapezoid":
        t = points.times
        spans = np.append(t[1:], t[-1]) - np.append(t[0], t[:-1])
        return np.asarray(np.sqrt(spans / 2)[:, None])
    own = checks.shaped("weights", weights, points.given.shape)[points.rows]
    if (own <= 0).any():
        raise InputError(
            f"weights must be positive, but that of row {points.row(int(own.argmin()))} is not"
        )
    return np.sqrt(own)[:, None]


def _correlated(noise: Noise, t: Any) -> tuple[Covariances, Any]:
    """The noise at those times, and its settings without the white term."""
    times, clock = read_times("t", t)
    points = Points(times, np.argsort(times, kind="stable"), None, clock)
    if not _known(noise).parts:
        raise InputError("white noise has no basis")
    return Covariances(noise, points), noise.settings._replace(white=np.zeros(1))


def nystrom(noise: Noise, nodes: Any, weights: Any, terms: int | float = 0.999) -> Basis:
    """The leading eigenfunctions of a noise's covariance, found by a quadrature rule.

    `terms` is how many, or the share of the variance to keep. Those lost in rounding are dropped.
    """
    covariances, settings = _correlated(noise, nodes)
    points = covariances.points
    roots = read_weights(weights, points)
    variances, axes = np.linalg.eigh(roots * covariances.matrix(settings) * roots.T)
    variances, axes = variances[::-1], axes[:, ::-1]
    if not variances[0] > 0 or variances[-1] < -checks.ROUNDING * variances[0]:
        raise InputError(f"the covariance of {noise!r} is zero, or not positive semi-definite")
    if isinstance(terms, float) and 0 < terms < 1:
        terms = 1 + int(np.searchsorted(np.cumsum(variances), terms * variances.sum()))
    sound = int((variances > 2.0**-44 * math.sqrt(len(points)) * variances[0]).sum())
    kept = slice(min(checks.count("terms", terms), sound))
    functions: Any = points.restore(axes[:, kept] / roots)
    if all(part.is_timed for part in noise.parts):
        pinned = noise.filled(noise.settings, points)
        functions = Eigenfunctions(pinned, points.times, roots * axes[:, kept] / variances[kept])
    return Basis(functions, variances[kept], noise.white, approximates=noise)


def karhunen_loeve(noise: Noise, t: Any, terms: int | float = 0.999) -> Basis:
    """The leading eigenvectors of a noise's covariance at the times `t`; see `nystrom`."""
    return nystrom(noise, t, None, terms)


def projection(noise: Noise, t: Any, functions: Any, weights: Any = None) -> Basis:
    """Your own `functions`, with the covariance that a noise gives their coefficients at `t`."""
    covariances, settings = _correlated(noise, t)
    roots = read_weights(weights, covariances.points)
    Q, R = Basis(functions).factor(covariances.points, roots)
    variances, axes = np.linalg.eigh((roots * Q).T @ covariances.multiply(settings, roots * Q))
    root = np.linalg.solve(R, axes * np.sqrt(variances.clip(0)))
    return Basis(functions, root @ root.T, noise.white, approximates=noise)
