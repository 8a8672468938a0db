"""The analytic gradient, against differences of the dense likelihood in exact arithmetic."""

import numpy as np
import oracle
import pytest
from kinds import KINDS, STEPS, case, model
from numpy.testing import assert_allclose

import bourn
from bourn.gaussian.fitting.likelihood import Likelihood

FIELDS = {
    "F": "transition",
    "Q": "transition_cov",
    "H": "observation",
    "R": "observation_cov",
    "m0": "initial_mean",
    "P0": "initial_cov",
    "shift": "transition_offset",
    "bias": "observation_offset",
}
# In the others a small change alters a rank, and the likelihood jumps.
SMOOTH = [
    kind
    for kind in KINDS
    if not any(
        word in kind for word in ("duplicate", "at all", "never", "singular Q", "e, singular")
    )
]


def slopes(model, y, **data):
    problem = model._pose(y, **data)
    likelihood = Likelihood(problem, stationary=model.initial == "stationary")
    assert_allclose(likelihood(), np.sum(model.log_likelihood(y, **data)), 1e-10)
    return likelihood.stacks(likelihood.slopes)


def direction(rng, name, like):
    change = rng.normal(size=np.shape(like))
    return change + change.mT if name in ("Q", "R", "P0") or name.endswith("cov") else change


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", SMOOTH)
def test_every_matrix(kind, seed):
    (spec, y), rng, h = case(kind, seed), np.random.default_rng(seed), oracle.mp.mpf(10) ** -60
    found, base = slopes(model(**spec), y), oracle.joint(STEPS, **spec).observe(y).log_likelihood
    for name in (name for name in spec if spec[name] is not None):
        change = direction(rng, name, spec[name])
        moved = oracle.joint(STEPS, **spec | {name: spec[name] + h * oracle.exact(change)})
        terms = found[FIELDS[name]] * change
        expected = float((moved.observe(y).log_likelihood - base) / h)
        assert_allclose(terms.sum(), expected, atol=1e-6 * abs(terms).sum() + 1e-9, err_msg=name)


@pytest.mark.parametrize("initial", ["diffuse", "stationary"])
@pytest.mark.parametrize("drift", ["decaying", "nilpotent", "discrete"])
def test_continuous_time_controls_and_the_stationary_law(drift, initial):
    rng = np.random.default_rng(3)
    M = np.eye(3, k=1) if drift == "nilpotent" else rng.normal(size=(3, 3)) / 8 - np.eye(3) / 2
    if drift == "nilpotent" and initial == "stationary":
        initial = bourn.Gaussian(np.ones(3), np.eye(3))
    values = {
        "transition": M,
        "transition_cov": np.cov(rng.normal(size=(3, 9))),
        "transition_offset": rng.normal(size=3),
        "control": rng.normal(size=(3, 2)),
        "observation": rng.normal(size=(2, 3)),
        "observation_cov": np.cov(rng.normal(size=(2, 9))),
    }

    def build(transition, transition_cov, transition_offset, **rest):
        if drift == "discrete":
            return bourn.LinearGaussian(
                transition,
                transition_cov,
                initial=initial,
                transition_offset=transition_offset,
                **rest,
            )
        motion = bourn.motion.linear(transition, transition_cov, offset=transition_offset)
        return bourn.ContinuousLinear(motion, initial=initial, **rest)

    lengths = 9, 1, 5
    y = bourn.Batch([rng.normal(size=(k, 2)) for k in lengths])
    y.values[3, 0] = y.values[5] = np.nan
    data = {"controls": [rng.normal(size=(k, 2)) for k in lengths]}
    if drift != "discrete":
        data["times"] = [[0, 0.1, 0.2, 0.2, 1, 2, 3, 4, 11], [2], [0, 0.5, 1, 1.5, 5]]
    found = slopes(build(**values), y, **data)
    for name, value in values.items():
        change = 1e-6 * direction(rng, name, value)
        up, down = (
            build(**values | {name: value + step}).log_likelihood(y, **data).sum()
            for step in (change, -change)
        )
        assert_allclose((found[name] * change).sum(), (up - down) / 2, 2e-5, err_msg=name)
