"""Sequences that pass through several uncertain points at known times."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bourn.cm import laws
from bourn.cm.destination import read_selector
from bourn.cm.induction import MOST_CARRIED, in_steps, pin
from bourn.cm.journey import Journey
from bourn.core.arrays import Array, frozen
from bourn.core.clock import stamps
from bourn.core.errors import InputError
from bourn.core.gaussian import Gaussian
from bourn.gaussian.base import LinearModel
from bourn.gaussian.matrices import Matrices


class Waypoints(Journey):
    """`model`, made to pass through a waypoint at each of the steps `at`, and to end at the last.

    `points` is the law of the first state and the waypoints: one `Gaussian` on them all, or a list
    with a law for each, where a `Conditional` depends on the point before. A waypoint is a whole
    state, what the model observes of one, or `selector` times one. A continuous-time model takes
    the `times` of all the states, and `at` lists some of those.

    The path anticipates all the waypoints; or, if `chained`, only the next. See docs/cm.md.
    """

    model: LinearModel
    points: laws.Law
    at: Array
    times: Any
    chained: bool
    selector: Array

    def __init__(
        self,
        model: LinearModel,
        points: laws.Law,
        at: Any,
        *,
        times: Any = None,
        chained: bool = False,
        selector: ArrayLike | None = None,
    ) -> None:
        when = np.array(stamps("at", at), ndmin=1)
        grid = None if times is None else np.array(stamps("times", times))
        due, law = _read_steps(when, grid), laws.read("points", points)
        markov, rows = in_steps(model, int(due[-1]) if times is None else None, times)
        D = read_selector(markov, _waypoint_size(law, markov.n, len(due)), selector)
        stacks: Any
        if chained and isinstance(law, Gaussian):
            raise InputError("chained waypoints need points as a list, with a law for each")
        if chained and not isinstance(law, Gaussian):
            stacks, start = _chained(markov, law, due, D), laws.joint("points", law[:2], markov.n)
        elif len(D) * len(due) > MOST_CARRIED:
            raise InputError(
                f"joint waypoints may have {MOST_CARRIED} components in all; use chained=True"
            )
        else:
            stacks = pin(markov, 0, due[-1], np.tile(D, (len(due), 1)), due.repeat(len(D)))[:3]
            start = laws.joint("points", law, markov.n)
        self._carry(markov, stacks, start, model.tails, rows)
        self._set(model=model, points=law, chained=bool(chained), selector=D)
        self._set(at=frozen(when, when.dtype), times=rows.labels)


def _read_steps(at: Array, times: Array | None) -> Array:
    if at.ndim != 1 or not at.size:
        raise InputError("at must list the step or time of each waypoint")
    if times is None:
        wrong = (
            np.full(len(at), True)
            if at.dtype.kind == "M"
            else ~np.isfinite(at) | (at != at.round())
        )
        steps, wanted = np.where(wrong, 0, at.astype(float)).astype(int), "a whole step"
    elif times.ndim != 1 or not times.size or (at.dtype.kind == "M") != (times.dtype.kind == "M"):
        raise InputError("times must list the times of the states, in the same form as at")
    else:
        steps, wanted = np.searchsorted(times, at, side="right") - 1, "one of times"
        wrong = times[steps] != at
    if (wrong := wrong | (np.diff(steps, prepend=0) <= 0)).any():
        i = int(wrong.argmax())
        raise InputError(f"at[{i}] is {at[i]}; it must be {wanted}, after the point before")
    if times is not None and steps[-1] != len(times) - 1:
        raise InputError("the sequence ends at the last waypoint, so times must end there too")
    return steps


def _waypoint_size(law: laws.Law, n: int, count: int) -> int:
    if isinstance(law, Gaussian):
        p, spare = divmod(len(law.mean) - n, count)
        fits = p > 0 and not spare
    else:
        p = len(law[1].cov)
        fits = [len(link.cov) for link in law] == [n] + [p] * count
    if not fits:
        raise InputError(
            f"points must cover the first state ({n} components) and then {count} waypoints of "
            "one size"
        )
    return p


def _chained(markov: Matrices, links: Any, due: Array, D: Array) -> tuple[Array, Array, Array]:
    """Each leg is a bridge to its waypoint, which is drawn in the leg's first step."""
    (p, n), steps = D.shape, int(due[-1])
    T, Q = np.zeros((2, steps, n + p, n + p))
    offset, T[:, n:, n:] = np.zeros((steps, n + p)), np.eye(p)
    for first, stop, link in zip([0, *due], due, links[1:], strict=False):
        leg = slice(first, stop)
        T[leg, :n], offset[leg, :n], Q[leg, :n, :n], _ = pin(
            markov, first, stop, D, np.full(p, stop)
        )
        if first > 0:
            (gain, shift), effect = laws.given(link, p), T[first, :, n:].copy()
            loads = effect @ laws.root(link.cov)
            T[first, :, n:] = effect @ gain
            offset[first] += effect @ shift
            Q[first] += loads @ loads.T
    return T, offset, Q
