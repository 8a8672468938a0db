"""Three ways to run a user's function, of which the first that works is taken.

1. Its trace, which is the quickest and has exact slopes.
2. The function itself, compiled by Numba.
3. The function as it is, called back for each point, with a warning.

One that fails gives NaN. `Function.blame` then calls it again, to find out why.
"""

import ctypes
import functools
import math
import re
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import numba
import numpy as np

from bourn.core import checks
from bourn.core.arrays import Array
from bourn.core.errors import InputError, SlowFunctionWarning, warn
from bourn.core.jit import elementary, foreign
from bourn.nonlinear.functions import references, tracing
from bourn.nonlinear.functions.signatures import Ready, Signature

_C_SIGNATURE = numba.void(numba.int64, *[numba.types.CPointer(numba.float64)] * 5)
_HELPERS = ". In what it calls, use NumPy in place of math, or decorate that with numba.njit."
_HINTS = {
    "0-dimensional": "; a state is a vector even with one component, so write x[0]",
    "indices": "; t is a float, so index with int(t)",
}
_MOST_KNOWN = 64
_LOOP = """
def loop(points, noise, given, out, rng):
    for k in range(len(out)):
        try:
            out[k] = np.asarray(function({})).reshape(out.shape[1])
        except Exception:
            out[k] = np.nan
"""


@functools.lru_cache(maxsize=256)
def _compile(source: str) -> Any:
    names = {"math": math, "np": np, "exp": elementary.exp, "log": elementary.log}
    exec(source, names)
    return numba.cfunc(_C_SIGNATURE, error_model="numpy")(names["traced"])


class Code:
    """What `foreign.call` needs, kept alive."""

    def __init__(self, pointer: Any, constants: Any = ()) -> None:
        self._pointer, self._constants = pointer, np.array(constants, float)
        code: Any = getattr(pointer, "address", None) or ctypes.cast(pointer, ctypes.c_void_p).value
        self.addresses: tuple[int, int] = code, self._constants.ctypes.data

    @classmethod
    def of(cls, found: tracing.Trace, signature: Signature) -> "Code":
        source, constants = tracing.write(found, signature)
        return cls(_compile(source), constants)


