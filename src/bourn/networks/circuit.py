"""Lay out a discrete network's slices in memory, as a program for the kernels."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.jit.lanes import WIDTH
from bourn.discrete import laws
from bourn.discrete.kernels.circuit import GIVES, TABLES, TABLES_END, Program, Work
from bourn.networks import ordering
from bourn.networks.ordering import Tree
from bourn.networks.structure import Family, Link, Structure

MOST_NUMBERS = 1 << 25  # in the tensors of one slice, each of which takes up to 40 bytes
Axes = tuple[Link, ...]


class _Product(NamedTuple):
    small: int
    large: int
    groups: tuple[Axes, Axes, Axes, Axes]  # b, n, s and r


class Circuit:
    """It depends on the structure alone, and serves for any values in the tables."""

    def __init__(self, structure: Structure) -> None:
        self._sizes, self._variables = structure.sizes, len(structure.sizes)
        self.bounds, steps = structure.bounds, range(len(structure.phases))
        carried = [
            tuple(
                (v, lag)
                for v, depth in enumerate(structure.depths)
                for lag in range(1, min(depth, k) + 1)
            )
            for k in steps
        ]
        self.interface = self._size(carried[-1])
        self._require_room(self.interface)
        inputs = [
            self._inputs(phase, own) for phase, own in zip(structure.phases, carried, strict=True)
        ]
        following = [min(k + 1, steps[-1]) for k in steps]
        trees = [
            ordering.cheapest(
                tuple(map(frozenset, own)), frozenset(_later(carried[k])), structure.sizes
            )
            for own, k in zip(inputs, following, strict=True)
        ]
        self._require_room(max(tree.numbers for tree in trees))
        self.cost, self.tensors = trees[-1].cost, max(len(tree.scopes) for tree in trees)

        # An input is a node's table or a vector of ones, and lies in memory as its user wants it.
        self.nodes = list(
            {id(f.node): f.node for phase in structure.phases for f in phase}.values()
        )
        self.starts = np.cumsum([0, *(node.probabilities.size for node in self.nodes)])
        starts = {id(node): start for node, start in zip(self.nodes, self.starts, strict=False)}
        plans = [self._plan(tree, own) for tree, own in zip(trees, inputs, strict=True)]
        heads = self.bounds + WIDTH * np.arange(len(self.bounds))
        self._places: list[Array] = [np.full(heads[-1] + self.interface + WIDTH, -1)]
        self._maps: list[Array] = [np.zeros(0, np.uint32)]
        self._operations: list[list[int]] = []
        self._known_maps: dict[Any, list[int]] = {}
        phases, addresses = np.zeros((len(steps), 6), np.int64), []
        for k, (_, wanted) in enumerate(plans):
            own = heads.tolist()
            phases[k, TABLES] = end = sum(map(len, self._places))
            for i, axes in enumerate(inputs[k][len(own) :]):
                places = np.full(self._size(axes), -1)
                if i < self._variables:
                    order = self._order(axes, wanted[len(own)])
                    places = starts[id(structure.phases[k][i].node)] + order
                self._places += [places, np.full(WIDTH, -1)]
                own, end = [*own, end], end + len(places) + WIDTH
            phases[k, TABLES_END] = end
            addresses.append(own)
        self.places = np.concatenate(self._places)  # of each entry among the nodes'; -1 for a 1
        self.size = self.largest = max(structure.sizes)
        for k, (products, wanted) in enumerate(plans):
            wanted[len(trees[k].scopes) - 1] = _later(plans[following[k]][1][self._variables])
            first = len(self._operations)
            self._emit(products, wanted, addresses[k])
            takes, gives = self._size(carried[k]), self._size(carried[following[k]])
            phases[k, : GIVES + 1] = first, len(self._operations), takes, gives
        self.phases, self.operations = phases, np.array(self._operations, np.int64)
        self.maps = np.concatenate(self._maps)
        del self._places, self._maps, self._operations, self._known_maps

    def _size(self, axes: Iterable[Link]) -> int:
        return math.prod(self._sizes[v] for v, _ in axes)

    def _require_room(self, numbers: int) -> None:
        if numbers > MOST_NUMBERS:
            raise InputError(
                f"the network is too wide for exact inference: a step needs about 10^"
                f"{math.log10(numbers):.1f} numbers, and the limit is {MOST_NUMBERS:,}; use "
                'method="particle"'
            )

    def _inputs(self, phase: tuple[Family, ...], carried: Axes) -> list[Axes]:
        """Each variable's evidence, the message, the tables, and ones to sum out the unused."""
        tables = [(*family.parents, (family.variable, 0)) for family in phase]
        used = {link for axes in tables for link in axes}
        unused = [(link,) for link in carried if link not in used]
        return [*(((v, 0),) for v in range(self._variables)), carried, *tables, *unused]

    def _plan(self, tree: Tree, inputs: list[Axes]) -> tuple[list[_Product], dict[int, Axes]]:
        """The products, and the order in which each wants the axes of its factors."""
        made, products, wanted = list(inputs), [], {}
        for (i, j), scope in zip(tree.pairs, tree.scopes[len(inputs) :], strict=True):
            if self._size(made[i]) > self._size(made[j]):
                i, j = j, i
            b = tuple(x for x in made[j] if x in made[i] and x in scope)
            n = tuple(x for x in made[i] if x not in made[j])
            s = tuple(x for x in made[j] if x not in scope)
            r = tuple(x for x in made[j] if x not in made[i])
            wanted[i], wanted[j] = b + n + s, b + s + r
            made.append(b + n + r)
            products.append(_Product(i, j, (b, n, s, r)))
        return products, wanted

    def _order(self, made: Axes, wanted: Axes) -> Array:
        """For each entry of a tensor with the `wanted` axes, its place in one with the `made`."""
        places = np.zeros(1, np.int64)
        for link in wanted:
            stride = self._size(made[made.index(link) + 1 :])
            places = (places[:, None] + stride * np.arange(self._sizes[link[0]])).ravel()
        return places

    def _reordering(self, made: Axes, wanted: Axes) -> list[int]:
        """The length of the runs that stay together, and where the maps there and back begin."""
        if made == wanted:
            return [0, 0, 0]
        if (made, wanted) not in self._known_maps:
            cut = len(made)
            while made[cut - 1] == wanted[cut - 1]:
                cut -= 1
            run, start = self._size(made[cut:]), sum(map(len, self._maps))
            for source, goal in (made, wanted), (wanted, made):
                self._maps.append((run * self._order(source[:cut], goal[:cut])).astype(np.uint32))
            self._known_maps[made, wanted] = [run, start, start + len(self._maps[-1])]
        return self._known_maps[made, wanted]

    def _emit(
        self, products: list[_Product], wanted: dict[int, Axes], addresses: list[int]
    ) -> None:
        end = len(self.places)
        for small, large, (b, n, s, r) in products:
            out, size = len(addresses), self._size(b + n + r)
            addresses.append(end := -(-end // WIDTH) * WIDTH)
            where, shape = (
                [addresses[k] for k in (small, large, out)],
                map(self._size, (b, n, s, r)),
            )
            moves = self._reordering(b + n + r, wanted[out])
            self._operations.append([*where, *shape, *moves, small, large, out])
            end += size + WIDTH
            self.size, self.largest = max(self.size, end), max(self.largest, size, self._size(s))

    def fill(self, tables: list[Array]) -> tuple[Program, Array]:
        """The program for these tables, one for each of `nodes`; and the start of its block."""
        values = np.concatenate([*(table.ravel() for table in tables), [1.0]])[self.places]
        least = np.array([table[table > 0].min() for table in tables])
        owners = np.searchsorted(self.starts, self.places, side="right") - 1
        used = (np.unique(owners[first:stop]) for first, stop in self.phases[:, TABLES:])
        bounds = np.array([least[own[own >= 0]].prod() for own in used])
        return Program(self.operations, self.phases, self.maps, self.bounds, bounds), values

    def workspace(self, values: Array) -> Work:
        blocks = [np.zeros(self.size + WIDTH) for _ in range(3)]
        blocks[0][: len(values)], blocks[1][: len(values)] = values, laws.log(values)
        return Work(blocks[0], blocks[1], blocks[2], np.zeros(self.largest + WIDTH))

    def gathered(self, counts: Array) -> list[Array]:
        """What the kernels counted, as a table for each of `nodes`."""
        flat = np.bincount(self.places + 1, counts, self.starts[-1] + 1)[1:]
        parts = np.split(flat, self.starts[1:-1])
        return [p.reshape(n.probabilities.shape) for p, n in zip(parts, self.nodes, strict=True)]


def _later(axes: Axes) -> Axes:
    """What a slice carries in, as the slice before knows it."""
    return tuple((v, lag - 1) for v, lag in axes)
