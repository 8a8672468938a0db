"""The ways to compile a function. All of Numba's options are here."""

import functools
import inspect
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from bourn.core.jit.cache import KernelCache, is_watched
from bourn.core.jit.pipeline import EntryCompiler, InnerCompiler

F = TypeVar("F", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts. Division by zero gives infinity, as
# on a GPU. There is no fastmath: NaN marks missing data and infinity a diffuse state.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def _inner(function: F, **own: Any) -> F:
    options = _OPTIONS | {"no_cpython_wrapper": True} | own
    return cast(F, numba.njit(pipeline_class=InnerCompiler, **options)(function))


def kernel(function: F) -> F:
    """Compile a function that only other kernels call."""
    return _inner(function, forceinline=False)


def inline(function: F) -> F:
    """A kernel on the hot path of a loop, where a call would cost more than it does."""
    return _inner(function, forceinline=True)


def summing(function: F) -> F:
    """An `inline` kernel that may add in any order, so that its sums are vectorised."""
    return _inner(function, forceinline=True, fastmath={"reassoc"})


def entry(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL; bourn's own are cached."""
    compiled = numba.njit(nogil=True, pipeline_class=EntryCompiler, **_OPTIONS)(function)
    jitted = compiled is not function
    if jitted and is_watched(Path(inspect.getfile(function))):
        compiled._cache = KernelCache(function)
    return cast(F, compiled)


def specialise(function: F, *arguments: Any) -> F:
    """An entry's code for arguments of exactly these types, which it then does not check.

    That check is most of the cost of a short call.
    """
    if not hasattr(function, "compile"):  # the JIT is off
        return function
    return cast(F, function.compile(tuple(map(numba.typeof, arguments))))


_specialised: dict[tuple[Any, Hashable], Any] = {}


def bound(
    function: Callable[..., Any], kind: Hashable, *arguments: Any, keep: int | None = None
) -> Callable[..., Any]:
    """`specialise`, with the first `keep` arguments filled in. `kind` must settle all the types."""
    if (function, kind) not in _specialised:
        _specialised[function, kind] = specialise(function, *arguments)
    return functools.partial(_specialised[function, kind], *arguments[:keep])
