"""The runs that this process is at work on, so that an id is enough to stop one at once."""

import asyncio
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from runably_loop import RunControl
from runably_models import ConversationId, RunId
from runably_tool import Cancellation, CancelReason


class Owner:
    """Whoever ends runs by closing, such as an `Agent`."""

    def __init__(self, hand_over: Callable[[], bool] = bool) -> None:
        self.hand_over = hand_over
        self.has_driven = False


class LiveRun:
    def __init__(self, control: RunControl, owner: Owner | None = None) -> None:
        self.control = control
        self.owner = owner
        self.driving: RunId | None = None
        """None for one that has yet to begin, and may find another driver at work."""
        self.on_end: list[Future[None]] = []
        self.blocks = 0
        self._loop = asyncio.get_running_loop()

    def drive(self, run: RunId) -> None:
        self.driving = run
        if self.owner:
            self.owner.has_driven = True

    def end(self) -> Future[None]:
        ended = Future[None]()
        ended.set_running_or_notify_cancel()
        self.on_end.append(ended)
        return ended

    def cancel(self, node: Cancellation, reason: CancelReason = CancelReason.INTERRUPT) -> None:
        if self._loop is asyncio.get_running_loop():
            node.cancel(reason)
        else:
            self._loop.call_soon_threadsafe(node.cancel, reason)


class LiveRuns:
    """Usable from any event loop, since a blocking `prompt_sync` runs on one of its own."""

    def __init__(self) -> None:
        self._runs: dict[ConversationId, tuple[LiveRun, ...]] = {}
        self._changing = threading.Lock()
        self._draining = 0
        self.closes = 0
        """How often a shutdown has begun. Whoever starts run after run stops at the next."""

    def is_draining(self) -> bool:
        return self._draining > 0

    def new(self, owner: Owner | None = None) -> LiveRun:
        leaves = owner.hand_over if owner else bool
        return LiveRun(RunControl(lambda: self.is_draining() or leaves()), owner)

    def of(self, conversation: ConversationId) -> Sequence[LiveRun]:
        return self._runs.get(conversation, ())

    @contextmanager
    def track(self, conversation: ConversationId, run: LiveRun) -> Generator[None]:
        """Within the block, the run is found under this id. It may be under several."""
        with self._changing:
            self._runs[conversation] = (*self.of(conversation), run)
            run.blocks += 1
        try:
            yield
        finally:
            with self._changing:
                rest = [*self._runs[conversation]]
                rest.remove(run)
                if rest:
                    self._runs[conversation] = tuple(rest)
                else:
                    del self._runs[conversation]
                run.blocks -= 1
            for ended in () if run.blocks else run.on_end:
                ended.set_result(None)

    async def stop(self, conversation: ConversationId) -> None:
        """Interrupt the runs of a conversation, and wait until they have ended."""
        await self._end(lambda: self.of(conversation), CancelReason.INTERRUPT)

    async def stop_owned(self, owner: Owner) -> None:
        """The same for the runs that one owner began."""
        await self._end(
            lambda: [r for r in self._all() if r.owner is owner], CancelReason.INTERRUPT
        )

    def cancel_owned(self, owner: Owner, reason: CancelReason) -> None:
        with self._changing:
            owned = [run for run in self._all() if run.owner is owner]
        for run in owned:
            run.cancel(run.control.run, reason)

    async def shut_down(self, grace: float) -> None:
        """Let go of every run, after its turn if that ends within `grace` seconds."""
        self._draining += 1
        self.closes += 1
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(grace):
                    await self._end(self._all, None)
        finally:
            self._draining -= 1
            await self._end(self._all, CancelReason.SHUTDOWN)

    def _all(self) -> list[LiveRun]:
        return [run for runs in self._runs.values() for run in runs]

    async def _end(
        self, find: Callable[[], Sequence[LiveRun]], reason: CancelReason | None
    ) -> None:
        with self._changing:
            ends = {run: run.end() for run in find()}
        for run in ends:
            if reason:
                run.cancel(run.control.run, reason)
        await asyncio.gather(*map(asyncio.wrap_future, ends.values()))
