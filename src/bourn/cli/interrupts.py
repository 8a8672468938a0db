"""Stop at once when asked to, and leave no partial file.

Python runs a signal's handler only between the main thread's calls, and one call to a kernel, a
parser or the compiler can take seconds. But it writes to the wakeup socket straight away, so a
thread of its own waits there.
"""

import os
import signal
import socket
import threading
from collections.abc import Callable

from bourn.core import files

_PATIENCE = 10  # seconds

cleanups: list[Callable[[], None]] = []
"""What must be finished before stopping."""
farewells: list[Callable[[], None]] = []
"""What to do after that, if it is quick."""


def watch() -> None:
    heard, told = socket.socketpair()
    told.setblocking(False)
    signal.set_wakeup_fd(told.detach())
    for name in "SIGINT", "SIGTERM", "SIGHUP":
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: None)
    threading.Thread(target=_stop, args=(heard,), daemon=True).start()


def _stop(heard: socket.socket) -> None:
    (number,) = heard.recv(1)
    threading.Timer(_PATIENCE, os._exit, [128 + number]).start()  # a disk may never answer
    files.abandon()
    for cleanup in cleanups:
        cleanup()
    threading.Timer(0.5, os._exit, [128 + number]).start()  # a farewell may block on a full pipe
    for farewell in farewells:
        farewell()
    os._exit(128 + number)
