"""What a filter's one-step errors say about its model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bourn.core import consistency, frames, plots
from bourn.core.consistency import ChiSquare, Test
from bourn.core.results import Result


@dataclass(frozen=True, eq=False)
class Diagnostics(Result):
    """If the model is right, the standardised `innovations` (steps, m) are independent N(0, 1).

    Each component's error is taken given the earlier steps and the earlier components. It is NaN
    where the value is missing, or was used up by a diffuse start, or was already known exactly.
    """

    innovations: Any

    def nis(self, level: float = 0.95) -> ChiSquare:
        """Each step's normalised innovation square, with its bounds."""
        flat = self.rows.flat(self.innovations)
        squares, dof = np.nansum(flat**2, axis=1), np.isfinite(flat).sum(axis=1)
        return ChiSquare.of(self.rows, squares, dof, level)

    def size(self) -> Test:
        """Are the innovations, all together, too large or too small?"""
        from scipy.special import chdtr, chdtrc

        flat = self.rows.flat(self.innovations)
        total, dof = float(np.nansum(flat**2)), int(np.isfinite(flat).sum())
        tail = min(chdtr(dof, total), chdtrc(dof, total)) if dof else np.nan
        return Test(total, dof, 2 * float(tail))

    def whiteness(self, lags: int | None = None) -> Test:
        """Are they correlated in time? By default it looks at 10 lags, or a fifth of the length."""
        return consistency.whiteness(self.rows, self.rows.flat(self.innovations), lags)

    def to_frame(self, level: float = 0.95) -> Any:
        """The innovations e0, e1, ..., and `nis` with its bounds `nis_low` and `nis_high`."""
        nis = self.nis(level)
        own = {"": nis.values, "_low": nis.low, "_high": nis.high}
        flat = {suffix: self.rows.flat(column) for suffix, column in own.items()}
        innovations = frames.values(self.rows.flat(self.innovations), None, "e")
        return frames.frame(self.rows, [*innovations, ("nis", flat)])

    def plot(self, components: Any = None, *, level: float = 0.95, ax: Any = None) -> Any:
        """Draw the innovations, in the band that should hold `level` of them. Returns the axes."""
        flat = self.rows.flat(self.innovations)
        ((_, band),) = frames.bands(
            np.zeros((len(flat), 1)), np.ones((len(flat), 1, 1)), None, level
        )
        columns = [(name, band | own) for name, own in frames.values(flat, None, "e")]
        return plots.over_time(self.rows, columns, components, level, None, ax)

    def __str__(self) -> str:
        size, nis = self.size(), self.nis()
        lines = [
            f"mean square {nis.ratio:.3g}, which should be 1 (p = {size.p_value:.2g})",
            f"{nis.inside:.1%} of NIS within their 95% bounds",
        ]
        if self.rows.lengths.max() > 1:
            lines.append(f"whiteness p = {self.whiteness().p_value:.2g}")
        return "\n".join(lines)
