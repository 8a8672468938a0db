"""The noises against dense matrices that are written out from their definitions."""

import pickle

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

import bourn
from bourn import InputError, noise
from bourn.curves.covariances import Covariances
from bourn.curves.points import read_points
from bourn.noise import AR, Basis, Correlation, Covariance, Matern, Oscillator, White


def matern(order, variance, length):
    def cov(t, s):
        x = np.sqrt(2 * order) * abs(t - s) / length
        return variance * (1 + (order > 1) * x + (order > 2) * x**2 / 3) * np.exp(-x)

    return cov


def oscillator(period, quality, variance):
    drift = 2 * np.pi / period * np.array([[0, 1], [-1, -1 / quality]])

    def cov(t, s):
        lags, which = np.unique(abs(t - s), return_inverse=True)
        return variance * linalg.expm(lags[:, None, None] * drift)[:, 0, 0][which]

    return cov


def autoregression(coefficients, variance):
    response = [0.0] * len(coefficients) + [1.0]
    for _ in range(600):
        response.append(np.dot(coefficients, response[: -len(coefficients) - 1 : -1]))
    by_lag = np.correlate(response, response, "full")[len(response) - 1 :]
    return lambda t, s: variance * by_lag[abs(t - s).astype(int)] / by_lag[0]


def line(t, s):
    return 2 + 0.01 * (t + s) + 0.003 * t * s


LINE = Basis(lambda t: [1, t], [[2, 0.01], [0.01, 0.003]], 0.2)
CASES = {
    "white": (White(0.3), [], 0.3),
    "rough": (Matern(0.5, 2, 7, 0), [matern(0.5, 2, 7)], 0),
    "matern": (Matern(1.5, 2, 7, 0.1), [matern(1.5, 2, 7)], 0.1),
    "smooth": (Matern(2.5, 2, 9, 1e-5), [matern(2.5, 2, 9)], 1e-5),
    "ringing": (Oscillator(6, 30, 2, 0.1), [oscillator(6, 30, 2)], 0.1),
    "critical": (Oscillator(9, 0.5, 2, 0), [oscillator(9, 0.5, 2)], 0),
    "overdamped": (Oscillator(3, 0.05, 2, 0.1), [oscillator(3, 0.05, 2)], 0.1),
    "ar": (AR(3, [0.5, -0.4, 0.3], 2), [autoregression([0.5, -0.4, 0.3], 2)], 0),
    "sum": (
        AR(1, -0.6, 1) + Matern(1.5, 2, 7) + White(0.1),
        [autoregression([-0.6], 1), matern(1.5, 2, 7)],
        0.1,
    ),
    "basis": (LINE, [line], 0.2),
    "basis and markov": (LINE + Matern(0.5, 1, 4), [line, matern(0.5, 1, 4)], 0.2),
    "correlation": (Correlation(lambda x: np.exp(-x), 2, 7, 0.1), [matern(0.5, 2, 7)], 0.1),
    "dense sum": (Covariance(line) + Matern(0.5, 1, 4, 0), [line, matern(0.5, 1, 4)], 0),
}


def dense(name, t, s=None):
    _, kernels, white = CASES[name]
    across = t if s is None else s
    K = sum((k(t[:, None], across[None]) for k in kernels), np.zeros((len(t), len(across))))
    return K + white * np.eye(len(t)) if s is None else K


@pytest.mark.parametrize("name", CASES)
def test_every_verb_matches_the_dense_matrix(name):
    model, rng = CASES[name][0], np.random.default_rng(0)
    t = rng.choice(160, 70, replace=False).astype(float)  # uneven, and out of order
    K, y, sigma = dense(name, t), rng.normal(size=70), rng.uniform(0.1, 1, 70)
    assert_allclose(model.covariance(t), K, atol=1e-12)
    assert_allclose(model.covariance(t, t[:5]), dense(name, t, t[:5]), atol=1e-12)
    y[[3, 40]] = np.nan
    seen = ~np.isnan(y)
    for own, full in (None, K), (sigma, K + np.diag(sigma**2)):
        full = full[seen][:, seen]
        expected = stats.multivariate_normal(cov=full).logpdf(y[seen])
        assert model.log_likelihood(t, y, sigma=own) == pytest.approx(expected, rel=1e-8)
        whitened = model.whiten(t, y, sigma=own)
        assert (np.isnan(whitened) == ~seen).all()
        assert np.nansum(whitened**2) == pytest.approx(y[seen] @ np.linalg.solve(full, y[seen]))
    points, columns = read_points(t), rng.normal(size=(70, 2))
    found = Covariances(model, points).multiply(model.settings, columns)
    assert_allclose(found, dense(name, points.times) @ columns, atol=1e-10)


