"""The date and the branch at a conversation's start. They are stored, so no cache breaks later."""

import asyncio
from contextlib import suppress
from pathlib import Path

from runably_models import Clock, ConversationId, StaleRecordError
from runably_prompt import describe_start
from runably_storage import RecordStore, forget_record

_NAMESPACE = "openings"


class Openings:
    def __init__(self, records: RecordStore, clock: Clock) -> None:
        self._records = records
        self._clock = clock

    async def of(self, conversation: ConversationId, root: Path) -> str:
        while not (record := await self._records.get_record(_NAMESPACE, conversation)):
            text = await asyncio.to_thread(describe_start, root, self._clock.now())
            with suppress(StaleRecordError):
                await self._records.put_record(_NAMESPACE, conversation, text.encode(), expected=0)
        return record.value.decode()

    async def stored(self, conversation: ConversationId) -> str:
        record = await self._records.get_record(_NAMESPACE, conversation)
        return record.value.decode() if record else ""

    async def copy(self, source: ConversationId, fork: ConversationId) -> None:
        if record := await self._records.get_record(_NAMESPACE, source):
            await self._records.put_record(_NAMESPACE, fork, record.value, expected=0)

    async def forget(self, conversation: ConversationId) -> None:
        await forget_record(self._records, _NAMESPACE, conversation)
