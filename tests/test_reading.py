"""Tables of tracks and destinations: what is accepted, and what each mistake is told."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import bourn
from bourn.tracks.durations import seconds
from bourn.tracks.reading import read_destinations, read_tracks

CLEAN = "track,time,lat,lon\n007,2024-06-01T12:00:00Z,50,1\n007,2024-06-01T12:00:30Z,50.5,2\n"
NOON = datetime.datetime(2024, 6, 1, 12, tzinfo=datetime.UTC)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="in[1].csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_is_the_clean_one(tracks):
    assert tracks.ids.to_list() == ["007"]
    assert tracks.times.to_list() == [NOON, NOON + datetime.timedelta(seconds=30)]
    assert_array_equal(tracks.points, [[1, 50], [2, 50.5]])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n") + ",,,\n",
        CLEAN.replace("track,time,lat,lon", "MMSI,BaseDateTime, Latitude,LON"),
        CLEAN.replace("T12:00:00Z", " 14:00+02:00").replace("30Z", "30.000"),
        CLEAN.replace("2024-06-01T12:00:00Z", "20240601T120000Z").replace("30Z", "30 UTC"),
        CLEAN.replace(",50", ", 50").replace("007", " 007 ", 1) + "  \n",
        "lon,lat,time,track\n2,50.5,2024-06-01 07:00:30-05,007\n1,50,2024-06-01T12:00:00+0000,007",
    ],
)
def test_forms_of_one_file(text, saved):
    assert_is_the_clean_one(read_tracks(saved(text)))


def test_parquet_and_data_frames(saved, tmp_path):
    frame = pl.read_csv(
        saved(CLEAN), schema_overrides={"track": pl.String}, try_parse_dates=True, glob=False
    )
    frame.write_parquet(tmp_path / "in.parquet")
    local = frame.with_columns(
        pl.col("time").dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ns")
    )
    pandas = frame.to_pandas()
    for source in (
        tmp_path / "in.parquet",
        local,
        frame.lazy(),
        frame.to_arrow(),
        pandas,
        pandas.set_index("time"),
    ):
        assert_is_the_clean_one(read_tracks(source))


def test_the_codes_for_an_unknown_position(saved):
    assert read_tracks(saved("time,lat,lon\n0,91,181\n1,5,181\n2,5,3")).located.tolist() == [
        False,
        False,
        True,
    ]
    assert read_tracks(saved("time,lat,lon\n0,5,180.5\n1,5,181")).located.all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows of data"),
        ("track,time,lat,lon\n", "has no rows of data"),
        (CLEAN.replace("time", "when"), "no time column.*'track', 'when', 'lat', 'lon'"),
        (CLEAN.replace("lon", "east"), "needs columns 'lat' and 'lon', or 'x' and 'y'"),
        (CLEAN.replace("\n", "\r"), "CR alone"),
        ("My tracks,,,\n" + CLEAN, "header must be the first row"),
        (CLEAN.replace(",", ";"), "Save it with commas"),
        (CLEAN.replace("50.5", "5O.5"), "row 3: column 'lat' holds '5O.5'; write a number"),
        (CLEAN.replace("\n0", "\n\n0").replace("50.5", "inf"), "row 5: column 'lat' holds 'inf'"),
        (CLEAN.replace("50.5", "120"), "row 3: column 'lat' .* swapped"),
        (CLEAN.replace("2024-06-01T12:00:30Z", ""), "row 3: column 'time' is empty"),
        (CLEAN.replace("2024-06-01", "01/06/2024"), "row 2: column 'time' .* ISO 8601"),
        (CLEAN.replace("2024-06-01", "01-06-24"), "row 2: column 'time' .* ISO 8601"),
        (CLEAN.replace("\n007", "\n", 1), "row 2: column 'track' is empty"),
        ("time,x,y\n1717243200000,0,0", "row 2: column 'time' .* convert it to seconds"),
        ("time,x,y\n0,,1", "no row with both 'x' and 'y'"),
        (CLEAN + "007,1,2,3,4\n", "row 4 has 5 fields, but the first row has 4"),
        (CLEAN.replace("007", "Ærø").encode("latin-1"), "row 2 is not UTF-8"),
    ],
)
def test_mistakes_in_tracks(content, message, saved):
    with pytest.raises(bourn.InputError, match=message) as caught:
        read_tracks(saved(content))
    assert "in[1].csv" in str(caught.value)


def test_things_that_are_not_tables(saved, tmp_path):
    for source, message in [
        (tmp_path / "absent.csv", "absent.csv: No such file"),
        (saved(CLEAN, "text.parquet"), "text.parquet as Parquet"),
        (np.zeros((3, 3)), "must be a path or a data frame"),
        (pd.DataFrame({"time": [1], "x": [[1]], "y": [1]}), "column 'x' must hold numbers"),
    ]:
        with pytest.raises(bourn.InputError, match=message):
            read_tracks(source)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("lat,lon\n1,2", "no column 'name'"),
        ("name,x,y\na,1,2", "same coordinates as the tracks"),
        ("name,lat,lon\na,1,2\na,3,4", "row 3: column 'name' holds 'a'; an earlier row"),
        ("name,lat,lon\na,1,", "row 2: column 'lon' is empty"),
        ("name,lat,lon,Radius (m)\na,1,2,-5", "row 2: column 'Radius .m.' .* negative"),
        ("name,lat,lon,prior\na,1,2,1\nb,1,2,", "row 3: column 'prior' is empty"),
        ("name,lat,lon,prior\na,1,2,0", "'prior' is all zero"),
    ],
)
def test_mistakes_in_destinations(content, message, saved):
    with pytest.raises(bourn.InputError, match=message):
        read_destinations(saved(content), geographic=True)


def test_durations():
    for given in "90", "90s", "1.5min", "1m 30s", "0.025H", 90, datetime.timedelta(seconds=90):
        assert seconds("ahead", given) == 90
    for given in "", "soon", "-5s", "5 fortnights", "0s", "1h30", "1e99d", float("nan"):
        with pytest.raises(bourn.InputError, match="ahead"):
            seconds("ahead", given)