@pytest.mark.large
@pytest.mark.parametrize("name", CASES)
def test_draws_have_the_covariance(name):
    t, rng = np.array([9.0, 0, 1, 2, 30]), np.random.default_rng(1)
    draws = [CASES[name][0].simulate(t, rng=rng) for _ in range(400)]
    whitened = np.linalg.solve(np.linalg.cholesky(dense(name, t)), np.transpose(draws))
    assert_allclose(whitened @ whitened.T / 400, np.eye(5), atol=0.25)


@pytest.mark.parametrize("length", [3, 3000])
def test_the_halves_of_a_long_record_join_whether_or_not_the_filter_forgets(length):
    rng = np.random.default_rng(2)
    t, y = np.cumsum(rng.exponential(size=1101)), rng.normal(size=1101)
    L = np.linalg.cholesky(matern(1.5, 2, length)(t[:, None], t) + 0.5 * np.eye(len(t)))
    whitened, model = linalg.solve_triangular(L, y, lower=True), Matern(1.5, 2, length, 0.5)
    assert_allclose(model.whiten(t, y), whitened, atol=1e-11)
    expected = stats.norm.logpdf(whitened).sum() - np.log(L.diagonal()).sum()
    assert model.log_likelihood(t, y) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("order", [0.5, 1.5, 2.5])
def test_close_times_with_no_white_noise_keep_their_digits(order):
    t, model = np.array([0, 1e-3, 2.5e-3, 0.1, 0.2, 0.7, 90]), Matern(order, 1, 1, 0)
    y = model.simulate(t, rng=3)
    with mpmath.workdps(60):
        x = mpmath.matrix([[abs(mpmath.mpf(a) - b) for a in t] for b in t]) * mpmath.sqrt(2 * order)
        K = x.apply(lambda x: (1 + (order > 1) * x + (order > 2) * x**2 / 3) * mpmath.exp(-x))
        expected = mpmath.cholesky(K) ** -1 * mpmath.matrix(y)
    assert_allclose(model.whiten(t, y), np.array(expected.tolist(), float)[:, 0], atol=1e-7)


@pytest.mark.parametrize(("size", "tick"), [(1e-100, 1e90), (1e100, 1e-90)])
def test_units_do_not_matter(size, tick):
    t, y = np.arange(30.0), np.sin(np.arange(30))

    def scored(size, tick):
        model = Matern(0.5, size**2, 3 * tick) + Oscillator(5 * tick, 4, size**2, 0.1 * size**2)
        return model.log_likelihood(t * tick, y * size) + 30 * np.log(size)

    assert scored(size, tick) == pytest.approx(scored(1, 1), rel=1e-10)


def test_a_basis_keeps_its_digits_under_tiny_white_noise():
    t = np.linspace(-1, 1, 50)
    whitened = Basis(lambda t: [1, t], [1, 4], 1e-20).whiten(t, 3 + 2 * t)
    assert whitened @ whitened == pytest.approx(3**2 + 2**2 / 4, rel=1e-8)


def test_dates_count_in_seconds_and_months_are_steps():
    months, y = np.arange("2001-01", "2005-01", dtype="datetime64[M]"), np.cos(np.arange(48))
    seconds = (months.astype("datetime64[s]") - months[0]).astype(float)
    model = Matern(1.5, 1, 1e7, 0.1)
    assert model.log_likelihood(months, y) == model.log_likelihood(seconds, y)
    y[5:20] = np.nan
    assert AR(1, 0.6, 2).log_likelihood(months, y) == AR(1, 0.6, 2).log_likelihood(range(48), y)


def test_a_sum_has_one_white_term():
    assert (Matern() + Oscillator()).white is None
    assert (Matern() + White(0.1)).white == 0.1
    assert (Matern(white=0.25) + Oscillator(white=0.5)).white == 0.75
    assert (AR(1) + White()).unknown == ("variance", "coefficients", "white")


