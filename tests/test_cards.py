"""The GPU gives the CPU's answers. With no GPU, a stand-in runs its drivers and makes its PTX."""

import numpy as np
import pytest
import stand_in
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from test_particles import RETURNS, exact_volatility, near, volatility

import bourn
from bourn import Gaussian, InputError, emissions
from bourn.core import cards
from bourn.core.jit import cuda
from bourn.nonlinear import Particles

pytestmark = [pytest.mark.large, pytest.mark.filterwarnings("ignore::DeprecationWarning")]
RNG = np.random.default_rng(0)
MOVING = bourn.ContinuousLinear(
    bourn.motion.constant_velocity(2, 0.3), np.eye(2), control=np.eye(4, 1)
)
TIMES, CONTROLS = RNG.uniform(0.1, 2, (9, 12)).cumsum(axis=1), RNG.normal(size=(9, 12, 1))
Y = np.where(RNG.random((9, 12, 1)) < 0.2, np.nan, RNG.normal(size=(9, 12, 2)))
GIVEN = {"times": TIMES, "controls": CONTROLS, "observation_cov": RNG.uniform(1, 2, (9, 12))}


def has_a_gpu():
    try:
        return bool(cards.choose("cuda"))
    except InputError:
        return False


@pytest.fixture(scope="module")
def card():
    pytest.importorskip("numba_cuda")
    return cards.choose("cuda") if has_a_gpu() else stand_in.card()


@pytest.fixture
def small(card, monkeypatch):
    """Call it with the bytes that are to be free. It gives a list that counts the launches."""

    def shrink(size):
        launch, counts = card.launch, []
        monkeypatch.setattr(card, "free_bytes", lambda: size)
        monkeypatch.setattr(card, "launch", lambda *a: (counts.append(a[1]), launch(*a)))
        return counts

    return shrink


def same(card, ours, theirs, *fields):
    for name in fields:
        found, right = getattr(ours, name), getattr(theirs, name)
        found = card.fetch(found) if cards.is_resident(found) else found
        assert_allclose(
            getattr(found, "values", found), getattr(right, "values", right), 1e-10, 1e-12
        )


@pytest.mark.parametrize("verb", ["filter", "smooth"])
def test_gaussian_batches_from_the_host_and_from_the_card(card, verb, small):
    right, fields = getattr(MOVING, verb)(Y, **GIVEN), ("mean", "cov", "log_likelihood")
    counts = small(12_000)
    same(card, getattr(MOVING, verb)(Y, **GIVEN, device=card), right, *fields)
    assert (sum(counts), len(counts) > 1) == (9, True)
    resident = {name: card.put(values) for name, values in GIVEN.items()}
    before = getattr(card.xp, "fetched", 0)
    found = getattr(MOVING, verb)(card.put(Y), **resident, device=card)
    assert getattr(card.xp, "fetched", 0) - before <= 2 * len(Y)  # the faults alone
    assert all(cards.is_resident(getattr(found, name)) for name in fields)
    same(card, found, right, *fields)
    assert_allclose(card.fetch(found[3].mean), right[3].mean, 1e-10, 1e-12)


def test_ragged_batches_likelihoods_and_other_times(card):
    y, times, u = (bourn.Batch([own[0, :1], own[1], own[2, :5]]) for own in (Y, TIMES, CONTROLS))
    options = {"controls": u, "at": [30.0, 31.0]}
    same(
        card,
        MOVING.smooth(y, times, **options, device=card),
        MOVING.smooth(y, times, **options),
        "mean",
        "cov",
    )
    for own in Y, card.put(Y):
        found = MOVING.log_likelihood(own, TIMES[0], controls=CONTROLS, device=card)
        found = card.fetch(found) if cards.is_resident(found) else found
        assert_allclose(found, MOVING.log_likelihood(Y, TIMES[0], controls=CONTROLS))


def test_a_workspace_too_large_to_be_local(card, monkeypatch):
    monkeypatch.setattr(cuda, "_MOST_LOCAL", 10)
    level = bourn.LinearGaussian(1, 0, 1, 0, Gaussian(0, 1))
    y = np.array([[1, 1], [1, 2], [np.nan, 3]])[..., None]
    assert_allclose(level.log_likelihood(y, device=card), level.log_likelihood(y))
    with pytest.raises(InputError, match="impossible under the model at step 1 of series 1"):
        level.filter(y, device=card)


def test_destinations_are_scored(card, small):
    goal = bourn.Bridge(
        MOVING.replace(control=None), [Gaussian([k, 0], np.eye(2)) for k in range(3)], [25, 30]
    )
    counts = small(30_000)
    found = goal.filter(Y, TIMES, device=card)
    same(card, found, goal.filter(Y, TIMES), "destination_probability", "mean", "log_likelihood")
    assert len(counts) > 1


