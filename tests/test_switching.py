"""`Switching`, beside the textbook filter, filterpy and every sequence of modes."""

import numpy as np
import pytest
import textbook
from filterpy import kalman
from numpy.testing import assert_allclose
from test_nonlinear import PENDULUM, RADAR, START, F, Q, height, same, swing, with_gaps

import bourn
from bourn import Gaussian, InputError, Nonlinear, Switching
from bourn.nonlinear import CoordinatedTurn, RangeBearing

A, FIRST = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([0.6, 0.4])
NOISES = [(0.01 * Q, 1.0), (4 * Q, 2.0)]
MODES = [bourn.LinearGaussian(F, q, [1, 0], r, START) for q, r in NOISES]
MODEL = Switching(MODES, initial=FIRST, transition=A)
PENDULUMS = Switching([PENDULUM, PENDULUM.replace(transition=F, observation_cov=0.3)], FIRST, A)


def test_modes_that_are_alike_give_the_kalman_answer():
    walk = bourn.ContinuousLinear(bourn.motion.constant_velocity(1, 0.5), 0.25, START)
    model, times = Switching([walk] * 2, FIRST, A), [0, 1, 1, 6, 6.25]
    y = [0.1, 1.2, np.nan, 7.9, 8.0]
    same(model.filter(y, times), walk.filter(y, times))
    same(model.smooth(y, times, at=[0.5, 3, 9]), walk.smooth(y, times, at=[0.5, 3, 9]))
    assert_allclose(model.log_likelihood(y, times), walk.log_likelihood(y, times))
    same(
        model.forecast(y, times=times, at=[7, 9]).observations,
        walk.forecast(y, times, at=[7, 9]).observations,
    )
    assert_allclose(model.smooth(y, times).mode_probability[2], FIRST @ A @ A)
    y = with_gaps(PENDULUM, 10)
    same(Switching([PENDULUM] * 2, FIRST, A).smooth(y), PENDULUM.smooth(y))


def test_the_filter_agrees_with_filterpy():
    y, peers = MODEL.simulate(30, rng=0).observations, [kalman.KalmanFilter(2, 1) for _ in NOISES]
    for peer, (q, r) in zip(peers, NOISES, strict=True):
        peer.x, peer.P, peer.F, peer.Q, peer.H, peer.R = (
            START.mean,
            START.cov,
            F,
            q,
            np.eye(1, 2),
            np.eye(1) * r,
        )
    peer, found = kalman.IMMEstimator(peers, FIRST, A), Switching(MODES, FIRST @ A, A).filter(y)
    for k, row in enumerate(y):
        if k:
            peer.predict()
        peer.update(row)
        assert_allclose([*found.mean[k], *found.mode_probability[k]], [*peer.x, *peer.mu], 1e-7)
        assert_allclose(found.cov[k], peer.P, 1e-7)


@pytest.mark.parametrize(
    ("method", "transform"),
    [("extended", textbook.tangent), ("unscented", textbook.sigma_points(1, 2, 0))],
)
def test_nonlinear_modes_give_the_textbook_answer_live_too(method, transform):
    y, start = with_gaps(PENDULUMS, 12), PENDULUM.initial
    modes = [
        (f, 0.01 * Q, height, np.eye(1) * r) for f, r in [(swing, 0.05), (lambda x: F @ x, 0.3)]
    ]
    expected = textbook.imm(transform, modes, FIRST, A, start.mean, start.cov, y)
    found, live = PENDULUMS.filter(y, method=method), PENDULUMS.stream(method=method)
    for row in y:
        with pytest.raises(InputError):
            live.update(1.0, observation_cov=-1)
        live.update(row)
    for name, values in zip(
        ("mean", "cov", "mode_probability", "log_likelihood"), expected, strict=True
    ):
        assert_allclose(getattr(found, name), values, 1e-5, 1e-8)
        assert_allclose(getattr(live, name), np.atleast_1d(values)[-1], 1e-5, 1e-8)


