"""How a call hands its work to another agent."""

from typing import Protocol

from runably_models import AgentDefinition, CallInfo, Delegation, Wait
from runably_tool._cancellation import Cancellation


class SubagentSpawner(Protocol):
    """Two steps, so that no child runs before the wait that leads to it is on record."""

    async def prepare(
        self, call: CallInfo, agent: str | AgentDefinition, prompt: str, number: int = 0
    ) -> Delegation:
        """Make the call's child of this number, or find it again. Raises if it could not run."""
        ...

    def start(self, wait: Wait, cancellation: Cancellation) -> None:
        """Run the child, detached from the call. Its end comes back as the answer to `wait`."""
        ...
