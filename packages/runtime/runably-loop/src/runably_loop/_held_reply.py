"""Keeps a reply's content back until the `on_reply` hooks have seen all of it.

No hook can judge half a card number, so text that the model did not finish is never let out.
"""

from collections.abc import Iterable, Sequence

from runably_hooks import OnReply, ReplyCall
from runably_loop._on_demand import CALL_TOOL, unwrapped
from runably_loop._state import LoopState
from runably_models import (
    Created,
    FinishReason,
    ReasoningDelta,
    Retrying,
    StreamEvent,
    TextDelta,
    ToolCallChunk,
    ToolCallDelta,
    ToolCallStart,
    ToolInputParam,
    ToolInputProgress,
    UsageDelta,
    clean_text,
    storable,
)


class HeldReply:
    def __init__(self, run: LoopState) -> None:
        self._run = run
        self._events: list[StreamEvent] = []

    def holds(self, event: StreamEvent) -> bool:
        """False for an event that has no content. Of a call, only the whole is kept."""
        if isinstance(event, Created | Retrying | UsageDelta):
            return False
        if not isinstance(event, ToolCallChunk | ToolInputParam | ToolInputProgress):
            self._events.append(event)
        return True

    async def release(self, finish: FinishReason) -> Sequence[StreamEvent] | None:
        """What the hooks leave of the reply. None if they refuse it, or fail."""
        run, events = self._run, self._events
        if finish not in (FinishReason.STOP, FinishReason.TOOL_CALLS, FinishReason.PAUSE):
            while events and not isinstance(events[-1], ToolCallStart | ToolCallDelta):
                events.pop()
        if not events:
            return ()
        text = _joined(TextDelta, events)
        calls = (self._real(event) for event in events if isinstance(event, ToolCallDelta))
        reply = OnReply(run.spec.info, text, (*calls,))
        if not await self._ask(reply):
            return None
        if reply.refusal is not None:
            run.refusal = clean_text(reply.refusal)
            return None
        if reply.text != text:
            events = _with_only(TextDelta(reply.text), events)
        if thoughts := _joined(ReasoningDelta, events):
            reasoning = OnReply(run.spec.info, thoughts, is_reasoning=True)
            if not await self._ask(reasoning):
                return None
            # Its signature goes too, since it no longer fits, and may hold the same words.
            if (left := reasoning.text if reasoning.refusal is None else "") != thoughts:
                events = _with_only(ReasoningDelta(left), events)
        return [storable(e) if isinstance(e, ToolCallDelta) else e for e in events]

    def _real(self, call: ToolCallDelta) -> ReplyCall:
        """The call inside a `call_tool`, whose arguments a hook can change just as well."""
        tools = self._run.tools
        wrapped = tools.wraps_calls and call.name == CALL_TOOL
        if not (wrapped and (inner := unwrapped(call.arguments, tools.known))):
            return ReplyCall(call.name, call.arguments)
        call.arguments["arguments"] = inner[1]
        return ReplyCall(*inner)

    async def _ask(self, state: OnReply) -> bool:
        await self._run.ports.hooks.on_reply(state)
        return self._run.review_hooks(state)


def _joined(kind: type[TextDelta | ReasoningDelta], events: Iterable[StreamEvent]) -> str:
    return "".join(event.text for event in events if isinstance(event, kind))


def _with_only(one: StreamEvent, events: Sequence[StreamEvent]) -> list[StreamEvent]:
    """It takes the place of the first of its kind, and the others of its kind go."""
    first = next((i for i, event in enumerate(events) if type(event) is type(one)), len(events))
    return [*events[:first], one, *(e for e in events[first:] if type(e) is not type(one))]
