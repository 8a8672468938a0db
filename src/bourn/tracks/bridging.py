"""Predict with no history: a bridge from each track to each candidate."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bourn.cm.scoring import COMPONENTS
from bourn.core.arrays import Array
from bourn.core.cards import choose
from bourn.gaussian import passes
from bourn.gaussian.passes import Factored
from bourn.routes.calibration import ELSEWHERE
from bourn.routes.posterior import logistic
from bourn.tracks import arrival
from bourn.tracks.estimation import Fixed
from bourn.tracks.following import Fitted, Followed, follow
from bourn.tracks.headway import Trips, current_trips
from bourn.tracks.movement import radius_90
from bourn.tracks.outlook import Outlook, Question
from bourn.tracks.reading import Destinations, Tracks


class Known(NamedTuple):
    fitted: Fitted
    speed: float  # of the fleet's trips


class Study(NamedTuple):
    followed: Followed
    trips: Trips
    known: Known


def study(tracks: Tracks, known: Known | None, fixed: Fixed) -> Study:
    followed = follow(tracks, fixed, known.fitted if known else None)
    trips = current_trips(followed)
    known = known or Known(followed.fitted, arrival.usual_speed(trips, followed.movement.speed))
    return Study(followed, trips, known)


def foresee(study: Study, goals: Destinations | None, question: Question) -> Outlook:
    (followed, trips, _), nothing = study, np.empty(0)
    outlook = Outlook(nothing, None, nothing, nothing, nothing, {}, {})
    if goals is not None:
        outlook = outlook._replace(**_destinations(study, goals, question))
    statuses = {
        "no position": followed.fixes == 0,
        "single fix": followed.spans == 0,
        "stationary": trips.length == 0,
        "stale": outlook.extras.get("under_way", 1.0) < 0.5,
    }
    horizons = {"at": question.at, "ahead": question.ahead}
    positions = {
        k: _ahead(study, goals, v, question.device) for k, v in horizons.items() if v is not None
    }
    status = np.select(list(statuses.values()), list(statuses), "ok")
    return outlook._replace(status=status, positions=positions)


def _posteriors(
    study: Study, goals: Destinations, states: Factored, horizon: Array | None, device: Any
) -> Iterator[tuple[Array, arrival.Posterior]]:
    """The tracks with a position, a few at a time. `states` are `horizon` after their ends."""
    followed, trips, (_, usual) = study
    located, lasts = np.flatnonzero(followed.fixes), followed.tracks.rows.lasts
    card = choose(device)
    size = max(1, COMPONENTS * (16 if card else 1) // (arrival.ARRIVALS * len(goals.names)))
    for first in range(0, len(located), size):
        part = located[first : first + size]
        some, now = trips.take(part), states.take(part)
        places = followed.plane.flatten(lasts[part, None], goals.points)
        journeys = arrival.plan(some, places, goals.radii, goals.prior, usual, followed.movement)
        now.mean[..., 0] -= some.origin
        elapsed = some.elapsed if horizon is None else some.elapsed + horizon[part]
        yield (
            part,
            arrival.posterior(journeys, now, elapsed, moments=horizon is not None, card=card),
        )


def _destinations(study: Study, goals: Destinations, question: Question) -> dict[str, Any]:
    """The fields of the outlook that are about the candidates."""
    followed, trips, _ = study
    count, lasts = len(goals.names), followed.tracks.rows.lasts
    chance = np.tile(goals.prior, (len(lasts), 1))
    left = np.full((3, len(lasts), 1 + count * question.for_each), np.nan)
    best, (none_fits, under_way) = chance.argmax(axis=1), np.full((2, len(lasts)), np.nan)
    states, _ = passes.factored(followed.problem, lasts)
    for part, found in _posteriors(study, goals, states, None, question.device):
        chance[part] = found.probability.sum(axis=1).clip(0, 1)
        best[part] = np.lexsort((found.nearness, chance[part].round(12)))[:, -1]  # ties go nearest
        overall = found.probability.sum(axis=2, keepdims=True)
        left[:, part, :1] = arrival.time_left(overall, found.log_left)
        none_fits[part] = logistic(np.log(ELSEWHERE / (1 - ELSEWHERE)) - found.log_ratio)
        if question.for_each:
            left[:, part, 1:] = arrival.time_left(found.arrival_given_destination, found.log_left)
        if question.at is not None:
            going = np.exp(found.log_left) > question.at[part, None]
            under_way[part] = (overall[..., 0] * going).sum(axis=1).clip(0, 1) * trips.under_way[
                part
            ]
    extras = {"none_fits": none_fits} | ({} if question.at is None else {"under_way": under_way})
    return {
        "names": goals.names,
        "best": best,
        "chance": chance,
        "left": np.moveaxis(left, 0, 2),
        "extras": extras,
    }


def _ahead(study: Study, goals: Destinations | None, horizon: Array, device: Any = None) -> Array:
    """The fitted motion carries each track forward, and then the candidates pull on it."""
    followed = study.followed
    tracks, lasts = followed.tracks, followed.tracks.rows.lasts
    one_each = tracks.rows.resized(np.ones(len(lasts), np.int64))
    states, _ = passes.factored(
        *followed.problem.with_rows(tracks.seconds[lasts] + horizon, one_each)
    )
    mean, cov = states.moments(np.eye(1, 2))
    if goals is not None:
        for part, found in _posteriors(study, goals, states, horizon, device):
            mean[part], cov[part] = arrival.position(found, states.take(part))
    placed = np.where(followed.fixes > 0, 1.0, np.nan)
    points, radius = followed.plane.restore(lasts, mean)[0], radius_90(cov, followed.movement.noise)
    return np.asarray(np.c_[points, radius] * placed[:, None])
