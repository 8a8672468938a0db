"""Stationary autoregressions of unit variance: what a separable field has along each axis."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.jit import spread
from bourn.fields.kernels import stages


class Axis(ABC):
    coefficients: Array  # x[i] is their sum with x[i - 1], x[i - 2], ..., plus an innovation
    innovation: float  # its variance
    spare: int  # how many more normals than samples a line takes

    @abstractmethod
    def correlation(self, lags: Array) -> Array:
        """At lags that are not negative."""

    @abstractmethod
    def spectrum(self, frequencies: Array) -> Array:
        """At radians a sample. Its mean over them all is 1."""

    @abstractmethod
    def log_det(self, length: int) -> float:
        """Of the correlation matrix of at least as many samples as there are coefficients."""

    @abstractmethod
    def colour(self, normals: Array, axis: int, scale: float = 1.0) -> None:
        """Turn a matrix of normals into samples along `axis`, in place, after the `spare` ones."""

    @abstractmethod
    def state_space(self) -> tuple[Array, Array, Array]:
        """The transition, its noise and the stationary covariance. The last state is the sample."""


class MultipleRoot(Axis):
    """``(1 - root Z)**m x = noise``, never expanded: the polynomial loses a root that is near 1."""

    def __init__(self, root: float, m: int) -> None:
        self.root, self.m, self.spare = root, m, m - 1
        self._gap = (1 - root) * (1 + root)
        self.coefficients = np.array([-math.comb(m, j) * (-root) ** j for j in range(1, m + 1)])
        squares = sum((math.comb(m - 1, j) * root**j) ** 2 for j in range(m))
        self.innovation = self._gap ** (2 * m - 1) / squares

    def correlation(self, lags: Array) -> Array:
        m, total, choose, at_zero = self.m, np.zeros(lags.shape), np.ones(lags.shape), 0.0
        for j in range(m):
            term = math.comb(2 * m - j - 2, m - 1) * self.root ** (2 * (m - 1 - j)) * self._gap**j
            total += term * choose
            at_zero += term * math.comb(m - 1, j)
            choose *= (lags + (m - 1.0 - j)) / (j + 1)
        return np.asarray(self.root**lags * total / at_zero)

    def spectrum(self, frequencies: Array) -> Array:
        half = np.sin(frequencies / 2) if self.root >= 0 else np.cos(frequencies / 2)
        size = abs(self.root)
        return np.asarray(self.innovation / ((1 - size) ** 2 + 4 * size * half**2) ** self.m)

    def log_det(self, length: int) -> float:
        return length * math.log(self.innovation) - self.m**2 * math.log(self._gap)

    @cached_property
    def _start(self) -> Array:
        """The Cholesky factor of the stages' stationary covariance, in closed form.

        It holds the stages' coordinates in the Laguerre basis, and stays exact as `root` nears 0.
        """
        j, k = np.arange(self.m)[:, None], np.arange(self.m)
        choose = np.array([[math.comb(a, b) for b in range(self.m)] for a in range(self.m)])
        return np.asarray(choose * abs(self.root) ** k / self._gap ** (j + 0.5))

    def colour(self, normals: Array, axis: int, scale: float = 1.0) -> None:
        model = normals, self.root, self._start, scale * math.sqrt(self.innovation)
        if axis == 1:
            stages.across(*model, np.empty((self.m, stages.TOGETHER)))
            return
        spread(
            lambda first, last: stages.down(*model, np.empty((self.m, last - first)), first),
            np.full(normals.shape[1], len(normals)),
        )

    def state_space(self) -> tuple[Array, Array, Array]:
        ones, start = np.ones((self.m, self.m)), self._start
        return self.root * np.tril(ones), self.innovation * ones, self.innovation * start @ start.T


class Autoregression(Axis):
    """Any stable coefficients. Levinson's recursion, run backwards, gives shorter predictors."""

    def __init__(self, name: str, coefficients: Array) -> None:
        self.coefficients, self.spare = coefficients, 0
        self._predictors, shares = [coefficients], []
        while len(a := self._predictors[0]):
            if not abs(a[-1]) < 1:
                radius = abs(np.roots([1, *-coefficients])).max()
                raise InputError(
                    f"{name} is unstable: it has a root of modulus {radius:.4g}, and a stationary "
                    "field needs all below 1"
                )
            shares.append((1 - a[-1]) * (1 + a[-1]))
            self._predictors.insert(0, (a[:-1] + a[-1] * a[-2::-1][: len(a) - 1]) / shares[-1])
        self._errors = np.cumprod([1.0, *shares[::-1]])
        self.innovation = float(self._errors[-1])

    def _run(self, shocks: Array) -> Array:
        """Along axis 0: the first samples by the shorter predictors, and then by the filter."""
        from scipy.linalg import hankel
        from scipy.signal import lfilter

        order, x = len(self.coefficients), shocks.copy()
        for i in range(1, min(order, len(x))):
            x[i] += self._predictors[i] @ x[i - 1 :: -1]
        if len(x) > order > 0:
            state = hankel(self.coefficients) @ x[order - 1 :: -1]
            x[order:] = lfilter([1.0], [1, *-self.coefficients], x[order:], axis=0, zi=state)[0]
        return x

    def correlation(self, lags: Array) -> Array:
        longest = int(lags.max(initial=0))
        if longest > 10**8:
            raise InputError(f"a lag is {longest:,}; the most is 100,000,000")
        impulse = np.zeros(longest + 1)
        impulse[0] = 1.0
        return np.asarray(self._run(impulse)[lags])

    def spectrum(self, frequencies: Array) -> Array:
        response = np.polyval([1, *-self.coefficients], np.exp(1j * frequencies))
        return np.asarray(self.innovation / abs(response) ** 2)

    def log_det(self, length: int) -> float:
        return float(
            length * math.log(self.innovation) + np.log(self._errors / self.innovation).sum()
        )

    def colour(self, normals: Array, axis: int, scale: float = 1.0) -> None:
        lines = normals.T if axis else normals
        errors = self._errors[np.minimum(np.arange(len(lines)), len(self.coefficients))]
        lines[:] = self._run(lines * (scale * np.sqrt(errors))[:, None])

    def state_space(self) -> tuple[Array, Array, Array]:
        size = max(len(self.coefficients), 1)
        transition, noise = np.eye(size, k=1), np.zeros((size, size))
        transition[-1, size - len(self.coefficients) :] = self.coefficients[::-1]
        noise[-1, -1] = self.innovation
        factor = np.eye(size)
        self.colour(factor, 0)
        return transition, noise, factor @ factor.T


POINT = MultipleRoot(0.0, 1)
"""The first axis of a series, which is handled as an image of one row."""
