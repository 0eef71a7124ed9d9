"""The part of the SDK that manages what is stored. None of it needs a model."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from datetime import datetime
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from runably_llm import ModelInfo
from runably_models import (
    AgentDefinition,
    Conversation,
    ConversationId,
    InvalidInputError,
    Message,
    MessageId,
    PermissionMode,
    Resource,
    Session,
    SessionId,
    Wait,
    Workspace,
    WorkspaceId,
    new_conversation_id,
)
from runably_prompt import instruction_problems
from runably_runner import ConversationState, RecentConversation, append, list_recent, open_waits
from runably_sdk._runtime import Folder, Runtime, session_id
from runably_snapshots import UndoResult
from runably_storage import UsageTotal
from runably_tools_skill import PromptTemplate, expand_template, find_skills, find_templates
from runably_workspace import TrustStatus

if TYPE_CHECKING:
    from runably_replay import SentRequest


class Records:
    """Lists are oldest first, and `after` is the last id of the page before."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._store = runtime.storage

    # Conversations

    async def state(
        self, conversation: str, *, last: int | None = None, before: str | None = None
    ) -> ConversationState:
        """A conversation's status, messages and open waits, as stored.

        `last` keeps to so many messages. For the page before, give its first one's id as `before`.
        """
        return await self._runtime.sessions.state(ConversationId(conversation), last, before)

    async def waits(
        self,
        conversation: str | None = None,
        *,
        session: Session | str | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> Sequence[Wait]:
        """What people must answer for one conversation and its subagents, or for any.

        Only waits in `session`, and in sessions that have every pair of `metadata`, are given.
        """
        owner = None if session is None else session_id(session)
        return await open_waits(self._store, optional(conversation), owner, _pairs(metadata))

    async def usage(
        self,
        session: Session | str | None = None,
        *,
        metadata: Mapping[str, str] | None = None,
        since: datetime | float = -inf,
        until: datetime | float = inf,
    ) -> UsageTotal:
        """What a session used, or all that have every pair of `metadata`, up to before `until`.

        Subagents and compaction count. Messages that were forked or imported do not count again.
        """
        owner = None if session is None else session_id(session)
        start, end = _seconds(since), _seconds(until)
        return await self._store.sum_usage(
            session=owner, metadata=_pairs(metadata), since=start, until=end
        )

    async def unfinished(self) -> Sequence[Conversation]:
        """The conversations that a crash, a shutdown, a limit or an error cut short."""
        return await self._runtime.sessions.unfinished()

    async def requests(self, conversation: str) -> "Sequence[SentRequest]":
        """Each request that a conversation sent, oldest first, with why any broke the cache.

        Those of format 1 cannot be rebuilt. If there are no others, `InvalidInputError` says so.
        """
        from runably_sdk._past import requests_of

        return await requests_of(self._runtime, ConversationId(conversation))

    def request_bodies(self, conversation: str) -> AsyncIterator[bytes]:
        """The same requests as JSON in their providers' dialects, for `async for`. Needs no key."""
        from runably_sdk._past import bodies_of

        return bodies_of(self._runtime, ConversationId(conversation))

    async def export(self, conversation: str) -> bytes:
        """A whole conversation as JSON. Write it to a file, and `Agent.replay` can replay that."""
        from runably_sdk._past import recording_of

        return (await recording_of(self._runtime, ConversationId(conversation))).to_json()

    async def get_conversation(self, conversation: str) -> Conversation:
        """Raises `NotFoundError` if there is none. `state` gives its messages."""
        return await self._store.get_conversation(ConversationId(conversation))

    @overload
    async def list_conversations(
        self,
        session: Session | str | None = None,
        *,
        order: Literal["recent"],
        after: str | None = None,
        limit: int | None = None,
    ) -> Sequence[RecentConversation]: ...

    @overload
    async def list_conversations(
        self,
        session: Session | str | None = None,
        *,
        order: Literal["created", "recent"] = "created",
        after: str | None = None,
        limit: int | None = None,
    ) -> Sequence[Conversation]: ...

    async def list_conversations(
        self,
        session: Session | str | None = None,
        *,
        order: Literal["created", "recent"] = "created",
        after: str | None = None,
        limit: int | None = None,
    ) -> Sequence[Conversation]:
        """`order="recent"` is a sidebar: the latest used first, and no subagents."""
        owner = None if session is None else session_id(session)
        if order == "recent":
            return await list_recent(self._runtime.services, owner, optional(after), limit)
        if order != "created":
            raise InvalidInputError('`order` is "created" or "recent".')
        return await self._store.list_conversations(
            session=owner, after=optional(after), limit=limit
        )

    async def rename_conversation(self, conversation: str, name: str) -> Conversation:
        """Set the name that a sidebar shows."""
        return await self._runtime.sessions.change(ConversationId(conversation), name=name)

    async def set_metadata(self, conversation: str, metadata: Mapping[str, str]) -> Conversation:
        """Replace the host's own notes on a conversation."""
        sessions = self._runtime.sessions
        return await sessions.change(ConversationId(conversation), metadata=dict(metadata))

    async def set_mode(self, conversation: str, mode: PermissionMode | None) -> Conversation:
        """Give a conversation a mode of its own for later runs or, with None, its session's."""
        return await self._runtime.sessions.change(ConversationId(conversation), mode=mode)

    async def fork(
        self, conversation: str, at: str | None = None, *, id: str | None = None
    ) -> Conversation:
        """A new conversation with a copy of the messages up to and including `at`, or of all.

        With an `id` of your own, a repeat raises `AlreadyExistsError`, so it forks only once.
        """
        message = None if at is None else MessageId(at)
        copy = ConversationId(id) if id else new_conversation_id()
        return await self._runtime.fork(ConversationId(conversation), message, copy)

    async def append(
        self,
        session: Session | str,
        messages: Iterable[Message],
        *,
        conversation: str | None = None,
        key: str | None = None,
    ) -> Conversation:
        """Add messages from elsewhere, all or none, to a conversation that is new or at rest.

        No model is asked, no hook sees them, and their calls never run. A repeat with the same
        `key` adds nothing.
        """
        return await append(
            self._runtime.services, session_id(session), messages, conversation, key
        )

    async def undo(self, conversation: str, to: str, *, force: bool = False) -> UndoResult:
        """Restore the files that `write` and `edit` changed after a message. History stays.

        Unless forced, it removes no file if a command has run since that message.
        """
        return await self._runtime.undo.to(ConversationId(conversation), MessageId(to), force=force)

    async def redo(self, conversation: str) -> UndoResult:
        """Take back the conversation's latest undo that still stands, if there is one."""
        return await self._runtime.undo.redo(ConversationId(conversation))

    async def delete_conversation(self, conversation: str) -> None:
        """Its subagents' conversations go with it."""
        await self._runtime.deletion.conversation(ConversationId(conversation))

    # Sessions

    async def create_session(
        self,
        workspace: Folder | None = None,
        *,
        id: str | None = None,
        exist_ok: bool = False,
        name: str = "",
        mode: PermissionMode | None = None,
        on_ask: Literal["pause", "deny"] = "pause",
        metadata: Mapping[str, str] | None = None,
        credential: str | None = None,
        agents: Iterable[str] | None = None,
    ) -> Session:
        """With `on_ask="deny"`, a call that needs approval is denied and the run goes on.

        A `mode` is also the loosest that its conversations can have.
        `credential` names a stored one for its runs, and `agents` are the only ones it may use.
        With `exist_ok`, a session that has this `id` already is given as it is, whoever made it.
        """
        return await self._runtime.sessions.create(
            id,
            exist_ok=exist_ok,
            workspace=None if workspace is None else (await self.open_workspace(workspace)).id,
            name=name,
            mode=mode or PermissionMode.DEFAULT,
            mode_is_set=mode is not None,
            on_ask=on_ask,
            metadata=dict(metadata or {}),
            credential=credential,
            agents=agents if agents is None or isinstance(agents, str) else tuple(agents),
        )

    async def get_session(self, session: str) -> Session:
        """Raises `NotFoundError` if there is none."""
        return await self._store.get_session(SessionId(session))

    async def list_sessions(
        self,
        *,
        workspace: str | None = None,
        metadata: Mapping[str, str] | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> Sequence[Session]:
        """The sessions that match. For the next page, give the last one's id as `after`."""
        return await self._store.list_sessions(
            workspace=None if workspace is None else WorkspaceId(workspace),
            metadata=_pairs(metadata),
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
            session_id(session),
            name=name,
            mode=mode,
            mode_is_set=bool(mode) or None,
            on_ask=on_ask,
            metadata=metadata,
        )

    async def delete_session(self, session: Session | str) -> None:
        """Its conversations and remembered approvals go with it."""
        await self._runtime.deletion.session(session_id(session))

    # Workspaces

    async def open_workspace(self, folder: Folder) -> Workspace:
        """The workspace of a folder, made if need be."""
        return await self._runtime.workspaces.open(folder)

    async def get_workspace(self, workspace: str) -> Workspace:
        """Raises `NotFoundError` if there is none."""
        return await self._store.get_workspace(WorkspaceId(workspace))

    async def list_workspaces(
        self, *, after: str | None = None, limit: int | None = None
    ) -> Sequence[Workspace]:
        """For the next page, give the last one's id as `after`."""
        after_id = None if after is None else WorkspaceId(after)
        return await self._store.list_workspaces(after=after_id, limit=limit)

    async def rename_workspace(self, workspace: str, name: str) -> Workspace:
        """Set its name. The folder is not touched."""
        return await self._runtime.workspaces.rename(WorkspaceId(workspace), name)

    async def delete_workspace(self, workspace: str) -> None:
        """Its sessions, approvals, trust and code index go with it. The folder is not touched."""
        await self._runtime.deletion.workspace(WorkspaceId(workspace))

    # Trust and remembered approvals

    async def trust(self, folder: Folder) -> Sequence[str]:
        """Let a workspace's own settings count, for as long as they are as they are now."""
        return await self._runtime.trust.trust(await self.open_workspace(folder))

    async def distrust(self, folder: Folder) -> None:
        """Stop a workspace's own allow rules, agents and MCP servers from counting."""
        await self._runtime.trust.revoke((await self.open_workspace(folder)).id)

    async def trust_status(self, folder: Folder) -> TrustStatus:
        """Whether a workspace's own settings count, and which files they are in."""
        return await self._runtime.trust.status(await self.open_workspace(folder))

    async def trusted_files(self, folder: Folder) -> Mapping[str, bytes] | None:
        """A workspace's own settings, by relative path. None unless trusted and unchanged."""
        return await self._runtime.trust.files(await self.open_workspace(folder))

    async def readable(self, folder: Folder) -> Callable[[Path], bool]:
        """A test of whether an agent in this folder could read a resolved path unasked."""
        workspace = await self.open_workspace(folder)
        return await self._runtime.read_rules(Session(SessionId(""), workspace.id))

    async def list_grants(self, owner: str) -> Sequence[Resource]:
        """The approvals that are remembered for a session or a workspace, given its id."""
        return await self._runtime.grants.list(SessionId(owner))

    async def revoke_grant(self, owner: str, resource: Resource) -> None:
        """Forget a remembered approval. `owner` is a session's or a workspace's id."""
        await self._runtime.grants.revoke(SessionId(owner), resource)

    # Agents and models

    async def problems(self, folder: Folder) -> Sequence[str]:
        """The instructions, agents, skills and templates that are skipped here, and why."""
        places = await self._places(folder)
        return [
            *await instruction_problems(*places),
            *await self._runtime.agents.problems(await self.trusted_files(folder) or {}),
            *(await find_skills(*places)).problems,
            *(await find_templates(*places)).problems,
        ]

    async def list_templates(self, folder: Folder) -> Sequence[PromptTemplate]:
        """The prompt templates and skills that a user can start by name in this folder."""
        return (await find_templates(*await self._places(folder))).templates

    async def expand_template(self, folder: Folder, name: str, arguments: str = "") -> str:
        """The prompt that a template or a skill gives, with what was typed after its name."""
        return await expand_template(
            await find_templates(*await self._places(folder)), name, arguments
        )

    async def _places(self, folder: Folder) -> tuple[Path, Path, Callable[[Path], bool]]:
        root = Path((await self.open_workspace(folder)).root)
        return root, await self._runtime.home.folder(), await self.readable(folder)

    async def list_agents(self, folder: Folder | None = None) -> Sequence[AgentDefinition]:
        """With a folder, those of its own files too, if it is trusted."""
        files = None if folder is None else await self.trusted_files(folder)
        return await self._runtime.agents.list(files or {})

    async def get_agent(self, agent: str) -> AgentDefinition:
        return await self._runtime.agents.get(agent)

    async def save_agent(self, agent: AgentDefinition) -> None:
        """Store a new agent, or changes to one."""
        await self._runtime.agents.save(agent)

    async def reset_agent(self, agent: str) -> None:
        """Drop what `save_agent` stored for it."""
        await self._runtime.agents.reset(agent)

    async def list_models(self, provider: str | None = None) -> Sequence[ModelInfo]:
        """What the catalog knows now."""
        return await self._runtime.catalog.list_models(provider)

    async def refresh_catalog(self) -> None:
        """Fetch the catalog now, and do not wait for that to happen in the background."""
        await self._runtime.catalog.refresh()


def optional(conversation: str | None) -> ConversationId | None:
    return None if conversation is None else ConversationId(conversation)


def _seconds(moment: object) -> float:
    if isinstance(moment, datetime):
        return moment.timestamp()
    if isinstance(moment, int | float):
        return moment
    raise InvalidInputError(
        "`since` and `until` are seconds, or a moment such as `datetime(2026, 1, 1, tzinfo=UTC)`."
    )


def _pairs(metadata: Mapping[str, str] | None) -> Mapping[str, str] | None:
    """A filter that could match nothing would pass for an empty inbox or bill."""
    given: list[object] = [*metadata, *metadata.values()] if metadata else []
    if not all(isinstance(each, str) for each in given):
        raise InvalidInputError('`metadata` holds only strings, as in `{"tenant": str(id)}`.')
    return metadata
