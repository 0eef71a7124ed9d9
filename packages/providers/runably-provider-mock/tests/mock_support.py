from runably_llm import LlmRequest
from runably_models import (
    Message,
    Role,
    SystemPrompt,
    TextDelta,
    TextPart,
    ToolPart,
    ToolSuccess,
    new_message_id,
    new_part_id,
)

SUCCESS = ToolSuccess("ok")


def user(*parts):
    return message(Role.USER, parts)


def assistant(*parts):
    return message(Role.ASSISTANT, parts)


def message(role, parts):
    return Message(
        new_message_id(), role, tuple(TextPart(p) if isinstance(p, str) else p for p in parts)
    )


def call(call_id="c1", name="read", result=SUCCESS):
    return ToolPart(new_part_id(), call_id, name, {}, result)


def request(*messages, system=""):
    """A string is a user message."""
    history = [user(m) if isinstance(m, str) else m for m in messages or ["Hi"]]
    return LlmRequest(messages=history, system=SystemPrompt((system,)))


async def events(client, *messages, system=""):
    return [event async for event in client.stream(request(*messages, system=system))]


async def said(client, *messages, system=""):
    received = await events(client, *messages, system=system)
    return "".join(event.text for event in received if isinstance(event, TextDelta))
