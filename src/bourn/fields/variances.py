"""The posterior variance of each pixel: exact in a small image, and local in a large one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, ndimage

from bourn.core.arrays import Array
from bourn.core.jit import in_order
from bourn.fields import blas
from bourn.fields.entries import Entries
from bourn.fields.gaps import Gaps, covariance_of
from bourn.fields.kernels import kriging, windows
from bourn.fields.kernels.kriging import TILE
from bourn.fields.markov import precision_of
from bourn.fields.precision import Law

_EXACT_ENTRIES, _EXACT_GAPS = 1 << 23, 2048
_MOST_HALO, _MOST_GAPS, _LEAST_GAPS = 40, 1200, 100
_WORK = 6e10  # multiplications, for all the tiles' windows together
_IN_A_TASK = 1 << 15  # pixels
_WIDEST_HOLE = 48


def _sample() -> Array:
    """Rings of points round a tile, each with the width of the patch that it stands for."""
    edges = np.array([5.5, 8.5, 13.0, 22.0, 50.0])
    rings = []
    for k, count in enumerate([18, 16, 12, 8]):
        angles = (np.arange(count) + k % 2 / 2) * (2 * np.pi / count)
        radius, area = np.sqrt(edges[k] * edges[k + 1]), np.pi * np.diff(edges**2)[k] / count
        rings.append(
            [
                radius * np.sin(angles),
                radius * np.cos(angles),
                np.full(count, np.sqrt(area) if k > 0 else 1.0),
            ]
        )
    return np.ascontiguousarray(np.hstack(rings).T)


@blas.one_thread()
def variances(
    law: Law, gaps: Gaps, *, observed_too: bool = True, work: float | None = None
) -> Array:
    """Of the standardised field. Unless `observed_too`, observed pixels are given 0."""
    observed_too = observed_too and law.noise > 0
    if not gaps.count:
        return _complete(law, Entries(law, gaps.shape, 1)) if observed_too else np.zeros(gaps.shape)
    if gaps.count <= _EXACT_GAPS and gaps.count * gaps.missing.size <= _EXACT_ENTRIES:
        return np.where(gaps.missing | observed_too, exact(law, gaps), 0.0)
    return local(law, gaps, observed_too, _WORK if work is None else work)


def _complete(law: Law, entries: Entries) -> Array:
    variance = entries.energies()
    variance *= -(law.noise**2)
    variance += law.noise
    return variance


def exact(law: Law, gaps: Gaps) -> Array:
    precision, (i, j) = precision_of(law, gaps.shape), np.nonzero(gaps.missing)
    canvas = precision.canvas(gaps.count)
    canvas[np.arange(gaps.count), i, j] = 1.0
    precision.apply(canvas)
    columns = precision.view(canvas)
    try:
        factor = linalg.cholesky(columns[:, i, j], lower=True)
    except linalg.LinAlgError:
        return local(law, gaps, law.noise > 0)
    root = linalg.solve_triangular(factor, np.eye(gaps.count), lower=True)
    variance = np.zeros(gaps.shape)
    if law.noise:
        lost = law.noise * root @ columns.reshape(gaps.count, -1)
        variance = _complete(law, Entries(law, gaps.shape, 1))
        variance += np.einsum("kp,kp->p", lost, lost).reshape(gaps.shape)
    variance[i, j] = (root**2).sum(axis=0) - law.noise
    return variance


def _least_halo(bands: windows.Bands, noise: float, share: float) -> int:
    """How far off pixels matter to one that is missing, when that `share` of them is too."""
    w = bands.inner / bands.inner[0, 0]
    ring = np.maximum(*np.indices(w.shape))
    losses = 4 * np.bincount(ring.ravel(), (w**2).ravel())[::-1].cumsum()[::-1]
    allowed = 0.02 * (1 - noise * bands.inner[0, 0]) / max(share, 0.2)
    return int(np.clip(np.count_nonzero(losses > allowed) * 3 // 2, 3, _MOST_HALO))


def _by_tile(reduce: np.ufunc, image: Array, kind: Any = None) -> Array:
    rows = reduce.reduceat(image, np.arange(0, image.shape[1], TILE), 1, kind)
    return np.asarray(reduce.reduceat(rows, np.arange(0, image.shape[0], TILE), 0))


def _boxes(tiles: Array, shape: tuple[int, ...], side: int = TILE) -> Array:
    corners = np.argwhere(tiles) * side
    return np.ascontiguousarray(np.hstack([corners, np.minimum(corners + side, shape)]))


def _small_holes(counts: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Boxes that each hold one small group of tiles with gaps, and the tiles that they cover."""
    labels, number = ndimage.label(counts, np.ones((3, 3)))
    totals = np.bincount(labels.ravel(), counts.ravel(), number + 1)[1:]
    boxes, covered = [], np.zeros(counts.shape, bool)
    for total, (rows, columns) in zip(totals, ndimage.find_objects(labels), strict=True):
        if _LEAST_GAPS / 2 < total <= _MOST_GAPS - 100:
            own = counts[rows, columns]
            if max(own.shape) * TILE <= _WIDEST_HOLE and own.sum() == total:
                covered[rows, columns] = True
                boxes.append((rows.start, columns.start, rows.stop, columns.stop))
    return np.minimum(np.array(boxes, int).reshape(-1, 4) * TILE, [*shape, *shape]), covered


