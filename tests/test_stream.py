"""The live filter equals the batch one, step by step."""

import pickle
from types import SimpleNamespace

import numpy as np
import oracle
import pandas as pd
import pytest
from kinds import KINDS, STEPS, case, model
from numpy.testing import assert_allclose, assert_array_equal

import bourn

LEVEL = bourn.LinearGaussian(1, 0.5, 1, 2)


def follow(stream, rows):
    seen = [(s.mean, s.cov) for s in (stream.update(*row) for row in rows)]
    return SimpleNamespace(mean=np.array([m for m, _ in seen]), cov=np.array([c for _, c in seen]))


@pytest.mark.parametrize("kind", KINDS)
def test_equals_dense_conditioning(kind):
    spec, y = case(kind, 0)
    prior, stream = oracle.joint(STEPS, **spec), model(**spec).stream()
    oracle.assert_same_laws(follow(stream, zip(y)), *prior.filtered(y))
    assert_allclose(stream.log_likelihood, float(prior.observe(y).log_likelihood), 1e-8, 1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_a_fixed_lag_equals_dense_conditioning_across_a_pause(kind, tmp_path):
    spec, y = case(kind, 1)
    law, stream = oracle.joint(STEPS, **spec), model(**spec).stream(lag=2)
    for k, row in enumerate(y):
        bourn.save(stream, tmp_path / "stream")
        stream, law = (
            bourn.load(tmp_path / "stream").update(row),
            law.given(law.observation(k), row),
        )
        window = slice(max(k - 2, 0), k + 1)
        oracle.assert_same_laws(stream.smoothed, *(part[window] for part in law.laws()))
        assert stream.smoothed.to_frame()["step"].to_list() == list(range(STEPS)[window])


@pytest.mark.parametrize("dof", [None, 4])
def test_dates_controls_and_each_fix_s_own_noise(dof):
    rng, motion = (
        np.random.default_rng(0),
        bourn.motion.integrated_ornstein_uhlenbeck(1, timescale=9),
    )
    plant = bourn.ContinuousLinear(
        motion, 0.3, control=[[0], [1]], observation_dof=dof, transition_dof=dof
    )
    times = pd.Timestamp("2026-03-01", tz="Asia/Tokyo") + pd.to_timedelta(
        rng.integers(0, 3, 30).cumsum(), "s"
    )
    y, u, R = rng.normal(size=30).cumsum(), rng.normal(size=30), rng.choice([0.3, 2.0], 30)
    y[[4, 20]] = np.nan, 200.0
    whole, stream = plant.filter(y, times, controls=u, observation_cov=R), plant.stream()
    for k in range(30):
        stream = pickle.loads(pickle.dumps(stream)) if k % 7 == 0 else stream
        stream.update(
            y[k], time=times[k], control=u[k - 1], observation_cov=R[k] if R[k] > 1 else None
        )
        assert_allclose(stream.cov, whole.cov[k], 1e-9, 1e-12)
        assert_allclose(stream.mean, whole.mean[k], 1e-9, 1e-12)
        assert stream.outlier == (None if dof is None else whole.outlier[k])
    assert_allclose(stream.log_likelihood, whole.log_likelihood, 1e-10)


def test_a_copy_goes_on_alone_and_to_the_last_bit():
    spec, _ = case("ordinary", 0)
    y = model(**spec).simulate(40, rng=0).observations
    stream = model(**spec).stream()
    follow(stream, zip(y[:20]))
    twin = stream.copy()
    assert_array_equal(follow(twin, zip(y[20:])).cov, follow(stream, zip(y[20:])).cov)
    assert_array_equal(twin.mean, stream.mean)


@pytest.mark.parametrize(
    "row",
    [
        [1, None],
        (1.0, np.nan),
        np.array([1, np.nan], np.float32),
        np.array([1.0, 7.0, np.nan])[::2],
        np.ma.array([1.0, 5.0], mask=[False, True]),
        pd.Series([1, None], dtype="Int64"),
    ],
)
def test_any_form_of_row(row):
    plant = model(**case("ordinary", 0)[0])
    assert_allclose(plant.stream().update(row).mean, plant.filter([[1, np.nan]]).mean[0])


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"y": 1.0}, r"must have shape \(2,\)"),
        ({"y": np.ones(3)}, r"must have shape \(2,\)"),
        ({"y": ["a", 1]}, "real numbers"),
        ({"y": [np.inf, 1]}, "infinite at step 2"),
        ({"time": 0.5}, "goes back at step 2"),
        ({"time": np.nan}, "missing or infinite"),
        ({"time": None}, "needs time="),
        ({"time": np.datetime64("2026-01-01")}, "plain numbers"),
        ({"control": 1.0}, "no control matrix"),
        ({"observation_cov": -1.0}, "not a finite, symmetric"),
        ({"time": 1.0, "observation_cov": 0.0}, "impossible under the model at step 2"),
    ],
)
def test_a_refused_update_changes_nothing(bad, message):
    plant = bourn.ContinuousLinear(bourn.motion.random_walk(2), np.eye(2))
    stream = plant.stream().update([0, 0], 0.0).update([1, 1], 1.0, observation_cov=0)
    with pytest.raises(bourn.InputError, match=message):
        stream.update(**{"y": [2.0, 3.0], "time": 2.0} | bad)
    whole = plant.filter([[0, 0], [1, 1], [4, 5]], [0, 1, 3], observation_cov=[1, 0, 1])
    assert_allclose(stream.update([4, 5], 3.0).mean, whole.mean[-1])
    assert_allclose(stream.log_likelihood, whole.log_likelihood)


def test_the_beginning_and_the_end():
    with pytest.raises(bourn.InputError, match="call update first"):
        _ = LEVEL.stream().mean
    with pytest.raises(bourn.InputError, match="ends after 2 steps"):
        LEVEL.replace(transition=[[[1.0]]]).stream().update(1.0).update(2).update(3.0)
