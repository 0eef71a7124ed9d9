"""Messages as the summariser reads them.

Each entry is a line of JSON, so no text that a tool returned can pass for the user's.
"""

from collections.abc import Iterable, Iterator

from runably_compaction import _cuts, _sizes
from runably_compaction._plan import is_summary
from runably_models import (
    Attachment,
    FilePart,
    ImagePart,
    JsonObject,
    Message,
    TextPart,
    ToolPart,
    ToolSuccess,
)

_EXCERPT = 500
"""How much is shown of each argument, result and attached file. Prose is shown whole."""
_SUMMARY = "earlier_summary"


def transcript(messages: Iterable[Message]) -> str:
    return "".join(_line(entry) for message in messages for entry in _entries(message))


def earlier_summary(text: str) -> str:
    return _line({_SUMMARY: text})


def _line(entry: JsonObject) -> str:
    return f"{_sizes.as_text(entry)}\n"


def _entries(message: Message) -> Iterator[JsonObject]:
    author = "runtime" if message.synthetic else message.role.value
    for part in message.parts:
        if isinstance(part, TextPart):
            yield {_SUMMARY if is_summary(message) else author: part.text}
        elif isinstance(part, ImagePart | FilePart):
            yield _attachment(part)
        elif isinstance(part, ToolPart) and part.result:
            outcome = "result" if isinstance(part.result, ToolSuccess) else "failure"
            yield {
                "tool": part.name,
                "arguments": _cuts.cut_arguments(part.arguments, _EXCERPT),
                outcome: _cuts.cut_text(part.result.text, _EXCERPT),
            }
            yield from map(_attachment, _sizes.attachments_of(part.result))


def _attachment(attachment: Attachment) -> JsonObject:
    entry = {"attachment": attachment.name if isinstance(attachment, FilePart) else "an image"}
    if text := _sizes.text_in(attachment):
        entry["text"] = _cuts.cut_text(text, _EXCERPT)
    return entry
