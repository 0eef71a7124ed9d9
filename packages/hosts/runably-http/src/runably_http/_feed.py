"""Turns what `sdk.watch` gives into the one stream of updates that both protocols map.

Deltas only run ahead of the record. Whenever a stored reply is seen, it is compared with what was
shown, and drawn afresh if the two differ.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from runably_http._view import (
    Block,
    Call,
    Item,
    Prompt,
    Step,
    Text,
    Visible,
    call_of,
    joined,
    prompt_of,
    provider_call_of,
    with_result,
    with_waits,
)
from runably_sdk import (
    AnsweredWait,
    ExitReason,
    FinishReason,
    Message,
    MessageEnded,
    MessageStarted,
    MessageUpdated,
    ProviderCall,
    ProviderResult,
    ProviderToolCalled,
    ProviderToolReturned,
    ReasoningDelta,
    ReasoningPart,
    Role,
    SessionEvent,
    Source,
    TextPart,
    TextWithdrawn,
    ToolCallChunk,
    ToolEnded,
    ToolPart,
    ToolResult,
    ToolStarted,
    ToolUpdated,
    Wait,
    WaitAnswered,
)

_WHOLE = (None, FinishReason.STOP, FinishReason.TOOL_CALLS)


class History(Struct, frozen=True):
    """All that has happened so far. If it ends with a step, that replaces the one on the page."""

    items: tuple[Item, ...]


class StepBegan(Struct, frozen=True):
    id: str


class Arguments(Struct, frozen=True):
    """A piece of the JSON of a call's arguments."""

    call: str
    text: str


class Ended(Struct, frozen=True):
    exit: ExitReason | None
    """None if the stream ends before the run does."""
    failure: str | None = None
    step: Step | None = None
    """The last, with the waits that the browser is asked to answer."""


Update: TypeAlias = History | Prompt | StepBegan | Block | Arguments | Ended
"""`Text` is a delta, and a `Call` is given whole each time that it changes."""


