"""Where `total_deadline` counts from, for a run whose legs share nothing but the store."""

from contextlib import suppress

import msgspec

from runably_models import Clock, ConversationId, StaleRecordError
from runably_storage import RecordStore

_REQUESTED = "requested"


class Timekeeper:
    """Only a conversation that has a deadline needs a record."""

    def __init__(self, store: RecordStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    async def start(self, root: ConversationId) -> None:
        """Before the request is stored, so that no leg judges it by an earlier one's time."""
        record = await self._store.get_record(_REQUESTED, root)
        now = msgspec.json.encode(self._clock.now())
        await self._store.put_record(
            _REQUESTED, root, now, expected=record.version if record else 0
        )

    async def elapsed(self, root: ConversationId) -> float:
        """A run that was taken over from an ordinary process counts from its first leg."""
        if record := await self._store.get_record(_REQUESTED, root):
            return self._clock.now() - msgspec.json.decode(record.value, type=float)
        await self.start(root)
        return 0.0

    async def forget(self, root: ConversationId) -> None:
        if record := await self._store.get_record(_REQUESTED, root):
            with suppress(StaleRecordError):
                await self._store.delete_record(_REQUESTED, root, expected=record.version)
