"""The conversation as the model sees it."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from runably_llm import EncodingCache
from runably_loop._on_demand import as_made
from runably_models import (
    Entry,
    ErrorPart,
    FinishReason,
    Message,
    MessageId,
    Part,
    ProviderCall,
    ProviderResult,
    ReasoningPart,
    Role,
    Source,
    TextPart,
    ToolPart,
    Transcript,
)

_ONLY_THOUGHTS = frozenset({ReasoningPart})


class History:
    """Follows the transcript, less what no provider accepts. Read it only between turns."""

    def __init__(
        self, transcript: Transcript, record: Callable[[Entry], None], cache: EncodingCache
    ) -> None:
        self.rewrites = self._seen = 0
        self._transcript = transcript
        self._record = record
        self._cache = cache
        self._prompts: list[MessageId] = []
        stored = transcript.messages
        before = reversed(range(min(transcript.task_start + 1, len(stored))))
        self._searched = next((at for at in before if _is_prompt(stored[at])), 0)
        self.reload()

    @property
    def messages(self) -> Sequence[Message]:
        stored = self._transcript.messages
        if self._view is None:
            view, replaced = self._transcript.view
            whole = self._cache.encode(History, (*view, *stored[replaced:]), _sendable)
            self._view = [*filter(None, whole)]
        else:
            self._view += filter(None, map(_sendable, stored[self._seen :]))
        self._seen = len(stored)
        return self._view

    @property
    def prompts(self) -> frozenset[MessageId]:
        """What the model must see whole: the newest prompt, and any that came with it."""
        stored, start = self._transcript.messages, self._transcript.task_start
        for at in range(self._searched, len(stored)):
            if stored[at].is_answer:
                self._prompts.clear()
            elif _is_prompt(stored[at]):
                if at <= start or stored[at - 1].role is Role.ASSISTANT:
                    self._prompts.clear()
                self._prompts.append(stored[at].id)
        self._searched = len(stored)
        return frozenset(self._prompts)

    def replace(self, messages: Iterable[Message]) -> None:
        """Show the model these in place of the history so far, in this run and all later ones.

        The store keeps the original, but later runs no longer load it.
        """
        self._record(self._transcript.replacement(filter(None, map(_sendable, messages))))
        self.reload()
        self.rewrites += 1

    def reload(self) -> None:
        """Read the transcript afresh."""
        self._view: list[Message] | None = None


def _is_prompt(message: Message) -> bool:
    return message.role is Role.USER and not message.synthetic


def _sendable(message: Message) -> Message | None:
    parts = tuple(filter(None, map(_sendable_part, message.parts)))
    # A paused reply may hold nothing but the provider's own work, which it needs back.
    paused = bool(parts) and message.finish is FinishReason.PAUSE
    if not paused and {*map(type, parts)} <= _ONLY_THOUGHTS:
        return None
    return message if parts == message.parts else replace(message, parts=parts)


def _sendable_part(part: Part) -> Part | None:
    if isinstance(part, ToolPart):
        part = replace(part, inner=()) if part.inner else part
        return as_made(part) if part.wrapped else part
    if isinstance(part, TextPart):
        return part if part.text.strip() else None
    return None if isinstance(part, ErrorPart | ProviderCall | ProviderResult | Source) else part
