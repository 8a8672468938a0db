"""Write a file whole, or not at all."""

import contextlib
import os
import shutil
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from bourn.core.errors import InputError

_partials: set[Path] = set()
_opening = threading.Lock()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file, which takes the place of `path` if the block ends without an error."""
    partial = None
    try:
        target = path.resolve()
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise InputError(f"cannot write {path}: it is read-only or not a file; choose another")
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        with _opening:
            _partials.add(partial)
            file = partial.open("xb")
        with file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        with _opening:
            partial.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if partial is not None:
            _remove(partial)


@contextlib.contextmanager
def folder_beside(path: Path) -> Iterator[Path]:
    """For a library that writes only to names. It goes when the block or the process ends."""
    folder = path.resolve().with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with _opening:
            _partials.add(folder)
            folder.mkdir()
        yield folder
    finally:
        _remove(folder)


def abandon() -> None:
    """For a process about to end: remove the unfinished files, and let no other begin or finish."""
    _opening.acquire()
    for partial in list(_partials):
        _remove(partial)


def _remove(partial: Path) -> None:
    shutil.rmtree(partial, ignore_errors=True)
    with contextlib.suppress(OSError):
        partial.unlink()
    _partials.discard(partial)
