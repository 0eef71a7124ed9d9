"""The roles of a store. A host hands over one backend, and each consumer sees only its role.

In every role:

- A method is one atomic step, durable when it returns. One whose caller is cancelled happens
  wholly or not at all, and never after a call that was made later.
- What is stored is a copy, and so is what is returned. JSON keys keep their order.
- Any Unicode text is kept exactly, NUL included. A lone surrogate, a value that does not match its
  type and a negative count are an `InvalidInputError`.
- A backend's own failures are raised as `StorageError`, with a message. `NotFoundError` takes a
  noun and an id. The conflicts, such as `BusyError`, take only the id or key, and word the rest.
- Lists are in order of creation. `after` is the last id of the page before, and a `NotFoundError`
  if that is gone. It need not match the filters.
- Reading or updating something that does not exist, or creating something under it, is a
  `NotFoundError`. Each `list_*` of its children is empty, and deleting it does nothing.
"""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Protocol

from runably_models import (
    Conversation,
    ConversationId,
    ConversationStatus,
    Entry,
    MessageId,
    Session,
    SessionId,
    Wait,
    Workspace,
    WorkspaceId,
)
from runably_storage._values import (
    ConversationSummary,
    Lease,
    Passage,
    QueuedInput,
    Record,
    UsageTotal,
    Write,
)


class MessageWriter(Protocol):
    """Appends to the journals of conversations that the caller holds."""

    async def append(
        self,
        lease: Lease,
        entries: Sequence[Entry],
        *,
        status: ConversationStatus | None = None,
        waits: Sequence[Wait] | None = None,
        due_at: float | None = None,
    ) -> None:
        """Add to the journal, and replace the status and the open waits where they are given.

        Raises `LeaseLostError` if the lease was released or taken over, or the conversation is
        gone. One that has merely run out still counts. `status` is never `RUNNING`. The waits
        are open in the leased conversation, whichever one they name.

        `due_at` is replaced whenever `status` is. It is the moment from which the conversation can
        go on with no person, as after a crash or a timer, and None if there is none.
        """
        ...

    async def append_all(self, writes: Sequence[Write]) -> None:
        """Make several appends in one step: all of them, in order, or none if a lease is lost."""
        ...


class MessageReader(Protocol):
    """Reads a conversation's journal."""

    async def read_entries(
        self, conversation: ConversationId, after: int = 0, limit: int | None = None
    ) -> Sequence[Entry]:
        """The journal, less its first `after` entries. `NotFoundError` with no conversation."""
        ...

    async def find_message(
        self, conversation: ConversationId, message: MessageId | None = None, *, back: int = 0
    ) -> int:
        """How many entries come before a message, or before the one `back` messages earlier.

        With no message it counts from the journal's end, so `back=50` gives the `after` that reads
        the last 50. It is 0 if there are not so many. Nothing older than the answer is read.
        """
        ...


class ChangeFeed(Protocol):
    """Lets a reader wait for a journal or a record to change."""

    async def wait_for_entries(self, conversation: ConversationId, after: int) -> int:
        """Wait until the journal is longer than `after`, whoever writes. Returns its length.

        Raises `NotFoundError` if there is no such conversation, or it is deleted meanwhile.
        """
        ...

    async def wait_for_record(self, namespace: str, key: str, after: int) -> int:
        """Wait until the record has a version above `after`, whoever writes. Returns it.

        Every run in progress waits on a record, so thousands of callers must be cheap.
        """
        ...


