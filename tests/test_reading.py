"""Tables of tracks and destinations: what is accepted, and what each mistake is told."""

import bz2
import datetime
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_allclose, assert_array_equal

import bourn
from bourn.tracks.durations import seconds
from bourn.tracks.files import delimited
from bourn.tracks.reading import read_destinations, read_tracks

CLEAN = "track,time,lat,lon\n007,2024-06-01T12:00:00Z,50,1\n007,2024-06-01T12:00:30Z,50.5,2\n"
NOON = datetime.datetime(2024, 6, 1, 12, tzinfo=datetime.UTC)


def timed(first, second):
    return f"track,time,lat,lon\n007,{first},50,1\n007,{second},50.5,2\n"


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
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("50.5", "50,5"),
        CLEAN.replace("50.5", '"50,5"'),
        "sep=;\n" + CLEAN.replace(",", ";"),
        'My "tracks",,,\nTime,12:00\n\n' + CLEAN,
        CLEAN.replace(",1\n", ",1,\n").replace(",2\n", ",2,\n"),
        CLEAN.replace(",1\n", ",1\ntrack,time,lat,lon\n"),
        CLEAN.replace("2024-06-01T", "01.06.2024 ").replace("Z", ""),
        CLEAN.replace("2024-06-01T", "2024/6/1 ").replace("30Z", "30 +0000"),
        CLEAN.replace("2024-06-01T", "1-Jun-24 ").replace("Z", " PM"),
        timed("1717243200", "1717243230.0"),
        timed("1717243200000", "1717243230000"),
        timed("1717243200000000000", "1717243230000000000"),
        timed("20240601120000", "20240601120030"),
        timed('"June 1, 2024 12:00"', '"2024-06-01 12:00:30,000"'),
        CLEAN.replace("time", "Date,Time").replace("T12", ",12").replace("Z", ""),
    ],
)
def test_forms_of_one_file(text, saved):
    assert_is_the_clean_one(read_tracks(saved(text)))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (timed("01/06/2024 12:00", "01/06/2024 12:00:30"), {"dates": "day-first"}),
        (timed("6/1/24 12:00", "6/1/24 12:00:30"), {"dates": "month-first"}),
        (timed("45444.5", "45444.500347222"), {"time_unit": "excel"}),
        (
            CLEAN.replace("track,time,lat,lon", "Boat,When,N,E"),
            {"id": "boat", "time": "When", "lat": "N", "lon": "E"},
        ),
        (CLEAN.split("\n", 1)[1], {"id": "1", "time": "2", "lat": "3", "lon": "4"}),
        (CLEAN.replace("time", "d,c").replace("T12", ",12"), {"time": "d,c"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_an_option_settles_what_a_file_cannot(content, options, saved):
    flag = "time" if "time" in options else next(iter(options)).replace("_", "-")
    with pytest.raises(bourn.InputError, match=f"--{flag}"):
        read_tracks(saved(content))
    assert_is_the_clean_one(read_tracks(saved(content), **options))


def test_packed_files(saved, tmp_path):
    for suffix, library in ("gz", gzip), ("bz2", bz2), ("xz", lzma):
        packed = library.compress(CLEAN.encode())
        assert_is_the_clean_one(read_tracks(saved(packed, f"in.csv.{suffix}")))
        with pytest.raises(bourn.InputError, match="cannot read"):
            read_tracks(saved(packed[:-9], f"in.csv.{suffix}"))
    frame = pl.read_csv(CLEAN.encode(), infer_schema=False)
    frame.write_csv(tmp_path / "in.tsv.zst", separator="\t", compression="zstd")
    with zipfile.ZipFile(tmp_path / "day.zip", "w") as archive:
        archive.writestr("day.csv", CLEAN)
    for name in "in.tsv.zst", "day.zip":
        assert_is_the_clean_one(read_tracks(tmp_path / name))


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yyyy hh:mm:ss"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for k, row in enumerate(rows):
                sheet.write_row(k, 0, row)
    return file.getvalue()


def test_workbooks(saved):
    noon, later = (NOON.replace(second=s, tzinfo=None) for s in (0, 30))
    rows = [["track", "time", "lat", "lon"], ["007", noon, 50, 1], [], ["007", later, 50.5, 2]]
    apart = [
        ["track", "date", "time", "lat", "lon"],
        *(["007", t.date(), t.time(), *place] for _, t, *place in rows[1::2]),
    ]
    for content in (
        workbook(Notes=[["Hello"]], Empty=[], Log=[[], ["Title"], *rows]),
        workbook(A=apart),
    ):
        assert_is_the_clean_one(read_tracks(saved(content, "in.xlsx")))
    both = saved(workbook(A=rows, B=[[], *rows, ["8", noon, "north", 1]]), "in.xlsx")
    assert_is_the_clean_one(read_tracks(both, sheet="A"))
    for sheet, message in (None, "--sheet"), ("B", "sheet 'B', row 6"), ("C", "no sheet 'C'"):
        with pytest.raises(bourn.InputError, match=message):
            read_tracks(both, sheet=sheet)


def test_a_large_file_reads_as_a_small_one(saved, monkeypatch):
    rows = [
        f"{' ' * (k % 2)}0{k % 3};13/06/2024 12:00:0{k // 9};1,5;2;{k % 2},5;A" for k in range(45)
    ]
    path = saved("\n".join(["id;time;lat;lon;sog;type", *rows, ";;;;;", "01;;1,5;2;0,5;A"]))
    small = read_tracks(path)
    monkeypatch.setattr(delimited, "_LARGE", 0)
    large = read_tracks(path)
    assert large.carried["type"].dtype == pl.Categorical
    assert (large.summary, large.ids.to_list()) == (small.summary, ["00", "01", "02"])
    assert large.times.equals(small.times)
    assert large.carried.rows() == small.carried.rows()
    assert_array_equal(large.speed, small.carried["sog"])


def test_one_day_past_the_twelfth_settles_the_order(saved):
    for text, order in ("01/06/2024", "13/06/2024"), ("06/01/2024", "06/13/2024"):
        tracks = read_tracks(saved(timed(text, order)))
        assert tracks.times.dt.strftime("%m-%d").to_list() == ["06-01", "06-13"]
        assert "dates taken as" in tracks.summary


def test_numbers_that_are_not_dates_stay_seconds(saved):
    assert read_tracks(saved(timed(45000, 45030.5))).times.to_list() == [45000, 45030.5]
    assert read_tracks(saved(timed(1.7e9, 1.8e9)), time_unit="s").times.to_list() == [1.7e9, 1.8e9]


def test_a_time_zone_applies_where_there_is_no_offset(saved):
    path = saved(timed("2024-06-01 14:00", "2024-06-01T12:00:30Z"))
    assert_is_the_clean_one(read_tracks(path, timezone="Europe/Oslo"))
    for options, message in ({"timezone": "Oslo"}, "no time zone"), ({"zone": "UTC"}, "no option"):
        with pytest.raises(bourn.InputError, match=message):
            read_tracks(path, **options)


def test_the_hour_that_comes_twice(saved):
    def read(*clocks):
        rows = [f"2024-10-27 {clock},{k},0" for k, clock in enumerate(clocks)]
        return read_tracks(saved("\n".join(["time,x,y", *rows])), timezone="Europe/Oslo")

    tracks = read("01:50", "02:10", "02:50", "02:10", "02:50", "03:10")
    assert_array_equal(tracks.seconds / 60, [0, 20, 60, 80, 120, 140])
    assert_array_equal(tracks.points[:, 0], range(6))
    unsure = read("01:50", "02:10", "03:10")
    assert_array_equal(unsure.seconds / 60, [0, 140])
    assert "skipped 1 at local times that came twice" in unsure.summary
    with pytest.raises(bourn.InputError, match=r"row 2: .* skipped that time"):
        read_tracks(saved("time,x,y\n2024-03-31 02:30,0,0"), timezone="Europe/Oslo")


def test_skipped_rows_are_counted(saved):
    tracks = read_tracks(saved(CLEAN + "007,,1,1\n,2024-06-01,1,1\n,2024-06-02,1,1\n,,7,7"))
    assert_is_the_clean_one(tracks)
    assert "skipped 2 with no time, 2 with no track" in tracks.summary


def test_ais(saved):
    noaa = read_tracks(
        saved(
            "MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading\n"
            "1,2020-06-30T00:02:00,40,-74,102.3,-49.6,511\n"
            "1,2020-06-30T00:00:00,40,-74,3.5,-60.6,10\n"
            "1,2020-06-30T00:01:00,40,-74,0,360,20\n"
        )
    )
    assert_allclose([noaa.speed, noaa.course], [[3.5, 0, np.nan], [349, np.nan, np.nan]])
    assert (noaa.accuracy, noaa.breaks) == (None, None)
    danish = read_tracks(
        saved(
            "# Timestamp,Type of mobile,MMSI,Latitude,Longitude,Heading\n"
            "01/06/2024 12:00:00,Class A,002190047,55,8,256\n"
            "01/06/2024 12:00:00,Class A,219014851,91,0,196\n"
        )
    )
    assert (danish.ids[0], danish.times[0], danish.course) == ("002190047", NOON, None)
    assert "no position in 1; no track has fixes at two times" in danish.summary


def test_opensky_and_gtfs(saved):
    sky = read_tracks(
        saved(
            "time,icao24,lat,lon,velocity,heading,callsign,lastposupdate\n"
            "1717243200,00e123,50,1,200,360,AB12   ,1717243199.5\n"
            "1717243210,00e123,50,1,200,-1,AB12   ,1717243199.5\n"
        )
    )
    assert (sky.ids[0], sky.times[0], sky.carried["callsign"][0]) == ("00e123", NOON, "AB12")
    assert sky.located.tolist() == [True, False]
    assert_array_equal([sky.speed, sky.course], [[200, 200], [0, np.nan]])
    angled = read_tracks(saved("track,icao24,time,lat,lon\n91.5,a1,0,5,5\n93,a1,9,5,6"))
    assert (angled.ids.to_list(), angled.course.tolist()) == (["a1"], [91.5, 93])
    header = "id,vehicle.id,timestamp,position.latitude,position.longitude,position.bearing\n"
    bus = read_tracks(saved(header + "1,b7,1717243200,30,-97,-90\n2,b7,1717243260,0,0,0"))
    assert (bus.ids.to_list(), bus.course[0], bus.located.tolist()) == (["b7"], 270, [True, False])


def test_movebank(saved):
    tracks = read_tracks(
        saved(
            "visible,timestamp,location-long,location-lat,gps:hdop,manually-marked-outlier,"
            "algorithm-marked-outlier,manually-marked-valid,tag-local-identifier,"
            "individual-local-identifier\n"
            "true,2017-08-08 20:00:00.000,1,41,1.5,,,,48,Ann\n"
            "false,2017-08-08 20:01:00.000,2,41,1,,,,48,Ann\n"
            "true,2017-08-08 20:02:00.000,3,41,1,TRUE,,,48,Ann\n"
            "true,2017-08-08 20:03:00.000,4,41,0,,true,true,49,Ann\n"
            "true,2017-08-09 20:00:00.000,5,41,2,,,,48,Bo\n"
        )
    )
    assert (tracks.ids.to_list(), tracks.points[:, 0].tolist()) == (["Ann", "Bo"], [1, 4, 5])
    assert_array_equal(tracks.accuracy, [1.5, np.nan, 2])
    assert "skipped 1 marked as outliers, 1 not visible" in tracks.summary


def test_projected_positions(saved):
    """On a zone's central meridian at the equator, UTM has its false easting and no northing."""
    path = saved("time,Easting,Northing\n0,500000,0\n1,,")
    tracks = read_tracks(path, crs="EPSG:32633")
    assert_allclose(tracks.points, [[15, 0], [np.nan, np.nan]], atol=1e-9)
    assert (tracks.geographic, read_tracks(path).geographic) == (True, False)
    places = read_destinations(saved("name,x,y\na,500000,0"), True, {"crs": 32633})
    assert_allclose(places.points, [[15, 0]], atol=1e-9)
    for crs, message in ("nonsense", "no system of map"), (32633, "looks like degrees"):
        with pytest.raises(bourn.InputError, match=message):
            read_tracks(saved(CLEAN), crs=crs)


def test_a_folder_of_different_layouts(saved, tmp_path):
    saved("MMSI,BaseDateTime,LAT,LON,SOG,Name\n7,2024-06-01T12:00:30,50.5,2,4,Ada", "a.csv")
    saved("lon;lat;time;id;speed;NAME\n1;50;1717243200;7;2,5;Ada", "b.CSV")
    saved("time,lat,lon\n2024-06-01,3,3", "walk.csv")
    saved("time,lat,lon\n", "empty.csv")
    saved("Notes", "README.txt")
    tracks = read_tracks(tmp_path)
    assert tracks.ids.to_list() == ["7", "walk"]
    assert_array_equal(tracks.points, [[1, 50], [2, 50.5], [3, 3]])
    assert_array_equal(tracks.speed, [np.nan, 4, np.nan])  # the other is in another unit
    assert tracks.carried["Name"].to_list() == ["Ada", "Ada", None]
    assert "skipped 1 other files or folders, 1 files with no fixes" in tracks.summary
    assert read_tracks([tmp_path, tmp_path / "a.csv"], id="none").rows.lengths.tolist() == [3]
    with pytest.raises(bourn.InputError, match="one has dates and the other plain seconds"):
        read_tracks([tmp_path / "a.csv", saved(timed(0, 1))])


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("ais-noaa-2023.csv", "1,000 tracks.*snapshot"),
        ("ais-noaa-new-york-2020.csv", "8,689 rows in 295 tracks.*course from COG$"),
        ("ais-danish-2018.csv", "138 rows.*day-first.*snapshot"),
        ("flights-sample.csv", "has no header.*does not line up"),
        ("buses-austin-2015-03-08.csv", "3,000 rows.*from vehicle_id"),
        ("movebank-bats.csv", "9,873 rows in 8 tracks"),
        ("movebank-frigatebirds.csv", "3,000 rows in 35 tracks"),
        ("around-visnjan-with-car.gpx", "104 rows in 1 track"),
        ("cerknicko-jezero.gpx", "296 rows.*7 waypoints"),
        ("cerknicko-without-times.gpx", "with no time"),
        ("korita-zbevnica.gpx", "513 rows.*358 with no time"),
        ("Mojstrovka.gpx", "times .* are meaningless"),
        ("blue-hills.geojson", "3 tracks.*46 waypoints"),
    ],
)
def test_real_files(name, outcome, shared_data):
    try:
        said = read_tracks(shared_data / "raw" / name).summary
    except bourn.InputError as error:
        said = str(error)
    assert re.search(outcome, said)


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
        pandas.set_index("time").rename_axis(None),
        [frame[1:], pandas[:1]],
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
        (CLEAN.replace("50.5", "5O.5"), "row 3: column 'lat' holds '5O.5'; write a number"),
        (CLEAN.replace("\n0", "\n\n0").replace("50.5", "inf"), "row 5: column 'lat' holds 'inf'"),
        (CLEAN.replace("50.5", "120"), "row 3: column 'lat' .* swapped"),
        (
            CLEAN.replace("2024-06-01", "01/06/2024"),
            "row 2: .* --dates day-first or --dates month-first",
        ),
        (CLEAN.replace("2024-06-01", "13-06-24"), "row 2: .* day-first or --dates year-first"),
        (timed("13/06/2024", "06/14/2024"), "row 3: .* not a date with the day first"),
        (timed("2024-06-01 12:00", "2024-06-01 12:01 EST"), "row 3: column 'time' .* ISO 8601"),
        (timed("12:00:00", "12:00:30"), "row 2: .* has no date"),
        (timed(1717243200, 1717243230000), "column 'time' holds '1717243200'; the other times"),
        (timed("", ""), "no fix that can be used: skipped 2 with no time"),
        ("date,time,x,y\n2024-06-01,1230,0,0", "write times of day as 12:30:00"),
        ("time;x;y\n0;1.500;2,5", "row 2: column 'x' holds '1.500'; write a number"),
        ('time,x,y\n0,"1,500",2', "row 2: column 'x' holds '1,500'; write a number"),
        (CLEAN.replace("007", "3.67E+08"), "row 2: .* a spreadsheet has rounded the id"),
        (CLEAN + '"007,1,2,3\n', "row 4 has a quotation mark that is not closed"),
        ("time,x,y" + "".join(f"\n2024-06-01,{k},0" for k in range(20)), "are meaningless"),
        ("time,x,y\n3e11,0,0", "row 2: column 'time' .* --time-unit"),
        ("time,x,y\n0,,1", "no row with both 'x' and 'y'"),
        (CLEAN + "007,1,2,3,4\n", "row 4 has 5 fields, but the header has 4"),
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
        (saved(CLEAN, "text.xlsx"), "text.xlsx as a workbook"),
        (saved(CLEAN, "in.shp"), "cannot read .shp files"),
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


