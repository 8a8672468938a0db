"""`smooth` on stops, long gaps, jumps, bursts, and what a sensor reports beside the position."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from test_smooth_tracks import fleet, misses, planar

import bourn
from benchmarks import gaps
from bourn.tracks import smooth
from bourn.tracks.cleaning import estimates

pytestmark = pytest.mark.large


def cruise(count=300, seed=0, noise=5.0):
    """Times, true positions and fixes of a boat on a wide curve."""
    t = np.arange(count) * 30.0
    truth = 9000 * np.column_stack([np.sin(t / 1500), np.cos(t / 1500)])
    return t, truth, truth + np.random.default_rng(seed).normal(0, noise, truth.shape)


def test_radii_hold_both_moored_and_under_way():
    rng = np.random.default_rng(0)
    moving = bourn.motion.integrated_ornstein_uhlenbeck(2, 0.1, timescale=600)
    sailing, _ = fleet(moving, 4, 60, 8, seed=0, tracks=15, length=100)
    t = np.arange(100) * 60.0
    moored = [planar(t, rng.normal(0, 2, (100, 2)), 100 + k) for k in range(35)]
    table = pl.concat([sailing, *moored], how="vertical_relaxed")
    hidden = pl.Series(np.isin(np.arange(table.height) % 10, [4, 5, 6]))
    found = smooth(table.with_columns(pl.when(~hidden).then(pl.col("x", "y"))))
    found = found.with_columns(miss=misses(found, table["x", "y"].to_numpy())).filter(hidden)
    still, going = found.filter(pl.col("track") >= 100), found.filter(pl.col("track") < 100)
    for part in still, going:
        assert 0.85 < (part["miss"] < part["radius_m"]).mean() < 0.95
    assert still["radius_m"].median() < 6 < 100 < going["radius_m"].median()


def test_a_day_at_the_roost_is_not_flown():
    t, _, fixes = cruise()
    t[150:] += 50_000
    nights = smooth(planar(t, fixes), every="1min")
    assert not nights["time"].is_between(t[149] + 1, t[150] - 1).any()
    assert nights["segment"].to_list() == (nights["time"] > t[149]).cast(int).to_list()
    assert_allclose(np.hypot(nights["x"], nights["y"]), 9000, atol=20)

    blank = smooth(planar(np.append(t, 30_000), np.vstack([fixes, [np.nan] * 2]))).row(
        150, named=True
    )
    assert (blank["x"], blank["radius_m"], blank["interpolated"]) == (None, None, True)
    joined = smooth(planar(t, fixes), every="1min", max_gap="1d")
    assert (joined["segment"].max(), joined.height) == (0, t[-1] // 60 + 1)


def test_a_tag_that_reports_twice_a_day_is_one_segment():
    t, _, fixes = cruise(60)
    slow, quick = planar(t * 1440, fixes, "slow"), planar(*cruise()[::2])
    assert smooth(pl.concat([slow, quick]))["segment"].max() == 0


@pytest.mark.parametrize("length", [1, 2, 5])
@pytest.mark.parametrize("first", [0, 100, -1])
def test_a_burst_of_wild_fixes_is_flagged(first, length):
    t, truth, fixes = cruise()
    length = length if first > 0 else min(length, 3)
    wild = np.arange(length) + (first if first >= 0 else len(t) - length)
    fixes[wild] += 80_000
    found = smooth(planar(t, fixes))
    assert found["outlier"].arg_true().to_list() == wild.tolist()
    assert np.delete(misses(found, truth), wild).max() < 20


def test_a_jump_that_lasts_ends_a_segment():
    t, truth, fixes = cruise()
    truth[200:], fixes[200:] = truth[200:] + 1e6, fixes[200:] + 1e6
    found = smooth(planar(t, fixes))
    assert found["segment"].to_list() == [0] * 200 + [1] * 100
    assert (misses(found, truth).max() < 20, found["speed"].max() < 7) == (True, True)


def test_two_things_that_share_an_id_are_never_averaged():
    t, truth, fixes = cruise()
    other = np.random.default_rng(1).random(len(t)) < 0.3
    found = smooth(planar(t, fixes + 500_000 * other[:, None]))
    assert np.minimum(misses(found, truth), misses(found, truth + 500_000)).max() < 200


def test_neither_the_blocks_nor_the_grid_change_the_answer(monkeypatch):
    table = planar(*cruise(3000)[::2])
    whole = smooth(table)
    monkeypatch.setattr(estimates, "_BLOCK", 700)
    assert_frame_equal(smooth(table), whole, rel_tol=1e-6)
    assert_frame_equal(smooth(table, every=10).filter(~pl.col("interpolated")), whole, rel_tol=1e-3)


@pytest.mark.parametrize("unit", [1.0, 1852 / 3600, 1 / 3.6])
def test_reported_velocities_sharpen_the_gaps_in_any_unit(unit):
    rng, t = np.random.default_rng(0), np.arange(1500) * 60.0
    start = bourn.Gaussian(np.zeros(4), np.diag([0, 0, 30, 30]))
    moving = bourn.motion.integrated_ornstein_uhlenbeck(2, 0.05, timescale=1200)
    drawn = bourn.ContinuousLinear(moving, 25 * np.eye(2), start).simulate(t, rng=rng)
    east, north = drawn.states[:, 2:].T + rng.normal(0, 0.05, (2, len(t)))
    table = planar(t, drawn.observations).with_columns(
        speed=np.hypot(east, north) / unit, course=np.degrees(np.arctan2(east, north)) % 360
    )
    table = table.with_columns(
        pl.when(pl.int_range(pl.len()) % 3 == 0).then(pl.exclude("track", "time"))
    )

    def error(given):
        return misses(smooth(given), drawn.states[:, :2])[:-2].mean()

    bare = error(table.drop("speed", "course"))
    assert error(table) < 0.8 * bare
    nonsense = table.with_columns(pl.col("course") * 7919 % 360)
    assert error(nonsense) == bare


def test_a_reported_accuracy_is_trusted_as_far_as_it_is_true():
    rng, (t, truth, _) = np.random.default_rng(0), cruise(2000)
    hdop = rng.lognormal(0.5, 0.9, len(t))
    table = planar(t, truth + 6 * hdop[:, None] * rng.normal(size=truth.shape))
    bare, told, lied_to = (
        misses(smooth(given), truth).mean()
        for given in (table, table.with_columns(hdop=hdop), table.with_columns(hdop=hdop[::-1]))
    )
    assert told < 0.85 * bare
    assert lied_to < 1.05 * bare


def test_a_wild_fix_does_not_widen_the_rows_before_it():
    t, _, fixes = cruise()
    fixes[100] += 400
    found = smooth(planar(t, fixes), every=10)
    assert (found["outlier"].sum(), found["radius_m"].max() < 25) == (1, True)


def test_real_speeds_and_radii_are_possible(shared_data):
    assert smooth(shared_data / "raw" / "movebank-frigatebirds.csv")["speed"].max() < 45
    buses = smooth(shared_data / "raw" / "buses-austin-2015-03-08.csv", every=10)
    assert buses["radius_m"].max() < 8000


def test_real_gaps_are_filled_better_than_by_straight_lines(shared_data):
    for fixes, most in (gaps.harbour(shared_data), 0.7), (gaps.bats(shared_data), 1.0):
        error, inside = gaps.scores(gaps.hide(fixes, 3))
        assert error < most
        assert 0.85 < inside < 0.95
