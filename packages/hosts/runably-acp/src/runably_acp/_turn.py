"""One prompt of the editor's, as steps that a cancel can stop: runs, and questions between."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from runably_acp._asking import DismissedError
from runably_acp._editor import Editor
from runably_acp._meter import Meter
from runably_acp._updates import Updates
from runably_sdk import MessageEnded, RunablySDK, RunStarted

T = TypeVar("T")


class RestartError(Exception):
    """The run was interrupted so that it can carry on under other terms."""


class Turn:
    def __init__(self, sdk: RunablySDK, editor: Editor, updates: Updates, meter: Meter) -> None:
        self.ended = asyncio.Event()
        self._sdk = sdk
        self._editor = editor
        self._updates = updates
        self._meter = meter
        self._cancelled = False
        self._running = self._outdated = False
        self._step: asyncio.Task[Any] | None = None

    def cancel(self) -> None:
        self._cancelled = True
        if self._step:
            self._step.cancel()

    def restart(self) -> None:
        """Stop the step if it is a run, but not before it has started: its prompt would be lost."""
        self._outdated = True
        if self._step and self._running:
            self._step.cancel()

    async def do(self, work: Coroutine[Any, Any, T]) -> T:
        """Returns, or raises `DismissedError`, once the editor has had all that the work emitted.

        The work is a task of its own, so that a slow editor never holds it up, and so that what
        it emits while it is being cancelled is still shown.
        """
        self._running = self._outdated = False
        with self._sdk.events(self._editor.session) as events:
            self._step = step = asyncio.create_task(work)
            step.add_done_callback(lambda _: events.close())
            try:
                async for event in events:
                    if isinstance(event, RunStarted) and not self._running:
                        self._running = True
                        if self._outdated:
                            step.cancel()
                    await self._editor.show(self._updates.of_event(event))
                    if isinstance(event, MessageEnded):
                        own = event.conversation == self._editor.session
                        self._meter.count(event.message, own=own)
                        await self._editor.show(await self._meter.reading())
            finally:
                step.cancel()
                await asyncio.gather(step, return_exceptions=True)
        if self._cancelled:
            raise DismissedError
        if self._outdated and step.cancelled():
            raise RestartError
        return step.result()
