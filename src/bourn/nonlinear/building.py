"""From the arguments of `Nonlinear` to its linear base and its compiled functions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bourn.cm.journey import Journey
from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.gaussian import Gaussian
from bourn.gaussian import matrices
from bourn.gaussian.base import LinearModel
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.motion import Motion
from bourn.gaussian.robust import GAUSSIAN
from bourn.nonlinear import angles
from bourn.nonlinear.functions import signatures
from bourn.nonlinear.functions.compiling import Function, compile_once
from bourn.nonlinear.functions.signatures import Signature
from bourn.nonlinear.posing import Form, require
from bourn.nonlinear.preparing import Prepared

if TYPE_CHECKING:
    from bourn.nonlinear.model import Nonlinear

_SIDES = {"transition": ("dt", "t", "u"), "observation": ("t", "sensor")}
_PARTS = "", "_jacobian", "_cov"


def dynamics(transition: Any, cov: Any, initial: Any) -> tuple[Matrices, int]:
    """The linear model, or one that keeps the place of functions; and how many states are shown."""
    if isinstance(transition, LinearModel | Journey):
        if cov is not None or initial is not None:
            raise InputError("transition is a model, so leave out transition_cov and initial")
        if not transition.matrices.is_proper or transition.tails != GAUSSIAN:
            raise InputError("the model needs an initial=bourn.Gaussian(...), and Gaussian noise")
        return transition.matrices, transition.size
    if not isinstance(initial, Gaussian):
        raise InputError("initial must be a bourn.Gaussian(mean, cov); it cannot be diffuse")
    n, moving = len(initial.mean), isinstance(transition, Motion)
    if (cov is None) != (moving or hasattr(transition, "cov")):
        raise InputError(
            "give transition_cov" if cov is None else "this transition has its own transition_cov"
        )
    offset, blank = None, np.zeros((n, n))
    if moving:
        transition, cov, offset = transition.drift, transition.diffusion, transition.offset
    linear, _ = matrices.build(
        moving,
        initial,
        transition=blank
        if callable(transition)
        else checks.shaped("transition", transition, (n, n)),
        transition_cov=blank
        if cov is None or callable(cov)
        else checks.covariance("transition_cov", cov, n),
        transition_offset=offset,
        control=None,
        observation=blank[:1],
        observation_cov=1.0,
        observation_offset=None,
    )
    return linear, n


def checked(n: int, transition: Any, cov: Any, observation: Any, noise: Any) -> dict[str, Any]:
    """The four arguments, with those that are numbers as arrays."""
    found = {"transition": transition, "transition_cov": cov}
    if not (callable(transition) or hasattr(transition, "recipe")):
        found["transition"] = checks.shaped("transition", transition, (n, n))
    if not (cov is None or callable(cov)):
        found["transition_cov"] = checks.covariance("transition_cov", cov, n)
    if observation is None and noise is None and hasattr(transition, "matrices"):
        return found | {"observation": None, "observation_cov": None}
    if observation is None or noise is None:
        raise InputError("give both observation and observation_cov")
    if not callable(observation):
        observation = checks.shaped(
            "observation", observation, (checks.size("observation", observation, -2), n)
        )
    if not callable(noise):
        m = checks.size("observation_cov", noise, -1) if callable(observation) else len(observation)
        noise = checks.covariance("observation_cov", noise, m)
    return found | {"observation": observation, "observation_cov": noise}


def functions_of(model: "Nonlinear") -> dict[str, tuple[Any, dict[str, Any]]]:
    """Each function by its name, with the roles of its parameters."""
    found = {}
    for side, named in _SIDES.items():
        for name in (side + part for part in _PARTS):
            given = getattr(model, name)
            if name == "transition_cov" and given is None and callable(model.transition):
                given = model.transition.cov
            if callable(given) or (name.endswith("jacobian") and given is not None):
                roles = ((), ("x", *named)) if name.endswith("cov") else (("x",), named)
                found[name] = given, signatures.roles(name, given, *roles)
        if f"{side}_jacobian" in found and side not in found:
            raise InputError(f"{side} is not a function, so it takes no {side}_jacobian")
    return found


def sample(linear: Matrices, n: int, form: Form) -> dict[str, Array]:
    """Arguments at which to try a function: near the initial mean, but with nothing special."""
    uneven = np.sqrt(np.arange(2.0, 2 + n)) % 1 / 10 + 0.01
    near = linear.initial_mean[:n] + np.sqrt(linear.initial_cov.diagonal()[:n]) * uneven
    return {"points": near, "noise": np.empty(0), "given": form.sample}


def _signature(name: str, roles: Any, n: int, shape: tuple[int, ...], form: Form) -> Signature:
    places = form.places(n)
    require(name, roles, places)
    return Signature(name, signatures.arguments(roles, places), shape, (n, 0, form.width))


def _observed(model: "Nonlinear", form: Form) -> int:
    """How many components an observation has."""
    if not callable(model.observation_cov):
        return len(model.observation_cov)
    if not callable(model.observation):
        return len(model.observation)
    function, roles = model.functions["observation"]
    signature = _signature("observation", roles, model.size, (), form)
    try:
        with np.errstate(all="ignore"):
            return int(np.size(signature.call(function, **sample(model.linear, model.size, form))))
    except Exception as error:
        raise InputError(f"observation raises {error!r} near the initial mean") from error


def _base(model: "Nonlinear", form: Form) -> Matrices:
    linear, given = model.linear, model.functions
    taken = {role for _, roles in given.values() for role in roles}
    if moves := given.keys() & {"transition", "transition_cov"}:
        if form.timed and (len(moves) < 2 or any("dt" not in given[name][1] for name in moves)):
            raise InputError(
                "in continuous time, transition and transition_cov must both take dt, "
                "as in transition_cov=lambda dt: Q * dt"
            )
        linear = linear.replace(continuous=form.timed, control=np.zeros((1, linear.n, form.inputs)))
    elif form.timed != linear.continuous:
        raise InputError("this model counts steps, and takes no times")
    form.require_takers(taken if moves else taken | {"dt", "u"})
    if model.observation is None:
        return linear
    m, R = _observed(model, form), model.observation_cov
    H = np.zeros((1, m, linear.n))
    if "observation" not in given:
        H[0, :, : model.size] = model.observation
    noise = np.eye(m) if callable(R) else R
    return linear.replace(
        observation=H, observation_cov=noise[None], observation_offset=np.zeros((1, m))
    )


def prepare(model: "Nonlinear", form: Form) -> Prepared:
    linear, size, given, base = model.linear, model.size, model.functions, _base(model, form)
    m = base.m

    def compiled(name: str, shape: tuple[int, ...]) -> Function | None:
        if name not in given:
            return None
        function, roles = given[name]
        signature = _signature(name, roles, size, shape, form)
        return compile_once(function, signature, sample(linear, size, form))

    functions = tuple(
        tuple(map(compiled, (side + part for part in _PARTS), [(k,), (k, size), (k, k)]))
        for side, k in zip(_SIDES, (size, m), strict=True)
    )
    own = angles.read("observation.angles", getattr(model.observation, "angles", ()))
    return Prepared(
        base,
        functions,
        angles.periods("state_angles", model.state_angles, size),
        angles.periods("observation_angles", own + model.observation_angles, m),
        form,
    )
