"""The AI SDK's UI message stream, version 1, which `useChat` speaks.

A prompt's whole reply is one UI message, across its pauses. Each call is `providerExecuted` unless
the browser is to run it now, so `onToolCall` never fires for the server's calls or for old ones.
"""

from base64 import b64encode
from collections.abc import Iterable, Iterator

from runably_http._feed import Arguments, Ended, History, StepBegan, Update
from runably_http._posts import given, structured
from runably_http._view import APPROVALS, Block, Call, Item, Prompt, Step, Text, details
from runably_sdk import (
    ExitReason,
    FilePart,
    JsonObject,
    Source,
    TextPart,
    Verdict,
)

REPLY = "-reply"
_INCOMPLETE = {"incomplete": True}
_FINISH: dict[ExitReason | None, str] = {
    ExitReason.COMPLETED: "stop",
    ExitReason.WAITING_FOR_INPUT: "tool-calls",
    ExitReason.INTERRUPTED: "interrupted",
    ExitReason.BLOCKED: "content-filter",
}


class Writer:
    """`held` is the outline of each part of the last step, as the browser posted it."""

    headers = (("x-vercel-ai-ui-message-stream", "v1"),)
    trailer = b"data: [DONE]\n\n"

    def __init__(self, held: Iterable[object] = ()) -> None:
        self._held = list(held)
        self._step: str | None = None
        self._texts = 0
        self._open: tuple[str, str] | None = None
        self._calls: dict[str, Call] = {}

    def begin(self, prompt: str | None) -> Iterator[JsonObject]:
        yield given(type="start", messageId=prompt and prompt + REPLY)

    def write(self, update: Update) -> Iterator[JsonObject]:
        match update:
            case Text():
                yield from self._text(update)
            case Arguments(call, text):
                yield {"type": "tool-input-delta", "toolCallId": call, "inputTextDelta": text}
            case Call():
                yield from self._call(update)
            case Source():
                yield from self._end_text()
                yield _source(update)
            case StepBegan(step):
                yield from self._end_step()
                self._step, self._texts = step, 0
                yield {"type": "start-step"}
            case Prompt():
                yield from self._end_step()
                yield {"type": "steering-message", "id": update.id, "parts": _prompt_parts(update)}
            case History(items):
                if isinstance(items[-1], Step):
                    yield from self._redraw(items[-1])
            case Ended():
                yield from self._end(update)

    def _text(self, text: Text) -> Iterator[JsonObject]:
        kind = "reasoning" if text.reasoning else "text"
        if not self._open or self._open[0] != kind:
            yield from self._end_text()
            self._texts += 1
            self._open = kind, f"{self._step}-{self._texts}"
            yield {"type": f"{kind}-start", "id": self._open[1]}
        yield {"type": f"{kind}-delta", "id": self._open[1], "delta": text.text}

    def _end_text(self) -> Iterator[JsonObject]:
        if self._open:
            yield {"type": f"{self._open[0]}-end", "id": self._open[1]}
        self._open = None

    def _end_step(self) -> Iterator[JsonObject]:
        yield from self._end_text()
        if self._step:
            yield {"type": "finish-step"}
        self._step = None

    def _call(self, call: Call) -> Iterator[JsonObject]:
        before, self._calls[call.id] = self._calls.get(call.id), call
        part, which = _tool_part(call), {"toolCallId": call.id}
        about = which | {"toolName": call.name, "providerExecuted": part["providerExecuted"]}
        if not before:
            yield from self._end_text()
        if call.arguments is None:
            yield {"type": "tool-input-start", **about}
            return
        if not before or before.arguments != call.arguments or not part["providerExecuted"]:
            yield {"type": "tool-input-available", **about, "input": call.arguments}
        if call.wait and call.wait.kind in APPROVALS:
            asking = given(approvalId=call.wait.id, approvalDescriptor=details(call.wait))
            yield {"type": "tool-approval-request", **which, **asking}
        elif call.decision and not (before and before.decision == call.decision):
            approval = {"approvalId": call.decision.wait}
            yield {"type": "tool-approval-request", **which, **approval}
            answer = given(approved=part["approval"]["approved"], reason=call.decision.text or None)
            yield {"type": "tool-approval-response", **approval, **answer}
        if call.outcome:
            fields = {key: part[key] for key in ("output", "errorText") if key in part}
            executed = {"providerExecuted": True} if fields else {}
            yield {"type": f"tool-{part['state']}", **which, **fields, **executed}

    def _redraw(self, step: Step) -> Iterator[JsonObject]:
        held, self._held, blocks = self._held, None, _drawn(step)
        self._step = step.id
        if step.calls and held == list(map(_outline, blocks)):
            self._calls = {call.id: Call(call.id, call.name, call.arguments) for call in step.calls}
            blocks = step.calls
        else:
            self._open, self._texts = None, 0
            for call in step.calls:
                self._calls.pop(call.id, None)
            yield {"type": "reset-step"}
        for block in blocks:
            yield from self.write(block)

    def _end(self, ended: Ended) -> Iterator[JsonObject]:
        if step := ended.step:
            if len(_drawn(step)) < len(step.blocks):
                yield from self._redraw(step)
            else:
                for call in step.calls:
                    yield from self._call(call) if call.wait else ()
        yield from self._end_step()
        if step and step.cut:
            yield {"type": "message-metadata", "messageMetadata": _INCOMPLETE}
        if ended.failure:
            yield {"type": "error", "errorText": ended.failure}
        elif ended.exit is ExitReason.INTERRUPTED:
            yield {"type": "abort"}
        yield {"type": "finish", "finishReason": _FINISH.get(ended.exit, "error")}


