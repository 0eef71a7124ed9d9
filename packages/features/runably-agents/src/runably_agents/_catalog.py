"""Finds an agent's definition."""

from collections.abc import Iterable

from runably_agents._builtin import BUILT_IN_AGENTS, CODE
from runably_models import AgentDefinition, AgentId, ConfigurationError, Session

_PLAIN = AgentDefinition(AgentId("assistant"))


class AgentCatalog:
    """The built-in agents, and the host's own, which replace built-ins of the same id."""

    def __init__(self, agents: Iterable[AgentDefinition] = ()) -> None:
        self._agents = {agent.id: agent for agent in (*BUILT_IN_AGENTS, *agents)}

    async def get(self, agent: AgentId) -> AgentDefinition:
        if agent not in self._agents:
            known = ", ".join(self._agents)
            raise ConfigurationError(f"There is no agent {agent!r}. The agents are: {known}.")
        return self._agents[agent]

    def default_for(self, session: Session) -> AgentId | AgentDefinition:
        """`code` in a workspace. Elsewhere, the model with no instructions."""
        return CODE.id if session.workspace else _PLAIN
