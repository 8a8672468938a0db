"""Particle and grid filters, beside the Kalman filter and sums on a fine line."""

import functools

import numpy as np
import pytest
import textbook
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from test_nonlinear import START, F, Q, same, with_gaps

import bourn
from bourn import ConvergenceWarning, Gaussian, Generative, InputError, Nonlinear
from bourn.nonlinear import Grid, Particles
from bourn.nonlinear.particles.cloud import Noise, resample

pytestmark = pytest.mark.large
SCHEMES = ["systematic", "stratified", "residual", "multinomial"]
LINEAR = bourn.LinearGaussian(0.9 * F, Q + np.eye(2) / 2, np.eye(2), [[1, 0.5], [0.5, 2]], START)
PLAIN = Nonlinear(
    lambda x: 0.9 * F @ x, LINEAR.transition_cov, lambda x: x, LINEAR.observation_cov, START
)
PLANE = Grid(np.arange(-14, 18, 0.6), np.arange(-8, 8, 0.6))
X = np.linspace(-8, 8, 801)


def near(found, mean, variance, share=0.06):
    assert abs((found.mean - mean) / np.sqrt(variance)).max() < share
    assert_allclose(np.einsum("kii->ki", found.cov), variance, 2 * share)


def log_normal(x, mean, variance):
    return -0.5 * (np.log(2 * np.pi * variance) + (x - mean) ** 2 / variance)


def volatility(**changes):
    parts = {
        "initial": lambda rng: rng.normal(),
        "transition": lambda x, rng: rng.normal(0.9 * x, 0.5),
        "log_density": lambda y, x: log_normal(y, 0, np.exp(x)),
        "transition_density": lambda new, x: log_normal(new, 0.9 * x, 0.25),
        "observation": lambda x, rng: np.exp(x / 2) * rng.standard_normal(x.shape),
    }
    return Generative(**parts | changes)


RETURNS = np.array([0.3, -2.0, np.nan, 1.5, 0.1, -0.2, 3.0, 1.0])


@functools.cache
def exact_volatility():
    likelihoods = np.nan_to_num(stats.norm.pdf(RETURNS[:, None], 0, np.exp(X / 2)), nan=1)
    return textbook.on_a_line(
        X, stats.norm.pdf(X), stats.norm.pdf(X, 0.9 * X[:, None], 0.5), likelihoods
    )


def test_the_normal_numbers_are_normal_and_independent():
    noise = Noise(np.random.default_rng(0))
    z, more = noise.normals(999_999, 1)[:, 0].copy(), noise.normals(999_999, 1)[:, 0]
    assert stats.kstest(z, "norm").pvalue > 0.01
    assert 40 < (abs(z) > 4).sum() < 90
    for other in np.roll(z, 1), np.roll(z, 500_000), more:
        assert max(abs(np.corrcoef(z**k, other**k)[0, 1]) for k in (1, 2)) < 0.004


@pytest.mark.parametrize("scheme", SCHEMES)
def test_resampling_is_unbiased_and_never_revives_the_dead(scheme):
    rng, parents = np.random.default_rng(0), np.empty(7, np.int64)
    weights, counts = np.array([0, 3, 0.1, 0, 0, 5, 1, 0.02, 0]), []
    for _ in range(4000):
        resample(weights, scheme, rng, parents)
        counts.append(np.bincount(parents, minlength=9))
    assert_allclose(np.mean(counts, axis=0), 7 * weights / weights.sum(), 0.03, 0.01)
    assert not np.array(counts)[:, weights == 0].any()


@pytest.mark.parametrize(
    "method", ["guided", PLANE, *(Particles(30_000, resampling=scheme) for scheme in SCHEMES)]
)
def test_a_linear_model_gives_the_kalman_answer(method):
    y = with_gaps(LINEAR, 8)
    for verb in "filter", "smooth":
        found, exact = getattr(PLAIN, verb)(y, method=method, rng=0), getattr(LINEAR, verb)(y)
        near(found, exact.mean, np.einsum("kii->ki", exact.cov), 1e-3 if method is PLANE else 0.08)
        assert_allclose(
            found.log_likelihood, exact.log_likelihood, atol=1e-3 if method is PLANE else 0.1
        )