class Function:
    """`sample` has values for "points", "noise" and "given", at which it is tried out."""

    code: Code
    loop: Callable[..., None] | None = None  # of arrays and a Generator, unless it is traced
    draws: list[tracing.Draw]  # if it is, the noise that it needs in place of a Generator
    _trace: tracing.Trace | None = None

    def __init__(
        self, function: Callable[..., Any], signature: Signature, sample: dict[str, Array]
    ) -> None:
        self.function, self.signature, self._sample = function, signature, sample
        self.draws, self._stopped, self._constants = [], list[BaseException](), list[Any]()
        runs = self._require_pure()
        if not (numba.config.DISABLE_JIT or self._traced()):
            if not runs:
                self.blame(self._first_step, **sample)
            self._compile_itself()
        if not hasattr(self, "code"):
            self._call_back()

    @property
    def _first_step(self) -> str:
        return "step 1" if self.signature.label.startswith(("trans", "prop")) else "step 0"

    def _require_pure(self) -> bool:
        """Returns whether it gives an answer at the sample, which may be outside its domain."""
        states, answers = [references.chance(self.function)], []
        for _ in range(2):
            answer = self._try(self._sample, InputError)
            answers.append(None if answer is None else answer.tobytes())
            states.append(references.chance(self.function))
        if answers[0] != answers[1] or len(set(states)) == 3:
            takes = self.signature.takes("rng")
            raise InputError(
                f"{self.signature.label} draws random numbers of its own, or changes with each "
                f"call; {'draw only from its rng' if takes else 'leave its noise out'}"
            )
        return answers[0] is not None

    def _answer(self, where: str, sources: dict[str, Array]) -> Array:
        label, shape = self.signature.label, self.signature.shape
        with np.errstate(all="ignore"):
            found = self.signature.call(self.function, rng=np.random.default_rng(0), **sources)
        answer = checks.numbers(f"what {label} returns at {where}", found)
        if found is None or not (answer.shape == shape or answer.size == math.prod(shape) == 1):
            got = "nothing" if found is None else f"shape {answer.shape}"
            raise InputError(f"{label} returns {got} at {where}; it must return shape {shape}")
        return answer.ravel()

    def _try(self, sources: dict[str, Array], passed_on: Any = ()) -> Array | None:
        try:
            return self._answer(self._first_step, sources)
        except passed_on:
            raise
        except Exception:
            return None

    def is_current(self) -> bool:
        """False if something that it refers to, such as a global, has changed what it does."""
        if isinstance(getattr(self.function, "__self__", self.function), Ready):
            return True
        if self._trace is None:
            return not self._constants or references.constants(self.function) == self._constants
        again = self._follow()
        return again is not None and again.outline() == self._outline

    def _follow(self) -> tracing.Trace | None:
        try:
            with np.errstate(all="ignore"):
                return tracing.trace(self.function, self.signature)
        except Exception:  # it needs real numbers
            return None

    def _traced(self) -> bool:
        """A trace is taken only if it agrees with the function at several points."""
        if (found := self._follow()) is None:
            return False
        code, out = Code.of(found, self.signature), np.empty(self.signature.size)
        rng = np.random.default_rng(0)
        for k in range(0 if found.draws else 6):
            points, noise, given = (
                v * (1 + k * rng.normal(size=len(v))) for v in self._sample.values()
            )
            given[:2] = np.array([1 + k / 4, k])[: len(given)]
            right = self._try({"points": points, "noise": noise, "given": given})
            if right is not None and np.isfinite(right).all():
                foreign.call(*code.addresses, 1, points, noise, given, out)
                if not np.allclose(out, right, 1e-6, 1e-9 * abs(right).max()):
                    return False
        self.code, self._trace, self.draws, self._outline = (
            code,
            found,
            found.draws,
            found.outline(),
        )
        return True

    @functools.cached_property
    def slopes(self) -> Code | None:
        """Its Jacobian, if that is known."""
        try:
            with np.errstate(all="ignore"):
                found = self._trace and tracing.differentiated(
                    self._trace, self.signature.widths[0]
                )
        except OverflowError:
            return None
        return found and Code.of(found, self.signature)

    @functools.cached_property
    def written(self) -> tuple[str, list[float]] | None:
        """The code of its trace and that code's constants, if it has one."""
        return self._trace and tracing.write(self._trace, self.signature)

    def _loop(self, function: Callable[..., Any]) -> Any:
        def text(keyword: str, source: str, index: int | slice) -> str:
            row = source + "[k]" * (source != "given")
            part = (
                f"[{index.start}:{index.stop}].copy()" if isinstance(index, slice) else f"[{index}]"
            )
            return f"{keyword}=" * bool(keyword) + ("rng" if source == "rng" else row + part)

        names = {"np": np, "function": function}
        listed = ", ".join(text(keyword, *place) for keyword, place in self.signature.arguments)
        exec(_LOOP.format(listed), names)
        return names["loop"]

    def _compile_itself(self) -> None:
        (n, draws, extras), size = self.signature.widths, self.signature.size
        options: dict[str, Any] = {"error_model": "numpy", "nogil": True}

        def pointer(count: int, _: Any, points: Any, noise: Any, given: Any, out: Any) -> None:
            rows = numba.carray(points, (count, n)), numba.carray(noise, (count, draws))
            loop(*rows, numba.carray(given, extras), numba.carray(out, (count, size)), None)

        try:
            with warnings.catch_warnings(action="ignore"):
                own = getattr(self.function, "py_func", self.function)
                loop = numba.njit(
                    self._loop(numba.njit(own, boundscheck=True, **options)), **options
                )
                if self.signature.takes("rng"):
                    blank = np.empty((0, 1))
                    loop(blank, blank, np.empty(0), blank, np.random.default_rng(0))
                    self.code = Code(foreign.Pointer())
                else:
                    self.code = Code(numba.cfunc(_C_SIGNATURE)(pointer))
                self.loop, self._constants = loop, [*references.constants(self.function)]
        except Exception as error:  # Numba has many ways to refuse
            lines = re.sub(r"\x1b\[\d+m", "", str(error)).strip().splitlines()
            why = next((line for line in lines if line and not line.startswith("Failed in")), "")
            warn(
                f"{self.signature.label} runs in Python, tens of times slower, because Numba "
                f"cannot compile it: {why[:300]}" + _HELPERS * ("Untyped global" in why),
                SlowFunctionWarning,
            )

    def _call_back(self) -> None:
        (n, draws, extras), size, stopped = (
            self.signature.widths,
            self.signature.size,
            self._stopped,
        )
        loop = self.loop = self._loop(self.function)

        def view(address: int, *shape: int) -> Array:
            memory: Any = (ctypes.c_double * math.prod(shape)).from_address(address or 8)
            return np.frombuffer(memory).reshape(shape)

        def pointer(count: int, _: int, points: int, noise: int, given: int, out: int) -> None:
            try:
                with np.errstate(all="ignore"):
                    rows = view(points, count, n), view(noise, count, draws)
                    loop(*rows, view(given, extras), view(out, count, size), None)
            except BaseException as error:  # such as Ctrl-C, which cannot pass through a kernel
                stopped.append(error)
                view(out, count, size)[:] = math.nan

        self.code = Code(foreign.Pointer(pointer))

    def blame(self, where: str, **sources: Array) -> NoReturn:
        """Say what is wrong with its answer to these arguments."""
        if self._stopped:
            raise self._stopped.pop()
        label, state = self.signature.label, sources["points"]
        where += f", for the state {state}" * self.signature.takes("points")
        try:
            answer = self._answer(where, sources)
        except InputError:
            raise
        except Exception as error:
            hint = "".join(hint for sign, hint in _HINTS.items() if sign in str(error))
            raise InputError(f"{label} raises {error!r} at {where}{hint}") from error
        found = "NaN or infinity" if np.isfinite(answer).all() else str(answer)
        raise InputError(f"{label} returns {found} at {where}")


_known: dict[tuple[int, int, str], Function] = {}  # each keeps its function, and so its id


def compile_once(
    function: Callable[..., Any], signature: Signature, sample: dict[str, Array]
) -> Function:
    """Models that share a function, as those of a fit do, share its code."""
    owner = getattr(function, "__self__", function)  # a method is a new object each time
    key = id(owner), id(getattr(function, "__func__", function)), repr(signature)
    if (found := _known.pop(key, None)) is None or not found.is_current():
        found = Function(function, signature, sample)
    _known[key] = found
    for oldest in list(_known)[:-_MOST_KNOWN]:
        _known.pop(oldest, None)
    return found
