"""What `fit_curve` returns."""

import copy
import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.clock import Clock
from bourn.core.consistency import Test
from bourn.core.errors import InputError
from bourn.curves import choice, report
from bourn.curves.base import Noise
from bourn.curves.covariances import Covariances
from bourn.curves.curve import Curve
from bourn.curves.estimation import Estimate
from bourn.curves.law import limits
from bourn.curves.points import Points, read_times, read_variances
from bourn.gaussian.kernels.conditioning import LOG_2PI


class Band(NamedTuple):
    """A value at each time, and its interval."""

    mean: Array
    low: Array
    high: Array


@dataclass(frozen=True, eq=False, repr=False)
class CurveFit:
    """A fitted curve and its noise. Print it for a summary.

    Every error bar carries the uncertainty of what was estimated of the noise, and takes the model
    to be linear in its parameters across that error bar.
    """

    _curve: Curve
    _points: Points
    y: Array
    _estimate: Estimate
    _asked: Noise | None
    outside_basis: Array | None  # under Tumashev's method, the share of each derivative that is
    _axis: Array | None  # t as it was given, if it is one list
    _t_is_time: bool

    @property
    def names(self) -> tuple[str, ...]:
        return self._curve.names

    @property
    def params(self) -> Array:
        """The best parameters under `noise`."""
        return frozen(self._estimate.solution.tangent.params)

    @property
    def cov(self) -> Array:
        loads = self._estimate.law.loads
        return np.asarray(loads @ loads.T)

    @property
    def stderr(self) -> Array:
        return np.asarray(np.hypot.reduce(self._estimate.law.loads, axis=1))

    @property
    def noise(self) -> Noise:
        """The most probable noise, with no parameter left out."""
        return self._estimate.noise

    @property
    def noise_chances(self) -> dict[str, float]:
        """If the noise was chosen, the probability of each candidate that had some."""
        return dict(self._estimate.chances)

    @property
    def sigma_scale(self) -> float:
        """The factor on `sigma`, if one was estimated."""
        return 1.0 if self._points.variances is None else math.sqrt(self._estimate.gain)

    @property
    def converged(self) -> bool:
        return self._estimate.solution.converged and self._estimate.is_settled

    @property
    def residuals(self) -> Array:
        """`y` less the curve."""
        return self._points.restore(self._estimate.solution.tangent.columns[:, -1])

    @property
    def whitened(self) -> Array:
        """The residuals, made independent and standard normal if the model and noise are right."""
        return self._points.restore(self._whitened[0])

    @property
    def log_likelihood(self) -> float:
        """Of `y`, under `params` and `noise`."""
        whitened, log_det = self._whitened
        return -0.5 * float(whitened @ whitened + log_det + len(whitened) * LOG_2PI)

    @functools.cached_property
    def _whitened(self) -> tuple[Array, float]:
        settings = self.noise.settings._replace(gain=np.array([self._estimate.gain]))
        whiten = Covariances(self.noise, self._points).whitener(settings)
        whitened, log_det = whiten(self._estimate.solution.tangent.columns[:, -1:])
        return whitened[:, 0].copy(), log_det

    def whiteness(self, lags: int | None = None) -> Test:
        """Ljung and Box's test of the whitened residuals. A small `p_value` is a bad sign."""
        return choice.whiteness(self._whitened[0], lags)

    def interval(self, level: float = 0.95) -> Array:
        """The low and high limit of each parameter, (parameters, 2), within its bounds."""
        law = self._estimate.law
        found = limits(law.weights, law.steps, np.hypot.reduce(law.roots, axis=2), law.dof, level)
        return np.asarray((self.params + found).clip(*self._curve.differences.bounds).T)

    def band(self, t: Any = None, level: float = 0.95) -> Band:
        """The curve at `t`, by default the data's, and the interval of its true value at each."""
        law, (mean, J) = self._estimate.law, self._tangent_at(t)
        chosen, weights = law.thinned(48)
        steps, roots = law.steps[chosen], law.roots[chosen]
        pieces = [
            limits(weights, steps @ part.T, np.linalg.norm(part @ roots, axis=2), law.dof, level)
            for part in np.array_split(J, -(-len(J) // 2048))
        ]
        return Band(mean, *(mean + np.hstack(pieces)))

    def predict(self, t: Any, level: float = 0.95, *, sigma: Any = None, times: Any = None) -> Band:
        """New measurements at `t`, given the data: near them, the noise is partly known.

        `sigma` is their own error; if the data had one, it is by default the median of those.
        """
        law, points, (curve, J) = self._estimate.law, self._points, self._tangent_at(t)
        if self.outside_basis is not None:
            raise InputError("Tumashev's method does not estimate the noise's path; use band()")
        when = t if times is None and self._t_is_time else times
        new = Points(np.zeros(len(J)), slice(None))
        if self.noise.parts:
            if when is None:
                raise InputError("the noise has times of its own; give the new ones as times=")
            new = Points(
                read_times("times", when, points.clock)[0], slice(None), None, points.clock
            )
            if len(new) != len(J):
                raise InputError(f"times has {len(new)} rows; it must have {len(J)}")
        own = 0.0 if points.variances is None else np.median(points.variances)
        own = own if sigma is None else read_variances(sigma, len(J), slice(None))
        nodes = [(n, s, k) for n, s in self._estimate.nodes for k in range(len(s.white))]
        chosen, weights = law.thinned(16)
        centres, scales = np.empty((2, len(chosen), len(J)))
        for i, node in enumerate(chosen):
            noise, settings, k = nodes[node]
            settings, columns = settings.take([k]), self._estimate.solution.tangent.columns
            means, variances = Covariances(noise, points).condition(settings, columns, new)
            slopes = J - means[:, :-1]
            gain = 1.0 if points.variances is None else settings.gain[0]
            variances += (
                settings.white[0] + gain * own + ((slopes @ law.roots[node]) ** 2).sum(axis=1)
            )
            centres[i], scales[i] = means[:, -1] + slopes @ law.steps[node], np.sqrt(variances)
        return Band(
            curve + weights @ centres, *(curve + limits(weights, centres, scales, law.dof, level))
        )

    def plot(self, level: float = 0.95, *, ax: Any = None) -> Any:
        """Draw the data, the curve and its band; and below, the whitened residuals.

        Given one `ax`, it draws only the first. Returns the axes.
        """
        return report.plot(self, checks.level(level), ax)

    def _tangent_at(self, t: Any) -> tuple[Array, Array]:
        curve = self._curve
        if t is None:
            t, count = curve.t, curve.count
        elif self._axis is not None:
            t = read_times("t", t, Clock.starting(self._axis))[0]
            count = len(t)
        else:
            t = checks.numbers("t", t) if isinstance(t, list) else t
            with np.errstate(all="ignore"):
                count = np.size(curve.function(t, *self.params))
        own = copy.deepcopy(curve.differences)
        curve = dataclasses.replace(curve, t=t, count=count, rows=slice(None), differences=own)
        mean = curve.values(self.params).copy()
        return mean, curve.derivatives(self.params, mean, np.empty((count, len(self.names))))

    def __repr__(self) -> str:
        return report.summary(self)
