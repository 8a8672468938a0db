"""The CUDA driver: CuPy holds the arrays, and numba-cuda compiles and launches the kernels."""

import functools
import sys
import warnings
from typing import Any

import numba
import numpy as np

from bourn.core.arrays import Array
from bourn.core.cards import Card
from bourn.core.errors import InputError, lacking
from bourn.core.jit.layout import Layout, bind

if not hasattr(np, "row_stack"):  # numba-cuda 0.30 looks up this name, which NumPy 2.5 removed
    setattr(np, "row_stack", np.vstack)  # noqa: B010

_BLOCK = 64  # threads; these kernels use many registers
_MOST_LOCAL = 4096  # numbers. The card sets that much aside for every thread that it can run.
_KERNEL = """
def launched(count, image, spare, {parameters}):
    k = cuda.grid(1)
    if k < count:
        memory = {memory}
        for i in range({size}):
            memory[i] = image[i]
        thread(k, {work}{arguments})
"""


def flatten(arguments: tuple[Any, ...]) -> tuple[list[Any], str, tuple[type, ...]]:
    """The arrays and numbers, and the code that puts them together again with these classes.

    A launch cannot pass None.
    """
    leaves: list[Any] = []
    classes: list[type] = []

    def text(part: Any) -> str:
        if not isinstance(part, tuple):
            leaves.extend([] if part is None else [part])
            return "None" if part is None else f"a{len(leaves) - 1}"
        classes.append(type(part))
        return f"classes{len(classes) - 1}({', '.join(map(text, part))})"

    return leaves, ", ".join(map(text, arguments)), tuple(classes)


def types_of(leaves: list[Any]) -> tuple[Any, ...]:
    """Of a kernel's arguments."""

    def kind(leaf: Any) -> Any:
        if isinstance(leaf, int | float):
            return numba.typeof(leaf)
        return numba.types.Array(numba.from_dtype(leaf.dtype), len(leaf.shape), "C")

    return numba.int64, numba.float64[::1], numba.float64[:, ::1], *map(kind, leaves)


def is_local(layout: Layout | None) -> bool:
    """Local memory is interleaved by the hardware, so neighbouring threads read it together."""
    return layout is None or layout.size <= _MOST_LOCAL


def write_kernel(
    cuda: Any, thread: Any, layout: Layout | None, count: int, text: str, classes: tuple[type, ...]
) -> Any:
    """For `count` leaves. `spare` has a row for each thread, if its workspace is not local."""
    size = layout.size if layout else 0
    names = {"cuda": cuda, "np": np, "bind": bind, "thread": thread, "layout": layout}
    names |= {f"classes{k}": kind for k, kind in enumerate(classes)}
    source = _KERNEL.format(
        parameters=", ".join(f"a{k}" for k in range(count)),
        memory=f"cuda.local.array({size or 1}, np.float64)" if is_local(layout) else "spare[k]",
        size=size,
        work="bind(layout, memory), " if layout else "",
        arguments=text,
    )
    exec(source, names)
    return names["launched"]


class Cuda(Card):
    def __init__(self, cupy: Any, cuda: Any) -> None:
        self.xp, self._cuda = cupy, cuda
        self._kernels: dict[Any, Any] = {}

    def put(self, values: Any) -> Any:
        return self.xp.ascontiguousarray(self.xp.asarray(values))

    def fetch(self, values: Any) -> Array:
        return np.asarray(self.xp.asnumpy(values))

    def export(self, values: Any, like: Any) -> Any:
        library = type(like).__module__.partition(".")[0]
        if library == "torch":
            return sys.modules["torch"].from_dlpack(values)
        if library.startswith("jax"):
            if not sys.modules["jax"].config.jax_enable_x64:
                raise InputError("results are float64, so JAX needs jax_enable_x64")
            return sys.modules["jax"].numpy.from_dlpack(values)
        return values

    def free_bytes(self) -> int:
        pooled = self.xp.get_default_memory_pool().free_bytes()
        return int(self.xp.cuda.runtime.memGetInfo()[0] + pooled)

    def launch(self, thread: Any, count: int, layout: Any, *arguments: Any) -> None:
        leaves, text, classes = flatten(arguments)
        key = thread, layout, text, classes, types_of(leaves)
        if key not in self._kernels:
            kernel = write_kernel(self._cuda, thread, layout, len(leaves), text, classes)
            self._kernels[key] = self._cuda.jit(numba.void(*key[-1]))(kernel)
        image = self.put(layout.allocate() if layout else np.zeros(1))
        spare = self.xp.empty((1, 1) if is_local(layout) else (count, layout.size))
        self.xp.cuda.runtime.deviceSynchronize()  # the arrays may come from any stream
        with warnings.catch_warnings(action="ignore", category=Warning):  # of a small launch
            self._kernels[key][-(-count // _BLOCK), _BLOCK](count, image, spare, *leaves)
        self.xp.cuda.runtime.deviceSynchronize()


@functools.cache
def card() -> Cuda:
    try:
        import cupy
        import numba_cuda  # noqa: F401  (which takes the place of numba.cuda)
        from numba import cuda
    except ImportError as error:
        raise lacking(f'device="cuda" needs an NVIDIA GPU and {error.name}', "gpu") from None
    if not cuda.is_available():
        raise InputError('device="cuda" was asked for, but there is no NVIDIA GPU with a driver')
    return Cuda(cupy, cuda)
