"""Turn what a user passes into a checked image, or say what is wrong with it."""

import math
from typing import Any, NamedTuple

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError

MOST_PIXELS = 1 << 28
_LEAST_SIDE, _LEAST_OBSERVED = 8, 32


class Pixels(NamedTuple):
    """An image of any real type, which is not copied. A series is an image of one row."""

    values: Array
    missing: Array
    dims: int

    def shaped(self, array: Array) -> Array:
        """A result, with the axes that the user's array had."""
        return array[0] if self.dims == 1 else array

    def floats(self, rows: slice = slice(None), columns: slice = slice(None)) -> Array:
        """A copy, with NaN in the gaps."""
        return np.where(
            self.missing[rows, columns], np.nan, self.values[rows, columns].astype(float)
        )


def refuse_huge(name: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MOST_PIXELS:
        raise InputError(
            f"{name} has {' x '.join(f'{n:,}' for n in shape)} pixels, and the most is "
            f"{MOST_PIXELS:,}; work on parts of it"
        )


def shape_of(shape: Any, dims: int) -> tuple[int, ...]:
    sides = tuple(shape) if np.iterable(shape) else (shape,)
    if len(sides) != dims:
        wanted = "a length" if dims == 1 else "(rows, columns)"
        raise InputError(f"shape is {shape!r}; for a {dims}-D field it must be {wanted}")
    sides = tuple(checks.count("shape", side) for side in sides)
    refuse_huge("shape", sides)
    return sides


def read(image: Any, dims: int | None = None) -> Pixels:
    if isinstance(image, Pixels):
        return image
    if not (isinstance(image, np.ndarray) and image.dtype.kind in "iuf"):
        image = checks.numbers("image", image)
    if image.ndim not in ((1, 2) if dims is None else (dims,)) or not image.size:
        wanted = {1: "a series", 2: "(rows, columns)", None: "(rows, columns) or a series"}[dims]
        hint = "; give one band at a time" if image.ndim == 3 else ""
        wanted += "" if image.size else ", not empty"
        raise InputError(f"image has shape {image.shape}; it must be {wanted}{hint}")
    refuse_huge("image", image.shape)
    values, missing = np.asarray(np.ma.getdata(image)), np.ma.getmaskarray(image)
    if values.dtype.kind == "f":
        if (infinite := np.isinf(values) & ~missing).any():
            where = np.argwhere(infinite)[0].tolist()
            raise InputError(f"image{where} is infinite; mark a missing pixel with NaN")
        missing = missing | np.isnan(values)
    if missing.all():
        raise InputError("every pixel of the image is missing")
    return Pixels(np.atleast_2d(values), np.atleast_2d(missing), image.ndim)


def extremes(pixels: Pixels) -> tuple[float, float]:
    """The least and the greatest of the observed values."""
    seen = ~pixels.missing
    start = pixels.values.flat[seen.argmax()]
    low, high = (f(pixels.values, where=seen, initial=start) for f in (np.min, np.max))
    return float(low), float(high)


def read_to_fit(image: Any, dims: int | None = None) -> Pixels:
    """An image that has enough in it to tell one model from another."""
    pixels = read(image, dims)
    shape, observed = pixels.shaped(pixels.values).shape, np.count_nonzero(~pixels.missing)
    if min(shape) < _LEAST_SIDE or observed < _LEAST_OBSERVED:
        raise InputError(
            f"the image is too small to fit a model to: it is {' x '.join(map(str, shape))} with "
            f"{observed} pixels observed, and needs {_LEAST_SIDE} a side "
            f"and {_LEAST_OBSERVED} in all"
        )
    low, high = extremes(pixels)
    if low == high:
        raise InputError(f"the image is constant ({low:g} everywhere), so it has no correlation")
    if not 1e-140 < high - low < 1e140:
        raise InputError(
            f"the image runs from {low:g} to {high:g}, whose variance is beyond double precision; "
            "mark its no-data value as missing, or rescale it"
        )
    return pixels
