"""The dynamic Bayesian network."""

import functools
from collections.abc import Sequence
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.frozen import Frozen
from bourn.discrete.free import Free, Prior
from bourn.discrete.results import Training, per_draw
from bourn.discrete.verbs import blank_rows
from bourn.gaussian.discrete import LinearGaussian
from bourn.networks import drawing, evidence, exchange, learning, linear, particles
from bourn.networks.circuit import Circuit
from bourn.networks.evidence import Observed
from bourn.networks.exact import Engine
from bourn.networks.nodes import Node
from bourn.networks.results import Beliefs, Explanation, Forecast, Simulation, by_name
from bourn.networks.stream import Stream
from bourn.networks.structure import Structure, read_initial, read_slice
from bourn.nonlinear.methods import Particles

Method: TypeAlias = Literal["exact", "particle"] | Particles


class DBN(Frozen):
    """Named variables that repeat at each step, each depending on a few of the others.

    `transition` has a node for every variable. `initial` has those that differ in the first step,
    which must include all that look back; for longer lags it is a list of the first few slices.

    The data `y` are a dict or a data frame of what was observed, or a list of those for a batch.
    `steps` is the length, if it is more than the evidence shows. See docs/networks.md.
    """

    initial: tuple[tuple[Node, ...], ...]
    transition: tuple[Node, ...]
    structure: Structure
    variables: tuple[str, ...]

    def __init__(self, initial: Any, transition: Any) -> None:
        self._set(initial=read_initial(initial), transition=read_slice("transition", transition))
        if not self.transition:
            raise InputError("transition is empty; give a node for each variable")
        structure = Structure(self.initial, self.transition)
        self._set(structure=structure, variables=structure.names)

    @classmethod
    def read(cls, path: Any, slices: Sequence[str] | None = None) -> Self:
        """An unrolled network in BIF or another format of pyAgrum's. See `from_pyagrum`."""
        return cls(*exchange.read(path, slices))

    @classmethod
    def from_pyagrum(cls, network: Any, slices: Sequence[str] | None = None) -> Self:
        """From an unrolled network whose names end in `slices`: by default a number, or 0 and t."""
        return cls(*exchange.rolled(network, slices))

    def to_pyagrum(self, steps: int | None = None) -> Any:
        """Unrolled, with names such as "rain_0"; by default as far as the first transition."""
        return exchange.unrolled(self.structure, steps)

    def to_linear_gaussian(
        self, observed: Sequence[str] | None = None, steps: int | None = None
    ) -> LinearGaussian:
        """The model whose state begins with `variables`, and which sees `observed` exactly.

        By default those are the variables that have no children.
        """
        own = self.structure
        if not own.is_linear:
            raise InputError("only a network of Linear nodes is a linear Gaussian model")
        names = (own.leaves or own.names) if observed is None else observed
        names = [names] if isinstance(names, str) else names
        return linear.compiled(own, [own.number(name, "observed has") for name in names], steps)

    def node(self, name: str, step: int | None = None) -> Any:
        """That variable's node in the transition, or at that step."""
        v, phases = self.structure.number(name, "name is"), self.structure.phases
        phase = phases[-1 if step is None else min(checks.count("step", step, 0), len(phases) - 1)]
        return next(family.node for family in phase if family.variable == v)

    @functools.cached_property
    def engine(self) -> Engine:
        if self.structure.is_linear:
            raise InputError("this is for networks of tables; use to_linear_gaussian() for it")
        if not self.structure.is_discrete:
            raise InputError(
                'a mix of Table and Linear nodes has no exact inference; use method="particle"'
            )
        circuit = Circuit(self.structure)
        return Engine(circuit, [node.probabilities for node in circuit.nodes])

    def filter(
        self, y: Any, *, steps: int | None = None, method: Method = "exact", rng: Any = None
    ) -> Beliefs:
        """Each variable given the evidence up to its step."""
        given, cloud = self._read(y, steps, method)
        return Beliefs.of(self.structure, given.rows, *self._laws("filter", given, cloud, rng))

    def smooth(
        self, y: Any, *, steps: int | None = None, method: Method = "exact", rng: Any = None
    ) -> Beliefs:
        """Each variable given all the evidence."""
        given, cloud = self._read(y, steps, method)
        return Beliefs.of(self.structure, given.rows, *self._laws("smooth", given, cloud, rng))

    def log_likelihood(
        self, y: Any, *, steps: int | None = None, method: Method = "exact", rng: Any = None
    ) -> Any:
        """The log density of the evidence: a float, or one for each series of a batch."""
        given, cloud = self._read(y, steps, method)
        if cloud:
            return given.rows.per_series(
                particles.log_likelihood(self.structure, given, cloud, rng)
            )
        if self.structure.is_linear:
            return linear.run("log_likelihood", self.structure, given)
        return given.rows.per_series(self.engine.filter(given, keep=False).log_likelihood)

    def forecast(
        self, y: Any, steps: int = 1, *, method: Method = "exact", rng: Any = None
    ) -> Forecast:
        """The laws of the variables in the `steps` after the evidence."""
        (_, past, _, _), cloud = self._read(y, None, method)
        given = evidence.read(self.structure, y, ahead=checks.count("steps", steps))
        later = given.rows.steps() >= np.repeat(past.lengths, given.rows.lengths)
        table = self._laws("filter", given, cloud, rng)[0][later]
        rows, own = past.continued(past.lengths, given.rows.lengths), self.structure
        observations = Beliefs.of(own, rows, table, only=own.leaves)
        return Forecast(Beliefs.of(own, rows, table), observations, rows=rows)

    def most_likely(self, y: Any, *, steps: int | None = None) -> Explanation:
        """The most probable values of all the variables together, observed or not."""
        given, own = self._read(y, steps)[0], self.structure
        rows, density = given.rows, None
        if own.is_linear:
            values = linear.marginals("smooth", own, given)[0][:, ::2]
        else:
            out = self.engine.trace(given, 1, None)
            values, density = out.values[:, 0], rows.per_series(out.log_likelihood)
        states = {name: rows.per_row(part) for name, part in by_name(own, values).items()}
        return Explanation(states, density, rows=rows, labels=dict(own.states))

    def simulate(self, steps: int, *, rng: Any = None, series: int | None = None) -> Simulation:
        """Draw every variable for `steps` steps; or, with `series`, that many such paths."""
        rows, own = blank_rows(steps, series), self.structure
        drawn = by_name(own, drawing.simulate(own, len(rows), steps, checks.generator(rng)))
        states = {name: rows.per_row(part) for name, part in drawn.items()}
        seen: Any = {name: states[name] for name in own.leaves}
        if series is not None:
            seen = [{name: part[i] for name, part in seen.items()} for i in range(series)]
        return Simulation(states, seen, rows=rows, labels=dict(own.states))

    def sample_posterior(
        self,
        y: Any,
        draws: int = 1,
        *,
        steps: int | None = None,
        method: Method = "exact",
        rng: Any = None,
    ) -> dict[str, Any]:
        """Each variable's paths (draws, T) given the evidence. For a batch, a list of those."""
        (given, cloud), own = self._read(y, steps, method), self.structure
        draws, generator = checks.count("draws", draws), checks.generator(rng)
        if cloud:
            paths = particles.paths(own, given, cloud, draws, generator)
        elif own.is_linear:
            paths = linear.run("sample_posterior", own, given, draws, rng=generator)
            paths = np.concatenate(paths, axis=1) if isinstance(paths, list) else paths
        else:
            paths = self.engine.trace(given, draws, generator).values.swapaxes(0, 1)
        return {name: per_draw(given.rows, part) for name, part in by_name(own, paths).items()}

    def fit(
        self,
        y: Any,
        free: Free = None,
        *,
        prior: Prior = None,
        restarts: int = 0,
        rng: Any = 0,
        max_iterations: int = 1000,
        tolerance: float = 1e-3,
    ) -> Training[Self]:
        """Learn the tables by EM, from this network's values. The options are as in `HMM.fit`."""
        given = self._read(y, None)[0]
        return learning.fit(self, given, free, prior, restarts, rng, max_iterations, tolerance)

    def stream(self) -> Stream:
        """A live filter, for a network of tables."""
        return Stream(self)

    def _read(
        self, y: Any, steps: int | None, method: Method = "exact"
    ) -> tuple[Observed, Particles | None]:
        if not isinstance(method, Particles) and str(method) not in ("exact", "particle"):
            raise InputError(
                f'method is {method!r}; give "exact", "particle" or a bourn.nonlinear.Particles'
            )
        if method == "exact" and not self.structure.is_linear:
            _ = self.engine  # which refuses a wide network, before the evidence takes any room
        cloud = Particles() if method == "particle" else None
        own = method if isinstance(method, Particles) else cloud
        return evidence.read(self.structure, y, steps), own

    def _laws(
        self, verb: str, given: Observed, cloud: Particles | None, rng: Any
    ) -> tuple[Array, Array, Array | None]:
        """Marginals laid out as the evidence is, log-likelihoods, and a cloud's effective sizes."""
        if cloud:
            return particles.marginals(verb, self.structure, given, cloud, rng)
        if self.structure.is_linear:
            return *linear.marginals(verb, self.structure, given), None
        out = self.engine.filter(given) if verb == "filter" else self.engine.smooth(given)[0]
        return out.possible(given.rows).values, out.log_likelihood, None

    def __repr__(self) -> str:
        return f"<DBN of {', '.join(self.variables)}>"