def test_predict_scores_its_destinations(card):
    tracks, ports = bourn.tracks.simulate(3)
    found, right = (bourn.tracks.predict(tracks, ports, ahead=60, device=d) for d in (card, "cpu"))
    assert_frame_equal(found, right)


@pytest.mark.parametrize("states", [3, 20])
@pytest.mark.parametrize("family", ["symbols", "normal", "given"])
def test_hidden_markov_models(card, states, family, small):
    emission = {
        "symbols": emissions.Categorical(RNG.dirichlet(np.ones(4), states)),
        "normal": emissions.Normal(30 * RNG.normal(size=(states, 2)), np.ones((states, 2))),
    }.get(family)
    moves = (
        RNG.dirichlet(np.ones(states), states)
        if family != "normal"
        else (np.eye(states) + np.roll(np.eye(states), 1, 1)) / 2
    )
    model = bourn.HMM(np.full(states, 1 / states), moves, emission)
    y = (
        model.simulate(12, series=9, rng=0).observations
        if emission
        else RNG.normal(size=(9, 12, states))
    )
    y = np.where(np.isnan(Y[..., :1]), np.nan, y.reshape(9, 12, -1))
    small(60_000)
    for own in y, card.put(y):
        for verb in model.filter, model.smooth:
            same(card, verb(own, device=card), verb(y), "probability", "log_likelihood")
        same(
            card, model.most_likely(own, device=card), model.most_likely(y), "states", "log_density"
        )
    assert_allclose(model.log_likelihood(y, device=card), model.log_likelihood(y))


def test_particles(card):
    (mean, variance), _, total = exact_volatility()
    model = volatility(
        transition=lambda x, rng: 0.9 * x + 0.3 * rng.normal() + 0.4 * rng.standard_t(1e6)
    )
    found = model.filter(RETURNS, method=Particles(5001, share=0.9), rng=0, device=card)
    near(found, mean[:, None], variance[:, None], 0.08)
    assert_allclose(found.log_likelihood, total, atol=0.08)
    again = model.filter(RETURNS[:2], method=Particles(5001, share=0.9), rng=0, device=card)
    assert_array_equal(again.mean, found.mean[:2])


def test_a_nonlinear_model_on_particles(card):
    model = bourn.Nonlinear(
        lambda x, dt: x + dt * np.array([x[1], 0.0]),
        lambda dt: dt * np.diag([0.0, 0.5]),
        np.eye(2),
        [[1, 0.5], [0.5, 2]],
        Gaussian([359, 1], np.eye(2)),
        state_angles={0: 360},
        observation_angles={0: 360},
    )
    y, times = [[359.5, 1], [np.nan, 2], [3, np.nan], [4, 1]], [0, 1, 2.5, 3]
    found, right = (
        model.filter(y, times, method=Particles(6000), rng=0, device=card),
        model.filter(y, times),
    )
    near(found, right.mean, np.einsum("kii->ki", right.cov), 0.08)
    assert_allclose(found.log_likelihood, right.log_likelihood, atol=0.08)


def test_what_a_card_cannot_do_is_refused(card, small):
    symbols = bourn.HMM([1, 0], np.eye(2), emissions.Categorical(np.eye(2)))
    for call, message in [
        (
            lambda: MOVING.filter(card.put(Y), TIMES[:, ::-1], controls=CONTROLS, device=card),
            "go back at step 1 of series 0",
        ),
        (lambda: MOVING.filter(card.put(Y / 0.0), **GIVEN, device=card), "y is infinite at step"),
        (
            lambda: MOVING.filter(card.put(Y[0]), **GIVEN, device=card),
            r"must be \(series, steps, 2\)",
        ),
        (lambda: MOVING.replace(observation_dof=4).filter(Y, **GIVEN, device=card), "Student-t"),
        (lambda: MOVING.filter(Y, **GIVEN, device="tpu"), 'must be "cpu" or "cuda"'),
        (
            lambda: symbols.smooth(card.put(np.array([[[0], [2]]])), device=card),
            "not one of the symbols at step 1",
        ),
        (lambda: symbols.smooth([0, 0, 1], device=card), "impossible at step 2"),
        (lambda: (small(100), MOVING.smooth(Y, **GIVEN, device=card)), "series 0 alone needs"),
    ]:
        with pytest.raises(InputError, match=message), np.errstate(divide="ignore"):
            call()


@pytest.mark.skipif(has_a_gpu(), reason="there is a GPU")
def test_there_is_no_silent_fallback():
    for y, device in (Y, "cuda"), (stand_in.Held(Y), None):
        with pytest.raises(InputError, match="NVIDIA GPU"):
            MOVING.smooth(y, **GIVEN, device=device)
