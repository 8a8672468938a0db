"""CuPy and a CUDA launch, played on the CPU. Each kernel is also compiled to PTX.

Its arrays refuse what CuPy's do: to turn into NumPy's unasked, or to mix with them.
"""

import ctypes
import types
from types import SimpleNamespace

import numba
import numpy as np

from bourn.core.jit.cuda import Cuda


def bare(value):
    if isinstance(value, tuple | list):
        return type(value)(map(bare, value))
    assert not isinstance(value, np.ndarray), "an array of the host was used on the card"
    return value.content if isinstance(value, Held) else value


def on_card(function):
    def call(*arguments, **options):
        found = function(*bare(arguments), **options)
        return Held(found) if isinstance(found, np.ndarray) else found

    return call


class Held(np.lib.mixins.NDArrayOperatorsMixin):
    __cuda_array_interface__ = None

    def __init__(self, content):
        self.content = content

    def __array__(self, *_, **__):
        raise TypeError("an array of the card was copied to the host unasked")

    def __array_ufunc__(self, ufunc, method, *inputs):
        return on_card(getattr(ufunc, method))(*inputs)

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        found = getattr(self.content, name)
        return on_card(found) if callable(found) else on_card(lambda: found)()

    def __len__(self):
        return len(self.content)

    def __getitem__(self, index):
        return on_card(self.content.__getitem__)(index)

    def __setitem__(self, index, value):
        self.content[bare(index)] = bare(value)


class Arrays:
    """What is used of CuPy."""

    def __init__(self):
        self.free, self.fetched = 10**9, 0
        runtime = SimpleNamespace(memGetInfo=lambda: (self.free, 0), deviceSynchronize=lambda: None)
        self.cuda = SimpleNamespace(runtime=runtime)

    def __getattr__(self, name):
        return on_card(getattr(np, name))

    def get_default_memory_pool(self):
        return SimpleNamespace(free_bytes=lambda: 0)

    def asarray(self, values):
        return values if isinstance(values, Held) else Held(np.array(values))

    def ascontiguousarray(self, values):
        return Held(np.require(values.content, requirements="CW"))

    def empty(self, shape, dtype=float):
        return Held(np.full(shape, 99 if np.dtype(dtype).kind in "iu" else np.nan, dtype))

    def asnumpy(self, values):
        self.fetched += values.size
        return values.content.copy()


class Launches:
    """What is used of numba.cuda."""

    def __init__(self):
        self.count, self.ptx, self._thread = 0, {}, 0
        self._which = which = ctypes.CFUNCTYPE(ctypes.c_int64)(lambda: self._thread)
        self._played, local = types.ModuleType("cuda"), types.ModuleType("local")
        self._played.grid, self._played.local = numba.njit(lambda _: which()), local
        local.array = numba.njit(lambda size, _: np.full(size, np.nan))

    def jit(self, signature):
        from numba import cuda
        from numba.cuda import dispatcher

        # To compile a called function, numba-cuda asks the card for its version.
        dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))

        def compile_both(kernel):
            def against(module):
                return types.FunctionType(kernel.__code__, kernel.__globals__ | {"cuda": module})

            ptx, _ = cuda.compile_ptx(against(cuda), signature, cc=(9, 0))
            assert ".entry" in ptx
            self.ptx[kernel.__globals__["thread"].__name__] = ptx
            return Kernel(self, numba.njit(signature)(against(self._played)))

        return compile_both


class Kernel:
    def __init__(self, launches, compiled):
        self._launches, self._compiled = launches, compiled

    def __getitem__(self, shape):
        def launch(*arguments):
            self._launches.count += 1
            arguments = bare(arguments)
            for self._launches._thread in reversed(range(shape[0] * shape[1])):
                self._compiled(*arguments)

        return launch


def card():
    return Cuda(Arrays(), Launches())
