"""Finds an agent's definition."""

from collections.abc import Iterable, Mapping

from runably_agents._builtin import BUILT_IN_AGENTS, CODE
from runably_models import AgentDefinition, AgentId, Session

_PLAIN = AgentDefinition(AgentId("assistant"))


class AgentCatalog:
    """The built-in agents, and the host's own, which replace built-ins of the same id."""

    def __init__(self, agents: Iterable[AgentDefinition], records: object, user_folder: object) -> None:
        self._agents = {agent.id: agent for agent in (*BUILT_IN_AGENTS, *agents)}

    async def visible(
        self, session: Session, trusted_files: Mapping[str, bytes]
    ) -> Mapping[AgentId, AgentDefinition]:
        return self._agents

    def default_for(self, session: Session) -> AgentId | AgentDefinition:
        """`code` in a workspace. Elsewhere, the model with no instructions."""
        return CODE.id if session.workspace else _PLAIN