def test_the_smoother_is_near_the_sum_over_every_sequence():
    def linear(sequence):
        q, r = (np.array(each)[sequence] for each in zip(*NOISES, strict=True))
        return bourn.LinearGaussian(F, q[1:], [1, 0], r[:, None, None], START)

    errors = []
    for seed in range(6):
        y = MODEL.simulate(7, rng=seed).observations
        mean, modes, total = textbook.every_sequence(linear, FIRST, A, y)
        found, sd = MODEL.smooth(y), np.sqrt(np.einsum("kii->ki", MODEL.smooth(y).cov))
        errors.append(
            [abs((found.mean - mean) / sd).mean(), abs(found.mode_probability - modes).mean()]
        )
        assert_allclose(found.log_likelihood, total, atol=0.5)
        assert_allclose(found.mean[-1], MODEL.filter(y).mean[-1])
    assert (np.mean(errors, axis=0) < [0.15, 0.04]).all()


@pytest.mark.large
def test_errors_are_as_large_as_stated_and_smoothing_helps():
    start = Gaussian([2000, 2000, 20, 0, 0], np.diag([100, 100, 4, 4, 0.003]))
    turns = [CoordinatedTurn(0.05, 1e-4, straight=straight) for straight in (True, False)]
    radar = Switching(
        [Nonlinear(turn, None, RangeBearing(), RADAR / 25, start) for turn in turns], FIRST, A
    )
    for model in MODEL, radar:
        drawn = model.simulate(40, series=150, rng=0)
        filtered, smoothed = model.filter(drawn.observations), model.smooth(drawn.observations)
        for found in filtered, smoothed:
            assert 0.85 < found.nees(drawn.states).ratio < 1.2
        before, after = (
            ((f.mode_probability[..., 1] - drawn.modes) ** 2).mean() for f in (filtered, smoothed)
        )
        assert after < before < drawn.modes.var()


@pytest.mark.large
def test_a_forecast_has_the_moments_of_what_follows():
    ahead = MODEL.forecast([np.nan], 3)
    drawn = MODEL.simulate(4, series=4000, rng=0).observations[:, 1:]
    assert_allclose(ahead.observations.mean, drawn.mean(axis=0), atol=0.25)
    assert_allclose(ahead.observations.cov[:, 0], drawn.var(axis=0), 0.08)


def test_a_mode_too_unlikely_for_a_float_comes_back():
    modes = [
        bourn.LinearGaussian(0, 0, 1, 1, Gaussian(0, 0), observation_offset=b) for b in (0, 50, 100)
    ]
    model = Switching(modes, [1, 0, 0], [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]])
    found = model.smooth([0, 50, 0, 0])
    assert_allclose(found.mode_probability, [[1, 0, 0]] * 4, atol=1e-12)
    assert_allclose(found.log_likelihood, -1255.7551957)


@pytest.mark.large
def test_fitting_and_saving(tmp_path):
    # With no memory in the state, the filter's likelihood is exact.
    modes = [
        mode.replace(transition=0 * F, observation_cov=r)
        for mode, r in zip(MODES, (1, 50), strict=True)
    ]
    y = Switching(modes, FIRST, A).simulate(3000, rng=0).observations
    fit = Switching(modes, FIRST, [[0.6, 0.4], [0.5, 0.5]]).fit(
        y, free=["transition", "observation_cov"]
    )
    assert fit.converged
    assert_allclose(fit.params["transition"], A, atol=0.05)
    assert_allclose([mode.observation_cov[0, 0] for mode in fit.model.modes], [1, 50], 0.15)
    bourn.save(fit.model, tmp_path / "m")
    assert bourn.load(tmp_path / "m").log_likelihood(y) == pytest.approx(fit.log_likelihood)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Switching(MODES, FIRST, A.T), r"transition\[0\] adds up to 1.2"),
        (lambda: Switching([MODES[0].replace(initial="diffuse")], [1], [[1]]), "needs an initial="),
        (
            lambda: Switching([MODES[0], Nonlinear(1, 1, 1, 1, Gaussian(0, 1))], FIRST, A),
            "they have 2, 1",
        ),
        (lambda: MODEL.filter([1, 2], observation_cov=[1, 0]), "singular at step 1"),
        (lambda: MODEL.filter([1, 2], [0, 1]), "in mode 0, this model counts steps"),
        (
            lambda: Switching(
                [PENDULUM, PENDULUM.replace(transition=lambda x: np.log(x - 9))], FIRST, A
            ).filter([0, 0]),
            "transition returns .* at step 1 in mode 1",
        ),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
