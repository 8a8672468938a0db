"""A hidden chain whose first and last states have a joint law of their own."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen
from bourn.core.series import Rows
from bourn.discrete import chain, data, laws, passes, verbs
from bourn.discrete.emissions.base import Emission, Outlook
from bourn.discrete.emissions.given import LogLikelihoods, or_log_likelihoods
from bourn.discrete.results import (
    BestPath,
    Forecast,
    Posterior,
    Probabilities,
    Simulation,
    per_draw,
)

_MOST_KEPT = 1 << 25  # numbers that say how each destination can be reached


@dataclass(frozen=True, eq=False)
class Heading(Posterior):
    """Adds the law of the last state: (steps, K) from `filter`, and (K,) from `smooth`."""

    destination_probability: Any


@dataclass(frozen=True, eq=False)
class BestTrip(BestPath):
    """The path so far and the `destination` that are most probable together."""

    destination: Any


class ReciprocalChain(Frozen):
    """A chain of ``steps + 1`` states, with ``endpoints[i, n]`` the chance of going from i to n.

    Between its ends it moves as the Markov chain `transition` does, given those ends. `transition`
    and `emission` are as in `HMM`, and `endpoints` may be sparse. A `y` that is shorter than the
    chain is its beginning. See docs/reciprocal.md.
    """

    transition: Any
    endpoints: Any
    steps: int
    emission: Emission | None
    states: int
    destinations: Array  # the states in which it can end
    sensor: Emission
    chain: chain.Chain
    _log_starts: list[tuple[Array, Array]]  # for each destination, its origins and their weights
    _kept: dict[int, Array]

    def __init__(
        self, transition: Any, endpoints: Any, steps: int, emission: Emission | None = None
    ) -> None:
        from scipy.sparse import csr_array

        transition, states, horizon = chain.read_transition(transition, 1)
        steps = checks.count("steps", steps)
        if horizon not in (None, steps + 1):
            raise InputError(f"transition has {len(transition)} matrices, but steps is {steps}")
        if not laws.is_sparse(endpoints):
            endpoints = checks.shaped("endpoints", endpoints, (states, states))
            endpoints = laws.table("endpoints", endpoints, 2)
        elif endpoints.shape == (states, states):
            endpoints = laws.sparse_table("endpoints", endpoints, joint=True)
        else:
            raise InputError(f"endpoints has shape {endpoints.shape}, for {states} states")
        self._set(transition=transition, endpoints=endpoints, steps=steps, emission=emission)
        self._set(states=states, sensor=or_log_likelihoods(emission, states), _kept={})
        self._set(chain=chain.build(np.ones(states), transition), _log_starts=[])
        ends = csr_array(endpoints).tocsc()
        self._set(destinations=frozen(np.flatnonzero(np.diff(ends.indptr)), np.int64))
        for n in self.destinations:
            own = slice(ends.indptr[n], ends.indptr[n + 1])
            origins, reach = ends.indices[own], self._reach(n)[0]
            for origin in origins[reach[origins] == -np.inf][:1]:
                raise InputError(
                    f"endpoints[{origin}, {n}] is positive, but no path leads from state {origin} "
                    f"to state {n} in exactly {steps} steps"
                )
            self._log_starts.append((origins, np.log(ends.data[own]) - reach[origins]))

    @classmethod
    def between(
        cls, transition: Any, start: Any, end: Any, steps: int, emission: Emission | None = None
    ) -> Self:
        """With independent ends, whose laws are the vectors `start` and `end`."""
        from scipy.sparse import csr_array

        shape = (chain.read_transition(transition, 1)[1],)
        first, last = (
            csr_array(laws.table(name, checks.shaped(name, law, shape))[None])
            for name, law in (("start", start), ("end", end))
        )
        return cls(transition, first.T @ last, steps, emission)

    def filter(self, y: Any) -> Heading:
        """Each state, and the destination, given the observations up to it."""
        rows, logs = self._read(y)
        steps, joint = rows.steps(), np.full(logs.shape, -np.inf)
        blend = _Blend(*logs.shape)
        for n, given in self._each(rows, logs, ends=False):
            weights = passes.log_weights(self.chain, given) + self._reach(n)[steps]
            top = weights.max(1).clip(np.finfo(float).min)
            weights = np.exp(weights - top[:, None])
            joint[:, n] = top + laws.log(weights.sum(1))
            blend.add(top, weights)
        ends, totals = _normalised(joint)
        out = passes.outcome(rows, ends)
        for row in np.flatnonzero(totals == -np.inf)[:1]:
            out.impossible[rows.owners()[row]] = steps[row]
        out.possible(rows)
        likelihood = rows.per_series(totals[rows.lasts])
        return Heading(rows.per_row(blend.law()), likelihood, rows.per_row(ends), rows=rows)

    def smooth(self, y: Any) -> Heading:
        """Each state, and the destination, given all the observations."""
        rows, logs = self._read(y)
        law, ends, totals = self._smooth(rows, logs, y)
        ends = ends[0] if rows.form == "single" else ends
        return Heading(rows.per_row(law), rows.per_series(totals), ends, rows=rows)

    def log_likelihood(self, y: Any) -> Any:
        """The log density of the observed values: a float, or one for each series of a batch."""
        rows, logs = self._read(y)
        return rows.per_series(self._ends(rows, logs)[1])

    def most_likely(self, y: Any) -> BestTrip:
        """The most probable path through the steps of `y`, and destination with it."""
        rows, logs = self._read(y)
        best, ends = np.full(len(rows), -np.inf), np.zeros(len(rows), np.int64)
        path = np.zeros(rows.total, np.int64)
        for n, given in self._each(rows, logs):
            out = passes.decode(self.chain, given)
            better = out.log_likelihood > best
            best[better], ends[better] = out.log_likelihood[better], n
            np.copyto(path, out.values, where=np.repeat(better, rows.lengths))
        self._require(best, y)
        end = int(ends[0]) if rows.form == "single" else ends
        return BestTrip(rows.per_row(path), rows.per_series(best), end, rows=rows)

    def forecast(self, y: Any, steps: int = 1) -> Forecast:
        """The laws of the next `steps` states and observations."""
        rows, logs = self._read(y, steps := checks.count("steps", steps))
        whole = rows.resized(rows.lengths + steps)
        past = whole.steps() < np.repeat(rows.lengths, whole.lengths)
        padded = np.zeros((whole.total, self.states))
        padded[past] = logs
        ahead = self._smooth(whole, padded, y)[0][~past]
        future, nothing = rows.continued(rows.lengths, whole.lengths), np.zeros((len(rows), 0, 0))
        outlook = Outlook(ahead, future, ahead[:1], nothing, lambda weights, _: weights)
        observations = None if self.sensor.memory else self.sensor.law(outlook)
        return Forecast(
            Probabilities(future.per_row(ahead), rows=future), observations, rows=future
        )

    def simulate(self, *, rng: Any = None, series: int | None = None) -> Simulation:
        """Draw the whole chain and its observations; or, with `series`, that many such paths."""
        rows, generator = verbs.blank_rows(self.steps + 1, series), checks.generator(rng)
        one = verbs.blank_rows(self.steps + 1, None)
        paths = self._draw(one, np.zeros((one.total, self.states)), None, len(rows), generator)
        return verbs.observe(self.sensor, paths.ravel(), rows, generator)

    def sample_posterior(self, y: Any, draws: int = 1, *, rng: Any = None) -> Any:
        """Paths (draws, T) through the steps of `y`, given it. For a batch, each series'."""
        rows, logs = self._read(y)
        draws, generator = checks.count("draws", draws), checks.generator(rng)
        return per_draw(rows, self._draw(rows, logs, y, draws, generator))

    @functools.cached_property
    def _backwards(self) -> Any:
        own = self.chain
        return chain.Chain(own.initial, own.targets, own.sources, own.values[::-1], own.shown)

    def _reach(self, destination: int) -> Array:
        """Entry (k, j) is the log probability that the Markov chain at j in step k ends there."""
        if destination in self._kept:
            return self._kept[destination]
        logs = passes.allocate(self.steps + 1, self.states)
        logs[0], logs[1:], logs[0, destination] = -np.inf, 0.0, 0.0
        given = data.Data(LogLikelihoods(self.states), logs, verbs.blank_rows(len(logs), None))
        reach = passes.log_weights(self._backwards, given)[::-1]
        if (len(self._kept) + 1) * reach.size <= _MOST_KEPT:
            self._kept[destination] = reach
        return reach

    def _read(self, y: Any, ahead: int = 0) -> tuple[Rows, Array]:
        given = data.read(self.sensor, y)
        if (longest := given.rows.lengths.max() + ahead) > self.steps + 1:
            subject = "y and the forecast have" if ahead else "y has"
            raise InputError(f"{subject} {longest} rows, but the chain has {self.steps + 1} states")
        logs = passes.allocate(given.rows.total, self.states)
        self.sensor.fill_logs(given.seen(0, len(logs)), logs)
        return given.rows, logs

    def _each(self, rows: Rows, logs: Array, ends: bool = True) -> Iterator[tuple[int, data.Data]]:
        """For each destination, evidence under which the Markov chain is this one, ending there."""
        for n, (origins, weights) in zip(self.destinations.tolist(), self._log_starts, strict=True):
            own, start = logs.copy(), np.full(self.states, -np.inf)
            start[origins] = weights
            own[rows.starts[:-1]] += start
            if ends:
                own[rows.lasts] += self._reach(n)[rows.lengths - 1]
            yield n, data.Data(LogLikelihoods(self.states), own, rows, checked=True)

    def _ends(self, rows: Rows, logs: Array) -> tuple[Array, Array]:
        joint = np.full((len(rows), self.states), -np.inf)
        for n, given in self._each(rows, logs):
            joint[:, n] = passes.weigh(self.chain, given, keep=False).log_likelihood
        return _normalised(joint)

    def _require(self, totals: Array, y: Any) -> None:
        if totals.min() == -np.inf:
            self.filter(y)  # which raises, and names the step

    def _smooth(self, rows: Rows, logs: Array, y: Any) -> tuple[Array, Array, Array]:
        joint, blend = np.full((len(rows), self.states), -np.inf), _Blend(*logs.shape)
        for n, given in self._each(rows, logs):
            out = passes.weigh(self.chain, given)
            joint[:, n] = out.log_likelihood
            scale = np.repeat(out.log_likelihood, rows.lengths)
            out.values[scale == -np.inf] = 1.0
            passes.smooth_weights(self.chain, out.values, rows.starts)
            out.values[scale == -np.inf] = 0.0
            blend.add(scale, out.values)
        ends, totals = _normalised(joint)
        self._require(totals, y)
        return blend.law(), ends, totals

    def _draw(self, rows: Rows, logs: Array, y: Any, draws: int, rng: Any) -> Array:
        ends, totals = self._ends(rows, logs)
        self._require(totals, y)
        paths = passes.allocate(draws, rows.total, np.int64)
        chosen = np.array([rng.choice(self.states, draws, p=law) for law in ends])
        for n, given in self._each(rows, logs):
            if (chosen == n).any():
                tape = passes.weigh(self.chain, given).values
                for s in np.flatnonzero((chosen == n).any(1)):
                    starts, own = frozen([0, rows.lengths[s]], np.int64), chosen[s] == n
                    span = slice(rows.starts[s], rows.starts[s + 1])
                    paths[own, span] = passes.draw_back(
                        self.chain, tape[span], starts, own.sum(), rng
                    )
        return paths

    def __repr__(self) -> str:
        ends = len(self.destinations)
        return f"<ReciprocalChain of {self.steps} steps, {self.states} states, {ends} destinations>"


class _Blend:
    """A sum of tables whose rows each come with a log scale."""

    def __init__(self, rows: int, states: int) -> None:
        self._scale, self._sum = np.full(rows, np.finfo(float).min), np.zeros((rows, states))

    def add(self, scale: Array, table: Array) -> None:
        top = np.maximum(self._scale, scale)
        self._sum *= np.exp(self._scale - top)[:, None]
        self._sum += np.exp(scale - top)[:, None] * table
        self._scale = top

    def law(self) -> Array:
        return np.asarray(self._sum / self._sum.sum(1, keepdims=True))


def _normalised(logs: Array) -> tuple[Array, Array]:
    """Each row as probabilities, or zeros if it has no weight; and the logarithm of its total."""
    top = logs.max(1, keepdims=True).clip(np.finfo(float).min)
    weights = np.exp(logs - top)
    sums = weights.sum(1, keepdims=True)
    return weights / np.maximum(sums, 1.0), (top + laws.log(sums))[:, 0]
