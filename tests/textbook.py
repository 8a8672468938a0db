"""Nonlinear and switching filters as the textbooks write them, with explicit inverses."""

import itertools

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal


def tangent(f, mean, cov):
    """The mean and covariance of f(x), and its covariance with x."""
    steps = 1e-5 * np.diag(np.sqrt(cov.diagonal()))
    J = np.array([(f(mean + h) - f(mean - h)) / (2 * h.sum()) for h in steps]).T
    return f(mean), J @ cov @ J.T, cov @ J.T


def sigma_points(alpha, beta, kappa):
    def transform(f, mean, cov):
        n = len(mean)
        scale = alpha**2 * (n + kappa)
        root = np.linalg.cholesky(scale * cov).T
        points = np.vstack([mean, mean + root, mean - root])
        w = np.r_[1 - n / scale, np.full(2 * n, 0.5 / scale)]
        values = np.array([f(x) for x in points])
        centre = w @ values
        w[0] += 1 - alpha**2 + beta
        apart = values - centre
        return centre, apart.T * w @ apart, (points - mean).T * w @ apart

    return transform


def update(transform, h, R, mean, cov, y):
    seen = ~np.isnan(y)
    if not seen.any():
        return mean, cov, 0.0
    expected, S, cross = transform(lambda x: h(x)[seen], mean, cov)
    S = S + R[np.ix_(seen, seen)]
    gain = cross @ np.linalg.inv(S)
    density = multivariate_normal(expected, S).logpdf(y[seen])
    return mean + gain @ (y[seen] - expected), cov - gain @ S @ gain.T, density


def gaussian_passes(transform, f, Q, h, R, mean, cov, y):
    """The filtered and the smoothed means and covariances, and the log-likelihood."""
    filtered, predicted, total = [], [], 0.0
    for k, row in enumerate(y):
        if k:
            mean, cov, cross = transform(f, mean, cov)
            predicted.append((mean, cov := cov + Q, cross))
        mean, cov, density = update(transform, h, R, mean, cov, row)
        filtered.append((mean, cov))
        total += density
    smoothed = [filtered[-1]]
    for (mean, cov), (ahead, spread, cross) in zip(filtered[-2::-1], predicted[::-1], strict=True):
        gain, (later, later_cov) = cross @ np.linalg.inv(spread), smoothed[-1]
        smoothed.append((mean + gain @ (later - ahead), cov + gain @ (later_cov - spread) @ gain.T))
    return *(
        tuple(map(np.array, zip(*laws, strict=True))) for laws in (filtered, smoothed[::-1])
    ), total


def mixture(weights, means, covs):
    mean = weights @ means
    return mean, sum(
        w * (P + np.outer(m - mean, m - mean)) for w, m, P in zip(weights, means, covs, strict=True)
    )


def imm(transform, modes, initial, A, mean, cov, y):
    """Each mode is f, Q, h and R. Gives means, covariances, mode probabilities and likelihood."""
    laws, p, out, total = [(mean, cov)] * len(modes), np.asarray(initial), [], 0.0
    for k, row in enumerate(y):
        prior, (means, covs), laws = p @ A if k else p, map(np.array, zip(*laws, strict=True)), []
        for j, (f, Q, h, R) in enumerate(modes):
            m, P = mixture(p * A[:, j] / prior[j], means, covs) if k else (mean, cov)
            if k:
                m, P, _ = transform(f, m, P)
            laws.append(update(transform, h, R, m, P + Q * (k > 0), row))
        means, covs, densities = map(np.array, zip(*laws, strict=True))
        total += (step := logsumexp(np.log(prior) + densities))
        p, laws = prior * np.exp(densities - step), list(zip(means, covs, strict=True))
        out.append((*mixture(p, means, covs), p))
    return *map(np.array, zip(*out, strict=True)), total


def on_a_line(x, prior, moves, likelihoods):
    """Sums on the points x: the filtered and smoothed means and variances, and the likelihood."""
    forward, total, step = [], 0.0, x[1] - x[0]
    for own in likelihoods:
        p = (forward[-1] @ moves if forward else prior) * own * step
        total += np.log(p.sum())
        forward.append(p / p.sum())
    later, backward = np.ones(len(x)), []
    for p, own in zip(forward[::-1], likelihoods[::-1], strict=True):
        backward.insert(0, p * later / (p @ later))
        later = moves @ (own * later) / later.max()
    return *((p @ x, p @ x**2 - (p @ x) ** 2) for p in map(np.array, (forward, backward))), total


def every_sequence(linear, initial, A, y):
    """The exact smoothed means and mode probabilities. ``linear(sequence)`` is a linear model."""
    sequences = np.array(list(itertools.product(range(len(A)), repeat=len(y))))
    found = [linear(sequence).smooth(y) for sequence in sequences]
    logs = np.log(initial[sequences[:, 0]] * A[sequences[:, :-1], sequences[:, 1:]].prod(axis=1))
    logs += [own.log_likelihood for own in found]
    weights = np.exp(logs - logsumexp(logs))
    modes = np.einsum("s,stk->tk", weights, np.eye(len(A))[sequences])
    return np.einsum("s,stn->tn", weights, [own.mean for own in found]), modes, logsumexp(logs)
