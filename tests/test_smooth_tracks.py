"""bourn.tracks.smooth, on tracks whose truth is known."""

import datetime
import logging
import re

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from pyproj import Geod

import bourn
from bourn.tracks import geodesy, smooth

GLOBE = Geod(ellps="WGS84")


def planar(times, points, track="a"):
    return pl.DataFrame({"track": track, "time": times, "x": points[:, 0], "y": points[:, 1]})


def fleet(moving, noise, step, speed, seed, tracks=40, length=300):
    """A table of noisy fixes, and the true positions."""
    rng = np.random.default_rng(seed)
    start = bourn.Gaussian(np.zeros(4), np.diag([0, 0, 1, 1]) * speed**2 / 2)
    times = (step * rng.uniform(0.5, 1.5, (tracks, length))).cumsum(axis=1)
    drawn = bourn.ContinuousLinear(moving, noise**2 * np.eye(2), start).simulate(times, rng=rng)
    table = planar(
        times.ravel(), drawn.observations.reshape(-1, 2), np.arange(tracks).repeat(length)
    )
    return table, drawn.states[..., :2].reshape(-1, 2)


def misses(result, truth):
    return np.hypot(*(result["x", "y"].to_numpy() - truth).T)


TRAFFIC = {  # speed, timescale, noise, step
    "walkers": (1.3, 8, 0.15, 0.1),
    "ferries": (8, 400, 10, 30),
    "jets": (240, 2000, 300, 20),
}


@pytest.mark.parametrize("share_wild", [0, 0.05])
@pytest.mark.parametrize("kind", TRAFFIC)
def test_any_traffic_works_with_no_options(kind, share_wild, caplog):
    speed, timescale, noise, step = TRAFFIC[kind]
    intensity, rng = speed**2 / timescale, np.random.default_rng(1)
    moving = bourn.motion.integrated_ornstein_uhlenbeck(2, intensity, timescale=timescale)
    table, truth = fleet(moving, noise, step, speed, seed=0)
    wild, angle = rng.random(len(table)) < share_wild, rng.uniform(0, 7, len(table))
    size = wild * (noise + speed * step / 5) * 10 ** rng.uniform(1.3, 3, len(table))
    table = table.with_columns(
        x=table["x"] + size * np.cos(angle), y=table["y"] + size * np.sin(angle)
    )
    with caplog.at_level(logging.INFO, "bourn"):
        bourn.tracks.predict(table, ahead=step)
    result = smooth(table)
    found = re.search(r"ou --noise (\S+) --intensity (\S+) --timescale (\S+)s", caplog.text)
    assert_allclose(
        np.log([float(v) for v in found.groups()]), np.log([noise, intensity, timescale]), atol=0.3
    )
    assert (result["outlier"].to_numpy() != wild).sum() <= 6
    known = bourn.ContinuousLinear(moving, noise**2 * np.eye(2))
    good = np.where(wild[:, None], np.nan, table["x", "y"].to_numpy()).reshape(40, -1, 2)
    best = known.smooth(good, table["time"].to_numpy().reshape(40, -1)).mean[..., :2]
    assert misses(result, truth).mean() < 1.06 * np.hypot(*(best.reshape(-1, 2) - truth).T).mean()
    fresh = truth + rng.normal(0, noise, truth.shape)
    assert 0.87 < np.mean(misses(result, fresh) < result["radius_m"].to_numpy()) < 0.93


@pytest.mark.parametrize("angle", [90, 180])
@pytest.mark.parametrize("after", [4, 100])
def test_a_sharp_turn_is_followed_and_not_flagged(angle, after):
    t, turned = (
        np.arange(100.0 + after),
        np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))]),
    )
    truth = 50 * (np.outer(np.minimum(t, 99), [1, 0]) + np.outer(np.maximum(t - 99, 0), turned))
    fixes = truth + np.random.default_rng(0).normal(0, 2, truth.shape)
    fixes[40] += 900
    result = smooth(planar(t * 10, fixes))
    assert result["outlier"].arg_true().to_list() == [40]
    assert misses(result, truth).max() < 8