def _each(
    task: Callable[[windows.Scratch, Array], None], boxes: Array, points: int, targets: int
) -> None:
    def run(part: Array) -> None:
        width, most = (points + targets) // 16 * 16 + 24, max(points, targets) + 2
        places = np.empty((points + 2, 2), int), np.empty((targets + 1, 2), int)
        task(windows.Scratch(np.empty((points + 1, width)), *places, *np.empty((2, most))), part)

    step = int(np.clip(len(boxes) // 16, 1, 1 + _IN_A_TASK // targets))
    list(in_order(run, (boxes[k : k + step] for k in range(0, len(boxes), step))))


def local(law: Law, gaps: Gaps, observed_too: bool, work: float = _WORK) -> Array:
    """Each small hole at once, and the rest by tiles, which share the `work`."""
    entries = Entries(law, gaps.shape, _WIDEST_HOLE + 2 * _MOST_HALO)
    bands, out = entries.bands(), _complete(law, entries) if observed_too else np.zeros(gaps.shape)
    halo = _least_halo(bands, law.noise, gaps.count / gaps.missing.size)
    counts = _by_tile(np.add, gaps.missing, np.uint8)
    holes, covered = _small_holes(counts, gaps.shape)
    touched = ndimage.maximum_filter(counts > 0, 1 + 2 * -(-halo // TILE) * observed_too)
    np.copyto(out, -np.finfo(float).tiny, where=gaps.missing)

    job = windows.Job(gaps.ways(), out, law.noise, observed_too, halo, 0.0, _MOST_HALO, _MOST_GAPS)
    _each(partial(windows.bound_variances, bands, job), holes, _MOST_GAPS, _WIDEST_HOLE**2)
    tiles = _boxes(touched & ~covered, gaps.shape)
    most = int(np.clip(np.cbrt(6 * work / max(len(tiles), 1)), _LEAST_GAPS, _MOST_GAPS))
    _each(
        partial(windows.bound_variances, bands, job._replace(most_gaps=most, halo_by_depth=2.5)),
        tiles,
        most,
        TILE**2,
    )

    if (left := _by_tile(np.logical_or, out < 0)).any():
        covariance, sample = covariance_of(law, gaps.shape), _sample()
        _each(
            lambda scratch, part: kriging.krige_tiles(covariance, job, scratch, part, sample),
            *(_merged(left, job.way), (TILE + 2) ** 2 + 2 * len(sample), TILE**2),
        )
    return out


def _merged(tiles: Array, way: Array) -> Array:
    """Boxes for those tiles, which are joined into larger ones deep in a gap."""
    boxes, shape = [], way.shape[:2]
    for many in 16, 4, 2:
        side = many * TILE
        depths = np.hypot(*way[side // 2 :: side, side // 2 :: side].T).T
        deep = np.zeros(-(-np.array(tiles.shape) // many), bool)
        deep[: depths.shape[0], : depths.shape[1]] = depths > (kriging.DEEP + 1) * side
        deep &= tiles[::many, ::many]
        boxes.append(_boxes(deep, shape, side))
        tiles = tiles & ~deep.repeat(many, 0).repeat(many, 1)[: tiles.shape[0], : tiles.shape[1]]
    return np.vstack([*boxes, _boxes(tiles, shape)])
