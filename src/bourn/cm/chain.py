"""The one form in which every CM model is held."""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from bourn.cm import laws
from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.gaussian import Conditional, Gaussian

Anchor: TypeAlias = Literal["first", "last"]
MOST_STEPS = 100_000_000


class Chain(NamedTuple):
    """x[k+1] = A[k] x[k] + B[k] a + b[k] + N(0, G[k]), for all of k = 0, ..., N - 1.

    The vector a is `selector` times the `anchor` state. If it is the whole last state, the last
    step only copies it.
    """

    AB: Array  # (N, n, n + p)
    b: Array
    G: Array
    ends: Gaussian  # of (x[0], a)
    selector: Array
    anchor: Anchor

    @classmethod
    def last(cls, A: Array, B: Array, b: Array, G: Array, ends: Gaussian) -> "Chain":
        """From the N - 1 steps that come before the whole last state."""
        steps, n, _ = A.shape
        AB, offsets, covs = (np.zeros((steps + 1, *s)) for s in ((n, 2 * n), (n,), (n, n)))
        AB[:-1, :, :n], AB[:-1, :, n:], offsets[:-1], covs[:-1] = A, B, b, G
        AB[-1, :, n:] = np.eye(n)
        return cls(AB, offsets, covs, ends, np.eye(n), "last")

    @classmethod
    def first(cls, A: Array, B: Array, b: Array, G: Array, initial: Gaussian) -> "Chain":
        AB, n = np.concatenate([A, B], axis=2), len(initial.mean)
        AB[0, :, n:] += A[0]
        AB[0, :, :n] = 0.0
        ends = Gaussian(np.tile(initial.mean, 2), np.tile(initial.cov, (2, 2)))
        return cls(AB, np.array(b), np.array(G), ends, np.eye(n), "first")

    @property
    def n(self) -> int:
        return int(self.AB.shape[1])

    @property
    def steps(self) -> int:
        return len(self.AB)

    @property
    def A(self) -> Array:
        return self.AB[..., : self.n]

    @property
    def B(self) -> Array:
        return self.AB[..., self.n :]

    @property
    def copies_last(self) -> bool:
        return self.anchor == "last" and np.array_equal(self.selector, np.eye(self.n))

    @property
    def origin(self) -> Gaussian:
        return Gaussian(self.ends.mean[: self.n], self.ends.cov[: self.n, : self.n])

    def given_anchor(self) -> tuple[Gaussian, Conditional]:
        """The law of a, and that of x[0] given it."""
        n = self.n
        if self.anchor == "first":
            return self.origin, Conditional(np.eye(n), np.zeros((n, n)))
        return laws.split(self.ends, slice(n, None), slice(n))

    def centred(self, mean: Any) -> "Chain":
        """The chain with those means (N + 1, n), or one mean (n,) for all the states."""
        means = checks.finite("mean", mean)
        if means.shape in ((self.steps + 1,), ((self.steps + 1) * self.n,)):
            means = means.reshape(self.steps + 1, -1)
        if means.shape not in ((self.steps + 1, self.n), (self.n,), ()):
            raise InputError(f"mean has shape {means.shape}; give {(self.steps + 1, self.n)}")
        means = np.broadcast_to(means, (self.steps + 1, self.n))
        a = self.selector @ means[0 if self.anchor == "first" else -1]
        b = means[1:] - np.einsum("kij,kj->ki", self.A, means[:-1]) - self.B @ a
        return self._replace(b=b, ends=Gaussian(np.r_[means[0], a], self.ends.cov))


def read_anchor(anchor: Any) -> Anchor:
    if anchor not in ("first", "last"):
        raise InputError(f'anchor is {anchor!r}; it must be "first" or "last"')
    return "first" if anchor == "first" else "last"


def read_steps(steps: Any) -> int:
    if (number := checks.count("steps", steps)) > MOST_STEPS:
        raise InputError(f"steps is {number:,}; the limit is {MOST_STEPS:,}")
    return number


