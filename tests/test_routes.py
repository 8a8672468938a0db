"""Learning routes, and all that is predicted from them."""

import io

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from traffic import PLACES, WAYS, drive, ends, hall, part, streets

import bourn
from bourn.routes import training
from bourn.routes.posterior import Posterior
from bourn.tracks import Tracker, evaluate, fit, predict, predict_paths, routing, smooth
from bourn.tracks.reading import read_tracks

HISTORY, LATER = streets(200, 0), streets(300, 1, began=1e6)
NORTHBOUND = ends(LATER).filter(destination="north")["track"][0]
ONE = LATER.filter(track=NORTHBOUND)
AIRPORT = pl.DataFrame({"name": ["airport"], "x": [-7000], "y": [-5000], "radius_m": [100]})


@pytest.fixture(scope="module")
def model():
    return fit(HISTORY, pl.concat([PLACES, AIRPORT]))


def accuracy(found, trips=LATER):
    return (found["destination"] == ends(trips)["destination"]).mean()


def resting(track, seconds):
    wait = track[[-1] * (seconds // 15)]
    return pl.concat(
        [track, wait.with_columns(pl.col("time") + 15 * pl.int_range(1, pl.len() + 1))]
    )


def test_the_odds_are_the_history_s_until_the_fork_and_certain_after_it(model):
    _, each = predict(part(ONE, 0, 0.25), model=model, probabilities=True)
    counts = ends(HISTORY)["destination"].to_list()
    share = counts.count("north") / (counts.count("north") + counts.count("south"))
    assert_allclose(each["probability"][:2], [share, 1 - share], atol=0.12)
    assert_allclose(each["probability"].sum(), 1)
    assert_allclose(each["eta"][:2] - ONE["time"][0], ONE["time"][-1] - ONE["time"][0], 0.15)
    found = predict(part(LATER, 0, 0.45), model=model)
    assert accuracy(found) == 1
    assert found["probability"].min() > 0.9


def test_intervals_radii_and_alarms_hold_their_rates(model):
    found, last = predict(part(LATER, 0, 0.5), model=model, ahead=200), ends(LATER)["time"]
    there = [
        [np.interp(now + 200, trip["time"], trip[axis]) for axis in "xy"]
        for now, trip in zip(found["time"], LATER.partition_by("track"), strict=True)
    ]
    missed = np.hypot(*(found["ahead_x", "ahead_y"].to_numpy() - there).T)
    assert missed.mean() < 200  # of 2,000 m, round a corner
    assert 0.83 < (missed < found["ahead_radius_m"].to_numpy()).mean() < 0.97
    assert 0.85 < last.is_between(found["eta_low"], found["eta_high"]).mean() < 0.98
    assert (found["eta"] - last).abs().mean() < 35
    assert found["unusual"].mean() < 0.03
    assert found["none_fits"].mean() < 0.05


def test_tracks_first_seen_in_mid_trip_or_with_wild_fixes(model):
    assert accuracy(predict(part(LATER, 0.5, 0.6), model=model)) > 0.98
    seen, step = part(LATER, 0, 0.45), pl.int_range(pl.len()).over("track")
    clean = predict(seen, model=model)
    for wild in step == 0, step == 9, step == pl.len().over("track") - 1:
        found = predict(seen.with_columns(pl.col("x") + 5e4 * wild), model=model)
        assert accuracy(found) > 0.98
        assert (found["eta"] - clean["eta"]).abs().mean() < 25


def test_traffic_that_history_has_not_seen(model):
    rng = np.random.default_rng(0)
    direct = predict(drive([(0, 0), (-5600, -4000)], rng), model=model).row(0, named=True)
    assert (direct["destination"], direct["unusual"]) == ("airport", True)
    assert_allclose(direct["eta"], 860, 0.3)
    astray = predict(drive([(9000, 6000), (16000, 12000)], rng), model=model)
    assert astray["none_fits"][0] > 0.9
    plain = [
        predict(drive([(0, 0), end], rng), AIRPORT)["none_fits"][0]
        for end in ((-4200, -3000), (4200, 3000))
    ]
    assert plain[0] < 0.05 < plain[1]


def test_arriving_stopping_and_setting_out_again(model):
    arrived = predict(resting(ONE, 600), model=model, ahead=600).row(0, named=True)
    assert (arrived["status"], arrived["destination"]) == ("arrived", "north")
    assert abs(arrived["eta"] - ONE["time"][-1]) < 45  # it takes three fixes to believe a halt
    assert_allclose([arrived["ahead_x"], arrived["ahead_y"]], [0, 3000], atol=30)
    assert predict(resting(part(ONE, 0, 0.5), 600), model=model)["status"][0] == "stopped"
    back = part(
        drive(WAYS["home"], np.random.default_rng(0), ONE["time"][-1] + 4000).with_columns(track=0),
        0,
        0.4,
    )
    alone = predict(back, model=model, ahead=1)
    for before in resting(ONE, 3900), ONE:  # a wait, or a silence
        found = predict(
            pl.concat([before["time", "x", "y"], back.drop("track")]), model=model, ahead=1
        )
        assert found["destination"][0] == "home"
        assert_allclose(
            found["eta", "ahead_x"].to_numpy(), alone["eta", "ahead_x"].to_numpy(), 0, 20
        )


@pytest.mark.parametrize("learned", [True, False])
def test_one_moment_for_a_fleet_with_stale_fixes(model, learned):
    began, seen = ONE["time"][0], part(ONE, 0, 0.5)
    now = seen["time"][-1] + 100
    fleet = pl.concat(
        track.with_columns(pl.col("time") + shift, track=pl.lit(name))
        for name, track, shift in (
            ("on", ONE, 0),
            ("quiet", seen, 0),
            ("gone", seen, -9000),
            ("soon", ONE, now - began + 1),
        )
    )
    source = {"model": model} if learned else {"destinations": PLACES}
    found = predict(fleet, at=now, **source)
    assert found["status"].to_list() == ["ok", "ok", "stale", "no position"]
    assert found["time"][0] <= now < found["time"][0] + 16
    assert found["at_radius_m"][0] < found["at_radius_m"][1]
    assert found["under_way"][1] > 0.9 > 0.1 > found["under_way"][2]
    assert found["eta"][2] < now
    if learned:
        truth = [np.interp(now, ONE["time"], ONE[axis]) for axis in "xy"]
        assert_allclose(found["at_x", "at_y"][:3].to_numpy(), [truth, truth, [0, 3000]], atol=200)


def test_drawn_trips_agree_with_the_summary(model):
    seen = part(ONE, 0, 0.25)
    paths, (row, each) = (
        predict_paths(seen, model, draws=2000),
        predict(seen, model=model, probabilities=True),
    )
    drawn = paths.drop_nulls("draw").group_by("draw")
    first, last = drawn.first(), drawn.last().join(PLACES, left_on="destination", right_on="name")
    assert_allclose(first["x", "y"].median().row(0), seen["x", "y"].row(-1), atol=20)
    assert (
        np.quantile(np.hypot(last["x"] - last["x_right"], last["y"] - last["y_right"]), 0.9) < 100
    )
    assert_allclose(
        (last["destination"] == "north").sum() / 2000, each["probability"][0], atol=0.03
    )
    assert_allclose(last["time"].median(), row["eta"][0], 0, 8)
    central = paths.filter(pl.col("draw").is_null())
    assert_allclose(central["time"][-1], row["eta_high"][0], 0, 0.01)
    assert central["radius_m"][0] < 100 < 1000 < central["radius_m"][12]


def test_a_gap_is_filled_round_the_corners(model):
    holed = pl.concat([part(ONE, 0, 0.2), part(ONE, 0.8, 1)])
    misses = []
    for found in smooth(holed, every=10), smooth(holed, every=10, model=model):
        truth = [np.interp(found["time"], ONE["time"], ONE[axis]) for axis in "xy"]
        misses.append(np.hypot(*(found["x", "y"].to_numpy().T - truth)))
    assert misses[1].max() < 300 < misses[0].max() / 2
    assert (misses[1] < found["radius_m"].to_numpy()).mean() > 0.85
    assert_allclose(found["speed"].median(), 9000 / np.ptp(ONE["time"].to_numpy()), 0.15)
    elsewhere = holed.with_columns(pl.col("y") + 9000)
    assert_frame_equal(smooth(elsewhere, every=10, model=model), smooth(elsewhere, every=10))


def test_free_movement_is_calibrated_and_beats_dead_reckoning():
    scores = evaluate(hall(300, 0))
    ours, plain = (
        scores.filter(method=m, progress="all").row(0, named=True)
        for m in ("bourn", "dead reckoning")
    )
    assert ours["accuracy"] > 0.9
    assert abs(ours["accuracy"] - ours["confidence"]) < 0.06
    assert ours["eta_error_s"] < plain["eta_error_s"]
    assert ours["path_error_m"] < 0.9 * plain["path_error_m"]
    assert 0.84 < min(ours["eta_cover"], ours["path_cover"]) < 0.96
    losses = scores.filter(method="bourn")["log_loss"]
    assert losses[0] > losses[2] > losses[4]


def test_the_globe_has_no_seam():
    def wrapped(trips):
        lon = (pl.col("x") / 55_800 + 359.98) % 360 - 180
        return trips.with_columns(lon=lon, lat=60 + pl.col("y") / 111_400).drop("x", "y")

    few = HISTORY.filter(pl.col("track") < 50)
    last = (pl.col("track") == 3) & (pl.col("time") == pl.col("time").max().over("track"))
    model = fit(wrapped(few).with_columns(lat=pl.when(last).then(0.0).otherwise("lat")))
    assert accuracy(predict(wrapped(part(LATER, 0, 0.45)), model=model)) == 1
    assert model.destinations["radius_m"].max() < 100
    with pytest.raises(bourn.InputError, match="learned in lat/lon, but the tracks are in x/y"):
        predict(LATER, model=model)


@pytest.mark.parametrize("labelled", [False, True])
def test_a_raw_log_is_cut_into_trips(labelled):
    rng, legs, clock = np.random.default_rng(0), [], 0.0
    for name in ["north", "home"] * 12:
        legs.append(
            resting(drive(WAYS[name], rng, clock), 6000).with_columns(destination=pl.lit(name))
        )
        clock = legs[-1]["time"][-1] + 15
    log = pl.concat(legs)
    found = fit(log if labelled else log.drop("destination")).destinations.sort("y")
    assert_allclose(found["x", "y", "trips"].to_numpy(), [[0, 0, 12], [0, 3000, 12]], atol=20)
    assert_allclose(found["duration_s"], [700, 900], 0.15)


def test_a_saved_model_gives_the_same_answers(model, tmp_path):
    bourn.save(model, tmp_path / "model")
    seen = part(LATER, 0, 0.3)
    assert_frame_equal(
        *(predict(seen, model=m, ahead=60) for m in (model, tmp_path / "model")), check_exact=True
    )


def test_refusals(model, tmp_path):
    bourn.save(bourn.Gaussian(0, 1), tmp_path / "law")
    for message, call in {
        "has 9 complete trips": lambda: fit(HISTORY.filter(pl.col("track") < 9)),
        "holds 'home'; the destinations are 'north', 'south'": lambda: fit(HISTORY, PLACES[:2]),
        "do not end at their destinations": lambda: fit(
            HISTORY, PLACES.with_columns(pl.col("x") + 5e5)
        ),
        "the coordinate system that it was learned in": lambda: predict(
            ONE.with_columns(pl.col("y") + 6e6), model=model
        ),
        "a Gaussian; give a model made by bourn fit": lambda: predict(ONE, model=tmp_path / "law"),
        "has its own destinations": lambda: predict(ONE, PLACES, model=model),
        "must be a number of seconds": lambda: predict(ONE, model=model, at="2030-01-01"),
        "before every fix": lambda: predict(ONE, model=model, at=0),
    }.items():
        with pytest.raises(bourn.InputError, match=message):
            call()


def test_the_slopes_are_those_of_the_likelihood(model):
    """Against differences of densities that are written out again here."""
    _, sketch, clocks = routing.latest(model, read_tracks(part(ONE, 0, 0.25)))
    found = model.atlas.candidates(sketch, clocks)
    outputs = model.network(found.features)[0].astype(float)
    truth = training.Truth(
        np.array([0]), np.array([0.8]), np.array([0.2]), sketch.points[:, 0] + [0.1, 0.05, 0]
    )
    base = Posterior(model.atlas.routes, sketch, found, outputs)
    left = np.maximum(np.exp(base.log_left), 0.2 * (1 + base.left_spread / 2))

    def likelihood(outputs):
        law = Posterior(model.atlas.routes, sketch, found, outputs)
        weights = law.given_destination * (found.labels == 0)
        density = (law.ended_by(truth.left + 1e-5) - law.ended_by(truth.left - 1e-5)) * weights
        mean, spread, _ = law.ahead(truth.horizon, left)
        square = ((mean - truth.position.T[..., None]) ** 2).sum(axis=0) / spread**2
        place = weights / spread**2 / (1 + square / 4) ** 3
        return np.log(law.probability[0, 0] * density.sum()) + np.log(place.sum()) / 2

    slopes, rng = training.slopes(base, truth), np.random.default_rng(0)
    for k in range(len(outputs)):
        change = np.zeros_like(outputs)
        change[k] = 1e-4 * rng.normal(size=outputs.shape[1:])
        rise = (likelihood(outputs + change) - likelihood(outputs - change)) / 2
        assert_allclose((slopes * change).sum(), rise, 1e-3, 1e-10)


FEED = (
    LATER.filter(pl.col("track") < 5)
    .with_columns((pl.col("time") - pl.col("time").min().over("track")).round(3))
    .sort("time")
    .drop("destination")
)


def assert_same_answers(live, batch):
    batch = batch.drop("destination_given", strict=False)  # a feed carries no columns
    assert_frame_equal(
        ends(live).sort("track"), batch.sort("track"), check_dtypes=False, rel_tol=1e-5
    )


@pytest.mark.parametrize("size", [3, 100])
def test_live_answers_equal_the_batch_ones_in_bounded_memory(model, size):
    tracker = Tracker(model, ahead=100)
    live = pl.concat(tracker.update(rows) for rows in FEED.iter_slices(size))
    assert live["track", "time"].equals(FEED["track", "time"])
    for stop in 7, 150, len(FEED):
        assert_same_answers(live[:stop], predict(FEED[:stop], model=model, ahead=100))
    assert max(len(track.fixes) for track in tracker._tracks.values()) <= 32
    small = Tracker(model, most_tracks=2)
    small.update(FEED)
    assert (len(small._tracks), small.counts["forgotten tracks"]) == (2, 3)


def test_late_repeated_and_misdated_fixes(model):
    rows, tracker = drive(WAYS["north"], np.random.default_rng(0), every=10), Tracker(model)
    order = [*range(10), 9, 11, 12, 10, *range(14, 45), 13, 46, 45]
    answers = [tracker.update(rows.row(k, named=True)) for k in order]
    assert tracker.counts == {"taken": 44, "repeated": 1, "late": 2, "too late": 1}
    assert_same_answers(answers[-1], predict(rows[[k for k in range(47) if k != 13]], model=model))
    tracker.update(rows.row(47, named=True) | {"time": 1e9})
    assert tracker.update(rows[47:53])["time"][-1] == rows["time"][52]
    assert tracker.counts["dated too far ahead"] == 1


def test_a_feed_with_bad_rows(model):
    header, *lines = FEED.write_csv().encode().splitlines()
    bad = [b"1,2,3,4,5", b"1,soon,3,4", b"\xff,1,2,3"]
    text = b"\xef\xbb\xbf" + b"\r\n".join([header, bad[0], *lines[:9], *bad[1:], b"", *lines[9:]])
    tracker = Tracker(model)
    live = pl.concat(tracker.follow(io.BytesIO(text))).with_columns(pl.col("track").cast(int))
    assert tracker.counts == {"taken": len(FEED), "unreadable": 3}
    assert_same_answers(live, predict(FEED, model=model))
    with pytest.raises(bourn.InputError, match="has no time column"):
        list(tracker.follow(io.BytesIO(b"a,b,c\n")))


def test_a_feed_in_another_layout(model):
    text = FEED.rename({"track": "Boat"}).write_csv(separator=";", decimal_comma=True)
    tracker = Tracker(model, id="boat")
    live = pl.concat(tracker.follow(io.BytesIO(f"Harbour feed\n\n{text}1;;2;3".encode())))
    assert tracker.counts == {"taken": len(FEED), "with no time": 1}
    assert_same_answers(live.cast({"track": int}), predict(FEED, model=model))


def test_the_commands(python, tmp_path):
    HISTORY.filter(pl.col("track") < 30).write_csv(tmp_path / "past.csv")
    FEED[:60].write_csv(tmp_path / "now.csv")

    def run(*words):
        return pl.read_csv(python("-m", "bourn", *words, cwd=tmp_path).encode())

    assert run("fit", "past.csv", "-o", "m.bourn")["trips"].sum() == 30
    batch = run("predict", "now.csv", "--model", "m.bourn", "--paths", "paths.csv", "--draws", 2)
    assert pl.read_csv(tmp_path / "paths.csv").height == 5 * 3 * 25
    script = "import sys; sys.stdin = open('now.csv'); from bourn.cli import main; main()"
    live = python("-c", script, "predict", "-", "--model", "m.bourn", cwd=tmp_path)
    assert_same_answers(pl.read_csv(live.encode()), batch)


def test_real_ferries_are_told_apart(shared_data):
    trips = shared_data / "trips"
    scores = evaluate(trips / "ships-new-york.parquet", trips / "ships-new-york-destinations.csv")
    ours, plain = scores.filter(progress="all").to_dicts()
    assert ours["accuracy"] > 0.6 > plain["accuracy"]
    assert ours["path_error_m"] < plain["path_error_m"] / 2
