"""Slow, obvious answers: the whole joint Gaussian, conditioned in 300-digit arithmetic.

Nothing here is shared with bourn. A flat state gets the variance KAPPA, which is infinite to
far more digits than the tests look at.
"""

from typing import NamedTuple

import mpmath
import numpy as np

mp = mpmath.MPContext()
mp.dps = 300
KAPPA = mp.mpf(10) ** 80
exact = np.vectorize(mp.mpf, otypes=[object])


def rounded(values):
    values = np.array(values, dtype=float)
    return np.where(abs(values) > 1e50, np.copysign(np.inf, values), values)


class Joint(NamedTuple):
    """The law of all the states (steps x n) followed by all the observations (steps x m)."""

    mean: np.ndarray
    cov: np.ndarray
    steps: int
    n: int
    log_likelihood: object = 0

    def state(self, k):
        return np.arange(k * self.n, (k + 1) * self.n)

    def observation(self, k):
        m = len(self.mean) // self.steps - self.n
        return self.steps * self.n + np.arange(k * m, (k + 1) * m)

    def given(self, indices, values):
        """Condition on one number at a time, skipping NaN and what is already known."""
        mean, cov, total = self.mean, self.cov, self.log_likelihood
        for i, value in zip(indices, np.ravel(values), strict=True):
            variance = cov[i, i]
            if np.isnan(value) or variance < mp.mpf(10) ** -100:
                continue
            error = mp.mpf(float(value)) - mean[i]
            flat = variance > mp.mpf(10) ** 50
            total -= (
                mp.log(2 * mp.pi * variance / (KAPPA if flat else 1)) + error**2 / variance
            ) / 2
            gain = cov[i] / variance
            mean, cov = mean + gain * error, cov - np.outer(gain, cov[i])
        return self._replace(mean=mean, cov=cov, log_likelihood=total)

    def observe(self, y):
        y = np.reshape(y, (len(y), -1))
        return self.given(np.concatenate([self.observation(k) for k in range(len(y))]), y)

    def law(self, indices):
        return rounded(self.mean[indices]), rounded(self.cov[np.ix_(indices, indices)])

    def laws(self, pick=None):
        pairs = [self.law((pick or self.state)(k)) for k in range(self.steps)]
        return tuple(np.array(part) for part in zip(*pairs, strict=True))

    def filtered(self, y):
        current, pairs = self, []
        for k, row in enumerate(y):
            current = current.given(self.observation(k), row)
            pairs.append(current.law(self.state(k)))
        return tuple(np.array(part) for part in zip(*pairs, strict=True))


def joint(steps, F, Q, H, R, m0=None, P0=None, shift=0.0, bias=0.0):
    """Matrices may be constant or stacked. With no P0 the start is diffuse."""
    m, n = np.shape(H)[-2:]
    F, Q = (exact(np.broadcast_to(a, (max(steps - 1, 1), n, n))) for a in (F, Q))
    H, R = exact(np.broadcast_to(H, (steps, m, n))), exact(np.broadcast_to(R, (steps, m, m)))
    shift = exact(np.broadcast_to(shift, (max(steps - 1, 1), n)))
    bias = exact(np.broadcast_to(bias, (steps, m)))
    size = steps * (n + m)
    law = Joint(exact(np.zeros(size)), exact(np.zeros((size, size))), steps, n)

    def define(new, old, matrix, offset, noise):
        law.mean[new] = matrix @ law.mean[old] + offset
        law.cov[new] = matrix @ law.cov[old]
        law.cov[:, new] = law.cov[new].T
        law.cov[np.ix_(new, new)] = matrix @ law.cov[np.ix_(old, old)] @ matrix.T + noise

    law.mean[:n] = exact(np.zeros(n) if m0 is None else m0)
    law.cov[:n, :n] = exact(np.eye(n)) * KAPPA if P0 is None else exact(P0)
    for k in range(1, steps):
        define(law.state(k), law.state(k - 1), F[k - 1], shift[k - 1], Q[k - 1])
    for k in range(steps):
        define(law.observation(k), law.state(k), H[k], bias[k], R[k])
    return law


def discretise(drift, diffusion, h):
    """F, Q and the integral of F, from one block exponential in exact arithmetic."""
    n = len(drift)
    zero = np.zeros((n, n))
    block = np.block([[-drift, diffusion, zero], [zero, drift.T, np.eye(n)], [zero, zero, zero]])
    Z = np.array(mp.expm(mp.matrix(block.tolist()) * mp.mpf(float(h))).tolist(), dtype=object)
    F = Z[n : 2 * n, n : 2 * n].T
    return F, F @ Z[:n, n : 2 * n], Z[n : 2 * n, 2 * n :].T


def continuous(motion, times, R, m0=None, P0=None, H=None):
    parts = [discretise(motion.drift, motion.diffusion, h) for h in np.diff(times)]
    F, Q, integral = (np.array(part) for part in zip(*parts, strict=True))
    H = motion.position if H is None else H
    return joint(len(times), F, Q, H, np.atleast_2d(R), m0, P0, integral @ exact(motion.offset))


def assert_same_laws(got, mean, cov, tolerance=1e-7):
    """Errors are measured in each state's own standard deviations, so units do not matter."""
    variance = np.diagonal(cov, axis1=-2, axis2=-1)
    ours = np.diagonal(got.cov, axis1=-2, axis2=-1)
    known = np.isfinite(variance)
    np.testing.assert_array_equal(np.isfinite(ours), known)
    assert (ours >= 0).all()
    np.testing.assert_array_equal(got.cov, got.cov.mT)
    # A state that is known exactly is judged against the largest spread that it ever has.
    spread = np.sqrt(np.where(known, abs(variance), 0.0))
    size = np.maximum(spread, abs(mean) * known).max(axis=0)
    spread = np.where(spread > 1e-30, spread, np.where(size > 1e-30, size, 1.0))
    allowed = tolerance * spread + 1e-13 * abs(mean)
    assert (abs(got.mean - mean) <= allowed)[known].all(), abs((got.mean - mean) / spread).max()
    both = known[..., :, None] & known[..., None, :]
    error = abs(np.where(both, got.cov, 0.0) - np.where(both, cov, 0.0))
    error /= spread[..., :, None] * spread[..., None, :]
    assert error.max() <= tolerance, error.max()
