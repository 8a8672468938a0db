"""The model that `fit` learns: the routes of the past, and how to weigh them."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import polars as pl

from bourn import saving
from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen
from bourn.core.jit import spread
from bourn.core.recipe import Recipe
from bourn.core.series import Rows
from bourn.gaussian import passes, robust
from bourn.gaussian.base import LinearModel
from bourn.gaussian.kernels.plan import kalman_layout
from bourn.gaussian.problem import Problem
from bourn.routes.atlas import NODES, Atlas, take
from bourn.routes.calibration import Calibration
from bourn.routes.kernels.compare import FEATURES, Routes
from bourn.routes.kernels.follow import MEMORY, Rules, Sketch, follow_series
from bourn.routes.network import OUTPUTS, Network
from bourn.routes.posterior import Posterior
from bourn.tracks import space
from bourn.tracks.movement import Movement
from bourn.tracks.reading import Tracks, coordinates

T = TypeVar("T")

_LEAST_NOISE = 0.002  # in typical trips
_ELSEWHERE = 100.0  # and so far from the history, x and y cannot be in its coordinates


class Traffic(Frozen):
    """Make one with `bourn.tracks.fit`, and keep it with `bourn.save`.

    The arguments are the fields of `Rules`, `Movement`, `Routes`, `Network` and `Calibration`.
    """

    names: tuple[Any, ...]
    geographic: bool
    centre: Array  # in metres; the origin of the routes' space
    rules: Rules
    movement: Movement
    atlas: Atlas
    network: Network
    calibration: Calibration

    def __init__(self, names: tuple[Any, ...], geographic: bool, **arrays: Any) -> None:
        count, routes, hidden = len(names), len(arrays["durations"]), len(arrays["inner"])
        shapes: dict[str, tuple[int, ...]] = {
            "centre": (3,),
            "rules": (6,),
            "movement": (4,),  # with the inverse of the timescale
            "nodes": (routes, NODES, 3),
            **dict.fromkeys(("durations", "clocks", "labels"), (routes,)),
            "places": (count, 3),
            **dict.fromkeys(("radii", "trips"), (count,)),
            "linear": (OUTPUTS, len(FEATURES)),
            "inner": (hidden, len(FEATURES)),
            "outer": (OUTPUTS, hidden),
            "arrival_levels": (2,),
            "radius_levels": (3,),
            "strangeness": (len(arrays["strangeness"]),),
            "elsewhere": (4,),
        }
        own = {name: checks.shaped(name, arrays[name], shape) for name, shape in shapes.items()}
        sizes = np.r_[own["rules"], own["durations"], own["movement"][[0, 1, 3]]]
        if not (routes and np.isin(own["labels"], range(count)).all() and (sizes > 0).all()):
            raise InputError("these are not the arrays of a model that fit has made")
        rules, (noise, intensity, rate, speed) = (
            Rules(*own["rules"].tolist()),
            own["movement"].tolist(),
        )
        known = Routes(
            nodes=own["nodes"],
            durations=own["durations"],
            clocks=own["clocks"],
            labels=frozen(own["labels"], np.int64),
            places=own["places"],
            radii=own["radii"],
            counts=frozen((own["trips"] + 0.5) / own["trips"].mean()),
            second=1 / rules.duration,
            noise=max(noise / rules.length, _LEAST_NOISE),
        )
        self._set(
            names=tuple(names),
            geographic=bool(geographic),
            centre=own["centre"],
            rules=rules,
            movement=Movement(noise, intensity, 1 / rate if rate else np.inf, speed),
            atlas=Atlas(known),
            network=Network(*(own[name].astype(np.float32) for name in Network._fields)),
            calibration=Calibration(*(own[name] for name in Calibration._fields)),
            recipe=Recipe(Traffic, {"names": tuple(names), "geographic": bool(geographic), **own}),
        )

    @property
    def destinations(self) -> pl.DataFrame:
        """Their names, places and radii; the trips to each; and the median duration of those."""
        routes, (length, duration, *_) = self.atlas.routes, self.rules
        spans = (routes.durations[routes.labels == g] for g in range(len(self.names)))
        columns = {
            "name": self.names,
            **coordinates(self.restore(routes.places), self.geographic),
            "radius_m": routes.radii * length,
            "trips": self.recipe.arguments["trips"].astype(int),
            "duration_s": [float(np.median(own)) * duration if len(own) else None for own in spans],
        }
        return pl.DataFrame(columns)

    def remoteness(self, tracks: Tracks) -> float:
        """How many typical trips from the centre the nearest fix is, if they have x and y."""
        if self.geographic or tracks.geographic:
            return 0.0
        points = self.metres(tracks.points[tracks.located]) / self.rules.length
        return float(np.sqrt((points**2).sum(axis=1).min(initial=np.inf)))

    def require_coordinates(self, geographic: bool, remoteness: list[float]) -> None:
        """Of tracks in some parts, each with its `remoteness`."""
        if geographic != self.geographic:
            own, given = ("lat/lon", "x/y")[:: 1 if self.geographic else -1]
            raise InputError(f"the model was learned in {own}, but the tracks are in {given}")
        nearest = min(remoteness)
        if _ELSEWHERE + np.linalg.norm(self.atlas.routes.places, axis=1).max() < nearest < np.inf:
            raise InputError(
                f"every fix is over {nearest * self.rules.length / 2:,.0f} m from the model's "
                "routes; x and y must be in the coordinate system that it was learned in"
            )

    def metres(self, points: Array) -> Array:
        """Input points, in space about the centre."""
        return np.asarray(space.embed(points, self.geographic) - self.centre)

    def restore(self, points: Array) -> Array:
        """Points of the routes' space, in the input's coordinates."""
        return space.surface(points * self.rules.length + self.centre, self.geographic)

    @functools.cached_property
    def _filter(self) -> LinearModel:
        return self.movement.model(heavy_tails=True, dims=3)

    def sketch(
        self,
        rows: Rows,
        seconds: Array,
        metres: Array,
        wanted: Array,
        memories: Array | None = None,
    ) -> Sketch:
        """The tracks as they stood at the rows `wanted`. See `follow_series` for `memories`."""
        model, (unique, copies) = self._filter, np.unique(wanted, return_inverse=True)
        problem, places = Problem(model.matrices, rows, metres, seconds), np.full(rows.total, -1)
        places[unique] = np.arange(len(unique))
        out = Sketch(*(np.zeros((len(unique), *s)) for s in ((6, 3), (3,), (), (), (), ())))
        memories = np.zeros((len(rows), MEMORY)) if memories is None else memories
        rest = model.tails, robust.blank(problem), self.rules, memories, places, out
        inputs = problem.for_kernels
        passes.drive(
            problem, kalman_layout(2, 1, 3, False), follow_series, lambda s: (*inputs, s, *rest)
        )
        return Sketch(*take(out, copies))

    def consult(
        self, sketch: Sketch, clocks: Array, ask: Callable[[slice, Posterior], T]
    ) -> list[T]:
        """Call `ask` on the posteriors of a few queries at a time, on all the cores."""
        size = self.atlas.batch
        parts = [slice(k, k + size) for k in range(0, len(clocks), size)]
        answers: list[Any] = [None] * len(parts)

        def task(first: int, last: int) -> None:
            for i in range(first, last):
                some = Sketch(*take(sketch, parts[i]))
                found = self.atlas.candidates(some, clocks[parts[i]])
                outputs = self.network(found.features)[0]
                answers[i] = ask(parts[i], Posterior(self.atlas.routes, some, found, outputs))

        spread(task, np.full(len(parts), 1e7))
        return answers

    def __repr__(self) -> str:
        return (
            f"<Traffic: {len(self.atlas.routes.nodes):,} routes to {len(self.names)} destinations>"
        )


def read_model(model: Any) -> Traffic:
    """`model` is a `Traffic`, or the file of one."""
    found = model if hasattr(model, "recipe") else saving.load(model)
    if not isinstance(found, Traffic):
        raise InputError(f"{model} is a {type(found).__name__}; give a model made by bourn fit")
    return found
