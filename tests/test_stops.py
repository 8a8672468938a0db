"""Stops, trips and discovered destinations, against simulated logs whose truth is known."""

import itertools
import logging
import re
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pyproj import Geod
from scipy.signal import lfilter

import bourn
from bourn.tracks import stops, trips
from bourn.tracks.discovery import discover
from bourn.tracks.reading import read_destinations, read_tracks

SITES = np.array([[0.0, 0.0], [1.0, 0.1], [0.8, 0.9], [0.1, 0.7]])
VISITS = [0, 1, 2, 0, 0, 3, 1, 0]  # one trip is a round trip
GEOD = Geod(ellps="WGS84")


class World(NamedTuple):
    size: float
    speed: float
    every: float
    noise: float
    stay: float  # the shortest; the longest is three times that
    light: float = 0.0  # the longest pause on the way
    memory: float = 0.0  # the correlation of one fix's noise with the next's
    silent: bool = False  # while stopped
    centre: tuple[float, float] | None = None


WORLDS = {
    "ships": World(15e3, 8, 60, 10, 900, centre=(-74, 40.6)),
    "buses": World(6e3, 10, 10, 8, 400, light=90, centre=(-97.7, 30.3)),
    "aircraft": World(1500e3, 230, 60, 100, 3600, silent=True, centre=(-100, 38)),
    "animals": World(20e3, 6, 120, 25, 7200, centre=(-7, 41)),
    "hall": World(20, 1.3, 0.1, 0.25, 15),
    "drifting hall": World(20, 1.3, 0.1, 0.25, 15, memory=0.9),
    "antimeridian": World(15e3, 8, 30, 10, 900, centre=(180, -17)),
    "pole": World(15e3, 8, 30, 10, 900, centre=(0, 90)),
}


def coordinates(world, points):
    x, y = points.T
    if world.centre is None:
        return {"x": x, "y": y}
    start = (np.full(len(x), float(value)) for value in world.centre)
    lon, lat, _ = GEOD.fwd(*start, np.degrees(np.arctan2(x, y)), np.hypot(x, y))
    return {"lat": lat, "lon": lon}


def timetable(world, rng):
    """Knots (time, x, y), the start and end of each stop, and the length of each trip."""
    knots, stays, lengths = [np.r_[0.0, SITES[VISITS[0]] * world.size]], [], []

    def wait(seconds):
        knots.append(knots[-1] + [seconds, 0, 0])
        return knots[-2][0], knots[-1][0]

    stays.append(wait(world.stay * rng.uniform(1, 3)))
    for a, b in itertools.pairwise(SITES[VISITS]):
        bends = (
            [[0.5, 0.1], [0.4, 0.5]] if (a == b).all() else [(a + b) / 2 + rng.normal(0, 0.05, 2)]
        )
        lengths.append(0.0)
        for k, point in enumerate(np.array([*bends, b]) * world.size):
            if k and world.light:
                wait(world.light * rng.uniform(0.2, 1))
            step = np.hypot(*(point - knots[-1][1:]))
            knots.append(np.r_[knots[-1][0] + step / world.speed, point])
            lengths[-1] += step
        stays.append(wait(world.stay * rng.uniform(1, 3)))
    return np.array(knots), stays, lengths


def simulate(world, count=4, wild=0.01, seed=0):
    rng, frames, stays, lengths = np.random.default_rng(seed), [], [], []
    for track in range(count):
        knots, own, far = timetable(world, rng)
        times = np.arange(0, knots[-1, 0], world.every)
        if world.silent:
            for start, end in own[1:-1]:
                times = times[(times < start) | (times > end)]
        points = np.column_stack([np.interp(times, knots[:, 0], knots[:, k]) for k in (1, 2)])
        white = rng.normal(0, world.noise * np.sqrt(1 - world.memory**2), points.shape)
        points += lfilter([1], [1, -world.memory], white, axis=0)
        points += (rng.random((len(times), 1)) < wild) * rng.normal(0, world.size / 2, points.shape)
        frames.append(pl.DataFrame({"track": track, "time": times, **coordinates(world, points)}))
        stays, lengths = stays + own, lengths + far
    return pl.concat(frames), np.array(stays), np.array(lengths)


def ports(world, **more):
    return pl.DataFrame({"name": list("ABCD"), **coordinates(world, SITES * world.size), **more})


def line(*knots, every=10.0):
    """A track without noise along the x axis, through (time, x)."""
    when, where = np.array(knots, float).T
    times = np.arange(0, when[-1] + every, every)
    return pl.DataFrame({"time": times, "x": np.interp(times, when, where), "y": 0.0})


