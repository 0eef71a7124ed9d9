"""Work that goes on behind the calls that ask for it."""

import atexit
import threading
from collections.abc import Callable

from runably_log import Component, get_logger

_log = get_logger(Component.TOOL)


class Chore:
    """Repeats `step` until it returns False or raises. It has a thread only while it has work."""

    def __init__(self, step: Callable[[], bool]) -> None:
        self._step = step
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._idle = threading.Event()
        self._idle.set()
        self._woken = False
        self._stopped = False
        self.failure: Exception | None = None
        """What the latest step raised."""

    def wake(self) -> None:
        with self._lock:
            self._woken = True
            if self._idle.is_set() and not self._stopped:
                self._idle.clear()
                self._join()
                # Python can abort if it exits while a thread is in native code.
                atexit.register(self.stop)
                self._thread = threading.Thread(target=self._run, name="code index", daemon=True)
                self._thread.start()

    def wait(self, seconds: float) -> bool:
        """Whether it ran out of work within that time."""
        return self._idle.wait(seconds)

    def stop(self) -> None:
        """For good, once the step in hand is over."""
        with self._lock:
            self._stopped = True
        self._join()

    def _join(self) -> None:
        if self._thread:
            self._thread.join()

    def _run(self) -> None:
        more = True
        while self._goes_on(more):
            try:
                more, self.failure = self._step(), None
            except Exception as error:
                _log.warning("The code index has stopped until the next search", exc_info=True)
                more, self.failure = False, error

    def _goes_on(self, more: bool) -> bool:
        with self._lock:
            goes_on, self._woken = (more or self._woken) and not self._stopped, False
            if not goes_on:
                atexit.unregister(self.stop)
                self._idle.set()
            return goes_on
