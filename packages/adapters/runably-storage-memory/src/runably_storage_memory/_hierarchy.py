"""Workspaces, their sessions, and the sessions' conversations."""

from collections.abc import Mapping, Sequence
from itertools import islice

from runably_models import (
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
    check_count,
    check_parent,
    check_text,
    parent_of,
)
from runably_storage_memory._state import ConversationRow, SessionRow, State, WorkspaceRow


class Hierarchy(State):
    async def create_workspace(self, workspace: Workspace) -> None:
        row = WorkspaceRow(WORKSPACE_CODEC.encode(workspace))
        with self._lock:
            self._workspaces.add(workspace.id, row)

    async def get_workspace(self, workspace: WorkspaceId) -> Workspace:
        with self._lock:
            return WORKSPACE_CODEC.decode(self._workspaces.get(workspace).body)

    async def list_workspaces(
        self, *, after: WorkspaceId | None = None, limit: int | None = None
    ) -> Sequence[Workspace]:
        check_count("limit", limit)
        with self._lock:
            rows = self._workspaces.after(after, self._workspaces.rows)
            return [WORKSPACE_CODEC.decode(row.body) for row in islice(rows, limit)]

    async def update_workspace(self, workspace: Workspace) -> None:
        body = WORKSPACE_CODEC.encode(workspace)
        with self._lock:
            self._workspaces.get(workspace.id).body = body

    async def delete_workspace(self, workspace: WorkspaceId) -> None:
        with self._lock:
            if row := self._workspaces.find(workspace):
                for session in row.sessions:
                    self._drop_session(session)
                del self._workspaces.rows[workspace]

    async def create_session(self, session: Session) -> None:
        row = SessionRow(SESSION_CODEC.encode(session), session.workspace)
        with self._lock:
            parent = None if row.workspace is None else self._workspaces.get(row.workspace)
            self._sessions.add(session.id, row, parent.sessions if parent else None)

    async def get_session(self, session: SessionId) -> Session:
        with self._lock:
            return SESSION_CODEC.decode(self._sessions.get(session).body)

    async def list_sessions(
        self,
        *,
        workspace: WorkspaceId | None = None,
        metadata: Mapping[str, str] | None = None,
        after: SessionId | None = None,
        limit: int | None = None,
    ) -> Sequence[Session]:
        pairs = dict(metadata or {})
        check_text(workspace, *pairs, *pairs.values())
        check_count("limit", limit)
        with self._lock:
            rows = self._sessions.rows
            if workspace is not None:
                parent = self._workspaces.find(workspace)
                rows = parent.sessions if parent else {}
            sessions = (SESSION_CODEC.decode(row.body) for row in self._sessions.after(after, rows))
            return list(islice((s for s in sessions if pairs.items() <= s.metadata.items()), limit))

    async def update_session(self, session: Session) -> None:
        body = SESSION_CODEC.encode(session)
        with self._lock:
            row = self._sessions.get(session.id)
            check_parent("workspace", row.workspace, session.workspace)
            row.body = body

    async def delete_session(self, session: SessionId) -> None:
        with self._lock:
            if row := self._sessions.find(session):
                if row.workspace is not None:
                    del self._workspaces.get(row.workspace).sessions[session]
                self._drop_session(session)

    async def create_conversation(self, conversation: Conversation) -> None:
        body = CONVERSATION_CODEC.encode(conversation)
        row = ConversationRow(
            body, conversation.session, parent_of(conversation), conversation.created_at
        )
        with self._lock:
            parent = self._sessions.get(conversation.session)
            row.usage = parent.usage
            self._conversations.add(conversation.id, row, parent.conversations)

    async def get_conversation(self, conversation: ConversationId) -> Conversation:
        with self._lock:
            return CONVERSATION_CODEC.decode(self._conversations.get(conversation).body)

    async def get_status(self, conversation: ConversationId) -> ConversationStatus:
        with self._lock:
            return self._conversations.get(conversation).status_at(self._clock.now())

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
        check_text(parent)
        with self._lock:
            rows = self._in_sessions(session)
            now = self._clock.now()
            later = self._conversations.after(after, rows)
            matches = (
                row
                for row in later
                if parent in (None, row.parent) and status in (None, row.status_at(now))
            )
            return [CONVERSATION_CODEC.decode(row.body) for row in islice(matches, limit)]

    async def list_due(self, now: float, limit: int | None = None) -> Sequence[Conversation]:
        check_count("limit", limit)
        with self._lock:
            due = sorted(
                (row.due_at, row.rank, row.body)
                for row in self._conversations.rows.values()
                if row.due_at is not None
                and row.due_at <= now
                and row.parent is None
                and row.status_at(self._clock.now()) is not ConversationStatus.RUNNING
            )
        return [CONVERSATION_CODEC.decode(body) for *_, body in due[:limit]]

    async def update_conversation(self, conversation: Conversation) -> None:
        body = CONVERSATION_CODEC.encode(conversation)
        with self._lock:
            row = self._conversations.get(conversation.id)
            check_parent("session", row.session, conversation.session)
            row.body, row.parent = body, parent_of(conversation)

    async def delete_conversation(self, conversation: ConversationId) -> None:
        with self._lock:
            if row := self._conversations.find(conversation):
                del self._sessions.get(row.session).conversations[conversation]
                self._drop_conversation(conversation)

    def _drop_session(self, session: SessionId) -> None:
        for conversation in self._sessions.rows.pop(session).conversations:
            self._drop_conversation(conversation)

    def _drop_conversation(self, conversation: ConversationId) -> None:
        del self._conversations.rows[conversation]
        self._watchers.wake(conversation)
