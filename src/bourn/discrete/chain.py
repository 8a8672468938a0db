"""A Markov chain of any kind, as the one first-order chain that the kernels run."""

import functools
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array, frozen
from bourn.core.errors import InputError
from bourn.discrete import laws
from bourn.discrete.kernels.backward import Counts
from bourn.discrete.kernels.plan import Columns, aligned, padded, panels

_NO_PANELS = aligned(0, 0, 0, 8)
NO_COUNTS = Counts(np.zeros((0, 0)), _NO_PANELS)
_MOST_DENSE_STATIONARY = 600


class Chain:
    """Move k goes from `sources[k]` to `targets[k]`, with probability `values[step, k]`.

    The last row of `values` serves all later steps. A state stands for the model's own state
    ``state % shown``, and in a chain of higher order also for those before it.
    """

    def __init__(self, initial: Array, sources: Array, targets: Array, values: Array, shown: int):
        self.initial, self.sources, self.targets = frozen(initial), sources, targets
        self.values, self.shown, self.states = values, shown, len(initial)
        self.width = padded(self.states)
        entries = self.states * self.width
        wasteful = len(values) > 1 and self.states < 6
        self.is_dense = not wasteful and entries <= 6 * len(sources) + 32 * self.states
        self.cost = 20 + (entries // 8 if self.is_dense else 2 * len(sources))

    @functools.cached_property
    def _by_target(self) -> Array:
        return np.argsort(self.targets, kind="stable")

    @functools.cached_property
    def columns(self) -> Columns:
        order = self._by_target
        offsets = np.searchsorted(self.targets[order], np.arange(self.states + 1))
        values = self.values[:, order]
        indices = frozen(offsets, np.uint32), frozen(self.sources[order], np.uint32)
        return Columns(*indices, frozen(values), frozen(laws.log(values)))

    def _matrices(self) -> Array:
        matrices = np.zeros((len(self.values), self.states, self.states))
        matrices[:, self.sources, self.targets] = self.values
        return matrices

    @functools.cached_property
    def dense(self) -> Array:
        """The lanes past the last state get the total weight, so that they never look faint."""
        return panels(self._matrices(), 1.0, 0.0) if self.is_dense else _NO_PANELS

    @functools.cached_property
    def reverse(self) -> Array:
        return panels(self._matrices().mT, 0.0, 0.0) if self.is_dense else _NO_PANELS

    @functools.cached_property
    def log_dense(self) -> Array:
        return panels(laws.log(self._matrices()), -np.inf, -np.inf) if self.is_dense else _NO_PANELS

    @functools.cached_property
    def transposed(self) -> "Chain":
        return Chain(self.initial, self.targets, self.sources, self.values, self.shown)

    def new_counts(self) -> Counts:
        return Counts(np.zeros(self.values.shape), aligned(*self.dense.shape))

    def expected_moves(self, counts: Counts) -> Array:
        """What the kernels counted, in the order of `values`."""
        moves = np.empty_like(counts.moves)
        moves[:, self._by_target] = counts.moves
        if self.is_dense:
            moves += (
                self.values * counts.panels[:, self.targets // 8, self.sources, self.targets % 8]
            )
        return moves

    def matrix(self, step: int = -1) -> Any:
        from scipy.sparse import csr_array

        values = self.values[min(step, len(self.values) - 1)]
        return csr_array((values, (self.sources, self.targets)), (self.states, self.states))

    def collapse(self, probability: Array) -> Array:
        """Probabilities of the model's own states, from those of the chain's."""
        if self.shown == self.states:
            return probability
        return np.asarray(probability.reshape(*probability.shape[:-1], -1, self.shown).sum(-2))

    def stationary(self) -> Array:
        """The law that the last matrix leaves unchanged."""
        from scipy.sparse import csgraph

        matrix = self.matrix()
        matrix.eliminate_zeros()
        count, classes = csgraph.connected_components(matrix, connection="strong")
        sources, targets = (classes[ends] for ends in matrix.nonzero())
        closed = np.setdiff1d(np.arange(count), sources[sources != targets])
        if len(closed) > 1:
            a, b = (int(np.argmax(classes == c)) % self.shown for c in closed[:2])
            raise InputError(
                f"there is more than one stationary law, as states {a} and {b} never lead to "
                "each other"
            )
        law, inside = np.zeros(self.states), np.flatnonzero(classes == closed[0])
        law[inside] = _balance(matrix[inside][:, inside])
        return np.asarray(law / law.sum())


def _balance(matrix: Any) -> Array:
    """Stationary weights. The diagonal is not used, so rare moves keep their digits."""
    size = matrix.shape[0]
    if size > _MOST_DENSE_STATIONARY:
        from scipy.sparse import diags_array, linalg, vstack

        moves = matrix - diags_array(matrix.diagonal())
        flows = (moves - diags_array(moves.sum(1))).T.tocsr()
        system = vstack([flows[:-1], np.ones((1, size))]).tocsc()
        return np.asarray(linalg.spsolve(system, np.eye(1, size, size - 1)[0]).clip(0))
    rates, law = matrix.toarray(), np.ones(size)
    for k in range(size - 1, 0, -1):  # Grassmann, Taksar and Heyman's elimination
        rates[:k, k] /= rates[k, :k].sum()
        rates[:k, :k] += np.outer(rates[:k, k], rates[k, :k])
    for k in range(1, size):
        law[k] = law[:k] @ rates[:k, k]
        law[: k + 1] /= law[: k + 1].max()
    return law


def read_transition(transition: Any, order: int) -> tuple[Any, int, int | None]:
    """The checked table, its number of states, and the length of a series if it varies in time."""
    several = isinstance(transition, list | tuple) and any(map(laws.is_sparse, transition))
    if several or laws.is_sparse(transition):
        if order > 1:
            raise InputError("a chain of higher order takes a dense table as its transition")
        if several:
            checked: Any = tuple(
                laws.sparse_table(f"transition[{k}]", part) for k, part in enumerate(transition)
            )
            if len({part.shape for part in checked}) > 1:
                raise InputError("the matrices of transition differ in shape")
        else:
            checked = laws.sparse_table("transition", transition)
        shape = (len(checked), *checked[0].shape) if several else checked.shape
    else:
        checked = checks.finite("transition", transition)
        shape = checked.shape
    states = shape[-1] if shape else 0
    varies = order == 1 and len(shape) == 3
    if len(shape) != order + 1 + varies or set(shape[varies:]) != {states} or 0 in shape:
        wanted = "(K, K), or (T - 1, K, K) if it varies" if order == 1 else f"{order + 1} axes of K"
        raise InputError(f"transition has shape {shape}; for K states it must have {wanted}")
    if isinstance(checked, np.ndarray):
        checked = laws.table("transition", checked)
    return checked, states, shape[0] + 1 if varies else None


def build(initial: Array, transition: Any) -> Chain:
    """From checked tables. The order is the number of axes of `initial`."""
    states = initial.shape[0]
    if initial.ndim > 1:
        return _higher(initial, transition)
    if isinstance(transition, np.ndarray):
        stack = transition.reshape(-1, states, states)
        targets, sources = np.nonzero(stack.any(axis=0).T)
        return Chain(initial, sources, targets, stack[:, sources, targets], states)
    matrices: Any = transition if isinstance(transition, tuple) else (transition,)
    sources, targets = sum(matrices[1:], matrices[0]).nonzero()
    values = np.array([matrix[sources, targets] for matrix in matrices])
    return Chain(initial, sources.astype(int), targets.astype(int), values, states)


def _higher(initial: Array, transition: Array) -> Chain:
    """A state is the latest `order` of the model's. Those before the start are taken as 0."""
    states, order, tables = initial.shape[0], initial.ndim, []
    for known in range(2, order + 1):
        joint = initial.sum(tuple(range(known, order)))
        given = laws.estimated(np.full(joint.shape, 1 / states), joint)
        tables.append(np.broadcast_to(given, transition.shape).ravel())
    values = np.array([*tables, transition.ravel()])
    first, moves = np.zeros(initial.size), np.flatnonzero(values.any(axis=0))
    first[:states] = initial.reshape(states, -1).sum(1)
    return Chain(first, moves // states, moves % initial.size, values[:, moves], states)
