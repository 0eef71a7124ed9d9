"""What people, models and tools said. All of it reaches a span through here, or not at all."""

import json
from collections.abc import Iterator

from opentelemetry.trace import Span

from runably_event import ToolEnded, ToolRunning
from runably_log_otel._conventions import finish_reason
from runably_models import (
    ErrorPart,
    FilePart,
    ImagePart,
    JsonObject,
    Message,
    PartId,
    ProviderCall,
    ProviderResult,
    ReasoningPart,
    Source,
    TextPart,
    ToolCallId,
    ToolPart,
    ToolSuccess,
)


class NoContent:
    def quote(self, text: str) -> str | None:
        """An error's text, which may repeat anything that was said."""
        return None

    def prompt(self, agent: Span, message: Message) -> None:
        pass

    def request(self, chat: Span) -> None:
        pass

    def reply(self, chat: Span, agent: Span, message: Message) -> None:
        pass

    def arguments(self, call: Span, part: PartId, running: ToolRunning) -> None:
        pass

    def result(self, call: Span, ended: ToolEnded) -> None:
        pass


class Content(NoContent):
    """One conversation's. A request shows only what is new, so its cost does not grow."""

    def __init__(self) -> None:
        self._prompts: list[JsonObject] = []
        self._results: dict[PartId, str] = {}
        self._call_ids: dict[PartId, ToolCallId] = {}
        self._prompted = False

    def quote(self, text: str) -> str | None:
        return text

    def prompt(self, agent: Span, message: Message) -> None:
        said = {"role": "user", "parts": list(_parts(message))}
        self._prompts.append(said)
        if not (self._prompted or message.synthetic):
            self._prompted = True
            _set(agent, "gen_ai.input.messages", [said])

    def request(self, chat: Span) -> None:
        responses = [
            {"type": "tool_call_response", "id": self._call_ids.get(part), "response": text}
            for part, text in self._results.items()
        ]
        results = [{"role": "tool", "parts": responses}] if responses else []
        _set(chat, "gen_ai.input.messages", results + self._prompts)
        self._prompts, self._results, self._call_ids = [], {}, {}

    def reply(self, chat: Span, agent: Span, message: Message) -> None:
        self._call_ids |= {call.id: call.call_id for call in message.calls}
        parts, finish = list(_parts(message)), finish_reason(message)
        said = [{"role": "assistant", "parts": parts, "finish_reason": finish}]
        _set(chat, "gen_ai.output.messages", said)
        if message.is_answer:
            _set(agent, "gen_ai.output.messages", said)

    def arguments(self, call: Span, part: PartId, running: ToolRunning) -> None:
        self._call_ids[part] = running.call_id
        _set(call, "gen_ai.tool.call.arguments", running.arguments)

    def result(self, call: Span, ended: ToolEnded) -> None:
        self._results[ended.part] = ended.result.text
        if ended.label:
            call.set_attribute("runably.tool.label", ended.label)
        if isinstance(ended.result, ToolSuccess):
            _set(call, "gen_ai.tool.call.result", {"text": ended.result.text})


def _set(span: Span, name: str, value: object) -> None:
    if span.is_recording():
        span.set_attribute(name, json.dumps(value, ensure_ascii=False))


def _parts(message: Message) -> Iterator[JsonObject]:
    for part in message.parts:
        match part:
            case TextPart(text):
                yield {"type": "text", "content": text}
            case ReasoningPart(text):
                yield {"type": "reasoning", "content": text}
            case ToolPart(call_id=call_id, name=name, arguments=arguments):
                yield {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}
            case ImagePart() | FilePart():
                yield {"type": "attachment", "mime_type": part.media_type, "size": len(part.data)}
            case ErrorPart() | ProviderCall() | ProviderResult() | Source():
                pass
