"""LinearGaussian: a peer's answers, long and large models, batches and controls."""

import pickle
import tracemalloc

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.datasets import nile
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother
from statsmodels.tsa.statespace.structural import UnobservedComponents

import bourn
from bourn import Gaussian


def random_model(n, m, rng, **options):
    F = rng.normal(size=(n, n))
    F *= 0.9 / abs(np.linalg.eigvals(F)).max()
    arguments = {
        "transition": F,
        "transition_cov": np.eye(n) + 0.3,
        "observation": rng.normal(size=(m, n)),
        "observation_cov": np.eye(m) + 0.3,
        "initial": Gaussian(np.ones(n), np.eye(n)),
    }
    return bourn.LinearGaussian(**arguments | options)


@pytest.mark.parametrize("gaps", [False, True])
def test_the_nile_equals_statsmodels(gaps):
    y = nile.load().data["volume"].to_numpy(copy=True)
    if gaps:
        y[:3] = y[20:40] = y[60:80] = np.nan
    theirs = UnobservedComponents(y, "llevel", use_exact_diffuse=True).smooth([15099, 1469.1])
    model, known = bourn.LinearGaussian(1, 1469.1, 1, 15099), slice(3 * gaps, None)
    smoothed, filtered, ahead = model.smooth(y), model.filter(y), model.forecast(y, steps=5)
    assert_allclose(smoothed.mean.T, theirs.smoothed_state, 1e-10)
    assert_allclose(smoothed.cov.T, theirs.smoothed_state_cov, 1e-8)
    assert_allclose(filtered.mean[known, 0], theirs.filtered_state[0, known], 1e-10)
    assert_allclose(filtered.cov[known, 0, 0], theirs.filtered_state_cov[0, 0, known], 1e-8)
    assert_allclose(model.log_likelihood(y), theirs.llf, 1e-10)
    assert_allclose(ahead.observations.cov[:, 0, 0], theirs.get_forecast(5).var_pred_mean, 1e-8)


@pytest.mark.parametrize("R", [1.0, 1e-7])
def test_a_large_model_equals_statsmodels(R):
    rng, n, m = np.random.default_rng(0), 45, 7
    model = random_model(n, m, rng, observation_cov=R * np.eye(m))
    y = rng.normal(size=(40, m))
    y[rng.random(y.shape) < 0.2] = y[rng.random(40) < 0.3] = np.nan
    peer = KalmanSmoother(m, n, tolerance=0)
    peer.bind(y)
    peer["transition"], peer["state_cov"] = model.transition, model.transition_cov
    peer["design"], peer["obs_cov"] = model.observation, model.observation_cov
    peer["selection"] = np.eye(n)
    peer.initialize_known(model.initial.mean, model.initial.cov)
    theirs, ours = peer.smooth(), model.smooth(y)
    assert_allclose(ours.mean.T, theirs.smoothed_state, atol=1e-9)
    assert_allclose(ours.cov.T, theirs.smoothed_state_cov, atol=1e-9)
    assert_allclose(ours.log_likelihood, theirs.llf, 1e-10)


def test_with_no_process_noise_a_long_series_is_a_regression():
    """Smoothing shrinks the early variances a trillion times, which no subtraction survives."""
    t = np.arange(20_000.0)
    y = 3 + t / 7 + np.random.default_rng(1).normal(size=len(t))
    result = bourn.LinearGaussian([[1, 1], [0, 1]], np.zeros((2, 2)), [1, 0], 1).smooth(y)
    centred = t - t.mean()
    slope, square = centred @ y / (centred @ centred), centred @ centred
    assert_allclose(result.mean[:, 0], y.mean() + slope * centred, 1e-9)
    assert_allclose(result.cov[:, 0, 0], 1 / len(t) + centred**2 / square, 1e-8)
    assert_allclose(result.cov[:, 1, 1], 1 / square, 1e-8)


def test_a_mode_that_decays_to_nothing():
    model = bourn.LinearGaussian(np.diag([1, 0.1]), np.zeros((2, 2)), [1, 1], 1)
    y = np.random.default_rng(2).normal(size=1000)
    design = np.column_stack([np.ones(1000), 0.1 ** np.arange(1000)])
    result = model.smooth(y)
    assert_allclose(result.mean[0], np.linalg.lstsq(design, y)[0], 1e-10)
    assert_allclose(result.cov[0], np.linalg.inv(design.T @ design), 1e-10)


@pytest.mark.parametrize("seed", range(30))
def test_a_model_with_no_noise_accepts_its_own_rounded_output(seed):
    rng = np.random.default_rng(seed)
    model = random_model(
        3, 2, rng, transition_cov=np.zeros((3, 3)), observation_cov=np.zeros((2, 2))
    )
    drawn = model.simulate(12, rng=rng)
    result = model.smooth(drawn.observations)
    assert_allclose(result.mean, drawn.states, atol=1e-9)
    assert (result.cov == 0).all()


def test_contradicting_exact_sensors_are_reported():
    model, y = bourn.LinearGaussian(1, 1, [[1], [1]], np.zeros((2, 2))), [[1, 1], [2, 2.001]]
    assert model.log_likelihood(y) == -np.inf
    assert np.isfinite(model.log_likelihood([[[1, 1], [2, 2]], y])).tolist() == [True, False]
    with pytest.raises(bourn.InputError, match="impossible under the model at step 1"):
        model.smooth(y)


