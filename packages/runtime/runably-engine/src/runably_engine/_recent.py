"""The transcripts of a store's recent conversations, so that a message need not load its history.

One that is taken is checked against the journal before it is trusted, so the cache is right
whatever another process has written or deleted.
"""

import threading
from typing import NamedTuple
from weakref import finalize

from runably_llm import EncodingCache
from runably_models import ConversationId, Entry, FilePart, ImagePart, Message, ToolPart, Transcript

_MOST_CONVERSATIONS = 256
_MOST_BYTES = 64 * 2**20
_BYTES_OF_A_PART = 400


class Kept(NamedTuple):
    transcript: Transcript
    length: int
    request_at: int
    """Where the transcript's last `Request` is in the journal. Its run id is like no other."""
    last: Entry
    encodings: EncodingCache
    weighed: int = 0
    """How many of the messages `size` is for."""
    size: int = 0


class Recent:
    """A transcript has one user at a time: whoever takes it out."""

    def __init__(self) -> None:
        self._kept: dict[ConversationId, Kept] = {}
        self._size = 0
        self._lock = threading.Lock()

    @staticmethod
    def of(store: object) -> "Recent":
        """The same for every runtime on a store, since a server has an `Agent` for each request."""
        if not (recent := _by_store.get(id(store))):
            recent = _by_store[id(store)] = Recent()
            finalize(store, _by_store.pop, id(store), None)
        return recent

    def take(self, conversation: ConversationId) -> Kept | None:
        with self._lock:
            if kept := self._kept.pop(conversation, None):
                self._size -= kept.size
        return kept

    def put(self, conversation: ConversationId, kept: Kept) -> None:
        messages = kept.transcript.messages
        size = kept.size + sum(map(_size_of, messages[kept.weighed :]))
        self.take(conversation)
        with self._lock:
            self._kept[conversation] = kept._replace(weighed=len(messages), size=size)
            self._size += size
            while self._size > _MOST_BYTES or len(self._kept) > _MOST_CONVERSATIONS:
                self._size -= self._kept.pop(next(iter(self._kept))).size


_by_store: dict[int, Recent] = {}


def _size_of(message: Message) -> int:
    """Roughly, and twice over for the encoded copy."""
    size = 0
    for part in message.parts:
        if isinstance(part, ToolPart):
            files = getattr(part.result, "attachments", ())
            size += len(str(part.arguments)) + len(part.result.text if part.result else "")
            size += sum(len(file.data) for file in files)
        else:
            size += len(
                part.data if isinstance(part, ImagePart | FilePart) else getattr(part, "text", "")
            )
    return 2 * size + _BYTES_OF_A_PART * len(message.parts)
