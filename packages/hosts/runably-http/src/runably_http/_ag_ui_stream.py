"""AG-UI 1.0. Each run begins with a snapshot of the stored thread, which replaces the client's."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal

from runably_http._feed import Arguments, Ended, History, StepBegan, Update
from runably_http._posts import (
    given,
    structured,
    to_json,
)
from runably_http._view import APPROVALS, Call, Item, Prompt, Step, Text, details
from runably_sdk import ExitReason, FilePart, JsonObject, Segment, Source, TextPart, Wait

_YES_OR_NO = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}
_REASONS = {"permission": "tool_call", "retry": "confirmation", "question": "input_required"}
REASONING = "-reasoning"


class Writer:
    """`held` are the ids of the messages that the browser posted."""

    headers = ()
    trailer = b""

    def __init__(self, thread: str, run: str, held: list[str]) -> None:
        self._run = {"threadId": thread, "runId": run}
        self._held = held
        self._step = ""
        self._open: Literal["text", "reasoning"] | None = None
        self._writing: dict[str, list[str]] = {}
        self._written: dict[str, JsonObject | None] = {}
        self._answered: set[str] = set()
        self._subagents: set[str] = set()
        self._reasoned = set(held)

    def begin(self, prompt: str | None) -> Iterator[JsonObject]:
        yield {"type": "RUN_STARTED", **self._run}

    def write(self, update: Update) -> Iterator[JsonObject]:
        match update:
            case Text():
                yield from self._text(update)
            case Arguments(call, text):
                self._writing[call].append(text)
                yield {"type": "TOOL_CALL_ARGS", "toolCallId": call, "delta": text}
            case Call():
                yield from self._call(update)
            case Source(url, title):
                value = {"messageId": self._step, "url": url, "title": title}
                yield {"type": "CUSTOM", "name": "source", "value": value}
            case StepBegan(step):
                yield from self._end_all()
                self._step = step
            case Prompt():
                yield from self._end_all()
                about = {"messageId": update.id}
                text = "".join(part.text for part in update.parts if isinstance(part, TextPart))
                yield {"type": "TEXT_MESSAGE_START", **about, "role": "user"}
                yield {"type": "TEXT_MESSAGE_CONTENT", **about, "delta": text}
                yield {"type": "TEXT_MESSAGE_END", **about}
            case History(items):
                yield from self._snapshot(items)
            case Ended():
                yield from self._end(update)

    def _text(self, text: Text) -> Iterator[JsonObject]:
        kind = "reasoning" if text.reasoning else "text"
        about = {"messageId": self._step + REASONING if text.reasoning else self._step}
        if self._open != kind:
            yield from self._end_text()
            self._open = kind
            if text.reasoning:
                self._reasoned.add(about["messageId"])
                yield {"type": "REASONING_START", **about}
                yield {"type": "REASONING_MESSAGE_START", **about, "role": "reasoning"}
            else:
                yield {"type": "TEXT_MESSAGE_START", **about, "role": "assistant"}
        yield {"type": f"{kind.upper()}_MESSAGE_CONTENT", **about, "delta": text.text}

    def _end_text(self) -> Iterator[JsonObject]:
        if self._open == "text":
            yield {"type": "TEXT_MESSAGE_END", "messageId": self._step}
        elif self._open:
            yield {"type": "REASONING_MESSAGE_END", "messageId": self._step + REASONING}
            yield {"type": "REASONING_END", "messageId": self._step + REASONING}
        self._open = None

    def _end_all(self) -> Iterator[JsonObject]:
        yield from self._end_text()
        yield from ({"type": "TOOL_CALL_END", "toolCallId": call} for call in self._writing)
        self._writing = {}

    def _call(self, call: Call) -> Iterator[JsonObject]:
        which = {"toolCallId": call.id}
        start = {"type": "TOOL_CALL_START", **which, "toolCallName": call.name}
        if call.arguments is None or call.arguments != self._written.get(call.id):
            if call.id not in self._writing:
                yield from self._end_text()
                self._writing[call.id] = []
                yield start | {"parentMessageId": self._step}
            if call.arguments is None:
                return
            self._written[call.id] = call.arguments
            sent = "".join(self._writing.pop(call.id))
            if structured(sent) != call.arguments:
                if sent:  # To start a call again replaces its arguments.
                    yield {"type": "TOOL_CALL_END", **which}
                    yield start | {"parentMessageId": self._step}
                yield {"type": "TOOL_CALL_ARGS", **which, "delta": to_json(call.arguments)}
            yield {"type": "TOOL_CALL_END", **which}
        if call.id not in self._answered:
            yield from self._subagent(call)
            if call.outcome:
                self._answered.add(call.id)
                about = {"messageId": _result_id(call), "role": "tool"}
                yield {"type": "TOOL_CALL_RESULT", **about, **which, "content": call.outcome.text}

    def _subagent(self, call: Call) -> Iterator[JsonObject]:
        if call.name != "agent":
            return
        which = {"subagentRunId": call.id}
        if call.id not in self._subagents:
            self._subagents.add(call.id)
            name = str((call.arguments or {}).get("agent") or call.name)
            yield {"type": "SUBAGENT_STARTED", **which, "name": name, "parentToolCallId": call.id}
        if outcome := call.outcome:
            self._subagents.remove(call.id)
            if outcome.state == "done":
                yield {"type": "SUBAGENT_FINISHED", **which, "result": outcome.text}
            else:
                yield {"type": "SUBAGENT_ERROR", **which, "message": outcome.text}

    def _snapshot(self, items: tuple[Item, ...]) -> Iterator[JsonObject]:
        yield from self._end_all()
        messages, last = [*messages_of(items)], items[-1]
        ids = [message["id"] for message in messages]
        stored = set(ids)
        # The client puts a message that is new to it last, and keeps reasoning that is left out.
        kept, self._held = [name for name in self._held if name in stored], []
        if kept != ids[: len(kept)]:
            same = next(i for i, (a, b) in enumerate(zip(kept, ids, strict=False)) if a != b)
            yield {"type": "MESSAGES_SNAPSHOT", "messages": messages[:same]}
        if (name := last.id + REASONING) in self._reasoned - stored:
            messages.append({"id": name, "role": "reasoning", "content": ""})
        yield {"type": "MESSAGES_SNAPSHOT", "messages": messages}
        if isinstance(last, Step):
            self._step = last.id
            self._written |= {call.id: call.arguments for call in last.calls}
            for block in last.blocks:
                yield from () if isinstance(block, Text) else self.write(block)

    def _end(self, ended: Ended) -> Iterator[JsonObject]:
        yield from self._end_all()
        for call in self._subagents:
            suspended = {"subagentRunId": call, "outcome": {"type": "suspended"}}
            yield {"type": "SUBAGENT_FINISHED", **suspended}
        if ended.failure:
            yield given(type="RUN_ERROR", message=ended.failure, code=ended.exit)
            return
        asked = [
            (call, call.wait) for call in (ended.step.calls if ended.step else ()) if call.wait
        ]
        for call, _ in asked:
            yield from self._call(call)  # A subagent's is new to the client.
        outcome: JsonObject = {"type": "success"}
        if ended.exit is ExitReason.INTERRUPTED:
            outcome = {"type": "cancelled"}
        elif interrupts := [_interrupt(wait) for _, wait in asked if wait.kind in _REASONS]:
            outcome = {"type": "interrupt", "interrupts": interrupts}
        elif asked:
            outcome["pendingToolCallIds"] = [call.id for call, _ in asked]
        yield {"type": "RUN_FINISHED", **self._run, "outcome": outcome}


def _interrupt(wait: Wait) -> JsonObject:
    about = details(wait)
    return given(
        id=wait.id,
        reason=_REASONS[wait.kind],
        message=about.get("question") or about.get("failure") or f"Allow {wait.tool}?",
        toolCallId=wait.part,
        responseSchema=_YES_OR_NO if wait.kind in APPROVALS else {"type": "string"},
        expiresAt=wait.until and datetime.fromtimestamp(wait.until, UTC).isoformat(),
        metadata=about,
    )


def messages_of(items: Iterable[Item]) -> Iterator[JsonObject]:
    """As the client has them once it has read their streams."""
    for item in items:
        if isinstance(item, Prompt):
            yield {"id": item.id, "role": "user", "content": _content(item.parts)}
            continue
        messages: dict[str, JsonObject] = {}
        for block in item.blocks:
            if isinstance(block, Source):
                continue
            reasoning = isinstance(block, Text) and block.reasoning
            role, name = ("reasoning", item.id + REASONING) if reasoning else ("assistant", item.id)
            message = messages.setdefault(role, {"id": name, "role": role})
            if isinstance(block, Text):
                message["content"] = message.get("content", "") + block.text
            else:
                function = {"name": block.name, "arguments": to_json(block.arguments or {})}
                call = {"id": block.id, "type": "function", "function": function}
                message.setdefault("toolCalls", []).append(call)
        for role, message in messages.items():
            yield message
            for call in item.calls if role == "assistant" else ():
                if call.outcome:
                    about = {"id": _result_id(call), "role": "tool", "toolCallId": call.id}
                    yield about | {"content": call.outcome.text}


def _result_id(call: Call) -> str:
    return f"{call.id}-result"


def _content(parts: tuple[Segment, ...]) -> str | list[JsonObject]:
    match parts:
        case [TextPart(text)]:
            return text
        case _:
            return list(map(_content_part, parts))


def _content_part(part: Segment) -> JsonObject:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.text}
    kind, value = ("url", part.url) if part.url else ("data", b64encode(part.data).decode())
    source = {"type": kind, "value": value, "mimeType": part.media_type}
    if isinstance(part, FilePart):
        return {"type": "document", "source": source, "metadata": {"filename": part.name}}
    return {"type": "image", "source": source}
