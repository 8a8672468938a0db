"""Conditioning a field on an image, against dense matrices."""

import dense_fields
import numpy as np
import pytest
from dense_fields import damaged
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg

from bourn import ARField, InputError, SeparableField, SymmetricField
from bourn.fields import variances
from bourn.fields.filling import Filler
from bourn.fields.gaps import Gaps

TERRAIN = SymmetricField((20, 12), 1.3, 0.5, mean=10, variance=4, noise_variance=0.01)


def test_a_worked_example():
    field = ARField((0.8, 0.5), (2, 1), noise_variance=0.1)
    image = np.array([[1, 2, 3], [2, 6, 4], [3, 4, 5]])
    smoothed = field.smooth(image)
    assert_allclose(field.log_likelihood(image), -53.7428377755)
    assert_allclose(smoothed.mean[[1, 0], [1, 0]], [4.0761822976, 1.3905765298])
    assert_allclose(smoothed.variance[1, 1], 0.0359537815)
    assert_allclose(field.anomaly_scores(image)[1, 1], 7.6018127950)
    smoothed = field.smooth(np.ma.masked_equal(image, 6))
    assert_allclose([smoothed.mean[1, 1], smoothed.variance[1, 1]], [2.9962040738, 0.0561372433])


def random_field(rng):
    unit = 10 ** rng.uniform(-30, 30)
    moments = rng.normal() * unit, unit**2, unit**2 * rng.choice([0, 1e-3, 0.1, 10])
    return [
        ARField(rng.uniform(-0.5, 0.8, 2), rng.integers(1, 3, 2), *moments),
        SeparableField([rng.uniform(-0.3, 0.3, rng.integers(4)) for _ in range(2)], *moments),
        SymmetricField(rng.uniform(0, 8, 2), rng.uniform(0.5, 2), rng.uniform(0, 0.8, 2), *moments),
    ][rng.integers(3)]


