"""GPX, GeoJSON and GeoPandas in; every format out; and the columns that are carried along."""

import datetime
import json

import geopandas
import numpy as np
import polars as pl
import pyogrio
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bourn
from bourn.tracks import write
from bourn.tracks.carrying import carry
from bourn.tracks.files import cells, records
from bourn.tracks.reading import read_destinations, read_tracks

NOON = datetime.datetime(2024, 6, 1, 12, tzinfo=datetime.UTC)
STAMPS = [f"2024-06-01T12:00:0{k}Z" for k in range(4)]
SMOOTHED = pl.DataFrame(
    {
        "track": ["007"] * 3 + ["<b>&]]>é"] * 2,
        "time": [NOON + datetime.timedelta(seconds=k / 2) for k in range(5)],
        "lat": [50.0, 50.5, 1e-7, -3, None],
        "lon": [1.0, 2, 3, -179.25, None],
        "speed": [1.5, 2, None, 4, 5],
        "segment": [0, 0, 1, 0, 0],
        "=gps:note": ['a "b",\nc', None, "<i>", "\x00", "x"],
    }
)


def gpx(*tracks, before=""):
    """Each track is a name and its segments, and each of those is the numbers of its points."""

    def point(k):
        time = f"<time>{STAMPS[k]}</time>" if k < len(STAMPS) else ""
        more = "<extensions><g:Point><g:hr>90</g:hr></g:Point></extensions>"
        return f'<trkpt lat="5{k}" lon="{k}"><ele>{k}.5</ele>{time}<hdop>2</hdop>{more}</trkpt>'

    body = "".join(
        f"<trk><name>{name}</name>"
        + "".join(f"<trkseg>{''.join(map(point, segment))}</trkseg>" for segment in segments)
        + "</trk>"
        for name, *segments in tracks
    )
    spaces = 'xmlns="http://www.topografix.com/GPX/1/1" xmlns:g="urn:g"'
    return f'<?xml version="1.0"?><gpx version="1.1" {spaces}>{before}{body}</gpx>'


def geojson(*features, **more):
    listed = [
        {"type": "Feature", "geometry": {"type": kind, "coordinates": where}, "properties": own}
        for kind, where, own in features
    ]
    return json.dumps({"type": "FeatureCollection", "features": listed, **more})


def test_gpx(saved):
    hut = '<wpt lat="1" lon="2"><name>Hut</name></wpt>'
    path = saved("\ufeff" + gpx(("Run", [0, 1], [9, 2, 3]), ("Run", [0]), before=hut), "a.gpx")
    tracks = read_tracks(path)
    assert tracks.ids.to_list() == ["Run", "Run (2)"]
    assert_array_equal(tracks.points[:4], [[0, 50], [1, 51], [2, 52], [3, 53]])
    assert tracks.breaks.tolist() == [False, False, True, False, False]
    assert tracks.only(np.arange(5) != 2).breaks.tolist() == [False, False, True, False]
    assert tracks.carried.row(1, named=True) == {"ele": 1.5, "hdop": 2.0, "hr": 90}
    assert_array_equal(tracks.accuracy, [2] * 5)
    assert "skipped 1 waypoints, 1 with no time" in tracks.summary
    places = read_destinations(path, geographic=True)
    assert (places.names.to_list(), places.points.tolist()) == (["Hut"], [[2, 1]])


def test_tracks_of_one_name_in_two_files_stay_apart(saved, tmp_path):
    saved(gpx(("Run", [0, 1]), ("Swim", [0])), "monday.gpx")
    saved(gpx(("Run", [2, 3]), ("", [0])), "tuesday.gpx")
    assert read_tracks(tmp_path).ids.to_list() == ["monday: Run", "Swim", "tuesday: Run", "tuesday"]


def test_geojson_lines(saved):
    parts = [[[0, 50, 7], [1, 51, 8]], [[2, 52, 9]]]
    text = geojson(
        ("MultiLineString", parts, {"name": "A", "coordTimes": [STAMPS[:2], STAMPS[2:3]]}),
        ("LineString", parts[0], {"coordinateProperties": {"times": STAMPS[:2], "hr": [80, 81]}}),
        ("LineString", parts[0], {"name": "A road"}),
        ("Point", [1, 2], {"name": "Hut", "time": STAMPS[0]}),
    )
    tracks = read_tracks(saved(text, "in.geojson"))
    assert tracks.ids.to_list() == ["A", "in"]
    assert_array_equal(tracks.points[:3], [[0, 50], [1, 51], [2, 52]])
    assert tracks.breaks.tolist() == [False, False, True, False, False]
    assert tracks.carried["ele", "hr"].rows()[2:4] == [(9, None), (7, 80)]
    assert "skipped 1 lines without times, 1 waypoints" in tracks.summary


def test_shapes_bring_their_own_system_of_coordinates(saved):
    own, crs = {"id": "007", "time": STAMPS[0]}, {"properties": {"name": "EPSG:32633"}}
    path = saved(geojson(("Point", [500_000, 0], own), crs=crs), "in.json")
    frame = geopandas.GeoDataFrame([own], geometry=geopandas.points_from_xy([5e5], [0]), crs=32633)
    for source in path, frame, frame.to_crs(4326), frame.set_index("time"):
        tracks = read_tracks(source)
        assert (tracks.ids[0], tracks.times[0], tracks.carried.width) == ("007", NOON, 0)
        assert_allclose(tracks.points, [[15, 0]], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.gpx", gpx(("A", [8, 9])), "no fix that can be used: skipped 2 with no time"),
        ("a.gpx", gpx(("A", [0]))[:-9], "as GPX"),
        ("a.json", "[1]", "not GeoJSON"),
        ("a.json", "{", "as JSON"),
        ("a.json", geojson(("Point", [1], {})), "not valid GeoJSON"),
        ("a.json", geojson(("LineString", [[0, 0]], {"times": STAMPS})), "1 points but 4 times"),
        ("a.json", geojson(("LineString", [[0, 0]], {})), "skipped 1 lines without times"),
        ("a.gpx", " " * 2000, "the limit for GPX and GeoJSON"),
    ],
)
def test_mistakes_in_shapes(name, text, message, saved, monkeypatch):
    monkeypatch.setattr(records, "LARGEST", 1999)
    with pytest.raises(bourn.InputError, match=message):
        read_tracks(saved(text, name))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "geojson", "gpx"])
