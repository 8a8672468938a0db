"""Diagnostics, frames and plots."""

import datetime

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from kinds import case, model
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import bourn

matplotlib.use("agg")
NILE = sm.datasets.nile.load_pandas().data["volume"].to_numpy()
LEVEL = bourn.LinearGaussian(1, 1469.0, 1, 15099.0)
WALK = bourn.ContinuousLinear(bourn.motion.random_walk(1), 1)
HOURS = pd.date_range("2026-10-25", periods=5, freq="h", tz="Europe/Copenhagen", name="when")
Y = np.array([1.0, 2.0, np.nan, 4.0, 3.0])


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_innovations_and_whiteness_equal_statsmodels():
    peer = sm.tsa.UnobservedComponents(NILE, "local level", use_exact_diffuse=True)
    theirs, ours = peer.filter([15099.0, 1469.0]), LEVEL.diagnose(NILE)
    assert np.isnan(ours.innovations[0, 0])
    assert_allclose(ours.innovations[1:, 0], theirs.standardized_forecasts_error[0, 1:])
    statistic, p_value = theirs.test_serial_correlation("ljungbox", lags=10)[0, :, -1]
    assert_allclose(ours.whiteness(), [statistic, 10, p_value])
    assert "whiteness p = 0.2" in str(ours)


def test_a_right_model_passes_at_the_stated_rates_and_a_wrong_one_fails():
    right = model(**case("ordinary", 0)[0])
    drawn = right.simulate(60, rng=0, series=400)
    y = np.where(np.random.default_rng(0).random((400, 60, 2)) < 0.2, np.nan, drawn.observations)
    found, nees = right.diagnose(y), right.filter(y).nees(drawn.states)
    for test in found.nis(), nees, right.smooth(y).nees(drawn.states):
        assert_allclose([test.inside, test.ratio], [0.95, 1], atol=0.02)
        assert test.averaged().inside > 0.85
    assert_array_equal(found.nis().dof, np.isfinite(y).sum(axis=2))
    assert_allclose(nees.averaged().high, stats.chi2.ppf(0.975, 3 * 400) / 400)
    for name in "size", "whiteness":
        p_values = [getattr(found[i], name)().p_value for i in range(400)]
        assert 0.02 < np.mean(np.array(p_values) < 0.05) < 0.09
    wrong = right.replace(transition=right.transition / 2).diagnose(y)
    assert max(wrong.size().p_value, wrong.whiteness().p_value) < 1e-6


def test_nees_leaves_out_what_is_unknown_or_known_exactly():
    line = bourn.LinearGaussian([[1, 1], [0, 1]], np.eye(2), [1, 0], 0)
    found = line.filter([1.0, 3.0]).nees([[1, 9], [3, 4]])
    assert_array_equal(found.dof, [0, 1])
    assert_allclose(found.values, [np.nan, 2**2 / 2])


def test_a_pandas_index_is_kept_and_continued():
    series = pd.Series(Y, HOURS)
    frame, law = LEVEL.smooth(series).to_frame(["level"], level=0.95), LEVEL.smooth(Y)
    pd.testing.assert_index_equal(frame.index, HOURS)
    assert list(frame) == ["level", "level_sd", "level_low", "level_high"]
    assert_allclose(frame["level_high"], law.mean[:, 0] + 1.959964 * law.cov[:, 0, 0] ** 0.5)
    for result in LEVEL.most_likely(series), LEVEL.diagnose(series), WALK.filter(series):
        pd.testing.assert_index_equal(result.to_frame().index, HOURS)
    assert_allclose(WALK.smooth(series).mean, WALK.smooth(Y, np.arange(5) * 3600).mean)
    later = WALK.forecast(series, at=[datetime.datetime(2026, 10, 26, tzinfo=datetime.UTC)])
    assert str(later.to_frame().index[0]) == "2026-10-26 01:00:00+01:00"


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2026-10-25", periods=7, freq="h", tz="Europe/Copenhagen"),
        pd.DatetimeIndex(pd.date_range("2026-01-31", periods=7, freq="ME").tolist()),
        pd.period_range("2025Q3", periods=7, freq="Q"),
        pd.Index(np.arange(1871, 1885, 2), name="year"),
        pd.RangeIndex(7),
    ],
)
def test_a_forecast_continues_the_index(index):
    found = LEVEL.forecast(pd.Series(Y, index[:5]), 2).to_frame().index
    assert (list(found), found.dtype) == (list(index[5:]), index.dtype)


