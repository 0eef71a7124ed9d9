"""The open spans of one conversation, for as long as it has a run."""

from opentelemetry.context import Context
from opentelemetry.trace import Tracer

from runably_event import (
    CompactionEnded,
    CompactionStarted,
    HookFailed,
    MessageEnded,
    MessageStarted,
    RetryScheduled,
    RunEnded,
    RunStarted,
    SessionEvent,
    ToolEnded,
    ToolRunning,
    ToolStarted,
    ToolUpdated,
    UsageReported,
    WaitOpened,
)
from runably_log_otel import _conventions as conventions
from runably_log_otel._content import NoContent
from runably_log_otel._conventions import OPERATION, Attributes
from runably_log_otel._metrics import Metrics
from runably_log_otel._operation import Operation
from runably_models import (
    ConversationId,
    ErrorInfo,
    ErrorKind,
    Message,
    Parent,
    PartId,
    Role,
    RunId,
    ToolSuccess,
    Usage,
)


class ConversationSpans:
    def __init__(
        self, conversation: ConversationId, tracer: Tracer, metrics: Metrics, content: NoContent
    ) -> None:
        self.runs: dict[RunId, Operation] = {}
        """More than one only while several answers drive branches of one tree."""
        self._identity: Attributes = {"gen_ai.conversation.id": conversation}
        self._tracer = tracer
        self._metrics = metrics
        self._content = content
        self._model: str | None = None
        self._speaker = ""
        """The agent whose turn it is, which a handoff changes."""
        self._handed_to: str | None = None
        self._chat: Operation | None = None
        self._first_chunk: float | None = None
        self._compaction: Operation | None = None
        self._summaries: list[UsageReported] = []
        self._calls: dict[PartId, Operation] = {}
        self._delegating: set[PartId] = set()

    def start_run(self, event: RunStarted, parent: Context | None) -> Operation:
        self._model, self._speaker = event.model, event.agent
        labels: Attributes = {OPERATION: "invoke_agent", "gen_ai.agent.name": event.agent}
        details = self._identity | {"runably.run.id": event.run}
        agent = self.runs[event.run] = Operation(self._tracer, parent, labels, details)
        agent.make_current()
        return agent

    def end_run(self, event: RunEnded) -> Operation:
        """Returns the run's operation, which is the caller's to end."""
        agent, result = self.runs.pop(event.run), event.result
        agent.span.set_attribute("runably.run.exit", result.exit.value)
        if result.agent:
            agent.span.set_attribute("runably.run.agent", result.agent)
        if result.cost is not None:
            agent.span.set_attribute("runably.run.cost", result.cost)
        description = self._content.quote(result.error.message) if result.error else None
        agent.fail(conventions.run_error_type(result), description)
        if not self.runs:
            for call in self._calls.values():
                call.span.set_attribute("runably.tool.outcome", "unfinished")
                call.end()
            if self._chat:  # The run itself failed in the middle of a reply.
                self._fail(self._chat, result.error)
                self._chat.end()
        return agent

    def delegate(self, call: Parent) -> Context:
        """Where a call's subagent belongs. After a pause, no event has opened that span yet."""
        self._delegating.add(call.part)
        return self._call(call.part, call.tool).context

    def note_chunk(self) -> None:
        if self._first_chunk is None and self._chat:
            self._first_chunk = self._chat.elapsed

    def take(self, event: SessionEvent) -> None:
        match event:
            case ToolUpdated(part=part, update=update):
                if isinstance(update, ToolRunning):
                    self._run_call(part, update)
            case ToolStarted():
                self.note_chunk()
            case ToolEnded(result=result):
                self._end_call(event)
                if isinstance(result, ToolSuccess) and result.handoff:
                    self._hand_off(result.handoff)
            case MessageStarted(role=Role.ASSISTANT):
                self._start_chat()
            case MessageEnded(message=message):
                if message.role is Role.USER:
                    self._content.prompt(self._agent.span, message)
                elif self._chat:  # A reply that a crash cut short began in another run.
                    self._end_chat(self._chat, message)
            case CompactionStarted():
                self._start_compaction()
            case UsageReported() if self._compaction:
                self._summaries.append(event)
            case CompactionEnded(error=error) if self._compaction:
                self._end_compaction(self._compaction, error)
            case RetryScheduled():
                self._note_retry(event)
            case WaitOpened(wait=wait):
                self._agent.span.add_event("runably.wait", conventions.wait_attributes(wait))
            case HookFailed(error=error):
                self._agent.span.add_event("runably.hook_failed", {"runably.fatal": error.fatal})
            case _:
                pass

    @property
    def _agent(self) -> Operation:
        return next(reversed(self.runs.values()))

    def _hand_off(self, to: str) -> None:
        details = {"runably.handoff.from": self._speaker, "runably.handoff.to": to}
        self._agent.span.add_event("runably.handoff", details)
        self._handed_to = to

    def _start_chat(self) -> None:
        self._speaker, self._handed_to = self._handed_to or self._speaker, None
        labels = conventions.model_attributes(self._model) | {OPERATION: "chat"}
        details = self._identity | {"gen_ai.request.stream": True}
        details["gen_ai.agent.name"] = self._speaker
        self._chat = Operation(self._tracer, self._agent.context, labels, details)
        self._first_chunk = None
        self._content.request(self._chat.span)
        self._chat.make_current()

    def _end_chat(self, chat: Operation, reply: Message) -> None:
        self._chat, self._model = None, reply.model
        self._agent.make_current()
        chat.relabel(conventions.model_attributes(reply.model))
        details: Attributes = {
            "gen_ai.response.finish_reasons": (conventions.finish_reason(reply),),
            "runably.message.id": reply.id,
        }
        error = conventions.reply_error(reply)
        if self._first_chunk is not None:
            details["gen_ai.response.time_to_first_chunk"] = self._first_chunk
            self._metrics.first_chunk.record(self._first_chunk, chat.labels, chat.context)
        if reply.cost is not None:
            details["runably.cost"] = reply.cost
        if reply.usage:
            details |= conventions.usage_attributes(reply.usage)
            self._metrics.count_tokens(reply.usage, chat.labels, error and error.kind.value)
        chat.span.set_attributes(details)
        self._content.reply(chat.span, self._agent.span, reply)
        self._fail(chat, error)
        chat.end(*self._metrics.chat_durations)

    def _call(self, part: PartId, tool: str | None) -> Operation:
        labels: Attributes = {"gen_ai.tool.name": tool} if tool else {}
        if call := self._calls.get(part):
            call.relabel(labels)
        else:
            labels |= {OPERATION: "execute_tool", "gen_ai.agent.name": self._speaker}
            details = self._identity | {"gen_ai.tool.type": "function", "runably.call.id": part}
            call = self._calls[part] = Operation(self._tracer, self._agent.context, labels, details)
        return call

    def _run_call(self, part: PartId, running: ToolRunning) -> None:
        call = self._call(part, running.tool)
        call.span.set_attribute("gen_ai.tool.call.id", running.call_id)
        self._content.arguments(call.span, part, running)
        call.make_current()

    def _end_call(self, event: ToolEnded) -> None:
        # One that never ran may have any name that the model made up, which no metric should get.
        histograms = [self._metrics.tool_duration] if event.part in self._calls else []
        call = self._call(event.part, conventions.tool_name(event.tool))
        del self._calls[event.part]
        outcome, error_type = conventions.call_outcome(event.result)
        call.span.set_attribute("runably.tool.outcome", outcome)
        self._content.result(call.span, event)
        call.fail(error_type, self._content.quote(event.result.text))
        ran = None if event.part in self._delegating else event.ran  # That leaves the subagent out.
        call.end(*histograms, took=ran.end - ran.start if ran else None)

    def _start_compaction(self) -> None:
        labels: Attributes = {OPERATION: "compact"}
        self._compaction = Operation(self._tracer, self._agent.context, labels, self._identity)

    def _end_compaction(self, compaction: Operation, error: ErrorInfo | None) -> None:
        summaries, self._summaries, self._compaction = self._summaries, [], None
        labels = compaction.labels | conventions.model_attributes(None)  # No event names it.
        for summary in summaries:
            self._metrics.count_tokens(summary.usage, labels)
        usage = sum((summary.usage for summary in summaries), Usage())
        compaction.span.set_attributes(conventions.usage_attributes(usage))
        self._fail(compaction, error)
        compaction.end()

    def _note_retry(self, retry: RetryScheduled) -> None:
        details: Attributes = {
            "error.type": retry.error.kind.value,
            "runably.retry.attempt": retry.attempt,
            "runably.retry.delay": float(retry.delay),
        }
        if retry.fallback:
            self._model = details["runably.retry.fallback"] = retry.fallback
        (self._chat or self._compaction or self._agent).span.add_event("runably.retry", details)

    def _fail(self, operation: Operation, error: ErrorInfo | None) -> None:
        if error and error.kind is not ErrorKind.CANCELLED:
            operation.fail(error.kind.value, self._content.quote(error.message))
