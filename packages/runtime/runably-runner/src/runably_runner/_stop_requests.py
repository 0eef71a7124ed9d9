"""Requests to stop a run, its turn or one call, in a record that the run's driver listens to.

One for a run names that run. So it outlives a driver that dies, and stops no later run. One for a
turn or a call counts only if it comes while the driver listens.
"""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from typing import Literal, Protocol

import msgspec

from runably_log import Component, get_logger
from runably_loop import RunControl, ended
from runably_models import ConversationId, PartId, RunId
from runably_storage import ChangeFeed, RecordStore, forget_record, update_record
from runably_tool import Cancellation

_log = get_logger(Component.SESSION)

_NAMESPACE = "stops"
_RETRY_SECONDS = 1.0


class StopStore(RecordStore, ChangeFeed, Protocol):
    pass


class Stop(msgspec.Struct, frozen=True, omit_defaults=True):
    scope: Literal["run", "turn", "call"]
    part: PartId = PartId("")
    run: RunId | None = None

    def node(self, control: RunControl) -> Cancellation | None:
        match self.scope:
            case "run":
                return control.run
            case "turn":
                return control.turn
            case "call":
                return control.calls.get(self.part)


class StopRequests:
    """`shared` is false for a store that no other runtime can reach, where memory is enough."""

    def __init__(self, store: StopStore, *, shared: bool) -> None:
        self._store = store
        self._shared = shared

    async def post(self, conversation: ConversationId, stop: Stop) -> None:
        def add(value: bytes | None) -> bytes | None:
            stops = _decode(value)
            return value if stop.run and stop in stops else msgspec.json.encode([*stops, stop])

        await update_record(self._store, _NAMESPACE, conversation, add)

    async def forget(self, conversation: ConversationId) -> None:
        await forget_record(self._store, _NAMESPACE, conversation)

    @asynccontextmanager
    async def listen(
        self, conversation: ConversationId, run: RunId, control: RunControl
    ) -> AsyncGenerator[None]:
        version, earlier = await self._read(conversation)
        if Stop("run", run=run) in earlier:
            control.run.cancel()
        if not self._shared:
            yield
            return
        listener = asyncio.create_task(
            self._listen(conversation, run, control, version, len(earlier))
        )
        try:
            yield
        finally:
            listener.cancel()
            await ended(listener)

    async def _listen(
        self, conversation: ConversationId, run: RunId, control: RunControl, version: int, seen: int
    ) -> None:
        while True:
            try:
                version = await self._store.wait_for_record(_NAMESPACE, conversation, version)
                _, stops = await self._read(conversation)
            except Exception:  # The journal owns the store's failures.
                _log.warning("Requests to stop could not be read this time", exc_info=True)
                version = 0
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            for stop in stops[seen:]:
                if stop.run in (None, run) and (node := stop.node(control)):
                    node.cancel()
            seen = len(stops)

    async def _read(self, conversation: ConversationId) -> tuple[int, Sequence[Stop]]:
        record = await self._store.get_record(_NAMESPACE, conversation)
        return (record.version, _decode(record.value)) if record else (0, ())


def _decode(value: bytes | None) -> Sequence[Stop]:
    return msgspec.json.decode(value, type=list[Stop]) if value else ()
