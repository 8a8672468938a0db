"""`fit_curve` against published values, dense algebra and simulation."""

import pickle

import matplotlib
import mpmath
import nist
import noisy_curves
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import optimize, stats

from bourn import ConvergenceWarning, InputError, fit_curve, noise
from bourn.noise import AR, Basis, Correlation, Covariance, Matern, Oscillator, White

T5, Y5 = np.arange(5.0), [1, 2.5, 2, 4.5, 6]
T = np.linspace(0, 1, 120)


def parabola(t, a, b):
    return a + b * t**2


def line(t, level, slope):
    return level + slope * t


def decay(t, size, rate):
    return size * np.exp(-rate * t)


def least_squares(J, K, y):
    cov = np.linalg.inv(J.T @ np.linalg.solve(K, J))
    return cov @ J.T @ np.linalg.solve(K, y), cov


THREE = Basis(lambda t: [1, t, t**3], [1, 0.25, 0.01], 0)
TWO, ONE = Basis([np.ones_like, np.abs], [1, 0.25], 0), Basis(T5[:, None], 0.25, 0)
WORKED = [
    (THREE, 0, [1.2939449541, 0.3757798165], [1.0053504587, 0.0214018349, 0.0856073394]),
    (TWO, 0, [1.4, 0.3], [1.0625, 0.03125, 0.015625]),
    (ONE, 0, [1.4472440945, 0.2952755906], [0.1016957034, 0.0376650753, 0.0139500279]),
    (THREE, 0.1, [1.3083127572, 0.3674074074], [1.0734255144, 0.0020148148, 0.0954666667]),
    (TWO, 0.1, [1.4, 0.3], [1.105, 0.0275, 0.01625]),
    (ONE, 0.1, [1.4472440945, 0.2952755906], [0.1424217248, 0.0342302685, 0.0145297291]),
]


def assert_fit(fit, params, cov):
    assert fit.converged
    assert_allclose(fit.params, params, atol=1e-9, rtol=0)
    assert_allclose(fit.cov[np.triu_indices(2)], cov, atol=1e-9, rtol=0)


@pytest.mark.parametrize(("basis", "white", "params", "cov"), WORKED)
def test_tumashevs_three_cases(basis, white, params, cov):
    fit = fit_curve(parabola, T5, Y5, noise=basis.replace(white=white), method="tumashev")
    assert_fit(fit, params, cov)
    assert ("only if all the noise lies in the span" in repr(fit)) == (white == 0)


def test_worked_examples_of_generalised_least_squares():
    fit = fit_curve(parabola, T5, Y5, noise=TWO.replace(white=0.1))
    assert_fit(fit, [1.2992366412, 0.2404580153], [1.0726717557, 0.0083969466, 0.0049618321])
    assert fit.whitened @ fit.whitened == pytest.approx(12.8854961832)
    assert -2 * fit.log_likelihood == pytest.approx(12.8854961832 - 4.2859894465 + 9.189385332)
    model = Matern(1.5, 1, 2, 0.1)
    fit = fit_curve(parabola, T5, Y5, noise=model)
    assert_fit(fit, [1.3127609062, 0.2840167548], [0.9100590957, -0.0445245068, 0.0062319373])
    whitened = [0.9534625892, 2.4311715065, 0.1441377908, 4.4072491884, 3.6605132566]
    assert_allclose(model.whiten(T5, Y5), whitened, atol=1e-10)
    assert -2 * model.log_likelihood(T5, 0 * T5) == pytest.approx(-2.4324411864 + 9.189385332)


def test_continuous_measurement():
    def fitted(t, weights):
        options = {"noise": Basis(lambda t: [1, t], [1, 4], 0), "weights": weights}
        return fit_curve(lambda t, c: c * t**2, t, np.exp(t), method="tumashev", **options)

    fit, exact = fitted(*noise.quadrature(0, 1, 8)), (111 - 39 * np.e) / 5
    assert_allclose([fit.params[0], fit.cov[0, 0]], [exact, 3.6], rtol=1e-10)
    assert fitted(np.linspace(0, 1, 101), None).params[0] == pytest.approx(1.0048011382)
    uneven = np.linspace(0, 1, 2000) ** 3
    assert fitted(uneven, "trapezoid").params[0] == pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize("terms", [1, 2, 6])
