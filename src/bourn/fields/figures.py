"""A figure of an image, its correlation and a model's."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bourn.core import checks
from bourn.core.errors import InputError
from bourn.fields import pixels
from bourn.fields.base import Field
from bourn.fields.comparison import implied_correlation
from bourn.fields.fitting.correlations import sample_correlation

_SHOWN = 1200  # pixels a side


def plot(image: ArrayLike, model: Field, *, lags: int = 20, figure: Any = None) -> Any:
    """Draw on a new pyplot figure, or on the one given, and return it."""
    if not isinstance(model, Field):
        raise InputError(f"model must be a field, not a {type(model).__name__}")
    given = pixels.read_to_fit(image, model.dims)
    lags = min(checks.count("lags", lags), min(given.shaped(given.values).shape) // 2)
    sample = sample_correlation(given, lags)  # type: ignore[arg-type]
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_size_inches(13, 3.4)
    figure.set_layout_engine("constrained")
    steps, name = np.arange(-lags, lags + 1), type(model).__name__
    if model.dims == 1:
        picture, profiles = figure.subplots(1, 2)
        picture.plot(given.floats(columns=slice(10 * _SHOWN))[0], linewidth=0.8)
        curves = {"series": (sample, implied_correlation(model, steps[lags:]))}
    else:
        picture, *maps, profiles = figure.subplots(1, 4)
        _show(picture, given)
        fitted = implied_correlation(model, steps[:, None], steps)
        low, extent = min(np.nanmin(sample), fitted.min()), (lags + 0.5) * np.array([-1, 1, 1, -1])
        for ax, table, title in zip(maps, (sample, fitted), ("Its correlation", name), strict=True):
            shown = ax.imshow(table, vmin=low, vmax=1, extent=extent)
            ax.set(title=title, xlabel="lag across", ylabel="lag down")
        figure.colorbar(shown, ax=maps[1], shrink=0.85)
        curves = {
            "down": (sample[lags:, lags], fitted[lags:, lags]),
            "across": (sample[lags, lags:], fitted[lags, lags:]),
            "diagonal": (sample.diagonal()[lags:], fitted.diagonal()[lags:]),
        }
    picture.set_title("Series" if model.dims == 1 else "Image")
    for label, (seen, implied) in curves.items():
        (line,) = profiles.plot(implied, label=label)
        profiles.plot(seen, ".", color=line.get_color())
    profiles.set(title="Sample (dots) and model", xlabel="lag", ylabel="correlation")
    profiles.legend(frameon=False)
    return figure


def _show(ax: Any, image: pixels.Pixels) -> None:
    from matplotlib import colormaps

    rows, columns = image.values.shape
    every = slice(None, None, -(-max(rows, columns) // _SHOWN))
    thinned = image.floats(every, every)
    low, high = np.nanquantile(thinned, [0.01, 0.99]) if np.isfinite(thinned).any() else (0, 1)
    grey = colormaps["gray"].with_extremes(bad="tab:red")
    ax.imshow(thinned, grey, vmin=low, vmax=high, extent=(-0.5, columns - 0.5, rows - 0.5, -0.5))
