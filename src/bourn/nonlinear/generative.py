"""Any state-space model that can be drawn from and weighed."""

import functools
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from bourn.core import checks, labels
from bourn.core.arrays import Array
from bourn.core.batch import Batch
from bourn.core.cards import choose
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen
from bourn.core.results import Forecast, Simulation
from bourn.gaussian.discrete import LinearGaussian
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem
from bourn.gaussian.verbs import including
from bourn.nonlinear import angles, methods, posing
from bourn.nonlinear.angles import Approximation
from bourn.nonlinear.functions import signatures
from bourn.nonlinear.functions.compiling import compile_once
from bourn.nonlinear.functions.signatures import Place, Signature
from bourn.nonlinear.methods import Method, Particles
from bourn.nonlinear.particles import verbs
from bourn.nonlinear.particles.cloud import Noise
from bourn.nonlinear.particles.general import General, Vectorised
from bourn.nonlinear.posing import Extras, Form
from bourn.nonlinear.stream import ParticleStream

Function = Callable[..., Any]

_TRIAL = 64  # particles, on which a vectorised function is tried
_MOVING, _SENSING = ("dt", "t", "u"), ("t", "sensor")
_ROLES = {
    "initial": (("rng",), ()),
    "transition": (("x", "rng"), _MOVING),
    "log_density": (("y", "x"), _SENSING),
    "transition_density": (("new", "x"), _MOVING),
    "proposal": (("x", "y", "rng"), _MOVING),
    "proposal_density": (("new", "x", "y"), _MOVING),
    "observation": (("x", "rng"), _SENSING),
}


