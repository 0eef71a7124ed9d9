"""What the app does between requests: it carries on what is due, and drains when told to stop."""

import asyncio
import signal
import threading
from collections.abc import AsyncGenerator, Coroutine, Generator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from starlette.exceptions import HTTPException

from runably_sdk import Component, RemoteRuns, RunablySDK, Session, get_logger

_log = get_logger(Component.SESSION)
_DUE_EVERY = 1.0
_DUE_ON_A_FLEET_EVERY = 60.0
_TO_FLUSH = 1.0


class Worker:
    def __init__(
        self,
        sdk: RunablySDK,
        runs: RunablySDK | RemoteRuns,
        grace: float,
        resume_only: Session | str | None,
    ) -> None:
        self.streams: dict[asyncio.Future[None], asyncio.Task[None]] = {}
        """The tasks that write open streams, each by the future that tells it to end early."""
        self._sdk = sdk
        self._runs = runs
        self._grace = grace
        self._resume_only = resume_only
        self._tasks: set[asyncio.Task[Any]] = set()
        self._clock: asyncio.Task[None] | None = None
        self._drain: asyncio.Task[None] | None = None

    def admit(self) -> None:
        """A mounted app is told of no lifespan, so its first request starts the clock."""
        if self._drain:
            raise HTTPException(503, "The server is restarting. Try again.", {"retry-after": "1"})
        if not self._clock or self._clock.done():
            self._clock = self.spawn(self._resume_due_for_ever())

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    @asynccontextmanager
    async def lifespan(self, app: object) -> AsyncGenerator[None]:
        self._drain = None
        self.admit()
        try:
            with self._draining_on_signals():
                yield
        finally:
            await self.drain()

    def drain(self) -> asyncio.Task[None]:
        self._drain = self._drain or asyncio.create_task(self._let_go())
        return self._drain

    async def _let_go(self) -> None:
        if self._clock:
            self._clock.cancel()
        await self._sdk.drain(grace=self._grace)
        if self.streams:
            await asyncio.wait(self.streams.values(), timeout=_TO_FLUSH)
        for cut in self.streams:
            cut.set_result(None)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @contextmanager
    def _draining_on_signals(self) -> Generator[None]:
        """A server ends the lifespan only once its streams have closed, which is too late."""
        loop, on_main = asyncio.get_running_loop(), threading.current_thread()
        numbers = (signal.SIGTERM, signal.SIGINT) if on_main is threading.main_thread() else ()
        handlers = {n: handler for n in numbers if callable(handler := signal.getsignal(n))}

        def on_signal(number: int, frame: Any) -> None:
            loop.call_soon_threadsafe(self.drain)
            handlers[signal.Signals(number)](number, frame)

        for number in handlers:
            signal.signal(number, on_signal)
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    async def _resume_due_for_ever(self) -> None:
        """A fleet has its own timers, and needs this only for a request that it never heard of."""
        while True:
            self.spawn(self._resume_due())  # Not awaited, since it lasts as long as its runs.
            await asyncio.sleep(_DUE_EVERY if self._runs is self._sdk else _DUE_ON_A_FLEET_EVERY)

    async def _resume_due(self) -> None:
        try:
            await self._runs.resume_due(self._resume_only)
        except Exception:
            _log.warning("What is due could not be listed this time", exc_info=True)
