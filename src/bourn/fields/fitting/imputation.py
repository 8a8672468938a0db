"""Fit to images that have gaps, by stochastic EM.

The gaps are drawn from the current model, and the model is fitted to the completed images. Each
round uses the same random numbers, so the rounds have a fixed point, and Anderson's method gets
there in a few of them.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from bourn.core.arrays import Array
from bourn.core.jit import in_order
from bourn.fields import conditioning, pixels
from bourn.fields.base import RestoringField

Model = TypeVar("Model", bound=RestoringField)

_MOST_ROUNDS, _MEMORY = 25, 3
_LEAST_NOISE = 1e-5  # of the variance; with less, a smooth separable field is slow to draw


def complete(model: RestoringField, crops: Array) -> Array:
    """The crops, with a draw of the field and its noise in their gaps."""
    if model.law.axes and model.dims == 2:
        model = model.replace(
            noise_variance=max(model.noise_variance, _LEAST_NOISE * model.variance)
        )

    def draw(k: int) -> Array:
        crop, rng = crops[k], np.random.default_rng([k, 0xF1E1D])
        if not (missing := np.isnan(crop)).any():
            return np.asarray(crop)
        image = pixels.Pixels(crop, missing, model.dims)
        field = conditioning.sample_posterior(model, image, 1, rng, hasty=True)[0]
        noisy = rng.normal(field, np.sqrt(model.noise_variance))
        return np.asarray(np.where(missing, noisy, crop))

    return np.array(list(in_order(draw, range(len(crops)))))


def settle(
    crops: Array,
    start: Model,
    squares_of: Callable[[Array], Array],
    fit: Callable[[Array], Model],
    enough: float,
) -> tuple[Model, Array, bool]:
    """The model, the completed crops, and whether the mean squares came to move less than `enough`.

    `squares_of` takes complete crops to the mean squares of their coefficients, for `fit`.
    """
    completed = complete(start, crops)
    given = np.log(squares_of(completed))
    model = fit(np.exp(given))
    if not (share := np.isnan(crops).mean()):
        return model, completed, True
    results, changes = [], []
    for _ in range(_MOST_ROUNDS):
        completed = complete(model, crops)
        results.append(np.log(squares_of(completed)))
        changes.append((results[-1] - given).ravel())
        leap = changes[-1].reshape(given.shape) * share / (1 - share)  # at first, a guess
        if len(changes) > 1:
            turns = np.diff(changes[-1 - _MEMORY :], axis=0).T
            weights = np.linalg.lstsq(turns, changes[-1], rcond=1e-3)[0]
            leap = -np.tensordot(weights, np.diff(results[-1 - _MEMORY :], axis=0), 1)
        if max(changes[-1].std() * 2, np.sqrt(np.mean((results[-1] + leap - given) ** 2))) < enough:
            return fit(np.exp(results[-1])), completed, True
        onwards = len(changes) > 1 and leap.ravel() @ changes[-1] > 0
        given = results[-1] + onwards * leap / max(1.0, abs(leap).max() / 2)
        model = fit(np.exp(given))
    return model, completed, False
