"""The hidden Markov model."""

import functools
from typing import Any, Self, cast

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.cards import choose
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen
from bourn.core.series import Rows
from bourn.discrete import cards, chain, data, laws, passes, starts, training, verbs
from bourn.discrete.emissions.base import Emission
from bourn.discrete.emissions.given import or_log_likelihoods
from bourn.discrete.free import Free, Prior
from bourn.discrete.results import BestPath, Forecast, Posterior, Simulation, Training, per_draw
from bourn.discrete.stream import Stream


class HMM(Frozen):
    """A Markov chain of K states, seen through an emission that depends on the state.

    ``transition[i, j]`` is the probability of going from state i to state j. It may be a SciPy
    sparse matrix, or a stack of T - 1 matrices that vary in time. `initial` is the law of the first
    state before its observation, or "stationary". With no `emission`, the data are themselves the
    log-likelihood of each state, (T, K).

    With ``order=r`` the next state depends on the last r: `transition` has r + 1 axes, oldest
    first, and `initial` is the joint law of the first r states.

    docs/hmm.md gives the shapes that the verbs take and return.
    """

    initial: Array
    transition: Any
    emission: Emission | None
    order: int
    states: int
    horizon: int | None  # the length of a series, if the transition varies in time
    sensor: Emission  # the emission, or what stands in for none

    def __init__(
        self, initial: Any, transition: Any, emission: Emission | None = None, *, order: int = 1
    ) -> None:
        order = checks.count("order", order)
        transition, states, horizon = chain.read_transition(transition, order)
        shape = (states,) * order
        if isinstance(initial, str):
            if initial != "stationary" or horizon is not None:
                raise InputError(
                    'initial must be probabilities, or "stationary" if the transition is constant'
                )
            even = np.full(shape, states**-order)
            initial = chain.build(even, transition).stationary().reshape(shape)
        initial = laws.table("initial", checks.shaped("initial", initial, shape), order)
        self._set(initial=initial, transition=transition, emission=emission, order=order)
        self._set(states=states, horizon=horizon, sensor=or_log_likelihoods(emission, states))

    @classmethod
    def learn(
        cls,
        y: Any,
        states: int,
        emission: Any = "normal",
        *,
        components: int = 1,
        lags: int = 1,
        moves: Any = "all",
        order: int = 1,
        restarts: int | None = None,
        **options: Any,
    ) -> Training[Self]:
        """Fit a model to data from nothing but its number of states. See docs/hmm-fitting.md.

        `emission` names a family, or lists one for each column of `y`. `moves` is "all",
        "left-to-right", or a matrix of the moves that are allowed. `options` are those of `fit`.
        """
        initial, transition = starts.blank_chain(states, moves, order)
        sensor = starts.blank_emission(y, len(initial), emission, components, lags)
        blank = cls(initial, transition, sensor, order=order)
        return training.fit(blank, blank.read(y), restarts=restarts, blank=True, **options)

    @functools.cached_property
    def chain(self) -> chain.Chain:
        return chain.build(self.initial, self.transition)

    def stationary(self) -> Array:
        """The share of time spent in each state in the long run. An error if it is not unique."""
        if self.horizon is not None:
            raise InputError("a transition that varies in time has no stationary law")
        return self.chain.collapse(self.chain.stationary())

    def filter(self, y: Any, *, device: Any = None) -> Posterior:
        """Each state given the observations up to it."""
        if card := choose(device, y):
            return cast(Posterior, cards.run(card, self, "filter", y))
        given = self.read(y)
        return self._posterior(passes.filter(self.chain, given), given.rows)

    def smooth(self, y: Any, *, lag: int | None = None, device: Any = None) -> Posterior:
        """Each state given all the observations, or those up to `lag` steps after it."""
        if card := choose(device, y):
            if lag is not None:
                raise InputError("a lag needs the CPU; leave out device=")
            return cast(Posterior, cards.run(card, self, "smooth", y))
        given, lag = self.read(y), None if lag is None else checks.count("lag", lag, 0)
        return self._posterior(passes.smooth(self.chain, given, lag), given.rows)

    def log_likelihood(self, y: Any, *, device: Any = None) -> Any:
        """The log density of the observed values: a float, or one for each series of a batch."""
        if card := choose(device, y):
            return cards.run(card, self, "log_likelihood", y)
        given = self.read(y)
        return given.rows.per_series(passes.weigh(self.chain, given, keep=False).log_likelihood)

    def most_likely(self, y: Any, *, device: Any = None) -> BestPath:
        """The most probable path given all the observations."""
        if card := choose(device, y):
            return cast(BestPath, cards.run(card, self, "most_likely", y))
        given = self.read(y)
        rows, out = given.rows, passes.decode(self.chain, given).possible(given.rows)
        path = out.values if self.order == 1 else out.values % self.states
        return BestPath(rows.per_row(path), rows.per_series(out.log_likelihood), rows=rows)

    def forecast(self, y: Any, steps: int = 1) -> Forecast:
        """The laws of the next `steps` states and observations."""
        steps = checks.count("steps", steps)
        return verbs.forecast(self.chain, self.read(y, steps), steps)

    def simulate(self, steps: int, *, rng: Any = None, series: int | None = None) -> Simulation:
        """Draw `steps` states and their observations; or, with `series`, that many such paths."""
        rows, generator = verbs.blank_rows(steps, series), checks.generator(rng)
        self._require_horizon(rows, 0)
        path = passes.draw(self.chain, rows, generator) % self.states
        return verbs.observe(self.sensor, path, rows, generator)

    def sample_posterior(self, y: Any, draws: int = 1, *, rng: Any = None) -> Any:
        """Whole paths (draws, T) given all the observations. For a batch, each series'."""
        given, draws, generator = self.read(y), checks.count("draws", draws), checks.generator(rng)
        tape = passes.weigh(self.chain, given).possible(given.rows).values
        paths = passes.draw_back(self.chain, tape, given.rows.starts, draws, generator)
        return per_draw(given.rows, paths if self.order == 1 else paths % self.states)

    def fit(
        self,
        y: Any,
        free: Free = None,
        *,
        labels: Any = None,
        prior: Prior = None,
        restarts: int = 0,
        rng: Any = 0,
        max_iterations: int = 1000,
        tolerance: float = 1e-3,
    ) -> Training[Self]:
        """Baum and Welch's EM, from this model's values. See docs/hmm-fitting.md."""
        return training.fit(
            self,
            self.read(y),
            free=free,
            labels=labels,
            prior=prior,
            restarts=restarts,
            rng=rng,
            max_iterations=max_iterations,
            tolerance=tolerance,
        )

    def stream(self, lag: int = 0) -> Stream:
        """A live filter, which also smooths the `lag` steps before the latest."""
        return Stream(self, lag)

    def read(self, y: Any, ahead: int = 0) -> data.Data:
        given = data.read(self.sensor, y)
        self._require_horizon(given.rows, ahead)
        return given

    def _require_horizon(self, rows: Rows, ahead: int) -> None:
        if self.horizon is not None:
            longest = int(rows.lengths.max()) + ahead
            if longest > self.horizon or (longest < self.horizon and not ahead):
                subject = "y and the forecast have" if ahead else "the series has"
                raise InputError(
                    f"{subject} {longest} steps, but the transitions are for {self.horizon}; "
                    "T steps need T - 1 of them"
                )

    def _posterior(self, out: passes.Outcome, rows: Rows) -> Posterior:
        probability = rows.per_row(self.chain.collapse(out.values))
        return Posterior(probability, rows.per_series(out.log_likelihood), rows=rows)

    def __repr__(self) -> str:
        order = f" of order {self.order}" * (self.order > 1)
        return f"<HMM{order} with {self.states} states and emission {self.emission!r}>"
