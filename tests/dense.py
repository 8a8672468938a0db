"""CM sequences as dense joint Gaussians, straight from their equations."""

import numpy as np
from scipy.linalg import block_diag

import bourn

SIZE = 2
CLASSES = "markov", "reciprocal", "cm_l", "cm_f"


def law(cm):
    """The mean and covariance of all the states, from a model's public parameters."""
    n, ends = cm.size, cm.endpoints or cm.initial
    noise = block_diag(ends.cov, *cm.transition_cov)
    sources, x, mean = np.eye(len(noise)), [np.eye(n, len(noise))], [ends.mean[:n]]
    anchor = slice(n) if cm.anchor == "first" else slice(n, len(ends.mean))
    for k, (A, B, b) in enumerate(zip(cm.transition, cm.gain, cm.offset, strict=True)):
        x.append(A @ x[-1] + B @ sources[anchor] + sources[len(ends.mean) + k * n :][:n])
        mean.append(A @ mean[-1] + B @ ends.mean[anchor] + b)
    if len(x) == cm.steps:
        x, mean = [*x, sources[anchor]], [*mean, ends.mean[anchor]]
    return np.concatenate(mean), np.vstack(x) @ noise @ np.vstack(x).T


def markov_law(model, states):
    n = len(model.initial.mean)
    F, Q = (
        np.broadcast_to(a, (states - 1, n, n)) for a in (model.transition, model.transition_cov)
    )
    x, mean = [np.eye(n, states * n)], [model.initial.mean]
    for k, shift in enumerate(np.broadcast_to(model.transition_offset, (states - 1, n))):
        x.append(F[k] @ x[-1] + np.eye(n, states * n, (k + 1) * n))
        mean.append(F[k] @ mean[-1] + shift)
    return np.concatenate(mean), np.vstack(x) @ block_diag(model.initial.cov, *Q) @ np.vstack(x).T


def with_law_of(mean, cov, picker, new):
    """The same law given ``picker x``, which now has the law `new`."""
    own = picker @ cov @ picker.T
    gain = cov @ picker.T @ np.linalg.inv(own)
    return mean + gain @ (new.mean - picker @ mean), cov + gain @ (new.cov - own) @ gain.T


def observed(mean, cov, y, H, R):
    """The law given a prefix of observations, and their log density."""
    seen = ~np.isnan(y.ravel())
    states = len(mean) // H.shape[1]
    sensor, noise = (
        np.kron(np.eye(len(y), states), H)[seen],
        np.kron(np.eye(len(y)), R)[np.ix_(seen, seen)],
    )
    S, error = sensor @ cov @ sensor.T + noise, y.ravel()[seen] - sensor @ mean
    gain = np.linalg.solve(S, sensor @ cov).T
    density = -(np.linalg.slogdet(2 * np.pi * S)[1] + error @ np.linalg.solve(S, error)) / 2
    return mean + gain @ error, cov - gain @ sensor @ cov, density


def marginals(mean, cov, n=SIZE):
    k = np.arange(len(mean) // n)
    return mean.reshape(-1, n), cov.reshape(len(k), n, len(k), n)[k, :, k]


def assert_same_law(found, wanted, tolerance=1e-8):
    scale = np.sqrt(abs(wanted[1]).max())
    np.testing.assert_allclose(found[0], wanted[0], rtol=0, atol=tolerance * scale)
    np.testing.assert_allclose(found[1], wanted[1], rtol=0, atol=tolerance * scale**2)


def random_cov(rng, size, *stack):
    root = rng.normal(size=(*stack, size, size))
    return root @ root.mT + np.eye(size) / 4


def random_law(rng, size):
    return bourn.Gaussian(rng.normal(size=size), random_cov(rng, size))


def random_markov(rng, steps, n=SIZE):
    F, shift = rng.normal(size=(steps, n, n)) * 0.7, rng.normal(size=(steps, n))
    start = random_law(rng, n)
    return bourn.LinearGaussian(
        F, random_cov(rng, n, steps), np.eye(1, n), 0.5, start, transition_offset=shift
    )


def random_cm(kind, steps, rng, n=SIZE):
    """A model of that class, built from parameters; "partial" is induced, to part of the state."""
    sensor = {"observation": np.eye(1, n), "observation_cov": 0.5}
    if kind in ("cm_l", "cm_f"):
        count = steps - (kind == "cm_l")
        A, B, b = (rng.normal(size=(count, *shape)) * 0.7 for shape in ((n, n), (n, n), (n,)))
        if count == 0:
            return bourn.CM(
                np.eye(n), np.eye(n), np.eye(n), random_law(rng, 2 * n), steps=1, **sensor
            )
        ends = (
            {"endpoints": random_law(rng, 2 * n)}
            if kind == "cm_l"
            else {"initial": random_law(rng, n)}
        )
        return bourn.CM(A, B, random_cov(rng, n, count), offset=b, **ends, **sensor)
    markov = random_markov(rng, steps, n)
    if kind == "partial":
        return bourn.CM.induced(
            markov, steps, endpoints=random_law(rng, n + 1), selector=rng.normal(size=(1, n))
        )
    ends, (mean, cov), both = random_law(rng, 2 * n), markov_law(markov, steps + 1), np.r_[:n, -n:0]
    ends = bourn.Gaussian(mean[both], cov[np.ix_(both, both)]) if kind == "markov" else ends
    return from_parameters(bourn.CM.induced(markov, steps, endpoints=ends))


def from_parameters(cm):
    """The same model, with no memory of having been induced."""
    stacks = [
        s if len(s) else np.zeros(s.shape[1:])
        for s in (cm.transition, cm.gain, cm.transition_cov, cm.offset)
    ]
    sensor = {"observation": cm.observation, "observation_cov": cm.observation_cov}
    return bourn.CM(
        *stacks[:3], cm.endpoints, offset=stacks[3], steps=cm.steps, selector=cm.selector, **sensor
    )
