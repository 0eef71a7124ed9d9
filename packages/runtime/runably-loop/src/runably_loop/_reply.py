"""Reads one reply from the model into the transcript, dispatching its calls as they come."""

from contextlib import aclosing

from msgspec.structs import replace

from runably_event import (
    MessageEnded,
    MessageStarted,
    MessageUpdated,
    ProviderToolCalled,
    ProviderToolReturned,
    RetryScheduled,
    TextWithdrawn,
)
from runably_llm import LlmRequest, ModelInfo, reply_cost
from runably_log import Component, get_logger
from runably_loop._batch import CallBatch
from runably_loop._contained import contained
from runably_loop._control import UntilCancelled
from runably_loop._held_reply import HeldReply
from runably_loop._incoming import IncomingCalls
from runably_loop._next_request import note_refusal
from runably_loop._reply_size import ReplySize, ReplyTooLargeError
from runably_loop._silence import SilentStreamError, limit_silence
from runably_loop._state import LoopState
from runably_models import (
    Completed,
    Created,
    Error,
    ErrorInfo,
    ErrorKind,
    ErrorPart,
    FinishReason,
    Message,
    MessageAdded,
    ModelRef,
    Opaque,
    PartAdded,
    ProviderCall,
    ProviderResult,
    ReasoningDelta,
    ReasoningPart,
    ReplyFinished,
    Retrying,
    Role,
    Source,
    StreamEvent,
    TextDelta,
    TextPart,
    ToolCallChunk,
    ToolCallDelta,
    ToolCallStart,
    ToolInputParam,
    ToolInputProgress,
    Usage,
    UsageAdded,
    UsageDelta,
    clean_text,
    new_message_id,
    storable,
)
from runably_tool import CancelReason

_log = get_logger(Component.LLM)

_CUT_BY_LIMIT = (
    "The output limit cut this call's arguments short, so it did not run. "
    "Make it again with less in it, in several calls if need be."
)
_CUT_BY_FAULT = "The reply broke off before this call's arguments were whole, so it did not run."
# Text that is garbled or endless, or that answers a prompt which was cut, must not be kept.
_VOID = (ErrorKind.BAD_GENERATION, ErrorKind.OUTPUT_LIMIT, ErrorKind.CONTEXT_OVERFLOW)
EMPTY = ErrorInfo(ErrorKind.BAD_GENERATION, "The model's reply had no text and no call.")


