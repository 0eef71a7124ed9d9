"""The port through which Runably keeps its state."""

from runably_storage._attachments import NoAttachments
from runably_storage._roles import (
    AttachmentStore,
    ChangeFeed,
    ConversationStore,
    InputQueue,
    LeaseStore,
    MessageReader,
    MessageWriter,
    RecordStore,
    SessionStore,
    Storage,
    WaitStore,
    WorkspaceStore,
)
from runably_storage._values import Lease, QueuedInput, Record

__all__ = [
    "AttachmentStore",
    "ChangeFeed",
    "ConversationStore",
    "InputQueue",
    "Lease",
    "LeaseStore",
    "MessageReader",
    "MessageWriter",
    "NoAttachments",
    "QueuedInput",
    "Record",
    "RecordStore",
    "SessionStore",
    "Storage",
    "WaitStore",
    "WorkspaceStore",
]