class Feed:
    """The updates for a browser that has the prompt with some id, and so many steps after it."""

    def __init__(self, visible: Visible, prompt: str | None = None, steps: int = 0) -> None:
        self.overtaken = False
        """Whether a later prompt has been posted, whose reply is not for this stream."""
        self._visible = visible
        self._prompt = prompt
        self._held_steps = steps
        self._after_prompt = False
        self._live = False
        self._seen: set[str] = set()
        self._items: list[Item] = []
        self._step: str | None = None
        self._cut = False
        self._blocks: list[Block] = []
        self._calls: dict[str, Call] = {}
        self._parts: dict[str, ToolPart] = {}
        self._results: dict[str, ToolResult] = {}

    def items(self, waits: Sequence[Wait] = ()) -> tuple[Item, ...]:
        items = [self._current(each) if isinstance(each, Step) else each for each in self._items]
        if self._step:
            items.append(with_waits(self._open_step(), waits, self._visible))
        return tuple(items)

    def load(self, messages: Iterable[Message]) -> list[Update]:
        """Take in stored messages. Those that can have changed since they were seen count again."""
        return [
            update
            for message in messages
            if not self.overtaken and (message.id == self._step or message.id not in self._seen)
            for update in self._message(message)
        ]

    def take(self, event: SessionEvent) -> list[Update]:
        if isinstance(event, MessageEnded):
            return self.load([event.message])
        if isinstance(event, MessageStarted) and event.role is Role.ASSISTANT:
            return self.load([Message(event.message, event.role)])
        return self._if_live(self._event(event))

    def end(self, exit_reason: ExitReason, failure: str | None, waits: Sequence[Wait]) -> Ended:
        asks = self._step and self._live
        step = with_waits(self._open_step(), waits, self._visible) if asks else None
        return Ended(exit_reason, failure, step)

    def end_of_earlier_reply(self) -> Ended:
        """Only the last run's exit is at hand, so this goes by how the reply looks."""
        step = self._open_step()
        whole = self._step and not step.cut
        return self.end(ExitReason.COMPLETED if whole else ExitReason.INTERRUPTED, None, ())

    def _if_live(self, updates: Iterable[Update]) -> list[Update]:
        made = list(updates)
        return made if self._live else []

    def _message(self, message: Message) -> Iterator[Update]:
        self._seen.add(message.id)
        if message.role is Role.ASSISTANT:
            if message.id != self._step:
                self._close_step()
                self._step = message.id
                self._held_steps -= self._after_prompt
                yield from self._if_live([StepBegan(message.id)])
            self._cut = message.finish not in _WHOLE
            yield from self._if_live(self._reply(message))
        elif self._after_prompt and message.key:
            self.overtaken = True
        elif not message.synthetic:
            self._close_step()
            self._items.append(prompt := prompt_of(message))
            self._after_prompt |= prompt.id == self._prompt
            yield from self._if_live([prompt])
        if self._after_prompt and self._held_steps <= 0 and not self._live:
            self._live = True
            yield History(self.items())

    def _reply(self, message: Message) -> Iterator[Update]:
        shown, stored = self._open_step().blocks, joined(self._blocks_of(message))
        self._blocks = list(stored)
        changed = [b for b in stored if isinstance(b, Call) and b != self._calls.get(b.id)]
        self._calls |= {call.id: call for call in changed}
        if list(map(_outline, shown)) == list(map(_outline, stored[: len(shown)])):
            yield from (block for block in stored[: len(shown)] if block in changed)
            yield from stored[len(shown) :]
        else:
            yield History(self.items())
        for part in message.parts:
            if isinstance(part, ProviderResult):
                yield from self._provider_result(part)

    def _blocks_of(self, message: Message) -> Iterator[Block]:
        for part in message.parts:
            match part:
                case TextPart(text):
                    yield Text(text)
                case ReasoningPart(text) if self._visible.reasoning:
                    yield Text(text, reasoning=True)
                case ToolPart():
                    part = replace(part, result=part.result or self._results.get(part.id))
                    self._parts[part.id] = part
                    yield call_of(part, self._visible)
                case ProviderCall():
                    yield self._calls.get(part.call_id) or provider_call_of(part, self._visible)
                case _:
                    pass
        sources: dict[str, Source] = {source.url: source for source in message.sources}
        yield from sources.values()  # Last, since no event tells where in the text they come.

    def _event(self, event: SessionEvent) -> Iterator[Update]:
        match event:
            case MessageUpdated(delta=delta) if delta.text:
                reasoning = isinstance(delta, ReasoningDelta)
                if self._visible.reasoning or not reasoning:
                    yield self._add(Text(delta.text, reasoning))
            case ToolStarted(script=None):  # Like a subagent's, a script's call shows if it waits.
                yield self._add(Call(event.part, event.tool))
            case ToolUpdated(update=ToolCallChunk(text=text)) if text:
                call = self._calls.get(event.part)
                if call and call.arguments is None and self._visible.tools(call.name):
                    yield Arguments(call.id, text)
            case ToolEnded():
                self._results[event.part] = event.result  # It can come before its reply ends.
                if part := self._parts.get(event.part):
                    yield self._change(replace(part, result=event.result))
            case WaitAnswered(answer=answer):
                for part in [*self._parts.values()]:
                    if part.wait and part.wait.id == answer.wait:
                        answered = (*part.answered, AnsweredWait(part.wait, answer))
                        yield self._change(replace(part, wait=None, answered=answered))
            case ProviderToolCalled():
                yield self._add(provider_call_of(event.call, self._visible))
            case ProviderToolReturned():
                yield from self._provider_result(event.result)
            case TextWithdrawn() if event.message == self._step:
                self._withdraw()
                yield History(self.items())
            case _:
                pass

    def _add(self, block: Block) -> Block:
        self._blocks.append(block)
        if isinstance(block, Call):
            self._calls[block.id] = block
        return block

    def _change(self, part: ToolPart) -> Call:
        self._parts[part.id] = part
        self._calls[part.id] = call = call_of(part, self._visible)
        return call

    def _provider_result(self, result: ProviderResult) -> Iterator[Call]:
        if (call := self._calls.get(result.call_id)) and not call.outcome:
            self._calls[call.id] = call = with_result(call, result, self._visible)
            yield call

    def _withdraw(self) -> None:
        """The text after the last of the runtime's calls goes, and the sources that it cites."""
        calls = ((at, block) for at, block in enumerate(self._blocks) if isinstance(block, Call))
        own = (at for at, call in calls if call.id in self._parts or call.arguments is None)
        end = max(own, default=0)
        self._blocks[end:] = [
            block for block in self._blocks[end:] if isinstance(block, Call) or _kind_of_text(block)
        ]

    def _open_step(self) -> Step:
        blocks: list[Block] = []
        for reasoning, run in groupby(self._blocks, _kind_of_text):
            if reasoning is None:
                blocks += run
            else:
                blocks.append(Text("".join(b.text for b in run if isinstance(b, Text)), reasoning))
        return self._current(Step(self._step or "", joined(blocks), self._cut))

    def _current(self, step: Step) -> Step:
        """A call can change after its step has closed."""
        blocks = (self._calls[b.id] if isinstance(b, Call) else b for b in step.blocks)
        return replace(step, blocks=tuple(blocks))

    def _close_step(self) -> None:
        if self._step:
            self._items.append(self._open_step())
        self._step, self._blocks, self._parts, self._results = None, [], {}, {}


def _kind_of_text(block: Block) -> bool | None:
    return block.reasoning if isinstance(block, Text) else None


def _outline(block: Block) -> object:
    return block.id if isinstance(block, Call) else block
