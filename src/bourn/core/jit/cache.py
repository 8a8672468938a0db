"""The disk cache of compiled kernels.

Numba's own cache watches only the file of the function it compiled, so an edit to a callee goes
unnoticed; and it numbers its files through a shared index, so two processes can claim one number
for different signatures. Here a file's name is a hash of all that its code depends on, and each
file is written whole or not at all. Nothing is shared, so nothing needs a lock.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import shutil
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, config, serialize

_PACKAGE = Path(__file__).parents[2]
_PLAIN = {"cli", "tracks"}  # no kernel imports from these, outside their folders of kernels
_KEEP_SECONDS = 30 * 86400


def is_watched(path: Path) -> bool:
    """Would an edit to this source be noticed? Only then may its kernels be cached."""
    if not path.is_relative_to(_PACKAGE) or "__pycache__" in path.parts:
        return False
    parts = path.relative_to(_PACKAGE).parts
    return parts[0] not in _PLAIN or "kernels" in parts


def _fingerprint() -> str:
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py*")):
        if is_watched(path):
            digest.update(path.read_bytes())
    tools = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    options = config.OPT, config.BOUNDSCHECK, config.DEBUGINFO_DEFAULT
    digest.update(repr((tools, options)).encode())
    return digest.hexdigest()[:20]


_FINGERPRINT = _fingerprint()  # taken on import, so that it describes the code that is running


@functools.cache
def _folder() -> Path:
    root = os.environ.get("BOURN_CACHE_DIR") or config.CACHE_DIR or platformdirs.user_cache_dir()
    return Path(root, "bourn", "kernels", _FINGERPRINT)


def _remove_abandoned() -> None:
    """Delete the folders of other versions that nothing was compiled into for a month."""
    for folder in _folder().parent.iterdir():
        if folder != _folder() and folder.stat().st_mtime < time.time() - _KEEP_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One file for each function, signature and processor. A failing disk only costs time."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:24]
        return _folder() / f"{self._name}-{key}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:32], stored[32:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self._path(signature, result.codegen)
        partial = path.with_name(f"partial-{uuid.uuid4().hex}")
        payload = serialize.dumps(result._reduce())
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(payload).digest() + payload)
            partial.replace(path)
            _remove_abandoned()
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()
