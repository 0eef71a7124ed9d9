"""The conversation as the model sees it."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from runably_models import ErrorPart, Message, Part, ReasoningPart, TextPart, Transcript


class History:
    """Follows the transcript, less what no provider accepts. Read it only between turns."""

    def __init__(self, transcript: Transcript) -> None:
        self.rewrites = 0
        self._transcript = transcript
        self._view: list[Message] = []
        self._seen = 0

    @property
    def messages(self) -> Sequence[Message]:
        stored = self._transcript.messages
        self._view += filter(None, map(_sendable, stored[self._seen :]))
        self._seen = len(stored)
        return self._view

    def replace(self, messages: Iterable[Message]) -> None:
        """Show the model these in place of the history so far. The store keeps the original."""
        self._view = list(filter(None, map(_sendable, messages)))
        self._seen = len(self._transcript.messages)
        self.rewrites += 1


def _sendable(message: Message) -> Message | None:
    parts = tuple(filter(_is_sendable, message.parts))
    if all(isinstance(part, ReasoningPart) for part in parts):
        return None
    return message if len(parts) == len(message.parts) else replace(message, parts=parts)


def _is_sendable(part: Part) -> bool:
    if isinstance(part, TextPart):
        return bool(part.text.strip())
    return not isinstance(part, ErrorPart)
