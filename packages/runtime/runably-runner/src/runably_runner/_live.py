"""The runs that this process is at work on, so that an id is enough to stop one at once."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Self

from runably_loop import RunControl
from runably_models import ConversationId, RunId
from runably_tool import Cancellation, CancelReason, Tool


class Owner:
    """Whoever ends runs by closing, such as an `Agent`."""

    def __init__(self, hand_over: Callable[[], bool] | None = None) -> None:
        self.hand_over = hand_over
        self.has_driven = False
        self.runs: list[LiveRun] = []

    def cancel(self, reason: CancelReason) -> None:
        for run in [*self.runs]:
            run.cancel(run.control.run, reason)


class LiveRun:
    def __init__(self, among: "LiveRuns", control: RunControl, owner: Owner | None) -> None:
        self.control = control
        self.owner = owner
        self.driving: RunId | None = None
        """None for one that has yet to begin, and may find another driver at work."""
        self._among = among
        self._ids: tuple[ConversationId, ...] = ()
        self._on_end: tuple[Future[None], ...] = ()
        self._loop = asyncio.get_running_loop()

    def under(self, conversation: ConversationId) -> Self:
        """For a `with` block, in which the run is found under this id. Blocks may nest."""
        with (among := self._among).changing:
            if conversation not in self._ids:
                among.by_id[conversation] = (*among.of(conversation), self)
            if self.owner and not self._ids:
                self.owner.runs.append(self)
            self._ids += (conversation,)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        with (among := self._among).changing:
            self._ids, left = self._ids[:-1], self._ids[-1]
            if left not in self._ids:
                among.by_id[left] = tuple(run for run in among.of(left) if run is not self)
                if not among.by_id[left]:
                    del among.by_id[left]
            if self.owner and not self._ids:
                self.owner.runs.remove(self)
        for ended in () if self._ids else self._on_end:
            ended.set_result(None)

    def drive(self, run: RunId) -> None:
        self.driving = run
        if self.owner:
            self.owner.has_driven = True

    def end(self) -> Future[None]:
        ended = Future[None]()
        ended.set_running_or_notify_cancel()
        self._on_end += (ended,)
        return ended

    def cancel(self, node: Cancellation, reason: CancelReason = CancelReason.INTERRUPT) -> None:
        if self._loop is asyncio.get_running_loop():
            node.cancel(reason)
        else:
            self._loop.call_soon_threadsafe(node.cancel, reason)


class LiveRuns:
    """Usable from any event loop, since a blocking `prompt_sync` runs on one of its own."""

    def __init__(self) -> None:
        self.by_id: dict[ConversationId, tuple[LiveRun, ...]] = {}
        self.changing = threading.Lock()
        self.tasks: set[asyncio.Task[Any]] = set()
        """Those of the runs that outlive their callers."""
        self.closes = 0
        """How often a shutdown has begun. Whoever starts run after run stops at the next."""
        self._draining = 0

    def is_draining(self) -> bool:
        return self._draining > 0

    def new(self, owner: Owner | None = None) -> LiveRun:
        if owner and (leaves := owner.hand_over):
            return LiveRun(self, RunControl(lambda: self.is_draining() or leaves()), owner)
        return LiveRun(self, RunControl(self.is_draining), owner)

    def of(self, conversation: ConversationId) -> Sequence[LiveRun]:
        return self.by_id.get(conversation, ())

    async def stop(self, conversation: ConversationId) -> None:
        """Interrupt the runs of a conversation, and wait until they have ended."""
        await self._end(lambda: self.of(conversation), CancelReason.INTERRUPT)

    async def stop_owned(self, owner: Owner) -> None:
        """The same for the runs that one owner began."""
        await self._end(lambda: owner.runs, CancelReason.INTERRUPT)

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
        return [run for runs in self.by_id.values() for run in runs]

    async def _end(
        self, find: Callable[[], Sequence[LiveRun]], reason: CancelReason | None
    ) -> None:
        with self.changing:
            ends = {run: run.end() for run in find()}
        for run in ends:
            if reason:
                run.cancel(run.control.run, reason)
        for ended in ends.values():
            await asyncio.wrap_future(ended)


async def end_jobs(tools: Iterable[Tool], conversation: ConversationId | None) -> None:
    """Stop what the tools' calls have left running. Most tools leave nothing, and need no task."""
    if own := [t.aclose for t in tools if getattr(t.aclose, "__func__", None) is not Tool.aclose]:
        await asyncio.gather(*(aclose(conversation) for aclose in own))
