"""`Nonlinear` under the methods that fit lines."""

import pickle

import numpy as np
import pytest
import textbook
from filterpy import kalman
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

import bourn
from bourn import Gaussian, Nonlinear
from bourn.nonlinear import Bearing, RangeBearing, Unscented

LINES = ["extended", "iterated", "unscented", "cubature"]
F, Q = np.array([[1.0, 1], [0, 1]]), np.array([[1 / 3, 1 / 2], [1 / 2, 1]])
START = Gaussian([0, 1], np.eye(2))
MOVING = bourn.motion.constant_velocity(2, 0.5)
F4, Q4 = MOVING.discretise(1.0)
RADAR, FAR = np.diag([25, 0.02**2]), Gaussian([300, 200, -4, 6], np.diag([400, 400, 9, 9]))


def swing(x):
    return np.array([x[0] + 0.1 * x[1], x[1] - 0.9 * np.sin(x[0])])


def height(x):
    return np.array([np.sin(x[0]) + 0.1 * x[1] ** 2])


def radar(x):
    return np.array([np.hypot(x[0], x[1]), np.arctan2(x[1], x[0])])


PENDULUM = Nonlinear(swing, 0.01 * Q, height, 0.05, Gaussian([1, 0], np.eye(2) / 10))
TRACKED = Nonlinear(lambda x: F4 @ x, Q4, radar, RADAR, FAR, observation_angles=[1])


def same(ours, theirs, tolerance=1e-8):
    assert_allclose(ours.mean, theirs.mean, tolerance, tolerance)
    assert_allclose(ours.cov, theirs.cov, tolerance, tolerance)


def with_gaps(model, steps, seed=0, **options):
    y = model.simulate(steps, rng=seed, **options).observations
    return np.where(np.random.default_rng(seed).random(y.shape) < 0.2, np.nan, y)


@pytest.mark.parametrize("method", LINES)
@pytest.mark.parametrize("seed", range(3))
def test_a_linear_model_gives_the_kalman_answer(method, seed):
    rng = np.random.default_rng(seed)
    A, H, B, C = rng.normal(size=(4, 4)) / 3, rng.normal(size=(2, 4)), *rng.normal(size=(2, 4, 2))
    noises, start = (B @ B.T, C.T @ C), Gaussian(rng.normal(size=4), C @ C.T)
    linear = bourn.LinearGaussian(A, noises[0], H, noises[1], start, control=B)
    model = Nonlinear(lambda x, u: A @ x + B @ u, noises[0], lambda x: H @ x, noises[1], start)
    u = rng.normal(size=(3, 14, 2))
    y = with_gaps(linear, 12, seed, series=3, controls=u[:, :12])
    data = {"controls": u[:, :11], "observation_cov": rng.uniform(1, 2, (3, 12, 2))}
    for verb in "filter", "smooth":
        ours, theirs = (
            getattr(model, verb)(y, method=method, **data),
            getattr(linear, verb)(y, **data),
        )
        same(ours, theirs)
        assert_allclose(ours.log_likelihood, theirs.log_likelihood)
    assert_allclose(model.log_likelihood(y, method=method, **data), theirs.log_likelihood)
    assert_allclose(model.most_likely(y, method=method, **data).states, theirs.mean, atol=1e-8)
    assert_allclose(
        model.diagnose(y, method=method, **data).nis().values,
        linear.diagnose(y, **data).nis().values,
        1e-6,
    )
    ours, theirs = (
        model.forecast(y, 2, method=method, controls=u),
        linear.forecast(y, 2, controls=u),
    )
    same(ours.states, theirs.states)
    same(ours.observations, theirs.observations)


