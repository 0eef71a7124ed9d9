"""Turns a host's options, and what a conversation remembers, into a run."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from runably_llm import Ability, LlmClient, LlmResolver, ModelCatalog
from runably_loop import BoundModel, LoopConfig, OutputFormat, RunControl, RunSpec
from runably_models import (
    AgentDefinition,
    AgentId,
    ConfigurationError,
    Conversation,
    ConversationId,
    ModelRef,
    Parent,
    PermissionMode,
    RunablyError,
    RunId,
    RunInfo,
    Session,
    SystemPrompt,
    Workspace,
    new_id,
)
from runably_runner._sessions import validated
from runably_storage import WorkspaceStore
from runably_tool import ToolBox

Model: TypeAlias = str | ModelRef | LlmClient

_LIMITS = tuple(
    name for name in LoopConfig.__struct_fields__ if name not in ("fallback_models", "settings")
)


class Agents(Protocol):
    async def visible(
        self, session: Session, trusted_files: Mapping[str, bytes]
    ) -> Mapping[AgentId, AgentDefinition]: ...

    async def problems(self, trusted_files: Mapping[str, bytes]) -> list[str]: ...

    def default_for(self, session: Session) -> AgentId | AgentDefinition: ...


class Home(Protocol):
    async def folder(self) -> Path: ...

    async def scratch(self, conversation: ConversationId) -> Path: ...


class RunOptions(Struct, frozen=True, kw_only=True):
    """What is None comes from the conversation's last run, or else from the defaults."""

    agent: str | AgentDefinition | None = None
    model: Model | None = None
    tools: ToolBox = field(default_factory=ToolBox)
    mode: PermissionMode | None = None
    output: type[object] = str
    context: object = None
    config: LoopConfig | None = None
    control: RunControl = field(default_factory=RunControl)
    below: RunInfo | None = None
    """The root of a subagent's tree, whose workspace settings it keeps even if they change."""


class Planner(Struct, frozen=True, kw_only=True):
    workspaces: WorkspaceStore
    resolver: LlmResolver
    catalog: ModelCatalog
    agents: Agents
    tools: ToolBox
    system_prompt: Callable[[RunInfo, ToolBox], Awaitable[SystemPrompt]]
    home: Home
    trusted_files: Callable[[Workspace], Awaitable[Mapping[str, bytes] | None]]
    default_model: Model | None
    default_config: LoopConfig

    async def plan(
        self, session: Session, conversation: Conversation, options: RunOptions
    ) -> tuple[RunSpec, Conversation]:
        """The run, and the conversation as it should remember it. Nothing is changed yet."""
        mode = options.mode or conversation.mode or session.mode
        conversation = validated(replace(conversation, mode=None if mode == session.mode else mode))
        session = replace(session, mode=conversation.mode or session.mode)
        chosen = options.agent or conversation.agent or self.agents.default_for(session)
        info = await self.describe(
            session, conversation.id, chosen, conversation.parent, options.context, options.below
        )
        agent = info.agent
        remembered = None if agent.model and chosen != conversation.agent else conversation.model
        model = _parsed(options.model or remembered or agent.model or self.default_model)
        config = options.config or self.default_config
        models = [
            await self.bind(each, session, config) for each in (model, *config.fallback_models)
        ]
        tools = self.tools | options.tools
        system = await self.system_prompt(info, tools)
        output = None if options.output is str else OutputFormat(options.output)
        spec = RunSpec(
            info=info,
            model=models[0],
            fallbacks=models[1:],
            output=output,
            system=SystemPrompt((*system.sections, output.instruction)) if output else system,
            tools=tools,
            config=_for_agent(config, agent, models),
            control=options.control,
        )
        named = model if isinstance(model, ModelRef) else None
        limits = {
            name: getattr(config, name)
            for name in _LIMITS
            if getattr(config, name) != getattr(self.default_config, name)
        }
        return spec, validated(replace(conversation, agent=chosen, model=named, limits=limits))

    def config_of(self, conversation: Conversation) -> LoopConfig:
        limits = conversation.limits.items()
        return replace(self.default_config, **{k: v for k, v in limits if k in _LIMITS})

    async def describe(
        self,
        session: Session,
        conversation: ConversationId,
        agent: str | AgentDefinition,
        parent: Parent | None = None,
        context: object = None,
        below: RunInfo | None = None,
    ) -> RunInfo:
        root, trusted = None, None
        if below:
            root, trusted = below.root, below.trusted_files if below.trusted else None
        elif session.workspace:
            workspace = await self.workspaces.get_workspace(session.workspace)
            root, trusted = Path(workspace.root), await self.trusted_files(workspace)
        return RunInfo(
            RunId(new_id("run")),
            session,
            conversation,
            await self._agent(agent, session, trusted or {}),
            root,
            parent.depth + 1 if parent else 0,
            context,
            home=await self.home.folder(),
            scratch=await self.home.scratch(conversation),
            trusted=trusted is not None,
            trusted_files=trusted or {},
            parent=parent,
        )

    async def delegates(self, run: RunInfo) -> dict[AgentId, AgentDefinition]:
        """The agents that a run may hand work to."""
        allowed, agents = (
            run.agent.delegates,
            await self.agents.visible(run.session, run.trusted_files),
        )
        return {name: agent for name, agent in agents.items() if allowed is None or name in allowed}

    async def _agent(
        self, chosen: str | AgentDefinition, session: Session, trusted: Mapping[str, bytes]
    ) -> AgentDefinition:
        if isinstance(chosen, AgentDefinition):
            return chosen
        agents = await self.agents.visible(session, trusted)
        if not (agent := agents.get(AgentId(chosen))):
            known = ", ".join(agents) or "none"
            message = f"There is no agent {chosen!r}. The agents are: {known}."
            raise ConfigurationError(" ".join([message, *await self.agents.problems(trusted)]))
        return agent

    async def bind(self, given: Model, session: Session, config: LoopConfig) -> BoundModel:
        if isinstance(model := _parsed(given), ModelRef):
            client = await self.resolver.resolve(model, session.credential)
            if config.cost_budget and not await self.catalog.lookup(model):
                with suppress(RunablyError):  # A first run has no copy of the catalog yet.
                    await self.catalog.refresh()
            bound = BoundModel(client, str(model), await self.catalog.lookup(model))
        else:
            bound = BoundModel(model)
        if config.cost_budget and not (bound.info and bound.info.price):
            raise ConfigurationError(
                f"The price of {bound.name or 'a client object'} is not known, so a cost budget "
                "cannot be kept. Use `token_budget`, or give the builder a catalog that has it."
            )
        return bound


def _for_agent(config: LoopConfig, agent: AgentDefinition, models: list[BoundModel]) -> LoopConfig:
    """An agent's own effort counts unless the host set one, or a model might refuse it."""
    abilities = [(model.info and model.info.abilities) or () for model in models]
    if config.settings.reasoning_effort or not all(Ability.REASONING in each for each in abilities):
        return config
    return replace(
        config, settings=replace(config.settings, reasoning_effort=agent.reasoning_effort)
    )


def _parsed(model: Model | None) -> ModelRef | LlmClient:
    if model is None:
        raise ConfigurationError(
            "No model was given. Pass `model=`, or give the builder `.with_model(...)`. "
            "A conversation remembers a model's name, but not a client object."
        )
    return ModelRef.parse(model) if isinstance(model, str) else model
