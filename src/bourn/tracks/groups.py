"""Summaries of groups of rows. Groups are numbered from 0, and none is empty."""

from typing import NamedTuple

import numpy as np
import polars as pl

from bourn.core.arrays import Array


class Spans(NamedTuple):
    """Stretches of rows, each including its last."""

    firsts: Array
    lasts: Array

    @classmethod
    def opening(cls, opens: Array) -> "Spans":
        """All the rows, with a new span wherever `opens` is true."""
        edges = np.flatnonzero(np.append(opens, True))
        return cls(edges[:-1], edges[1:] - 1)

    @property
    def lengths(self) -> Array:
        return np.asarray(self.lasts - self.firsts + 1)

    def take(self, index: Array) -> "Spans":
        return Spans(self.firsts[index], self.lasts[index])

    def members(self) -> tuple[Array, Array]:
        """The rows of all the spans, and the span of each."""
        owners = np.repeat(np.arange(len(self.firsts)), self.lengths)
        shift = self.lasts + 1 - np.cumsum(self.lengths)
        return np.arange(len(owners)) + shift[owners], owners

    def across(self, values: Array) -> Array:
        """How much `values` grows over each span."""
        return np.asarray(values[self.lasts] - values[self.firsts])

    def means(self, points: Array) -> Array:
        rows, owners = self.members()
        sums = [np.bincount(owners, column[rows], len(self.firsts)) for column in points.T]
        return np.asarray(np.column_stack(sums) / self.lengths[:, None])

    def medians(self, points: Array) -> Array:
        rows, owners = self.members()
        return quantiles(points[rows], owners, 0.5)


def quantiles(values: Array, groups: Array, share: float) -> Array:
    """A quantile of each group, column by column."""
    if not len(values):
        return values
    frame = pl.DataFrame(values.reshape(len(values), -1), orient="row").with_columns(group=groups)
    found = frame.group_by("group").agg(pl.all().quantile(share, "linear")).sort("group")
    return found.drop("group").to_numpy(writable=True).reshape(-1, *values.shape[1:])
