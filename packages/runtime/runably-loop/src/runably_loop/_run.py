"""The state that the pieces of one run share."""

import msgspec
from msgspec.structs import replace

from runably_event import (
    HookFailed,
    MessageEnded,
    MessageStarted,
    RunStarted,
    ToolEnded,
    UsageReported,
)
from runably_hooks import HookState
from runably_loop._history import History
from runably_loop._spec import Journal, LoopPorts, NextTurn, RunSpec
from runably_loop._tools import RunTools
from runably_models import (
    CallSettled,
    Entry,
    ErrorInfo,
    ErrorKind,
    Message,
    MessageAdded,
    MessageId,
    PartId,
    Period,
    Role,
    RunablyError,
    RunOpened,
    TextPart,
    ToolPart,
    ToolResult,
    Transcript,
    Usage,
    UsageAdded,
    clean_text,
    new_message_id,
)
from runably_tool import CancelReason


class Run:
    def __init__(
        self, spec: RunSpec, ports: LoopPorts, transcript: Transcript, journal: Journal
    ) -> None:
        self.spec = spec
        self.ports = ports
        self.transcript = transcript
        self.journal = journal
        self.conversation = spec.info.conversation
        self.cancellation = spec.control.run
        self.emit = ports.sink.emit
        self.model = spec.model
        self.failure: ErrorInfo | None = None
        """Once set, the run ends with this error at the end of the turn."""
        self.held_results: dict[PartId, ToolResult] = {}
        """Results that must not be stored ahead of a call that waits."""
        self.tools = RunTools(spec, self.emit)

    @property
    def stopping(self) -> bool:
        return self.cancellation.cancelled or self.failure is not None

    def open(self, prompt: MessageId | None = None) -> None:
        info, model = self.spec.info, self.model.name
        self.record(RunOpened(info.id, prompt, info.agent.id, model))
        if not self.spec.continuity.announced:
            self.spec.continuity.announced = True
            self.emit(RunStarted(self.conversation, info.id, info.agent.id, model, info.parent))

    def record(self, entry: Entry) -> None:
        """The one way in which the conversation changes."""
        self.transcript.apply(entry)
        self.journal.record(entry)

    async def flush(self) -> None:
        """Make the record durable, or cancel the run."""
        try:
            await self.journal.flush()
        except RunablyError as error:
            self.fail(ErrorKind.STORAGE, str(error))
            self.cancellation.cancel(CancelReason.FAILURE)

    def fail(self, kind: ErrorKind, message: str) -> None:
        self.failure = self.failure or ErrorInfo(kind, clean_text(message))

    def add_message(self, message: Message) -> None:
        self.record(MessageAdded(message))
        self.emit(MessageStarted(self.conversation, message.id, message.role))
        self.emit(MessageEnded(self.conversation, message))

    def steer(self, text: str) -> None:
        """Tell the model something, in the runtime's own voice."""
        parts = (TextPart(clean_text(text)),)
        now = self.ports.clock.now()
        self.add_message(Message(new_message_id(), Role.USER, parts, now, synthetic=True))

    def settle(
        self, call: ToolPart, result: ToolResult, label: str, ran: Period | None = None
    ) -> None:
        if call.changed_arguments is not None:
            arguments = msgspec.json.encode(call.changed_arguments).decode()
            note = f"The user changed this call's arguments to {arguments}."
            result = replace(result, text=f"{note}\n{result.text}")
        self.record(CallSettled(call.id, result, ran))
        self.emit(ToolEnded(self.conversation, call.id, call.name, label, result, ran))

    def add_usage(self, usage: Usage, cost: float | None) -> None:
        """Count what was spent on the run's behalf, outside its replies."""
        self.record(UsageAdded(usage, cost))
        self.tally(usage, cost)

    def tally(self, usage: Usage | None, cost: float | None) -> None:
        ledger = self.spec.ledger
        ledger.add(usage or Usage(), cost)
        if usage:
            self.emit(UsageReported(self.conversation, usage, ledger.usage, cost, ledger.cost))

    def next_turn(
        self, history: History, *, overflowed: bool = False, ending: bool = False
    ) -> NextTurn:
        return NextTurn(
            spec=self.spec,
            model=self.model,
            tools=[tool.spec for tool in self.tools.offered.values()],
            history=history,
            overflowed=overflowed,
            ending=ending,
            add_message=self.add_message,
            add_usage=self.add_usage,
            flush=self.journal.flush,
            emit=self.emit,
        )

    def review_hooks(self, state: HookState) -> bool:
        """Take note of the trouble that hooks reported. False if any was fatal."""
        for error in state.errors:
            self.spec.continuity.hook_errors.append(error)
            self.emit(HookFailed(self.conversation, error))
            if error.fatal:
                self.fail(ErrorKind.HOOK, error.message)
        return not any(error.fatal for error in state.errors)
