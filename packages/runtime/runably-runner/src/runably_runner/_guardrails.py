"""Puts a message from a person to the `on_prompt` hooks, before anything else sees it."""

from collections.abc import Sequence
from contextlib import AsyncExitStack

from msgspec.structs import replace

from runably_event import PromptBlocked
from runably_hooks import OnPrompt
from runably_models import (
    Answer,
    Attachment,
    ErrorInfo,
    ErrorKind,
    ExitReason,
    RunClosed,
    RunInfo,
    Segment,
    TextPart,
    Verdict,
    clean_text,
)
from runably_runner._lineage import open_waits
from runably_runner._prompts import segments_of
from runably_runner._services import Services


async def guard(
    services: Services, run: RunInfo, prompt: tuple[Segment, ...]
) -> tuple[Segment, ...] | RunClosed:
    """What is left of the message, or else the exit of a run that it may not start."""
    text = "\n\n".join(part.text for part in prompt if isinstance(part, TextPart))
    attachments = [part for part in prompt if not isinstance(part, TextPart)]
    if isinstance(state := await _judge(services, run, text, [*attachments]), RunClosed):
        return state
    if (state.text, state.attachments) == (text, attachments):
        return prompt
    return segments_of([state.text, *state.attachments])


async def guard_answers(
    services: Services, run: RunInfo, answers: Sequence[Answer]
) -> tuple[Answer, ...] | RunClosed:
    """A reason to deny and a reply to a question are typed too. One refusal turns all away."""
    guarded: list[Answer] = []
    for answer in answers:
        if not await _is_typed(services, run, answer):
            guarded.append(answer)
        elif isinstance(state := await _judge(services, run, answer.text, []), RunClosed):
            return state
        else:
            guarded.append(replace(answer, text=state.text))
    return tuple(guarded)


async def _is_typed(services: Services, run: RunInfo, answer: Answer) -> bool:
    """The option to retry with is the tool's own word, which must stay as it is."""
    if answer.verdict is Verdict.REPLY:
        waits = await open_waits(services.store, run.conversation)
        if any(wait.id == answer.wait and wait.kind == "retry" for wait in waits):
            return False
    return bool(answer.text) and answer.verdict in (Verdict.DENY, Verdict.REPLY)


async def _judge(
    services: Services, run: RunInfo, text: str, attachments: list[Attachment]
) -> OnPrompt | RunClosed:
    async with AsyncExitStack() as stack:
        if run.context is None:
            run = replace(run, context=await services.enter_context(stack, run.session))
        state = OnPrompt(run, text, attachments)
        await services.ports.hooks.on_prompt(state)
    if fatal := next((error for error in state.errors if error.fatal), None):
        services.ports.sink.emit(PromptBlocked(run.conversation, None))
        return RunClosed(ExitReason.ERROR, ErrorInfo(ErrorKind.HOOK, fatal.message))
    if state.refusal is not None:
        refusal = clean_text(state.refusal)
        services.ports.sink.emit(PromptBlocked(run.conversation, refusal))
        return RunClosed(ExitReason.BLOCKED, refusal=refusal)
    return state
