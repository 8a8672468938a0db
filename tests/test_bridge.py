"""Bridges, against worked examples and against reweighting the dense joint law."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

import bourn
from bourn import Gaussian, motion

MEANINGS = ["marginal", "joint", "pseudo"]
CV = bourn.ContinuousLinear(motion.constant_velocity(1, 1.0), 0.25, Gaussian([0, 1], np.eye(2)))
TIMES, Y = [0, 1, 2.5, 3], [np.nan, 1.2, 2.9, 3.1]


@pytest.mark.parametrize(
    ("destination", "meaning", "expected"),
    [
        (
            Gaussian([8, 0], np.diag([1, 0.25])),
            "joint",
            [-3.7802085695, 3.4507798492, 1.5025088592, 0.1419105156],
        ),
        (
            Gaussian([8, 0], np.zeros((2, 2))),
            "joint",
            [-3.8641187000, 3.5118772509, 1.6627137393, 0.1322678290],
        ),
        (Gaussian(8, 1), "joint", [-3.2980010716, 3.2957201530, 1.1717544407, 0.1479382752]),
        (Gaussian(8, 1), "marginal", [-3.2163788883, 3.2966282008, 1.1646224090, 0.1479527536]),
        (Gaussian(8, 1), "pseudo", [-3.2143052457, 3.2959165691, 1.1623020475, 0.1479372427]),
    ],
)
def test_worked_example(destination, meaning, expected):
    result = bourn.Bridge(CV, [destination], [6], meaning).filter(Y, times=TIMES)
    assert_allclose([result.log_likelihood, *result.mean[-1], result.cov[-1, 0, 0]], expected, 1e-9)


def test_worked_example_before_and_after_the_last_fix():
    assert_allclose(CV.log_likelihood(Y, times=TIMES), -4.0076588382, 1e-9)
    bridge = bourn.Bridge(CV, [Gaussian(8, 1)], [6], "joint")
    expected = [[1.1556466054, 1.0528973028], [4.9292549315, 1.5216459017]]
    assert_allclose(bridge.smooth(Y, times=TIMES, at=[1, 4.2]).mean, expected, 1e-9)
    assert_allclose(bridge.forecast(Y, times=TIMES, at=4.2).states.mean, expected[1:], 1e-9)


@pytest.mark.parametrize(
    ("meaning", "example", "heading"),
    [
        ("joint", 0.6946404084, 0.5645946652),
        ("marginal", 0.7549593317, 0.9971839402),
        ("pseudo", 0.7526229668, 0.9971838408),
    ],
)
def test_the_meaning_changes_the_answer(meaning, example, heading):
    bridge = bourn.Bridge(CV, [Gaussian(8, 1), Gaussian(-2, 1)], [5, 6, 8], meaning)
    assert_allclose(bridge.filter(Y, times=TIMES).destination_probability[-1, 0], example, 1e-9)
    start = Gaussian([0, 0], np.diag([1, 4]))
    slow = bourn.ContinuousLinear(motion.constant_velocity(1, 0.01), 0.25, start)
    bridge = bourn.Bridge(slow, [Gaussian(30, 1), Gaussian(0, 1)], [30], meaning)
    result = bridge.smooth([np.nan, 1, 2, 3, 4, 5], times=range(6))
    assert_allclose(result.destination_probability[0], heading, 1e-9)


def with_destination(free, arrival, p, place, meaning):
    """The joint law under one meaning, by its definition. The destination is the first p states."""
    mp, end = oracle.mp, free.state(arrival)[:p]
    mean, cov = oracle.exact(place.mean), oracle.exact(place.cov)
    if meaning == "joint":
        first = free.state(0)
        end, mean = np.r_[first, end], np.r_[free.mean[first], mean]
        gap = np.zeros((len(first), p))
        cov = np.block([[free.cov[np.ix_(first, first)], gap], [gap.T, cov]])
    own = free.cov[np.ix_(end, end)]
    inverse = mp.matrix((own + cov if meaning == "pseudo" else own).tolist()) ** -1
    gain = free.cov[:, end] @ np.array(inverse.tolist(), dtype=object)
    change = -(own + cov) if meaning == "pseudo" else cov - own
    return free._replace(
        mean=free.mean + gain @ (mean - free.mean[end]), cov=free.cov + gain @ change @ gain.T
    )


def mixed(free, y, places, arrivals, prior, meaning):
    """Probabilities, log-likelihood and the states' moments, given y."""
    weights, means, covs = np.zeros(prior.shape), [], []
    for (i, j), weight in np.ndenumerate(prior):
        law = with_destination(free, arrivals[j], len(places[i].mean), places[i], meaning).observe(
            y
        )
        weights[i, j] = weight * np.exp(float(law.log_likelihood)) * (arrivals[j] >= len(y) - 1)
        mean, cov = law.laws()
        means.append(mean)
        covs.append(cov + mean[:, :, None] * mean[:, None, :])
    share = weights.ravel() / weights.sum()
    mean = np.tensordot(share, means, 1)
    cov = np.tensordot(share, covs, 1) - mean[:, :, None] * mean[:, None, :]
    return weights / weights.sum(), np.log(weights.sum()), mean, cov


