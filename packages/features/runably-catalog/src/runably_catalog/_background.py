"""Work that belongs to the process, so that it outlasts any run or event loop, but not the exit."""

import atexit
import os
import threading
from collections.abc import Callable, Generator, Hashable
from concurrent.futures import Future
from contextlib import contextmanager

from runably_catalog._errors import CatalogError

_EXIT_PATIENCE_SECONDS = 5


class Background:
    """Runs jobs one at a time, on daemon threads."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, Future[None]] = {}
        self._turn = threading.Lock()
        self._step = threading.Lock()
        self._exiting = False

    def start(self, key: Hashable, work: Callable[[], None]) -> Future[None]:
        """Start `work`, unless a job with this key is under way. Returns the job's outcome."""
        job = Future[None]()
        job.set_running_or_notify_cancel()  # One who stops waiting must not cancel it for others.
        if (under_way := self._jobs.setdefault(key, job)) is not job:
            return under_way
        thread = threading.Thread(
            target=self._run, args=(key, work), name="runably-catalog", daemon=True
        )
        try:
            thread.start()
        except RuntimeError as error:
            refusal = CatalogError(f"The model catalog cannot be fetched: {error}. Try again.")
            self._jobs.pop(key).set_exception(refusal)
        return job

    @contextmanager
    def whole_step(self) -> Generator[None]:
        """A few milliseconds of work that the exit lets finish, and that never begin after it.

        Python abandons a daemon thread wherever it is. In OpenSSL or in a write to standard error
        that can crash the process, and in a write to a file it leaves litter.
        """
        with self._step:
            if self._exiting:
                raise CatalogError("The model catalog was not refreshed: the process is ending.")
            yield

    def stop(self) -> None:
        self._exiting = True
        if self._step.acquire(timeout=_EXIT_PATIENCE_SECONDS):
            self._step.release()

    def _run(self, key: Hashable, work: Callable[[], None]) -> None:
        try:
            with self._turn:
                work()
        except Exception as error:
            self._jobs.pop(key).set_exception(error)
        else:
            self._jobs.pop(key).set_result(None)


_by_process: dict[int, Background] = {}


def background() -> Background:
    """This process's own: a forked child inherits locks and jobs, but no thread to end them."""
    pid = os.getpid()
    if pid not in _by_process:
        _by_process.setdefault(pid, Background())
        atexit.register(lambda: background().stop())
    return _by_process[pid]
