"""The `bourn` command, as a user runs it."""

import contextlib
import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest
import typer
from polars.testing import assert_frame_equal

import bourn
from bourn.cli.commands import app
from bourn.cli.output import Outputs
from bourn.cli.terminal import show
from bourn.tracks.reading import Reading

EXAMPLES = Path(__file__).parents[1] / "examples"
TRACKS, PORTS = EXAMPLES / "simulated-tracks.csv", EXAMPLES / "simulated-ports.csv"


@pytest.fixture
def run(tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "bourn", *map(str, words)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_the_example_is_what_simulate_makes(run, tmp_path):
    assert run("simulate", "-o", "t.csv", "--destinations", "p.csv").returncode == 0
    for made, kept in ("t.csv", TRACKS), ("p.csv", PORTS):
        assert_frame_equal(pl.read_csv(tmp_path / made), pl.read_csv(kept), rel_tol=1e-8)


def test_predict_pipes_csv_and_names_the_true_destinations(run, tmp_path):
    done = run(
        "predict",
        TRACKS,
        "--destinations",
        PORTS,
        "--ahead",
        "5min",
        "--probabilities",
        "p.parquet",
    )
    assert "Model: --motion" in done.stderr
    table = pl.read_csv(io.StringIO(done.stdout), try_parse_dates=True)
    truth = pl.read_csv(TRACKS).unique("track", maintain_order=True)
    assert table["destination"].to_list() == truth["destination"].to_list()
    summary, each = bourn.tracks.predict(TRACKS, PORTS, ahead=300, probabilities=True)
    assert_frame_equal(table, summary)
    assert_frame_equal(pl.read_parquet(tmp_path / "p.parquet"), each)


def test_smooth_writes_what_its_twin_returns(run, tmp_path):
    done = run("smooth", TRACKS, "--every", "30s", "--noise", 12, "-o", "out.parquet")
    assert (done.returncode, done.stdout) == (0, "")
    assert_frame_equal(
        pl.read_parquet(tmp_path / "out.parquet"), bourn.tracks.smooth(TRACKS, every=30, noise=12)
    )


def test_the_flags_for_reading_reach_the_reader(run, saved):
    header = "Boat;When;E;N;status\n"
    files = [
        saved(f"{header}007;01/06/2024 14:0{k};500000;{k}00,5;ok", f"{k}.csv") for k in range(4)
    ]
    flags = "--id boat --time When --lon E --lat N --crs 32633 --dates day-first --timezone CET"
    done = run("predict", *files, *flags.split(), "--ahead", "1min")
    assert "4 rows in 1 track, from 4 files with Boat, When, N, E" in done.stderr
    row = pl.read_csv(io.StringIO(done.stdout), infer_schema=False).row(0, named=True)
    assert (row["track"], row["time"], row["status_given"]) == ("007", "2024-06-01T12:03:00Z", "ok")
    assert float(row["ahead_lon"]) == pytest.approx(15)


def test_every_command_that_reads_tracks_has_every_option_of_the_reader():
    commands = typer.main.get_command(app).commands
    for name in commands.keys() - {"field"}:
        command = commands[name]
        missing = Reading.__annotations__.keys() - {parameter.name for parameter in command.params}
        assert bool(missing) == (name == "simulate")
        assert f"bourn {name}" in command.epilog


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["smooth", "absent.csv", "-o", "old.csv"], "cannot read absent.csv"),
        (["predict", TRACKS, "--destinations", TRACKS, "-o", "old.csv"], "no column 'name'"),
        (["smooth", "old.csv", "-o", "./old.csv"], "already an input or an output"),
        (
            ["simulate", "-o", "old.csv", "--destinations", "old.csv"],
            "already an input or an output",
        ),
        (["simulate", "-o", "old.csv", "--destinations", "no/p.csv"], "there is no folder no"),
        (["smooth", TRACKS, "-o", "out.txt"], "end its name with .csv, .tsv, .parquet"),
        (["smooth", ".", "-o", "old.csv"], "already an input or an output"),
        (["smooth", TRACKS, "--report", "old.csv"], "end the name old.csv with .html"),
        (["trips", "absent.csv", "-o", "t.gpx"], "a list of trips has no positions"),
        (["predict", "absent.csv", "-o", "t.geojson"], "only with --ahead or --at"),
    ],
)
def test_a_failure_is_one_line_and_touches_nothing(words, message, run, tmp_path):
    (tmp_path / "old.csv").write_text("precious")
    done = run(*words)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.csv": "precious"}


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_write_that_is_cut_short_leaves_every_output_as_it_was(failure, tmp_path, monkeypatch):
    def fail(table, file):
        file.write(b"half")
        raise failure

    monkeypatch.setattr(pl.DataFrame, "write_parquet", fail)
    (tmp_path / "old.csv").write_text("precious")
    with pytest.raises((bourn.InputError, KeyboardInterrupt)):
        Outputs([tmp_path / "old.csv", tmp_path / "new.parquet"], []).write(
            *[pl.DataFrame({"a": [1]})] * 2
        )
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.csv": "precious"}


