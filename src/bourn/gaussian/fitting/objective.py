"""The log-likelihood as a function of the optimiser's point."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.gaussian.base import LinearModel
from bourn.gaussian.fitting.coordinates import Coordinates
from bourn.gaussian.fitting.free import Argument
from bourn.gaussian.fitting.likelihood import Likelihood
from bourn.gaussian.kernels.plan import System

Maker = Callable[[dict[str, Any]], Any]
"""Builds the model from values of the free arguments."""

_FIELDS = {name: name for name in System._fields} | {
    "initial.mean": "initial_mean",
    "initial.cov": "initial_cov",
    "motion.drift": "transition",
    "motion.diffusion": "transition_cov",
    "motion.intensity": "transition_cov",
    "motion.offset": "transition_offset",
}


def field_of(model: Any, path: str) -> str | None:
    """The field of `Matrices` in which the argument stands as it is, if there is one."""
    if isinstance(model, LinearModel):
        return _FIELDS.get(path)
    return "observation_cov" if path.endswith("observation_cov") else None


class Analytic:
    """Slopes come from `Likelihood`. Where an argument is not itself one of the model's matrices,
    only the way in which they depend on it is differenced."""

    def __init__(self, likelihood: Likelihood, space: Coordinates, make: Maker, model: Any) -> None:
        """`model` is None if it is not known where the arguments go."""
        self.likelihood, self.space, self._make = likelihood, space, make
        fields = {a.path: model and field_of(model, a.path) for a in space.arguments}
        self._indirect = [i for i, path in enumerate(space.paths) if not fields[path]]
        self._checked = {b.argument.path for b in space.blocks if not b.whole}
        pairs = [np.empty((2, 0), int)]
        for argument in space.arguments:
            if field := fields[argument.path]:
                starts = [[space.spans[argument.path].start], [likelihood.spans[field].start]]
                pairs.append(_positions(argument, model) + starts)
        self._entries, self._numbers = np.concatenate(pairs, axis=1)
        self._tails = (
            make(space.unpack(self._unfold(space.start))).tails if self._indirect else None
        )

    def _unfold(self, point: Array) -> Array:
        return self.space.entries(self.space.values(point))

    def _built(self, point: Array) -> Array | None:
        try:
            model = self._make(self.space.unpack(self._unfold(point)))
        except (ValueError, ArithmeticError):
            return None
        if model.tails != self._tails:
            raise InputError("the degrees of freedom of Student-t noise cannot be fitted")
        try:
            return self.likelihood.flatten(model.matrices)
        except ValueError as error:
            raise InputError(str(error)) from None

    def in_values(self, values: Array, heed: float = 1.0) -> tuple[float, Array]:
        """The log-likelihood, and its slopes in the direct entries."""
        entries = self.space.entries(values)
        try:
            for path in self._checked:
                cov = self.space.unpack(entries)[path]
                checks.covariance(path, cov, cov.shape[-1], stack=True)
        except InputError:
            return -math.inf, entries
        self.likelihood.numbers[self._numbers] = entries[self._entries]
        value = self.likelihood(heed)
        return value, np.bincount(
            self._entries, self.likelihood.slopes[self._numbers], len(entries)
        )

    def __call__(self, point: Array, heed: float = 1.0) -> tuple[float, Array]:
        space, numbers = self.space, self.likelihood.numbers
        built = self._built(point) if self._indirect else numbers
        if built is None:
            return -math.inf, point
        if built is not numbers:
            numbers[:] = built
        value, slopes = self.in_values(space.values(point), heed)
        if value == -math.inf:
            return value, point
        slope = space.pull(point, space.gather(slopes))
        for i in self._indirect:
            slope[i] = self._differenced(point, i, built)
        return (value if math.isfinite(slope @ slope) else -math.inf), slope

    def _differenced(self, point: Array, i: int, built: Array) -> float:
        for shift in 1e-7, -1e-7:
            near = point.copy()
            near[i] += shift * _typical(point[i], self.space.start[i])
            if (moved := self._built(near)) is not None:
                changed = moved != built
                change = (moved[changed] - built[changed]) @ self.likelihood.slopes[changed]
                return float(change / (near[i] - point[i]))
        return math.nan


class Numeric:
    """For a model that is not one linear Gaussian model: its likelihood itself is differenced."""

    def __init__(self, score: Callable[[Any], float], space: Coordinates, make: Maker) -> None:
        self.space, self._score, self._make = space, score, make

    def _value(self, point: Array) -> float:
        space = self.space
        try:
            return self._score(self._make(space.unpack(space.entries(space.values(point)))))
        except InputError:
            return -math.inf

    def __call__(self, point: Array) -> tuple[float, Array]:
        value = self._value(point)
        if value == -math.inf:
            return value, point
        shifts = np.diag(
            [1e-4 * _typical(*pair) for pair in zip(point, self.space.start, strict=True)]
        )
        rises = [self._value(point + shift) - self._value(point - shift) for shift in shifts]
        slope = rises / (2 * shifts.diagonal())
        return (value if np.isfinite(slope).all() else -math.inf), slope


def _typical(now: float, start: float) -> float:
    """A size for a coordinate that may be passing through zero."""
    return max(abs(now), 0.01 * (abs(start) or 1.0))


def _positions(argument: Argument, model: Any) -> Array:
    """Pairs of a position in the argument and one in its field."""
    own = np.arange(argument.value.size)
    if argument.name != "intensity":
        return np.array([own, own])
    dims, n = model.motion.position.shape
    corner = np.arange(n * n).reshape(n, n)[-dims:, -dims:]
    places = corner.ravel() if argument.value.ndim == 2 else corner.diagonal()
    return np.array(np.broadcast_arrays(own, places))
