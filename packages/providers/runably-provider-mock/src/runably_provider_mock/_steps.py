"""What a scripted reply is made of, and how it plays as a stream."""

import asyncio
import inspect
import json
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from typing import Annotated, TypeAlias

from msgspec import Meta, Struct

from runably_llm import ReplyCalls, StreamedCall
from runably_models import (
    Completed,
    Error,
    FinishReason,
    JsonObject,
    StreamEvent,
    TextDelta,
    ToolCallDelta,
    ToolCallStart,
)

Gate: TypeAlias = asyncio.Event | Awaitable[object] | Callable[[], object]


class Call(Struct, frozen=True, tag="tool_call", omit_defaults=True):
    name: str
    arguments: JsonObject | str = {}
    call_id: str | None = None
    chunk_size: Annotated[int, Meta(ge=1)] | None = None
    cut_off: bool = False


class EarlyCall(Call, frozen=True):
    """Its arguments come one at a time, and the last one waits."""

    until: Gate | None = None


class Pause(Struct, frozen=True):
    until: Gate


class Hang(Struct, frozen=True, tag="hang"):
    pass


class EndAbruptly(Struct, frozen=True, tag="end_abruptly"):
    pass


SavedStep: TypeAlias = str | Call | Hang | EndAbruptly | StreamEvent
"""The steps that a file can hold. A string is text."""
Step: TypeAlias = SavedStep | Pause


def natural_finish(steps: Iterable[Step]) -> FinishReason:
    """What a provider would say after these steps."""
    calls = [step for step in steps if isinstance(step, Call | ToolCallDelta)]
    if any(isinstance(call, Call) and call.cut_off for call in calls):
        return FinishReason.LENGTH
    return FinishReason.TOOL_CALLS if calls else FinishReason.STOP


async def play(steps: tuple[Step, ...], turn_index: int) -> AsyncGenerator[StreamEvent, None]:
    calls = ReplyCalls()
    for step in steps:
        await asyncio.sleep(0)  # Other tasks run while a real reply comes in.
        match step:
            case str():
                yield TextDelta(step)
            case Call():
                call_id = (
                    f"call_{turn_index}_{calls.count}" if step.call_id is None else step.call_id
                )
                streamed = StreamedCall(calls.count, call_id, step.name, calls)
                calls.count += 1
                yield streamed.start()
                for piece in _pieces(step):
                    if isinstance(piece, Pause):
                        await _pass(piece.until)
                        continue
                    for event in streamed.feed(piece):
                        yield event
                for event in () if step.cut_off else streamed.finish():
                    yield event
            case Pause(until):
                await _pass(until)
            case Hang():
                await asyncio.Event().wait()
            case EndAbruptly():
                return
            case _:
                yield step
        calls.count += isinstance(step, ToolCallStart)
    if not any(isinstance(step, Completed | Error) for step in steps):
        yield Completed(natural_finish(steps))


def _pieces(call: Call) -> list[str | Pause]:
    if isinstance(call.arguments, str):
        text = call.arguments
    elif isinstance(call, EarlyCall):
        *early, last = [_json({k: v})[1:-1] for k, v in call.arguments.items()] or [""]
        held = [] if call.until is None else [Pause(call.until)]
        return ["{", *(f"{member}," for member in early), *held, last + "}"]
    else:
        text = _json(call.arguments)[: -1 if call.cut_off else None]
    size = call.chunk_size or len(text) or 1
    return [text[at : at + size] for at in range(0, len(text), size)]


def _json(arguments: JsonObject) -> str:
    return json.dumps(arguments, ensure_ascii=False)


async def _pass(gate: Gate) -> None:
    if isinstance(gate, asyncio.Event):
        await gate.wait()
        return
    value = gate() if callable(gate) else gate
    if inspect.isawaitable(value):
        # A future is the test's own, so closing the stream must not cancel it.
        await (asyncio.shield(value) if asyncio.isfuture(gate) else value)
