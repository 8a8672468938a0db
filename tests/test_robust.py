"""Student-t noise: wild observations are set aside, and manoeuvres are not."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bourn
from bourn import Gaussian, motion

TIMES = np.arange(60.0)


def tracker(intensity=0.01, **tails):
    moving = motion.constant_velocity(2, intensity)
    return bourn.ContinuousLinear(moving, np.eye(2), observation_dof=4, **tails)


def noisy(path, seed=0):
    return path + np.random.default_rng(seed).normal(size=path.shape)


@pytest.mark.parametrize("tails", [{}, {"transition_dof": 4}])
@pytest.mark.parametrize("size", [30, 1e7])
@pytest.mark.parametrize("wild", [[0], [1], [20], [20, 21, 22, 23], [10, 12, 40], [59]])
def test_the_smoother_flags_wild_observations_and_no_others(wild, size, tails):
    path = np.outer(TIMES, [5, 2])
    y = noisy(path)
    y[wild] += size
    result = tracker(**tails).smooth(y, TIMES)
    assert np.flatnonzero(result.outlier).tolist() == wild
    assert result.weight[wild].max() < 0.01 < 0.3 < np.delete(result.weight, wild).min()
    assert abs(result.mean[:, :2] - path).max() < 2


def test_a_precise_sensor_cannot_hide_a_wild_observation():
    model = bourn.ContinuousLinear(
        motion.constant_velocity(2, 1e4), np.eye(2), Gaussian(np.zeros(4), np.eye(4))
    )
    y = model.simulate(TIMES, rng=1).observations
    y[30] += 600
    assert np.flatnonzero(tracker(1e4, transition_dof=4).smooth(y, TIMES).outlier).tolist() == [30]


def test_the_filter_sets_aside_wild_observations_using_only_the_past():
    path = np.outer(TIMES, [5, 2])
    y = noisy(path)
    y[[20, 35, 36]] += 500
    result = tracker().filter(y, TIMES)
    assert np.flatnonzero(result.outlier).tolist() == [20, 35, 36]
    assert abs(result.mean[5:, :2] - path[5:]).max() < 3
    assert_allclose(tracker().filter(y[:36], TIMES[:36]).mean, result.mean[:36])


@pytest.mark.parametrize("tails", [{}, {"transition_dof": 4}])
@pytest.mark.parametrize("speed", [3, 30, 3000])
def test_a_manoeuvre_never_locks_the_filter_out(speed, tails):
    path = speed * np.column_stack([np.minimum(TIMES, 30), np.maximum(TIMES - 30, 0)])
    result = tracker(1e-4, **tails).filter(noisy(path), TIMES)
    assert abs(result.mean[40:, :2] - path[40:]).max() < 3


@pytest.mark.parametrize("corner", [30, 55])
@pytest.mark.parametrize("speed", [3, 30, 3000])
def test_the_smoother_keeps_a_sharp_corner(speed, corner):
    path = speed * np.column_stack([np.minimum(TIMES, corner), np.maximum(TIMES - corner, 0)])
    result = tracker(1e-4, transition_dof=4).smooth(noisy(path), TIMES)
    assert not result.outlier.any()
    assert abs(result.mean[:, :2] - path).max() < 3.5


def test_the_weights_are_the_variational_fixed_point():
    rng = np.random.default_rng(2)
    F, H, R = np.eye(3) * 0.9, rng.normal(size=(2, 3)), np.array([[1, 0.5], [0.5, 2]])
    y = rng.normal(size=(8, 2)) * 2
    y[2], y[4, 0], y[6] = [15, -9], np.nan, np.nan
    start = Gaussian(np.zeros(3), np.eye(3))
    result = bourn.LinearGaussian(F, np.eye(3), H, R, start, observation_dof=5).smooth(y)
    scaled = R / result.weight[:, None, None]
    mean, cov = oracle.joint(8, F, np.eye(3), H, scaled, start.mean, start.cov).observe(y).laws()
    oracle.assert_same_laws(result, mean, cov)
    for k, seen in enumerate(~np.isnan(y)):
        residual = (y[k] - H @ mean[k])[seen]
        square = np.outer(residual, residual) + H[seen] @ cov[k] @ H[seen].T
        misfit = np.trace(np.linalg.solve(R[np.ix_(seen, seen)], square))
        assert_allclose(result.weight[k], (5 + seen.sum()) / (5 + misfit), rtol=0.02)


def test_with_a_known_state_the_likelihood_is_students():
    R, y = np.array([[1, 0.5], [0.5, 2]]), np.array([[0.3, -1], [40, 9], [2, 2]])
    known = Gaussian([0, 0], np.zeros((2, 2)))
    model = bourn.LinearGaussian(
        np.eye(2), np.zeros((2, 2)), np.eye(2), R, known, observation_dof=3
    )
    assert_allclose(
        model.log_likelihood(y), stats.multivariate_t(shape=R, df=3).logpdf(y).sum(), 1e-9
    )


def test_with_exact_sensors_the_likelihood_is_that_of_student_steps():
    y = np.array([0, 0.5, 30, 29, 29.1])
    model = bourn.LinearGaussian(1, 4, 1, 0, transition_dof=3)
    expected = stats.t(3, scale=2).logpdf(np.diff(y)).sum() - np.log(2 * np.pi) / 2
    assert_allclose(model.log_likelihood(y), expected, 1e-9)


@pytest.mark.large
def test_draws_have_heavy_tails():
    model = bourn.LinearGaussian(0, 0, 1, 4, Gaussian(0, 0), observation_dof=3)
    drawn = model.simulate(20_000, rng=0).observations[:, 0]
    assert stats.kstest(drawn, stats.t(3, scale=2).cdf).pvalue > 0.01


def test_a_fill_value_leaves_no_trace():
    model = bourn.LinearGaussian(1, 0.01, 1, 1, observation_dof=4)
    for verb in model.filter, model.smooth:
        assert abs(verb([0.3, -0.2, 9.96921e36, 0.1, 0.4]).mean).max() < 0.5
