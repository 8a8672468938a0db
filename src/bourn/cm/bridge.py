"""A model with several possible destinations and arrival times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from bourn.cm import scoring
from bourn.cm.destination import carry, read_selector
from bourn.cm.scoring import Goals, Meaning
from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.clock import stamps
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen
from bourn.core.gaussian import Gaussian
from bourn.core.results import Forecast, Moments
from bourn.core.series import Rows, observations
from bourn.gaussian import passes, robust, verbs
from bourn.gaussian.base import LinearModel
from bourn.gaussian.matrices import interleaves, spread_channels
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


class _Posterior(NamedTuple):
    """For some rows: the components' probabilities, the law of z and that of the state."""

    probability: Array
    log_ratio: Array
    mu: Array
    S: Array
    flat: Array
    mean: Array
    cov: Array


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

    def filter(self, y: Any, times: Any = None, *, observation_cov: Any = None) -> BridgeEstimate:
        """Each state, the destination and the arrival time, given the observations so far."""
        problem, penalty = self._weigh(self._pose(y, times, observation_cov), online=True)
        rows = problem.rows
        found, free = self._posterior(problem, np.arange(rows.total))
        total = free + penalty + found.log_ratio[rows.lasts]
        return _estimate(rows, rows, found.mean, found.cov, total, rows.per_row, found.probability)

    def smooth(
        self, y: Any, times: Any = None, *, at: Any = None, observation_cov: Any = None
    ) -> BridgeEstimate:
        """The state at each step, or at the times `at`, given all the observations."""
        # The destinations' spread correlates the axes, so they cannot be separate channels.
        problem = self._pose(y, times, observation_cov).replace(most_channels=1)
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
        mean[~later], cov[~later] = (part[inside] for part in _smooth_from(seen, end, n))
        if later.any():
            ahead, _ = self._posterior(*problem.with_rows(when[later], asked.where_true(later)))
            mean[later], cov[later] = ahead.mean, ahead.cov
        rows, total = problem.rows, free + penalty + end.log_ratio

        def once(values: Array) -> Array:
            return values[0] if rows.form == "single" else values

        return _estimate(rows, asked, mean, cov, total, once, end.probability)

    def log_likelihood(self, y: Any, times: Any = None, *, observation_cov: Any = None) -> Any:
        """The log density of the observations, and of the trip lasting until the last of them."""
        problem, penalty = self._weigh(self._pose(y, times, observation_cov), online=False)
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

    def _pose(self, y: Any, times: Any, observation_cov: Any) -> Problem:
        model = self.model.matrices
        if times is not None and not model.continuous:
            raise InputError("a LinearGaussian counts steps, and takes no times")
        if self.meaning == "joint":  # carry a copy of the first state
            model = carry(model, model.n)
            twice = np.tile(self.model.matrices.initial_cov, (2, 2))
            start = np.tile(self.model.matrices.initial_mean, 2)
            model = model.replace(initial_mean=start, initial_cov=twice)
        c, laws = model.channels, [self.selector, *(place.cov for place in self.destinations)]
        shared = len(self.selector) % c == 0 and all(interleaves(law, c) for law in laws)
        problem = pose(model, *observations(y, model.m), times, None, observation_cov)
        return problem.replace(most_channels=c if shared else 1)

    def _weigh(self, problem: Problem, *, online: bool) -> tuple[Problem, Array | float]:
        tails = self.model.tails
        if tails == robust.GAUSSIAN:
            return problem, 0.0
        found = robust.weigh_forwards(problem, tails) if online else robust.weigh(problem, tails)[0]
        return found.problem, found.penalty

    def _posterior(self, problem: Problem, rows: Array) -> tuple[_Posterior, Array]:
        """The posterior at `rows`, and the free model's log-likelihood of each series."""
        c, n = problem.channels, self.selector.shape[1]
        arrivals = problem.clock.read("arrivals", self.arrivals) if problem.clock else self.arrivals
        with np.errstate(divide="ignore"):
            goals = Goals(
                self.selector[::c, ::c],
                np.array([[place.mean.reshape(-1, c) for place in self.destinations]]),
                np.array([[place.cov[::c, ::c] for place in self.destinations]]),
                arrivals[None],
                np.log(self.prior.T)[None],
                self.meaning,
            )
        states, free = passes.factored(problem, rows)
        moments, parts = problem.moments, []
        now, began = moments[rows], moments[problem.rows.starts[problem.rows.owners()[rows]]]
        size = max(1, scoring.COMPONENTS // (self.prior.size * problem.sizes[0]))
        for part in (slice(k, k + size) for k in range(0, len(rows), size)):
            some = states.take(part)
            model = self.model.matrices.for_kernels(c)
            scores = scoring.score(*model, goals, some, now[part], began[part])
            probability, log_ratio = scoring.normalise(scores.log_weight)
            mu, S, flat = scoring.mixture(probability, scores)
            U = spread_channels(some.U, c)[..., :n]
            mean = some.mean.mT.reshape(len(U), -1)[:, :n] + (mu[:, None] @ U)[:, 0]
            cov = U.mT @ S @ U
            unknown = (flat[..., None] & (U != 0)).any(axis=1)
            cov = np.where(unknown[..., None] & np.eye(n, dtype=bool), np.inf, cov / 2 + cov.mT / 2)
            parts.append((probability.mT, log_ratio, mu, S, flat, mean, cov))
        found = _Posterior(*map(np.concatenate, zip(*parts, strict=True)))
        if not np.isfinite(found.log_ratio).all():
            k = int(np.isfinite(found.log_ratio).argmin())
            when = f"time {now[k]:g}" if problem.clock and not problem.clock.origin else None
            raise InputError(
                f"no destination can be reached from {when or problem.rows.where(rows[k])}: "
                + (
                    "add later arrivals"
                    if now[k] >= arrivals.max()
                    else "the model has no noise "
                    "that leads there, or the prior rules out the arrivals that are left"
                )
            )
        variances = np.einsum("kii->ki", found.cov)
        np.maximum(variances, 0.0, out=variances)  # rounding, where the value is zero
        return found, free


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


def _smooth_from(problem: Problem, end: _Posterior, n: int) -> tuple[Array, Array]:
    """Given the last state the past is the free model's, so one backward pass serves them all."""
    variances = np.where(end.flat, np.inf, 0.0)
    law = np.concatenate([end.mu[:, None], end.S, variances[:, None]], axis=1)
    out = passes.run_smoother(problem, end=law)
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
        batched=rows.form != "single",
    )