class Reply:
    def __init__(self, run: LoopState, batch: CallBatch) -> None:
        self.completed: Completed | None = None
        self.error: ErrorInfo | None = None
        """Both are None if the turn was cancelled first, or a hook threw the reply away."""
        self.client_could_retry = True
        """False once there is content, and for a fault that only the loop can see."""
        self.retry_after: float | None = None
        self.dropped_text = ""
        self._report: Completed | None = None  # Even of a reply that is void.
        self._id = new_message_id()
        self._run = run
        self._cancellation = batch.cancellation
        self._calls = IncomingCalls(run, batch, self._id)
        self._size = ReplySize()
        self._held = HeldReply(run) if run.ports.guards_replies else None
        self._usage: Usage | None = None
        self._metered: UsageDelta | None = None
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._sources: dict[str, Source] = {}  # Kept to the end, so as not to split the text.
        empty = Message(
            self._id,
            Role.ASSISTANT,
            (),
            run.ports.clock.now(),
            model=run.model.name,
            agent=run.spec.info.agent.id,
        )
        run.record(MessageAdded(empty))
        run.emit(MessageStarted(run.conversation, self._id, Role.ASSISTANT))

    async def read(self, request: LlmRequest) -> None:
        try:
            with contained(), UntilCancelled(self._cancellation):
                await self._consume(request)
                if self._held and self.completed:
                    await self._release(self._held, self.completed)
        except SilentStreamError as error:
            self._break_off(ErrorKind.NETWORK, str(error))
        except ReplyTooLargeError as error:
            self._break_off(ErrorKind.OUTPUT_LIMIT, str(error))
        except Exception as error:
            _log.warning("The model client raised", exc_info=True)
            self._break_off(ErrorKind.INTERNAL, f"The model client raised {error!r}.")
        self._finish()

    async def _consume(self, request: LlmRequest) -> None:
        if self._cancellation.cancelled:  # A request could be sent before the first `await`.
            return
        stream = self._run.model.client.stream(request)
        if limit := self._run.spec.config.per_step_timeout:
            stream = limit_silence(stream, limit, self._run.ports.clock)
        async with aclosing(stream):
            async for event in stream:
                if type(event) is Completed:
                    self.completed = self._report = event
                    if event.fault:
                        self._break_off(event.fault, event.detail)
                    return
                if type(event) is Error:
                    self.error = ErrorInfo(event.error.kind, clean_text(event.error.message))
                    self.retry_after = event.retry_after
                    self._learn_window(event.context_limit)
                    return
                self._size.count(event)
                if self._held and self._held.holds(event):
                    self.client_could_retry = False
                else:
                    self._take(event)
        self._break_off(ErrorKind.NETWORK, "The reply ended before the model had finished.")

    async def _release(self, held: HeldReply, completed: Completed) -> None:
        self.completed = None  # For as long as a cancel may come first.
        if (events := await held.release(completed.finish)) is not None:
            for event in events:
                self._take(event)
            self.completed = completed

    def _learn_window(self, limit: int | None) -> None:
        model = self._run.model
        info = model.info or ModelInfo(ModelRef("", model.name or ""))
        if limit and limit != info.context_limit:
            self._run.model = replace(model, info=replace(info, context_limit=limit))

    def _take(self, event: StreamEvent) -> None:
        match event:  # The commonest first.
            case TextDelta():
                self._add_text(event.text)
            case ToolCallChunk() | ToolInputProgress():
                self._calls.update(event.index, event)
            case ReasoningDelta():
                self._add_reasoning(event)
            case ToolInputParam():
                self._calls.update(event.index, event)
                self._calls.offer_param(event.index, event.name, event.value)
            case ToolCallStart():
                self._end_prose()
                self._calls.start(event.index, event.call_id, event.name)
            case ToolCallDelta():
                self._end_prose()
                self._calls.complete(event)
            case Created() | Completed() | Error():
                pass
            case UsageDelta(usage):
                self._usage, self._metered = usage + (self._usage or Usage()), event
            case ProviderCall() | ProviderResult():
                self._add_provider_work(storable(event))
            case Source():
                self._sources.setdefault(event.url, storable(event))
            case Retrying(attempt, delay, error):
                self._run.emit(RetryScheduled(self._run.conversation, attempt, delay, error))
                if not error.kind.retryable and len(self._run.transcript.messages) > 2:
                    note_refusal(self._run)

    def _add_text(self, text: str) -> None:
        if text:
            if not self._text:
                self._end_reasoning()
                self.client_could_retry = False
            text = clean_text(text)
            self._text.append(text)
            self._run.emit(MessageUpdated(self._run.conversation, self._id, TextDelta(text)))

    def _add_reasoning(self, delta: ReasoningDelta) -> None:
        self.client_could_retry = False
        self._end_text()
        if text := clean_text(delta.text):
            self._reasoning.append(text)
            self._run.emit(MessageUpdated(self._run.conversation, self._id, ReasoningDelta(text)))
        if delta.opaque:
            self._end_reasoning(delta.opaque)

    def _add_provider_work(self, part: ProviderCall | ProviderResult) -> None:
        run = self._run
        self._end_prose()
        run.record(PartAdded(part))
        if isinstance(part, ProviderCall):
            run.emit(ProviderToolCalled(run.conversation, self._id, part))
        else:
            run.emit(ProviderToolReturned(run.conversation, self._id, part))

    def _end_text(self) -> None:
        if self._text:
            self._run.record(PartAdded(TextPart("".join(self._text))))
            self._text.clear()

    def _end_reasoning(self, opaque: Opaque | None = None) -> None:
        if self._reasoning or opaque:
            self._run.record(PartAdded(ReasoningPart("".join(self._reasoning), opaque)))
            self._reasoning.clear()

    def _end_prose(self) -> None:
        self.client_could_retry = False
        self._end_reasoning()
        self._end_text()

    def _break_off(self, kind: ErrorKind, message: str) -> None:
        self.completed, self.error = None, ErrorInfo(kind, clean_text(message))
        self.client_could_retry = False

    def _finish(self) -> None:
        run, finish = self._run, FinishReason.BROKEN_OFF
        self._usage = (self._report and self._report.usage) or self._usage
        if self.completed and self.completed.finish is FinishReason.STOP and self._says_nothing():
            self._break_off(EMPTY.kind, EMPTY.message)
        if self.completed:
            finish = self.completed.finish
        elif run.refusal is not None:
            finish = FinishReason.CONTENT_FILTER
        elif self.error and self.error.kind in _VOID:
            self._drop_text()
        elif self._cancellation.reason is CancelReason.TIMEOUT:
            self.dropped_text, self._reasoning = self._drop_text(), []
        self._end_reasoning()
        self._end_text()
        self._calls.cut_off(_CUT_BY_LIMIT if finish is FinishReason.LENGTH else _CUT_BY_FAULT)
        for source in self._sources.values():
            run.record(PartAdded(source))
        if self.error:
            run.record(PartAdded(ErrorPart(self.error)))
        known = self._cost()
        # What it wrote after its last word on usage is billed too, so the whole is unknown.
        cost = None if self._usage and not self._report else known
        run.record(ReplyFinished(finish, self._usage, cost, run.ports.clock.now()))
        if known and cost is None:  # A budget still counts that much.
            run.record(UsageAdded(Usage(), known))
        run.tally(self._usage, cost)
        run.emit(MessageEnded(run.conversation, run.transcript.messages[-1]))

    def _says_nothing(self) -> bool:
        if self._size.calls:
            return False
        text = "".join([self._run.transcript.messages[-1].text, *self._text]).lstrip()
        if text.startswith("<think>"):  # A server with no parser for thoughts sends them as text.
            text = text.partition("</think>")[2]
        return not text.strip()

    def _drop_text(self) -> str:
        """Take back the text that has been shown and not yet stored."""
        text, self._text = "".join(self._text), []
        if text:
            self._run.emit(TextWithdrawn(self._run.conversation, self._id, text))
        return text

    def _cost(self) -> float | None:
        if self._usage:
            return reply_cost(self._run.model.info, self._usage, self._report or self._metered)
        refused_outright = self.error and self.client_could_retry
        return 0.0 if refused_outright else None
