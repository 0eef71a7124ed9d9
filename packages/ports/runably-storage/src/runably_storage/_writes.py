"""A write as a backend needs it: checked, encoded, and sharing nothing with its caller."""

from msgspec import Struct

from runably_models import ConversationStatus, WaitId
from runably_storage._checks import check_status, check_text
from runably_storage._codecs import ENTRY_CODEC, WAIT_CODEC
from runably_storage._index import JournalIndex
from runably_storage._values import Lease, Write


class EncodedWrite(Struct, frozen=True):
    """A `Write` as the bytes to store, with what to note beside them."""

    lease: Lease
    entries: list[bytes]
    status: ConversationStatus | None
    waits: list[tuple[WaitId, bytes]] | None
    due_at: float | None
    index: JournalIndex


def encode_write(write: Write, now: float) -> EncodedWrite:
    """Check a write and encode it. `now` dates any usage that has no time of its own."""
    check_status(write.status)
    check_text(write.lease.conversation)
    entries = [ENTRY_CODEC.encode(entry) for entry in write.entries]
    waits = None if write.waits is None else [(w.id, WAIT_CODEC.encode(w)) for w in write.waits]
    index = JournalIndex(write.entries, now)
    return EncodedWrite(write.lease, entries, write.status, waits, write.due_at, index)
