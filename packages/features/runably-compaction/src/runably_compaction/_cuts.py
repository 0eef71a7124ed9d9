"""Makes the pieces of a message smaller. Every cut leaves a note for the model."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from runably_compaction import _sizes
from runably_models import (
    Attachment,
    FilePart,
    ImagePart,
    JsonObject,
    Message,
    Part,
    ReasoningPart,
    TextPart,
    ToolAborted,
    ToolPart,
    ToolResult,
    ToolSuccess,
)

LEAST = 64
"""No piece is cut to less, which leaves room for a note and a few words."""

_OLD_OUTPUT = "[Old output was dropped to save room. Look again if you need it; repeat no effect.]"
_OUTPUT = "[Output was cut here to fit the context window. Ask for less at once; repeat no effect.]"
_TEXT = "[Text was cut here to fit the context window. If you need it, ask for it in pieces.]"
_SLACK = 0.25
"""The share that a cut leaves free, for the turns that follow."""


def is_skill(call: ToolPart) -> bool:
    """Whether the call loaded a skill's instructions. Its other files are mere output."""
    loaded = call.name == "skill" and isinstance(call.result, ToolSuccess)
    return loaded and not call.arguments.get("file")


def without_output(message: Message) -> Message:
    """Skills stay, and so does what a person answered or gave as the reason for a denial."""

    def dropped(part: Part) -> Part:
        if not (isinstance(part, ToolPart) and part.result):
            return part
        if is_skill(part) or part.name == "ask_user" or isinstance(part.result, ToolAborted):
            return part
        return replace(part, result=_cut_result(part.result, LEAST, _OLD_OUTPUT))

    return replace(message, parts=tuple(map(dropped, message.parts)))


def shrunk(
    messages: Sequence[Message], room: float, spare: Callable[[Message], bool] = lambda _: False
) -> list[Message] | None:
    """The messages, with their largest pieces cut if they do not fit. None if they cannot."""
    if (total := _sizes.of_messages(messages)) <= room:
        return list(messages)
    pieces = [size for each in messages if not spare(each) for size in _sizes.of_pieces(each)]
    rigid = total - sum(pieces)
    wanted = (room - rigid) * (1 - _SLACK)
    caps = range(LEAST + 1, max(pieces, default=0) + 1)
    cap = LEAST + bisect_right(caps, wanted, key=lambda cap: sum(min(n, cap) for n in pieces))
    smaller = [each if spare(each) else cut_message(each, cap) for each in messages]
    return smaller if _sizes.of_messages(smaller) <= room else None


def cut_message(message: Message, cap: int) -> Message:
    parts = (_cut_part(part, cap) for part in message.parts)
    return replace(message, parts=tuple(filter(None, parts)))


def cut_text(text: str, cap: int, note: str = _TEXT) -> str:
    """Keeps the head and the tail."""
    kept, each_end = text, (cap * _sizes.CHARACTERS_PER_TOKEN - len(note) - 2) // 2
    while _sizes.of_text(kept) > cap:
        kept = f"{text[:each_end]}\n{note}\n{text[-each_end:]}"
        each_end = each_end * 3 // 4
    return kept


def cut_arguments(arguments: JsonObject, cap: int) -> JsonObject:
    texts = {name: _sizes.as_text(value) for name, value in arguments.items()}
    long = {name: text for name, text in texts.items() if _sizes.of_text(text) > cap}
    return arguments | {name: cut_text(text, cap) for name, text in long.items()}


def _cut_part(part: Part, cap: int) -> Part | None:
    if isinstance(part, TextPart):
        return TextPart(cut_text(part.text, cap))
    if isinstance(part, ImagePart | FilePart):
        return _cut_attachment(part, cap, _TEXT)
    if isinstance(part, ToolPart) and part.result:
        arguments = cut_arguments(part.arguments, cap)
        return replace(part, arguments=arguments, result=_cut_result(part.result, cap, _OUTPUT))
    # Reasoning may be signed, so it goes back whole or not at all.
    return None if isinstance(part, ReasoningPart) and _sizes.of_text(part.text) > cap else part


def _cut_result(result: ToolResult, cap: int, note: str) -> ToolResult:
    text = cut_text(result.text, cap, note)
    if not isinstance(result, ToolSuccess):
        return replace(result, text=text, data=None)
    pieces = [_cut_attachment(attachment, cap, note) for attachment in result.attachments]
    text = "\n".join([text, *(piece.text for piece in pieces if isinstance(piece, TextPart))])
    return ToolSuccess(text, None, tuple(p for p in pieces if not isinstance(p, TextPart)))


def _cut_attachment(attachment: Attachment, cap: int, note: str) -> Attachment | TextPart:
    if _sizes.of_attachment(attachment) <= cap:
        return attachment
    if text := _sizes.text_in(attachment):
        return replace(attachment, data=cut_text(text, cap, note).encode())
    label = attachment.name if isinstance(attachment, FilePart) else "an image"
    return TextPart(f"[Dropped to fit the context window: {label}. Ask for it if you need it.]")
