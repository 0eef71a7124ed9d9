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
    def __init__(self, conversation: ConversationId, control: RunControl) -> None:
        self.conversation = conversation
        self.control = control
        self.loop = asyncio.get_running_loop()
        self.ended: Future[None] = Future()
        self.ended.set_running_or_notify_cancel()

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
        run = _LiveRun(conversation, control)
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
            run.ended.set_result(None)

    def drives(self, conversation: ConversationId) -> bool:
        return conversation in self._runs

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
        runs = self._of(conversation)
        for run in runs:
            run.cancel(run.control.run)
        await asyncio.gather(*(asyncio.wrap_future(run.ended) for run in runs))

    def _of(self, conversation: ConversationId | None) -> Sequence[_LiveRun]:
        if conversation is None:
            return [run for runs in list(self._runs.values()) for run in runs]
        return self._runs.get(conversation, ())
