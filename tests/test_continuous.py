"""Motion models and continuous time, against exact matrix exponentials."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

import bourn
from bourn import Gaussian, motion

RNG = np.random.default_rng(0)
MOTIONS = {
    "random walk": motion.random_walk(2, [1, 3]),
    "constant velocity": motion.constant_velocity(2, 0.3),
    "constant acceleration": motion.constant_acceleration(1, 0.3),
    "ornstein-uhlenbeck": motion.ornstein_uhlenbeck(2, 0.3, timescale=4, mean=[5, -2]),
    "integrated": motion.integrated_ornstein_uhlenbeck(2, 0.3, timescale=1),
    "singer": motion.singer(1, 0.3, timescale=7),
    "turn": motion.turn(0.4, [[1, 0.5], [0.5, 1]]),
    "any": motion.linear(RNG.normal(size=(3, 3)) - np.eye(3), np.diag([0, 0, 1]), offset=[1, 0, 2]),
    "stiff": motion.linear([[-1e-6, 1], [0, -3]], np.diag([0, 1])),
}


@pytest.mark.parametrize("name", MOTIONS)
@pytest.mark.parametrize("h", [0, 1e-9, 1e-3, 0.7, 40])
def test_steps_equal_the_exponential_in_every_entry(name, h):
    moving = MOTIONS[name]
    F, Q, _ = (part.astype(float) for part in oracle.discretise(moving.drift, moving.diffusion, h))
    got_F, got_Q = moving.discretise(h)
    assert_allclose(got_F, F, rtol=1e-10, atol=1e-200)
    assert (abs(got_Q - Q) <= 1e-12 * np.sqrt(np.outer(np.diag(Q), np.diag(Q)))).all()


def test_the_named_models_are_the_textbook_ones():
    h, decay = 2.0, np.exp(-2.0 / 4)
    F, Q = motion.constant_acceleration(1, 3.0).discretise(h)
    assert_allclose([F[0, 2], Q[0, 0], Q[2, 2]], [h**2 / 2, 3 * h**5 / 20, 3 * h])
    F, Q = motion.ornstein_uhlenbeck(1, 3.0, timescale=4).discretise(h)
    assert_allclose([F[0, 0], Q[0, 0]], [decay, 6 * (1 - decay**2)])
    F, _ = motion.integrated_ornstein_uhlenbeck(2, timescale=4).discretise(h)
    assert_allclose(F[1], [0, 1, 0, 4 * (1 - decay)])
    F, _ = motion.singer(1, timescale=4).discretise(h)
    assert_allclose(F[:, 2], [16 * (h / 4 - 1 + decay), 4 * (1 - decay), decay])
    F, _ = motion.turn(np.pi / 2).discretise(1.0)
    assert_allclose(F @ [0, 0, 1, 0], [2 / np.pi, 2 / np.pi, 0, 1], atol=1e-15)


def test_a_gap_of_a_billion_timescales():
    F, Q = motion.integrated_ornstein_uhlenbeck(1, 1.0, timescale=1).discretise(1e9)
    assert_allclose(F, [[1, 1], [0, 0]])
    assert_allclose(Q, [[1e9 - 1.5, 0.5], [0.5, 0.5]], rtol=1e-12)


@pytest.mark.parametrize("diffuse", [False, True])
@pytest.mark.parametrize("name", ["constant velocity", "ornstein-uhlenbeck", "integrated", "turn"])
def test_verbs_equal_dense_conditioning(name, diffuse):
    moving, rng = MOTIONS[name], np.random.default_rng(1)
    n, R = len(moving.drift), np.eye(2) / 4
    times, at, later = [0, 0.5, 0.5, 2, 9, 9.001], [9, 0.2, 4], [11, 9.001]
    y = rng.normal(size=(6, 2)).cumsum(axis=0)
    y[3] = np.nan
    start = (None, None) if diffuse else (np.ones(n), np.eye(n))
    model = bourn.ContinuousLinear(moving, R, "diffuse" if diffuse else Gaussian(*start))

    every = np.array([*times, *at, *later])
    order = np.argsort(every, kind="stable")
    seen = np.vstack([y, np.full((5, 2), np.nan)])[order]
    prior = oracle.continuous(moving, every[order], R, *start)
    truth, rows = prior.observe(seen), np.argsort(order)

    def pick(laws, part):
        return (values[rows[part]] for values in laws)

    oracle.assert_same_laws(model.filter(y, times), *pick(prior.filtered(seen), slice(6)))
    oracle.assert_same_laws(model.smooth(y, times), *pick(truth.laws(), slice(6)))
    oracle.assert_same_laws(model.smooth(y, times, at=at), *pick(truth.laws(), slice(6, 9)))
    ahead = model.forecast(y, times, at=later)
    oracle.assert_same_laws(ahead.states, *pick(truth.laws(), slice(9, 11)))
    oracle.assert_same_laws(ahead.observations, *pick(truth.laws(truth.observation), slice(9, 11)))
    assert_allclose(model.log_likelihood(y, times), float(truth.log_likelihood), 1e-10)


@pytest.mark.parametrize("gap", [86_400, 1e8])
@pytest.mark.parametrize("intensity", [0, 1e-9, 1])
def test_a_long_gap_in_the_middle(gap, intensity):
    moving, times = motion.constant_velocity(2, intensity), np.r_[0:3, gap + np.arange(3)]
    y = np.random.default_rng(2).normal(size=(6, 2)) / 100 + np.outer(times, [3, 1])
    truth = oracle.continuous(moving, times, np.eye(2) / 1e4).observe(y)
    result = bourn.ContinuousLinear(moving, np.eye(2) / 1e4).smooth(y, times)
    oracle.assert_same_laws(result, *truth.laws(), tolerance=1e-6)


def test_one_axis_can_be_missing_or_noisier_than_the_other():
    moving, times = MOTIONS["constant velocity"], np.arange(4.0)
    y = np.array([[0, 1], [1, np.nan], [2, 2], [np.nan, 4]])
    variances = np.array([[1, 2], [3, np.nan], [1, 1], [np.nan, 5]])
    model, full = bourn.ContinuousLinear(moving, np.eye(2)), variances[:, None] * np.eye(2)
    for given, R in (None, np.eye(2)), (variances, full), (full, full):
        truth = oracle.continuous(moving, times, np.nan_to_num(R)).observe(y)
        oracle.assert_same_laws(model.smooth(y, times, observation_cov=given), *truth.laws())


@pytest.mark.parametrize("unit", [1e-9, 3600.0])
def test_the_unit_of_time_changes_nothing_else(unit):
    y, times = np.random.default_rng(3).normal(size=(20, 2)), np.arange(20.0) ** 1.5

    def smoothed(unit):
        moving = motion.integrated_ornstein_uhlenbeck(2, unit**3, timescale=5 / unit)
        return bourn.ContinuousLinear(moving, np.eye(2)).smooth(y, times / unit)

    plain, scale = smoothed(1.0), np.array([1, 1, unit, unit])
    oracle.assert_same_laws(
        smoothed(unit), plain.mean * scale, plain.cov * np.outer(scale, scale), 1e-11
    )


@pytest.mark.parametrize("kind", [np.int64, np.uint64])
def test_nanosecond_integers_keep_their_digits(kind):
    model, y = bourn.ContinuousLinear(MOTIONS["constant velocity"], np.eye(2)), np.eye(3, 2)
    assert_allclose(
        model.smooth(y, 1_700_000_000 * 10**9 + np.arange(3, dtype=kind)).mean,
        model.smooth(y, range(3)).mean,
    )


def test_a_control_holds_until_the_next_time():
    push = np.eye(4, 2, -2)
    model = bourn.ContinuousLinear(
        motion.constant_velocity(2, 0.0),
        np.eye(2),
        Gaussian(np.zeros(4), np.zeros((4, 4))),
        control=push,
    )
    y, times, u = np.full((2, 2), np.nan), [0, 2], [[1, 0], [0, -2]]
    assert_allclose(
        model.smooth(y, times, at=[1, 2], controls=u).mean, [[0.5, 0, 1, 0], [2, 0, 2, 0]]
    )
    assert_allclose(model.forecast(y, times, at=3, controls=u).states.mean, [[4, -1, 2, -2]])
    with pytest.raises(bourn.InputError, match="controls needs a row for the last time"):
        model.smooth(y, times, at=[3], controls=u[:1])


def test_a_stationary_start():
    model = bourn.ContinuousLinear(MOTIONS["ornstein-uhlenbeck"], np.eye(2), "stationary")
    result = model.filter(np.full((2, 2), np.nan), [0, 3])
    assert_allclose(result.mean, [[5, -2]] * 2)
    assert_allclose(result.cov, [np.eye(2) * 0.3 * 4 / 2] * 2)
    with pytest.raises(bourn.InputError, match="no stationary law"):
        bourn.ContinuousLinear(MOTIONS["integrated"], np.eye(2), "stationary")


@pytest.mark.large
@pytest.mark.parametrize("name", ["integrated", "turn"])
def test_draws_have_the_joint_law_of_the_model(name):
    moving, times, R = MOTIONS[name], [0, 0.3, 2], np.eye(2) / 2
    start = Gaussian([1, 2, 3, 4], np.diag([1, 1, 0, 0]))
    model = bourn.ContinuousLinear(moving, R, start)
    drawn = model.simulate(times, rng=0, series=40_000)
    both = np.hstack([drawn.states.reshape(40_000, -1), drawn.observations.reshape(40_000, -1)])
    mean, cov = oracle.continuous(moving, times, R, start.mean, start.cov).law(np.arange(18))
    spread = np.sqrt(np.diag(cov))
    assert (abs(both.mean(axis=0) - mean) <= 0.025 * spread + 1e-9).all()
    assert (abs(np.cov(both.T) - cov) <= 0.035 * np.outer(spread, spread) + 1e-9).all()
    assert (model.simulate(times, rng=0, series=40_000).states == drawn.states).all()
