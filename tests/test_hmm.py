"""Hidden Markov models against listed paths, logarithms and known values."""

import pickle
import tracemalloc

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from paths import all_paths, in_logarithms, log_prior, marginals, random_table, weigh
from scipy import sparse
from scipy.special import logsumexp

import bourn
from bourn import HMM, InputError
from bourn.discrete import data
from bourn.emissions import Autoregressive, Categorical, Custom, Normal

nan = np.nan
UMBRELLA = HMM([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], Categorical([[0.9, 0.1], [0.2, 0.8]], "U-"))
SHARP = HMM([1, 0, 0], [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]], Normal([0, 50, 100], 1))


def test_the_umbrella_world():
    filtered = [0.8181818182, 0.8833570413, 0.1906679397, 0.7307940046, 0.8673388896]
    smoothed = [0.6469355558, 0.8673388896, 0.8204190536, 0.3074835760, 0.8204190536, 0.8673388896]
    assert_allclose(UMBRELLA.filter("UU-UU").probability[:, 0], filtered)
    assert_allclose(UMBRELLA.smooth([None, *"UU-UU"]).probability[:, 0], smoothed)
    assert_allclose(UMBRELLA.log_likelihood([0, 0, 1, 0, 0]), -3.3725020443)
    for y, path, joint in (
        ("UU-UU", [0, 0, 1, 0, 0], 0.011573604),
        ("UUU-", [0, 0, 0, 1], 0.0428652),
    ):
        best = UMBRELLA.most_likely(y)
        assert best.states.tolist() == path
        assert_allclose(np.exp(best.log_density), joint)
    ahead = UMBRELLA.forecast("UU", 10)
    rain = [0.6533428165, 0.5613371266, 0.5039255761, 0.5000401979]
    assert_allclose(ahead.states.probability[[0, 1, 4, 9], 0], rain)
    assert_allclose(ahead.observations.probability[0, 0], 0.2 + 0.7 * rain[0])


def test_the_chain_moves_through_a_gap():
    model, y = HMM([0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]], Normal([0, 3], 1)), [0.2, nan, nan, 2.7]
    result, best = model.smooth(np.ma.masked_invalid(y)), model.most_likely(y)
    assert_allclose(result.probability[:, 1], [0.0312210, 0.2989071, 0.5808600, 0.9133309], 1e-6)
    assert_allclose([result.log_likelihood, best.log_density], [-3.8076853, -4.9270088])
    assert best.states.tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("y", "path", "total"),
    [([0, 100, 100], [0, 1, 2], -1254.1431100), ([0, 50, 0, 0], [0, 0, 0, 0], -1255.7551957)],
)
def test_structural_zeros_with_sharp_emissions(y, path, total):
    assert_allclose(SHARP.smooth(y).probability, np.eye(3)[path], atol=1e-12)
    assert_allclose(SHARP.log_likelihood(y), total)
    assert SHARP.most_likely(y).states.tolist() == path
    assert (SHARP.sample_posterior(y, 20, rng=0) == path).all()


@pytest.mark.parametrize("seed", range(60))
def test_every_verb_against_listed_paths(seed):
    rng = np.random.default_rng(seed)
    states, steps, kind = rng.integers(1, 4), rng.integers(1, 6), seed % 5
    order, zeros = {3: 2, 4: 3}.get(kind, 1), rng.choice([0, 0.6])
    initial = random_table(rng, states**order, zeros=zeros).reshape((states,) * order)
    lead = (steps + 1,) if kind == 2 else ()
    transition = random_table(rng, *lead, *[states] * (order + 1), zeros=zeros)
    given = sparse.coo_array(transition) if kind == 1 else transition
    if kind == 2 and seed % 2:
        given = list(map(sparse.csr_array, transition))
    logs = rng.normal(size=(steps + 2, states)) * rng.choice([1, 300, 3000])
    logs[steps:] = logs[rng.integers(steps + 2)] = 0
    y = np.where(logs == 0, nan, logs)

    model, paths = HMM(initial, given, order=order), all_paths(states, steps + 2)
    prior = log_prior(paths, initial, transition)
    upto = [marginals(paths, weigh(paths, prior, logs[: t + 1]), states) for t in range(len(y))]
    joint, close = weigh(paths, prior, logs), {"rtol": 1e-9, "atol": 1e-70}
    assert_allclose(model.log_likelihood(y), logsumexp(joint), atol=1e-12)
    assert_allclose(model.smooth(y).probability, upto[-1], **close)
    assert_allclose(model.filter(y).probability, [p[t] for t, p in enumerate(upto)], **close)
    lagged = [upto[min(t + 2, len(y) - 1)][t] for t in range(len(y))]
    assert_allclose(model.smooth(y, lag=2).probability, lagged, **close)
    assert_allclose(model.forecast(y[:steps], 2).states.probability, upto[-1][steps:], **close)
    best = model.most_likely(y)
    found = joint[np.ravel_multi_index(best.states, [states] * len(y))]
    assert_allclose([best.log_density, found], joint.max(), atol=1e-12)

    drawn = np.ravel_multi_index(model.sample_posterior(y, 500, rng=0).T, [states] * len(y))
    assert (joint[drawn] > joint.max() - 30).all()
    assert_allclose(np.eye(states)[paths[drawn]].mean(0), upto[-1], atol=0.1)
    simulated = model.simulate(len(y), series=500, rng=0).states
    assert (log_prior(simulated, initial, transition) > -100).all()
    assert_allclose(np.eye(states)[simulated].mean(0), marginals(paths, prior, states), atol=0.1)

    stream = model.stream(lag=2)
    for t, row in enumerate(y):
        assert_allclose(stream.update(row).probability, upto[t][t], **close)
        assert_allclose(stream.smoothed.probability, upto[t][max(t - 2, 0) : t + 1], **close)
    assert_allclose(stream.log_likelihood, logsumexp(joint), atol=1e-12)


