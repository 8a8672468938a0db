"""Motion models: linear stochastic differential equations for `bourn.ContinuousLinear`.

The state lists the positions on all `dims` axes, then the velocities, then the accelerations.
`intensity` is the variance that the last of these gains in a unit of time: one number for all
axes, one for each, or a covariance matrix. In one `timescale`, a memory falls to 1/e.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ParamSpec

import numpy as np
from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.recipe import Recipe
from bourn.gaussian import matrices
from bourn.gaussian.kernels.flow import expand

P = ParamSpec("P")


@dataclass(frozen=True, eq=False)
class Motion:
    """dx = (drift x + offset) dt + noise of covariance diffusion dt. Build one with `linear`."""

    drift: Array
    diffusion: Array
    offset: Array
    position: Array  # the matrix that picks the position from the state
    recipe: Recipe = field(init=False, repr=False)

    def __getattr__(self, name: str) -> Any:
        """The other arguments that it was made with, such as `intensity`."""
        if name != "recipe" and name in self.recipe.arguments:
            return self.recipe.arguments[name]
        raise AttributeError(f"this motion has no {name}")

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(self.recipe.maker, **self.recipe.arguments), ()

    def discretise(self, elapsed: ArrayLike) -> tuple[Array, Array]:
        """The transition matrix and the noise covariance over each elapsed time."""
        steps = checks.finite("elapsed", elapsed)
        if (steps < 0).any():
            raise InputError("elapsed must not be negative")
        return matrices.discretise(expand(self.drift, self.diffusion), steps)[:2]


def _remembered(maker: Callable[P, Motion]) -> Callable[P, Motion]:
    """Keep the call as the motion's recipe."""
    signature = inspect.signature(maker)

    def checked(name: str, value: Any) -> Any:
        if name == "dims":
            return checks.count(name, value)
        return None if value is None else checks.finite(name, value)

    @functools.wraps(maker)
    def make(*values: P.args, **named: P.kwargs) -> Motion:
        motion, call = maker(*values, **named), signature.bind(*values, **named)
        call.apply_defaults()
        arguments = {name: checked(name, value) for name, value in call.arguments.items()}
        object.__setattr__(motion, "recipe", Recipe(make, arguments))
        return motion

    return make


@_remembered
def linear(
    drift: ArrayLike,
    diffusion: ArrayLike,
    *,
    offset: ArrayLike | None = None,
    position: ArrayLike | None = None,
) -> Motion:
    """Any linear SDE. `diffusion` is a covariance per unit time; `position` is the whole state."""
    n = checks.size("drift", drift, -1)
    position = np.eye(n) if position is None else position
    return Motion(
        checks.shaped("drift", drift, (n, n)),
        checks.covariance("diffusion", diffusion, n),
        checks.shaped("offset", np.zeros(n) if offset is None else offset, (n,)),
        checks.shaped("position", position, (checks.size("position", position, -2), n)),
    )


@_remembered
def random_walk(dims: int = 2, intensity: ArrayLike = 1.0) -> Motion:
    """The position diffuses."""
    return _chain(1, dims, intensity)


@_remembered
def constant_velocity(dims: int = 2, intensity: ArrayLike = 1.0) -> Motion:
    """The velocity diffuses."""
    return _chain(2, dims, intensity)


@_remembered
def constant_acceleration(dims: int = 2, intensity: ArrayLike = 1.0) -> Motion:
    """The acceleration diffuses."""
    return _chain(3, dims, intensity)


@_remembered
def ornstein_uhlenbeck(
    dims: int = 2, intensity: ArrayLike = 1.0, *, timescale: float, mean: ArrayLike = 0.0
) -> Motion:
    """The position is drawn back to `mean`, about which its variance is intensity timescale / 2."""
    walk = _chain(1, dims, intensity, timescale)
    home = checks.shaped("mean", [mean] * dims if np.ndim(mean) == 0 else mean, (dims,))
    return Motion(walk.drift, walk.diffusion, frozen(-walk.drift @ home), walk.position)


@_remembered
def integrated_ornstein_uhlenbeck(
    dims: int = 2, intensity: ArrayLike = 1.0, *, timescale: float
) -> Motion:
    """The velocity is drawn back to zero, so speeds stay bounded: a correlated random walk."""
    return _chain(2, dims, intensity, timescale)


@_remembered
def singer(dims: int = 2, intensity: ArrayLike = 1.0, *, timescale: float) -> Motion:
    """The acceleration is drawn back to zero: manoeuvres that last about `timescale`."""
    return _chain(3, dims, intensity, timescale)


@_remembered
def turn(rate: float, intensity: ArrayLike = 1.0) -> Motion:
    """In a plane, the velocity turns anticlockwise at a known `rate`, in radians a unit of time."""
    straight, omega = _chain(2, 2, intensity), float(checks.shaped("rate", rate, ()))
    drift = straight.drift.copy()
    drift[2, 3], drift[3, 2] = -omega, omega
    return Motion(frozen(drift), straight.diffusion, straight.offset, straight.position)


def _chain(order: int, dims: int, intensity: ArrayLike, timescale: float | None = None) -> Motion:
    """Each of `order` blocks integrates the next, and the last takes the noise."""
    dims, noise = checks.count("dims", dims), checks.finite("intensity", intensity)
    if noise.shape in ((), (dims,)):
        noise = noise * np.eye(dims)
    n = order * dims
    drift, diffusion = np.eye(n, k=dims), np.zeros((n, n))
    diffusion[-dims:, -dims:] = checks.covariance("intensity", noise, dims)
    if timescale is not None:
        drift[-dims:, -dims:] -= np.eye(dims) / checks.positive("timescale", timescale)
    return Motion(*map(frozen, (drift, diffusion, np.zeros(n), np.eye(dims, n))))
