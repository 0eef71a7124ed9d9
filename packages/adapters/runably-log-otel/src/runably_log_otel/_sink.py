"""The sink, which gives each event to its conversation's spans."""

from opentelemetry import metrics, trace
from opentelemetry.metrics import MeterProvider
from opentelemetry.trace import TracerProvider

from runably_event import (
    MessageUpdated,
    PromptBlocked,
    RunEnded,
    RunStarted,
    SessionEvent,
    WaitAnswered,
)
from runably_log_otel._content import Content, NoContent
from runably_log_otel._conventions import answer_attributes
from runably_log_otel._conversation import ConversationSpans
from runably_log_otel._metrics import Metrics
from runably_log_otel._pauses import Pauses
from runably_models import ConversationId, ExitReason
from runably_storage import RecordStore

_SCOPE = "runably"


class OtelSink:
    """Spans and metrics for every run. Give it to `with_sink` or to `subscribe`.

    With `storage`, a run is linked to the paused run before it, whichever process made that.
    Prompts, replies, arguments, results and error texts are left out unless `content` is set.
    The providers default to OpenTelemetry's global ones. The SDK calls `flush` and `forget` on a
    sink that it was built with, and the host calls them on a subscriber.
    """

    def __init__(
        self,
        *,
        storage: RecordStore | None = None,
        content: bool = False,
        tracer_provider: TracerProvider | None = None,
        meter_provider: MeterProvider | None = None,
    ) -> None:
        self._tracer = trace.get_tracer(_SCOPE, tracer_provider=tracer_provider)
        self._metrics = Metrics(metrics.get_meter(_SCOPE, meter_provider=meter_provider))
        self._content = Content if content else NoContent
        self._pauses = None if storage is None else Pauses(storage)
        self._open: dict[ConversationId, ConversationSpans] = {}

    def emit(self, event: SessionEvent) -> None:
        spans = self._open.get(event.conversation)
        if type(event) is RunStarted:
            self._start(event, spans)
        elif type(event) is PromptBlocked:
            self._note_block(event)
        elif type(event) is WaitAnswered:
            self._note_answer(event)
        elif spans is None:  # Between runs, or in one that began before the sink was subscribed.
            return
        elif type(event) is MessageUpdated:
            spans.note_chunk()
        elif type(event) is not RunEnded:
            spans.take(event)
        elif event.run in spans.runs:
            self._end(event, spans)

    __call__ = emit

    async def flush(self) -> None:
        """Wait for what is being read from `storage` or written to it."""
        if self._pauses:
            await self._pauses.flush()

    async def forget(self, conversation: ConversationId) -> None:
        """Delete what `storage` holds for a conversation's next run."""
        if self._pauses:
            await self._pauses.forget(conversation)

    def _note_block(self, event: PromptBlocked) -> None:
        """No run holds it, so it is a span of its own, under whatever the host has open."""
        exit_reason = ExitReason.ERROR if event.refusal is None else ExitReason.BLOCKED
        details = {
            "gen_ai.conversation.id": event.conversation,
            "runably.run.exit": exit_reason.value,
        }
        self._tracer.start_span("prompt_blocked", attributes=details).end()

    def _note_answer(self, event: WaitAnswered) -> None:
        """It comes before the run that acts on it, which may be another process's."""
        details = {"gen_ai.conversation.id": event.conversation} | answer_attributes(event.answer)
        self._tracer.start_span("wait_answered", attributes=details).end()

    def _start(self, event: RunStarted, spans: ConversationSpans | None) -> None:
        here, parent = event.conversation, None
        if event.parent and (above := self._open.get(event.parent.conversation)):
            parent = above.delegate(event.parent)
        spans = spans or ConversationSpans(here, self._tracer, self._metrics, self._content())
        agent = spans.start_run(event, parent)
        self._open[here] = spans
        if self._pauses:
            self._pauses.link(here, agent.span)

    def _end(self, event: RunEnded, spans: ConversationSpans) -> None:
        here = event.conversation
        if len(spans.runs) == 1:
            del self._open[here]
        agent = spans.end_run(event)
        end_span = agent.stop(self._metrics.agent_duration)
        if not self._pauses:
            end_span()
            return
        self._pauses.once_linked(here, end_span)
        if event.result.exit is ExitReason.WAITING_FOR_INPUT:
            self._pauses.remember(here, agent.span)
