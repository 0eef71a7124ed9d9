"""All that one `send` or `resume` drives: a conversation, and the subagents below it."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec import Struct
from msgspec.structs import replace

from runably_engine import Engine, Hold
from runably_loop import RunControl, RunSpec
from runably_models import (
    AgentId,
    AnsweredWait,
    BusyError,
    CallInfo,
    Clock,
    ConfigurationError,
    Conversation,
    ConversationId,
    ModelRef,
    Parent,
    Session,
    derived_id,
)
from runably_runner._events import Broadcaster
from runably_runner._lineage import Lineage, LineageStore
from runably_runner._live import LiveRuns
from runably_runner._planner import Planner, RunOptions
from runably_runner._stops import Stops
from runably_runner._timekeeper import Timekeeper

_LEASE_POLL = 0.05


class Services(Struct, frozen=True, kw_only=True):
    """What every tree of one runtime shares."""

    engine: Engine
    planner: Planner
    store: LineageStore
    lineage: Lineage
    broadcaster: Broadcaster
    remember: Callable[[Session, AnsweredWait], Awaitable[None]]
    clock: Clock
    live: LiveRuns
    stops: Stops
    timekeeper: Timekeeper


class Tree:
    def __init__(self, services: Services, root: RunSpec, options: RunOptions) -> None:
        self.services = services
        self.slots = asyncio.Semaphore(root.config.subagent_concurrency)
        """Held only while a child drives, not while it waits for its own, so none can deadlock."""
        self.children = 0
        """How many were asked for, which `max_subagents` limits."""
        self._root = root
        self._options = options

    async def plan_child(self, child: Conversation, control: RunControl) -> RunSpec:
        options = RunOptions(
            model=child.model or self._options.model,
            tools=self._options.tools,
            context=self._options.context,
            config=self._options.config,
            control=control,
            below=self._root.info,
        )
        spec, _ = await self.services.planner.plan(self._root.info.session, child, options)
        return spec

    async def conceive(self, call: CallInfo, agent_id: str) -> Conversation:
        """The conversation for a call's child, with no right that its parent lacks."""
        run, store = call.run, self.services.store
        self.children += 1
        if self.children > (limit := self._root.config.max_subagents):
            raise ConfigurationError(f"This run has used up its {limit} subagents.")
        agents = await self.services.planner.delegates(run)
        if not (agent := agents.get(AgentId(agent_id))):
            known = ", ".join(agents) or "none"
            raise ConfigurationError(f"There is no agent {agent_id!r}. The agents are: {known}.")
        # An allow list only says which tools suit an agent, so it is not handed down.
        own, ceiling = agent.tools, run.agent.tools
        deny = tuple(dict.fromkeys(own.deny + ceiling.deny))
        tools = replace(own, deny=deny, read_only=own.read_only or ceiling.read_only)
        parent = await store.get_conversation(run.conversation)
        return Conversation(
            # From the part's id, not the provider's, which may come again in another turn.
            ConversationId(derived_id("conv", run.conversation, call.part)),
            run.session.id,
            replace(agent, tools=tools),
            ModelRef.parse(agent.model) if agent.model else parent.model,
            created_at=self.services.clock.now(),
            parent=Parent(run.conversation, call.part, run.depth, call.tool),
        )

    @asynccontextmanager
    async def hold_when_free(self, spec: RunSpec, after: Hold | None) -> AsyncGenerator[Hold]:
        """Someone who answered another branch may be driving the same tree. Take turns."""
        async with AsyncExitStack() as stack:
            while True:
                try:
                    holding = self.services.engine.hold(spec.info.conversation, after=after)
                    hold = await stack.enter_async_context(holding)
                    break
                except BusyError:
                    if spec.control.run.cancelled:
                        raise
                    await asyncio.sleep(_LEASE_POLL)
            yield hold

    async def save_rules(self, hold: Hold) -> None:
        """From the record, not from the caller's answers: a crash may have followed a claim."""
        for call in hold.transcript.unsettled:
            for given in call.answered:
                await self.services.remember(self._root.info.session, given)
