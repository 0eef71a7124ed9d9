"""Has a model summarise messages, in as many requests as that takes."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing

from msgspec.structs import replace

from runably_compaction import _cuts, _sizes
from runably_compaction._transcript import earlier_summary, transcript
from runably_event import RetryScheduled
from runably_llm import LlmRequest, reply_cost
from runably_loop import BoundModel, NextTurn
from runably_models import (
    Completed,
    Error,
    ErrorInfo,
    ErrorKind,
    FinishReason,
    Message,
    ModelSettings,
    Retrying,
    Role,
    SystemPrompt,
    TextDelta,
    TextPart,
    ToolCallDelta,
    Usage,
    UsageDelta,
    clean_text,
    new_message_id,
)

_INPUT = 0.8
"""The share of the summariser's window that a request may fill."""
_SHORTEST_SLICE = 500
_ASK = """\
Here is the transcript, with one JSON entry to a line. It may begin or end in the middle of one.

{}

Write one summary that takes the place of all this, any earlier summary included, in at most {} \
words. Reply with the summary alone."""
_ASK_IN_PLACE = """\
[Put the work aside, and call no tool. The conversation above is the transcript that is meant here.]

{}

Write one summary that takes the place of all this, any earlier summary included, in at most {} \
words. Reply with the summary alone."""
_WORTH_ANOTHER_WAY = (
    ErrorKind.BAD_GENERATION,
    ErrorKind.CONTEXT_OVERFLOW,
    ErrorKind.INVALID_REQUEST,
    ErrorKind.INVALID_RESPONSE,
    ErrorKind.OUTPUT_LIMIT,
    ErrorKind.UNEXPECTED_FINISH,
)
_FINISHES = {
    FinishReason.CONTENT_FILTER: ErrorKind.REFUSAL,
    FinishReason.LENGTH: ErrorKind.OUTPUT_LIMIT,
}


class Summariser:
    def __init__(self, turn: NextTurn, model: BoundModel, prompt: str, window: float) -> None:
        self._turn = turn
        self._model = model
        self._prompt = prompt
        self._window = window

    async def from_cache(self, old: int, size: int, spare: float) -> str | ErrorInfo | None:
        """Ask at the end of the last request, which is cached. None if that is not the way.

        The summary must stand for the first `old` messages, and the window has `spare` left.
        """
        turn, messages = self._turn, self._turn.history.messages
        settings = turn.spec.config.settings
        question = _ASK_IN_PLACE.format(self._prompt, size // 2)
        held_to_a_form = turn.spec.output or settings.tool_choice == "required"
        room = min(spare - _sizes.of_text(question), settings.max_output_tokens or size)
        if held_to_a_form or room < size or await turn.over_budget():
            return None
        replies = (at for at, message in enumerate(messages) if message.role is Role.ASSISTANT)
        reply = await self._send(await turn.aside(max([old, *replies]), question))
        if isinstance(reply, str):
            return _cuts.cut_text(reply, 2 * size)
        return None if reply.kind in _WORTH_ANOTHER_WAY else reply

    async def summarise(self, messages: Sequence[Message], size: int) -> str | ErrorInfo:
        """Each request has the summary so far, and the next slice of the transcript."""
        config, info = self._turn.spec.config, self._model.info
        if config.cost_budget and not (info and info.price):
            problem = f"The price of {self._model.name} is not known, so the budget cannot be kept."
            return ErrorInfo(ErrorKind.INVALID_REQUEST, problem)
        text, done, summary = transcript(messages), 0, ""
        size = max(min(size, int(self._window / 10)), _cuts.LEAST)
        room = self._window * _INPUT - _sizes.of_text(self._prompt + _ASK) - size
        step = max(int(room * len(text) / (_sizes.of_text(text) + 1)), _SHORTEST_SLICE)
        while True:
            if await self._turn.over_budget():
                return ErrorInfo(ErrorKind.BUDGET, "The run's budget is spent.")
            piece = text[done : done + step]
            so_far = earlier_summary(summary) if summary else ""
            reply = await self._ask(_ASK.format(so_far + piece, size // 2))
            if isinstance(reply, str):
                summary, done = _cuts.cut_text(reply, 2 * size), done + len(piece)
                if done == len(text):
                    return summary
            elif reply.kind is ErrorKind.CONTEXT_OVERFLOW and len(piece) > _SHORTEST_SLICE:
                step = len(piece) // 2
            else:
                return reply

    async def _ask(self, question: str) -> str | ErrorInfo:
        config = self._turn.spec.config
        own = replace(config.settings, max_output_tokens=None, tool_choice=None)
        if self._model.name != self._turn.spec.model.name:  # A fallback may not know its fields.
            own = replace(own, extra={})
        request = LlmRequest(
            messages=(Message(new_message_id(), Role.USER, (TextPart(question),)),),
            system=SystemPrompt((self._prompt,) if self._prompt else ()),
            settings=own if self._model is self._turn.model else ModelSettings(),
            max_retries=config.max_retries,
        )
        return await self._send(request)

    async def _send(self, request: LlmRequest) -> str | ErrorInfo:
        reply = _Reply(self._turn, self._model)
        try:
            return await reply.read(request)
        except TimeoutError:
            return ErrorInfo(ErrorKind.NETWORK, "The summariser went silent.")
        finally:
            reply.count()


class _Reply:
    def __init__(self, turn: NextTurn, model: BoundModel) -> None:
        self._turn = turn
        self._model = model
        self._text: list[str] = []
        self._usage: Usage | None = None
        self._end: Completed | None = None
        self._called = False

    async def read(self, request: LlmRequest) -> str | ErrorInfo:
        patience, now = self._turn.spec.config.per_step_timeout, asyncio.get_running_loop().time
        stream = self._model.client.stream(request)
        async with aclosing(stream), asyncio.timeout(patience) as silence:
            async for event in stream:
                back_off = 0
                match event:
                    case TextDelta(text):
                        self._text.append(text)
                    case ToolCallDelta():  # Some providers finish such a reply as any other.
                        self._called = True
                    case UsageDelta(usage):
                        self._usage = usage + (self._usage or Usage())
                    case Retrying(attempt, back_off, error):
                        conversation = self._turn.spec.info.conversation
                        self._turn.emit(RetryScheduled(conversation, attempt, back_off, error))
                    case Error(error):
                        return ErrorInfo(error.kind, clean_text(error.message))
                    case Completed():
                        self._usage, self._end = event.usage or self._usage, event
                        return self._summary(
                            FinishReason.TOOL_CALLS if self._called else event.finish
                        )
                    case _:
                        pass
                silence.reschedule(patience and now() + back_off + patience)
        return ErrorInfo(ErrorKind.NETWORK, "The summary ended before the model had finished.")

    def count(self) -> None:
        """However the reply ended, what it used was spent."""
        if self._usage:
            cost = reply_cost(self._model.info, self._usage, self._end)
            self._turn.add_usage(self._usage, cost)
        if (self._text and not self._usage) or (self._usage and not self._end):
            self._turn.add_usage(Usage(), None)  # More was written than was reported.

    def _summary(self, finish: FinishReason) -> str | ErrorInfo:
        if finish is not FinishReason.STOP:
            kind = _FINISHES.get(finish, ErrorKind.UNEXPECTED_FINISH)
            return ErrorInfo(kind, f"The summary was not finished ({finish}).")
        summary = clean_text("".join(self._text)).strip()
        return summary or ErrorInfo(ErrorKind.INVALID_RESPONSE, "The summary was empty.")
