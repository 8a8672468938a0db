"""The verbs of a sequence that has an end, and carries where it is going as part of its state."""

import dataclasses
from typing import Any, Self, TypeVar

import numpy as np

from bourn.core import checks, labels
from bourn.core.arrays import Array
from bourn.core.clock import stamps
from bourn.core.diagnostics import Diagnostics
from bourn.core.errors import InputError
from bourn.core.fits import Fit
from bourn.core.frozen import Frozen
from bourn.core.gaussian import Gaussian
from bourn.core.results import Estimate, Forecast, Moments, Path, Simulation
from bourn.core.series import Rows, observations, unobserved
from bourn.gaussian import fitting, verbs
from bourn.gaussian.kernels.tails import Tails
from bourn.gaussian.matrices import Matrices
from bourn.gaussian.problem import Problem, pose
from bourn.gaussian.stream import Stream

M = TypeVar("M", bound=Moments)


class Journey(Frozen):
    """The states x[0], ..., x[N]. A `y` with fewer than N + 1 rows is their beginning."""

    steps: int  # N
    size: int  # of a state
    # The Markov sequence of each state followed by what it carries. This is not for users.
    matrices: Matrices
    tails: Tails
    unused = ("model.initial",)  # arguments that play no part
    _rows: Rows | None  # for the times of the states, if the model has them

    def _carry(
        self, markov: Matrices, stacks: Any, start: Gaussian, tails: Tails, rows: Any
    ) -> None:
        """For constructors. `markov` gives the sensor, and `stacks` the steps: T, offset and Q."""
        T, offset, Q = stacks
        n, extra = markov.n, len(start.mean) - markov.n
        matrices = markov.replace(
            transition=T,
            transition_offset=offset,
            transition_cov=Q,
            control=np.empty((1, n + extra, 0)),
            observation=np.concatenate(
                [H := markov.observation, np.zeros((*H.shape[:2], extra))], 2
            ),
            initial_mean=start.mean,
            initial_cov=start.cov,
            horizon=len(T) + 1,
        )
        for stack in stacks:
            stack.flags.writeable = False
        timed = rows if rows is not None and rows.timed else None
        self._set(steps=len(T), size=n, matrices=matrices, tails=tails, _rows=timed)

    def filter(self, y: Any, *, observation_cov: Any = None) -> Estimate:
        """Each state of `y`'s steps, given the observations up to it."""
        return self._states(verbs.filter(self._pose(y, observation_cov), self.tails))

    def smooth(self, y: Any, *, observation_cov: Any = None) -> Estimate:
        """All N + 1 states, given all the observations."""
        return self._smooth(self.to_the_end(self._pose(y, observation_cov)))

    def _smooth(self, problem: Problem) -> Estimate:
        return self._states(verbs.smooth(problem, self.tails))

    def prior(self) -> Moments:
        """All N + 1 states, before any observation."""
        found = self.smooth(unobserved(self.steps + 1, self.matrices.m))
        return Moments(found.mean, found.cov, rows=found.rows)

    def most_likely(self, y: Any, *, observation_cov: Any = None) -> Path:
        """The most probable path of all N + 1 states."""
        return verbs.most_likely(self.smooth(y, observation_cov=observation_cov))

    def log_likelihood(self, y: Any, *, observation_cov: Any = None) -> Any:
        """The log density of the observed values: a float, or one for each series of a batch."""
        return verbs.log_likelihood(self._pose(y, observation_cov), self.tails)

    def forecast(self, y: Any, steps: int = 1, *, observation_cov: Any = None) -> Forecast:
        """The laws of the next `steps` states and observations, which must not pass x[N]."""
        problem = self._pose(y, observation_cov, ahead=checks.count("steps", steps))
        at, asked = problem.next_steps(steps)
        asked = self._timed(asked, at, problem.rows)
        found = verbs.forecast(*verbs.extend(problem, self.tails, at, asked), asked)
        return dataclasses.replace(found, states=self._states(found.states))

    def simulate(
        self, steps: int | None = None, *, rng: Any = None, series: int | None = None
    ) -> Simulation:
        """Draw all N + 1 states, or the first `steps`; or, with `series`, that many such paths."""
        blank = unobserved(self.steps + 1 if steps is None else steps, self.matrices.m, series)
        drawn = verbs.simulate(self._pose(blank), self.tails, rng)
        return dataclasses.replace(drawn, states=drawn.states[..., : self.size].copy())

    def sample_posterior(
        self, y: Any, draws: int = 1, *, rng: Any = None, observation_cov: Any = None
    ) -> Any:
        """Whole paths (draws, N + 1, n) given the observations. For a batch, each series'."""
        problem = self.to_the_end(self._pose(y, observation_cov))
        return verbs.sample_posterior(problem, self.tails, draws, rng, size=self.size)

    def diagnose(self, y: Any, *, observation_cov: Any = None) -> Diagnostics:
        """The filter's standardised innovations, and tests of the model on them."""
        return verbs.diagnose(self._pose(y, observation_cov), self.tails)

    def fit(
        self,
        y: Any,
        free: fitting.Free = None,
        *,
        max_iterations: int = 1000,
        observation_cov: Any = None,
    ) -> Fit[Self]:
        """Find the most likely values of the `free` arguments. See docs/fitting.md."""
        return fitting.fit(self, self._pose(y, observation_cov), free, "ml", max_iterations)

    def stream(self, lag: int = 0) -> Stream:
        """A live filter, which also smooths the `lag` steps before the latest."""
        return Stream(self, lag, self.matrices, self)

    def _pose(self, y: Any, observation_cov: Any = None, *, ahead: int = 0) -> Problem:
        flat, rows = observations(y, self.matrices.m)
        return self.aligned(pose(self.matrices, flat, rows, None, None, observation_cov), ahead)

    def aligned(self, problem: Problem, ahead: int = 0) -> Problem:
        """With each row at its state. This and `to_the_end` are not for users."""
        if self._rows is not None:
            problem = self._on_own_times(problem, stamps("times", self._rows.labels))
        if (longest := problem.rows.lengths.max() + ahead) > self.steps + 1:
            raise InputError(
                f"that makes {longest} states, but the model has only {self.steps + 1}"
            )
        return problem

    def _on_own_times(self, problem: Problem, times: Array) -> Problem:
        """Rows that have a time index go to the states at those times, with gaps between."""
        rows, steps = problem.rows, problem.rows.steps()
        if labels.are_times(rows.labels):
            given = stamps("the index of y", rows.labels)
            if (given.dtype.kind == "M") != (times.dtype.kind == "M"):
                raise InputError(
                    "the index of y and the model's times must both be dates, or neither"
                )
            if rows.lengths.max() > len(times) or (times[steps] != given).any():
                steps = np.searchsorted(times, given).clip(max=self.steps)
                wrong = (times[steps] != given) | (
                    (np.diff(steps, prepend=0) <= 0) & (rows.steps() > 0)
                )
                if wrong.any():
                    where = rows.where(int(wrong.argmax()))
                    raise InputError(
                        f"the time of y at {where} is not a later one of the model's times"
                    )
        whole = rows.resized(steps[rows.lasts] + 1)
        if whole.total > rows.total:
            source = np.full(whole.total, -1)
            source[whole.starts[rows.owners()] + steps] = np.arange(rows.total)
            cov, sensors = problem.observation_cov, problem.sensors
            problem = problem.replace(
                y=np.where(source[:, None] < 0, np.nan, problem.y[source]),
                observation_cov=None if cov is None else cov[source],
                sensors=None if sensors is None else sensors[np.maximum.accumulate(source)],
            )
        return problem.replace(rows=self._timed(whole, whole.steps().clip(max=self.steps), rows))

    def _timed(self, rows: Rows, steps: Any, like: Rows) -> Rows:
        if self._rows is None:
            return rows
        own = self._rows.labels[steps]
        if labels.library(like.labels) in ("", labels.library(own)):
            return dataclasses.replace(rows, labels=own, timed=True)
        return rows.labelled(None, stamps("times", own), like.labels)

    def to_the_end(self, problem: Problem) -> Problem:
        rows = problem.rows
        if (rows.lengths > self.steps).all():
            return problem
        missing = rows.resized(self.steps + 1 - rows.lengths)
        whole = rows.continued(np.zeros(len(rows), int), np.full(len(rows), self.steps + 1))
        longer = problem.with_rows(np.full(missing.total, self.steps), missing)[0]
        return longer.replace(rows=self._timed(whole, whole.steps(), rows))

    def _states(self, found: M) -> M:
        """Leave out what was carried along."""
        rows, n = found.rows, self.size
        mean, cov = rows.flat(found.mean)[:, :n].copy(), rows.flat(found.cov)[:, :n, :n].copy()
        return dataclasses.replace(found, mean=rows.per_row(mean), cov=rows.per_row(cov))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.size} states, {self.steps} steps>"
