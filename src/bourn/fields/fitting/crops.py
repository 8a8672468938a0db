"""Choose the parts of an image that a fit looks at, so that its time stays bounded."""

import numpy as np

from bourn.core.arrays import Array
from bourn.fields.pixels import Pixels


def cut(image: Array, sides: tuple[int, ...]) -> Array:
    """A view of whole tiles, (down, across, rows, columns)."""
    (rows, columns), (a, b) = image.shape, sides
    return (
        image[: rows - rows % a, : columns - columns % b]
        .reshape(-1, a, columns // b, b)
        .swapaxes(1, 2)
    )


def sides_near(shape: tuple[int, ...], side: int) -> tuple[int, ...]:
    """Of tiles that cover nearly all of the image, with about the pixels of that square."""
    short = min(shape)
    wanted = (side if n == short or short >= side else side * side // short for n in shape)
    return tuple(n // max(1, round(n / w)) for n, w in zip(shape, wanted, strict=True))


def take(image: Pixels, sides: tuple[int, ...], usable: Array, most: int) -> Array:
    """Up to `most` of the `usable` tiles that are not constant, spread evenly, with NaN in gaps."""
    places = np.argwhere(usable)
    order = np.argsort(np.arange(len(places)) * 0.6180339887 % 1)
    tiles: list[Array] = []
    for top, left in places[order] * sides:
        tile = image.floats(slice(top, top + sides[0]), slice(left, left + sides[1]))
        if np.nanmin(tile) < np.nanmax(tile):
            tiles.append(tile)
        if len(tiles) == most:
            break
    return np.reshape(tiles, (-1, *sides))


def observed_shares(image: Pixels, sides: tuple[int, ...]) -> Array:
    return np.asarray(1 - np.count_nonzero(cut(image.missing, sides), axis=(2, 3)) / np.prod(sides))


def crops(image: Pixels, side: int, most: int) -> Array:
    """A stack of large tiles, from among those that are best observed."""
    sides = sides_near(image.values.shape, side)
    shares = observed_shares(image, sides)
    for usable in shares > 0.75 * shares.max(), shares > 0:
        if len(found := take(image, sides, usable, most)):
            return found
    return image.floats()[None]


def survey(image: Pixels) -> Array:
    """The crops that a likelihood is fitted to and tried on."""
    return crops(image, 256, 4 if image.values.size <= 1 << 22 else 12)