def test_tumashev_on_a_nonlinear_model_solves_its_equations(terms):
    A, H = np.polynomial.legendre.legvander(2 * T - 1, terms - 1), 1 / np.arange(1.0, terms + 1)
    y = decay(T, 20, 4) + Basis(A, H, 0.01).simulate(T, rng=0)
    fit = fit_curve(decay, T, y, [10, 1], noise=Basis(A, H, 0), method="tumashev")
    (size, rate), r, Z = fit.params, fit.residuals, np.linalg.pinv(A)
    J = np.column_stack([decay(T, 1, rate), -T * decay(T, size, rate)])
    if terms == 1:  # least squares, subject to a zero coefficient
        assert abs(Z @ r) < 1e-8
        assert abs(np.linalg.det([J.T @ r, J.T @ A[:, 0]])) < 1e-4
    else:
        step, cov = least_squares(Z @ J, np.diag(H), Z @ r)
        assert_allclose(step, 0, atol=1e-6)
        assert_allclose(fit.cov, cov, rtol=1e-7)
    assert_allclose(fit.outside_basis**2, 1 - ((A @ Z @ J) ** 2).sum(0) / (J**2).sum(0))
    guessed = fit_curve(decay, T, y, [10, 1], noise=Basis(A, H), method="tumashev")
    assert terms < 6 or guessed.noise.white == pytest.approx(0.01, rel=0.3)


@pytest.mark.parametrize("method", ["gls", "tumashev"])
@pytest.mark.parametrize("terms", [1, 6])
def test_a_basis_that_approximates_reports_the_sandwich(method, terms):
    t, true = T[::6], Matern(0.5, 1, 0.2, 0.0025)
    options = {"noise": noise.karhunen_loeve(true, t, terms), "method": method}
    fits = [fit_curve(line, t, unit, **options) for unit in np.eye(len(t))]
    L = np.transpose([fit.params for fit in fits])
    assert_allclose(fits[0].cov, L @ true.covariance(t) @ L.T, rtol=1e-6)


@pytest.mark.parametrize("model", [AR(1, 0.7, 0.04), Matern(0.5, 0.04, -1 / np.log(0.7), 0)])
def test_a_gap_keeps_its_width(model):
    y = [5.2, 3.9, 2.6, np.nan, np.nan, 1.3, 1.1, 0.6]
    fit = fit_curve(decay, range(8), y, [1, 1], noise=model)
    assert_allclose(fit.params, [5.1995124, 0.3059185], rtol=2e-7)
    assert_allclose(fit.stderr, [0.1999977, 0.02492060], rtol=3e-7)
    assert fit.log_likelihood == pytest.approx(1.2439344, rel=1e-7)
    assert_allclose(fit.interval(0.9).T, stats.norm.interval(0.9, fit.params, fit.stderr))


@pytest.mark.parametrize("name", nist.MODELS)
def test_certified_regressions(shared_data, name):
    problem = nist.read(shared_data, name)
    for start in problem.starts:
        fit = fit_curve(nist.MODELS[name], problem.x, problem.y, start, noise=White())
        assert nist.digits(fit.params, problem.params) > 6
        assert nist.digits(fit.stderr, problem.stderr) > (2.5 if name == "Lanczos1" else 4)


def test_rounding_the_data_of_lanczos1_already_costs_its_fourth_digit(shared_data):
    """Its residuals are 1e-13, so float64 alters them by 1e-3 before any arithmetic is done."""
    problem = nist.read(shared_data, "Lanczos1")

    def least_misfit(number):
        b = mpmath.matrix(problem.params)
        for _ in range(3):
            J, r = [], []
            for y, x in ([mpmath.mpf(number(word)) for word in row] for row in problem.written):
                terms = [(b[k], mpmath.exp(-b[k + 1] * x)) for k in (0, 2, 4)]
                J.append([v for size, e in terms for v in (e, -x * size * e)])
                r.append(y - sum(size * e for size, e in terms))
            step, misfit = mpmath.qr_solve(mpmath.matrix(J), mpmath.matrix(r))
            b += step
        return misfit

    with mpmath.workdps(50):
        assert abs(least_misfit(float) / least_misfit(str) - 1) > 1e-4


