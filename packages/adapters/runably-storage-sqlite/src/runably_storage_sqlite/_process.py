"""What becomes of the workers when the process exits or forks."""

import atexit
import os
import sys
import threading
import time
from functools import cache
from weakref import WeakSet

from runably_storage_sqlite._worker import Worker

_EXIT_GRACE_SECONDS = 2.0

_lock = threading.Lock()
_workers = WeakSet[Worker]()
_paused: list[Worker] = []


def enroll(worker: Worker) -> None:
    with _lock:
        _install_hooks()
        _workers.add(worker)


@cache
def _install_hooks() -> None:
    atexit.register(_close_all)
    if sys.platform != "win32":
        os.register_at_fork(
            before=_before_fork,
            after_in_parent=lambda: _after_fork(in_child=False),
            after_in_child=lambda: _after_fork(in_child=True),
        )


def _close_all() -> None:
    """A close folds the log into the file. That is only tidy, so exit never waits long for it."""
    with _lock:
        workers = list(_workers)
    for worker in workers:
        worker.close_soon()
    deadline = time.monotonic() + _EXIT_GRACE_SECONDS
    for worker in workers:
        worker.join(deadline - time.monotonic())


def _before_fork() -> None:
    _lock.acquire()
    for worker in list(_workers):
        worker.before_fork()
        _paused.append(worker)


def _after_fork(*, in_child: bool) -> None:
    while _paused:
        worker = _paused.pop()
        (worker.after_fork_in_child if in_child else worker.after_fork_in_parent)()
    _lock.release()