@pytest.mark.parametrize(
    ("method", "transform"),
    [
        ("extended", textbook.tangent),
        ("unscented", textbook.sigma_points(1, 2, 0)),
        ("cubature", textbook.sigma_points(1, 0, 0)),
        (Unscented(0.3, 2, 1), textbook.sigma_points(0.3, 2, 1)),
    ],
)
def test_a_pendulum_gives_the_textbook_answer(method, transform):
    y, start = with_gaps(PENDULUM, 25), PENDULUM.initial
    filtered, smoothed, total = textbook.gaussian_passes(
        transform, swing, 0.01 * Q, height, np.eye(1) * 0.05, start.mean, start.cov, y
    )
    for found, law in (
        (PENDULUM.filter(y, method=method), filtered),
        (PENDULUM.smooth(y, method=method), smoothed),
    ):
        assert_allclose(found.mean, law[0], 1e-5, 1e-7)
        assert_allclose(found.cov, law[1], 1e-5, 1e-7)
        assert_allclose(found.log_likelihood, total, 1e-6)


def test_a_radar_agrees_with_filterpy():
    y = TRACKED.simulate(40, rng=0).observations

    def jacobian(x):
        r = np.hypot(*x[:2])
        return np.array([[x[0] / r, x[1] / r, 0, 0], [-x[1] / r**2, x[0] / r**2, 0, 0]])

    points = kalman.MerweScaledSigmaPoints(4, 0.5, 2, 0)
    extended = kalman.ExtendedKalmanFilter(4, 2)
    unscented = kalman.UnscentedKalmanFilter(4, 2, 1, radar, lambda x, dt: F4 @ x, points)
    for peer, method, extra in (
        (extended, "extended", (jacobian, radar)),
        (unscented, Unscented(0.5), ()),
    ):
        peer.x, peer.P, peer.F, peer.Q, peer.R, means = FAR.mean, FAR.cov, F4, Q4, RADAR, []
        for k, row in enumerate(y):
            if k:
                peer.predict()
            peer.sigmas_f = points.sigma_points(peer.x, peer.P)  # so that they hold Q too
            peer.update(row, *extra)
            means.append(peer.x.copy())
        assert_allclose(TRACKED.filter(y, method=method).mean, means, 1e-8, 1e-8)
    given = TRACKED.replace(observation_jacobian=jacobian)
    same(given.smooth(y, method="extended"), TRACKED.smooth(y, method="extended"))


def test_iterating_finds_the_most_probable_path():
    model = TRACKED.replace(initial=Gaussian([40, 10, -4, 6], np.diag([900, 900, 9, 9])))
    y = model.simulate(8, rng=1).observations
    roots = [np.linalg.inv(np.linalg.cholesky(c)) for c in (model.initial.cov, Q4, RADAR)]

    def errors(flat):
        x = flat.reshape(-1, 4)
        parts = x[:1] - model.initial.mean, x[1:] - x[:-1] @ F4.T, y[: len(x)] - radar(x.T).T
        return np.concatenate(
            [(part @ root.T).ravel() for part, root in zip(parts, roots, strict=True)]
        )

    rough = model.smooth(y, method="extended").mean
    best = least_squares(errors, rough.ravel(), xtol=1e-14, ftol=1e-14).x.reshape(-1, 4)
    assert_allclose(model.most_likely(y).states, best, atol=1e-4)
    assert abs(rough - best).max() > 0.1
    first = least_squares(errors, model.initial.mean, xtol=1e-14, ftol=1e-14).x
    assert_allclose(model.filter(y, method="iterated").mean[0], first, atol=1e-4)


@pytest.mark.parametrize("method", LINES)
def test_exact_observations(method):
    found = Nonlinear(lambda x: F @ x, 0.1 * Q, lambda x: x[:1], 0, START).smooth(
        [0, 1.1, 1.9, 3.2], method=method
    )
    assert_allclose(found.mean[:, 0], [0, 1.1, 1.9, 3.2], atol=1e-9)
    assert_allclose(found.mean[:, 1], [1.2073434, 0.8749460, 0.9928726, 1.4535637], 1e-6)
    assert_allclose(found.cov[:, 0, 0], 0, atol=1e-20)
    assert (np.einsum("kii->ki", found.cov) >= 0).all()
    assert_allclose(found.log_likelihood, -4.2917910, 1e-6)