@pytest.mark.parametrize(
    "method",
    ["particle", "guided", "grid", Grid(X), "extended", "iterated", "unscented", "cubature"],
)
def test_every_method_agrees_with_a_fine_sum(method):
    f, h = (lambda x: 0.8 * x + 0.2 * np.sin(x)), (lambda x: x + 0.03 * x**3)
    model = Nonlinear(f, 0.2, h, 0.1, Gaussian(1, 0.3))
    y = with_gaps(model, 10)
    likelihoods = np.nan_to_num(stats.norm.pdf(y, h(X), 0.1**0.5), nan=1)
    moves = stats.norm.pdf(X, f(X)[:, None], 0.2**0.5)
    *laws, total = textbook.on_a_line(X, stats.norm.pdf(X, 1, 0.3**0.5), moves, likelihoods)
    share = 1e-5 if method == "grid" or isinstance(method, Grid) else 0.12
    for verb, (mean, variance) in zip((model.filter, model.smooth), laws, strict=True):
        found = verb(y, method=method, rng=0)
        near(found, mean[:, None], variance[:, None], share)
        assert_allclose(found.log_likelihood, total, atol=2 * share)


def by_numba(x, rng):
    return np.array([rng.normal(0.9 * float(x[0]), 0.5)])


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (volatility(), "particle"),
        (volatility(transition=by_numba), "particle"),
        (
            volatility(initial=lambda count, rng: rng.normal(size=count), vectorised=True),
            "particle",
        ),
        (
            volatility(
                proposal=lambda x, y, rng: 0.9 * x + 0.05 * y**2 + 0.5 * rng.standard_t(5),
                proposal_density=lambda new, x, y: (
                    np.log(2 * stats.t.pdf(0, 5))
                    - 3 * np.log1p((new - 0.9 * x - 0.05 * y**2) ** 2 / 1.25)
                ),
            ),
            "guided",
        ),
        *(
            (Nonlinear(0.9, 0.25, 0, lambda x: np.exp(x), Gaussian(0, 1)), m)
            for m in ("particle", "grid")
        ),
    ],
)
def test_stochastic_volatility(model, method):
    *laws, total = exact_volatility()
    for verb, (mean, variance) in zip((model.filter, model.smooth), laws, strict=True):
        near(verb(RETURNS, method=method, rng=0), mean[:, None], variance[:, None])
    assert_allclose(model.log_likelihood(RETURNS, method=method, rng=0), total, atol=0.06)
    paths = model.sample_posterior(RETURNS, 3000, method=method, rng=0)
    assert_allclose(paths.mean(axis=0)[:, 0], laws[1][0], atol=0.07)


def test_the_evidence_is_unbiased_even_with_few_particles():
    y = np.tile(RETURNS[:, None], (1500, 1, 1))
    totals = volatility().log_likelihood(y, method=Particles(10), rng=0)
    assert_allclose(np.exp(totals - exact_volatility()[2]).mean(), 1, atol=0.06)


def test_a_seed_gives_one_answer_on_any_number_of_threads(python):
    script = """
import sys; sys.path.insert(0, "tests")
from test_particles import *
one = volatility().filter(RETURNS, method=Particles(140_000), rng=5)
many = PLAIN.smooth(np.ones((3, 4, 2)), method=Particles(500), rng=5)
print(one.mean.tobytes(), one.log_likelihood, many.mean.tobytes())
"""
    assert python("-c", script, NUMBA_NUM_THREADS=1) == python("-c", script, NUMBA_NUM_THREADS=3)


def test_a_stream_is_the_filter_and_a_forecast_goes_on_from_it():
    y, live = with_gaps(LINEAR, 6), PLAIN.stream(method="particle", rng=3)
    whole = PLAIN.filter(y, method="particle", rng=3)
    assert_array_equal([live.update(row).mean for row in y], whole.mean)
    assert_allclose(np.average(live.particles[0], 0, live.particles[1]), live.mean)
    ours, exact = PLAIN.forecast(y, 2, method="particle", rng=0), LINEAR.forecast(y, 2)
    for found, law in (ours.states, exact.states), (ours.observations, exact.observations):
        near(found, law.mean, np.einsum("kii->ki", law.cov))


