"""The composition root: the one place where the slices meet."""

import os
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct, field

from runably_agents import AgentCatalog
from runably_engine import DEFAULT_LEASE_TTL, EngineBuilder
from runably_input import NoInput, UserInputPort
from runably_llm import LlmResolver, ModelCatalog, NoCatalog, NullResolver
from runably_loop import LoopConfig, LoopPorts
from runably_models import AgentDefinition, Clock, RunInfo, SystemClock, SystemPrompt, Workspace
from runably_oauth import CredentialStore, FileCredentialStore
from runably_permissions import Grants, ModePolicy
from runably_prompt import build_system_prompt
from runably_queue import QueuePlugin
from runably_sdk._home import HomeFolder, runably_home
from runably_sdk._providers import ProviderWiring
from runably_session import (
    Broadcaster,
    Lineage,
    Model,
    Planner,
    Runner,
    Services,
    Sessions,
    StartedRuns,
)
from runably_storage import Storage
from runably_storage_memory import MemoryStorage
from runably_tool import AskAlways, NoSnapshots, PermissionPort, RecoveryPort, SnapshotPort, ToolBox
from runably_workspace import Workspaces

Folder: TypeAlias = str | os.PathLike[str]


class Wiring(Struct, kw_only=True):
    """What a host has chosen, with the default for whatever it has not."""

    engine: EngineBuilder = field(default_factory=EngineBuilder)
    storage: Storage | None = None
    home: Path = field(default_factory=runably_home)
    providers: ProviderWiring = field(default_factory=ProviderWiring)
    resolver: LlmResolver | None = None
    catalog: ModelCatalog | None = None
    credentials: CredentialStore | None = None
    permissions: PermissionPort | None = None
    recovery: RecoveryPort = field(default_factory=AskAlways)
    snapshots: SnapshotPort = field(default_factory=NoSnapshots)
    user_input: UserInputPort = field(default_factory=NoInput)
    clock: Clock = field(default_factory=SystemClock)
    agents: tuple[AgentDefinition, ...] = ()
    model: Model | None = None
    config: LoopConfig = LoopConfig()
    lease_ttl: float = DEFAULT_LEASE_TTL


class Runtime:
    def __init__(self, wiring: Wiring) -> None:
        self.storage: Storage = MemoryStorage() if wiring.storage is None else wiring.storage
        self.broadcaster = Broadcaster()
        self.grants = Grants(self.storage)
        self.workspaces = Workspaces(self.storage, wiring.clock)
        self.clock = wiring.clock
        self.home = HomeFolder(wiring.home)
        self.queue = QueuePlugin(self.storage, wiring.clock)
        self.lineage = Lineage(self.storage)
        self.sessions = Sessions(self.storage, self.lineage, wiring.clock)
        ports = LoopPorts(
            permissions=wiring.permissions or ModePolicy(self.grants),
            recovery=wiring.recovery,
            snapshots=wiring.snapshots,
            user_input=wiring.user_input,
            sink=self.broadcaster,
            preparers=[self.queue],
            clock=wiring.clock,
        )
        engine = wiring.engine.build(ports, self.storage, wiring.lease_ttl)
        resolver, self.catalog = _models(wiring)
        planner = Planner(
            workspaces=self.storage,
            resolver=resolver,
            catalog=self.catalog,
            agents=AgentCatalog(wiring.agents),
            tools=engine.tools,
            system_prompt=self._system_prompt,
            home=self.home,
            trusted_files=self._trusted_files,
            default_model=wiring.model,
            default_config=wiring.config,
        )
        self.planner = planner
        services = Services(
            engine=engine,
            planner=planner,
            store=self.storage,
            lineage=self.lineage,
            broadcaster=self.broadcaster,
            remember=self.grants.remember,
            clock=wiring.clock,
        )
        self.runner = Runner(services, self.storage)
        self.started = StartedRuns()

    async def _system_prompt(self, run: RunInfo, tools: ToolBox) -> SystemPrompt:
        return await build_system_prompt(run)

    async def _trusted_files(self, workspace: Workspace) -> dict[str, bytes]:
        return {}

    async def close(self) -> None:
        await self.runner.live.stop()
        await self.storage.aclose()


def _models(wiring: Wiring) -> tuple[LlmResolver, ModelCatalog]:
    if wiring.resolver or not wiring.providers.choices:
        return wiring.resolver or NullResolver(), wiring.catalog or NoCatalog()
    catalog = wiring.catalog or NoCatalog()
    credentials = wiring.credentials or FileCredentialStore(wiring.home / "credentials")
    return wiring.providers.resolver(catalog, credentials, wiring.clock), catalog