class WatchWriter:
    """For an `EventSource`, which needs no word of a stream's end, since it connects again."""

    headers = ()
    trailer = b""

    def begin(self, prompt: str | None) -> Iterator[JsonObject]:
        return iter(())

    def write(self, update: Update) -> Iterator[JsonObject]:
        if isinstance(update, History):
            yield {"messages": messages_of(update.items)}


def messages_of(items: Iterable[Item]) -> list[JsonObject]:
    """As the client has them once it has read their streams."""
    messages: list[JsonObject] = []
    for item in items:
        if isinstance(item, Prompt):
            messages.append({"id": item.id, "role": "user", "parts": _prompt_parts(item)})
            continue
        if not messages or messages[-1]["role"] == "user":
            name = messages[-1]["id"] + REPLY if messages else item.id
            messages.append({"id": name, "role": "assistant", "parts": []})
        messages[-1]["parts"] += _step_parts(item)
        messages[-1].pop("metadata", None)
        if item.cut:
            messages[-1]["metadata"] = _INCOMPLETE
    return messages


def _step_parts(step: Step) -> Iterator[JsonObject]:
    yield {"type": "step-start"}
    texts = 0
    for block in _drawn(step):
        if isinstance(block, Text):
            texts += 1
            kind = {"type": "reasoning", "id": f"{step.id}-{texts}"} if block.reasoning else {}
            yield {"type": "text", **kind, "text": block.text, "state": "done"}
        else:
            yield _tool_part(block) if isinstance(block, Call) else _source(block)


def _drawn(step: Step) -> list[Block] | list[Call]:
    """The client posts its answers only once no call is open, so those in line are left out."""
    if not any(call.wait for call in step.calls):
        return list(step.blocks)
    return [b for b in step.blocks if not isinstance(b, Call) or b.wait or b.outcome]


def _outline(block: Block) -> object:
    if isinstance(block, Call):
        return block.id, block.arguments
    return block.text if isinstance(block, Text) else block.url


def _tool_part(call: Call) -> JsonObject:
    wait, decision, outcome = call.wait, call.decision, call.outcome
    part: JsonObject = {
        "type": f"tool-{call.name}",
        "toolCallId": call.id,
        "state": "input-available",
        "input": call.arguments,
        "providerExecuted": not wait or wait.kind in APPROVALS,
    }
    if wait and wait.kind in APPROVALS:
        approval = given(id=wait.id, descriptor=details(wait))
        return part | {"state": "approval-requested", "approval": approval}
    approved = decision and decision.verdict is not Verdict.DENY
    if decision:
        approval = given(id=decision.wait, approved=approved, reason=decision.text or None)
        part |= {"state": "approval-responded", "approval": approval}
    if not outcome:
        return part
    if approved is False:
        return part | {"state": "output-denied"}
    if outcome.state == "done":
        return part | {"state": "output-available", "output": structured(outcome.text)}
    return part | {"state": "output-error", "errorText": outcome.text}


def _source(source: Source) -> JsonObject:
    return given(type="source-url", sourceId=source.url, url=source.url, title=source.title or None)


def _prompt_parts(prompt: Prompt) -> list[JsonObject]:
    return [
        {"type": "text", "text": part.text}
        if isinstance(part, TextPart)
        else given(
            type="file",
            mediaType=part.media_type,
            filename=part.name if isinstance(part, FilePart) else None,
            url=part.url or f"data:{part.media_type};base64,{b64encode(part.data).decode()}",
        )
        for part in prompt.parts
    ]