@pytest.mark.parametrize("absolute", [False, True])
def test_white_noise_with_sigma_agrees_with_scipy(absolute):
    rng = np.random.default_rng(0)
    sigma = rng.uniform(0.1, 1, len(T))
    y = decay(T, 5, 2) + 3 * sigma * rng.normal(size=len(T))
    params, cov = optimize.curve_fit(decay, T, y, sigma=sigma, absolute_sigma=absolute)
    fit = fit_curve(decay, T, y, noise=White(0) if absolute else White(), sigma=sigma)
    assert_allclose(fit.params, params, rtol=1e-5)
    assert_allclose(fit.cov, cov, rtol=1e-4)
    assert fit.sigma_scale == pytest.approx(1 if absolute else 3, rel=0.15)
    law = stats.norm() if absolute else stats.t(len(T) - 2)
    assert_allclose(fit.interval()[:, 1], fit.params + law.ppf(0.975) * fit.stderr)


def test_sigma_with_correlated_noise_is_scaled_or_added_to():
    rng, t = np.random.default_rng(1), np.arange(3000.0)
    sigma = rng.uniform(0.1, 1, len(t))
    y = Matern(0.5, 1, 30, 0).simulate(t, sigma=2 * sigma, rng=rng)
    assert fit_curve(line, t, y, sigma=sigma).sigma_scale == pytest.approx(2, rel=0.05)
    y = Matern(0.5, 1, 30, 0.5).simulate(t, sigma=sigma, rng=rng)
    fit = fit_curve(line, t, y, sigma=sigma, absolute_sigma=True, noise=Matern(0.5))
    assert (fit.sigma_scale, fit.noise.white) == (1, pytest.approx(0.5, rel=0.15))


def test_intervals_match_an_average_over_a_dense_grid():
    t = T[::2]
    y, J = line(t, 1, 2) + Matern(1.5, 1, 0.1, 0.2).simulate(t, rng=4), np.vander(t, 2, True)
    lengths, ratios = np.linspace(-5.5, 1, 40), np.linspace(-20, 10, 90)

    def beyond(u, low, high):
        return u - np.clip(u, np.log(low), np.log(high))

    nodes = []
    for u in lengths:
        variances, axes = np.linalg.eigh(Matern(1.5, 1, np.exp(u), 0).covariance(t))
        for v in ratios:
            K = variances + np.exp(v)
            params, cov = least_squares(axes.T @ J, np.diag(K), axes.T @ y)
            scale = (axes.T @ (y - J @ params)) ** 2 @ (1 / K) / 58
            height = -0.5 * (58 * np.log(scale) + np.log(K).sum() - np.linalg.slogdet(cov)[1])
            height += stats.norm.logpdf(beyond(u, t[1], 0.33) / 0.4)
            height -= 2 * np.log1p(beyond(v, 1e-5, 3) ** 2 / 4)
            nodes.append([height, *params, *np.sqrt(scale * cov.diagonal())])
    height, *columns = np.transpose(nodes)
    weights, fit = np.exp(height - height.max()), fit_curve(line, t, y, noise=Matern(1.5))
    for limits, centres, scales in zip(fit.interval(), columns[:2], columns[2:], strict=True):
        below = stats.t.cdf(limits[:, None], 58, centres, scales) @ weights / weights.sum()
        assert_allclose(below, [0.025, 0.975], atol=0.003)
    assert_allclose(fit.params, fit_curve(line, t, y, noise=fit.noise).params)
    assert fit.log_likelihood == pytest.approx(fit.noise.log_likelihood(t, fit.residuals))
    assert_allclose(np.ravel(fit.band(0.0)[1:]), fit.interval()[0], rtol=0.02)


@pytest.mark.parametrize("name", ["polynomials", "smooth", "rough"])
def test_intervals_hold_with_the_noise_unknown(name):
    """Few draws, so the limits are loose; benchmarks/curves.py takes thousands."""
    held, widths = noisy_curves.coverage(*noisy_curves.NOISES[name], range(10_000, 10_200))
    assert held.min() > 0.9
    assert widths.max() < 2.2


def test_ordinary_least_squares_does_not_hold():
    held, _ = noisy_curves.coverage(noisy_curves.NOISES["smooth"][0], White(), range(100))
    assert held[1] < 0.3


