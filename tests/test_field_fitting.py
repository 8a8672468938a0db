"""Finding a field from an image; restoring it; and what stands out in it."""

import numpy as np
import pytest
from dense_fields import damaged
from numpy.testing import assert_allclose, assert_array_equal

from bourn import ARField, InputError, QuarterPlaneField, SeparableField, SymmetricField, fields

pytestmark = pytest.mark.large
TERRAIN = SymmetricField((12, 6), 1.5, 0.4, mean=100, variance=400, noise_variance=1)


def to_8_bits(image):
    return np.rint(255 * (image - image.min()) / np.ptp(image)).astype(np.uint8)


@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize(
    ("roots", "multiplicity"), [((0.95, 0.5), (4, 1)), ((0.6, 0.9), (2, 3)), ((-0.7, 0.95), (1, 4))]
)
def test_the_likelihood_finds_each_axis(roots, multiplicity, rounded):
    image = ARField(roots, multiplicity, mean=1e3, variance=9).simulate((256, 250), rng=0)
    found = ARField.identify(to_8_bits(image) if rounded else image)
    assert (found.model.multiplicity, found.converged) == (multiplicity, True)
    assert found.margin > 5
    assert_allclose(found.model.roots, roots, atol=0.02)
    if rounded:
        assert 1 / 12 <= found.model.noise_variance < 1
    else:
        assert found.model.noise_variance == 0
        assert_allclose([found.model.mean - 1e3, found.model.variance], [0, 9], atol=1.5)


@pytest.mark.parametrize("share", [0, 0.25])
def test_the_likelihood_copes_with_noise_and_gaps(share):
    field, rng = ARField((0.8, 0.6), (2, 1), 5, 4, noise_variance=0.1), np.random.default_rng(0)
    found = ARField.identify(damaged(field.simulate((192, 192), rng=rng), rng, share, 40)).model
    assert found.multiplicity == (2, 1)
    assert_allclose([*found.roots, found.noise_variance], [0.8, 0.6, 0.1], atol=0.02)


def test_a_fit_does_not_depend_on_the_units():
    image = ARField((0.8, 0.6), (2, 1), noise_variance=0.1).simulate((64, 64), rng=0)
    for kind in fields.identification.METHODS:
        plain, scaled = (fields.identify(x, kind).model for x in (image, 1e-40 * (image + 1e4)))
        assert_allclose(scaled.correlation(1, 2), plain.correlation(1, 2), rtol=1e-3)
        assert_allclose(scaled.variance, 1e-80 * plain.variance, rtol=1e-2)


def test_a_series_and_a_given_multiplicity():
    series = ARField(0.8, 3, mean=2).simulate(20_000, rng=0)
    for method in "likelihood", "least-squares":
        found = ARField.identify(series, method=method).model
        assert found.multiplicity == (3,)
        assert_allclose(found.roots, 0.8, atol=0.01)
    assert ARField.identify(series, multiplicity=2).model.multiplicity == (2,)


def test_least_squares_succeeds_on_a_smooth_field_and_yule_walker_on_a_rough_one():
    smooth, rough = ARField((0.9, 0.8), (4, 3)), ARField((0.5, 0.6), (2, 1))
    for field, method in (smooth, "least-squares"), (rough, "yule-walker"):
        found = ARField.identify(field.simulate((300, 300), rng=0), method=method).model
        assert found.multiplicity == field.multiplicity
        assert_allclose(found.roots, field.roots, atol=0.02)


@pytest.mark.parametrize("method", ["least-squares", "yule-walker"])
@pytest.mark.parametrize("share", [0, 0.03])
@pytest.mark.parametrize(
    "field",
    [SeparableField(([0.9, -0.4], [0.5]), 3), QuarterPlaneField([[0, 0.3], [0.4, 0.15]], 3)],
)
def test_general_coefficients_and_their_order(field, share, method):
    rng = np.random.default_rng(0)
    found = type(field).identify(
        damaged(field.simulate((256, 256), rng=rng), rng, share), method=method
    )
    assert_allclose(found.model.coefficients, field.coefficients, atol=0.03)