def check(field, image, variance_within=1e-6):
    mean, cov, density = dense_fields.condition(field, image)
    smoothed, unit = field.smooth(image), field.variance
    assert_allclose(smoothed.mean, mean, rtol=0, atol=1e-6 * unit**0.5)
    assert_allclose(smoothed.variance.ravel(), cov.diagonal(), variance_within, 1e-10 * unit)
    assert_allclose(field.log_likelihood(image), density, rtol=1e-8, atol=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_smoothing_is_dense_conditioning(seed):
    rng = np.random.default_rng(seed)
    field = random_field(rng)
    image = field.simulate(tuple(rng.integers(1, 20, 2)), rng=rng)
    gappy = damaged(image, rng, rng.choice([0.0, 0.3, 0.8]))
    check(field, image if seed % 5 == 0 or np.isnan(gappy).all() else gappy)


@pytest.mark.parametrize(
    ("field", "shape"),
    [
        (TERRAIN, (34, 35)),
        (TERRAIN, (3, 401)),  # a prime side is padded
        (ARField((0.3, 0.2), (1, 2), noise_variance=0.1), (3, 450)),  # cosines, and exact ends
        (ARField((0.2, 0.8), (1, 1), noise_variance=0.1), (300, 4)),
        (ARField((0.7, 0.6), (2, 2)), (33, 36)),
    ],
)
def test_larger_images_are_solved_by_iteration(field, shape):
    check(field, damaged(field.simulate(shape, rng=0), np.random.default_rng(1), 0.3, hole=12))


def test_both_axes_in_pieces_agree_with_the_cubic_method():
    field, shape = ARField((0.4, 0.3), (2, 1), noise_variance=0.2), (421, 300)
    image = field.simulate(shape, rng=0)
    assert [len(pieces) for pieces in Filler(field.law, Gaps(image > 99)).precision._pieces] == [
        3,
        3,
    ]
    (p, U), (q, V) = (
        np.linalg.eigh(linalg.toeplitz(dense_fields.autocorrelation(a, n)))
        for a, n in zip(field.axis_coefficients, shape, strict=True)
    )
    total, turned, smoothed = np.outer(p, q) + 0.2, U.T @ image @ V, field.smooth(image)
    assert_allclose(smoothed.mean, image - 0.2 * U @ (turned / total) @ V.T, atol=1e-10)
    assert_allclose(smoothed.variance, 0.2 - 0.04 * U**2 @ (1 / total) @ (V**2).T, rtol=1e-7)
    density = -(turned**2 / total + np.log(2 * np.pi * total)).sum() / 2
    assert_allclose(field.log_likelihood(image), density, rtol=1e-11)


@pytest.mark.parametrize("field", [ARField(0.7, 2, 5, 2, 0.1), SeparableField([1.1, -0.5], 1, 3)])
def test_a_series(field):
    series = damaged(field.simulate(40, rng=0), np.random.default_rng(0))
    check(field, series)
    assert np.isnan(field.anomaly_scores(series)).tolist() == np.isnan(series).tolist()


@pytest.mark.large
@pytest.mark.parametrize(
    "field",
    [TERRAIN, SymmetricField(9), ARField((0.9, 0.6), (2, 1)), ARField((0.8, 0.8), 2, 0, 1, 0.01)],
)
def test_local_variances_are_within_5_percent_on_small_holes(field):
    missing = np.random.default_rng(0).random((70, 60)) < 0.1
    missing[:9, :12] = missing[30:46, 25:41] = missing[60:63] = True
    exact = variances.exact(field.law, Gaps(missing))
    assert_allclose(
        variances.local(field.law, Gaps(missing), field.noise_variance > 0), exact, 0.05
    )


@pytest.mark.large
def test_variances_in_a_large_hole_with_little_work():
    missing = np.hypot(*np.ogrid[-30:34, -28:36]) < 23
    exact = variances.exact(TERRAIN.law, Gaps(missing))[missing]
    ratios = variances.local(TERRAIN.law, Gaps(missing), False, work=0)[missing] / exact
    assert_allclose(ratios, 1, atol=0.3)
    assert_allclose(np.median(ratios), 1, atol=0.05)


@pytest.mark.large
def test_far_from_the_data_only_the_prior_is_left():
    field, image = SymmetricField(3, mean=7, variance=2), np.full((500, 420), np.nan)
    image[:40, :40] = field.simulate((40, 40), rng=0)
    smoothed = field.smooth(image)
    assert_allclose(smoothed.mean[200:, 200:], 7, atol=1e-5)
    assert_allclose(smoothed.variance[150:-50, 150:-50], 2, rtol=1e-3)
    assert np.isfinite(smoothed.variance).all()
    assert smoothed.variance[np.isnan(image)].min() > 0


@pytest.mark.large
@pytest.mark.parametrize(
    "field",
    [
        TERRAIN,
        ARField((0.9, 0.6), (2, 1)),
        ARField((0.9, 0.9), 4),
        ARField((0.9, 0.9), 3, 0, 1, 1e-12),
    ],
)
def test_errors_are_as_large_as_promised(field):
    rng = np.random.default_rng(0)
    truth = field.replace(noise_variance=0).simulate((120, 150), rng=rng)
    image = damaged(rng.normal(truth, field.noise_variance**0.5), rng, 0.15, hole=8)
    smoothed = field.smooth(image)
    squares = (smoothed.mean - truth)[np.isnan(image)] ** 2 / smoothed.variance[np.isnan(image)]
    assert 0.85 < squares.mean() < 1.15


@pytest.mark.large
def test_the_tolerance_bounds_the_error_of_the_means():
    image = damaged(TERRAIN.simulate((256, 240), rng=0), np.random.default_rng(0), 0.2, hole=60)
    exact, rough = (TERRAIN.smooth(image, tolerance=t) for t in (1e-11, 1e-3))
    errors = (rough.mean - exact.mean) / np.sqrt(exact.variance)
    assert 0 < np.sqrt(np.mean(errors[np.isnan(image)] ** 2)) < 1e-3


@pytest.mark.parametrize(
    "field", [ARField((0.6, 0.5), (2, 1), 3, 2, 0.3), SymmetricField(2, mean=1)]
)
def test_posterior_draws(field):
    image = field.simulate((3, 4), rng=0)
    image[1, 1:3] = image[0, 0] = np.nan
    mean, cov, _ = dense_fields.condition(field, image)
    errors = (field.sample_posterior(image, 1500, rng=1) - mean).reshape(1500, -1)
    assert_allclose(errors.T @ errors / 1500, cov, atol=0.12 * cov.max())


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("field", [TERRAIN, ARField((0.7, 0.4), (2, 1), noise_variance=0.05)])
def test_anomaly_scores_are_matched_filters(field, size):
    image = field.simulate((7, 9), rng=0)
    precision = np.linalg.inv(
        dense_fields.covariance(field, (7, 9)) + field.noise_variance * np.eye(63)
    )
    scores = field.anomaly_scores(image, size)
    for i, j in np.ndindex(8 - size, 10 - size):
        s = np.zeros((7, 9))
        s[i : i + size, j : j + size] = 1
        weights = precision @ s.ravel()
        expected = weights @ (image - field.mean).ravel() / np.sqrt(weights @ s.ravel())
        assert_allclose(scores[i + size // 2, j + size // 2], expected, atol=1e-8)


def test_an_image_of_any_type_or_order_is_left_as_it_was():
    levels = np.random.default_rng(0).integers(0, 255, (12, 9), np.uint8)
    missing = levels < 40
    expected = TERRAIN.smooth(np.where(missing, np.nan, levels))
    for image in (
        np.ma.masked_array(levels, missing),
        np.asfortranarray(np.where(missing, np.nan, levels).astype(">f4")),
        np.where(missing, np.nan, levels).tolist(),
    ):
        before = np.array(image)
        assert_allclose(TERRAIN.smooth(image).mean, expected.mean)
        assert_array_equal(np.array(image), before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TERRAIN.smooth(np.full((4, 4), np.nan)), "every pixel"),
        (lambda: TERRAIN.smooth(np.zeros((0, 4))), "not empty"),
        (lambda: TERRAIN.smooth(np.zeros((4, 4, 3))), "one band at a time"),
        (lambda: TERRAIN.smooth([[1, np.inf]]), r"image\[0, 1\] is infinite"),
        (lambda: TERRAIN.smooth([["a"]]), "real numbers"),
        (lambda: TERRAIN.smooth([[1e300, 0, np.nan]]), "beyond double precision"),
        (lambda: TERRAIN.smooth(np.broadcast_to(0.0, (20000, 20000))), "the most is"),
        (lambda: TERRAIN.smooth([[1]], variance=False).interval(), "needs the variance"),
        (lambda: TERRAIN.log_likelihood(np.pad([[1.0]], 50, constant_values=np.nan)), "at most"),
    ],
)
def test_bad_images(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.large
def test_what_rounding_would_ruin_is_refused():
    field = ARField((0.99, 0.99), 6)
    image = field.simulate((48, 48), rng=0)
    image[4:44, 4:44] = np.nan
    with pytest.raises(InputError, match="too smooth"):
        field.smooth(image)
