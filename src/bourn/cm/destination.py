"""What part of the last state a destination is, and how to carry it along with the state."""

from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.gaussian.matrices import Matrices


def read_selector(model: Matrices, size: int, selector: Any) -> Array:
    """The matrix that takes a state to a destination of `size` components."""
    if selector is None and size == model.n:
        selector = np.eye(size)
    elif selector is None and size == model.m and (model.observation == model.observation[0]).all():
        selector = model.observation[0]
    elif selector is None:
        raise InputError(
            f"a destination has {size} components, but the state has {model.n} and an observation "
            f"{model.m}; give selector=, the matrix that takes a state to a destination"
        )
    return checks.shaped("selector", selector, (size, model.n))


def carry(model: Matrices, size: int) -> Matrices:
    """The model of the state followed by `size` constants. The caller sets the initial law."""

    def padded(stack: Array, *axes: int) -> Array:
        return np.pad(stack, [(0, size * (axis in axes)) for axis in range(stack.ndim)])

    transition = padded(model.transition, 1, 2)
    if not model.continuous:
        transition[:, model.n :, model.n :] = np.eye(size)
    return model.replace(
        transition=transition,
        transition_cov=padded(model.transition_cov, 1, 2),
        transition_offset=padded(model.transition_offset, 1),
        control=padded(model.control, 1),
        observation=padded(model.observation, 2),
    )
