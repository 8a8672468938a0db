"""The commands and their options. Nothing heavy is imported until one of them runs."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import bourn
from bourn.cli import feed, fields
from bourn.cli.cluster import Cluster
from bourn.cli.flags import Flags, reads_tracks
from bourn.cli.output import Outputs, check, print_table
from bourn.core.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(fields.app, name="field")


def _examples(*lines: str) -> str:
    return "\n\n".join(["Examples:", *(f"bourn {line}" for line in lines)])


def _model_option(text: str, metavar: str | None = None) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Model (estimated unless given)")


_TRACKS = (
    "Files or a folder of CSV, TSV, Parquet, Excel, GPX or GeoJSON, with an id, a time and a "
    "position for each fix."
)
TracksFiles = Annotated[list[Path], Argument(metavar="TRACKS...", help=_TRACKS)]
Output = Annotated[
    Path | None,
    Option(
        "-o",
        "--output",
        metavar="OUT",
        help="A .csv, .tsv, .parquet, .geojson or .gpx file; else standard output.",
    ),
]
Report = Annotated[
    Path | None,
    Option(metavar="OUT.html", help="Also write a page to explore, which works offline."),
]
Motion = Annotated[
    Literal["constant-velocity", "integrated-ou"] | None, _model_option("How the tracks move.")
]
Noise = Annotated[
    float | None, _model_option("Standard deviation of a fix on each axis.", "METRES")
]
Intensity = Annotated[
    float | None, _model_option("Variance that the velocity gains in a second.", "M2/S3")
]
Timescale = Annotated[str | None, _model_option("How long a velocity lasts.", "DURATION")]
Places = Annotated[
    Path | None,
    Option(metavar="FILE", help="Names for places: name, lat/lon or x/y; radius_m if known."),
]
ModelFile = Annotated[Path | None, Option(metavar="FILE", help="Routes learned by bourn fit.")]
TripsFiles = Annotated[
    list[Path],
    Argument(metavar="TRIPS...", help="Tracks with a column 'destination', or a raw log."),
]
Radius = Annotated[float | None, _model_option("How far a track may stray in a stop.", "METRES")]
Dwell = Annotated[str | None, _model_option("The shortest stop, as in 5min.", "DURATION")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"bourn {bourn.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Where things were, where they are going, and when they will arrive."""


@app.command(
    epilog=_examples(
        "smooth ais.csv --every 30s -o clean.parquet",
        "smooth ais-2024/ --workers 8 -o clean.parquet",
        "smooth rides/ -o rides.geojson --report rides.html",
        "smooth log.xlsx --id Boat --dates day-first --timezone Europe/Oslo",
        "smooth survey.csv --lon East --lat North --crs EPSG:32633 -o survey.gpx",
    )
)
@reads_tracks
def smooth(
    tracks: TracksFiles,
    reading: Flags,
    cluster: Cluster,
    every: Annotated[
        str | None, Option(metavar="DURATION", help="Resample, as in 30s; else a row for each fix.")
    ] = None,
    max_gap: Annotated[
        str | None,
        Option(
            metavar="DURATION",
            help="A longer silence ends a segment; else an hour, or 20 of the track's intervals.",
        ),
    ] = None,
    model: ModelFile = None,
    output: Output = None,
    report: Report = None,
    motion: Motion = None,
    noise: Noise = None,
    intensity: Intensity = None,
    timescale: Timescale = None,
) -> None:
    """Clean tracks, fill their gaps and flag their outliers."""
    outputs = Outputs([output], [*tracks, model], report)
    with outputs.reading(tracks, reading, cluster) as given:
        options: dict[str, Any] = {"every": every, "max_gap": max_gap, "model": model}
        options |= {
            "motion": motion,
            "noise": noise,
            "intensity": intensity,
            "timescale": timescale,
        }
        table = bourn.tracks.smooth(given, **options)
        outputs.write(table, page=lambda: bourn.tracks.report.of_smooth(given, table, **options))


