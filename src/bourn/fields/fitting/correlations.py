"""Sample correlations, and the Yule-Walker equations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, linalg

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.fields import pixels
from bourn.fields.fitting import crops


class Solution(NamedTuple):
    coefficients: Array  # laid out as a field's are
    innovation_variance: float  # as a share of the field's


def per_axis(
    name: str, value: int | Sequence[int], dims: int, most: int, least: int = 1
) -> tuple[int, ...]:
    given: Any = value if np.iterable(value) else [value] * dims
    counts = tuple(checks.count(name, count, least) for count in given)
    if len(counts) != dims or max(counts) > most:
        raise InputError(
            f"{name} is {value}; give one number, or one for each of {dims} axes, up to {most}"
        )
    return counts


def sample_correlation(image: ArrayLike, lags: int | Sequence[int] = 10) -> Array:
    """Of a series, at lags 0 to `lags`; of an image, from -`lags` to `lags`, with 0 central.

    Products are summed about the mean and divided by their sum at lag 0, with allowance for the
    pairs that gaps take away. A large image is represented by parts of it.
    """
    given = pixels.read_to_fit(image)
    parts = crops.crops(given, 1024, 4)
    shape = parts.shape[1:]
    reach = (0, *per_axis("lags", lags, given.dims, 4096, 0))[-2:]
    if any(lag >= n for lag, n in zip(reach, shape, strict=True)):
        raise InputError(
            f"lags is {lags}; it must be less than the side, {min(shape[-given.dims :])}"
        )
    padded = [fft.next_fast_len(n + lag, real=True) for n, lag in zip(shape, reach, strict=True)]
    down, right = (np.arange(-lag, lag + 1) for lag in reach)

    def sums(stack: Array) -> Array:
        power = sum(abs(fft.rfft2(part, padded)) ** 2 for part in stack)
        return np.asarray(fft.irfft2(power, padded)[np.ix_(down, right)])

    table = sums(np.nan_to_num(parts - np.nanmean(parts)))
    if np.isnan(parts).any():
        pairs = np.rint(sums(np.isfinite(parts).astype(float)))
        table *= np.outer(shape[0] - abs(down), shape[1] - abs(right)) / np.where(
            pairs, pairs, np.nan
        )
    table /= table[reach]
    return table[0, reach[1] :] if given.dims == 1 else table


def yule_walker(correlation: ArrayLike, order: int | Sequence[int] | None = None) -> Solution:
    """The autoregression with that correlation, which is laid out as `sample_correlation`'s.

    A matrix gives a quarter-plane model. By default the order is the greatest lag.
    """
    r = checks.finite("correlation", correlation)
    if r.ndim not in (1, 2) or not r.size or (r.ndim == 2 and not all(n % 2 for n in r.shape)):
        raise InputError(
            f"correlation has shape {r.shape}; give lags from 0, or a matrix centred on lag 0"
        )
    table = r if r.ndim == 2 else np.concatenate([r[:0:-1], r])[None]
    middle = np.array(table.shape) // 2
    orders = middle if order is None else (0, *per_axis("order", order, r.ndim, 64, 0))[-2:]
    if (orders > middle).any() or np.prod(np.add(orders, 1)) > 4096:
        raise InputError(
            f"order is {order}; it needs a correlation with that many lags, and few enough"
        )
    lags = np.argwhere(np.ones(np.add(orders, 1)))
    matrix = table[*(middle + lags[:, None] - lags).T]
    try:
        column = linalg.cho_solve(linalg.cho_factor(matrix), np.eye(len(lags))[0])
    except linalg.LinAlgError:
        raise InputError(
            "the correlation is not positive definite at this order; lower it, or use least squares"
        ) from None
    a = np.concatenate([[0.0], -column[1:] / column[0]])
    return Solution(
        a[1:] if r.ndim == 1 else a.reshape(np.add(orders, 1)), 1 / (column[0] * matrix[0, 0])
    )


def apparent_order(coefficients: ArrayLike, threshold: float = 0.05) -> int:
    """The lag of the last coefficient that is not near zero, or 0 if they all are."""
    large = abs(checks.finite("coefficients", coefficients)) > checks.positive(
        "threshold", threshold
    )
    return int(np.flatnonzero(large).max(initial=-1)) + 1
