"""Messages that were sent during a run, from any process, and are each delivered once.

Delivering and withdrawing both begin by writing the item's *fate*, a record that only one of them
can create. Whichever did then takes the item off the queue, and deletes the fate last. So after a
crash at any step, the fate says what was under way.
"""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol
from weakref import WeakKeyDictionary

from runably_event import QueueDelivered
from runably_loop import History, NextTurn
from runably_models import Clock, ConversationId, Message, MessageId, Role, StaleRecordError
from runably_storage import InputQueue, QueuedInput, RecordStore

_FATES = "queue-fates"
_DELIVERED = b"delivered"
_WITHDRAWN = b"withdrawn"


class QueueStore(InputQueue, RecordStore, Protocol):
    pass


class QueuePlugin:
    """A turn preparer. It must come before any that replaces the history."""

    def __init__(self, store: QueueStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        # The follow-ups that each run has read already, so that no turn reads them all again.
        self._waiting = WeakKeyDictionary[History, deque[QueuedInput]]()

    async def prepare(self, turn: NextTurn) -> None:
        """Every steer before a request, and one follow-up each time that the run would end."""
        waiting = self._waiting.get(turn.history) or deque[QueuedInput]()
        steered = False
        if arrived := await self._arrived(turn.spec.info.conversation, waiting):
            self._waiting[turn.history] = waiting
            shown = {message.id for message in turn.history.messages}
            for item in arrived:
                # One that a crash left on the queue is cleared now, while the history shows it.
                if item.delivery == "steer" or item.id in shown:
                    steered |= await self._deliver(item, turn, shown=item.id in shown)
                else:
                    waiting.append(item)
        while turn.ending and waiting and not steered:
            steered = await self._deliver(waiting.popleft(), turn)

    async def withdraw(self, conversation: ConversationId, item: MessageId) -> bool:
        """Take a message back. False if it has been delivered, or was never queued."""
        if not await self._seal(item, _WITHDRAWN):
            return False
        withdrawn = await self._store.dequeue(conversation, item)
        await self._forget(item)
        return withdrawn

    async def _arrived(
        self, conversation: ConversationId, waiting: deque[QueuedInput]
    ) -> Sequence[QueuedInput]:
        """What has come after those that wait. If the last of them has gone, the whole queue."""
        if waiting and (
            queued := await self._store.list_queued(conversation, since=waiting[-1].id)
        ):
            return queued[1:]
        waiting.clear()
        return await self._store.list_queued(conversation)

    async def _deliver(self, item: QueuedInput, turn: NextTurn, *, shown: bool = False) -> bool:
        if not await self._seal(item.id, _DELIVERED):
            return False
        still_queued = await self._store.list_queued(item.conversation, since=item.id, limit=1)
        new = bool(still_queued) and not shown
        if new:
            now = self._clock.now()
            turn.add_message(
                Message(item.id, Role.USER, item.segments, now, synthetic=item.synthetic)
            )
            turn.emit(QueueDelivered(item.conversation, item.id))
            await turn.flush()
        await self._store.dequeue(item.conversation, item.id)
        await self._forget(item.id)
        return new

    async def _seal(self, item: MessageId, fate: bytes) -> bool:
        """Whether this is the item's fate, from now on or from before."""
        try:
            await self._store.put_record(_FATES, item, fate, expected=0)
        except StaleRecordError:
            sealed = await self._store.get_record(_FATES, item)
            return sealed is not None and sealed.value == fate
        return True

    async def _forget(self, item: MessageId) -> None:
        if fate := await self._store.get_record(_FATES, item):
            with suppress(StaleRecordError):
                await self._store.delete_record(_FATES, item, expected=fate.version)