def test_a_hemisphere_in_its_own_column_gives_the_sign(saved):
    text = "time,latitude,N/S,longitude,side\n0,48.1,S,11.5,w\n1,-2,S,3,E\n2,5,N,-4,"
    assert read_tracks(saved(text)).points.tolist() == [[-11.5, -48.1], [3, -2], [-4, 5]]


def test_numbers_that_may_not_be_seconds_are_asked_about(saved):
    def track(times):
        return {"time": times, "lat": [48.0] * len(times), "lon": [11.0] * len(times)}

    days, minutes = (
        [2460108.5 + k / 1440 for k in range(12)],
        [*range(115500, 116000, 100), *range(120000, 120700, 100)],
    )
    for times, message in (days, "Julian days"), (minutes, "hours, minutes and seconds"):
        with pytest.raises(bourn.InputError, match=message):
            read_tracks(track(times))
    assert str(read_tracks(track(days), time_unit="julian").times[1]) == "2023-06-13 00:01:00+00:00"
    assert read_tracks(track(range(115500, 117000, 10))).seconds[-1] == 1490
    with pytest.raises(bourn.InputError, match="row 3 has a quotation mark in a value"):
        read_tracks(saved('time,x,y,note\n0,0,0,a\n1,1,1,12" pipe\n2,2,2,b\n3,3,3,c\n'))