@pytest.mark.parametrize(
    ("true", "told"),
    [
        (Matern(2.5, 2, 15, 0.01), Matern(2.5)),
        (Matern(0.5, 2, 15, 0.5), Matern(0.5, white=0.5)),
        (Matern(1.5, 2, 15, 0.5), Matern(1.5, variance=2)),
        (Oscillator(7.3, 20, 2, 1), Oscillator()),
        (AR(3, [0.5, -0.6, 0.4], 2), AR(3)),
        (Matern(0.5, 2, 30, 0.5) + Oscillator(9, 10, 1), Matern(0.5) + Oscillator()),
    ],
    ids=repr,
)
def test_a_long_record_recovers_the_noise(true, told):
    t = np.flatnonzero(np.random.default_rng(0).random(10_000) < 0.8)
    y = decay(t, 30, 1e-3) + true.simulate(t, rng=1)
    fit, known = (fit_curve(decay, t, y, [20, 2e-3], noise=each) for each in (told, true))
    assert_allclose(fit.noise.covariance(t[:30]), true.covariance(t[:30]), atol=0.4)
    assert fit.log_likelihood > known.log_likelihood - 0.1
    assert_allclose(fit.stderr, known.stderr, rtol=0.2)
    assert fit.whiteness().p_value > 0.001


def test_dense_and_markov_forms_estimate_alike():
    y = line(T, 1, 2) + Matern(1.5, 1, 0.05, 0.1).simulate(T, rng=0)
    dense = Correlation(lambda x: (1 + 3**0.5 * x) * np.exp(-(3**0.5) * x))
    a, b = (fit_curve(line, T, y, noise=each) for each in (dense, Matern(1.5)))
    assert_allclose(a.interval(), b.interval(), rtol=1e-5)
    shape = Matern(0.5, 1, 0.1, 0).covariance(T)
    fit = fit_curve(line, T, y, noise=Covariance(shape, scale=None))
    params, cov = least_squares(np.vander(T, 2, True), shape, y)
    assert_allclose(fit.params, params)
    assert_allclose(fit.cov, cov * (fit.residuals @ np.linalg.solve(shape, fit.residuals)) / 118)


@pytest.mark.parametrize(
    ("true", "count"),
    [
        (White(2), 500),
        (Matern(0.5, 1, 10, 0.1), 500),
        (Matern(2.5, 1, 10, 1e-4), 500),
        (AR(1, -0.7, 1), 500),
        (Oscillator(11, 10, 1, 0.1), 500),
        (Matern(0.5, 1, 2, 0) + Matern(0.5, 0.2, 300, 0), 10_000),
        (Matern(1.5, 0.01, 1500, 1), 50_000),  # too faint to see in any short stretch
    ],
    ids=repr,
)
def test_the_chosen_noise_gives_about_the_right_errors(true, count):
    t = np.arange(count)
    y = line(t, 1, 0.01) + true.simulate(t, rng=0)
    fit, known = fit_curve(line, t, y), fit_curve(line, t, y, noise=true)
    assert 0.6 < np.ptp(fit.interval()[1]) / np.ptp(known.interval()[1]) < 3
    assert isinstance(fit.noise, White) == isinstance(true, White)
    assert f"chosen from the data: {fit.noise!r}" in repr(fit)
    assert sum(fit.noise_chances.values()) == pytest.approx(1)


@pytest.mark.parametrize(("size", "tick"), [(1e-60, 1e40), (1e60, 1e-40)])
def test_units_and_order_do_not_matter(size, tick):
    y = decay(T, 5, 2) + Matern(1.5, 0.1, 0.05, 0.01).simulate(T, rng=0)
    order, units = np.random.default_rng(0).permutation(len(T)), np.array([size, 1 / tick])
    plain, fit = fit_curve(decay, T, y), fit_curve(decay, T[order] * tick, y[order] * size, units)
    assert_allclose(fit.interval() / units[:, None], plain.interval(), rtol=1e-4)
    assert_allclose(fit.whitened, plain.whitened[order], atol=1e-3)


def test_differences_suit_a_brief_event_at_a_large_date_and_a_start_of_zero():
    def flare(t, height, date, width, floor):
        return height * np.exp(-0.5 * ((t - date) / width) ** 2) + floor

    def jacobian(t, height, date, width, floor):
        z, bell = (t - date) / width, flare(t, 1, date, width, 0)
        return [bell, height * bell * z / width, height * bell * z * z / width, 1]

    t = 2459000 + T
    y = flare(t, 1e15, 2459000.5, 0.05, 1e14) + White(1e27).simulate(t, rng=0)
    start = {"height": 5e14, "date": 2459000.45, "width": 0.1, "floor": 0}
    a, b = (fit_curve(flare, t, y, start, noise=White(), jacobian=j) for j in (None, jacobian))
    assert_allclose((a.params - b.params) / b.stderr, 0, atol=1e-5)
    assert_allclose(a.stderr, b.stderr, rtol=1e-6)


