"""Conditionally Markov sequences: Markov, once one of their ends is known."""

import functools
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from bourn.cm import forms, laws, learning, precision, responses, structure
from bourn.cm.chain import Anchor, Chain, from_arguments, read_anchor
from bourn.cm.destination import read_selector
from bourn.cm.induction import in_steps, pin
from bourn.cm.journey import Journey
from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.gaussian import Gaussian
from bourn.core.recipe import Recipe, arrays_in, rebuilt
from bourn.core.results import Estimate
from bourn.core.series import Rows
from bourn.gaussian.base import LinearModel
from bourn.gaussian.discrete import LinearGaussian
from bourn.gaussian.kernels.plan import System
from bourn.gaussian.problem import Problem
from bourn.gaussian.robust import GAUSSIAN

_SENSOR = "observation", "observation_cov", "observation_offset", "observation_dof"


class CM(Journey):
    """The states x[0], ..., x[N], each of which follows from the one before and from an end a::

        x[k+1] = transition[k] x[k] + gain[k] a + offset[k] + N(0, transition_cov[k])

    With `endpoints`, the law of x[0] and a, the model is CM_L: a is x[N], and the stacks have
    N - 1 entries; or a is `selector` times x[N], and they have N. With `initial`, the law of x[0],
    it is CM_F: a is x[0], and they have N. If no matrix is a stack, give N as `steps`. `mean`
    gives the states' means in place of offsets. The sensor is that of `LinearGaussian`, and by
    default sees each state exactly. See docs/cm.md.
    """

    anchor: Anchor  # which end a is
    transition: Array
    gain: Array
    offset: Array
    transition_cov: Array
    endpoints: Gaussian | None
    initial: Gaussian
    selector: Array
    observation: Array
    observation_cov: Array
    observation_offset: Array
    observation_dof: float | None
    model: LinearModel | None = None  # the one that it was induced from
    _chain: Chain
    _source: "CM | None" = None  # the same sequence in another form, if it was made from one
    _relation: Array | None = None  # of `Induced`, if the model is

    def __init__(
        self,
        transition: ArrayLike,
        gain: ArrayLike,
        transition_cov: ArrayLike,
        endpoints: laws.Law | None = None,
        *,
        initial: Gaussian | None = None,
        offset: ArrayLike | None = None,
        mean: ArrayLike | None = None,
        steps: int | None = None,
        selector: ArrayLike | None = None,
        observation: ArrayLike | None = None,
        observation_cov: ArrayLike | None = None,
        observation_offset: ArrayLike | None = None,
        observation_dof: float | None = None,
    ) -> None:
        given = dict(locals())
        chain, checked = from_arguments(given)
        self._begin(chain, {name: given[name] for name in _SENSOR})
        self.recipe.arguments.update(checked)

    @classmethod
    def _of(cls, chain: Chain, sensor: dict[str, Any], rows: Rows | None = None) -> Self:
        self = cls.__new__(cls)
        self._begin(chain, sensor, rows)
        return self

    def _begin(self, chain: Chain, sensor: dict[str, Any], rows: Rows | None = None) -> None:
        for name in sensor.keys() - set(_SENSOR):
            raise InputError(f"{name} is not one of the sensor's arguments, {', '.join(_SENSOR)}")
        n, given = chain.n, {k: v for k, v in sensor.items() if v is not None}
        m = checks.size("observation", given.setdefault("observation", np.eye(n)), -2)
        given.setdefault("observation_cov", np.zeros((m, m)))
        still = LinearGaussian(np.eye(n), np.zeros((n, n)), **given)
        if still.matrices.horizon not in (None, chain.steps + 1):
            raise InputError(
                f"the sensor is for {still.matrices.horizon} states; there are {chain.steps + 1}"
            )
        self._carry(still.matrices, chain[:3], chain.ends, still.tails, rows)
        own = slice(chain.steps - chain.copies_last)
        stacks = {
            "transition": chain.A,
            "gain": chain.B,
            "offset": chain.b,
            "transition_cov": chain.G,
        }
        last = chain.anchor == "last"
        arguments: dict[str, Any] = {
            **{name: stack[own] if own.stop else stack[0] for name, stack in stacks.items()},
            "endpoints" if last else "initial": chain.ends if last else chain.origin,
            "steps": chain.steps,
            **({"selector": chain.selector} if last and not chain.copies_last else {}),
            **{name: getattr(still, name) for name in _SENSOR},
        }
        self._set(
            **{name: stack[own] for name, stack in stacks.items()},
            **{name: arguments[name] for name in _SENSOR},
            anchor=chain.anchor,
            endpoints=chain.ends if last else None,
            initial=chain.origin,
            selector=checks.finite("selector", chain.selector),
            recipe=Recipe(CM, arguments),
            _chain=chain,
        )

    @classmethod
    def induced(
        cls,
        model: LinearModel,
        steps: int | None = None,
        *,
        endpoints: laws.Law,
        times: Any = None,
        selector: ArrayLike | None = None,
    ) -> Self:
        """Keep how `model` moves between given ends, and give the ends the law `endpoints`.

        That law is on the first state and the destination: the last state, what the model observes
        of it, or `selector` times it. A continuous-time model takes the N + 1 `times` of the states
        in place of `steps`. The model's own initial law plays no part. The result is reciprocal.
        """
        markov, rows = in_steps(model, steps, times)
        n, last, law = markov.n, rows.total - 1, laws.read("endpoints", endpoints)
        ends = laws.joint("endpoints", law, n)
        D = read_selector(markov, len(ends.mean) - n, selector)
        *stacks, relation = pin(markov, 0, last, D, np.full(len(D), last))
        chain = Chain(stacks[0], stacks[1], stacks[2], ends, D, "last")
        if chain.copies_last:  # exactly, also where the noise is singular
            chain.AB[-1], chain.b[-1], chain.G[-1] = np.eye(n, 2 * n, n), 0.0, 0.0
        self = cls._of(chain, _sensor_of(model), rows)
        arguments = {
            "model": model,
            "steps": last if times is None else None,
            "endpoints": law,
            "times": None if times is None else rows.labels,
            "selector": D,
        }
        self._set(recipe=Recipe(CM.induced, arguments), _relation=relation, model=model)
        return self

    @classmethod
    def from_precision(
        cls,
        precision: Any,
        size: int = 1,
        *,
        anchor: Anchor = "last",
        mean: ArrayLike = 0.0,
        tolerance: float = structure.TOLERANCE,
        **sensor: Any,
    ) -> Self:
        """The CM_L or CM_F model with that precision, dense or sparse, for states of `size`."""
        chain = _read_precision(precision, size, read_anchor(anchor), tolerance)
        return cls._of(chain.centred(mean), sensor)

    @classmethod
    def from_parts(
        cls,
        markov: LinearGaussian,
        gamma: ArrayLike,
        endpoint: Gaussian,
        *,
        anchor: Anchor = "last",
        selector: ArrayLike | None = None,
        **sensor: Any,
    ) -> Self:
        """The inverse of `parts`. The sensor is that of `markov`, unless it is given."""
        chain = forms.from_parts(markov, gamma, endpoint, read_anchor(anchor), selector)
        return cls._of(chain, _sensor_of(markov) | sensor)

    @classmethod
    def from_neighbours(
        cls, centre: ArrayLike, coupling: ArrayLike, endpoints: laws.Law, **sensor: Any
    ) -> Self:
        """The reciprocal model with those `neighbours` equations, whose noise has mean zero."""
        return cls._of(forms.from_neighbours(centre, coupling, endpoints), sensor)

    @classmethod
    def learn(
        cls,
        paths: Any,
        model: LinearModel | None = None,
        *,
        anchor: Anchor = "last",
        times: Any = None,
        selector: ArrayLike | None = None,
        **sensor: Any,
    ) -> Self:
        """A model of complete trajectories of the state, whose ends have their sample law.

        With no `model`, each step is a regression of its own, and the paths must be of one length.
        With one, the result is induced by it, with its noise multiplied by the most likely factor,
        and has the steps or `times` of the longest path.
        """
        flat, rows = learning.read_paths(paths)
        if model is None:
            if times is not None or selector is not None:
                raise InputError("times= and selector= need model=")
            return cls._of(learning.regress(flat, rows, read_anchor(anchor)), sensor)
        if sensor or anchor != "last" or getattr(model, "size", 0) != flat.shape[1]:
            raise InputError(
                f"model must be a linear model of the paths' {flat.shape[1]} states; it gives the "
                "sensor, and the anchor is the last state"
            )
        timed = times is not None or model.matrices.continuous
        n, longest = model.size, int(rows.lengths.argmax())
        p = n if selector is None else checks.size("selector", selector, -2)
        D = read_selector(model.matrices, p, selector)
        moments, _, rows = rows.times(times) if timed else (None, None, rows)
        factor = learning.noise_factor(model, flat, rows, moments, D)
        noises = "transition_cov", "motion.intensity", "motion.diffusion"
        scaled = rebuilt(model, {k: factor * v for k, v in arrays_in(model) if k in noises})
        ends = learning.sample_law(np.hstack([flat[rows.starts[:-1]], flat[rows.lasts] @ D.T]))
        when = {"times": rows[longest].labels} if timed else {"steps": rows[longest].total - 1}
        return cls.induced(scaled, endpoints=ends, selector=D, **when)

    def classify(self, tolerance: float = structure.TOLERANCE) -> structure.Kind:
        """The narrowest of "markov", "reciprocal", "cm_l" and "cm_f".

        An equation holds if it is out by less than `tolerance` times the size of its terms.
        """
        if self._source is not None:  # which has the digits that a change of form rounds off
            kind = self._source.classify(tolerance)
            return (
                kind if kind in ("markov", "reciprocal") else "cm_l" if kind == "cm_f" else "cm_f"
            )
        return structure.of_chain(
            self._chain, checks.positive("tolerance", tolerance), self._relation
        )

    def precision(self) -> Any:
        """The inverse covariance of all the states end to end, as a `scipy.sparse.csr_array`."""
        blocks, kind = precision.of_chain(self._chain), self.classify(2.0**-40)
        if kind == "markov":  # then these hold only rounding
            blocks.border[:] = 0.0
        elif kind == "reciprocal":
            blocks.border[1:-1] = 0.0
        return precision.assemble(blocks, self.anchor)

    def boundary(self, first: Literal["origin", "destination"]) -> tuple[laws.Link, laws.Link]:
        """The `endpoints` as a pair: the law of the `first` end, and of the other given it."""
        if self.endpoints is None or first not in ("origin", "destination"):
            raise InputError(
                'a CM_L model has a boundary form with "origin" or "destination" first'
            )
        origin, destination = slice(self.size), slice(self.size, None)
        if first == "origin":
            return laws.split(self.endpoints, origin, destination)
        return laws.split(self.endpoints, destination, origin)[::-1]

    def parts(self) -> forms.Parts:
        """The sequence as a Markov one plus a multiple of its endpoint."""
        return forms.to_parts(self._chain, _sensor_of(self))

    def neighbours(self) -> forms.Neighbours:
        """A reciprocal model as equations between each state and its two neighbours."""
        self._require_reciprocal()
        return forms.to_neighbours(self._chain)

    def reversed(self) -> Self:
        """The backward model: that of x[N], ..., x[0]. CM_L becomes CM_F, and CM_F CM_L."""
        sensor = {
            name: value[::-1] if np.ndim(value) > 2 - name.endswith("offset") else value
            for name, value in _sensor_of(self).items()
        }
        return self._derived("reversed", forms.reverse(self._chain), sensor, None)

    def anchored(self, anchor: Anchor) -> Self:
        """The same sequence, conditioned on the whole of that end. A change needs it reciprocal."""
        if read_anchor(anchor) == self.anchor and (anchor == "first" or self._chain.copies_last):
            return self
        self._require_reciprocal()
        return self._derived(
            anchor, forms.anchored(self._chain, anchor), _sensor_of(self), self._rows
        )

    def inducing(self, reach_cov: ArrayLike | None = None) -> LinearGaussian:
        """A Markov model that induces this reciprocal one.

        There is one for each `reach_cov`, which is its covariance of x[N] given x[0].
        """
        self._require_reciprocal()
        F, Q, shift = forms.inducing(self.anchored("last")._chain, reach_cov)
        return LinearGaussian(
            F, Q, initial=self.initial, transition_offset=shift, **_sensor_of(self)
        )

    def _derived(self, form: str, chain: Chain, sensor: dict[str, Any], rows: Rows | None) -> Self:
        other = self._of(chain, sensor, rows)
        other._set(_source=self, recipe=Recipe(converted, {"source": self, "form": form}))
        return other

    def _require_reciprocal(self) -> None:
        if self._source is not None and self.classify() in ("markov", "reciprocal"):
            return
        if self._relation is None:
            forms.require_reciprocal(self._chain)

    @functools.cached_property
    def _responses(self) -> System:
        return responses.whitened(self._chain, self.matrices)

    def _smooth(self, problem: Problem) -> Estimate:
        found = responses.smooth(self._responses, problem) if self.tails == GAUSSIAN else None
        return super()._smooth(problem) if found is None else found


def converted(source: CM, form: str) -> CM:
    return source.reversed() if form == "reversed" else source.anchored(read_anchor(form))


def _sensor_of(model: Any) -> dict[str, Any]:
    return {name: getattr(model, name) for name in _SENSOR}


def _read_precision(matrix: Any, size: int, anchor: Anchor, tolerance: float) -> Chain:
    entries = precision.read_precision(matrix, size, checks.positive("tolerance", tolerance))
    return precision.to_chain(entries, anchor)
