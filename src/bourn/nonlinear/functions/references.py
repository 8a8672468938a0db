"""What a function refers to beyond its arguments."""

import contextlib
import random
import types
from collections.abc import Iterator
from typing import Any

import numpy as np


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(part) for part in code.co_consts if isinstance(part, types.CodeType))
    return set(code.co_names).union(*inner)


def _referred(function: Any) -> Iterator[Any]:
    """Its defaults, closure and globals; its attributes; and those that it names of modules."""
    owner = getattr(function, "__self__", function)
    function = getattr(function, "py_func", getattr(function, "__func__", function))
    found = list(getattr(owner, "__dict__", {}).values())
    names = sorted(_names(function.__code__)) if isinstance(function, types.FunctionType) else None
    if names is not None:
        found += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        found += [function.__globals__[name] for name in names if name in function.__globals__]
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # it is not set yet
                found.append(cell.cell_contents)
    seen: set[int] = set()
    for value in found:
        yield value
        if isinstance(value, tuple):
            found.extend(value)
        elif isinstance(value, types.ModuleType) and id(value) not in seen:
            seen.add(id(value))
            found.extend(vars(value)[name] for name in names or () if name in vars(value))


def constants(function: Any) -> list[Any]:
    """The values that Numba would build into it, in a form that can be compared."""

    def form(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.shape, value.dtype, value.tobytes()
        return repr(value) if isinstance(value, int | float | complex | str) else id(value)

    return [form(value) for value in _referred(function)]


def chance(function: Any) -> str:
    """The states of the sources of random numbers that it could draw from."""
    own = [v.bit_generator.state for v in _referred(function) if isinstance(v, np.random.Generator)]
    shared: Any = np.random.get_state()  # noqa: NPY002
    return repr((own, shared[1].tobytes(), shared[2:], hash(random.getstate())))