def test_every_command_writes_its_report(run, tmp_path):
    bourn.tracks.write(bourn.tracks.simulate(40, complete=True)[0], tmp_path / "trips.parquet")
    for title, words in {
        "Smoothed tracks": ["smooth", TRACKS, "--every", "30s", "--max-gap", "2min"],
        "Stops": ["stops", TRACKS],
        "Trips": ["trips", TRACKS],
        "Learned routes": ["fit", "trips.parquet", "-o", "m.bourn"],
        "Predictions": ["predict", TRACKS, "--model", "m.bourn", "--id", "track"],
        "Evaluation": ["evaluate", "trips.parquet"],
    }.items():
        done = run(*words, "--report", "page.html")
        assert (done.returncode, "\x1b" in done.stderr) == (0, False), done.stderr
        assert title in (tmp_path / "page.html").read_text()[:2000]


STUCK = """
import hashlib, sys, polars, bourn.cli
def write(table, file):
    file.write(b"half")
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2 * 10**9)  # minutes in one call, deaf to signals
polars.DataFrame.write_parquet = write
sys.argv[1:] = ["simulate", "-o", "old.parquet"]
bourn.cli.main()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_long_work_shows_a_bar_and_stops_when_told(name, tmp_path):
    (tmp_path / "old.parquet").write_text("precious")
    screen, terminal = os.openpty()
    process = subprocess.Popen(
        [sys.executable, "-c", STUCK],
        cwd=tmp_path,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as screen:
        shown = b""
        while b"Writing" not in shown:
            shown += screen.read(1000)
        while len(list(tmp_path.iterdir())) < 2:
            time.sleep(0.01)
        process.send_signal(getattr(signal, name))
        assert process.wait(20) == 128 + getattr(signal, name)
        with contextlib.suppress(OSError):
            while more := screen.read(1000):
                shown += more
    assert b"Traceback" not in shown
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")  # the cursor is back
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {"old.parquet": "precious"}


def test_ids_stay_text_in_a_spreadsheet_and_in_a_terminal(tmp_path, capsys):
    ids = ["=1+1", "-2+3", "@x", "-12", "[red]a\x1b[2J"]
    table = pl.DataFrame({"track": ids, "time": 0.0})
    Outputs([tmp_path / "out.csv"], []).write(table)
    assert pl.read_csv(tmp_path / "out.csv")["track"].to_list() == [
        "'=1+1",
        "'-2+3",
        "'@x",
        *ids[3:],
    ]
    show(table)
    assert r"[red]a\x1b[2J" in capsys.readouterr().out


def test_a_narrow_terminal_gets_whole_cells(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    show(bourn.tracks.predict(TRACKS, PORTS, ahead=60))
    shown = capsys.readouterr().out
    assert max(map(len, shown.splitlines())) <= 60
    assert all(
        text in shown for text in ("simulated-port-5", "2030-01-01 00:26:31", "ahead_radius_m")
    )


@pytest.mark.parametrize("words", [["--help"], ["predict", "--help"], ["--version"]])
def test_importing_and_asking_for_help_load_nothing_heavy(words, python):
    script = f"""
import sys, bourn, bourn.cli
sys.argv[1:] = {words}
try:
    bourn.cli.main()
except SystemExit as stop:
    print(stop.code, sorted({{"numba", "polars", "numpy", "scipy"}} & set(sys.modules)))
"""
    assert python("-c", script).splitlines()[-1] == "0 []"
