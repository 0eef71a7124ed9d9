"""Turns a host's options, and what a conversation remembers, into a run."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from runably_functions import ToolBox
from runably_llm import Ability, LlmClient, LlmResolver, ModelCatalog
from runably_loop import BoundModel, LoopConfig, OutputFormat, RunControl, RunSpec, missing_context
from runably_models import (
    AgentDefinition,
    AgentId,
    ConfigurationError,
    Conversation,
    ConversationId,
    ModelRef,
    Parent,
    RunablyError,
    RunId,
    RunInfo,
    Session,
    Spent,
    SystemPrompt,
    Workspace,
)
from runably_runner._client_tools import checked_names, with_client_tools
from runably_runner._options import Instructions, Model, RunOptions
from runably_runner._sessions import validated
from runably_storage import WorkspaceStore


class Agents(Protocol):
    async def visible(
        self, session: Session, trusted_files: Mapping[str, bytes]
    ) -> Mapping[AgentId, AgentDefinition]: ...

    async def delegates(self, run: RunInfo) -> dict[AgentId, AgentDefinition]: ...

    async def given(self, run: RunInfo) -> Collection[str]: ...

    async def problems(self, trusted_files: Mapping[str, bytes]) -> list[str]: ...

    def default_for(self, session: Session) -> AgentId | AgentDefinition: ...


class Home(Protocol):
    async def folder(self) -> Path: ...

    async def scratch(self, conversation: ConversationId) -> Path: ...


class Plan(Struct, frozen=True, kw_only=True):
    """What a run is made of. Any process can have one, with or without a provider's key."""

    options: RunOptions
    session: Session
    conversation: Conversation
    """As it should be remembered, once the request is sure not to be refused."""
    info: RunInfo
    model: ModelRef | LlmClient
    config: LoopConfig
    tools: ToolBox
    output: OutputFormat[Any] | None
    models: Sequence[BoundModel] = ()
    """The model and its fallbacks, once the plan is connected."""
    system: SystemPrompt = SystemPrompt()

    def check_context(self) -> None:
        offered = (tool for tool in self.tools if self.info.agent.tools.offers(tool.name))
        if problem := missing_context(offered, self.info):
            raise ConfigurationError(problem)

    def spec(
        self, run: RunId, control: RunControl, spent: Callable[[], Awaitable[Spent]]
    ) -> RunSpec:
        return RunSpec(
            info=replace(self.info, id=run),
            model=self.models[0],
            fallbacks=self.models[1:],
            output=self.output,
            check=self.options.get("check"),
            system=self.system,
            tools=self.tools,
            config=_with_effort(self),
            control=control,
            spent=spent,
        )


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
    instructions: Mapping[str, Instructions]

    async def plan(
        self,
        session: Session,
        conversation: Conversation,
        options: RunOptions,
        output: OutputFormat[Any] | None = None,
        below: RunInfo | None = None,
    ) -> Plan:
        """What is not among the options comes from the conversation, or else from the defaults."""
        stored = conversation
        if mode := options.get("mode"):
            conversation = validated(replace(conversation, mode=mode))
        in_mode = replace(session, mode=session.mode_of(conversation.mode), mode_is_set=True)
        chosen = options.get("agent") or conversation.agent or self.agents.default_for(session)
        info = await self.describe(
            in_mode, conversation.id, chosen, conversation.parent, options.get("context"), below
        )
        own_model = info.agent.model
        remembered = None if own_model and chosen != conversation.agent else conversation.model
        model = _parsed(options.get("model") or remembered or own_model or self.default_model)
        given = options.get("config")
        config = given.over(self.default_config) if given else self.default_config
        for each in (model, *config.fallback_models) if config.cost_budget else ():
            await self._check_price(_parsed(each))
        named = model if isinstance(model, ModelRef) else None
        built_in, tools = await self._tools_for(info), options.get("tools")
        own = built_in | ToolBox(tools) if tools else built_in
        if (declared := options.get("client_tools")) is not None:
            conversation = replace(conversation, client_tools=checked_names(own, declared))
        conversation = replace(conversation, agent=chosen, model=named)
        return Plan(
            options=options,
            session=session,
            conversation=stored if conversation == stored else validated(conversation),
            info=info,
            model=model,
            config=config,
            tools=with_client_tools(own, conversation.client_tools),
            output=output,
        )

    async def plan_child(self, root: Plan, child: Conversation) -> Plan:
        """It keeps the root's workspace settings, even if those have changed since."""
        model = child.model or root.options.get("model")
        options = root.options | {"agent": None, "mode": None, "check": None, "model": model}
        options.pop("client_tools", None)
        plan = await self.plan(root.info.session, child, options, below=root.info)
        own, first = (getattr(each.model, "provider", None) for each in (plan, root))
        if own == first:
            return plan
        settings = replace(plan.config.settings, extra={})  # It is in the root's provider's words.
        return replace(plan, config=replace(plan.config, settings=settings))

    async def plan_specialist(self, first: Plan, agent: str) -> Plan:
        """For an agent that was handed the conversation. It keeps the model unless it has one."""
        own = (await self._agent(agent, first.info.session, first.info.trusted_files)).model
        options = first.options | {"agent": agent, "model": own or first.model}
        return await self.plan(first.session, first.conversation, options, first.output, first.info)

    async def connect(self, plan: Plan) -> Plan:
        """With its clients, for the process that drives it."""
        if plan.models:
            return plan
        names = (plan.model, *plan.config.fallback_models)
        return replace(plan, models=[await self.bind(each, plan.session) for each in names])

    async def instruct(self, plan: Plan) -> Plan:
        system = await self.system_prompt(plan.info, plan.tools)
        if plan.output:
            system = SystemPrompt((*system.sections, plan.output.instruction))
        return replace(plan, system=system)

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
            RunId(""),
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

    async def _tools_for(self, run: RunInfo) -> ToolBox:
        if run.root or not any(tool.implicit for tool in self.tools):
            return self.tools
        # To give an agent others to hand work to is to ask for the tool that does it.
        named = {
            *(run.agent.tools.allow or ()),
            *(["agent"] if await self.agents.given(run) else []),
        }
        kept = (tool for tool in self.tools if not tool.implicit or tool.name in named)
        return ToolBox([*kept, *self.tools.toolsets])

    async def _agent(
        self, chosen: str | AgentDefinition, session: Session, trusted: Mapping[str, bytes]
    ) -> AgentDefinition:
        if isinstance(chosen, AgentDefinition):
            return chosen
        agents = await self.agents.visible(session, trusted)
        if not (agent := agents.get(chosen)):
            known = ", ".join(agents) or "none"
            message = f"There is no agent {chosen!r}. The agents are: {known}."
            raise ConfigurationError(" ".join([message, *await self.agents.problems(trusted)]))
        return agent

    async def bind(self, given: Model, session: Session) -> BoundModel:
        if not isinstance(model := _parsed(given), ModelRef):
            return BoundModel(model)
        client = await self.resolver.resolve(model, session.credential)
        return BoundModel(client, str(model), await self.catalog.lookup(model))

    async def _check_price(self, model: ModelRef | LlmClient) -> None:
        name, info = "a client object", None
        if isinstance(model, ModelRef):
            if not await self.catalog.lookup(model):
                with suppress(RunablyError):  # A first run has no copy of the catalog yet.
                    await self.catalog.refresh()
            name, info = str(model), await self.catalog.lookup(model)
        if not (info and info.price):
            raise ConfigurationError(
                f"The price of {name} is not known, so a cost budget cannot be kept. "
                "Use `token_budget`, or give the builder a catalog that has it."
            )


def agent_id(conversation: Conversation) -> str:
    agent = conversation.agent
    return agent.id if isinstance(agent, AgentDefinition) else agent or ""


def _with_effort(plan: Plan) -> LoopConfig:
    """An agent's own yields only to a run that asks this very agent for another."""
    config, own, given = plan.config, plan.info.agent.reasoning_effort, plan.options.get("config")
    known = (model.info.abilities for model in plan.models if model.info)
    if (
        not own
        or (given and given.settings.reasoning_effort and not plan.info.parent)
        or any(each is not None and Ability.REASONING not in each for each in known)
    ):
        return config
    return replace(config, settings=replace(config.settings, reasoning_effort=own))


def _parsed(model: Model | None) -> ModelRef | LlmClient:
    if model is None:
        raise ConfigurationError(
            "No model was given. Pass `model=`, or give the builder `.with_model(...)`. "
            "A conversation remembers a model's name, but not a client object."
        )
    return ModelRef.parse(model) if isinstance(model, str) else model
