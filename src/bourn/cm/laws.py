"""The joint law of a sequence's ends or waypoints, in the forms that users write it."""

from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from bourn.core.arrays import Array
from bourn.core.errors import InputError
from bourn.core.gaussian import Conditional, Gaussian
from bourn.gaussian.kernels.factor import RANK
from bourn.gaussian.kernels.inverse import inverses

Link: TypeAlias = Gaussian | Conditional
Law: TypeAlias = Gaussian | tuple[Link, ...] | list[Link]


def read(name: str, law: Any) -> Gaussian | tuple[Link, ...]:
    """A joint law, or a list in which each `Conditional` depends on the entry before it.

    In a pair, the first may instead depend on the second.
    """
    if isinstance(law, Gaussian):
        return law
    links = tuple(law) if isinstance(law, list | tuple) else ()
    if len(links) < 2 or not all(isinstance(link, Link) for link in links):
        raise InputError(
            f"{name} must be one bourn.Gaussian on all the points, or a list with a "
            "bourn.Gaussian or bourn.Conditional for each"
        )
    order = links[::-1] if len(links) == 2 and isinstance(links[0], Conditional) else links
    if isinstance(order[0], Conditional):
        raise InputError(f"{name}[0] is conditional, but has nothing to depend on")
    for before, link in pairwise(order):
        if isinstance(link, Conditional) and link.gain.shape[1] != len(before.cov):
            raise InputError(
                f"the gain of {name}[{links.index(link)}] has {link.gain.shape[1]} columns, but "
                f"the point that it depends on has {len(before.cov)} components"
            )
    return links


def joint(name: str, law: Law, n: int) -> Gaussian:
    """The law of a state of `n` components followed by the other points."""
    if isinstance(law, Gaussian):
        if len(law.mean) <= n:
            raise InputError(
                f"{name} must be a law on the first state ({n} components) followed by the "
                f"destination, but it has only {len(law.mean)} components"
            )
        return law
    if len(law[0].cov) != n:
        raise InputError(f"{name}[0] has {len(law[0].cov)} components; a state has {n}")
    ends = np.cumsum([0, *(len(link.cov) for link in law)])
    spans = [slice(*pair) for pair in pairwise(ends)]
    mean, cov, before = np.zeros(ends[-1]), np.zeros((ends[-1], ends[-1])), slice(0)
    for own, link in list(zip(spans, law, strict=True))[
        :: 1 if isinstance(law[0], Gaussian) else -1
    ]:
        gain, offset = given(link, before.stop - (before.start or 0))
        mean[own], cov[own] = gain @ mean[before] + offset, gain @ cov[before]
        cov[:, own] = cov[own].T
        loads = gain @ root(cov[before, before])
        cov[own, own], before = loads @ loads.T + link.cov, own
    return Gaussian(mean, cov)


def given(link: Link, size: int) -> tuple[Array, Array]:
    """A link's gain on a neighbour of that size, and its offset."""
    if isinstance(link, Conditional):
        return link.gain, link.offset
    return np.zeros((len(link.mean), size)), link.mean


def split(law: Gaussian, known: slice, rest: slice) -> tuple[Gaussian, Conditional]:
    """The law of the `known` components, and that of the `rest` given them."""
    gain = law.cov[rest, known] @ inverses(law.cov[known, known])[0]
    loads = root(law.cov)
    left = loads[rest] - gain @ loads[known]
    left[(left**2).sum(axis=1) < RANK * law.cov.diagonal()[rest]] = 0.0
    offset = law.mean[rest] - gain @ law.mean[known]
    return Gaussian(law.mean[known], law.cov[known, known]), Conditional(
        gain, left @ left.T, offset
    )


def root(cov: Array) -> Array:
    """A square R with R R' = `cov`, or a stack of them. Its accuracy does not depend on units."""
    sd = np.sqrt(cov.diagonal(0, -2, -1).clip(0))[..., None]
    unit = np.where(sd > 0, sd, 1.0)
    variances, axes = np.linalg.eigh(cov / unit / unit.mT)
    return np.asarray(sd * axes * np.sqrt(np.where(variances > RANK, variances, 0.0))[..., None, :])