def test_simulated_errors_are_as_large_as_stated():
    drawn = volatility().simulate(20, series=100, rng=0)
    found = volatility().smooth(drawn.observations, method=Particles(2000), rng=0)
    assert 0.9 < found.nees(drawn.states).ratio < 1.1


@pytest.mark.parametrize("method", ["particle", "guided", "grid"])
def test_a_heading_that_passes_north(method):
    model = Nonlinear(
        1, 25, 1, 16, Gaussian(358, 100), state_angles={0: 360}, observation_angles={0: 360}
    )
    found = model.smooth([356, 3, 359, 6], method=method, rng=0)
    near(
        found, np.c_[[357.962506, 1.019549, 0.982135, 4.041809]], np.c_[[9.98, 8.645, 8.74, 11.087]]
    )


def test_times_and_controls_reach_a_sampler_and_a_grid():
    walk = bourn.ContinuousLinear(bourn.motion.random_walk(1, 1.0), 1, Gaussian(0, 1), control=1)
    y, times, u = [0.5, 2.0, 1.0], [0, 0.5, 3], [2, -1, 0]
    exact = walk.smooth(y, times, at=[1, 2], controls=u)
    general = Generative(
        lambda rng: rng.normal(),
        lambda x, rng, dt, u: rng.normal(x + u * dt, np.sqrt(dt)),
        lambda x, y: log_normal(y, x, 1),
        transition_density=lambda new, x, dt, u: log_normal(new, x + u * dt, dt),
    )
    near(general.smooth(y, times, at=[1, 2], controls=u, rng=0), exact.mean, exact.cov[:, 0])
    same(
        Nonlinear(walk).smooth(y, times, at=[1, 2], controls=u, method=Grid(X[::4] * 1.5)),
        exact,
        1e-6,
    )
    path = Nonlinear(walk).most_likely(y, times, controls=u, method=Grid(X * 1.5)).states
    assert_allclose(path, walk.smooth(y, times, controls=u).mean, atol=0.03)


def test_what_cannot_be_trusted_is_reported_with_its_step():
    walk = Nonlinear(1, 1, 1, 0.1, Gaussian(0, 1))
    for method, message in [
        ("particle", "collapsed to 1.. effective particles at step 2"),
        (Grid(X), "reaches the edge of the grid at step 2"),
    ]:
        with pytest.warns(ConvergenceWarning, match=message):
            walk.filter([0, 0, 30], method=method, rng=0)
    assert_allclose(walk.filter([0, 0, 3], method="guided", rng=0).mean[2], 2.748, atol=0.02)
    with pytest.warns(ConvergenceWarning, match="narrower than the grid's cells at step 0"):
        walk.filter([0], method=Grid(X[::40]))
    bounded = volatility(log_density=lambda y, x: np.where(abs(y - x) < 1, 0, -np.inf))
    for call, message in [
        (lambda: bounded.filter([0, 0, 50]), "collapsed at step 2: no particle"),
        (
            lambda: volatility(log_density=lambda y, x: np.log(y)).filter([1, -1]),
            r"returns \[nan\] at step 1",
        ),
        (lambda: volatility(transition_density=lambda x, x_prev: 0), "call them new, x"),
        (
            lambda: volatility(transition=lambda x, rng: rng.normal(x, -1)).filter([1, 1]),
            "scale < 0",
        ),
        (
            lambda: volatility(
                initial=lambda count, rng: rng.normal(size=count),
                transition=lambda x, rng: x + rng.normal(),
                vectorised=True,
            ).filter([1]),
            "all the particles one draw",
        ),
        (
            lambda: volatility(transition_density=None).smooth([1, 1]),
            "a function transition_density=",
        ),
        (lambda: walk.replace(observation_cov=0).filter([0], method="particle"), "has no noise"),
        (
            lambda: walk.replace(transition_cov=0).filter([0, 0], method=Grid(X)),
            "leads to step 1 is narrower",
        ),
        (lambda: walk.smooth(np.zeros(10**5), method="particle"), "needs 24 GB"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
