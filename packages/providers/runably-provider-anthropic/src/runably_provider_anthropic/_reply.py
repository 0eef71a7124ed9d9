"""Messages events as stream events."""

from runably_llm import LlmRequest
from runably_llm_http import (
    EventDecoder,
    ProviderError,
    classify,
    finish_fault,
    finish_reason,
    whole_text,
)
from runably_models import (
    Charges,
    Completed,
    Created,
    ErrorKind,
    FinishReason,
    StreamEvent,
    UsageDelta,
)
from runably_provider_anthropic._content import Content
from runably_provider_anthropic._events import Event, Kind, Start, Status, Tokens
from runably_provider_anthropic._model import Model, binds_signatures
from runably_provider_anthropic._settings import caches_for_an_hour

_decode = EventDecoder(Event).decode
_decode_kind = EventDecoder(Kind).decode
_NEEDED = ("content_block_start", "content_block_delta", "message_start", "message_delta")
_WHOLE = (FinishReason.STOP, FinishReason.TOOL_CALLS, FinishReason.PAUSE)


class MessagesReply:
    """`prefix` is the checksum of the request that it answers."""

    def __init__(self, model: Model, request: LlmRequest, prefix: int) -> None:
        self._content = Content(model, request.tools, prefix)
        self._for_an_hour = caches_for_an_hour(request.settings)
        self._id: str | None = None
        self._stop_reason = ""
        self._detail = ""
        self._container: str | None = None
        self._tokens: Tokens | None = None

    def feed(self, data: bytes) -> list[StreamEvent]:
        try:
            event = _decode(data)
        except ProviderError:
            if (kind := _decode_kind(data).type) in _NEEDED:
                raise
            event = Event(kind)  # A new kind of event may give an old field another shape.
        if event.type == "content_block_delta" and event.delta:
            return self._content.add(event.index, event.delta)
        if event.error or event.type == "error":
            raise classify(data)
        match event.type:
            case "content_block_start" if event.content_block:
                return self._content.start(event.index, event.content_block)
            case "content_block_stop":
                return self._content.stop(event.index)
            case "message_start" if event.message:
                return self._start(event.message)
            case "message_delta":
                self._note(event.delta or Status(), event.usage)
                return []
            case "message_stop":
                return self.end()
            case _:
                return []

    def end(self) -> list[StreamEvent]:
        if not self._stop_reason:
            return []
        finish = finish_reason(self._stop_reason, called=self._content.calls.count > 0)
        events = self._content.end(cut=finish not in _WHOLE)
        paused = finish is FinishReason.PAUSE
        if paused or self._container:
            events.append(self._content.opaque({"paused": paused, "container": self._container}))
        detail = self._detail
        if finish is FinishReason.OTHER and not detail:
            detail = f"The provider's stop reason was {self._stop_reason!r}."
        usage = self._tokens.usage() if self._tokens else None
        charges, fault = self._charges(), finish_fault(self._stop_reason)
        return [*events, Completed(finish, usage, whole_text(detail), charges=charges, fault=fault)]

    def _charges(self) -> Charges | None:
        contained = bool(self._container)
        return self._tokens and self._tokens.charges(container=contained, hour=self._for_an_hour)

    def _start(self, message: Start) -> list[StreamEvent]:
        message_id = message.id or ""
        if self._id == message_id:
            return []
        if self._id is not None:  # A proxy tried again, and the two halves do not belong together.
            raise ProviderError(ErrorKind.SERVER, "It began another reply in the middle of one.")
        self._id = message_id
        # Behind a gateway's alias, only the reply tells which model it is.
        self._content.bound |= binds_signatures(message.model or "")
        self._note(message, message.usage)
        events: list[StreamEvent] = [Created(whole_text(message_id))]
        if self._tokens:  # The prompt is paid for even if the reply breaks off.
            events.append(UsageDelta(self._tokens.usage(), self._charges()))
        for index, block in enumerate(message.content or ()):
            events += self._content.start(index, block) + self._content.stop(index)
        return events

    def _note(self, status: Status, tokens: Tokens | None) -> None:
        self._stop_reason = status.stop_reason or self._stop_reason
        if status.stop_details:
            self._detail = status.stop_details.explanation or ""
        if status.container:
            self._container = status.container.id
        if tokens:
            self._tokens = self._tokens.updated(tokens) if self._tokens else tokens
