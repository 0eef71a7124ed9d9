"""A journal whose large images and files are kept beside it, unknown to those who use it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Protocol, cast

from msgspec.structs import replace

from runably_models import (
    Answer,
    AnsweredWait,
    AsideAsked,
    Attachment,
    CallAnswered,
    CallSettled,
    ConfigurationError,
    ConversationId,
    Entry,
    FilePart,
    HistoryReplaced,
    ImagePart,
    LeaseLostError,
    Message,
    MessageAdded,
    NotFoundError,
    PartAdded,
    Request,
    Segment,
    SetupChanged,
    TextPart,
    ToolPart,
    ToolSuccess,
)
from runably_storage import AttachmentStore, Lease, MessageReader, MessageWriter, Write

_HOLDERS: dict[type, tuple[str, ...]] = {
    Answer: ("result",),
    AnsweredWait: ("answer",),
    AsideAsked: ("question",),
    CallAnswered: ("answer",),
    CallSettled: ("result",),
    HistoryReplaced: ("messages", "in_doubt", "request"),
    Message: ("parts",),
    MessageAdded: ("message",),
    PartAdded: ("part",),
    Request: ("deferred",),
    ToolPart: ("result", "answered", "inner"),
    ToolSuccess: ("attachments",),
}
"""Every field through which an entry can reach an image or a file."""
_SEVERAL: Any = (tuple, list)


class JournalStore(MessageWriter, MessageReader, AttachmentStore, Protocol):
    pass


class Journals:
    """Reads and writes journals, with images and files of `threshold` bytes or more set aside.

    The bytes are stored before the entry that names them, so a crash leaves no dangling name.
    """

    def __init__(
        self, store: JournalStore, attachments: AttachmentStore, threshold: int = 64 * 1024
    ) -> None:
        self._store = store
        self._attachments = attachments
        self._threshold = threshold

    async def write(self, write: Write) -> None:
        entries = await self._set_aside(write.lease, write.entries)
        await self._store.append(
            write.lease, entries, status=write.status, waits=write.waits, due_at=write.due_at
        )

    async def write_together(self, writes: Sequence[Write]) -> None:
        await self._store.append_all(
            [replace(w, entries=await self._set_aside(w.lease, w.entries)) for w in writes]
        )

    async def read_entries(
        self, conversation: ConversationId, after: int = 0, limit: int | None = None
    ) -> Sequence[Entry]:
        entries = await self._store.read_entries(conversation, after, limit)
        digests = {part.digest for part in _attachments_in(entries) if part.digest}
        if not digests:
            return entries
        found = {digest: await self._find(conversation, digest) for digest in digests}

        def restored(part: Attachment) -> Segment:
            data = found[part.digest] if part.digest else part.data
            return _note_on_lost(part) if data is None else replace(part, data=data, digest=None)

        return [_swapped(entry, restored) for entry in entries]

    async def read_whole(self, conversation: ConversationId) -> list[Entry]:
        """With the system texts and tool definitions too, which no run needs to read back."""
        entries, seen = [*await self.read_entries(conversation)], set[str]()
        for at, entry in enumerate(entries):
            if isinstance(entry, SetupChanged):
                texts = dict(entry.texts)
                for digest in {*entry.digests} - seen - texts.keys():
                    with suppress(NotFoundError):
                        data = await self._store.get_attachment(conversation, digest)
                        texts[digest] = data.decode()
                seen |= texts.keys()
                entries[at] = replace(entry, texts=texts)
        return entries

    async def _without_texts(self, conversation: ConversationId, entry: SetupChanged) -> Entry:
        """They go to the backend itself, which keeps one copy for all conversations."""
        try:
            for text in entry.texts.values():
                await self._store.put_attachment(conversation, text.encode())
        except NotFoundError as error:
            raise LeaseLostError(conversation) from error
        except ConfigurationError:
            return entry
        return replace(entry, texts={})

    async def _set_aside(self, lease: Lease, values: Sequence[Entry]) -> Sequence[Entry]:
        if SetupChanged in map(type, values):
            values = [
                await self._without_texts(lease.conversation, each)
                if type(each) is SetupChanged
                else each
                for each in values
            ]
        if not (attached := _attachments_in(values)):
            return values
        # A digest from outside is replaced too, or it would open bytes that its sender never had.
        if not (moving := [p for p in attached if p.digest or len(p.data) >= self._threshold]):
            return values
        await self._store.append(lease, ())  # An owner that was fenced off leaves no bytes behind.
        stored = {id(part): await self._put(lease.conversation, part) for part in moving}
        return [_swapped(value, lambda part: stored.get(id(part), part)) for value in values]

    async def _put(self, conversation: ConversationId, part: Attachment) -> Attachment:
        try:
            digest = await self._attachments.put_attachment(conversation, part.data)
        except NotFoundError as error:
            raise LeaseLostError(conversation) from error
        except ConfigurationError:  # `NoAttachments`: the journal is the only place there is.
            return replace(part, digest=None)
        return replace(part, data=b"", digest=digest)

    async def _find(self, conversation: ConversationId, digest: str) -> bytes | None:
        """Any other failure is raised: it may pass, and a fork would keep the note for good."""
        try:
            return await self._attachments.get_attachment(conversation, digest)
        except NotFoundError:
            return None


def _attachments_in(values: Iterable[object]) -> list[Attachment]:
    found: list[Attachment] = []
    pending: list[Any] = [*values]
    for value in pending:
        if (kind := value.__class__) in _HOLDERS:
            for field in _HOLDERS[kind]:
                if held := getattr(value, field):
                    pending += held if isinstance(held, _SEVERAL) else (held,)
        elif kind is ImagePart or kind is FilePart:
            found.append(value)
    return found


def _swapped(value: Any, swap: Callable[[Attachment], Segment]) -> Any:
    match value:
        case ImagePart() | FilePart():
            return swap(value)
        case tuple() | list():
            return tuple(_swapped(item, swap) for item in cast("Sequence[object]", value))
        case ToolSuccess():  # It has no room for a text part, so a note joins its text.
            segments = [swap(part) for part in value.attachments]
            notes = [segment.text for segment in segments if isinstance(segment, TextPart)]
            kept = tuple(segment for segment in segments if not isinstance(segment, TextPart))
            return replace(value, text="\n".join([value.text, *notes]), attachments=kept)
        case _:
            fields = _HOLDERS.get(value.__class__, ())
            changes = {field: _swapped(getattr(value, field), swap) for field in fields}
            return replace(value, **changes) if changes else value


def _note_on_lost(part: Attachment) -> TextPart:
    what = f"The file {part.name!r}" if isinstance(part, FilePart) else "An image"
    return TextPart(
        f"[{what} ({part.media_type}) was attached here, but the store no longer has it. "
        "If you need it, get it again or ask for it.]"
    )
