"""Values of a noise's parameters, and what whitening under them gives, for many *nodes* at once."""

from typing import Any, NamedTuple, TypeAlias

from bourn.core.arrays import Array

Shape: TypeAlias = dict[str, Array]
"""A part's arguments other than its amplitude, each with an entry for every node."""


class Settings(NamedTuple):
    shapes: list[Shape]  # one for each part
    amplitudes: Array  # (nodes, parts)
    white: Array  # (nodes,)
    gain: Array  # (nodes,): the factor on the points' own variances

    def take(self, nodes: Any) -> "Settings":
        shapes = [{name: value[nodes] for name, value in shape.items()} for shape in self.shapes]
        return Settings(shapes, self.amplitudes[nodes], self.white[nodes], self.gain[nodes])

    def of(self, parts: list[int]) -> "Settings":
        return Settings([self.shapes[i] for i in parts], self.amplitudes[:, parts], *self[2:])

    def scaled(self, factor: Array) -> "Settings":
        """With each node's whole covariance multiplied by its `factor`."""
        amplitudes = self.amplitudes * factor[:, None]
        return Settings(self.shapes, amplitudes, self.white * factor, self.gain * factor)


class Reduced(NamedTuple):
    """At each node, the whitened columns have the Gram matrix triangle' diag(pivots) triangle."""

    triangle: Array  # (nodes, c, c): upper, with ones on its diagonal
    pivots: Array  # (nodes, c)
    log_det: Array  # (nodes,): of the covariance; NaN if that is singular