@pytest.mark.parametrize("method", LINES)
@pytest.mark.large
def test_a_huge_prior_and_large_coordinates(method):
    model = Nonlinear(
        lambda x: F @ x, 0.001 * Q, lambda x: x[:1], 4e-4, Gaussian([0, 0], 1e16 * np.eye(2))
    )
    found = model.smooth(6_200_000 + np.array([0, 5.02, 9.97, 15.01]), method=method)
    assert_allclose(
        found.mean[:, 0] - 6_200_000, [0.0046621, 5.0011156, 9.9937823, 15.0004399], atol=1e-6
    )
    assert_allclose(found.cov[:, 0, 0], [3.332426e-4, 1.910204e-4, 1.910204e-4, 3.332426e-4], 1e-5)


@pytest.mark.parametrize("method", LINES)
@pytest.mark.parametrize("first", [356, -4])
@pytest.mark.parametrize("f", [lambda x: x, lambda x: x % 360])
def test_a_heading_that_passes_north(method, first, f):
    model = Nonlinear(
        f, 25, f, 16, Gaussian(358, 100), state_angles={0: 360}, observation_angles={0: 360}
    )
    found = model.smooth([first, 3, 359, 6], method=method)
    assert_allclose(found.mean[:, 0], [357.962506, 1.019549, 0.982135, 4.041809], 1e-6)
    assert_allclose(found.cov.ravel(), [9.9818382, 8.6453995, 8.7399362, 11.0871051], 1e-6)
    assert_allclose(found.log_likelihood, -12.8694613, 1e-6)
    assert found.nees([1, 359, 1, 4]).values.max() < 1


def test_a_heading_that_is_hardly_known_is_turned_the_right_way():
    model = Nonlinear(
        1,
        1,
        lambda x: x % 360,
        16,
        Gaussian(0, 150**2),
        state_angles={0: 360},
        observation_angles={0: 360},
    )
    assert_allclose(model.filter([40]).mean, 40, 1e-3)


@pytest.mark.parametrize("method", LINES)
@pytest.mark.large
def test_errors_are_as_large_as_stated_across_the_cut_of_the_bearing(method):
    model = TRACKED.replace(initial=Gaussian([-900, -60, 0, 5], FAR.cov))
    drawn = model.simulate(25, series=150, rng=0)
    assert np.ptp(drawn.observations[..., 1]) > 6
    for verb in model.filter, model.smooth:
        nees = verb(drawn.observations, method=method).nees(drawn.states)
        assert 0.92 < nees.ratio < 1.08
        assert nees.averaged().inside > 0.8


def test_times_and_what_lies_between_them():
    times, at = np.array([0, 1, 1, 2.5, 6, 6.25]), [0.5, 4, 9]
    linear = bourn.ContinuousLinear(MOVING, np.eye(2), FAR)
    y = linear.simulate(times, rng=0).observations

    def noise(dt):
        return 0.5 * np.kron(np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]]), np.eye(2))

    for model in (
        Nonlinear(lambda x, dt: x + dt * np.eye(4, k=2) @ x, noise, np.eye(2, 4), np.eye(2), FAR),
        Nonlinear(MOVING, None, lambda x: x[:2], np.eye(2), FAR),
    ):
        same(model.smooth(y, times, at=at), linear.smooth(y, times, at=at))
        ahead = model.forecast(y, times=times, at=[7, 9]).observations
        same(ahead, linear.forecast(y, times, at=[7, 9]).observations)
        ragged = model.smooth(bourn.Batch([y[:2], y]), bourn.Batch([times[:2], times]))
        same(ragged[1], linear.smooth(y, times))
        live = model.stream()
        for row, time in zip(y, times, strict=True):
            live.update(row, time)
        assert_allclose(live.mean, ragged[1].mean[-1])


def test_the_time_and_the_state_reach_the_functions():
    model = Nonlinear(lambda x, t: x + t, 0, lambda x, t: x * t, lambda x: 0 * x, Gaussian(1, 0))
    drawn = model.simulate(4, rng=0)
    assert (drawn.states.ravel().tolist(), drawn.observations.ravel().tolist()) == (
        [1, 1, 2, 4],
        [0, 1, 4, 12],
    )
    assert model.log_likelihood(np.array([[0, 1, 5], [0, 1, 4]])[..., None]).tolist() == [
        -np.inf,
        0,
    ]


