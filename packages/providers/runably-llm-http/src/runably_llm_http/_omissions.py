"""Leaves out of a request what its model cannot take, so that no one part breaks a conversation.

The catalog says what a model cannot take. Where it is silent or wrong, the provider's refusal does.
Stored history is never changed: another model sees all of it.
"""

from collections.abc import Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from runably_llm import Ability, Endpoint, LlmRequest, Quirk
from runably_llm_http._attachments import ability_for, left_out, refused_note
from runably_llm_http._concessions import NONE, Concessions
from runably_models import (
    Attachment,
    FilePart,
    ImagePart,
    Message,
    MessageId,
    Part,
    ReasoningPart,
    TextPart,
    ToolPart,
    ToolSuccess,
)

_MEDIA = frozenset({Ability.IMAGES, Ability.PDFS})


class Omissions:
    """One conversation's view of its history, for one model. Each message is filtered once."""

    def __init__(self, lacks: frozenset[Ability]) -> None:
        self._lacks = lacks
        self._concessions = NONE
        self._seen: list[Message] = []
        self._view: list[Message] = []

    @classmethod
    def of(cls, request: LlmRequest, endpoint: Endpoint) -> "Omissions":
        """Those of this conversation and model, whichever client or token it is reached with."""
        lacks = _lacks(endpoint)
        key = (cls, endpoint.provider, endpoint.model, endpoint.base_url, lacks)
        return request.cache.writer(key, lambda: cls(lacks))

    def filtered(self, request: LlmRequest, concessions: Concessions) -> LlmRequest:
        if concessions.media:
            media = frozenset(
                place for place in concessions.media if place[0] not in request.prompts
            )
            concessions = replace(concessions, media=media)
        if not (self._lacks or concessions.media or concessions.reasoning):
            return request
        messages = list(request.messages)
        if concessions != self._concessions or messages[: len(self._seen)] != self._seen:
            self._concessions, self._seen, self._view = concessions, [], []
        new = [*map(self._message, messages[len(self._seen) :])]  # It may raise.
        self._seen, self._view = messages, self._view + new
        return replace(request, messages=self._view)

    def _message(self, message: Message) -> Message:
        parts = message.parts
        if message.id in self._concessions.reasoning:
            parts = tuple(part for part in parts if not is_signed(part))
        refused = ((message.id, place) in self._concessions.media for place in count())
        parts = tuple(self._part(part, refused) for part in parts)
        return message if parts == message.parts else replace(message, parts=parts)

    def _part(self, part: Part, refused: Iterator[bool]) -> Part:
        match part:
            case ImagePart() | FilePart():
                return self._note(part, next(refused)) or part
            case ToolPart(result=ToolSuccess(text, attachments=attachments) as result):
                notes = [self._note(each, next(refused)) for each in attachments]
                text = "\n\n".join(filter(None, (text, *(note.text for note in notes if note))))
                kept = (each for each, note in zip(attachments, notes, strict=True) if not note)
                return replace(part, result=replace(result, text=text, attachments=tuple(kept)))
            case _:
                return part

    def _note(self, attachment: Attachment, refused: bool) -> TextPart | None:
        need = ability_for(attachment)
        if need in self._lacks:
            kind = "PDFs" if need is Ability.PDFS else "images"
            return left_out(attachment, f"this model takes no {kind}")
        return refused_note(attachment) if refused else None


def media_in(message: Message) -> list[tuple[MessageId, int]]:
    """The places of its images and PDFs, as `Concessions.media` names them."""
    attachments = (each for part in message.parts for each in _attachments(part))
    return [(message.id, place) for place, each in enumerate(attachments) if ability_for(each)]


def _lacks(endpoint: Endpoint) -> frozenset[Ability]:
    abilities = endpoint.info.abilities if endpoint.info else None
    if abilities is None:
        return frozenset({Ability.IMAGES} if Quirk.NO_IMAGES in endpoint.provider.quirks else ())
    # Such a provider shows a PDF's pages to any model that sees, though the catalog may not say so.
    if Ability.IMAGES in abilities and Quirk.PDFS in endpoint.provider.quirks:
        return frozenset()
    return _MEDIA - abilities


def _attachments(part: Part) -> Sequence[Attachment]:
    if isinstance(part, ToolPart) and isinstance(part.result, ToolSuccess):
        return part.result.attachments
    return [part] if isinstance(part, ImagePart | FilePart) else []


def is_signed(part: Part) -> bool:
    return isinstance(part, ReasoningPart) and part.opaque is not None
