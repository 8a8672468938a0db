"""The log on standard error, above a progress bar if that is a terminal."""

import logging
import sys
import threading
from typing import TYPE_CHECKING

from bourn.cli import interrupts
from bourn.core import progress

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE = 0.4  # seconds; quicker commands show no bar


class Display(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._bar: Progress | None = None
        self._timer: threading.Timer | None = None
        self._work: tuple[str, float | None] | None = None
        self._turn = threading.RLock()

    def emit(self, record: logging.LogRecord) -> None:
        with self._turn:
            if self._bar is None:
                print(self.format(record), file=sys.stderr, flush=True)
            else:
                self._bar.console.out(self.format(record), highlight=False)

    def show(self, work: str, share: float | None) -> None:
        with self._turn:
            self._work = work, share
            if self._bar is not None:
                (task,) = self._bar.tasks
                task.total = None if share is None else 1.0  # which `update` cannot unset
                task.finished_time = None  # or the clock stops with the first full bar
                self._bar.update(task.id, description=work, completed=share or 0.0)
            elif self._timer is None:
                self._timer = threading.Timer(_PATIENCE, self._start)
                self._timer.daemon = True
                self._timer.start()

    def _start(self) -> None:
        from rich import progress as parts
        from rich.console import Console

        with self._turn:
            if self._work is not None and self._bar is None:
                self._bar = parts.Progress(
                    parts.TextColumn("{task.description}"),
                    parts.BarColumn(),
                    parts.TaskProgressColumn(),
                    parts.TimeElapsedColumn(),
                    console=Console(stderr=True),
                    transient=True,
                    redirect_stdout=False,
                )
                self._bar.add_task("")
                self.show(*self._work)
                self._bar.start()

    def clear(self) -> None:
        with self._turn:
            if self._bar is not None:
                self._bar.stop()
            self._bar = self._timer = self._work = None


display = Display()


def install() -> None:
    log = logging.getLogger("bourn")
    log.addHandler(display)
    log.setLevel(logging.INFO)
    if sys.stderr.isatty():
        progress.watchers.append(display.show)
        interrupts.farewells.append(display.clear)
