"""Every verb on every kind of CM model; waypoints; and learning."""

import dense
import numpy as np
import pandas as pd
import pytest
from dense import SIZE, assert_same_law, law, marginals, observed, random_cm
from numpy.testing import assert_allclose

import bourn
from bourn import CM, Conditional, Gaussian, Waypoints, motion

STEPS = 6
H, R = np.eye(1, SIZE), np.array([[0.5]])
SPEED = bourn.LinearGaussian([[1, 1], [0, 1]], [[1 / 3, 1 / 2], [1 / 2, 1]], H, R)
AT_REST = Gaussian([0, 0], np.zeros((2, 2)))


def joint_waypoints(rng):
    markov, points = dense.random_markov(rng, STEPS), dense.random_law(rng, SIZE + 3)
    picker = np.eye(SIZE * (STEPS + 1))[[0, 1, 2 * SIZE, 3 * SIZE, STEPS * SIZE]]
    truth = dense.with_law_of(*dense.markov_law(markov, STEPS + 1), picker, points)
    return Waypoints(markov, points, [2, 3, STEPS]), truth


def chained_waypoints(rng):
    """With whole states, chaining is the joint model of the same law."""
    markov, origin = dense.random_markov(rng, STEPS), dense.random_law(rng, SIZE)
    links = [
        Conditional(rng.normal(size=(2, 2)), dense.random_cov(rng, 2), rng.normal(size=2))
        for _ in "abc"
    ]
    F, Q, shift = (
        np.array([getattr(link, name) for link in links]) for name in ("gain", "cov", "offset")
    )
    hops = bourn.LinearGaussian(F, Q, H, R, origin, transition_offset=shift)
    picker = np.kron(np.eye(STEPS + 1)[[0, 1, 4, STEPS]], np.eye(SIZE))
    truth = dense.with_law_of(
        *dense.markov_law(markov, STEPS + 1), picker, Gaussian(*dense.markov_law(hops, 4))
    )
    return Waypoints(markov, [origin, *links], [1, 4, STEPS], chained=True), truth


def build(kind, rng):
    if kind in ("joint", "chained"):
        return (joint_waypoints if kind == "joint" else chained_waypoints)(rng)
    if kind == "exact":
        cm = CM.induced(
            SPEED, STEPS, endpoints=(dense.random_law(rng, 2), Gaussian([4, 0], np.zeros((2, 2))))
        )
    else:
        cm = random_cm(kind, STEPS, rng)
    return cm, law(cm)


KINDS = pytest.mark.parametrize("kind", ["cm_l", "cm_f", "partial", "exact", "joint", "chained"])


@KINDS
@pytest.mark.parametrize("seen", [4, STEPS + 1])
def test_verbs_equal_dense_conditioning(kind, seen):
    rng = np.random.default_rng(seen)
    (model, prior), y = build(kind, rng), rng.normal(size=(seen, 1))
    y[1] = np.nan
    *posterior, density = observed(*prior, y, H, R)
    smoothed, filtered, stream = model.smooth(y), model.filter(y), model.stream(lag=STEPS)
    assert_same_law((smoothed.mean, smoothed.cov), marginals(*posterior))
    assert_same_law((model.prior().mean, model.prior().cov), marginals(*prior))
    assert_allclose(model.most_likely(y).states, smoothed.mean)
    for k in range(seen):
        wanted = [part[k] for part in marginals(*observed(*prior, y[: k + 1], H, R)[:2])]
        assert_allclose(filtered.mean[k], wanted[0], atol=1e-8)
        assert_allclose(filtered.cov[k], wanted[1], atol=1e-8)
        assert_allclose(stream.update(y[k]).cov, wanted[1], atol=1e-8)
    assert_allclose(stream.smoothed.mean, smoothed.mean[:seen], atol=1e-8)
    totals = [found.log_likelihood for found in (smoothed, filtered, stream)]
    assert_allclose([*totals, model.log_likelihood(y)], density, 1e-9)
    assert_allclose(model.forecast(y[:4], 3).states.cov, model.smooth(y[:4]).cov[4:], atol=1e-8)
    assert_allclose(model.smooth(bourn.Batch([y[:2], y]))[1].cov, smoothed.cov)


