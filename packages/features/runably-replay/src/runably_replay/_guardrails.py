"""What today's guardrails would do to a stored message.

It has been through the hooks before. So a hook that changes whatever it is given, as one that adds
a signature does, is no change: only one whose result is final counts.
"""

from copy import deepcopy

from msgspec.structs import replace

from runably_hooks import OnReply, ReplyCall
from runably_models import Message, RunClosed, RunInfo, Segment
from runably_runner import Services, guard


async def of_prompt(services: Services, run: RunInfo, prompt: Message) -> str | None:
    stored = tuple(part for part in prompt.parts if isinstance(part, Segment))
    once = await guard(services, run, stored)
    if isinstance(once, RunClosed):
        return f"the prompt is now refused: {once.error.message if once.error else once.refusal}"
    if once != stored and await guard(services, run, once) == once:
        return f"the prompt is now {replace(prompt, parts=once).text!r}"
    return None


async def of_reply(services: Services, run: RunInfo, reply: Message) -> str | None:
    async def ask(text: str, calls: tuple[ReplyCall, ...]) -> OnReply:
        await services.ports.hooks.on_reply(state := OnReply(run, text, deepcopy(calls)))
        return state

    stored = reply.text, tuple(ReplyCall(call.name, call.arguments) for call in reply.calls)
    once = await ask(*stored)
    fault = next((error.message for error in once.errors if error.fatal), None)
    if fault or once.refusal is not None:
        return f"the reply is now refused: {fault or once.refusal}"
    if (left := (once.text, once.calls)) != stored:
        twice = await ask(*left)
        if (twice.text, twice.calls) == left:
            calls = "".join(f", {call.name}({call.arguments})" for call in once.calls)
            return f"the reply is now {once.text!r}{calls}"
    return None
