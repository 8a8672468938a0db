"""The three ways to compile a function. All of Numba's options are here."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import codegen, compiler

from bourn.core.jit.cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts. Division by zero gives infinity, as
# on a GPU. There is no fastmath: NaN marks missing data and infinity a diffuse state.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _LinkOnlyLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Holds a function's IR for its callers, without optimising it or making machine code.

    Numba would do both again at each level of calls, which triples the time of a first call.
    """

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy, with the functions' bodies
        self._finalized = False
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class _LinkOnlyCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def _inner(function: F, forceinline: bool) -> F:
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": forceinline}
    return cast(F, numba.njit(pipeline_class=_LinkOnlyCompiler, **options)(function))


def kernel(function: F) -> F:
    """Compile a function that only other kernels call."""
    return _inner(function, forceinline=False)


def inline(function: F) -> F:
    """A kernel on the hot path of a loop, where a call would cost more than it does."""
    return _inner(function, forceinline=True)


def entry(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    if compiled is not function:  # it is the function itself when the JIT is off
        compiled._cache = KernelCache(function)
    return cast(F, compiled)
