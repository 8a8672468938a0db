"""A line and a sine wave under three correlated noises, and how often intervals hold the truth."""

import numpy as np

import bourn
from bourn.noise import Basis, Matern

T = np.linspace(0, 1, 200)
TRUTH = np.array([1.0, 2.0, 0.5])
LEGENDRE = np.polynomial.legendre.legvander(2 * T - 1, 5)
FALLING = 1 / (1.0 + np.arange(6)) ** 2

# Each noise, and the same with its parameters left out.
NOISES = {
    "polynomials": (Basis(LEGENDRE, FALLING, 0.25), Basis(LEGENDRE, FALLING, scale=None)),
    "smooth": (Matern(1.5, 1, 0.2, 0.25), Matern(1.5)),
    "rough": (Matern(0.5, 1, 0.2, 0.0025), Matern(0.5)),
    "brief": (Matern(1.5, 1, 0.04, 0.25), Matern(1.5)),
}


def model(t, level, slope, wave):
    return level + slope * t + wave * np.sin(12 * np.pi * t)


def coverage(true, told, seeds):
    """For each parameter: how often its 95% interval holds it, and that interval's median width
    over the width when the noise is known."""
    known = bourn.fit_curve(model, T, model(T, *TRUTH), noise=true).interval()
    records = (model(T, *TRUTH) + true.simulate(T, rng=seed) for seed in seeds)
    low, high = np.transpose([bourn.fit_curve(model, T, y, noise=told).interval() for y in records])
    held = (low.T <= TRUTH) & (high.T >= TRUTH)
    return held.mean(axis=0), np.median(high - low, axis=1) / np.diff(known)[:, 0]
