"""The theorems and round trips of CM sequences, against dense matrices."""

import dense
import numpy as np
import pytest
from dense import CLASSES, SIZE, assert_same_law, law, random_cm
from numpy.testing import assert_allclose

import bourn
from bourn import CM, Conditional, Gaussian

KINDS = *CLASSES, "partial"
RECIPROCAL = "markov", "reciprocal", "partial"


def cases(kinds, lengths=(1, 2, 3, 7)):
    listed = [(kind, steps, seed) for kind in kinds for steps in lengths for seed in range(2)]
    return pytest.mark.parametrize("case", listed, ids=str)


def build(case):
    kind, steps, seed = case
    return random_cm(kind, steps, np.random.default_rng([steps, seed]))


def narrowest(case):
    kind, steps, _ = case
    if steps == 1 or kind == "markov":
        return "markov"
    return "reciprocal" if steps == 2 or kind == "partial" else kind


def backwards(mean, cov):
    order = np.arange(len(mean)).reshape(-1, SIZE)[::-1].ravel()
    return mean[order], cov[np.ix_(order, order)]


@cases(KINDS)
def test_the_precision_inverts_the_covariance_and_gives_the_model_back(case):
    cm = build(case)
    (mean, cov), J = law(cm), cm.precision()
    assert_allclose(J @ cov, np.eye(len(cov)), atol=1e-8)
    assert (J != J.T).nnz == 0
    band = 3 * cm.steps + 1
    assert J.nnz <= SIZE**2 * {"markov": band, "reciprocal": band + 2}.get(narrowest(case), np.inf)
    for matrix in J, np.linalg.inv(cov):
        again = CM.from_precision(matrix, SIZE, anchor=cm.anchor, mean=mean)
        assert_same_law(law(again), (mean, cov))
        assert again.classify() == narrowest(case)


@cases(KINDS)
def test_every_class_test_agrees_in_any_units(case):
    cm, wanted = build(case), narrowest(case)
    units = 10.0 ** np.random.default_rng(0).uniform(-8, 8, SIZE)
    each = np.tile(units, cm.steps + 1)
    cov, J = law(cm)[1] * np.outer(each, each), cm.precision() / np.outer(each, each)
    assert cm.classify() == wanted
    assert bourn.classify(cov=cov, size=SIZE) == wanted
    assert bourn.classify(precision=J, size=SIZE) == wanted
    assert CM.from_precision(J, SIZE, anchor=cm.anchor).classify() == wanted
    if cm.anchor == "last":
        assert dense.from_parameters(cm).classify() == wanted


def test_a_matrix_of_no_class():
    assert bourn.classify(cov=dense.random_cov(np.random.default_rng(0), 5)) is None


@cases(KINDS)
def test_the_backward_model(case):
    cm = build(case)
    back = cm.reversed()
    assert back.anchor != cm.anchor
    assert_same_law(law(back), backwards(*law(cm)))
    assert_same_law(law(back.reversed()), law(cm))
    wanted = narrowest(case)
    back = CM.from_precision(back.precision(), SIZE, anchor=back.anchor)
    assert (
        back.classify()
        == cm.reversed().classify()
        == {"cm_l": "cm_f", "cm_f": "cm_l"}.get(wanted, wanted)
    )


@cases(KINDS)
def test_markov_part_plus_gamma_times_the_endpoint(case):
    cm = build(case)
    markov, gamma, endpoint = cm.parts()
    (mean, cov), loads = dense.markov_law(markov, len(gamma)), np.vstack(gamma)
    own = np.arange(len(mean)) + SIZE * (cm.anchor == "first")
    whole = law(cm)
    found = mean + loads @ endpoint.mean, cov + loads @ endpoint.cov @ loads.T
    assert_same_law(found, (whole[0][own], whole[1][np.ix_(own, own)]))
    selector = cm.selector if case[0] == "partial" else None
    again = CM.from_parts(markov, gamma, endpoint, anchor=cm.anchor, selector=selector)
    assert_same_law(law(again), whole)


@cases(RECIPROCAL)
def test_a_reciprocal_sequence_has_a_model_at_either_end(case):
    cm = build(case)
    first = cm.anchored("first")
    for other in first, cm.anchored("last"), first.anchored("last"):
        assert_same_law(law(other), law(cm))
        assert bourn.classify(precision=other.precision(), size=SIZE) == narrowest(case)
    assert first.anchor == "first"
    assert cm.anchored("last").gain.shape == (cm.steps - 1, SIZE, SIZE)