def test_one_vessel_under_way_among_many_moored_is_not_taken_for_noise():
    rng, t = np.random.default_rng(0), np.arange(60) * 60.0
    tracks = [planar(t, rng.normal(0, 2, (60, 2)), f"moored {k}") for k in range(200)]
    phase = np.clip(t - 600, 0, 1800) / 1800 * 2 * np.pi  # out from its berth, round, and back
    truth = 2000 * np.column_stack([np.sin(phase), 1 - np.cos(phase)])
    result = smooth(pl.concat([*tracks, planar(t, truth + rng.normal(0, 2, (60, 2)))])).tail(60)
    assert not result["outlier"].any()
    assert misses(result, truth).max() < 10


def test_short_legs_are_geodesics_too():
    rng = np.random.default_rng(0)
    lon, lat, bearing, length = rng.uniform([-180, -90, 0, 0], [180, 90, 360, 4], (20_000, 4)).T
    *end, arriving = GLOBE.fwd(lon, lat, bearing, 10**length, return_back_azimuth=False)
    *found, turned = geodesy.travel(lon, lat, bearing, 10**length)
    assert (GLOBE.inv(*end, *found)[2] < 3e-8 * 10**length).all()
    leaving, again, distance = geodesy.legs(lon, lat, *end)
    assert_allclose(distance, 10**length, 3e-8)
    for ours, right in (leaving, bearing), (again, arriving), (turned, arriving):
        assert abs((ours - right + 180) % 360 - 180).max() < 1e-5


def test_across_the_antimeridian():
    result = smooth({"time": [0, 3600], "lat": [52, 52], "lon": [179.9, -179.7]}, every="30min")
    middle = result.row(1, named=True)
    assert GLOBE.inv(middle["lon"], middle["lat"], -179.9, 52.00017)[2] < 50
    assert_allclose([middle["speed"], middle["course"]], [7.631, 90], rtol=0.005)
    assert_allclose(result["lon"], [179.9, -179.9, -179.7], atol=1e-3)


@pytest.mark.parametrize(
    ("lon", "lat", "bearing"), [(-73.8, 40.6, -27), (10, 60, 0), (10, 60, 0.01), (150, -30, 130)]
)
@pytest.mark.parametrize("seen", [np.r_[0, 200], np.r_[0:40, 130:201], np.r_[0:201]])
def test_a_geodesic_comes_back_whatever_it_crosses(lon, lat, bearing, seen):
    t = np.arange(201) * 200.0
    starts = (np.full(201, float(value)) for value in (lon, lat, bearing))
    lon, lat, course = GLOBE.fwd(*starts, 250 * t, return_back_azimuth=False)
    result = smooth({"time": t[seen], "lat": lat[seen], "lon": lon[seen]}, every=200, max_gap="1d")
    # Two fixes cannot show that the speed was steady, so the guessed model bends it a little.
    metres, share = (50, 1e-4) if len(seen) > 2 else (5000, 2e-3)
    assert GLOBE.inv(lon, lat, result["lon"].to_numpy(), result["lat"].to_numpy())[2].max() < metres
    assert_allclose(result["speed"], 250, rtol=share)
    assert abs((result["course"].to_numpy() - course + 180) % 360 - 180)[lat < 89].max() < 0.1
    assert result["interpolated"].not_().arg_true().to_list() == seen.tolist()


def test_a_fix_on_the_far_side_of_the_world_leaves_no_trace():
    table, _ = bourn.tracks.simulate(3, outliers=0, complete=True)
    wild = pl.int_range(pl.len()).is_in([0, 20])

    def smoothed(lat, lon):
        return smooth(
            table.with_columns(
                lat=pl.when(wild).then(lat).otherwise("lat"),
                lon=pl.when(wild).then(lon).otherwise("lon"),
            )
        )

    spoilt, without = smoothed(-20.0, 120.0), smoothed(None, None)
    assert (
        spoilt["outlier"].arg_true().to_list()
        == without["interpolated"].arg_true().to_list()
        == [0, 20]
    )
    assert_allclose(
        spoilt["lat", "lon"].to_numpy(), without["lat", "lon"].to_numpy(), rtol=0, atol=1e-5
    )


def test_every_track_gets_its_rows():
    table = {
        "track": ["007", "one", "007", "none", "twice", "twice", "007"],
        "time": [20, 5, 0, 1, 7, 7, 10],
        "x": [200, 5, 0, None, 1, 3, None],
        "y": [0, 6, 0, None, 0, 0, 0],
    }
    result = smooth(table, noise=1)
    assert (
        result.columns
        == "track time x y speed course radius_m outlier interpolated segment".split()
    )
    assert result["track"].to_list() == ["007"] * 3 + ["one", "none", "twice", "twice"]
    assert_allclose(result["x"].to_numpy(), [0, 100, 200, 5, np.nan, 2, 2], atol=0.1)
    assert_allclose(result["speed"].to_numpy(), [10] * 3 + [np.nan] * 4, atol=0.1)
    assert result["interpolated"].arg_true().to_list() == [1, 4]
    assert smooth(table, every=10)["track"].to_list() == ["007"] * 3 + ["one", "none", "twice"]


