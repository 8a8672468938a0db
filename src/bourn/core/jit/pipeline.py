"""Compile each entry point as one module, optimised once.

Numba optimises every function twice and makes machine code for it, and then does all that again
inside each of its callers. For kernels that are three calls deep, this takes four times as long.
"""

import gc
from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler


class _EntryLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        # Numba's first pass is for reference counts, and the vectors are already spelt out.
        manager, builder = self._codegen._module_pass_manager(slp_vectorize=False)
        manager.run(self._final_module, builder)


class _InnerLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    _final_module: Any

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the callers
        self._finalized = False
        # The engine needs only the variable in which Numba keeps the function's environment.
        kept = [str(v) for v in self._final_module.global_variables if "NumbaEnv" in v.name]
        empty = self._codegen._create_empty_module(self.name)
        self._final_module = binding.parse_assembly("\n".join([str(empty), *kept]))


class EntryCompiler(compiler.Compiler):  # type: ignore[misc]
    library: Any = _EntryLibrary

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # the compiler makes a great many objects, and the collector would search them
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class InnerCompiler(EntryCompiler):
    library = _InnerLibrary
