"""Any store, read through the port as the rows that would hold it here."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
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
    Storage,
)
from runably_storage_postgres._blobs import record_columns
from runably_storage_postgres._columns import utf8
from runably_storage_postgres._hierarchy import conversation_columns, session_columns

T = TypeVar("T", Workspace, Session, Conversation)

_PAGE = 200
_CONVERSATION = "(SELECT seq FROM conversations WHERE id = $1)"


class Table(Enum):
    """Parents come before their children. Each value says how a row is inserted."""

    WORKSPACES = "workspaces (id, body) VALUES ($1, $2)"
    SESSIONS = (
        "sessions (id, workspace, pairs, body)"
        " VALUES ($1, (SELECT seq FROM workspaces WHERE id = $2), $3, $4)"
    )
    CONVERSATIONS = (
        "conversations (id, session, body, status, length)"
        " VALUES ($1, (SELECT seq FROM sessions WHERE id = $2), $3, $4, $5)"
    )
    ENTRIES = f"entries VALUES ({_CONVERSATION}, $2, $3)"
    WAITS = f"waits VALUES ({_CONVERSATION}, $2, $3, $4)"
    QUEUE = f"queue (conversation, id, body) VALUES ({_CONVERSATION}, $2, $3)"
    ATTACHMENTS = f"attachments VALUES ({_CONVERSATION}, $2, $3)"
    RECORDS = "records VALUES ($1, $2, $3, $4, $5)"


Row: TypeAlias = tuple[Table, tuple[object, ...]]


async def rows_of(source: Storage, attachments: AttachmentStore | None) -> AsyncIterator[Row]:
    """Holds one journal, attachment or namespace at a time. A lost attachment's data is None."""
    async for workspace in _each(source.list_workspaces):
        yield Table.WORKSPACES, (utf8(workspace.id), WORKSPACE_CODEC.encode(workspace))
    async for session in _each(source.list_sessions):
        yield Table.SESSIONS, (utf8(session.id), *session_columns(session))
    homes = [source] if attachments is None else [source, attachments]
    async for conversation in _each(source.list_conversations):
        entries = await source.read_entries(conversation.id)
        async for row in _conversation(source, conversation, entries):
            yield row
        async for row in _attachments(conversation.id, homes, _digests_in(entries)):
            yield row
    for namespace in await source.list_namespaces():
        for record in await source.list_records(namespace):
            columns = record_columns(namespace, record.key)
            yield Table.RECORDS, (*columns, record.value, record.version)


async def _conversation(
    source: Storage, conversation: Conversation, entries: Sequence[Entry]
) -> AsyncIterator[Row]:
    if (status := await source.get_status(conversation.id)) is ConversationStatus.RUNNING:
        raise BusyError(conversation.id)
    key = utf8(conversation.id)
    yield Table.CONVERSATIONS, (key, *conversation_columns(conversation), status, len(entries))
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
