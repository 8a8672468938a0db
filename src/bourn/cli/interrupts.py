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

farewells: list[Callable[[], None]] = []
"""What to do before stopping."""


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
    threading.Timer(0.5, os._exit, [128 + number]).start()  # a farewell may block on a full pipe
    files.abandon()
    for farewell in farewells:
        farewell()
    os._exit(128 + number)
