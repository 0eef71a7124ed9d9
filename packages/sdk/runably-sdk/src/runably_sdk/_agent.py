"""The shortest way in: one conversation, on the full runtime."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from inspect import isasyncgenfunction, iscoroutinefunction
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

from runably_hooks import LoopHooks
from runably_llm import KeyFunction
from runably_models import (
    AgentDefinition,
    Answer,
    ConversationId,
    InvalidInputError,
    MessageId,
    ModelRef,
    NotFoundError,
    RunResult,
    Session,
    WorkspaceId,
    new_conversation_id,
)
from runably_runner import (
    AgentOptions,
    ConversationState,
    Listener,
    Model,
    OpenContext,
    Owner,
    OwnSession,
    Prompt,
    RunOptions,
    RunStream,
    Scheduler,
    Submission,
    checked,
    interrupt,
    segments_of,
    tools_of,
    toolsets_of,
)
from runably_sdk._blocking import run_blocking
from runably_sdk._ownership import Share
from runably_sdk._providers import ProviderChoice, ProviderWiring
from runably_sdk._runtime import Folder, Runtime, Wiring, session_id
from runably_storage import Storage

if TYPE_CHECKING:
    from runably_replay import Replay

T = TypeVar("T")


class Agent:
    """One conversation with an agent. Making one does no I/O, so one for each request is fine.

    `model` is "provider/model" or any `LlmClient`, and the other keywords are `RunOptions`. With
    neither `system` nor `agent`, an agent in a `workspace` is the built-in `code` agent. Name a
    `conversation` in `storage` to go on with it. A new one gets a session of its own, unless
    `session` names one to join. `hooks`, `agents` and `open_context` are as the builder's
    `with_hooks`, `with_agents` and `with_context`. `runtime` is for `RunablySDK.agent`.
    """

    def __init__(
        self,
        model: Model | None,
        *,
        base_url: str | None = None,
        api_key: str | KeyFunction | None = None,
        session: Session | str | None = None,
        workspace: Folder | None = None,
        storage: Storage | None = None,
        conversation: str | None = None,
        hooks: Iterable[LoopHooks] = (),
        agents: Iterable[AgentDefinition] = (),
        open_context: OpenContext | None = None,
        runtime: tuple[Runtime, Scheduler] | None = None,
        **options: Unpack[AgentOptions],
    ) -> None:
        if session is not None and workspace is not None:
            raise InvalidInputError("Give `session` or `workspace`. A session has its workspace.")
        if isinstance(model, str):
            model = ModelRef.parse(model, base_url)
        self.conversation = ConversationId(conversation or new_conversation_id())
        self._options = checked(RunOptions(model=model, **options))
        own = OwnSession(None if workspace is None else partial(self._open, workspace))
        self._session = own if session is None else session_id(session)
        self._owns_runtime = runtime is None
        if not runtime:
            wiring = Wiring(
                storage=storage, providers=_providers_for(model, api_key), agents=(*agents,)
            )
            wiring.open_context = open_context and checked_opener(open_context)
            for each in hooks:
                wiring.engine.registry.add_hooks(each)
            made = Runtime(wiring)
            runtime = made, made.scheduler
        self._runtime, self._scheduler = runtime
        self._toolsets = Share(within=self._runtime.toolsets)
        self._owner = Owner()

    async def prompt(
        self,
        prompt: Prompt,
        *,
        key: str | None = None,
        output: type[T] = str,
        **options: Unpack[RunOptions],
    ) -> RunResult[T]:
        """Run to the next exit, as `RunablySDK.send` does. The options are for this call alone."""
        return await self._scheduler.run(
            self._request(options, output, prompt=segments_of(prompt), key=key)
        )

    def prompt_sync(
        self,
        prompt: Prompt,
        *,
        key: str | None = None,
        output: type[T] = str,
        **options: Unpack[RunOptions],
    ) -> RunResult[T]:
        """`prompt`, for code that is not async. It works in a notebook too."""
        return run_blocking(partial(self.prompt, prompt, key=key, output=output, **options))

    def stream(
        self,
        prompt: Prompt,
        *,
        key: str | None = None,
        output: type[T] = str,
        **options: Unpack[RunOptions],
    ) -> RunStream[T]:
        """`prompt`, as events: `async with agent.stream(...) as stream`."""
        request = self._request(options, output, prompt=segments_of(prompt), key=key)
        return RunStream(partial(self._scheduler.start, request))

    async def resume(
        self,
        answers: Iterable[Answer] = (),
        *,
        output: type[T] = str,
        **options: Unpack[RunOptions],
    ) -> RunResult[T]:
        """Answer some or all of the waits or, with no answers, just carry on."""
        return await self._scheduler.run(self._request(options, output, answers=tuple(answers)))

    def resume_sync(
        self,
        answers: Iterable[Answer] = (),
        *,
        output: type[T] = str,
        **options: Unpack[RunOptions],
    ) -> RunResult[T]:
        """`resume`, for code that is not async."""
        return run_blocking(partial(self.resume, answers, output=output, **options))

    def stream_resume(
        self,
        answers: Iterable[Answer] = (),
        *,
        output: type[T] = str,
        **options: Unpack[RunOptions],
    ) -> RunStream[T]:
        """`resume`, as events."""
        request = self._request(options, output, answers=tuple(answers))
        return RunStream(partial(self._scheduler.start, request))

    async def steer(self, prompt: Prompt) -> MessageId:
        """Store a message that the agent gets before its next turn."""
        return await self._runtime.enqueue(
            self.conversation, "steer", prompt, self._options.get("context")
        )

    async def follow_up(self, prompt: Prompt) -> MessageId:
        """Store a message that the agent gets when it would otherwise finish."""
        return await self._runtime.enqueue(
            self.conversation, "follow_up", prompt, self._options.get("context")
        )

    async def interrupt(self, *, wait: bool = False) -> bool:
        """End the run with `INTERRUPTED`, as `RunablySDK.interrupt` does."""
        return await interrupt(self._runtime.services, self.conversation, wait=wait)

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Call `listener`, which must not block, with each event. Returns how to stop."""
        return self._runtime.broadcaster.subscribe(listener, self.conversation)

    async def state(
        self, *, last: int | None = None, before: str | None = None
    ) -> ConversationState:
        """The conversation's status, messages and open waits, as `RunablySDK.state` has them."""
        try:
            return await self._runtime.sessions.state(self.conversation, last, before)
        except NotFoundError:
            return ConversationState()

    async def replay(
        self,
        file: str | os.PathLike[str],
        *,
        against: Model | None = None,
        output: type[Any] | None = None,
    ) -> "Replay":
        """`RunablySDK.replay` of an exported conversation, with this agent's options."""
        from runably_sdk._past import recording_in, replayed

        if isinstance(session := self._session, OwnSession):
            workspace = await session.find_workspace() if session.find_workspace else None
        else:
            workspace = (await self._runtime.storage.get_session(session)).workspace
        self._toolsets.use(*toolsets_of(self._options))
        recording = await recording_in(file, workspace)
        return await replayed(self._runtime, recording, self._options, output, against)

    async def close(self) -> None:
        """End what this `Agent` began: its run, its jobs, and toolsets that nobody else uses."""
        runtime = self._runtime
        await runtime.services.live.stop_owned(self._owner)
        if self._owner.has_driven and not runtime.services.live.of(self.conversation):
            await runtime.end_jobs(self.conversation, tools_of(self._options))
        await self._toolsets.close()
        if self._owns_runtime:
            runtime.stores.leave()
            await runtime.clear_memory_scratch()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _request(self, options: RunOptions, output: type[Any], **what: Any) -> Submission:
        own, options = self._options.get("config"), checked(options)
        keeps_handoff = "agent" not in options
        if own and (config := options.get("config")):
            options["config"] = config.over(own)
        options = (self._options if keeps_handoff else self._options | {"system": None}) | options
        self._toolsets.use(*toolsets_of(options))
        return Submission(
            conversation=self.conversation,
            session=self._session,
            output=output,
            options=options,
            owner=self._owner,
            keeps_handoff=keeps_handoff,
            **what,
        )

    async def _open(self, folder: Folder) -> WorkspaceId:
        return (await self._runtime.workspaces.open(folder)).id


def checked_opener(open_context: OpenContext) -> OpenContext:
    if (
        iscoroutinefunction(open_context)
        or isasyncgenfunction(open_context)
        or not callable(open_context)
    ):
        raise InvalidInputError(
            "A context is opened by a function of the session that gives an async context manager. "
            "Write it with `yield`, under `@contextlib.asynccontextmanager`."
        )
    return open_context


def _providers_for(model: Model | None, api_key: str | KeyFunction | None) -> ProviderWiring:
    """Every provider, for fallback models. `api_key` is for the first model's alone."""
    keyed = (ProviderChoice(model.provider, api_key),) if isinstance(model, ModelRef) else ()
    return ProviderWiring(choices=keyed, every_known=True)
