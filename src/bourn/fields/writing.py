"""Write images a band at a time, whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.files import folder_beside, replacing
from bourn.fields.rasters import Raster, driver_of, gdal

Write = Callable[[Array], None]
"""Takes the next band, with NaN where it is missing."""


def _strips(band: Array) -> Iterator[slice]:
    step = max(1, (1 << 20) // band[0].size)
    return (slice(top, top + step) for top in range(0, len(band), step))


def stored(values: Array, dtype: np.dtype[Any], nodata: float | None) -> Array:
    """Rounded and clipped to the type. Only what is missing gets the no-data value."""
    missing = np.isnan(values)
    if dtype.kind == "f":
        out = np.clip(values, np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        out = np.clip(np.rint(np.nan_to_num(values)), low, np.nextafter(high + 1.0, 0)).astype(
            dtype
        )
    if nodata is None or np.isnan(nodata):
        return out
    clash = out == nodata
    if dtype.kind == "f":
        out[clash] = np.nextafter(out[clash], dtype.type(nodata == 0))
    else:
        up = (nodata == low) | (nodata < high) & (values[clash] >= nodata)
        out[clash] = np.where(up, nodata + 1, nodata - 1)
    out[missing] = nodata
    return out


def _fits(nodata: float | None, dtype: np.dtype[Any]) -> bool:
    if nodata is None:
        return False
    if dtype.kind == "f":
        return not abs(nodata) > np.finfo(dtype).max
    return float(nodata).is_integer() and np.iinfo(dtype).min <= nodata <= np.iinfo(dtype).max


@contextlib.contextmanager
def writing(
    path: str | os.PathLike[str],
    shape: tuple[int, ...],
    count: int,
    dtype: DTypeLike,
    like: Raster | None = None,
    *,
    levels: bool = True,
    variances: bool = False,
) -> Iterator[Write]:
    """A file with the georeferencing of `like`; and, if it holds `levels`, its no-data and labels.

    `variances` have the squares of its scales. An .npy file holds floats, with NaN in gaps.
    """
    path, kind = Path(path), np.dtype(np.uint8 if np.dtype(dtype) == bool else dtype)
    driver = driver_of(path)
    if driver and len(shape) != 2:
        raise InputError(f"cannot write a series to {path}; use .npy")
    if driver == "PNG" and (kind not in (np.uint8, np.uint16) or count > 4):
        raise InputError(
            f"cannot write {path}: PNG holds up to 4 bands of whole numbers from 0 to 65535, and "
            f"this is {count} of {kind}; use .tif or .npy"
        )
    with replacing(path) as file:
        if not driver:
            kind = np.result_type(kind, np.float32)
            header = {
                "descr": kind.str,
                "fortran_order": False,
                "shape": (count,) * (count > 1) + shape,
            }
            np.lib.format.write_array_header_1_0(file, header)
            yield lambda band: file.writelines(
                band[s].astype(kind).tobytes() for s in _strips(band)
            )
            return
        # GDAL writes only to a name, and puts what a PNG cannot hold in a second file.
        with folder_beside(path) as folder:
            draft = Path(folder, f"draft{path.suffix}")
            kind = np.result_type(kind, np.float32) if kind.kind == "f" else kind
            alpha = like is not None and levels and like.alpha
            profile = _profile(driver, kind, like, levels) | {"dtype": kind, "count": count + alpha}
            with (
                gdal(f"write {path}") as rasterio,
                rasterio.open(draft, "w", height=shape[0], width=shape[1], **profile) as image,
            ):
                if like is not None:
                    _label(image, like, levels)
                    if variances and (scales := like.labels.get("scales")):
                        image.scales = [scale**2 for scale in scales[: image.count]]
                yield from _bands(image, alpha)
            with draft.open("rb") as done:
                shutil.copyfileobj(done, file)
            if (beside := Path(f"{draft}.aux.xml")).exists() and like and like.georeferencing:
                with replacing(Path(f"{path}.aux.xml")) as second:
                    second.write(beside.read_bytes())


def _profile(driver: str, kind: np.dtype[Any], like: Raster | None, levels: bool) -> dict[str, Any]:
    profile: dict[str, Any] = {"driver": driver, **(like.georeferencing if like else {})}
    if like is not None and levels and _fits(like.nodata, kind):
        profile["nodata"] = like.nodata
    elif kind.kind == "f":
        profile["nodata"] = np.nan
    if driver == "GTiff":
        profile |= {"interleave": "band", "bigtiff": "if_safer", "photometric": "minisblack"}
        if kind.kind != "f":
            profile |= {"compress": "deflate", "predictor": 2, "zlevel": 1}
    return profile


def _label(image: Any, like: Raster, levels: bool) -> None:
    for name, values in like.labels.items():
        if (levels or name == "descriptions") and any(values):
            setattr(image, name, values[: image.count])
    kept = like.tags if levels else {k: v for k, v in like.tags.items() if k == "AREA_OR_POINT"}
    image.update_tags(**{k: v for k, v in kept.items() if k not in ("bidx", "ns")})


def _bands(image: Any, alpha: bool) -> Iterator[Write]:
    """Missing pixels get the no-data value; and are made transparent, or masked, if need be."""
    numbers, dtype = iter(image.indexes), np.dtype(image.dtypes[0])
    present = np.ones(image.shape, bool)

    def write(band: Array) -> None:
        number = next(numbers)
        for rows in _strips(band):
            window = (rows.start, min(rows.stop, len(band))), (0, band.shape[1])
            image.write(stored(band[rows], dtype, image.nodata), number, window=window)
            present[rows] &= ~np.isnan(band[rows])

    yield write
    if alpha:
        opaque = 255 if dtype.kind == "f" else np.iinfo(dtype).max
        image.write(present * dtype.type(opaque), image.count)
    elif image.nodata is None and not present.all():
        if image.driver == "PNG":
            raise InputError("a PNG needs a no-data value to have gaps; give one, or use .tif")
        image.write_mask(present)
