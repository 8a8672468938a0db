"""Choose the order in which to multiply the tables of a slice.

It is variable elimination, greedy by the size of what each step makes, and tried several times with
some noise if the slice is costly.
"""

import functools
import math
import random
from collections import defaultdict
from typing import NamedTuple

from bourn.networks.structure import Link

Scope = frozenset[Link]
_MOST_TRIALS, _MOST_EFFORT = 96, 60_000


class Tree(NamedTuple):
    """Tensors are numbered: the inputs, and then the result of each of `pairs`."""

    scopes: list[Scope]
    pairs: list[tuple[int, int]]
    cost: float  # about the nanoseconds of a pass
    numbers: int


class _Trial:
    def __init__(self, inputs: tuple[Scope, ...], kept: Scope, sizes: tuple[int, ...]) -> None:
        self.scopes, self.kept, self.sizes = list(inputs), kept, sizes
        self.pairs: list[tuple[int, int]] = []
        self.live, self.cost, self.numbers = set(range(len(inputs))), 0.0, 0
        self.holders: dict[Link, set[int]] = defaultdict(set)
        for k, scope in enumerate(inputs):
            for link in scope:
                self.holders[link].add(k)

    def size(self, scope: Scope) -> int:
        return math.prod(self.sizes[v] for v, _ in scope)

    def by_size(self, k: int) -> tuple[int, int]:
        return self.size(self.scopes[k]), k

    def product(self, members: set[int]) -> Scope:
        union = frozenset[Link]().union(*(self.scopes[k] for k in members))
        return frozenset(x for x in union if x in self.kept or not self.holders[x] <= members)

    def join(self, a: int, b: int) -> int:
        scope, new = self.product({a, b}), len(self.scopes)
        union = self.scopes[a] | self.scopes[b]
        for link in union:
            self.holders[link] -= {a, b}
        for link in scope:
            self.holders[link].add(new)
        self.scopes.append(scope)
        self.pairs.append((a, b))
        self.live = self.live - {a, b} | {new}
        self.cost += 10 + min(self.size(union), 10**300) / 8 + min(self.size(scope), 10**300) / 3
        self.numbers += self.size(scope)
        return new

    def absorb(self, k: int) -> None:
        """Multiply a tensor into the smallest that has all its variables, and so on."""
        while True:
            hosts = set.intersection(self.live, *(self.holders[x] for x in self.scopes[k])) - {k}
            if not hosts:
                return
            k = self.join(k, min(hosts, key=self.by_size))

    def join_all(self, members: set[int], largest_first: bool) -> int:
        order = sorted(members, key=self.by_size)
        if largest_first:
            order.insert(0, order.pop())
        return functools.reduce(self.join, order)

    def run(self, rng: random.Random, noise: float, largest_first: bool) -> Tree:
        for k in sorted(self.live, key=self.by_size):
            if k in self.live:
                self.absorb(k)
        luck = {link: noise * rng.gauss(0, 1) for link in sorted(self.holders)}
        while left := [x for x in luck if self.holders[x] and x not in self.kept]:
            link = min(
                left, key=lambda x: math.log(self.size(self.product(self.holders[x]))) + luck[x]
            )
            self.absorb(self.join_all(set(self.holders[link]), largest_first))
        self.join_all(set(self.live), False)
        return Tree(self.scopes, self.pairs, self.cost, self.numbers)


@functools.lru_cache(maxsize=64)
def cheapest(inputs: tuple[Scope, ...], kept: Scope, sizes: tuple[int, ...]) -> Tree:
    """Every variable that is not `kept` must be in at least two of the inputs."""
    rng, best = random.Random(0), None
    for trial in range(min(_MOST_TRIALS, 2 + _MOST_EFFORT // len(inputs) ** 2)):
        noise = 0.0 if trial < 2 else rng.choice([0.3, 1.0, 2.0])
        tree = _Trial(inputs, kept, sizes).run(rng, noise, largest_first=trial % 2 == 1)
        best = tree if best is None or tree.cost < best.cost else best
        if best.cost < 300 * (trial + 1):
            break
    assert best is not None
    return best
