"""The port through which Runably keeps its state."""

from runably_storage._attachments import NoAttachments, attachment_digest
from runably_storage._checks import (
    check_answers,
    check_count,
    check_parent,
    check_status,
    check_text,
)
from runably_storage._codecs import (
    CONVERSATION_CODEC,
    ENTRY_CODEC,
    QUEUED_INPUT_CODEC,
    SESSION_CODEC,
    WAIT_CODEC,
    WORKSPACE_CODEC,
    Codec,
)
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
from runably_storage._watchers import Watchers

__all__ = [
    "CONVERSATION_CODEC",
    "ENTRY_CODEC",
    "QUEUED_INPUT_CODEC",
    "SESSION_CODEC",
    "WAIT_CODEC",
    "WORKSPACE_CODEC",
    "AttachmentStore",
    "ChangeFeed",
    "Codec",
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
    "Watchers",
    "WorkspaceStore",
    "attachment_digest",
    "check_answers",
    "check_count",
    "check_parent",
    "check_status",
    "check_text",
]
