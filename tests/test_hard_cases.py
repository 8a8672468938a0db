"""Small inputs that trip other libraries. The values come from 120-digit dense conditioning."""

import datetime
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_allclose

import bourn
from bourn import Gaussian, motion


def close(got, expected):
    assert_allclose(got, expected, rtol=1e-6, atol=1e-9)


CORRELATED = bourn.LinearGaussian(
    np.eye(2), np.eye(2) / 2, np.eye(2), [[1, 0.6], [0.6, 2]], Gaussian([0, 0], [[4, 1], [1, 3]])
)


@pytest.mark.parametrize("masked", [False, True])
def test_part_of_a_row_is_missing_and_the_noise_is_correlated(masked):
    y = np.array([[1, 2], [nan, 3], [nan, nan], [2.5, nan]])
    result = CORRELATED.smooth(np.ma.array(np.nan_to_num(y), mask=np.isnan(y)) if masked else y)
    close(result.mean[:, 0], [1.2473561, 1.4978849, 1.7484137, 1.9989425])
    close(result.mean[:, 1], [1.9101636, 2.1281309, 2.1281309, 2.1281309])
    close(result.log_likelihood, -7.7322576)


def test_a_series_of_one_row():
    for result in CORRELATED.filter([[1, 2]]), CORRELATED.smooth([[1, 2]]):
        close(result.mean, [[0.6951872, 1.2032086]])
        close(np.diag(result.cov[0]), [0.7825312, 1.1996435])
        close(result.log_likelihood, -3.8077381)
    with pytest.raises(bourn.InputError, match=r"shape \(2, 3\).*\(steps, 2\)"):
        CORRELATED.smooth(np.ones((2, 3)))


def test_uneven_steps():
    times, y, start = [0, 1, 1.5, 6, 6.25], [0.1, 1.2, 1.4, 7.9, 8.0], Gaussian([0, 1], np.eye(2))
    F = [[[1, h], [0, 1]] for h in np.diff(times)]
    Q = [[[h**3 / 6, h**2 / 4], [h**2 / 4, h / 2]] for h in np.diff(times)]
    for result in (
        bourn.ContinuousLinear(motion.constant_velocity(1, 0.5), 0.25, start).smooth(
            y, times=times
        ),
        bourn.LinearGaussian(F, Q, [1, 0], 0.25, start).smooth(y),
    ):
        close(result.mean[:, 0], [0.05851553, 1.0656713, 1.5913616, 7.7549847, 8.1148380])
        close(result.cov[:, 0, 0], [0.1598935, 0.0938256, 0.1414132, 0.1262022, 0.1418899])
        close(result.log_likelihood, -6.4466552)


@pytest.mark.parametrize(("y", "R"), [([0, 1, 3, 2], [1, 1, 4, 1]), ([0, 3, 1, 2], [1, 4, 1, 1])])
def test_two_fixes_with_one_time_stamp(y, R):
    walk = bourn.ContinuousLinear(motion.random_walk(1, 1.0), 1.0, Gaussian(0, 10))
    result = walk.smooth(y, times=[0, 2, 2, 5], observation_cov=R)
    close(result.mean[:, 0], [0.3813559, 1.2203390, 1.2203390, 1.8050847])
    close(result.cov[:, 0, 0], [0.6779661, 0.5423729, 0.5423729, 0.7838983])
    close(result.log_likelihood, -7.8529359)


COPENHAGEN = zoneinfo.ZoneInfo("Europe/Copenhagen")
NIGHT = [
    datetime.datetime(2023, 10, 29, hour, 30, tzinfo=COPENHAGEN, fold=fold)
    for hour, fold in [(1, 0), (2, 0), (2, 1), (3, 0)]
]
UTC_NIGHT = pd.DatetimeIndex([moment.astimezone(datetime.UTC) for moment in NIGHT])


@pytest.mark.parametrize(
    "times",
    [
        NIGHT,
        *(UTC_NIGHT.tz_convert(COPENHAGEN).as_unit(unit) for unit in ("s", "ms", "us", "ns")),
        pd.Series(UTC_NIGHT.tz_convert(COPENHAGEN)),
        pl.Series(list(UTC_NIGHT.to_pydatetime())).dt.convert_time_zone("Europe/Copenhagen"),
        UTC_NIGHT.tz_localize(None).to_numpy().astype("datetime64[m]"),
    ],
)
def test_the_night_the_clocks_go_back(times):
    walk = bourn.ContinuousLinear(motion.random_walk(1, 1 / 3600), 1.0, Gaussian(0, 10))
    for at in None, NIGHT:
        result = walk.smooth([0, 1, 4, 5], times=times, at=at)
        close(result.mean[:, 0], [0.8071749, 1.6950673, 3.2780269, 4.1390135])
        close(result.log_likelihood, -9.6282189)


