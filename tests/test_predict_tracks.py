"""bourn.tracks.predict, on tracks whose future is known."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pyproj import Geod

import bourn
from bourn.tracks import predict, simulate
from bourn.tracks.movement import radius_90

GLOBE = Geod(ellps="WGS84")
COMPASS = {
    "name": list("ENWS"),
    "x": [6000, 0, -6000, 0],
    "y": [0, 6000, 0, -6000],
    "radius_m": [50] * 4,
}


def eastbound(until=600, waiting=0):
    t = np.arange(-waiting, until + 1, 10.0)
    noise = np.random.default_rng(0).normal(0, 3, (2, len(t)))
    return pl.DataFrame({"time": t, "x": 5 * np.maximum(t, 0) + noise[0], "y": noise[1]})


@pytest.mark.parametrize("waiting", [0, 7200])
def test_a_straight_run(waiting):
    row = predict(eastbound(waiting=waiting), COMPASS, ahead="2min").row(0, named=True)
    assert (row["status"], row["destination"], row["time"]) == ("ok", "E", 600)
    assert row["probability"] > 0.95
    assert row["eta_low"] < 1200 < row["eta_high"]
    assert abs(row["eta"] - 1200) < 60
    assert np.hypot(row["ahead_x"] - 3600, row["ahead_y"]) < min(row["ahead_radius_m"], 40)


def test_earlier_legs_of_a_long_log_do_not_count():
    t = np.arange(0, 10 * 2400 + 601, 20.0)  # ten round trips between W and E, then halfway again
    x = 6000 - 12000 * abs(1 - t % 2400 / 1200)
    row = predict({"time": t, "x": x, "y": 0 * t}, COMPASS).row(0, named=True)
    assert row["destination"] == "E"
    assert abs(row["eta"] - t[-1] - 600) < 200


@pytest.mark.parametrize(
    ("speed", "every", "noise"), [(1.3, 0.5, 0.2), (8, 60, 10), (240, 300, 200)]
)
def test_simulated_fleets_of_any_scale(speed, every, noise):
    whole, ports = simulate(100, speed=speed, every=every, noise=noise, complete=True)
    seen = whole.filter(pl.int_range(pl.len()).over("track") < 0.6 * pl.len().over("track"))
    truth = whole.group_by("track", maintain_order=True).last()
    summary, each = predict(seen, ports, probabilities=True)
    assert (summary["destination"] == truth["destination"]).mean() > 0.85
    assert (
        (summary["eta_low"] < truth["time"]) & (truth["time"] < summary["eta_high"])
    ).mean() > 0.8
    assert each.columns == "track destination probability eta eta_low eta_high".split()
    assert_allclose(each["probability"].to_numpy().reshape(100, 5).sum(axis=1), 1)
    assert ((each["eta_low"] < each["eta"]) & (each["eta"] < each["eta_high"])).all()


def test_a_free_forecast_follows_the_geodesic_over_the_pole():
    t = np.arange(31) * 60.0
    starts = (np.full(32, value) for value in (10.0, 80.0, 1.0))
    lon, lat, _ = GLOBE.fwd(*starts, 250 * np.r_[t, t[-1] + 7200])
    result = predict({"time": t, "lat": lat[:-1], "lon": lon[:-1]}, ahead="2h")
    assert result.columns == "track time status ahead_lat ahead_lon ahead_radius_m".split()
    assert GLOBE.inv(lon[-1], lat[-1], result["ahead_lon"][0], result["ahead_lat"][0])[2] < 10


def test_a_free_forecasts_radius_holds_nine_in_ten():
    moving = bourn.motion.integrated_ornstein_uhlenbeck(2, 0.1, timescale=300)
    model = bourn.ContinuousLinear(
        moving, 25 * np.eye(2), bourn.Gaussian(np.zeros(4), 15 * np.eye(4))
    )
    t = np.r_[np.arange(30) * 20.0, 780]
    fixes = model.simulate(t, rng=0, series=1000).observations
    x, y = fixes[:, :-1].reshape(-1, 2).T
    result = predict(
        {"id": np.arange(1000).repeat(30), "time": np.tile(t[:-1], 1000), "x": x, "y": y}, ahead=200
    )
    miss = np.hypot(*(result["ahead_x", "ahead_y"].to_numpy() - fixes[:, -1]).T)
    assert 0.87 < np.mean(miss < result["ahead_radius_m"].to_numpy()) < 0.93


@pytest.mark.parametrize("ratio", [1, 0.7, 0.5, 0.3, 0.1, 0])
def test_the_radius_of_an_ellipse(ratio):
    points = np.random.default_rng(0).normal(size=(400_000, 2)) * [1, ratio]
    assert_allclose(
        radius_90(np.diag([1, ratio**2]), 0), np.quantile(np.hypot(*points.T), 0.9), 0.02
    )


def test_every_track_gets_a_row_and_a_status():
    others = {
        "track": ["one", "none", "still", "still", "still", "ok"],
        "time": [0.0, 0, 0, 60, 120, 700],
        "x": [9.0, None, 1, -1, 0, None],
        "y": [9.0, None, 0, 1, 0, None],
    }
    table = pl.concat(
        [eastbound().with_columns(track=pl.lit("ok")), pl.DataFrame(others)], how="diagonal"
    )
    summary, each = predict(table, COMPASS | {"prior": [2, 5, 3, 0]}, ahead=60, probabilities=True)
    assert summary["status"].to_list() == ["ok", "single fix", "no position", "stationary"]
    assert summary["time"].to_list() == [600, 0, 0, 120]
    assert summary.drop_nulls()["track"].to_list() == ["ok", "one", "still"]
    assert_allclose(each["probability"][4:], [0.2, 0.5, 0.3, 0] * 3)


def test_the_prior_multiplies_the_odds():
    def odds(**columns):
        chance = predict(eastbound(100), COMPASS | columns, probabilities=True)[1]["probability"]
        return chance[1] / chance[0]

    assert_allclose(odds(prior=[1, 7, 1, 1]), 7 * odds())


def test_a_wild_last_fix_changes_nothing():
    track = eastbound()
    track[-1, "y"] = 9000
    row = predict(track, COMPASS).row(0, named=True)
    assert row["destination"] == "E"
    assert abs(row["eta"] - 1200) < 60


def test_there_must_be_something_to_predict():
    with pytest.raises(bourn.InputError, match=r"--destinations.*--ahead"):
        predict(eastbound())


@pytest.mark.parametrize("pattern", [[0, 1], [0, 0, 1, 0, 1, 1]])
@pytest.mark.parametrize("count", [8, 50])
def test_two_vessels_with_one_id_do_not_spoil_the_others(count, pattern):
    tracks, ports = simulate(count)
    shared = tracks.head(18).with_columns(
        track=pl.lit("two"), lat=pl.col("lat") + 5 * np.resize(pattern, 18)
    )
    alone, beside = (predict(t, ports, ahead=300) for t in (tracks, pl.concat([tracks, shared])))
    assert beside["destination"][:-1].to_list() == alone["destination"].to_list()
    assert_allclose(beside["ahead_radius_m"][:-1], alone["ahead_radius_m"], rtol=0.1)


def test_distant_candidates_do_not_blur_the_near_ones():
    places = {"name": list("EWabc"), "x": [6000, -6000, 5e6, 0, -5e6], "y": [0, 0, 5e6, 5e6, 0]}
    row = predict(eastbound(), places).row(0, named=True)
    assert (row["destination"], round(row["probability"], 2)) == ("E", 1)
    assert abs(row["eta"] - 1200) < 60


def test_a_track_at_rest_names_the_nearest_candidate_with_an_honest_interval():
    row = predict({"time": [0], "x": [0], "y": [5900]}, COMPASS).row(0, named=True)
    assert (row["destination"], row["probability"]) == ("N", pytest.approx(0.25))
    row = predict({"time": [0], "x": [0], "y": [0]}, {"name": ["a"], "x": [100], "y": [0]})
    assert row["eta_high"][0] > 3 * row["eta_low"][0] > 100