def test_controls_equal_dense_conditioning():
    rng = np.random.default_rng(3)
    B, u, y = rng.normal(size=(3, 2)), rng.normal(size=(7, 2)), rng.normal(size=(5, 2))
    model = random_model(3, 2, rng, control=B, transition_offset=[1, 0, 2])
    F, Q, H, R = model.transition, model.transition_cov, model.observation, model.observation_cov
    laws = (
        oracle.joint(7, F, Q, H, R, np.ones(3), np.eye(3), u[:6] @ B.T + [1, 0, 2])
        .observe(y)
        .laws()
    )
    for rows in 4, 5:
        oracle.assert_same_laws(model.smooth(y, controls=u[:rows]), *(part[:5] for part in laws))
        ahead = model.forecast(y, steps=2, controls=u[: rows + 2])
        oracle.assert_same_laws(ahead.states, *(part[5:] for part in laws))


@pytest.mark.parametrize("ragged", [False, True])
def test_a_batch_equals_its_series_exactly(ragged):
    rng = np.random.default_rng(4)
    model = random_model(3, 2, rng, control=np.ones((3, 1)), initial="diffuse")
    lengths = rng.integers(1, 400, 200) if ragged else [150] * 200  # enough for several threads
    ys, us = [rng.normal(size=(n, 2)) for n in lengths], [rng.normal(size=n + 1) for n in lengths]
    Rs, pack = [rng.random(n) for n in lengths], bourn.Batch if ragged else np.array
    extras = {"controls": pack([u[:-2] for u in us]), "observation_cov": pack(Rs)}
    smoothed, filtered = model.smooth(pack(ys), **extras), model.filter(pack(ys), **extras)
    total = model.log_likelihood(pack(ys), **extras)
    ahead = model.forecast(pack(ys), steps=2, controls=pack(us))
    for i in 0, 77, -1:
        own = {"controls": us[i][:-2], "observation_cov": Rs[i]}
        assert_array_equal(smoothed[i].mean, model.smooth(ys[i], **own).mean)
        assert_array_equal(filtered[i].cov, model.filter(ys[i], **own).cov)
        assert total[i] == filtered[i].log_likelihood == model.log_likelihood(ys[i], **own)
        assert_array_equal(ahead[i].states.cov, model.forecast(ys[i], 2, controls=us[i]).states.cov)


def test_the_form_of_the_numbers_does_not_matter():
    rng = np.random.default_rng(5)
    model, y = random_model(3, 2, rng), rng.integers(-9, 9, (6, 2))
    expected = model.smooth(y.astype(float)).mean
    for form in y, y.tolist(), y.astype(np.float32), np.asfortranarray(y, float), y.astype(">f8"):
        assert_array_equal(model.smooth(form).mean, expected)


def test_a_model_is_a_value():
    F = np.array([[0.5]])
    model = bourn.LinearGaussian(F, 1, 1, 1)
    before = model.log_likelihood([1, 2])
    F[0, 0] = 9
    assert (
        model.log_likelihood([1, 2])
        == pickle.loads(pickle.dumps(model)).log_likelihood([1, 2])
        == before
    )
    with pytest.raises(AttributeError, match="cannot be changed"):
        model.transition = F
    with pytest.raises(ValueError, match="read-only"):
        model.transition[0, 0] = 9


def test_the_likelihood_makes_no_copy_of_the_series():
    model = bourn.ContinuousLinear(bourn.motion.constant_velocity(2), np.eye(2))
    y, times = np.zeros((1_000_000, 2)), np.arange(1e6)
    model.log_likelihood(y[:3], times[:3])
    tracemalloc.start()
    model.log_likelihood(y, times)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(y) / 4


def test_masks_count_inside_lists():
    model, y = bourn.LinearGaussian(1, 0.5, 1, 2), np.ma.array([[1.0], [999], [1]], mask=[0, 1, 0])
    for form in [y, y], list(y), [list(y)] * 2, bourn.Batch([list(y)]):
        assert_allclose(getattr(mean := model.smooth(form).mean, "values", mean), 1)


@pytest.mark.parametrize("variance", [1e8, 1e16])
def test_a_wide_prior_on_a_direction_that_is_never_seen(variance):
    F, H = (
        0.75 * np.array([[1, 1, -1], [1, 1, -1], [-1, -1, 1]]),
        np.array([[0, 0, 1], [-1, 1, 1]]) / 4,
    )
    Q = [[3, 2, -2], [2, 2, -1], [-2, -1, 2]]
    y = np.array([[np.nan, -0.5], [-0.4, np.nan], [1.3, 0.4], [2, np.nan]])
    start = np.zeros(3), variance * np.eye(3)
    result = bourn.LinearGaussian(F, Q, H, np.eye(2), Gaussian(*start)).smooth(y)
    oracle.assert_same_laws(result, *oracle.joint(4, F, Q, H, np.eye(2), *start).observe(y).laws())


def test_states_that_are_never_seen_do_not_disturb_one_that_is():
    F, y = np.tri(3) * [0.9, 0.5, 0.1], np.random.default_rng(6).normal(size=(3000, 2))
    result = bourn.LinearGaussian(F, np.eye(3), [[1, 0, 0], [2, 0, 0]], np.eye(2)).smooth(y)
    alone = bourn.LinearGaussian(0.9, 1, [[1], [2]], np.eye(2)).smooth(y)
    assert_allclose(result.mean[:, :1], alone.mean, atol=1e-12)
    assert_allclose(result.cov[:, :1, :1], alone.cov)
    assert np.isinf(result.cov[:, [1, 2], [1, 2]]).all()
    assert np.isfinite(result.mean).all()
