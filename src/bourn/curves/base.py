"""What all noises share. A noise is a white term plus any number of correlated *parts*."""

import functools
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen
from bourn.curves.covariances import Covariances
from bourn.curves.points import Points, read_points, read_times, read_values
from bourn.curves.settings import Settings, Shape
from bourn.gaussian.kernels.conditioning import LOG_2PI


class Noise(Frozen):
    """A Gaussian process of mean zero. Add noises with ``+``.

    A parameter that is None is estimated by `bourn.fit_curve`; the methods need them all. They
    take times in any order, and add the squares of `sigma` to the variances of the points.
    """

    white: float | None
    approximates: "Noise | None" = None

    @property
    def parts(self) -> "tuple[Part, ...]":
        return ()

    @property
    def unknown(self) -> tuple[str, ...]:
        """The parameters that were left out."""
        own = [n for p in self.parts for n in (p.amplitude, *p.shaped_by) if getattr(p, n) is None]
        return (*own, *["white" if self.parts else "variance"] * (self.white is None))

    def log_likelihood(self, t: Any, residuals: Any, *, sigma: Any = None) -> float:
        """The log density of the `residuals` at the times `t`. NaN marks a missing one."""
        values = read_values("residuals", residuals)
        points = read_points(t, values, sigma, "residuals")
        square, log_det = Covariances(self, points).measure(self.settings, values[points.rows])
        return -0.5 * (square + log_det + len(points) * LOG_2PI)

    def whiten(self, t: Any, residuals: Any, *, sigma: Any = None) -> Array:
        """The `residuals`, made independent and standard normal if they are this noise."""
        values = read_values("residuals", residuals)
        points = read_points(t, values, sigma, "residuals")
        whitener = Covariances(self, points).whitener(self.settings)
        return points.restore(whitener(values[points.rows, None])[0][:, 0])

    def covariance(self, t: Any, s: Any = None) -> Array:
        """The matrix for the times `t`; or between them and other measurements, at times `s`."""
        times, clock = read_times("t", t)
        points = Points(times, slice(None), None, clock)
        others = (
            None if s is None else Points(read_times("s", s, clock)[0], slice(None), None, clock)
        )
        return Covariances(self, points).matrix(self.settings, others)

    def simulate(self, t: Any, *, rng: Any = None, sigma: Any = None) -> Array:
        """One draw at the times `t`."""
        points = read_points(t, None, sigma)
        return points.restore(Covariances(self, points).draw(self.settings, checks.generator(rng)))

    @functools.cached_property
    def settings(self) -> Settings:
        if self.unknown:
            raise InputError(
                f"{self!r} leaves out {', '.join(self.unknown)}; only fit_curve can estimate that"
            )
        shapes = [{n: np.array([getattr(p, n)]) for n in p.shaped_by} for p in self.parts]
        amplitudes = np.array([[getattr(part, part.amplitude) for part in self.parts]])
        return Settings(shapes, amplitudes, np.array([self.white]), np.ones(1))

    def filled(self, settings: Settings, points: Points) -> "Noise":
        """The same kind of noise, with the values of the first of those settings."""
        white, parts = float(settings.white[0]), []
        for part, shape, size in zip(
            self.parts, settings.shapes, settings.amplitudes[0], strict=True
        ):
            own = {name: value[0] for name, value in shape.items()} | {part.amplitude: size}
            parts.append(part.replace(**own, **part.pinned(points), white=white * (part is self)))
        if isinstance(self, Part):
            return parts[0]
        return Sum((*parts, White(white))) if parts else White(white)

    def __add__(self, other: "Noise") -> "Noise":
        return Sum((self, other)) if isinstance(other, Noise) else NotImplemented

    def __repr__(self) -> str:
        given = (f"{k}={_brief(v)}" for k, v in self.recipe.arguments.items() if v is not None)
        return f"{type(self).__name__}({', '.join(given)})"


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        short = value.ndim == 1 and len(value) <= 12
        return f"[{', '.join(map(_brief, value))}]" if short else f"<{value.shape} array>"
    if isinstance(value, float | int):
        return f"{value:.4g}"
    return repr(value) if isinstance(value, Noise) else "<function>"


