"""The runtime as a host uses it. Ids are enough for every call."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, Self, TypeVar

from runably_llm import ModelInfo
from runably_loop import LoopConfig
from runably_models import (
    AgentDefinition,
    Answer,
    Conversation,
    ConversationId,
    PartId,
    PermissionMode,
    RunResult,
    Session,
    SessionId,
    Wait,
    Workspace,
    WorkspaceId,
    derived_id,
    new_conversation_id,
)
from runably_sdk._agent import Agent
from runably_sdk._runtime import Folder, Runtime
from runably_session import (
    DEFAULT_BUFFER,
    ConversationState,
    EventStream,
    Listener,
    Model,
    Prompt,
    RunOptions,
)
from runably_tool import ToolLike

if TYPE_CHECKING:
    from runably_sdk._builder import SDKBuilder

T = TypeVar("T")


class RunablySDK:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._store = runtime.storage
        self._runner = runtime.runner

    @staticmethod
    def builder() -> "SDKBuilder":
        from runably_sdk._builder import SDKBuilder

        return SDKBuilder()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Interrupt the runs in progress, wait for them, and let go of the store."""
        await self._runtime.close()

    # Running

    async def send(
        self,
        session: Session | str,
        prompt: Prompt,
        *,
        conversation: str | None = None,
        agent: str | AgentDefinition | None = None,
        model: Model | None = None,
        tools: Iterable[ToolLike] = (),
        output: type[T] = str,
        context: object = None,
        config: LoopConfig | None = None,
        key: str | None = None,
    ) -> RunResult[T]:
        """Run the agent on a prompt, in a new conversation unless one is named.

        `tools` are added for this run alone, `output` is the type of `run.output`, and `context` is
        handed to tools. None of those is stored, so `resume` takes them again. A repeat
        with the same `key` is the same message, so a send can be retried safely.
        """
        session_id = _session_id(session)
        if conversation is None:
            keyed = key is not None
            conversation = derived_id("conv", session_id, key) if keyed else new_conversation_id()
        options = RunOptions(
            agent=agent, model=model, tools=tools, output=output, context=context, config=config
        )
        find_session = partial(self._store.get_session, session_id)
        return await self._runner.send(
            find_session, ConversationId(conversation), prompt, key, options
        )

    async def resume(
        self,
        conversation: str,
        answers: Iterable[Answer] = (),
        *,
        model: Model | None = None,
        tools: Iterable[ToolLike] = (),
        output: type[T] = str,
        context: object = None,
        config: LoopConfig | None = None,
    ) -> RunResult[T]:
        """Answer some or all of a conversation's waits or, with no answers, just carry on."""
        conversation = ConversationId(conversation)
        options = RunOptions(
            model=model, tools=tools, output=output, context=context, config=config
        )
        find_session = partial(self._runtime.sessions.of_conversation, conversation, None, None)
        return await self._runner.resume(find_session, conversation, answers, options)

    def agent(
        self,
        model: Model | None = None,
        *,
        tools: Iterable[ToolLike] = (),
        system: str | None = None,
        agent: str | AgentDefinition | None = None,
        workspace: Folder | None = None,
        mode: PermissionMode | None = None,
        conversation: str | None = None,
        config: LoopConfig | None = None,
    ) -> Agent:
        """One conversation on this runtime."""
        return Agent(
            model,
            tools=tools,
            system=system,
            agent=agent,
            workspace=workspace,
            mode=mode,
            conversation=conversation,
            config=config,
            runtime=self._runtime,
        )

    # Stopping. Each is False if this SDK is not running such a thing.

    async def interrupt(self, conversation: str) -> bool:
        """End the run with `INTERRUPTED`. Returns without waiting for it."""
        return self._runner.live.cancel(ConversationId(conversation), lambda control: control.run)

    async def cancel_turn(self, conversation: str) -> bool:
        """Stop the reply in progress and its calls. The run goes on with the next turn."""
        return self._runner.live.cancel(ConversationId(conversation), lambda control: control.turn)

    async def cancel_call(self, conversation: str, part: str) -> bool:
        """Stop one call, which the model is told. The turn goes on."""
        return self._runner.live.cancel(
            ConversationId(conversation), lambda control: control.calls.get(PartId(part))
        )

    # Watching

    def subscribe(self, listener: Listener, conversation: str | None = None) -> Callable[[], None]:
        """Call `listener`, which must not block, with each event. Returns how to stop."""
        return self._runtime.broadcaster.subscribe(listener, _optional(conversation))

    def events(
        self, conversation: str | None = None, *, buffer: int = DEFAULT_BUFFER
    ) -> EventStream:
        """Events from now on, to read at your own pace. Close it, or use it in `with`."""
        return EventStream(self._runtime.broadcaster, _optional(conversation), buffer)

    async def state(self, conversation: str) -> ConversationState:
        """A conversation's status, messages and open waits, as stored."""
        return await self._runtime.sessions.state(ConversationId(conversation))

    async def waits(self, conversation: str | None = None) -> Sequence[Wait]:
        """What one conversation, or any, is waiting for."""
        return await self._runtime.lineage.waits(_optional(conversation))

    async def unfinished(self) -> Sequence[Conversation]:
        """The conversations that a crash, an interrupt, a limit or an error cut short."""
        return await self._runtime.lineage.unfinished()

    async def list_models(self, provider: str | None = None) -> Sequence[ModelInfo]:
        """What the catalog knows now."""
        return await self._runtime.catalog.list_models(provider)

    # Conversations

    async def get_conversation(self, conversation: str) -> Conversation:
        return await self._store.get_conversation(ConversationId(conversation))

    async def list_conversations(
        self,
        session: Session | str | None = None,
        *,
        after: str | None = None,
        limit: int | None = None,
    ) -> Sequence[Conversation]:
        """Oldest first. `after` is the last id of the page before."""
        session_id = None if session is None else _session_id(session)
        return await self._store.list_conversations(
            session=session_id, after=_optional(after), limit=limit
        )

    async def delete_conversation(self, conversation: str) -> None:
        await self._store.delete_conversation(ConversationId(conversation))

    # Sessions

    async def create_session(
        self,
        workspace: Folder | None = None,
        *,
        name: str = "",
        mode: PermissionMode = PermissionMode.DEFAULT,
        on_ask: Literal["pause", "deny"] = "pause",
        metadata: Mapping[str, str] | None = None,
        credential: str | None = None,
    ) -> Session:
        """With `on_ask="deny"`, a call that needs approval is denied and the run goes on."""
        workspace_id = None if workspace is None else (await self.open_workspace(workspace)).id
        return await self._runtime.sessions.create(
            workspace=workspace_id,
            name=name,
            mode=mode,
            on_ask=on_ask,
            metadata=dict(metadata or {}),
            credential=credential,
        )

    async def get_session(self, session: str) -> Session:
        return await self._store.get_session(SessionId(session))

    async def list_sessions(
        self,
        *,
        workspace: str | None = None,
        metadata: Mapping[str, str] | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Sequence[Session]:
        """Oldest first. `after` is the last id of the page before."""
        return await self._store.list_sessions(
            workspace=None if workspace is None else WorkspaceId(workspace),
            metadata=metadata,
            after=None if after is None else SessionId(after),
            limit=limit,
        )

    async def update_session(
        self,
        session: Session | str,
        *,
        name: str | None = None,
        mode: PermissionMode | None = None,
        on_ask: Literal["pause", "deny"] | None = None,
        metadata: dict[str, str] | None = None,
    ) -> Session:
        """Change what is given. Runs that start from now on see it."""
        return await self._runtime.sessions.update(
            _session_id(session), name=name, mode=mode, on_ask=on_ask, metadata=metadata
        )

    async def delete_session(self, session: Session | str) -> None:
        """Its conversations and remembered approvals go with it."""
        await self._runtime.grants.forget(_session_id(session))
        await self._store.delete_session(_session_id(session))

    # Workspaces

    async def open_workspace(self, folder: Folder) -> Workspace:
        """The workspace of a folder, made if need be."""
        return await self._runtime.workspaces.open(folder)

    async def get_workspace(self, workspace: str) -> Workspace:
        return await self._store.get_workspace(WorkspaceId(workspace))

    async def list_workspaces(
        self, *, after: str | None = None, limit: int | None = None
    ) -> Sequence[Workspace]:
        after_id = None if after is None else WorkspaceId(after)
        return await self._store.list_workspaces(after=after_id, limit=limit)

    async def rename_workspace(self, workspace: str, name: str) -> Workspace:
        return await self._runtime.workspaces.rename(WorkspaceId(workspace), name)

    async def delete_workspace(self, workspace: str) -> None:
        """Its sessions and remembered approvals go with it. The folder is not touched."""
        for session in await self.list_sessions(workspace=workspace):
            await self.delete_session(session)
        await self._runtime.grants.forget(WorkspaceId(workspace))
        await self._store.delete_workspace(WorkspaceId(workspace))


def _session_id(session: Session | str) -> SessionId:
    return session.id if isinstance(session, Session) else SessionId(session)


def _optional(conversation: str | None) -> ConversationId | None:
    return None if conversation is None else ConversationId(conversation)
