"""Run EM to convergence, from the best of several starts."""

import contextlib
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, NamedTuple

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError, warn
from bourn.core.fits import Model
from bourn.discrete import laws
from bourn.discrete.results import Training

TABLES = "initial", "transition", "probabilities", "weights"  # how the paths of those arrays end
_SIGNED = "means", "offsets", "coefficients"
_PLAIN = 8  # iterations before the first leap, while the course is still turning
_HEATS = 20, 80  # iterations after which the better third of the starts go on
_ROUNDING = 1e-13  # of a log-likelihood, relative to its size


class Step(NamedTuple):
    """What one pass over the data says of a model."""

    log_likelihood: float
    log_prior: Callable[[], float]
    improved: Callable[[], tuple[Any, set[str]]]  # the next model, and the spreads that collapsed
    unused: Callable[[], tuple[Any, ...]]

    @property
    def objective(self) -> float:
        return self.log_likelihood + self.log_prior()


class Method(NamedTuple):
    step: Callable[[Any], Step]
    beyond: Callable[[Sequence[Any], float], Any]  # `extrapolated`, for three models in a row


def extrapolated(path: str, arrays: Sequence[Array], reach: float) -> Array:
    """Where three steps of EM are heading, if each is ``1 - 1 / reach`` times the one before."""
    last, table = arrays[-1], path.endswith(TABLES)
    positive = table or (not path.endswith(_SIGNED) and bool(np.all(np.array(arrays) >= 0)))
    moving = (arrays[1] != last) & (np.all(arrays, axis=0) | (not positive))
    a, b, c = (np.log(np.where(moving, x, 1.0)) if positive else x for x in arrays)
    change = 2 * (reach - 1) * (b - a) + (reach**2 - 1) * (c - 2 * b + a)
    new = np.where(moving, last * np.exp(change.clip(-5, 5)) if positive else last + change, last)
    return laws.estimated(last, new, moving) if table else new


class Climb(Generic[Model]):
    """EM that leaps ahead along its own course, as in Varadhan and Roland's SQUAREM.

    A leap that loses is dropped. With no tolerance, there are no leaps and it never converges.
    """

    def __init__(self, model: Model, method: Method, tolerance: float) -> None:
        self.model, self._method, self._tolerance = model, method, tolerance
        self.history: list[float] = []
        self.collapsed: set[str] = set()
        self.unused: tuple[Any, ...] = ()
        self.converged = False
        self._run: list[tuple[Model, float]] = []  # the latest plain steps, and their objectives
        self._reaches, self._most_reach = [1.0], 4.0

    def go(self, iterations: int) -> "Climb[Model]":
        """On to that many in all. Nothing large is kept between calls."""
        if self.converged or len(self.history) > iterations:
            return self
        del self.history[-1:], self._run[-1:]
        step = self._method.step(self.model)
        while True:
            self.history.append(step.log_likelihood)
            if self._tolerance:
                self._run = [*self._run[-2:], (self.model, step.objective)]
            reach = self._judge() if len(self._run) == 3 else 1.0
            if self.converged or len(self.history) > iterations:
                self.unused = step.unused()
                return self
            if reach > 1.5 and len(self.history) > _PLAIN and (leap := self._leap(reach)):
                step = leap
            else:
                self.model, self.collapsed = step.improved()
                del step
                step = self._method.step(self.model)

    def _judge(self) -> float:
        """How many steps like the last are still to come, going by how the gains shrink."""
        (_, a), (_, b), (_, c) = self._run
        earlier, gain = abs(b - a), abs(c - b)
        reach = 1 / (1 - math.sqrt(gain / earlier)) if gain < 0.999999 * earlier else math.inf
        left = gain * max(reach, *self._reaches[-4:])  # a leap hides the slow part for a while
        self.converged = gain <= _ROUNDING * abs(c) or left < self._tolerance
        return min(reach, self._most_reach)

    def _leap(self, reach: float) -> Step | None:
        models, goal = [model for model, _ in self._run], self._run[-1][1]
        del self._run[:-1]
        with contextlib.suppress(InputError):
            model = self._method.beyond(models, reach)
            if (step := self._method.step(model)).objective > goal:
                self.model, self._run = model, []
                self._reaches.append(reach)
                self._most_reach = max(self._most_reach, 2 * reach)
                return step
        self._most_reach = max(reach / 2, 2.0)
        return None

    def rank(self) -> tuple[bool, float]:
        """A collapsed state has a high likelihood that means nothing."""
        return bool(self.collapsed), -self.history[-1]


def best_of(starts: Iterable[Model], method: Method, most: int, tolerance: float) -> Climb[Model]:
    most = checks.count("max_iterations", most)
    if (tolerance := float(checks.shaped("tolerance", tolerance, ()))) < 0:
        raise InputError(f"tolerance is {tolerance:g}; it must not be negative")
    climbs = [Climb(model, method, tolerance) for model in starts]
    for heat in _HEATS:
        if len(climbs) > 1:
            climbs = sorted((climb.go(min(heat, most)) for climb in climbs), key=Climb.rank)
            climbs = climbs[: math.ceil(len(climbs) / 3)]
    return min((climb.go(most) for climb in climbs), key=Climb.rank)


def report(climb: Climb[Model], dof: int, observed: int, *, quiet: bool) -> Training[Model]:
    """If `quiet`, the caller asked for a fixed number of iterations, and needs no warning of it."""
    history = climb.history
    message = f"converged in {len(history) - 1} iterations"
    if climb.collapsed:
        message = (
            f"not converged: {', '.join(sorted(climb.collapsed)[:6])} shrank onto too few distinct "
            "values, so the likelihood has no maximum; use fewer states, or a prior"
        )
    elif not climb.converged:
        gain = history[-1] - history[-2]
        message = f"not converged: iteration {len(history) - 1}, the last, gained {gain:.2g}"
    if climb.collapsed or not (climb.converged or quiet):
        warn(f"the fit has {message}")
    if climb.unused:
        message += f"; unused: {', '.join(map(str, climb.unused[:8]))}"
    return Training(
        model=climb.model,
        log_likelihood=history[-1],
        converged=climb.converged and not climb.collapsed,
        message=message,
        history=np.array(history),
        dof=dof,
        observed_steps=observed,
        unused=climb.unused,
    )
