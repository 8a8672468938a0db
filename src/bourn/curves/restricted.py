"""The restricted likelihood of a noise: the curve's parameters are integrated out.

Unlike the plain likelihood, it allows for the part of the noise that the fitted curve absorbed.
"""

from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.curves.covariances import Covariances, upper_factor
from bourn.curves.family import Family
from bourn.curves.markov import padded
from bourn.curves.settings import Settings

_BLOCK = 2048  # rows; BLAS would spread more over threads, which is far slower for so few columns


class Design(NamedTuple):
    """The derivatives and the residuals are Q R. Q is orthonormal, and may be padded with zeros."""

    Q: Array
    R: Array

    @classmethod
    def of(cls, columns: Array) -> "Design":
        R = upper_factor(columns)
        if not R.diagonal().all():  # a few points of a record may not see every parameter
            Q, R = np.linalg.qr(columns)
            return cls(padded(Q), R)
        inverse = padded(np.linalg.inv(R))
        Q = np.empty((len(columns), inverse.shape[1]))
        for first in range(0, len(Q), _BLOCK):
            np.matmul(columns[first : first + _BLOCK], inverse, out=Q[first : first + _BLOCK])
        return cls(Q, R)


class Nodes(NamedTuple):
    """Values of a noise's coordinates, and the regression of the residuals under each."""

    u: Array  # (nodes, d)
    height: Array  # (nodes,): the log of the prior times the restricted likelihood
    triangle: Array  # (nodes, n + 1, n + 1), as in Reduced
    pivots: Array  # (nodes, n + 1)

    def take(self, chosen: Array | slice) -> "Nodes":
        return Nodes(*(field[chosen] for field in self))

    def joined(self, other: "Nodes") -> "Nodes":
        return Nodes(*map(np.concatenate, zip(self, other, strict=True)))


class Restricted:
    """On the family's own points; or on others, each the mean of `pooled` measurements."""

    def __init__(
        self,
        family: Family,
        design: Design,
        covariances: Covariances | None = None,
        pooled: int = 1,
    ) -> None:
        self.family, self.design, self.pooled = family, design, pooled
        self.covariances = covariances or family.covariances
        self.n = len(design.R) - 1
        self.dof = len(design.Q) - self.n

    def __call__(self, u: Array) -> Nodes:
        n, settings = self.n, self.family.settings(u)
        if self.pooled > 1:
            settings = settings._replace(white=settings.white / self.pooled)
        triangle, pivots, log_det = self.covariances.reduce(settings, self.design.Q)
        triangle, pivots = triangle[:, : n + 1, : n + 1], pivots[:, : n + 1]
        with np.errstate(all="ignore"):
            logs = np.log(pivots)
            if self.family.is_scaled:
                misfit = self.dof * logs[:, n]
            else:
                misfit = pivots[:, n] * self.design.R[n, n] ** 2
            height = self.family.log_prior(u) - 0.5 * (log_det + logs[:, :n].sum(axis=1) + misfit)
        return Nodes(u, np.where(np.isfinite(height), height, -np.inf), triangle, pivots)

    def scales(self, nodes: Nodes) -> Array:
        """The best common factor on each node's covariance."""
        if not self.family.is_scaled:
            return np.ones(len(nodes.u))
        return np.asarray(nodes.pivots[:, -1] * self.design.R[-1, -1] ** 2 / self.dof)

    def settings(self, nodes: Nodes) -> Settings:
        return self.family.settings(nodes.u).scaled(self.scales(nodes))

    def regressions(self, nodes: Nodes) -> tuple[Array, Array]:
        """At each node, the step to the best parameters, and a square root of their covariance."""
        R = self.design.R
        inverse = np.linalg.inv(R[:-1, :-1])
        loads = inverse @ np.linalg.inv(nodes.triangle[:, :-1, :-1])
        steps = inverse @ R[:-1, -1] + R[-1, -1] * (loads @ nodes.triangle[:, :-1, -1:])[..., 0]
        return steps, loads * np.sqrt(self.scales(nodes)[:, None] / nodes.pivots[:, :-1])[:, None]
