"""Tumashev's estimator (1968): least squares on the coefficients of the residuals in a basis.

With m functions and n parameters, m >= n weighs the coefficients by the inverse of their
covariance. With m < n they can all be made zero, and plain least squares settles the rest.
The covariance of the result is always the sandwich under the whole noise.
"""

import functools
from typing import Any

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.curves import rank
from bourn.curves.base import Noise
from bourn.curves.basis import Basis, read_weights
from bourn.curves.covariances import Covariances
from bourn.curves.differences import length
from bourn.curves.estimation import FINE, ROUGH, Estimate, sandwich
from bourn.curves.points import Points
from bourn.curves.solver import Solution, Solver, Tangent


def estimate(
    solver: Solver, start: Tangent, noise: Noise | None, points: Points, weights: Any
) -> tuple[Estimate, Array]:
    """Also returns the share of each parameter's derivative that lies outside the basis."""
    if not isinstance(noise, Basis) or noise.scale is None:
        raise InputError(
            'method="tumashev" needs noise=Basis(functions, cov); noise.karhunen_loeve, '
            "noise.nystrom and noise.projection make one from any other noise"
        )
    if isinstance(weights, str) and points.clock is None:
        raise InputError("the trapezoid rule needs a time for each row; give them as times=")
    roots = read_weights(weights, points)
    Q, _ = noise.factor(points, roots)
    solution = solver.solve(lambda columns: roots * columns, start, ROUGH)
    solver.require_separate(solution)
    _overlap(solver, Q, roots * solution.tangent.columns[:, :-1])
    if noise.white is None:
        noise = noise.replace(white=_white(noise.columns(points), solution.tangent, points))
    whole = Covariances(noise.approximates or noise, points)

    if Q.shape[1] >= len(start.params):
        whitening = _whitening(whole, roots * Q)
        solution = solver.solve(lambda columns: whitening.T @ columns, solution.tangent, FINE)
        J = solution.tangent.columns[:, :-1]
        root, gains = solution.root, whitening @ np.linalg.qr(whitening.T @ J)[0]
    else:
        solution = _constrained(solver, solution, Q, roots)
        root, gains = _gains(Q, roots, solution.tangent)
    J = roots * solution.tangent.columns[:, :-1]
    _overlap(solver, Q, J)
    outside = np.hypot.reduce(J - Q @ (Q.T @ J), axis=0) / np.hypot.reduce(J, axis=0)
    return Estimate.of_one(solution, whole.noise, root @ sandwich(whole, gains)), outside


def _overlap(solver: Solver, Q: Array, J: Array) -> None:
    """Refuse a basis that meets the derivatives in fewer directions than the smaller has."""
    own, R = np.linalg.qr(J / np.hypot.reduce(J, axis=0))
    _, cosines, axes = np.linalg.svd(Q.T @ own, full_matrices=False)
    unseen = cosines <= solver.curve.accuracy * np.linalg.cond(R)
    if unseen.any() and Q.shape[1] < J.shape[1]:
        raise InputError(
            "a combination of the basis functions is orthogonal to every derivative of the model, "
            "so no parameters can fit its coefficient; change the basis"
        )
    if unseen.any():
        tied = rank.involved(np.linalg.solve(R, axes[unseen].T).T)
        raise InputError(
            f"the basis cannot {'separate' if len(tied) > 1 else 'see'} "
            f"{rank.listed([solver.curve.names[j] for j in tied])}: it has rank "
            f"{int((~unseen).sum())} on the model's {J.shape[1]} derivatives; add functions to it"
        )


def _white(A: Array, tangent: Tangent, points: Points) -> float:
    """From what neither the basis nor the model explains. With `sigma` there is none to add."""
    if points.variances is not None:
        return 0.0
    both, r = np.hstack([A, tangent.columns[:, :-1]]), tangent.columns[:, -1]
    both /= np.hypot.reduce(both, axis=0)
    found, _, used, _ = np.linalg.lstsq(both, r, rcond=1e-8)
    if len(r) <= used:
        raise InputError("no points are left to estimate the white variance from; give white=")
    return length(r - both @ found) ** 2 / (len(r) - int(used))


def _whitening(whole: Covariances, readers: Array) -> Array:
    """Combinations of the `readers` that read independent standard normals from the noise."""
    variances, axes = np.linalg.eigh(readers.T @ whole.multiply(whole.noise.settings, readers))
    if not variances[0] > 2.0**-50 * variances[-1]:
        raise InputError(
            "the covariance of the basis's coefficients is singular; use fewer functions"
        )
    return np.asarray(readers @ (axes / np.sqrt(variances)))


def _gains(Q: Array, roots: Array, tangent: Tangent) -> tuple[Array, Array]:
    """For m < n, the step from the tangent is ``root gains' residuals``."""
    own, R = np.linalg.qr(roots * tangent.columns[:, :-1])
    seen = Q.T @ own
    return np.linalg.inv(R), roots * (own + (Q - own @ seen.T) @ np.linalg.pinv(seen, 0.0).T)


def _constrained(solver: Solver, solution: Solution, Q: Array, roots: Array) -> Solution:
    """The solver nears the constraint under a growing penalty; exact steps then meet it."""

    def penalised(penalty: float, columns: Array) -> Array:
        return np.vstack([penalty * (Q.T @ (roots * columns)), roots * columns])

    for penalty in 1e1, 1e2, 1e4:
        solution = solver.solve(functools.partial(penalised, penalty), solution.tangent, ROUGH)
    tangent, size = solution.tangent, length(roots[:, 0] * solver.y)
    for _ in range(50):
        root, gains = _gains(Q, roots, tangent)
        pull = gains.T @ tangent.columns[:, -1]
        params = tangent.params + root @ pull
        if ((params < solver.bounds[0]) | (params > solver.bounds[1])).any():
            met = length(Q.T @ (roots[:, 0] * tangent.columns[:, -1])) <= 1e-6 * size
            return solution._replace(converged=solution.converged and met)
        tangent = solver.tangent(params)
        if length(pull) <= 1e-10 * size:
            return solution._replace(tangent=tangent, converged=True)
    return solution._replace(converged=False)
