"""A Bridge's draws, best path, live filter and fit, against its own tested smoother."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bourn
from bourn import Gaussian

LINE = bourn.ContinuousLinear(bourn.motion.constant_velocity(1), 0.25, Gaussian([0, 1], np.eye(2)))
PLACES, ARRIVALS = [Gaussian(8, 1), Gaussian(-2, 1)], [5, 6, 8]
Y, TIMES = [np.nan, 1.2, 2.9, 3.1], [0, 1, 2.5, 3]
MEANINGS = pytest.mark.parametrize("meaning", ["marginal", "joint", "pseudo"])


@MEANINGS
def test_the_stream_equals_the_filter(meaning, tmp_path):
    bridge, times = bourn.Bridge(LINE, PLACES, np.add(ARRIVALS, 7), meaning), np.add(TIMES, 7)
    whole, stream = bridge.filter(Y, times), bridge.stream(lag=2)
    for k in range(4):
        bourn.save(stream.update(Y[k], times[k]), tmp_path / "live")
        stream = bourn.load(tmp_path / "live")
        for name in "mean", "cov", "destination_probability", "arrival_probability":
            assert_allclose(getattr(stream, name), getattr(whole, name)[k], 1e-9)
    with pytest.raises(bourn.InputError, match="after the last arrival"):
        stream.update(1.0, 15.5)
    assert_allclose(stream.log_likelihood, whole.log_likelihood)
    assert_allclose(stream.smoothed.cov, bridge.smooth(Y, times).cov[1:])


@MEANINGS
def test_draws_have_the_mixture_s_moments(meaning):
    bridge, at = bourn.Bridge(LINE, PLACES, ARRIVALS, meaning), [0, 2, 4.5]
    paths, law = (
        bridge.sample_posterior(Y, 20_000, times=TIMES, at=at, rng=0),
        bridge.smooth(Y, TIMES, at=at),
    )
    sd = np.sqrt(law.cov.diagonal(0, 1, 2))
    assert abs((paths.mean(axis=0) - law.mean) / sd).max() < 0.03
    assert_allclose(paths.std(axis=0), sd, 0.03)


def test_simulated_trips_end_where_they_say():
    exact = [Gaussian(8, 0), Gaussian(-2, 0)]
    trips = bourn.Bridge(LINE, exact, [2, 5], prior=[3, 1]).simulate(
        times=[0, 3, 5], series=4000, rng=0
    )
    assert (trips.arrival == 5).all()
    assert_allclose(trips.states[:, -1, 0], np.where(trips.destination, -2, 8), atol=1e-7)
    assert_allclose(trips.destination.mean(), 0.25, atol=0.02)
    assert_allclose((trips.observations - trips.states[..., :1]).var(), 0.25, 0.05)


def test_the_most_likely_path_is_that_of_the_best_candidate():
    bridge = bourn.Bridge(LINE, PLACES, ARRIVALS)
    best, joint = bridge.most_likely(Y, TIMES), bridge.smooth(Y, TIMES).joint_probability
    assert joint[best.destination, ARRIVALS.index(best.arrival)] == joint.max()
    alone = bourn.Bridge(LINE, [PLACES[best.destination]], [best.arrival])
    assert_allclose(best.states, alone.smooth(Y, TIMES).mean)


def test_fit_recovers_the_noise():
    bridge, times = bourn.Bridge(LINE, PLACES, ARRIVALS), np.linspace(0, 4.5, 10)
    y = bridge.simulate(times=times, series=300, rng=0).observations
    wrong = LINE.replace(motion=bourn.motion.constant_velocity(1, 5.0), observation_cov=1)
    fit = bridge.replace(model=wrong).fit(y, times)
    assert fit.converged
    assert (abs(fit.values - [1, 0.25]) < 3 * np.sqrt(fit.cov.diagonal())).all()
    assert fit.log_likelihood >= bridge.log_likelihood(y, times).sum()