class Generative(Frozen):
    """A model for particles, as plain NumPy functions of one state `x`, which is a vector::

        initial(rng)        draws the first state from a NumPy Generator
        transition(x, rng)  draws the next
        log_density(y, x)   of an observation

    Smoothing needs ``transition_density(new, x)`` too, and guided particles a
    ``proposal(x, y, rng)`` and its ``proposal_density(new, x, y)``; all densities are logarithms.
    `simulate` and `forecast` need ``observation(x, rng)``. If `vectorised`, `x` is a whole cloud
    (particles, n), and the first function is ``initial(count, rng)``. See docs/particles.md.
    """

    vectorised: bool
    state_angles: tuple[tuple[int, float], ...]
    size: int  # of a state
    _functions: dict[str, tuple[Function, dict[str, Any]]]

    def __init__(
        self,
        initial: Function,
        transition: Function,
        log_density: Function,
        *,
        transition_density: Function | None = None,
        proposal: Function | None = None,
        proposal_density: Function | None = None,
        observation: Function | None = None,
        vectorised: bool = False,
        state_angles: Any = (),
    ) -> None:
        given = {name: value for name, value in locals().items() if name in _ROLES}
        roles = _ROLES | ({"initial": (("count", "rng"), ())} if vectorised else {})
        functions = {
            name: (function, signatures.roles(name, function, *roles[name]))
            for name, function in given.items()
            if function is not None or name in ("initial", "transition", "log_density")
        }
        self._set(**given, _functions=functions, vectorised=bool(vectorised))
        self._set(state_angles=angles.read("state_angles", state_angles))
        self._set(size=len(self._first_state()))

    def filter(
        self,
        y: Any,
        times: Any = None,
        *,
        method: Method = "particle",
        rng: Any = None,
        device: Any = None,
        **extras: Unpack[Extras],
    ) -> Approximation:
        """Each state given the observations up to it."""
        return verbs.estimate(*self._pose(y, times, method, extras, device), rng, False)

    def smooth(
        self,
        y: Any,
        times: Any = None,
        *,
        at: Any = None,
        method: Method = "particle",
        rng: Any = None,
        **extras: Unpack[Extras],
    ) -> Approximation:
        """Each state, or those at the times `at`, given all the observations."""
        return verbs.estimate(*self._pose(y, times, method, extras), rng, True, at)

    def log_likelihood(
        self,
        y: Any,
        times: Any = None,
        *,
        method: Method = "particle",
        rng: Any = None,
        device: Any = None,
        **extras: Unpack[Extras],
    ) -> Any:
        """The logarithm of an unbiased estimate of the density of the observations."""
        return verbs.log_likelihood(*self._pose(y, times, method, extras, device), rng)

    def sample_posterior(
        self,
        y: Any,
        draws: int = 1,
        *,
        times: Any = None,
        at: Any = None,
        method: Method = "particle",
        rng: Any = None,
        **extras: Unpack[Extras],
    ) -> Any:
        """Whole paths (draws, T, n) given all the observations. For a batch, each series'."""
        maker, problem, own = self._pose(y, times, method, extras)
        wider, places, asked = including(problem, at)
        paths = verbs.sample_posterior(maker, wider, own, checks.count("draws", draws), rng)
        return asked.per_draw(angles.wrap(paths[:, places], self._periods))

    def forecast(
        self,
        y: Any,
        steps: int | None = None,
        *,
        times: Any = None,
        at: Any = None,
        method: Method = "particle",
        rng: Any = None,
        **extras: Unpack[Extras],
    ) -> Forecast:
        """The laws of the next `steps` states and observations, or of those at the times `at`."""
        form, own = self._form(times, extras), methods.read(method, Particles)
        base = _base(_observed(y), form)
        problem, places, asked = posing.extended(base, form, y, times, steps, at, extras)
        return verbs.forecast(self._maker(form, base.m, own), problem, own, rng, places, asked)

    def simulate(
        self,
        steps: int | None = None,
        *,
        times: Any = None,
        rng: Any = None,
        series: int | None = None,
        **extras: Unpack[Extras],
    ) -> Simulation:
        """Draw `steps` states and their observations, or those at `times`."""
        form, noise = self._form(times, extras), Noise(checks.generator(rng))
        m = len(self._draw("observation", form, self._first_state()))
        problem = posing.pose(
            _base(m, form), form, posing.blank(steps, times, m, series), times, extras
        )
        rows, sampler = problem.rows, self._maker(form, m, Particles())(problem)
        states, seen = np.zeros((rows.total, self.size)), np.empty((rows.total, m))
        # Series with nothing of their own are drawn as one cloud.
        together = len(rows) if form == (False, 0, 0) else 1
        for first in range(0, len(rows), together):
            starts, cloud = rows.starts[first : first + together], np.zeros((together, self.size))
            for step in range(rows.lengths[first]):
                row = int(starts[0] + step)
                sampler.load(row, step, functools.partial(rows.where, row))
                sampler.move(cloud.copy(), noise, cloud, np.empty(together))
                states[starts + step], seen[starts + step] = cloud, sampler.observe(cloud, noise)
        return Simulation(
            rows.per_row(angles.wrap(states, self._periods)), rows.per_row(seen), rows=rows
        )

    def stream(
        self,
        *,
        method: Method = "particle",
        rng: Any = None,
        observed: int = 1,
        controls: int = 0,
        sensor: int = 0,
    ) -> ParticleStream:
        """A live filter. The last three are how many numbers each update has of those."""
        form, own = Form.live(self._needs_times, controls, sensor), methods.read(method, Particles)
        base = _base(checks.count("observed", observed), form)
        return ParticleStream(self, base, form, self._maker(form, base.m, own), own, rng)

    @functools.cached_property
    def _periods(self) -> Array:
        return angles.periods("state_angles", self.state_angles, self.size)

    @property
    def _needs_times(self) -> bool:
        return posing.needs_times(roles for _, roles in self._functions.values())

    def _form(self, times: Any, extras: Extras) -> Form:
        if extras.get("observation_cov") is not None:
            raise InputError("this model has no observation_cov; pass what varies as sensor=")
        form = Form.of(self._needs_times or times is not None, extras)
        form.require_takers({role for _, roles in self._functions.values() for role in roles})
        return form

    def _pose(
        self, y: Any, times: Any, method: Method, extras: Extras, device: Any = None
    ) -> tuple[verbs.Maker, Problem, Particles]:
        form, own, m = self._form(times, extras), methods.read(method, Particles), _observed(y)
        problem = posing.pose(_base(m, form), form, y, times, extras).replace(card=choose(device))
        return self._maker(form, m, own), problem, own

    def _signature(self, name: str, form: Form, n: int, m: int) -> Signature:
        roles, width = self._functions[name][1], form.width + m
        places: dict[str, Place] = {"rng": ("rng", 0), "count": ("count", 0), **form.places(n)}
        places |= {"new": ("noise", slice(0, n)), "y": ("given", slice(form.width, width))}
        posing.require(name, roles, places)
        shape = () if "density" in name else (m if name == "observation" else n,)
        return Signature(
            name, signatures.arguments(roles, places), shape, (n, n * ("new" in roles), width)
        )

    def _draw(self, name: str, form: Form, state: Array) -> Array:
        """One draw, to see what it is like."""
        if name not in self._functions:
            raise InputError(f"that needs the model to have a function {name}=")
        signature, lead = self._signature(name, form, len(state), 0), (_TRIAL,) * self.vectorised

        def draw(seed: int) -> Array:
            sources = {"points": np.tile(state, (*lead, 1)), "count": _TRIAL, "given": form.sample}
            found = signature.call(
                self._functions[name][0], rng=np.random.default_rng(seed), **sources
            )
            return checks.numbers(f"what {name} returns", found)

        values = draw(0)
        if values.ndim > 1 + len(lead) or not values.size or values.shape[: len(lead)] != lead:
            wanted = f"({_TRIAL}, n) for {_TRIAL} particles" if lead else "a number or a vector"
            raise InputError(f"{name} returns shape {values.shape}; it must return {wanted}")
        if lead:
            other = draw(1)
            shared = (values == values[0]).all(0) & (other == other[0]).all(0)
            if np.any(shared & (values[0] != other[0])):
                raise InputError(f"{name} gives all the particles one draw; give its rng a size")
        return np.array(values[0] if lead else values, ndmin=1)

    def _first_state(self) -> Array:
        return self._draw("initial", Form(False, 0, 0), np.empty(0))

    def _maker(self, form: Form, m: int, method: Particles) -> verbs.Maker:
        state, functions = self._first_state(), dict[str, Any]()
        sample = {"points": state, "noise": state, "given": np.r_[form.sample, np.ones(m)]}
        for name, (function, _) in self._functions.items():
            if method.guided or not name.startswith("proposal"):
                own = function, self._signature(name, form, self.size, m)
                functions[name] = (
                    Vectorised(*own) if self.vectorised else compile_once(*own, sample)
                )
        if self.vectorised:
            self._draw("transition", form, state)
        return functools.partial(General, functions, self._periods, method.guided)

    def __repr__(self) -> str:
        return f"<Generative: {self.size} states>"


def _observed(y: Any) -> int:
    if isinstance(y, list | tuple) and len({np.shape(part) for part in y}) > 1:
        raise InputError("y holds series of different lengths; pass bourn.Batch(y)")
    shape = checks.numbers("y", y.values if isinstance(y, Batch) else labels.split(y)[0]).shape
    return max(shape[-1], 1) if len(shape) > 1 else 1


@functools.cache
def _base(m: int, form: Form) -> Matrices:
    """It only says what data go with the model."""
    blank = LinearGaussian(0.0, 0.0, np.zeros((m, 1)), np.eye(m)).matrices
    return blank.replace(continuous=form.timed, control=np.zeros((1, 1, form.inputs)))
