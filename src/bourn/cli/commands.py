"""The commands and their options. Nothing heavy is imported until one of them runs."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import bourn
from bourn.cli.output import Outputs

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _model_option(text: str, metavar: str | None = None) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Model (estimated unless given)")


TracksFile = Annotated[
    Path,
    Argument(metavar="TRACKS", help="CSV or Parquet: an id, a time, and lat/lon or x/y in metres."),
]
Output = Annotated[
    Path | None,
    Option("-o", "--output", metavar="OUT", help="A .csv or .parquet file; else standard output."),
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


@app.command(epilog="Example: bourn smooth ais.csv --every 30s -o clean.parquet")
def smooth(
    tracks: TracksFile,
    every: Annotated[
        str | None, Option(metavar="DURATION", help="Resample, as in 30s; else a row for each fix.")
    ] = None,
    output: Output = None,
    motion: Motion = None,
    noise: Noise = None,
    intensity: Intensity = None,
    timescale: Timescale = None,
) -> None:
    """Clean tracks, fill their gaps and flag their outliers."""
    outputs = Outputs([output], inputs=[tracks])
    outputs.write(
        bourn.tracks.smooth(
            tracks,
            every=every,
            motion=motion,
            noise=noise,
            intensity=intensity,
            timescale=timescale,
        )
    )


@app.command(epilog="Example: bourn stops ais.csv --dwell 10min -o stops.csv")
def stops(
    tracks: TracksFile,
    destinations: Places = None,
    output: Output = None,
    radius: Radius = None,
    dwell: Dwell = None,
) -> None:
    """List where each track stayed, and for how long."""
    outputs = Outputs([output], inputs=[tracks, destinations])
    outputs.write(bourn.tracks.stops(tracks, destinations=destinations, radius=radius, dwell=dwell))


@app.command(epilog="Example: bourn trips ais.csv --destinations ports.csv -o trips.csv")
def trips(
    tracks: TracksFile,
    destinations: Places = None,
    output: Output = None,
    radius: Radius = None,
    dwell: Dwell = None,
) -> None:
    """List the trips between stops: from where, to where, how far and how long."""
    outputs = Outputs([output], inputs=[tracks, destinations])
    outputs.write(bourn.tracks.trips(tracks, destinations=destinations, radius=radius, dwell=dwell))


@app.command(epilog="Example: bourn predict ais.csv --destinations ports.csv --ahead 10min")
def predict(
    tracks: TracksFile,
    destinations: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Candidates: name, lat/lon or x/y; radius_m and prior if known."
        ),
    ] = None,
    ahead: Annotated[
        str | None,
        Option(metavar="DURATION", help="Give each position this long after its last fix."),
    ] = None,
    output: Output = None,
    probabilities: Annotated[
        Path | None, Option(metavar="OUT", help="Also write a row for each track and candidate.")
    ] = None,
    motion: Motion = None,
    noise: Noise = None,
    intensity: Intensity = None,
    timescale: Timescale = None,
) -> None:
    """Say where each track is going and when it will arrive."""
    outputs = Outputs([output, probabilities], inputs=[tracks, destinations])
    options: dict[str, Any] = {
        "motion": motion,
        "noise": noise,
        "intensity": intensity,
        "timescale": timescale,
    }
    if probabilities is None:
        outputs.write(bourn.tracks.predict(tracks, destinations, ahead=ahead, **options))
    else:
        outputs.write(
            *bourn.tracks.predict(tracks, destinations, ahead=ahead, probabilities=True, **options)
        )


@app.command(epilog="Example: bourn simulate -o tracks.csv --destinations ports.csv")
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
