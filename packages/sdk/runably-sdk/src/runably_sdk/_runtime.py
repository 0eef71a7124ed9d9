"""The composition root: the one place where the slices meet."""

import asyncio
import os
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from msgspec import Struct, field

from runably_agents import AgentCatalog
from runably_catalog import ModelsDevCatalog
from runably_compaction import CompactionConfig, CompactionPlugin, Recall
from runably_engine import Engine, EngineBuilder, Journals, Timing
from runably_event import StatefulSink
from runably_input import NoInput, UserInputPort
from runably_llm import LlmResolver, ModelCatalog, NoCatalog, NullResolver
from runably_loop import BoundModel, LoopConfig, LoopPorts
from runably_models import (
    AgentDefinition,
    BlockedError,
    Clock,
    Conversation,
    ConversationId,
    MessageId,
    RunClosed,
    RunInfo,
    RunResult,
    Session,
    SessionId,
    SystemClock,
    new_message_id,
)
from runably_permissions import Grants, ModePolicy, PermissionRules
from runably_queue import QueuePlugin
from runably_runner import (
    DRAFTS,
    STOPS,
    SUBAGENT_COUNTS,
    Broadcaster,
    Instructions,
    LiveRuns,
    LocalScheduler,
    Model,
    OpenContext,
    Planner,
    Prompt,
    RunOptions,
    Services,
    Sessions,
    StopRequests,
    compact_now,
    end_jobs,
    forget_accounts,
    fork,
    guard,
    interrupt,
    segments_of,
    validated,
)
from runably_sdk._home import HomeFolder, below, runably_home
from runably_sdk._opening import Openings
from runably_sdk._ownership import Share
from runably_sdk._prompting import Prompter
from runably_sdk._providers import ProviderWiring
from runably_sdk._store_checks import SeparateAttachments, check_attachments, check_storage
from runably_snapshots import Snapshots
from runably_storage import QueuedInput, Storage, forget_record
from runably_storage_memory import MemoryStorage
from runably_tool import (
    AskAlways,
    PermissionPort,
    RecoveryPort,
    SnapshotPort,
    Tool,
    Toolset,
)
from runably_workspace import Trust, Workspaces

if TYPE_CHECKING:
    from runably_sdk._deletion import Deletion
    from runably_sdk._undo import Undo
    from runably_workflow import Workflow

Folder: TypeAlias = str | os.PathLike[str]

_BY_CONVERSATION = (STOPS, DRAFTS, SUBAGENT_COUNTS)
"""The namespaces whose keys are the ids of conversations."""
_NO_RULES = PermissionRules()
_SYSTEM_CLOCK = SystemClock()


class Wiring(Struct, kw_only=True):
    """What a host has chosen. None stands for a default that depends on other choices."""

    engine: EngineBuilder = field(default_factory=EngineBuilder)
    storage: Storage | None = None
    attachments: SeparateAttachments | None = None
    home: Path = field(default_factory=runably_home)
    providers: ProviderWiring = field(default_factory=ProviderWiring)
    resolver: LlmResolver | None = None
    catalog: ModelCatalog | None = None
    permissions: PermissionPort | None = None
    permission_wrappers: tuple[Callable[[PermissionPort], PermissionPort], ...] = ()
    rules: PermissionRules | None = None
    compaction: CompactionConfig = CompactionConfig()
    recovery: RecoveryPort = AskAlways()
    snapshots: SnapshotPort | None = None
    user_input: UserInputPort = NoInput()
    clock: Clock = _SYSTEM_CLOCK
    agents: tuple[AgentDefinition, ...] = ()
    workflows: "tuple[Workflow[Any, Any], ...]" = ()
    model: Model | None = None
    config: LoopConfig = LoopConfig()
    timing: Timing = Timing()
    open_context: OpenContext | None = None
    instructions: dict[str, Instructions] = {}


