"""The ways to filter a nonlinear model, by name or with their settings."""

import math
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen
from bourn.nonlinear.kernels.plan import Rule

Resampling = Literal["systematic", "stratified", "residual", "multinomial"]
MOST_PARTICLES, MOST_CELLS = 100_000_000, 6_400


class Unscented(Frozen):
    """The scaled unscented transform. By default alpha^2 is 3 / n, or 1 if that is less."""

    alpha: float | None
    beta: float
    kappa: float

    def __init__(self, alpha: float | None = None, beta: float = 2.0, kappa: float = 0.0) -> None:
        self._set(alpha=None if alpha is None else checks.positive("alpha", alpha))
        self._set(beta=float(checks.shaped("beta", beta, ())))
        self._set(kappa=float(checks.shaped("kappa", kappa, ())))

    def rule(self, n: int) -> Rule:
        square = min(1.0, 3 / n) if self.alpha is None else self.alpha**2
        if n + self.kappa <= 0 or square * self.kappa + n * self.beta < 0:
            raise InputError(
                f"with {n} states, these sigma points could give a negative variance; "
                "n + kappa must be positive, and alpha^2 kappa + n beta must not be negative"
            )
        return Rule(math.sqrt(square * (n + self.kappa)), self.beta - square, 1, False)


class Extended(Frozen):
    """Tangents. With more `iterations` than one, they are taken again at the better estimate."""

    iterations: int

    def __init__(self, iterations: int = 1) -> None:
        self._set(iterations=checks.count("iterations", iterations))

    def rule(self, n: int) -> Rule:
        return Rule(0.0, 0.0, self.iterations, False)


class Particles(Frozen):
    """A cloud of `count`, resampled when its effective size falls below that `share` of them."""

    count: int
    guided: bool
    resampling: Resampling
    share: float

    def __init__(
        self,
        count: int = 10_000,
        *,
        guided: bool = False,
        resampling: Resampling = "systematic",
        share: float = 0.5,
    ) -> None:
        if checks.count("the count of particles", count, 2) > MOST_PARTICLES:
            raise InputError(f"{count:,} particles are too many; the limit is {MOST_PARTICLES:,}")
        if resampling not in get_args(Resampling):
            known = ", ".join(get_args(Resampling))
            raise InputError(f"resampling is {resampling!r}; choose from {known}")
        if not 0 <= checks.shaped("share", share, ()) <= 1:
            raise InputError(f"share is {share}; it must be from 0 to 1")
        self._set(count=int(count), guided=bool(guided), resampling=resampling, share=float(share))


class Grid(Frozen):
    """Evenly spaced values of each of the one or two states. With none, they are chosen."""

    axes: tuple[Array, ...]

    def __init__(self, *axes: Any) -> None:
        checked = tuple(checks.finite("an axis of the grid", axis) for axis in axes)
        for axis in checked:
            steps = np.diff(axis) if axis.ndim == 1 and len(axis) > 2 else np.zeros(1)
            if steps.min() <= 0 or np.ptp(steps) > 1e-6 * steps.min():
                raise InputError("each axis of a grid must rise evenly, as numpy.linspace does")
        if (cells := math.prod(map(len, checked))) > MOST_CELLS:
            raise InputError(f"the grid has {cells:,} cells; the limit is {MOST_CELLS:,}")
        self._set(axes=checked)

    def __reduce__(self) -> tuple[Any, ...]:
        return Grid, self.axes


Lines: TypeAlias = Unscented | Extended
Method: TypeAlias = str | Lines | Particles | Grid

_NAMED: dict[str, Lines | Particles | Grid] = {
    "unscented": Unscented(),
    "cubature": Unscented(1.0, 0.0, 0.0),
    "extended": Extended(),
    "iterated": Extended(100),
    "particle": Particles(),
    "guided": Particles(guided=True),
    "grid": Grid(),
}


def read(method: Method, *kinds: type) -> Any:
    """`method`, which must be of one of those kinds if any are listed."""
    known = {name: own for name, own in _NAMED.items() if not kinds or isinstance(own, kinds)}
    found = known.get(method) if isinstance(method, str) else method
    if not isinstance(found, kinds or (Unscented, Extended, Particles, Grid)):
        raise InputError(f"method is {method!r}; here it must be one of {', '.join(known)}")
    return found