def test_tracks_that_never_move():
    result = smooth({"time": range(50), "lat": [90.0] * 50, "lon": [3.0] * 50})
    assert_allclose(result["lat", "speed"].to_numpy(), [[90, 0]] * 50, atol=1e-9)


def test_the_clocks_going_back_add_no_time():
    stamps = ["01:30+02:00", "02:30+02:00", "02:30+01:00", "03:30+01:00"]
    table = {"time": [f"2023-10-29T{s}" for s in stamps], "x": np.arange(4) * 3600, "y": [0] * 4}
    result = smooth(table)
    first = datetime.datetime(2023, 10, 28, 23, 30, tzinfo=datetime.UTC)
    assert result["time"].to_list() == [first + datetime.timedelta(hours=h) for h in range(4)]
    assert_allclose(result["speed"], 1, rtol=1e-3)


def test_options_replace_estimates(caplog):
    table, _ = bourn.tracks.simulate(2)
    with caplog.at_level(logging.INFO, "bourn"):
        smooth(table, noise=33, timescale="2min")
        smooth(table, motion="constant-velocity", intensity=0.5)
    assert re.search(r"noise 33 m, intensity \S+ timescale 120 s", caplog.text)
    assert re.search(r"intensity 0.5, timescale inf s", caplog.text)


def test_too_many_rows_are_refused_at_once():
    with pytest.raises(bourn.InputError, match="31,536,000,001 rows"):
        smooth({"time": [0, 365 * 86400], "x": [0, 1], "y": [0, 1]}, every="1ms")


def test_an_hour_of_real_ais(shared_data):
    source = shared_data / "raw" / "ais-noaa-new-york-2020.csv"
    result, given = smooth(source), pl.read_csv(source, infer_schema=False)
    assert (result.height, result["track"].n_unique()) == (8689, 295)
    assert result["outlier"].mean() < 0.01
    fixes = given.select(
        track="MMSI",
        time=pl.col("BaseDateTime").str.to_datetime(time_zone="UTC"),
        reported=pl.col("SOG").cast(float) * 0.5144,
    )
    moving = result.join(fixes, on=["track", "time"]).filter(pl.col("reported") > 2)
    assert (moving["speed"] - moving["reported"]).abs().median() < 0.3


def test_a_fix_that_is_sent_twice_counts_once():
    table, _ = bourn.tracks.simulate(3, outliers=0.05)
    once, twice = smooth(table), smooth(pl.concat([table, table]))
    assert once["outlier"].any()
    for copy in twice[::2], twice[1::2]:
        assert_frame_equal(copy, once, rel_tol=1e-6)


def test_frozen_positions_do_not_make_the_noise_zero():
    table, _ = fleet(bourn.motion.constant_velocity(2, 0.01), 10, 10, 5, seed=0, tracks=2)
    frozen = planar(np.arange(3000.0) * 10, np.zeros((3000, 2)), 2).cast({"track": pl.Int64})
    assert smooth(pl.concat([table, frozen])).head(600)["radius_m"].min() > 20


@pytest.mark.parametrize(("length", "wild"), [(5, 2), (7, 0), (7, 6), (500, 77)])
def test_one_wild_fix_does_not_inflate_the_noise(length, wild):
    t = np.arange(length) * 60.0
    truth = np.outer(t, [5, 2])
    fixes = truth + np.random.default_rng(0).normal(0, 5, truth.shape)
    fixes[wild] += 5000 if length < 10 else 300
    result = smooth(planar(t, fixes))
    assert result["outlier"].arg_true().to_list() == [wild]
    assert result.filter(~pl.col("outlier"))["radius_m"].max() < 25


def test_steps_land_on_fixes_at_fractional_unix_times():
    k = np.arange(100)
    result = smooth({"time": 1_700_000_000.1 + 0.1 * k, "x": k, "y": 0 * k}, every="0.1s")
    assert result["interpolated"].to_list() == [False] * 100