class Runtime:
    """An `Agent` makes one for itself, so it is light, and no part refers back to the whole."""

    def __init__(self, wiring: Wiring) -> None:
        registry, shared = wiring.engine.registry, wiring.storage is not None
        self.clock = clock = wiring.clock
        self.storage = store = MemoryStorage() if wiring.storage is None else wiring.storage
        self.stores: Share[Storage] = Share()
        self.toolsets: Share[Toolset] = Share()
        if wiring.attachments is not None:
            check_attachments(wiring.attachments)
        if shared:
            check_storage(store)
            self.stores.use(store)
        self.toolsets.use(*registry.tools.toolsets)
        self._separate_attachments = wiring.attachments
        attachments = wiring.attachments or store
        engine = Engine(store, Journals(store, attachments), wiring.timing)
        self.workflows = wiring.workflows
        self.config = wiring.config
        self.home = HomeFolder(wiring.home, store)
        self.openings = Openings(store, clock)
        self.broadcaster = Broadcaster()
        tool_names = [tool.name for tool in registry.tools]
        self.agents = AgentCatalog(wiring.agents, store, below(wiring.home, "agents"), tool_names)
        self.grants = Grants(store)
        self.queue = QueuePlugin(store, clock)
        self.workspaces = Workspaces(store, clock)
        self.sessions = Sessions(store, engine, clock)
        permissions = wiring.permissions or ModePolicy(self.grants, wiring.rules or _NO_RULES)
        for wrap in wiring.permission_wrappers:
            permissions = wrap(permissions)
        self.prompter = Prompter(self.agents, permissions, self.openings.of)
        self.trust = Trust(store)
        self._snapshots = Snapshots(store, attachments)
        self._stateful_sinks = tuple(s for s in registry.sinks if isinstance(s, StatefulSink))
        resolver, self.catalog = _models(wiring)
        self._planner = planner = Planner(
            workspaces=store,
            resolver=resolver,
            catalog=self.catalog,
            agents=self.agents,
            tools=registry.tools,
            system_prompt=self.prompter,
            home=self.home,
            trusted_files=self.trust.files,
            default_model=wiring.model,
            default_config=wiring.config,
            instructions=dict(wiring.instructions),
        )
        summarizer = _Summarizer(self.agents, planner)
        self._compaction = CompactionPlugin(summarizer.agent, summarizer.bind, wiring.compaction)
        scope = wiring.compaction.recall
        ports = LoopPorts(
            permissions=permissions,
            recovery=wiring.recovery,
            snapshots=wiring.snapshots or self._snapshots,
            user_input=wiring.user_input,
            sink=self.broadcaster,
            preparers=[self.queue],
            recall=None if scope == "off" else Recall(store, whole_session=scope == "session"),
            clock=clock,
        )
        self.services = Services(
            store=store,
            shares_store=shared,
            engine=engine,
            ports=wiring.engine.ports(ports, last=[self._compaction]),
            planner=planner,
            sessions=self.sessions,
            broadcaster=self.broadcaster,
            live=LiveRuns(),
            stop_requests=StopRequests(store),
            remember=self.grants.remember,
            open_context=wiring.open_context,
        )
        self.scheduler = LocalScheduler(self.services)

    @cached_property
    def undo(self) -> "Undo":
        from runably_sdk._undo import Undo

        return Undo(self.services, self._snapshots)

    @cached_property
    def deletion(self) -> "Deletion":
        from runably_sdk._deletion import Deletion

        separate = self._separate_attachments
        return Deletion(
            store=self.storage,
            stop=self.stop,
            interrupt=partial(interrupt, self.services, wait=True),
            of_conversation=[
                self.stop,
                *(partial(forget_record, self.storage, each) for each in _BY_CONVERSATION),
                self._forget_compactions,
                self.home.clear_scratch,
                self.openings.forget,
                self.services.engine.forget,
                self._snapshots.forget,
                *(sink.forget for sink in self._stateful_sinks),
                *([separate.delete_attachments] if separate else []),
            ],
            of_session=[self.grants.forget, self._forget_workflows],
            of_workspace=[self.grants.forget, self.trust.revoke, self.home.clear_index],
        )

    async def enqueue(
        self,
        conversation: ConversationId,
        delivery: Literal["steer", "follow_up"],
        prompt: Prompt,
        context: object = None,
    ) -> MessageId:
        segments = segments_of(prompt)
        if self.services.guards_prompts:
            stored = await self.storage.get_conversation(conversation)
            session = await self.storage.get_session(stored.session)
            agent = stored.agent or self.agents.default_for(session)
            run = await self._planner.describe(session, conversation, agent, stored.parent, context)
            if isinstance(segments := await guard(self.services, run, segments), RunClosed):
                raise BlockedError(segments.error.message if segments.error else segments.refusal)
        item = validated(QueuedInput(new_message_id(), conversation, delivery, segments))
        await self.storage.enqueue(item)
        return item.id

    async def fork(
        self, conversation: ConversationId, at: MessageId | None, id: ConversationId
    ) -> Conversation:
        copy = await fork(self.services, conversation, at, id)
        await self.openings.copy(conversation, copy.id)
        await self.undo.hand_down(conversation, copy.id)
        return copy

    async def compact(self, conversation: ConversationId, model: Model | None) -> RunResult[str]:
        options = RunOptions(model=model)
        return await compact_now(self.services, conversation, self._compaction.compact_now, options)

    async def stop(self, conversation: ConversationId) -> None:
        """End the runs of a conversation, and whatever their tools left running."""
        await self.services.live.stop(conversation)
        await self.end_jobs(conversation)

    async def end_jobs(
        self, conversation: ConversationId | None, tools: Iterable[Tool] = ()
    ) -> None:
        await end_jobs([*self._planner.tools, *tools], conversation)

    async def close(self, grace: float) -> None:
        try:
            await self.services.live.shut_down(grace)
            await self.end_jobs(None)
            await self.toolsets.close()
            await asyncio.gather(*(sink.flush() for sink in self._stateful_sinks))
        finally:
            await self.clear_memory_scratch()
            await self.stores.close()

    async def clear_memory_scratch(self) -> None:
        """A store in memory that the host gave may live on, so its files go only when it does."""
        if not self.services.shares_store:
            await self.home.clear_all_scratch()

    async def read_rules(self, session: Session) -> Callable[[Path], bool]:
        """Which paths `read` could open unasked in a session, outside any run."""
        run = await self._planner.describe(session, ConversationId(""), AgentDefinition(""))
        return partial(self.prompter.may_read, run)

    async def _forget_compactions(self, conversation: ConversationId) -> None:
        from runably_sdk._compaction_jobs import forget_compactions

        await forget_compactions(self.storage, conversation)

    async def _forget_workflows(self, session: SessionId) -> None:
        from runably_sdk._workflow_jobs import forget_jobs
        from runably_workflow import forget_steps

        await forget_jobs(self, session)
        await forget_steps(self.storage, session)
        await forget_accounts(self.storage, session)


class _Summarizer(Struct, frozen=True):
    """What a compaction needs of the other slices."""

    agents: AgentCatalog
    planner: Planner

    async def agent(self, run: RunInfo) -> AgentDefinition:
        return await self.agents.get("compaction")

    async def bind(self, model: str, run: RunInfo) -> BoundModel:
        return await self.planner.bind(model, run.session)


def session_id(session: Session | str) -> SessionId:
    return session.id if isinstance(session, Session) else SessionId(session)


def _models(wiring: Wiring) -> tuple[LlmResolver, ModelCatalog]:
    if wiring.resolver or not (wiring.providers.choices or wiring.providers.every_known):
        return wiring.resolver or NullResolver(), wiring.catalog or NoCatalog()
    catalog = wiring.catalog or ModelsDevCatalog(below(wiring.home, "catalog"), clock=_SYSTEM_CLOCK)
    resolver = wiring.providers.resolver(catalog, wiring.home, wiring.clock)
    return resolver, resolver.catalog
