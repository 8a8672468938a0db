"""Correlations, spectra and simulation of the random fields."""

import pickle

import dense_fields
import numpy as np
import pytest
from numba.core import config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import toeplitz

import bourn
from bourn import ARField, InputError, QuarterPlaneField, SeparableField, SymmetricField, fields
from bourn.fields.axes import Autoregression, MultipleRoot

SKEWED = [[0, 0.3], [0.5, 0.1]]
MODELS = [
    ARField((0.8, -0.5), (2, 1), mean=3, variance=4, noise_variance=0.5),
    SeparableField(([1.1, -0.5], [0.3, 0.1, 0.2]), variance=2),
    QuarterPlaneField(SKEWED, mean=-1, variance=3),
    SymmetricField((3, 2), 1.5, (0.5, 0), mean=2, variance=5, noise_variance=0.1),
]
each_model = pytest.mark.parametrize("field", MODELS, ids=lambda field: type(field).__name__)


@pytest.mark.parametrize(
    ("a", "innovation", "r"),
    [
        ([0.8], 0.36, [0.8, 0.64, 0.1073741824]),
        ([1.6, -0.64], 2.844878048780e-2, [0.9756097561, 0.9209756098, 0.3430736072]),
        ([2.4, -1.92, 0.512], 1.523230955260e-3, [0.9915356711, 0.9673518742, 0.5221994699]),
        (
            [3.2, -3.84, 2.048, -0.4096],
            7.317910268287e-5,
            [0.9949737331, 0.9801519235, 0.6380588589],
        ),
    ],
)
def test_the_table_for_a_root_of_0_8(a, innovation, r):
    field = ARField(0.8, len(a))
    assert_allclose(field.coefficients, a)
    assert_allclose(field.innovation_variance, innovation, rtol=1e-11)
    assert_allclose(field.correlation([1, -2, 10]), r, atol=1e-10)
    solved = fields.yule_walker(field.correlation(range(5)))
    assert_allclose(solved.coefficients, np.pad(a, (0, 4 - len(a))), atol=1e-8)
    assert fields.apparent_order(solved.coefficients) == len(a)


def test_too_low_an_order():
    r = ARField(0.8, 4).correlation(range(5))
    assert_allclose(fields.yule_walker(r, 2).coefficients, [1.9694606754, -0.9794097169], atol=1e-8)
    third = [2.8371307550, -2.7241770715, 0.8859112428]
    assert_allclose(fields.yule_walker(r, 3).coefficients, third, atol=1e-8)


def test_the_stages_start_from_their_stationary_law():
    for root, expected in (
        (0.5, np.array([[36, 48], [48, 80]]) / 27),
        (0.8, [[2.7777777778, 7.7160493827], [7.7160493827, 35.1508916324]]),
    ):
        axis = MultipleRoot(root, 2)
        assert_allclose(axis.state_space()[2] / axis.innovation, expected, rtol=1e-10)


def test_a_separable_field_solves_the_quarter_plane_equations():
    field, table = ARField((0.8, 0.5), (2, 1)), [[0, 0.5], [1.6, -0.8], [-0.64, 0.32]]
    assert_allclose(field.coefficients, table)
    assert_allclose(field.innovation_variance**0.5, 0.1460704808)
    assert_allclose(field.correlation(2, 3), 0.1151219512)
    solved = fields.yule_walker(field.correlation(*np.ogrid[-2:3, -1:2]))
    assert_allclose(solved.coefficients, table, atol=1e-10)
    assert_allclose(solved.innovation_variance, 0.0213365854)
    lags = np.ogrid[-5:6, -5:6]
    for same in SeparableField(field.axis_coefficients), QuarterPlaneField(table):
        assert_allclose(same.correlation(*lags), field.correlation(*lags), atol=1e-10)
        assert_allclose(same.innovation_variance, field.innovation_variance)


def test_a_quarter_plane_field_has_two_diagonals():
    field = QuarterPlaneField(SKEWED, variance=2.2422426467)
    assert_allclose(field.innovation_variance, 1)
    expected = [0.6641678656, 0.5485970537, 0.5735488865, 0.3643605342]
    assert_allclose(field.correlation([1, 0, 1, 1], [0, 1, 1, -1]), expected)
    solved = fields.yule_walker(field.correlation(*np.ogrid[-1:2, -1:2]))
    assert_allclose(solved.coefficients, SKEWED, atol=1e-10)
    assert_allclose(fields.stability_radius(SKEWED), 0.8)
    assert_allclose(fields.stability_radius([[0, 0.6], [0.6, 0]]), 1.5)