def test_the_sample_correlation_sums_all_the_pairs():
    image = np.random.default_rng(0).normal(size=(9, 8))
    x, table = image - image.mean(), fields.sample_correlation(image, (2, 1))
    assert_allclose(table[4, 2], (x[2:, 1:] * x[:-2, :-1]).sum() / (x**2).sum())
    assert_allclose(table[4, 0], (x[2:, :-1] * x[:-2, 1:]).sum() / (x**2).sum())


@pytest.mark.parametrize("share", [0, 0.3, 0.8])
def test_a_symmetric_field_is_recovered(share):
    rng = np.random.default_rng(0)
    found = SymmetricField.identify(
        damaged(TERRAIN.simulate((256, 256), rng=rng), rng, share)
    ).model
    w = np.array([0.2, 0.5, 1.5])
    spectra = (f.spectrum(w[:, None], w) + f.noise_variance for f in (found, TERRAIN))
    assert_allclose(*spectra, rtol=0.2)


@pytest.mark.parametrize(
    ("field", "best"),
    [(QuarterPlaneField([[0, 0.5], [0.45, 0]]), "quarter-plane"), (TERRAIN, "symmetric")],
)
def test_comparison_favours_the_true_kind(field, best):
    table = fields.compare(field.simulate((200, 200), rng=0), lags=4)
    scores = {row["kind"]: row for row in table.to_dicts()}
    for measure in "correlation_error", "prediction_error":
        assert scores[best][measure] < scores["separable"][measure]


@pytest.mark.parametrize("field", [TERRAIN, ARField((0.9, 0.7), (2, 1), 50, 100, 0.1)])
def test_restore_picks_the_true_kind_and_is_calibrated(field):
    rng = np.random.default_rng(0)
    truth = field.simulate((160, 160), rng=rng)
    missing = np.isnan(image := damaged(truth, rng, 0.2, 12))
    restored = fields.restore(image)
    assert type(restored.model) is type(field)
    assert_array_equal(restored.mean[~missing], truth[~missing])
    assert not restored.variance[~missing].any()
    errors = (np.std((x.mean - truth)[missing]) for x in (restored, field.smooth(image)))
    assert_allclose(*errors, rtol=0.03)
    low, high = restored.interval(0.9)
    assert 0.87 < ((low < truth) & (truth < high))[missing].mean() < 0.93


def test_restore_widens_its_intervals_where_the_image_is_busy():
    rng = np.random.default_rng(0)
    truth = SymmetricField(3).simulate((128, 128), rng=rng) * np.repeat([1, 5], 64)
    missing = np.isnan(image := damaged(truth, rng, 0.2))
    low, high = fields.restore(image, "symmetric").interval(0.9)
    for half in np.s_[:, :56], np.s_[:, 72:]:
        assert 0.8 < ((low < truth) & (truth < high))[half][missing[half]].mean() < 0.98


def test_an_image_without_gaps_is_denoised():
    truth = TERRAIN.replace(noise_variance=0).simulate((128, 128), rng=0)
    restored = fields.restore(np.random.default_rng(1).normal(truth, 10))
    assert restored.denoised
    assert_allclose(restored.model.noise_variance, 100, rtol=0.1)
    assert_allclose(np.mean((restored.mean - truth) ** 2), restored.variance.mean(), rtol=0.15)
    assert restored.variance.mean() < 25


def test_reach_leaves_far_pixels_missing():
    image = TERRAIN.simulate((20, 30), rng=0)
    image[:, 20:] = np.nan
    restored = fields.restore(image, TERRAIN, reach=3)
    assert np.isnan(restored.mean).sum(axis=1).tolist() == [7] * 20
    assert_array_equal(np.isnan(restored.variance), np.isnan(restored.mean))