def test_a_bearing_from_a_sensor_that_moves():
    t = np.arange(40.0)
    ship = np.column_stack([300 * np.sin(t / 5), 20 * t])
    model = Nonlinear(F4, Q4 / 100, Bearing(compass=True), 0.1, FAR)
    drawn = model.simulate(40, rng=0, sensor=ship)
    east, north = (drawn.states[:, :2] - ship).T
    assert (
        abs(
            (np.degrees(np.arctan2(east, north)) - drawn.observations[:, 0] + 180) % 360 - 180
        ).max()
        < 1.2
    )
    found, live = model.filter(drawn.observations, sensor=ship), model.stream(sensor=2)
    assert found.nees(drawn.states).ratio < 2
    for row, place in zip(drawn.observations, ship, strict=True):
        live.update(row, sensor=place)
    assert_allclose(live.mean, found.mean[-1])


@pytest.mark.large
def test_a_destination_seen_by_radar():
    ends = Gaussian([*FAR.mean, 500, 500, 0, 0], np.diag([400, 400, 9, 9, 25, 25, 1, 1]))
    trip = bourn.CM.induced(
        bourn.LinearGaussian(F4, Q4, np.eye(2, 4), np.eye(2)), steps=30, endpoints=ends
    )
    y = with_gaps(trip, 12)
    same(Nonlinear(trip, None, lambda x: x[:2], np.eye(2)).smooth(y), trip.smooth(y), 1e-7)
    model = Nonlinear(trip, observation=RangeBearing(), observation_cov=RADAR)
    drawn = model.simulate(series=100, rng=0)
    assert 0.85 < model.smooth(drawn.observations[:, :12]).nees(drawn.states).ratio < 1.15


@pytest.mark.large
def test_draws_have_the_smoothed_law():
    y = bourn.Batch([with_gaps(PENDULUM, length) for length in (1, 6)])
    for paths, k in zip(PENDULUM.sample_posterior(y, 20_000, rng=0), range(2), strict=True):
        law = PENDULUM.smooth(y)[k]
        assert_allclose(paths.mean(axis=0), law.mean, atol=0.015)
        assert_allclose(paths.var(axis=0), np.einsum("kii->ki", law.cov), 0.05)


def test_a_stream_lags_and_survives_a_refusal_and_a_copy():
    y, live = with_gaps(PENDULUM, 9), PENDULUM.stream(lag=3)
    for k, row in enumerate(y):
        with pytest.raises(bourn.InputError, match=f"infinite at step {k}"):
            live.update(np.inf)
        live = pickle.loads(pickle.dumps(live.update(row)))
    whole = PENDULUM.smooth(y)
    assert_allclose(live.smoothed.mean, whole.mean[-4:])
    assert_allclose(live.log_likelihood, whole.log_likelihood)


@pytest.mark.large
def test_fitting_finds_the_noise():
    y = TRACKED.simulate(60, series=20, rng=0).observations
    fit = TRACKED.replace(observation_cov=4 * RADAR).fit(y, free={"observation_cov": "diagonal"})
    assert fit.converged
    assert (abs(fit.params["observation_cov"] - RADAR) <= 3 * fit.stderr["observation_cov"]).all()


def test_ready_parts_are_saved_and_a_function_is_not(tmp_path):
    model = Nonlinear(
        MOVING, None, RangeBearing((5, 6), compass=True), RADAR, FAR, state_angles={2: 99}
    )
    bourn.save(model, tmp_path / "m")
    y = model.simulate(times=range(5), rng=0).observations
    same(bourn.load(tmp_path / "m").smooth(y, range(5)), model.smooth(y, range(5)), 0)
    with pytest.raises(bourn.InputError, match="a function cannot be saved"):
        bourn.save(PENDULUM, tmp_path / "m")