def test_outputs_read_back(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_BATCH", 2)
    write(SMOOTHED, tmp_path / f"out.{suffix}")
    tracks, expected = read_tracks(tmp_path / f"out.{suffix}"), SMOOTHED[: 5 - (suffix == "gpx")]
    assert tracks.ids.gather(tracks.rows.owners()).equals(expected["track"])
    assert tracks.times.equals(expected["time"])
    assert_array_equal(tracks.points, expected["lon", "lat"].to_numpy())
    assert_array_equal(tracks.speed, expected["speed"])
    assert tracks.carried[:3, -1].to_list() == expected[:3, -1].to_list()


def test_gdal_opens_the_maps(tmp_path):
    for name in "out.geojson", "out.gpx":
        write(SMOOTHED, tmp_path / name)
    points = pyogrio.read_dataframe(tmp_path / "out.geojson")
    assert {*points.columns, "lat", "lon"} == {*SMOOTHED.columns, "geometry"}
    assert (points.crs, points.geometry[1].wkt, points.time[0]) == (4326, "POINT (2 50.5)", NOON)
    points = pyogrio.read_dataframe(tmp_path / "out.gpx", layer="track_points")
    assert points.track_fid.tolist() == [0, 0, 0, 1]
    assert points.track_seg_id.tolist() == [0, 0, 1, 0]
    names = pyogrio.read_dataframe(tmp_path / "out.gpx", layer="tracks", read_geometry=False).name
    assert names.tolist() == ["007", "<b>&]]>é"]
    write(SMOOTHED.drop("time"), tmp_path / "stops.gpx")
    assert len(pyogrio.read_dataframe(tmp_path / "stops.gpx", layer="waypoints")) == 4
    write(SMOOTHED.clear(), tmp_path / "none.geojson")
    assert pyogrio.read_dataframe(tmp_path / "none.geojson").empty


def test_what_cannot_be_a_map_is_refused(tmp_path):
    for table, name, message in [
        (SMOOTHED.rename({"lat": "y", "lon": "x"}), "a.geojson", "need a latitude"),
        (SMOOTHED.with_columns(time=0.0), "a.gpx", "GPX needs dates"),
    ]:
        with pytest.raises(bourn.InputError, match=message):
            write(table, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_csv_takes_any_carried_type_and_runs_none_of_it(tmp_path):
    table = pl.DataFrame(
        {
            "=a": pl.Series(["@b"], dtype=pl.Categorical),
            "list": [[1, 2]],
            "local": [NOON.replace(tzinfo=None)],
            "zoned": pl.Series([NOON]).dt.convert_time_zone("Asia/Tokyo"),
        }
    )
    write(table, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines() == [
        "'=a,list,local,zoned",
        '\'@b,"[1, 2]",2024-06-01T12:00:00,2024-06-01T12:00:00Z',
    ]


def test_carried_values_are_not_altered(saved):
    header = "time;x;y;zip;big;version;code;depth;count;ok;note;*"
    first = "1;0,5;0,5;0123;12345678901234567890;1.1;3e45;1,5;7;true;a,b;q"
    second = "0;0;0;4567;1;1.10;1e12;-2;;false; c ;r"
    assert read_tracks(saved(f"{header}\n{first}\n{second}")).carried.rows() == [
        ("4567", "1", "1.10", "1e12", -2.0, None, False, "c", "r"),
        ("0123", "12345678901234567890", "1.1", "3e45", 1.5, 7, True, "a,b", "q"),
    ]


def test_rows_between_fixes_carry_only_what_is_constant(saved):
    text = "id,time,x,y,Name,Speed,note\na,1,1,0,Ada,5,\nb,0,0,0,Bo,7,\na,0,0,0,Ada,4,hello"
    tracks = read_tracks(saved(text + "\na,2,2,0,,4,\na,1,1,0,Ada,6,"))
    table = pl.DataFrame({"speed": [0.0] * 5})
    found = carry(tracks, table, np.array([0, 0, 1, 2, 4]), np.array([1, 0, 1, 1, 0], bool))
    assert found.to_dict(as_series=False) == {
        "speed": [0.0] * 5,
        "Name": ["Ada", "Ada", "Ada", "Ada", "Bo"],
        "Speed_given": [4, None, 5, 6, 7],
        "note": ["hello", None, None, None, None],
    }
    assert tracks.without_repeats()[0].carried["Speed"].to_list() == [4, 5, 4, 7]


def test_stops_carry_the_name_of_their_track():
    time = np.arange(40) * 60.0
    log = pl.DataFrame({"time": time, "x": (time - 900).clip(0, 600) * 5, "y": 0.0, "depth": time})
    found = bourn.tracks.stops(log.with_columns(kind=pl.lit("tug")), radius=50, dwell=300)
    assert (found["kind"].to_list(), "depth" in found.columns) == (["tug", "tug"], False)
