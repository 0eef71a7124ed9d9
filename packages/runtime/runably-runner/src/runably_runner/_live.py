"""The runs that this process is driving, so that an id is enough to stop one."""

import asyncio
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager

from runably_loop import RunControl
from runably_models import ConversationId
from runably_tool import Cancellation


class _LiveRun:
    def __init__(self, control: RunControl) -> None:
        self.control = control
        self.loop = asyncio.get_running_loop()
        self.on_end: list[Future[None]] = []

    def end(self) -> Future[None]:
        ended = Future[None]()
        ended.set_running_or_notify_cancel()
        self.on_end.append(ended)
        return ended

    def cancel(self, node: Cancellation) -> None:
        if self.loop is asyncio.get_running_loop():
            node.cancel()
        else:
            self.loop.call_soon_threadsafe(node.cancel)


class LiveRuns:
    """Usable from any event loop, since a blocking `prompt_sync` runs on one of its own."""

    def __init__(self) -> None:
        self._runs: dict[ConversationId, tuple[_LiveRun, ...]] = {}
        self._changing = threading.Lock()

    @contextmanager
    def track(self, conversation: ConversationId, control: RunControl) -> Generator[None]:
        run = _LiveRun(control)
        with self._changing:
            self._runs[conversation] = (*self._runs.get(conversation, ()), run)
        try:
            yield
        finally:
            with self._changing:
                if rest := tuple(other for other in self._runs[conversation] if other is not run):
                    self._runs[conversation] = rest
                else:
                    del self._runs[conversation]
            for ended in run.on_end:
                ended.set_result(None)

    def drives(self, conversation: ConversationId) -> bool:
        """False for a run that has yet to begin, since it may find another driver at work."""
        controls = (run.control for run in self._of(conversation))
        return any(control.started.is_set or control.turn for control in controls)

    def cancel(
        self, conversation: ConversationId, pick: Callable[[RunControl], Cancellation | None]
    ) -> bool:
        """Cancel a node of the conversation's run. False if there is no such node here."""
        nodes = [(run, node) for run in self._of(conversation) if (node := pick(run.control))]
        for run, node in nodes:
            run.cancel(node)
        return bool(nodes)

    async def stop(self, conversation: ConversationId | None = None) -> None:
        """Interrupt the runs of one conversation, or of all, and wait until they have ended."""
        with self._changing:
            ends = {run: run.end() for run in self._of(conversation)}
        for run in ends:
            run.cancel(run.control.run)
        await asyncio.gather(*map(asyncio.wrap_future, ends.values()))

    def _of(self, conversation: ConversationId | None) -> Sequence[_LiveRun]:
        if conversation is None:
            return [run for runs in list(self._runs.values()) for run in runs]
        return self._runs.get(conversation, ())
