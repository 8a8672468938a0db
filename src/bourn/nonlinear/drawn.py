"""A `Nonlinear` model as functions that draw and weigh one state, which a GPU can then run."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from bourn.core.errors import InputError
from bourn.nonlinear.generative import Generative
from bourn.nonlinear.preparing import Prepared

if TYPE_CHECKING:
    from bourn.nonlinear.model import Nonlinear


def _root(cov: Any) -> Any:
    """A lower Cholesky factor, of symbols too. It has no branch, and a zero pivot is harmless."""
    left, columns = np.array(cov, object), []
    for j in range(len(left)):
        sd = np.sqrt(np.maximum(left[j, j], 0.0))
        columns.append(
            left[j] * (np.arange(len(left)) >= j) * (np.sign(sd) / (sd + (1 - np.sign(sd))))
        )
        left = left - np.outer(columns[-1], columns[-1])
    return np.array(columns).T


def as_generative(model: "Nonlinear", prepared: Prepared) -> Generative:
    if model.initial is None or model.linear.continuous:
        raise InputError("on a GPU, the transition must be a function or a matrix")
    n, periods = model.size, prepared.periods

    def part(name: str, shape: tuple[int, ...], **given: Any) -> Any:
        if name not in model.functions:
            fixed = getattr(model, name)
            return fixed if name.endswith("cov") else fixed @ given["x"]
        function, roles = model.functions[name]
        own = {p.name: given[role] for role, p in roles.items() if given[role] is not None}
        return np.reshape(function(**own), shape)

    def initial(rng: Any) -> Any:
        return model.initial.mean + _root(model.initial.cov) @ rng.standard_normal(n)

    def transition(x: Any, rng: Any, t: float, dt: Any = None, u: Any = None) -> Any:
        root = _root(part("transition_cov", (n, n), x=x.copy(), t=t, dt=dt, u=u))
        return part("transition", (n,), x=x, t=t, dt=dt, u=u) + root @ rng.standard_normal(n)

    def log_density(y: Any, x: Any, t: float, sensor: Any = None) -> Any:
        seen, total = [i for i, value in enumerate(y) if not np.isnan(value)], 0.0
        if not seen:
            return total
        cov = part("observation_cov", (len(y),) * 2, x=x.copy(), t=t, sensor=sensor)
        root, errors = (
            _root(cov[np.ix_(seen, seen)]),
            y - part("observation", y.shape, x=x, t=t, sensor=sensor),
        )
        for i in np.flatnonzero(periods):
            errors[i] = (errors[i] + periods[i] / 2) % periods[i] - periods[i] / 2
        errors = errors[seen]
        for j in range(len(seen)):
            z = errors[j] / root[j, j]
            total, errors = (
                total - z * z / 2 - np.log(root[j, j] * math.sqrt(math.tau)),
                errors - root[:, j] * z,
            )
        return total

    return Generative(initial, transition, log_density, state_angles=model.state_angles)
