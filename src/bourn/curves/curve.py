"""The user's function and its parameters, checked."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.curves.differences import Differences, length

MOST_PARAMETERS = 500
_POSITIONAL = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD


@dataclass(frozen=True, eq=False)
class Curve:
    """``function(t, *params)`` has `count` values, of which those in `rows` are wanted."""

    function: Callable[..., Any]
    jacobian: Callable[..., Any] | None
    names: tuple[str, ...]
    differences: Differences
    t: Any
    count: int
    rows: Array | slice

    def __call__(self, params: Array) -> Array:
        """The values, finite or not. Callers silence NumPy's warnings."""
        made = self.function(self.t, *params)
        if type(made) is not np.ndarray or made.dtype != np.float64:
            if getattr(made, "dtype", None) == np.float32:
                self.differences.rounding = 2.0**-24
            made = checks.numbers("the model's value", made)
        if made.shape != (self.count,):
            if made.shape not in ((), (self.count, 1)):
                raise InputError(f"the model gave shape {made.shape} for {self.count} points")
            made = np.broadcast_to(made.reshape(-1), self.count)
        return np.asarray(made[self.rows])

    def values(self, params: Array) -> Array:
        """The values, which must be finite."""
        with np.errstate(all="ignore"):
            values = self(params)
        self._require_finite("the model", values, params)
        return values

    def derivatives(self, params: Array, values: Array, out: Array, quick: bool = False) -> Array:
        """Fill `out` with a column for each parameter. `quick` ones may have half the digits."""
        if quick and self.jacobian is None and self.differences.sketch(self, params, values, out):
            return out
        with np.errstate(all="ignore"):
            if self.jacobian is None:
                self.differences.fill(self, params, values, out)
            else:
                made = self.jacobian(self.t, *params)
                if isinstance(made, list | tuple) and len(made) == len(params):
                    made = np.column_stack(np.broadcast_arrays(np.empty(self.count), *made)[1:])
                J = checks.numbers("the jacobian", made)
                J = J[:, None] if J.ndim == 1 else J
                if J.shape != (shape := (self.count, len(params))):
                    raise InputError(f"jacobian gave shape {J.shape}; it must have shape {shape}")
                out[:] = J[self.rows]
        if not np.isfinite(out).all():
            for name, column in zip(self.names, out.T, strict=True):
                self._require_finite(f"the derivative in {name}", column, params)
        return out

    def check_derivatives(self, params: Array) -> None:
        """Error bars rest on them, so refuse a model that jumps, or a `jacobian` of another."""
        errors = self.differences.errors
        if self.jacobian is None:
            for name in (name for name, e in zip(self.names, errors, strict=True) if e > 0.5):
                raise InputError(
                    f"the model jumps as {name} changes, so least squares can neither find it nor "
                    f"give its error; hold {name} fixed, or smooth the jump, as with tanh"
                )
            return
        values = self.values(params)
        given, found = np.empty((2, len(params), len(values)))
        self.derivatives(params, values, given.T)
        with np.errstate(all="ignore"):
            self.differences.fill(self, params, values, found.T)
        for name, error, own, true in zip(self.names, errors, given, found, strict=True):
            if 0 < error < 1e-5 and length(own - true) > 0.05 * length(true):
                raise InputError(
                    f"the jacobian's column for {name} is not the model's derivative at "
                    f"{self.describe(params)}; correct it, or leave jacobian out"
                )

    @property
    def accuracy(self) -> float:
        """The share of a derivative that may be error."""
        return 2.0**-44 + (0.0 if self.jacobian else 10 * min(max(self.differences.errors), 1e-6))

    def describe(self, params: Array) -> str:
        return ", ".join(f"{n}={v:.6g}" for n, v in zip(self.names, params, strict=True))

    def _require_finite(self, what: str, values: Array, params: Array) -> None:
        if not np.isfinite(values).all():
            point = int(np.isfinite(values).argmin())
            row = np.arange(self.count)[self.rows][point]
            where = f" (t={self.t[row]:g})" if getattr(self.t, "shape", 0) == (self.count,) else ""
            raise InputError(
                f"{what} is {'NaN' if np.isnan(values[point]) else 'infinite'} at row {row}{where} "
                f"with {self.describe(params)}; change start, or give bounds that keep it finite"
            )


def read_start(function: Any, start: Any, bounds: Any) -> tuple[tuple[str, ...], Array, Array]:
    """The parameters' names, their first values, and their bounds (2, parameters)."""
    if not callable(function):
        raise InputError("the model must be a function f(t, *params)")
    named, least, more = _arguments(function)
    if isinstance(start, Mapping):
        order = list(start) if more and not named else named[: max(len(start), least)]
        if set(order) != set(start):
            raise InputError(f"start names {list(start)}, but the model takes {named}")
        named, start = [str(name) for name in order], [start[name] for name in order]
    if start is None and not named:
        raise InputError("the model does not name its parameters, so give start=")
    first = np.ones(len(named)) if start is None else np.atleast_1d(checks.finite("start", start))
    n = len(first)
    if first.ndim != 1 or not 0 < n <= MOST_PARAMETERS:
        raise InputError(f"start has shape {first.shape}; list 1 to {MOST_PARAMETERS} parameters")
    if n < least or (n > len(named) and not more):
        raise InputError(f"start has {n} values, but the model takes t and then {named}")
    names = (*named[:n], *(f"p{j}" for j in range(len(named), n)))
    limits = _read_bounds(bounds, names)
    if start is None:
        low, high = limits
        inside = np.where(np.isinf(low), high - 1, np.where(np.isinf(high), low + 1, 0.0))
        closed = np.isfinite(limits).all(axis=0)
        inside[closed] = limits[:, closed].mean(axis=0)
        first = np.where((low < 1) & (high > 1), 1.0, inside)
    for name, value, low, high in zip(names, first, *limits, strict=True):
        if not low < high:
            raise InputError(
                f"the bounds of {name} are {low:g} and {high:g}; the first must be less"
            )
        if not low <= value <= high:
            raise InputError(f"{name} starts at {value:g}, outside its bounds {low:g} to {high:g}")
    return names, first, limits


def _arguments(function: Any) -> tuple[list[str], int, bool]:
    """The names after t, how many of them are required, and whether it takes any number more."""
    try:
        own = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return [], 0, True
    named = [p for p in own if p.kind in _POSITIONAL][1:]
    more = any(p.kind == p.VAR_POSITIONAL for p in own)
    return [p.name for p in named], sum(p.default is p.empty for p in named), more


def _read_bounds(bounds: Any, names: tuple[str, ...]) -> Array:
    limits = np.array([[-np.inf], [np.inf]]).repeat(len(names), axis=1)
    if bounds is None:
        return limits
    try:
        if isinstance(bounds, Mapping):
            for name, (low, high) in bounds.items():
                limits[:, names.index(name)] = (
                    -np.inf if low is None else low,
                    np.inf if high is None else high,
                )
        else:
            limits[0], limits[1] = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
    except (TypeError, ValueError):
        raise InputError(
            f"bounds must be (lows, highs), each one number or {len(names)}; or map some of "
            f"{list(names)} to (low, high)"
        ) from None
    return limits