class Range(NamedTuple):
    """A prior that is flat from `low` to `high`, and falls off as a normal of that `shoulder`."""

    low: float
    high: float
    shoulder: float


class Part(Noise):
    """One correlated process, with a white term of its own.

    Each argument in `shaped_by` has *coordinates*, in which it is unbounded: its logarithm, unless
    the part says otherwise.
    """

    form: ClassVar[Literal["markov", "basis", "dense"]]
    amplitude: ClassVar[str] = "variance"  # the argument that multiplies the covariance
    shaped_by: ClassVar[tuple[str, ...]] = ()
    lean: ClassVar[float] = 0.0  # the prior of the log amplitude grows as this power of it

    @property
    def parts(self) -> "tuple[Part, ...]":
        return (self,)

    @property
    def longest(self) -> float:
        """The longest time scale that the prior finds plausible, as a share of the record.

        No record can tell a slower noise from the curve, so without a limit the error bar of a
        level or a trend would be infinite. The limits are those at which error bars hold for
        records of five time scales, and are still under twice as wide as with the noise known.
        """
        return 0.33

    @property
    def is_timed(self) -> bool:
        """False if it is given row by row."""
        return True

    def between(self, a: Points, b: Points, shape: Shape) -> Array:
        """The covariances at unit amplitude, under the first entry of `shape`."""
        raise NotImplementedError

    def variances(self, points: Points) -> Array:
        """At unit amplitude."""
        return np.ones(len(points))

    def ranges(self, name: str, points: Points) -> list[Range]:
        """The prior of each coordinate of an argument; here, of a time scale."""
        gap, span = points.extent
        return [Range(np.log(gap), np.log(self.longest * span), 0.4)]

    def decode(self, name: str, coordinates: Array) -> Array:
        return np.exp(coordinates[:, 0])

    def guesses(self, name: str, points: Points, residuals: Array) -> Array | None:
        """Coordinates that a search should try, if it could miss them."""
        return None

    def pinned(self, points: Points) -> dict[str, Any]:
        """Arguments that were read from the points, for a fitted copy to keep."""
        return {}


def optional(name: str, value: Any, *, zero: bool = False) -> float | None:
    """A positive number, or None for one that is to be estimated."""
    if value is None:
        return None
    if zero and checks.shaped(name, value, ()) == 0:
        return 0.0
    number = checks.positive(name, value)
    if not 1e-280 < number < 1e280:
        raise InputError(f"{name} is {number:g}, which is beyond float64; change the units")
    return number


class White(Noise):
    """Independent errors of equal `variance`."""

    variance: float | None

    def __init__(self, variance: float | None = None) -> None:
        checked = optional("variance", variance, zero=True)
        self._set(variance=checked, white=checked)


class Sum(Noise):
    """Independent noises, added. ``a + b`` makes one.

    It has one white term, the total of theirs. That is estimated if there is a `White()` with no
    variance, or if some term leaves it out and none gives a positive one.
    """

    terms: tuple[Noise, ...]

    def __init__(self, terms: tuple[Noise, ...]) -> None:
        listed = tuple(terms) if np.iterable(terms) else ()
        if not listed or not all(isinstance(term, Noise) for term in listed):
            raise InputError("terms must list noises from bourn.noise")
        flat = tuple(
            t for term in listed for t in (term.terms if isinstance(term, Sum) else [term])
        )
        if any(term.approximates is not None for term in flat):
            raise InputError("add the noises first, and then approximate their sum by a basis")
        given = sum(term.white or 0.0 for term in flat)
        open_terms = [term for term in flat if term.white is None]
        free = any(isinstance(term, White) or not given for term in open_terms)
        if free and given:
            raise InputError("the white variance is both given and left to White(); choose one")
        self._set(terms=flat, white=None if free else given)

    @property
    def parts(self) -> tuple[Part, ...]:
        return tuple(part for term in self.terms for part in term.parts)

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.terms))