@pytest.mark.parametrize("scale", [1, 400])
@pytest.mark.parametrize(
    ("states", "zeros"), [(4, 0), (7, 0.5), (8, 0), (9, 0.8), (21, 0), (70, 0.95), (300, 0.99)]
)
def test_long_ragged_batches_against_logarithms(states, zeros, scale, monkeypatch):
    monkeypatch.setattr(data, "_PIECE", 300)
    rng = np.random.default_rng(states)
    initial, transition = random_table(rng, states), random_table(rng, states, states, zeros=zeros)
    lengths = [1, 2400 // states, 2, 17]
    y = bourn.Batch([rng.normal(size=(n, states)) * scale for n in lengths])
    model = HMM(initial, transition)
    result, best = model.smooth(y), model.most_likely(y)
    assert model.chain.is_dense == (states < 70)
    counts = 0
    for i, logs in enumerate(y):
        total, smoothed, moves, top = in_logarithms(initial, transition, logs)
        assert_allclose(result[i].probability, smoothed, rtol=1e-7, atol=1e-70)
        own = best[i].states[None]
        found = weigh(own, log_prior(own, initial, transition), logs)[0]
        assert_allclose([result.log_likelihood[i], best.log_density[i], found], [total, top, top])
        counts = counts + moves
    fitted, seen = model.fit(y, max_iterations=1, tolerance=0).model, counts.sum(1) > 1e-40
    expected = counts[seen] / counts[seen].sum(1, keepdims=True)
    assert_allclose(fitted.transition[seen], expected, rtol=1e-6, atol=1e-30)


def test_many_states_whose_moves_vary_in_time():
    rng = np.random.default_rng(0)
    moves, logs = random_table(rng, 29, 10, 10, zeros=0.3), rng.normal(size=(30, 10))
    forward, backward = np.exp(logs), np.ones((30, 10))
    for t in range(1, 30):
        forward[t] *= forward[t - 1] @ moves[t - 1]
        backward[-1 - t] = moves[-t] @ (np.exp(logs[-t]) * backward[-t])
    model = HMM(np.full(10, 0.1), moves)
    assert model.chain.is_dense
    assert_allclose(model.smooth(logs).probability, forward * backward / forward[-1].sum())


@pytest.mark.large
def test_threads_and_pieces_change_nothing():
    model = HMM("stationary", [[0.9, 0.1], [0.3, 0.7]], Autoregressive([[0.5], [-0.5]], [0, 1], 1))
    for own in model, UMBRELLA:
        y = own.simulate(30_000, series=3, rng=0).observations
        whole, best = own.smooth(y), own.most_likely(y)
        for i in range(3):
            assert_allclose(whole[i].probability, own.smooth(y[i]).probability, rtol=1e-12)
            assert_array_equal(best[i].states, own.most_likely(y[i]).states)
        assert_allclose(whole.probability.sum(2), 1, rtol=1e-13)


@pytest.mark.large
def test_a_likelihood_copies_nothing():
    y = np.zeros(4_000_000, np.int8)
    UMBRELLA.log_likelihood(y[:9])
    tracemalloc.start()
    total = UMBRELLA.log_likelihood(y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    growth = np.linalg.eigvals(UMBRELLA.transition * [0.9, 0.2]).max()
    assert_allclose(total / len(y), np.log(growth), rtol=1e-6)
    assert peak < len(y) / 2


def test_a_wild_value_does_not_erase_what_came_before():
    model = HMM([0.5, 0.5], np.eye(2))
    y = [[-1.0, 0.0], [-1e30, -1e30], [0.0, -0.5]]
    assert model.most_likely(y).states.tolist() == [1, 1, 1]
    assert_allclose(model.smooth(y).probability[0, 1], 1 / (1 + np.exp(-0.5)))


def test_the_stationary_law():
    rare = HMM("stationary", [[1, 1e-20, 0], [3e-20, 1, 0], [0.5, 0, 0.5]])
    assert_allclose(rare.initial, [0.75, 0.25, 0])
    table = random_table(np.random.default_rng(0), 2, 2, 2)
    second = HMM("stationary", table, order=2)
    assert_allclose(np.einsum("ab,abc->bc", second.initial, table), second.initial)
    assert_allclose(second.stationary(), second.initial.sum(0))
    walk = sparse.diags_array([0.3, 0.4, 0.301], offsets=[-1, 0, 1], shape=(900, 900)).tocsr()
    walk.setdiag(walk.diagonal() + 1 - walk.sum(1))
    law = HMM("stationary", walk).initial
    assert_allclose(law[1:] / law[:-1], 0.301 / 0.3)


def test_saving_and_pickling(tmp_path):
    thin = HMM(
        [1, 0], sparse.csr_array([[0.5, 0.5], [0, 1]]), Autoregressive([[1], [0]], [0, 1], 1)
    )
    for model in UMBRELLA, SHARP, thin:
        bourn.save(model.stream(1).update(1).update(0), tmp_path / "s")
        for stream in (
            bourn.load(tmp_path / "s"),
            pickle.loads(pickle.dumps(bourn.load(tmp_path / "s"))),
        ):
            assert_allclose(stream.update(1).log_likelihood, model.log_likelihood([1, 0, 1]))
    with pytest.raises(InputError, match="cannot be saved"):
        bourn.save(HMM([1], [[1]], Custom(np.negative, 1)), tmp_path / "s")
    with pytest.raises(AttributeError):
        UMBRELLA.initial = None


def test_frames_and_plots():
    matplotlib.use("agg")
    y = pd.Series(["U", None, "-"], pd.date_range("2026-01-01", periods=3))
    result = UMBRELLA.smooth(y)
    assert list(result.to_frame(["rain", "dry"])) == ["rain", "dry"]
    assert result.to_frame().index.equals(y.index)
    assert UMBRELLA.forecast(y, 2).states.to_frame().index[-1].day == 5
    assert UMBRELLA.simulate(3, series=2, rng=0).to_frame().columns == [
        "series",
        "step",
        "state",
        "y0",
    ]
    assert_array_equal(result.plot(0).lines[0].get_ydata(), result.probability[:, 0])
    assert UMBRELLA.most_likely(y).plot().lines[0].get_ydata().tolist() == [0, 0, 1]
    words = UMBRELLA.log_likelihood(bourn.Batch([[0, 0], [1]]))
    assert_allclose(words, [UMBRELLA.log_likelihood("UU"), UMBRELLA.log_likelihood("-")])
    matplotlib.pyplot.close("all")


def test_impossible_evidence():
    model = HMM([1, 0], np.eye(2), Categorical(np.eye(2)))
    y = bourn.Batch([[0, 0], [0, 0, 1, 0], [0]])
    assert model.log_likelihood(y).tolist() == [0, -np.inf, 0]
    for verb in "filter smooth most_likely sample_posterior forecast fit".split():
        with pytest.raises(InputError, match="impossible at step 2 of series 1"):
            getattr(model, verb)(y)
    stream = model.stream().update(0)
    with pytest.raises(InputError, match="step 1 is impossible"):
        stream.update(1)
    assert stream.update(0).probability.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HMM([0.5, 0.5], [[0.5, 0.5], [0.5, 0.4]]), r"transition\[1\] adds up to 0.9"),
        (lambda: HMM([0.5, 0.5], sparse.eye(2) * 2), r"transition\[0\] adds up to 2"),
        (lambda: HMM([0.5, 0.5], [[1.5, -0.5], [0, 1]]), r"transition\[0, 1\] is -0.5"),
        (lambda: HMM([0.5, 0.6], np.eye(2)), "initial adds up to 1.1"),
        (lambda: HMM([1], np.eye(2)), "initial has shape"),
        (lambda: HMM([1, 0], np.eye(2), order=2), "3 axes"),
        (lambda: HMM([1, 0], np.eye(2), np.eye(2)), "give one of bourn.emissions"),
        (lambda: HMM([1, 0], np.eye(2), Normal([0], 1)), "emission has 1 states"),
        (lambda: HMM("stationary", np.eye(2)), "states 0 and 1 never lead"),
        (lambda: HMM([1], np.ones((3, 1, 1))).filter([0, 0]), "transitions are for 4"),
        (lambda: HMM([1, 0], np.eye(2)).filter([[0, nan]]), "column 1 of y is nan at step 0"),
        (lambda: HMM([1, 0], np.eye(2)).filter([[0, np.inf]]), "not plus"),
        (lambda: UMBRELLA.filter([0, 2]), "y is 2 at step 1"),
        (lambda: UMBRELLA.filter([0, -1]), "y is -1 at step 1"),
        (lambda: UMBRELLA.filter([[[0], [0.5]]]), "y is 0.5 at step 1 of series 0"),
        (lambda: UMBRELLA.filter("Ux"), "'x' at step 1, not one of U, -"),
        (lambda: UMBRELLA.filter([]), "empty"),
        (lambda: UMBRELLA.stream().update(0).update(7), "y is 7 at step 1"),
        (lambda: SHARP.smooth([0, np.inf]), "inf at step 1"),
        (lambda: SHARP.smooth(np.zeros((2, 3))), r"shape \(steps, 1\)"),
        (lambda: SHARP.simulate(10**12), "ask for less"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
