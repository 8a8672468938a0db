"""A model's checked matrices, and the form in which the kernels take them."""

import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.gaussian import Gaussian
from bourn.core.jit import Layout
from bourn.gaussian.kernels.flow import Flow, discretise_all, expand, flow_fields
from bourn.gaussian.kernels.plan import System

Initial: TypeAlias = Gaussian | Literal["diffuse", "stationary"]


@dataclass(frozen=True, eq=False)
class Matrices:
    """Each matrix is a stack, with one entry if it is constant.

    In continuous time `transition` is the drift and `transition_cov` the noise intensity. The
    three transition stacks may cover only the leading states; the others are then constants.
    """

    continuous: bool
    transition: Array
    transition_cov: Array
    transition_offset: Array
    control: Array
    observation: Array
    observation_cov: Array
    observation_offset: Array
    initial_mean: Array
    initial_cov: Array  # an infinite variance is a flat state
    horizon: int | None = None  # the number of steps, if the stacks fix it

    @property
    def n(self) -> int:
        return len(self.initial_mean)

    @property
    def m(self) -> int:
        return int(self.observation.shape[1])

    @property
    def is_proper(self) -> bool:
        return bool(np.isfinite(self.initial_cov).all())

    def sensor_at(self, steps: Array) -> list[Array]:
        """The observation matrix, offset and covariance at those steps."""
        stacks = self.observation, self.observation_offset, self.observation_cov
        return [stack[steps.astype(int)] if len(stack) > 1 else stack[0] for stack in stacks]

    def replace(self, **changes: Any) -> "Matrices":
        return dataclasses.replace(self, **changes)

    @functools.cached_property
    def channels(self) -> int:
        """Into how many identical independent models, such as axes, this one interleaves."""
        blocks = self.transition, self.transition_cov, self.observation, self.observation_cov
        most = math.gcd(self.n, self.m, self.transition.shape[1])
        return next(
            c
            for c in range(most, 0, -1)
            if most % c == 0 and all(interleaves(b, c) for b in (self.initial_cov, *blocks))
        )

    @functools.cached_property
    def _prepared(self) -> dict[int, tuple[System, Flow | None]]:
        return {}

    def for_kernels(self, c: int) -> tuple[System, Flow | None]:
        """The model of one of `c` channels."""
        if c not in self._prepared:

            def one(matrix: Array) -> Array:
                return frozen(matrix[..., ::c, ::c])

            def each(vectors: Array) -> Array:
                return frozen(vectors.reshape(*vectors.shape[:-1], -1, c))

            steps, _, inputs = self.control.shape
            forced = inputs or self.transition_offset.any()
            system = System(
                one(self.transition),
                one(self.transition_cov),
                each(self.transition_offset)[: None if forced else 0],
                frozen(self.control.reshape(steps, self.n // c, c, inputs)),
                one(self.observation),
                one(self.observation_cov),
                each(self.observation_offset),
                each(self.initial_mean),
                one(self.initial_cov),
            )
            drift, diffusion = system.transition[0], system.transition_cov[0]
            self._prepared[c] = system, expand(drift, diffusion) if self.continuous else None
        return self._prepared[c]


def interleaves(matrix: Array, c: int) -> bool:
    """Is `matrix` the Kronecker product of a smaller one with the identity of size c?"""
    return all(
        (matrix[..., a::c, b::c] == (matrix[..., ::c, ::c] if a == b else 0)).all()
        for a in range(c)
        for b in range(c)
        if a or b
    )


def spread_channels(matrix: Array, c: int) -> Array:
    """The Kronecker product with the identity, in which infinity times zero is zero."""
    full = np.zeros((*matrix.shape[:-2], matrix.shape[-2] * c, matrix.shape[-1] * c))
    for a in range(c):
        full[..., a::c, a::c] = matrix
    return full


@functools.cache
def _flow_layout(n: int) -> Layout:
    return Layout(**flow_fields(n))


def discretise(flow: Flow, elapsed: Array) -> tuple[Array, Array, Array]:
    """F, Q and the integral of F over each elapsed time."""
    n = math.isqrt(flow.series.shape[1] // 3)
    layout, out = _flow_layout(n), np.empty((elapsed.size, 3 * n * n))
    discretise_all(layout, layout.allocate(), flow, frozen(elapsed.reshape(-1)), out)
    Ft, Q, integral = np.moveaxis(out.reshape(*elapsed.shape, 3, n, n), -3, 0)
    return Ft.mT, Q / 2 + Q.mT / 2, integral.mT


def build(continuous: bool, initial: Initial, **given: Any) -> tuple[Matrices, dict[str, Any]]:
    """Check the arguments of a model, which are named as the fields of `Matrices` are.

    Also returns them, checked, with no stack where none was given.
    """
    n = checks.size("transition", given["transition"], -1)
    m = checks.size("observation", given["observation"], -2)
    inputs = 0 if given["control"] is None else checks.size("control", given["control"], -1)
    shapes = {
        "transition": (n, n),
        "transition_cov": (n, n),
        "transition_offset": (n,),
        "control": (n, inputs),
        "observation": (m, n),
        "observation_cov": (m, m),
        "observation_offset": (m,),
    }
    stacks, horizons, checked = {}, {}, {}
    for name, shape in shapes.items():
        if given[name] is None and name.endswith(("offset", "control")):
            matrix = frozen(np.zeros(shape))
        elif name.endswith("cov"):
            matrix = checks.covariance(name, given[name], shape[0], stack=not continuous)
        else:
            matrix = checks.shaped(name, given[name], shape, stack=not continuous)
        checked[name] = matrix if matrix.size else None
        stacks[name] = matrix if matrix.ndim > len(shape) else matrix[None]
        if matrix.ndim > len(shape):
            horizons[name] = len(matrix) + (not name.startswith("observation"))
    if len(set(horizons.values())) > 1:
        found = ", ".join(f"{name} is for {steps} steps" for name, steps in horizons.items())
        raise InputError(f"{found}; T steps need T - 1 transitions and T observation matrices")
    if isinstance(initial, Gaussian):
        if len(initial.mean) != n:
            raise InputError(f"initial is a law on {len(initial.mean)} states; the model has {n}")
        mean, cov = initial.mean, initial.cov
    elif isinstance(initial, str) and initial in ("diffuse", "stationary"):
        mean, cov = np.zeros(n), np.diag([np.inf] * n)
    else:
        raise InputError('initial must be a bourn.Gaussian(mean, cov), "diffuse" or "stationary"')
    horizon = next(iter(horizons.values()), None)
    model = Matrices(continuous, **stacks, initial_mean=mean, initial_cov=cov, horizon=horizon)
    return settled(model) if initial == "stationary" else model, checked


def settled(model: Matrices) -> Matrices:
    """The model, started from the law that it settles into."""
    stacks = model.transition, model.transition_cov, model.transition_offset
    if any(len(stack) > 1 and (stack != stack[0]).any() for stack in stacks):
        raise InputError('a model that varies in time has no stationary law; use initial="diffuse"')
    F, Q, shift = (stack[0] for stack in stacks)
    if model.continuous:
        flow = expand(F, Q)
        F, Q, integral = discretise(flow, np.array(flow.unit))
        shift = integral @ shift
    if np.abs(np.linalg.eigvals(F)).max() < 1 - 2.0**-40:
        # Doubling sums F^k Q F'^k. It only adds covariances, so it holds near a unit root.
        power, cov = F.astype(np.longdouble), Q.astype(np.longdouble)
        with np.errstate(all="ignore"):
            for k in range(64):
                before, cov, power = cov, cov + power.dot(cov).dot(power.T), power.dot(power)
                if 2**k >= model.n and cov.tolist() == before.tolist():
                    mean = np.linalg.solve(np.eye(model.n) - F, shift) if shift.any() else shift
                    return model.replace(initial_mean=mean, initial_cov=frozen((cov + cov.T) / 2))
    raise InputError(
        "no stationary law exists, because the model has a mode that does not decay; "
        'use initial="diffuse"'
    )
