"""Run EM to convergence, from the best of several starts."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Generic, NamedTuple

import numpy as np

from bourn.core import checks
from bourn.core.errors import InputError, warn
from bourn.core.fits import Model
from bourn.discrete.results import Training

_HEATS = 20, 80  # iterations after which the better third of the starts go on
_ROUNDING = 1e-13  # of a log-likelihood, relative to its size


class Step(NamedTuple):
    """What one pass over the data says of a model."""

    log_likelihood: float
    improved: Callable[[], tuple[Any, set[str]]]  # the next model, and the spreads that collapsed
    unused: Callable[[], tuple[Any, ...]]


class Climb(Generic[Model]):
    def __init__(self, model: Model, step: Callable[[Model], Step], tolerance: float) -> None:
        self.model, self._step, self._tolerance = model, step, tolerance
        self.history: list[float] = []
        self.collapsed: set[str] = set()
        self.unused: tuple[Any, ...] = ()

    @property
    def converged(self) -> bool:
        """Gains shrink by a steady factor near a maximum, which tells how much is left."""
        if len(self.history) < 3 or not self._tolerance:
            return False
        earlier, gain = abs(np.diff(self.history[-3:]))
        if gain <= _ROUNDING * abs(self.history[-1]):
            return True
        return bool(gain < earlier and gain / (1 - gain / earlier) < self._tolerance)

    def go(self, iterations: int) -> "Climb[Model]":
        """On to that many in all. Nothing large is kept between calls."""
        if self.converged or len(self.history) > iterations:
            return self
        del self.history[-1:]
        while True:
            step = self._step(self.model)
            self.history.append(step.log_likelihood)
            if self.converged or len(self.history) > iterations:
                self.unused = step.unused()
                return self
            self.model, self.collapsed = step.improved()
            del step

    def rank(self) -> tuple[bool, float]:
        """A collapsed state has a high likelihood that means nothing."""
        return bool(self.collapsed), -self.history[-1]


def best_of(
    starts: Iterable[Model], step: Callable[[Model], Step], most: int, tolerance: float
) -> Climb[Model]:
    most = checks.count("max_iterations", most)
    if (tolerance := float(checks.shaped("tolerance", tolerance, ()))) < 0:
        raise InputError(f"tolerance is {tolerance:g}; it must not be negative")
    climbs = [Climb(model, step, tolerance) for model in starts]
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
