"""The periods at which a series may ring, as starts for a search."""

import numpy as np

from bourn.core.arrays import Array
from bourn.curves.points import Points

_PADDING = 4  # frequencies for each one that the record resolves


def periods(points: Points, values: Array) -> Array:
    """Those of the lines, and of the broad humps, that stand highest above the power near them."""
    from scipy.fft import next_fast_len, rfft

    gap, span = points.extent
    cell = max(gap / 2, span / (4 * len(points)))
    places = np.rint((points.times - points.times[0]) / cell).astype(int)
    size = next_fast_len(_PADDING * (int(places[-1]) + 2), real=True)
    power = abs(rfft(np.bincount(places, values), size)[1 : size // 4 + 2]) ** 2
    found = [np.array([power.argmax()]), _highest(power, 8 * _PADDING * 5, 2 * _PADDING)]
    for ratio in 1.02, 1.15:  # bands of equal width in the logarithm of the frequency
        edges = np.unique(
            (8 * _PADDING * ratio ** np.arange(np.log(size) / np.log(ratio))).astype(int)
        )
        if len(edges := edges[edges < len(power)]) > 3:
            sums, widths = np.add.reduceat(power, edges)[:-1], np.diff(edges)
            bands = _highest(sums / widths, 11, 1, np.sqrt(widths))
            found.append(edges[bands] + widths[bands] // 2)
    return np.asarray(size * cell / (1 + np.unique(np.concatenate(found))))


def _highest(power: Array, around: int, apart: int, weights: Array | float = 1.0) -> Array:
    from scipy.ndimage import maximum_filter1d, uniform_filter1d

    logs = np.log(np.maximum(power, 1e-30 * power.max()))
    excess = (logs - uniform_filter1d(logs, around, mode="nearest")) * weights
    peaks = np.flatnonzero(excess == maximum_filter1d(excess, 2 * apart + 1))
    return peaks[np.argsort(-excess[peaks])[:2]]
