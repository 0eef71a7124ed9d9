"""Turns ids into a run: finds the session, agent and model, and hands them to the engine."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from runably_engine import Engine
from runably_llm import LlmClient, LlmResolver
from runably_loop import LoopConfig, RunControl, RunSpec
from runably_models import (
    AgentDefinition,
    AgentId,
    AlreadyExistsError,
    Answer,
    AnsweredWait,
    Clock,
    ConfigurationError,
    Conversation,
    ConversationId,
    InvalidInputError,
    Message,
    ModelRef,
    NotFoundError,
    Role,
    RunId,
    RunInfo,
    RunResult,
    Segment,
    Session,
    SystemPrompt,
    TextPart,
    new_id,
    new_message_id,
)
from runably_session._live import LiveRuns
from runably_session._sessions import validated
from runably_storage import ConversationStore, SessionStore, WorkspaceStore
from runably_tool import ToolBox, ToolLike

Prompt: TypeAlias = str | Sequence[str | Segment]
Model: TypeAlias = str | ModelRef | LlmClient


class RunnerStore(SessionStore, ConversationStore, WorkspaceStore, Protocol):
    pass


class Agents(Protocol):
    async def get(self, agent: AgentId) -> AgentDefinition: ...

    def default_for(self, session: Session) -> AgentId | AgentDefinition: ...


class RunOptions(Struct, frozen=True, kw_only=True):
    """What is None comes from the conversation's last run, or else from the defaults."""

    agent: str | AgentDefinition | None = None
    model: Model | None = None
    tools: Iterable[ToolLike] = ()
    context: object = None
    config: LoopConfig | None = None
    control: RunControl = field(default_factory=RunControl)


class Runner(Struct, frozen=True, kw_only=True):
    engine: Engine
    store: RunnerStore
    resolver: LlmResolver
    agents: Agents
    system_prompt: Callable[[RunInfo], Awaitable[SystemPrompt]]
    remember: Callable[[Session, AnsweredWait], Awaitable[None]]
    clock: Clock
    default_model: Model | None
    default_config: LoopConfig
    live: LiveRuns = field(default_factory=LiveRuns)

    async def send(
        self,
        find_session: Callable[[], Awaitable[Session]],
        conversation_id: ConversationId,
        prompt: Prompt,
        key: str | None,
        options: RunOptions,
    ) -> RunResult:
        message = self._message(prompt, key)
        with self.live.track(conversation_id, options.control):
            session = await find_session()
            stored = await self._find_conversation(conversation_id, session)
            new = Conversation(conversation_id, session.id, created_at=self.clock.now())
            spec, conversation = await self._plan(session, stored or new, options)
            if not stored:
                with suppress(AlreadyExistsError):
                    await self.store.create_conversation(conversation)
                stored = await self._find_conversation(conversation_id, session)
            async with self.engine.hold(conversation_id) as hold:
                if conversation != stored:
                    await self.store.update_conversation(conversation)
                return await hold.run(spec, message)

    async def resume(
        self,
        find_session: Callable[[], Awaitable[Session]],
        conversation_id: ConversationId,
        answers: Iterable[Answer],
        options: RunOptions,
    ) -> RunResult:
        with self.live.track(conversation_id, options.control):
            stored = await self.store.get_conversation(conversation_id)
            session = await find_session()
            spec, conversation = await self._plan(session, stored, options)
            async with self.engine.hold(conversation_id) as hold:
                await hold.claim_resume(spec, list(answers))
                # From the record, not from `answers`, in case a crash came just after a claim.
                for call in hold.transcript.unsettled:
                    for given in call.answered:
                        await self.remember(session, given)
                if conversation != stored:
                    await self.store.update_conversation(conversation)
                return await hold.drive_resume(spec)

    def _message(self, prompt: Prompt, key: str | None) -> Message:
        segments = [prompt] if isinstance(prompt, str) else prompt
        parts = tuple(TextPart(part) if isinstance(part, str) else part for part in segments)
        if not all(isinstance(part, Segment) for part in parts):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise InvalidInputError("A prompt is a string, or a list of strings, images and files.")
        if all(isinstance(part, TextPart) and not part.text.strip() for part in parts):
            raise InvalidInputError("The prompt is empty. To carry on without one, use `resume`.")
        return validated(Message(new_message_id(), Role.USER, parts, self.clock.now(), key=key))

    async def _find_conversation(
        self, conversation: ConversationId, session: Session
    ) -> Conversation | None:
        try:
            stored = await self.store.get_conversation(conversation)
        except NotFoundError:
            return None
        if stored.session != session.id:
            raise InvalidInputError(f"Conversation {conversation!r} belongs to another session.")
        return stored

    async def _plan(
        self, session: Session, conversation: Conversation, options: RunOptions
    ) -> tuple[RunSpec, Conversation]:
        """The run, and the conversation as it should remember it. Nothing is changed yet."""
        chosen = options.agent or conversation.agent or self.agents.default_for(session)
        agent = await self.agents.get(AgentId(chosen)) if isinstance(chosen, str) else chosen
        remembered = None if agent.model and chosen != conversation.agent else conversation.model
        client, model = await self._client(options.model or remembered or agent.model)
        root = None
        if session.workspace:
            root = Path((await self.store.get_workspace(session.workspace)).root)
        run_id = RunId(new_id("run"))
        info = RunInfo(run_id, session, conversation.id, agent, root, context=options.context)
        spec = RunSpec(
            info=info,
            client=client,
            system=await self.system_prompt(info),
            tools=ToolBox([*self.engine.tools, *options.tools]),
            config=options.config or self.default_config,
            control=options.control,
        )
        return spec, validated(replace(conversation, agent=chosen, model=model))

    async def _client(self, model: Model | None) -> tuple[LlmClient, ModelRef | None]:
        match model or self.default_model:
            case None:
                raise ConfigurationError(
                    "No model was given. Pass `model=`, or give the builder `.with_model(...)`. "
                    "A conversation remembers a model's name, but not a client object."
                )
            case str(name):
                return await self._client(ModelRef.parse(name))
            case ModelRef() as named:
                return await self.resolver.resolve(named), named
            case client:
                return client, None
