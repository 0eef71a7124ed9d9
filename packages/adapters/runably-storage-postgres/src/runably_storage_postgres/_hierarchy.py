"""Workspaces, their sessions, and the sessions' conversations."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from runably_models import (
    AlreadyExistsError,
    Conversation,
    ConversationId,
    ConversationStatus,
    NotFoundError,
    Session,
    SessionId,
    Workspace,
    WorkspaceId,
)
from runably_storage import (
    CONVERSATION_CODEC,
    SESSION_CODEC,
    WORKSPACE_CODEC,
    check_count,
    check_parent,
    parent_of,
)
from runably_storage_postgres._columns import pairs, utf8, utf8_or_null
from runably_storage_postgres._database import PostgresRole

Kind = Literal["workspace", "session", "conversation"]

STATUS = """CASE WHEN coalesce(expires_at, 0) <= clock() THEN status
    WHEN is_gone(owner) THEN status ELSE 'running' END"""


class Hierarchy(PostgresRole):
    async def create_workspace(self, workspace: Workspace) -> None:
        await self._create("workspace", workspace.id, WORKSPACE_CODEC.encode(workspace))

    async def get_workspace(self, workspace: WorkspaceId) -> Workspace:
        return WORKSPACE_CODEC.decode(await self._get("workspace", workspace))

    async def list_workspaces(
        self, *, after: WorkspaceId | None = None, limit: int | None = None
    ) -> Sequence[Workspace]:
        bodies = await self._page("workspace", after, limit, {})
        return [WORKSPACE_CODEC.decode(body) for body in bodies]

    async def update_workspace(self, workspace: Workspace) -> None:
        body = WORKSPACE_CODEC.encode(workspace)
        if not await self._database.write("update_workspace", utf8(workspace.id), body):
            raise NotFoundError("workspace", workspace.id)

    async def delete_workspace(self, workspace: WorkspaceId) -> None:
        await self._database.write("delete_from", "workspaces", utf8(workspace))

    async def create_session(self, session: Session) -> None:
        if not await self._create("session", session.id, *session_columns(session)):
            raise NotFoundError("workspace", str(session.workspace))

    async def get_session(self, session: SessionId) -> Session:
        return SESSION_CODEC.decode(await self._get("session", session))

    async def list_sessions(
        self,
        *,
        workspace: WorkspaceId | None = None,
        metadata: Mapping[str, str] | None = None,
        after: SessionId | None = None,
        limit: int | None = None,
    ) -> Sequence[Session]:
        filters = {
            "workspace = (SELECT seq FROM workspaces WHERE id = {})": utf8_or_null(workspace),
            "pairs @> {}": pairs(metadata) if metadata else None,
        }
        bodies = await self._page("session", after, limit, filters)
        return [SESSION_CODEC.decode(body) for body in bodies]

    async def update_session(self, session: Session) -> None:
        columns = session_columns(session)
        while not await self._database.write("update_session", utf8(session.id), *columns):
            stored = await self.get_session(session.id)
            check_parent("workspace", stored.workspace, session.workspace)

    async def delete_session(self, session: SessionId) -> None:
        await self._database.write("delete_from", "sessions", utf8(session))

    async def create_conversation(self, conversation: Conversation) -> None:
        columns = conversation_columns(conversation)
        if not await self._create(
            "conversation", conversation.id, *columns, conversation.created_at
        ):
            raise NotFoundError("session", conversation.session)

    async def get_conversation(self, conversation: ConversationId) -> Conversation:
        return CONVERSATION_CODEC.decode(await self._get("conversation", conversation))

    async def get_status(self, conversation: ConversationId) -> ConversationStatus:
        return ConversationStatus(await self._get("conversation", conversation, STATUS))

    async def list_conversations(
        self,
        *,
        session: SessionId | None = None,
        parent: ConversationId | None = None,
        status: ConversationStatus | None = None,
        after: ConversationId | None = None,
        limit: int | None = None,
    ) -> Sequence[Conversation]:
        filters = {
            "session = (SELECT seq FROM sessions WHERE id = {})": utf8_or_null(session),
            "parent = {}": utf8_or_null(parent),
            STATUS + " = {}": status,
        }
        bodies = await self._page("conversation", after, limit, filters)
        return [CONVERSATION_CODEC.decode(body) for body in bodies]

    async def list_due(self, now: float, limit: int | None = None) -> Sequence[Conversation]:
        check_count("limit", limit)
        query = f"""
            SELECT body FROM conversations WHERE due_at <= $1 AND parent IS NULL
            AND {STATUS} <> 'running' ORDER BY due_at, seq LIMIT $2"""
        return [*map(CONVERSATION_CODEC.decode, await self._database.values(query, now, limit))]

    async def update_conversation(self, conversation: Conversation) -> None:
        columns, key = conversation_columns(conversation), utf8(conversation.id)
        while not await self._database.write("update_conversation", key, *columns):
            stored = await self.get_conversation(conversation.id)
            check_parent("session", stored.session, conversation.session)

    async def delete_conversation(self, conversation: ConversationId) -> None:
        await self._database.write("delete_from", "conversations", utf8(conversation))

    async def _create(self, kind: Kind, key: str, *columns: object) -> bool:
        """False if its parent does not exist."""
        if (outcome := await self._database.write(f"create_{kind}", utf8(key), *columns)) < 0:
            raise AlreadyExistsError(key)
        return outcome > 0

    async def _get(self, kind: Kind, key: str, column: str = "body") -> Any:
        query = f"SELECT {column} FROM {kind}s WHERE id = $1"
        if not (found := await self._database.values(query, utf8(key))):
            raise NotFoundError(kind, key)
        return found[0]

    async def _page(
        self, kind: Kind, after: str | None, limit: int | None, filters: Mapping[str, object]
    ) -> list[bytes]:
        """The bodies made after `after`. A filter is a condition, with its argument or None."""
        check_count("limit", limit)
        given = {condition: value for condition, value in filters.items() if value is not None}
        conditions = "".join(f" AND {each.format(f'${n}')}" for n, each in enumerate(given, 3))
        query = f"""
            SELECT body FROM (
                SELECT 0 WHERE $1::bytea IS NULL UNION ALL SELECT seq FROM {kind}s WHERE id = $1
            ) AS previous (last) LEFT JOIN LATERAL (
                SELECT seq, body FROM {kind}s WHERE seq > last{conditions} ORDER BY seq LIMIT $2
            ) AS page ON true ORDER BY seq"""
        bodies = await self._database.values(query, utf8_or_null(after), limit, *given.values())
        if not bodies:
            raise NotFoundError(kind, str(after))
        return [body for body in bodies if body is not None]


def session_columns(session: Session) -> tuple[object, ...]:
    body = SESSION_CODEC.encode(session)
    return utf8_or_null(session.workspace), pairs(session.metadata), body


def conversation_columns(conversation: Conversation) -> tuple[object, ...]:
    body = CONVERSATION_CODEC.encode(conversation)
    return utf8(conversation.session), utf8_or_null(parent_of(conversation)), body
