"""Tell whoever is watching what long work is being done, and how far it has got."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

watchers: list[Callable[[str, float | None], None]] = []
"""Each is called with the name of the work, and the share of it that is done if that is known."""

muted = ContextVar("muted", default=False)
"""True on a thread that does a part of some work whose progress is told as a whole."""


def begin(work: str, share: float | None = None) -> None:
    for watcher in () if muted.get() else watchers:
        watcher(work, share)


def counted(work: str, steps: Iterable[T], count: int) -> Iterator[T]:
    begin(work, 0.0)
    for done, step in enumerate(steps, 1):
        yield step
        begin(work, done / count)
