"""A subagent's two ends: the conversation that a call makes, and the result that comes of it."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from runably_engine import LeasedConversation
from runably_models import (
    AbortReason,
    AgentDefinition,
    AlreadyExistsError,
    CallInfo,
    ConfigurationError,
    Conversation,
    ConversationId,
    Delegation,
    ExitReason,
    Message,
    ModelRef,
    Parent,
    Role,
    RunInfo,
    RunResult,
    StorageError,
    ToolAborted,
    ToolData,
    ToolFailure,
    ToolPolicy,
    ToolResult,
    ToolSuccess,
    Wait,
    derived_id,
)
from runably_runner._tree import Tree
from runably_storage import update_record
from runably_tool import Cancellation

SUBAGENT_COUNTS = "subagent-counts"


class Spawner:
    """Stores each child. With no `start_child`, it is left for a scheduler to find."""

    def __init__(
        self,
        tree: Tree,
        leased: LeasedConversation,
        start_child: Callable[[Delegation, Cancellation], object] | None,
    ) -> None:
        self._tree = tree
        self._leased = leased
        self._start_child = start_child
        self._in_call_order = asyncio.Lock()

    async def prepare(
        self, call: CallInfo, agent: str | AgentDefinition, prompt: str, number: int = 0
    ) -> Delegation:
        tree, services = self._tree, self._tree.services
        try:
            async with self._in_call_order:
                child = await self._new_child(call, agent, number)
                # A missing key fails the call, and not the child.
                await services.planner.connect(await tree.plan_for(child))
                await self._count_one()
            await self._leased.flush()  # Or a crash could leave a child that nobody remembers.
            with suppress(AlreadyExistsError):
                await services.store.create_conversation(child)
        except StorageError as error:  # Or the model would be the one to try again.
            self._leased.abort(error)
            raise
        return Delegation(child.id, prompt)

    def start(self, wait: Wait, cancellation: Cancellation) -> None:
        if self._start_child and isinstance(wait.request, Delegation):
            self._start_child(wait.request, cancellation)

    async def _agent(self, run: RunInfo, agent_id: str) -> AgentDefinition:
        agents = await self._tree.services.planner.agents.delegates(run)
        if not (agent := agents.get(agent_id)):
            known = ", ".join(agents) or "none"
            raise ConfigurationError(f"There is no agent {agent_id!r}. The agents are: {known}.")
        return agent

    async def _new_child(
        self, call: CallInfo, chosen: str | AgentDefinition, number: int
    ) -> Conversation:
        run, services = call.run, self._tree.services
        agent = await self._agent(run, chosen) if isinstance(chosen, str) else chosen
        place = f"{call.part}.{number}" if number else call.part
        parent = await services.store.get_conversation(run.conversation)
        return Conversation(
            # From the part's id, not the provider's, which may come again in another turn.
            ConversationId(derived_id("conv", run.conversation, place)),
            run.session.id,
            replace(agent, tools=narrowed(agent.tools, run.agent)),
            ModelRef.parse(agent.model) if agent.model else parent.model,
            created_at=services.ports.clock.now(),
            parent=Parent(run.conversation, call.part, run.depth, call.tool),
        )

    async def _count_one(self) -> None:
        """In the store, since any process may be driving another branch."""
        run, limit = self._tree.transcript.run, self._tree.config.max_subagents

        def one_more(value: bytes | None) -> bytes:
            count = msgspec.json.decode(value or b"{}", type=dict[str, int]).get(run, 0)
            if count >= limit:
                raise ConfigurationError(f"This run has used up its {limit} subagents.")
            return msgspec.json.encode({run: count + 1})

        await update_record(
            self._tree.services.store, SUBAGENT_COUNTS, self._tree.root.id, one_more
        )


def narrowed(own: ToolPolicy, parent: AgentDefinition) -> ToolPolicy:
    """A child has no right that its parent lacks. Naming delegates grants them their tools."""
    ceiling, allow = parent.tools, own.allow
    if ceiling.allow is not None and parent.delegates is None:
        allow = tuple(name for name in ceiling.allow if own.offers(name))
    deny = tuple(dict.fromkeys(own.deny + ceiling.deny))
    return ToolPolicy(allow=allow, deny=deny, read_only=own.read_only or ceiling.read_only)


def still_on_its_task(messages: Iterable[Message]) -> bool:
    """False once the host has taken a subagent's conversation up as one of its own."""
    return sum(message.role is Role.USER and not message.synthetic for message in messages) <= 1


def as_tool_result(run: RunResult[Any]) -> ToolResult:
    data = ToolData("subagent", {"conversation": run.conversation, "exit": run.exit})
    if run.exit is ExitReason.COMPLETED:
        return ToolSuccess(run.text or "The agent finished without a word.", data)
    if run.exit is ExitReason.BLOCKED:
        return ToolFailure(f"A guardrail refused the agent's reply. {run.refusal}".strip(), data)
    so_far = "It may have had effects. " + (
        f"Its last words were:\n{run.partial_text}" if run.partial_text else ""
    )
    if run.exit is ExitReason.INTERRUPTED:
        text = f"The agent was interrupted. {so_far}".strip()
        return ToolAborted(text, data, reason=AbortReason.INTERRUPTED)
    cause = run.error.message if run.error else f"It hit a limit ({run.exit})."
    return ToolFailure(f"The agent did not finish. {cause} {so_far}".strip(), data)
