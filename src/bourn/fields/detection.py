"""Find the pixels and patches that stand out from an image's texture."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, special

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.fields import blas, conditioning, pixels
from bourn.fields.base import RestoringField
from bourn.fields.restoration import choose

log = logging.getLogger("bourn")

_BULK, _TAIL = 0.1, 0.005  # shares of the image beyond the two scores that Student's t is fitted to
_SAMPLE = 1 << 21


@dataclass(frozen=True, eq=False)
class Anomalies:
    score: (
        Array  # positive if bright; about standard normal on this image's background; NaN in gaps
    )
    threshold: float  # which the background exceeds, in either direction, at the false-alarm rate
    model: RestoringField
    size: int

    @property
    def flagged(self) -> Array:
        return np.asarray(abs(self.score) > self.threshold)

    def to_frame(self) -> Any:
        """A Polars row for each group of flagged pixels, strongest first, placed at its peak."""
        import polars as pl

        flagged = self.flagged  # a strong anomaly has echoes of the other sign, which join it
        labels = ndimage.label(ndimage.maximum_filter(flagged, self.size + 2))[0]
        rows, columns = np.nonzero(flagged)
        group, score = labels[rows, columns], self.score[rows, columns]
        order = np.argsort(-abs(score), kind="stable")
        peaks = order[np.sort(np.unique(group[order], return_index=True)[1])]
        return pl.DataFrame(
            {
                "row": rows[peaks],
                "column": columns[peaks],
                "score": score[peaks],
                "p_value": 2 * special.ndtr(-abs(score[peaks])),
                "pixels": np.bincount(group)[group[peaks]],
            }
        )


def _against_surroundings(score: Array, missing: Array, size: int) -> None:
    """Divide each score by the root mean square in a frame round it, clear of an anomaly."""
    squares, seen = (
        np.where(missing, 0, score).astype(np.float32) ** 2,
        (~missing).astype(np.float32),
    )
    guard, outer = 2 * size + 3, 6 * size + 11

    def in_frame(values: Array) -> Array:
        whole, middle = (ndimage.uniform_filter(values, n, mode="constant") for n in (outer, guard))
        whole -= middle * (guard / outer) ** 2
        return np.asarray(np.maximum(whole, 0, out=whole))

    typical = float(squares.sum(dtype=float) / seen.sum(dtype=float))
    score /= np.sqrt((in_frame(squares) + 0.02 * typical) / (in_frame(seen) + 0.02))


def _to_normal(score: Array) -> None:
    """Through the Student's t with two of the scores' quantiles, which outliers do not move."""
    sample = abs(score.ravel()[:: 1 + 2 * (score.size // _SAMPLE // 2)])
    sample = sample[sample > 0]
    shares = np.array([_BULK, min(max(_TAIL, 10 / len(sample)), _BULK / 2)])
    bulk, tail = np.quantile(sample, 1 - shares)
    dofs = np.geomspace(1, 300, 200)
    quantiles = -special.stdtrit(dofs[:, None], shares / 2)
    best = abs(quantiles[:, 1] / quantiles[:, 0] - tail / bulk).argmin()
    knots = np.sinh(np.linspace(0, 25, 2000))
    normal = -special.ndtri(np.maximum(special.stdtr(dofs[best], -knots), 1e-300))
    normal += np.cumsum(normal == normal[-1]) / len(knots)  # so that even those keep their order
    for row in score:
        row[:] = np.copysign(np.interp(abs(row) * (quantiles[best, 0] / bulk), knots, normal), row)


@blas.one_thread()
def anomalies(
    image: ArrayLike,
    model: RestoringField | str | None = "symmetric",
    *,
    size: int = 1,
    false_alarm: float = 1e-3,
) -> Anomalies:
    """Score the square of side `size` round each pixel, against the texture near it.

    `false_alarm` is the share of ordinary pixels that may be flagged. `model` is as for `restore`.
    """
    given, size = pixels.read_to_fit(image, 2), checks.count("size", size)
    if not 0 < (rate := float(checks.shaped("false_alarm", false_alarm, ()))) < 1:
        raise InputError(
            f"false_alarm is {rate:g}; it must be a share of the pixels, such as 0.001"
        )
    if 4 * size > min(given.values.shape):
        raise InputError(f"size is {size}; it must be at most a quarter of the image's side")
    field = choose(given, model)[0]
    log.info("Model: %r", field)
    score = conditioning.scores(field, given, size)
    score /= max(np.nanmax(score), -np.nanmin(score))
    _against_surroundings(score, given.missing, size)
    _to_normal(score)
    return Anomalies(score, float(-special.ndtri(rate / 2)), field, size)
