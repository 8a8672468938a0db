"""Open a file as plain bytes, whatever it is packed in. No library is ever handed its name."""

import bz2
import contextlib
import gzip
import io
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath
from typing import IO, Any

import polars as pl

from bourn.core.errors import InputError

_STREAMS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
PACKED = (*_STREAMS, ".zst", ".zip")
PARQUET, WORKBOOKS = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DAMAGE = EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, pl.exceptions.PolarsError


def suffix_of(path: PurePath) -> str:
    """The extension that tells the format, which in tracks.csv.gz is .csv."""
    return (path.with_suffix("") if path.suffix.lower() in PACKED else path).suffix.lower()


@contextlib.contextmanager
def opened(path: Path, encoding: str | None) -> Iterator[tuple[IO[bytes], str]]:
    """A file that can be read more than once, in UTF-8 if it is text; and its format's suffix."""
    packing, suffix = path.suffix.lower(), suffix_of(path)
    try:
        with contextlib.ExitStack() as stack:

            def spooled(fill: Callable[[IO[bytes]], object]) -> IO[bytes]:
                copy = stack.enter_context(tempfile.TemporaryFile())
                fill(copy)
                copy.seek(0)
                return copy

            file: IO[bytes] = stack.enter_context(path.open("rb"))
            ready = file.seekable() and packing not in PACKED
            if packing == ".zip":
                file, suffix = _member(stack.enter_context(zipfile.ZipFile(file)), path)
                stack.enter_context(file)
            elif packing == ".zst":  # which the standard library lacks
                lines, ready = pl.scan_lines(file), True
                file = spooled(
                    lambda to: lines.sink_csv(to, include_header=False, quote_style="never")
                )
            elif packing in _STREAMS:
                file = stack.enter_context(_STREAMS[packing](file))
            if encoding is not None and suffix not in PARQUET + WORKBOOKS:
                text = stack.enter_context(_decoding(file, encoding))
                chunks = iter(lambda: text.read(1 << 20), "")
                file = spooled(lambda to: to.writelines(map(str.encode, chunks)))
            elif not ready:
                file = spooled(lambda to: shutil.copyfileobj(file, to, 1 << 20))
            yield file, suffix
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeError as error:
        raise InputError(f"cannot read {path} as {encoding or 'UTF-8'}: {error}") from None
    except _DAMAGE as error:
        raise InputError(f"cannot read {path}, which is damaged: {error}".splitlines()[0]) from None


def _decoding(file: IO[bytes], encoding: str) -> IO[str]:
    try:
        return io.TextIOWrapper(file, encoding)
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}; try cp1252 or utf-16") from None


def _member(archive: zipfile.ZipFile, path: Path) -> tuple[IO[bytes], str]:
    files = [m.filename for m in archive.infolist() if not m.is_dir()]
    files = [name for name in files if not PurePath(name).name.startswith(".")]
    if len(files) != 1:
        raise InputError(f"{path} holds {len(files)} files; unpack it, and give those with tracks")
    try:
        return archive.open(files[0]), PurePath(files[0]).suffix.lower()
    except RuntimeError as error:  # a password, or a rare kind of compression
        raise InputError(f"cannot read {path}: {error}; unpack it first") from None
