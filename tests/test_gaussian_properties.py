"""Random models of every awkward kind, against dense conditioning."""

import numpy as np
import oracle
import pytest
from kinds import KINDS, STEPS, M, N, case, draw, model, ordinary
from numpy.testing import assert_allclose


def check(kind, seed):
    spec, y = case(kind, seed)
    ours, prior = model(**spec), oracle.joint(STEPS, **spec)
    truth = prior.observe(y)
    smoothed, filtered = ours.smooth(y), ours.filter(y)
    oracle.assert_same_laws(smoothed, *truth.laws())
    oracle.assert_same_laws(filtered, *prior.filtered(y))
    found = [smoothed.log_likelihood, filtered.log_likelihood, ours.log_likelihood(y)]
    assert_allclose(found, float(truth.log_likelihood), rtol=1e-8, atol=1e-7)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", KINDS)
def test_equals_dense_conditioning(kind, seed):
    check(kind, seed)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["ordinary", "diffuse", "no noise at all", "singular prior"])
def test_a_change_of_units_changes_nothing_else(kind, seed):
    rng = np.random.default_rng(seed)
    spec = ordinary(rng) | KINDS[kind](rng)
    y = draw(rng, spec)
    s, t = 10.0 ** rng.uniform(-12, 12, N), 10.0 ** rng.uniform(-12, 12, M)
    scaled = {
        "F": spec["F"] * np.outer(s, 1 / s),
        "Q": spec["Q"] * np.outer(s, s),
        "H": spec["H"] * np.outer(t, 1 / s),
        "R": spec["R"] * np.outer(t, t),
    }
    if spec["P0"] is not None:
        scaled |= {"m0": spec["m0"] * s, "P0": spec["P0"] * np.outer(s, s)}
    plain, other = model(**spec).smooth(y), model(**spec | scaled).smooth(y * t)
    oracle.assert_same_laws(other, plain.mean * s, plain.cov * np.outer(s, s))


@pytest.mark.parametrize("kind", ["ordinary", "time-varying", "diffuse, never identified"])
def test_forecast_equals_dense_conditioning(kind):
    rng = np.random.default_rng(5)
    spec = ordinary(rng) | KINDS[kind](rng)
    y = draw(rng, spec)[:4]
    truth, ahead = oracle.joint(STEPS, **spec).observe(y), model(**spec).forecast(y, steps=3)
    oracle.assert_same_laws(ahead.states, *(part[4:] for part in truth.laws()))
    oracle.assert_same_laws(
        ahead.observations, *(part[4:] for part in truth.laws(truth.observation))
    )
