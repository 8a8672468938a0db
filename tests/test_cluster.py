"""Shards and Dask. The oracle is the same command in one process, with the files read whole."""

import io
import logging
import os
import signal
import subprocess
import sys
import time

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

import bourn
from bourn.cli.commands import app
from bourn.tracks import predict, shards, smooth, stops, trips
from bourn.tracks.cluster import blocks
from bourn.tracks.cluster.gathering import gather
from bourn.tracks.cluster.running import DaskRunner
from bourn.tracks.files import delimited, others
from bourn.tracks.fleet import read_fleet
from bourn.tracks.reading import read_tracks
from bourn.tracks.tables import uncoded

MEASURES = "target", "spill", "pause", "terminate"  # that Dask takes when memory is short


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(shards, "ROWS", 600)
    monkeypatch.setattr(blocks, "BYTES", 400)
    monkeypatch.setattr(blocks, "ROWS", 10)
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def harbour():
    """Trips that end in a wait, in order of time; and their ports."""
    fixes, ports = bourn.tracks.simulate(40, complete=True, every=30, seed=3)
    last, later = fixes.group_by("track", maintain_order=True).last(), pl.col("time")
    waits = [last.with_columns(later + pl.duration(minutes=k)) for k in range(1, 25)]
    fixes = pl.concat([fixes, *waits]).sort("time", maintain_order=True)
    late = pl.col("track") == fixes["track"].unique(maintain_order=True)[-1]
    return fixes.with_columns(height=pl.int_range(pl.len()), flag=pl.when(late).then(1.5)), ports


def spread(table, parts=4):
    return dd.from_pandas(table.to_pandas(), npartitions=parts)


def assert_same(frame, table):
    assert_frame_equal(pl.from_pandas(frame.compute()), uncoded(table), check_exact=True)


@pytest.mark.parametrize(
    ("verb", "options"),
    [(smooth, {}), (smooth, {"every": 9}), (stops, {}), (trips, {}), (predict, {"ahead": 60})],
)
def test_a_dask_frame_gives_a_dask_frame_with_the_same_rows(verb, options, harbour):
    fixes, _ = harbour
    frame, table = verb(spread(fixes), **options), verb(fixes, **options)
    assert isinstance(frame, dd.DataFrame)
    assert frame.npartitions > 3
    assert table["track"].n_unique() == 40
    assert_same(frame, table)


