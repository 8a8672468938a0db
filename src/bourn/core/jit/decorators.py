"""The three ways to compile a function. All of Numba's options are here."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from bourn.core.jit.cache import KernelCache, is_watched
from bourn.core.jit.pipeline import EntryCompiler, InnerCompiler

F = TypeVar("F", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts. Division by zero gives infinity, as
# on a GPU. There is no fastmath: NaN marks missing data and infinity a diffuse state.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def _inner(function: F, forceinline: bool) -> F:
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": forceinline}
    return cast(F, numba.njit(pipeline_class=InnerCompiler, **options)(function))


def kernel(function: F) -> F:
    """Compile a function that only other kernels call."""
    return _inner(function, forceinline=False)


def inline(function: F) -> F:
    """A kernel on the hot path of a loop, where a call would cost more than it does."""
    return _inner(function, forceinline=True)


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
