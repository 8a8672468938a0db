"""The one exception that bourn raises on purpose, and its warnings."""

import sys
import warnings
from typing import Any


class InputError(ValueError):
    """An argument or a file cannot be used. The message says which, why, and what to do."""


class ConvergenceWarning(RuntimeWarning):
    """A search stopped short, or an approximation broke down. The message says where and why."""


class SlowFunctionWarning(RuntimeWarning):
    """A function of the user's could not be compiled."""


def lacking(need: str, extra: str) -> InputError:
    return InputError(f'{need}: run pip install ".[{extra}]" in the checkout of bourn')


def warn(message: str, category: type[Warning] = ConvergenceWarning) -> None:
    """At the user's own call, however far up the stack that is."""
    frame: Any = sys._getframe()
    depth, inner = 1, ("bourn.", "numpy.", "functools")
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(inner):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)