def test_predictions_for_a_moment_before_whole_shards(harbour):
    fixes, ports = harbour
    rank = pl.col("track").cast(pl.String).rank("dense")
    fixes = fixes.with_columns(pl.col("time") + pl.duration(hours=rank)).sort("time")
    model, at = bourn.tracks.fit(fixes, ports), fixes["time"][len(fixes) // 3]
    for options in {"destinations": ports}, {"model": model}:
        options |= {"at": at, "ahead": 60, "probabilities": True}
        tables = predict(fixes, **options)
        assert 20 < (tables[0]["status"] == "no position").sum() < 30
        for frame, table in zip(predict(spread(fixes), **options), tables, strict=True):
            assert_same(frame, table)
    assert_same(smooth(spread(fixes), model=model), smooth(fixes, model=model))


def test_partitions_may_differ_in_their_types():
    fixes = pl.DataFrame({"id": [1, 2] * 6, "t": range(12), "x": range(12), "y": 0, "z": 7})
    parts = fixes[:6], fixes[6:].cast({"id": float, "z": float}), fixes[:0]
    frame = dd.from_delayed([dask.delayed(p.to_pandas()) for p in parts], verify_meta=False)
    assert_same(smooth(frame), smooth(pl.concat(parts, how="vertical_relaxed")))


def test_shards_change_nothing_but_what_is_estimated(harbour, monkeypatch, caplog):
    """With a sample of everything, the answers are those of one shard."""
    fixes, ports = harbour
    calls = [
        lambda: smooth(fixes, every=20).with_columns(pl.col("course") * (pl.col("speed") > 0.1)),
        lambda: stops(fixes, destinations=ports[:2]),
        lambda: trips(fixes),
        lambda: predict(fixes, ports, ahead=60),
    ]
    caplog.set_level(logging.INFO, "bourn")
    monkeypatch.setattr(shards, "quotas", lambda fixes: fixes)
    sharded, said = [call() for call in calls], list(caplog.messages)
    caplog.clear()
    monkeypatch.setattr(shards, "ROWS", 10**6)
    for table, call in zip(sharded, calls, strict=True):
        assert_frame_equal(table, call(), rel_tol=1e-6, abs_tol=1e-6)
    assert said == caplog.messages


def test_every_shard_has_a_position_and_the_sample_has_many_tracks():
    rng = np.random.default_rng(0)
    for _ in range(200):
        rows = rng.integers(1, rng.choice([30, 900, 5000]), rng.integers(1, 200))
        located = rows * (rng.random(len(rows)) < rng.choice([0.1, 1]))
        located[rng.integers(len(rows))] = 1
        ranges, quotas = shards.ranges(rows, located), shards.quotas(located)
        assert [k for a, b in ranges for k in range(a, b)] == list(range(len(rows)))
        assert all(located[a:b].any() for a, b in ranges)
        assert (quotas <= located).all()
        assert min(located.sum(), 600) <= quotas.sum() < 3 * 600
        assert np.count_nonzero(quotas) >= min(np.count_nonzero(located), 30)


def test_a_long_track_is_sampled_in_stretches_from_end_to_end():
    x = np.where(np.arange(101) == 50, np.nan, 1.0)
    tracks = read_tracks({"time": np.arange(101), "x": x, "y": x})
    assert shards.sampled(tracks, np.array([8])).seconds.tolist() == [0, 1, 32, 33, 66, 67, 99, 100]


@pytest.mark.parametrize(
    ("odd", "kind"),
    [
        ("7", pl.Int64),
        ("7.5", pl.Float64),
        ("07", pl.String),
        ("2999.0", pl.String),
        ("0.12345678901234567890", pl.String),
    ],
)
def test_one_value_settles_the_type_of_a_carried_column(odd, kind, saved, monkeypatch):
    monkeypatch.setattr(others, "_WITNESSES", 5)
    lines = [f"{k // 50},{k},{k},0,{k}" for k in range(3000)] + [f"59,3000,3000,0,{odd}"]
    parts = read_fleet(saved("\n".join(["id,t,x,y,note", *lines])), {}).shards
    assert [part.carried.schema["note"] for part in parts] == [kind] * 6


def assert_read_alike(source, **options):
    """Both give the same shards, or the same refusal."""

    def outcome(read):
        try:
            fleet = read()
        except bourn.InputError as error:
            return str(error), []
        return fleet.summary, fleet.fetch("", lambda tracks: tracks)

    said, here = outcome(lambda: read_fleet(source, options))
    heard, there = outcome(lambda: gather(source, options, DaskRunner()))
    assert heard == said
    for a, b in zip(here, there, strict=True):
        assert (a.ids.to_list(), a.times.to_list()) == (b.ids.to_list(), b.times.to_list())
        for name in "points", "speed", "course", "accuracy", "breaks":
            np.testing.assert_array_equal(getattr(a, name), getattr(b, name))
        assert_frame_equal(a.carried, b.carried)
    return said


def rows(header, usual, last):
    """Only the last block shows what the file is."""
    lines = [usual.format(k=k, odd=k % 3, unix=1_700_000_000 + k) for k in range(10, 60)]
    return "\n".join([header, *lines, last, ""])


FILES = {
    "month-first": rows("id,time,x,y", "{odd},01/02/2020 00:{k},{k},0", "1,01/13/2020 00:00,1,1"),
    "is unclear": rows("id,time,x,y", "{odd},01/01/2020 00:{k},{k},0", "1,01/02/2020 00:00,1,1"),
    "taken as unix": rows("id,time,x,y", "{odd},{unix},{k},0", "\n".join(["1,0,1,1"] * 9)),
    "50 with no track": rows("track,mmsi,time,x,y", ",{odd},{k},{k},0", "a,1,1,1,1"),
    "50 with no time": rows("id,time,t,x,y", "{odd},,{k},{k},0", "1,2020-01-01,1,1,1"),
    "no position in 50": rows("id,t,lat,lon", "{odd},{k},0,0", "1,1,50,50"),
    "from id, t, lat": rows("id,t,lat,lon", "{odd},{k},5,181", "1,1,5,182"),
    "course from course": rows("id,t,x,y,course", "{odd},{k},{k},0,-1", "1,1,1,1,-20"),
    "speed from sog": rows("id,t,x,y,sog,speed", "{odd},{k},{k},0,,4", "1,1,1,1,3,4"),
    "from track,": rows("icao24,track,t,x,y", "a{odd},{k},{k},{k},0", "b,999,1,1,1"),
    "one track": rows("name,t,x,y,", "{k},{k},{k},0,", "z,1,1,999,unnamed"),
    "51 rows in 3": rows("Title\n\nid,t,x,y,note", '{odd},{k},{k},0,"a\n""b"",\nc"', "1,1,1,1"),
    "repeating the header": rows("id;t;x;y;z", "{odd};{k};{k},5;0\r\n", "id;t;x;y;z"),
    "50 stale": rows("id,t,x,y,lastposupdate", "1,{k},5,5,7", "1,99,5,5,7"),
    "row 54: column 'x'": rows("Title\n\nid,t,x,y", "{odd},{k},{k},0", "1,1,far,1"),
    "row 52 has 5 fields": rows("id,t,x,y", "{odd},{k},{k},0", "1,1,1,1,1"),
    "no row with": rows("id,t,x,y", "{odd},{k},,0", "1,1,,1"),
}


@pytest.mark.parametrize("expected", FILES)
def test_a_file_in_blocks_is_read_as_it_is_whole(expected, saved, monkeypatch):
    monkeypatch.setattr(blocks, "BYTES", 100)
    monkeypatch.setattr(delimited, "_LARGE", 0)
    assert expected in assert_read_alike(saved(FILES[expected]))


def test_tracks_span_files_of_different_kinds(harbour, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BYTES", 30_000)
    monkeypatch.setattr(blocks, "ROWS", 400)
    fixes, _ = harbour
    fixes[:900].write_csv(tmp_path / "a.csv")
    fixes[900:1800].drop("height").write_parquet(tmp_path / "b.parquet")
    fixes[1800:].write_csv(tmp_path / "c.csv.gz", compression="gzip")
    fixes[:40].drop("track").write_csv(tmp_path / "d.csv")
    bourn.tracks.write(fixes[:60], tmp_path / "e.gpx")
    (tmp_path / "f.csv").write_text("id,t,lat,lon\n")
    assert "from 5 files" in assert_read_alike(tmp_path)
    assert "one track" in assert_read_alike(tmp_path, id="none")


def test_the_folders_of_partitioned_parquet_are_columns(harbour, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "ROWS", 50)
    fixes = harbour[0].sort("track", maintain_order=True)[:400]
    fixes = fixes.with_columns(track="a/" + pl.col("track"))
    fixes.to_pandas().to_parquet(tmp_path, partition_cols=["track", "destination"])
    assert f"400 rows in {fixes['track'].n_unique()} tracks" in assert_read_alike(tmp_path)
    tracks = read_tracks(tmp_path)
    assert set(tracks.ids) == set(fixes["track"])
    assert set(tracks.carried["destination"]) == set(fixes["destination"])


def test_real_files_in_blocks(shared_data, monkeypatch):
    monkeypatch.setattr(shards, "ROWS", 3000)
    for path in sorted((shared_data / "raw").glob("*.csv")):
        monkeypatch.setattr(blocks, "BYTES", path.stat().st_size // 4)
        assert " rows in " in assert_read_alike(path) or path.name == "flights-sample.csv"


def test_hours_that_came_twice_are_refused_in_blocks(saved):
    path = saved(rows("id,time,x,y", "{odd},2020-10-25 01:{k},{k},0", "1,2020-10-25 02:30,1,1"))
    with pytest.raises(bourn.InputError, match=r"row 52.*came twice.*give times with their offset"):
        gather(path, {"timezone": "Europe/Oslo"}, DaskRunner())


def test_other_verbs_refuse_a_dask_frame(harbour):
    with pytest.raises(bourn.InputError, match="call its compute"):
        bourn.tracks.fit(spread(harbour[0]))


COMMAND = """
import pathlib, time, bourn.cli
from bourn.tracks import shards
from bourn.tracks.cluster import blocks, running
shards.ROWS, blocks.BYTES, blocks.ROWS = 600, 60_000, 200_000
def stream(self, work, tasks, stream=running.DaskRunner.stream):
    for value in stream(self, work, tasks):
        yield value
        while pathlib.Path("../hold").exists():
            pathlib.Path("../held").touch()
            time.sleep(0.02)
running.DaskRunner.stream, running._AHEAD = stream, 1
bourn.cli.main()
"""


@pytest.fixture
def start(harbour, tmp_path):
    """The command, in small shards. While the file `hold` exists, it waits after the first."""
    for name in "work", "scratch":
        (tmp_path / name).mkdir()
    harbour[0].write_csv(tmp_path / "in.csv")
    started = []

    def start(*words, hold=False):
        if hold:
            (tmp_path / "hold").touch()
        process = subprocess.Popen(
            [sys.executable, "-c", COMMAND, *map(str, words)],
            cwd=tmp_path / "work",
            env=os.environ | {"TMPDIR": str(tmp_path / "scratch")},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        started.append(process)
        while hold and not (tmp_path / "held").exists():
            assert process.poll() is None, process.communicate()
            time.sleep(0.02)
        return process

    yield start
    for process in started:
        process.terminate()
        process.communicate()


def workers_of(process):
    return [c for c in psutil.Process(process.pid).children() if "spawn_main" in str(c.cmdline())]


posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@posix
def test_a_local_cluster_is_private_and_outlives_a_killed_worker(start, tmp_path):
    process = start("smooth", "../in.csv", "--workers", 2, "-o", "out.csv", hold=True)
    workers = workers_of(process)
    sockets = [s for p in [psutil.Process(process.pid), *workers] for s in p.net_connections()]
    assert len(workers) == 2
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
    workers[0].kill()
    (tmp_path / "hold").unlink()
    _, said = process.communicate()
    assert (process.returncode, "distributed" in said) == (0, False), said
    bourn.tracks.write(smooth(tmp_path / "in.csv"), tmp_path / "alone.csv")
    assert (tmp_path / "work" / "out.csv").read_bytes() == (tmp_path / "alone.csv").read_bytes()
    assert not list((tmp_path / "scratch").iterdir())


@posix
def test_an_interrupt_leaves_no_worker_and_no_file(start, tmp_path):
    (tmp_path / "work" / "old.parquet").write_text("precious")
    process = start("stops", "../in.csv", "--workers", 1, "-o", "old.parquet", hold=True)
    (worker,) = workers_of(process)
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    _, said = process.communicate(timeout=20)  # which waits for all that share its pipes
    assert (process.returncode, said.splitlines()[-1][:6]) == (130, "Found:"), said
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
    assert {p.name: p.read_text() for p in (tmp_path / "work").iterdir()} == {
        "old.parquet": "precious"
    }
    assert not list((tmp_path / "scratch").iterdir())


@posix
def test_joining_a_scheduler(start, harbour, tmp_path):
    import distributed

    harbour[1].write_csv(tmp_path / "ports.csv")
    pl.DataFrame({"t": range(10**6), "x": 0, "y": 0}).write_parquet(tmp_path / "long.parquet")
    with (
        dask.config.set({f"distributed.worker.memory.{name}": False for name in MEASURES}),
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=8,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit="1GB",
        ) as cluster,
    ):
        joining = "--scheduler", cluster.scheduler_address
        words = "--destinations", "../ports.csv", "--probabilities", "each.parquet", *joining
        printed, said = start("predict", "../in.csv", *words).communicate()
        _, refusal = start("smooth", "../long.parquet", *joining).communicate()
    table, each = predict(tmp_path / "in.csv", tmp_path / "ports.csv", probabilities=True)
    assert printed, said
    assert_frame_equal(pl.read_csv(io.StringIO(printed), schema=table.schema), table)
    assert_frame_equal(pl.read_parquet(tmp_path / "work" / "each.parquet"), each, check_exact=True)
    assert "the only track, which cannot be divided, would put 1,000,000 rows" in refusal


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("smooth --workers 1 --report r.html", "cannot make a --report"),
        ("stops --workers 1 -o s.gpx", "a cluster writes its table in parts"),
        ("predict --workers 1 --model m --paths p.csv", "cannot write --paths"),
        ("trips --workers 0", "--workers is 0"),
        ("trips --workers 1 --scheduler 127.0.0.1:1", "has its own workers"),
        ("trips --worker-memory 2GB", "needs --workers"),
    ],
)
def test_what_a_cluster_cannot_do_is_refused_before_it_starts(words, message):
    with pytest.raises(bourn.InputError, match=message):
        app([*words.split(), "absent.csv"], standalone_mode=False)
