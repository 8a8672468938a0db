"""Random fields: python -m benchmarks.fields [speed] [band] [orders] [images] [variances]"""

import functools
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import bourn
from benchmarks.timing import race, report, row, table
from bourn.fields import gaps, variances

IMAGES = Path(__file__).parents[2] / "shared" / "data" / "images"
TERRAIN = bourn.SymmetricField(60, 1.25, 0.5, mean=9000, variance=1e6, noise_variance=100)
ROOTS = bourn.ARField((0.9, 0.6), (2, 1), mean=9000, variance=1e6)
BAND = """
import pathlib, sys, time, numpy as np, bourn
from benchmarks import fields
def damaged(shape):
    levels = fields.{model}.simulate(shape, rng=0).astype("uint16")
    return np.ma.masked_array(levels, fields.damage("{kind}", shape))
bourn.fields.restore(damaged((300, 300)))
image = damaged({shape})
start = time.perf_counter()
restored = bourn.fields.restore(image)
seconds, status = time.perf_counter() - start, pathlib.Path("/proc/self/status").read_text().split()
print(seconds, status[status.index("VmHWM:") + 1], image.mask.mean())
"""


def damage(kind, shape, seed=0):
    """Which pixels are missing."""
    rng, missing = np.random.default_rng(seed), np.zeros(shape, bool)
    if kind == "holes":  # 16 pixels a side, over about 6% of the image
        for top, left in rng.integers(np.subtract(shape, 15), size=(missing.size // 4096, 2)):
            missing[top : top + 16, left : left + 16] = True
        return missing
    j = np.arange(shape[1])
    for i, line in enumerate(missing):
        if kind == "random":
            line[:] = rng.random(len(j)) < 0.3
        elif kind == "stripes":
            line[:] = (i + j // 8) % 32 < 4
        elif kind == "disc":
            line[:] = np.hypot(i - shape[0] / 2, j - shape[1] / 3) < shape[0] / 4
        elif (
            kind == "scan gaps"
        ):  # wedges of up to 14 rows in 33, and the corners of a tilted scene
            line[:] = (i + j // 7) % 33 < 14 * abs(2 * j / len(j) - 1)
            line |= abs(i / shape[0] - 0.5) + abs(j / len(j) - 0.5) > 0.7
    return missing


def filtered(field, shape):
    """From a start at zero, so its first rows and columns are not stationary."""
    x = np.random.default_rng(0).standard_normal(shape)
    for axis, a in enumerate(field.axis_coefficients):
        x = lfilter([field.innovation_variance**0.25], [1, *-a], x, axis=axis)
    return x


def speed():
    from skimage.restoration import inpaint_biharmonic

    table("Work", "bourn, ms", "Peer", "Its ms", "Ratio", "Target")
    for multiplicity, side in ((2, 1), 2048), ((4, 4), 2048), ((2, 1), 512):
        field, shape = bourn.ARField((0.9, 0.6), multiplicity), (side, side)
        calls = {
            "bourn": functools.partial(field.simulate, shape, rng=0),
            "NumPy and lfilter": functools.partial(filtered, field, shape),
        }
        report(f"simulate {multiplicity}, {side} x {side}", race(calls, 3), 1e3, 3)
    image = TERRAIN.simulate((1024, 1024), rng=0)
    for kind in "random", "stripes", "holes":
        missing = damage(kind, image.shape)
        damaged = np.where(missing, np.nan, image)
        calls = {
            "bourn": functools.partial(TERRAIN.smooth, damaged, variance=False),
            "fitted": functools.partial(bourn.fields.restore, damaged, variance=False),
            "biharmonic": functools.partial(inpaint_biharmonic, image * ~missing, missing),
        }
        best = race(calls, 3)
        fitted = {"bourn": best.pop("fitted"), "biharmonic": best["biharmonic"]}
        report(f"fill {kind}, 1024 x 1024", best, 1e3, 2)
        report("the same, fitting and choosing the model", fitted, 1e3)
    image = np.rint(ROOTS.replace(variance=900).simulate((512, 512), rng=0))
    seconds = race({"bourn": functools.partial(bourn.ARField.identify, image)}, 3)["bourn"]
    row(
        "identify, 512 x 512", f"{1e3 * seconds:.0f}", "", "", "", "1 s" + " MISSED" * (seconds > 1)
    )


def band(*only):
    table("Restore, with variances", "Model", "Missing", "Seconds", "Peak GB")
    for model, kind, shape in (
        ("TERRAIN", "random", (8000, 8000)),
        ("TERRAIN", "stripes", (8000, 8000)),
        ("TERRAIN", "holes", (8000, 8000)),
        ("TERRAIN", "scan gaps", (7801, 7681)),
        ("TERRAIN", "none", (8000, 8000)),
        ("ROOTS", "random", (8000, 8000)),
    ):
        if only and (model, kind) != only:
            continue
        script = BAND.format(model=model, kind=kind, shape=shape)
        done = subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.PIPE)
        seconds, peak, share = map(float, done.stdout.split())
        cells = f"{share:.0%}", f"{seconds:.0f}", f"{peak * 1.024e-6:.1f}"
        row(f"{kind}, {shape[0]} x {shape[1]}", model.lower(), *cells)


def orders(count=100):
    """Each axis has its own multiplicity and root, and 8 bits span the image's range."""
    rng, methods = np.random.default_rng(2), bourn.fields.identification.METHODS["multiple-root"]
    right, seconds = np.zeros((2, len(methods)), int), []
    for _ in range(count):
        field = bourn.ARField(rng.uniform(0.5, 0.95, 2), rng.integers(1, 5, 2), mean=5)
        clean = field.simulate((512, 512), rng=rng)
        rounded = np.rint(255 * (clean - clean.min()) / np.ptp(clean)).astype(np.uint8)
        for (k, image), (m, method) in (
            (a, b) for a in enumerate((clean, rounded)) for b in enumerate(methods)
        ):
            start = time.perf_counter()
            try:
                found = bourn.ARField.identify(image, method=method).model
            except bourn.InputError:
                continue
            seconds += [time.perf_counter() - start] * (m == 0)
            right[k, m] += found.multiplicity == field.multiplicity
    table(f"Both multiplicities right, of {count}", *methods)
    for name, counts in zip(("exact", "8 bits"), right, strict=True):
        row(name, *map(str, counts))
    print(f"\nBy likelihood: median {np.median(seconds[1:]):.2f} s, most {max(seconds[1:]):.2f} s")


def images():
    """The first band of each. Errors are over the pixels that were taken away."""
    from rasterio.fill import fillnodata
    from skimage.restoration import inpaint_biharmonic

    table("Image", "Gaps", "Model", "RMS error", "Over biharmonic", "Over GDAL", "In 90% interval")
    scores = {kind: [] for kind in ("random", "stripes", "holes")}
    for path in sorted(IMAGES.iterdir()):
        image = bourn.fields.Raster(path).band(0)
        truth = image.data.astype(float)
        for kind, own in scores.items():
            taken = damage(kind, truth.shape, seed=1) & ~image.mask
            missing = taken | image.mask
            ours = bourn.fields.restore(np.ma.masked_array(image.data, missing))
            peers = (
                inpaint_biharmonic(truth * ~missing, missing),
                fillnodata(truth * ~missing, ~missing),
            )
            errors = np.sqrt([np.mean((x - truth)[taken] ** 2) for x in (ours.mean, *peers)])
            low, high = ours.interval(0.9)
            own.append([*errors[0] / errors[1:], ((low <= truth) & (truth <= high))[taken].mean()])
            row(
                path.name,
                kind,
                type(ours.model).__name__,
                f"{errors[0]:.4g}",
                *(f"{x:.3f}" for x in own[-1]),
            )
    for kind, own in (*scores.items(), ("all", np.concatenate([*scores.values()]))):
        row("Mean", kind, "", "", *(f"{x:.3f}" for x in np.mean(own, axis=0)))


def local_variances():
    """The least, median and greatest ratio to the exact variance, over the missing pixels."""
    table("Model", "Gaps", "Ample work", "Least work")
    for field in (
        TERRAIN,
        ROOTS.replace(noise_variance=1e4),
        bourn.ARField((0.9, 0.9), 3, 0, 1, 1e-4),
    ):
        for kind in "random", "stripes", "holes", "disc":
            where = gaps.Gaps(damage(kind, (96, 96)))
            exact = variances.exact(field.law, where)[where.missing]
            found = (
                variances.local(field.law, where, False, w)[where.missing] for w in (np.inf, 0)
            )
            ratios = (np.quantile(x / exact, [0, 0.5, 1]) for x in found)
            row(repr(field)[:50], kind, *(", ".join(f"{x:.2f}" for x in r) for r in ratios))


PARTS = {
    "speed": speed,
    "band": band,
    "orders": orders,
    "images": images,
    "variances": local_variances,
}


def run(names=PARTS):
    for name in names:
        if name != "images" or IMAGES.is_dir():
            PARTS[name]()


if __name__ == "__main__":
    run(sys.argv[1:] or PARTS)
