"""Requests to stop a run, its turn or one call, in a record that the run's driver listens to.

One for a run names that run. So it outlives a driver that dies, and stops no later run. One for a
turn or a call counts only if it comes while the driver listens.

A watcher asks for drafts in the same record, so a run that nobody watches waits on no other.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Literal

import msgspec

from runably_log import Component, get_logger
from runably_loop import RunControl
from runably_models import ConversationId, PartId, RunId, new_id
from runably_plumbing import ended
from runably_storage import Storage, update_record
from runably_tool import Cancellation

_log = get_logger(Component.SESSION)

STOPS = "stops"
_RETRY_SECONDS = 1.0


class Stop(msgspec.Struct, frozen=True, omit_defaults=True):
    scope: Literal["run", "turn", "call", "nothing"]
    part: PartId = PartId("")
    run: RunId | None = None
    ask: str = ""
    """With the scope "nothing": the latest ask for the run's drafts."""

    def node(self, control: RunControl) -> Cancellation | None:
        match self.scope:
            case "run":
                return control.run
            case "turn":
                return control.turn
            case "call":
                return control.calls.get(self.part)
            case "nothing":
                return None


class StopRequests:
    def __init__(self, store: Storage) -> None:
        self._store = store

    async def post(self, conversation: ConversationId, stop: Stop) -> None:
        def add(value: bytes | None) -> bytes | None:
            stops = _decode(value)
            return value if stop.run and stop in stops else msgspec.json.encode([*stops, stop])

        await update_record(self._store, STOPS, conversation, add)

    async def ask_for_drafts(self, conversation: ConversationId, run: RunId) -> None:
        """It takes the place of the last ask, since a listener counts what it has seen."""
        ask = Stop("nothing", run=run, ask=new_id("ask"))

        def renew(value: bytes | None) -> bytes:
            stops = [ask if stop.ask else stop for stop in _decode(value)]
            return msgspec.json.encode(stops if ask in stops else [*stops, ask])

        await update_record(self._store, STOPS, conversation, renew)

    async def is_posted(self, conversation: ConversationId, run: RunId) -> bool:
        return Stop("run", run=run) in (await self._read(conversation))[1]

    @asynccontextmanager
    async def listen(
        self,
        conversation: ConversationId,
        run: RunId,
        control: RunControl,
        on_ask: Callable[[], None] = lambda: None,
    ) -> AsyncGenerator[None]:
        def heed(stops: Sequence[Stop]) -> None:
            nonlocal seen
            for stop in stops[seen:]:
                if stop.run in (None, run) and (node := stop.node(control)):
                    node.cancel()
            seen = len(stops)
            if any(stop.ask and stop.run == run for stop in stops):
                on_ask()

        version, earlier = await self._read(conversation)
        if Stop("run", run=run) in earlier:
            control.run.cancel()
        seen = len(earlier)
        heed(earlier)
        listener = asyncio.create_task(self._listen(conversation, version, heed))
        try:
            yield
        finally:
            listener.cancel()
            await ended(listener)

    async def _listen(
        self, conversation: ConversationId, version: int, heed: Callable[[Sequence[Stop]], None]
    ) -> None:
        while True:
            try:
                version = await self._store.wait_for_record(STOPS, conversation, version)
                _, stops = await self._read(conversation)
            except Exception:  # The journal owns the store's failures.
                _log.warning("Requests to stop could not be read this time", exc_info=True)
                version = 0
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            heed(stops)

    async def _read(self, conversation: ConversationId) -> tuple[int, Sequence[Stop]]:
        record = await self._store.get_record(STOPS, conversation)
        return (record.version, _decode(record.value)) if record else (0, ())


def _decode(value: bytes | None) -> Sequence[Stop]:
    return msgspec.json.decode(value, type=list[Stop]) if value else ()
