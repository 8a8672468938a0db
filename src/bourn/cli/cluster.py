"""--workers and --scheduler: start a Dask cluster on this machine, or join one."""

import contextlib
import gc
import logging
import multiprocessing
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import bourn
from bourn.cli import interrupts
from bourn.core import progress
from bourn.core.errors import InputError

_LOOPBACK = "127.0.0.1"
_PATIENCE = 15  # seconds, for a scheduler to answer and for its first worker
_LEAST_MEMORY = 500e6
_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # Data that waits goes to disk early, to leave room for the work.
    "distributed.worker.memory.target": 0.2,
    # A worker of one thread that pauses for want of memory can free none, and never resumes.
    "distributed.worker.memory.pause": False,
    "distributed.admin.large-graph-warning-threshold": "100GB",  # the ids must be sent in it
    # Dask would have glibc give back each array's memory at once, which is slow to take again.
    "distributed.nanny.pre-spawn-environ": {
        "MALLOC_MMAP_THRESHOLD_": 32 << 20,
        "MALLOC_TRIM_THRESHOLD_": 256 << 20,
        "MALLOC_ARENA_MAX": 1,
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        **{f"{name}_NUM_THREADS": 1 for name in ("NUMBA", "OMP", "OPENBLAS", "MKL")},
        "POLARS_MAX_THREADS": 1,
    },
}


class Cluster(NamedTuple):
    workers: int | None
    memory: str | None
    scheduler: str | None

    @property
    def wanted(self) -> bool:
        return self != (None, None, None)

    @contextlib.contextmanager
    def connected(self) -> Iterator[None]:
        """Within this, the cluster is Dask's current one."""
        if self.scheduler is not None and (self.workers, self.memory) != (None, None):
            raise InputError("--scheduler joins a cluster that has its own workers and memory")
        if self.scheduler is None and self.workers is None:
            raise InputError("--worker-memory needs --workers")
        most = 4 * (os.cpu_count() or 1)
        if self.workers is not None and not 1 <= self.workers <= most:
            raise InputError(
                f"--workers is {self.workers}; give 1 to {most}, best one for each core"
            )
        progress.begin("Starting the cluster" if self.workers else "Joining the cluster")
        import bourn.tracks.cluster  # noqa: F401, for its message if Dask is missing

        gc.enable()  # a scheduler makes garbage for as long as it runs
        with _started(self.workers, self.memory) if self.workers else _joined(str(self.scheduler)):
            yield


@contextlib.contextmanager
def _started(workers: int, memory: str | None) -> Iterator[None]:
    import dask
    import distributed

    limit = _bytes(memory) if memory else distributed.system.MEMORY_LIMIT // workers
    if limit < _LEAST_MEMORY:
        raise InputError(
            f"each worker would have {limit / 1e9:.2g} GB, and needs 1 or 2; start fewer, or give "
            "--worker-memory 2GB"
        )
    # After an interrupt, Python's own helper process tidies up, and need not say so.
    quiet = [os.environ.get("PYTHONWARNINGS"), "ignore:resource_tracker"]
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, quiet))
    scratch = tempfile.mkdtemp(prefix="bourn-", dir=dask.config.get("temporary-directory", None))

    def end() -> None:
        for _ in range(2):  # Dask may restart a worker while much is being removed
            for process in multiprocessing.active_children():
                process.kill()
            shutil.rmtree(scratch, ignore_errors=True)

    interrupts.cleanups.append(end)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with contextlib.ExitStack() as stack:
        stack.callback(end)
        stack.enter_context(dask.config.set(_SETTINGS | {"temporary-directory": scratch}))
        with _deaf_children():
            cluster = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=limit,
                host=_LOOPBACK,
                # Dask opens this port even with no dashboard, and then has no page to serve on it.
                dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        stack.enter_context(distributed.Client(stack.enter_context(cluster)))
        yield


def _bytes(memory: str) -> int:
    from dask.utils import parse_bytes

    try:
        return int(parse_bytes(memory))
    except (ValueError, OverflowError):
        raise InputError(f"--worker-memory is {memory!r}; write it as 2GB") from None


@contextlib.contextmanager
def _deaf_children() -> Iterator[None]:
    """A terminal sends Ctrl-C to the workers too. They inherit this mask, and so do not hear it."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # which would clear the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def _joined(address: str) -> Iterator[None]:
    import distributed

    try:
        client: Any = distributed.Client(address, timeout=_PATIENCE)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
            versions = set(client.run(lambda: __import__("bourn").__version__).values())
        except TimeoutError:
            raise InputError(f"the scheduler at {address} has no workers") from None
        except ImportError:
            versions = set()
        if versions != {bourn.__version__}:
            raise InputError(f"every worker at {address} needs bourn {bourn.__version__} installed")
        yield