@pytest.mark.parametrize("meaning", MEANINGS)
@pytest.mark.parametrize("kind", ["shared axes", "coupled axes", "discrete"])
def test_mixture_equals_dense_reweighting(kind, meaning):
    rng = np.random.default_rng(1)
    times, arrivals = np.cumsum(rng.uniform(0.5, 1.5, 6)), [1, 4, 5]
    y, prior = rng.normal(size=(3, 2)).cumsum(axis=0), rng.dirichlet(np.ones(6)).reshape(2, 3)
    spread = np.eye(2) if kind == "shared axes" else np.array([[1, 0.5], [0.5, 2]])
    places = [Gaussian([3, 1], spread), Gaussian([-2, 2], spread / 3)]
    start, R = Gaussian(rng.normal(size=4), np.diag([1, 1, 2, 2])), np.eye(2) / 4
    if kind == "discrete":
        F, shift = np.eye(4) + rng.normal(size=(5, 4, 4)) / 4, rng.normal(size=(5, 4))
        model = bourn.LinearGaussian(F, np.eye(4), np.eye(2, 4), R, start, transition_offset=shift)
        free = oracle.joint(6, F, np.eye(4), np.eye(2, 4), R, start.mean, start.cov, shift)
        bridge, seen = bourn.Bridge(model, places, arrivals, meaning, prior=prior), None
        ahead = bridge.forecast(y, steps=2)
    else:
        moving = motion.constant_velocity(2, 0.7) if kind == "shared axes" else motion.turn(0.3)
        moving = motion.linear(moving.drift, moving.diffusion, offset=[0, 0, 0.2, -0.1])
        model = bourn.ContinuousLinear(moving, R, start, observation=np.eye(2, 4))
        free = oracle.continuous(moving, times, R, start.mean, start.cov, np.eye(2, 4))
        bridge, seen = bourn.Bridge(model, places, times[arrivals], meaning, prior=prior), times[:3]
        ahead = bridge.forecast(y, seen, at=times[3:5])

    filtered, smoothed = bridge.filter(y, seen), bridge.smooth(y, seen)
    for k in 0, 2:
        probability, total, mean, cov = mixed(free, y[: k + 1], places, arrivals, prior, meaning)
        assert_allclose(filtered.joint_probability[k], probability, atol=1e-10)
        assert_allclose(filtered.mean[k], mean[k], atol=1e-9)
        assert_allclose(filtered.cov[k], cov[k], atol=1e-9)
    assert_allclose(smoothed.destination_probability, probability.sum(axis=1), atol=1e-10)
    assert_allclose(smoothed.arrival_probability, probability.sum(axis=0), atol=1e-10)
    found = filtered.log_likelihood, smoothed.log_likelihood, bridge.log_likelihood(y, seen)
    assert_allclose(found, total, 1e-10)
    assert_allclose(smoothed.mean, mean[:3], atol=1e-9)
    assert_allclose(smoothed.cov, cov[:3], atol=1e-9)
    assert_allclose(ahead.states.mean, mean[3:5], atol=1e-9)
    assert_allclose(ahead.observations.cov, cov[3:5, :2, :2] + R, atol=1e-9)


