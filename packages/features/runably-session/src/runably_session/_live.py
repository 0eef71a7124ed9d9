"""The runs that this process is driving, so that an id is enough to stop one."""

import asyncio
from collections.abc import Callable, Generator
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
        self._runs: dict[_LiveRun, None] = {}  # A set, in order of arrival.

    @contextmanager
    def track(self, conversation: ConversationId, control: RunControl) -> Generator[None]:
        run = _LiveRun(conversation, control)
        self._runs[run] = None
        try:
            yield
        finally:
            del self._runs[run]
            run.ended.set_result(None)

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

    def _of(self, conversation: ConversationId | None) -> list[_LiveRun]:
        return [run for run in list(self._runs) if conversation in (None, run.conversation)]
