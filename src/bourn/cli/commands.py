"""The commands and their options. Nothing heavy is imported until one of them runs."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import bourn
from bourn.cli import feed
from bourn.cli.output import Outputs, check, print_table
from bourn.core.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _model_option(text: str, metavar: str | None = None) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Model (estimated unless given)")


_TRACKS = "CSV or Parquet: an id, a time, and lat/lon or x/y in metres."
TracksFile = Annotated[Path, Argument(metavar="TRACKS", help=_TRACKS)]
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
ModelFile = Annotated[Path | None, Option(metavar="FILE", help="Routes learned by bourn fit.")]
TripsFile = Annotated[
    Path, Argument(metavar="TRIPS", help="Tracks with a column 'destination', or a raw log.")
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
    model: ModelFile = None,
    output: Output = None,
    motion: Motion = None,
    noise: Noise = None,
    intensity: Intensity = None,
    timescale: Timescale = None,
) -> None:
    """Clean tracks, fill their gaps and flag their outliers."""
    outputs = Outputs([output], inputs=[tracks, model])
    outputs.write(
        bourn.tracks.smooth(
            tracks,
            every=every,
            model=model,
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


@app.command(epilog="Example: bourn fit last-month.csv -o harbour.bourn")
def fit(
    trips: TripsFile,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    destinations: Places = None,
) -> None:
    """Learn routes from past trips, and list their destinations."""
    check(output, [trips, destinations])
    model = bourn.tracks.fit(trips, destinations)
    bourn.save(model, output)
    print_table(model.destinations)


@app.command(epilog="Example: bourn predict ais.csv --model harbour.bourn --ahead 10min")
def predict(
    tracks: Annotated[
        Path, Argument(metavar="TRACKS", help=f"{_TRACKS} With -, follow a live feed.")
    ],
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
    probabilities: Annotated[
        Path | None, Option(metavar="OUT", help="Also write a row for each track and candidate.")
    ] = None,
    paths: Annotated[
        Path | None, Option(metavar="OUT", help="With a model, also write each predicted path.")
    ] = None,
    draws: Annotated[int, Option(help="How many sampled trips to add to each of those.")] = 0,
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
    if str(tracks) == "-":
        if model is None or any(
            (destinations, at, output, probabilities, paths, draws, *options.values())
        ):
            raise InputError(
                "a live feed takes --model and --ahead alone, and writes to standard output"
            )
        feed.follow(model, ahead)
        return
    if (paths and model is None) or (draws and paths is None):
        raise InputError("--paths needs --model, and --draws needs --paths")
    outputs = Outputs([output, probabilities, paths], inputs=[tracks, destinations, model])
    options |= {"model": model, "ahead": ahead, "at": at}
    if probabilities is None:
        tables = [bourn.tracks.predict(tracks, destinations, **options), None]
    else:
        tables = [*bourn.tracks.predict(tracks, destinations, probabilities=True, **options)]
    outputs.write(
        *tables, bourn.tracks.predict_paths(tracks, model, draws=draws, at=at) if paths else None
    )


@app.command(epilog="Example: bourn evaluate last-month.csv")
def evaluate(
    trips: TripsFile,
    destinations: Places = None,
    ahead: Annotated[
        str | None, Option(metavar="DURATION", help="For positions; else a quarter of a trip.")
    ] = None,
    output: Output = None,
) -> None:
    """Learn from the earlier trips, and score the predictions for the later ones."""
    outputs = Outputs([output], inputs=[trips, destinations])
    outputs.write(bourn.tracks.evaluate(trips, destinations, ahead=ahead))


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
