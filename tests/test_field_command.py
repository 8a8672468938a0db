"""The `bourn field` commands and their files."""

import io
import logging
import sys

import numpy as np
import polars as pl
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import bourn
from bourn.cli.commands import app
from bourn.fields.writing import stored

pytestmark = [pytest.mark.large, pytest.mark.filterwarnings("ignore:Dataset has no geotransform")]
TERRAIN = bourn.SymmetricField(8, 1.5, mean=120, variance=600, noise_variance=1)
PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4e6)}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("bourn"), "handlers", [])
    return lambda line: (
        CliRunner().invoke(app, ["field", *line.split()], catch_exceptions=False).stdout
    )


def save(name, bands, **profile):
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(name, "w", dtype=bands.dtype, **shape, **profile) as file:
        file.write(bands)


@pytest.fixture
def scene(run):
    """Three bands, with a stripe of no-data."""
    truth = np.array([TERRAIN.simulate((48, 64), rng=k) for k in range(3)]).astype(np.uint8)
    bands = truth.copy()
    bands[:, 20:23] = 0
    save("scene.tif", bands, nodata=0, **PLACE)
    with rasterio.open("scene.tif", "r+") as file:
        file.descriptions, file.scales = ("red", "green", "blue"), (2, 2, 3)
        file.update_tags(SENSOR="made up")
    return truth


def test_restore_keeps_bands_nodata_and_georeferencing(run, scene):
    run("restore scene.tif -o out.tif --variance variance.tif")
    with rasterio.open("scene.tif") as given, rasterio.open("out.tif") as out:
        for name in "crs transform nodata dtypes descriptions scales colorinterp".split():
            assert getattr(out, name) == getattr(given, name)
        assert out.tags() == given.tags()
        filled = out.read()
    assert_array_equal(filled[:, :20], scene[:, :20])
    with rasterio.open("variance.tif") as file:
        assert (file.transform, file.dtypes[0]) == (PLACE["transform"], "float32")
        assert file.scales == (4, 4, 9)
        variance = file.read()
    assert not variance[:, :20].any()
    assert 0.6 < np.mean((filled - scene.astype(float))[:, 20:23] ** 2 / variance[:, 20:23]) < 1.6


def test_reach_and_other_formats(run, scene):
    for name in "out.png", "out.npy":
        run(f"restore scene.tif --reach 1 --model symmetric -o {name}")
        raster = bourn.fields.Raster(name)
        assert np.flatnonzero(raster.band(2).mask.any(axis=1)).tolist() == [21]
    assert bourn.fields.Raster("out.png").georeferencing["transform"] == PLACE["transform"]


@pytest.mark.parametrize("reach", ["", "--reach 1"])
@pytest.mark.parametrize("out", ["out.png", "out.tif"])
def test_transparent_pixels_are_missing(run, out, reach):
    bands = np.array([TERRAIN.simulate((30, 30), rng=0), np.full((30, 30), 255)]).astype(np.uint8)
    bands[:, 5:8] = 0
    save("in.png", bands)
    run(f"restore in.png -o {out} {reach}")
    band = bourn.fields.Raster(out).band(0)
    assert band.min() > 30
    assert band.mask.sum() == 30 * bool(reach)


def test_simulate_identify_and_draw_again(run, tmp_path):
    run("simulate --roots 0.9,0.6 --multiplicity 2,1 --shape 128x150 --seed 0 -o a.png")
    printed = run("identify a.png -o model.bourn --figure fit.png")
    model = bourn.load("model.bourn")
    assert (printed.strip(), model.multiplicity) == (repr(model), (2, 1))
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    run("simulate --model model.bourn --shape 20x30 --seed 3 -o b.npy")
    assert_array_equal(np.load("b.npy"), model.simulate((20, 30), rng=3))
    table = pl.read_csv(io.StringIO(run("identify a.png --compare")))
    assert table["kind"].to_list() == list(bourn.fields.identification.METHODS)


def test_simulate_into_gaps(run, scene):
    run("simulate --given scene.tif --seed 0 -o out.tif")
    band = bourn.fields.Raster("out.tif").band(1)
    assert not band.mask.any()
    assert_array_equal(band[23:], scene[1, 23:])


def test_anomalies_are_listed_with_their_map_coordinates(run, scene):
    with rasterio.open("scene.tif", "r+") as file:
        file.write(np.array([[255]], np.uint8), 2, window=((7, 8), (40, 41)))
    table = pl.read_csv(io.StringIO(run("anomalies scene.tif --scores scores.tif")))
    assert table["band", "row", "column", "x", "y"].row(0) == (2, 7, 40, 501215, 3999775)
    scores = bourn.fields.Raster("scores.tif").band(1)
    assert_allclose(scores[7, 40], table["score"][0], rtol=1e-6)
    assert scores.mask[20:23].all()


def test_a_filled_pixel_never_takes_the_nodata_value():
    values = np.array([-3, 0.2, 99.7, 100.2, 300, np.nan])
    assert stored(values, np.dtype("u1"), 0).tolist() == [1, 1, 100, 100, 255, 0]
    assert stored(values, np.dtype("u1"), 100).tolist() == [0, 0, 99, 101, 255, 100]
    assert stored(values, np.dtype("u1"), 255).tolist() == [0, 0, 100, 100, 254, 255]
    assert (stored(values, np.dtype("f4"), -3) == -3).tolist() == [False] * 5 + [True]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("identify absent.tif", "no such file"),
        ("identify scene.jpg", "not named as an image"),
        ("identify text.tif", "cannot read text.tif"),
        ("identify text.npy", "as a NumPy array"),
        ("identify cut.png", "cannot read cut.png"),
        ("identify huge.tif", "30,000 x 30,000 pixels, and the most"),
        ("identify last.npy", r"\(bands, rows, columns\)"),
        ("identify scene.tif --band 4", "only 3 bands"),
        ("identify scene.tif --order two", "whole numbers"),
        ("identify scene.tif --figure out.doc", "cannot draw"),
        ("restore flat.npy -o out.tif --variance v.npy", "flat.npy, band 2: the image is constant"),
        ("restore scene.tif -o scene.tif", "already an input"),
        ("restore scene.tif -o out.tif --variance v.png", "PNG holds"),
        ("simulate -o out.npy", "give --roots"),
        ("simulate --roots 1.1 -o out.npy", "unstable"),
        ("anomalies scene.tif -o out.gpx", "as a map"),
    ],
)
def test_what_is_refused_leaves_no_file(run, scene, tmp_path, line, message):
    for name in "text.tif", "text.npy":
        (tmp_path / name).write_text("not an image")
    save("cut.png", scene)
    (tmp_path / "cut.png").write_bytes((tmp_path / "cut.png").read_bytes()[:2000])
    rasterio.open("huge.tif", "w", "GTiff", 30000, 30000, 1, dtype="uint8", sparse_ok=True).close()
    np.save("last.npy", scene.T)
    np.save("flat.npy", scene * np.array([1, 0, 1])[:, None, None])
    before = set(tmp_path.iterdir())
    with pytest.raises(bourn.InputError, match=message):
        run(line)
    assert set(tmp_path.iterdir()) == before


def test_without_rasterio_the_error_says_how_to_get_it(run, scene, monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    with pytest.raises(bourn.InputError, match=r'pip install ".\[images\]"'):
        run("identify scene.tif")
