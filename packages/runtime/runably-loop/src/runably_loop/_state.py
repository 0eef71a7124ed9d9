"""The state that the pieces of the loop share."""

from contextlib import suppress

from runably_event import HookFailed, UsageReported
from runably_functions import checked_arguments
from runably_hooks import HookState
from runably_loop._history import History
from runably_loop._recall import may_recall
from runably_loop._recorder import Recorder
from runably_loop._spec import Aside, Journal, LoopPorts, NextTurn, RunSpec
from runably_loop._tools import RunTools
from runably_models import (
    ErrorInfo,
    ErrorKind,
    FinishReason,
    HookReported,
    JsonObject,
    Message,
    Role,
    RunablyError,
    TextPart,
    ToolPart,
    Usage,
    UsageAdded,
    clean_text,
    new_message_id,
)
from runably_tool import CancelReason


class LoopState(Recorder):
    def __init__(self, spec: RunSpec, ports: LoopPorts, journal: Journal) -> None:
        super().__init__(spec.info.conversation, journal, ports.sink.emit)
        self.spec = spec
        self.ports = ports
        self.cancellation = spec.control.run
        self.model = spec.model
        self.refusal: str | None = None
        """Once set, the run ends as `BLOCKED`."""
        self.failure: ErrorInfo | None = None
        """Once set, the run ends with this error at the end of the turn."""
        self.tools = RunTools(spec.tools, spec.info, self.emit, spec.config.max_tools)
        self._recall = ports.recall if ports.recall and may_recall(ports.recall, spec) else None
        self.offer_recall()

    def offer_recall(self) -> None:
        if self._recall and (self.transcript.view[0] or not self._recall.implicit):
            self.tools.add(self._recall)

    @property
    def stopping(self) -> bool:
        return self.cancellation.cancelled or self.failure is not None

    async def flush(self, *, inline: bool = False) -> None:
        """Make the record durable, or cancel the run."""
        try:
            await self.journal.flush(inline=inline)
        except RunablyError:
            self.cancellation.cancel(CancelReason.FAILURE)

    def in_doubt(self, call: ToolPart) -> ToolPart | None:
        """The call that this one repeats, if that may or may not have had its effect."""

        def meaning(arguments: JsonObject) -> JsonObject:
            if tool := self.tools.known.get(call.name):
                with suppress(Exception):  # Such a call will be refused, and told why.
                    return checked_arguments(tool.spec, arguments, tool.defaults)
            return arguments

        return self.transcript.in_doubt(call, meaning)

    def fail(self, kind: ErrorKind, message: str) -> None:
        self.failure = self.failure or ErrorInfo(kind, clean_text(message))

    def add_note(self, text: str) -> None:
        """Tell the model something, in the runtime's own voice."""
        parts = (TextPart(clean_text(text)),)
        now = self.ports.clock.now()
        self.add_message(Message(new_message_id(), Role.USER, parts, now, synthetic=True))

    def add_usage(self, usage: Usage, cost: float | None) -> None:
        """Count what was spent on the run's behalf, outside its replies."""
        self.record(UsageAdded(usage, cost))
        self.tally(usage, cost)

    def tally(self, usage: Usage | None, cost: float | None) -> None:
        if usage:
            used = self.transcript.used
            self.emit(UsageReported(self.conversation, usage, used.usage, cost, used.cost))

    async def over_budget(self) -> bool:
        config = self.spec.config
        if not (config.token_budget or config.cost_budget):
            return False
        spent = await self.spec.spent()
        budgets = (spent.tokens, config.token_budget), (spent.cost, config.cost_budget)
        if any(budget and used >= budget for used, budget in budgets):
            return True
        if spent.unmetered:
            message = (
                "The provider reports no usage, so the budget cannot be kept. Run without one."
            )
            self.fail(ErrorKind.INVALID_RESPONSE, message)
            return True
        replies = (each for each in reversed(self.transcript.messages) if each.usage)
        last = next(replies, None) if config.cost_budget and spent.turns else None
        if last and last.cost is None and last.finish is not FinishReason.BROKEN_OFF:
            message = (
                "A part of the last reply has no known price, so the cost budget cannot be kept. "
                "Give the price in the provider's `prices`, or use `token_budget`."
            )
            self.fail(ErrorKind.CONFIGURATION, message)
            return True
        return False

    def next_turn(
        self, history: History, aside: Aside, *, overflowed: bool = False, ending: bool = False
    ) -> NextTurn:
        return NextTurn(
            spec=self.spec,
            model=self.model,
            tools=self.tools.specs,
            aside=aside,
            history=history,
            recalls=self._recall is not None,
            overflowed=overflowed,
            ending=ending,
            add_message=self.add_message,
            add_usage=self.add_usage,
            over_budget=self.over_budget,
            flush=self.journal.flush,
            emit=self.emit,
        )

    def review_hooks(self, state: HookState) -> bool:
        """Take note of the trouble that hooks reported. False if any was fatal."""
        is_fine = True
        for error in state.errors:
            self.record(HookReported(error))
            self.emit(HookFailed(self.conversation, error))
            if error.fatal:
                self.fail(ErrorKind.HOOK, error.message)
                is_fine = False
        return is_fine
