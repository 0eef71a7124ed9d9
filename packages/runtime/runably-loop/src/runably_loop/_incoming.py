"""The calls of a reply, from their first event until they are dispatched."""

from collections import deque
from typing import Any

from msgspec.structs import replace

from runably_event import ToolStarted, ToolUpdate, ToolUpdated
from runably_loop import _results
from runably_loop._batch import CallBatch
from runably_loop._cycles import REPEATED_EFFECT, ReplyRepeats
from runably_loop._on_demand import CALL_TOOL, unwrapped
from runably_loop._state import LoopState
from runably_models import (
    EarlyAction,
    Ignore,
    JsonObject,
    MessageId,
    PartAdded,
    PartId,
    Reject,
    SetDisplay,
    ToolCallDelta,
    ToolCallId,
    ToolPart,
    clean_text,
    new_id,
    new_part_id,
    storable,
)


class _Incoming:
    def __init__(self, call_id: str, name: str) -> None:
        self.part = new_part_id()
        self.call_id = clean_text(call_id)
        self.name = clean_text(name)
        self.announced = False
        """A call through `call_tool` is not, until it is whole and its real name is known."""
        self.wrapped = False
        self.seen: set[str] = set()
        self.actions: list[EarlyAction] = []
        self.arguments: JsonObject | None = None
        self.written_at: float | None = None
        """Both are None until the call is whole."""


class IncomingCalls:
    def __init__(self, run: LoopState, batch: CallBatch, message: MessageId) -> None:
        self._run = run
        self._batch = batch
        self._message = message
        self._repeats = ReplyRepeats()
        self._by_index: dict[int, _Incoming] = {}
        self._undispatched: deque[_Incoming] = deque()

    def start(self, index: int, call_id: str, name: str) -> None:
        if index not in self._by_index:
            call = self._by_index[index] = _Incoming(call_id, name)
            self._undispatched.append(call)
            self._batch.expect(call.part)
            if not (call.name == CALL_TOOL and self._run.tools.wraps_calls):
                self._announce(call)

    def _announce(self, call: _Incoming) -> None:
        if not call.announced:
            call.announced = True
            self._run.emit(ToolStarted(self._run.conversation, call.part, call.name, self._message))

    def update(self, index: int, update: ToolUpdate) -> None:
        call = self._by_index[index]
        if call.arguments is None and call.announced:
            self._run.emit(ToolUpdated(self._run.conversation, call.part, update))

    def offer_param(self, index: int, name: str, value: Any) -> None:
        call = self._by_index[index]
        tool = self._run.tools.offered.get(call.name)
        if not tool or name in call.seen or not call.announced:
            return
        call.seen.add(name)
        try:
            if isinstance(action := tool.on_early_param(name, value), Ignore):
                return
            action = storable(action)
        except Exception as error:
            action = Reject(_results.crashed(error, f"on_early_param of {call.name}").text)
        if isinstance(action, SetDisplay):
            self.update(index, action)
        call.actions.append(action)

    def complete(self, whole: ToolCallDelta) -> None:
        self.start(whole.index, whole.call_id, whole.name)
        call = self._by_index[whole.index]
        if call.arguments is not None:
            return
        arguments = whole.arguments
        if not call.announced and (inner := unwrapped(arguments, self._run.tools.known)):
            (call.name, arguments), call.wrapped = inner, True
        self._announce(call)
        for name, value in arguments.items():
            self.offer_param(whole.index, name, value)
        if whole.problem:
            reason = f"The arguments cannot be used: {whole.problem}. Send one JSON object."
            call.actions.append(Reject(clean_text(reason)))
        call.arguments, call.written_at = arguments, self._run.ports.clock.now()
        self._dispatch_ready()

    def cut_off(self, why: str) -> None:
        """The reply is over. Calls that are not whole get `why` as their result."""
        for call in self._undispatched:
            if call.arguments is None:
                self._announce(call)
                call.arguments = {}
                call.actions.append(Reject(why))
        self._dispatch_ready()

    def _dispatch_ready(self) -> None:
        # Arguments can interleave, so a whole call waits for any that began before it.
        transcript, queue = self._run.transcript, self._undispatched
        while queue and (arguments := queue[0].arguments) is not None:
            call = queue.popleft()
            reusable = call.call_id and call.call_id not in transcript.call_ids
            call_id = ToolCallId(call.call_id if reusable else new_id("call"))
            part = ToolPart(
                call.part,
                call_id,
                call.name,
                arguments,
                early_actions=tuple(call.actions),
                written_at=call.written_at,
                wrapped=call.wrapped,
            )
            if self._repeats.is_a_loop(part, self._run.tools.offered.get(call.name)):
                part = replace(part, early_actions=(*call.actions, Reject(REPEATED_EFFECT)))
            if earlier := self._run.in_doubt(part):
                part = replace(part, repeats=PartId(earlier.idempotency_key))
            self._run.record(PartAdded(part))
            self._batch.dispatch(part)