def test_exact_observations():
    model = bourn.ContinuousLinear(
        motion.constant_velocity(1, 0.1), 0.0, Gaussian([0, 1], np.eye(2))
    )
    result = model.smooth([0, 1.1, 1.9, 3.2], times=range(4))
    close(result.mean.T, [[0, 1.1, 1.9, 3.2], [1.2073434, 0.8749460, 0.9928726, 1.4535637]])
    assert (result.cov[:, 0] == 0).all()
    close(result.log_likelihood, -4.2917910)


@pytest.mark.parametrize("initial", ["diffuse", Gaussian([0, 0], 1e16 * np.eye(2))])
def test_unknown_start_and_large_coordinates(initial):
    model = bourn.ContinuousLinear(motion.constant_velocity(1, 0.001), 0.0004, initial)
    result = model.smooth(6_200_000 + np.array([0, 5.02, 9.97, 15.01]), times=range(4))
    expected = [0.0046621, 5.0011156, 9.9937823, 15.0004399]
    assert_allclose(result.mean[:, 0] - 6_200_000, expected, rtol=0, atol=1e-6)
    close(result.cov[:, 0, 0], [3.332426e-4, 1.910204e-4, 1.910204e-4, 3.332426e-4])
    close(result.mean[0, 1], 4.9983961)


def test_stationary_start_near_a_unit_root():
    model = bourn.LinearGaussian(
        [[1.998, -0.998001], [1, 0]], np.diag([1, 0]), [1, 0], 1, "stationary"
    )
    close(model.filter([nan]).cov[0, 0, 0], 250_125_125.125)
    result = model.smooth([1, 2, 1.5, 4])
    close(result.mean[:, 0], [0.9556927, 1.6366451, 2.3633559, 3.5443058])
    close(result.cov[:, 0, 0], [0.7874822, 0.4243088, 0.4243088, 0.7874822])
    close(result.log_likelihood, -18.5032402)


@pytest.mark.parametrize("F", [[[1.0]], [[1.02]], [[2, -1], [1, 0]], [[0.6, -0.8], [0.8, 0.6]]])
def test_no_stationary_start_at_or_past_a_unit_root(F):
    with pytest.raises(bourn.InputError, match=r"no stationary law exists.*diffuse"):
        bourn.LinearGaussian(F, np.eye(len(F)), np.eye(len(F)), np.eye(len(F)), "stationary")


class TestATripThatEndsWhereItBegan:
    KNOWN = np.zeros((2, 2))
    MODEL = bourn.ContinuousLinear(motion.constant_velocity(1, 1.0), 1.0, Gaussian([0, 2], KNOWN))
    CM = bourn.CM.induced(
        MODEL, times=range(11), endpoints=Gaussian([0, 2, 0, 0], np.zeros((4, 4)))
    )

    @pytest.mark.parametrize("meaning", ["marginal", "joint", "pseudo"])
    @pytest.mark.parametrize(
        ("fix", "mean", "variance"),
        [
            (nan, [2.56, 2.88, 0.64], [1.3653333, 4.608, 1.3653333]),
            (5, [3.3221113, 4.6219686, 1.1883975], [0.6406087, 0.8216833, 0.9900777]),
        ],
    )
    def test_path(self, meaning, fix, mean, variance):
        bridge = bourn.Bridge(self.MODEL, [Gaussian([0, 0], self.KNOWN)], [10], meaning)
        result = bridge.smooth([nan, fix], times=[0, 4], at=[2, 4, 8])
        close(result.mean[:, 0], mean)
        close(result.cov[:, 0, 0], variance)
        result = self.CM.smooth([nan, nan, nan, nan, fix])
        close(result.mean[[2, 4, 8], 0], mean)
        close(result.cov[[2, 4, 8], 0, 0], variance)

    def test_every_sampled_path_hits_both_ends(self):
        paths = self.CM.simulate(series=2000, rng=0).states
        assert_allclose(
            paths[:, [0, -1]], np.broadcast_to([[0, 2], [0, 0]], (2000, 2, 2)), atol=1e-12
        )
        assert_allclose(paths[:, 4, 0].var(), 4.608, rtol=0.1)

    @pytest.mark.parametrize("meaning", ["marginal", "joint", "pseudo"])
    def test_two_possible_ends(self, meaning):
        ends = [Gaussian([0, 0], self.KNOWN), Gaussian([20, 0], self.KNOWN)]
        result = bourn.Bridge(self.MODEL, ends, [10], meaning).filter([nan, 5], times=[0, 4])
        close(result.destination_probability[:, 0], [0.5, 0.8528949])