def test_a_diffuse_start_is_the_limit_of_an_unknown_position():
    places, arrivals = [Gaussian(8, 1), Gaussian(-2, 4)], [5, 6, 80]
    moving, wide = motion.constant_velocity(1, 1.0), Gaussian([0, 0], np.diag([1e22, 1e12]))
    diffuse, limit = (
        bourn.Bridge(bourn.ContinuousLinear(moving, 0.25, start), places, arrivals, meaning)
        for start, meaning in (("diffuse", "marginal"), (wide, "pseudo"))
    )
    for verb in bourn.Bridge.filter, bourn.Bridge.smooth:
        got, expected = verb(diffuse, Y[1:], TIMES[1:]), verb(limit, Y[1:], TIMES[1:])
        assert_allclose(got.joint_probability, expected.joint_probability, atol=1e-6)
        assert_allclose(got.mean, expected.mean, atol=1e-5)
        assert_allclose(got.cov, expected.cov, atol=1e-4)


def test_a_state_that_the_destination_leaves_unknown_has_infinite_variance():
    model = bourn.ContinuousLinear(motion.constant_acceleration(1), 1.0)
    bridge = bourn.Bridge(model, [Gaussian(8, 1)], [5])
    for result in bridge.filter([0.0], [0]), bridge.smooth([0.0], [0]):
        assert np.diag(result.cov[0]).tolist() == [1, np.inf, np.inf]


def test_a_batch_equals_its_series():
    bridge = bourn.Bridge(CV, [Gaussian(8, 1), Gaussian(-2, 1)], [5, 6, 8])
    ys, times = [Y, Y[1:3]], [TIMES, [1.5, 5.5]]
    for verb in bridge.filter, bridge.smooth:
        together = verb(bourn.Batch(ys), bourn.Batch(times))
        for i in range(2):
            alone = verb(ys[i], times[i])
            for field in "mean", "cov", "log_likelihood", "joint_probability":
                assert_allclose(getattr(together[i], field), getattr(alone, field), 1e-12)


def test_a_wild_fix_does_not_change_the_destination():
    model = bourn.ContinuousLinear(motion.constant_velocity(1, 0.01), 0.01, observation_dof=4)
    bridge = bourn.Bridge(model, [Gaussian(20, 1), Gaussian(-20, 1)], np.arange(15, 40))
    y = np.r_[np.arange(10.0), -300]
    assert bridge.filter(y, range(11)).destination_probability[-1, 0] > 0.99
    assert bridge.smooth(y, range(11)).destination_probability[0] > 0.99


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: bourn.Bridge(CV, [Gaussian(8, 1)], [2]).filter(Y, TIMES),
            "2.5: add later arrivals",
        ),
        (lambda: bourn.Bridge(CV, [], [6]), "destinations must be a list"),
        (lambda: bourn.Bridge(CV, [Gaussian([1, 2, 3], np.eye(3))], [6]), "give selector="),
        (lambda: bourn.Bridge(CV, [Gaussian(8, 1)], [np.inf]), "arrivals must be"),
        (lambda: bourn.Bridge(CV, [Gaussian(8, 1)], [6], "both"), "meaning is 'both'"),
        (lambda: bourn.Bridge(CV, [Gaussian(8, 1)], [6], prior=[-1]), "prior must hold weights"),
        (
            lambda: bourn.Bridge(
                bourn.ContinuousLinear(CV.motion, 1), [Gaussian(8, 1)], [6], "joint"
            ),
            "cannot be .diffuse",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(bourn.InputError, match=message):
        call()