@pytest.mark.parametrize("name", WORLDS)
def test_stops_and_trips_are_found_at_any_scale(name):
    world = WORLDS[name]
    log, stays, lengths = simulate(world)
    found, legs = stops(log), trips(log)
    names = [f"place-{site + 1}" for site in VISITS]
    assert found["place"].to_list() == names * 4
    slack = 3 * world.every + (0.03 * world.size + 6 * world.noise) / world.speed
    assert_allclose(found.select("start", "end").to_numpy(), stays, atol=slack)
    assert legs["trip"].to_list() == list(range(7)) * 4
    assert legs.select("origin", "destination").rows() == list(itertools.pairwise(names)) * 4
    assert_allclose(legs["distance_m"], lengths, rtol=0.2)
    assert_allclose(legs["distance_m"].sum(), lengths.sum(), rtol=0.07)


@pytest.mark.parametrize("name", ["ships", "hall", "antimeridian", "pole"])
def test_a_stop_is_where_it_was(name):
    world = WORLDS[name]
    found = stops(simulate(world, count=1)[0])
    truth = coordinates(world, SITES[VISITS] * world.size)
    if world.centre is None:
        miss = np.hypot(found["x"] - truth["x"], found["y"] - truth["y"])
    else:
        miss = GEOD.inv(*found.select("lon", "lat").to_numpy().T, truth["lon"], truth["lat"])[2]
    assert miss.max() < world.noise
    assert_allclose(found["radius_m"].median(), 2.15 * world.noise, rtol=0.25)


def test_the_logged_options_give_the_same_answer(caplog):
    log = simulate(WORLDS["buses"])[0]
    with caplog.at_level(logging.INFO, "bourn"):
        chosen = stops(log)
    radius, dwell = re.search(r"--radius (\S+) --dwell (\S+)", caplog.text).groups()
    assert stops(log, radius=float(radius), dwell=dwell).equals(chosen)
    assert stops(log, dwell="30s").height > chosen.height


def test_destinations_name_the_stops_within_them():
    world = WORLDS["ships"]
    known = (
        ports(world, radius_m=[100.0, None, 1.0, 1.0])
        .head(2)
        .with_columns(name=pl.Series(["place-1", "B"]))
    )
    names = stops(simulate(world, count=1)[0], destinations=known)["place"].to_list()
    assert names == [["place-1", "B", "place-2", "place-3"][site] for site in VISITS]


def test_a_log_may_begin_and_end_under_way():
    legs = trips(line((0, 0), (500, 5000), (1500, 5000), (2000, 0)))
    assert legs.select("origin", "destination").rows() == [(None, "place-1"), ("place-1", None)]
    assert legs.select("duration_s", "distance_m").rows() == [(500, 5000)] * 2


def test_a_silence_that_ends_far_away_is_in_no_trip():
    log = line((0, 0), (500, 0), (6500, 60e3), (7500, 60e3))
    log = log.filter(~pl.col("time").is_between(2000, 5000, closed="none"))
    assert trips(log, dwell=300, radius=50).select(
        "origin", "destination", "start", "end"
    ).rows() == [
        ("place-1", None, 500, 2000),
        (None, "place-2", 5000, 6500),
    ]


@pytest.mark.parametrize("burst", [1, 3, 8])
def test_wild_fixes_do_not_split_a_stop(burst):
    log = line((0, 0), (500, 5000), (2500, 5000), (3000, 0))
    wild = pl.col("time").is_between(1000, 1000 + 10 * burst, closed="left")
    log = log.with_columns(y=pl.when(wild).then(8e4).otherwise("y"))
    assert stops(log, dwell=120).select("start", "end", "x", "y").rows() == [(500, 2500, 5000, 0)]


def test_slow_travel_is_not_a_string_of_stops():
    log = line((0, 0), (1000, 0), (11000, 5000), (12000, 5000))
    assert stops(log, radius=50, dwell=120).height == 2


@pytest.mark.parametrize("memory", [0.0, 0.9])
@pytest.mark.parametrize("noise", [0.0, 0.01, 30.0])
def test_jitter_alone_is_one_stop(noise, memory):
    x, y = lfilter([1], [1, -memory], np.random.default_rng(0).normal(0, noise, (2, 5000)))
    log = pl.DataFrame({"time": np.arange(5000.0), "x": x, "y": y})
    assert stops(log)["dwell_s"].to_list() == [pytest.approx(5000, rel=0.01)]
    assert trips(log).is_empty()


@pytest.mark.parametrize("verb", [stops, trips])
@pytest.mark.parametrize("x", [[1.0], [1.0, None], [1.0, 2.0], [None, 1.0, 1.0, 9.0]])
@pytest.mark.parametrize("step", [0.0, 1.0])
def test_tiny_logs_give_the_usual_columns(verb, x, step):
    usual = verb(line((0, 0), (500, 5000), (1500, 5000)))
    log = pl.DataFrame({"time": step * np.arange(len(x)), "x": x, "y": 0.0})
    assert verb(log).schema == usual.schema
    assert verb(log, destinations=ports(WORLDS["hall"])).schema == usual.schema


@pytest.mark.parametrize("option", [{"radius": 0}, {"radius": np.nan}, {"dwell": "soon"}])
def test_bad_options_are_named(option):
    with pytest.raises(bourn.InputError, match=next(iter(option))):
        stops(line((0, 0), (100, 100)), **option)


