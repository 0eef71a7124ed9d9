"""An event loop that runs only when told to, so that a test can step in between any two passes."""

import asyncio
import selectors

_LIVELOCK = 20_000


class _Selector(selectors.DefaultSelector):
    def __init__(self, on_pass):
        super().__init__()
        self._on_pass = on_pass

    def select(self, timeout=None):
        self._on_pass(idle=timeout != 0)
        return super().select(0)


class SteppedLoop(asyncio.SelectorEventLoop):
    """It never sleeps, and its own timers follow the fake clock too."""

    def __init__(self, clock):
        super().__init__(_Selector(self._on_pass))
        self.idle = True
        self._clock = clock
        self._passes_left = 0

    def time(self):
        return self._clock.now()

    def run_in_executor(self, executor, work, *args):
        """At once, since a pool's threads would finish at a different pass each time."""
        done = self.create_future()
        try:
            done.set_result(work(*args))
        except Exception as error:
            done.set_exception(error)
        return done

    def run(self, passes=None):
        """Make so many passes, or as many as it takes until every task waits."""
        self._passes_left = passes or _LIVELOCK
        self.run_forever()
        assert passes or self.idle, "The loop never comes to rest."

    def _on_pass(self, idle):
        self.idle = idle
        self._passes_left -= 1
        if idle or not self._passes_left:
            self.stop()


def at_once(coroutine):
    """The result of a coroutine that never waits, as those of the memory store never do."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError(f"{coroutine} waited.")
