"""The Markov-induced CM model."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

import bourn
from bourn import Gaussian


def induced(F, Q, steps, **options):
    n = len(np.atleast_2d(F))
    model = bourn.LinearGaussian(F, Q, np.eye(1, n), 1.0, **options)
    return bourn.CM.induced(model, steps, endpoints=Gaussian(np.zeros(2 * n), np.eye(2 * n)))


def test_a_random_walk_forgets_its_drift():
    cm = induced(1.0, 1.0, 4, transition_offset=[3.0])
    assert_allclose(cm.transition.ravel(), [3 / 4, 2 / 3, 1 / 2])
    assert_allclose(cm.transition_cov.ravel(), [3 / 4, 2 / 3, 1 / 2])
    assert_allclose(cm.gain.ravel(), [1 / 4, 1 / 3, 1 / 2])
    assert_allclose(cm.offset, 0, atol=1e-14)


@pytest.mark.parametrize(("F", "Q"), [(0.5, 1.0), (2.0, 4.0)])
def test_a_stable_model_and_its_unstable_twin_induce_the_same(F, Q):
    cm = induced(F, Q, 4)
    assert_allclose(cm.transition.ravel(), [42 / 85, 10 / 21, 2 / 5])
    assert_allclose(cm.gain.ravel(), [8 / 85, 4 / 21, 2 / 5])
    assert_allclose(cm.transition_cov.ravel(), [84 / 85, 20 / 21, 4 / 5])


def test_constant_velocity_with_full_and_singular_noise():
    cm = induced([[1, 1], [0, 1]], [[1 / 3, 1 / 2], [1 / 2, 1]], 4)
    assert_allclose(cm.transition[0] * 32, [[27, 18], [-9, 6]])
    assert_allclose(cm.gain[0] * 32, [[5, -6], [9, -10]])
    assert_allclose(cm.transition_cov[0] * 64, [[9, 9], [9, 21]])
    Q = np.outer([0.5, 1], [0.5, 1])
    cm = induced([[1, 1], [0, 1]], Q, 4)
    assert_allclose(cm.transition[0], [[0.85, 0.575], [-0.3, 0.15]])
    assert_allclose(cm.gain[0], [[0.15, -0.175], [0.3, -0.35]])
    assert_allclose(cm.transition_cov, [0.3 * Q, Q / 6, 0 * Q])


def test_an_unstable_model_keeps_its_digits():
    F = np.array([[1.2, 0.3], [0.1, 0.5]])
    Phi, C = oracle.exact(np.eye(2)), oracle.exact(np.zeros((2, 2)))
    for _ in range(199):
        C, Phi = C + Phi @ Phi.T, Phi @ F
    gain = oracle.mp.matrix(Phi.T.tolist()) * oracle.mp.matrix((C + Phi @ Phi.T).tolist()) ** -1
    assert_allclose(induced(F, np.eye(2), 200).gain[0], np.array(gain.tolist(), float), 1e-9)


@pytest.mark.parametrize("rank", [1, 3])
@pytest.mark.parametrize("p", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_verbs_equal_the_dense_law_with_its_ends_replaced(seed, p, rank):
    rng, steps = np.random.default_rng(seed), 6
    F, shift = rng.normal(size=(steps, 3, 3)), rng.normal(size=(steps, 3))
    root, ends = rng.integers(-8, 9, (steps, 3, rank)) / 8 + 1 / 16, rng.normal(size=(3 + p, 3 + p))
    Q, H = root @ root.mT, np.eye(1, 3)
    endpoints, y = Gaussian(rng.normal(size=3 + p), ends @ ends.T), rng.normal(size=4)
    model = bourn.LinearGaussian(F, Q, H, 0.5, transition_offset=shift)
    cm = bourn.CM.induced(model, steps=steps, endpoints=endpoints)

    free = oracle.joint(steps + 1, F, Q, H, 0.5, np.zeros(3), np.eye(3), shift)
    both = np.r_[free.state(0), free.state(steps)[:p]]
    own = free.cov[np.ix_(both, both)]
    gain = free.cov[:, both] @ np.array((oracle.mp.matrix(own.tolist()) ** -1).tolist())
    prior = free._replace(
        mean=free.mean + gain @ (endpoints.mean - free.mean[both]),
        cov=free.cov + gain @ (endpoints.cov - own) @ gain.T,
    )
    truth = prior.observe(y)
    oracle.assert_same_laws(cm.smooth(y), *truth.laws())
    oracle.assert_same_laws(cm.filter(y), *prior.filtered(y))
    oracle.assert_same_laws(cm.forecast(y, steps=3).states, *(part[4:] for part in truth.laws()))
    assert_allclose(cm.log_likelihood(y), float(truth.log_likelihood), 1e-9)
    assert_allclose(cm.smooth(bourn.Batch([y[:1], y]))[1].mean, cm.smooth(y).mean, 1e-12)


def test_a_destination_out_of_reach_is_refused():
    with pytest.raises(bourn.InputError, match="cannot reach every destination"):
        induced(np.eye(2), np.outer([0.3, 0.7], [0.3, 0.7]), 10)


def test_nothing_goes_past_the_destination():
    with pytest.raises(bourn.InputError, match="makes 6 states"):
        induced(1.0, 1.0, 4).forecast(np.zeros(3), steps=3)
