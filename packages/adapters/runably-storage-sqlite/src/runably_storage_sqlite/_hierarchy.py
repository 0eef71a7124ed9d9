"""Workspaces, their sessions, and the sessions' conversations."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from sqlite3 import Cursor
from typing import TypeVar

from runably_models import (
    AlreadyExistsError,
    Conversation,
    ConversationId,
    ConversationStatus,
    Session,
    SessionId,
    Workspace,
    WorkspaceId,
)
from runably_storage import (
    CONVERSATION_CODEC,
    SESSION_CODEC,
    WORKSPACE_CODEC,
    Codec,
    check_count,
    check_parent,
    check_text,
    parent_of,
)
from runably_storage_sqlite._database import Database, Kind
from runably_storage_sqlite._leases import is_running, status_of
from runably_storage_sqlite._role import SqliteRole

T = TypeVar("T")


class Hierarchy(SqliteRole):
    async def create_workspace(self, workspace: Workspace) -> None:
        body = WORKSPACE_CODEC.encode(workspace)
        await self._worker.write(lambda db: _insert(db, "workspace", workspace.id, body))

    async def get_workspace(self, workspace: WorkspaceId) -> Workspace:
        return await self._get("workspace", workspace, WORKSPACE_CODEC)

    async def list_workspaces(
        self, *, after: WorkspaceId | None = None, limit: int | None = None
    ) -> Sequence[Workspace]:
        def read(db: Database) -> list[Workspace]:
            with _page(db, "workspace", "body", after) as rows:
                return [WORKSPACE_CODEC.decode(body) for (body,) in islice(rows, limit)]

        check_count("limit", limit)
        check_text(after)
        return await self._worker.read(read)

    async def update_workspace(self, workspace: Workspace) -> None:
        body = WORKSPACE_CODEC.encode(workspace)
        await self._worker.write(lambda db: _update(db, "workspace", workspace.id, body))

    async def delete_workspace(self, workspace: WorkspaceId) -> None:
        await self._delete("workspace", workspace)

    async def create_session(self, session: Session) -> None:
        body, pairs = SESSION_CODEC.encode(session), dict(session.metadata)

        def create(db: Database) -> None:
            if session.workspace is not None:
                db.get("workspace", session.workspace)
            _insert(db, "session", session.id, body, workspace=session.workspace)
            _index_metadata(db, session.id, pairs)

        await self._worker.write(create)

    async def get_session(self, session: SessionId) -> Session:
        return await self._get("session", session, SESSION_CODEC)

    async def list_sessions(
        self,
        *,
        workspace: WorkspaceId | None = None,
        metadata: Mapping[str, str] | None = None,
        after: SessionId | None = None,
        limit: int | None = None,
    ) -> Sequence[Session]:
        pairs = dict(metadata or {})
        check_count("limit", limit)
        check_text(workspace, after, *pairs, *pairs.values())
        filters = [] if workspace is None else [("workspace = ?", workspace)]
        # One pair narrows the search by its index, so the query's size does not depend on the rest.
        has_pair = "seq IN (SELECT session FROM metadata WHERE key = ? AND value = ?)"
        narrowing = [(has_pair, *pair) for pair in islice(pairs.items(), 1)]

        def read(db: Database) -> list[Session]:
            with _page(db, "session", "body", after, *filters, *narrowing) as rows:
                sessions = (SESSION_CODEC.decode(body) for (body,) in rows)
                matches = (each for each in sessions if pairs.items() <= each.metadata.items())
                return list(islice(matches, limit))

        return await self._worker.read(read)

    async def update_session(self, session: Session) -> None:
        body, pairs = SESSION_CODEC.encode(session), dict(session.metadata)

        def update(db: Database) -> None:
            check_parent("workspace", db.get("session", session.id, "workspace"), session.workspace)
            _update(db, "session", session.id, body)
            _index_metadata(db, session.id, pairs)

        await self._worker.write(update)

    async def delete_session(self, session: SessionId) -> None:
        await self._delete("session", session)

    async def create_conversation(self, conversation: Conversation) -> None:
        body = CONVERSATION_CODEC.encode(conversation)

        def create(db: Database) -> None:
            db.get("session", conversation.session)
            _insert(
                db,
                "conversation",
                conversation.id,
                body,
                session=conversation.session,
                parent=parent_of(conversation),
                updated_at=conversation.created_at,
            )

        await self._worker.write(create)

    async def get_conversation(self, conversation: ConversationId) -> Conversation:
        return await self._get("conversation", conversation, CONVERSATION_CODEC)

    async def get_status(self, conversation: ConversationId) -> ConversationStatus:
        def read(db: Database) -> ConversationStatus:
            seq = db.get("conversation", conversation)
            return status_of(
                db, seq, db.get("conversation", conversation, "status"), self._clock.now()
            )

        check_text(conversation)
        return await self._worker.read(read)

    async def list_conversations(
        self,
        *,
        session: SessionId | None = None,
        parent: ConversationId | None = None,
        status: ConversationStatus | None = None,
        after: ConversationId | None = None,
        limit: int | None = None,
    ) -> Sequence[Conversation]:
        check_count("limit", limit)
        check_text(session, parent, after)
        filters: list[tuple[str, ...]] = [] if session is None else [("session = ?", session)]
        if parent is not None:
            filters.append(("parent = ?", parent))
        if status == ConversationStatus.RUNNING:
            filters.append(("seq IN (SELECT conversation FROM leases)",))
        elif status is not None:
            filters.append(("status = ?", status))

        def read(db: Database) -> list[Conversation]:
            with _page(db, "conversation", "seq, status, body", after, *filters) as rows:
                bodies = (
                    body
                    for seq, written, body in rows
                    if status is None or status == status_of(db, seq, written, self._clock.now())
                )
                return [CONVERSATION_CODEC.decode(body) for body in islice(bodies, limit)]

        return await self._worker.read(read)

    async def list_due(self, now: float, limit: int | None = None) -> Sequence[Conversation]:
        def read(db: Database) -> list[Conversation]:
            query = (
                "SELECT seq, body FROM conversations WHERE due_at <= ? AND parent IS NULL"
                " ORDER BY due_at, seq"
            )
            with db.scan(query, now) as rows:
                free = (body for seq, body in rows if not is_running(db, seq, self._clock.now()))
                return [CONVERSATION_CODEC.decode(body) for body in islice(free, limit)]

        check_count("limit", limit)
        return await self._worker.read(read)

    async def update_conversation(self, conversation: Conversation) -> None:
        body = CONVERSATION_CODEC.encode(conversation)

        def update(db: Database) -> None:
            session = db.get("conversation", conversation.id, "session")
            check_parent("session", session, conversation.session)
            _update(db, "conversation", conversation.id, body)
            statement = "UPDATE conversations SET parent = ? WHERE id = ?"
            db.run(statement, parent_of(conversation), conversation.id)

        await self._worker.write(update)

    async def delete_conversation(self, conversation: ConversationId) -> None:
        await self._delete("conversation", conversation)

    async def _get(self, kind: Kind, key: str, codec: Codec[T]) -> T:
        check_text(key)
        return await self._worker.read(lambda db: codec.decode(db.get(kind, key, "body")))

    async def _delete(self, kind: Kind, key: str) -> None:
        def delete(db: Database) -> None:
            if db.run(f"DELETE FROM {kind}s WHERE id = ?", key).rowcount:
                # Until its segments are merged, the index only marks words as deleted.
                db.run("INSERT INTO search (search) VALUES ('optimize')")
                db.scrub_after_commit()

        check_text(key)
        await self._worker.write(delete)


def _insert(db: Database, kind: Kind, key: str, body: bytes, **others: object) -> None:
    columns = ", ".join(["body", "id", *others])
    values = "CAST(? AS TEXT), ?" + ", ?" * len(others)
    statement = f"INSERT OR IGNORE INTO {kind}s ({columns}) VALUES ({values})"
    if not db.run(statement, body, key, *others.values()).rowcount:
        raise AlreadyExistsError(key)


def _update(db: Database, kind: Kind, key: str, body: bytes) -> None:
    db.run(f"UPDATE {kind}s SET body = CAST(? AS TEXT) WHERE seq = ?", body, db.get(kind, key))


def _index_metadata(db: Database, session: SessionId, pairs: Mapping[str, str]) -> None:
    seq = db.get("session", session)
    db.run("DELETE FROM metadata WHERE session = ?", seq)
    db.run_each(
        "INSERT INTO metadata (session, key, value) VALUES (?, ?, ?)",
        [(seq, key, value) for key, value in pairs.items()],
    )


def _page(
    db: Database, kind: Kind, columns: str, after: str | None, *filters: tuple[str, ...]
) -> AbstractContextManager[Cursor]:
    """The rows made after `after`. A filter is a condition, followed by its arguments."""
    start = 0 if after is None else db.get(kind, after)
    conditions = " AND ".join(["seq > ?", *(condition for condition, *_ in filters)])
    arguments = [argument for _, *arguments in filters for argument in arguments]
    query = f"SELECT {columns} FROM {kind}s WHERE {conditions} ORDER BY seq"
    return db.scan(query, start, *arguments)
