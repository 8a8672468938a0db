"""Restore a real image: fit models, pick the one that predicts best, and calibrate its errors."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.jit import in_order
from bourn.fields import blas, calibration, conditioning, pixels
from bourn.fields.base import RestoringField
from bourn.fields.filling import Filler
from bourn.fields.fitting import crops, imputation, tiles
from bourn.fields.gaps import Gaps
from bourn.fields.identification import fit
from bourn.fields.pixels import Pixels
from bourn.fields.results import Smoothed
from bourn.fields.variances import variances

log = logging.getLogger("bourn")

KINDS = ("symmetric", "multiple-root")
_TOLERANCE, _SETTLED = 1e-2, 0.03
_PROMISING = 1.01
_LEVEL, _LEAST_HIDDEN = 0.9, 200
_LOCAL = 0.8  # the power of the local activity that scales a variance


@dataclass(frozen=True, eq=False)
class Restored(Smoothed):
    """An image with its gaps filled.

    If `denoised`, this is the field at every pixel. Otherwise observed pixels are as they were,
    with variance 0, and the variance in a gap is that of a pixel, noise included.
    """

    model: RestoringField
    denoised: bool
    errors: dict[str, float]  # each model's root mean square error on held-out pixels


def _predict(
    model: RestoringField, image: Pixels, denoise: bool, variance: bool, trial: bool = False
) -> tuple[Array, Any]:
    gaps = Gaps(image.missing)
    filled = conditioning.fill(
        model, Filler(model.law, gaps, hasty=trial), image.values, 0.2 if trial else _TOLERANCE
    )
    busy = calibration.activity(filled, image.missing) if variance else None
    mean = conditioning.mean_of(model, image.values, filled, model.noise_variance * denoise)
    del filled
    if busy is None:
        return mean, None
    spread = variances(model.law, gaps, observed_too=denoise, work=0 if trial else None)
    spread *= model.variance
    if not denoise:
        np.add(spread, model.noise_variance, out=spread, where=image.missing)
    calibration.scale_by_blocks(spread, busy**_LOCAL)
    return mean, spread


def _hide(parts: Array, image: Pixels) -> Array:
    """Observed pixels to hold out: the image's own gaps moved elsewhere, and a few at random."""
    rng, sides, observed = np.random.default_rng(0), parts.shape[1:], np.isfinite(parts)
    shares = 1 - crops.observed_shares(image, sides)
    patterns = np.argwhere((shares > 0) & (shares < 0.4))
    hidden = rng.random(parts.shape) < (0.005 if len(patterns) else 0.1)
    for own, seen in zip(hidden, observed, strict=True):
        for _ in range(8 if len(patterns) else 0):
            pattern = crops.cut(image.missing, sides)[*rng.choice(patterns)]
            own |= np.roll(pattern, rng.integers(sides), (0, 1))
            if own[seen].mean() > 0.08:
                break
        if own[seen].mean() > 0.5:
            own[:] = rng.random(sides) < 0.1
        own.flat[seen.argmax()] = False
    return np.asarray(hidden & observed)


def _held_out(
    model: RestoringField, parts: Array, hidden: Array, variance: bool
) -> tuple[Array, Array]:
    """The errors at the hidden pixels, and their variances if those are wanted."""

    def trial(k: int) -> Array:
        image = Pixels(parts[k], np.isnan(parts[k]) | hidden[k], 2)
        mean, spread = _predict(model, image, False, variance, trial=True)
        return np.array([(mean - parts[k])[hidden[k]], (spread if variance else mean)[hidden[k]]])

    errors, spreads = np.hstack(list(in_order(trial, range(len(parts)))))
    return errors, spreads


@blas.one_thread()
def choose(
    image: Pixels, model: RestoringField | str | None
) -> tuple[RestoringField, dict[str, float]]:
    """The model itself; or one of that kind; or the kind that predicts held-out pixels best."""
    if isinstance(model, RestoringField):
        if model.dims != image.dims:
            raise InputError(f"the model is {model.dims}-D and the image {image.dims}-D")
        return model, {}
    if model is not None and not (isinstance(model, str) and model in KINDS):
        raise InputError(
            f"model must be an ARField, a SeparableField, a SymmetricField or one of "
            f"{', '.join(KINDS)}; not {model if isinstance(model, str) else type(model).__name__}"
        )
    pixels.read_to_fit(image)
    if model is not None:
        return fit(image, model, enough=_SETTLED).model, {}
    parts = crops.survey(image)
    hidden = _hide(parts, image)

    def error_of(field: RestoringField) -> float:
        return float(np.sqrt(np.mean(_held_out(field, parts, hidden, False)[0] ** 2)))

    fits = {"symmetric": fit(image, "symmetric", enough=_SETTLED).model}
    if not hidden.any():
        return fits["symmetric"], {}
    # A rough rival, fitted with the gaps drawn from the first model, shows if it is worth more.
    completed = imputation.complete(fits["symmetric"], parts)
    fits["multiple-root"] = tiles.fit_to_complete(completed)
    errors = {kind: error_of(field) for kind, field in fits.items()}
    if errors["multiple-root"] < _PROMISING * errors["symmetric"]:
        fits["multiple-root"] = fit(image, "multiple-root", enough=_SETTLED).model
        errors["multiple-root"] = error_of(fits["multiple-root"])
    return fits[min(errors, key=errors.__getitem__)], errors


def _inflation(model: RestoringField, image: Pixels) -> float:
    """What the variances need to be multiplied by, for intervals to hold held-out pixels."""
    parts = crops.survey(image)
    if (hidden := _hide(parts, image)).sum() < _LEAST_HIDDEN:
        return 1.0
    errors, spreads = _held_out(model, parts, hidden, True)
    return float(np.quantile(errors**2 / spreads, _LEVEL) / special.ndtri((1 + _LEVEL) / 2) ** 2)


@blas.one_thread()
def restore(
    image: ArrayLike,
    model: RestoringField | str | None = None,
    *,
    denoise: bool | None = None,
    variance: bool = True,
    reach: float | None = None,
) -> Restored:
    """Fill the gaps of an image, which NaN or a mask marks, or remove its noise.

    By default an image is denoised only if it has no gaps. `model` is a field, or a kind to fit.
    Variances follow how busy the image is nearby, and in gaps they are scaled so that 90%
    intervals hold 90% of held-out pixels. For a field's own variances, use its `smooth`.
    Pixels more than `reach` from any observed one are left as NaN.
    """
    given = pixels.read(image, 2)
    if reach is not None and checks.shaped("reach", reach, ()) < 0:
        raise InputError(f"reach is {reach}; it must not be negative")
    field, errors = choose(given, model)
    has_gaps = bool(given.missing.any())
    denoised = not has_gaps if denoise is None else bool(denoise)
    log.info("Model: %r", field)
    log.info(
        "%s pixels are missing; %s the others",
        f"{np.count_nonzero(given.missing):,}",
        "denoising" if denoised else "keeping",
    )
    inflation = _inflation(field, given) if variance and has_gaps and not denoised else 1.0
    mean, spread = _predict(field, given, denoised, variance)
    if variance:
        spread *= inflation
    if reach is not None:
        far = np.hypot(*np.moveaxis(Gaps(given.missing).ways(), 2, 0)) > reach
        for array in (mean, spread)[: 1 + variance]:
            array[far] = np.nan
    return Restored(mean, spread, field, denoised, errors)