def test_bounds_are_never_left():
    def guarded(t, level, slope):
        assert 0 <= slope <= 1.5
        return line(t, level, slope)

    y = line(T, 1, 2) + White(0.01).simulate(T, rng=0)
    for bounds in {"slope": (0, 1.5)}, ([-np.inf, 0], [np.inf, 1.5]):
        fit = fit_curve(guarded, T, y, noise=White(), bounds=bounds)
        assert_allclose(fit.params, [np.mean(y - 1.5 * T), 1.5], rtol=1e-7)
        assert fit.interval()[1, 1] == 1.5
        assert "slope is at a bound" in repr(fit)


def test_the_search_backs_out_of_nan():
    fit = fit_curve(lambda t, a: np.log(a + t), T, np.log(0.001 + T), [5], noise=White(1))
    assert fit.params[0] == pytest.approx(0.001)


@pytest.mark.parametrize(
    "model", [Matern(1.5, 1, 0.2, 0.1), Basis(lambda t: [t**2, t**3], [1, 2], 1)]
)
def test_bands_and_predictions_match_dense_conditioning(model):
    rng, new = np.random.default_rng(0), np.array([1.3, 0.5, -0.1, T[7]])
    y, sigma = line(T, 1, 2) + model.simulate(T, rng=rng), rng.uniform(0.1, 0.5, len(T))
    fit = fit_curve(line, T, y, noise=model, sigma=sigma)
    J, at, K = (
        np.vander(T, 2, True),
        np.vander(new, 2, True),
        model.covariance(T) + np.diag(sigma**2),
    )
    params, cov = least_squares(J, K, y)
    expected = stats.norm.interval(0.9, at @ params, np.sqrt((at @ cov @ at.T).diagonal()))
    assert_allclose(fit.band(new, 0.9), [at @ params, *expected], rtol=1e-7)
    cross = model.covariance(T, new)
    gain = np.linalg.solve(K, cross).T
    mean, slopes = at @ params + gain @ (y - J @ params), at - gain @ J
    variance = (model.covariance(new) - gain @ cross + slopes @ cov @ slopes.T).diagonal() + 0.04
    expected = stats.norm.interval(0.9, mean, np.sqrt(variance))
    assert_allclose(fit.predict(new, 0.9, sigma=0.2), [mean, *expected], rtol=1e-7)


def test_predictions_hold_with_the_noise_unknown():
    t = np.arange(900.0)
    y = line(t, 1, 0.01) + Matern(1.5, 1, 20, 0.04).simulate(t, rng=0)
    _, low, high = fit_curve(line, t[::3], y[::3], noise=Matern(1.5)).predict(t[1::3])
    assert 0.91 < np.mean((low < y[1::3]) & (y[1::3] < high)) < 0.99
    assert np.median(high - low) < 1.3


def test_dates_frames_and_several_predictors():
    matplotlib.use("agg")
    days, seconds = pd.date_range("2020-01-01", periods=len(T)), 86400.0 * np.arange(len(T))
    y = pd.Series(line(T, 1, 2) + Matern(0.5, 1, 0.05, 0.1).simulate(T, rng=0), days)
    fit, plain = fit_curve(line, y.index, y), fit_curve(line, seconds, y.to_numpy())
    assert_allclose(fit.band(days[5:9]), plain.band(seconds[5:9]))
    assert_allclose(pickle.loads(pickle.dumps(fit)).interval(), plain.interval())
    frame = pd.DataFrame({"one": 1.0, "when": seconds})

    def plane(x, level, slope):
        return level * x["one"] + slope * x["when"]

    timed = fit_curve(plane, frame, y, times=days)
    assert_allclose(timed.interval(), plain.interval(), rtol=1e-5)
    assert isinstance(fit_curve(plane, frame, y).noise, White)
    for each in fit, timed:
        top, bottom = each.plot()
        assert_allclose(top.lines[0].get_ydata(), y)
        assert_allclose(bottom.lines[0].get_ydata(), each.whitened)
    pyplot.close("all")


def test_data_without_noise_have_no_error():
    fit = fit_curve(line, T, line(T, 1, 2))
    assert_allclose(fit.interval(), [[1, 1], [2, 2]], rtol=1e-13)
    assert "White" in repr(fit)


