"""A definition as one flat table, so that a layer can set any field and leave the rest."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict

from runably_models import AgentDefinition, ToolPolicy


def fields_of(agent: AgentDefinition) -> dict[str, Any]:
    fields = asdict(agent)
    del fields["tools"]
    return fields | asdict(agent.tools)


def with_fields(agent: AgentDefinition, changes: Mapping[str, Any]) -> AgentDefinition:
    fields = {**fields_of(agent), **changes}
    tools = ToolPolicy(**{name: fields.pop(name) for name in ToolPolicy.__struct_fields__})
    return AgentDefinition(**fields, tools=tools)
