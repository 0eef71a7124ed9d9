"""The composition root: the one place where the slices meet."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from msgspec import Struct, field

from runably_agents import AgentCatalog
from runably_catalog import ModelsDevCatalog
from runably_compaction import CompactionConfig, CompactionPlugin, Recall
from runably_disk import is_live_database
from runably_engine import Engine, EngineBuilder, Journals, Timing
from runably_event import StatefulSink
from runably_functions import ToolBox
from runably_input import NoInput, UserInputPort
from runably_llm import LlmResolver, ModelCatalog, NoCatalog, NullResolver
from runably_loop import BoundModel, LoopConfig, LoopPorts
from runably_models import (
    AgentDefinition,
    AgentId,
    BlockedError,
    CallInfo,
    Clock,
    Conversation,
    ConversationId,
    MessageId,
    PartId,
    RunClosed,
    RunInfo,
    Session,
    SessionId,
    SystemClock,
    SystemPrompt,
    new_message_id,
)
from runably_permissions import Grants, ModePolicy, PermissionRules
from runably_queue import QueuePlugin
from runably_runner import (
    Broadcaster,
    Instructions,
    LiveRuns,
    LocalScheduler,
    Model,
    OpenContext,
    Planner,
    Prompt,
    Services,
    Sessions,
    StopRequests,
    forget_accounts,
    forget_draft,
    forget_subagent_count,
    fork,
    guard,
    interrupt,
    segments_of,
    validated,
)
from runably_sdk._deletion import Deletion
from runably_sdk._home import HomeFolder, runably_home
from runably_sdk._opening import Openings
from runably_sdk._ownership import Share
from runably_sdk._prompting import system_prompt
from runably_sdk._providers import ProviderWiring
from runably_sdk._undo import Undo
from runably_snapshots import Snapshots
from runably_storage import AttachmentStore, QueuedInput, Storage
from runably_storage_memory import MemoryStorage
from runably_tool import (
    AskAlways,
    PermissionPort,
    PermissionRequest,
    RecoveryPort,
    SnapshotPort,
    Tool,
    Toolset,
)
from runably_workspace import Trust, Workspaces

if TYPE_CHECKING:
    from runably_workflow import Workflow

Folder: TypeAlias = str | os.PathLike[str]


class SeparateAttachments(AttachmentStore, Protocol):
    """Attachments outside the backend, which must be told when a conversation is deleted."""

    async def delete_attachments(self, conversation: ConversationId) -> None: ...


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
    recovery: RecoveryPort = field(default_factory=AskAlways)
    snapshots: SnapshotPort | None = None
    user_input: UserInputPort = field(default_factory=NoInput)
    clock: Clock = field(default_factory=SystemClock)
    agents: tuple[AgentDefinition, ...] = ()
    workflows: "tuple[Workflow[Any, Any], ...]" = ()
    model: Model | None = None
    config: LoopConfig = LoopConfig()
    timing: Timing = Timing()
    open_context: OpenContext | None = None
    instructions: dict[str, Instructions] = {}


class Runtime:
    def __init__(self, wiring: Wiring) -> None:
        self.clock = clock = wiring.clock
        self.storage: Storage = MemoryStorage() if wiring.storage is None else wiring.storage
        self.stores, self.toolsets = Share[Storage](), Share[Toolset]()
        self.stores.use(self.storage)
        self._tools = wiring.engine.registry.tools
        self.toolsets.use(*self._tools.toolsets)
        self._separate_attachments = wiring.attachments
        attachments = wiring.attachments or self.storage
        engine = Engine(self.storage, Journals(self.storage, attachments), wiring.timing)
        self.workflows = wiring.workflows
        self.config = wiring.config
        self.home = HomeFolder(wiring.home, self.storage)
        self._alone_in_memory = wiring.storage is None
        self.openings = Openings(self.storage, clock)
        self.broadcaster = Broadcaster()
        tool_names = [tool.name for tool in wiring.engine.registry.tools]
        self.agents = AgentCatalog(wiring.agents, self.storage, wiring.home / "agents", tool_names)
        self.grants = Grants(self.storage)
        self.queue = QueuePlugin(self.storage, clock)
        self.workspaces = Workspaces(self.storage, clock)
        self.sessions = Sessions(self.storage, engine, clock)
        self._permissions = wiring.permissions or ModePolicy(
            self.grants, wiring.rules or PermissionRules()
        )
        for wrap in wiring.permission_wrappers:
            self._permissions = wrap(self._permissions)
        self.trust = Trust(self.storage)
        self._snapshots = Snapshots(self.storage, attachments)
        compaction = CompactionPlugin(self._compaction_agent, self._bind, wiring.compaction)
        scope = wiring.compaction.recall
        recall = None if scope == "off" else Recall(self.storage, whole_session=scope == "session")
        ports = LoopPorts(
            permissions=self._permissions,
            recovery=wiring.recovery,
            snapshots=wiring.snapshots or self._snapshots,
            user_input=wiring.user_input,
            sink=self.broadcaster,
            preparers=[self.queue],
            recall=recall,
            clock=clock,
        )
        self._stateful_sinks = [
            s for s in wiring.engine.registry.sinks if isinstance(s, StatefulSink)
        ]
        resolver, self.catalog = _models(wiring)
        self._planner = Planner(
            workspaces=self.storage,
            resolver=resolver,
            catalog=self.catalog,
            agents=self.agents,
            tools=self._tools,
            system_prompt=partial(self.system_prompt, self.openings.of),
            home=self.home,
            trusted_files=self.trust.files,
            default_model=wiring.model,
            default_config=wiring.config,
            instructions=dict(wiring.instructions),
        )
        self.services = Services(
            store=self.storage,
            engine=engine,
            ports=wiring.engine.ports(ports, last=[compaction]),
            planner=self._planner,
            sessions=self.sessions,
            broadcaster=self.broadcaster,
            live=LiveRuns(),
            stop_requests=StopRequests(self.storage, shared=wiring.storage is not None),
            remember=self.grants.remember,
            open_context=wiring.open_context,
        )
        self.compact = compaction.compact_now
        self.scheduler = LocalScheduler(self.services)

    @cached_property
    def undo(self) -> Undo:
        return Undo(self.services, self._snapshots)

    @cached_property
    def deletion(self) -> Deletion:
        separate = self._separate_attachments
        return Deletion(
            store=self.storage,
            stop=self.stop,
            interrupt=partial(interrupt, self.services, wait=True),
            of_conversation=[
                self.stop,
                self.services.stop_requests.forget,
                partial(forget_draft, self.storage),
                partial(forget_subagent_count, self.storage),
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

    async def stop(self, conversation: ConversationId) -> None:
        """End the runs of a conversation, and whatever their tools left running."""
        await self.services.live.stop(conversation)
        await self.end_jobs(conversation)

    async def end_jobs(
        self, conversation: ConversationId | None, tools: Iterable[Tool] = ()
    ) -> None:
        await asyncio.gather(*(tool.aclose(conversation) for tool in (*self._tools, *tools)))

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
        if self._alone_in_memory:
            await self.home.clear_all_scratch()

    async def read_rules(self, session: Session) -> Callable[[Path], bool]:
        """Which paths `read` could open unasked in a session, outside any run."""
        run = await self._planner.describe(
            session, ConversationId(""), AgentDefinition(AgentId(""))
        )
        return partial(self._may_read, run)

    async def system_prompt(
        self,
        opening: Callable[[ConversationId, Path], Awaitable[str]],
        run: RunInfo,
        tools: ToolBox,
    ) -> SystemPrompt:
        delegates = self._planner.delegates
        return await system_prompt(
            run, tools, delegates=delegates, may_read=self._may_read, opening=opening
        )

    def _may_read(self, run: RunInfo, path: Path) -> bool:
        """For what goes into a prompt: as for a call that was allowed nothing of its own."""
        request = PermissionRequest(CallInfo(run, PartId(""), ""), {}, None, read_only=True)
        return self._permissions.may_read(request, path) and not is_live_database(str(path))

    async def _compaction_agent(self, run: RunInfo) -> AgentDefinition:
        return await self.agents.get(AgentId("compaction"))

    async def _bind(self, model: str, run: RunInfo) -> BoundModel:
        return await self._planner.bind(model, run.session)

    async def _forget_workflows(self, session: SessionId) -> None:
        from runably_sdk._workflow_jobs import forget_jobs
        from runably_workflow import forget_steps

        await forget_jobs(self, session)
        await forget_steps(self.storage, session)
        await forget_accounts(self.storage, session)


def _models(wiring: Wiring) -> tuple[LlmResolver, ModelCatalog]:
    if wiring.resolver or not (wiring.providers.choices or wiring.providers.every_known):
        return wiring.resolver or NullResolver(), wiring.catalog or NoCatalog()
    catalog = wiring.catalog or ModelsDevCatalog(wiring.home / "catalog")
    resolver = wiring.providers.resolver(catalog, wiring.home, wiring.clock)
    return resolver, resolver.catalog
