"""One budget for all the steps of a workflow's run, whichever processes drive them.

A record lists the steps that may still spend, whose journals say how much they have. A step that
has completed leaves the list, and its use is added to a sum.
"""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from runably_models import ConversationId, SessionId, Spent, Tally
from runably_runner._tree_state import TreeState
from runably_storage import RecordStore, forget_record, key_prefix, update_record

_NAMESPACE = "workflow-budgets"


class _Account(msgspec.Struct, frozen=True):
    open: tuple[ConversationId, ...] = ()
    completed: Tally = Tally()


class WorkflowAccount:
    def __init__(self, store: RecordStore, session: SessionId, run_id: str) -> None:
        self._store = store
        self._key = f"{key_prefix(session)}{run_id}"

    async def add(self, step: ConversationId) -> None:
        await self._change(lambda it: replace(it, open=(*dict.fromkeys([*it.open, step]),)))

    async def complete(self, step: ConversationId, used: Tally) -> None:
        def move(account: _Account) -> _Account:
            rest = tuple(other for other in account.open if other != step)
            return _Account(rest, account.completed + used) if step in account.open else account

        await self._change(move)

    async def spent(self, state: TreeState) -> Spent:
        record = await self._store.get_record(_NAMESPACE, self._key)
        account = _decode(record and record.value)
        used = account.completed
        for step in account.open:
            if transcript := await state.read(step):
                used += transcript.total + await state.uncounted(transcript)
        return Spent().plus(used)

    async def _change(self, change: Callable[[_Account], _Account]) -> None:
        await update_record(
            self._store, _NAMESPACE, self._key, lambda v: msgspec.json.encode(change(_decode(v)))
        )


async def forget_accounts(store: RecordStore, session: SessionId) -> None:
    for record in await store.list_records(_NAMESPACE, key_prefix(session)):
        await forget_record(store, _NAMESPACE, record.key)


def _decode(value: bytes | None) -> _Account:
    return msgspec.json.decode(value, type=_Account) if value else _Account()
