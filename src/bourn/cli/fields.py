"""The `bourn field` commands. Nothing heavy is imported until one of them runs."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import bourn
from bourn.cli.bars import display
from bourn.cli.output import Outputs, check, print_table
from bourn.core import progress
from bourn.core.errors import InputError
from bourn.core.files import replacing

app = typer.Typer(
    no_args_is_help=True, help="Model the texture of an image; fill its gaps; find what stands out."
)
log = logging.getLogger("bourn")

Image = Annotated[Path, Argument(metavar="IMAGE", help="A GeoTIFF, a PNG or an .npy array.")]
Band = Annotated[int, Option(min=1, metavar="N", help="Which band, from 1.")]
NoData = Annotated[
    float | None,
    Option(metavar="VALUE", help="A value that means missing, besides the file's own."),
]
Model = Annotated[
    str | None,
    Option(
        metavar="FILE|KIND", help="A file from identify; or symmetric or multiple-root, to fit."
    ),
]
Output = Annotated[Path, Option("-o", "--output", metavar="OUT", help="A .tif, .png or .npy file.")]
_FIGURES = ".png", ".pdf", ".svg"


def _examples(*lines: str) -> str:
    return "\n\n".join(["Examples:", *(f"bourn field {line}" for line in lines)])


def _check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    for k, path in enumerate(outputs):
        if path is not None:
            check(path, [*inputs, *outputs[:k]])


def _numbers(flag: str, text: str, kind: type) -> list[Any]:
    try:
        return [kind(part) for part in text.lower().replace("x", ",").split(",")]
    except ValueError:
        whole = "whole " * (kind is int)
        raise InputError(
            f"{flag} is {text!r}; give one or two {whole}numbers, with a comma"
        ) from None


def _one_or_each(flag: str, text: str) -> Any:
    numbers = _numbers(flag, text, int)
    return numbers[0] if len(numbers) == 1 else numbers


def _model(name: str | None) -> tuple[Any, Path | None]:
    """A model or a kind of one, and the file that it came from."""
    if name is None or name in ("symmetric", "multiple-root"):
        return name, None
    return bourn.load(name), Path(name)


@contextlib.contextmanager
def _about(raster: Any, band: int) -> Iterator[None]:
    progress.begin(f"Band {band}", (band - 1) / raster.count if raster.count > 1 else None)
    try:
        yield
    except InputError as error:
        where = f"{raster.path}, band {band}" if raster.count > 1 else raster.path
        raise InputError(f"{where}: {error}") from None


@app.command(
    epilog=_examples(
        "identify scene.tif --band 2 --figure fit.png -o texture.bourn",
        "identify scene.tif --kind quarter-plane --method yule-walker --order 4",
        "identify scene.tif --compare",
    )
)
def identify(
    image: Image,
    kind: Annotated[
        Literal["multiple-root", "separable", "quarter-plane", "symmetric"],
        Option(help="Of field."),
    ] = "multiple-root",
    method: Annotated[
        Literal["likelihood", "least-squares", "yule-walker"] | None,
        Option(help="By default the first of these that the kind has."),
    ] = None,
    order: Annotated[
        str | None, Option(metavar="DOWN,ACROSS", help="Fix the multiplicity or the order.")
    ] = None,
    band: Band = 1,
    nodata: NoData = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="MODEL", help="Save the model.")
    ] = None,
    figure: Annotated[
        Path | None, Option(metavar="OUT", help="The image, its correlation and the model's.")
    ] = None,
    compare: Annotated[
        bool, Option("--compare", help="Print a table of how well each kind fits.")
    ] = False,
) -> None:
    """Fit a random field to an image."""
    _check_outputs([output, figure], [image])
    if figure is not None and figure.suffix.lower() not in _FIGURES:
        raise InputError(f"cannot draw {figure}; use {', '.join(_FIGURES)}")
    orders = None if order is None else _one_or_each("--order", order)
    raster = bourn.fields.Raster(image, nodata)
    values = raster.band(band - 1)
    with _about(raster, band):
        model = bourn.fields.identify(values, kind, method=method, order=orders).model
        table = bourn.fields.compare(values) if compare else None
    with contextlib.ExitStack() as files:
        if figure is not None:
            from matplotlib.figure import Figure

            drawn = bourn.fields.plot(values, model, figure=Figure())
            drawn.savefig(files.enter_context(replacing(figure)), format=figure.suffix[1:].lower())
        if output is not None:
            bourn.save(model, output)
    if table is None:
        display.clear()
        print(model)
    else:
        log.info("Model: %r", model)
        print_table(
            table.with_columns(
                table[name].round_sig_figs(4).cast(str) for name in table.columns[2:4]
            )
        )


@app.command(
    epilog=_examples(
        "simulate --roots 0.9,0.6 --multiplicity 2,1 --shape 512x512 -o field.npy",
        "simulate --model texture.bourn --shape 1024x768 --seed 1 -o texture.tif",
        "simulate --given clouded.tif -o plausible.tif",
    )
)
def simulate(
    output: Output,
    shape: Annotated[str | None, Option(metavar="ROWSxCOLUMNS", help="By default 512x512.")] = None,
    given: Annotated[
        Path | None, Option(metavar="IMAGE", help="Keep this image, and draw into its gaps.")
    ] = None,
    model: Model = None,
    roots: Annotated[str | None, Option(metavar="DOWN,ACROSS", help="In place of a model.")] = None,
    multiplicity: Annotated[
        str | None, Option(metavar="DOWN,ACROSS", help="Of the roots; by default 1.")
    ] = None,
    mean: Annotated[float | None, Option(help="By default 0; for a PNG, 128.")] = None,
    variance: Annotated[float | None, Option(help="By default 1; for a PNG, 1024.")] = None,
    noise_variance: Annotated[float | None, Option(help="Of white noise; by default 0.")] = None,
    nodata: NoData = None,
    seed: Annotated[int | None, Option(min=0, metavar="N", help="For a repeatable draw.")] = None,
) -> None:
    """Draw an image of a random field, or a plausible texture for the gaps of one."""
    from bourn.core.checks import generator
    from bourn.fields import pixels, restoration
    from bourn.fields.base import Field
    from bourn.fields.writing import writing

    field, source = _model(model)
    _check_outputs([output], [given, source])
    sides, png = _numbers("--shape", shape or "512", int), output.suffix.lower() == ".png"
    if roots is not None and model is None:
        values = _numbers("--roots", roots, float)
        counts = _one_or_each("--multiplicity", multiplicity or "1")
        field = bourn.ARField(
            values * (len(sides) // len(values) or 1), counts, *((128, 1024) if png else ())
        )
    elif roots or multiplicity or not (source or given) or (given and shape):
        raise InputError("give --roots, or --model FILE, or --given IMAGE in place of --shape")
    moments = {"mean": mean, "variance": variance, "noise_variance": noise_variance}
    changes = {name: value for name, value in moments.items() if value is not None}
    rng = generator(seed)
    if given is None:
        if not isinstance(field, Field):
            raise InputError(f"{source} holds a {type(field).__name__}, not a field")
        image = field.replace(**changes).simulate(
            tuple(sides) * (field.dims // len(sides) or 1), rng=rng
        )
        kind = ("uint16" if image.mean() > 255 else "uint8") if png else "float64"
        with writing(output, image.shape, 1, kind) as write:
            write(image)
        return
    raster = bourn.fields.Raster(given, nodata)
    with writing(output, raster.shape, raster.count, raster.dtype, raster) as write:
        for k in range(raster.count):
            band = raster.band(k)
            with _about(raster, k + 1):
                own = restoration.choose(pixels.read(band), field or "symmetric")[0]
                write(bourn.fields.simulate(own.replace(**changes), given=band, rng=rng))


@app.command(
    epilog=_examples(
        "restore striped.tif -o filled.tif --variance variance.tif",
        "restore scene.tif --nodata 0 --reach 20 -o filled.tif",
        "restore grainy.png --denoise -o clean.png",
    )
)
def restore(
    image: Image,
    output: Output,
    variance: Annotated[
        Path | None, Option(metavar="OUT", help="Also write each pixel's variance: .tif or .npy.")
    ] = None,
    denoise: Annotated[
        bool | None,
        Option(help="Change observed pixels too; by default only if there are no gaps."),
    ] = None,
    reach: Annotated[
        float | None,
        Option(min=0, metavar="PIXELS", help="Leave missing what is further from data."),
    ] = None,
    model: Model = None,
    nodata: NoData = None,
) -> None:
    """Fill the gaps of each band, or remove its noise."""
    from bourn.fields.writing import writing

    field, source = _model(model)
    _check_outputs([output, variance], [image, source])
    raster = bourn.fields.Raster(image, nodata)
    if denoise is None and raster.count > 1:
        denoise = not any(raster.band(k).mask.any() for k in range(raster.count))
    with contextlib.ExitStack() as files:
        layout = raster.shape, raster.count
        write = files.enter_context(writing(output, *layout, raster.dtype, raster))
        if variance is not None:
            spread = files.enter_context(
                writing(variance, *layout, "float32", raster, levels=False, variances=True)
            )
        for k in range(raster.count):
            band = raster.band(k)
            with _about(raster, k + 1):
                done = bourn.fields.restore(
                    band, field, denoise=denoise, variance=bool(variance), reach=reach
                )
            write(done.mean)
            if variance is not None:
                spread(done.variance)
            del done


@app.command(
    epilog=_examples(
        "anomalies scene.tif --false-alarm 1e-5",
        "anomalies sea.tif --size 5 -o ships.csv --scores scores.tif",
    )
)
def anomalies(
    image: Image,
    size: Annotated[int, Option(min=1, metavar="PIXELS", help="The side of what to look for.")] = 1,
    false_alarm: Annotated[
        float, Option(metavar="SHARE", help="Of ordinary pixels that may be flagged.")
    ] = 1e-3,
    output: Annotated[
        Path | None,
        Option(
            "-o", "--output", metavar="OUT", help="The list, as .csv or .parquet; or as --scores."
        ),
    ] = None,
    scores: Annotated[
        Path | None, Option(metavar="OUT", help="Each pixel's score: .tif or .npy.")
    ] = None,
    model: Model = "symmetric",
    nodata: NoData = None,
) -> None:
    """List the pixels or patches that stand out from the texture round them."""
    import polars as pl

    from bourn.fields.rasters import DRIVERS
    from bourn.fields.writing import writing

    field, source = _model(model)
    if output is not None and scores is None and output.suffix.lower() in DRIVERS:
        output, scores = None, output
    _check_outputs([output, scores], [image, source])
    outputs = Outputs([output], [image, source])
    outputs.refuse_maps("anomalies are placed in the image's own coordinates")
    raster, tables = bourn.fields.Raster(image, nodata), []
    with contextlib.ExitStack() as files:
        if scores is not None:
            layout = raster.shape, raster.count, "float32", raster
            write = files.enter_context(writing(scores, *layout, levels=False))
        for k in range(raster.count):
            band = raster.band(k)
            with _about(raster, k + 1):
                found = bourn.fields.anomalies(band, field, size=size, false_alarm=false_alarm)
            tables.append(found.to_frame().select(pl.lit(k + 1).alias("band"), pl.all()))
            if scores is not None:
                write(found.score)
        table = pl.concat(tables).sort(pl.col("score").abs(), descending=True, maintain_order=True)
        if (place := raster.georeferencing.get("transform")) is not None:
            across, down = pl.col("column") + 0.5, pl.col("row") + 0.5
            table = table.with_columns(
                x=place.a * across + place.b * down + place.c,
                y=place.d * across + place.e * down + place.f,
            )
        outputs.write(table)
