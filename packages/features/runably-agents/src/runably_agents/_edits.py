"""What a user saved, kept apart from what ships so that an upgrade loses neither."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from runably_agents._fields import fields_of, with_fields
from runably_models import AgentDefinition, AgentId
from runably_storage import Record, RecordStore, forget_record, update_record

_NAMESPACE = "agents"


class Edit(Struct, frozen=True, forbid_unknown_fields=True):
    agent: AgentDefinition
    """Whole, so that it keeps its restrictions if the agent that it changes is withdrawn."""
    edited: tuple[str, ...]

    def __post_init__(self) -> None:
        if unknown := set(self.edited).difference(fields_of(self.agent)):
            raise ValueError(f"this version has no field `{min(unknown)}`")

    @classmethod
    def between(cls, original: AgentDefinition | None, agent: AgentDefinition) -> "Edit":
        before, after = fields_of(original) if original else {}, fields_of(agent)
        return cls(agent, tuple(name for name in after if before.get(name, ...) != after[name]))

    def over(self, original: AgentDefinition | None) -> AgentDefinition:
        saved = fields_of(self.agent)
        return with_fields(original or self.agent, {name: saved[name] for name in self.edited})


def decode(record: Record) -> Edit:
    return msgspec.json.decode(record.value, type=Edit)


class Edits:
    """One record for each agent. Of two writers, the later wins."""

    def __init__(self, records: RecordStore) -> None:
        self._records = records

    async def all(self) -> Sequence[Record]:
        return await self._records.list_records(_NAMESPACE)

    async def put(self, edit: Edit) -> None:
        key, value = edit.agent.id, msgspec.json.encode(edit)
        await update_record(self._records, _NAMESPACE, key, lambda _: value)

    async def drop(self, agent: AgentId) -> None:
        await forget_record(self._records, _NAMESPACE, agent)