def test_a_fit_that_stops_short_warns():
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        fit = fit_curve(decay, T, decay(T, 5, 2), [1, 9], noise=White(1), max_evaluations=1)
    assert "NOT CONVERGED" in repr(fit)


Y = line(T, 1, 2) + np.cos(100 * T)
LEGENDRE = Basis(noisy_curves.LEGENDRE[:, :3], np.ones(3), 0)
REFUSALS = {
    "cannot separate a and b": lambda: fit_curve(lambda t, a, b, c: a * b * t + c, T, Y),
    "cannot separate a and c": lambda: fit_curve(lambda t, a, b, c: a * np.exp(b * t + c), T, Y),
    "b has no effect": lambda: fit_curve(lambda t, a, b: a * t, T, Y, noise=Matern()),
    r"model is NaN at row 0 \(t=0\) with a=1": lambda: fit_curve(lambda t, a: np.log(t - a), T, Y),
    "derivative in slope is NaN": lambda: fit_curve(line, T, Y, jacobian=lambda t, *p: [1, t / t]),
    "functions 0 and 2 are not independent": lambda: fit_curve(
        parabola,
        T5,
        Y5,
        noise=Basis(lambda t: [1, t, np.cos(2 * np.pi * t)], np.ones(3), 0),
        method="tumashev",
    ),
    "basis cannot separate level, slope and wave": lambda: fit_curve(
        noisy_curves.model, noisy_curves.T, noisy_curves.T, noise=LEGENDRE, method="tumashev"
    ),
    "needs noise=Basis": lambda: fit_curve(line, T, Y, noise=Matern(), method="tumashev"),
    "weights are for": lambda: fit_curve(line, T, Y, weights=T),
    "start has 3 values": lambda: fit_curve(line, T, Y, [1, 2, 3]),
    "start names": lambda: fit_curve(line, T, Y, {"level": 1, "slop": 2}),
    "slope starts at 2": lambda: fit_curve(line, T, Y, [1, 2], bounds=(0, 1)),
    "bounds must be": lambda: fit_curve(line, T, Y, bounds={"slop": (0, 1)}),
    r"model gave shape \(2,\)": lambda: fit_curve(lambda t, a: a * t[:2], T, Y),
    "too few for 2": lambda: fit_curve(line, [1], [1]),
    "nothing to estimate the noise from": lambda: fit_curve(line, [1, 2], [1, 3]),
    "fits the data exactly": lambda: fit_curve(line, T, line(T, 1, 2), noise=Matern()),
    "give them as times=": lambda: fit_curve(lambda x, a: a * x[0], [T, T], Y, noise=Matern()),
    "noise.Covariance": lambda: fit_curve(line, T, Y, sigma=np.eye(len(T))),
    "must be a model from bourn.noise": lambda: fit_curve(line, T, Y, noise="matern"),
    "level is 95": lambda: fit_curve(line, T, Y, noise=White()).interval(95),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause(message):
    with pytest.raises(InputError, match=message):
        REFUSALS[message]()


def test_the_kernels_run_with_the_jit_off(python):
    words = "-m", "pytest", "-q", "-n0", "-p", "no:cacheprovider", "tests/test_noise.py"
    assert " passed" in python(*words, "-m", "not large", NUMBA_DISABLE_JIT=1)


def test_dates_count_from_the_earliest_in_any_order_and_as_periods():
    days = pd.period_range("2020-01-01", periods=5, freq="D")
    expected = np.polyfit(T5 * 86400, Y5, 1)
    for t, y in (days, Y5), (pd.Series(days), Y5), (days.to_timestamp()[::-1], Y5[::-1]):
        assert_allclose(fit_curve(lambda t, a, b: a * t + b, t, y, noise=White()).params, expected)


def test_a_jump_has_no_error_bar():
    y = (T > 0.6) + np.random.default_rng(0).normal(0, 0.1, len(T))
    with pytest.raises(InputError, match="jumps as when changes"):
        fit_curve(lambda t, a, b, when: a + b * (t > when), T, y, [0, 1, 0.4], noise=White())


@pytest.mark.parametrize("factor", [2, 0.5, 1.2])
def test_a_wrong_jacobian_is_refused(factor):
    y = 1 + 2 * T + np.random.default_rng(0).normal(0, 0.1, len(T))
    with pytest.raises(InputError, match="column for b is not the model's derivative"):
        fit_curve(lambda t, a, b: a + b * t, T, y, jacobian=lambda t, a, b: [1, factor * t])