@pytest.mark.large
@KINDS
def test_draws_have_the_dense_law(kind):
    rng = np.random.default_rng(0)
    (model, prior), y = build(kind, rng), rng.normal(size=(4, 1))
    for paths, (mean, cov) in (
        (model.simulate(rng=1, series=20_000).states, prior),
        (model.sample_posterior(y, 20_000, rng=1), observed(*prior, y, H, R)[:2]),
    ):
        flat, sd = paths.reshape(20_000, -1), np.sqrt(abs(cov.diagonal())) + 1e-9
        assert abs((flat.mean(axis=0) - mean) / sd).max() < 0.035
        assert abs((np.cov(flat.T) - cov) / np.outer(sd, sd)).max() < 0.045


def test_exact_observations_and_a_very_wide_destination():
    cm = CM.induced(
        SPEED.replace(observation_cov=0), 4, endpoints=(AT_REST, Gaussian([0, 0], np.eye(2)))
    )
    y = np.array([[np.nan], [1.0], [np.nan], [2.0], [3.0]])
    found = cm.smooth(y)
    assert_same_law((found.mean, found.cov), marginals(*observed(*law(cm), y, H, 0 * R)[:2]))
    wide, wider = (
        CM.induced(SPEED, 4, endpoints=(AT_REST, Gaussian([9, 9], np.eye(2) * v))).smooth(y)
        for v in (1e10, 1e20)
    )
    assert_allclose(wider.cov, wide.cov, 1e-7, 1e-12)
    assert_allclose(wider.mean, wide.mean, 1e-7, 1e-12)
    assert_allclose(wide.log_likelihood - wider.log_likelihood, np.log(1e10))


@pytest.mark.parametrize(("chained", "speed"), [(True, 1.5), (False, 3 / 7)])
def test_only_joint_waypoints_anticipate_the_turn(chained, speed):
    line = bourn.ContinuousLinear(motion.constant_velocity(1), 1)
    points = [AT_REST, Gaussian(3, 0), Gaussian(0, 0)]
    trip = Waypoints(line, points, at=[3, 6], times=[0, 1.5, 3, 4, 6], chained=chained)
    assert_allclose(trip.prior().mean[2], [3, speed])
    assert_allclose(trip.simulate(rng=0).states[[2, 4], 0], [3, 0], atol=1e-12)
    assert trip.prior().to_frame()["time"].to_list() == [0, 1.5, 3, 4, 6]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": [3, 3]}, r"at\[1\] is 3"),
        ({"at": [2.5, 4]}, "a whole step"),
        ({"at": [3]}, "1 waypoints"),
        ({"points": Gaussian(np.zeros(4), np.eye(4)), "chained": True}, "as a list"),
        (
            {"model": SPEED.replace(transition_cov=np.diag([0.0, 1.0])), "at": [1, 4]},
            "at step 1 from step 0",
        ),
    ],
)
def test_bad_waypoints(options, message):
    with pytest.raises(bourn.InputError, match=message):
        Waypoints(
            **{"model": SPEED, "points": [AT_REST, Gaussian(3, 1), Gaussian(0, 1)], "at": [3, 6]}
            | options
        )


@pytest.mark.large
@pytest.mark.parametrize("kind", ["cm_l", "cm_f"])
def test_learning_is_least_squares_and_recovers_the_law(kind):
    true = random_cm(kind, 4, np.random.default_rng(0))
    paths = true.simulate(rng=0, series=20_000).states
    learned, anchor = CM.learn(paths, anchor=true.anchor), paths[:, -(kind == "cm_l")]
    inputs = np.column_stack([paths[:, 1], anchor, np.ones(len(paths))])
    slopes, squares, *_ = np.linalg.lstsq(inputs, paths[:, 2])
    assert_allclose(
        np.column_stack([learned.transition[1], learned.gain[1], learned.offset[1]]), slopes.T, 1e-8
    )
    assert_allclose(learned.transition_cov[1].diagonal(), squares / (len(paths) - 5))
    assert_same_law(law(learned), law(true), 0.03)
    with pytest.raises(bourn.InputError, match="give 7, or model="):
        CM.learn(paths[:6])


