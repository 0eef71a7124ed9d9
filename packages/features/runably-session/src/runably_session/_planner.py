"""Turns a host's options, and what a conversation remembers, into a run."""

from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Protocol, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from runably_llm import LlmClient, LlmResolver, ModelCatalog
from runably_loop import BoundModel, LoopConfig, OutputFormat, RunControl, RunSpec
from runably_models import (
    AgentDefinition,
    AgentId,
    ConfigurationError,
    Conversation,
    ModelRef,
    RunId,
    RunInfo,
    Session,
    SystemPrompt,
    new_id,
)
from runably_session._sessions import validated
from runably_storage import WorkspaceStore
from runably_tool import ToolBox, ToolLike

Model: TypeAlias = str | ModelRef | LlmClient


class Agents(Protocol):
    async def get(self, agent: AgentId) -> AgentDefinition: ...

    def default_for(self, session: Session) -> AgentId | AgentDefinition: ...


class RunOptions(Struct, frozen=True, kw_only=True):
    """What is None comes from the conversation's last run, or else from the defaults."""

    agent: str | AgentDefinition | None = None
    model: Model | None = None
    tools: Iterable[ToolLike] = ()
    output: type[object] = str
    context: object = None
    config: LoopConfig | None = None
    control: RunControl = field(default_factory=RunControl)


class Planner(Struct, frozen=True, kw_only=True):
    workspaces: WorkspaceStore
    resolver: LlmResolver
    catalog: ModelCatalog
    agents: Agents
    tools: ToolBox
    system_prompt: Callable[[RunInfo], Awaitable[SystemPrompt]]
    default_model: Model | None
    default_config: LoopConfig

    async def plan(
        self, session: Session, conversation: Conversation, options: RunOptions
    ) -> tuple[RunSpec, Conversation]:
        """The run, and the conversation as it should remember it. Nothing is changed yet."""
        chosen = options.agent or conversation.agent or self.agents.default_for(session)
        agent = await self.agents.get(AgentId(chosen)) if isinstance(chosen, str) else chosen
        remembered = None if agent.model and chosen != conversation.agent else conversation.model
        model = _parsed(options.model or remembered or agent.model or self.default_model)
        config = options.config or self.default_config
        models = [
            await self._bind(_parsed(each), session, config)
            for each in (model, *config.fallback_models)
        ]
        root = None
        if session.workspace:
            root = Path((await self.workspaces.get_workspace(session.workspace)).root)
        run_id = RunId(new_id("run"))
        info = RunInfo(run_id, session, conversation.id, agent, root, context=options.context)
        system = await self.system_prompt(info)
        output = None if options.output is str else OutputFormat(options.output)
        spec = RunSpec(
            info=info,
            model=models[0],
            fallbacks=models[1:],
            output=output,
            system=SystemPrompt((*system.sections, output.instruction)) if output else system,
            tools=ToolBox([*self.tools, *options.tools]),
            config=config,
            control=options.control,
        )
        named = model if isinstance(model, ModelRef) else None
        return spec, validated(replace(conversation, agent=chosen, model=named))

    async def _bind(
        self, model: ModelRef | LlmClient, session: Session, config: LoopConfig
    ) -> BoundModel:
        if isinstance(model, ModelRef):
            client = await self.resolver.resolve(model, session.credential)
            bound = BoundModel(client, str(model), await self.catalog.lookup(model))
        else:
            bound = BoundModel(model)
        if config.cost_budget and not (bound.info and bound.info.price):
            raise ConfigurationError(
                f"The price of {bound.name or 'a client object'} is not known, so a cost budget "
                "cannot be kept. Use `token_budget`, or give the builder a catalog that has it."
            )
        return bound


def _parsed(model: Model | None) -> ModelRef | LlmClient:
    if model is None:
        raise ConfigurationError(
            "No model was given. Pass `model=`, or give the builder `.with_model(...)`. "
            "A conversation remembers a model's name, but not a client object."
        )
    return ModelRef.parse(model) if isinstance(model, str) else model
