"""Find the most probable noise of a family.

A call of the likelihood costs little more for many nodes than for one, and has no gradient. So
this is Newton's method on a stencil of differences, which `core.ascent` would visit one by one.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.curves.covariances import Covariances
from bourn.curves.points import Points
from bourn.curves.restricted import Design, Restricted

_PILOT = 512  # points on which a long record is first explored
_PROBE = 0.01  # the widest step of a stencil, in the coordinates


class Peak(NamedTuple):
    """Near it the height is ``height - (u - peak)' precision (u - peak) / 2``."""

    u: Array
    height: float
    precision: Array
    converged: bool


@functools.lru_cache(maxsize=64)
def scattered(count: int, dims: int) -> Array:
    """Evenly scattered points of the unit cube: multiples of Roberts's irrational step."""
    root = 2.0
    for _ in range(40):
        root = (1 + root) ** (1 / (dims + 1))
    return frozen((0.5 + np.outer(np.arange(1, count + 1), root ** -np.arange(1.0, dims + 1))) % 1)


def explore(objective: Restricted) -> Peak:
    """The highest peak that is reached from the best of many scattered starts."""
    family, d = objective.family, len(objective.family)
    if d == 0:
        return climb(objective, np.zeros(0))
    starts = family.spread(scattered(12 * d * (1 + (d > 2)), d))
    picks = scattered(len(starts), d + len(family.guesses))[:, d:]
    for (place, guesses, _), pick in zip(family.guesses, picks.T, strict=True):
        chosen = (pick * (len(guesses) + 1)).astype(int)  # the last choice is to keep the start
        starts[chosen < len(guesses), place] = guesses[chosen[chosen < len(guesses)]]
    if pilots := _pilots(objective):
        best = [starts[pilot(starts).height.argmax()] for pilot in pilots]
        starts = np.array([climb(pilots[0], best[0], 0.1).u, *best[1:]])
    heights = objective(starts).height
    if not np.isfinite(heights).any():
        objective.covariances.whitener(family.settings(starts[:1]))(objective.design.Q)  # says why
        raise InputError(f"no noise of the form {family.noise!r} has a likelihood for these data")
    peaks = [climb(objective, starts[k]) for k in np.argsort(-heights)[: 1 if d < 3 else 2]]
    for _, _, own in family.guesses if d > 2 else ():  # with the other parts now about right
        again = np.where(np.isin(np.arange(d), own), starts, max(peaks, key=_height).u)
        peaks += [climb(objective, again[k]) for k in np.argsort(-objective(again).height)[:2]]
    return max(peaks, key=_height)


def _height(peak: Peak) -> float:
    return peak.height


def _pilots(objective: Restricted) -> list[Restricted]:
    """Short records that show the fast noise and the slow: runs of points, and means of runs."""
    family, points, Q = objective.family, objective.family.points, objective.design.Q
    rows, columns = len(points), Q[:, : objective.n + 1]
    if (
        rows < 4 * _PILOT
        or objective.n > _PILOT / 8
        or len(family.noise.parts) > 1
        or family.guesses
    ):
        return []
    firsts = np.linspace(0, rows - _PILOT // 8, 8).astype(int)
    chosen = (firsts[:, None] + np.arange(_PILOT // 8)).ravel()
    samples = [(points.take(chosen), columns[chosen], 1)]
    if family.noise.parts[0].is_timed:
        size = rows // _PILOT

        def means(values: Array) -> Array:
            return np.asarray(
                np.full(size, 1 / size) @ values[: size * _PILOT].reshape(_PILOT, size, -1)
            )

        own = None if points.variances is None else means(points.variances)[:, 0] / size
        times = np.sort(means(points.times)[:, 0])
        samples.append((Points(times, slice(None), own, points.clock), means(columns), size))
    return [
        Restricted(
            family,
            Design.of(part * objective.design.R[-1, -1]),
            Covariances(family.noise, at),
            pooled,
        )
        for at, part, pooled in samples
    ]


@functools.cache
def _stencil(d: int) -> tuple[Array, Array]:
    """Its points, and the matrix that takes heights there to the gradient and the Hessian."""
    axes = np.eye(d)
    pairs = list(itertools.combinations(range(d), 2))
    half = np.reshape([*axes, *(axes[i] + axes[j] for i, j in pairs)], (d + len(pairs), d))
    points = np.concatenate([np.zeros((1, d)), half, -half])
    squares = (points[:, :, None] * points[:, None]).reshape(len(points), d * d)
    terms = np.column_stack([np.ones(len(points)), points, squares / 2])
    return frozen(points), frozen(np.linalg.pinv(terms, 1e-9)[1:])


def climb(objective: Restricted, u: Array, enough: float = 0.005, near: Peak | None = None) -> Peak:
    """Go uphill until less than `enough` is to be gained."""
    d = len(u)
    if d == 0:
        return Peak(u, float(objective(u[None]).height[0]), np.zeros((0, 0)), True)
    (points, fit), flattest = _stencil(d), 12 / objective.family.width.max() ** 2
    best = Peak(u, -np.inf, np.eye(d), False)
    probe, radius, step = _probes((near or best).precision), 2.0, np.zeros(d)
    for _ in range(60 + 10 * d):
        heights = objective(u + points * probe).height
        if not heights.min() > -np.inf or heights[0] < best.height:
            radius = float(abs(step).max()) / 4
            if radius < 1e-3 * probe.min():
                break
            step = step / 4
            u = best.u + step
            continue
        found = fit @ (heights - heights[0])
        slope, hessian = found[:d] / probe, found[d:].reshape(d, d) / probe / probe[:, None]
        used, probe = probe, _probes(hessian)
        if (probe < used / 8).any():  # the stencil straddled the peak
            continue
        bends, axes = np.linalg.eigh(-hessian)
        pull, bends = slope @ axes, np.maximum(abs(bends), flattest)
        best = Peak(u, float(heights[0]), axes * bends @ axes.T, False)
        gain = float(pull**2 @ (1 / bends)) / 2
        step = axes @ (pull / np.maximum(bends, abs(pull) / radius))
        if gain < enough:
            return Peak(u + step, best.height + gain, best.precision, True)
        u, radius = u + step, min(2 * radius, 2.0)
    return best


def _probes(hessian: Array) -> Array:
    return np.asarray(1 / np.sqrt(_PROBE**-2 + 4 * abs(hessian.diagonal())))