@pytest.mark.large
@pytest.mark.parametrize("noise", [SPEED.transition_cov, np.outer([0.5, 1], [0.5, 1])])
def test_learning_the_noise_allows_for_the_ends(noise):
    ends = Gaussian([0, 0], np.eye(2)), Gaussian([60, 0], np.eye(2))
    true = SPEED.replace(transition_cov=noise / 2)
    trips = [
        CM.induced(true, steps, endpoints=ends).simulate(rng=steps, series=300).states
        for steps in (8, 12)
    ]
    learned = CM.learn([*trips[0], *trips[1]], SPEED.replace(transition_cov=noise))
    assert learned.steps == 12
    assert_allclose(learned.recipe.arguments["model"].transition_cov, noise / 2, 0.05)
    assert_allclose(learned.endpoints.mean, [0, 0, 60, 0], atol=0.15)


@pytest.mark.large
@pytest.mark.parametrize("kind", ["induced", "parameters", "waypoints"])
def test_fit_finds_the_noise_from_noisy_positions(kind):
    def make(q, r):
        ends, model = (
            (Gaussian([0, 0], np.eye(2)), Gaussian([30, 0], np.eye(2))),
            SPEED.replace(observation_cov=r),
        )
        model = model.replace(transition_cov=q * SPEED.transition_cov)
        if kind == "waypoints":
            return Waypoints(model, [*ends, ends[0]], [9, 20], chained=True)
        cm = CM.induced(model, 20, endpoints=ends)
        return cm if kind == "induced" else dense.from_parameters(cm)

    y = make(0.5, 2.0).simulate(rng=0, series=100).observations
    fit = make(1.0, 1.0).fit(y, {"transition_cov": "scale", "observation_cov": True})
    assert fit.converged
    assert (abs(fit.values - [0.5, 2.0]) < 3 * np.sqrt(fit.cov.diagonal())).all()
    assert_allclose(make(*fit.values).log_likelihood(y).sum(), fit.log_likelihood)
    for step in np.vstack([np.eye(2), -np.eye(2)]):
        assert make(*fit.values + step / 1000).log_likelihood(y).sum() < fit.log_likelihood


def test_rows_with_a_time_index_go_to_the_states_at_those_times():
    minutes = pd.date_range("2026-01-01", periods=7, freq="min", tz="Asia/Tokyo")
    line = bourn.ContinuousLinear(motion.constant_velocity(1, 1e-4), 1)
    cm = CM.induced(line, times=minutes, endpoints=[AT_REST, Gaussian(6, 1)])
    y = pd.Series([2.0, 4.5], minutes[[2, 4]])
    found = cm.replace(observation_cov=2).smooth(y, observation_cov=[1, 1])
    assert_allclose(found.mean, cm.smooth(y.reindex(minutes).to_numpy()).mean)
    assert list(found.to_frame().index) == list(minutes)
    assert cm.forecast(y).to_frame().index[0] == minutes[5]
    with pytest.raises(bourn.InputError, match="at step 0 is not a later one of the model's times"):
        cm.filter(y.shift(freq="1s"))


@pytest.mark.large
def test_exact_data_far_from_the_origin_are_possible_under_their_own_model():
    start, noise = Gaussian([6e6, 1], np.eye(2)), np.outer([0.5, 1], [0.5, 1]) / 10
    kicked = bourn.LinearGaussian(SPEED.transition, noise, np.eye(2), np.zeros((2, 2)), start)
    for model in kicked, CM.induced(kicked, 199, endpoints=[start, start]):
        y = model.simulate(200, series=20, rng=0).observations
        assert np.isfinite(model.log_likelihood(y)).all()
        y[:, 50, 1] += 0.05
        assert np.isneginf(model.log_likelihood(y)).all()
