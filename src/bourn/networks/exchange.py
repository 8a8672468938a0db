"""Networks to and from pyAgrum, and through it the files that it reads and writes."""

import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bourn.core import checks
from bourn.core.errors import InputError, lacking
from bourn.networks.nodes import Table
from bourn.networks.structure import Structure

_NUMBERED = re.compile(r"(.+?)(?:\[(\d+)\]|_?(\d+))")
_MOST_BYTES = 1 << 28
Slices = tuple[list[list[Table]], list[Table]]


def _pyagrum() -> Any:
    try:
        import pyagrum
    except ImportError:
        raise lacking("this needs pyAgrum", "networks") from None
    return pyagrum


def read(path: Any, slices: Sequence[str] | None) -> Slices:
    gum = _pyagrum()
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the name of a file, not a {type(path).__name__}")
    file = Path(path)
    packed = file.suffix.lower() == ".gz"
    try:
        with gzip.open(file) if packed else file.open("rb") as source:
            content = source.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise InputError(f"{path} holds more than {_MOST_BYTES:,} bytes")
        with tempfile.TemporaryDirectory() as folder:  # pyAgrum takes only plain files, by name
            plain = Path(folder, "network" + Path(file.stem if packed else file).suffix.lower())
            plain.write_bytes(content)
            network = gum.loadBN(str(plain))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None
    except (gum.GumException, UnicodeError) as error:
        raise InputError(f"{path} is not a network that pyAgrum can read: {error}") from None
    return rolled(network, slices)


def _places(names: list[str], slices: Sequence[str] | None) -> dict[str, tuple[str, int]]:
    """The variable and the step of each node that belongs to a slice."""
    if slices is None and names and all(name.endswith(("0", "t")) for name in names):
        slices = ["0", "t"]
    if slices is None:
        found = [
            (name, m[1], int(m[2] or m[3])) for name in names if (m := _NUMBERED.fullmatch(name))
        ]
        bases = [base for _, base, _ in found]
        found = [entry for entry in found if bases.count(entry[1]) > 1]
        marks = sorted({mark for _, _, mark in found})
        return {name: (base, marks.index(mark)) for name, base, mark in found}
    if isinstance(slices, str) or not all(isinstance(end, str) and end for end in slices):
        raise InputError('slices must list the endings of the names in each slice, such as "_0"')
    places: dict[str, tuple[str, int]] = {}
    for step, end in sorted(enumerate(slices), key=lambda pair: len(pair[1])):
        if not (own := [name for name in names if name.endswith(end) and name != end]):
            raise InputError(f"no variable's name ends with {end!r}")
        places |= {name: (name.removesuffix(end), step) for name in own}
    return places


def rolled(network: Any, slices: Sequence[str] | None) -> Slices:
    """The initial slices and the transition of an unrolled network.

    A variable that is in no slice keeps its first value, if any later slice depends on it.
    """
    if not isinstance(network, _pyagrum().BayesNet):
        raise InputError(f"network is a {type(network).__name__}; give a pyagrum.BayesNet")
    names = [network.variable(node).name() for node in sorted(network.nodes())]
    if not names:
        raise InputError("the network has no variables")
    places = _places(names, slices)
    fixed = [name for name in names if name not in places]
    steps: list[dict[str, Table]] = [
        {} for _ in range(1 + max([0, *(k for _, k in places.values())]))
    ]
    lasting = set()
    for name in names:
        (base, step), table, parents = places.get(name, (name, 0)), network.cpt(name), []
        for parent in table.names[:0:-1]:
            other, when = places.get(parent, (parent, step))
            if when > step:
                raise InputError(f"{name} depends on {parent}, which is in a later slice")
            parents.append(f"{other}[{when - step}]" if when < step else other)
            lasting |= {parent} if step and parent in fixed else set()
        if base in steps[step]:
            raise InputError(f"two nodes stand for {base} at step {step}; give slices=")
        shape = [network.variable(own).domainSize() for own in table.names[::-1]]
        values = np.reshape(table.toarray(), shape)
        steps[step][base] = Table(base, parents, values, network.variable(name).labels())
    transition = {name: node for own in steps for name, node in own.items()}
    for name in fixed:
        first = transition[name]
        if name in lasting:
            transition[name] = Table(
                name, f"{name}[-1]", np.eye(len(first.states or ())), first.states
            )
    initial = [
        [node for node in own.values() if not _same(node, transition[node.name])] for own in steps
    ]
    depth = max((lag for node in transition.values() for _, lag in node.links), default=0)
    while len(initial) > max(depth, 1) and not initial[-1]:
        initial.pop()
    return initial, list(transition.values())


def _same(a: Table, b: Table) -> bool:
    if set(a.parents) != set(b.parents) or a.states != b.states:
        return False
    axes = [*map(a.parents.index, b.parents), len(a.parents)]
    return np.array_equal(a.probabilities.transpose(axes), b.probabilities)


def unrolled(structure: Structure, steps: int | None) -> Any:
    """A pyAgrum network with the nodes "rain_0", "rain_1", ..."""
    gum = _pyagrum()
    steps = len(structure.phases) if steps is None else checks.count("steps", steps)
    if not structure.is_discrete:
        raise InputError("only a network of tables can be given to pyAgrum")
    network = gum.BayesNet()
    for step in range(steps):
        for name, size in zip(structure.names, structure.sizes, strict=True):
            states = structure.states.get(name) or [str(k) for k in range(size)]
            network.add(gum.LabelizedVariable(f"{name}_{step}", name, list(states)))
        for node, _, _ in structure.phases[min(step, len(structure.phases) - 1)]:
            own = f"{node.name}_{step}"
            for parent, lag in reversed(node.links):
                network.addArc(f"{parent}_{step - lag}", own)
            network.cpt(own).fillWith(node.probabilities.ravel().tolist())
    return network
