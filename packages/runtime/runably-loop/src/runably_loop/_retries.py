"""What the way a reply ended means for the run: go on, retry, fall back or fail."""

from runably_event import RetryScheduled
from runably_loop._control import UntilCancelled
from runably_loop._reply import EMPTY, Reply
from runably_loop._state import LoopState
from runably_models import Completed, ErrorInfo, ErrorKind, FinishReason, Message, sleep

_RETRY_DELAYS = (5.0, 10.0, 15.0)
_GARBLED = ErrorKind.BAD_GENERATION
_SPEAK_UP = "Your reply was empty. Give your answer, or call a tool."


class RetryPolicy:
    def __init__(self, run: LoopState) -> None:
        self.overflow: ErrorInfo | None = None
        """Set if the last request did not fit, which the turn preparers may yet mend."""
        self._run = run
        self._fallbacks = iter(run.spec.fallbacks)
        self._in_a_row = 0

    async def after_reply(self, reply: Reply) -> None:
        run, error = self._run, reply.error
        self.overflow = None
        if reply.completed:
            self._in_a_row = 0
            if fault := _fault_in(reply.completed, run.transcript.messages[-1]):
                run.fail(fault.kind, fault.message)
        elif error is None or run.stopping:
            return
        elif error.kind is ErrorKind.CONTEXT_OVERFLOW:
            self.overflow = error
        elif (error.kind.retryable or error.kind is _GARBLED) and not reply.client_could_retry:
            if not run.transcript.waits:  # If there are, resuming is the retry.
                await self._retry(error, reply.retry_after)
        else:
            self._give_up(error)

    async def _retry(self, error: ErrorInfo, delay: float | None) -> None:
        run = self._run
        self._in_a_row += 1
        if self._in_a_row > run.spec.config.max_retries:
            self._give_up(error)
            return
        if error == EMPTY:  # The same request would most likely get the same silence.
            run.withdraw_loose_text()
            run.add_note(_SPEAK_UP)
        if delay is None:  # Waiting does nothing for a garbled reply.
            delay = 0.0 if error.kind is _GARBLED else _RETRY_DELAYS[: self._in_a_row][-1]
        run.emit(RetryScheduled(run.conversation, self._in_a_row, delay, error))
        with UntilCancelled(run.cancellation):
            await sleep(run.ports.clock, delay)

    def _give_up(self, error: ErrorInfo) -> None:
        """Another model may get past an outage. It must not hide a wrong key or request."""
        run = self._run
        outage = error.kind.retryable or error.kind is ErrorKind.QUOTA
        if outage and (fallback := next(self._fallbacks, None)):
            run.model, self._in_a_row = fallback, 0
            run.emit(RetryScheduled(run.conversation, 1, 0, error, fallback.name))
        else:
            run.fail(error.kind, error.message)


def _fault_in(completed: Completed, reply: Message) -> ErrorInfo | None:
    """Why a reply that the provider finished is no answer, if it is not."""
    finish, detail = completed.finish, completed.detail
    if finish is FinishReason.CONTENT_FILTER:
        return ErrorInfo(ErrorKind.REFUSAL, detail or "The model refused to answer.")
    if reply.calls or finish in (FinishReason.STOP, FinishReason.PAUSE):
        return None
    if finish is FinishReason.LENGTH:
        message = "The reply hit the output limit. Resume it, or raise `max_output_tokens`."
        return ErrorInfo(ErrorKind.OUTPUT_LIMIT, message)
    message = f"The model stopped before it had answered ({detail or finish})."
    return ErrorInfo(ErrorKind.UNEXPECTED_FINISH, message)
