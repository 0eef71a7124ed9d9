"""How big things are, in rough tokens: a guess with no tokeniser, which `Gauge` calibrates."""

from collections.abc import Iterable, Iterator

import msgspec

from runably_loop import NextTurn
from runably_models import (
    Attachment,
    FilePart,
    ImagePart,
    Message,
    ReasoningPart,
    TextPart,
    ToolPart,
    ToolResult,
    ToolSuccess,
)

CHARACTERS_PER_TOKEN = 4
_PER_MESSAGE = 4
_PER_CALL = 16
# Bytes say little of what an image or a PDF costs. Too low a guess is mended by reported usage
# or an overflow, but too high a one would throw away what fits.
_PER_BINARY = 1600


def of_text(text: str) -> int:
    length = len(text) if text.isascii() else (len(text) + len(text.encode())) // 2
    return -(-length // CHARACTERS_PER_TOKEN)


def of_attachment(attachment: Attachment) -> int:
    text = text_in(attachment)
    return _PER_BINARY if text is None else of_text(text)


def of_message(message: Message) -> int:
    return _PER_MESSAGE + sum(of_pieces(message))


def of_messages(messages: Iterable[Message]) -> int:
    return sum(map(of_message, messages))


def of_pieces(message: Message) -> Iterator[int]:
    """Each text, attachment and argument, which can be cut on its own, and each call's frame."""
    for part in message.parts:
        if isinstance(part, TextPart | ReasoningPart):
            yield of_text(part.text)
        elif isinstance(part, ImagePart | FilePart):
            yield of_attachment(part)
        elif isinstance(part, ToolPart) and part.result:
            yield _PER_CALL
            yield from (of_text(as_text(value)) for value in part.arguments.values())
            yield of_text(part.result.text)
            yield from map(of_attachment, attachments_of(part.result))


def of_preamble(turn: NextTurn) -> int:
    """What every request of a run holds beside the history."""
    return of_text(turn.spec.system.text) + of_text(as_text(turn.tools))


def as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def text_in(attachment: Attachment) -> str | None:
    """None unless providers send the attachment as text."""
    data = attachment.data
    binary = isinstance(attachment, ImagePart) or b"\0" in data or b"%PDF-" in data[:32]
    return None if binary else data.decode(errors="replace")


def attachments_of(result: ToolResult) -> tuple[Attachment, ...]:
    return result.attachments if isinstance(result, ToolSuccess) else ()
