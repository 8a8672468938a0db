"""Maximum likelihood and EM."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import bourn
from bourn import Gaussian, motion

NILE = sm.datasets.nile.load_pandas().data["volume"].to_numpy()
LEVEL = bourn.LinearGaussian(1, 1, 1, 1)
TRUE = bourn.LinearGaussian(
    [[0.8, 0.2, 0], [-0.3, 0.7, 0.1], [0, 0, 0.5]],
    [[1, 0.3, 0], [0.3, 0.8, 0.2], [0, 0.2, 0.6]],
    [[1, 0, 0.5], [0, 1, -1]],
    [[0.5, 0.2], [0.2, 0.4]],
    Gaussian(np.ones(3), np.eye(3)),
    control=[[1], [0], [0.5]],
)
BAND = np.array([[1, 1, 0], [1, 1, 1], [0, 1, 1]], bool)
CORNER = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 0]], bool)


def ragged(count=12):
    rng = np.random.default_rng(0)
    controls = [rng.normal(size=k) for k in rng.integers(1, 80, count)]
    y = bourn.Batch([TRUE.simulate(len(u), rng=rng, controls=u).observations for u in controls])
    y.values[rng.random(y.values.shape) < 0.15] = np.nan
    return y, bourn.Batch(controls)


@pytest.mark.parametrize("method", ["ml", "em"])
def test_the_nile_equals_statsmodels(method):
    peer = sm.tsa.UnobservedComponents(NILE, "local level", use_exact_diffuse=True)
    theirs = peer.fit(method="nm", xtol=1e-8, ftol=1e-14, maxiter=2000, disp=0, cov_type="approx")
    fit = LEVEL.fit(NILE, method=method)
    assert fit.converged
    assert fit.names == ("transition_cov", "observation_cov")
    assert_allclose(fit.values, theirs.params[::-1], 1e-4 if method == "ml" else 1e-3)
    assert_allclose(np.ravel(list(fit.stderr.values())), theirs.bse[::-1], 2e-3)
    assert_allclose(
        [fit.log_likelihood, fit.aic, fit.bic], [theirs.llf, theirs.aic, theirs.bic], 1e-9
    )
    assert_allclose(fit.model.log_likelihood(NILE), fit.log_likelihood, 1e-12)


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e7])
@pytest.mark.parametrize("start", [(1, 1), (1e-8, 1e8), (1e8, 1e-8), (0, 1), (1, 0)])
def test_neither_the_units_nor_the_start_matter(start, unit):
    model = LEVEL.replace(transition_cov=start[0], observation_cov=start[1])
    fit = model.fit(NILE * unit, free=["transition_cov", "observation_cov"])
    assert fit.converged
    assert_allclose(fit.values / unit**2, [1469.18, 15098.5], 2e-4)


FREE = {
    "one noise": "observation_cov",
    "diagonal": {"transition_cov": "diagonal", "observation_cov": "diagonal"},
    "a band": {"transition_cov": BAND},
    "a covariance alone": {"observation_cov": ~np.eye(2, dtype=bool)},
    "factors": {"transition_cov": "scale", "observation_cov": "scale"},
    "regressions": {"transition": CORNER, "control": True, "transition_offset": True},
    "the sensor": ["observation", "observation_offset", "observation_cov"],
    "the start": {"initial.mean": True, "initial.cov": "scale", "transition": "diagonal"},
}


@pytest.mark.parametrize("choice", FREE)
def test_em_never_descends_and_both_reach_a_maximum_in_the_free_entries_alone(choice):
    y, controls = ragged(30)
    best, em = (
        TRUE.fit(y, FREE[choice], method=m, controls=controls, max_iterations=3000)
        for m in ("ml", "em")
    )
    assert best.converged
    assert em.converged
    assert (np.diff(em.history) >= 0).all()
    assert_allclose(em.log_likelihood, best.log_likelihood, atol=1e-5)
    assert_allclose(best.model.log_likelihood(y, controls=controls).sum(), best.log_likelihood)
    for name, value in best.params.items():
        fixed = best.stderr[name] == 0
        if "." not in name:
            assert_array_equal(value[fixed], getattr(TRUE, name)[fixed])
            for sign in 1, -1:
                near = best.model.replace(
                    **{name: value + sign * best.stderr[name] * np.sign(value) / 50}
                )
                assert near.log_likelihood(y, controls=controls).sum() < best.log_likelihood
    for name in {"transition", "transition_cov", "observation_cov"} - best.params.keys():
        assert_array_equal(getattr(best.model, name), getattr(TRUE, name))


@pytest.mark.parametrize("seed", range(4))
def test_each_em_step_raises_the_likelihood_of_everything_at_once(seed):
    rng, (y, controls) = np.random.default_rng(seed), ragged()
    model = TRUE.replace(
        transition=rng.normal(size=(3, 3)) / 2, observation=rng.normal(size=(2, 3))
    )
    free = ["transition", "transition_cov", "observation", "observation_cov", "control", "initial"]
    with pytest.warns(bourn.ConvergenceWarning, match="still rising after 30"):
        fit = model.fit(y, free, method="em", controls=controls, max_iterations=30)
    assert not fit.converged
    assert fit.iterations == 30
    assert (np.diff(fit.history) > 0).all()
    assert_allclose(fit.model.log_likelihood(y, controls=controls).sum(), fit.log_likelihood)


def test_an_em_step_is_the_textbook_s():
    y = NILE[:20]
    with pytest.warns(bourn.ConvergenceWarning):
        fit = LEVEL.fit(y, "observation_cov", method="em", max_iterations=1)
    law = LEVEL.smooth(y)
    assert_allclose(fit.values, np.mean((y - law.mean[:, 0]) ** 2 + law.cov[:, 0, 0]))


@pytest.mark.parametrize("intensity", [1.0, [1.0, 1.0], np.eye(2)])
def test_continuous_time(intensity):
    rng = np.random.default_rng(1)
    true = bourn.ContinuousLinear(
        motion.constant_velocity(2, 0.3), np.eye(2) / 2, Gaussian(np.zeros(4), np.eye(4))
    )
    times = rng.exponential(1.5, (5, 120)).round(1).cumsum(axis=1)
    y = true.simulate(times, rng=rng).observations
    start = bourn.ContinuousLinear(motion.constant_velocity(2, intensity), np.eye(2))
    best, em = start.fit(y, times), start.fit(y, times, method="em")
    assert (np.diff(em.history) >= 0).all()
    assert_allclose(em.log_likelihood, best.log_likelihood, atol=1e-5)
    error = best.params["motion.intensity"] - 0.3 * np.asarray(intensity)
    assert (abs(error) < 3 * best.stderr["motion.intensity"]).all()


def test_a_motion_s_own_arguments_equal_a_general_optimiser_s():
    def build(intensity, timescale, mean):
        wander = motion.ornstein_uhlenbeck(1, intensity, timescale=timescale, mean=mean)
        return bourn.ContinuousLinear(wander, 0.1, "stationary")

    times = np.random.default_rng(2).exponential(1, 300).cumsum()
    y = build(2, 3, 10).simulate(times, rng=2).observations
    fit = build(1, 1, 0).fit(y, times, free="motion")
    cost = lambda p: -build(*p).log_likelihood(y, times)  # noqa: E731
    theirs = optimize.minimize(cost, [2, 3, 10], method="Nelder-Mead", options={"xatol": 1e-6})
    assert_allclose(fit.values, theirs.x, 1e-4)


def arma(phi, theta, sd):
    noise = np.outer([sd, sd * theta], [sd, sd * theta])
    return bourn.LinearGaussian([[phi, 1], [0, 0]], noise, [1, 0], 0, "stationary")


def test_an_arma_model_in_its_own_parameters_equals_statsmodels():
    y = arma(0.9, -0.4, 2.0).simulate(400, rng=0).observations
    fit = bourn.fit_model(arma, y, [0.1, 0.1, 1.0])
    peer = sm.tsa.SARIMAX(y, order=(1, 0, 1))
    theirs = peer.fit(method="nm", xtol=1e-9, ftol=1e-14, maxiter=2000, disp=0, cov_type="approx")
    assert fit.converged
    assert_allclose(
        [fit.params["phi"], fit.params["theta"], fit.params["sd"] ** 2], theirs.params, 1e-4
    )
    assert_allclose([fit.stderr["phi"], fit.stderr["theta"]], theirs.bse[:2], 1e-2)
    named = bourn.fit_model(arma, y, {"sd": 1, "phi": 0.5, "theta": 0})
    assert_allclose(named.log_likelihood, theirs.llf, 1e-9)


@pytest.mark.parametrize("unit", [1e-3, 1e6])
def test_own_parameters_from_a_start_in_the_wrong_units(unit):
    y = arma(0.8, 0.4, 2.0).simulate(300, rng=0).observations
    best, fit = (bourn.fit_model(arma, y * scale, [0, 0, 1]) for scale in (1, unit))
    assert_allclose(fit.log_likelihood, best.log_likelihood - 300 * np.log(unit))
    raw = bourn.fit_model(lambda q, r: bourn.LinearGaussian(1, q, 1, r), NILE * unit / 1e3, [1, 1])
    assert_allclose(raw.values / (unit / 1e3) ** 2, [1469.18, 15098.5], 1e-3)


def test_a_maximum_against_a_wall_at_zero():
    y = np.tile([1.0, -1.0], 30)
    fit = bourn.fit_model(lambda q, r: bourn.LinearGaussian(1, q, 1, r), y, [1, 1])
    assert fit.converged
    assert_allclose(fit.values, [0, y.var(ddof=1)], 1e-3, 1e-8)
    assert np.isfinite(list(fit.stderr.values())).tolist() == [False, True]


def test_a_far_level_or_timescale_does_not_strand_the_search():
    y = bourn.LinearGaussian(0.9, 1, 1, 1, "stationary").simulate(500, rng=1).observations
    start, noises = (
        bourn.LinearGaussian(0.5, 1, 1, 1, "stationary"),
        ["transition_cov", "observation_cov"],
    )
    near, far = (start.fit(z, ["transition", "transition_offset", *noises]) for z in (y, y + 100))
    assert_allclose(far.log_likelihood, near.log_likelihood)
    wander = bourn.ContinuousLinear(motion.ornstein_uhlenbeck(1, timescale=1), 1, "stationary")
    hourly = wander.fit(y, 3600 * np.arange(500), free=["motion", "observation_cov"])
    assert_allclose(hourly.log_likelihood, near.log_likelihood)
    assert 5 < hourly.model.motion.timescale / 3600 < 20


def test_a_best_variance_of_zero_is_found_and_has_no_standard_error():
    y = np.tile([1.0, -1.0], 30)
    fit = LEVEL.fit(y)
    assert fit.converged
    assert_allclose(fit.values, [0, y.var(ddof=1)], 1e-4, 1e-10)
    assert np.isnan(fit.stderr["transition_cov"])
    assert_allclose(fit.stderr["observation_cov"], y.var(ddof=1) * np.sqrt(2 / 59), 1e-3)


def test_what_the_data_cannot_separate_has_an_infinite_error():
    split = lambda a, b, q: LEVEL.replace(observation_cov=a + b, transition_cov=q)  # noqa: E731
    with pytest.warns(bourn.ConvergenceWarning, match="does not depend on a, b"):
        fit = bourn.fit_model(split, NILE, [5000, 8000, 1000])
    assert fit.converged
    assert_allclose(list(fit.stderr.values()), [np.inf, np.inf, 1280], 0.01)


def test_a_likelihood_with_no_maximum_is_not_called_converged():
    with pytest.warns(bourn.ConvergenceWarning, match="give an initial law"):
        assert not LEVEL.fit(NILE, ["observation", "transition_cov", "observation_cov"]).converged
    with pytest.warns(bourn.ConvergenceWarning):
        assert not LEVEL.fit(np.ones(20)).converged


def test_by_default_zeros_stay_and_a_varying_noise_keeps_its_shape():
    smooth = bourn.LinearGaussian([[1, 1], [0, 1]], np.diag([0.0, 1.0]), [1, 0], 1)
    assert smooth.fit(NILE).names == ("transition_cov[1, 1]", "observation_cov")
    uneven = LEVEL.replace(transition_cov=np.full((99, 1, 1), 2.0))
    assert_allclose(uneven.fit(NILE).model.transition_cov, 1469.18, 2e-4)
    own = LEVEL.fit(NILE, observation_cov=np.full(100, 15098.5))
    assert_allclose(own.values, [1469.18], 2e-4)


def test_student_t_noise_is_not_inflated_by_wild_values():
    y = LEVEL.replace(transition_cov=0.1, initial=Gaussian(0, 1)).simulate(600, rng=0).observations
    y[::30] += 80
    fit = LEVEL.replace(observation_dof=4).fit(y)
    assert fit.converged
    assert 0.05 < fit.values[0] < 0.2
    assert 0.6 < fit.values[1] < 1.5
    assert_allclose(fit.model.log_likelihood(y), fit.log_likelihood)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"free": "noise"}, "has only transition, transition_cov"),
        ({"free": []}, "nothing is free"),
        ({"free": {"transition": [True, False]}}, "must be booleans of shape"),
        ({"free": {"transition_cov": np.tri(3, dtype=bool)}}, "must be symmetric"),
        ({"free": {"transition": "scale"}, "method": "em"}, "EM cannot fit transition by a factor"),
        ({"method": "newton"}, 'must be "ml" or "em"'),
        ({"max_iterations": 0}, "at least 1"),
        ({"free": "observation_cov", "observation_cov": np.ones(5)}, "the data's own replaces it"),
        ({"y": np.full((5, 2), np.nan)}, "no observed values"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(bourn.InputError, match=message):
        TRUE.fit(**{"y": np.ones((5, 2)), "controls": np.ones(5)} | options)