class WaitStore(Protocol):
    """Lists the waits that are open."""

    async def list_waits(
        self,
        conversation: ConversationId | None = None,
        *,
        session: SessionId | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> Sequence[Wait]:
        """The open waits of one conversation in the order given, or of each in turn.

        Their session must match every filter, as in `list_sessions`.
        """
        ...


class LeaseStore(Protocol):
    """Gives a conversation to one writer at a time. A lease need not outlast all its holders."""

    async def acquire_lease(self, conversation: ConversationId, ttl: float) -> Lease:
        """Take the conversation for `ttl` seconds of the store's clock. At 0 it has run out.

        Raises `BusyError` while another lease is live: not released, not run out, and not held by
        a process that the store knows to have died. It is not re-entrant.
        """
        ...

    async def renew_lease(self, lease: Lease, ttl: float) -> None:
        """Have the lease run out `ttl` seconds from now. Fenced as `append` is."""
        ...

    async def release_lease(self, lease: Lease) -> None:
        """Give the conversation up. A lease that is already lost changes nothing.

        If this fails, the lease may keep others out until it runs out, but never this store.
        """
        ...


class WorkspaceStore(Protocol):
    """Creates, lists and deletes workspaces."""

    async def create_workspace(self, workspace: Workspace) -> None:
        """Raises `AlreadyExistsError` if the id is taken."""
        ...

    async def get_workspace(self, workspace: WorkspaceId) -> Workspace: ...

    async def list_workspaces(
        self, *, after: WorkspaceId | None = None, limit: int | None = None
    ) -> Sequence[Workspace]: ...

    async def update_workspace(self, workspace: Workspace) -> None: ...

    async def delete_workspace(self, workspace: WorkspaceId) -> None:
        """Its sessions go with it."""
        ...


class SessionStore(Protocol):
    """Creates, lists and deletes sessions."""

    async def create_session(self, session: Session) -> None:
        """Raises `AlreadyExistsError` if the id is taken."""
        ...

    async def get_session(self, session: SessionId) -> Session: ...

    async def list_sessions(
        self,
        *,
        workspace: WorkspaceId | None = None,
        metadata: Mapping[str, str] | None = None,
        after: SessionId | None = None,
        limit: int | None = None,
    ) -> Sequence[Session]:
        """The sessions that match every filter and every pair of `metadata`."""
        ...

    async def update_session(self, session: Session) -> None:
        """Raises `InvalidInputError` if its workspace is not the one that it was created with."""
        ...

    async def delete_session(self, session: SessionId) -> None:
        """Its conversations go with it."""
        ...


class ConversationStore(Protocol):
    """Creates, lists and deletes conversations."""

    async def create_conversation(self, conversation: Conversation) -> None:
        """Its status starts as `IDLE`. Raises `AlreadyExistsError` if the id is taken."""
        ...

    async def get_conversation(self, conversation: ConversationId) -> Conversation: ...

    async def get_status(self, conversation: ConversationId) -> ConversationStatus:
        """`RUNNING` while a lease is live, and otherwise the status last written."""
        ...

    async def list_conversations(
        self,
        *,
        session: SessionId | None = None,
        parent: ConversationId | None = None,
        status: ConversationStatus | None = None,
        after: ConversationId | None = None,
        limit: int | None = None,
    ) -> Sequence[Conversation]:
        """The conversations that match every filter. `status` is what `get_status` gives."""
        ...

    async def list_due(self, now: float, limit: int | None = None) -> Sequence[Conversation]:
        """Those with no parent and no live lease that are due at `now`, the longest due first."""
        ...

    async def update_conversation(self, conversation: Conversation) -> None:
        """Raises `InvalidInputError` if its session is not the one that it was created with."""
        ...

    async def delete_conversation(self, conversation: ConversationId) -> None:
        """Its journal, waits, queue and attachments go with it.

        Its lease stays lost if the id is used again.
        """
        ...


class Reports(Protocol):
    """Questions that span conversations, whose answers follow from what was appended."""

    async def list_recent(
        self,
        session: SessionId | None,
        *,
        after: ConversationId | None = None,
        limit: int | None = None,
    ) -> Sequence[ConversationSummary]:
        """A session's conversations that have no parent, by `updated_at`, the latest first.

        With None, those of every session. Of two with the same time, the later created comes first.
        """
        ...

    async def sum_usage(
        self,
        *,
        session: SessionId | None = None,
        metadata: Mapping[str, str] | None = None,
        since: float = -inf,
        until: float = inf,
    ) -> UsageTotal:
        """What the sessions that match every filter used, from `since` to just before `until`.

        It adds up `ReplyFinished` and `UsageAdded`, so the messages that a fork copied count once.
        What a deleted conversation used still counts, for as long as its session is there.
        """
        ...

    async def search(
        self,
        session: SessionId,
        query: str,
        *,
        conversation: ConversationId | None = None,
        limit: int | None = None,
    ) -> Sequence[Passage]:
        """The session's passages that have every word of `query`, and none if it has no word.

        Later conversations come first, and in each the later passages.
        """
        ...


class InputQueue(Protocol):
    """Holds the messages that are sent to a conversation while it is busy."""

    async def enqueue(self, item: QueuedInput) -> None:
        """Raises `AlreadyExistsError` if the id is in the conversation's queue."""
        ...

    async def list_queued(
        self,
        conversation: ConversationId,
        *,
        since: MessageId | None = None,
        limit: int | None = None,
    ) -> Sequence[QueuedInput]:
        """Oldest first. `since` is the item to begin with, and gives nothing if that has gone."""
        ...

    async def dequeue(self, conversation: ConversationId, item: MessageId) -> bool:
        """Remove an item. True for the one caller that did."""
        ...


class AttachmentStore(Protocol):
    """Keeps the bytes of a conversation's images and files, by digest."""

    async def put_attachment(self, conversation: ConversationId, data: bytes) -> str:
        """Keep bytes for as long as the conversation lasts. Returns their SHA-256, in hex.

        A backend keeps equal bytes once, and removes them with the last conversation to hold them.
        """
        ...

    async def get_attachment(self, conversation: ConversationId, digest: str) -> bytes: ...

    async def list_attachments(self, conversation: ConversationId) -> Sequence[str]:
        """The digests of a conversation's attachments, sorted."""
        ...


class RecordStore(Protocol):
    """Namespaced values, in which a feature keeps its state with no change to any backend."""

    async def get_record(self, namespace: str, key: str) -> Record | None: ...

    async def list_records(self, namespace: str, prefix: str = "") -> Sequence[Record]:
        """The records whose key starts with `prefix`, in order of their keys' code points."""
        ...

    async def put_record(self, namespace: str, key: str, value: bytes, *, expected: int) -> int:
        """Write if the version is `expected`, 0 meaning absent, or raise `StaleRecordError`.

        Returns the new version, which is greater than any that the key has had.
        """
        ...

    async def delete_record(self, namespace: str, key: str, *, expected: int) -> None:
        """Delete if the version is `expected`, 0 meaning absent, or raise `StaleRecordError`."""
        ...


class Storage(
    MessageWriter,
    MessageReader,
    ChangeFeed,
    WaitStore,
    LeaseStore,
    WorkspaceStore,
    SessionStore,
    ConversationStore,
    Reports,
    InputQueue,
    AttachmentStore,
    RecordStore,
    Protocol,
):
    """A whole backend. Making one does no I/O."""

    async def list_namespaces(self) -> Sequence[str]:
        """The namespaces that hold a record, in order of their code points."""
        ...

    async def aclose(self) -> None:
        """Let go of connections and threads. Data and leases stay, and the next use opens anew.

        A wait for entries or for a record goes on through a close.
        """
        ...
