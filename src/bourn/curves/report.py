"""A fitted curve in words, and as a figure."""

import math
import statistics
from typing import TYPE_CHECKING, Any

import numpy as np

from bourn.core import plots
from bourn.core.errors import InputError

if TYPE_CHECKING:
    from bourn.curves.result import CurveFit

_MOST_DOTS = 20_000


def summary(fit: "CurveFit") -> str:
    width, stderr = max(map(len, fit.names)), fit.stderr
    method = "Least squares" if fit.outside_basis is None else "Tumashev's estimator"
    lines = [
        f"{method} on {len(fit._points):,} points{'' if fit.converged else ', NOT CONVERGED'}",
        f"{'':{width}} {'estimate':>13} {'stderr':>10} {'2.5%':>13} {'97.5%':>13}",
    ]
    for name, value, error, (low, high) in zip(
        fit.names, fit.params, stderr, fit.interval(), strict=True
    ):
        digits = (
            min(max(3 + math.ceil(math.log10(abs(value) / error)), 3), 15) if value and error else 6
        )
        cells = (f"{number:13.{digits}g}" for number in (value, low, high))
        lines.append(f"{name:{width}} {next(cells)} {error:10.3g} {' '.join(cells)}")
    return "\n".join([*lines, *_about_noise(fit), *_cautions(fit)])


def _about_noise(fit: "CurveFit") -> list[str]:
    asked, noise = fit._asked, fit.noise
    if asked is None and fit._points.clock is None:
        origin = "white noise, assumed for want of times="
    elif asked is None:
        origin = f"{'correlated' if noise.parts else 'white'} noise, chosen from the data"
    elif asked.approximates is not None:
        origin = "noise, approximated by a basis; the errors are the sandwich under"
    else:
        origin = f"noise, with {', '.join(asked.unknown)} estimated" if asked.unknown else "noise"
    own = "" if fit._points.variances is None else f", plus {fit.sigma_scale:.3g} times sigma"
    lines = [f"{origin}: {noise!r}{own}"]
    if len(fit.noise_chances) > 1:
        likely = [f"{name} {p:.0%}" for name, p in fit.noise_chances.items() if p >= 0.005]
        lines.append(f"candidates: {', '.join(likely)}")
    try:
        lines.append(f"log-likelihood {fit.log_likelihood:.3f}")
    except InputError:
        if fit.outside_basis is None:
            return [*lines, "the curve passes through every point"]
        return [*lines, "the errors hold only if all the noise lies in the span of the basis"]
    whitened = fit._whitened[0]
    if (spare := len(whitened) - len(fit.names)) > 0:
        p = fit.whiteness().p_value
        verdict = "; they are not white, so doubt the model or the noise" * (p < 0.001)
        square = whitened @ whitened / spare
        lines.append(
            f"whitened residuals: mean square {square:.3g}, whiteness p = {p:.2g}{verdict}"
        )
    return lines


def _cautions(fit: "CurveFit") -> list[str]:
    near = abs(fit.params - fit._curve.differences.bounds).min(axis=0) <= 1e-4 * fit.stderr
    lines = [
        f"{name} is at a bound, so the error bars are only a guide"
        for name, pressed in zip(fit.names, near, strict=True)
        if pressed
    ]
    if fit.outside_basis is not None:
        shares = zip(fit.names, fit.outside_basis, strict=True)
        lines.append(f"outside the basis: {', '.join(f'{name} {p:.0%}' for name, p in shares)}")
    return lines


def plot(fit: "CurveFit", level: float, ax: Any) -> Any:
    try:
        whitened = fit.whitened
    except InputError:
        whitened = None
    if ax is None:
        shape = {"height_ratios": [3, 1][: 1 + (whitened is not None)], "figsize": (7.0, 4.8)}
        rows = len(shape["height_ratios"])
        ax = plots._pyplot().subplots(rows, sharex=True, layout="constrained", **shape)[1]
    panels = list(np.ravel(ax))
    if not 0 < len(panels) < 3 or not all(hasattr(panel, "fill_between") for panel in panels):
        raise InputError("ax must be Matplotlib axes, or a pair of them")

    when, along, band = _curve(fit, level)
    shown = slice(None, None, -(-len(when) // _MOST_DOTS))
    dots = plots._DOTS | {"markersize": 4 if len(when) < 1000 else 1.5}
    panels[0].plot(when[shown], fit.y[shown], label="data", **dots)
    (line,) = panels[0].plot(along, band[0], linewidth=1.3, label="curve")
    look = {"color": line.get_color(), "alpha": 0.2, "linewidth": 0}
    panels[0].fill_between(along, *band[1:], label=f"{100 * level:g}% band", **look)
    panels[0].legend(loc="upper left" if band[0][-1] > band[0][0] else "upper right")
    panels[0].set_ylabel("y")
    if len(panels) > 1 and whitened is not None:
        reach = statistics.NormalDist().inv_cdf(0.5 + level / 2)
        panels[1].axhspan(-reach, reach, **look)
        panels[1].plot(when[shown], whitened[shown], **dots)
        panels[1].set_ylabel("whitened")
    panels[-1].set_xlabel("row" if fit._axis is None else "t")
    return ax


def _curve(fit: "CurveFit", level: float) -> tuple[Any, Any, Any]:
    """Where the data are drawn, where the curve is, and its band there."""
    when = fit._axis
    if when is None:
        rows = np.arange(len(fit.y))
        return rows, rows, fit.band(None, level)
    first = (
        when.min() if when.dtype.kind != "M" else when.min().astype(np.result_type(when, "M8[us]"))
    )
    along = first + (when.max() - first) * np.linspace(0, 1, min(max(2 * len(when), 400), 2000))
    try:
        return when, along, fit.band(along, level)
    except ValueError:  # the model holds arrays of its own, and exists only at the data's times
        order = np.argsort(when)
        return when, when[order], np.array(fit.band(None, level))[:, order]