@pytest.mark.parametrize(
    "axis",
    [
        *(MultipleRoot(*both) for both in [(0.0, 3), (1e-9, 2), (-0.7, 2), (0.9, 4), (0.999, 8)]),
        *(
            Autoregression("a", np.array(a))
            for a in ([], [0.5], [1.1, -0.5], [0.3, 0.1, 0.2, -0.3])
        ),
    ],
)
@pytest.mark.parametrize("length", [1, 3, 37])
def test_a_line_is_stationary_from_its_first_sample(axis, length):
    expected = toeplitz(axis.correlation(np.arange(length)))
    for direction in range(2):
        factor = np.eye(length + axis.spare)
        axis.colour(factor, direction)
        factor = (factor.T if direction else factor)[axis.spare :]
        assert_allclose(factor @ factor.T, expected, atol=1e-11)
    if axis.innovation > 1e-10:
        assert_allclose(
            expected[0], dense_fields.autocorrelation(axis.coefficients, length), atol=1e-9
        )


@each_model
def test_the_spectrum_is_the_transform_of_the_covariance(field):
    w = 2 * np.pi * np.fft.fftfreq(256)
    table, (i, j) = np.fft.ifft2(field.spectrum(w[:, None], w)).real, np.ogrid[-4:5, -4:5]
    assert_allclose(table[i, j], field.variance * field.correlation(i, j), atol=1e-9)


@each_model
def test_simulated_corners_have_the_right_law(field):
    rng, (i, j) = np.random.default_rng(0), np.indices((2, 3)).reshape(2, -1)
    draws = np.array([field.simulate((2, 3), rng=rng).ravel() for _ in range(1200)]) - field.mean
    expected = field.variance * field.correlation(i[:, None] - i, j[:, None] - j)
    if isinstance(field, SymmetricField):
        expected = dense_fields.covariance(field, (2, 3))
    white = np.linalg.solve(
        np.linalg.cholesky(expected + field.noise_variance * np.eye(6)), draws.T
    )
    assert_allclose(white @ white.T / len(draws), np.eye(6), atol=0.13)


@pytest.mark.large
@each_model
def test_a_large_image_is_the_same_on_any_number_of_cores(field, monkeypatch):
    image = field.simulate((600, 700), rng=1)
    monkeypatch.setattr(config, "NUMBA_NUM_THREADS", 1)
    assert_array_equal(field.simulate((600, 700), rng=1), image)
    expected = fields.comparison.implied_correlation(field, *np.ogrid[-3:4, -3:4])
    assert_allclose(fields.sample_correlation(image, 3), expected, atol=0.02)
    assert_allclose(image.var(), field.variance + field.noise_variance, rtol=0.05)


@pytest.mark.parametrize("field", [*MODELS, ARField(0.5, 2), SeparableField([0.5, 0.2])])
def test_a_field_is_a_value(field, tmp_path):
    bourn.save(field, tmp_path / "field")
    for copy in (
        bourn.load(tmp_path / "field"),
        pickle.loads(pickle.dumps(field)),
        eval(repr(field)),
    ):
        assert repr(copy) == repr(field)
        shape = (4, 5)[: field.dims]
        assert_array_equal(copy.simulate(shape, rng=0), field.simulate(shape, rng=0))
    with pytest.raises(AttributeError):
        field.mean = 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ARField((0.5, 1.0)), "root 1 is unstable"),
        (lambda: ARField((0.5, np.nan)), "finite"),
        (lambda: ARField((0.5,) * 3), "1 or 2 axes"),
        (lambda: ARField(0.5, (1, 2)), "one of each"),
        (lambda: ARField(0.5, 1.5), "whole number"),
        (lambda: ARField(0.5, 9), "the most is 8"),
        (lambda: ARField(0.5, variance=0), "positive"),
        (lambda: ARField(0.5, noise_variance=-1), "negative"),
        (lambda: SeparableField(([0.5], [0.9, 0.3])), r"\[1\] is unstable.*1.159"),
        (lambda: QuarterPlaneField([[0, 0.6], [0.6, 0]]), "unstable.*1.5"),
        (lambda: QuarterPlaneField([[1, 0.6]]), r"a\[0, 0\] = 0"),
        (lambda: SymmetricField(-1), "length"),
        (lambda: SymmetricField((1, 2, 3)), "shape"),
        (lambda: MODELS[0].simulate(5), "rows, columns"),
        (lambda: MODELS[0].simulate((0, 5)), "at least 1"),
        (lambda: MODELS[0].simulate((10**5, 10**5)), "the most is"),
        (lambda: MODELS[0].correlation(1), "each of the 2 axes"),
        (lambda: MODELS[0].correlation(1, 0.5), "whole numbers"),
        (lambda: MODELS[0].spectrum([1, 2], [1, 2, 3]), "broadcast"),
        (lambda: fields.yule_walker([1, 1, 1]), "positive definite"),
        (lambda: fields.yule_walker([1, 0.5], 2), "that many lags"),
    ],
)
def test_bad_models(build, message):
    with pytest.raises(InputError, match=message):
        build()
