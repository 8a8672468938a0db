"""The free arguments as a point that an optimiser can move.

There are three views of them. The *entries* are the arguments, flattened end to end. The *values*
are the distinct free numbers, of which entries are multiples. The *point* is the values, except
that each free block of a covariance is replaced by its Cholesky factor: any point then gives a
covariance, and a best variance of zero is an ordinary maximum.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.gaussian.fitting.free import Argument


class Block(NamedTuple):
    """Free variances and covariances that are tied only to one another."""

    argument: Argument
    places: Array  # (k, k): where it lies in the entries; for a factor on an argument, empty
    numbers: list[int]  # its values
    whole: bool  # false if some of its entries are fixed


class Coordinates:
    def __init__(self, arguments: list[Argument]) -> None:
        self.arguments = arguments
        sizes = [0, *itertools.accumulate(a.value.size for a in arguments)]
        self.spans = {
            a.path: slice(*s) for a, s in zip(arguments, itertools.pairwise(sizes), strict=True)
        }
        self._base = np.concatenate([a.value.ravel() for a in arguments])
        self.names: list[str] = []
        self.paths: list[str] = []  # of each value's argument
        self.blocks: list[Block] = []
        self._start: list[float] = []
        self._links: list[tuple[Any, Any, Any]] = []  # an entry, its value, and the multiple
        self._cells: list[tuple[int, int, int]] = []  # a value, and its place in the one factor
        self._order = 0
        for argument in arguments:
            self._add(argument, self.spans[argument.path].start)
        self.start = np.array(self._start)
        self._entry, self._owner, self._weight = map(np.hstack, zip(*self._links, strict=True))
        self.factored, self.rows, self.columns = np.array(self._cells, int).reshape(-1, 3).T
        self._squared = None  # if the factor is diagonal, which coordinates are in it
        if len(self._cells) == self._order:
            self._squared = np.bincount(self.factored, minlength=len(self.start)) > 0

    def _new(self, argument: Argument, name: str, start: float, entries: Any, weights: Any) -> int:
        number = len(self.names)
        self.names.append(name)
        self.paths.append(argument.path)
        self._start.append(start)
        self._links.append((entries, [number] * len(entries), weights))
        return number

    def _add(self, argument: Argument, first: int) -> None:
        path, value, mask, _ = argument
        places = np.arange(first, first + value.size).reshape(value.shape)

        def new(index: tuple[int, ...], *twin: tuple[int, ...]) -> int:
            name = f"{path}{list(map(int, index))}" if value.size > 1 else path
            entries = list({places[i] for i in (index, *twin)})
            return self._new(argument, name, value[index], entries, [1.0] * len(entries))

        if mask is None:
            number = self._new(argument, f"{path} scale", 1.0, places.ravel(), value.ravel())
            if argument.is_cov:
                self._factorise([number], np.ones((1, 1)))
                self.blocks.append(Block(argument, np.empty((0, 0), int), [number], True))
        elif not argument.is_cov or value.ndim < 2 or value.size == 1:
            for index in itertools.compress(np.ndindex(value.shape), mask.flat):
                number = new(index)
                if argument.is_cov:
                    self._factorise([number], value[index].reshape(1, 1))
                    self.blocks.append(Block(argument, places[index].reshape(1, 1), [number], True))
        else:
            for step in np.ndindex(value.shape[:-2]):
                for members in _connected(mask[step] | (value[step] != 0)):
                    inner = np.ix_(members, members)
                    pairs = [
                        (i, j) for i in members for j in members if j <= i and mask[step][i, j]
                    ]
                    numbers = [new((*step, i, j), (*step, j, i)) for i, j in pairs]
                    if whole := bool(mask[step][inner].all()):
                        self._factorise(numbers, value[step][inner])
                    for number, (i, j) in zip(numbers, pairs, strict=True):
                        if i == j and not whole:
                            self._factorise([number], value[step][i, j].reshape(1, 1))
                    if numbers:
                        self.blocks.append(Block(argument, places[step][inner], numbers, whole))

    def _factorise(self, numbers: list[int], cov: Array) -> None:
        factor, first = _cholesky(cov), self._order
        lower = ((i, j) for i in range(len(cov)) for j in range(i + 1))
        for number, (i, j) in zip(numbers, lower, strict=True):
            self._start[number] = factor[i, j]
            self._cells.append((number, first + i, first + j))
        self._order += len(cov)

    def _factor(self, point: Array) -> Array:
        factor = np.zeros((self._order, self._order))
        factor[self.rows, self.columns] = point[self.factored]
        return factor

    def values(self, point: Array) -> Array:
        if self._squared is not None:
            return np.where(self._squared, point * point, point)
        values, factor = point.copy(), self._factor(point)
        values[self.factored] = (factor @ factor.T)[self.rows, self.columns]
        return values

    def point(self, values: Array) -> Array:
        """The inverse of `values`."""
        point, lower = values.copy(), self._factor(values)
        point[self.factored] = _cholesky(lower + np.tril(lower, -1).T)[self.rows, self.columns]
        return point

    def entries(self, values: Array) -> Array:
        entries = self._base.copy()
        entries[self._entry] = self._weight * values[self._owner]
        return entries

    def gather(self, slopes: Array) -> Array:
        """From slopes in the entries to slopes in the values."""
        return np.bincount(self._owner, self._weight * slopes[self._entry])

    def pull(self, point: Array, slopes: Array) -> Array:
        """From slopes in the values to slopes in the point."""
        if self._squared is not None:
            return np.where(self._squared, (point + point) * slopes, slopes)
        pulled, lower = slopes.copy(), self._factor(slopes)
        pulled[self.factored] = ((lower + lower.T) @ self._factor(point))[self.rows, self.columns]
        return pulled

    def jacobian(self, point: Array) -> Array:
        """Of the values in the point."""
        jacobian, factor = np.eye(len(point)), self._factor(point)
        i, j, k, column = self.rows[:, None], self.columns[:, None], self.rows, self.columns
        inner = (i == k) * factor[j, column] + (j == k) * factor[i, column]
        jacobian[self.factored[:, None], self.factored] = inner
        return jacobian

    def spread(self, errors: Array) -> Array:
        """From standard errors of the values to those of the entries."""
        entries, used = np.zeros(len(self._base)), self._weight != 0
        entries[self._entry[used]] = abs(self._weight[used]) * errors[self._owner[used]]
        return entries

    def unpack(self, entries: Array) -> dict[str, Any]:
        return {
            a.path: entries[self.spans[a.path]].reshape(a.value.shape)[()] for a in self.arguments
        }


def _connected(linked: Array) -> Iterator[list[int]]:
    left = list(range(len(linked)))
    while left:
        members = [left.pop(0)]
        for i in members:
            members += [j for j in left if linked[i, j]]
            left = [j for j in left if not linked[i, j]]
        yield sorted(members)


def _cholesky(cov: Array) -> Array:
    """A lower-triangular factor, of a singular covariance too."""
    if len(cov) == 1:
        return np.asarray(np.sqrt(cov))
    left, factor = cov.copy(), np.zeros_like(cov)
    for j in range(len(cov)):
        if left[j, j] > 2.0**-44 * cov[j, j]:
            factor[j:, j] = left[j:, j] / np.sqrt(left[j, j])
            left -= np.outer(factor[:, j], factor[:, j])
    return factor