@app.command(
    epilog=_examples("stops ais.csv --dwell 10min -o stops.csv", "stops bats.csv -o roosts.geojson")
)
@reads_tracks
def stops(
    tracks: TracksFiles,
    reading: Flags,
    cluster: Cluster,
    destinations: Places = None,
    output: Output = None,
    report: Report = None,
    radius: Radius = None,
    dwell: Dwell = None,
) -> None:
    """List where each track stayed, and for how long."""
    outputs = Outputs([output], [*tracks, destinations], report)
    with outputs.reading(tracks, reading, cluster, timed=False) as given:
        table = bourn.tracks.stops(
            given, destinations=destinations, radius=radius, dwell=dwell, **reading
        )
        outputs.write(table, page=lambda: bourn.tracks.report.of_stops(given, table))


@app.command(
    epilog=_examples(
        "trips ais.csv --destinations ports.csv -o trips.csv", "trips monday.csv.gz tuesday.csv.gz"
    )
)
@reads_tracks
def trips(
    tracks: TracksFiles,
    reading: Flags,
    cluster: Cluster,
    destinations: Places = None,
    output: Output = None,
    report: Report = None,
    radius: Radius = None,
    dwell: Dwell = None,
) -> None:
    """List the trips between stops: from where, to where, how far and how long."""
    outputs = Outputs([output], [*tracks, destinations], report)
    outputs.refuse_maps("a list of trips has no positions")
    with outputs.reading(tracks, reading, cluster) as given:
        table = bourn.tracks.trips(
            given, destinations=destinations, radius=radius, dwell=dwell, **reading
        )
        outputs.write(table, page=lambda: bourn.tracks.report.of_trips(given, table))


@app.command(
    epilog=_examples(
        "fit last-month.csv -o harbour.bourn",
        "fit archive/ --destinations berths.csv -o harbour.bourn",
    )
)
@reads_tracks
def fit(
    trips: TripsFiles,
    reading: Flags,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    destinations: Places = None,
    report: Report = None,
) -> None:
    """Learn routes from past trips, and list their destinations."""
    check(output, [*trips, destinations])
    outputs = Outputs([], [*trips, destinations, output], report)
    model = bourn.tracks.fit(trips, destinations, **reading)
    with outputs.reporting(lambda: bourn.tracks.report.of_fit(model)):
        bourn.save(model, output)
    print_table(model.destinations)


@app.command(
    epilog=_examples(
        "predict ais.csv --destinations ports.csv --report fleet.html",
        "predict ais.csv --model harbour.bourn --ahead 10min -o soon.geojson",
        "predict - --model harbour.bourn < feed.csv",
    )
)
@reads_tracks
def predict(
    tracks: Annotated[
        list[Path], Argument(metavar="TRACKS...", help=f"{_TRACKS} With -, follow a live feed.")
    ],
    reading: Flags,
    cluster: Cluster,
    model: ModelFile = None,
    destinations: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="With no model: name, lat/lon or x/y; radius_m and prior if known."
        ),
    ] = None,
    ahead: Annotated[
        str | None,
        Option(
            metavar="DURATION", help="Give each position this long after its last fix, or --at."
        ),
    ] = None,
    at: Annotated[
        str | None, Option(metavar="TIME", help="Predict the whole fleet for this moment.")
    ] = None,
    output: Output = None,
    report: Report = None,
    probabilities: Annotated[
        Path | None, Option(metavar="OUT", help="Also write a row for each track and candidate.")
    ] = None,
    paths: Annotated[
        Path | None, Option(metavar="OUT", help="With a model, also write each predicted path.")
    ] = None,
    draws: Annotated[int, Option(help="How many sampled trips to add to each of those.")] = 0,
    device: Annotated[
        Literal["cpu", "cuda"] | None, Option(help="Where --destinations are scored.")
    ] = None,
    motion: Motion = None,
    noise: Noise = None,
    intensity: Intensity = None,
    timescale: Timescale = None,
) -> None:
    """Say where each track is going and when it will arrive."""
    options: dict[str, Any] = {
        "motion": motion,
        "noise": noise,
        "intensity": intensity,
        "timescale": timescale,
    }
    if tracks == [Path("-")]:
        others = destinations, at, output, report, probabilities, paths, draws, device
        if model is None or any((*others, *options.values(), *cluster)):
            raise InputError(
                "a live feed takes --model and --ahead alone, and writes to standard output"
            )
        feed.follow(model, ahead, reading)
        return
    if (paths and model is None) or (draws and paths is None):
        raise InputError("--paths needs --model, and --draws needs --paths")
    if paths and cluster.wanted:
        raise InputError(
            "a cluster cannot write --paths, whose draws are made for all tracks at once"
        )
    outputs = Outputs([output, probabilities, paths], [*tracks, destinations, model], report)
    outputs.refuse_maps("probabilities have no positions", 1)
    if ahead is None and at is None:
        outputs.refuse_maps("a prediction has a position only with --ahead or --at", 0)
    with outputs.reading(tracks, reading, cluster) as given:
        options |= {"model": model, "ahead": ahead, "at": at, **reading}
        if probabilities is None:
            table, each = bourn.tracks.predict(given, destinations, device=device, **options), None
        else:
            table, each = bourn.tracks.predict(
                given, destinations, probabilities=True, device=device, **options
            )
        outputs.write(
            table,
            each,
            bourn.tracks.predict_paths(given, model, draws=draws, at=at, **reading)
            if paths
            else None,
            page=lambda: bourn.tracks.report.of_predict(given, table, destinations, **options),
        )


