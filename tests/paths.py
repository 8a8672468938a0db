"""Slow, obvious answers for hidden chains: every path is listed, or every sum is in logarithms."""

import itertools

import numpy as np
from scipy.special import logsumexp


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def random_table(rng, *shape, zeros=0.0):
    """Rows that add up to 1, with about that share of zeros, and some very small entries."""
    table = rng.random(shape) * (rng.random(shape) >= zeros)
    if zeros:
        table *= np.where(rng.random(shape) < 0.1, 1e-250, 1.0)
    table += np.eye(shape[-1])[rng.integers(shape[-1], size=shape[:-1])]
    return table / table.sum(-1, keepdims=True)


def all_paths(states, steps):
    return np.array(list(itertools.product(range(states), repeat=steps)))


def log_prior(paths, initial, transition):
    """Of each path, under a chain of the order that `initial` has axes, or one that varies."""
    order, steps = initial.ndim, paths.shape[1]
    start = initial.sum(tuple(range(steps, order)))
    total = log(start[tuple(paths[:, :order].T)])
    for t in range(order, steps):
        table = transition[t - 1] if transition.ndim > order + 1 else transition
        total = total + log(table[tuple(paths[:, t - order : t + 1].T)])
    return total


def weigh(paths, prior, logs):
    """The joint log density of each path and the first rows of evidence."""
    return prior + logs[np.arange(len(logs)), paths[:, : len(logs)]].sum(1)


def marginals(paths, joint, states):
    return np.einsum("p,pts->ts", np.exp(joint - logsumexp(joint)), np.eye(states)[paths])


def in_logarithms(initial, transition, logs):
    """The log-likelihood, the smoothed law, the expected moves, and the best path's density."""
    A, forward, backward = log(transition), np.empty_like(logs), np.zeros_like(logs)
    forward[0] = best = log(initial) + logs[0]
    for t in range(1, len(logs)):
        forward[t] = np.logaddexp.reduce(forward[t - 1][:, None] + A) + logs[t]
        backward[-1 - t] = np.logaddexp.reduce(A + logs[-t] + backward[-t], axis=1)
        best = (best[:, None] + A).max(0) + logs[t]
    total = logsumexp(forward[-1])
    moves = np.exp(forward[:-1, :, None] + A + (logs + backward)[1:, None] - total).sum(0)
    return total, np.exp(forward + backward - total), moves, best.max()
