"""Each family against SciPy's densities, and Baum-Welch with each."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from paths import all_paths, log, log_prior, marginals, random_table, weigh
from scipy import sparse, stats
from scipy.special import logsumexp

import bourn
from bourn import HMM, InputError
from bourn.core.recipe import arrays_in, rebuilt
from bourn.emissions import (
    Autoregressive,
    Categorical,
    Custom,
    Gamma,
    Mixture,
    Normal,
    Poisson,
    Product,
    VonMises,
)

nan = np.nan
STICKY = np.array([[0.9, 0.1], [0.2, 0.8]])
MEANS, COVS = np.array([[0, 1], [3, -1.0]]), np.array([[[1, 0.5], [0.5, 2]], [[2, -1], [-1, 1.0]]])
TABLE, LAGS = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]), np.array([[0.5, 0.2], [-0.6, 0.1]])
SPIN = np.array([[[[0.5, 0.3], [-0.1, 0.2]]], [[[0, -0.6], [0.4, 0]]]])
FAMILIES = {
    "categorical": (Categorical(TABLE), lambda y, t, k: np.log(TABLE[k, int(y[t, 0])])),
    "normal": (
        Normal(MEANS, [[1, 4], [2, 1]]),
        lambda y, t, k: stats.norm.logpdf(y[t], MEANS[k], np.sqrt([[1, 4], [2, 1]][k])).sum(),
    ),
    "full": (Normal(MEANS, COVS), lambda y, t, k: normal(y[t], MEANS[k], COVS[k])),
    "tied": (Normal(MEANS, COVS[0], tied=True), lambda y, t, k: normal(y[t], MEANS[k], COVS[0])),
    "tied scalar": (Normal([0, 4], 2, tied=True), lambda y, t, k: normal(y[t], [4 * k], 2)),
    "poisson": (Poisson([1, 6]), lambda y, t, k: stats.poisson.logpmf(y[t, 0], [1, 6][k])),
    "gamma": (
        Gamma([0.7, 5], [1, 2]),
        lambda y, t, k: stats.gamma.logpdf(y[t, 0], [0.7, 5][k], scale=1 + k),
    ),
    "steps and turns": (
        Product([Gamma([1, 4], 2, zeros=[0.3, 0.05]), VonMises([3, 0], [0.5, 6])]),
        lambda y, t, k: (
            stats.vonmises.logpdf(y[t, 1], [0.5, 6][k], [3, 0][k])
            + np.log([0.3, 0.05][k] if y[t, 0] == 0 else [0.7, 0.95][k])
            + (y[t, 0] and stats.gamma.logpdf(y[t, 0], [1, 4][k], scale=2))
        ),
    ),
    "mixture": (
        Mixture([[0.3, 0.7], [0.5, 0.5]], Normal([0, 5, 10, 15], 1)),
        lambda y, t, k: logsumexp(
            stats.norm.logpdf(y[t, 0], [10 * k, 10 * k + 5]), b=[[0.3, 0.7], [0.5, 0.5]][k]
        ),
    ),
    "autoregressive": (
        Autoregressive(LAGS, [0, 2], [1, 0.5]),
        lambda y, t, k: t > 1 and normal(y[t], 2 * k + LAGS[k] @ y[[t - 1, t - 2]], 1 - k / 2),
    ),
    "vector autoregressive": (
        Autoregressive(SPIN, MEANS, COVS),
        lambda y, t, k: t > 0 and normal(y[t], MEANS[k] + SPIN[k, 0] @ y[t - 1], COVS[k]),
    ),
}
LEARNED = {
    "tied scalar": {"emission": "tied"},
    "steps and turns": {"emission": ["gamma", "von_mises"]},
    "mixture": {"components": 2},
    "autoregressive": {"emission": "autoregressive", "lags": 2},
    "vector autoregressive": {"emission": "autoregressive"},
}
normal = stats.multivariate_normal.logpdf
once = {"max_iterations": 1, "tolerance": 0}


def example(name, steps, gaps=0.0):
    model = HMM([0.5, 0.5], STICKY, FAMILIES[name][0])
    y = model.simulate(steps, rng=1).observations
    return model, np.where(np.random.default_rng(0).random(y.shape) < gaps, nan, y)


@pytest.mark.parametrize("name", FAMILIES)
def test_densities(name, tmp_path):
    model, y = example(name, 25)
    expected = [[FAMILIES[name][1](y, t, k) for k in range(2)] for t in range(len(y))]
    bourn.save(model, tmp_path / "m")
    assert_allclose(bourn.load(tmp_path / "m").emission.log_likelihoods(y), expected, rtol=1e-11)
    y[7] = nan
    assert not model.emission.log_likelihoods(y)[7].any()
    stream = model.stream()
    for row in y:
        stream.update(row)
    assert_allclose(stream.log_likelihood, model.log_likelihood(y))


def test_the_observed_part_of_a_row_counts():
    for variances in COVS, COVS.diagonal(0, 1, 2):
        logs = Normal(MEANS, variances).log_likelihoods([[nan, 2], [1, nan]])
        expected = stats.norm.logpdf([[2], [1]], MEANS.T[::-1], np.sqrt([[2, 1], [1, 2]]))
        assert_allclose(logs, expected)
    assert_allclose(Poisson([[0, 2]]).log_likelihoods([[0, nan], [1, 1]]), [[0], [-np.inf]])


def test_a_function_as_the_emission():
    model, y = example("poisson", 50, 0.2)
    own = model.replace(emission=Custom(lambda y: stats.poisson.logpmf(y, [1, 6]), 2))
    assert_allclose(own.smooth(y).probability, model.smooth(y).probability)
    assert_allclose(
        own.fit(y).model.transition, model.fit(y, ["initial", "transition"]).model.transition
    )


@pytest.mark.large
@pytest.mark.parametrize("name", FAMILIES)
def test_em_climbs_to_where_the_likelihood_is_level(name):
    model, y = example(name, 600, 0.05)
    fit = model.fit(y, tolerance=1e-9)
    assert fit.converged
    assert np.diff(fit.history).min() > -1e-9
    assert_allclose(fit.log_likelihood, fit.model.log_likelihood(y))
    rng = np.random.default_rng(0)
    for path, values in arrays_in(fit.model):
        turn = rng.normal(size=values.shape) * 1e-4
        for sign in 1, -1:
            moved = values * (1 + sign * turn)
            if (
                path.endswith("variances")
                and name.startswith(("full", "tied", "vector"))
                and values.ndim > 1
            ):
                moved = (moved + moved.mT) / 2
            if path.endswith(("initial", "transition", "probabilities", "weights")):
                moved /= moved.sum(-1, keepdims=True)
            assert rebuilt(fit.model, {path: moved}).log_likelihood(y) < fit.log_likelihood + 1e-8


@pytest.mark.large
@pytest.mark.parametrize("name", FAMILIES)
def test_the_default_start_does_as_well_as_the_truth(name):
    model, y = example(name, 1000, 0.02)
    learned, known = HMM.learn(y, 2, **LEARNED.get(name, {"emission": name})), model.fit(y)
    assert learned.log_likelihood > known.log_likelihood - 3  # the first state may differ
    assert learned.dof == known.dof


@pytest.mark.large
@pytest.mark.parametrize("name", ["full", "poisson", "gamma", "mixture", *list(FAMILIES)[-2:]])
def test_forecast_moments(name):
    model, y = example(name, 4)
    rng, ahead = np.random.default_rng(0), model.forecast(np.array([y[::-1], y]), 3)[1].observations
    last = model.filter(y).probability[-1]
    free = HMM(last @ STICKY, STICKY, model.emission).simulate(3, series=40_000, rng=rng)
    drawn = np.concatenate([np.tile(y, (40_000, 1, 1)), free.observations], axis=1)
    if model.emission.memory:
        for t, states in enumerate(free.states.T, len(y)):
            matrices = model.emission.coefficients.reshape(2, -1, y.shape[1], y.shape[1])[states]
            past = drawn[:, t - 1 :: -1][:, : matrices.shape[1]]
            drawn[:, t] = np.einsum("nlde,nle->nd", matrices, past)
            drawn[:, t] += model.emission.noise.draw(states, None, rng)
    spread = np.sqrt(ahead.cov[-1].max())
    assert_allclose(ahead.mean, drawn[:, -3:].mean(0), atol=0.02 * spread)
    assert_allclose(ahead.cov[-1], np.cov(drawn[:, -1].T), atol=0.04 * spread**2)


def test_a_state_that_is_never_visited():
    transition = [[0.8, 0.2, 0], [0.2, 0.8, 0], [0.3, 0.3, 0.4]]
    model, y = HMM([0.5, 0.5, 0], transition, Normal([0, 3, 9], 1)), [-0.5, 0.7, 0.1, 3.6, 2.4, 3.1]
    with pytest.warns(bourn.ConvergenceWarning):
        fit = model.fit(y, max_iterations=1)
    new = fit.model
    assert_allclose(fit.history[0], -9.4180208)
    assert_allclose(new.emission.means, [0.1066036, 3.0121299, 9], rtol=1e-6)
    assert_allclose(new.emission.variances, [0.2625718, 0.3007460, 1], rtol=1e-6)
    assert_allclose(new.transition[[0, 1], [1, 0]], [0.3385124, 0.006227686], rtol=1e-6)
    assert new.transition[:, 2].tolist() == [0, 0, 0.4]
    assert (new.transition[2].tolist(), fit.unused) == (transition[2], (2,))


@pytest.mark.parametrize("order", [1, 2, 3])
def test_one_step_with_labels_against_listed_paths(order):
    rng = np.random.default_rng(order)
    initial = random_table(rng, 2**order).reshape([2] * order)
    transition, y = random_table(rng, *[2] * (order + 1)), rng.integers(3, size=7)
    labels, logs, paths = [-1, -1, nan, nan, 1, nan, 0], np.log(TABLE.T[y]), all_paths(2, 7)
    logs[[4, 6]] += log(np.eye(2)[[1, 0]])
    joint = weigh(paths, log_prior(paths, initial, transition), logs)
    weights, moves, first = (
        np.exp(joint - logsumexp(joint)),
        np.full(transition.shape, 0.5),
        0 * initial,
    )
    np.add.at(first, tuple(paths[:, :order].T), weights)
    for t in range(order, 7):
        np.add.at(moves, tuple(paths[:, t - order : t + 1].T), weights)
    symbols = marginals(paths, joint, 2).T @ np.eye(3)[y]
    for given in [transition, sparse.csr_array(transition)] if order == 1 else [transition]:
        model = HMM(initial, given, Categorical(TABLE), order=order)
        new = model.fit(y, labels=labels, prior={"transition": 0.5}, **once).model
        assert_allclose(new.initial, first)
        assert_allclose(new.transition @ np.eye(2), moves / moves.sum(-1, keepdims=True))
        assert_allclose(new.emission.probabilities, symbols / symbols.sum(1, keepdims=True))


@pytest.mark.parametrize(
    ("name", "free"),
    [
        ("normal", {"emission.means": [[True, False], [True, True]]}),
        ("full", {"variances": [False, True]}),
        ("categorical", {"probabilities": [[True, True, False], [False, False, False]]}),
        ("gamma", {"shapes": True}),
        ("steps and turns", {"concentrations": [True, False], "scales": True}),
        ("autoregressive", {"coefficients": [True, False]}),
    ],
)
def test_fixed_parts_stay(name, free):
    model, y = example(name, 150)
    fit = model.fit(y, free)
    assert np.diff(fit.history).min() > -1e-10 < 0 < fit.history[-1] - fit.history[0]
    for (path, old), (_, new) in zip(arrays_in(model), arrays_in(fit.model), strict=True):
        mask = next((np.array(m) for key, m in free.items() if path.endswith(key)), np.array(False))
        assert (old[~mask] == new[~mask]).all()
        assert (old[mask] != new[mask]).all()


@pytest.mark.large
def test_units_and_origin_do_not_matter():
    y = example("full", 300)[1]
    for kind in "normal", "full", "autoregressive":
        plain = HMM.learn(y, 2, kind, restarts=0)
        odd = HMM.learn(y * [1e-40, 1e3] + [0, 1e10], 2, kind, restarts=0)
        assert_allclose(odd.model.transition, plain.model.transition, rtol=1e-4)
    far = HMM([1], [[1]], Normal([0], 1)).fit(1e9 + y[:, 0], **once).model.emission
    assert_allclose(far.variances, y[:, 0].var(), rtol=1e-6)


@pytest.mark.large
def test_a_state_that_collapses_is_reported_and_a_prior_cures_it():
    y = np.r_[np.random.default_rng(0).normal(size=60), [5.0] * 4]
    for emission, data in [
        (Normal([0, 5], 1), y),
        (Normal([[0, 0], [5, 5]], COVS), np.c_[y, y**2 / 5]),
        (Gamma([1, 20], [1, 0.25]), abs(y)),
        (VonMises([0, 2.5], 4), y / 2),
    ]:
        model = HMM([0.5, 0.5], STICKY, emission)
        with pytest.warns(bourn.ConvergenceWarning, match=r"\[1\] shrank"):
            fit = model.fit(data)
        assert not fit.converged
        assert np.isfinite(fit.log_likelihood)
        assert model.fit(data, prior={"emission": 1}).converged


@pytest.mark.large
def test_left_to_right_and_labelled_starts():
    rng = np.random.default_rng(0)
    levels = [np.repeat([0, 3, 0.0], rng.integers(3, 20, 3)) for _ in range(30)]
    y = bourn.Batch([rng.normal(level) for level in levels])
    model = HMM.learn(y, 3, moves="left-to-right").model
    assert_allclose(model.emission.means, [0, 3, 0], atol=0.2)
    assert (model.initial[0], model.transition[0, 2], model.transition[1, 0]) == (1, 0, 0)
    labels = [np.where(rng.random(len(level)) < 0.05, level == 0, nan) for level in levels]
    assert_allclose(HMM.learn(y, 2, labels=labels).model.emission.means, [3, 0], atol=0.2)


def test_learning_from_names():
    model = HMM.learn("abababababcdcdcdcdcd" * 3, 4, "categorical").model
    assert model.emission.symbols == ("a", "b", "c", "d")
    assert len(set(model.most_likely("abcd").states)) == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Categorical([[0.5, 0.6]]), r"probabilities\[0\] adds up to 1.1"),
        (lambda: Normal([0, 1], [1, 0]), r"variances\[1\] is 0"),
        (lambda: Normal(MEANS, np.ones((2, 2, 2))), r"variances\[0\] is singular"),
        (lambda: Normal(MEANS, [1, 2, 3]), "variances has shape"),
        (lambda: Poisson([1]).log_likelihoods([1.5]), "whole number"),
        (lambda: Gamma([1], 1).log_likelihoods([1, 0]), "0 at step 1.*zeros="),
        (lambda: Product([Poisson([1]), Poisson([1, 2])]), "1, 2 states"),
        (lambda: Product([Normal([0], 1), Poisson([1])]).log_likelihoods([[0, -1]]), "column 1"),
        (lambda: Mixture([[0.5, 0.5]], Poisson([1])), "with 2 states"),
        (lambda: Autoregressive([1, 2], [0, 0], 1), r"shape \(2, lags\)"),
        (lambda: Custom(np.log1p, 2).log_likelihoods([1]), r"must return \(1, 2\)"),
        (lambda: HMM.learn([1, 1, 1], 2), "no spread"),
        (lambda: HMM.learn([nan, nan], 2), "no observed values"),
        (lambda: HMM.learn([1, 2], 2, "cauchy"), "give one of"),
        (lambda: HMM.learn([1, 2], 2, labels=[0, 2]), "labels is 2 at step 1"),
        (lambda: HMM.learn([1, 2], 2, free="rates"), "has only"),
        (lambda: HMM.learn([1, 2], 2, prior=-1), "not negative"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
