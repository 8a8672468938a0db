"""Condition a field on an image. A series goes to the Kalman smoother, and an image to W."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.fields.entries import Entries
from bourn.fields.filling import Filled, Filler
from bourn.fields.gaps import Gaps
from bourn.fields.inverses import TOO_SMOOTH
from bourn.fields.kernels import ladder
from bourn.fields.pixels import Pixels
from bourn.fields.results import Smoothed
from bourn.fields.variances import variances

if TYPE_CHECKING:
    from bourn.fields.base import RestoringField

MOST_LIKELIHOOD_GAPS = 8000
LARGEST_PATCH = 128


def _state_space(field: "RestoringField") -> Any:
    from bourn.core.gaussian import Gaussian
    from bourn.gaussian.discrete import LinearGaussian

    transition, noise, stationary = field.law.axes[1].state_space()
    size = len(transition)
    return LinearGaussian(
        transition,
        field.variance * noise,
        np.eye(size)[-1:],
        field.noise_variance,
        Gaussian(np.zeros(size), field.variance * stationary),
        observation_offset=field.mean,
    )


def fill(field: "RestoringField", filler: Filler, values: Array, tolerance: float) -> Filled:
    return filler.fill(values, field.mean, math.sqrt(field.variance), tolerance)


def mean_of(field: "RestoringField", values: Array, filled: Filled, noise: float) -> Array:
    """The observed pixels less their estimated `noise`, and the gaps. It spoils `filled`."""
    mean, scale = filled.weights, math.sqrt(field.variance)
    mean *= -noise / scale
    mean += values
    ladder.scatter(field.mean + scale * filled.values, filled.places, filled.canvas)
    return mean


def smooth(field: "RestoringField", image: Pixels, variance: bool, tolerance: float) -> Smoothed:
    if field.dims == 1:
        states = _state_space(field).smooth(image.floats()[0])
        return Smoothed(
            states.mean[:, -1] + field.mean, states.cov[:, -1, -1].copy() if variance else None
        )
    gaps = Gaps(image.missing)
    filled = fill(field, Filler(field.law, gaps), image.values, tolerance)
    mean = mean_of(field, image.values, filled, field.noise_variance)
    del filled
    if not variance:
        return Smoothed(mean, None)
    spread = variances(field.law, gaps)
    spread *= field.variance
    return Smoothed(mean, spread)


def sample_posterior(
    field: "RestoringField",
    image: Pixels,
    draws: int,
    rng: np.random.Generator,
    *,
    hasty: bool = False,
) -> Array:
    """Each is a free draw, corrected by the smoothed difference between the image and its own."""
    if field.dims == 1:
        paths = _state_space(field).sample_posterior(image.floats()[0], draws, rng=rng)
        return np.asarray(paths[..., -1] + field.mean)
    filler, shape = Filler(field.law, Gaps(image.missing), hasty=hasty), image.values.shape
    sample, clean = np.empty((draws, *shape)), field.replace(mean=0.0, noise_variance=0.0)
    for draw in sample:
        draw[:] = clean.simulate(shape, rng=rng)
        rest = image.values - rng.normal(draw, math.sqrt(field.noise_variance))
        draw += mean_of(
            field, rest, fill(field, filler, rest, 0.2 if hasty else 1e-4), field.noise_variance
        )
    return sample


def log_likelihood(field: "RestoringField", image: Pixels) -> float:
    if field.dims == 1:
        return float(_state_space(field).log_likelihood(image.floats()[0]))
    gaps = Gaps(image.missing)
    if gaps.count > MOST_LIKELIHOOD_GAPS:
        raise InputError(
            f"the image has {gaps.count:,} missing pixels, and the exact likelihood takes at most "
            f"{MOST_LIKELIHOOD_GAPS:,}; use a part of it"
        )
    filler, observed = Filler(field.law, gaps), gaps.missing.size - gaps.count
    log_det = filler.precision.log_det() + observed * math.log(2 * math.pi * field.variance)
    filled = fill(field, filler, image.values, 1e-6)
    if gaps.count:
        span = int(np.ptp(filled.places, axis=0).max()) + 1
        among = Entries(field.law, gaps.shape, span, exact=True).among(filled.places)
        try:
            log_det += 2 * np.log(linalg.cholesky(among.T, overwrite_a=True).diagonal()).sum()
        except linalg.LinAlgError:
            raise InputError(TOO_SMOOTH) from None
    return float(-(log_det + filled.energy) / 2)


def scores(field: "RestoringField", image: Pixels, size: int) -> Array:
    """A square that would cross a border is moved inside it."""
    if size > LARGEST_PATCH:
        raise InputError(f"size is {size}; the most is {LARGEST_PATCH}, so shrink the image first")
    sums = fill(field, Filler(field.law, Gaps(image.missing)), image.values, 1e-3).weights
    margins = []
    for axis, length in enumerate(sums.shape):
        side = min(size, length)
        sums = np.lib.stride_tricks.sliding_window_view(sums, side, axis).sum(axis=-1)
        margins.append((side // 2, (side - 1) // 2))
    energies = Entries(field.law, image.values.shape, size).energies(size)
    sums /= np.sqrt(energies, out=energies)
    del energies
    score = np.pad(sums, margins, "edge")
    score[image.missing] = np.nan
    return score
