"""Autoregressive coefficients by least squares, with the order chosen by BIC."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg

from bourn.core.arrays import Array
from bourn.core.errors import InputError

MOST_ORDER, MOST_QUARTER_ORDER = 6, 4
_BLOCK = 1 << 13


def _pasts(image: Array, orders: Sequence[int]) -> Array:
    """``[i, j, k, l]`` is the pixel k above and l to the left of one that has them all."""
    if any(order >= n for order, n in zip(orders, image.shape, strict=True)):
        raise InputError(f"the image is too small for an order of {max(orders)}")
    return sliding_window_view(image, tuple(np.add(orders, 1)))[..., ::-1, ::-1]


def apply_filter(image: Array, coefficients: Array) -> Array:
    """The errors of predicting each pixel, by a table of coefficients. Gaps spread as NaN."""
    pasts = _pasts(image, np.subtract(coefficients.shape, 1).tolist())
    return np.asarray(pasts[..., 0, 0] - np.einsum("ijkl,kl->ij", pasts, coefficients))


class _Problem:
    """A triangular factor of all the pixels' pasts, from which any smaller order can be fitted."""

    def __init__(self, image: Array, orders: Sequence[int]) -> None:
        pasts = _pasts(image, orders)
        self.shape, self.count = pasts.shape[2:], 0
        size = np.prod(self.shape)
        self.factor = np.empty((0, size + 1))
        for block in np.array_split(
            pasts, -(-pasts[..., 0, 0].size // _BLOCK), int(len(pasts) == 1)
        ):
            rows = block.reshape(-1, size)
            rows = rows[np.isfinite(rows).all(axis=1)]
            self.count += len(rows)
            rows = np.column_stack([rows, np.ones(len(rows))])  # for an error in the mean
            self.factor = np.asarray(np.linalg.qr(np.vstack([self.factor, rows]), "r"))
        if self.count < 2 * size + 2:
            raise InputError(
                f"only {self.count} pixels have the {size - 1} neighbours least squares needs; "
                'use a lower order, or a method of "likelihood"'
            )

    def fit(self, orders: Sequence[int]) -> tuple[float, Array]:
        """BIC, and the table of coefficients."""
        used = np.arange(np.prod(self.shape)).reshape(self.shape)[: orders[0] + 1, : orders[1] + 1]
        columns = self.factor[:, [*used.ravel()[1:], -1]]
        scales = np.maximum(np.linalg.norm(columns, axis=0), np.finfo(float).tiny)
        solution = linalg.lstsq(columns / scales, self.factor[:, 0], cond=1e-15)[0] / scales
        target = self.factor[:, 0]
        rss = max(((target - columns @ solution) ** 2).sum(), 1e-32 * (target @ target), 1e-300)
        bic = self.count * np.log(rss) + used.size * np.log(self.count)
        return bic, np.concatenate([[0.0], solution[:-1]]).reshape(used.shape)


def _best(image: Array, least: Sequence[int], most: Sequence[int]) -> Array:
    problem = _Problem(image, most)
    choices = np.ndindex(*np.subtract(most, least) + 1)
    return min(
        (problem.fit(np.add(least, extra).tolist()) for extra in choices), key=lambda f: f[0]
    )[1]


def _room(image: Array, axis: int, most: int) -> int:
    """The highest order that the size of the image and its gaps leave enough pixels for."""
    observed = np.isfinite(image).mean()
    orders = range(min(most, image.shape[axis] // 4), 1, -1)
    return next(
        (p for p in orders if image.size * observed ** ((p + 1) ** 2) > 1000 or observed > 0.9), 1
    )


def along(image: Array, axis: int, order: int | None, least: int = 0) -> Array:
    """The coefficients of one axis. Whitening the other first makes the lines independent."""
    lines = image if axis == 1 else image.T
    most = _room(lines, 1, MOST_ORDER) if order is None else order
    if len(lines) > 1:
        other = [_room(lines, 0, MOST_ORDER), 0]
        lines = apply_filter(lines, _best(lines, other, other))
    return _best(lines, [0, least if order is None else order], [0, most])[0, 1:]


def quarter_plane(image: Array, orders: Sequence[int] | None) -> Array:
    if orders is not None:
        return _best(image, orders, orders)
    return _best(image, [1, 1], [_room(image, axis, MOST_QUARTER_ORDER) for axis in range(2)])