@cases(RECIPROCAL, (2, 3, 7))
def test_every_reciprocal_model_is_induced_by_many_markov_ones(case):
    cm = build(case)
    whole, C = cm.anchored("last"), dense.random_cov(np.random.default_rng(0), SIZE)
    for markov in cm.inducing(), cm.inducing(C), cm.anchored("first").inducing():
        assert_same_law(law(CM.induced(markov, cm.steps, endpoints=whole.endpoints)), law(cm), 1e-7)
    fixed = cm.inducing(C).replace(initial=Gaussian(np.zeros(SIZE), np.zeros((SIZE, SIZE))))
    assert_allclose(dense.markov_law(fixed, cm.steps + 1)[1][-SIZE:, -SIZE:], C, 1e-8)


@cases(RECIPROCAL, (2, 3, 7))
def test_the_nearest_neighbour_form(case):
    cm = build(case)
    (centre, coupling), cov = cm.neighbours(), law(cm)[1]
    J, k = np.linalg.inv(cov).reshape(cm.steps + 1, SIZE, -1, SIZE), np.arange(cm.steps)
    assert_allclose(centre, J[k[1:], :, k[1:]], atol=1e-8)
    assert_allclose(coupling, J[k, :, k + 1], atol=1e-8)
    again = CM.from_neighbours(centre, coupling, cm.anchored("last").endpoints)
    assert_allclose(law(again)[1], cov, atol=1e-8)


@cases(["cm_l"], [3])
def test_both_boundary_forms_and_wanted_means(case):
    cm = build(case)
    (origin, ahead), (behind, destination) = cm.boundary("origin"), cm.boundary("destination")
    P, X = cm.endpoints.cov, cm.endpoints.cov[:SIZE, SIZE:]
    assert_allclose(ahead.gain, X.T @ np.linalg.inv(P[:SIZE, :SIZE]))
    assert_allclose(behind.cov, P[:SIZE, :SIZE] - X @ np.linalg.solve(P[SIZE:, SIZE:], X.T))
    for form in (origin, ahead), (behind, destination):
        assert_same_law(law(cm.replace(endpoints=form)), law(cm))
    means = np.arange(4.0 * SIZE).reshape(4, SIZE)
    moved = CM(cm.transition, cm.gain, cm.transition_cov, Gaussian(np.zeros(4), P), mean=means)
    assert_same_law(law(moved), (means.ravel(), law(cm)[1]))
    assert_allclose(law(moved.replace(transition=np.eye(2)))[0], means.ravel(), atol=1e-12)


def test_the_scalar_worked_example():
    ends = Conditional(0.5, 1), Gaussian(0, 2)
    cm = CM.induced(bourn.LinearGaussian(0.5, 1, 1, 1), 4, endpoints=ends)
    J = cm.precision().toarray()
    assert_allclose(J.diagonal(), [1.2470588235, 1.25, 1.25, 1.25, 0.9970588235])
    assert_allclose(J.diagonal(1), -0.5)
    assert_allclose(J[0, 4], -0.4529411765)
    assert_allclose(cm.parts().gamma.ravel(), [0.5, 0.3411764706, 0.3529411765, 0.5411764706])
    assert_allclose(cm.prior().cov.ravel(), [1.5, 1.4651903114, 1.4809688581, 1.5828373702, 2])
    original, other = cm.inducing(85 / 64), cm.inducing(1)
    assert_allclose(
        [original.transition.ravel(), original.transition_cov.ravel()], [[0.5] * 4, [1] * 4]
    )
    assert_allclose(
        other.transition.ravel(), [0.4985467128, 0.4941699056, 0.4764044944, 0.4009433962]
    )
    assert_allclose(
        other.transition_cov.ravel(), [0.9970934256, 0.9883398112, 0.9528089888, 0.8018867925]
    )


SPEED = bourn.LinearGaussian([[1, 1], [0, 1]], [[1 / 3, 1 / 2], [1 / 2, 1]], [1, 0], 1)
KICKED = SPEED.replace(transition_cov=np.outer([0.5, 1], [0.5, 1]))
ROUND, EXACT = Gaussian([0, 1], np.eye(2)), Gaussian([5, 0], np.zeros((2, 2)))


