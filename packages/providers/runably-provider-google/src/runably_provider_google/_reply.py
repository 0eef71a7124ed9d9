"""Gemini's chunks as stream events."""

from collections.abc import Sequence

import msgspec

from runably_llm import ReplyCalls, StreamedCall
from runably_llm_http import (
    EventDecoder,
    ProviderError,
    SplitText,
    classify,
    encode_json,
    finish_fault,
    finish_reason,
    noted,
    tool_names,
    whole_text,
)
from runably_models import (
    Charges,
    Completed,
    Created,
    ErrorKind,
    FinishReason,
    JsonObject,
    ReasoningDelta,
    StreamEvent,
    TextDelta,
    ToolSpec,
    UsageDelta,
)
from runably_provider_google._built_in_tools import Work
from runably_provider_google._chunks import Call, Chunk, Tokens
from runably_provider_google._model import Model
from runably_provider_google._signatures import SIGNATURE

_decode = EventDecoder(Chunk).decode
_decode_call = EventDecoder(Call).decode
_SERVER_SIDE = frozenset({"codeExecutionResult", "executableCode", "toolCall", "toolResponse"})
_CUT = (FinishReason.LENGTH, FinishReason.CONTENT_FILTER)
_ODD = (FinishReason.OTHER, FinishReason.CONTENT_FILTER)


class GeminiReply:
    """`Completed` waits for the stream's end, since more may follow a finish reason."""

    def __init__(self, model: Model, tools: Sequence[ToolSpec]) -> None:
        self._model = model
        self._tool_names = tool_names(tools)
        self._created = False
        self._text = SplitText()
        self._thought = SplitText()
        self._calls = ReplyCalls(tools)
        self._blank: StreamedCall | None = None  # The last call, if its arguments may yet come.
        self._work = Work()
        self._finish = ""
        self._detail = ""
        self._continuation: str | None = None
        self._tokens: Tokens | None = None
        self._queries: set[str] = set()
        self._seen_calls: set[bytes] = set()

    def feed(self, data: bytes) -> list[StreamEvent]:
        outer = _decode(data)
        chunk = outer.response or outer
        if outer.error or chunk.error:
            raise classify(data)
        if (tokens := chunk.usage_metadata) and tokens.prompt_token_count is not None:
            self._tokens = tokens
        events: list[StreamEvent] = []
        if not self._created:
            self._created = True
            events.append(Created(whole_text(chunk.response_id or "")))
            if self._tokens:  # The prompt is paid for, even if the reply breaks off.
                events.append(UsageDelta(self._tokens.usage()))
        for candidate in chunk.candidates or ():
            if candidate.index:  # An alternative to the reply.
                continue
            for part in (candidate.content and candidate.content.parts) or ():
                self._read(part, events)
            self._continuation = candidate.continuation_token or self._continuation
            if grounding := candidate.grounding_metadata:
                self._queries.update(grounding.web_search_queries or ())
            if candidate.grounding_metadata or candidate.url_context_metadata:
                events += self._work.of_metadata(candidate)
            if reason := candidate.finish_reason:
                self._stop("Gemini's finish reason was", reason, candidate.finish_message)
        if (feedback := chunk.prompt_feedback) and (reason := feedback.block_reason):
            self._stop("Gemini blocked the prompt as", reason, feedback.block_reason_message)
        return events

    def end(self) -> list[StreamEvent]:
        if not self._finish:
            return []
        finish = finish_reason(self._finish, called=self._calls.count > 0)
        usage = self._tokens.usage() if self._tokens else None
        fault = finish_fault(self._finish)
        held = [] if finish in _CUT else self._release()
        if self._finish == "CONTINUATION":
            finish = FinishReason.TOOL_CALLS if self._calls.count else FinishReason.LENGTH
            if self._continuation and not self._calls.count:
                finish, held = FinishReason.PAUSE, [self._kept({"token": self._continuation})]
        detail = whole_text(self._detail) if finish in _ODD else ""
        tokens, searched = self._tokens or Tokens(), Charges(searches=len(self._queries))
        charges = noted(searched, tokens.service_tier, tokens.traffic_type)
        return [
            *held,
            *self._work.untold(),
            Completed(finish, usage, detail, charges=charges, fault=fault),
        ]

    def _stop(self, how: str, reason: str, message: str | None) -> None:
        if finish_reason(self._finish) not in _CUT:  # A closing "STOP" must not hide those.
            self._finish, self._detail = reason, f"{how} {reason}. {message or ''}".strip()

    def _read(self, part: JsonObject, events: list[StreamEvent]) -> None:
        text, signature = part.get("text"), part.get(SIGNATURE)
        raw = part.get("functionCall")
        call = None if raw is None else _decode_call(encode_json(raw))
        if call and call.id:
            if (whole := encode_json([call.id, call.name, call.args])) in self._seen_calls:
                return  # A gateway has sent the same call again, down to its id.
            self._seen_calls.add(whole)
        if call and self._blank and self._fills(call, self._blank):
            events += self._feed(self._blank, call)
            return
        if self._blank and part != {"text": ""}:
            events += self._release()
        if text and isinstance(text, str):
            if part.get("thought"):
                if thought := self._thought.feed(text):
                    events.append(ReasoningDelta(thought))
                if signature:
                    events.append(self._kept({"on": "thought", "signature": signature}))
            else:
                if signature:
                    events.append(self._kept({"on": "text", "signature": signature}))
                if said := self._text.feed(text):
                    events.append(TextDelta(said))
        elif call:
            if signature:
                events.append(self._kept({"on": "call", "signature": signature}))
            events += self._call(call)
        elif signature or not _SERVER_SIDE.isdisjoint(part):
            match part:  # A reply that goes on to call a function has no grounding.
                case {"toolCall": {"args": {"queries": list()}}}:
                    self._queries.update(map(str, part["toolCall"]["args"]["queries"]))
                case _:
                    pass
            # A part with no data at all would be refused.
            data = {"text": ""} if part.keys() <= {SIGNATURE, "thought"} else {}
            events.append(self._kept({"part": data | part}))
            events += self._work.of_part(part)

    def _kept(self, data: JsonObject) -> ReasoningDelta:
        return ReasoningDelta("", self._model.keep(msgspec.json.decode(encode_json(data))))

    def _call(self, call: Call) -> list[StreamEvent]:
        if call.will_continue:
            raise ProviderError(
                ErrorKind.INVALID_RESPONSE,
                "It sent a call in pieces. Take `streamFunctionCallArguments` out of `extra`.",
            )
        streamed = self._calls.open(call.id, self._name(call))
        return [streamed.start(), *self._feed(streamed, call)]

    def _name(self, call: Call) -> str:
        return self._tool_names.get(call.name or "", call.name or "")

    def _fills(self, call: Call, blank: StreamedCall) -> bool:
        """A gateway may send a call with no arguments, and then the arguments in another part."""
        same = (call.id, self._name(call)) == (blank.call_id, blank.name)
        return bool(call.args) and (same or not call.name)

    def _feed(self, streamed: StreamedCall, call: Call) -> list[StreamEvent]:
        events = streamed.feed(encode_json(call.args).decode())
        self._blank = streamed if streamed.is_blank else None
        return events if self._blank else events + streamed.finish()

    def _release(self) -> list[StreamEvent]:
        blank, self._blank = self._blank, None
        return blank.finish() if blank else []
