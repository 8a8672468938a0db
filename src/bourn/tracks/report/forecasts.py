"""Each track's predicted path, and how its prediction evolved."""

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.tracks import bridging, routing
from bourn.tracks.estimation import Fixed, MotionName
from bourn.tracks.groups import Spans
from bourn.tracks.history import cut
from bourn.tracks.outlook import Question
from bourn.tracks.paths import predict_paths
from bourn.tracks.reading import Destinations, Tracks
from bourn.tracks.report import columns
from bourn.tracks.report.sheet import MOST_ROWS, Sheet, evenly
from bourn.tracks.traffic import Traffic

# Each moment of the past and each step of a path costs as much as predicting one more track, so
# the tracks share a budget of them.
_QUERIES = 20_000
_BRIDGES = 100_000  # without a model, queries times candidates
_REFILTERED = 1_000_000  # and the fixes in the cut tracks, each of which is smoothed anew
_MOMENTS, _STEPS = (5, 60), (4, 25)  # the fewest and most for a track
_DRAWS = 12
_LEADERS = 5  # the candidates that are followed for each track


def along_routes(sheet: Sheet, tracks: Tracks, model: Traffic) -> None:
    count = len(tracks.ids)
    steps = _share(_QUERIES, count, _STEPS)
    draws = _DRAWS if steps >= 10 else 0  # with fewer steps they would cut every corner
    paths = predict_paths(tracks, model, draws=draws, steps=steps)
    mean, drawn = paths.filter(pl.col("draw").is_null()), paths.drop_nulls("draw")
    sheet.add("paths", sheet.owners(mean), sheet.points(mean), radius=mean["radius_m"])
    goal = columns.places_in(pl.Series(model.names), drawn["destination"])
    sheet.add(
        "draws", sheet.owners(drawn), sheet.points(drawn), drawn["draw"].to_numpy(), place=goal
    )

    seen = tracks.only(tracks.located)
    wanted = _moments(sheet, seen, _share(_QUERIES, count, _MOMENTS))
    rows = seen.rows.resized(seen.rows.lengths[seen.rows.lengths > 0])
    seconds = seen.seconds - np.repeat(seen.seconds[rows.starts[:-1]], rows.lengths)
    sketch = model.sketch(rows, seconds, model.metres(seen.points), wanted)
    found = routing.answer(model, sketch, seen.clocks(wanted), Question())
    _evolution(sheet, seen, wanted, found.chance, found.left[:, 0])


def along_bridges(
    sheet: Sheet, tracks: Tracks, goals: Destinations | None, fixed: Fixed, ahead: Array | None
) -> None:
    """Paths go `ahead` seconds beyond each last fix, or else to the median arrival."""
    study, count = bridging.study(tracks, None, fixed), len(tracks.ids)
    followed, trips, _ = study
    budget = min(_QUERIES, _BRIDGES // (1 if goals is None else len(goals.names)))
    if goals is not None:
        now = bridging._destinations(study, goals, Question())
        if ahead is None:
            ahead = np.where(trips.under_way, now["left"][:, 0, 0], 0.0)
        seen, motion = tracks.only(tracks.located), followed.movement
        most = min(
            _share(budget, count, _MOMENTS), _share(2 * _REFILTERED, seen.rows.total, _MOMENTS)
        )
        wanted = _moments(sheet, seen, most)
        owners = seen.rows.owners()[wanted]
        earlier = wanted < seen.rows.lasts[owners]
        chance, left = now["chance"][owners], now["left"][owners, 0]
        if earlier.any():
            cuts = cut(seen, Spans(seen.rows.starts[owners[earlier]], wanted[earlier]))
            timescale = motion.timescale if np.isfinite(motion.timescale) else None
            kind: MotionName = "integrated-ou" if timescale else "constant-velocity"
            same = Fixed(kind, motion.noise, motion.intensity, timescale)
            then = bridging.foresee(bridging.study(cuts, None, same), goals, Question())
            chance[earlier], left[earlier] = then.chance, then.left[:, 0]
        _evolution(sheet, seen, wanted, chance, left)
    assert ahead is not None
    times = np.linspace(0, ahead, min(_share(budget, count, _STEPS), 12))
    path = np.stack([bridging._ahead(study, goals, time) for time in times], axis=1)
    path[ahead == 0] = np.nan
    owners, path = np.arange(count).repeat(len(times)), path.reshape(-1, 3)
    sheet.add("paths", owners, path[:, :2], radius=path[:, 2])


def _share(budget: int, among: int, limits: tuple[int, int]) -> int:
    return int(np.clip(budget // among, *limits))


def _moments(sheet: Sheet, seen: Tracks, most: int) -> Array:
    """The rows at which to predict again."""
    lengths = seen.rows.lengths
    if lengths.max() > most:
        sheet.notes.append(f"Predictions are replayed at up to {most} fixes of each track.")
    return evenly(lengths, np.minimum(lengths, most) * (np.arange(len(lengths)) < MOST_ROWS))


def _evolution(sheet: Sheet, seen: Tracks, rows: Array, chance: Array, left: Array) -> None:
    """Keep the latest favourite, and the candidates that are or were the most probable."""
    owners, times = seen.rows.owners()[rows], seen.clocks(rows)
    spans = Spans.opening(np.diff(owners, prepend=-1) != 0)
    last = chance[spans.lasts]
    merit = np.maximum.reduceat(chance, spans.firsts) + 2 * last
    merit[np.arange(len(last)), last.argmax(axis=1)] = np.inf
    leaders = np.argsort(-merit, axis=1, kind="stable")[:, :_LEADERS].repeat(spans.lengths, axis=0)
    values = dict(zip(("eta", "low", "high"), times + left.clip(max=1e10).T, strict=True))
    for k, places in enumerate(leaders.T):
        values |= {f"place{k}": places, f"chance{k}": chance[np.arange(len(rows)), places]}
    sheet.add("predictions", owners, seen.points[rows], None, time=times, **values)