@pytest.mark.parametrize(
    ("ends", "wanted"),
    [
        ((ROUND, ROUND), "reciprocal"),
        ((ROUND, Gaussian(5, 1)), "reciprocal"),
        ((ROUND, Gaussian([5, 0], np.diag([1.0, 0.0]))), "reciprocal"),
        ((ROUND, Conditional(np.eye(2), np.zeros((2, 2)))), "reciprocal"),
        ((ROUND, EXACT), "markov"),
        ((ROUND, Gaussian(5, 0)), "markov"),
        ((EXACT, ROUND), "markov"),
    ],
)
@pytest.mark.parametrize("model", [SPEED, KICKED])
def test_exact_ends_and_singular_noise(model, ends, wanted):
    cm = CM.induced(model, 6, endpoints=ends)
    assert cm.classify() == wanted
    assert_same_law(law(cm.reversed()), backwards(*law(cm)))
    assert_same_law(
        law(CM.from_parts(*cm.parts(), selector=cm.selector if len(cm.selector) < 2 else None)),
        law(cm),
    )
    for other in cm.anchored("first"), cm.anchored("first").anchored("last"):
        assert_same_law(law(other), law(cm), 1e-7)
        assert other.classify() == wanted
    if model is SPEED:
        assert dense.from_parameters(cm).classify() == wanted


@pytest.mark.large
@pytest.mark.parametrize("size", [1, 3])
def test_changes_of_form_keep_their_digits_where_the_precision_cannot(size):
    smooth = bourn.ContinuousLinear(bourn.motion.constant_acceleration(1, 0.01), 1)
    ends = Gaussian(np.zeros(3), np.eye(3)), Gaussian(np.ones(size), np.eye(size))
    cm = CM.induced(smooth, times=np.arange(1001), endpoints=ends)
    y = cm.simulate(rng=0).observations
    spread = cm.prior().cov.diagonal(0, 1, 2)
    for other in cm.anchored("first"), cm.anchored("first").anchored("last"):
        assert_allclose(other.prior().cov.diagonal(0, 1, 2), spread, 1e-5)
    assert_allclose(cm.reversed().log_likelihood(y[::-1]), cm.log_likelihood(y), 1e-6)
    assert bourn.classify(precision=cm.precision(), size=3) in ("markov", "reciprocal")
    short = cm.replace(times=np.arange(301))
    with pytest.raises(bourn.InputError, match="too near to singular"):
        CM.from_precision(short.precision(), 3)
    with pytest.raises(bourn.InputError, match="too near to singular"):
        CM.from_neighbours(*short.neighbours(), short.anchored("last").endpoints)


@pytest.mark.large
@pytest.mark.parametrize(
    ("F", "steps"),
    [([[1, 1], [0, 1]], 50_000), ([[1.2, 0.3], [0.1, 0.5]], 300), (np.eye(2) / 2, 300)],
)
def test_long_models_keep_their_class(F, steps):
    cm = CM.induced(SPEED.replace(transition=F), steps, endpoints=(ROUND, ROUND))
    assert cm.classify() == dense.from_parameters(cm).classify() == "reciprocal"
    gain = cm.gain.copy()
    gain[steps - 20] *= 1.001
    assert dense.from_parameters(cm).replace(gain=gain).classify() == "cm_l"


def test_a_model_that_is_not_what_it_claims_is_refused_by_step():
    rng = np.random.default_rng(0)
    cm = random_cm("reciprocal", 7, rng)
    gain, J = cm.gain.copy(), cm.precision().toarray()
    gain[4] += 0.01
    for form in CM.neighbours, CM.inducing, lambda model: model.anchored("first"):
        with pytest.raises(bourn.InputError, match=r"not reciprocal.* step 4 "):
            form(cm.replace(gain=gain))
    with pytest.raises(bourn.InputError, match="ties step 1 to step 7, so it is not CM_F"):
        CM.from_precision(random_cm("cm_l", 7, rng).precision(), SIZE, anchor="first")
    J[6, 7] = J[7, 6] = 1e3
    with pytest.raises(bourn.InputError, match="not positive definite at step 3"):
        CM.from_precision(J, SIZE)
    J[6, 7] = 0
    with pytest.raises(bourn.InputError, match="not symmetric at step 3"):
        bourn.classify(precision=J, size=SIZE)
    with pytest.raises(bourn.InputError, match="noise of step 1 is singular"):
        CM.induced(KICKED, 6, endpoints=(ROUND, ROUND)).precision()
    with pytest.raises(bourn.InputError, match="partly known exactly"):
        CM.induced(SPEED, 6, endpoints=(ROUND, EXACT)).precision()
    with pytest.raises(bourn.InputError, match="step 3 does not end at the destination"):
        CM(np.eye(2), [[1], [0]], np.eye(2), (ROUND, Gaussian(0, 1)), steps=3, selector=[1, 0])
    with pytest.raises(bourn.InputError, match="transition says 7, steps says 6"):
        CM(cm.transition, np.eye(2), np.eye(2), cm.endpoints, steps=6)
