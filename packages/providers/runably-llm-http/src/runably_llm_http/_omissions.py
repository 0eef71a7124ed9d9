"""Leaves out of a request what its model cannot take, so that no one part breaks a conversation.

The catalog says what a model cannot take. Where it is silent or wrong, the provider's refusal does.
Stored history is never changed: another model sees all of it.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from runably_llm import Ability, Endpoint, LlmRequest, Quirk
from runably_llm_http._attachments import ability_for, left_out
from runably_llm_http._errors import ProviderError
from runably_models import (
    Attachment,
    ErrorKind,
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
_TOO_LARGE = 413
_ABOUT_REASONING = re.compile(
    r"(?i)encrypted.content|signature|thinking\W+blocks?|type 'reasoning'|different conversation"
)
_ABOUT_OUTPUT = re.compile(r"(?i)response.?format|schema|text\.format|output.(config|format)")
_ABOUT_AMOUNT = re.compile(r"(?i)too many|payload")
# llama.cpp and Ollama refuse an image with a 500, and OpenRouter with a 404.
_MISLABELS = (ErrorKind.SERVER, ErrorKind.MODEL_NOT_FOUND)
_ABOUT_AN_IMAGE = re.compile(r"(?i)image input|image: unknown format|(load|decode|process) image")


class Omissions:
    """One run's. What was refused stays out until the run ends, which keeps the prefix stable."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._lacks = _lacks(endpoint)
        self._refused_media: frozenset[MessageId] = frozenset()
        self._refused_reasoning: frozenset[MessageId] = frozenset()
        self._refused_schema = False
        self._guesses: list[frozenset[MessageId]] | None = None
        self._seen: list[Message] = []
        self._view: list[Message] = []

    @classmethod
    def of(cls, request: LlmRequest, endpoint: Endpoint) -> "Omissions":
        """Those of this run and model, whichever client or token it is reached with."""
        key = (cls, endpoint.provider, endpoint.model, endpoint.base_url)
        return request.cache.state(key, lambda: cls(endpoint))

    def begin(self, request: LlmRequest) -> LlmRequest:
        """The request to send first in this turn."""
        self._guesses = None
        return self._filtered(request)

    def mend(self, request: LlmRequest, failure: ProviderError) -> LlmRequest | None:
        """The request without what was refused, or None if leaving things out cannot help."""
        said = failure.message
        invalid = failure.kind is ErrorKind.INVALID_REQUEST and not failure.retry
        mislabelled = failure.kind in _MISLABELS and _ABOUT_AN_IMAGE.search(said)
        # Many refuse an attachment without naming it, as Gemini does with "an invalid argument".
        may_be_media = invalid or mislabelled or failure.status == _TOO_LARGE
        mended = (
            (invalid and _ABOUT_OUTPUT.search(said) and self._drop_schema(request))
            or (
                invalid and _ABOUT_REASONING.search(said) and self._drop_reasoning(request.messages)
            )
            or (may_be_media and self._drop_media(request.messages, failure))
        )
        self._seen, self._view = [], []
        return self._filtered(request) if mended else None

    def _drop_schema(self, request: LlmRequest) -> bool:
        """The system prompt still asks for the answer's shape, and the loop checks it."""
        if self._refused_schema or request.output_schema is None:
            return False
        self._refused_schema = True
        return True

    def _drop_reasoning(self, messages: Sequence[Message]) -> bool:
        """A signature dies with, say, the account that it was made for."""
        signed = {message.id for message in messages if any(map(_is_signed, message.parts))}
        before, self._refused_reasoning = self._refused_reasoning, self._refused_reasoning | signed
        return self._refused_reasoning != before

    def _drop_media(self, messages: Sequence[Message], failure: ProviderError) -> bool:
        """Try without the newest, the others, then all: one bad image must not hide the rest."""
        if self._guesses is None:
            shown = [message.id for message in messages if self._shows_media(message)]
            suspects = [shown[-1:], shown[:-1]]
            if failure.status == _TOO_LARGE or _ABOUT_AMOUNT.search(failure.message):
                suspects.reverse()  # Or else the model would never see a new one again.
            groups = dict.fromkeys(map(frozenset, (*suspects, shown)))
            before = self._refused_media
            # If no guess helps, the attachments were not at fault, and it ends as it began.
            self._guesses = [*(before | group for group in groups if group), before]
        if self._guesses:
            self._refused_media = self._guesses.pop(0)
        return bool(self._guesses)

    def _shows_media(self, message: Message) -> bool:
        needs = {ability_for(each) for part in message.parts for each in _attachments(part)}
        return message.id not in self._refused_media and bool(needs & (_MEDIA - self._lacks))

    def _filtered(self, request: LlmRequest) -> LlmRequest:
        if self._refused_schema:
            request = replace(request, output_schema=None)
        if not (self._lacks or self._refused_media or self._refused_reasoning):
            return request
        messages = list(request.messages)
        kept = self._view if messages[: len(self._seen)] == self._seen else []
        self._seen, self._view = messages, [*kept, *map(self._message, messages[len(kept) :])]
        return replace(request, messages=self._view)

    def _message(self, message: Message) -> Message:
        parts = message.parts
        if message.id in self._refused_reasoning:
            parts = tuple(part for part in parts if not _is_signed(part))
        refused = message.id in self._refused_media
        parts = tuple(self._part(part, refused) for part in parts)
        return message if parts == message.parts else replace(message, parts=parts)

    def _part(self, part: Part, refused: bool) -> Part:
        match part:
            case ImagePart() | FilePart():
                return self._note(part, refused) or part
            case ToolPart(result=ToolSuccess(text, attachments=attachments) as result):
                notes = [self._note(each, refused) for each in attachments]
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
        return left_out(attachment, "the provider refused it") if need and refused else None


def _lacks(endpoint: Endpoint) -> frozenset[Ability]:
    abilities = endpoint.info.abilities if endpoint.info else None
    # Such a provider shows a PDF's pages to any model that sees, though the catalog may not say so.
    if abilities is None or (
        Ability.IMAGES in abilities and Quirk.PDFS in endpoint.provider.quirks
    ):
        return frozenset()
    return _MEDIA - abilities


def _attachments(part: Part) -> Sequence[Attachment]:
    if isinstance(part, ToolPart) and isinstance(part.result, ToolSuccess):
        return part.result.attachments
    return [part] if isinstance(part, ImagePart | FilePart) else []


def _is_signed(part: Part) -> bool:
    return isinstance(part, ReasoningPart) and part.opaque is not None
