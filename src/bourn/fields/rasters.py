"""Read images a band at a time: GeoTIFF and PNG through rasterio, and NumPy's .npy."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError, lacking
from bourn.fields import pixels

DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".png": "PNG", ".npy": ""}
_MOST_BANDS = 512


def driver_of(path: Path) -> str:
    if path.suffix.lower() not in DRIVERS:
        raise InputError(f"{path} is not named as an image; use {', '.join(DRIVERS)}")
    return DRIVERS[path.suffix.lower()]


@contextlib.contextmanager
def gdal(doing: str) -> Iterator[Any]:
    """rasterio, with its errors as bourn's."""
    try:
        import rasterio
    except ImportError:
        raise lacking("GeoTIFF and PNG need rasterio", "images") from None
    from rasterio._err import CPLE_BaseError

    with (
        warnings.catch_warnings(),
        rasterio.Env(GDAL_CACHEMAX=64 << 20, GDAL_PNG_WHOLE_IMAGE_OPTIM=False),
    ):
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        warnings.simplefilter("ignore", rasterio.errors.NodataShadowWarning)
        try:
            yield rasterio
        except (rasterio.errors.RasterioError, CPLE_BaseError) as error:
            raise InputError(f"cannot {doing}: {error.__cause__ or error}") from None


class Raster:
    """An image file. Opening it reads only its header.

    A pixel is missing if it is NaN, `nodata` (by default the file's own), masked or transparent.
    An .npy file holds a series, an image, or bands along its first axis.
    """

    def __init__(self, path: str | os.PathLike[str], nodata: float | None = None) -> None:
        self.path, self.nodata, self._given = Path(path), nodata, nodata
        self._driver = driver_of(self.path)
        self.georeferencing: dict[str, Any] = {}
        self.labels: dict[str, Any] = {}  # of each band: its colour, description, scale and so on
        self.tags: dict[str, str] = {}
        self.alpha = False  # whether a last band, which is not counted, says what is transparent
        if not self.path.is_file():
            raise InputError(f"cannot read {self.path}: there is no such file")
        self.count, self.shape, self.dtype = (
            self._from_gdal() if self._driver else self._from_numpy()
        )
        pixels.refuse_huge(str(self.path), self.shape)
        if self.dtype.kind not in "biuf" or not 0 < self.count <= _MOST_BANDS:
            raise InputError(
                f"{self.path} has {self.count:,} bands of {self.dtype}; it must have from 1 to "
                f"{_MOST_BANDS}, of real numbers"
            )

    def _mapped(self) -> Array:
        try:
            return np.lib.format.open_memmap(self.path, "r")
        except Exception as error:  # its header is parsed by several layers
            raise InputError(f"cannot read {self.path} as a NumPy array: {error}") from None

    def _from_numpy(self) -> tuple[int, tuple[int, ...], np.dtype[Any]]:
        array = self._mapped()
        if array.ndim not in (1, 2, 3) or (array.ndim == 3 and array.shape[2] <= 4 < len(array)):
            raise InputError(
                f"{self.path} has shape {array.shape}; it must be (rows, columns), "
                "(bands, rows, columns) or a series"
            )
        return len(array) if array.ndim == 3 else 1, array.shape[-2:], array.dtype.newbyteorder("=")

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        # An absolute path is never taken for an address, nor one driver's file for another's.
        with (
            gdal(f"read {self.path}") as rasterio,
            rasterio.open(self.path.absolute(), driver=self._driver) as file,
        ):
            yield file

    def _from_gdal(self) -> tuple[int, tuple[int, ...], np.dtype[Any]]:
        with self._opened() as file:
            colours = [colour.name for colour in file.colorinterp]
            if "palette" in colours:
                raise InputError(f"{self.path} has a palette, not levels; save it as grey or RGB")
            self.alpha = file.count > 1 and colours[-1] == "alpha"
            count, (points, system) = file.count - self.alpha, file.gcps
            self.nodata = file.nodata if self.nodata is None else self.nodata
            if points:
                self.georeferencing = {"gcps": points, "crs": system}
            elif file.crs or not file.transform.is_identity:
                self.georeferencing = {"transform": file.transform, "crs": file.crs}
            if file.rpcs:
                self.georeferencing["rpcs"] = file.rpcs
            names = "colorinterp", "descriptions", "scales", "offsets", "units"
            self.labels, self.tags = (
                {name: getattr(file, name) for name in names},
                file.tags(),
            )
            return count, file.shape, np.dtype(file.dtypes[0].replace("complex_int16", "complex64"))

    def band(self, index: int) -> Any:
        """A masked array. Bands count from 0."""
        if not 0 <= index < self.count:
            raise InputError(f"{self.path} has only {self.count} band{'s' * (self.count > 1)}")
        if self._driver:
            with self._opened() as file:
                values, missing = file.read(index + 1), file.read_masks(index + 1) == 0
        else:
            array = self._mapped()
            values = np.array(array[index] if array.ndim == 3 else array, self.dtype)
            missing = np.zeros(self.shape, bool)
        if self._given is not None:
            with np.errstate(over="ignore"):
                missing |= values == self._given
        if values.dtype.kind == "f":
            missing |= np.isnan(values)
        return np.ma.MaskedArray(values, missing)
