"""The shortest way in: one conversation, on the full runtime."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial
from typing import Self, TypeVar

from msgspec.structs import replace

from runably_loop import LoopConfig, RunControl
from runably_models import (
    AgentDefinition,
    AgentId,
    Answer,
    ConversationId,
    InvalidInputError,
    MessageId,
    ModelRef,
    NotFoundError,
    PermissionMode,
    RunResult,
    WorkspaceId,
    new_conversation_id,
)
from runably_runner import (
    ConversationState,
    Listener,
    Model,
    OwnSession,
    Prompt,
    RunOptions,
    RunStream,
    Stop,
)
from runably_sdk._blocking import run_blocking
from runably_sdk._providers import ProviderChoice, ProviderWiring
from runably_sdk._runtime import Folder, Runtime, Wiring
from runably_storage import Storage
from runably_tool import ToolBox, ToolLike

T = TypeVar("T")


class Agent:
    """Making one does no I/O, so one for each web request is fine.

    `model` is "provider/model" or any `LlmClient`. `system` gives the instructions, or `agent` a
    whole definition; with neither, an agent in a `workspace` is the built-in `code` agent. Name a
    `conversation` in `storage` to go on with it. `runtime` is for `RunablySDK.agent`.
    """

    def __init__(
        self,
        model: Model | None,
        *,
        tools: Iterable[ToolLike] = (),
        system: str | None = None,
        agent: str | AgentDefinition | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        workspace: Folder | None = None,
        mode: PermissionMode | None = None,
        storage: Storage | None = None,
        conversation: str | None = None,
        config: LoopConfig | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        if system is not None:
            if agent:
                raise InvalidInputError("Give `system` or `agent`, not both.")
            agent = AgentDefinition(AgentId("assistant"), system)
        if isinstance(model, str):
            model = ModelRef.parse(model, base_url)
        self.conversation = ConversationId(conversation or new_conversation_id())
        self._tools = ToolBox(tools)
        self._options = RunOptions(
            agent=agent, model=model, tools=self._tools, mode=mode, config=config
        )
        self._session = OwnSession(None if workspace is None else partial(self._open, workspace))
        self._owns_runtime = runtime is None
        self._runtime = runtime or Runtime(
            Wiring(storage=storage, providers=_providers_for(model, api_key))
        )

    async def prompt(
        self,
        prompt: Prompt,
        *,
        output: type[T] = str,
        context: object = None,
        key: str | None = None,
    ) -> RunResult[T]:
        """Run to the next exit. The options are those of `RunablySDK.send`."""
        return await self._send(prompt, output, context, key, RunControl())

    def prompt_sync(
        self,
        prompt: Prompt,
        *,
        output: type[T] = str,
        context: object = None,
        key: str | None = None,
    ) -> RunResult[T]:
        """`prompt`, for code that is not async. It works in a notebook too."""
        return run_blocking(partial(self.prompt, prompt, output=output, context=context, key=key))

    def stream(
        self,
        prompt: Prompt,
        *,
        output: type[T] = str,
        context: object = None,
        key: str | None = None,
    ) -> RunStream[T]:
        """`prompt`, as events: `async with agent.stream(...) as stream`."""
        return RunStream(
            self._runtime.broadcaster,
            self.conversation,
            partial(self._send, prompt, output, context, key),
        )

    async def resume(
        self, answers: Iterable[Answer] = (), *, output: type[T] = str, context: object = None
    ) -> RunResult[T]:
        """Answer some or all of the waits or, with no answers, just carry on."""
        options = replace(self._options, output=output, context=context, control=RunControl())
        return await self._runtime.runner.resume(self._session, self.conversation, answers, options)

    def resume_sync(
        self, answers: Iterable[Answer] = (), *, output: type[T] = str, context: object = None
    ) -> RunResult[T]:
        return run_blocking(partial(self.resume, answers, output=output, context=context))

    async def steer(self, prompt: Prompt) -> MessageId:
        """Store a message that the agent gets before its next turn."""
        return await self._runtime.enqueue(self.conversation, "steer", prompt)

    async def follow_up(self, prompt: Prompt) -> MessageId:
        """Store a message that the agent gets when it would otherwise finish."""
        return await self._runtime.enqueue(self.conversation, "follow_up", prompt)

    async def interrupt(self) -> bool:
        """End the run with `INTERRUPTED`, without waiting for it. False if nobody drives one."""
        return await self._runtime.stops.request(self.conversation, Stop("run"))

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Call `listener`, which must not block, with each event. Returns how to stop."""
        return self._runtime.broadcaster.subscribe(listener, self.conversation)

    async def state(self) -> ConversationState:
        """The conversation's status, messages and open waits."""
        try:
            return await self._runtime.sessions.state(self.conversation)
        except NotFoundError:
            return ConversationState()

    async def close(self) -> None:
        """Interrupt a run in progress, wait for it, and let go of the agent's own store."""
        await self._runtime.stop(self.conversation, self._tools)
        if self._owns_runtime:
            await asyncio.gather(*(toolset.aclose() for toolset in self._tools.toolsets))
            await self._runtime.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _send(
        self, prompt: Prompt, output: type[T], context: object, key: str | None, control: RunControl
    ) -> RunResult[T]:
        options = replace(self._options, output=output, context=context, control=control)
        runner = self._runtime.runner
        return await runner.send(self._session, self.conversation, prompt, key, options)

    async def _open(self, folder: Folder) -> WorkspaceId:
        return (await self._runtime.workspaces.open(folder)).id


def _providers_for(model: Model | None, api_key: str | None) -> ProviderWiring:
    """Every provider, for fallback models. `api_key` is for the first model's alone."""
    keyed = (ProviderChoice(model.provider, api_key),) if isinstance(model, ModelRef) else ()
    return ProviderWiring(choices=keyed, every_known=True)
