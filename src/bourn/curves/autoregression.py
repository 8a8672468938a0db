"""Autoregressions of unit variance, a row for each node, by the Durbin-Levinson recursion.

One is stationary exactly when its partial autocorrelations all lie between -1 and 1.
"""

import numpy as np

from bourn.core.arrays import Array


def partials(coefficients: Array) -> Array:
    found = coefficients.copy()
    with np.errstate(all="ignore"):
        for k in range(found.shape[1] - 1, 0, -1):
            last, front = found[:, k, None], found[:, :k]
            found[:, :k] = (front + last * front[:, ::-1]) / (1 - last**2)
    return found


def from_partials(kappa: Array) -> tuple[Array, Array, Array]:
    """The coefficients, the correlations at lags 0 to p, and the variance of a shock."""
    nodes, order = kappa.shape
    phi, rho, left = kappa.copy(), np.ones((nodes, order + 1)), np.ones(nodes)
    for k in range(order):
        rho[:, k + 1] = kappa[:, k] * left + (phi[:, :k] * rho[:, k:0:-1]).sum(axis=1)
        phi[:, :k] -= kappa[:, k, None] * phi[:, :k][:, ::-1]
        left = left * (1 - kappa[:, k]) * (1 + kappa[:, k])
    return phi, rho, left


def sample_partials(series: Array, order: int) -> Array:
    """Burg's estimates."""
    forward, backward, kappa = series, series, np.zeros(order)
    for k in range(order):
        forward, backward = forward[1:], backward[:-1]
        if (energy := forward @ forward + backward @ backward) > 0:
            kappa[k] = np.clip(2 * (forward @ backward) / energy, -0.999999, 0.999999)
        forward, backward = forward - kappa[k] * backward, backward - kappa[k] * forward
    return kappa


def table(coefficients: Array, counts: Array) -> Array:
    """F and Q, as (nodes, entries, 2, p, p): over an infinite gap, and then over each of `counts`.

    The state is the last p values, latest first. Steps are joined by doubling.
    """
    nodes, p = coefficients.shape
    _, rho, shock = from_partials(partials(coefficients))
    F, Q = np.zeros((2, nodes, 1, p, p))
    F[:] = np.eye(p, k=-1)
    F[:, 0, 0], Q[:, 0, 0, 0] = coefficients, shock
    out = np.zeros((nodes, len(counts) + 1, 2, p, p))
    out[:, 0, 1] = rho[:, abs(np.arange(p)[:, None] - np.arange(p))]
    out[:, 1:, 0] = np.eye(p)
    for bit in range(int(counts.max(initial=0)).bit_length()):
        chosen = 1 + np.flatnonzero(counts >> bit & 1)
        out[:, chosen, 0] = F @ out[:, chosen, 0]
        out[:, chosen, 1] = F @ out[:, chosen, 1] @ F.mT + Q
        F, Q = F @ F, F @ Q @ F.mT + Q
    return out