def test_conditional_simulation_keeps_the_image_and_its_roughness():
    truth = TERRAIN.simulate((80, 80), rng=0)
    image = truth.copy()
    image[20:60, 20:60] = np.nan
    drawn = fields.simulate(TERRAIN, given=image, rng=1)
    assert_array_equal(drawn[:20], truth[:20])
    assert_allclose(*(np.diff(x[19:61, 19:61]).std() for x in (drawn, truth)), rtol=0.15)


@pytest.mark.parametrize("size", [1, 4])
def test_anomalies_are_found_at_the_stated_rate_in_an_uneven_image(size):
    rng = np.random.default_rng(0)
    image = damaged(TERRAIN.replace(mean=0).simulate((300, 300), rng=rng), rng, 0.01)
    image *= np.linspace(1, 4, 300)
    image[100 : 100 + size, 30 : 30 + size] = np.nanmean(image[98:106, 28:36]) - 80
    found = fields.anomalies(image, size=size, false_alarm=0.002)
    first = found.to_frame().row(0, named=True)
    assert (first["row"], first["column"]) == (100 + size // 2, 30 + size // 2)
    assert first["score"] < -5
    for half in found.flagged[120:, :150], found.flagged[120:, 150:]:
        assert 0.0008 < half.mean() < 0.004
    assert_array_equal(np.isnan(found.score), np.isnan(image))


def test_a_real_image_with_gaps(shared_data):
    truth = fields.Raster(shared_data / "images" / "landsat8-B8-crop.tif").band(0).data[:256, :256]
    missing = np.isnan(image := damaged(truth, np.random.default_rng(0), 0.3, 16))
    low, high = fields.restore(image).interval(0.9)
    assert 0.85 < ((low < truth) & (truth < high))[missing].mean() < 0.95


AWKWARD = {
    "least": np.random.default_rng(0).normal(size=(8, 8)),
    "ramp": np.add.outer(np.arange(40.0), 2 * np.arange(50)),
    "bars": np.tile(np.arange(40) % 2, (30, 1)),
    "speck": np.pad([[1.0]], 20),
    "strip": np.random.default_rng(0).normal(size=(8, 300)).cumsum(1),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_images_get_finite_answers(name):
    image = AWKWARD[name].astype(float)
    image[3, 4] = np.nan
    restored = fields.restore(image)
    assert (
        abs(restored.mean[3, 4] - AWKWARD[name][3, 4]) < 4 * restored.variance[3, 4] ** 0.5 + 0.01
    )
    assert np.isfinite(fields.anomalies(image).score).sum() == image.size - 1
    assert fields.compare(image, 3).height == 4


@pytest.mark.parametrize(
    "function", [fields.identify, fields.restore, fields.anomalies, fields.compare]
)
@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.full((20, 20), 7), r"constant \(7 everywhere\)"),
        (np.eye(5), "too small.*5 x 5"),
        (np.full((20, 20), np.nan), "every pixel"),
        (np.eye(20) * -1.7e308, "no-data"),
    ],
)
def test_images_that_cannot_be_fitted(function, image, message):
    with pytest.raises(InputError, match=message):
        function(image)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: fields.identify(x, "round"), "one of multiple-root"),
        (lambda x: fields.identify(x, "separable", method="likelihood"), "least-squares or yule"),
        (lambda x: fields.identify(x, order=(1, 2, 3)), "each of 2 axes"),
        (lambda x: fields.identify(x, "separable", order=20), "too small for an order"),
        (lambda x: fields.restore(x, QuarterPlaneField([[0, 0.5]])), "not QuarterPlaneField"),
        (lambda x: fields.restore(x, ARField(0.5)), "1-D"),
        (lambda x: fields.anomalies(x, false_alarm=5), "share of the pixels"),
        (lambda x: fields.anomalies(x, size=9), "a quarter"),
        (lambda x: fields.simulate(TERRAIN, (4, 4), given=x), "not both"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call(TERRAIN.simulate((16, 16), rng=0))