@pytest.mark.parametrize("name", ["ships", "aircraft", "hall", "pole"])
def test_discover_finds_the_places_and_the_arrivals(name):
    world = WORLDS[name]
    log = simulate(world)[0]
    blank = log.gather_every(7).with_columns(pl.lit(None, pl.Float64).alias(log.columns[-1]))
    tracks = read_tracks(pl.concat([log, log.gather_every(5), blank]))
    legs, table = discover(tracks), trips(log)
    assert legs.places.names.gather(legs.labels).to_list() == table["destination"].to_list()
    assert tracks.times.gather(legs.firsts).to_list() == table["start"].to_list()
    assert tracks.times.gather(legs.lasts).to_list() == table["end"].to_list()
    assert tracks.located[legs.lasts].all()
    assert_allclose(legs.places.prior, np.array([3, 2, 1, 1]) / 7)
    assert (legs.places.radii < world.size / 10).all()


def test_discover_keeps_to_the_destinations_it_is_given():
    world = WORLDS["hall"]
    tracks = read_tracks(simulate(world)[0])
    known = read_destinations(ports(world, radius_m=0.3).tail(2), geographic=False)
    legs = discover(tracks, known)
    assert legs.places is known
    assert legs.labels.tolist() == [0, 1] * 4
    assert np.hypot(*(tracks.points[legs.lasts] - known.points[legs.labels]).T).max() <= 0.3
    elsewhere = read_destinations({"name": ["far"], "x": [1e4], "y": [0.0]}, geographic=False)
    with pytest.raises(bourn.InputError, match="no trip ends within a destination"):
        discover(tracks, elsewhere)


def test_a_destination_needs_a_few_arrivals():
    legs = discover(read_tracks(simulate(WORLDS["ships"], count=2)[0]))
    assert legs.places.names.to_list() == ["place-1", "place-2"]
    with pytest.raises(bourn.InputError, match="no place at which 3 trips end"):
        discover(read_tracks(line((0, 0), (500, 5000))))


def test_discover_takes_tracks_without_stops_as_whole_trips():
    log, stays, _ = simulate(WORLDS["buses"], wild=0)
    stays = stays.reshape(4, -1, 2)
    parts = [
        log.filter(pl.col("time").is_between(a[1], b[0]), track=k).with_columns(track=10 * k + i)
        for k in range(4)
        for i, (a, b) in enumerate(itertools.pairwise(stays[k]))
    ]
    tracks = read_tracks(pl.concat(parts))
    legs = discover(tracks)
    assert legs.labels.tolist() == VISITS[1:] * 4
    assert (legs.firsts == tracks.rows.starts[:-1]).all()
    assert (legs.lasts == tracks.rows.lasts).all()


@pytest.mark.parametrize(("early", "arrivals"), [(0.0, 28), (1.0, 24)])
def test_the_end_of_a_track_is_an_arrival_only_at_a_place(early, arrivals):
    log, stays, _ = simulate(WORLDS["aircraft"])
    ends = stays[7::8, 0] - early * np.array([1000, 1700, 2400, 3100])
    log = log.filter(log["time"] <= pl.Series(ends).gather(log["track"]))
    assert len(discover(read_tracks(log)).labels) == arrivals


@pytest.mark.parametrize("verb", [stops, trips])
def test_the_commands(verb, python, tmp_path):
    log, known, out = (tmp_path / name for name in ("log.csv", "ports.csv", "out.parquet"))
    simulate(WORLDS["ships"], count=1)[0].write_csv(log)
    ports(WORLDS["ships"]).write_csv(known)
    options = "--destinations", known, "--radius", 100, "--dwell", "5min", "-o", out
    python("-m", "bourn", verb.__name__, log, *options)
    assert pl.read_parquet(out).equals(verb(log, destinations=known, radius=100, dwell=300))


@pytest.mark.parametrize("name", ["ships-new-york", "flights-us", "buses-austin"])
def test_real_destinations_are_rediscovered(name, shared_data):
    table = pl.read_parquet(shared_data / "trips" / f"{name}.parquet")
    legs = discover(read_tracks(table.drop("destination")))
    assert len(legs.labels) > 0.95 * table["trip"].n_unique()
    pairs = pl.DataFrame({"true": table["destination"].gather(legs.lasts), "found": legs.labels})
    counts = pairs.group_by("true", "found").len()
    for side in pairs.columns:
        assert counts.group_by(side).agg(pl.max("len"))["len"].sum() > 0.93 * pairs.height


def test_a_harbour_is_mostly_at_rest(shared_data):
    path = shared_data / "raw" / "ais-noaa-new-york-2020.csv"
    fastest = pl.read_csv(path).group_by("MMSI").agg(pl.max("SOG"), pl.len())
    moored = set(fastest.filter(pl.col("SOG") < 0.5, pl.col("len") > 10)["MMSI"].cast(str))
    assert moored <= set(stops(path)["track"])
    assert not moored & set(trips(path)["track"])
