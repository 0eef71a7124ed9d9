"""Puts a message from a person to the `on_prompt` hooks, before anything else sees it."""

from contextlib import AsyncExitStack

from msgspec.structs import replace

from runably_event import PromptBlocked
from runably_hooks import OnPrompt
from runably_models import (
    ErrorInfo,
    ErrorKind,
    ExitReason,
    RunClosed,
    RunInfo,
    Segment,
    TextPart,
    clean_text,
)
from runably_runner._prompts import segments_of
from runably_runner._services import Services


async def guard(
    services: Services, run: RunInfo, prompt: tuple[Segment, ...]
) -> tuple[Segment, ...] | RunClosed:
    """What is left of the message, or else the exit of a run that it may not start."""
    text = "\n\n".join(part.text for part in prompt if isinstance(part, TextPart))
    attachments = [part for part in prompt if not isinstance(part, TextPart)]
    async with AsyncExitStack() as stack:
        if run.context is None:
            run = replace(run, context=await services.enter_context(stack, run.session))
        state = OnPrompt(run, text, [*attachments])
        await services.ports.hooks.on_prompt(state)
    if fatal := next((error for error in state.errors if error.fatal), None):
        services.ports.sink.emit(PromptBlocked(run.conversation, None))
        return RunClosed(ExitReason.ERROR, ErrorInfo(ErrorKind.HOOK, fatal.message))
    if state.refusal is not None:
        refusal = clean_text(state.refusal)
        services.ports.sink.emit(PromptBlocked(run.conversation, refusal))
        return RunClosed(ExitReason.BLOCKED, refusal=refusal)
    if (state.text, state.attachments) == (text, attachments):
        return prompt
    return segments_of([state.text, *state.attachments])
