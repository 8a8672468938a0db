"""Fit a symmetric field. Its cosine coefficients are independent, so their likelihood is exact."""

import numpy as np
from scipy import fft

from bourn.core.arrays import Array
from bourn.fields.fitting import imputation, scoring
from bourn.fields.results import Identified
from bourn.fields.symmetric import SymmetricField, curvature

_GROWTH = 1.15
_LEAST_NOISE = 1e-3  # as a share of the weakest mean square
_MOST_BLUR, _STEEPEST = 2.0, 5.0


def fit_symmetric(crops: Array, longest: float, enough: float = 0.01) -> Identified[SymmetricField]:
    """To a stack of crops, with lengths of at most `longest`."""
    mean, variance, shape = float(np.nanmean(crops)), float(np.nanvar(crops)), crops.shape[1:]
    down, right = (scoring.pooling(n, _GROWTH) for n in shape)
    tall, wide = (
        p @ curvature(np.arange(n) * np.pi / n) for p, n in zip((down, right), shape, strict=True)
    )
    counts = len(crops) * np.outer(np.count_nonzero(down, 1), np.count_nonzero(right, 1)).ravel()
    counts[0] -= 1  # for the mean
    points = [
        np.array([np.log(length)] * 2 + [a, 0.1, 0.1, -2]) for length, a in ((20, 1.2), (2, 2.5))
    ]
    bounds = np.array(
        [
            [-4, -4, 0.25, 0, 0, np.log(_LEAST_NOISE)],
            [*[np.log(longest)] * 2, _STEEPEST, *[_MOST_BLUR**2] * 2, 25],
        ]
    )
    peaks: list[scoring.Peak] = []

    def squares_of(completed: Array) -> Array:
        squares = (
            down @ (fft.dctn(completed - mean, axes=(1, 2), norm="ortho") ** 2).mean(0) @ right.T
        )
        squares[0, 0] = squares[0, 0] if counts[0] else squares[:2, :2].mean()
        return np.asarray(squares + 1e-14 * variance)

    def spectrum(point: Array) -> Array:
        a, b = np.exp(2 * point[:2])
        blur = np.exp(-point[3] * tall[:, None] - point[4] * wide)
        return np.asarray((1 + a * tall[:, None] + b * wide) ** -point[2] * blur)

    def fit(squares: Array) -> SymmetricField:
        """The last parameter is the noise, against the field's share of the top frequency."""

        def cells(point: Array) -> tuple[Array, Array]:
            field = spectrum(point)
            return field + field[-1, -1] * np.exp(point[5]), squares

        starts = [peak.point for peak in peaks[-1:]] or points
        found = (scoring.climb(cells, counts, start, bounds) for start in starts)
        peaks.append(peak := max(found, key=lambda peak: peak.log_likelihood))
        point = peak.point
        model = SymmetricField(
            np.exp(point[:2]).tolist(), point[2], np.sqrt(point[3:5]).tolist(), mean
        )
        noise = peak.scale * spectrum(point)[-1, -1] * np.exp(point[5])
        return model.replace(variance=peak.scale / model.peak, noise_variance=noise)

    model, _, settled = imputation.settle(
        crops, _guess(crops, mean, variance), squares_of, fit, enough
    )
    return Identified(model, "likelihood", settled and peaks[-1].converged)


def _guess(crops: Array, mean: float, variance: float) -> SymmetricField:
    """A typical photograph's texture, as rough from one pixel to the next as the crops are."""
    model = SymmetricField(20, 1.3, 0.5, mean, variance, _LEAST_NOISE * variance)
    steps = np.concatenate([np.diff(crops, axis=axis).ravel() for axis in (1, 2)])
    if not (steps := steps[np.isfinite(steps)]).any():
        return model
    variance = np.mean(steps**2) / 2 / (1 - model.correlation(0, 1))
    return model.replace(variance=variance, noise_variance=_LEAST_NOISE * variance / 10)
