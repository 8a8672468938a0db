"""What the linear Gaussian models have in common."""

import math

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
    size: int  # how many of the states in `matrices` the user sees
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
        given = {k: v if v is None else checks.positive(k, v) for k, v in dofs.items()}
        tails = Tails(*(math.inf if v is None else min(v, _MOST_DOF) for v in given.values()))
        self._set(size=matrices.n, matrices=matrices, tails=tails, initial=initial, **given)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.matrices.n} states, {self.matrices.m} observed>"
