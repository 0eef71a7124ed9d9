"""Any store, read through the port as the rows that would hold it here."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from math import inf
from typing import TypeAlias, TypeVar, cast

from msgspec import Struct, structs

from runably_models import (
    BusyError,
    Conversation,
    ConversationId,
    ConversationStatus,
    Entry,
    FilePart,
    ImagePart,
    NotFoundError,
    Session,
    Workspace,
)
from runably_storage import (
    ENTRY_CODEC,
    QUEUED_INPUT_CODEC,
    WAIT_CODEC,
    WORKSPACE_CODEC,
    AttachmentStore,
    JournalIndex,
    Storage,
)
from runably_storage_postgres._blobs import record_columns
from runably_storage_postgres._columns import index_rows, utf8
from runably_storage_postgres._hierarchy import conversation_columns, session_columns

T = TypeVar("T", Workspace, Session, Conversation)

_PAGE = 200
_CONVERSATION = "(SELECT seq FROM conversations WHERE id = $1)"


class Table(Enum):
    """Parents come before their children. Each value says how a row is inserted."""

    WORKSPACES = "INSERT INTO workspaces (id, body) VALUES ($1, $2)"
    SESSIONS = (
        "INSERT INTO sessions (id, workspace, pairs, body)"
        " VALUES ($1, (SELECT seq FROM workspaces WHERE id = $2), $3, $4)"
    )
    CONVERSATIONS = (
        "INSERT INTO conversations"
        " (id, session, parent, body, status, length, updated_at, due_at)"
        " VALUES ($1, (SELECT seq FROM sessions WHERE id = $2), $3, $4, $5, $6, $7, $8)"
    )
    ENTRIES = f"INSERT INTO entries VALUES ({_CONVERSATION}, $2, $3)"
    MESSAGES = f"INSERT INTO messages VALUES ({_CONVERSATION}, $2, $3)"
    USAGE = (
        "INSERT INTO usage"
        " VALUES ((SELECT session FROM conversations WHERE id = $1), $2, $3, $4, $5, $6, $7, $8)"
    )
    WAITS = f"INSERT INTO waits VALUES ({_CONVERSATION}, $2, $3, $4)"
    QUEUE = f"INSERT INTO queue (conversation, id, body) VALUES ({_CONVERSATION}, $2, $3)"
    ATTACHMENTS = "SELECT put_attachment($1, $2, $3)"
    RECORDS = "INSERT INTO records VALUES ($1, $2, $3, $4, $5)"


Row: TypeAlias = tuple[Table, tuple[object, ...]]


async def rows_of(source: Storage, attachments: AttachmentStore | None) -> AsyncIterator[Row]:
    """Holds one journal, attachment or namespace at a time. A lost attachment's data is None."""
    async for workspace in _each(source.list_workspaces):
        yield Table.WORKSPACES, (utf8(workspace.id), WORKSPACE_CODEC.encode(workspace))
    async for session in _each(source.list_sessions):
        yield Table.SESSIONS, (utf8(session.id), *session_columns(session))
    homes = [source] if attachments is None else [source, attachments]
    due = await _due_times(source)
    async for conversation in _each(source.list_conversations):
        entries = await source.read_entries(conversation.id)
        async for row in _conversation(source, conversation, entries, due.get(conversation.id)):
            yield row
        async for row in _attachments(conversation.id, homes, _digests_in(entries)):
            yield row
    for namespace in await source.list_namespaces():
        for record in await source.list_records(namespace):
            columns = record_columns(namespace, record.key)
            yield Table.RECORDS, (*columns, record.value, record.version)


async def _due_times(source: Storage) -> dict[ConversationId, float | None]:
    sessions = {conversation.session for conversation in await source.list_due(inf)}
    recent = [summary for session in sessions for summary in await source.list_recent(session)]
    return {summary.conversation.id: summary.due_at for summary in recent}


async def _conversation(
    source: Storage, conversation: Conversation, entries: Sequence[Entry], due_at: float | None
) -> AsyncIterator[Row]:
    if (status := await source.get_status(conversation.id)) is ConversationStatus.RUNNING:
        raise BusyError(conversation.id)
    key = utf8(conversation.id)
    index = JournalIndex(entries, conversation.created_at)
    standing = status, len(entries), max(conversation.created_at, index.updated_at or -inf), due_at
    yield Table.CONVERSATIONS, (key, *conversation_columns(conversation), *standing)
    for table, rows in zip((Table.MESSAGES, Table.USAGE), index_rows(index, key), strict=True):
        for row in rows:
            yield table, row
    for position, entry in enumerate(entries, start=1):
        yield Table.ENTRIES, (key, position, ENTRY_CODEC.encode(entry))
    for position, wait in enumerate(await source.list_waits(conversation.id), start=1):
        yield Table.WAITS, (key, position, utf8(wait.id), WAIT_CODEC.encode(wait))
    for item in await source.list_queued(conversation.id):
        yield Table.QUEUE, (key, utf8(item.id), QUEUED_INPUT_CODEC.encode(item))


async def _attachments(
    conversation: ConversationId, homes: Sequence[AttachmentStore], named: Iterable[str]
) -> AsyncIterator[Row]:
    """Those that the journal names are looked for too, so that a missing home is noticed."""
    listed = [digest for home in homes for digest in await home.list_attachments(conversation)]
    for digest in sorted({*listed, *named}):
        data = None
        for home in homes:
            with suppress(NotFoundError):
                data = await home.get_attachment(conversation, digest)
        yield Table.ATTACHMENTS, (utf8(conversation), utf8(digest), data)


def _digests_in(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        match value:
            case ImagePart(digest=str(digest)) | FilePart(digest=str(digest)):
                yield digest
            case Struct():
                yield from _digests_in(structs.astuple(value))
            case tuple():
                yield from _digests_in(cast("tuple[object, ...]", value))
            case _:
                pass


async def _each(list_page: Callable[..., Awaitable[Sequence[T]]]) -> AsyncIterator[T]:
    after = None
    while page := await list_page(after=after, limit=_PAGE):
        for item in page:
            yield item
        after = page[-1].id