def test_a_polars_time_column_is_kept_and_continued():
    when = pl.Series("when", HOURS.to_pydatetime().tolist())
    table = pl.DataFrame({"when": when, "depth": Y})
    for result in LEVEL.smooth(table), WALK.smooth(table), WALK.filter(table["depth"], when):
        assert result.to_frame()["when"].equals(when, check_dtypes=True)
    assert LEVEL.forecast(table).to_frame()["when"][0] == when[-1] + datetime.timedelta(hours=1)


def test_batches_and_plain_arrays():
    times = np.arange(5.0)
    result = WALK.smooth(Y, times)
    times += 100
    assert result.to_frame()["time"].to_list() == [0, 1, 2, 3, 4]
    assert LEVEL.forecast(Y, 2).to_frame()["step"].to_list() == [5, 6]
    both = WALK.smooth(bourn.Batch([pd.Series(Y, HOURS), pd.Series(Y[3:], HOURS[3:])]))
    assert both.to_frame()["series"].tolist() == [0] * 5 + [1] * 2
    assert list(both[1].to_frame().index) == list(HOURS[3:])
    drawn = WALK.replace(initial=bourn.Gaussian(0, 1)).simulate([0, 2], series=2).to_frame()
    assert drawn.columns == ["series", "time", "x0", "y0"]
    assert drawn["time"].to_list() == [0, 2, 0, 2]


def test_the_band_and_the_ellipses_hold_their_level():
    law = LEVEL.smooth(pd.Series(Y, HOURS))
    ax = law.plot(observations=Y)
    frame, (band,) = law.to_frame(), ax.collections
    heights = band.get_paths()[0].vertices[:, 1]
    assert_allclose([heights.min(), heights.max()], [frame["x0_low"].min(), frame["x0_high"].max()])
    assert ax.get_xlabel() == "when, UTC"

    start = bourn.Gaussian([1, 2], [[4, 1.5], [1.5, 1]])
    still = bourn.LinearGaussian(np.eye(2), np.eye(2), [1, 0], 1, start).smooth([np.nan])
    (ellipse,) = still.plot_path(level=0.8).patches
    angles = np.linspace(0, 6, 7)
    rim = (
        ellipse.get_patch_transform().transform(np.c_[np.cos(angles), np.sin(angles)]) - start.mean
    )
    assert_allclose((rim @ np.linalg.inv(start.cov) * rim).sum(axis=1), stats.chi2.ppf(0.8, 2))


def test_observations_are_drawn_at_their_own_times():
    series = pd.Series(Y, HOURS)
    for result in LEVEL.forecast(series, 5), WALK.smooth(series, at=HOURS[:2]):
        assert_array_equal(
            result.plot(observations=series).lines[-1].get_xdata(), HOURS.tz_convert(None)
        )
    assert_array_equal(LEVEL.forecast(Y, 5).plot(observations=Y).lines[-1].get_xdata(), range(5))
    with pytest.raises(bourn.InputError, match="give it a time index"):
        WALK.smooth(Y, range(5), at=[0.5]).plot(observations=Y)


def test_every_result_draws_and_names_stay_text():
    plane = bourn.ContinuousLinear(bourn.motion.constant_velocity(1), 1)
    times, names = np.arange(5), ["cost in $ or $^", "_speed"]
    for axes, panels in (
        (plane.filter(Y, times).plot(names=names), 2),
        (plane.filter(Y, times).plot(names=names, ax=pyplot.figure().gca()), 1),
        (plane.filter(Y, times).plot_path(names=names), 1),
        (plane.forecast(Y, times, at=[6, 7]).plot(), 1),
        (plane.most_likely(bourn.Batch([Y, Y[:2]]), [times, times[:2]]).plot(0), 1),
        (plane.diagnose(Y, times).plot(), 1),
    ):
        assert np.size(axes) == panels
        np.ravel(axes)[0].figure.canvas.draw()
    with pytest.raises(bourn.InputError, match="numbers from 0 to 1"):
        plane.filter(Y, times).plot(2)
