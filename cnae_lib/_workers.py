"""The processes, or the Dask cluster, that run the experiments' trials and the command's blocks.

A cluster gets its tasks from Dask's own executor. joblib's backend for Dask waits for ever on a
task that the scheduler has given up, and does the work of a cluster of one thread in this process.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from pickle import loads
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from distributed import Client

Result = TypeVar("Result")

TIMEOUT = 10.0
"""How many seconds a scheduler has to answer."""
PATIENCE = 20.0
"""How many seconds a cluster may be without a worker, as while Dask restarts one."""

_DIED = "A worker died, most often for lack of memory"
_STOPPED = "The Dask scheduler at {} has stopped, or dropped this run. See its log."
_client: "ContextVar[Client | None]" = ContextVar("client", default=None)


class WorkerError(RuntimeError):
    """The workers cannot finish. The message is one line, with the cause and the cure."""


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send :func:`in_parallel`'s work to the scheduler at `address`, if any."""
    if address is None:
        yield
        return
    try:
        from distributed import Client

        client = Client(address, timeout=TIMEOUT)
    except ImportError as error:
        raise ConnectionError("A cluster needs Dask. Run: pip install '.[cluster]'") from error
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"no Dask scheduler answers at {address}. Start one with: dask scheduler"
        ) from error
    token = _client.set(client)
    try:
        yield
    finally:
        _client.reset(token)
        client.close()


def in_parallel(
    tasks: Iterable[Callable[[], Result]], jobs: int, *, ordered: bool = True
) -> Iterator[Result]:
    """Yield each task's result, from the open :func:`cluster` or else from `jobs` processes.

    One job is this process. A task's own exception is raised here as it is.
    """
    if client := _client.get():
        yield from _on_cluster(client, iter(tasks), ordered)
        return
    from joblib import Parallel, delayed

    workers = Parallel(jobs, return_as="generator" + "_unordered" * (not ordered), batch_size=1)
    try:
        yield from workers(delayed(task)() for task in tasks)
    except BrokenExecutor as error:
        raise WorkerError(f"{_DIED}. Close other programs, or run fewer jobs at once.") from error


def _on_cluster(
    client: "Client", tasks: Iterator[Callable[[], Result]], ordered: bool
) -> Iterator[Result]:
    """The executor's `map` would submit every task at once, and wait for ever without workers."""
    from cloudpickle import dumps

    address, last_worker_seen = client.scheduler.address, monotonic()
    executor = client.get_executor(pure=False)
    running: list[Future[bytes]] = []
    while True:
        try:
            threads = sum(client.nthreads().values())
        except OSError as error:
            raise WorkerError(_STOPPED.format(address)) from error
        if threads:
            last_worker_seen = monotonic()
        elif monotonic() - last_worker_seen > PATIENCE:
            raise WorkerError(
                f"The cluster has had no worker for {PATIENCE:g} s: they died, or none was "
                f"started. Start some with: dask worker {address} --nthreads 1"
            )
        # Two tasks a thread keep the workers busy, and few results waiting in memory.
        for task in islice(tasks, max(0, 2 * max(threads, 1) - len(running))):
            # As bytes, so that the scheduler need not have this package, and since the executor
            # never finishes a future whose result it cannot unpickle.
            running.append(executor.submit(lambda blob: dumps(loads(blob)()), dumps(task)))
        if not running:
            return
        for future in wait(running[:1] if ordered else running, 1, FIRST_COMPLETED).done:
            running.remove(future)
            yield loads(_result(future, address))


def _result(future: Future[bytes], address: str) -> bytes:
    from distributed import KilledWorker

    try:
        return future.result()
    except CancelledError as error:
        raise WorkerError(_STOPPED.format(address)) from error
    except KilledWorker as error:
        raise WorkerError(
            f"{_DIED}, each time that Dask tried one task. See the workers' logs, or give them "
            "more memory."
        ) from error
    except ImportError as error:
        raise WorkerError(f"A worker says: {error}. Install the same packages on each.") from error
