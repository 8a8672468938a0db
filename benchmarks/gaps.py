"""`smooth` on real tracks with stretches of fixes hidden, beside linear interpolation."""

from pathlib import Path

import numpy as np
import polars as pl
from pyproj import Geod

import bourn
from benchmarks.timing import row, table

DATA = Path(__file__).parents[2] / "shared" / "data"
GLOBE = Geod(ellps="WGS84")
TRIPS = {"Ships": "ships-new-york", "Flights": "flights-us", "Buses": "buses-austin"}
STRETCHES = 1, 3, 10
KEPT = 10  # fixes between them
NIGHT = 3600  # seconds; a stretch that spans more is not hidden, as smooth would not fill it


def split(name, data=DATA):
    """The earlier 70% of the trips, and the rest."""
    trips = pl.read_parquet(data / "trips" / f"{name}.parquet").rename({"trip": "track"})
    earlier = pl.col("track") < 0.7 * trips["track"].max()
    return trips.filter(earlier), trips.filter(~earlier).drop("destination")


def raw(name, track, time, lat, lon, *reported, data=DATA):
    fixes = pl.read_csv(data / "raw" / name, infer_schema_length=None).select(
        *reported, track=track, time=pl.col(time).str.to_datetime(time_zone="UTC"), lat=lat, lon=lon
    )
    return fixes.unique(["track", "time"], keep="first").sort("track", "time")


def bats(data=DATA):
    columns = "individual-local-identifier", "timestamp", "location-lat", "location-long"
    return raw("movebank-bats.csv", *columns, "gps:hdop", data=data)


def harbour(data=DATA):
    columns = "MMSI", "BaseDateTime", "LAT", "LON", "SOG", "COG"
    return raw("ais-noaa-new-york-2020.csv", *columns, data=data)


def hide(fixes, length, seed=0, **options):
    """The hidden fixes, with the errors of both methods and whether each is inside its radius."""
    _, owners, counts = np.unique(fixes["track"].rle_id(), return_inverse=True, return_counts=True)
    index, seconds = np.arange(fixes.height), fixes["time"].dt.epoch("ms").to_numpy() / 1000
    steps = index - (np.cumsum(counts) - counts)[owners]
    phases = np.random.default_rng(seed).integers(0, length + KEPT, len(counts))
    place = (steps - phases[owners]) % (length + KEPT)
    before, after = (index - place - 1).clip(0), (index - place + length).clip(max=index[-1])
    hidden = (place < length) & (steps > place) & (steps - place + length < counts[owners])
    hidden &= seconds[after] - seconds[before] < NIGHT
    blanked = fixes.with_columns(pl.when(~pl.Series(hidden)).then(pl.exclude("track", "time")))
    filled = bourn.tracks.smooth(blanked, **options).filter(hidden)

    points, before, after = fixes["lon", "lat"].to_numpy(), before[hidden], after[hidden]
    share = (seconds[hidden] - seconds[before]) / (seconds[after] - seconds[before])
    bearing, _, distance = GLOBE.inv(*points[before].T, *points[after].T)
    linear = GLOBE.fwd(*points[before].T, bearing, distance * share)[:2]
    error = GLOBE.inv(*filled["lon", "lat"].to_numpy().T, *points[hidden].T)[2]
    return fixes.filter(hidden).with_columns(
        error=error,
        linear=GLOBE.inv(*linear, *points[hidden].T)[2],
        inside=error <= filled["radius_m"].to_numpy(),
    )


def scores(hidden):
    return hidden["error"].mean() / hidden["linear"].mean(), hidden["inside"].mean()


def pooled(fixes, length, **options):
    return pl.concat(hide(fixes, length, seed, **options) for seed in range(3))


def show(name, results):
    row(name, *("{:.3f}, {:.0%}".format(*scores(each)) for each in results))


def run():
    if not DATA.is_dir():
        return
    table("Error over linear, and share inside the radius", *(f"{n} hidden" for n in STRETCHES))
    for name, source in TRIPS.items():
        history, later = split(source)
        show(name, [pooled(later, length) for length in STRETCHES])
        model = bourn.tracks.fit(history, DATA / "trips" / f"{source}-destinations.csv")
        show(f"{name}, `--model`", [pooled(later, length, model=model) for length in STRETCHES])
    show("Bats", [pooled(bats(), length) for length in STRETCHES])
    results, moored = [pooled(harbour(), length) for length in STRETCHES], pl.col("SOG") < 0.5
    show("Harbour hour", results)
    show("Harbour hour, moored", [each.filter(moored) for each in results])
    show("Harbour hour, under way", [each.filter(~moored) for each in results])
    bare = harbour().drop("SOG", "COG")
    show("Harbour hour, without speed and course", [pooled(bare, length) for length in STRETCHES])
