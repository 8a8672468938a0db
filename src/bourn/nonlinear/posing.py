"""The data of a call to a model whose functions take times, controls or a sensor's values."""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypedDict

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.batch import Batch
from bourn.core.errors import InputError
from bourn.core.series import Rows, observations, unobserved, unobserved_at
from bourn.gaussian import problem as linear
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem
from bourn.nonlinear.functions.signatures import Place

_KEYWORDS = {"dt": "times", "u": "controls", "sensor": "sensor"}


class Extras(TypedDict, total=False):
    """Keywords of the verbs, each with a row for each row of y."""

    controls: Any  # the `u` of the step out of that row; the last may be left out
    sensor: Any  # what the observation's functions get as `sensor`
    observation_cov: Any  # in place of the model's


class Form(NamedTuple):
    """What comes with the observations."""

    timed: bool
    inputs: int  # how many numbers a control has
    sensors: int

    @classmethod
    def of(cls, timed: bool, extras: Mapping[str, Any]) -> "Form":
        for name in extras.keys() - Extras.__annotations__.keys():
            hint = "; write method=bourn.nonlinear.Particles(count)" * ("particle" in name)
            hint += "; on a GPU, particles can only filter" * (name == "device")
            raise InputError(f"there is no option {name!r}{hint}")

        def width(name: str) -> int:
            if (values := extras.get(name)) is None:
                return 0
            listed = isinstance(values, list | tuple) and len(values) and np.ndim(values[0]) > 1
            first = values.values if isinstance(values, Batch) else values[0] if listed else values
            shape = checks.numbers(name, first).shape
            return shape[-1] if len(shape) > 1 else 1

        return cls(timed, width("controls"), width("sensor"))

    @classmethod
    def live(cls, timed: bool, controls: int, sensor: int) -> "Form":
        return cls(timed, checks.count("controls", controls, 0), checks.count("sensor", sensor, 0))

    @property
    def width(self) -> int:
        """Of what a function is given: dt and t, and then u or the sensor's values."""
        return 2 + max(self.inputs, self.sensors)

    @property
    def sample(self) -> Array:
        """Values for those, with nothing special about them."""
        return np.concatenate([[1.0, 0.0], np.sqrt(np.arange(2.0, self.width))])

    def places(self, n: int) -> dict[str, Place]:
        """Of the arguments that can be given."""
        found: dict[str, Place] = {"x": ("points", slice(0, n)), "t": ("given", 1)}
        if self.timed:
            found["dt"] = "given", 0
        for name, width in ("u", self.inputs), ("sensor", self.sensors):
            if width:
                found[name] = "given", slice(2, 2 + width)
        return found

    def require_takers(self, taken: set[str]) -> None:
        """Refuse data that nothing would use."""
        for role in self.places(0).keys() - taken - {"x", "t"}:
            raise InputError(
                f"{_KEYWORDS[role]}= was given, but no function of the model takes {role}"
            )


def needs_times(functions: Iterable[Mapping[str, inspect.Parameter]]) -> bool:
    return any(
        "dt" in roles and roles["dt"].default is inspect.Parameter.empty for roles in functions
    )


def require(
    label: str, roles: Mapping[str, inspect.Parameter], places: Mapping[str, Place]
) -> None:
    """Refuse a call that lacks what the function takes."""
    for role, parameter in roles.items():
        if role not in places and parameter.default is parameter.empty:
            raise InputError(f"{label} takes {role}, so the model needs {_KEYWORDS[role]}=")


def pose(base: Matrices, form: Form, y: Any, times: Any, extras: Mapping[str, Any]) -> Problem:
    flat, rows = observations(y, base.m)
    if base.horizon is not None and rows.lengths.max() > base.horizon:
        raise InputError(
            f"that makes {rows.lengths.max()} states, but the model has only {base.horizon}"
        )
    problem = linear.pose(
        base, flat, rows, times, extras.get("controls"), extras.get("observation_cov")
    )
    sensors = None
    if form.sensors:
        given = rows.align("sensor", extras["sensor"], [(form.sensors,), ()])
        sensors = given.reshape(rows.total, form.sensors)
    return problem.replace(sensors=sensors, most_channels=1)


def blank(steps: Any, times: Any, m: int, series: int | None) -> Any:
    """Data with nothing in them, to simulate."""
    if (steps is None) == (times is None):
        raise InputError("give the number of steps, or else times=")
    return unobserved(steps, m, series) if times is None else unobserved_at(times, m, series)


def ahead(problem: Problem, steps: Any, at: Any) -> tuple[Array, Rows]:
    """The moments of a forecast."""
    if (problem.times is None) != (at is None) or (at is not None and steps is not None):
        raise InputError("a model with times forecasts at= those times, and one without, steps=")
    later, asked = (
        problem.next_steps(1 if steps is None else steps)
        if at is None
        else problem.queries("at", at)
    )
    problem.require_from("at", later, asked, problem.rows.lasts, "the last time stamp")
    if (horizon := problem.model.horizon) is not None and later.max() >= horizon:
        raise InputError(f"that makes {later.max() + 1} states, but the model has only {horizon}")
    return later, asked


def extended(
    base: Matrices,
    form: Form,
    y: Any,
    times: Any,
    steps: Any,
    at: Any,
    extras: Mapping[str, Any],
    align: Any = None,
) -> tuple[Problem, Array, Rows]:
    """The problem that goes on to a forecast, the rows of that, and their form."""
    future = None
    if form.inputs and not form.timed:
        count = checks.count("steps", 1 if steps is None else steps)
        past, future = linear.split_controls(
            base, observations(y, base.m)[1], count, extras["controls"]
        )
        extras = {**extras, "controls": past}
    problem = pose(base, form, y, times, extras)
    problem = align(problem) if align else problem
    later, asked = ahead(problem, steps, at)
    wider, places = problem.with_rows(later, asked)
    return wider if future is None else wider.replace(controls=future), places, asked
