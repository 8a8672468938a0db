"""Group the points where tracks stop into named places."""

import numpy as np
import polars as pl

from bourn.core.arrays import Array
from bourn.tracks.reading import Destinations
from bourn.tracks.space import apart, embed

_CELLS = 4  # to a reach


def cluster(points: Array, reach: float) -> Array:
    """The place of each point, numbered from 0 by falling size.

    The densest spots that are more than `reach` apart become places, and each point joins the
    nearest. So a row of berths is not chained into one place.
    """
    from scipy.spatial import KDTree

    if not len(points):
        return np.zeros(0, np.int64)
    # Pooling in cells keeps the number of neighbours bounded, however busy a place is.
    _, cells = np.unique(np.floor(points * (_CELLS / reach)), axis=0, return_inverse=True)
    counts = np.bincount(cells)
    spots = np.column_stack([np.bincount(cells, column) / counts for column in points.T])
    tree = KDTree(spots)
    pairs = tree.sparse_distance_matrix(tree, reach, output_type="ndarray")
    pairs = pairs[np.argsort(pairs["i"], kind="stable")]
    density = np.bincount(pairs["i"], counts[pairs["j"]] * (1 - pairs["v"] / reach) ** 2)
    starts, neighbours = np.searchsorted(pairs["i"], np.arange(len(spots) + 1)), pairs["j"]
    free, peaks = np.ones(len(spots), bool), []
    for spot in np.argsort(-density, kind="stable").tolist():
        if free[spot]:
            peaks.append(spot)
            free[neighbours[starts[spot] : starts[spot + 1]]] = False
    nearest = KDTree(spots[peaks]).query(spots)[1][cells]
    _, first, sizes = np.unique(nearest, return_index=True, return_counts=True)
    return np.asarray(np.argsort(np.lexsort([first, -sizes]))[nearest])


def numbered(count: int, taken: list[str]) -> list[str]:
    """place-1, place-2 and so on, without the names that are `taken`."""
    names, used = (f"place-{k + 1}" for k in range(count + len(taken))), set(taken)
    return [name for name in names if name not in used][:count]


def circles(destinations: Destinations, geographic: bool, reach: float) -> tuple[Array, Array]:
    """Centres in space, and radii, with `reach` for those that are not given."""
    radii = np.where(np.isnan(destinations.radii), reach, destinations.radii)
    return embed(destinations.points, geographic), radii


def match(points: Array, centres: Array, radii: Array) -> Array:
    """The nearest of the circles that hold each point; -1 if none does."""
    from scipy.spatial import KDTree

    labels, best = np.full(len(points), -1), np.full(len(points), np.inf)
    for label, held in enumerate(KDTree(points).query_ball_point(centres, radii)):
        inside = np.array(held, np.int64)
        distance = apart(points[inside], centres[[label]])
        nearer = distance < best[inside]
        labels[inside[nearer]], best[inside[nearer]] = label, distance[nearer]
    return labels


def name_places(
    points: Array, reach: float, destinations: Destinations | None, geographic: bool
) -> pl.Series:
    """For each point, the name of its destination, or else of its cluster."""
    labels, given = np.full(len(points), -1), []
    if destinations is not None:
        labels = match(points, *circles(destinations, geographic, reach))
        given = destinations.names.cast(pl.String).to_list()
    others = cluster(points[labels < 0], reach)
    labels[labels < 0] = len(given) + others
    names = given + numbered(others.max(initial=-1) + 1, given)
    return pl.Series(names, dtype=pl.String).gather(labels)
