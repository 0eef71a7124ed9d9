"""What becomes of the lanes when the process exits or forks."""

import atexit
import os
import sys
import threading
import time
from functools import cache
from weakref import WeakSet

from runably_storage_sqlite._lane import Lane

_EXIT_GRACE_SECONDS = 2.0

_lock = threading.Lock()
_lanes = WeakSet[Lane]()
_paused: list[Lane] = []


def enroll(lane: Lane) -> None:
    with _lock:
        _install_hooks()
        _lanes.add(lane)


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
        lanes = list(_lanes)
    for lane in lanes:
        lane.close_soon()
    deadline = time.monotonic() + _EXIT_GRACE_SECONDS
    for lane in lanes:
        lane.join(deadline - time.monotonic())


def _before_fork() -> None:
    _lock.acquire()
    for lane in list(_lanes):
        lane.before_fork()
        _paused.append(lane)


def _after_fork(*, in_child: bool) -> None:
    while _paused:
        lane = _paused.pop()
        (lane.after_fork_in_child if in_child else lane.after_fork_in_parent)()
    _lock.release()
