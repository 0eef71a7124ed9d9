"""Requests to stop a run, its turn or one call, whichever process drives it.

One for another process is added to a record of the conversation, which each run watches. A run
heeds only what is added after it began, so a request that came too late stops no later run.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from typing import Literal, Protocol

import msgspec

from runably_log import Component, get_logger
from runably_loop import RunControl, ended
from runably_models import (
    ConversationId,
    ConversationStatus,
    NotFoundError,
    PartId,
    StaleRecordError,
)
from runably_runner._lineage import Lineage
from runably_runner._live import LiveRuns
from runably_storage import ChangeFeed, RecordStore
from runably_tool import Cancellation

_log = get_logger(Component.SESSION)

_STOPS = "stops"
_RETRY_SECONDS = 1.0


class StopStore(RecordStore, ChangeFeed, Protocol):
    pass


class Stop(msgspec.Struct, frozen=True, omit_defaults=True):
    scope: Literal["run", "turn", "call"]
    part: PartId = PartId("")

    def node(self, control: RunControl) -> Cancellation | None:
        match self.scope:
            case "run":
                return control.run
            case "turn":
                return control.turn
            case "call":
                return control.calls.get(self.part)


class Stops:
    """`shared` is false for a store that no other runtime can reach."""

    def __init__(self, store: StopStore, lineage: Lineage, live: LiveRuns, *, shared: bool) -> None:
        self._shared = shared
        self._store = store
        self._lineage = lineage
        self._live = live

    async def request(self, conversation: ConversationId, stop: Stop) -> bool:
        """False if nobody drives the conversation or, where that is known, has such a thing."""
        stopped_here = self._live.cancel(conversation, stop.node)
        if not self._shared or self._live.drives(conversation):
            return stopped_here
        with suppress(NotFoundError):
            if await self._lineage.status(conversation) is ConversationStatus.RUNNING:
                await self._post(conversation, stop)
                return True
        return stopped_here

    def heeded(
        self, conversation: ConversationId, control: RunControl
    ) -> AbstractAsyncContextManager[None]:
        """Enter this before the lease is taken, since from then on the run can be seen."""
        return self._listening(conversation, control) if self._shared else nullcontext()

    @asynccontextmanager
    async def _listening(
        self, conversation: ConversationId, control: RunControl
    ) -> AsyncGenerator[None]:
        version, earlier = await self._read(conversation)
        listener = asyncio.create_task(self._listen(conversation, control, version, len(earlier)))
        try:
            yield
        finally:
            listener.cancel()
            await ended(listener)

    async def forget(self, conversation: ConversationId) -> None:
        version, _ = await self._read(conversation)
        with suppress(StaleRecordError):
            await self._store.delete_record(_STOPS, conversation, expected=version)

    async def _listen(
        self, conversation: ConversationId, control: RunControl, version: int, seen: int
    ) -> None:
        while True:
            try:
                version = await self._store.wait_for_record(_STOPS, conversation, version)
                _, stops = await self._read(conversation)
            except Exception:  # The journal owns the store's failures.
                _log.warning("Requests to stop could not be read this time", exc_info=True)
                version = 0
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            for node in filter(None, (stop.node(control) for stop in stops[seen:])):
                node.cancel()
            seen = len(stops)

    async def _post(self, conversation: ConversationId, stop: Stop) -> None:
        while True:  # Once more if another request was added meanwhile.
            version, stops = await self._read(conversation)
            value = msgspec.json.encode([*stops, stop])
            with suppress(StaleRecordError):
                await self._store.put_record(_STOPS, conversation, value, expected=version)
                return

    async def _read(self, conversation: ConversationId) -> tuple[int, list[Stop]]:
        if record := await self._store.get_record(_STOPS, conversation):
            return record.version, msgspec.json.decode(record.value, type=list[Stop])
        return 0, []
