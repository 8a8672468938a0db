"""What the linear Gaussian models have in common."""

import math
from typing import Any

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.frozen import Frozen
from bourn.gaussian.kernels.tails import Tails
from bourn.gaussian.matrices import Initial, Matrices

_MOST_DOF = 1e7  # more would change nothing, except that the likelihood's terms would cancel


class LinearModel(Frozen):
    """A linear sensor on a linear process, each with Gaussian or Student-t noise."""

    initial: Initial
    observation: Array
    observation_cov: Array
    observation_offset: Array
    control: Array | None
    observation_dof: float | None
    transition_dof: float | None
    # The form that the algorithms take, which is not for users and may change.
    matrices: Matrices
    tails: Tails

    def __init__(
        self,
        matrices: Matrices,
        initial: Initial,
        observation_dof: float | None,
        transition_dof: float | None,
    ) -> None:
        dofs = {"observation_dof": observation_dof, "transition_dof": transition_dof}
        tails = (
            math.inf if v is None else min(checks.positive(k, v), _MOST_DOF)
            for k, v in dofs.items()
        )
        self._set(matrices=matrices, tails=Tails(*tails), initial=initial, **dofs)
        self._expose("observation", "observation_cov", "observation_offset", "control")
        if not matrices.control.size:
            self._set(control=None)

    def _expose(self, *names: str) -> None:
        stacks: dict[str, Any] = {name: getattr(self.matrices, name) for name in names}
        self._set(
            **{name: stack[0] if len(stack) == 1 else stack for name, stack in stacks.items()}
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.matrices.n} states, {self.matrices.m} observed>"
