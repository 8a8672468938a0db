"""Emissions that are made of others."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.series import Rows
from bourn.discrete import clusters, laws
from bourn.discrete.emissions.base import Emission, Outlook, Seen
from bourn.discrete.emissions.categorical import choose
from bourn.discrete.free import Lesson
from bourn.discrete.kernels.densities import blend


class Mixture(Emission):
    """In state k, component c has probability ``weights[k, c]``.

    `components` is any emission with K * C states, of which number ``k * C + c`` is that one.
    """

    weights: Array
    components: Emission

    def __init__(self, weights: Any, components: Emission) -> None:
        weights = laws.table("weights", weights)
        if weights.ndim != 2:
            raise InputError(f"weights has shape {weights.shape}; give (states, components)")
        if not isinstance(components, Emission) or components.states != weights.size:
            raise InputError(
                f"components must be an emission with {weights.size} states, one for each weight"
            )
        self._set(weights=weights, components=components, states=len(weights))
        self._set(size=components.size, memory=components.memory, symbols=components.symbols)

    def _odds(self, seen: Seen, peaks: Array) -> tuple[Array, Array]:
        """Each component's part of its state's density, divided by exp(peaks); and their sums."""
        odds = np.empty((len(seen.values), *self.weights.shape))
        self.components.fill_logs(seen, odds.reshape(len(odds), -1))
        blend(odds, laws.log(self.weights), peaks)
        return np.exp(odds, out=odds), np.einsum("tkc->tk", odds)

    def faults(self, values: Array) -> Iterator[tuple[Array, str]]:
        return self.components.faults(values)

    def fill_logs(self, seen: Seen, out: Array) -> None:
        sums = self._odds(seen, out)[1]
        out += laws.log(sums)
        if not seen.complete:
            out[np.isnan(seen.values).all(1)] = 0.0

    def draw(self, states: Array, rows: Rows, rng: np.random.Generator) -> Array | None:
        chosen = states * self.weights.shape[1] + choose(self.weights, states, rng)
        return self.components.draw(chosen, rows, rng)

    def law(self, outlook: Outlook) -> Any:
        def split(weights: Array) -> Array:
            shares = np.resize(self.weights, (weights.shape[1], self.weights.shape[1]))
            parts = np.einsum("sk...,kc->skc...", weights, shares)
            return np.asarray(parts.reshape(len(weights), -1, *weights.shape[2:]))

        def move(weights: Array, step: int) -> Array:
            shape = len(weights), -1, self.weights.shape[1], *weights.shape[2:]
            return split(outlook.move(weights.reshape(shape).sum(2), step))

        probability, now = split(outlook.probability), split(outlook.now)
        return self.components.law(outlook._replace(probability=probability, now=now, move=move))

    def refit(self, seen: Seen, weights: Array, lesson: Lesson) -> Self:
        odds, sums = self._odds(seen, np.empty_like(weights))
        observed = ~np.isnan(seen.values).all(1, keepdims=True)
        odds *= (weights * observed / np.maximum(sums, 1.0))[..., None]
        shares = odds.reshape(len(odds), -1)
        return self._with(
            shares,
            self.components.refit(seen, shares, lesson.within("components", odds.shape[2])),
            lesson,
        )

    def started(self, seen: Seen, weights: Array, lesson: Lesson, rng: np.random.Generator) -> Self:
        features, count = clusters.standardised(self.features(seen)), self.weights.shape[1]
        guess, likeliest = rng.integers(count, size=len(weights)), weights.argmax(1)
        for state in np.unique(likeliest):
            guess[likeliest == state] = clusters.assign(features[likeliest == state], count, rng)
        shares = (weights[..., None] * clusters.weights(guess, count)[:, None]).reshape(
            len(guess), -1
        )
        components = self.components.started(seen, shares, lesson.within("components", count), rng)
        return self._with(shares, components, lesson)

    def _with(self, shares: Array, components: Emission, lesson: Lesson) -> Self:
        counts = (np.ones(len(shares)) @ shares).reshape(self.weights.shape)
        return type(self)(lesson.table("weights", self.weights, counts), components)

    def features(self, seen: Seen) -> Array:
        return self.components.features(seen)

    def freedom(self, lesson: Lesson) -> int:
        own = laws.freedom(self.weights, lesson.free("weights"))
        return own + self.components.freedom(lesson.within("components"))


class Product(Emission):
    """Emissions that are independent given the state. They take the columns of y in turn."""

    parts: tuple[Emission, ...]
    spans: list[slice]

    def __init__(self, parts: Iterable[Emission]) -> None:
        parts = tuple(parts) if np.iterable(parts) else ()
        if not parts or not all(isinstance(part, Emission) for part in parts):
            raise InputError("parts must be a list of emissions")
        if len({part.states for part in parts}) > 1:
            counts = ", ".join(str(part.states) for part in parts)
            raise InputError(f"the parts have {counts} states; they must all have as many")
        ends = np.cumsum([0, *(part.size for part in parts)]).tolist()
        self._set(parts=parts, states=parts[0].states, spans=list(map(slice, ends, ends[1:])))
        self._set(size=ends[-1], memory=max(part.memory for part in parts))

    def _each(self, seen: Seen) -> Iterator[tuple[str, Emission, Seen]]:
        for i, (part, span) in enumerate(zip(self.parts, self.spans, strict=True)):
            yield f"parts.{i}", part, seen.columns(span, part.memory)

    def faults(self, values: Array) -> Iterator[tuple[Array, str]]:
        for part, span in zip(self.parts, self.spans, strict=True):
            for wrong, why in part.faults(values[:, span]):
                if wrong.any():
                    yield np.pad(wrong, [(0, 0), (span.start, 0)]), why

    def fill_logs(self, seen: Seen, out: Array) -> None:
        out[...], logs = 0.0, np.empty_like(out)
        for _, part, own in self._each(seen):
            part.fill_logs(own, logs)
            out += logs

    def draw(self, states: Array, rows: Rows, rng: np.random.Generator) -> Array | None:
        drawn = [own for part in self.parts if (own := part.draw(states, rows, rng)) is not None]
        return np.hstack(drawn) if len(drawn) == len(self.parts) else None

    def law(self, outlook: Outlook) -> tuple[Any, ...]:
        return tuple(
            part.law(outlook._replace(past=outlook.past[:, : part.memory, span]))
            for part, span in zip(self.parts, self.spans, strict=True)
        )

    def refit(self, seen: Seen, weights: Array, lesson: Lesson) -> Self:
        return type(self)(
            [part.refit(own, weights, lesson.within(name)) for name, part, own in self._each(seen)]
        )

    def started(self, seen: Seen, weights: Array, lesson: Lesson, rng: np.random.Generator) -> Self:
        each = self._each(seen)
        return type(self)([p.started(own, weights, lesson.within(n), rng) for n, p, own in each])

    def features(self, seen: Seen) -> Array:
        return np.hstack([part.features(own) for _, part, own in self._each(seen)])

    def freedom(self, lesson: Lesson) -> int:
        return sum(part.freedom(lesson.within(f"parts.{i}")) for i, part in enumerate(self.parts))
