"""Compare kinds of field on one image, by what each fitted model itself implies."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.fields import blas, identification, pixels
from bourn.fields.base import Field
from bourn.fields.fitting import correlations, crops, regression

_PAST = 4  # how far back a prediction looks, on each axis
_PARAMETERS = {"multiple-root": 2, "symmetric": 5}


def implied_correlation(model: Field, *lags: Array) -> Array:
    """Of an image of the model, whose noise dilutes the field's."""
    share = model.variance / (model.variance + model.noise_variance)
    return np.where(sum(map(abs, lags)) == 0, 1.0, share * model.correlation(*lags))


def _prediction_error(model: Field, part: Array) -> float:
    lags = np.arange(-_PAST, _PAST + 1)
    if model.noise_variance:
        table = implied_correlation(model, lags[:, None], lags)
        coefficients = correlations.yule_walker(table).coefficients
    else:
        coefficients = getattr(model, "coefficients")  # noqa: B009
    errors = regression.apply_filter(part - model.mean, coefficients)
    errors = errors[np.isfinite(errors)]
    return float(np.sqrt(np.mean(errors**2))) if errors.size else np.nan


@blas.one_thread()
def compare(image: ArrayLike, lags: int = 10) -> Any:
    """A Polars row for each kind of field, fitted by its default method.

    `correlation_error` is the root mean square difference between the sample correlation and the
    model's own, up to `lags`. `prediction_error` is that of predicting each pixel from those above
    and to its left; each model is fitted to one half of the image and scored on the other.
    """
    import polars as pl

    given = pixels.read_to_fit(image, 2)
    sample = correlations.sample_correlation(given, lags)  # type: ignore[arg-type]
    steps = np.arange(-lags, lags + 1)
    part = crops.crops(given, 1024, 1)[0]
    halves = np.array_split(part, 2, int(part.shape[1] > part.shape[0]))
    rows = []
    for kind in identification.METHODS:
        row: dict[str, Any] = {"kind": kind}
        try:
            model = identification.fit(given, kind).model
            row["parameters"] = _PARAMETERS.get(kind) or _count(model)
            difference = implied_correlation(model, steps[:, None], steps) - sample
            row["correlation_error"] = float(np.sqrt(np.nanmean(difference**2)))
            fits = (identification.fit(pixels.read_to_fit(half), kind).model for half in halves)
            errors = np.array(list(map(_prediction_error, fits, halves[::-1])))
            row["prediction_error"] = float(np.sqrt(np.mean(errors**2)))
        except InputError as error:
            row["problem"] = str(error)
        rows.append(row)
    schema = {"kind": str, "parameters": int, "correlation_error": float, "prediction_error": float}
    return pl.DataFrame(rows, schema | {"problem": str}).fill_nan(None)


def _count(model: Any) -> int:
    if hasattr(model, "axis_coefficients"):
        return sum(map(len, model.axis_coefficients))
    return int(model.coefficients.size) - 1
