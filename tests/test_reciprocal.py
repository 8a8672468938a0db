"""Hidden reciprocal chains against listed paths."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from paths import all_paths, log, log_prior, marginals, random_table, weigh
from scipy import sparse, stats
from scipy.special import logsumexp

import bourn
from bourn import InputError, ReciprocalChain
from bourn.discrete import data
from bourn.emissions import Categorical

STAY, SEEN = [[0.7, 0.3], [0.3, 0.7]], Categorical([[0.9, 0.1], [0.2, 0.8]])


def test_the_umbrella_world_as_a_bridge(tmp_path):
    bourn.save(ReciprocalChain(STAY, [[0.1, 0.4], [0.4, 0.1]], 4, SEEN), tmp_path / "m")
    model, y = bourn.load(tmp_path / "m"), [np.nan, 0, 0, 1, np.nan]
    rain = [0.7122362005, 0.8768483717, 0.8017169828, 0.1686814716, 0.2955192501]
    assert_allclose(model.smooth(y).probability[:, 0], rain)
    assert_allclose(model.log_likelihood(y), -2.0601653498)
    best = model.most_likely(y)
    assert (best.states.tolist(), best.destination) == ([0, 0, 0, 1, 1], 1)
    assert_allclose(np.exp(best.log_density), 0.0547448276)
    assert_allclose(model.forecast(y[:4]).observations.probability[0, 0], 0.2 + 0.7 * rain[4])


@pytest.mark.parametrize("seed", range(24))
def test_every_verb_against_listed_paths(seed, monkeypatch):
    monkeypatch.setattr(data, "_PIECE", 1)
    rng = np.random.default_rng(seed)
    states, steps = rng.integers(2, 4), rng.integers(2, 5)
    transition = random_table(
        rng, *[steps] * (seed % 2), states, states, zeros=rng.choice([0, 0.6])
    )
    paths = all_paths(states, steps + 1)
    markov, ends = (
        log_prior(paths, np.ones(states), transition),
        paths[:, 0] * states + paths[:, -1],
    )
    reach = np.array([logsumexp(markov[ends == k]) for k in range(states**2)])
    endpoints = (
        (reach > -np.inf) * random_table(rng, states**2) * rng.integers(1, 4, states**2) ** 9
    )
    endpoints = endpoints / endpoints.sum()
    prior = markov + (log(endpoints) - np.where(endpoints > 0, reach, 0))[ends]
    endpoints = endpoints.reshape(states, states)
    model = ReciprocalChain(
        transition, sparse.coo_array(endpoints) if seed % 3 else endpoints, steps
    )

    logs = rng.normal(size=(steps + 1, states)) * rng.choice([1, 1000])
    y = bourn.Batch([logs[:n] for n in (steps + 1, steps, 1)] * 2)
    upto = [marginals(paths, weigh(paths, prior, logs[: t + 1]), states) for t in range(len(logs))]
    filtered, smoothed, best = model.filter(y), model.smooth(y), model.most_likely(y)
    drawn, close = (
        model.sample_posterior(y, 300, rng=0),
        functools.partial(assert_allclose, atol=1e-12),
    )
    for i, n in enumerate(y.lengths):
        joint = weigh(paths, prior, y[i])
        close(filtered[i].probability, [upto[t][t] for t in range(n)])
        close(filtered[i].destination_probability, [upto[t][-1] for t in range(n)])
        close(smoothed[i].probability, upto[n - 1][:n])
        close(smoothed[i].destination_probability, upto[n - 1][-1])
        for total in filtered.log_likelihood, smoothed.log_likelihood, model.log_likelihood(y):
            close(total[i], logsumexp(joint))
        trips = np.ravel_multi_index([*paths.T[:n], paths[:, -1]], [states] * (n + 1))
        chances = np.full(states ** (n + 1), -np.inf)
        np.logaddexp.at(chances, trips, joint)
        found = np.ravel_multi_index([*best[i].states, best[i].destination], [states] * (n + 1))
        close([best[i].log_density, chances[found]], chances.max())
        assert_allclose(np.eye(states)[drawn[i]].mean(0), upto[n - 1][:n], atol=0.12)
    close(model.forecast(logs[:1], steps).states.probability, upto[0][1:])
    simulated = model.simulate(series=500, rng=0).states
    assert_allclose(
        np.mean(np.eye(states)[simulated], 0), marginals(paths, prior, states), atol=0.1
    )


@pytest.mark.large
def test_a_destination_that_the_markov_chain_almost_never_reaches():
    size, steps = 301, 400
    moves = sparse.diags_array(
        [np.r_[[0.999] * (size - 1), 1], [0.001] * (size - 1)], offsets=[0, 1]
    )
    model = ReciprocalChain.between(moves, np.eye(size)[0], np.eye(size)[-2], steps)
    halfway = stats.hypergeom.pmf(np.arange(size), steps, size - 2, 200)
    for verb in model.smooth, model.filter:
        result = verb(np.zeros((201, size)))
        assert_allclose(result.probability[-1], halfway, rtol=1e-8, atol=1e-30)
        assert_allclose(result.log_likelihood, 0, atol=1e-9)


def test_what_cannot_be():
    with pytest.raises(InputError, match="no path leads from state 1 to state 0 in exactly 3"):
        ReciprocalChain(np.eye(2), np.full((2, 2), 0.25), 3)
    with pytest.raises(InputError, match="endpoints adds up to 2"):
        ReciprocalChain(STAY, np.eye(2), 3)
    model = ReciprocalChain(STAY, np.eye(2) / 2, 2, Categorical(np.eye(2)))
    assert model.log_likelihood([0, 1, 1]) == -np.inf
    for verb in model.filter, model.smooth, model.most_likely, model.sample_posterior:
        with pytest.raises(InputError, match="impossible at step 2"):
            verb([0, 1, 1])
    with pytest.raises(InputError, match="4 rows, but the chain has 3"):
        model.filter([0] * 4)