@app.command(
    epilog=_examples(
        "evaluate last-month.csv --report scores.html",
        "evaluate archive/ --ahead 5min -o scores.csv",
    )
)
@reads_tracks
def evaluate(
    trips: TripsFiles,
    reading: Flags,
    destinations: Places = None,
    ahead: Annotated[
        str | None, Option(metavar="DURATION", help="For positions; else a quarter of a trip.")
    ] = None,
    output: Output = None,
    report: Report = None,
) -> None:
    """Learn from the earlier trips, and score the predictions for the later ones."""
    outputs = Outputs([output], [*trips, destinations], report)
    outputs.refuse_maps("scores have no positions")
    table, each = bourn.tracks.evaluate(trips, destinations, ahead=ahead, each=True, **reading)
    outputs.write(table, page=lambda: bourn.tracks.report.of_evaluate(table, each))


@app.command(
    epilog=_examples(
        "simulate -o tracks.csv --destinations ports.csv",
        "simulate --count 200 --complete -o trips.parquet",
    )
)
def simulate(
    output: Output = None,
    destinations: Annotated[
        Path | None, Option(metavar="OUT", help="Also write the table of ports.")
    ] = None,
    count: Annotated[int, Option(help="How many tracks.")] = 8,
    places: Annotated[int, Option(help="How many ports.")] = 5,
    speed: Annotated[float, Option(metavar="M/S", help="Typical speed.")] = 8.0,
    every: Annotated[str, Option(metavar="DURATION", help="Typical time between fixes.")] = "60s",
    noise: Annotated[float, Option(metavar="METRES", help="Standard deviation of a fix.")] = 10.0,
    outliers: Annotated[float, Option(metavar="SHARE", help="Share of wild fixes.")] = 0.01,
    complete: Annotated[bool, Option("--complete", help="Follow each trip to its end.")] = False,
    xy: Annotated[bool, Option("--xy", help="Write x/y in metres, not lat/lon.")] = False,
    seed: Annotated[int, Option(help="The same seed gives the same tracks.")] = 0,
) -> None:
    """Make up trips between ports, to try the other commands on."""
    outputs = Outputs([output, destinations], inputs=[])
    outputs.write(
        *bourn.tracks.simulate(
            count,
            places=places,
            speed=speed,
            every=every,
            noise=noise,
            outliers=outliers,
            complete=complete,
            geographic=not xy,
            seed=seed,
        )
    )
