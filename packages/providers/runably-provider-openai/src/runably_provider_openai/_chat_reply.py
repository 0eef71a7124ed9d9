"""Chat Completions chunks as stream events."""

from runably_llm import Endpoint, LlmRequest
from runably_llm_http import (
    EventDecoder,
    SplitText,
    classify,
    encode_json,
    finish_fault,
    finish_reason,
    noted,
    object_in,
    objects_in,
    sources_in,
    whole_text,
)
from runably_models import Charges, Completed, Created, FinishReason, StreamEvent, TextDelta
from runably_provider_openai._chat_bursts import joined
from runably_provider_openai._chat_calls import Calls
from runably_provider_openai._chat_chunks import Chunk, ContentPart, Delta, Tokens
from runably_provider_openai._chat_reasoning import THINKING_PARTS, Reasoning

_decode = EventDecoder(Chunk).decode
_WHOLE = (FinishReason.STOP, FinishReason.TOOL_CALLS)


class ChatReply:
    """`Completed` waits for the stream's end, since usage may follow the finish reason."""

    join = staticmethod(joined)

    def __init__(self, endpoint: Endpoint, request: LlmRequest) -> None:
        self._created = False
        self._text = SplitText()
        self._reasoning = Reasoning(endpoint)
        self._calls = Calls(request.tools)
        self._output_limit = request.settings.max_output_tokens
        self._spoke = False
        self._refusal: list[str] = []
        self._finish = ""
        self._tokens: Tokens | None = None
        self._tier: str | None = None

    def feed(self, data: bytes) -> list[StreamEvent]:
        chunk = _decode(data)
        if chunk.error or (chunk.message and chunk.choices is None):
            raise classify(data)
        events: list[StreamEvent] = []
        if not self._created and (chunk.id or chunk.choices):  # Azure's filter reports first.
            self._created = True
            events.append(Created(whole_text(str(chunk.id or ""))))
        if groq := chunk.x_groq:
            _raise_any(groq.error)
            self._tokens = groq.usage or self._tokens
        self._tokens, self._tier = chunk.usage or self._tokens, chunk.service_tier or self._tier
        for choice in chunk.choices or ():
            if choice.index:  # An alternative to the reply.
                continue
            if choice.delta:
                self._read(choice.delta, events)
            if choice.finish_reason or choice.error:
                _raise_any(choice.error)
                # A closing "stop" must not hide an earlier "length".
                if not self._finish or finish_reason(self._finish) in _WHOLE:
                    self._finish = choice.finish_reason or ""
        return events

    def done(self) -> list[StreamEvent]:
        """Some servers never give a finish reason, so `[DONE]` after a whole reply is one."""
        answered = self._spoke or self._refusal or self._calls.started.count
        if not self._finish and answered and self._calls.look_whole:
            written, limit = (
                self._tokens.usage().output_tokens if self._tokens else 0,
                self._output_limit,
            )
            self._finish = "length" if limit and written >= limit else "stop"
        return self.end()

    def end(self) -> list[StreamEvent]:
        if not self._finish:
            return []
        events: list[StreamEvent] = [self._reasoning.close()] if self._reasoning.data else []
        self._calls.end(events, cut=finish_reason(self._finish) not in _WHOLE)
        events += map(self._reasoning.kept, self._calls.signatures)
        detail = "".join(self._refusal)
        finish = finish_reason(
            self._finish, called=self._calls.started.count > 0, refused=bool(detail)
        )
        if finish is FinishReason.OTHER and not detail:
            detail = f"The provider's finish reason was {self._finish!r}."
        usage = self._tokens.usage() if self._tokens else None
        charges = noted(Charges(total=self._tokens and self._tokens.charged()), self._tier)
        fault = finish_fault(self._finish)
        return [*events, Completed(finish, usage, whole_text(detail), charges=charges, fault=fault)]

    def _read(self, delta: Delta, events: list[StreamEvent]) -> None:
        reasoning = self._reasoning
        # A provider that fills several of these repeats the same text in each.
        if delta.reasoning_content:
            reasoning.add_text("reasoning_content", delta.reasoning_content, events)
        elif delta.reasoning:
            reasoning.add_text("reasoning", delta.reasoning, events)
        elif delta.reasoning_text:
            reasoning.add_text("reasoning_text", delta.reasoning_text, events)
        if delta.reasoning_details:
            reasoning.add_details(delta.reasoning_details)
        if delta.reasoning_opaque:
            reasoning.data["reasoning_opaque"] = delta.reasoning_opaque
        if content := delta.content:
            if isinstance(content, str):
                self._say(content, events)
            else:
                self._read_parts(content, events)
        if delta.annotations:
            cited = (object_in(each.get("url_citation")) for each in objects_in(delta.annotations))
            events += sources_in(cited)
        if delta.refusal:
            self._refusal.append(delta.refusal)
        if delta.tool_calls:
            if reasoning.data:
                events.append(reasoning.close())
            for fragment in delta.tool_calls:
                self._calls.feed(fragment, events)

    def _read_parts(self, parts: list[ContentPart], events: list[StreamEvent]) -> None:
        for part in parts:
            if part.type == "thinking" and part.signature:
                self._reasoning.data["signature"] = part.signature
            if thinking := part.thinking:
                if not isinstance(thinking, str):
                    thinking = "".join(inner.text or "" for inner in thinking)
                self._reasoning.add_text(THINKING_PARTS, thinking, events)
            elif part.type == "text" and part.text:
                self._say(part.text, events)

    def _say(self, piece: str, events: list[StreamEvent]) -> None:
        if self._reasoning.data:
            events.append(self._reasoning.close())
        if text := self._text.feed(piece):
            self._spoke = True
            events.append(TextDelta(text))


def _raise_any(error: object) -> None:
    if error:
        raise classify(encode_json({"error": error}))