def from_arguments(given: dict[str, Any]) -> tuple[Chain, dict[str, Any]]:
    """Check the arguments of `CM`. Also returns them checked, less the stacks."""
    n, initial, selector = (
        checks.size("transition", given["transition"], -1),
        given["initial"],
        None,
    )
    if n > 1 and np.ndim(given["transition"]) == 1:
        raise InputError("transition must be a square matrix, or a stack such as (steps, 1, 1)")
    if (initial is None) == (given["endpoints"] is None):
        raise InputError("give endpoints= for a CM_L model, or initial= for a CM_F one")
    if initial is None:
        checked: dict[str, Any] = {"endpoints": laws.read("endpoints", given["endpoints"])}
        ends = laws.joint("endpoints", checked["endpoints"], n)
        p = len(ends.mean) - n
        if given["selector"] is None and p != n:
            raise InputError(f"the destination has {p} components of {n}; give its selector=")
        if given["selector"] is not None:
            selector = checked["selector"] = checks.shaped("selector", given["selector"], (p, n))
    elif isinstance(initial, Gaussian) and len(initial.mean) == n and given["selector"] is None:
        checked, p = {"initial": initial}, n
    else:
        raise InputError(f"a CM_F model takes a bourn.Gaussian on {n} states, and no selector")

    shapes = {"transition": (n, n), "gain": (n, p), "offset": (n,), "transition_cov": (n, n)}
    arrays = {
        name: checks.covariance(name, given[name], n, stack=True)
        if name == "transition_cov"
        else checks.shaped(
            name,
            np.zeros(n) if given[name] is None and name == "offset" else given[name],
            shape,
            stack=True,
        )
        for name, shape in shapes.items()
    }
    short = initial is None and (selector is None or np.array_equal(selector, np.eye(n)))
    lengths = {k: len(v) + short for k, v in arrays.items() if v.ndim > len(shapes[k])}
    if given["steps"] is not None:
        lengths["steps"] = read_steps(given["steps"])
    if len(set(lengths.values())) != 1:
        found = ", ".join(f"{name} says {steps}" for name, steps in lengths.items())
        raise InputError(
            f"the number of steps N is not clear ({found or 'give steps='}); "
            f"each stack must have {'N - 1' if short else 'N'} entries"
        )
    entries = next(iter(lengths.values())) - short
    A, B, b, G = (np.broadcast_to(v, (entries, *shapes[k])) for k, v in arrays.items())
    if initial is not None:
        chain = Chain.first(A, B, b, G, initial)
    elif selector is None or short:
        chain = Chain.last(A, B, b, G, ends)
    else:
        chain = Chain(
            np.concatenate([A, B], axis=2), np.array(b), np.array(G), ends, selector, "last"
        )
        require_arrival(chain)
    # The chain holds the stacks, except that in a CM_F one the first transition has been moved.
    kept = [name for name in arrays if name not in lengths or initial is not None]
    checked |= {name: arrays[name] for name in kept}
    if given["mean"] is None:
        return chain, checked
    centred = chain.centred(given["mean"])
    if given["offset"] is not None or not (
        np.allclose(chain.ends.mean, centred.ends.mean, 1e-12, 0) or not chain.ends.mean.any()
    ):
        raise InputError("mean= sets all the means, so give no offset and ends of mean zero")
    return centred, checked | {"offset": None, "mean": checks.finite("mean", given["mean"])}


def require_arrival(chain: Chain) -> None:
    D, n = chain.selector, chain.n
    last = np.column_stack([chain.AB[-1], chain.G[-1], chain.b[-1]])
    wanted = np.eye(len(D), last.shape[1], n)
    sd = np.sqrt(chain.G.diagonal(0, 1, 2).max(axis=0))
    reach = np.sqrt(chain.ends.cov.diagonal()[n:]) + abs(chain.ends.mean[n:]) + abs(D) @ sd
    units = np.r_[sd, reach, 1 / np.where(sd > 0, sd, np.inf), 1.0]
    if (abs(D @ last - wanted) @ units > 1e-8 * (abs(D) @ abs(last) @ units + reach)).any():
        raise InputError(
            f"step {chain.steps} does not end at the destination: the selector times its gain must "
            "be the identity, and times its transition, offset and transition_cov must be zero"
        )
