"""Log-likelihoods that the user works out."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.discrete.emissions.base import Emission, Seen


class LogLikelihoods(Emission):
    """The data are the log-likelihood of each state. Minus infinity rules a state out."""

    def __init__(self, states: int) -> None:
        self._set(states=checks.count("states", states), size=int(states))

    def faults(self, values: Array) -> Iterator[tuple[Array, str]]:
        if not values.max() < np.inf:
            yield values == np.inf, "a log-likelihood may be minus infinity, but not plus"
            missing = np.isnan(values)
            yield missing & ~missing.all(1, keepdims=True), "a row must be all NaN or have none"

    def fill_logs(self, seen: Seen, out: Array) -> None:
        out[...] = seen.values
        out[np.isnan(out[:, 0])] = 0.0


class Custom(Emission):
    """``function(y)`` maps rows (n, size) to their log-likelihoods (n, states).

    It is called on pieces of the data, from several threads, and never on a row that is all NaN.
    """

    function: Callable[[Array], Any]

    def __init__(self, function: Callable[[Array], Any], states: int, size: int = 1) -> None:
        if not callable(function):
            raise InputError("function must take rows of observations, and give log-likelihoods")
        self._set(function=function, states=checks.count("states", states))
        self._set(size=checks.count("size", size))

    def fill_logs(self, seen: Seen, out: Array) -> None:
        observed, out[...] = ~np.isnan(seen.values).all(1), 0.0
        if observed.any():
            values = seen.values[observed]
            logs = checks.numbers("what function returned", self.function(values))
            if logs.shape != (len(values), self.states):
                raise InputError(
                    f"function returned shape {logs.shape} for {len(values)} rows; it must return "
                    f"{(len(values), self.states)}"
                )
            for row, state in np.argwhere(~(logs < np.inf))[:1]:
                raise InputError(
                    f"function returned {logs[row, state]} for state {state} at y = {values[row]}"
                )
            out[observed] = logs


def or_log_likelihoods(emission: Emission | None, states: int) -> Emission:
    """The checked emission of a chain with that many states."""
    if emission is None:
        return LogLikelihoods(states)
    if not isinstance(emission, Emission):
        raise InputError(
            f"emission is a {type(emission).__name__}; give one of bourn.emissions, such as "
            "Categorical(table)"
        )
    if emission.states != states:
        raise InputError(f"emission has {emission.states} states, but transition has {states}")
    return emission
