"""Fields by dense matrices, from their definitions. Nothing here is shared with bourn."""

import numpy as np
from scipy import linalg, signal, stats


def autocorrelation(coefficients, length):
    """From the sums of an impulse response."""
    response = signal.lfilter([1], [1, *-np.asarray(coefficients)], np.eye(1, 3000 + length)[0])
    sums = np.array([response[k:] @ response[: len(response) - k] for k in range(length)])
    return sums / sums[0]


def symmetric_covariance(field, shape):
    """A function of the Laplacians with reflecting ends, scaled by a sum over frequencies."""

    def shaped(a, b):
        (tall, wide), (p, q) = np.square(field.length), np.square(field.blur)
        return (1 + tall * a + wide * b) ** -field.exponent * np.exp(-p * a - q * b)

    fine = 2 - 2 * np.cos((np.arange(300) + 0.5) * np.pi / 300)
    steps = [np.diff(np.eye(n), axis=0) for n in shape]
    (a, U), (b, V) = (np.linalg.eigh(d.T @ d) for d in steps)
    power, basis = shaped(a[:, None], b) / shaped(fine[:, None], fine).mean(), np.kron(U, V)
    return field.variance * (basis * power.ravel()) @ basis.T


def covariance(field, shape):
    if hasattr(field, "exponent"):
        return symmetric_covariance(field, shape)
    cov = np.array([[field.variance]])
    for a, n in zip(field.axis_coefficients, shape, strict=True):
        cov = np.kron(cov, linalg.toeplitz(autocorrelation(a, n)))
    return cov


def condition(field, image):
    """The field's mean and covariance, and the log density of the observed pixels."""
    cov, seen = covariance(field, image.shape), np.isfinite(image).ravel()
    factor = linalg.cholesky(cov[seen][:, seen] + field.noise_variance * np.eye(seen.sum()), True)
    white = linalg.solve_triangular(factor, image.ravel()[seen] - field.mean, lower=True)
    gain = linalg.solve_triangular(factor, cov[seen], lower=True)
    density = stats.norm.logpdf(white).sum() - np.log(factor.diagonal()).sum()
    return field.mean + (white @ gain).reshape(image.shape), cov - gain.T @ gain, density


def damaged(image, rng, share=0.1, hole=6):
    """With random pixels and one square taken away."""
    image = np.where(rng.random(image.shape) < share, np.nan, image)
    corner = [rng.integers(n) for n in image.shape]
    image[
        tuple(slice(k, k + min(hole, n // 2)) for k, n in zip(corner, image.shape, strict=True))
    ] = np.nan
    return image
