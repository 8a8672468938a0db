"""Whole paths given the data."""

from types import SimpleNamespace

import numpy as np
import oracle
import pytest
from kinds import KINDS, STEPS, N, case, model
from numpy.testing import assert_allclose, assert_array_equal

import bourn
from bourn.gaussian import passes

PLANE = bourn.ContinuousLinear(bourn.motion.constant_velocity(2, 0.5), np.eye(2) / 4)
TIMES, Y = [0, 1, 2.5, 4], [[0, 0], [1, 2], [np.nan, np.nan], [3, 7]]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_draws_have_the_joint_law_of_the_whole_path(kind, seed):
    """A draw is linear in its normals, so unit vectors in their place give its exact law."""
    (spec, y), size = case(kind, seed), STEPS * N
    mean, cov = oracle.joint(STEPS, **spec).observe(y).law(np.arange(size))
    units = SimpleNamespace(standard_normal=lambda shape: np.eye(size + 1, size, -1).reshape(shape))
    if not np.isfinite(cov).all():
        with pytest.raises(bourn.InputError, match="do not identify the state at step"):
            model(**spec).sample_posterior(y, 1)
        return
    paths = passes.draw_given(model(**spec)._pose(y), size + 1, units).reshape(size + 1, size)
    loads, sd = paths[1:] - paths[0], np.sqrt(abs(cov.diagonal()))
    sd = np.maximum(sd, 1e-7 * abs(mean).max())
    assert (abs(paths[0] - mean) <= 1e-6 * sd).all()
    assert (abs(loads.T @ loads - cov) <= 1e-6 * np.outer(sd, sd)).all()


def test_draws_at_other_times_agree_with_the_smoother():
    at = [5, 0.5, 2.5]
    draws, law = (
        PLANE.sample_posterior(Y, 20_000, times=TIMES, at=at, rng=1),
        PLANE.smooth(Y, TIMES, at=at),
    )
    sd = np.sqrt(law.cov.diagonal(0, 1, 2))
    assert draws.shape == (20_000, 3, 4)
    assert abs((draws.mean(axis=0) - law.mean) / sd).max() < 0.03
    for k in range(3):
        assert abs((np.cov(draws[:, k].T) - law.cov[k]) / np.outer(sd[k], sd[k])).max() < 0.04


def test_a_batch_gives_each_series_its_draws_and_a_seed_repeats_them():
    exact = bourn.LinearGaussian(1, 1, 1, 0)
    stack, ragged = np.arange(6.0).reshape(2, 3, 1), bourn.Batch([[1.0, np.nan, 3.0], [5.0]])
    assert_allclose(exact.sample_posterior(stack, 4), stack[:, None].repeat(4, axis=1), atol=1e-15)
    first, second = exact.sample_posterior(ragged, 4, rng=0)
    assert_allclose(first[:, [0, 2], 0], [[1, 3]] * 4)
    assert_allclose(second, np.full((4, 1, 1), 5.0))
    assert first[:, 1].std() > 0.05
    assert_array_equal(exact.sample_posterior(ragged, 4, rng=0)[0], first)


def test_the_most_likely_path_is_the_smoothed_mean_where_there_is_one():
    assert_array_equal(PLANE.most_likely(Y, TIMES).states, PLANE.smooth(Y, TIMES).mean)
    assert_allclose(PLANE.most_likely([[1, 2]], [0]).states, [[1, 2, np.nan, np.nan]])
