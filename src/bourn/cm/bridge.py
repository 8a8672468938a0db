"""A model with several possible destinations and arrival times."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from bourn.cm import mixture
from bourn.cm.destination import carry, read_selector
from bourn.cm.scoring import Meaning
from bourn.cm.tracking import BridgeStream
from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.cards import choose
from bourn.core.clock import stamps
from bourn.core.errors import InputError
from bourn.core.fits import Fit
from bourn.core.frozen import Frozen
from bourn.core.gaussian import Gaussian
from bourn.core.results import Forecast, Moments, Path, Simulation
from bourn.core.series import Rows, observations, unobserved, unobserved_at
from bourn.gaussian import fitting, passes, robust, verbs
from bourn.gaussian.base import LinearModel
from bourn.gaussian.matrices import Matrices, interleaves
from bourn.gaussian.problem import Problem, pose


@dataclass(frozen=True, eq=False)
class BridgeEstimate(Moments):
    """The states' moments under the mixture, and the probabilities of its components.

    `filter` gives the probabilities at each step, and `smooth` gives them once, for all the data.
    """

    log_likelihood: Any
    destination_probability: Any  # ([steps,] destinations)
    arrival_probability: Any  # ([steps,] arrivals)
    joint_probability: Any  # ([steps,] destinations, arrivals)


@dataclass(frozen=True, eq=False)
class BridgePath(Path):
    """A path, the number of its `destination`, and its `arrival` time."""

    destination: Any
    arrival: Any


@dataclass(frozen=True, eq=False)
class BridgeSimulation(BridgePath, Simulation):
    pass


class Bridge(Frozen):
    """`model`, made to end at one of `destinations` at one of the times `arrivals`.

    One pass of the model's own filter serves all the candidates. Every answer is conditional on
    the trip not having ended before the time that it is about.

    A destination is a law on the whole state, on what the model observes (such as the position),
    or on `selector` times the state. `prior` weighs the destinations, or has the shape
    (destinations, arrivals); weigh an uneven grid of arrivals by its cells' widths.
    docs/destinations.md explains the three values of `meaning`.
    """

    model: LinearModel
    destinations: tuple[Gaussian, ...]
    arrivals: Array
    meaning: Meaning
    prior: Array
    selector: Array

    def __init__(
        self,
        model: LinearModel,
        destinations: Sequence[Gaussian],
        arrivals: Any,
        meaning: Meaning = "marginal",
        *,
        prior: ArrayLike | None = None,
        selector: ArrayLike | None = None,
    ) -> None:
        if not isinstance(model, LinearModel) or model.control is not None:
            raise InputError("model must be a ContinuousLinear or LinearGaussian with no control")
        if meaning not in get_args(Meaning):
            raise InputError(f'meaning is {meaning!r}; it must be "marginal", "joint" or "pseudo"')
        if meaning == "joint" and not model.matrices.is_proper:
            raise InputError(
                'the joint meaning keeps the law of the start, so it cannot be "diffuse"'
            )
        places = tuple(destinations) if np.iterable(destinations) else (destinations,)
        if not places or not all(isinstance(place, Gaussian) for place in places):
            raise InputError("destinations must be a list of bourn.Gaussian(mean, cov)")
        if len({len(place.mean) for place in places}) > 1:
            raise InputError("destinations must all have the same number of components")
        times = _read_arrivals(model, arrivals)
        shape = len(places), len(times)
        weights = checks.numbers("prior", np.ones(shape) if prior is None else prior)
        if weights.shape == shape[:1]:
            weights = np.repeat(weights[:, None], len(times), axis=1)
        self._set(
            model=model,
            destinations=places,
            arrivals=times,
            meaning=meaning,
            prior=checks.probabilities("prior", weights, shape),
            selector=read_selector(model.matrices, len(places[0].mean), selector),
        )

    def filter(
        self, y: Any, times: Any = None, *, observation_cov: Any = None, device: Any = None
    ) -> BridgeEstimate:
        """Each state, the destination and the arrival time, given the observations so far."""
        problem, penalty = self._weigh(self._pose(y, times, observation_cov, device), online=True)
        rows = problem.rows
        found, free = self._posterior(problem, np.arange(rows.total))
        total = free + penalty + found.log_ratio[rows.lasts]
        return _estimate(rows, rows, found.mean, found.cov, total, rows.per_row, found.probability)

    def smooth(
        self,
        y: Any,
        times: Any = None,
        *,
        at: Any = None,
        observation_cov: Any = None,
        device: Any = None,
    ) -> BridgeEstimate:
        """The state at each step, or at the times `at`, given all the observations."""
        # The destinations' spread correlates the axes, so they cannot be separate channels.
        problem = self._pose(y, times, observation_cov, device).replace(most_channels=1)
        problem, penalty = self._weigh(problem, online=False)
        if at is None:
            asked, seen, inside = problem.rows, problem, np.arange(problem.rows.total)
            later = np.zeros(len(inside), bool)
        else:
            when, asked = problem.queries("at", at)
            problem.require_from(
                "at", when, asked, problem.rows.starts[:-1], "the first time stamp"
            )
            later = when > np.repeat(problem.moments[problem.rows.lasts], asked.lengths)
            seen, inside = problem.with_rows(when[~later], asked.where_true(~later))
        end, free = self._posterior(seen, seen.rows.lasts)
        n = self.selector.shape[1]
        mean, cov = np.empty((asked.total, n)), np.empty((asked.total, n, n))
        mean[~later], cov[~later] = (part[inside] for part in _smooth_from(seen, end.ending(), n))
        if later.any():
            ahead, _ = self._posterior(*problem.with_rows(when[later], asked.where_true(later)))
            mean[later], cov[later] = ahead.mean, ahead.cov
        rows, total = problem.rows, free + penalty + end.log_ratio

        def once(values: Array) -> Array:
            return values[0] if rows.form == "single" else values

        return _estimate(rows, asked, mean, cov, total, once, end.probability)

    def log_likelihood(
        self, y: Any, times: Any = None, *, observation_cov: Any = None, device: Any = None
    ) -> Any:
        """The log density of the observations, and of the trip lasting until the last of them."""
        problem, penalty = self._weigh(self._pose(y, times, observation_cov, device), online=False)
        end, free = self._posterior(problem, problem.rows.lasts)
        return problem.rows.per_series(free + penalty + end.log_ratio)

    def forecast(
        self,
        y: Any,
        times: Any = None,
        *,
        at: Any = None,
        steps: int | None = None,
        observation_cov: Any = None,
    ) -> Forecast:
        """The laws at the times `at`, or of the next `steps` in discrete time."""
        problem = self._pose(y, times, observation_cov)
        if problem.model.continuous == (at is None) or problem.model.continuous != (steps is None):
            raise InputError("give at= for a continuous-time model, and steps= for a discrete one")
        when, asked = problem.next_steps(steps) if at is None else problem.queries("at", at)
        problem, places = verbs.extend(problem, self.model.tails, when, asked)
        found, _ = self._posterior(problem, places)
        H, offset, R = self.model.matrices.sensor_at(problem.moments[places])
        mean = (H @ found.mean[..., None])[..., 0] + offset
        with np.errstate(invalid="ignore"):
            cov = H @ found.cov @ H.mT + R
        if np.isnan(cov).any():
            raise InputError("y does not yet identify the state; give more rows, or a proper start")
        return Forecast.of(asked, (found.mean, found.cov), (mean, cov))

    def most_likely(
        self, y: Any, times: Any = None, *, at: Any = None, observation_cov: Any = None
    ) -> BridgePath:
        """The most probable destination and arrival time, and the most probable path given them."""
        problem, places, asked = self._including(y, times, at, observation_cov)
        best = mixture.choose(self, problem, lambda weights: np.array([weights.argmax()]))
        S, n = best.S[:, 0], self.model.size
        flat = np.where(np.isinf(S).any(axis=1, keepdims=True), np.inf, 0.0)
        end = np.concatenate([best.mu, np.where(np.isinf(S), 0.0, S), flat], axis=1)
        mean, cov = (asked.per_row(part[places]) for part in _smooth_from(problem, end, n))
        states = verbs.most_likely(Moments(mean, cov, rows=asked)).states
        return BridgePath(states, *self._named(best, asked), rows=asked)

    def sample_posterior(
        self,
        y: Any,
        draws: int = 1,
        *,
        times: Any = None,
        at: Any = None,
        rng: Any = None,
        observation_cov: Any = None,
    ) -> Any:
        """Whole paths (draws, T, n) through `times`, or `at`, each to a destination of its own."""
        problem, places, asked = self._including(y, times, at, observation_cov)
        paths, _ = mixture.draw(self, problem, checks.count("draws", draws), checks.generator(rng))
        return asked.per_draw(np.ascontiguousarray(paths[:, places]))

    def simulate(
        self,
        steps: int | None = None,
        *,
        times: Any = None,
        rng: Any = None,
        series: int | None = None,
    ) -> BridgeSimulation:
        """Draw the first `steps`, or the `times`, of a trip that lasts at least that long."""
        model, generator = self.model.matrices, checks.generator(rng)
        if model.continuous == (times is None) or model.continuous != (steps is None):
            raise InputError(
                "give times= for a continuous-time model, and steps for a discrete one"
            )
        if self.model.transition_dof is not None:
            raise InputError("to be simulated a Bridge needs Gaussian process noise")
        blank = (
            unobserved(steps, model.m, series)
            if times is None
            else unobserved_at(times, model.m, series)
        )
        problem = self._pose(blank, times, None).replace(most_channels=1)
        blind = problem.replace(model=model.replace(observation=model.observation * 0.0))
        rows, noise = problem.rows, verbs.simulate(blind, self.model.tails, generator).observations
        (states,), choice = mixture.draw(self, problem, 1, generator)
        seen = (model.sensor_at(problem.moments)[0] @ states[..., None])[..., 0] + rows.flat(noise)
        destination, arrival = self._named(choice, rows)
        return BridgeSimulation(
            rows.per_row(states.copy()), rows.per_row(seen), destination, arrival, rows=rows
        )

    def fit(
        self,
        y: Any,
        times: Any = None,
        *,
        free: fitting.Free = None,
        max_iterations: int = 1000,
        observation_cov: Any = None,
    ) -> Fit[Self]:
        """Find the most likely values of the `free` arguments. See docs/fitting.md."""

        def score(bridge: Self) -> float:
            return float(np.sum(bridge.log_likelihood(y, times, observation_cov=observation_cov)))

        problem = self._pose(y, times, observation_cov)
        return fitting.fit_by_differences(self, problem, score, free, max_iterations)

    def stream(self, lag: int = 0) -> BridgeStream:
        """A live filter, which also smooths the `lag` steps before the latest."""
        return BridgeStream(self, lag)

    def __repr__(self) -> str:
        return "<Bridge: {} destinations, {} arrivals>".format(*self.prior.shape)

    @functools.cached_property
    def _free(self) -> Matrices:
        """What is filtered. Under the joint meaning it carries a copy of the first state."""
        model = self.model.matrices
        if self.meaning != "joint":
            return model
        mean, cov = np.tile(model.initial_mean, 2), np.tile(model.initial_cov, (2, 2))
        return carry(model, model.n).replace(initial_mean=mean, initial_cov=cov)

    def _pose(self, y: Any, times: Any, observation_cov: Any, device: Any = None) -> Problem:
        model = self._free
        if times is not None and not model.continuous:
            raise InputError("a LinearGaussian counts steps, and takes no times")
        c, laws = model.channels, [self.selector, *(place.cov for place in self.destinations)]
        shared = len(self.selector) % c == 0 and all(interleaves(law, c) for law in laws)
        problem = pose(model, *observations(y, model.m), times, None, observation_cov)
        return problem.replace(most_channels=c if shared else 1, card=choose(device))

    def _including(
        self, y: Any, times: Any, at: Any, observation_cov: Any
    ) -> tuple[Problem, Array | slice, Rows]:
        problem = self._pose(y, times, observation_cov).replace(most_channels=1)
        return verbs.including(verbs.as_gaussian(problem, self.model.tails), at)

    def _named(self, choice: mixture.Choice, rows: Rows) -> tuple[Any, Any]:
        which = 0 if rows.form == "single" else slice(None)
        return choice.destination[which, 0][()], self.arrivals[choice.arrival[which, 0]]

    def _weigh(self, problem: Problem, *, online: bool) -> tuple[Problem, Array | float]:
        tails = self.model.tails
        if tails == robust.GAUSSIAN:
            return problem, 0.0
        found = robust.weigh_forwards(problem, tails) if online else robust.weigh(problem, tails)[0]
        return found.problem, found.penalty

    def _posterior(self, problem: Problem, rows: Array) -> tuple[mixture.Posterior, Array]:
        """The posterior at `rows`, and the free model's log-likelihood of each series."""
        queries, free = mixture.ask(problem, rows)
        return mixture.posterior(self, problem, queries), free


def _read_arrivals(model: LinearModel, arrivals: Any) -> Array:
    times = np.array(stamps("arrivals", arrivals), ndmin=1)
    if times.ndim != 1 or not times.size or not np.isfinite(times).all():
        raise InputError("arrivals must be a list of one or more finite times")
    if not model.matrices.continuous:
        last = (model.matrices.horizon or np.inf) - 1
        if times.dtype.kind == "M" or ((times % 1 != 0) | (times < 0) | (times > last)).any():
            raise InputError(f"in discrete time, arrivals must be whole steps from 0 to {last}")
    times.flags.writeable = False
    return times


def _smooth_from(problem: Problem, end: Array, n: int) -> tuple[Array, Array]:
    out = passes.run_smoother(problem, end=end)
    return out.mean[:, :n, 0], out.cov[:, :n, :n]


def _estimate(
    rows: Rows, asked: Rows, mean: Array, cov: Array, total: Array, shape: Any, joint: Array
) -> BridgeEstimate:
    return BridgeEstimate(
        asked.per_row(mean),
        asked.per_row(cov),
        rows.per_series(total),
        shape(joint.sum(axis=-1)),
        shape(joint.sum(axis=-2)),
        shape(joint),
        rows=asked,
    )
