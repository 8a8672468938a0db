"""Fill long gaps along learned routes."""

import numpy as np

from bourn.core.arrays import Array
from bourn.routes.atlas import NODES
from bourn.routes.kernels.compare import span_gaps
from bourn.routes.posterior import Position, softmax
from bourn.tracks import space
from bourn.tracks.cleaning.estimates import Estimates
from bourn.tracks.cleaning.fixes import Fixes
from bourn.tracks.traffic import Traffic

_LONG = 0.08  # typical durations
_OFF = 0.1  # of a gap's length: how far a route may pass from its two ends together
_DOUBT = 0.025  # of the way along a route between a gap's ends
_ROUTES = 16  # that are weighed for a gap
_NUDGE = 1 / 128  # of a gap, for its velocity


def fill(model: Traffic, fixes: Fixes, near: Array, seconds: Array, plain: Estimates) -> int:
    """Amend the `plain` estimates in the long gaps that some route explains, where it is the surer.

    `near` and `seconds` are those of the estimates. Returns how many the routes prevail in.
    """
    length, duration, *_ = model.rules
    sound, owners = np.flatnonzero(~plain.wild), fixes.rows.owners()
    place = np.searchsorted(sound, near, side="right")
    before, after = sound[(place - 1).clip(0)], sound[place.clip(max=len(sound) - 1)]
    span = fixes.seconds[after] - fixes.seconds[before]
    inside = (owners[before] == owners[near]) & (owners[after] == owners[near])
    inside &= (span > _LONG * duration) & (seconds > fixes.seconds[before])
    rows = np.flatnonzero(inside & (seconds < fixes.seconds[after]))
    _, first, gap = np.unique(before[rows], return_index=True, return_inverse=True)
    edges = fixes.points[np.c_[before, after][rows[first]].ravel()]
    ends = model.metres(edges).reshape(-1, 2, 3) / length
    routes, progress, weights = _weigh(model, ends, span[rows[first]] / duration)
    rows, gap = rows[weights[gap, 0] > 0], gap[weights[gap, 0] > 0]
    share, out = (
        (seconds[rows] - fixes.seconds[before[rows]]) / span[rows],
        np.empty((len(rows), 7)),
    )
    for part in np.array_split(np.arange(len(rows)), len(rows) // 4096 + 1):
        own = model, routes[gap[part]], progress[gap[part]], weights[gap[part]], ends[gap[part]]
        here, soon = _position(*own, share[part]), _position(*own, share[part] + _NUDGE)
        out[part] = np.c_[here.centre, soon.centre, here.radius(0.9)]
    course, stride = space.bearings(
        model.restore(out[:, :3]), model.restore(out[:, 3:6]), model.geographic
    )
    free = model.metres(plain.points[rows]) / length
    # A smoother that has seen no corners is too sure of itself, and the routes show by how much.
    doubt = np.hypot(plain.radius[rows] / length, space.apart(free, out[:, :3]))
    trust = 1 / (1 + (out[:, 6] / doubt) ** 6)
    routed = trust > 0.5
    plain.points[rows] = model.restore(free + trust[:, None] * (out[:, :3] - free))
    plain.radius[rows] += trust * (out[:, 6] * length - plain.radius[rows])
    plain.speed[rows[routed]] = (stride / (_NUDGE * span[rows]))[routed]
    plain.course[rows[routed]] = course[routed]
    return int(routed.sum())


def _weigh(model: Traffic, ends: Array, spans: Array) -> tuple[Array, Array, Array]:
    """Each gap's best routes, their progress at its ends, and their weights: 0 if none fits."""
    known, count = model.atlas.routes, min(_ROUTES, len(model.atlas.routes.nodes))
    routes, progress = np.zeros((len(ends), count), int), np.zeros((len(ends), count, 2))
    weights = np.zeros((len(ends), count))
    for part in np.array_split(np.arange(len(ends)), len(ends) // 256 + 1):
        found = np.empty((len(part), len(known.nodes), 4))
        span_gaps(known.nodes, ends[part], found)
        took = (found[..., 2] - found[..., 0]) / (NODES - 1) * known.durations
        off, pace = found[..., 1] + found[..., 3], abs(np.log(took.clip(1e-9) / spans[part, None]))
        across = space.apart(ends[part, 0], ends[part, 1])[:, None]
        fits = (off < across * _OFF + 4 * known.noise) & (pace < np.log(2))
        score = np.where(fits, -3 * np.log(off + 2 * known.noise) - 4 * pace, -1e9)
        routes[part] = best = np.argsort(-score, axis=1)[:, :count]
        progress[part] = np.take_along_axis(found[..., ::2], best[..., None], axis=1)
        weights[part] = softmax(np.take_along_axis(score, best, axis=1)) * fits.any(axis=1)[:, None]
    return routes, progress, weights


def _position(
    model: Traffic, routes: Array, progress: Array, weights: Array, ends: Array, share: Array
) -> Position:
    """Each route at that share of the gap, bent so as to meet both of its ends."""
    known, share = model.atlas.routes, share[:, None]

    def along(at: Array) -> Array:
        i = at.astype(int).clip(0, NODES - 2)
        lower, upper = known.nodes[routes, i], known.nodes[routes, i + 1]
        return np.asarray(lower + (at - i)[..., None] * (upper - lower))

    first, last = progress[..., 0], progress[..., 1]
    offsets = ends[:, :1] - along(first), ends[:, 1:] - along(last)
    mean = (
        along(first + share * (last - first))
        + offsets[0]
        + share[..., None] * (offsets[1] - offsets[0])
    )
    covered = (last - first).clip(0) / (NODES - 1) * known.durations[routes]
    doubt = _DOUBT * covered + sum(np.linalg.norm(offset, axis=2) for offset in offsets) / 2
    spread = known.noise + doubt * np.sqrt((share * (1 - share)).clip(0))
    return Position(weights, np.moveaxis(mean, 2, 0), spread)