@pytest.mark.large
def test_nystrom_finds_the_eigenfunctions_of_brownian_motion():
    basis = noise.nystrom(Covariance(np.minimum), *noise.quadrature(0, 1, 200), terms=3)
    waves, t = (np.arange(3) + 0.5) * np.pi, np.linspace(0, 1, 7)
    assert_allclose(basis.cov.diagonal(), waves**-2, atol=4e-6)
    assert_allclose(abs(basis.functions(t)), abs(2**0.5 * np.sin(np.outer(t, waves))), atol=1e-3)


@pytest.mark.large
def test_karhunen_loeve_keeps_a_share_of_the_variance_and_drops_rounding():
    t, bell = np.linspace(0, 5, 500), Correlation(lambda x: np.exp(-x * x / 2), 1, 1, 0)
    models = bell, Matern(2.5, 1, 1, 0), Matern(1.5, 1, 1, 0)
    assert [len(noise.karhunen_loeve(model, t, 0.99).cov) for model in models] == [5, 8, 11]
    everything = noise.karhunen_loeve(bell, t, 400)
    assert len(everything.cov) < 25
    assert_allclose(everything.covariance(t), bell.covariance(t), atol=1e-7)


def test_projection_gives_the_covariance_of_the_coefficients():
    t = np.linspace(0, 20, 40)
    Z = np.linalg.pinv(np.vander(t, 3))
    basis = noise.projection(CASES["matern"][0], t, lambda t: np.vander(t, 3))
    assert_allclose(basis.cov, Z @ dense("matern", t, t) @ Z.T, rtol=1e-9)
    assert basis.white == 0.1


def test_noises_are_frozen_pickled_and_saved(tmp_path):
    t = np.arange(6.0)
    spectral = noise.karhunen_loeve(Matern(1.5, 1, 2, 0.1), t, 3)
    for model in CASES["sum"][0], Oscillator(3, 2, 1, 0), Covariance(np.eye(6) + 1), spectral:
        bourn.save(model, tmp_path / "noise")
        for copy in bourn.load(tmp_path / "noise"), pickle.loads(pickle.dumps(model)):
            assert repr(copy) == repr(model)
            assert (copy.covariance(t) == model.covariance(t)).all()
    with pytest.raises(InputError, match="cannot be saved"):
        bourn.save(LINE, tmp_path / "noise")
    with pytest.raises(AttributeError):
        LINE.white = 1


T, Y = np.arange(4.0), np.array([1.0, 0, 2, 1])
REFUSALS = {
    "order is 2": lambda: Matern(2),
    "length is -1": lambda: Matern(length=-1),
    "variance is nan": lambda: Oscillator(variance=np.nan),
    "not stationary": lambda: AR(coefficients=[0.9, 0.2]),
    "did you mean coefficients": lambda: AR([0.5]),
    "leaves out length": lambda: Matern(1.5, 1, white=0).log_likelihood(T, Y),
    "whole number of AR steps": lambda: AR(1, 0.5, 1).log_likelihood([0, 1, 2.5, 3.5], Y),
    "rows 1 and 3 have the same time": lambda: Matern(0.5, 1, 1, 0).whiten([0, 1, 2, 1], Y),
    "one AR term": lambda: (AR(1, 0.5, 1) + AR(1, 0.2, 1)).log_likelihood(T, Y),
    "4 times, but residuals has 3": lambda: White(1).log_likelihood(T, Y[:3]),
    "t is missing or infinite": lambda: White(1).log_likelihood([0, np.nan, 1, 2], Y),
    "infinite at row 1": lambda: White(1).log_likelihood(T, [0, np.inf, 1, 2]),
    "every row is missing": lambda: White(1).log_likelihood(T, Y * np.nan),
    "sigma is -1 at row 0": lambda: White(1).log_likelihood(T, Y, sigma=-1),
    "no density": lambda: LINE.replace(white=0).log_likelihood(T, Y),
    "singular": lambda: Covariance(np.ones((4, 4))).log_likelihood(T, Y),
    "cov has 3 rows": lambda: Covariance(np.eye(3)).log_likelihood(T, Y),
    "not symmetric": lambda: Covariance(lambda t, s: np.exp(t - 2 * s)).covariance(T),
    "correlation function is nan at 0": lambda: Correlation(lambda x: np.sin(x) / x),
    "8,000 points": lambda: Covariance(np.minimum).simulate(np.arange(10_000)),
    "2 functions, but cov is for 3": lambda: LINE.replace(cov=np.eye(3)).covariance(T),
    "both given and left": lambda: Matern(white=1) + White(),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause(message):
    with pytest.raises(InputError, match=message):
        REFUSALS[message]()
