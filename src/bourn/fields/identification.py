"""Find a field from an image: each kind of model, by each method that suits it."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bourn.core.arrays import Array
from bourn.core.errors import ConvergenceWarning, InputError
from bourn.fields import blas, pixels, quarter, separable
from bourn.fields.fitting import correlations, crops, regression, spectral, tiles
from bourn.fields.pixels import Pixels
from bourn.fields.quarter import QuarterPlaneField
from bourn.fields.results import Identified
from bourn.fields.separable import ARField, SeparableField

Kind = Literal["multiple-root", "separable", "quarter-plane", "symmetric"]
Method = Literal["likelihood", "least-squares", "yule-walker"]

METHODS = {  # the first of each is its default
    "multiple-root": ("likelihood", "least-squares", "yule-walker"),
    "separable": ("least-squares", "yule-walker"),
    "quarter-plane": ("least-squares", "yule-walker"),
    "symmetric": ("likelihood",),
}
_MOST_ORDER = {
    "multiple-root": separable.MOST_MULTIPLICITY,
    "separable": separable.MOST_ORDER,
    "quarter-plane": quarter.MOST_ORDER,
}


def identify(
    image: ArrayLike,
    kind: Kind = "multiple-root",
    *,
    method: Method | None = None,
    order: int | Sequence[int] | None = None,
) -> Identified[Any]:
    """A field of that kind for an image, or for a series. NaN or a mask marks missing pixels.

    `order` fixes the multiplicity or the order, of both axes or of each.
    """
    if not isinstance(kind, str) or kind not in METHODS:
        raise InputError(f"kind is {kind!r}; it must be one of {', '.join(METHODS)}")
    chosen = METHODS[kind][0] if method is None else method
    if chosen not in METHODS[kind]:
        raise InputError(
            f"method is {method!r}; for a {kind} field use {' or '.join(METHODS[kind])}"
        )
    given = pixels.read_to_fit(image, 2 if kind in ("quarter-plane", "symmetric") else None)
    if kind == "symmetric" and order is not None:
        raise InputError("a symmetric field has no order")
    orders = (
        None
        if order is None
        else correlations.per_axis("order", order, given.dims, _MOST_ORDER[kind])
    )
    found = fit(given, kind, chosen, orders)
    if not found.converged:
        message = f"the fit of a {kind} field had not settled; its parameters are approximate"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return found


@blas.one_thread()
def fit(
    image: Pixels,
    kind: str,
    method: str | None = None,
    orders: tuple[int, ...] | None = None,
    enough: float = 0.01,
) -> Identified[Any]:
    """`identify`, for arguments that have been checked. `enough` is for `imputation.settle`."""
    if (method := method or METHODS[kind][0]) != "likelihood":
        return Identified(_by_equations(image, kind, method, orders), method)
    parts = crops.survey(image)
    found: Identified[Any]
    if kind == "symmetric":
        found = spectral.fit_symmetric(parts, max(image.values.shape), enough)
    else:
        found = tiles.fit_multiple_root(image, orders, enough)
    noise = max(found.model.noise_variance, _step(parts[0]) ** 2 / 12)
    return Identified(
        found.model.replace(noise_variance=noise), found.method, found.converged, found.margin
    )


def _step(values: Array) -> float:
    """What the values were rounded to, or 0."""
    gaps = np.diff(np.unique(values[np.isfinite(values)]))
    if len(gaps) < 16 or np.median(gaps) > 1.5 * gaps.min():
        return 0.0
    multiples = gaps / gaps.min()
    return (
        float(gaps.min()) if (abs(multiples - np.rint(multiples)) < 0.01 * multiples).all() else 0.0
    )


def _by_equations(image: Pixels, kind: str, method: str, orders: tuple[int, ...] | None) -> Any:
    part = crops.crops(image, 1024, 1)[0]
    moments = {"mean": float(np.nanmean(part)), "variance": float(np.nanvar(part))}
    part = (part - moments["mean"]) / np.sqrt(moments["variance"])
    found: Any
    if kind != "quarter-plane":
        least, each = int(kind == "multiple-root"), orders or [None] * image.dims
        found = [
            regression.along(part, axis, order, least)
            if method == "least-squares"
            else _yule_walker_along(image.shaped(part), axis, order, least)
            for axis, order in enumerate(each, 2 - image.dims)
        ]
    elif method == "least-squares":
        found = regression.quarter_plane(part, orders)
    else:
        found = _yule_walker_table(part, orders)
    try:
        if kind == "multiple-root":
            return ARField([a[0] / len(a) for a in found], [len(a) for a in found], **moments)
        return (SeparableField if kind == "separable" else QuarterPlaneField)(found, **moments)
    except InputError as error:
        raise InputError(
            f"{method} finds no stationary {kind} field in this image: {error}"
        ) from None


def _correlation(part: Array, lags: Any) -> Array:
    if np.isnan(table := correlations.sample_correlation(part, lags)).any():
        raise InputError(
            'the gaps leave no pair of pixels at some lags; use a method of "likelihood"'
        )
    return table


def _yule_walker_along(part: Array, axis: int, order: int | None, least: int) -> Array:
    """The order is that of the last coefficient that is not near zero, in a fit of a high one."""
    most = regression.MOST_ORDER if order is None else order
    r = _correlation(part, [most * (k == axis) for k in range(2 - part.ndim, 2)]).ravel()[
        -most - 1 :
    ]
    a = correlations.yule_walker(r).coefficients
    if order is not None:
        return a
    order = max(least, correlations.apparent_order(a))
    return a[:order] if least else correlations.yule_walker(r, order).coefficients


def _yule_walker_table(part: Array, orders: tuple[int, ...] | None) -> Array:
    r = _correlation(part, orders or regression.MOST_QUARTER_ORDER)
    a = correlations.yule_walker(r).coefficients
    if orders is None:
        largest = abs(a).max(axis=1), abs(a).max(axis=0)
        a = correlations.yule_walker(
            r, [correlations.apparent_order(m[1:]) for m in largest]
        ).coefficients
    return a
